//! Decides claims about terms. `docs/proofs.md` describes the method and what it trusts.

mod choice;
mod claim;
mod counterexample;
mod dropped;
mod lanes;
mod scalar;
mod script;
mod shrink;
#[cfg(test)]
mod tests;
mod wave;

use std::ops::Deref;

use itertools::Itertools;

pub use claim::{Check, Claim};
pub use counterexample::{Counterexample, Reading, TraceLine};
pub use scalar::{Algebra, Atom, Definition, LinearForm, Range, WIDEST_PRODUCT};

use crate::term::{Op, Role, Term, Terms};
use lanes::{Flat, Lanes};
use wave::Wave;

#[derive(Clone, Debug)]
pub enum Verdict<T> {
    Proven(Proven<T>),
    Refuted(Box<Counterexample>),
    /// Why there is neither a proof nor a counterexample.
    Unknown(String),
}

/// Something whose claim was proven. Only [`prove`] and the validation of a whole module make one.
#[derive(Clone, Debug)]
pub struct Proven<T>(T);

impl<T> Proven<T> {
    pub fn in_parts(subject: T, _: crate::validate::AllPartsProven) -> Self {
        Proven(subject)
    }
}

impl<T> Deref for Proven<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// How a claim is put to Z3. All but `Automatic` are there to be measured and tested against it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Automatic,
    /// One symbolic lane in one bit-vector query.
    BitVectors,
    /// One symbolic lane in one query over the integers.
    Integers,
    /// Every lane in one bit-vector query.
    SpelledOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// The most work that one query may take, in the units of Z3's `rlimit`.
    pub work: u32,
    pub encoding: Encoding,
}

impl Default for Budget {
    fn default() -> Self {
        Budget { work: 10_000_000, encoding: Encoding::Automatic }
    }
}

impl Budget {
    /// `factor` times the default, which is what `--budget` asks for.
    pub fn times(factor: u32) -> Self {
        Budget { work: Budget::default().work.saturating_mul(factor), ..Budget::default() }
    }

    /// `reason`, with the way to give the solver more if it says that this budget ran out.
    pub fn with_advice(self, reason: String) -> String {
        match (self.work / Budget::default().work).max(1) {
            factor if factor < MOST_BUDGET && reason.contains(SPENT) => {
                format!("{reason}; give it more with --budget {}", MOST_BUDGET.min(10 * factor))
            }
            _ => reason,
        }
    }

    /// For lemmas, which are many and may be given up.
    pub fn quick() -> Self {
        Budget { work: 500_000, ..Budget::default() }
    }
}

/// The outcome of a search for values that make a condition true.
#[derive(Clone, Debug)]
enum Answer<T> {
    Found(T),
    Impossible,
    Undecided,
}

impl<T> Answer<T> {
    fn or_else(self, next: impl FnOnce() -> Self) -> Self {
        if matches!(self, Answer::Undecided) { next() } else { self }
    }
}

pub const SPENT: &str = "the solver's budget ran out";

/// The most times the default budget that Z3's limit can hold.
pub const MOST_BUDGET: u32 = 400;

/// Decides `claim`, which is about `subject`.
pub fn prove<T>(terms: &mut Terms, claim: &Claim, subject: T, budget: Budget) -> Verdict<T> {
    match find_counterexample(terms, claim, budget) {
        Ok(Some(wave)) => Verdict::Refuted(Box::new(Counterexample::new(terms, claim, &wave))),
        Ok(None) => match satisfiable(terms, &claim.assumptions, budget) {
            Some(true) => Verdict::Proven(Proven(subject)),
            Some(false) => Verdict::Unknown("the assumptions can never hold".to_owned()),
            None => Verdict::Unknown("no input was found that meets the assumptions".to_owned()),
        },
        Err(reason) => Verdict::Unknown(reason),
    }
}

/// Whether some wave meets all `assumptions` in every lane; `None` if the budget ran out.
pub fn satisfiable(terms: &mut Terms, assumptions: &[Term], budget: Budget) -> Option<bool> {
    if Wave::plain(terms).meets(terms, assumptions) {
        return Some(true);
    }
    let always = terms.boolean(true);
    match find_wave(terms, assumptions, always, Budget { encoding: Encoding::Automatic, ..budget }) {
        Answer::Found(_) => Some(true),
        Answer::Impossible => Some(false),
        Answer::Undecided => None,
    }
}

/// Whether a condition can hold.
#[derive(Clone, Debug)]
pub enum Possibility {
    Never,
    /// With values for its variables in each lane, which may or may not make it hold.
    Perhaps(Vec<std::collections::BTreeMap<Term, Vec<num_bigint::BigUint>>>),
    Undecided,
}

/// Whether `condition` holds in some lane of a wave that meets `assumptions` in every lane. All variables count as inputs.
pub fn possibility(terms: &Terms, assumptions: &[Term], condition: Term, budget: Budget) -> Possibility {
    let mut flat = Flat::new(terms, assumptions, condition, Lanes::Symbolic);
    match scalar::solve(&mut flat.terms, flat.goal, budget) {
        Answer::Found(model) => {
            Possibility::Perhaps(flat.waves(terms, &model).into_iter().map(|wave| wave.values).collect())
        }
        Answer::Impossible => Possibility::Never,
        Answer::Undecided => Possibility::Undecided,
    }
}

