//! Spells programs as GCN instructions.

use std::fmt::Write;

use itertools::Itertools;

use super::allocate::{self, Allocation, Register, VCC};
use super::{Around, Body, Code, Cost, Costs, Encoding, Operand, Operation, Program, Registers};
use crate::rule::{Home, Segment, Slot, Sort};
use crate::target::Signature;
use crate::target::gcn::{self, Gcn, Instruction};

const SPARE_RESULT: Cost = 12;

/// How operands are written: as registers, or as the placeholders of inline assembly.
pub trait Naming {
    /// `words` consecutive words, from that of `operand` on.
    fn name(&self, operand: Operand, words: u16) -> String;
}

/// The text of one operation, with gfx9's mnemonics.
pub fn spell(operation: &Operation, chip: Gcn, naming: &impl Naming) -> String {
    let mut text = String::new();
    for segment in &operation.tile.lines[0] {
        match *segment {
            Segment::Text(ref part) if part.contains('$') => {
                let (wave, exec) = if chip.lanes == 32 { ("32", "exec_lo") } else { ("64", "exec") };
                text += &part.replace("$wave", wave).replace("$exec", exec);
            }
            Segment::Text(ref part) => text += part,
            Segment::One(slot) => {
                let sort = match slot {
                    Slot::Variable(index) => operation.tile.variables[index].sort,
                    Slot::Result(index) => operation.tile.written_homes().nth(index).expect("a slot is written").sort(),
                    Slot::Anything => Sort::Word,
                };
                match operation.slot(slot) {
                    Operand::Constant(value) => write!(text, "{value:#x}").expect("a string takes any text"),
                    value => text += &naming.name(value, if sort == Sort::Bool { chip.lanes as u16 / 32 } else { 1 }),
                }
            }
            Segment::Pair(low, high) => match (operation.slot(low), operation.slot(high)) {
                (Operand::Constant(low), Operand::Constant(high)) => {
                    write!(text, "{:#x}", u64::from(high) << 32 | u64::from(low)).expect("a string takes any text")
                }
                (low, _) => text += &naming.name(low, 2),
            },
        }
    }
    text
}

fn register_name(register: Register, words: u16) -> String {
    let Register { vector, number } = register;
    let file = if vector { 'v' } else { 's' };
    match (words, number) {
        (2, VCC) if !vector => "vcc".to_owned(),
        (1, VCC) if !vector => "vcc_lo".to_owned(),
        (1, _) if !vector && number == VCC + 1 => "vcc_hi".to_owned(),
        (1, _) => format!("{file}{number}"),
        _ => format!("{file}[{number}:{}]", number + words - 1),
    }
}

impl Naming for Allocation<'_> {
    fn name(&self, operand: Operand, words: u16) -> String {
        match operand {
            Operand::Value { value, .. } if self.program.homes[value] == Home::Scc => "src_scc".to_owned(),
            Operand::Value { value, word } => {
                self.registers[value].map_or("null".to_owned(), |first| register_name(first.plus(word), words))
            }
            Operand::Constant(value) => format!("{value:#x}"),
        }
    }
}

impl<'r> Allocation<'r> {
    /// Registers for a program of one operation: each value apart from the others, with pairs as
    /// neighbours. `None` if a pair mixes homes or constants.
    pub fn apart(program: &Program<'r>, masks_in_vcc: bool) -> Option<Allocation<'r>> {
        let operation = &program.operations[0];
        let register = |(value, &home): (usize, &Home)| {
            let number = if home.is_mask() && masks_in_vcc { VCC } else { 4 + 2 * value as u16 };
            (!home.is_flag()).then_some(Register { vector: home == Home::Vector, number })
        };
        let mut registers = program.homes.iter().enumerate().map(register).collect_vec();
        if let Some(tied) = operation.tile.tied {
            registers[operation.results[0]] = registers[operation.operands[tied].value()?];
        }
        for (low, high) in operation.tile.pairs().filter(|&(_, high)| high != Slot::Anything) {
            match (operation.slot(low).value(), operation.slot(high).value()) {
                (Some(low), Some(high)) if low != high && program.homes[low] == program.homes[high] => {
                    registers[high] = Some(registers[low]?.plus(1));
                }
                (None, None) => {}
                _ => return None,
            }
        }
        Some(Allocation { program: program.clone(), registers, moves: Vec::new() })
    }
}

/// The form of a program's one operation, if the chip can encode it.
pub(super) fn form(program: &Program, chip: Gcn, costs: &Costs) -> Option<Encoding> {
    let operation = &program.operations[0];
    let encode = |masks_in_vcc| {
        Instruction::portable(&spell(operation, chip, &Allocation::apart(program, masks_in_vcc)?), chip).ok()
    };
    let has_mask = program.homes.iter().any(|home| home.is_mask());
    let (anywhere, in_vcc) = (encode(false), has_mask.then(|| encode(true)).flatten());
    let needs_vcc = anywhere.is_none();
    let instruction = in_vcc.or(anywhere)?;
    Some(Encoding {
        // Ties go to the instruction with no result to spare.
        cost: cost(&instruction, costs) + SPARE_RESULT * (operation.results.len() as Cost - 1),
        writes_flag: instruction.writes_scc(),
        needs_vcc,
        apart_from_vectors: instruction.keeps_result_apart(),
        apart_from_scalars: instruction.keeps_mask_apart(),
    })
}

fn cost(instruction: &Instruction, costs: &Costs) -> Cost {
    costs.class(instruction.cost_class()) + instruction.bytes() * costs.class("byte")
}

fn instructions(allocation: &Allocation, chip: Gcn) -> Option<Vec<Instruction>> {
    let last_reads = allocation.program.last_reads();
    let mut lines: Vec<(String, bool)> = Vec::new();
    for (position, moves) in allocation.moves.iter().enumerate() {
        for &(to, from) in moves {
            let unit = if to.vector { 'v' } else { 's' };
            lines.push((format!("{unit}_mov_b32 {}, {}", register_name(to, 1), register_name(from, 1)), false));
        }
        if let Some(operation) = allocation.program.operations.get(position) {
            let flag_is_read =
                |&result: &usize| allocation.program.homes[result].is_flag() && last_reads[result].is_some();
            lines.push((spell(operation, chip, allocation), operation.results.iter().any(flag_is_read)));
        }
    }
    let widened = lines.into_iter().coalesce(|first, second| match widen(&first.0, &second.0) {
        Some(wide) if !first.1 && !second.1 => Ok((wide, false)),
        _ => Err((first, second)),
    });
    widened.map(|(line, _)| Instruction::portable(&line, chip).ok()).collect()
}

/// The code of a block that may overwrite any register. An output whose place is no register
/// stays where it is computed.
pub fn allocate_block<'r>(program: &Program<'r>, chip: Gcn) -> Option<(Allocation<'r>, Vec<Instruction>)> {
    let allocation = allocate::allocate(program, chip, chip.all_registers())?;
    instructions(&allocation, chip).map(|body| (allocation, body))
}

