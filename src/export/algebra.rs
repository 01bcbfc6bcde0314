//! Small tools on expressions: matching, folding and renumbering.

use itertools::Itertools;

use crate::rule::{Expr, Operator, Rewrite, Sort, Variable, Vocabulary};

/// What each of a pattern's variables stands for.
pub type Bindings = Vec<Option<Expr>>;

/// An expression with variables, to be found in the sides of rules.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub expr: Expr,
    pub variables: Vec<Variable>,
}

impl Pattern {
    /// Reads a pattern that is part of the program.
    pub fn new(text: &str) -> Pattern {
        let mut variables = Vec::new();
        let expr = Vocabulary::prelude().parse(text, &mut variables).unwrap_or_else(|error| panic!("{text}: {error}"));
        Pattern { expr, variables }
    }

    /// The operands of each way in which `expr`, whose variables are `scope`, is an instance.
    /// With `flips`, an inner `(not ?p)` also matches a compare, as the negation of its opposite.
    pub fn matches(&self, expr: &Expr, scope: &[Variable], flips: bool) -> Vec<Vec<Expr>> {
        if self.expr.op != expr.op {
            return Vec::new();
        }
        let ways = self.bind(&self.expr, expr, vec![None; self.variables.len()], flips);
        let fits = |(variable, operand): (&Variable, &Expr)| !variable.constant || is_constant(operand, scope);
        let ways = ways.into_iter().map(|bound| bound.into_iter().flatten().collect_vec());
        ways.filter(|operands| self.variables.iter().zip(operands).all(fits)).unique().collect()
    }

    fn bind(&self, pattern: &Expr, expr: &Expr, mut bound: Bindings, flips: bool) -> Vec<Bindings> {
        if let Some(index) = pattern.as_variable() {
            let agrees = bound[index].get_or_insert_with(|| expr.clone()) == expr;
            return if agrees { vec![bound] } else { Vec::new() };
        }
        if flips && pattern.op == Operator::BoolNot && pattern.args[0].args.is_empty() && is_compare(expr) {
            return self.bind(&pattern.args[0], &negated(expr), bound, flips);
        }
        if pattern.op != expr.op {
            return Vec::new();
        }
        let in_order = |swap: usize| {
            pattern.args.iter().enumerate().fold(vec![bound.clone()], |ways, (index, arg)| {
                let operand = &expr.args[if index < 2 { index ^ swap } else { index }];
                ways.into_iter().flat_map(|way| self.bind(arg, operand, way, flips)).collect()
            })
        };
        (0..=usize::from(expr.op.commutes())).flat_map(in_order).collect()
    }

    /// How much the pattern fixes. Of several that match, the largest is taken.
    pub fn size(&self) -> usize {
        self.expr.parts().filter(|part| part.as_variable().is_none_or(|index| self.variables[index].constant)).count()
    }
}

pub fn word(value: u32) -> Expr {
    Expr::leaf(Operator::Word(value))
}

pub fn negated(expr: &Expr) -> Expr {
    Expr::new(Operator::BoolNot, [expr.clone()])
}

/// Whether the compiler knows the value.
pub fn is_constant(expr: &Expr, scope: &[Variable]) -> bool {
    expr.is_lanewise() && expr.parts().filter_map(Expr::as_variable).all(|index| scope[index].constant)
}

pub fn is_compare(expr: &Expr) -> bool {
    expr.op == Operator::Eq || (expr.sort() == Sort::Bool && expr.op != Operator::Carry && carry_in(expr) == Some(&NO))
}

pub static NO: Expr = Expr { op: Operator::Bool(false), args: Vec::new() };

pub fn carry_in(expr: &Expr) -> Option<&Expr> {
    use Operator::*;
    matches!(expr.op, Sum | Diff | Carry | Borrow | SignedBorrow).then(|| &expr.args[2])
}

/// The other result of the same adder.
pub fn twin(expr: &Expr) -> Option<Expr> {
    use Operator::*;
    let op = [(Sum, Carry), (Carry, Sum), (Diff, Borrow), (Borrow, Diff)].into_iter().find(|pair| pair.0 == expr.op)?;
    Some(Expr::new(op.1, expr.args.clone()))
}

