//! Keeps a minimal set of proven rules. A candidate that kept rules derive is never proven.

use std::cmp::Reverse;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::rows::Witness;
use super::{Deriver, Journal, Reach, Workload, shape};
use crate::error::Error;
use crate::prove::{Budget, Verdict, prove};
use crate::rule::Rewrite;
use crate::term::Terms;

/// How many findings are tested against the same kept rules, in parallel.
const BATCH: usize = 48;
/// How hard each finding is tried against the rules before it.
const ADMISSION: Reach = Reach(200);

/// A candidate, with its more general forms.
#[derive(Clone)]
pub struct Finding {
    /// The most general first.
    pub forms: Vec<Rewrite>,
}

impl Finding {
    pub fn only(rule: Rewrite) -> Finding {
        Finding { forms: vec![rule] }
    }

    pub fn read(texts: &[String]) -> Result<Finding, Error> {
        let forms = shape::read(texts)?.rewrites;
        if forms.is_empty() { Err(Error::new("the journal is damaged; remove it")) } else { Ok(Finding { forms }) }
    }

    fn instance(&self) -> &Rewrite {
        &self.forms[self.forms.len() - 1]
    }

    /// Small and general rules go first, as they derive the most.
    fn order(&self) -> impl Ord + use<> {
        let (rule, instance) = (&self.forms[0], self.instance());
        let marks = rule.variables.iter().filter(|variable| variable.uniform).count();
        let generality = (instance.conditions.len(), marks, Reverse(instance.variables.len()));
        (shape::size(&rule.left), generality, shape::size(&rule.right), shape::identity(instance))
    }
}

#[derive(Serialize, Deserialize)]
enum Attempt {
    Proven,
    Refuted(Witness),
    Unknown,
}

/// A rule, then its reverse if identities are wanted and it has one.
type Directions = Vec<Rewrite>;

struct Closure<'r> {
    forwards: Deriver<'r>,
    both_ways: Option<Deriver<'r>>,
}

impl Closure<'_> {
    /// Forwards, rules shrink a term and soon settle. Their reverses are what fills an e-graph.
    fn has(&self, goal: &Rewrite, reach: Reach) -> bool {
        self.forwards.derives(goal, reach) || self.both_ways.as_ref().is_some_and(|all| all.derives(goal, reach))
    }
}

struct Selection<'a> {
    workload: &'a Workload,
    journal: &'a Journal,
    /// Each with the candidate that it was kept for.
    kept: Vec<(Directions, &'a Rewrite)>,
}

/// The rules to ship. The prover's counterexamples are added to `refuted`.
pub fn select(
    workload: &Workload,
    journal: &Journal,
    mut findings: Vec<Finding>,
    refuted: &mut Vec<Witness>,
) -> Result<Vec<Directions>, Error> {
    findings.sort_by_cached_key(Finding::order);
    let mut selection = Selection { workload, journal, kept: Vec::new() };
    let progress = journal.stage("proving", findings.len());
    for batch in findings.chunks(BATCH) {
        let mut open = batch.iter().collect_vec();
        while !open.is_empty() {
            open = selection.admit(open, refuted)?;
        }
        progress.inc(batch.len() as u64);
    }
    selection.prune();
    if workload.pricing.is_none() {
        // Saturation is bounded, so what an earlier set of rules derived may be out of the last one's reach.
        let closure = selection.closure(&[]);
        let lost = findings.par_iter().filter(|finding| !closure.has(finding.instance(), workload.reach));
        for finding in lost.collect::<Vec<_>>() {
            if !selection.closure(&[]).has(finding.instance(), workload.reach) {
                selection.admit(vec![finding], refuted)?;
            }
        }
    }
    let rules = selection.kept.into_iter().map(|(directions, _)| directions);
    Ok(rules.unique_by(|directions| shape::identity(&directions[0])).collect())
}

