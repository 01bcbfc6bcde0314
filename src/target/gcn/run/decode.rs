//! Reads a function's statements as blocks of operations. Proofs trust this.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::transfer::Transfer;
use crate::error::LineError;
use crate::target::Obstacle;
use crate::target::gcn::parse::Syntax;
use crate::target::gcn::table::Opcode;
use crate::target::gcn::{Action, Exit, File, Function, Gcn, Instruction, Span, Statement, dual, spelling};

/// They change only the speed, or what other waves see.
const IDLE: &str = "s_clause s_setprio s_sleep s_set_inst_prefetch_distance s_inst_prefetch s_dcache_inv s_dcache_wb v_nop \
    buffer_gl0_inv buffer_gl1_inv buffer_wbinvl1 buffer_wbinvl1_vol buffer_wbl2 buffer_inv buffer_invl2 global_inv global_wb";

#[derive(Clone, Debug)]
pub enum Operation {
    /// One instruction, or the two of a pair.
    Compute(Vec<Instruction>),
    Transfer(Transfer),
    Idle,
    Barrier,
    /// The bits of a symbol's address from `low` up.
    Symbol {
        result: Span,
        name: String,
        bytes: i64,
        low: u32,
    },
    /// The address of the word that holds a symbol's address.
    TableEntry {
        result: Span,
        name: String,
    },
    ProgramCounter(Span),
    /// It sets up flat access to the stack, which no proven function uses, and changes SCC.
    FlatScratch,
    Call {
        link: Span,
        callee: Span,
    },
    /// To the first successor if the test holds or there is none, and else to the second.
    Branch(Option<Test>, String),
    Leave(Exit),
    Stuck(LineError),
}

/// Whether the register is not zero, or with `false` whether it is.
#[derive(Clone, Copy, Debug)]
pub struct Test(pub Span, pub bool);

#[derive(Clone, Debug)]
pub struct Line {
    pub number: u32,
    pub text: String,
    pub operation: Operation,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub line: u32,
    pub lines: Vec<Line>,
    pub successors: Vec<usize>,
}

impl Operation {
    pub fn reads(&self) -> Vec<Span> {
        match self {
            Operation::Compute(instructions) => instructions.iter().flat_map(Instruction::reads).collect(),
            Operation::Transfer(transfer) => transfer.reads().collect(),
            Operation::Call { callee: span, .. }
            | Operation::Branch(Some(Test(span, _)), _)
            | Operation::Leave(Exit::Returns(span)) => vec![*span],
            _ => Vec::new(),
        }
    }

    /// But for what a callee writes.
    pub fn writes(&self) -> Vec<Span> {
        match self {
            Operation::Compute(instructions) => instructions.iter().flat_map(Instruction::writes).collect(),
            Operation::Transfer(transfer) => Vec::from_iter(transfer.result),
            Operation::Symbol { result, .. } | Operation::TableEntry { result, .. } if result.words == 2 => {
                vec![*result, Span::SCC]
            }
            Operation::Symbol { result, .. }
            | Operation::ProgramCounter(result)
            | Operation::Call { link: result, .. } => vec![*result],
            Operation::FlatScratch => vec![Span::SCC],
            _ => Vec::new(),
        }
    }
}