/// An SMT-LIB script that is unsatisfiable exactly if `claim` holds. It owes nothing to the prover's
/// rewriting, and has all lanes spelled out where one lane would lose anything.
pub fn smt2(terms: &mut Terms, claim: &Claim) -> String {
    let failure = claim.failure(terms);
    let choices = claim.variables(terms, |role| role == Role::Choice);
    let has_ballots = terms.cone(claim.roots()).into_iter().any(|term| terms.node(term).op == Op::Ballot);
    // One lane's formula has a model for every failing wave, but it may have others: it states
    // the assumptions for that lane alone. So it is written only if it has none.
    let solve = |flat: &Flat| match choices.is_empty() {
        true => scalar::solve(&mut flat.terms.clone(), flat.goal, Budget::default()),
        false => scalar::solve_for_all(&flat.terms, flat.goal, &flat.copies(&choices), Budget::quick()),
    };
    let flat = |lanes| Flat::new(terms, &claim.assumptions, failure, lanes);
    let is_local = !has_ballots && choice::is_local(terms, &claim.assumptions, failure, &choices);
    let one_lane = is_local.then(|| flat(Lanes::Symbolic)).filter(|flat| matches!(solve(flat), Answer::Impossible));
    let flat = one_lane.unwrap_or_else(|| flat(Lanes::SpelledOut));
    script::script(&flat.terms, flat.goal, &flat.copies(&choices))
}

/// A wave on which `claim` fails whatever the hardware and the implementer pick, `None` if the claim
/// holds, or why neither is known.
fn find_counterexample(terms: &mut Terms, claim: &Claim, budget: Budget) -> Result<Option<Wave>, String> {
    let mut spent = false;
    for settled in choice::guesses(terms, claim) {
        match find_failure(terms, &settled, budget) {
            Answer::Impossible => return Ok(None),
            Answer::Found(wave) => match choice::confirm(terms, claim, wave, budget) {
                Some(wave) => return Ok(Some(wave)),
                None => continue,
            },
            Answer::Undecided => spent = true,
        }
    }
    match choice::quantify(terms, claim, budget) {
        Answer::Found(wave) => Ok(Some(wave)),
        Answer::Impossible => Ok(None),
        Answer::Undecided => match unconfirmed_facts(terms, claim).filter(|_| !spent) {
            Some(facts) => Err(facts),
            None => dropped::find(terms, claim).unwrap_or_else(|| Err(spent_on(claim, terms))).map(Some),
        },
    }
}

/// Says which of the checks were not plain from the terms alone.
fn spent_on(claim: &Claim, terms: &mut Terms) -> String {
    let is_open = |check: &&Check| {
        let failure = check.failure(terms);
        !terms.is_zero(failure)
    };
    let names = claim.checks.iter().filter(is_open).map(|check| check.name.as_str()).unique().collect_vec();
    let (shown, rest) = names.split_at(names.len().min(6));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    format!("{SPENT} while comparing {}{more}", shown.join(", "))
}

fn unconfirmed_facts(terms: &Terms, claim: &Claim) -> Option<String> {
    let roles = terms.cone(claim.roots()).into_iter().filter_map(|term| Some(terms.as_variable(term)?.role));
    let facts = roles.filter_map(|role| if let Role::Unconfirmed(fact) = role { Some(fact) } else { None });
    let facts = facts.unique().join("; ");
    (!facts.is_empty()).then(|| format!("the result depends on an unconfirmed fact: {facts}"))
}

/// A wave on which a check fails, with every variable taken as an input.
fn find_failure(terms: &mut Terms, claim: &Claim, budget: Budget) -> Answer<Wave> {
    let mut answer = Answer::Impossible;
    for failure in claim.failures_by_lane_set(terms) {
        match find_wave(terms, &claim.assumptions, failure, budget) {
            Answer::Found(wave) => return Answer::Found(wave),
            Answer::Undecided => answer = Answer::Undecided,
            Answer::Impossible => {}
        }
    }
    answer
}

/// A concrete wave that meets `assumptions` in every lane and `condition` in some lane.
fn find_wave(terms: &Terms, assumptions: &[Term], condition: Term, budget: Budget) -> Answer<Wave> {
    let attempts: &[Lanes] = match budget.encoding {
        _ if terms.is_zero(condition) => return Answer::Impossible,
        Encoding::Automatic => &[Lanes::Symbolic, Lanes::SpelledOut],
        Encoding::BitVectors | Encoding::Integers => &[Lanes::Symbolic],
        Encoding::SpelledOut => &[Lanes::SpelledOut],
    };
    for &lanes in attempts {
        let mut flat = Flat::new(terms, assumptions, condition, lanes);
        match scalar::solve(&mut flat.terms, flat.goal, budget) {
            Answer::Found(model) => {
                let mut waves = flat.waves(terms, &model).into_iter();
                if let Some(wave) = waves.find(|wave| wave.first_lane(terms, assumptions, condition).is_some()) {
                    return Answer::Found(wave);
                }
            }
            Answer::Impossible => return Answer::Impossible,
            // More lanes would only be harder.
            Answer::Undecided => break,
        }
    }
    Answer::Undecided
}
