//! From rewrites, which a search may apply in any direction, to combines, which must pay.

use std::cmp::Ordering;
use std::ops::Deref;

use itertools::Itertools;

use super::algebra::{NO, as_compilers_spell, carry_in, fold, is_constant, map_sides, renumbered};
use super::cost::CostModel;
use super::text::one_line;
use crate::prove::{Budget, Proven, Verdict, prove};
use crate::rule::{Expr, Operator, Record, Rewrite};
use crate::term::Terms;

/// The most nodes in one side.
const MAX_NODES: usize = 64;

/// One proven equality, with the costlier side on the left.
pub struct Combine {
    rule: Proven<Rewrite>,
    /// A name that any of the formats takes. No two combines share one.
    pub id: String,
    pub before: u32,
    pub after: u32,
}

impl Deref for Combine {
    type Target = Rewrite;

    fn deref(&self) -> &Rewrite {
        &self.rule
    }
}

impl Combine {
    /// Proves what [`directed`] made, so that nothing rests on it.
    pub fn new(rule: Rewrite, id: String, model: &CostModel) -> Result<Combine, String> {
        let [before, after] = [&rule.left, &rule.right].map(|side| model.estimate(side, &rule.variables).instructions);
        let mut terms = Terms::new(32);
        let claim = rule.claim(&mut terms);
        match prove(&mut terms, &claim, rule, Budget::default()) {
            Verdict::Proven(rule) => Ok(Combine { rule, id, before, after }),
            Verdict::Refuted(_) => Err("its directed form is false, which is a bug in lanefold".to_owned()),
            Verdict::Unknown(reason) => Err(format!("its directed form is unknown: {reason}")),
        }
    }

    pub fn saving(&self) -> u32 {
        self.before.saturating_sub(self.after)
    }

    /// The identity and its saving, as lines that start with `marker`.
    pub fn comment(&self, marker: &str) -> String {
        self.comment_with(marker, &format!("{} to {} instructions", self.before, self.after))
    }

    pub fn comment_with(&self, marker: &str, saving: &str) -> String {
        let lines = [self.rule.to_string(), format!("{}: {saving}.", self.origin)];
        lines.iter().flat_map(|line| [marker.to_owned(), format!(" {}\n", one_line(line))]).collect()
    }

    /// For formats that have no way to test a match.
    pub fn require_unconditional(&self) -> Result<(), String> {
        self.conditions.is_empty().then_some(()).ok_or_else(|| "the format cannot test its condition".to_owned())
    }

    /// For formats that have no way to compute.
    pub fn require_no_constants(&self) -> Result<(), String> {
        let any = self.variables.iter().any(|variable| variable.constant);
        if any { Err("it computes with matched constants, which takes code beside the pattern".into()) } else { Ok(()) }
    }
}

/// What a format asks of the rules that it is given.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// It spells an adder without a carry in with other operators, so that is a case of its own.
    pub plain_adders: bool,
    /// It counts instructions by itself, so a rule that the estimate cannot direct goes as it is written.
    pub takes_ties: bool,
}

/// Each of the rule's equalities that pays in one direction, or why none does.
pub fn directed(rule: &Rewrite, model: &CostModel, needs: Needs) -> Result<Vec<Rewrite>, String> {
    let sides = std::iter::once((rule.left.clone(), rule.right.clone())).chain(rule.also.iter().cloned()).collect_vec();
    let all = || sides.iter().flat_map(|(left, right)| [left, right]).chain(&rule.conditions);
    if rule.variables.iter().any(|variable| variable.uniform) || !all().all(Expr::is_lanewise) {
        return Err("it depends on what other lanes hold".to_owned());
    }
    if all().any(|side| side.parts().count() > MAX_NODES) {
        return Err(format!("a side is over the limit of {MAX_NODES} nodes"));
    }
    let equalities = sides.iter().cloned().map(|(left, right)| Rewrite {
        left,
        right,
        also: vec![],
        record: Record::default(),
        ..rule.clone()
    });
    let cases = equalities.flat_map(|equality| {
        let special = if needs.plain_adders { without_carry_in(&equality) } else { Vec::new() };
        std::iter::once(equality).chain(special)
    });
    let found = cases.filter_map(|case| downhill(case, model, needs)).collect_vec();
    if found.is_empty() {
        Err("it does not lower the cost in any direction that can be matched".into())
    } else {
        Ok(found)
    }
}

fn without_carry_in(rule: &Rewrite) -> Vec<Rewrite> {
    let case = |carry: usize| {
        let mut values =
            rule.variables.iter().enumerate().map(|(at, each)| Expr::variable(at, each.sort)).collect_vec();
        values[carry] = NO.clone();
        map_sides(rule, |side| fold(&side.substitute(&values)))
    };
    let carries = rule.left.parts().filter_map(|part| carry_in(part)?.as_variable()).unique();
    carries.map(case).filter(|case| !case.conditions.contains(&NO)).collect()
}

fn downhill(mut rule: Rewrite, model: &CostModel, needs: Needs) -> Option<Rewrite> {
    let scope = rule.variables.clone();
    let order = |rule: &Rewrite| {
        let [left, right] = [&rule.left, &rule.right].map(|side| model.estimate(side, &scope));
        if needs.takes_ties {
            left.instructions.cmp(&right.instructions).then(Ordering::Greater)
        } else {
            left.cmp(&right)
        }
    };
    if order(&rule).is_lt() {
        std::mem::swap(&mut rule.left, &mut rule.right);
    }
    if needs.plain_adders {
        rule.left = as_compilers_spell(&rule.left);
    }
    let computes = |part: &Expr| !part.args.is_empty() && is_constant(part, &scope);
    let pays = order(&rule).is_gt() && !rule.left.args.is_empty();
    // Negations are free, so moving them about gains nothing and could go on for ever.
    let only_negates = rule.right.op == Operator::BoolNot && rule.left.op == rule.right.args[0].op;
    renumbered(&rule).filter(|_| pays && !only_negates && !rule.left.parts().any(computes))
}
