//! Answers questions about the terms of two functions, under what has been assumed so far. Proofs trust this.
//!
//! A claim holds only if its diagram is true or the prover finds that it cannot fail. Leaving out assumptions
//! and guards, or putting a variable in place of a term, can only lose a proof. Every value that the source
//! leaves to its implementer is taken to be 0, in all questions alike.

use std::collections::BTreeMap;

use itertools::Itertools;
use num_bigint::BigUint;
use rustc_hash::{FxHashMap, FxHashSet};

use super::congruence::by_parts;
use super::logic::Logic;
use super::samples::{Rows, Samples};
use crate::kernel::Scalar;
use crate::machine::entry_lanes;
use crate::prove::{Budget, Possibility, possibility, satisfiable};
use crate::term::{Op, Role, Spread, Term, Terms};

/// How many questions may go to the prover for one function, at the default budget.
const QUESTIONS: u64 = 3000;
/// A question of fewer terms gets only a part of the budget: a function has many, and few that are hard get an answer.
const LARGE: usize = 1500;
/// A guess of more terms is not tried with every assumption and lane.
const SMALL: usize = 400;
/// How many guesses may use up their budget before no more are made.
const VAIN_GUESSES: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// The proof can go on without it.
    Guess,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Holds,
    MayFail,
    Undecided,
}

pub type Values = BTreeMap<Term, Vec<BigUint>>;

pub struct Oracle {
    pub terms: Terms,
    pub logic: Logic,
    pub samples: Samples,
    /// Each holds in every lane.
    assumptions: Vec<Term>,
    variables_of: FxHashMap<Term, Vec<Term>>,
    /// Conditions that cannot hold, and those that were not shown so with this many assumptions.
    impossible: FxHashSet<Term>,
    open: FxHashMap<(Term, usize), (Effort, Answer)>,
    stand_ins: FxHashMap<Term, Term>,
    budget: Budget,
    questions: u64,
    vain_guesses: u32,
}

impl Oracle {
    pub fn new(lanes: u32, budget: Budget) -> Self {
        let (assumptions, variables_of, impossible, open, stand_ins) = Default::default();
        let questions = QUESTIONS * u64::from(budget.work) / u64::from(Budget::default().work);
        let (terms, logic, samples) = (Terms::new(lanes), Logic::new(), Samples::new());
        Oracle {
            terms,
            logic,
            samples,
            assumptions,
            variables_of,
            impossible,
            open,
            stand_ins,
            budget,
            questions,
            vain_guesses: 0,
        }
    }

    pub fn assume(&mut self, when: Term, condition: Term) {
        let condition = self.given(condition, when);
        for (part, value) in self.terms.conjuncts(condition) {
            let literal = self.terms.literal(part, value);
            let fact = self.terms.implies(when, literal);
            let broken = self.terms.not(fact);
            if !self.terms.is_all_ones(fact) && self.impossible.insert(broken) {
                self.assumptions.push(fact);
            }
        }
    }

    pub fn given(&mut self, condition: Term, when: Term) -> Term {
        self.logic.given(&mut self.terms, condition, when)
    }

    pub fn both(&mut self, first: Term, second: Term) -> Term {
        let both = self.terms.and(first, second);
        self.logic.tidy(&mut self.terms, both)
    }

    pub fn either(&mut self, first: Term, second: Term) -> Term {
        let either = self.terms.or(first, second);
        self.logic.tidy(&mut self.terms, either)
    }

    pub fn without(&mut self, first: Term, second: Term) -> Term {
        let other = self.terms.not(second);
        self.both(first, other)
    }

    pub fn plainly_implies(&mut self, cause: Term, consequence: Term) -> bool {
        self.logic.implies(&self.terms, cause, consequence)
    }

    pub fn plainly_excludes(&mut self, first: Term, second: Term) -> bool {
        self.logic.excludes(&self.terms, first, second)
    }

    /// The rows that say most about the lanes of `when`.
    pub fn rows(&mut self, when: Term) -> Rows {
        let (valid, own) = (self.samples.valid(&self.terms, &self.assumptions), self.samples.rows(&self.terms, when));
        [own & valid, own, valid].into_iter().find(|&rows| rows != 0).unwrap_or(Rows::MAX)
    }

    pub fn implies(&mut self, cause: Term, consequence: Term) -> bool {
        self.holds(cause, consequence, Effort::Guess) == Answer::Holds
    }

    /// Whether `condition` holds in every lane where `when` does.
    pub fn holds(&mut self, when: Term, condition: Term, effort: Effort) -> Answer {
        let condition = self.given(condition, when);
        self.holds_unless(when, condition, condition, effort)
    }

