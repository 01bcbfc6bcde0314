//! Runs each block under the condition that leads to it, and unrolls loops. Proofs trust this.
//!
//! A source's loop is unrolled until no lane can go round again. If that takes too many trips, it is assumed that
//! no lane does, and the proof is only a bounded one. The candidate must then be shown to stop too.

use std::collections::BTreeSet;

use super::Symbolic;
use super::frame::Frames;
use super::induction::Plan;
use crate::kernel::Side;
use crate::machine::{Code, Followed, Item, Nest, Slot, World, entry_lanes};
use crate::term::Term;

/// How far a loop is unrolled if its count is a constant.
const CERTAIN_TRIPS: u32 = 128;
const CERTAIN_TERMS: usize = 40_000;
/// A candidate may test a loop's condition at another place.
const SPARE_TRIPS: u32 = 2;
const MAX_TERMS: usize = 1 << 20;

pub enum Loops<'a> {
    Unrolled { trips: u32 },
    Inductive(&'a mut Plan),
}

/// One side's way through its blocks.
pub struct Walk<'a, 'p> {
    pub code: &'a mut dyn Code,
    pub nest: &'a Nest,
    pub loops: &'a mut Loops<'p>,
    /// For each block, where it is yet to run.
    pub waiting: Vec<Term>,
    pub live: Vec<BTreeSet<Slot>>,
}

impl Symbolic {
    /// The source comes first.
    pub fn run(&mut self, side: Side, code: &mut dyn Code, nest: &Nest, loops: &mut Loops) -> Followed<()> {
        (self.side, self.slots, self.frames) = (side, Vec::new(), Frames::default());
        let (outline, terms) = (code.outline(), &mut self.oracle.terms);
        self.is_of_wave |= side == Side::Source && !outline.branches_by_lane;
        let mut waiting = vec![terms.boolean(false); outline.blocks.len()];
        waiting[0] = if outline.branches_by_lane { entry_lanes(terms) } else { terms.boolean(true) };
        let live = if matches!(loops, Loops::Inductive(_)) { outline.live_slots() } else { Vec::new() };
        code.start(self)?;
        let mut walk = Walk { code, nest, loops, waiting, live };
        self.run_items(&nest.items, &mut walk)?;
        walk.code.finish(self)
    }

    pub(super) fn run_items(&mut self, items: &[Item], walk: &mut Walk) -> Followed<()> {
        for &item in items {
            let first = match item {
                Item::Block(block) => block,
                Item::Loop(index) => walk.nest.loops[index].header,
            };
            match (item, &*walk.loops) {
                _ if self.oracle.terms.is_zero(walk.waiting[first]) => {}
                _ if self.oracle.terms.count() > MAX_TERMS => {
                    return Err("the function is over the limit of 2^20 operations".into());
                }
                (Item::Block(block), _) => self.run_block(block, walk)?,
                (Item::Loop(index), &Loops::Unrolled { trips }) => self.unroll(index, trips, walk)?,
                (Item::Loop(index), _) if self.is_source() => self.summarize(index, walk)?,
                (Item::Loop(index), _) => self.induct(index, walk)?,
            }
        }
        Ok(())
    }

    pub(super) fn take(&mut self, block: usize, walk: &mut Walk) -> Term {
        std::mem::replace(&mut walk.waiting[block], self.oracle.terms.boolean(false))
    }

    pub(super) fn send(&mut self, block: usize, when: Term, walk: &mut Walk) {
        walk.waiting[block] = self.oracle.either(walk.waiting[block], when);
    }

    fn run_block(&mut self, block: usize, walk: &mut Walk) -> Followed<()> {
        let when = self.take(block, walk);
        let conditions = walk.code.run(block, when, self)?;
        for (next, condition) in walk.code.outline().blocks[block].successors.clone().into_iter().zip(conditions) {
            self.note_branch(condition, when);
            let taken = self.oracle.both(when, condition);
            self.send(next, taken, walk);
        }
        Ok(())
    }

    fn unroll(&mut self, index: usize, most: u32, walk: &mut Walk) -> Followed<()> {
        let own = &walk.nest.loops[index];
        let (entered, never) = (walk.waiting[own.header], self.oracle.terms.boolean(false));
        let first = self.oracle.terms.count();
        for trips in 1.. {
            self.run_items(&own.body, walk)?;
            let again = walk.waiting[own.header];
            self.at(walk.code.outline().blocks[own.header].line);
            if self.is_source() {
                self.trips = self.trips.max(trips);
                let is_certain = again == entered;
                if is_certain
                    && (trips >= CERTAIN_TRIPS
                        || own.exits.is_empty()
                        || self.oracle.terms.count() > first + CERTAIN_TERMS)
                {
                    return Err("this loop makes too many trips to be unrolled".into());
                }
                if again != never && (trips < most || is_certain) {
                    continue;
                }
                self.is_cut |= again != never;
                // Said of the wave too, as a candidate's branch is decided in the lanes that are off as well.
                for condition in [again, self.in_some_lane(again)] {
                    self.demand(condition, never, "the loop ends")?;
                }
            } else if trips >= self.trips + SPARE_TRIPS {
                self.require(again, never, || "this loop ends when the source's do".into())?;
            } else if !self.oracle.implies(again, never) {
                continue;
            }
            break;
        }
        // There are no such lanes. With them, the conditions after the loop are again those before it.
        let stopped = self.take(own.header, walk);
        if let Some(&exit) = own.exits.iter().rfind(|&&exit| walk.waiting[exit] != never) {
            self.send(exit, stopped, walk);
        }
        Ok(())
    }

    /// The inputs and the loaded bytes under which the claim that was not proven may fail.
    pub fn examples(&mut self) -> Vec<crate::validate::concrete::Example> {
        let waves = self.doubt.map(|doubt| self.oracle.examples(doubt)).unwrap_or_default();
        waves
            .iter()
            .map(|values| crate::validate::concrete::Example::new(&self.oracle.terms, values, &self.memory.loads))
            .collect()
    }
}