impl<'a> Selection<'a> {
    /// What the given rules, the kept ones and `more` derive.
    fn closure<'s>(&'s self, more: &'s [Directions]) -> Closure<'s> {
        let kept = || self.kept.iter().map(|(directions, _)| directions).chain(more);
        let given = || self.workload.given().map(|rule| rule as &Rewrite);
        let has_reverses = kept().any(|directions| directions.len() > 1);
        Closure {
            forwards: Deriver::new(kept().map(|directions| &directions[0]).chain(given())),
            both_ways: has_reverses.then(|| Deriver::new(kept().flatten().chain(given()))),
        }
    }

    fn directions(&self, rule: &Rewrite) -> Directions {
        let reverse = shape::rewrite(&rule.right, &rule.left, &rule.conditions, &rule.variables)
            .filter(|reverse| self.workload.pricing.is_none() && shape::identity(reverse) != shape::identity(rule));
        [rule.clone()]
            .into_iter()
            .chain(reverse.map(|reverse| Rewrite { record: rule.record.clone(), ..reverse }))
            .collect()
    }

    /// Proves and keeps those of `open` that nothing derives. Returns those that were passed over
    /// in the hope of a proof that did not come.
    fn admit(&mut self, open: Vec<&'a Finding>, refuted: &mut Vec<Witness>) -> Result<Vec<&'a Finding>, Error> {
        let closure = self.closure(&[]);
        let is_new = |finding: &&Finding| !closure.has(finding.instance(), ADMISSION);
        let (mut chosen, mut passed, mut hoped) = (Vec::new(), Vec::new(), Vec::new());
        for finding in open.into_par_iter().filter(is_new).collect::<Vec<_>>() {
            if !hoped.is_empty() && self.closure(&hoped).has(finding.instance(), ADMISSION) {
                passed.push(finding);
            } else {
                hoped.push(self.directions(&finding.forms[0]));
                chosen.push(finding);
            }
        }
        let settled: Vec<_> = chosen.par_iter().map(|finding| self.settle(finding)).collect::<Result<_, _>>()?;
        let all_as_hoped = settled.iter().all(|(form, _)| *form == Some(0));
        for (finding, (form, witness)) in chosen.into_iter().zip(settled) {
            let directions = form.map(|form| self.directions(&finding.forms[form]));
            self.kept.extend(directions.map(|directions| (directions, finding.instance())));
            refuted.extend(witness);
        }
        Ok(if all_as_hoped { Vec::new() } else { passed })
    }

    /// The first form that is proven, or the values that refute even the last.
    fn settle(&self, finding: &Finding) -> Result<(Option<usize>, Option<Witness>), Error> {
        let mut witness = None;
        for (index, form) in finding.forms.iter().enumerate() {
            witness =
                match self.journal.recall(("proof", shape::identity(form)), || attempt(form, self.workload.budget))? {
                    Attempt::Proven => return Ok((Some(index), None)),
                    Attempt::Refuted(witness) => Some(witness),
                    Attempt::Unknown => None,
                };
        }
        Ok((None, witness))
    }

    /// Drops each rule that all the others derive, the largest first.
    fn prune(&mut self) {
        let progress = self.journal.stage("minimising", self.kept.len());
        for index in (0..self.kept.len()).rev() {
            let rule = self.kept.remove(index);
            if !self.closure(&[]).has(rule.1, self.workload.reach) {
                self.kept.insert(index, rule);
            }
            progress.inc(1);
        }
    }
}

fn attempt(rule: &Rewrite, budget: Budget) -> Attempt {
    let mut terms = Terms::new(32);
    let claim = rule.claim(&mut terms);
    match prove(&mut terms, &claim, (), budget) {
        Verdict::Proven(_) => Attempt::Proven,
        Verdict::Unknown(_) => Attempt::Unknown,
        Verdict::Refuted(found) => Attempt::Refuted(Witness::new(&rule.variables, |index| {
            let value = found.input(&format!("?{}", rule.variables[index].name), found.lane());
            value.and_then(|value| value.try_into().ok()).unwrap_or(0)
        })),
    }
}
