//! The world in which a wave runs on numbers, block after block, with memory that is bytes at addresses.
//!
//! It shares the meaning of single instructions with proofs, and nothing of how they treat control flow or memory.
//! Each value carries the lanes in which it rests on something that is left open: `undef`, garbage, or a float
//! operation. Only a difference between values that do not is certain.

mod compare;
mod launch;
mod memory;
mod values;

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::symbolic::{Visit, Visits};
use crate::kernel::{Scalar, Side};
use crate::machine::{
    Access, Code, Contact, Followed, Function, Hint, Item, Nest, Port, Signal, Slot, Steps, World, symbol,
};
use crate::term::{Batch, Column, Spread, Term, Terms};
pub use compare::difference;
use launch::Location;
pub use launch::{Example, Launch};
use memory::{Byte, Touch};

/// A run is given up when it has made this many terms, or has run this many blocks.
const MAX_TERMS: usize = 60_000;
const MAX_BLOCKS: usize = 600;
const TOO_LONG: &str = "the run is too long";
/// How many trips of a loop are noted each time it is entered, and how many in all.
const NOTED_TRIPS: usize = 8;
const NOTED_VISITS: usize = 48;

/// A value in each lane, and the lanes in which it is left open.
type Lanewise = (Column, u64);

/// What a run did.
#[derive(Default)]
pub struct Outcome {
    written: BTreeMap<Location, Byte>,
    /// If it returned: for each operand its port, its first bit, its width, and its values with those of poison left open.
    results: Option<Vec<(Port, u32, u32, Lanewise)>>,
    /// The line of each block that ran, with its lanes.
    path: Vec<(u32, u64)>,
    /// Whether it raced, broke a promise about aliases, or took its way by a value that is left open.
    is_doubtful: bool,
    /// Whether it touched private memory that is not its own.
    pub needs_caller: bool,
    /// Why it stopped early.
    pub fault: Option<String>,
    pub visits: Visits,
}

#[cfg(test)]
impl Outcome {
    /// Whether a candidate can be held to it.
    pub fn is_telling(&self) -> bool {
        self.fault.is_none() && !self.is_doubtful
    }

    /// Whether it was not given up for its length.
    pub fn is_short(&self) -> bool {
        self.fault.as_deref() != Some(TOO_LONG)
    }
}

pub struct Concrete<'a> {
    terms: Terms,
    batch: Batch,
    open: FxHashMap<Term, u64>,
    launch: &'a mut Launch,
    side: Side,
    is_amd: bool,
    line: u32,
    slots: Vec<Option<Term>>,
    frames: Vec<Range<u64>>,
    /// The address and the bytes of each constant.
    tables: Vec<(u64, &'a [Option<u8>])>,
    touches: FxHashMap<Location, Touch>,
    /// How many loads each line has made, and how many signals there have been.
    loads: FxHashMap<u32, usize>,
    signals: usize,
    outcome: Outcome,
}

fn lanes_of(mask: u64) -> impl Iterator<Item = usize> {
    (0..64).filter(move |lane| mask >> lane & 1 == 1)
}

/// Runs `code`, whose constants have these bytes.
pub fn run(
    code: &mut dyn Code,
    nest: &Nest,
    (side, is_amd): (Side, bool),
    tables: &[(String, Vec<Option<u8>>)],
    launch: &mut Launch,
) -> Outcome {
    let (terms, batch) = (Terms::new(launch.lanes), Batch::new(launch.lanes as usize));
    let (open, slots, frames, touches, loads, outcome) = Default::default();
    let mut world = Concrete {
        terms,
        batch,
        open,
        launch,
        side,
        is_amd,
        line: 0,
        slots,
        frames,
        tables: Vec::new(),
        touches,
        loads,
        signals: 0,
        outcome,
    };
    for (name, bytes) in tables {
        let start = symbol(&mut world, name, 64);
        let start = world.evaluate(start).0.narrow()[0];
        world.tables.push((start, bytes));
    }
    world.outcome.visits.of_loops = vec![Vec::new(); nest.loops.len()];
    let exec = world.terms.exec();
    let mut waiting = vec![0; code.outline().blocks.len()];
    waiting[0] = if code.outline().branches_by_lane {
        world.evaluate(exec).0.narrow()[0]
    } else {
        u64::MAX >> (64 - world.launch.lanes)
    };
    let ran = code.start(&mut world).and_then(|()| world.follow(&nest.items, code, nest, &mut waiting));
    world.outcome.visits.is_complete = ran.is_ok();
    world.outcome.fault = ran.and_then(|()| code.finish(&mut world)).err();
    world.outcome
}

