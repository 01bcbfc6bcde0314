//! Rewrites: equalities between expressions, which saturation applies from left to right.

use std::fmt;

use itertools::Itertools;

use super::sexp::Sexp;
use super::{Expr, Family, Origin, Record, Sort, Variable, Vocabulary};
use crate::error::LineError;
use crate::prove::{Check, Claim};
use crate::term::{Spread, Term, Terms};

#[derive(Clone, Debug)]
pub struct Rewrite {
    pub name: String,
    pub origin: Origin,
    pub variables: Vec<Variable>,
    pub left: Expr,
    pub right: Expr,
    /// `(also X Y)`: more equalities that a match establishes.
    pub also: Vec<(Expr, Expr)>,
    /// `(when P)`: Booleans that must be known to hold.
    pub conditions: Vec<Expr>,
    /// `(only gcn)`: the rule is true everywhere, but pays only there.
    pub only: Option<Family>,
    pub record: Record,
}

impl Rewrite {
    /// Reads what follows `rule` in `(rule NAME LEFT RIGHT CLAUSE...)`.
    pub(super) fn read(items: &[Sexp], origin: Origin, vocabulary: &Vocabulary) -> Result<Rewrite, LineError> {
        let [name, left, right, clauses @ ..] = items else {
            return Err(LineError::new(origin.line, "expected (rule NAME LEFT RIGHT ...)"));
        };
        let mut variables = Vec::new();
        let left = vocabulary.read(left, None, &mut variables)?;
        if left.args.is_empty() {
            return Err(name.error("the left side must apply an operator"));
        }
        let right = vocabulary.read(right, Some(left.sort()), &mut variables)?;
        let (mut also, mut conditions, mut only) = (Vec::new(), Vec::new(), None);
        let mut record = Record::default();
        for clause in clauses {
            match clause.form()? {
                ("when", [condition]) => {
                    conditions.push(vocabulary.read(condition, Some(Sort::Bool), &mut variables)?)
                }
                ("also", [one, other]) => {
                    let one = vocabulary.read(one, None, &mut variables)?;
                    let other = vocabulary.read(other, Some(one.sort()), &mut variables)?;
                    also.push((one, other));
                }
                ("only", [family]) => only = Some(Family::read(family)?),
                _ if record.read(clause)? => {}
                _ => return Err(clause.error("expected one of when, also, only, saving, seen, example and origin")),
            }
        }
        if let Some(unbound) = variables.get(left.variables().trailing_ones() as usize) {
            return Err(name.error(format!("`?{}` does not occur on the left side", unbound.name)));
        }
        Ok(Rewrite { name: name.atom()?.to_owned(), origin, variables, left, right, also, conditions, only, record })
    }

    /// Whether no part of the rule looks across lanes, so that the wave size cannot matter.
    pub fn is_lanewise(&self) -> bool {
        let others = self.also.iter().flat_map(|(one, other)| [one, other]).chain(&self.conditions);
        [&self.left, &self.right].into_iter().chain(others).all(Expr::is_lanewise)
    }

    /// Whether the left side is a function by itself, with no condition and no open constant.
    pub fn is_closed(&self) -> bool {
        self.conditions.is_empty() && self.variables.iter().all(|variable| !variable.constant)
    }

    /// What makes the rule true: in every active lane, for every exec mask with a lane on.
    pub fn claim(&self, terms: &mut Terms) -> Claim {
        let inputs = Variable::inputs(&self.variables, terms);
        let equalities =
            std::iter::once((&self.left, &self.right)).chain(self.also.iter().map(|(one, other)| (one, other)));
        let mut claim = Claim::default();
        let active = if self.is_lanewise() { terms.boolean(true) } else { assume_some_lane(terms, &mut claim) };
        for condition in &self.conditions {
            let holds = condition.meaning(terms, &inputs);
            claim.assumptions.push(terms.implies(active, holds));
        }
        for (index, (one, other)) in equalities.enumerate() {
            let name = if index == 0 { "the value".to_owned() } else { format!("equality {}", index + 1) };
            let (source, candidate) = (one.meaning(terms, &inputs), other.meaning(terms, &inputs));
            claim.checks.push(Check { name, when: active, source, candidate });
        }
        claim
    }
}

/// Leaves the empty exec mask out of `claim`, and returns the lane's exec bit.
pub fn assume_some_lane(terms: &mut Terms, claim: &mut Claim) -> Term {
    let exec = terms.exec();
    claim.assumptions.push(terms.nonzero(exec));
    terms.lane_bit(exec)
}

impl Variable {
    pub fn inputs(variables: &[Variable], terms: &mut Terms) -> Vec<Term> {
        let input = |variable: &Variable| {
            let spread = if variable.uniform || variable.constant { Spread::Uniform } else { Spread::PerLane };
            terms.input(&format!("?{}", variable.name), variable.sort.width(), spread)
        };
        variables.iter().map(input).collect()
    }
}

/// The rule as a rule file spells it.
impl fmt::Display for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut shown = 0;
        let mut print = |expr| Vocabulary::prelude().print(expr, &self.variables, &mut shown);
        let mut parts = vec![print(&self.left), print(&self.right)];
        parts.extend(self.conditions.iter().map(|condition| format!("(when {})", print(condition))));
        parts.extend(self.also.iter().map(|(one, other)| format!("(also {} {})", print(one), print(other))));
        parts.extend(self.only.map(|family| format!("(only {family})")));
        parts.extend(self.record.clauses());
        write!(f, "(rule {} {})", self.name, parts.iter().join(" "))
    }
}
