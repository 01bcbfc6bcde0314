//! The arguments and the memory that two runs share.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::kernel::{Scalar, Step};
use crate::prove::{Check, Claim};
use crate::term::{self, Term, Terms};

/// How many of the values that were made up a counterexample lists.
const SHOWN_INPUTS: usize = 48;

/// A parameter of a PTX function or else memory, and an offset.
pub type Cell = (Option<usize>, u64);

/// What a run leaves: its results, and each byte that it wrote outside its own memory, with the line that did.
pub type Outcome = (Vec<Scalar>, BTreeMap<Cell, (Scalar, u32)>);

pub struct Launch {
    pub terms: Terms,
    pub rng: Rng,
    /// Made-up numbers are below this, so that loops end, but for those in memory if `has_large_data`.
    pub small: u64,
    pub has_large_data: bool,
    /// By the text of a parameter's step.
    pub given: FxHashMap<String, Vec<Term>>,
    pub memory: FxHashMap<Cell, Term>,
    /// By an event's text, its operands, and the position of a scalar in its results.
    pub unmodelled: FxHashMap<(String, Vec<Term>, usize), Term>,
    pub inputs: Vec<term::Step>,
}

impl Launch {
    pub fn new(lanes: u32, seed: u64) -> Self {
        let (given, memory, unmodelled, inputs) = Default::default();
        let (small, has_large_data) = ([3, 2, 9, 4, 3, 80, 2, 1 << 32][seed as usize / 2 % 8], seed.is_multiple_of(2));
        Launch {
            terms: Terms::new(lanes),
            rng: Rng::with_seed(seed),
            small,
            has_large_data,
            given,
            memory,
            unmodelled,
            inputs,
        }
    }

    pub fn number(&mut self, bits: u32, is_large: bool) -> Term {
        let word = |_| match self.rng.u8(..8) {
            _ if !is_large => 0,
            0 => u32::MAX,
            1 => 0,
            _ => self.rng.u32(..),
        };
        let words = num_bigint::BigUint::new((0..bits.div_ceil(32)).map(word).collect());
        let low = if is_large { 0 } else { self.rng.u64(..self.small) };
        self.terms.big_constant(words + low, bits)
    }

    pub fn note(&mut self, step: &Step, name: String, value: Term) {
        if self.inputs.len() < SHOWN_INPUTS && self.inputs.iter().all(|known| known.writes[0].0 != name) {
            self.inputs.push(term::Step { line: step.line, text: "is given".to_owned(), writes: vec![(name, value)] });
        }
    }

    /// `None` if the outcomes are the same.
    pub fn claim(&mut self, old: &Outcome, new: &Outcome) -> Option<Claim> {
        let results = old.0.iter().zip(&new.0).map(|(&old, &new)| ("the result".to_owned(), old, new));
        let mut pairs =
            results.filter(|(_, old, new)| self.terms.width(old.bits) == self.terms.width(new.bits)).collect_vec();
        for cell in old.1.keys().merge(new.1.keys()).dedup() {
            let initial = *self.memory.entry(*cell).or_insert_with(|| self.terms.constant(self.rng.u64(..), 8));
            let initial = (Scalar::defined(&mut self.terms, initial), 0);
            let [(before, _), (after, line)] = [&old.1, &new.1].map(|side| side.get(cell).copied().unwrap_or(initial));
            let writer =
                if line > 0 { format!("that line {line} stores") } else { "that only the source stores".to_owned() };
            pairs.push((format!("the byte {writer} at {}", name(*cell)), before, after));
        }
        pairs.retain(|(_, old, new)| old.bits != new.bits && self.terms.is_zero(old.poison));
        // A difference of plain numbers needs no solver.
        let is_plain = |(_, old, new): &(String, Scalar, Scalar)| {
            [old.bits, new.bits].iter().all(|&it| self.terms.as_constant(it).is_some())
        };
        if let Some(first) = pairs.iter().position(is_plain) {
            pairs = vec![pairs.swap_remove(first)];
        }
        let (exec, first_lane) = (self.terms.exec(), self.terms.constant(1, self.terms.lanes()));
        let (when, assumptions) = (self.terms.lane_bit(exec), vec![self.terms.eq(exec, first_lane)]);
        let checks = pairs
            .into_iter()
            .map(|(name, old, new)| Check { name, when, source: old.bits, candidate: new.bits })
            .collect_vec();
        (!checks.is_empty()).then(|| Claim { assumptions, checks, trace: std::mem::take(&mut self.inputs) })
    }
}

pub fn name((parameter, offset): Cell) -> String {
    parameter.map_or(format!("{offset:#x}"), |index| format!("parameter {index} + {offset}"))
}