    /// The same, for a condition whose atoms are to get no diagrams yet.
    pub fn holds_as_it_is(&mut self, when: Term, condition: Term, effort: Effort) -> Answer {
        self.holds_unless(when, condition, condition, effort)
    }

    /// Whether each candidate has the bits of its source where `when` holds, but where those are left open.
    pub fn same(&mut self, when: Term, pairs: &[(Scalar, Term)], effort: Effort) -> Answer {
        let (strict, lenient) = self.agreement(pairs);
        self.holds_unless(when, strict, lenient, effort)
    }

    /// That the pairs are equal, but for what is always left open; and that they are wherever it is not.
    pub fn agreement(&mut self, pairs: &[(Scalar, Term)]) -> (Term, Term) {
        let (terms, mut parts) = (&mut self.terms, Vec::new());
        for &(Scalar { bits, poison }, candidate) in
            pairs.iter().filter(|(source, candidate)| source.bits != *candidate)
        {
            let width = terms.width(bits);
            let bytes = (0..width).step_by(8).map(|low| (low, (width - low).min(8)));
            let bytes =
                bytes.map(|(low, count)| [bits, candidate].map(|whole| terms.extract(whole, low, count))).collect_vec();
            let has_gaps = bytes.iter().any(|&[byte, _]| undefined(terms, byte, 12) != terms.boolean(false));
            for [ours, theirs] in if has_gaps { bytes } else { vec![[bits, candidate]] } {
                parts.push((ours, theirs, poison, undefined(terms, ours, 12)));
            }
        }
        // An `undef` that other bytes are computed from is 0 there, so it must be 0 here too.
        let has_gaps = parts.iter().any(|&(.., is_open)| !terms.is_zero(is_open));
        let compared = parts.iter().filter(|&&(.., is_open)| has_gaps && terms.is_zero(is_open));
        let mut fixed = terms.variables(compared.map(|&(ours, ..)| ours));
        fixed.retain(|&variable| terms.as_variable(variable).is_some_and(|it| it.role == Role::Choice));
        let (mut strict, mut lenient) = (Vec::new(), Vec::new());
        for (ours, theirs, poison, is_open) in parts {
            let is_fixed = !fixed.is_empty() && terms.variables([ours]).iter().any(|variable| fixed.contains(variable));
            let (excuse, equal) = (if is_fixed { poison } else { terms.or(poison, is_open) }, terms.eq(ours, theirs));
            strict.extend((!terms.is_all_ones(excuse)).then_some(equal));
            lenient.push(terms.or(excuse, equal));
        }
        (self.terms.all(strict), self.terms.all(lenient))
    }

    /// `strict` implies `lenient`, which is what is asked. It is tried first, and alone, if no sample goes against it.
    fn holds_unless(&mut self, when: Term, strict: Term, lenient: Term, effort: Effort) -> Answer {
        let claim = self.terms.implies(when, lenient);
        let (failure, bare) = (self.terms.not(claim), self.terms.not(strict));
        if self.terms.is_zero(bare)
            || self.terms.is_zero(failure)
            || [failure, bare].iter().any(|it| self.impossible.contains(it))
        {
            return Answer::Holds;
        }
        let key = (failure, self.assumptions.len());
        if let Some(&(_, answer)) = self.open.get(&key).filter(|(spent, _)| *spent >= effort) {
            return answer;
        }
        if self.samples.valid(&self.terms, &self.assumptions) & self.samples.rows(&self.terms, failure) != 0
            && (effort == Effort::Guess || !self.crosses_lanes(failure))
        {
            return Answer::MayFail;
        }
        if self.holds_by_parts(when, strict) {
            self.impossible.insert(failure);
            return Answer::Holds;
        }
        let mut answer =
            if self.samples.rows(&self.terms, bare) == 0 { self.ask(&[], bare, true, effort) } else { Answer::MayFail };
        if answer == Answer::Holds {
            self.impossible.insert(bare);
            return answer;
        }
        let (near, all) = (self.assumptions_about(failure, false), self.assumptions_about(failure, true));
        if answer == Answer::MayFail
            || !near.is_empty()
            || !self.terms.variables([when]).iter().all(|&it| Some(it) == self.terms.find_input("exec"))
        {
            answer = self.ask(&near, failure, true, effort);
        }
        let is_worth_it = effort == Effort::Full || self.terms.cone(all.iter().copied().chain([failure])).len() < SMALL;
        if answer == Answer::MayFail && is_worth_it && (all.len() > near.len() || self.crosses_lanes(failure)) {
            answer = self.ask(&all, failure, false, effort);
        }
        if answer == Answer::MayFail && self.holds_of_whole_wave(&near, failure) {
            answer = Answer::Holds;
        }
        match answer {
            Answer::Holds => _ = self.impossible.insert(failure),
            _ => _ = self.open.insert(key, (effort, answer)),
        }
        answer
    }