impl Concrete<'_> {
    /// Lanes that part wait for each other at the first block that both come to.
    fn follow(&mut self, items: &[Item], code: &mut dyn Code, nest: &Nest, waiting: &mut [u64]) -> Followed<()> {
        for &item in items {
            match item {
                Item::Block(block) if waiting[block] != 0 => {
                    let lanes = std::mem::take(&mut waiting[block]);
                    self.outcome.path.push((code.outline().blocks[block].line, lanes));
                    if self.terms.count() > MAX_TERMS || self.outcome.path.len() > MAX_BLOCKS {
                        return Err(TOO_LONG.into());
                    }
                    let when = self.boolean(lanes);
                    for (position, condition) in code.run(block, when, self)?.into_iter().enumerate() {
                        self.outcome.is_doubtful |= self.evaluate(condition).1 & lanes != 0;
                        waiting[code.outline().blocks[block].successors[position]] |= lanes & self.mask(condition);
                    }
                }
                Item::Block(_) => {}
                Item::Loop(index) => {
                    let (own, entered) = (&nest.loops[index], waiting[nest.loops[index].header]);
                    for trip in (0..).take_while(|_| entered != 0) {
                        if trip < NOTED_TRIPS && self.outcome.visits.of_loops[index].len() < NOTED_VISITS {
                            let known = own
                                .writes
                                .iter()
                                .filter_map(|&slot| Some((slot, (*self.slots.get(slot)?)?)))
                                .collect_vec();
                            let slots = known.into_iter().map(|(slot, value)| (slot, self.evaluate(value).0)).collect();
                            let exits = own.exits.iter().map(|&exit| waiting[exit] & entered).collect();
                            self.outcome.visits.of_loops[index].push(Visit {
                                trip,
                                entered,
                                running: waiting[own.header],
                                exits,
                                slots,
                            });
                        }
                        if trip > self.launch.most_trips {
                            return Err(TOO_LONG.into());
                        }
                        self.follow(&own.body, code, nest, waiting)?;
                        if waiting[own.header] == 0 {
                            break;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

impl World for Concrete<'_> {
    fn terms(&mut self) -> &mut Terms {
        &mut self.terms
    }

    fn at(&mut self, line: u32) {
        self.line = line;
    }

    fn suggest(&mut self, input: Term, hint: Hint) {
        let (width, spread, mut made) = (
            self.terms.width(input),
            if self.terms.is_uniform(input) { Spread::Uniform } else { Spread::PerLane },
            None,
        );
        self.set_inputs(input, 0, &mut |launch| made.get_or_insert_with(|| launch.suited(hint, width, spread)).clone());
    }

    fn note_index(&mut self, index: Term, when: Term) {
        let (width, lanes, (values, _)) = (self.terms.width(index), self.mask(when), self.evaluate(index));
        let is_far = |lane: usize| {
            ((values.narrow()[lane] << (64 - width)) as i64 >> (64 - width)).unsigned_abs() >> (width * 5 / 8) != 0
        };
        self.outcome.is_doubtful |= lanes_of(lanes).any(is_far);
    }

    fn tidy(&mut self, condition: Term) -> Term {
        self.plain(condition)
    }

    fn given(&mut self, condition: Term, when: Term) -> Term {
        let (lanes, holds) = (self.mask(when), self.mask(condition));
        if holds & lanes == lanes && self.open_lanes(condition) & lanes == 0 {
            self.terms.boolean(true)
        } else {
            self.plain(condition)
        }
    }

    fn in_some_lane(&mut self, condition: Term) -> Term {
        let mask = self.terms.ballot(condition);
        let some = self.terms.nonzero(mask);
        self.plain(some)
    }

    fn demand(&mut self, when: Term, condition: Term, what: &str) -> Followed<()> {
        let lanes = self.mask(when);
        self.outcome.is_doubtful |= self.side == Side::Source && lanes & self.open_lanes(condition) != 0;
        if lanes & !self.mask(condition) == 0 { Ok(()) } else { Err(format!("it does not hold that {what}")) }
    }

    fn read(&mut self, slot: Slot, _: Term) -> Option<Term> {
        *self.slots.get(slot)?
    }

    fn write(&mut self, slot: Slot, value: Term, when: Term) {
        self.slots.resize(self.slots.len().max(slot + 1), None);
        let blended = self.slots[slot].map_or(value, |old| self.terms.ite(when, value, old));
        self.slots[slot] = Some(self.plain(blended));
    }

    fn frozen(&mut self, value: Scalar) -> Term {
        let ((values, open), poison) =
            (self.evaluate(value.bits), self.mask(value.poison) | self.open_lanes(value.poison));
        let spread = if self.terms.is_uniform(value.bits) { Spread::Uniform } else { Spread::PerLane };
        self.settled((values, open | poison), self.terms.width(value.bits), spread)
    }

    fn own(&mut self, base: Term, bytes: u64) {
        let start = self.evaluate(base).0.narrow()[0];
        self.frames.push(start..start + bytes);
    }

    fn release(&mut self, _: Term, _: Term) -> Followed<()> {
        Ok(())
    }

    fn permit(&mut self, _: &Access) -> Followed<()> {
        Ok(())
    }

    fn load(&mut self, access: &Access) -> Followed<Vec<Scalar>> {
        self.load_bytes(access)
    }

    fn store(&mut self, access: &Access, bytes: &[Scalar]) -> Followed<()> {
        self.store_bytes(access, bytes)
    }

    fn update(&mut self, access: &Access, operation: &str, operands: &[Scalar]) -> Followed<Term> {
        self.update_bytes(access, operation, operands)
    }

    fn fence(&mut self, _: Vec<Steps>, _: Term) -> Followed<()> {
        self.synchronize();
        Ok(())
    }

    /// A run does not enter a call or look into a buffer, so it shows nothing for certain once it has met one.
    fn signal(&mut self, signal: &Signal) -> Followed<Vec<Term>> {
        self.signals += 1;
        self.outcome.is_doubtful |= signal.contact == Contact::Writes;
        if signal.contact == Contact::Synchronizes {
            self.synchronize();
        }
        if signal.name == Signal::RETURN {
            let (others, mut results) = (!self.mask(signal.when), Vec::new());
            for operand in &signal.operands {
                let (width, ignored) = (
                    self.terms.width(operand.value.bits),
                    others | self.mask(operand.value.poison) | self.open_lanes(operand.value.poison),
                );
                // A word of the candidate's may have garbage in some bytes.
                let step = if self.side == Side::Source { width } else { 8 };
                for low in (0..width).step_by(step as usize) {
                    let part = self.terms.extract(operand.value.bits, low, step);
                    let (values, open) = self.evaluate(part);
                    results.push((operand.port, operand.low + low, step, (values, open | ignored)));
                }
            }
            self.outcome.results = Some(results);
        }
        let result = |port: &Port| {
            let mut rng = self.launch.rng((self.signals, port));
            let values = (0..self.launch.lanes).map(|_| rng.u64(..4)).collect();
            self.term_of(values, 32, u64::MAX, Spread::PerLane)
        };
        Ok(signal.results.iter().map(result).collect())
    }

    fn apply(&mut self, function: Function, arguments: &[Scalar], _: Term) -> Followed<Term> {
        let columns = arguments.iter().map(|argument| self.evaluate(argument.bits).0).collect_vec();
        let result = |lane: usize| {
            let low = |column: &Column| column.get(lane).iter_u64_digits().next().unwrap_or(0);
            self.launch.made_up_result(function, columns.iter().map(low).collect())
        };
        let values = (0..self.launch.lanes as usize).map(result).collect();
        Ok(self.term_of(values, function.width, u64::MAX, Spread::Uniform))
    }
}
