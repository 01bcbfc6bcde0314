//! Plain loads and stores of memory that others can see. Proofs trust this.
//!
//! Each side has a history of stores. A load takes a byte from the lane's last store to that very spot. Behind a
//! store that may or may not hit it, or behind all stores, the byte is a variable that is named by the spot and by the
//! part of the history that bears on it. The candidate gets that variable in the lanes where the source reads it.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Symbolic;
use super::locate::{Root, Spot, Use, may_overlap};
use super::oracle::{Answer, Effort};
use crate::kernel::Scalar;
use crate::machine::{Access, Followed, Order, Space, Spaces, World, garbage, join_bytes};
use crate::term::{Role, Spread, Term, Terms};

/// The longest history that is followed.
const MAX_ENTRIES: usize = 8192;
/// The number of the history of bytes that never change.
const UNCHANGING: usize = usize::MAX;

#[derive(Clone)]
pub struct Write {
    pub line: u32,
    pub spot: Spot,
    pub bytes: Vec<Scalar>,
}

#[derive(Clone)]
pub enum Change {
    Write(Write),
    /// After this event, memory in the first spaces holds anything. The wave itself may have written the second.
    Unknown {
        event: usize,
        spaces: Spaces,
        written: Spaces,
    },
}

/// A part of a history, in a form that does not depend on how stores are cut or merged.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Part {
    Bytes { root: usize, when: Term, bytes: BTreeMap<i64, Term> },
    Unknown { event: usize, when: Term },
}

/// Four bytes of memory, and the lanes in which the source reads each.
#[derive(Clone, Copy)]
struct Cell {
    word: Term,
    read: [Option<Term>; 4],
}

#[derive(Default)]
pub struct Memory {
    pub roots: Vec<Root>,
    /// The source's and the candidate's, each change with the lanes that make it.
    pub histories: [Vec<(Term, Change)>; 2],
    numbers: FxHashMap<Vec<Part>, usize>,
    /// By root, word and the number of a history.
    cells: FxHashMap<(usize, i64, usize), Cell>,
    /// The line and the bytes of each of the source's loads, for a run to try.
    pub loads: Vec<(u32, Vec<Term>)>,
}

/// Where a loaded byte comes from: the stores that may have set it, newest first, and the history behind them.
type Origin = (Vec<(Term, Scalar)>, usize);

impl Memory {
    /// Takes the bytes at `root` that are read in the lanes `from` to be read in the lanes `to`. With `only_unchanging`, not all.
    pub fn widen_reads(&mut self, root: usize, only_unchanging: bool, from: Term, to: Term) {
        let cells = self
            .cells
            .iter_mut()
            .filter(|((own, _, history), _)| *own == root && (!only_unchanging || *history == UNCHANGING));
        cells
            .flat_map(|(_, cell)| &mut cell.read)
            .filter(|read| **read == Some(from))
            .for_each(|read| *read = Some(to));
    }
}

impl Write {
    pub fn byte(&self, offset: i64) -> Option<Scalar> {
        self.bytes.get(usize::try_from(offset - self.spot.offset).ok()?).copied()
    }
}

/// Adds older `bytes` to a history that is listed newest first.
pub fn extend(parts: &mut Vec<Part>, root: usize, when: Term, bytes: impl Iterator<Item = (i64, Term)>) {
    if !matches!(parts.last(), Some(Part::Bytes { root: own, when: made, .. }) if (*own, *made) == (root, when)) {
        parts.push(Part::Bytes { root, when, bytes: BTreeMap::new() });
    }
    if let Some(Part::Bytes { bytes: known, .. }) = parts.last_mut() {
        bytes.for_each(|(offset, byte)| _ = known.entry(offset).or_insert(byte));
    }
}

/// The first of `values` whose condition holds, or else `last`.
pub fn choose(terms: &mut Terms, values: Vec<(Term, Scalar)>, last: Scalar) -> Scalar {
    values.into_iter().rfold(last, |other, (condition, value)| Scalar {
        bits: terms.ite(condition, value.bits, other.bits),
        poison: terms.ite(condition, value.poison, other.poison),
    })
}

impl Symbolic {
    pub(super) fn change(&mut self, when: Term, change: Change) -> Followed<()> {
        let history = &mut self.memory.histories[self.side as usize];
        history.push((when, change));
        if history.len() > MAX_ENTRIES { Err(format!("the function makes over {MAX_ENTRIES} stores")) } else { Ok(()) }
    }