/// The first block is empty, and each that has no successor ends by leaving or by being stuck.
pub fn blocks(function: &Function) -> Result<Vec<Block>, Obstacle> {
    let start = || Block { line: function.line, ..Block::default() };
    let (mut blocks, mut labels, mut rest) = (vec![start(), start()], FxHashMap::default(), &function.statements[..]);
    while let [statement, after @ ..] = rest {
        let (operation, used) = match &statement.action {
            Action::Label => {
                if labels.insert(statement.text.trim_end_matches(':'), blocks.len()).is_some() {
                    return Err(Obstacle::Invalid(LineError::new(statement.line, "this label is defined twice")));
                }
                blocks.push(Block { line: statement.line, ..Block::default() });
                rest = after;
                continue;
            }
            Action::Execute(instructions) => (Operation::Compute(instructions.clone()), 1),
            Action::Leave(exit) => (Operation::Leave(*exit), 1),
            Action::Blocked(Obstacle::Invalid(error)) => return Err(Obstacle::Invalid(error.clone())),
            Action::Blocked(Obstacle::Unmodelled(error)) => sequence(rest, function.gcn)
                .or_else(|| Some((single(&statement.text, function.gcn)?, 1)))
                .unwrap_or_else(|| (Operation::Stuck(error.clone()), 1)),
        };
        let ends_block = matches!(operation, Operation::Branch(..) | Operation::Leave(_) | Operation::Stuck(_));
        let line = Line { number: statement.line, text: statement.text.clone(), operation };
        blocks.last_mut().expect("there is a block").lines.push(line);
        blocks.extend(ends_block.then(|| Block { line: statement.line + 1, ..Block::default() }));
        rest = &rest[used..];
    }
    let number = function.statements.last().map_or(function.line, |last| last.line);
    let end = Line { number, text: String::new(), operation: Operation::Leave(Exit::RunsOn) };
    blocks.last_mut().expect("there is a block").lines.push(end);
    for (index, block) in blocks.iter_mut().enumerate() {
        block.successors = match block.lines.last().map(|line| (line.number, &line.operation)) {
            Some((_, Operation::Leave(_) | Operation::Stuck(_))) => Vec::new(),
            Some((line, Operation::Branch(test, label))) => {
                let elsewhere =
                    || Obstacle::Unmodelled(LineError::new(line, format!("`{label}` is no label of this function")));
                [*labels.get(label.as_str()).ok_or_else(elsewhere)?]
                    .into_iter()
                    .chain(test.map(|_| index + 1))
                    .collect()
            }
            _ => vec![index + 1],
        };
    }
    Ok(blocks)
}

fn parts(text: &str) -> (&str, Vec<&str>) {
    let (mnemonic, rest) = text.split_once(' ').unwrap_or((text, ""));
    (mnemonic, rest.split(',').map(str::trim).filter(|operand| !operand.is_empty()).collect())
}

fn scalar_pair(text: &str, gcn: Gcn) -> Option<Span> {
    let is_pair = |span: &Span| span.words == 2 && span.first.index.is_multiple_of(2) && span.exists_on(gcn);
    Span::parse(text).filter(is_pair).filter(|span| matches!(span.file(), File::Scalar | File::Vcc))
}

/// The symbol and the addend of `name@kind+4`. A private symbol's name loses its prefix.
fn relocation<'a>(text: &'a str, kind: &str) -> Option<(&'a str, i64)> {
    let (name, addend) = text.split_once(kind)?;
    let name = name.trim_matches('"');
    let addend = if addend.is_empty() { 0 } else { addend.strip_prefix('+')?.parse().ok()? };
    Some((name.strip_prefix(".L").unwrap_or(name).trim_end_matches("$local"), addend))
}

/// Several statements that make one operation, and how many they are.
fn sequence(statements: &[Statement], gcn: Gcn) -> Option<(Operation, usize)> {
    let texts = statements.iter().take(3).map(|statement| parts(&statement.text)).collect_vec();
    match &texts[..] {
        [("s_barrier_signal", first), ("s_barrier_wait", second), ..]
            if first == &["-1"] && first == second && gcn.generation() >= 12 =>
        {
            Some((Operation::Barrier, 2))
        }
        // Each addend counts from the end of the first instruction to its own literal.
        [("s_getpc_b64", pair), ("s_add_u32", low), ("s_addc_u32", high)] if gcn.generation() < 12 => {
            let (&[pair], &[to_low, from_low, low], &[to_high, from_high, high]) = (&pair[..], &low[..], &high[..])
            else {
                return None;
            };
            let result = scalar_pair(pair, gcn)?;
            let names = result.registers().flat_map(|register| [register.to_string(), register.to_string()]);
            let both = |kind: &str| {
                let (low, high) = (relocation(low, &format!("@{kind}@lo"))?, relocation(high, &format!("@{kind}@hi"))?);
                (low.0 == high.0 && low.1 + 8 == high.1).then(|| (low.0.to_owned(), low.1 - 4))
            };
            let operation = match (both("rel32"), both("gotpcrel32")) {
                _ if !names.eq([to_low, from_low, to_high, from_high]) => return None,
                (Some((name, bytes)), _) => Operation::Symbol { result, name, bytes, low: 0 },
                (_, Some((name, 0))) => Operation::TableEntry { result, name },
                _ => return None,
            };
            Some((operation, 3))
        }
        _ => None,
    }
}

