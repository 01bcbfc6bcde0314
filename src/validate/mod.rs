//! Proves that one whole function does what another does. Proofs trust this.
//!
//! The two must have the same blocks and branches, and in each block the same events in the same
//! order. If each event and each phi is given operands that refine the source's, then by induction
//! over a run both take the same way and get the same from each event. So what is left to prove
//! is about the values between events, and a loop is cut at its phis.

mod claim;
mod concrete;
mod hint;
mod pairing;
mod replay;
mod symbolic;
#[cfg(test)]
mod tests;
mod translation;

use std::sync::Mutex;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use hint::{Namer, has_hints};
pub use replay::counterexample;
pub use translation::{Judgement, MakeCode, Replay, Stop, Subject, Tables, Translation, copies_of};

use crate::error::contain;
use crate::kernel::{Analysis, Kernel, Side, StepId};
use crate::program::Program;
use crate::prove::{Budget, Proven, Verdict, prove};
use crate::target::Target;
use claim::Question;
use pairing::{Goal, Pairing};

/// One try at a goal.
struct Attempt {
    /// What the tries so far must have ended in.
    after: Option<Doubt>,
    /// How far the claim looks past the values that both sides have.
    depth: usize,
    /// It gets one in this many parts of the budget.
    parts: u32,
}

/// The first two are for code that `opt` wrote, which has plainer code to fall back on.
const ATTEMPTS: [Attempt; 4] = [
    Attempt { after: None, depth: 0, parts: 8 },
    Attempt { after: Some(Doubt::Differs), depth: 3, parts: 8 },
    Attempt { after: Some(Doubt::Differs), depth: 24, parts: 8 },
    Attempt { after: Some(Doubt::Undecided), depth: 0, parts: 1 },
];

/// Why a part of a candidate is not proven.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The replacement that it is in, by the names of its values.
    pub replacement: Option<usize>,
    pub doubt: Doubt,
    /// Of the candidate.
    pub line: u32,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The sides differ for some values of what they are computed from, which a run may never give.
    Differs,
    Undecided,
    /// No claim could be made.
    Unreadable,
}

/// Only [`Validator::module`] makes one.
pub struct AllPartsProven(());

type Answer<T = ()> = Result<T, (Doubt, String)>;

/// It remembers its answers, so that a part which comes again is not proven again.
pub struct Validator {
    budget: Budget,
    attempts: &'static [Attempt],
    /// By question and work.
    answers: Mutex<FxHashMap<(Question, u32), Answer>>,
}

impl Validator {
    pub fn new(budget: Budget) -> Self {
        Validator { budget, attempts: &ATTEMPTS, answers: Mutex::default() }
    }

    /// One that gives up sooner. What it proves, the other proves too.
    pub fn hasty(budget: Budget) -> Self {
        Validator { attempts: &ATTEMPTS[..2], ..Validator::new(budget) }
    }

    /// Reads `text`, and proves that it can stand for `source`, whose kernels these analyses are of.
    /// A failure comes with the position of its function, if it has one.
    pub fn module(
        &self,
        source: &Program,
        analyses: &[&Analysis],
        text: String,
        target: Target,
    ) -> Result<Proven<String>, Vec<(Option<usize>, Failure)>> {
        let unreadable =
            |line, cause| vec![(None, Failure { replacement: None, doubt: Doubt::Unreadable, line, cause })];
        let candidate = source.parse_alike(&text, target).map_err(|error| unreadable(error.line, error.cause))?;
        let (old, new) = (source.routines(), candidate.routines());
        if source.frame() != candidate.frame() || !old.iter().map(|it| it.name()).eq(new.iter().map(|it| it.name())) {
            return Err(unreadable(0, "it differs from the source outside its functions".into()));
        }
        let kernels = candidate.lift(target, Side::Candidate);
        let check = |index: usize| match old[index].text().is_some_and(|text| new[index].text() == Some(text)) {
            true => Vec::new(),
            false => self.function(analyses[index], &kernels[index]).into_iter().map(|it| (Some(index), it)).collect(),
        };
        let failures: Vec<_> = (0..old.len()).into_par_iter().flat_map_iter(check).collect();
        if failures.is_empty() { Ok(Proven::in_parts(text, AllPartsProven(()))) } else { Err(failures) }
    }

