//! Dual issue: two short instructions in one, which both read before either writes.

use super::encoding::{Encoding, confirmed, constant_bus_use, require};
use super::operand::Operand;
use super::table::Dual;
use super::{File, Flaw, Gcn, Instruction};

/// Reads the two halves of `v_dual_... :: v_dual_...`.
pub(super) fn assemble(first: &str, second: &str, gcn: Gcn) -> Result<[Instruction; 2], Flaw> {
    assemble_by(first, second, |text| Instruction::assemble(text, gcn))
}

/// The same, where `read` reads each half as a plain instruction.
pub(super) fn assemble_by(
    first: &str,
    second: &str,
    read: impl Fn(&str) -> Result<Instruction, Flaw>,
) -> Result<[Instruction; 2], Flaw> {
    let half = |text: &str| match text.trim().strip_prefix("v_dual_") {
        Some(rest) => read(&format!("v_{rest}")),
        None => Flaw::invalid("both halves of a pair must be v_dual instructions"),
    };
    let pair = [half(first)?, half(second)?];
    for (half, text) in pair.iter().zip([&first.replacen("_e32", "", 1), second]) {
        let (text, own) = (text.trim().trim_end_matches(','), half_text(half));
        let is_own =
            text.split(' ').next() == own.split(' ').next() && text.split(',').count() == own.split(',').count();
        require(is_own, &format!("in a pair, write `{own}`"))?;
    }
    check(&pair[0], &pair[1])?;
    Ok(pair)
}

/// The text of one instruction that does `earlier` and then `later`, if there is one.
pub(super) fn fuse(earlier: &Instruction, later: &Instruction) -> Option<String> {
    if feeds(earlier, later) {
        return None;
    }
    let (first, second) = [(earlier, later), (later, earlier)].into_iter().find(|(x, y)| check(x, y).is_ok())?;
    Some(format!("{} :: {}", half_text(first), half_text(second)))
}

fn feeds(writer: &Instruction, reader: &Instruction) -> bool {
    writer.writes().any(|written| reader.reads().any(|read| read.overlaps(written)))
}

fn half_text(half: &Instruction) -> String {
    let mnemonic = half.opcode.mnemonic(half.gcn).replacen("v_", "v_dual_", 1);
    let operands = half.outputs.iter().chain(half.data()).map(|operand| half.operand_text(operand, false));
    format!("{mnemonic} {}", itertools::join(operands, ", "))
}

pub(super) fn check(first: &Instruction, second: &Instruction) -> Result<(), Flaw> {
    let gcn = first.gcn;
    require(gcn.generation() >= 11 && gcn.lanes == 32, "dual issue needs gfx11 or later, in wave32")?;
    require(first.opcode.dual == Dual::Both && second.opcode.dual != Dual::Neither, "these instructions do not pair")?;
    let short = first.encoding == Encoding::Short && second.encoding == Encoding::Short;
    require(short, "each half of a pair must fit the e32 form")?;

    let same_bank = |x: &Operand, y: &Operand, banks: u16| {
        let bank =
            |operand: &Operand| Some(operand.span().filter(|span| span.file() == File::Vector)?.first.index % banks);
        bank(x).is_some() && bank(x) == bank(y)
    };
    require(!same_bank(&first.outputs[0], &second.outputs[0], 2), "one result of a pair must be even and one odd")?;
    // From generation 12, the second of two moves reads through another port.
    let own_ports = gcn.generation() >= 12 && first.inputs.len() == 1 && second.inputs.len() == 1;
    let clash = first.data().zip(second.data()).any(|(x, y)| same_bank(x, y, 4));
    require(own_ports || !clash, "matching sources of a pair must be in different VGPR banks")?;

    let (scalars, literals) = constant_bus_use(first.data().chain(second.data()));
    // The implicit mask counts apart from `vcc_lo` as data.
    let mask = usize::from(first.mask_read().or(second.mask_read()).is_some());
    require(literals <= 1 && scalars + mask <= 2, "a pair reads one literal, and two scalar values in all, at most")?;
    // The RDNA4 manual forbids this, though the assembler takes it.
    confirmed(
        gcn.generation() < 12 || !feeds(first, second),
        "a pair whose first half overwrites a source of the second",
    )
}
