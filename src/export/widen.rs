//! What a combine needs beyond its proof on words: proofs at other widths, and under poison.

use itertools::Itertools;

use super::algebra::{carry_in, word};
use crate::prove::{Budget, Check, Claim, Verdict, prove};
use crate::rule::{Expr, Operator, Rewrite, Sort, Variable};
use crate::term::{Spread, Term, Terms};

const WIDER: [u32; 4] = [64, 96, 128, 256];

/// The integer widths at which the rule is proven. Only rules about adders are tried above 32,
/// as other wide operators do not cost what their count suggests.
pub fn widths(rule: &Rewrite) -> Vec<u32> {
    use Operator::*;
    let parts = || rule.left.parts().chain(rule.right.parts());
    let scales = |part: &Expr| match part.op {
        Var(index, _) => !rule.variables[usize::from(index)].constant,
        op => matches!(op, Word(_) | Bool(_) | Sum | Diff | Carry | Borrow | Select | BoolNot | BoolAnd | BoolXor),
    };
    let is_tried = rule.conditions.is_empty() && parts().all(scales) && parts().any(|part| carry_in(part).is_some());
    let holds = |&width: &u32| {
        let mut terms = Terms::new(32);
        let inputs = wide_inputs(rule, &mut terms, width);
        let [source, candidate] = [&rule.left, &rule.right].map(|side| meaning(side, &mut terms, &inputs, width));
        let when = terms.boolean(true);
        is_proven(&mut terms, Vec::new(), Check { name: "the value".to_owned(), when, source, candidate })
    };
    std::iter::once(32).chain(WIDER.into_iter().filter(|_| is_tried).take_while(holds)).collect()
}

/// Whether llc keeps each operator of the left side as one node on i64. It splits selects, and logic with constants.
pub fn is_whole_at_64(rule: &Rewrite) -> bool {
    use Operator::*;
    let is_whole = |part: &Expr| match (part.op, &part.args[..]) {
        (Var(index, _), _) => !rule.variables[usize::from(index)].constant,
        (Select, [_, one, other]) => matches!((one.op, other.op), (Word(1 | u32::MAX), Word(0))),
        (And | Or | Xor, operands) => operands.iter().all(|operand| operand.op.as_constant().is_none()),
        (Word(value), _) => value.wrapping_add(1) <= 2,
        (op, _) => matches!(op, Bool(_) | Not | Sum | Diff | Borrow | SignedBorrow | Eq | BoolNot | BoolAnd | BoolXor),
    };
    rule.left.parts().all(is_whole) && rule.left.parts().any(|part| part.sort() == Sort::Word)
}

/// The words of `expr` at a width of 32 or 64, the low one first, or its one Boolean. Variable `i`
/// becomes variable `2i`, with `2i + 1` as its high word.
pub fn limbs(expr: &Expr, width: u32) -> Option<Vec<Expr>> {
    use Operator::*;
    let args: Vec<Vec<Expr>> = expr.args.iter().map(|arg| limbs(arg, width)).collect::<Option<_>>()?;
    let count = if expr.sort() == Sort::Word { width as usize / 32 } else { 1 };
    let on = |op, limb: usize| Expr::new(op, args.iter().map(|arg| arg[limb.min(arg.len() - 1)].clone()).collect_vec());
    let high = |op, low_flag| Expr::new(op, [args[0][1].clone(), args[1][1].clone(), on(low_flag, 0)]);
    Some(match expr.op {
        Var(index, sort) => (0..count).map(|limb| Expr::variable(2 * usize::from(index) + limb, sort)).collect(),
        op if width == 32 => vec![on(op, 0)],
        Word(value) => vec![word(value), word((value as i32 >> 31) as u32)],
        op @ (Bool(_) | Not | And | Or | Xor | Select | BoolNot | BoolAnd | BoolXor) => {
            (0..count).map(|limb| on(op, limb)).collect()
        }
        Sum => vec![on(Sum, 0), high(Sum, Carry)],
        Diff => vec![on(Diff, 0), high(Diff, Borrow)],
        Carry => vec![high(Carry, Carry)],
        Borrow => vec![high(Borrow, Borrow)],
        _ => return None,
    })
}

/// Whether `limbs` are the value of the rule's left side at this width.
pub fn is_proven_by_limbs(rule: &Rewrite, limbs: &[Expr], width: u32) -> bool {
    let mut terms = Terms::new(32);
    let inputs = wide_inputs(rule, &mut terms, width);
    let halves = inputs
        .iter()
        .flat_map(|&input| [0, 32].map(|low| (input, low)))
        .map(|(input, low)| if terms.width(input) > 32 { terms.extract(input, low, 32) } else { input });
    let halves = halves.collect_vec();
    let words = limbs.iter().map(|limb| limb.meaning(&mut terms, &halves)).collect_vec();
    let (source, candidate) = (meaning(&rule.left, &mut terms, &inputs, width), terms.join(&words));
    let conditions = rule.conditions.iter().map(|test| meaning(test, &mut terms, &inputs, width)).collect();
    let when = terms.boolean(true);
    is_proven(&mut terms, conditions, Check { name: "the value".to_owned(), when, source, candidate })
}