    pub(super) fn note_use(&mut self, access: &Access, is_store: bool, phase: Option<usize>) -> Followed<Spot> {
        let (spot, &Access { bytes, when, .. }) = (self.note_reach(access)?, access);
        self.memory.roots[spot.root].uses.push(Use {
            offset: spot.offset,
            bytes,
            when,
            is_store,
            is_constant: access.is_constant,
            is_volatile: access.order == Order::Volatile,
            phase,
            left: bytes.into(),
        });
        Ok(spot)
    }

    /// Whether all lanes that load from a root get the same.
    pub(super) fn spread_at(&self, root: usize) -> Spread {
        let Root { space, address, .. } = self.memory.roots[root];
        let is_shared = self.oracle.terms.is_uniform(address) && !matches!(space, Space::Private | Space::Generic);
        if is_shared { Spread::Uniform } else { Spread::PerLane }
    }

    fn origins(&mut self, spot: Spot, count: u32, when: Term) -> Vec<Origin> {
        let Memory { roots, histories, numbers, .. } = &mut self.memory;
        let (root, mut relevant) = (&roots[spot.root], Vec::new());
        for (made, change) in histories[self.side as usize].iter().rev() {
            let bears = match change {
                Change::Write(write) => may_overlap(roots, (write.spot, write.bytes.len()), (spot, count as usize)),
                Change::Unknown { spaces, .. } => spaces.meets(root.space),
            };
            if bears && !self.oracle.plainly_excludes(when, *made) {
                let made = self.oracle.given(*made, when);
                relevant.push((made, change));
                if matches!(change, Change::Unknown { .. }) && self.oracle.terms.is_all_ones(made) {
                    break;
                }
            }
        }
        let is_own = |change: &Change| matches!(change, Change::Write(write) if write.spot.root == spot.root);
        let (recent, behind) = relevant.split_at(relevant.iter().take_while(|(_, change)| is_own(change)).count());
        let (is_alike, mut shared) = (!behind.iter().any(|(_, change)| is_own(change)), None);
        let own_byte =
            |change: &Change, offset| if let Change::Write(write) = change { write.byte(offset) } else { None };
        let mut number = |offset: i64| {
            let mut parts = Vec::new();
            for &(when, change) in behind {
                match (change, own_byte(change, offset)) {
                    (&Change::Unknown { event, .. }, _) => parts.push(Part::Unknown { event, when }),
                    (Change::Write(write), _) if !is_own(change) => {
                        extend(
                            &mut parts,
                            write.spot.root,
                            when,
                            (write.spot.offset..).zip(write.bytes.iter().map(|byte| byte.bits)),
                        );
                    }
                    (_, None) => {}
                    (_, Some(byte)) => {
                        extend(&mut parts, spot.root, when, [(offset, byte.bits)].into_iter());
                        if self.oracle.terms.is_all_ones(when) {
                            break;
                        }
                    }
                }
            }
            let next = numbers.len();
            *numbers.entry(parts).or_insert(next)
        };
        let origin = |offset: i64| {
            let stores = recent.iter().filter_map(|&(made, change)| Some((made, own_byte(change, offset)?))).collect();
            (stores, if is_alike { *shared.get_or_insert_with(|| number(offset)) } else { number(offset) })
        };
        (spot.offset..spot.offset + i64::from(count)).map(origin).collect()
    }

