//! Shows that both sides leave the same memory. Proofs trust this.
//!
//! A lane leaves the same memory if it has written the same spots, each last with the same value, and if of any two
//! spots that may be one byte it has written the same one last. Stores from before an event that made memory
//! unknown, in any space, were all compared at that event.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Symbolic;
use super::locate::{Spot, may_overlap};
use super::memory::{Change, Write, choose, extend, word_pairs};
use crate::kernel::Scalar;
use crate::machine::{Followed, garbage};
use crate::term::{Spread, Term};

/// The most pairs of groups of spots whose order is compared.
const MAX_PAIRS: usize = 50_000;

/// Stores, oldest first, each with the lanes in which it counts.
type Pending = Vec<(Term, Write)>;

/// Spots at one root that the same stores write. It has the positions of those stores on each side.
type Group = (usize, [Vec<usize>; 2]);

impl Symbolic {
    /// That the lanes of `when` have written what the source has in the first `length` changes of its history.
    /// With `near`, only the stores that may hit so many bytes at this spot are compared.
    pub(super) fn agree(&mut self, when: Term, length: usize, near: Option<(Spot, usize)>) -> Followed<()> {
        let sides = [(0, length), (1, self.memory.histories[1].len())]
            .map(|(side, length)| self.pending(side, length, when, near));
        let [ours, theirs] = sides.each_ref().map(|pending| {
            let mut parts = Vec::new();
            for (when, Write { spot, bytes, .. }) in pending.iter().rev() {
                extend(&mut parts, spot.root, *when, (spot.offset..).zip(bytes.iter().map(|byte| byte.bits)));
            }
            parts
        });
        if ours == theirs {
            return Ok(());
        }
        let mut spots: BTreeMap<(usize, i64), [Vec<usize>; 2]> = BTreeMap::new();
        for (side, pending) in sides.iter().enumerate() {
            for (position, (_, Write { spot, bytes, .. })) in pending.iter().enumerate() {
                (spot.offset..)
                    .take(bytes.len())
                    .for_each(|offset| spots.entry((spot.root, offset)).or_default()[side].push(position));
            }
        }
        let mut groups: BTreeMap<Group, Vec<i64>> = BTreeMap::new();
        spots.into_iter().for_each(|((root, offset), stores)| groups.entry((root, stores)).or_default().push(offset));
        groups.iter().try_for_each(|((_, stores), offsets)| self.agree_in_values(&sides, stores, offsets))?;
        let may_meet = |[(first, _), (second, _)]: &[(&Group, &Vec<i64>); 2]| {
            first.0 != second.0 && self.memory.roots[first.0].may_meet(&self.memory.roots[second.0])
        };
        let pairs = groups.iter().array_combinations().filter(may_meet).take(MAX_PAIRS + 1).collect_vec();
        if pairs.len() > MAX_PAIRS {
            return Err("the function has too many stores that may meet".into());
        }
        pairs.into_iter().try_for_each(|[first, second]| self.agree_in_order(&sides, [first, second]))
    }

    fn pending(&mut self, side: usize, length: usize, when: Term, near: Option<(Spot, usize)>) -> Pending {
        let (roots, oracle) = (&self.memory.roots, &mut self.oracle);
        let (mut pending, mut open) = (Pending::new(), when);
        for (made, change) in self.memory.histories[side][..length].iter().rev() {
            match change {
                _ if oracle.terms.is_zero(open) => break,
                Change::Unknown { .. } => open = oracle.without(open, *made),
                Change::Write(write)
                    if near.is_none_or(|near| may_overlap(roots, near, (write.spot, write.bytes.len()))) =>
                {
                    let counts = oracle.both(open, *made);
                    pending.extend((!oracle.terms.is_zero(counts)).then(|| (counts, write.clone())));
                }
                Change::Write(_) => {}
            }
        }
        pending.reverse();
        pending
    }

    fn agree_in_values(&mut self, sides: &[Pending; 2], stores: &[Vec<usize>; 2], offsets: &[i64]) -> Followed<()> {
        let terms = &mut self.oracle.terms;
        let [wanted, written] =
            [0, 1].map(|side| terms.any(stores[side].iter().map(|&position| sides[side][position].0)));
        let [old_line, new_line] =
            [0, 1].map(|side| stores[side].last().map_or(0, |&position| sides[side][position].1.line));
        self.require(written, wanted, || format!("the source stores wherever line {new_line} does"))?;
        if stores[0].is_empty() {
            return Ok(());
        }
        // Where the candidate has not written a byte, it has the wrong value unless the source's is left open.
        let is_complete = self.oracle.implies(wanted, written);
        let [source, candidate] = [0, 1].map(|side| {
            let mut value = |&offset: &i64| {
                let stored = stores[side].iter().rev().map(|&position| &sides[side][position]);
                let mut values = stored
                    .map(|(when, write)| {
                        (self.oracle.given(*when, wanted), write.byte(offset).expect("it is in the group"))
                    })
                    .collect_vec();
                let missing = garbage(&mut self.oracle.terms, 8, Spread::PerLane);
                let last = values
                    .pop_if(|_| side == 0 || is_complete)
                    .map_or(Scalar::defined(&mut self.oracle.terms, missing), |(_, oldest)| oldest);
                choose(&mut self.oracle.terms, values, last)
            };
            offsets.iter().map(&mut value).collect_vec()
        });
        let pairs = word_pairs(&mut self.oracle.terms, &source, &candidate);
        let line = self.line;
        self.line = if new_line == 0 { line } else { new_line };
        self.require_same(wanted, &pairs, || format!("what line {old_line} of the source stores is stored"))?;
        self.line = line;
        Ok(())
    }

    fn agree_in_order(&mut self, sides: &[Pending; 2], groups: [(&Group, &Vec<i64>); 2]) -> Followed<()> {
        let (terms, [first, second]) = (&mut self.oracle.terms, groups.map(|((_, stores), _)| stores));
        let [wanted, found] = [0, 1].map(|side| {
            let stores = first[side]
                .iter()
                .map(|&position| (position, true))
                .merge(second[side].iter().map(|&position| (position, false)));
            stores.fold(terms.boolean(false), |is_first_last, (position, is_first)| {
                let now = terms.boolean(is_first);
                terms.ite(sides[side][position].0, now, is_first_last)
            })
        });
        let [one, other] =
            [first, second].map(|stores| terms.any(stores[1].iter().map(|&position| sides[1][position].0)));
        let (both, differs) = (terms.and(one, other), terms.xor(wanted, found));
        let mut same = terms.not(differs);
        // Their order does not matter where the ranges of their addresses are apart.
        let [one, other] =
            groups.map(|((root, _), offsets)| (&self.memory.roots[*root], offsets[0], offsets[offsets.len() - 1]));
        if one.0.space == other.0.space && terms.width(one.0.address) == terms.width(other.0.address) {
            let gap = terms.sub(one.0.address, other.0.address);
            let [shift, span] = [one.2 - other.1, one.2 - one.1 + other.2 - other.1]
                .map(|bytes| terms.constant(bytes as u64, terms.width(gap)));
            let distance = terms.add(gap, shift);
            let is_apart = terms.ult(span, distance);
            same = terms.or(same, is_apart);
        }
        let [one, other] =
            [first, second].map(|stores| stores[1].last().map_or(0, |&position| sides[1][position].1.line));
        self.require(both, same, || {
            format!("lines {one} and {other}, which may store to one place, do so in the source's order")
        })
    }
}
