//! Explains why a sum of products was not proven: by a carry that the candidate drops.

use rustc_hash::FxHashSet;

use super::wave::Wave;
use super::{Answer, Budget, Claim, choice, find_wave, scalar};
use crate::term::{Op, Term, Terms};

/// Each costs a small proof.
const MOST_CARRIES: usize = 64;

/// A wave on which a dropped carry makes `claim` fail, or else the first that is neither seen set nor proven clear.
pub fn find(terms: &mut Terms, claim: &Claim) -> Option<Result<Wave, String>> {
    let failure = claim.failure(terms);
    scalar::has_products(terms, failure).then_some(())?;
    let used: FxHashSet<Term> = terms.cone(claim.checks.iter().map(|check| check.candidate)).into_iter().collect();
    let mut dropped = Vec::new();
    for step in &claim.trace {
        let carry = step.writes.first().and_then(|&(_, value)| carry_out(terms, value));
        dropped.extend(carry.filter(|carry| !used.contains(carry)).map(|carry| (step, carry)));
    }
    let mut doubtful = None;
    for (step, carry) in dropped.into_iter().take(MOST_CARRIES) {
        let matters = terms.and(carry, claim.checks.first()?.when);
        match find_wave(terms, &claim.assumptions, matters, Budget::quick()) {
            Answer::Found(wave) if wave.first_lane(terms, &claim.assumptions, failure).is_some() => {
                return choice::confirm(terms, claim, wave, Budget::quick()).map(Ok);
            }
            Answer::Found(_) | Answer::Impossible => {}
            Answer::Undecided => {
                doubtful = Some(step);
                break;
            }
        }
    }
    doubtful.map(|step| {
        Err(format!("line {} drops the carry out of `{}`, which could not be shown to be zero", step.line, step.text))
    })
}

/// Of the addition that gives the top bits of a register's new value.
fn carry_out(terms: &mut Terms, mut value: Term) -> Option<Term> {
    loop {
        let node = terms.node(value).clone();
        value = match node.op {
            Op::Ite => node.args[1],
            Op::Concat | Op::Extract(_) => node.args[0],
            Op::Add if node.width % 32 == 1 => return Some(terms.sign(value)),
            Op::Add => return Some(terms.ult(value, node.args[0])),
            _ => return None,
        };
    }
}
