//! Variables that the caller does not pick.
//!
//! A claim holds if for all inputs and all unconfirmed facts, some choices pass the checks. It is
//! refuted by inputs that fail whatever the facts and the choices are.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lanes::{Flat, Lanes};
use super::shrink::shrink;
use super::wave::Wave;
use super::{Answer, Budget, Claim, Encoding, scalar};
use crate::term::{Op, Role, Term, Terms};

/// `claim` with its choices made in likely ways. If one of these holds, so does `claim`.
pub fn guesses(terms: &mut Terms, claim: &Claim) -> Vec<Claim> {
    let choices = claim.variables(terms, |role| role == Role::Choice);
    if choices.is_empty() {
        return vec![claim.clone()];
    }
    let zeros: FxHashMap<Term, Term> =
        choices.iter().map(|&choice| (choice, terms.constant(0, terms.width(choice)))).collect();
    // Compilers mostly freeze poison to whatever the operation gave: the select's other arm.
    let mut natural = zeros.clone();
    for term in terms.cone(claim.roots()) {
        let node = terms.node(term).clone();
        if let (Op::Ite, &[_, first, second]) = (node.op, &node.args[..]) {
            for (choice, other) in [(first, second), (second, first)] {
                let fits = terms.is_uniform(other) || !terms.is_uniform(choice);
                if fits && zeros.contains_key(&choice) && natural[&choice] == zeros[&choice] {
                    natural.insert(choice, terms.substitute(&[other], &natural)[0]);
                }
            }
        }
    }
    [natural, zeros].iter().dedup().map(|guess| claim.substitute(terms, guess)).collect()
}

/// A small counterexample made from `wave`, if its inputs fail whatever the other variables hold.
pub fn confirm(terms: &mut Terms, claim: &Claim, wave: Wave, budget: Budget) -> Option<Wave> {
    let failure = claim.failure(terms);
    let hidden = claim.variables(terms, |role| role != Role::Input);
    let always_fails = |wave: &Wave| {
        let mut flat = Flat::with_inputs(terms, &claim.assumptions, failure, wave);
        let passes = flat.terms.not(flat.goal);
        let budget = Budget { encoding: Encoding::Automatic, ..budget };
        matches!(scalar::solve(&mut flat.terms, passes, budget), Answer::Impossible)
    };
    let is_certain = |wave: &Wave| {
        wave.first_lane(terms, &claim.assumptions, failure).is_some() && (hidden.is_empty() || always_fails(wave))
    };
    if !is_certain(&wave) {
        return None;
    }
    let small = shrink(terms, &claim.assumptions, failure, &hidden, wave.clone());
    Some(if is_certain(&small) { small } else { wave })
}

/// Decides `claim` with quantifiers, for when guesses and single counterexamples did not.
pub fn quantify(terms: &mut Terms, claim: &Claim, budget: Budget) -> Answer<Wave> {
    let failure = claim.failure(terms);
    let choices = claim.variables(terms, |role| role == Role::Choice);
    let hidden = claim.variables(terms, |role| role != Role::Input);
    let budget = Budget { work: budget.work / 8 + 1, ..budget };
    for bound in [&choices, &hidden].into_iter().dedup().filter(|bound| !bound.is_empty()) {
        let local = is_local(terms, &claim.assumptions, failure, bound);
        for lanes in [Lanes::Symbolic, Lanes::SpelledOut] {
            let exact = local || lanes == Lanes::SpelledOut;
            let flat = Flat::new(terms, &claim.assumptions, failure, lanes);
            match scalar::solve_for_all(&flat.terms, flat.goal, &flat.copies(bound), budget) {
                Answer::Impossible if exact && *bound == choices => return Answer::Impossible,
                Answer::Found(model) => {
                    let mut waves = flat.waves(terms, &model).into_iter();
                    if let Some(wave) = waves.find_map(|wave| confirm(terms, claim, wave, budget)) {
                        return Answer::Found(wave);
                    }
                }
                // A fact that decides the result does so in every lane.
                Answer::Impossible if !exact && !choices.is_empty() => {}
                Answer::Impossible | Answer::Undecided => break,
            }
        }
    }
    Answer::Undecided
}

/// Whether each lane can make its `choices` alone, so that one lane's formula may quantify them.
pub fn is_local(terms: &Terms, assumptions: &[Term], failure: Term, choices: &[Term]) -> bool {
    let mut chosen: FxHashSet<Term> = choices.iter().copied().collect();
    for term in terms.cone(assumptions.iter().copied().chain([failure])) {
        let node = terms.node(term);
        if node.args.iter().any(|arg| chosen.contains(arg)) {
            if !node.op.is_lanewise() {
                return false;
            }
            chosen.insert(term);
        }
    }
    let unshared = terms.is_uniform(failure) || choices.iter().all(|&choice| !terms.is_uniform(choice));
    unshared && !assumptions.iter().any(|assumption| chosen.contains(assumption))
}
