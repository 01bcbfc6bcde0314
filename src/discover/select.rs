//! Keeps a small set of proven rules. A candidate that kept rules derive is never proven.

use std::cmp::Reverse;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::rows::Witness;
use super::{Deriver, Journal, Reach, Workload, derive, shape};
use crate::error::Error;
use crate::prove::{Budget, Verdict, prove};
use crate::rule::Rewrite;
use crate::term::Terms;

/// How many findings are tested against the same kept rules, in parallel.
const BATCH: usize = 48;
/// One in this many findings is settled by every shard. Their rules derive most of the others.
const SEED_SHARE: usize = 16;
const MAX_SEEDS: usize = 2000;
/// How many findings make one entry of the journal.
const SIFTED: usize = 64;

/// A candidate, with its more general forms.
#[derive(Clone)]
pub struct Finding {
    /// The most general first.
    pub forms: Vec<Rewrite>,
}

/// What the prover made of a finding.
#[derive(Serialize, Deserialize)]
pub enum Settled {
    /// With the number of the first form that holds.
    Proven(usize),
    Refuted(Witness),
    Unknown,
}

impl Finding {
    pub fn only(rule: Rewrite) -> Finding {
        Finding { forms: vec![rule] }
    }

    pub fn read(texts: &[String]) -> Result<Finding, Error> {
        let forms = shape::read(texts)?.rewrites;
        if forms.is_empty() { Err(Error::new("the journal is damaged; remove it")) } else { Ok(Finding { forms }) }
    }

    pub fn instance(&self) -> &Rewrite {
        &self.forms[self.forms.len() - 1]
    }

    /// Small and general rules go first, as they derive the most.
    fn order(&self) -> impl Ord + use<> {
        let (rule, instance) = (&self.forms[0], self.instance());
        let marks = rule.variables.iter().filter(|variable| variable.uniform).count();
        let generality = (instance.conditions.len(), marks, Reverse(instance.variables.len()));
        (
            shape::weight(&rule.left),
            generality,
            shape::size(&rule.left),
            shape::size(&rule.right),
            shape::identity(instance),
        )
    }

    /// Tries the forms in turn. If none is proven, the verdict is that on the last.
    pub fn settle(&self, workload: &Workload, journal: &Journal) -> Result<Settled, Error> {
        let mut settled = Settled::Unknown;
        for (index, form) in self.forms.iter().enumerate() {
            settled = journal.recall(("proof", shape::identity(form)), || attempt(form, workload.budget))?;
            if matches!(settled, Settled::Proven(_)) {
                return Ok(Settled::Proven(index));
            }
        }
        Ok(settled)
    }
}

/// A rule, then its reverse if identities are wanted and it has one.
type Directions = Vec<Rewrite>;

#[derive(Default)]
pub struct Selected {
    pub rules: Vec<Directions>,
    pub refuted: Vec<Witness>,
    /// Undecided candidates that the rules do not derive.
    pub unknown: Vec<Rewrite>,
}

struct Closure<'r> {
    /// The rules as they are, and with their reverses if they have any.
    derivers: Vec<Deriver<'r>>,
    given: Vec<&'r Rewrite>,
    /// The kept rules about one operator.
    basic: Vec<&'r Rewrite>,
}

impl Closure<'_> {
    /// A rule about one operator yields only to others like it that are no larger. The rest may imply it, but
    /// could not stand in for it within a larger term.
    fn has(&self, goal: &Rewrite, reach: Reach) -> bool {
        if shape::weight(&goal.left) > 1 {
            return derive::any_derives(&self.derivers, goal, reach);
        }
        let no_larger = self.basic.iter().filter(|rule| shape::size(&rule.left) <= shape::size(&goal.left));
        Deriver::new(no_larger.chain(&self.given).copied()).derives(goal, reach)
    }
}

struct Selection<'a> {
    workload: &'a Workload,
    journal: &'a Journal,
    /// Each with the candidate that it was kept for.
    kept: Vec<(Directions, &'a Rewrite)>,
    selected: Selected,
}

/// The rules to ship. A shard only does its part of the sifting, and selects nothing.
pub fn select(workload: &Workload, journal: &Journal, mut findings: Vec<Finding>) -> Result<Selected, Error> {
    findings.sort_by_cached_key(Finding::order);
    let mut selection = Selection { workload, journal, kept: Vec::new(), selected: Selected::default() };
    let (seeds, others) = findings.split_at((findings.len() / SEED_SHARE).min(MAX_SEEDS));
    selection.admit_all(&seeds.iter().collect_vec())?;
    let others = selection.sift(others)?;
    if journal.is_shard() {
        return Ok(Selected::default());
    }
    selection.admit_all(&others)?;
    selection.prune();
    let mut selected = std::mem::take(&mut selection.selected);
    let closure = selection.closure(&[]);
    selected.unknown.retain(|rule| !closure.has(rule, workload.reach));
    let rules = selection.kept.iter().map(|(directions, _)| directions.clone());
    Ok(Selected { rules: rules.unique_by(|directions| shape::identity(&directions[0])).collect(), ..selected })
}

impl<'a> Selection<'a> {
    /// What the given rules, the kept ones and `more` derive.
    fn closure<'s>(&'s self, more: &'s [Directions]) -> Closure<'s> {
        self.closure_of(self.kept.iter().map(|(directions, _)| directions).chain(more))
    }

