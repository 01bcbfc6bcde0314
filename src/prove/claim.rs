//! What the prover is asked.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::term::{Op, Role, Step, Term, Terms};

/// For all inputs where every assumption holds in every lane, every check holds in every lane.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    pub assumptions: Vec<Term>,
    pub checks: Vec<Check>,
    /// The candidate's instructions, shown in a counterexample.
    pub trace: Vec<Step>,
}

/// `source` equals `candidate` in each lane where `when` holds.
#[derive(Clone, Debug)]
pub struct Check {
    /// What is compared, such as `v0`.
    pub name: String,
    pub when: Term,
    pub source: Term,
    pub candidate: Term,
}

impl Check {
    /// True in the lanes where the check fails.
    pub(super) fn failure(&self, terms: &mut Terms) -> Term {
        let differs = terms.ne(self.source, self.candidate);
        terms.and(self.when, differs)
    }
}

impl Claim {
    pub(super) fn roots(&self) -> impl Iterator<Item = Term> {
        let checked = self.checks.iter().flat_map(|check| [check.when, check.source, check.candidate]);
        self.assumptions.iter().copied().chain(checked)
    }

    pub(super) fn variables(&self, terms: &Terms, wanted: impl Fn(Role) -> bool) -> Vec<Term> {
        let mut cone = terms.cone(self.roots());
        cone.retain(|&term| terms.as_variable(term).is_some_and(|variable| wanted(variable.role)));
        cone
    }

    /// True in the lanes where any check fails.
    pub(super) fn failure(&self, terms: &mut Terms) -> Term {
        let failures = self.failures_by_lane_set(terms);
        terms.any(failures)
    }

    /// [`Self::failure`] in parts, such as one for active lanes and one for inactive ones. Each part
    /// has its mask bits as conjuncts, so that they can be taken as known inside it.
    pub(super) fn failures_by_lane_set(&self, terms: &mut Terms) -> Vec<Term> {
        let mut differences: BTreeMap<Term, Vec<Term>> = BTreeMap::new();
        for check in &self.checks {
            differences.entry(check.when).or_default().push(terms.ne(check.source, check.candidate));
        }
        let mut parts: BTreeMap<Vec<(Term, bool)>, Vec<Term>> = BTreeMap::new();
        for (when, differences) in differences {
            let mut mask_bits = terms.conjuncts(when);
            mask_bits.retain(|&(term, _)| terms.node(term).op == Op::LaneBit);
            let differs = terms.any(differences);
            parts.entry(mask_bits).or_default().push(terms.and(when, differs));
        }
        let guard = |(mask_bits, failures): (Vec<(Term, bool)>, Vec<Term>)| {
            mask_bits.into_iter().fold(terms.any(failures), |failure, (bit, value)| {
                let literal = terms.literal(bit, value);
                terms.and(literal, failure)
            })
        };
        parts.into_iter().map(guard).collect()
    }

    pub(super) fn substitute(&self, terms: &mut Terms, replacements: &FxHashMap<Term, Term>) -> Claim {
        let roots: Vec<Term> = self.roots().collect();
        let mut assumptions = terms.substitute(&roots, replacements);
        let checked = assumptions.split_off(self.assumptions.len());
        let checks = self.checks.iter().zip(checked.chunks(3)).map(|(check, new)| Check {
            name: check.name.clone(),
            when: new[0],
            source: new[1],
            candidate: new[2],
        });
        Claim { assumptions, checks: checks.collect(), trace: Vec::new() }
    }
}
