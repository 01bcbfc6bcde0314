//! Right sides as the instruction records of LLVM's AMDGPU and NVPTX backends.

use itertools::Itertools;

use crate::export::algebra::{has_open_shift, is_constant, twin};
use crate::export::dialect::{Dialect, Entry, Spelling};
use crate::rule::{Expr, Family, Operator, Rewrite, Sort, Variable};
use crate::target::gcn::is_inline_constant;
use crate::target::{Machine, Target};

/// The columns of `dialects/amdgpu.txt` and `dialects/nvptx.txt`.
pub const RECORD: usize = 0;
pub const MNEMONIC: usize = 1;
const PREDICATE: usize = 2;
const OLD_RECORD: usize = 2;
/// NVPTX renamed its records after this release.
const LAST_OLD_RELEASE: u32 = 20;

pub struct Records {
    target: Target,
    dialect: Dialect,
    pub has_old_names: bool,
}

/// The instructions for some values.
pub struct Code<'d> {
    pub target: Target,
    pub results: Vec<Spelling<'d>>,
}

impl Records {
    /// Those that `target` has in this release of LLVM.
    pub fn new(target: Target, release: u32) -> Self {
        let (noun, table) = match Family::of(target) {
            Family::Gcn => ("AMDGPU record", include_str!("../dialects/amdgpu.txt")),
            Family::Ptx => ("NVPTX record", include_str!("../dialects/nvptx.txt")),
        };
        let (mut dialect, has_old_names) =
            (Dialect::new(noun, table), Family::of(target) == Family::Ptx && release <= LAST_OLD_RELEASE);
        dialect.entries.retain_mut(|entry| match (target.0, entry.columns.get(PREDICATE).copied()) {
            (Machine::Ptx(_), _) => {
                let old = entry.columns.remove(OLD_RECORD);
                entry.columns[RECORD] = if has_old_names { old } else { entry.columns[RECORD] };
                entry.columns[RECORD] != "-"
            }
            (Machine::Gcn(chip), Some("isGFX9Plus")) => chip.generation() >= 9,
            (Machine::Gcn(chip), Some("isGFX10Plus")) => chip.generation() >= 10,
            (_, Some("isWave32")) => target.lanes() == 32,
            (_, Some("isWave64")) => target.lanes() == 64,
            (_, Some("HasBitOp3Insts")) => target.name() == "gfx950",
            _ => true,
        });
        Records { target, dialect, has_old_names }
    }

    pub fn code(&self, values: &[Expr], scope: &[Variable]) -> Result<Code<'_>, String> {
        let results = values.iter().map(|value| self.dialect.right(value, scope)).try_collect()?;
        let mut code = Code { target: self.target, results };
        // A Boolean has no immediate form, and AMDGPU masks a shift count.
        let is_fixed_bit = |each: &Spelling| each.value.sort() == Sort::Bool && is_constant(&each.value, scope);
        if code.operands().any(is_fixed_bit) || values.iter().any(|value| has_open_shift(value, scope)) {
            return Err("no record takes one of its constants".to_owned());
        }
        let computed = code.steps().into_iter().map(|(step, _)| step.value.clone()).collect_vec();
        code.results.iter_mut().for_each(|result| self.pair_adders(result, &computed));
        Ok(code)
    }

    /// Where a sum and its carry are both `computed`, one instruction gives the two.
    fn pair_adders<'d>(&'d self, part: &mut Spelling<'d>, computed: &[Expr]) {
        if let Some(entry) = part.entry.filter(|_| twin(&part.value).is_some_and(|twin| computed.contains(&twin))) {
            let mut alike = self.dialect.entries.iter().filter(|other| other.meaning.expr == entry.meaning.expr);
            part.entry = alike.find(|other| writes_carry(other)).or(Some(entry));
        }
        part.operands.iter_mut().for_each(|operand| self.pair_adders(operand, computed));
    }

    /// The NVPTX record that puts a constant into a register.
    pub fn constant_move(&self) -> &'static str {
        if self.has_old_names { "IMOV32ri" } else { "MOV_B32_i" }
    }
}

impl<'d> Code<'d> {
    /// Each value that a record gives, after those that it reads.
    pub fn steps(&self) -> Vec<(&Spelling<'d>, &'d Entry)> {
        self.results.iter().flat_map(Spelling::steps).unique_by(|(step, _)| &step.value).collect()
    }

    /// The steps, without the second of an adder's two results.
    pub fn instructions(&self) -> Vec<(&Spelling<'d>, &'d Entry)> {
        let adder = |(step, entry): &(&Spelling, &Entry)| {
            let other = twin(&step.value).filter(|_| writes_carry(entry));
            other.into_iter().fold(step.value.clone(), Expr::min)
        };
        self.steps().into_iter().unique_by(adder).collect()
    }

    pub fn length(&self) -> u32 {
        self.instructions().len() as u32
    }

    fn operands(&self) -> impl Iterator<Item = &Spelling<'d>> {
        self.steps().into_iter().flat_map(|(step, _)| &step.operands)
    }

    /// At most how many literals AMD must move into registers. From gfx10 on, an instruction holds one.
    pub fn moves(&self) -> u32 {
        let Machine::Gcn(chip) = self.target.0 else { return 0 };
        let excess = |(step, _): (&Spelling, _)| {
            let constants = step.operands.iter().filter_map(|operand| operand.value.op.as_constant());
            let literals = constants.filter(|&value| !is_inline_constant(value, chip)).unique();
            literals.skip(usize::from(chip.generation() >= 10)).collect_vec()
        };
        self.instructions().into_iter().flat_map(excess).unique().count() as u32
    }

    /// The subtarget predicates that the records need.
    pub fn predicates(&self) -> impl Iterator<Item = &'static str> {
        self.steps().into_iter().filter_map(|(_, entry)| entry.columns.get(PREDICATE).copied()).unique()
    }
}

/// Whether the record has a carry out as its second result.
pub fn writes_carry(entry: &Entry) -> bool {
    ["V_ADDC", "V_SUBB", "V_ADD_CO", "V_SUB_CO"].iter().any(|stem| entry.columns[RECORD].starts_with(stem))
}

/// AMDGPU takes logic on compares to have zeros for inactive lanes, and may read it as a ballot. So a
/// mask that is an input may pass into the result only if it did before.
pub fn require_clean_mask(rule: &Rewrite, target: Target) -> Result<(), String> {
    fn passed(mask: &Expr) -> u64 {
        match mask.op {
            Operator::Var(_, Sort::Bool) => mask.variables(),
            Operator::BoolNot | Operator::BoolAnd | Operator::BoolXor => {
                mask.args.iter().fold(0, |set, arg| set | passed(arg))
            }
            _ => 0,
        }
    }
    if Family::of(target) == Family::Gcn && passed(&rule.right) & !passed(&rule.left) != 0 {
        return Err("it could set bits for inactive lanes in the result of a compare".to_owned());
    }
    Ok(())
}
