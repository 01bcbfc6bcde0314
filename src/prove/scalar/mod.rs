//! Decides formulas without lanes.

mod algebra;
mod bitvector;
mod counts;
mod division;
mod dots;
mod exhaust;
mod factors;
mod form;
mod integer;
mod limbs;
mod meaning;
mod merge;
mod narrow;
mod polarity;
mod sample;
mod slices;
mod solver;
mod sweep;
mod table;
mod tails;
#[cfg(test)]
mod tests;
mod words;

use num_bigint::BigUint;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Answer, Budget, Encoding};
use crate::term::{Batch, Column, Op, Term, Terms};
pub use algebra::{Algebra, Definition};
use factors::Factors;
pub use form::{Atom, LinearForm, Range};
use limbs::WideShifts;
pub use limbs::{WIDEST_PRODUCT, has_products};
use narrow::Spelling;
use sample::Samples;
use sweep::Sweeper;

/// The width of the words that wide values are split into.
pub const LIMB: u32 = 32;

const MOST_PASSES: usize = 3;
const DEEPEST_SPLIT: u32 = 4;
/// Enough for Z3 to decide most short functions.
const FIRST_TRY: u32 = 100_000;
/// A goal of more terms is swept before Z3 sees it.
const MOST_FOR_FIRST_TRY: usize = 600;

/// Values of variables, which are no wider than a limb. Those that are missing are 0.
#[derive(Clone, Debug, Default)]
pub struct Model(Vec<(Term, u64)>);

impl Model {
    pub fn batch(&self, terms: &Terms) -> Batch {
        let mut batch = Batch::new(1);
        for &(variable, value) in &self.0 {
            batch.set(variable, Column::new(terms.width(variable), [BigUint::from(value)]));
        }
        batch
    }
}

/// Looks for values that make `goal` true.
pub fn solve(terms: &mut Terms, goal: Term, budget: Budget) -> Answer<Model> {
    match budget.encoding {
        Encoding::BitVectors | Encoding::SpelledOut => bitvector::solve(terms, goal, &[], budget.work),
        Encoding::Integers => {
            let goal = limbs::split(terms, goal, WideShifts::ByLimbs);
            let mut solver = Portfolio { terms, algebra: Algebra::default(), work: budget.work };
            let goal = solver.simplify(goal);
            integer::solve(solver.terms, &mut solver.algebra, goal, budget.work)
        }
        Encoding::Automatic => Portfolio { terms, algebra: Algebra::default(), work: budget.work }.solve(goal),
    }
}

/// Looks for values that make `goal` true whatever the `bound` variables hold.
pub fn solve_for_all(terms: &Terms, goal: Term, bound: &[Term], budget: Budget) -> Answer<Model> {
    bitvector::solve(terms, goal, bound, budget.work)
}

struct Portfolio<'a> {
    terms: &'a mut Terms,
    algebra: Algebra,
    work: u32,
}

