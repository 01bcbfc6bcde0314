//! Right sides as the instruction records of LLVM's AMDGPU and NVPTX backends.

use super::algebra::has_open_shift;
use super::dialect::{Dialect, Entry, Spelling};
use crate::rule::{Operator, Variable};
use crate::target::{Machine, Target};

/// The columns of `dialects/amdgpu.txt` and `dialects/nvptx.txt`.
pub const RECORD: usize = 0;
pub const MNEMONIC: usize = 1;
const PREDICATE: usize = 2;

/// The records that `target` has. `with_own` adds those that an export must define itself.
pub fn records(target: Target, with_own: bool) -> Dialect {
    let mut records = match target.0 {
        Machine::Gcn(_) => Dialect::new("AMDGPU record", include_str!("dialects/amdgpu.txt")),
        Machine::Ptx(_) => Dialect::new("NVPTX record", include_str!("dialects/nvptx.txt")),
    };
    records.entries.retain(|entry| match (entry.columns.get(PREDICATE).copied(), target.0) {
        (Some("isGFX9Plus"), Machine::Gcn(chip)) => chip.generation() >= 9,
        (Some("isGFX10Plus"), Machine::Gcn(chip)) => chip.generation() >= 10,
        (Some("isWave32"), _) => target.lanes() == 32,
        (Some("isWave64"), _) => target.lanes() == 64,
        (Some("HasBitOp3Insts"), _) => target.name() == "gfx950",
        (Some(_), _) => with_own,
        (None, _) => true,
    });
    records
}

/// The subtarget predicate that a record needs.
pub fn predicate(entry: &Entry) -> Option<&'static str> {
    entry.columns.get(PREDICATE).copied().filter(|&predicate| predicate != "own")
}

/// A Boolean has no immediate form, and AMDGPU masks a shift count.
pub fn require_encodable(right: &Spelling, scope: &[Variable]) -> Result<(), String> {
    let mut operands = right.steps().into_iter().flat_map(|(step, _)| &step.operands);
    if operands.any(|operand| matches!(operand.value.op, Operator::Bool(_))) || has_open_shift(&right.value, scope) {
        return Err("no record takes one of its constants".to_owned());
    }
    Ok(())
}