    pub(super) fn load_plainly(&mut self, access: &Access) -> Followed<Vec<Scalar>> {
        if self.is_source() {
            return self.record_load(access);
        }
        // The scalar unit loads whether or not a lane is on.
        let whole = access.by_wave.and_then(|reach| Some(vec![(self.find(access, false, reach)?, reach)]));
        let pieces = if let Some(whole) = whole { whole } else { self.pieces(access, false)? };
        let spread = if access.by_wave.is_some() { Spread::Uniform } else { Spread::PerLane };
        let other = garbage(&mut self.oracle.terms, 8 * access.bytes, spread);
        let other = Scalar::defined(&mut self.oracle.terms, other);
        let mut bytes = crate::machine::split_bytes(&mut self.oracle.terms, other);
        if access.by_wave.is_some() && pieces.len() != 1 {
            return Err("a scalar load that stands for several of the source's is not modelled".into());
        }
        for (spot, located) in pieces {
            let when = if access.by_wave.is_some() { access.when } else { located };
            self.pass_fences_for(spot, access, false, when)?;
            self.require_aligned(access, spot, located)?;
            self.require_reach(access, spot, located)?;
            self.require_same_space(access, spot, located)?;
            let uses = self.memory.roots[spot.root].uses.iter();
            let may_change = uses.filter(|it| it.overlap(spot.offset, access.bytes) > 0).any(|it| !it.is_constant);
            match access.by_wave {
                Some(reach) if may_change => self.note_scalar_load(spot, access.bytes, reach),
                None if may_change => self.note_access(when)?,
                _ => {}
            }
            let (is_stale, origins) = (
                access.is_constant || access.may_be_stale && self.may_be_stale(spot, access.bytes, when),
                self.origins(spot, access.bytes, when),
            );
            for ((offset, byte), (stores, history)) in (spot.offset..).zip(&mut bytes).zip(origins) {
                let steady = self.known_byte(spot.root, offset, UNCHANGING, located, access);
                let current = (!is_stale).then(|| self.known_byte(spot.root, offset, history, when, access)).flatten();
                let own = stores.into_iter().filter(|_| access.by_wave.is_none() && !is_stale);
                let piece = self.oracle.given(located, access.when);
                let value =
                    choose(&mut self.oracle.terms, steady.into_iter().chain(own).chain(current).collect(), *byte);
                *byte = if access.by_wave.is_some() {
                    value
                } else {
                    choose(&mut self.oracle.terms, vec![(piece, value)], *byte)
                };
            }
        }
        Ok(bytes)
    }

    fn record_load(&mut self, access: &Access) -> Followed<Vec<Scalar>> {
        // What never changes may be read on either side of any event.
        let spot = self.note_use(access, false, Some(if access.is_constant { 0 } else { self.events.len() }))?;
        let origins = if access.is_constant {
            vec![(Vec::new(), UNCHANGING); access.bytes as usize]
        } else {
            self.origins(spot, access.bytes, access.when)
        };
        let (spread, name) = (self.spread_at(spot.root), format!("what line {} loads", self.line));
        let (oracle, mut bytes) = (&mut self.oracle, Vec::new());
        for (offset, (stores, history)) in (spot.offset..).zip(origins) {
            let fresh = || Cell { word: oracle.terms.fresh(&name, 32, spread, Role::Input), read: [None; 4] };
            let cell = self.memory.cells.entry((spot.root, offset.div_euclid(4), history)).or_insert_with(fresh);
            let read = &mut cell.read[offset.rem_euclid(4) as usize];
            *read = Some(read.map_or(access.when, |before| oracle.either(before, access.when)));
            let bits = oracle.terms.extract(cell.word, 8 * offset.rem_euclid(4) as u32, 8);
            let behind = Scalar::defined(&mut oracle.terms, bits);
            bytes.push(choose(&mut oracle.terms, stores, behind));
        }
        self.memory.loads.push((self.line, bytes.iter().map(|byte| byte.bits).collect()));
        Ok(bytes)
    }

    /// The source's variable for a byte, and where among the lanes of `when` the candidate may have it.
    fn known_byte(
        &mut self,
        root: usize,
        offset: i64,
        history: usize,
        when: Term,
        access: &Access,
    ) -> Option<(Term, Scalar)> {
        let Cell { word, read } = *self.memory.cells.get(&(root, offset.div_euclid(4), history))?;
        let (read, mut bits) =
            (read[offset.rem_euclid(4) as usize]?, self.oracle.terms.extract(word, 8 * offset.rem_euclid(4) as u32, 8));
        let lanes = self.oracle.both(when, read);
        let (scope, known) = match access.by_wave {
            Some(reach) => (reach, self.in_some_lane(lanes)),
            None => (when, read),
        };
        if access.by_wave.is_some() && !self.oracle.terms.is_uniform(bits) {
            // These lanes have been shown to load from one address, so they load one value.
            let mask = self.oracle.terms.ballot(lanes);
            let first = self.oracle.terms.read_first_lane(bits, mask);
            let same = self.oracle.terms.eq(first, std::mem::replace(&mut bits, first));
            self.oracle.assume(lanes, same);
        }
        let known = if self.oracle.implies(scope, known) {
            self.oracle.terms.boolean(true)
        } else {
            self.oracle.given(known, scope)
        };
        Some((known, Scalar::defined(&mut self.oracle.terms, bits)))
    }