fn wide_inputs(rule: &Rewrite, terms: &mut Terms, width: u32) -> Vec<Term> {
    let input = |(index, variable): (usize, &Variable)| {
        terms.input(&format!("v{index}"), if variable.sort == Sort::Word { width } else { 1 }, Spread::PerLane)
    };
    rule.variables.iter().enumerate().map(input).collect()
}

/// Constants are sign-extended.
fn meaning(expr: &Expr, terms: &mut Terms, inputs: &[Term], width: u32) -> Term {
    let args = expr.args.iter().map(|arg| meaning(arg, terms, inputs, width)).collect_vec();
    match expr.op {
        Operator::Var(index, _) => inputs[usize::from(index)],
        Operator::Word(value) => {
            let word = terms.constant(value.into(), 32);
            terms.sext(word, width)
        }
        op => op.meaning(terms, &args),
    }
}

/// The variables that the right side must freeze: those that it reads more often than the left,
/// which could show two values of one `undef`, and those whose poison it would expose.
pub fn to_freeze(rule: &Rewrite) -> Vec<usize> {
    let reads = |side: &Expr, index| {
        let users = side.parts().filter(|part| !part.args.is_empty()).unique();
        users.flat_map(|user| &user.args).filter(|arg| arg.as_variable() == Some(index)).count()
    };
    let is_exposed = |index: usize| {
        let mut terms = Terms::new(32);
        let inputs = Variable::inputs(&rule.variables, &mut terms);
        let [before, after] = [&rule.left, &rule.right].map(|side| poison(side, index, &mut terms, &inputs));
        let (when, source) = (terms.not(before), terms.boolean(false));
        let conditions = rule.conditions.iter().map(|test| test.meaning(&mut terms, &inputs)).collect();
        !is_proven(&mut terms, conditions, Check { name: "poison".to_owned(), when, source, candidate: after })
    };
    let per_lane = (0..rule.variables.len()).filter(|&index| !rule.variables[index].constant);
    per_lane.filter(|&index| reads(&rule.right, index) > reads(&rule.left, index) || is_exposed(index)).collect()
}

/// Whether `expr` is poison when the variable `poisoned` is. Only a select stops poison.
fn poison(expr: &Expr, poisoned: usize, terms: &mut Terms, inputs: &[Term]) -> Term {
    let args = expr.args.iter().map(|arg| poison(arg, poisoned, terms, inputs)).collect_vec();
    match expr.op {
        Operator::Var(index, _) => terms.boolean(usize::from(index) == poisoned),
        Operator::Select => {
            let condition = expr.args[0].meaning(terms, inputs);
            let chosen = terms.ite(condition, args[1], args[2]);
            terms.or(args[0], chosen)
        }
        _ => terms.any(args),
    }
}

fn is_proven(terms: &mut Terms, assumptions: Vec<Term>, check: Check) -> bool {
    let claim = Claim { assumptions, checks: vec![check], ..Claim::default() };
    matches!(prove(terms, &claim, (), Budget::quick()), Verdict::Proven(_))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::export::tests::rewrite;

    #[test]
    fn a_rule_is_widened_only_as_far_as_it_is_true() {
        assert_eq!(widths(&rewrite("(ult (add ?a ?b) ?a) (carry ?a ?b false)")), [32, 64, 96, 128, 256]);
        assert_eq!(widths(&rewrite("(add (add ?a 0x80000000) 0x80000000) ?a")), [32]);
    }

    #[test]
    fn limbs_are_proven_against_the_wide_left_side() {
        let holds = |text: &str| {
            let rule = rewrite(text);
            is_proven_by_limbs(&rule, &limbs(&rule.right, 64).unwrap(), 64)
        };
        assert!(holds("(ult (add ?a ?b) ?a) (carry ?a ?b false)") && holds("(sub ?a (zext ?p)) (diff ?a 0 ?p)"));
        assert!(!holds("(slt ?a 0) (ult 0x7fffffff ?a)"));
    }

    #[test]
    fn an_arm_that_leaves_its_select_is_frozen() {
        assert_eq!(to_freeze(&rewrite("(select ?p ?a 0) (and ?a (sext ?p))")), [1]);
        assert_eq!(to_freeze(&rewrite("(and ?a (sext ?p)) (select ?p ?a 0)")), [0; 0]);
        assert_eq!(to_freeze(&rewrite("(shl ?a 1) (add ?a ?a)")), [0]);
    }
}
