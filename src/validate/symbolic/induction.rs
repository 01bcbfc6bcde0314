//! Proves a loop for any number of trips. Proofs trust this.
//!
//! The source's body runs once, from a state at the header that is all variables: any trip. The candidate's loop that
//! is paired with it starts from registers that are given by relations to that state, and are garbage otherwise.
//! It is shown that the relations hold when the loops are entered; that the bodies have the same events and leave the
//! same memory; that the candidate goes round again exactly when the source does; and that the relations then hold again.
//! What follows the loops is proven for the trip after which no lane goes round.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Symbolic;
use super::drive::{Loops, Walk};
use super::frame::Extent;
use super::guess::{Visits, pair_loop, relations};
use super::memory::Change;
use super::relation::{Cell, Relation, State};
use crate::machine::{Followed, Holder, Loop, Slot, Space, Spaces, World};
use crate::term::{Role, Spread, Term};

/// The guesses of a proof by induction, which is tried again as long as it learns something.
#[derive(Default)]
pub struct Plan {
    /// What runs of the source and of the candidate had at the headers of their loops.
    pub runs: Vec<[Visits; 2]>,
    /// The source's loops whose lanes may leave at different times, and the slots that differ between running lanes.
    parting: FxHashSet<usize>,
    varying: FxHashSet<(usize, Slot)>,
    /// What each side's loop, by its header, changes of the function's own memory. Each trip starts with garbage there.
    changed: BTreeSet<(bool, usize, Extent)>,
    /// Relations of the candidate's loops that were not shown to hold.
    dropped: FxHashSet<(usize, Relation)>,
}

impl Plan {
    /// It grows whenever a try has learned something.
    pub fn lessons(&self) -> usize {
        self.parting.len() + self.varying.len() + self.changed.len() + self.dropped.len()
    }
}

/// One of the source's loops.
#[derive(Clone)]
pub struct Summary {
    /// On entry, at the start of any trip, and after that trip.
    states: [State; 3],
    /// The events of entering the loop and of ending a trip.
    borders: [usize; 2],
    change: Option<Change>,
    stores: Spaces,
    is_paired: bool,
}

impl Summary {
    pub fn entered(&self) -> Term {
        self.states[0].entered
    }
}

fn plan<'a>(walk: &'a mut Walk) -> &'a mut Plan {
    let Loops::Inductive(plan) = walk.loops else { unreachable!("this is a proof by induction") };
    plan
}

