//! The invariants of a loop: what the candidate's registers hold at its header, in terms of the source's values there.
//! Proofs trust the terms that are made here, but not the choice of relations.

use rustc_hash::FxHashMap;

use crate::machine::Slot;
use crate::term::{Term, Terms};

/// The source at the header of a loop.
#[derive(Clone)]
pub struct State {
    pub entered: Term,
    /// The lanes that are about to make a trip.
    pub running: Term,
    /// For each exit, the lanes that have left by it.
    pub exits: Vec<Term>,
    /// The slots of the running lanes, and of those that have left.
    pub carried: FxHashMap<Slot, Term>,
    pub held: FxHashMap<Slot, Term>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    Running,
    Left,
    Outside,
    /// For a value that the whole wave shares. The source's values are then those of its running lanes.
    All,
}

/// A part of the candidate's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    /// Bits of the value in `count` slots from `first`.
    Bits { first: Slot, count: usize, low: u32, width: u32 },
    /// A lane's bit of the mask in these slots.
    Mask { first: Slot, count: usize },
    /// Whether the lane has left by this exit.
    Exit(usize),
}

/// Bits of a slot of the source, which is extended as far as needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Feature {
    pub slot: Slot,
    pub low: u32,
    pub is_signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// What the cell held when the loop was entered.
    Unchanged,
    Constant(u64),
    /// With whether it is inverted.
    Equal(Feature, bool),
    /// Since the loop was entered, it has changed by this many times what the feature has.
    Moving(Feature, i64),
    Exit(usize, bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relation {
    pub cell: Cell,
    pub lanes: Lanes,
    pub value: Value,
}

impl Cell {
    pub fn width(self) -> u32 {
        if let Cell::Bits { width, .. } = self { width } else { 1 }
    }
}

impl State {
    pub fn lanes(&self, lanes: Lanes, terms: &mut Terms) -> Term {
        match lanes {
            Lanes::Running => self.running,
            Lanes::Left => {
                let stopped = terms.not(self.running);
                terms.and(self.entered, stopped)
            }
            Lanes::Outside => terms.not(self.entered),
            Lanes::All => terms.boolean(true),
        }
    }

    fn feature(
        &self,
        Feature { slot, low, is_signed }: Feature,
        lanes: Lanes,
        width: u32,
        terms: &mut Terms,
    ) -> Option<Term> {
        let whole = *if lanes == Lanes::Left { &self.held } else { &self.carried }.get(&slot)?;
        let wide = (low + width).max(terms.width(whole));
        let extended = if is_signed { terms.sext(whole, wide) } else { terms.zext(whole, wide) };
        Some(terms.extract(extended, low, width))
    }
}

impl Relation {
    /// What the cell holds when the source is in `state`. It held `before` when the source was in `first`.
    /// `None` if the source has no such value.
    pub fn value(&self, state: &State, first: &State, before: Term, terms: &mut Terms) -> Option<Term> {
        let width = self.cell.width();
        let value = match self.value {
            Value::Unchanged => before,
            Value::Constant(constant) => terms.constant(constant, width),
            Value::Equal(feature, is_inverted) => {
                state.feature(feature, self.lanes, width, terms).map(|value| terms.literal(value, !is_inverted))?
            }
            Value::Exit(exit, is_inverted) => {
                terms.literal(*state.exits.get(exit).filter(|_| width == 1)?, !is_inverted)
            }
            Value::Moving(feature, factor) => {
                let (now, then) = (
                    state.feature(feature, self.lanes, width, terms)?,
                    first.feature(feature, Lanes::Running, width, terms)?,
                );
                let (change, size) = (terms.sub(now, then), factor.unsigned_abs());
                let scale = terms.constant(if size.is_power_of_two() { size.ilog2().into() } else { size }, width);
                let step = if size.is_power_of_two() { terms.shl(change, scale) } else { terms.mul(change, scale) };
                if factor < 0 { terms.sub(before, step) } else { terms.add(before, step) }
            }
        };
        Some(value).filter(|&value| self.lanes != Lanes::All || terms.is_uniform(value))
    }
}
