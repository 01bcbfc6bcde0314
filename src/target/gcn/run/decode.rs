//! Reads a function's statements as blocks of operations. Proofs trust this.
//!
//! A label starts a block, and a branch or an exit ends one. A statement that is not understood becomes `Stuck`, which
//! a proof must show is never reached. Only the hints that are named here are passed over.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::transfer::Transfer;
use super::{floats, order};
use crate::error::LineError;
use crate::machine::Steps;
use crate::target::Obstacle;
use crate::target::gcn::chip::Feature;
use crate::target::gcn::constant::Number;
use crate::target::gcn::{Action, Exit, File, Function, Gcn, Instruction, Span, Statement, spelling};

#[derive(Clone, Debug)]
pub enum Operation {
    /// One instruction, or the two of a pair.
    Compute(Vec<Instruction>),
    Transfer(Transfer),
    /// It changes only the speed.
    Idle,
    /// A write-back or an invalidation.
    Cache(Steps),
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
    let mut is_in_barrier = false;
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
            _ if starts_barrier(rest, function.gcn) => {
                is_in_barrier = true;
                (Operation::Barrier, 1)
            }
            _ if std::mem::take(&mut is_in_barrier) => (Operation::Idle, 1),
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

/// Generation 12 splits a barrier into a signal and a wait. They count as one if only plain instructions stand between.
fn starts_barrier(statements: &[Statement], gcn: Gcn) -> bool {
    let others = statements.iter().filter(|it| !matches!(it.action, Action::Execute(_))).map(|it| &it.text);
    gcn.generation() >= 12 && others.take(2).eq(["s_barrier_signal -1", "s_barrier_wait -1"])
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
        ("s_add_u32" | "s_addc_u32" | "s_mov_b32" | "s_lshr_b32", ["flat_scratch_lo" | "flat_scratch_hi", ..])
            if gcn.generation() < 10 && !gcn.has(Feature::FlatScratch) =>
        {
            Some(Operation::FlatScratch)
        }
        ("s_setreg_b32", ["hwreg(HW_REG_FLAT_SCR_LO)" | "hwreg(HW_REG_FLAT_SCR_HI)", _]) if gcn.generation() == 10 => {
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
        ("v_nop", []) => Some(Operation::Idle),
        (_, [count]) if is_hint(mnemonic, gcn) && matches!(Number::parse(count), Some(Number::Integer(0..=0xffff))) => {
            Some(Operation::Idle)
        }
        _ => {
            // Generation 12's cache policies are in capitals.
            let (plain, policies) = text.split_at(text.find(" th:").or(text.find(" scope:")).unwrap_or(text.len()));
            let is_capital =
                |word: &str| word.split_once(':').is_some_and(|(_, value)| value == value.to_ascii_uppercase());
            spelling::check(plain).ok().filter(|()| policies.split_whitespace().all(is_capital))?;
            let lower = text.to_ascii_lowercase();
            match order::cache_operation(&lower, gcn) {
                Some(steps) => Some(Operation::Cache(steps)),
                None if mnemonic.starts_with("v_") => floats::read(&lower, gcn).map(Operation::Compute),
                None => Transfer::parse(&lower, gcn).map(Operation::Transfer),
            }
        }
    }
}

fn is_hint(mnemonic: &str, gcn: Gcn) -> bool {
    matches!(
        (mnemonic, gcn.generation()),
        ("s_setprio" | "s_sleep", _)
            | ("s_clause", 10..)
            | ("s_inst_prefetch", 10 | 11)
            | ("s_set_inst_prefetch_distance", 11)
    )
}

/// Whether a line that no table has is read as an operation.
#[cfg(test)]
pub fn is_modelled(text: &str, gcn: Gcn) -> bool {
    single(text, gcn).is_some()
}
