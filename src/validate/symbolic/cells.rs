//! The candidate's registers at the header of a loop: set from its invariants, and held to them. Proofs trust this.
//!
//! At the start of any trip, each slot that the loop writes holds garbage, except for the bits and lanes that a
//! relation gives a value. A relation holds if the prover shows those bits equal to that value in those lanes.

use itertools::Itertools;

use super::Symbolic;
use super::oracle::{Answer, Effort};
use super::relation::{Cell, Lanes, Relation, State, Value};
use crate::machine::{Holder, Loop, Outline, Slot, World, garbage};
use crate::term::{Spread, Term};

impl Symbolic {
    /// Gives the slots that the loop writes what the relations say, and garbage elsewhere. Returns where each exit was taken.
    pub(super) fn start_any_trip(
        &mut self,
        own: &Loop,
        outline: &Outline,
        kept: &[(Relation, Term)],
        [any, first]: [&State; 2],
        reach: Term,
    ) -> Vec<Term> {
        for &slot in &own.writes {
            let kind = outline.slots[slot];
            let unknown = garbage(
                &mut self.oracle.terms,
                kind.width,
                if kind.holder == Holder::Wave { Spread::Uniform } else { Spread::PerLane },
            );
            self.write(slot, unknown, reach);
        }
        let mut booleans: Vec<(Cell, Term)> = Vec::new();
        for &(relation @ Relation { cell, lanes, .. }, before) in kept {
            let terms = &mut self.oracle.terms;
            let Some(value) = relation.value(any, first, before, terms) else { continue };
            let lanes = any.lanes(lanes, terms);
            let Cell::Bits { first: slot, count, low, width } = cell else {
                let other = booleans
                    .iter()
                    .rfind(|(own, _)| *own == cell)
                    .map_or_else(|| garbage(terms, 1, Spread::PerLane), |&(_, bit)| bit);
                booleans.push((cell, terms.ite(lanes, value, other)));
                continue;
            };
            let when = self.oracle.both(reach, lanes);
            let (old, terms) =
                (self.slots_value(slot, count, when).expect("it was just written"), &mut self.oracle.terms);
            let (total, high) = (terms.width(old), low + width);
            let parts = [
                (low > 0).then(|| terms.extract(old, 0, low)),
                Some(value),
                (high < total).then(|| terms.extract(old, high, total - high)),
            ];
            let new = terms.join(&parts.into_iter().flatten().collect_vec());
            self.write_slots(slot, count, new, when);
        }
        let never = self.oracle.terms.boolean(false);
        let mut exits = vec![None; own.exits.len()];
        for (cell, bit) in booleans {
            let bit = self.tidy(bit);
            match cell {
                Cell::Mask { first, count } => {
                    let mask = self.oracle.terms.ballot(bit);
                    self.write_slots(first, count, mask, reach);
                }
                Cell::Exit(exit) => exits[exit] = Some(bit),
                Cell::Bits { .. } => {}
            }
        }
        // A wave that branches as one has not left. Each lane that has left took exactly one exit.
        let mut rest = if outline.branches_by_lane { self.oracle.without(any.entered, any.running) } else { never };
        let taken = |(position, known): (usize, Option<Term>)| {
            let bit = if position + 1 == own.exits.len() {
                rest
            } else {
                known.unwrap_or_else(|| garbage(&mut self.oracle.terms, 1, Spread::PerLane))
            };
            let here = self.oracle.both(rest, bit);
            rest = self.oracle.without(rest, bit);
            here
        };
        exits.into_iter().enumerate().map(taken).collect()
    }

    fn slots_value(&mut self, first: Slot, count: usize, when: Term) -> Option<Term> {
        match (first..first + count).map(|slot| self.read(slot, when)).collect::<Option<Vec<Term>>>()?[..] {
            [low, high] => Some(crate::target::gcn::rejoin(&mut self.oracle.terms, high, low)),
            ref words => Some(self.oracle.terms.join(words)),
        }
    }

    fn write_slots(&mut self, first: Slot, count: usize, value: Term, when: Term) {
        let width = self.oracle.terms.width(value) / count as u32;
        for (slot, low) in (first..first + count).zip((0..).step_by(width as usize)) {
            let part = self.oracle.terms.extract(value, low, width);
            self.write(slot, part, when);
        }
    }

    pub(super) fn cell(&mut self, cell: Cell, when: Term, exits: &[Term]) -> Option<Term> {
        match cell {
            Cell::Bits { first, count, low, width } => {
                self.slots_value(first, count, when).map(|whole| self.oracle.terms.extract(whole, low, width))
            }
            Cell::Mask { first, count } => {
                self.slots_value(first, count, when).map(|mask| self.oracle.terms.lane_bit(mask))
            }
            Cell::Exit(exit) => Some(exits[exit]),
        }
    }

    /// Whether the candidate meets `relation` now, where `reach` holds, with the source in the first of `states`.
    pub(super) fn relation_holds(
        &mut self,
        relation: &Relation,
        before: Term,
        [state, first]: [&State; 2],
        reach: Term,
        exits: &[Term],
    ) -> bool {
        // What the wave shares need only be right in one lane. It goes round only if some lane does, as is shown later.
        let is_shared = relation.lanes == Lanes::All && !std::ptr::eq(state, first);
        let lanes = state.lanes(if is_shared { Lanes::Running } else { relation.lanes }, &mut self.oracle.terms);
        let when = self.oracle.both(reach, lanes);
        if self.oracle.terms.is_zero(when) {
            return true;
        }
        let both =
            self.cell(relation.cell, when, exits).zip(relation.value(state, first, before, &mut self.oracle.terms));
        both.filter(|&(found, _)| !is_shared || self.oracle.terms.is_uniform(found)).is_some_and(|(found, wanted)| {
            let terms = &mut self.oracle.terms;
            let differs = if relation.cell.width() == 1 { terms.xor(found, wanted) } else { terms.ne(found, wanted) };
            let same = terms.not(differs);
            let effort = if matches!(relation.value, Value::Equal(..)) { Effort::Full } else { Effort::Guess };
            self.oracle.holds(when, same, effort) == Answer::Holds
        })
    }
}
