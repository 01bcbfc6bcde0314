//! Addresses, as constant offsets from the few that the source uses. Proofs trust this.
//!
//! A *root* is the address of one of the source's accesses. Another access is at a root and an offset only if the
//! prover has shown that in the lanes that make it. Bytes at different offsets from one root are different bytes.

use std::ops::Range;

use itertools::Itertools;

use super::Symbolic;
use crate::machine::{Access, Followed, Object, Space, World};
use crate::term::{Op, Term, Terms};

/// Offsets stay below this, so that no two of them name one byte.
const FARTHEST: i64 = 1 << 28;
/// How many roots the prover is asked about for one access.
const GUESSES: usize = 4;
/// Into how many sets of lanes an access may fall.
const PIECES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub root: usize,
    pub offset: i64,
}

pub struct Root {
    pub space: Space,
    pub address: Term,
    pub object: Object,
    pub uses: Vec<Use>,
    reach: Vec<Reach>,
    /// Offsets with their alignments, each with where that is known.
    alignments: Vec<(i64, u32, Term)>,
}

/// Offsets that can be read, where `when` holds and the loops among the source's first `events` have ended.
struct Reach {
    offsets: Range<i64>,
    /// An offset that is in the same object as they are.
    base: i64,
    when: Term,
    events: usize,
}

/// An access by the source.
#[derive(Clone, Copy)]
pub struct Use {
    pub offset: i64,
    pub bytes: u32,
    pub when: Term,
    pub is_store: bool,
    pub is_constant: bool,
    pub is_volatile: bool,
    /// How many events come before it, if it is not one itself.
    pub phase: Option<usize>,
    /// How many of its bytes the candidate has yet to access.
    pub left: i64,
}

impl Use {
    pub fn overlap(&self, offset: i64, bytes: u32) -> i64 {
        (self.offset + i64::from(self.bytes)).min(offset + i64::from(bytes)) - self.offset.max(offset)
    }
}

impl Root {
    /// Takes what is known in the lanes `from` to be known in the lanes `to`.
    pub fn widen(&mut self, from: Term, to: Term) {
        let guards =
            self.reach.iter_mut().map(|it| &mut it.when).chain(self.alignments.iter_mut().map(|(.., when)| when));
        guards.filter(|when| **when == from).for_each(|when| *when = to);
    }

    pub fn may_meet(&self, other: &Root) -> bool {
        let shares_space = self.space == other.space || self.space == Space::Generic || other.space == Space::Generic;
        shares_space && !self.object.is_apart_from(&other.object)
    }
}

/// Whether two accesses, each at a spot and of so many bytes, may share a byte.
pub fn may_overlap(roots: &[Root], (one, count): (Spot, usize), (other, others): (Spot, usize)) -> bool {
    match one.root == other.root {
        true => one.offset < other.offset + others as i64 && other.offset < one.offset + count as i64,
        false => roots[one.root].may_meet(&roots[other.root]),
    }
}

/// A term and a constant whose sum is `address`.
pub fn split_constant(terms: &mut Terms, mut address: Term) -> (Term, i64) {
    let (width, mut total) = (terms.width(address), 0u64);
    while let (Op::Add, &[rest, last]) = (&terms.node(address).op, &terms.node(address).args[..])
        && let Some(constant) = terms.as_u64(last)
    {
        (address, total) = (rest, total.wrapping_add(constant));
    }
    if let Some(constant) = terms.as_u64(address) {
        (address, total) = (terms.constant(0, width), total.wrapping_add(constant));
    }
    (address, (total << (64 - width)) as i64 >> (64 - width))
}

impl Symbolic {
    /// Finds the spot of one of the source's accesses, and notes what the access shows of the memory around it.
    pub(super) fn note_reach(&mut self, access: &Access) -> Followed<Spot> {
        if self.oracle.terms.width(access.address) > 64 {
            return Err("an address of over 64 bits is not modelled".into());
        }
        let is_alike = |root: &Root| root.space == access.space && root.object == access.object;
        let alike = self.memory.roots.iter().positions(is_alike).collect_vec();
        let spot = self.find_among(&alike, access.address, access.when, |_, _| Some(0)).unwrap_or_else(|| {
            let (&Access { space, address, .. }, (uses, reach, alignments)) = (access, Default::default());
            self.memory.roots.push(Root { space, address, object: access.object.clone(), uses, reach, alignments });
            Spot { root: self.memory.roots.len() - 1, offset: 0 }
        });
        if !self.is_aligned(spot, access.align, access.when) {
            self.demand_aligned(access.address, access.align, access.when)?;
            self.memory.roots[spot.root].alignments.push((spot.offset, access.align, access.when));
        }
        // An aligned block lies within one page.
        let end = spot.offset + i64::from(access.bytes.next_multiple_of(access.align));
        let has_calls = !self.oracle.terms.is_all_ones(self.returned);
        let made = if has_calls { self.oracle.both(access.when, self.returned) } else { access.when };
        let (base, events) = (spot.offset.saturating_sub(access.displacement), self.events.len());
        self.memory.roots[spot.root].reach.push(Reach { offsets: spot.offset..end, base, when: made, events });
        Ok(spot)
    }

