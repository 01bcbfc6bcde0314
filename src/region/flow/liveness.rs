//! Which slots are read again after a block ends.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Effect, FLAG, Role, Slot};

/// Knows of the flag, and of the slots that a block writes.
pub struct Liveness(FxHashSet<(usize, Slot)>);

impl Liveness {
    /// Walks back from each slot's readers, so the work is the total length of the live ranges.
    pub fn new(effects: &[Effect], blocks: &[Range<usize>], masked: impl Fn(Slot) -> bool) -> Self {
        let mut written = FxHashSet::default();
        let mut exposed: FxHashMap<Slot, Vec<usize>> = FxHashMap::default();
        for (block, range) in blocks.iter().enumerate() {
            for effect in &effects[range.clone()] {
                for &slot in effect.reads.iter().filter(|&&slot| !written.contains(&(block, slot))) {
                    exposed.entry(slot).or_default().push(block);
                }
                written.extend(effect.writes.iter().map(|&slot| (block, slot)));
            }
        }
        let members = effects.iter().filter(|effect| effect.role == Role::Member);
        let wanted: FxHashSet<Slot> = members.flat_map(|effect| effect.writes.iter().copied()).chain([FLAG]).collect();
        let predecessors = predecessors(effects, blocks);
        let (mut live, mut last_visitor) = (FxHashSet::default(), vec![None; blocks.len()]);
        for (slot, mut pending) in exposed.into_iter().filter(|(slot, _)| wanted.contains(slot)) {
            while let Some(block) = pending.pop() {
                for &before in &predecessors[block] {
                    if last_visitor[before].replace(slot) == Some(slot) {
                        continue;
                    }
                    let writes = written.contains(&(before, slot));
                    live.extend((writes || slot == FLAG).then_some((before, slot)));
                    pending.extend((!writes || masked(slot)).then_some(before));
                }
            }
        }
        Liveness(live)
    }

    pub fn is_live_after(&self, block: usize, slot: Slot) -> bool {
        self.0.contains(&(block, slot))
    }
}

fn predecessors(effects: &[Effect], blocks: &[Range<usize>]) -> Vec<Vec<usize>> {
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (block, range) in blocks.iter().enumerate() {
        let (targets, falls_through) = match &effects[range.end - 1].role {
            Role::Jump { targets, falls_through } => (&targets[..], *falls_through),
            _ => (&[][..], true),
        };
        let next = (falls_through && range.end < effects.len()).then_some(&range.end);
        for &target in targets.iter().chain(next) {
            predecessors[blocks.partition_point(|range| range.end <= target)].push(block);
        }
    }
    predecessors
}
