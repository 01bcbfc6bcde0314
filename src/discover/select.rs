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
    let rules = selection.kept.into_iter().map(|(directions, _)| directions);
    Ok(rules.unique_by(|directions| shape::identity(&directions[0])).collect())
}

impl<'a> Selection<'a> {
    fn rules(&self) -> impl Iterator<Item = &Rewrite> {
        self.kept
            .iter()
            .flat_map(|(directions, _)| directions)
            .chain(self.workload.given().map(|rule| rule as &Rewrite))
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
        let deriver = Deriver::new(self.rules());
        let is_new = |finding: &&Finding| !deriver.derives(finding.instance(), Reach::MINIMISE);
        let (mut chosen, mut passed, mut hoped) = (Vec::new(), Vec::new(), Vec::new());
        for finding in open.into_par_iter().filter(is_new).collect::<Vec<_>>() {
            if Deriver::new(self.rules().chain(&hoped)).derives(finding.instance(), Reach::GLANCE) {
                passed.push(finding);
            } else {
                hoped.extend(self.directions(&finding.forms[0]));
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
            witness = match self.journal.recall(("proof", shape::identity(form)), || attempt(form))? {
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
            if !Deriver::new(self.rules()).derives(rule.1, Reach::MINIMISE) {
                self.kept.insert(index, rule);
            }
            progress.inc(1);
        }
    }
}

/// The budget is small, so that `rules check` is quick on whatever is kept.
fn attempt(rule: &Rewrite) -> Attempt {
    let mut terms = Terms::new(32);
    let claim = rule.claim(&mut terms);
    match prove(&mut terms, &claim, (), Budget::quick()) {
        Verdict::Proven(_) => Attempt::Proven,
        Verdict::Unknown(_) => Attempt::Unknown,
        Verdict::Refuted(found) => Attempt::Refuted(Witness::new(&rule.variables, |index| {
            let value = found.input(&format!("?{}", rule.variables[index].name), found.lane());
            value.and_then(|value| value.try_into().ok()).unwrap_or(0)
        })),
    }
}