impl Symbolic {
    pub(super) fn summarize(&mut self, index: usize, walk: &mut Walk) -> Followed<()> {
        let (own, outline) = (&walk.nest.loops[index], walk.code.outline().clone());
        let (entered, line, never) =
            (self.take(own.header, walk), outline.blocks[own.header].line, self.oracle.terms.boolean(false));
        self.at(line);
        let (entry, older) = (self.record_border(entered, false), self.oracle.terms.count());
        let stores = own.blocks.iter().fold(Spaces::default(), |all, &block| all.with(outline.blocks[block].stores));
        let spaces =
            if own.blocks.iter().any(|&block| outline.blocks[block].synchronizes) { Spaces::ALL } else { stores };
        let change = (!spaces.is_empty()).then_some(Change::Unknown { event: entry, spaces, written: stores });
        change.clone().into_iter().try_for_each(|change| self.change(entered, change))?;

        let history = self.memory.histories[0].len();
        let is_live = |slot: &Slot, blocks: &[usize]| {
            outline.slots[*slot].holder != Holder::Poison && blocks.iter().any(|&block| walk.live[block].contains(slot))
        };
        let [carried, held] = [&[own.header][..], &own.exits]
            .map(|blocks| own.writes.iter().copied().filter(|slot| is_live(slot, blocks)).collect_vec());
        let (is_together, exits) = (!plan(walk).parting.contains(&index), vec![never; own.exits.len()]);
        let first = State {
            entered,
            running: entered,
            exits,
            carried: self.values(&carried, entered),
            held: FxHashMap::default(),
        };
        let mut any = State { carried: FxHashMap::default(), ..first.clone() };
        if !is_together {
            let mut rest = entered;
            for (position, lanes) in [&mut any.running].into_iter().chain(&mut any.exits).enumerate() {
                let is_here = if position == own.exits.len() {
                    rest
                } else {
                    self.oracle.terms.fresh("is here", 1, Spread::PerLane, Role::Input)
                };
                (*lanes, rest) = (self.oracle.both(rest, is_here), self.oracle.without(rest, is_here));
            }
        }
        for &slot in &own.writes {
            let (kind, terms) = (outline.slots[slot], &mut self.oracle.terms);
            let is_uniform = first.carried.get(&slot).is_some_and(|&value| terms.is_uniform(value))
                && !plan(walk).varying.contains(&(index, slot));
            let mut fresh = |spread| terms.fresh(&format!("a value at line {line}"), kind.width, spread, Role::Input);
            let (left, running) = (
                fresh(if kind.holder == Holder::Wave { Spread::Uniform } else { Spread::PerLane }),
                fresh(if is_uniform { Spread::Uniform } else { Spread::PerLane }),
            );
            self.write(slot, if kind.holder == Holder::Poison { never } else { left }, entered);
            any.held.extend((!is_together && held.binary_search(&slot).is_ok()).then_some((slot, left)));
            if first.carried.contains_key(&slot) {
                self.write(slot, running, any.running);
                any.carried.insert(slot, running);
            }
        }

        let (outer, (again, exits)) = (self.scope, self.make_trip(own, index, any.running, &any.exits, walk)?);
        let left = self.oracle.without(entered, again);
        let next = State {
            entered,
            running: again,
            exits,
            carried: self.values(&carried, again),
            held: self.values(&held, left),
        };
        self.at(line);
        let end = self.record_border(any.running, true);
        self.scope = outer;
        let goes_on = self.given(again, any.running);
        let (terms, plan) = (&self.oracle.terms, plan(walk));
        let before = plan.lessons();
        plan.parting.extend((!terms.is_uniform(goes_on)).then_some(index));
        let varies = |slot: &&Slot| {
            terms.is_uniform(any.carried[slot]) && !next.carried.get(slot).is_some_and(|&value| terms.is_uniform(value))
        };
        plan.varying.extend(any.carried.keys().filter(varies).map(|&slot| (index, slot)));
        if plan.lessons() > before {
            return Err("it was not shown which values of this loop are uniform".into());
        }
        let is_foreseen = |(_, change): &(Term, Change)| match change {
            Change::Write(write) => stores.covers(Spaces::of(self.memory.roots[write.spot.root].space)),
            Change::Unknown { spaces: inner, written, .. } => spaces.covers(*inner) && stores.covers(*written),
        };
        if !self.memory.histories[0][history..].iter().all(is_foreseen) {
            return Err("it was not shown where this loop changes memory".into());
        }
        self.assume_bounds([&first, &any, &next], older)?;
        self.keep_steady_values(&held, &any, again, older)?;
        self.read_on_entry(&any, spaces, older);
        let some = self.in_some_lane(again);
        self.horizon = self.oracle.without(self.horizon, some);
        self.leave_loop(own, again, &next.exits, walk);
        self.summaries.insert(
            index,
            Summary { states: [first, any, next], borders: [entry, end], change, stores, is_paired: false },
        );
        Ok(())
    }

    fn values(&mut self, slots: &[Slot], when: Term) -> FxHashMap<Slot, Term> {
        slots.iter().filter_map(|&slot| Some((slot, self.read(slot, when)?))).collect()
    }

    /// Runs the body for `running`, within the scope of the source's loop `scope`, which the caller ends.
    /// Gives where it goes round again, and where each exit has been taken, in this trip or `earlier`.
    fn make_trip(
        &mut self,
        own: &Loop,
        scope: usize,
        running: Term,
        earlier: &[Term],
        walk: &mut Walk,
    ) -> Followed<(Term, Vec<Term>)> {
        let (elsewhere, is_source, always) = (
            own.exits.iter().map(|&exit| self.take(exit, walk)).collect_vec(),
            self.is_source(),
            self.oracle.terms.boolean(true),
        );
        for &(.., extent) in
            plan(walk).changed.iter().filter(|&&(side, header, _)| (side, header) == (is_source, own.header))
        {
            self.frames.spoil(&mut self.oracle.terms, extent, always);
        }
        let (before, lessons) = (self.frames.changes.len(), plan(walk).changed.len());
        (self.scope, walk.waiting[own.header]) = (Some(scope), running);
        self.run_items(&own.body, walk)?;
        plan(walk).changed.extend(self.frames.changes[before..].iter().map(|&extent| (is_source, own.header, extent)));
        if plan(walk).changed.len() > lessons {
            return Err("it was not shown what this loop changes of the function's own memory".into());
        }
        let leave = |((&exit, other), &earlier): ((&usize, Term), &Term)| {
            let now = std::mem::replace(&mut walk.waiting[exit], other);
            self.oracle.either(earlier, now)
        };
        let exits = own.exits.iter().zip(elsewhere).zip(earlier).map(leave).collect();
        Ok((self.take(own.header, walk), exits))
    }