    /// Whether the parts in which the sides of an equation differ are equal, if those are far smaller than it is.
    fn holds_by_parts(&mut self, when: Term, claim: Term) -> bool {
        let rows = if self.samples.rows(&self.terms, claim) == Rows::MAX { Rows::MAX } else { self.rows(when) };
        let parts = by_parts(&mut self.terms, &mut self.samples, claim, rows);
        let is_smaller = 2 * self.terms.cone([parts]).len() < self.terms.cone([claim]).len();
        is_smaller
            && self.terms.conjuncts(parts).into_iter().all(|(part, value)| {
                let part = self.terms.literal(part, value);
                self.holds_unless(when, part, part, Effort::Guess) == Answer::Holds
            })
    }

    /// A question about one lane knows little of a mask's other bits, so a short one that reads them is asked of all lanes.
    fn holds_of_whole_wave(&mut self, assumptions: &[Term], failure: Term) -> bool {
        let cone = self.terms.cone([failure]);
        let reads_mask = |term: &Term| {
            let is_mask = |&arg: &Term| self.terms.node(arg).op == Op::Ballot;
            !self.logic.tests_of_lanes.contains_key(term) && self.terms.node(*term).args.iter().any(is_mask)
        };
        if cone.len() >= SMALL || self.questions == 0 || !cone.iter().any(reads_mask) {
            return false;
        }
        self.questions -= 1;
        let masks = [self.terms.ballot(failure), self.terms.exec()];
        let roots =
            masks.map(|mask| self.terms.nonzero(mask)).into_iter().chain(assumptions.iter().copied()).collect_vec();
        let roots = self.without_choices(&roots);
        satisfiable(&mut self.terms, &roots, Budget { work: self.budget.work / 50, ..self.budget }) == Some(false)
    }

    /// `roots` with 0 for each value that the source leaves to its implementer.
    pub fn without_choices(&mut self, roots: &[Term]) -> Vec<Term> {
        let terms = &mut self.terms;
        let mut choices = terms.variables(roots.iter().copied());
        choices.retain(|&term| terms.as_variable(term).is_some_and(|variable| variable.role == Role::Choice));
        let zeros: FxHashMap<Term, Term> =
            choices.into_iter().map(|choice| (choice, terms.constant(0, terms.width(choice)))).collect();
        if zeros.is_empty() { roots.to_vec() } else { terms.substitute(roots, &zeros) }
    }

    fn crosses_lanes(&self, term: Term) -> bool {
        self.terms.cone([term]).into_iter().any(|part| matches!(self.terms.node(part).op, Op::Ballot | Op::ReadLane))
    }

    /// Those whose variables are all in `goal`, or with `is_wide` all that are linked to it by a variable.
    fn assumptions_about(&mut self, goal: Term, is_wide: bool) -> Vec<Term> {
        let exec = self.terms.exec();
        let mut known: FxHashSet<Term> = self.terms.variables([goal]).into_iter().collect();
        let (mut rest, mut chosen) = (self.assumptions.clone(), Vec::new());
        loop {
            let before = chosen.len();
            rest.retain(|&assumption| {
                let own = self.variables_of.entry(assumption).or_insert_with(|| self.terms.variables([assumption]));
                let mut own = own.iter().filter(|&&variable| variable != exec).peekable();
                let is_alone = own.peek().is_none();
                let is_linked = is_alone
                    || if is_wide {
                        own.clone().any(|it| known.contains(it))
                    } else {
                        own.clone().all(|it| known.contains(it))
                    };
                if is_linked {
                    known.extend(own);
                    chosen.push(assumption);
                }
                !is_linked
            });
            if chosen.len() == before || !is_wide {
                return chosen;
            }
        }
    }

    fn ask(&mut self, assumptions: &[Term], failure: Term, is_rough: bool, effort: Effort) -> Answer {
        if self.questions == 0 || effort == Effort::Guess && self.vain_guesses >= VAIN_GUESSES {
            return Answer::Undecided;
        }
        self.questions -= 1;
        let answer = match self.possibility(assumptions, failure, is_rough, effort) {
            Possibility::Never => Answer::Holds,
            Possibility::Perhaps(_) => Answer::MayFail,
            Possibility::Undecided => Answer::Undecided,
        };
        self.vain_guesses += u32::from(answer == Answer::Undecided && effort == Effort::Guess);
        tracing::trace!(?answer, ?effort, is_rough, assumptions = assumptions.len(), "{}", self.terms.show(failure, 7));
        answer
    }