    fn is_aligned(&mut self, spot: Spot, align: u32, when: Term) -> bool {
        let shows = |&(offset, known, made): &(i64, u32, Term)| {
            known >= align && (spot.offset - offset) % i64::from(align) == 0 && self.oracle.plainly_implies(when, made)
        };
        align == 1 || self.memory.roots[spot.root].alignments.iter().any(shows)
    }

    /// The spot of `address` at one of `roots`. `rank` says how well a spot suits, lowest first.
    fn find_among(
        &mut self,
        roots: &[usize],
        address: Term,
        when: Term,
        rank: impl Fn(&Root, i64) -> Option<u8>,
    ) -> Option<Spot> {
        let oracle = &mut self.oracle;
        let (width, (rest, constant)) = (oracle.terms.width(address), split_constant(&mut oracle.terms, address));
        let near = |offset: i64| {
            Some((offset << (64 - width)) >> (64 - width)).filter(|offset| offset.unsigned_abs() < FARTHEST as u64)
        };
        let (mut likely, mut rows) = (Vec::new(), None);
        for is_plain in [true, false] {
            for &index in roots
                .iter()
                .filter(|&&index| oracle.terms.width(self.memory.roots[index].address) == width)
                .collect_vec()
            {
                let root = &self.memory.roots[index];
                let (theirs, start) = split_constant(&mut oracle.terms, root.address);
                let gap = match (rest == theirs, is_plain) {
                    (true, true) => Some(0),
                    (false, false) => {
                        let rows = *rows.get_or_insert_with(|| oracle.rows(when));
                        oracle.samples.difference(&oracle.terms, rest, theirs, rows)
                    }
                    _ => None,
                };
                let Some((gap, offset)) =
                    gap.and_then(|gap| Some((gap, near(gap.wrapping_add(constant).wrapping_sub(start))?)))
                else {
                    continue;
                };
                likely.extend(
                    rank(root, offset).map(|rank| (rank, !is_plain, theirs, gap, Spot { root: index, offset })),
                );
            }
            if likely.iter().any(|&(rank, ..)| rank == 0) {
                break;
            }
        }
        likely.sort_by_key(|&(rank, needs_proof, ..)| (rank, needs_proof));
        let is_shown = |&(_, _, theirs, gap, _): &(u8, bool, Term, i64, Spot)| {
            let gap = oracle.terms.constant(gap as u64, width);
            let moved = oracle.terms.add(theirs, gap);
            let equal = oracle.terms.eq(rest, moved);
            oracle.implies(when, equal)
        };
        likely.into_iter().take(GUESSES).find(is_shown).map(|(.., spot)| spot)
    }

    /// The roots that one of the candidate's accesses may be at. A generic address reaches global memory as it is.
    fn roots_for(&self, access: &Access) -> Vec<usize> {
        let suits =
            |root: &Root| root.space == access.space || (root.space, access.space) == (Space::Global, Space::Generic);
        let is_alike = |root: &Root| (root.object == Object::Cached) == (access.object == Object::Cached);
        self.memory.roots.iter().positions(|root| suits(root) && is_alike(root)).collect()
    }

    /// The spot of one of the candidate's accesses, in the lanes of `when`.
    pub(super) fn find(&mut self, access: &Access, is_store: bool, when: Term) -> Option<Spot> {
        let rank = |root: &Root, offset: i64| {
            let here = root.uses.iter().filter(|it| it.overlap(offset, access.bytes) > 0);
            // Bytes that only volatile or atomic accesses reach get no plain one.
            if here.clone().next().is_some() && here.clone().all(|it| it.phase.is_none()) {
                return None;
            }
            let near = here.filter(|it| it.is_store == is_store && it.phase.is_some());
            let is_readable = !is_store && root.reach.iter().any(|it| it.offsets.contains(&offset));
            near.map(|it| u8::from(it.when != access.when) + u8::from(it.left <= 0)).min().or(is_readable.then_some(3))
        };
        self.find_among(&self.roots_for(access), access.address, when, rank)
    }

    /// The spot of one of the candidate's accesses at this root.
    pub(super) fn find_at(&mut self, root: usize, access: &Access) -> Option<Spot> {
        self.find_among(
            &Vec::from_iter(self.roots_for(access).into_iter().filter(|&own| own == root)),
            access.address,
            access.when,
            |_, _| Some(0),
        )
    }