    /// What keeps `candidate` from being proven to refine `source`, in modules that agree outside their functions.
    pub fn function(&self, source: &Analysis, candidate: &Kernel) -> Vec<Failure> {
        let pairing = match Pairing::new(source, candidate) {
            Ok(pairing) => pairing,
            Err(failure) => return vec![failure],
        };
        let mut outcomes: Vec<Option<Answer<Vec<StepId>>>> = vec![None; pairing.goals.len()];
        for &Attempt { after, depth, parts } in self.attempts {
            let doubt = |index: usize| outcomes[index].as_ref().map(|it| it.as_ref().err().map(|&(doubt, _)| doubt));
            let open = (0..outcomes.len()).filter(|&index| doubt(index) == after.map(Some)).collect_vec();
            let obligations: Vec<_> =
                open.par_iter().map(|&it| claim::obligation(&pairing, &pairing.goals[it], depth)).collect();
            for (&index, obligation) in open.iter().zip(&obligations) {
                let sizes = obligation.as_ref().map(|it| it.questions.iter().map(|it| it.terms.count()).collect_vec());
                tracing::debug!(line = pairing.goals[index].line, replacement = pairing.goals[index].replacement, depth, terms = ?sizes, "goal");
            }
            let budget = Budget { work: self.budget.work / parts, ..self.budget };
            let answers = self.answer(obligations.iter().flatten().flat_map(|it| &it.questions), budget);
            for (index, obligation) in open.into_iter().zip(&obligations) {
                let outcome = obligation.as_ref().map_err(|cause| (Doubt::Unreadable, cause.clone())).and_then(|it| {
                    it.questions.iter().try_for_each(|question| answers[question].clone()).map(|()| it.picks.clone())
                });
                if outcome.is_ok() || outcomes[index].is_none() {
                    outcomes[index] = Some(outcome);
                }
            }
        }
        let mut picked = FxHashSet::default();
        let failure = |(goal, outcome): (&Goal, Answer<Vec<StepId>>)| {
            let (doubt, cause) = match outcome {
                Ok(picks) if picks.iter().all(|&step| picked.insert(step)) => return None,
                Ok(_) => {
                    (Doubt::Unreadable, "it may pick another value for a `freeze` than other code does".to_owned())
                }
                Err(failure) => failure,
            };
            Some(Failure { replacement: goal.replacement, doubt, line: goal.line, cause })
        };
        pairing.goals.iter().zip_eq(outcomes.into_iter().flatten()).filter_map(failure).collect()
    }

    fn answer<'q>(
        &self,
        questions: impl Iterator<Item = &'q Question>,
        budget: Budget,
    ) -> FxHashMap<&'q Question, Answer> {
        let lock = || self.answers.lock().expect("no thread panics while it has the lock");
        let answer = |question: &'q Question| {
            let key = (question.clone(), budget.work);
            let known = lock().get(&key).cloned();
            let answer = known.unwrap_or_else(|| {
                let _span = tracing::debug_span!("question", terms = question.terms.count()).entered();
                tracing::trace!("\n{}", question.terms.listing(question.terms.since(0)));
                let answer = match contain(|| prove(&mut question.terms.0.clone(), &question.claim(), (), budget)) {
                    Ok(Verdict::Proven(_)) => Ok(()),
                    Ok(Verdict::Refuted(counterexample)) => {
                        tracing::trace!("{counterexample}");
                        Err((Doubt::Differs, "a value here may differ from the source's".to_owned()))
                    }
                    Ok(Verdict::Unknown(reason)) | Err(reason) => Err((Doubt::Undecided, reason)),
                };
                tracing::debug!(?answer);
                lock().entry(key).or_insert(answer).clone()
            });
            (question, answer)
        };
        questions.unique().collect_vec().into_par_iter().with_max_len(1).map(answer).collect()
    }
}