impl Portfolio<'_> {
    fn solve(&mut self, whole: Term) -> Answer<Model> {
        let mut whole = polarity::without_adverse_variables(self.terms, whole);
        if limbs::has_products(self.terms, whole) {
            // A bound or a carry of a value of several limbs is hard to make out once that is split.
            whole = narrow::bound_top_words(self.terms, whole);
            whole = self.terms.with_plain_carries(&[whole])[0];
        }
        let first = limbs::split(self.terms, whole, WideShifts::ByLimbs);
        let answer = self.solve_with_reciprocals(whole).or_else(|| self.solve_with_folds(whole, first));
        answer.or_else(|| self.solve_in_limbs(first)).or_else(|| {
            match limbs::split(self.terms, whole, WideShifts::Whole) {
                second if second == first => Answer::Undecided,
                second => self.solve_in_limbs(second),
            }
        })
    }

    /// Code may have another reciprocal than ours, so this gets only a part of the budget.
    fn solve_with_reciprocals(&mut self, whole: Term) -> Answer<Model> {
        let work = self.work / 10;
        let briefly = |terms: &mut Terms, goal: Term| {
            let goal = limbs::split(terms, goal, WideShifts::ByLimbs);
            Portfolio { terms, algebra: Algebra::default(), work }.solve_in_limbs(goal)
        };
        let never_holds = |terms: &mut Terms, lemma: Term| matches!(briefly(terms, lemma), Answer::Impossible);
        match division::with_reciprocals(self.terms, whole, never_holds) {
            spelled if spelled == whole => Answer::Undecided,
            spelled => briefly(self.terms, spelled),
        }
    }

    /// Code that folds may fuse its last fold with the subtraction after it, and then no words of it make up the folded
    /// number. So the remainder is first shown equal to plain folds, and those are compared with the code.
    fn solve_with_folds(&mut self, whole: Term, in_limbs: Term) -> Answer<Model> {
        let folds = division::folds(self.terms, whole);
        if folds.is_empty() {
            return Answer::Undecided;
        }
        if self.fails_by_algebra(in_limbs) {
            return Answer::Impossible;
        }
        let mut proven = FxHashMap::default();
        for (remainder, folded) in folds {
            let mut parts = vec![self.terms.ne(remainder, folded)];
            for (conjunct, holds) in self.terms.conjuncts(whole) {
                if !self.terms.cone([conjunct]).contains(&remainder) {
                    parts.push(self.terms.literal(conjunct, holds));
                }
            }
            let lemma = self.terms.all(parts);
            let lemma = limbs::split(self.terms, lemma, WideShifts::ByLimbs);
            proven.extend(self.fails_by_algebra(lemma).then_some((remainder, folded)));
        }
        if proven.is_empty() {
            return Answer::Undecided;
        }
        let folded = self.terms.substitute(&[whole], &proven)[0];
        let folded = limbs::split(self.terms, folded, WideShifts::ByLimbs);
        self.solve_in_limbs(folded)
    }

    fn fails_by_algebra(&mut self, goal: Term) -> bool {
        let goal = Portfolio { terms: self.terms, algebra: Algebra::for_products(), work: self.work }.by_algebra(goal);
        self.terms.is_zero(goal)
    }

    fn solve_in_limbs(&mut self, goal: Term) -> Answer<Model> {
        if let Some(model) = Samples::new(self.terms, goal).find(self.terms, goal) {
            return Answer::Found(model);
        }
        let goal = self.merge_products(goal);
        let goal = self.simplify(goal);
        let (mut model, mut undecided) = (Model::default(), false);
        for part in independent_parts(self.terms, goal) {
            let sampled = Samples::new(self.terms, part).find(self.terms, part);
            let decide = || {
                let part = self.merge_factors(part);
                if self.fails_without_dot_products(part) { Answer::Impossible } else { self.decide(part) }
            };
            match sampled.map_or_else(decide, Answer::Found) {
                Answer::Found(found) => model.0.extend(found.0),
                Answer::Impossible => return Answer::Impossible,
                Answer::Undecided => undecided = true,
            }
        }
        if undecided { Answer::Undecided } else { Answer::Found(model) }
    }

    /// The same goal, with one term for the factors of products that can be shown equal.
    fn merge_factors(&mut self, goal: Term) -> Term {
        let Some(Factors { premise, rest, groups }) = factors::seemingly_equal(self.terms, goal) else { return goal };
        let mut equal = FxHashMap::default();
        for pairs in groups {
            let differences: Vec<Term> = pairs.iter().map(|&(later, first)| self.terms.ne(later, first)).collect();
            let differs = self.terms.any(differences);
            let needs_premise = Samples::new(self.terms, differs).find(self.terms, differs).is_some();
            let lemma = if needs_premise { self.terms.and(premise, differs) } else { differs };
            let mut portfolio = Portfolio { terms: self.terms, algebra: Algebra::default(), work: self.work / 4 };
            let is_proven = matches!(portfolio.solve_in_limbs(lemma), Answer::Impossible);
            tracing::trace!(is_proven, pairs = pairs.len(), "factors");
            equal.extend(pairs.into_iter().filter(|_| is_proven));
        }
        if equal.is_empty() {
            return goal;
        }
        // They are equal only where the premise holds, so that stays as it is.
        let rest = self.terms.substitute(&[rest], &equal)[0];
        let goal = self.terms.and(premise, rest);
        self.simplify(goal)
    }

    fn fails_without_dot_products(&mut self, goal: Term) -> bool {
        let Some(tail) = dots::without_dot_products(self.terms, goal) else { return false };
        let mut portfolio = Portfolio { terms: self.terms, algebra: Algebra::default(), work: self.work };
        matches!(portfolio.solve_in_limbs(tail), Answer::Impossible)
    }

    /// Merges the words of long sums of products, however each side has grouped them.
    fn merge_products(&mut self, goal: Term) -> Term {
        if !limbs::has_products(self.terms, goal) && division::divisions(self.terms, goal).is_empty() {
            return goal;
        }
        let mut portfolio = Portfolio { terms: self.terms, algebra: Algebra::for_products(), work: self.work };
        let goal = portfolio.by_algebra(goal);
        if limbs::has_products(portfolio.terms, goal) && portfolio.fails_without_sums(goal) {
            return self.terms.boolean(false);
        }
        if limbs::has_products(portfolio.terms, goal) { portfolio.sweep(goal) } else { goal }
    }

    fn by_algebra(&mut self, mut goal: Term) -> Term {
        // Some bounds become conjuncts only once the goal is simplified.
        for is_first in [true, false] {
            let narrowed = narrow::narrow(self.terms, goal, Spelling::Remainder);
            let Some(narrowed) = narrowed.or(is_first.then_some(goal)) else { break };
            goal = self.simplify(narrowed);
            tracing::trace!(size = self.terms.cone([goal]).len(), "merged");
        }
        goal = division::with_even_remainders_opened(self.terms, goal);
        goal = self.without_divisions(goal);
        if !division::divisions(self.terms, goal).is_empty() {
            let merged = self.merge_dividends(goal);
            goal = if merged == goal { goal } else { self.without_divisions(merged) };
        }
        let has_division = !division::divisions(self.terms, goal).is_empty();
        if has_division && self.fails_in_all_cases(goal, DEEPEST_SPLIT) { self.terms.boolean(false) } else { goal }
    }

    fn fails_without_sums(&mut self, goal: Term) -> bool {
        let tail = tails::without_sums(self.terms, &mut self.algebra, goal);
        tracing::trace!("cut:\n{}", self.terms.listing([tail]));
        // If the tail is not decided, the whole will hardly be.
        let work = self.work.saturating_mul(4);
        let mut portfolio = Portfolio { terms: self.terms, algebra: Algebra::default(), work };
        !limbs::has_products(portfolio.terms, tail) && matches!(portfolio.solve_in_limbs(tail), Answer::Impossible)
    }

    /// Each method in turn, cheapest first.
    fn decide(&mut self, goal: Term) -> Answer<Model> {
        let size = self.terms.cone([goal]).len();
        tracing::trace!(size, "simplified");
        let work = self.work;
        let mut fails = |terms: &mut Terms, case: Term| {
            // A count that is masked shows as a constant only after the first split.
            let case = limbs::split(terms, case, WideShifts::ByLimbs);
            let case = limbs::split(terms, case, WideShifts::ByLimbs);
            let case = Portfolio { terms, algebra: Algebra::default(), work }.simplify(case);
            terms.is_zero(case)
        };
        if counts::fails_at_each_count(self.terms, goal, &mut fails) {
            return Answer::Impossible;
        }
        let first_tries = match size {
            ..=MOST_FOR_FIRST_TRY => {
                self.attempt(goal, self.work.min(FIRST_TRY)).or_else(|| self.attempt_narrowed(goal))
            }
            _ => Answer::Undecided,
        };
        first_tries.or_else(|| {
            if counts::fails_at_each_wide_count(self.terms, goal, &mut fails) {
                return Answer::Impossible;
            }
            let swept = self.sweep(goal);
            tracing::trace!("swept:\n{}", self.terms.listing([swept]));
            self.attempt(swept, self.work / 10).or_else(|| self.attempt(swept, self.work))
        })
    }

    fn attempt(&mut self, goal: Term, work: u32) -> Answer<Model> {
        if self.fails_in_all_cases(goal, DEEPEST_SPLIT) {
            return Answer::Impossible;
        }
        query(self.terms, &mut self.algebra, goal, work)
    }

    fn attempt_narrowed(&mut self, goal: Term) -> Answer<Model> {
        let Some(narrowed) = narrow::narrow(self.terms, goal, Spelling::LowBits) else { return Answer::Undecided };
        let narrowed = self.simplify(narrowed);
        self.attempt(narrowed, self.work.min(FIRST_TRY))
    }

    /// Bounds and conjuncts that one pass finds late help the next.
    fn simplify(&mut self, mut goal: Term) -> Term {
        for pass in 0..MOST_PASSES {
            let merged = merge::merge(self.terms, &mut self.algebra, goal, |_, _| None);
            if merged == goal && pass > 0 {
                break;
            }
            goal = merged;
        }
        goal
    }

    fn sweep(&mut self, goal: Term) -> Term {
        let mut sweeper = Sweeper::new(self.terms, goal, self.work / 10);
        let goal = merge::merge(self.terms, &mut self.algebra, goal, |terms, term| sweeper.find_equal(terms, term));
        self.simplify(goal)
    }

    /// Sweeps what comes before the products and divisions. The two sides may spell a magnitude differently.
    fn merge_dividends(&mut self, goal: Term) -> Term {
        let mut sweeper = Sweeper::new(self.terms, goal, self.work / 10);
        let mut late = FxHashSet::default();
        let goal = merge::merge(self.terms, &mut self.algebra, goal, |terms, term| {
            let node = terms.node(term);
            if matches!(node.op, Op::Mul | Op::UDiv | Op::URem) || node.args.iter().any(|arg| late.contains(arg)) {
                late.insert(term);
                return None;
            }
            sweeper.find_equal(terms, term)
        });
        self.simplify(goal)
    }

    /// A goal that is true wherever `goal` is, without those divisions that the other side's words are shown to equal.
    fn without_divisions(&mut self, mut goal: Term) -> Term {
        let work = self.work;
        let never_holds = |terms: &mut Terms, lemma: Term| {
            matches!(Portfolio { terms, algebra: Algebra::default(), work }.solve(lemma), Answer::Impossible)
        };
        for _ in division::divisions(self.terms, goal) {
            let mut divisions = division::divisions(self.terms, goal).into_iter();
            let mut replace = |division| division::replace(self.terms, &mut self.algebra, goal, division, never_holds);
            let Some(next) = divisions.find_map(&mut replace) else { break };
            goal = self.simplify(next);
        }
        goal
    }

    /// Whether simplifying shows `goal` false once some selects are taken each way. This settles
    /// code that selects after a sum against code that masks an operand.
    fn fails_in_all_cases(&mut self, goal: Term, depth: u32) -> bool {
        let fails = self.terms.is_zero(goal);
        if fails || depth == 0 {
            return fails;
        }
        let selects = self.terms.cone([goal]).into_iter().map(|term| self.terms.node(term));
        let conditions = selects.filter(|node| node.op == Op::Ite && node.width > 1).map(|node| node.args[0]);
        conditions.min().is_some_and(|condition| {
            [true, false].into_iter().all(|value| {
                let literal = self.terms.literal(condition, value);
                let case = self.terms.and(goal, literal);
                let case = self.simplify(case);
                let case = if self.algebra.is_for_products() { self.without_divisions(case) } else { case };
                self.fails_in_all_cases(case, depth - 1)
            })
        })
    }
}

/// Tries all inputs if there are few. Otherwise asks Z3 over the integers, where a unit of work takes longer, and then over bits.
fn query(terms: &Terms, algebra: &mut Algebra, goal: Term, work: u32) -> Answer<Model> {
    let by_integers =
        || if integer::suits(terms, goal) { integer::solve(terms, algebra, goal, work / 4) } else { Answer::Undecided };
    exhaust::solve(terms, goal).or_else(by_integers).or_else(|| bitvector::solve(terms, goal, &[], work))
}

/// Conjunctions that share no variable, and together make up `goal`.
fn independent_parts(terms: &mut Terms, goal: Term) -> Vec<Term> {
    let mut parts: Vec<(Term, FxHashSet<Term>)> = Vec::new();
    for (conjunct, value) in terms.conjuncts(goal) {
        let mut part = terms.literal(conjunct, value);
        let mut variables = FxHashSet::from_iter(terms.variables([conjunct]));
        let own = variables.clone();
        for (other, more) in parts.extract_if(.., |(_, others)| !others.is_disjoint(&own)) {
            part = terms.and(other, part);
            variables.extend(more);
        }
        parts.push((part, variables));
    }
    parts.into_iter().map(|(part, _)| part).collect()
}