/// Rebuilds `expr` from the leaves up.
pub fn rebuild(expr: &Expr, step: &impl Fn(Expr) -> Expr) -> Expr {
    step(Expr::new(expr.op, expr.args.iter().map(|arg| rebuild(arg, step)).collect_vec()))
}

/// Removes what constants decide.
pub fn fold(expr: &Expr) -> Expr {
    use Operator::*;
    rebuild(expr, &|mut expr| match (expr.op, &expr.args.iter().map(|arg| arg.op.as_constant()).collect_vec()[..]) {
        _ if expr.variables() == 0 && expr.is_lanewise() => {
            Expr::leaf(Operator::constant(expr.evaluate(&[]), expr.sort()))
        }
        (BoolAnd, [Some(0), _] | [_, Some(0)]) | (Carry | Borrow, [_, Some(0), Some(0)]) => NO.clone(),
        (BoolAnd, [Some(_), _]) | (BoolXor, [Some(0), _]) | (Select, [Some(1), ..]) => expr.args.remove(1),
        (BoolAnd, [_, Some(_)]) | (BoolXor, [_, Some(0)]) | (Sum | Diff, [_, Some(0), Some(0)]) => expr.args.remove(0),
        (Select, [Some(0), ..]) => expr.args.remove(2),
        _ => expr,
    })
}

/// The spelling that LLVM, GCC and Mesa give code before they match it: a constant is added and
/// not subtracted, and a compare with one is strict.
pub fn as_compilers_spell(expr: &Expr) -> Expr {
    use Operator::*;
    let strict = |compare: &Expr| {
        let least = if compare.op == SignedBorrow { 1 << 31 } else { 0 };
        let [left, right, _] = &compare.args[..] else { return None };
        let args = match (left.op, right.op) {
            (_, Word(bound)) if bound != least => [word(bound.wrapping_sub(1)), left.clone(), NO.clone()],
            (Word(bound), _) if bound != !least => [right.clone(), word(bound.wrapping_add(1)), NO.clone()],
            _ => return None,
        };
        Some(Expr::new(compare.op, args))
    };
    rebuild(expr, &|expr| match (expr.op, &expr.args[..]) {
        (Diff, [left, Expr { op: Word(value), .. }, carry]) if *carry == NO => {
            Expr::new(Sum, [left.clone(), word(value.wrapping_neg()), NO.clone()])
        }
        (BoolNot, [compare]) if is_compare(compare) => strict(compare).unwrap_or(expr),
        _ => expr,
    })
}

/// `rule` with every expression passed through `change`.
pub fn map_sides(rule: &Rewrite, change: impl Fn(&Expr) -> Expr) -> Rewrite {
    let conditions = rule.conditions.iter().map(&change).filter(|test| test.op != Operator::Bool(true)).collect();
    Rewrite { left: change(&rule.left), right: change(&rule.right), conditions, ..rule.clone() }
}

/// Numbers the variables as the left side meets them. `None` if it lacks one that is needed.
pub fn renumbered(rule: &Rewrite) -> Option<Rewrite> {
    let needed = rule.conditions.iter().fold(rule.right.variables(), |set, test| set | test.variables());
    let order = rule.left.parts().filter_map(Expr::as_variable).unique().collect_vec();
    let renamed = |(old, variable): (usize, &Variable)| {
        Expr::variable(order.iter().position(|&index| index == old).unwrap_or(0), variable.sort)
    };
    let values = rule.variables.iter().enumerate().map(renamed).collect_vec();
    let variables = order.iter().map(|&index| rule.variables[index].clone()).collect();
    (needed & !rule.left.variables() == 0)
        .then(|| Rewrite { variables, ..map_sides(rule, |side| side.substitute(&values)) })
}

/// The operator's name in rule files.
pub fn name(op: Operator) -> String {
    Operator::named().find(|(other, _)| *other == op).map_or_else(|| format!("{op:?}"), |(_, name)| name)
}

/// Whether something is shifted by a count that may be 32 or more. Consumers differ on what that gives.
pub fn has_open_shift(expr: &Expr, scope: &[Variable]) -> bool {
    let shifts = expr.parts().filter(|part| matches!(part.op, Operator::Shl | Operator::Lshr | Operator::Ashr));
    shifts
        .filter(|shift| !is_constant(shift, scope))
        .any(|shift| shift.args[1].op.as_constant().is_none_or(|count| count >= 32))
}
