//! The loops of a function, and an order for its blocks. Proofs trust this.
//!
//! A loop is a header with all the blocks that can get back to it without passing it. The header must dominate them, or
//! the function is refused. In the order, a block comes after every block that can run before it in the same trip.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Outline, Slot};
use crate::error::LineError;
use crate::kernel::Flow;

/// Loops are followed by recursion.
const DEEPEST: usize = 32;

/// In a list of items, each comes after all that lead to it, but for the way back to a loop's header.
#[derive(Clone, Copy, Debug)]
pub enum Item {
    Block(usize),
    /// An index into [`Nest::loops`].
    Loop(usize),
}

#[derive(Clone, Debug)]
pub struct Loop {
    /// The only block that can be entered from outside. It is the first item of the body.
    pub header: usize,
    pub body: Vec<Item>,
    /// Those of inner loops too.
    pub blocks: BTreeSet<usize>,
    /// The blocks outside that it leads to.
    pub exits: Vec<usize>,
    /// The slots that it may write.
    pub writes: Vec<Slot>,
}

#[derive(Clone, Debug, Default)]
pub struct Nest {
    /// The blocks that can be reached.
    pub items: Vec<Item>,
    /// An outer loop comes before its inner ones.
    pub loops: Vec<Loop>,
    pub depth: usize,
}

impl Nest {
    pub fn of(outline: &Outline) -> Result<Nest, LineError> {
        let blocks = &outline.blocks;
        let flow = Flow::new(&blocks.iter().map(|block| &block.successors[..]).collect_vec());
        let mut position = vec![usize::MAX; blocks.len()];
        flow.order.iter().enumerate().for_each(|(index, &block)| position[block] = index);
        let mut nest = Nest::default();
        for &header in &flow.order {
            let before = flow.predecessors[header].iter().copied();
            let mut pending = before.filter(|&from| position[from] >= position[header]).collect_vec();
            if header == 0 && !pending.is_empty() || pending.iter().any(|&from| !flow.dominates(header, from)) {
                return Err(LineError::new(blocks[header].line, "a loop with several entries is not modelled"));
            }
            if pending.is_empty() {
                continue;
            }
            let mut members = BTreeSet::from([header]);
            while let Some(block) = pending.pop() {
                pending.extend(members.insert(block).then_some(&flow.predecessors[block]).into_iter().flatten());
            }
            let next = members.iter().flat_map(|&block| &blocks[block].successors).copied();
            let exits = next.filter(|block| !members.contains(block)).unique().collect();
            let writes = members.iter().flat_map(|&block| &blocks[block].writes).copied().sorted().dedup().collect();
            nest.depth = nest.depth.max(1 + nest.loops.iter().filter(|outer| outer.blocks.contains(&header)).count());
            if nest.depth > DEEPEST {
                return Err(LineError::new(blocks[header].line, format!("loops are nested over {DEEPEST} deep")));
            }
            nest.loops.push(Loop { header, body: Vec::new(), blocks: members, exits, writes });
        }
        for &block in &flow.order {
            let mut around = nest.loops.iter().positions(|each| each.blocks.contains(&block)).rev();
            let (inner, outer) = (around.next(), around.next());
            nest.items_of(inner).push(Item::Block(block));
            if let Some(own) = inner.filter(|&own| nest.loops[own].header == block) {
                nest.items_of(outer).push(Item::Loop(own));
            }
        }
        Ok(nest)
    }

    fn items_of(&mut self, owner: Option<usize>) -> &mut Vec<Item> {
        match owner {
            Some(index) => &mut self.loops[index].body,
            None => &mut self.items,
        }
    }
}

impl Outline {
    /// For each block, the slots that may be read from there on before they are written.
    pub fn live_slots(&self) -> Vec<BTreeSet<Slot>> {
        let mut live = self.blocks.iter().map(|block| BTreeSet::from_iter(block.reads.iter().copied())).collect_vec();
        let written = self.blocks.iter().map(|block| BTreeSet::from_iter(&block.writes)).collect_vec();
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (index, block) in self.blocks.iter().enumerate().rev() {
                let after = block.successors.iter().flat_map(|&next| &live[next]);
                for slot in after.filter(|slot| !written[index].contains(slot)).copied().collect_vec() {
                    has_grown |= live[index].insert(slot);
                }
            }
        }
        live
    }
}

impl super::Block {
    /// Notes an instruction that reads these slots, and then writes those.
    pub fn note(&mut self, reads: impl IntoIterator<Item = Slot>, writes: impl IntoIterator<Item = Slot>) {
        for slot in reads {
            if self.writes.binary_search(&slot).is_err() {
                self.reads.push(slot);
            }
        }
        for slot in writes {
            if let Err(place) = self.writes.binary_search(&slot) {
                self.writes.insert(place, slot);
            }
        }
    }
}