fn single(text: &str, gcn: Gcn) -> Option<Operation> {
    let (mnemonic, operands) = parts(text);
    let branch = |span, is_set, label: &str| Some(Operation::Branch(Some(Test(span, is_set)), label.to_owned()));
    match (mnemonic, &operands[..]) {
        ("s_branch", [label]) => Some(Operation::Branch(None, (*label).to_owned())),
        ("s_cbranch_scc0" | "s_cbranch_scc1", [label]) => branch(Span::SCC, mnemonic.ends_with('1'), label),
        ("s_cbranch_vccz" | "s_cbranch_vccnz", [label]) => branch(gcn.vcc(), mnemonic.ends_with("nz"), label),
        ("s_cbranch_execz" | "s_cbranch_execnz", [label]) => branch(gcn.exec(), mnemonic.ends_with("nz"), label),
        ("s_barrier", []) if gcn.generation() < 12 => Some(Operation::Barrier),
        ("s_getpc_b64", [pair]) => scalar_pair(pair, gcn).map(Operation::ProgramCounter),
        ("s_swappc_b64", [link, callee]) => {
            Some(Operation::Call { link: scalar_pair(link, gcn)?, callee: scalar_pair(callee, gcn)? })
        }
        ("s_add_u32" | "s_addc_u32" | "s_mov_b32" | "s_lshr_b32", ["flat_scratch_lo" | "flat_scratch_hi", ..]) => {
            Some(Operation::FlatScratch)
        }
        ("s_setreg_b32", ["hwreg(HW_REG_FLAT_SCR_LO)" | "hwreg(HW_REG_FLAT_SCR_HI)", _]) => {
            Some(Operation::FlatScratch)
        }
        ("s_mov_b32" | "v_mov_b32" | "v_mov_b32_e32", [result, address]) if address.contains('@') => {
            let file = if mnemonic.starts_with('s') { File::Scalar } else { File::Vector };
            let result =
                Span::parse(result).filter(|span| span.words == 1 && span.file() == file && span.exists_on(gcn))?;
            let half =
                |(kind, low)| relocation(address, kind).filter(|(_, addend)| *addend == 0).map(|(name, _)| (name, low));
            let (name, low) = [("@abs32@lo", 0), ("@abs32@hi", 32)].into_iter().find_map(half)?;
            Some(Operation::Symbol { result, name: name.to_owned(), bytes: 0, low })
        }
        // It frees the wave's VGPRs; `check` sees to it that the program ends next.
        ("s_sendmsg", ["sendmsg(MSG_DEALLOC_VGPRS)"]) if gcn.generation() >= 11 => Some(Operation::Idle),
        _ if IDLE.split_whitespace().any(|known| known == mnemonic) => Some(Operation::Idle),
        _ if mnemonic.starts_with("v_") => {
            spelling::check(text).ok()?;
            floats(&text.to_ascii_lowercase(), gcn).map(Operation::Compute)
        }
        _ => Transfer::parse(&text.to_ascii_lowercase(), gcn).map(Operation::Transfer),
    }
}

/// An instruction on floats, or a pair that has one.
fn floats(text: &str, gcn: Gcn) -> Option<Vec<Instruction>> {
    let read = |text: &str| match Opcode::float(Syntax::split_mnemonic(text).0, gcn) {
        Some(opcode) => Syntax::parse(text).and_then(|syntax| syntax.bind(opcode, gcn, false)).ok(),
        None => Instruction::assemble(text, gcn).ok(),
    };
    let Some((first, second)) = text.split_once("::") else { return Some(vec![read(text)?]) };
    let [first, second] = [first, second].map(|half| read(&format!("v_{}", half.trim().strip_prefix("v_dual_")?)));
    let pair = vec![first?, second?];
    dual::check(&pair[0], &pair[1]).ok().map(|()| pair)
}