    /// Whether a thread that runs this code may have written these bytes. Across an event, that may be another thread.
    fn may_be_stale(&mut self, spot: Spot, count: u32, when: Term) -> bool {
        let (root, mut is_synchronized) = (&self.memory.roots[spot.root], false);
        self.memory.histories[1].iter().rev().any(|(made, change)| match change {
            Change::Unknown { written, .. } => {
                is_synchronized = true;
                written.meets(root.space)
            }
            Change::Write(write) => {
                let is_beside = write.spot.root == spot.root
                    && !(spot.offset..spot.offset + i64::from(count)).any(|offset| write.byte(offset).is_some());
                self.memory.roots[write.spot.root].may_meet(root)
                    && (is_synchronized || !is_beside && !self.oracle.plainly_excludes(when, *made))
            }
        })
    }

    pub(super) fn store_plainly(&mut self, access: &Access, bytes: &[Scalar]) -> Followed<()> {
        if self.is_source() {
            let spot = self.note_use(access, true, Some(self.events.len()))?;
            return self.change(access.when, Change::Write(Write { line: self.line, spot, bytes: bytes.to_vec() }));
        }
        for (spot, when) in self.pieces(access, true)? {
            self.pass_fences_for(spot, access, true, when)?;
            self.require_aligned(access, spot, when)?;
            self.require_same_space(access, spot, when)?;
            self.note_access(when)?;
            let bytes = self.in_source_terms(spot, bytes, when)?;
            self.candidate_write(spot, bytes, when)?;
        }
        Ok(())
    }

    pub(super) fn candidate_write(&mut self, spot: Spot, bytes: Vec<Scalar>, when: Term) -> Followed<()> {
        let entered = crate::machine::entry_lanes(&mut self.oracle.terms);
        if !self.is_of_wave {
            self.require(when, entered, || "only lanes that entered the function store here".into())?;
        }
        self.require_no_overtaking(spot, bytes.len(), when)?;
        self.require_within_loop(self.memory.roots[spot.root].space, when)?;
        self.change(when, Change::Write(Write { line: self.line, spot, bytes }))
    }

    /// `bytes`, as the terms that the source stores there if they are shown equal. Histories then look alike.
    fn in_source_terms(&mut self, spot: Spot, bytes: &[Scalar], when: Term) -> Followed<Vec<Scalar>> {
        let (oracle, mut line) = (&mut self.oracle, 0);
        let writes = self.memory.histories[0].iter().filter_map(|(made, change)| match change {
            Change::Write(write) if write.spot.root == spot.root && *made == when => Some(write),
            _ => None,
        });
        let (writes, mut theirs, mut rows) = (writes.collect_vec(), Vec::new(), None);
        for (offset, byte) in (spot.offset..).zip(bytes) {
            let stored = writes.iter().filter_map(|write| Some((write.line, write.byte(offset)?.bits))).collect_vec();
            let found = stored.iter().find(|(_, bits)| *bits == byte.bits).or_else(|| {
                let rows = *rows.get_or_insert_with(|| oracle.rows(when));
                stored
                    .iter()
                    .find(|(_, bits)| oracle.samples.difference(&oracle.terms, *bits, byte.bits, rows) == Some(0))
            });
            // `undef` stands for 0 in samples and proofs, but not where it is stored.
            let found = found.filter(|(_, bits)| {
                super::oracle::undefined(&mut oracle.terms, *bits, 12) == oracle.terms.boolean(false)
            });
            line = found.map_or(line, |&(line, _)| line);
            theirs.push(Scalar::defined(&mut oracle.terms, found.map_or(byte.bits, |&(_, bits)| bits)));
        }
        let pairs = word_pairs(&mut oracle.terms, &theirs, bytes);
        match oracle.same(when, &pairs, Effort::Full) {
            Answer::Holds => Ok(theirs),
            Answer::MayFail => Ok(bytes.to_vec()),
            Answer::Undecided => self
                .settle(Answer::Undecided, when, when, || format!("this stores what line {line} of the source does"))
                .map(|()| theirs),
        }
    }
}

/// The source's bytes beside the candidate's, joined into words where they are poison together.
pub fn word_pairs(terms: &mut Terms, source: &[Scalar], candidate: &[Scalar]) -> Vec<(Scalar, Term)> {
    let both = source.iter().copied().zip(candidate.iter().copied()).collect_vec();
    let runs = both.chunk_by(|first, second| first.0.poison == second.0.poison).flat_map(|run| run.chunks(4));
    let pair = |word: &[(Scalar, Scalar)]| {
        let (ours, theirs): (Vec<Scalar>, Vec<Scalar>) = word.iter().copied().unzip();
        (join_bytes(terms, &ours), join_bytes(terms, &theirs).bits)
    };
    runs.map(pair).collect()
}