    /// Forwards, rules shrink a term and soon settle. Their reverses are what fills an e-graph.
    fn closure_of<'s>(&self, rules: impl Iterator<Item = &'s Directions> + Clone) -> Closure<'s> {
        let given = || self.workload.given().map(|rule| rule as &Rewrite);
        let forwards = Deriver::new(rules.clone().map(|directions| &directions[0]).chain(given()));
        let has_reverses = rules.clone().any(|directions| directions.len() > 1);
        let basic = rules.clone().map(|directions| &directions[0]).filter(|rule| shape::weight(&rule.left) <= 1);
        let basic = basic.collect();
        let both_ways = has_reverses.then(|| Deriver::new(rules.flatten().chain(given())));
        Closure { derivers: [forwards].into_iter().chain(both_ways).collect(), given: given().collect(), basic }
    }

    fn directions(&self, rule: &Rewrite) -> Directions {
        let reverse = shape::rewrite(&rule.right, &rule.left, &rule.conditions, &rule.variables)
            .filter(|reverse| self.workload.pricing.is_none() && shape::identity(reverse) != shape::identity(rule));
        [rule.clone()]
            .into_iter()
            .chain(reverse.map(|reverse| Rewrite { record: rule.record.clone(), ..reverse }))
            .collect()
    }

    /// Those of `findings` that the kept rules do not derive at a glance. Shards divide this work.
    fn sift(&self, findings: &'a [Finding]) -> Result<Vec<&'a Finding>, Error> {
        let (closure, parts) = (self.closure(&[]), findings.chunks(SIFTED).collect_vec());
        let kept = super::journal::digest(self.kept.iter().map(|(rules, _)| shape::identity(&rules[0])).collect_vec());
        let key = |part: &&[Finding]| (kept, part.iter().map(|it| shape::identity(it.instance())).collect_vec());
        let new =
            |part: &&[Finding]| part.iter().positions(|it| !closure.has(it.instance(), Reach::STEP)).collect_vec();
        let places = self.journal.share("sifting", &parts, key, new)?;
        Ok(parts
            .iter()
            .zip(places)
            .flat_map(|(part, places)| places.into_iter().filter_map(|at| part.get(at)))
            .collect())
    }

    fn admit_all(&mut self, findings: &[&'a Finding]) -> Result<(), Error> {
        let progress = self.journal.stage("proving", findings.len());
        for batch in findings.chunks(BATCH) {
            let mut open = batch.to_vec();
            while !open.is_empty() {
                open = self.admit(open)?;
            }
            progress.inc(batch.len() as u64);
        }
        Ok(())
    }

    /// Proves and keeps those of `open` that nothing derives. Returns those that were passed over
    /// in the hope of a proof that did not come.
    fn admit(&mut self, open: Vec<&'a Finding>) -> Result<Vec<&'a Finding>, Error> {
        let (mut closure, reach) = (self.closure(&[]), self.workload.reach);
        let open = open.into_par_iter().filter(|it| !closure.has(it.instance(), reach)).collect::<Vec<_>>();
        let (mut chosen, mut passed, mut hoped) = (Vec::new(), Vec::new(), Vec::new());
        for finding in open {
            if !hoped.is_empty() && closure.has(finding.instance(), reach) {
                passed.push(finding);
            } else {
                hoped.push(self.directions(&finding.forms[0]));
                chosen.push(finding);
                closure = self.closure(&hoped);
            }
        }
        let settle = |finding: &&Finding| finding.settle(self.workload, self.journal);
        let settled: Vec<_> = chosen.par_iter().map(settle).collect::<Result<_, _>>()?;
        let all_as_hoped = settled.iter().all(|settled| matches!(settled, Settled::Proven(0)));
        for (finding, settled) in chosen.into_iter().zip(settled) {
            match settled {
                Settled::Proven(form) => self.kept.push((self.directions(&finding.forms[form]), finding.instance())),
                Settled::Refuted(witness) => self.selected.refuted.push(witness),
                Settled::Unknown => self.selected.unknown.push(finding.instance().clone()),
            }
        }
        Ok(if all_as_hoped { Vec::new() } else { passed })
    }

    /// Drops each rule that the others derive, the largest first. Larger rules never count against a smaller
    /// one: without it they would have to stand in for each of its instances.
    fn prune(&mut self) {
        let progress = self.journal.stage("minimising", self.kept.len());
        for index in (0..self.kept.len()).rev() {
            let rule = self.kept.remove(index);
            let others = self.kept.iter().map(|(directions, _)| directions);
            let no_larger = others.filter(|other| shape::weight(&other[0].left) <= shape::weight(&rule.1.left));
            if !self.closure_of(no_larger).has(rule.1, Reach::STEP) {
                self.kept.insert(index, rule);
            }
            progress.inc(1);
        }
    }
}

fn attempt(rule: &Rewrite, budget: Budget) -> Settled {
    let mut terms = Terms::new(32);
    let claim = rule.claim(&mut terms);
    match prove(&mut terms, &claim, (), budget) {
        Verdict::Proven(_) => Settled::Proven(0),
        Verdict::Unknown(_) => Settled::Unknown,
        Verdict::Refuted(found) => Settled::Refuted(Witness::new(&rule.variables, |index| {
            let value = found.input(&format!("?{}", rule.variables[index].name), found.lane());
            value.and_then(|value| value.try_into().ok()).unwrap_or(0)
        })),
    }
}
