//! Finds inner values that agree on samples, and proves them equal on small cuts.
//!
//! A cut replaces some operands by free variables, so whatever holds on it holds in the goal. Which
//! pairs and cuts are tried has no bearing on soundness.

use std::collections::BinaryHeap;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::algebra::Algebra;
use super::sample::Samples;
use super::{Answer, LIMB, bitvector};
use crate::term::{Node, Op, Role, Spread, Term, Terms};

const RADII: [u32; 10] = [1, 2, 3, 4, 5, 6, 8, 10, 13, 17];
const LARGEST_CUT: usize = 120;
const PARTNERS_TRIED: usize = 2;
const QUERIES_PER_PAIR: usize = 3;
const LEMMA_WORK: u32 = 300_000;
const LEAST_WORK: u32 = 2_000;
/// Z3 counts no work while it builds a multiplier or a divider. A cell of one takes about as long as this much.
const WORK_PER_CELL: u64 = 16;

pub struct Sweeper {
    samples: Samples,
    /// Terms by their width and sampled values; Booleans are complemented to start with 0.
    classes: FxHashMap<(u32, Vec<u64>), Vec<Term>>,
    /// Cuts are rebuilt here over numbered variables, so that those of one shape are one term.
    shapes: Terms,
    leaves: FxHashMap<(usize, u32), Term>,
    outcomes: FxHashMap<Term, Outcome>,
    /// What may still be spent on queries that prove nothing.
    work_left: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Equal,
    DiffersOnSamples,
    Differs,
    TooHard,
}

impl Sweeper {
    pub fn new(terms: &Terms, goal: Term, work: u32) -> Self {
        Sweeper {
            samples: Samples::new(terms, goal),
            classes: FxHashMap::default(),
            shapes: Terms::new(1),
            leaves: FxHashMap::default(),
            outcomes: FxHashMap::default(),
            work_left: work,
        }
    }

    /// A constant, or a term that was shown earlier, that equals `term` for all inputs.
    pub fn find_equal(&mut self, terms: &mut Terms, term: Term) -> Option<Term> {
        let width = Some(terms.width(term)).filter(|&width| width <= LIMB)?;
        let values = self.samples.batch.evaluate(terms, term).narrow();
        let upright = width > 1 || values[0] == 0;
        let constant = values.iter().all_equal().then(|| terms.constant(values[0], width));
        let key = (width, values.iter().map(|value| value ^ u64::from(!upright)).collect_vec());
        let earlier = self.classes.get(&key).into_iter().flatten().rev().take(PARTNERS_TRIED);
        let partners = constant.into_iter().chain(earlier.map(|&other| terms.literal(other, upright))).collect_vec();
        let equal = partners.iter().copied().find(|&partner| self.prove_equal(terms, term, partner));
        if let Some(&partner) = partners.first() {
            tracing::trace!(is_proven = equal.is_some(), "{} = {}", terms.show(term, 4), terms.show(partner, 4));
        }
        if equal.is_none() {
            self.classes.entry(key).or_default().push(terms.literal(term, upright));
        }
        equal
    }

    fn prove_equal(&mut self, terms: &Terms, left: Term, right: Term) -> bool {
        let near_left = neighbourhood(terms, left);
        let shared: FxHashSet<Term> = neighbourhood(terms, right).intersection(&near_left).copied().collect();
        let cuts = RADII.into_iter().map(|radius| interior(terms, [left, right], &shared, radius)).dedup();
        let mut queries = 0;
        for inside in cuts.take_while(|inside| inside.len() <= LARGEST_CUT) {
            let mut copies = FxHashMap::default();
            let [left, right] = [left, right].map(|root| self.copy(terms, root, &inside, &mut copies));
            let differ = self.shapes.ne(left, right);
            let outcome = self.outcomes.get(&differ).copied().unwrap_or_else(|| self.decide(differ));
            self.outcomes.insert(differ, outcome);
            queries += usize::from(outcome == Outcome::Differs);
            if matches!(outcome, Outcome::Equal | Outcome::TooHard) || queries == QUERIES_PER_PAIR {
                return outcome == Outcome::Equal;
            }
        }
        false
    }

    fn decide(&mut self, differ: Term) -> Outcome {
        if Samples::new(&self.shapes, differ).find(&self.shapes, differ).is_some() {
            return Outcome::DiffersOnSamples;
        }
        // Pairs that only look equal are the dear ones, and must leave something for those after them.
        let work = LEMMA_WORK.min(self.work_left / 4);
        if work < LEAST_WORK {
            return Outcome::TooHard;
        }
        let (outcome, wasted) = match super::query(&self.shapes, &mut Algebra::default(), differ, work) {
            Answer::Impossible => (Outcome::Equal, 0),
            Answer::Found(_) => (Outcome::Differs, work / 8),
            Answer::Undecided => {
                let unmetered = WORK_PER_CELL * bitvector::array_cells(&self.shapes, &self.shapes.cone([differ]));
                (Outcome::TooHard, work.max(unmetered.try_into().unwrap_or(u32::MAX)))
            }
        };
        self.work_left = self.work_left.saturating_sub(wasted);
        outcome
    }

    /// `term` among the shapes, with a variable of its own for each term at the edge of `inside`.
    fn copy(
        &mut self,
        terms: &Terms,
        term: Term,
        inside: &FxHashSet<Term>,
        copies: &mut FxHashMap<Term, Term>,
    ) -> Term {
        if let Some(&copy) = copies.get(&term) {
            return copy;
        }
        let Node { op, args, width } = terms.node(term);
        let copy = if inside.contains(&term) {
            let args = args.iter().map(|&arg| self.copy(terms, arg, inside, copies)).collect_vec();
            self.shapes.make(op.clone(), &args, *width)
        } else {
            let fresh = || self.shapes.fresh("cut", *width, Spread::Uniform, Role::Input);
            *self.leaves.entry((copies.len(), *width)).or_insert_with(fresh)
        };
        copies.insert(term, copy);
        copy
    }
}

/// The terms nearest below `root`.
fn neighbourhood(terms: &Terms, root: Term) -> FxHashSet<Term> {
    let (mut found, mut next) = (vec![root], 0);
    let mut seen: FxHashSet<Term> = found.iter().copied().collect();
    while next < found.len() && found.len() < LARGEST_CUT {
        found.extend(terms.node(found[next]).args.iter().filter(|&&arg| seen.insert(arg)));
        next += 1;
    }
    seen
}

/// The terms that a cut of this radius looks into. It is slow to pass what both sides share, and
/// stops only at terms no wider than a limb.
fn interior(terms: &Terms, roots: [Term; 2], shared: &FxHashSet<Term>, radius: u32) -> FxHashSet<Term> {
    let mut inside = FxHashSet::default();
    let mut pending: BinaryHeap<(u32, Term)> = roots.into_iter().map(|root| (radius, root)).collect();
    while let Some((left, term)) = pending.pop() {
        let node = terms.node(term);
        let cost = match node.op {
            Op::Var(_) => continue,
            _ if node.width > LIMB => 0,
            Op::Const(_) | Op::Not | Op::Concat | Op::Sext => 0,
            _ if shared.contains(&term) => 4,
            _ => 1,
        };
        if cost <= left && (inside.len() <= LARGEST_CUT) && inside.insert(term) {
            pending.extend(node.args.iter().map(|&arg| (left - cost, arg)));
        }
    }
    inside
}