    /// Spots for all the lanes of one of the candidate's accesses, which may stand for several of the source's.
    pub(super) fn pieces(&mut self, access: &Access, is_store: bool) -> Followed<Vec<(Spot, Term)>> {
        if let Some(spot) = self.find(access, is_store, access.when) {
            return Ok(vec![(spot, access.when)]);
        }
        let uses = self.roots_for(access).into_iter().flat_map(|root| &self.memory.roots[root].uses);
        let guards = uses
            .filter(|it| it.is_store == is_store && it.when != access.when)
            .map(|it| it.when)
            .unique()
            .collect_vec();
        let (mut pieces, mut rest) = (Vec::new(), access.when);
        for guard in guards.into_iter().take(PIECES) {
            let lanes = self.oracle.both(rest, guard);
            let is_met = self.oracle.samples.rows(&self.oracle.terms, lanes) != 0;
            if let Some(spot) =
                is_met.then(|| self.find(&Access { when: guard, ..access.clone() }, is_store, lanes)).flatten()
            {
                pieces.push((spot, self.shared_guard(lanes)));
                rest = self.oracle.without(rest, guard);
            }
        }
        let never = self.oracle.terms.boolean(false);
        let verb = if is_store { "stores to" } else { "loads from" };
        self.require(rest, never, || format!("the source {verb} this address")).map(|()| pieces)
    }

    /// That one of the candidate's accesses, at `spot` in the lanes of `when`, is aligned.
    pub(super) fn require_aligned(&mut self, access: &Access, spot: Spot, when: Term) -> Followed<()> {
        if access.by_wave.is_none() && self.is_aligned(spot, access.align, when) {
            return Ok(());
        }
        // The wave has one address, so it is enough that it is aligned for some lane.
        if let Some(reach) = access.by_wave {
            let suits = |&&(offset, known, _): &&(i64, u32, Term)| {
                known >= access.align && (spot.offset - offset) % i64::from(access.align) == 0
            };
            let known = self
                .oracle
                .terms
                .any(self.memory.roots[spot.root].alignments.iter().filter(suits).map(|&(.., made)| made));
            let there = self.oracle.terms.and(when, known);
            let some = self.in_some_lane(there);
            return if self.oracle.implies(reach, some) {
                Ok(())
            } else {
                self.demand_aligned(access.address, access.align, reach)
            };
        }
        let terms = &mut self.oracle.terms;
        let start = self.memory.roots[spot.root].address;
        let offset = terms.constant(spot.offset as u64, terms.width(start));
        let address = terms.add(start, offset);
        self.demand_aligned(address, access.align, when)
    }

    /// A flat instruction picks its space before it adds its offset. That is the space of the whole address if the
    /// base is in the source's object, or between two bytes that the source reaches.
    pub(super) fn require_same_space(&mut self, access: &Access, spot: Spot, when: Term) -> Followed<()> {
        let (root, base) = (&self.memory.roots[spot.root], spot.offset - access.displacement);
        if root.space != Space::Generic || access.displacement == 0 {
            return Ok(());
        }
        let terms = &mut self.oracle.terms;
        let below = terms.any(root.reach.iter().filter(|it| it.base.min(it.offsets.start) <= base).map(|it| it.when));
        let above = terms.any(root.reach.iter().filter(|it| base <= it.base.max(it.offsets.end)).map(|it| it.when));
        let between = terms.and(below, above);
        self.require(when, between, || "the address is in the same space without its offset".into())
    }

    /// That a load cannot fault: its first and its last aligned block each have a byte that the source could read.
    pub(super) fn require_reach(&mut self, access: &Access, spot: Spot, when: Term) -> Followed<()> {
        let (block, end) = (i64::from(access.align), spot.offset + i64::from(access.bytes));
        for first in [spot.offset, end - block].into_iter().dedup() {
            let near = self.memory.roots[spot.root].reach.iter();
            let near = near.filter(|it| it.offsets.start < first + block && first < it.offsets.end);
            let mut known = self.oracle.terms.boolean(false);
            for (made, events) in near.map(|it| (it.when, it.events)).unique().collect_vec() {
                // A loop may never end, so what the source reads after one says nothing before it.
                let early = self.before_a_loop(events);
                let made = if self.oracle.terms.is_zero(early) { made } else { self.oracle.without(made, early) };
                known = self.oracle.terms.or(known, made);
            }
            let (when, known) = match access.by_wave {
                Some(reach) => {
                    let there = self.oracle.terms.and(when, known);
                    (reach, self.in_some_lane(there))
                }
                None => (when, known),
            };
            self.require(when, known, || "the load stays within memory that the source reads".into())?;
        }
        Ok(())
    }
}