    /// With `is_rough`, all that is known of whether a condition holds in some lane is that it does if it holds in this one.
    fn possibility(&mut self, assumptions: &[Term], failure: Term, is_rough: bool, effort: Effort) -> Possibility {
        let (mut roots, mut replacements) = ([&[failure], assumptions].concat(), FxHashMap::default());
        let cone = self.terms.cone(roots.iter().copied());
        for &term in &cone {
            if self.terms.as_variable(term).is_some_and(|variable| variable.role == Role::Choice) {
                replacements.insert(term, self.terms.constant(0, self.terms.width(term)));
            } else if let Some(&condition) = self.logic.tests_of_lanes.get(&term).filter(|_| is_rough) {
                replacements.insert(term, self.stand_in(term, Spread::Uniform));
                let both = self.terms.and(condition, term);
                roots.push(self.terms.not(both));
            }
        }
        if !replacements.is_empty() {
            roots = self.terms.substitute(&roots, &replacements);
        }
        let (exec, entered) = (self.terms.exec(), entry_lanes(&mut self.terms));
        let users = self
            .terms
            .cone(roots.iter().copied())
            .into_iter()
            .filter(|&term| self.terms.node(term).args.contains(&exec));
        if is_rough && users.collect_vec() == [entered] {
            let is_on = self.stand_in(entered, Spread::PerLane);
            roots = self.terms.substitute(&roots, &[(entered, is_on)].into_iter().collect());
        } else if cone.binary_search(&exec).is_ok() {
            roots.push(self.terms.nonzero(exec));
        }
        let share = match (effort, cone.len() >= LARGE) {
            (Effort::Guess, false) => 50,
            (Effort::Guess, true) | (Effort::Full, false) => 10,
            (Effort::Full, true) => 1,
        };
        possibility(&self.terms, &roots[1..], roots[0], Budget { work: self.budget.work / share, ..self.budget })
    }

    fn stand_in(&mut self, term: Term, spread: Spread) -> Term {
        *self.stand_ins.entry(term).or_insert_with(|| self.terms.fresh("stand-in", 1, spread, Role::Input))
    }

    /// Values under which `condition` may hold in a lane, for a run to try.
    pub fn examples(&mut self, condition: Term) -> Vec<Values> {
        match self.possibility(&self.assumptions.clone(), condition, false, Effort::Guess) {
            Possibility::Perhaps(waves) => waves,
            Possibility::Never | Possibility::Undecided => Vec::new(),
        }
    }

    /// Whether some launch seems to meet all the assumptions, so that a proof says something.
    pub fn is_consistent(&mut self) -> bool {
        let entered = entry_lanes(&mut self.terms);
        Samples::has_wave(self.samples.valid(&self.terms, &self.assumptions))
            || matches!(
                self.possibility(&self.assumptions.clone(), entered, false, Effort::Full),
                Possibility::Perhaps(_)
            )
    }
}

/// Holds where `bits` are plainly `undef`, which may be anything at each use.
pub fn undefined(terms: &mut Terms, bits: Term, depth: u32) -> Term {
    let node = terms.node(bits).clone();
    match (node.op, &node.args[..], depth.checked_sub(1)) {
        (Op::Var(_), ..) => {
            terms.boolean(terms.as_variable(bits).is_some_and(|it| it.role == Role::Choice && it.name == "undef"))
        }
        (Op::Extract(low), &[whole], Some(depth)) if terms.node(whole).op == Op::Ite => {
            let choice = terms.node(whole).args.clone();
            let [if_true, if_false] = [1, 2].map(|arm| terms.extract(choice[arm], low, node.width));
            let [if_true, if_false] = [if_true, if_false].map(|arm| undefined(terms, arm, depth / 2));
            terms.ite(choice[0], if_true, if_false)
        }
        (Op::Extract(_), &[whole], Some(depth)) => undefined(terms, whole, depth),
        (Op::Concat, &[high, low], Some(depth)) => {
            let [high, low] = [high, low].map(|part| undefined(terms, part, depth / 2));
            terms.and(high, low)
        }
        (Op::Ite, &[condition, if_true, if_false], Some(depth)) => {
            let [if_true, if_false] =
                [(if_true, depth / 2), (if_false, depth)].map(|(arm, depth)| undefined(terms, arm, depth));
            terms.ite(condition, if_true, if_false)
        }
        _ => terms.boolean(false),
    }
}
