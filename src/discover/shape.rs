//! Making, renaming and reading back the rewrites that discovery passes around.

use itertools::Itertools;

use crate::error::Error;
use crate::rule::{Expr, Operator, Origin, Record, Rewrite, RuleSet, Sort, Variable};
use crate::source::Source;

/// A rule whose variables are named in the order of their first use, so that rules which differ
/// in names alone are equal. `None` if the left side is a leaf, or does not bind them all.
pub fn rewrite(left: &Expr, right: &Expr, conditions: &[Expr], variables: &[Variable]) -> Option<Rewrite> {
    let unbound = conditions.iter().chain([right]).any(|expr| expr.variables() & !left.variables() != 0);
    if left.args.is_empty() || left == right || unbound {
        return None;
    }
    let (mut renamed, mut images) = (Vec::<Variable>::new(), vec![word(0); variables.len()]);
    for index in left.parts().filter_map(Expr::as_variable).unique() {
        let variable = &variables[index];
        let kind = |variable: &Variable| (variable.sort, variable.constant);
        let letters = match kind(variable) {
            (Sort::Bool, _) => "pqr",
            (Sort::Word, true) => "kjih",
            (Sort::Word, false) => "abcd",
        };
        let earlier = renamed.iter().filter(|other| kind(other) == kind(variable)).count();
        let name = letters.get(earlier..=earlier).map_or_else(|| format!("x{}", renamed.len()), str::to_owned);
        images[index] = Expr::variable(renamed.len(), variable.sort);
        renamed.push(Variable { name, ..variable.clone() });
    }
    Some(Rewrite {
        name: "found".to_owned(),
        origin: Origin::default(),
        variables: renamed,
        left: left.substitute(&images),
        right: right.substitute(&images),
        also: Vec::new(),
        conditions: conditions.iter().map(|condition| condition.substitute(&images)).collect(),
        only: None,
        record: Record::default(),
    })
}

/// What tells one rule from another.
pub fn identity(rule: &Rewrite) -> (Expr, Expr, Vec<Expr>, Vec<(bool, bool)>) {
    let marks = rule.variables.iter().map(|variable| (variable.constant, variable.uniform)).collect();
    (rule.left.clone(), rule.right.clone(), rule.conditions.clone(), marks)
}

/// The same, but mostly equal too for rules that differ in the order of commuting operands. Of the rules that make one
/// left side lighter, any will do: their right sides are equal by rules about lighter terms.
pub fn essence(rule: &Rewrite) -> impl std::hash::Hash + Eq + use<> {
    fn ordered(expr: &Expr, whole: &Expr) -> Expr {
        let mut args = expr.args.iter().map(|arg| ordered(arg, whole)).collect_vec();
        let key = |part: &Expr| match part.as_variable() {
            Some(_) => (None, whole.parts().filter(|&other| other == part).count()),
            None => (Some(part.op), 0),
        };
        if expr.op.commutes() {
            args[..2].sort_by_key(|arg| arg.parts().map(key).collect_vec());
        }
        Expr { op: expr.op, args }
    }
    let (left, right) = (ordered(&rule.left, &rule.left), ordered(&rule.right, &rule.left));
    let (left, right, conditions, marks) =
        identity(rewrite(&left, &right, &rule.conditions, &rule.variables).as_ref().unwrap_or(rule));
    ((weight(&right) >= weight(&left)).then_some(right), left, conditions, marks)
}

/// Reads rules that a journal holds as text.
pub fn read(texts: &[String]) -> Result<RuleSet, Error> {
    let mut rules = RuleSet::default();
    rules.add_source(&Source::new("the journal", &format!("(lanefold-rules 1) {}", texts.join("\n"))))?;
    Ok(rules)
}

pub fn word(value: u32) -> Expr {
    Expr::leaf(Operator::Word(value))
}

/// Its operators. Negating a Boolean is none, so that Boolean `or` weighs as much as `and`.
pub fn weight(expr: &Expr) -> usize {
    expr.parts().filter(|part| !part.args.is_empty() && part.op != Operator::BoolNot).count()
}

pub fn size(expr: &Expr) -> usize {
    expr.parts().count()
}
