//! What ptxas is likely to make of a region as it stands.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::target::ptx::{Function, Instruction, Operand, Register};

/// A SASS instruction for each word that is computed, less those that ptxas fuses into their one reader.
pub fn rough_cost(function: &Function) -> u32 {
    let code = function.statements.iter().filter_map(|statement| statement.instruction.as_ref()).collect_vec();
    let reads = code.iter().flat_map(|instruction| sources(instruction)).counts();
    let (mut total, mut unfused) = (0, FxHashMap::<&Register, &Instruction>::default());
    for instruction in code {
        let absorbed =
            sources(instruction).filter(|source| reads[source] == 1).filter_map(|source| unfused.get(source));
        let saved = absorbed.filter(|first| fuses(first, instruction)).map(|first| cost(first)).max();
        total += cost(instruction).saturating_sub(saved.unwrap_or(0));
        if let (None, Some(Operand::Register(result))) = (saved, instruction.operands.first()) {
            unfused.insert(result, instruction);
        }
    }
    total
}

fn sources(instruction: &Instruction) -> impl Iterator<Item = &Register> {
    instruction.operands.iter().skip(1).chain(&instruction.guard).flat_map(Operand::registers)
}

fn cost(instruction: &Instruction) -> u32 {
    let is_wide = instruction.opcode.ends_with("64");
    match (instruction.mnemonic(), &instruction.operands[..]) {
        ("ld" | "st" | "ret" | "mov" | "cvt", _) => 0,
        ("shl" | "shr", [.., Operand::Integer(32)]) | ("and", [.., Operand::Integer(0xffff_ffff)]) => 0,
        ("mul" | "mad" | "madc", _) if is_wide => 4,
        _ => 1 + u32::from(is_wide),
    }
}

/// Whether the two become one IADD3, IMAD, LEA, LOP3 or ISETP.
fn fuses(first: &Instruction, second: &Instruction) -> bool {
    matches!(
        (first.mnemonic(), second.mnemonic()),
        ("add" | "sub" | "neg" | "mul" | "shl", "add" | "sub")
            | ("and" | "or" | "xor" | "not" | "setp", "and" | "or" | "xor" | "not")
    )
}
