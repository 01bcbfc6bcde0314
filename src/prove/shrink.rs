//! Makes a counterexample easy to read: few and low lanes, simple values.

use num_bigint::BigUint;

use super::wave::{self, Wave};
use crate::term::{Term, Terms, ones};

/// How many terms may be evaluated, over all attempts.
const WORK: usize = 200_000;

struct Shrinker<'a> {
    terms: &'a Terms,
    assumptions: &'a [Term],
    failure: Term,
    hidden: &'a [Term],
    attempts_left: usize,
    wave: Wave,
    lane: usize,
}

/// A simpler wave that still fails, also with the `hidden` variables all zeros or all ones.
pub fn shrink(terms: &Terms, assumptions: &[Term], failure: Term, hidden: &[Term], wave: Wave) -> Wave {
    let Some(lane) = wave.first_lane(terms, assumptions, failure) else { return wave };
    let cone = terms.cone(assumptions.iter().copied().chain([failure]));
    let size: u32 = cone.iter().map(|&term| if terms.width(term) > 64 { 16 } else { 1 }).sum();
    let attempts_left = 8 + WORK / size as usize;
    let mut shrinker = Shrinker { terms, assumptions, failure, hidden, attempts_left, wave, lane };
    let exec = wave::exec(terms).filter(|exec| shrinker.wave.values.contains_key(exec));
    if let Some(exec) = exec {
        shrinker.turn_lanes_off(exec);
    }
    shrinker.lower_lane(exec);
    let variables: Vec<Term> = shrinker.wave.values.keys().copied().filter(|&term| Some(term) != exec).collect();
    shrinker.clear(&variables);
    for &variable in &variables {
        shrinker.simplify(variable);
    }
    shrinker.wave
}

impl Shrinker<'_> {
    /// Keeps the wave that `change` makes if it still fails.
    fn attempt(&mut self, change: impl FnOnce(Wave) -> Wave) -> bool {
        if self.attempts_left == 0 {
            return false;
        }
        let (terms, wave) = (self.terms, change(self.wave.clone()));
        if wave == self.wave {
            return true;
        }
        self.attempts_left -= 1;
        let failing_lane = |wave: &Wave| wave.first_lane(terms, self.assumptions, self.failure);
        let fails_with = |fill: fn(u32) -> BigUint| {
            let set = |wave: Wave, &term: &Term| wave.with(terms, term, fill(terms.width(term)));
            self.hidden.is_empty() || failing_lane(&self.hidden.iter().fold(wave.clone(), set)).is_some()
        };
        let Some(lane) = failing_lane(&wave).filter(|_| fails_with(ones) && fails_with(|_| BigUint::ZERO)) else {
            return false;
        };
        (self.wave, self.lane) = (wave, lane);
        true
    }

    fn set(&mut self, variable: Term, value: BigUint) -> bool {
        let terms = self.terms;
        self.attempt(|wave| wave.with(terms, variable, value))
    }

    fn turn_lanes_off(&mut self, exec: Term) {
        let alone = self.wave.get(exec, 0) & BigUint::from(1u64 << self.lane);
        if !self.set(exec, alone) {
            self.clear_bits(exec);
        }
    }

    fn lower_lane(&mut self, exec: Option<Term>) {
        let (terms, lane) = (self.terms, self.lane);
        (0..lane.min(2)).any(|lower| {
            self.attempt(|mut wave| {
                wave.values.values_mut().for_each(|values| values.swap(lower, lane));
                let Some(exec) = exec else { return wave };
                let mask = wave.get(exec, 0);
                let differ = mask.bit(lower as u64) != mask.bit(lane as u64);
                wave.with(terms, exec, mask ^ BigUint::from(if differ { 1u64 << lower | 1 << lane } else { 0 }))
            })
        });
    }

    /// Zeroes as many variables as it can, in halves.
    fn clear(&mut self, variables: &[Term]) {
        let terms = self.terms;
        let cleared = |wave| variables.iter().fold(wave, |wave: Wave, &term| wave.with(terms, term, BigUint::ZERO));
        if !self.attempt(cleared) && variables.len() > 1 {
            let (first, second) = variables.split_at(variables.len() / 2);
            self.clear(second);
            self.clear(first);
        }
    }

    fn simplify(&mut self, variable: Term) {
        let width = self.terms.width(variable);
        let simple = [BigUint::ZERO, 1u8.into(), ones(width), ones(width) ^ ones(width - 1)];
        if simple.into_iter().any(|value| self.set(variable, value)) {
            return;
        }
        if self.set(variable, self.wave.get(variable, self.lane)) {
            return self.clear_bits(variable);
        }
        // The lanes must differ. Most of them can still be 0.
        for lane in (0..self.terms.lanes() as usize).rev() {
            [0u8, 1].into_iter().any(|value| {
                self.attempt(|mut wave| {
                    wave.values.entry(variable).and_modify(|values| values[lane] = value.into());
                    wave
                })
            });
        }
    }

    /// For a variable with the same value in all lanes.
    fn clear_bits(&mut self, variable: Term) {
        for bit in (0..self.terms.width(variable)).rev() {
            let mut value = self.wave.get(variable, 0);
            value.set_bit(bit.into(), false);
            self.set(variable, value);
        }
    }
}