pub(super) fn assemble<'r>(program: Program<'r>, chip: Gcn, signature: &Signature, costs: &Costs) -> Option<Code<'r>> {
    let allocation = allocate::allocate(&program, chip, chip.scratch_registers(signature))?;
    let body = instructions(&allocation, chip)?;
    let with_waits = gcn::insert_waits(body.clone(), chip);
    let dual_issues = gcn::dual_issues(&with_waits) as Cost;
    let work = with_waits.iter().map(|instruction| cost(instruction, costs)).sum::<Cost>()
        + SPARE_RESULT * program.operations.iter().map(|operation| operation.results.len() as Cost - 1).sum::<Cost>();
    Some(Code {
        instructions: body.len() as u32,
        waits: (with_waits.len() - body.len()) as u32,
        registers: registers_used(&allocation, chip),
        work: work.saturating_sub(dual_issues * costs.class("dual-issue")),
        cost: 0,
        program,
        body: Body::Gcn(chip, body, Around::default()),
    })
}

/// One 64-bit scalar instruction for two 32-bit ones on the halves of the same pairs.
fn widen(first: &str, second: &str) -> Option<String> {
    const WIDENABLE: [&str; 11] = ["mov", "cselect", "not", "and", "or", "xor", "nand", "nor", "xnor", "andn2", "orn2"];
    let (name, first) = first.strip_prefix("s_")?.split_once("_b32 ")?;
    let second = second.strip_prefix("s_")?.strip_prefix(name)?.strip_prefix("_b32 ")?;
    let number = |operand: &str| operand.strip_prefix('s')?.parse::<u16>().ok();
    let pair = |(low, high): (&str, &str)| match (number(low), number(high)) {
        (Some(low), Some(high)) if low % 2 == 0 && high == low + 1 => Some(format!("s[{low}:{high}]")),
        _ if low == high && low == "0xffffffff" => Some("-1".to_owned()),
        _ => (low == high && low == "0x0").then(|| "0".to_owned()),
    };
    let join = |low: &str, high: &str| low.split(", ").zip(high.split(", ")).map(pair).collect::<Option<Vec<_>>>();
    let operands = join(first, second).or_else(|| join(second, first)).filter(|_| WIDENABLE.contains(&name))?;
    Some(format!("s_{name}_b64 {}", operands.join(", ")))
}

/// The VGPRs up to the highest one, which is what a wave is given, and the SGPRs named besides VCC.
fn registers_used(allocation: &Allocation, chip: Gcn) -> Registers {
    let words = |home: Home| if home.is_mask() { chip.lanes as u16 / 32 } else { 1 };
    let of_values = allocation.program.homes.iter().zip(&allocation.registers).flat_map(|(&home, &first)| {
        first.into_iter().flat_map(move |first| (0..words(home)).map(move |word| first.plus(word)))
    });
    let all = of_values.chain(allocation.moves.iter().flatten().map(|&(to, _)| to));
    let (vectors, scalars): (Vec<Register>, Vec<Register>) = all.partition(|register| register.vector);
    Registers {
        vector: vectors.iter().map(|register| u32::from(register.number) + 1).max().unwrap_or(0),
        scalar: scalars.iter().filter(|register| register.number < VCC).unique().count() as u32,
    }
}