    /// After the last trip nothing goes round `again`. Sending that on too makes the exits add up to the entry.
    fn leave_loop(&mut self, own: &Loop, again: Term, exits: &[Term], walk: &mut Walk) {
        own.exits.iter().zip(exits).for_each(|(&exit, &when)| self.send(exit, when, walk));
        if let Some((&exit, _)) = own.exits.iter().zip(exits).rfind(|(_, when)| !self.oracle.terms.is_zero(**when)) {
            self.send(exit, again, walk);
        }
    }

    pub(super) fn induct(&mut self, index: usize, walk: &mut Walk) -> Followed<()> {
        let (own, outline) = (&walk.nest.loops[index], walk.code.outline().clone());
        let (reach, line, by_lane) =
            (self.take(own.header, walk), outline.blocks[own.header].line, outline.branches_by_lane);
        self.at(line);
        let unpaired = self
            .summaries
            .iter()
            .filter(|(_, summary)| !summary.is_paired)
            .map(|(&source, _)| source)
            .sorted()
            .collect_vec();
        let source = pair_loop(&plan(walk).runs, index, &unpaired)
            .ok_or("no loop of the source makes the same trips as this one")?;
        self.summaries.entry(source).and_modify(|summary| summary.is_paired = true);
        let Summary { states: [first, any, next], borders, change, stores, .. } = self.summaries[&source].clone();
        self.require(first.entered, reach, || "the loop is entered when the source's is".into())?;
        if by_lane {
            self.require(reach, first.entered, || "the loop is entered only when the source's is".into())?;
        }
        self.pass(borders[0])?;
        change.into_iter().try_for_each(|change| self.change(first.entered, change))?;

        let (reach, never) = (if by_lane { first.entered } else { reach }, self.oracle.terms.boolean(false));
        let (live, plan_now) = (walk.live[own.header].clone(), plan(walk));
        let is_allowed = |relation: &Relation| !plan_now.dropped.contains(&(index, *relation));
        let guessed =
            relations(&plan_now.runs, [source, index], own, (&outline, &live), (&any, &self.oracle.terms), &is_allowed);
        let (none, mut kept, lessons) = (vec![never; own.exits.len()], Vec::new(), plan(walk).lessons());
        for relation in guessed {
            let before = self.cell(relation.cell, reach, &none).ok_or("a register of the loop has no value")?;
            match self.relation_holds(&relation, before, [&first, &first], reach, &none) {
                true => kept.push((relation, before)),
                false => _ = plan(walk).dropped.insert((index, relation)),
            }
        }
        tracing::debug!(line, "invariants {:?}", kept.iter().map(|(relation, _)| relation).collect_vec());
        let earlier = self.start_any_trip(own, &outline, &kept, [&any, &first], reach);

        let (outer, (again, exits)) =
            (self.scope, self.make_trip(own, source, if by_lane { any.running } else { reach }, &earlier, walk)?);
        self.at(line);
        let is_lost = |(relation, before): &&(Relation, Term)| {
            !self.relation_holds(relation, *before, [&next, &first], if by_lane { reach } else { again }, &exits)
        };
        let lost = kept.iter().filter(is_lost).map(|&(relation, _)| (index, relation)).collect_vec();
        if !lost.is_empty() {
            tracing::debug!(line, "not kept {lost:?}");
            // A mask may have been lost only for want of the right value, so values are guessed anew first.
            let has_value = lost.iter().any(|(_, relation)| matches!(relation.cell, Cell::Bits { .. }));
            let is_blamed =
                |(_, relation): &(usize, Relation)| !has_value || matches!(relation.cell, Cell::Bits { .. });
            let is_complete = plan(walk).lessons() == lessons;
            plan(walk).dropped.extend(lost.into_iter().filter(is_blamed).filter(|_| is_complete));
            return Err("no invariant of this loop was found".into());
        }
        let goes_on = if by_lane { next.running } else { self.in_some_lane(next.running) };
        self.require(next.running, again, || "the loop goes round whenever the source's does".into())?;
        self.require(again, goes_on, || "the loop goes round only when the source's does".into())?;
        self.pass(borders[1])?;
        self.require_no_overtaking_in(stores, again)?;
        self.scope = outer;
        [again, next.running, goes_on].into_iter().for_each(|condition| self.oracle.assume(condition, never));
        self.leave_loop(own, again, &exits, walk);
        Ok(())
    }

    /// A store within a loop is one that the source's loop could make, so that each trip starts from unknown memory.
    pub(super) fn require_within_loop(&mut self, space: Space, when: Term) -> Followed<()> {
        let Some(Summary { states: [_, any, _], stores, .. }) = self.scope.map(|scope| &self.summaries[&scope]) else {
            return Ok(());
        };
        let running = if stores.meets(space) { any.running } else { self.oracle.terms.boolean(false) };
        self.require(when, running, || "the source makes this store within the loop".into())
    }
}
