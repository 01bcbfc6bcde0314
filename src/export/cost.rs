//! How many instructions an expression takes on a target. Exported passes carry the same model.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::algebra::{NO, Pattern, carry_in, is_constant, twin};
use crate::codegen::{Costs, Forms, Kind, ONE_INSTRUCTION};
use crate::error::Error;
use crate::rule::{Expr, Family, Home, Operator, RuleSet, Sort, Tile, Variable};
use crate::target::Target;

pub struct CostModel {
    family: Family,
    /// What one instruction does in place of several operators, largest first.
    pub shapes: Vec<Pattern>,
    /// Whether any function of three words' bits is one instruction.
    pub has_truth_tables: bool,
}

/// The order in which rules are directed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Estimate {
    pub instructions: u32,
    /// Breaks ties towards fewer operators, and towards logic on Booleans over adders.
    weight: u32,
}

impl CostModel {
    pub fn new(target: Target) -> Result<CostModel, Error> {
        let (family, costs) = (Family::of(target), Costs::new(target, None, 0.0)?);
        let mut forms = Forms::new(target, &costs);
        let mut is_one_instruction = |tile: &Tile| {
            let kind = |(index, variable): (usize, &Variable)| match variable.sort {
                _ if variable.constant => Kind::Constant(1),
                Sort::Word => Kind::Register(Home::Vector, index as u8),
                Sort::Bool => Kind::Register(tile.boolean_home(index), index as u8),
            };
            let form = forms.form(tile, &tile.variables.iter().enumerate().map(kind).collect_vec());
            form.is_some_and(|form| form.cost <= ONE_INSTRUCTION + ONE_INSTRUCTION / 10)
        };
        let tiles = RuleSet::written().tiles.iter().filter(|tile| tile.is_for(target) && tile.is_on_whole_words());
        let tiles = tiles.filter(|tile| is_one_instruction(tile)).collect_vec();
        let shapes = tiles.iter().filter_map(|tile| shape(tile)).unique_by(|shape| shape.expr.clone());
        Ok(CostModel {
            family,
            shapes: shapes.sorted_by_key(|shape| std::cmp::Reverse(shape.size())).collect(),
            has_truth_tables: tiles.iter().any(|tile| tile.table.is_some()),
        })
    }

    /// The cost of the operator by itself.
    pub fn operator(&self, op: Operator) -> u32 {
        use Operator::*;
        match (op, self.family) {
            // A compare or a select has the opposite form too.
            (BoolNot, _) => 0,
            (Clz | Ctz, _) => 2,
            (UAddSat | USubSat | SAddSat | SSubSat, Family::Ptx) => 3,
            (Lookup, _) if !self.has_truth_tables => 3,
            _ => 1,
        }
    }

    pub fn estimate(&self, expr: &Expr, scope: &[Variable]) -> Estimate {
        let weight = |part: &Expr| match part.op {
            Operator::BoolNot => 1,
            Operator::BoolAnd | Operator::BoolXor => 4,
            _ if carry_in(part).is_some_and(|carry| *carry != NO) => 12,
            _ => 8,
        };
        let computed = expr.parts().filter(|part| !part.args.is_empty() && !is_constant(part, scope));
        let weight = computed.unique().map(weight).sum();
        Estimate { instructions: self.instructions(expr, scope, &mut FxHashSet::default()), weight }
    }

    /// The instructions for `expr`, given the values that are `done`.
    pub fn instructions(&self, expr: &Expr, scope: &[Variable], done: &mut FxHashSet<Expr>) -> u32 {
        if expr.args.is_empty() || is_constant(expr, scope) || !done.insert(expr.clone()) {
            return 0;
        }
        let (own, operands) = match self.fuse(expr, scope) {
            Some(operands) => (1, operands),
            None if twin(expr).is_some_and(|twin| done.contains(&twin)) => (0, expr.args.clone()),
            None => (self.operator(expr.op) + self.surcharge(expr, scope), expr.args.clone()),
        };
        own + operands.iter().map(|operand| self.instructions(operand, scope, done)).sum::<u32>()
    }

    fn surcharge(&self, expr: &Expr, scope: &[Variable]) -> u32 {
        use Operator::*;
        match (expr.op, carry_in(expr)) {
            (SignedBorrow, Some(carry)) if *carry != NO => 3,
            // A carry in has no negated form, but the logic that makes one has.
            (_, Some(carry)) => {
                u32::from(carry.op == Bool(true) || (carry.op == BoolNot && carry.args[0].op != BoolAnd))
            }
            // A count of 32 or more needs a test.
            (Shl | Lshr | Ashr, _) if !is_constant(&expr.args[1], scope) => 2,
            _ => 0,
        }
    }

    /// The operands of an instruction that covers more than the root of `expr`.
    fn fuse(&self, expr: &Expr, scope: &[Variable]) -> Option<Vec<Expr>> {
        if !self.has_truth_tables || !expr.op.is_bitwise() {
            return self.shapes.iter().find_map(|shape| shape.matches(expr, scope, false).pop());
        }
        fn leaves(expr: &Expr) -> Vec<Expr> {
            if expr.op.is_bitwise() { expr.args.iter().flat_map(leaves).unique().collect() } else { vec![expr.clone()] }
        }
        let widen = |inputs: &Vec<Expr>| {
            let wider = inputs.iter().filter(|input| input.op.is_bitwise()).map(|inner| {
                inputs.iter().filter(|&input| input != inner).chain(&inner.args).unique().cloned().collect_vec()
            });
            wider.into_iter().find(|inputs| inputs.len() <= 3)
        };
        Some(leaves(expr)).filter(|all| all.len() <= 3).or(std::iter::successors(Some(expr.args.clone()), widen).last())
    }
}

/// The tile's value, if it fuses operators on any per-lane operands. A shift's count must be constant.
fn shape(tile: &Tile) -> Option<Pattern> {
    let [result] = &tile.results[..] else { return None };
    let mut variables = tile.variables[..tile.bound].to_vec();
    let small = Pattern::new("(ult ?n 32)");
    for condition in tile.conditions.iter().filter(|condition| !condition.args.is_empty()) {
        variables[small.matches(condition, &[], false).first()?[0].as_variable()?].constant = true;
    }
    let operators = result.value.parts().filter(|part| !part.args.is_empty() && part.op != Operator::BoolNot).count();
    let on_masks = result.value.parts().all(|part| part.sort() == Sort::Bool);
    let in_flags = tile.homes.iter().flatten().any(|home| home.is_flag());
    (operators > 1 && !on_masks && !in_flags && result.value.op != Operator::BoolNot)
        .then(|| Pattern { expr: result.value.clone(), variables })
}
