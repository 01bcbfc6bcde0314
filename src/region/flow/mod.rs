//! Regions of assembly, found from what each statement reads and writes. PTX and GCN share this.
//!
//! A region is a set of statements in one block that could all stand, in their order, at one
//! place. That stays true whichever other regions are moved to theirs.

mod grouping;
mod liveness;

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use liveness::Liveness;

/// A register, or a part of one that can be live alone.
pub type Slot = usize;

/// A flag that every replacement may overwrite. It is never an input or an output of a region.
pub const FLAG: Slot = 0;

/// What a statement does. A write that may not happen, or not in full, is a read too.
#[derive(Clone, Debug, Default)]
pub struct Effect {
    pub reads: Vec<Slot>,
    pub writes: Vec<Slot>,
    pub role: Role,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// It may be part of a region.
    Member,
    /// It stays, but members that do not depend on it may pass it.
    #[default]
    Fixed,
    /// Nothing passes it.
    Barrier,
    Label,
    /// It goes on at one of these statements or, if it may fall through, at the next.
    Jump {
        targets: Vec<usize>,
        falls_through: bool,
    },
}

/// A value that a region takes from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    pub slot: Slot,
    /// The statement that wrote it, if that is in the same block.
    pub writer: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    /// Statements, in order.
    pub members: Vec<usize>,
    /// The member at whose place they could all stand.
    pub anchor: usize,
    pub inputs: Vec<Input>,
    /// The slots whose last value here is read elsewhere.
    pub outputs: Vec<Slot>,
}

/// The regions of a function, in the order of their first statements. One that reaches `window`
/// statements is ended, and another begins. A write to a `masked` slot hides its older value only
/// until the block ends, as other lanes may be active after that.
pub fn cuts(effects: &[Effect], window: usize, masked: impl Fn(Slot) -> bool) -> Vec<Cut> {
    let blocks = blocks(effects);
    let liveness = Liveness::new(effects, &blocks, masked);
    let of_block = |(number, range): (usize, &Range<usize>)| {
        Block::new(effects, range.clone(), |slot| liveness.is_live_after(number, slot)).cuts(window)
    };
    blocks.iter().enumerate().flat_map(of_block).collect()
}

fn blocks(effects: &[Effect]) -> Vec<Range<usize>> {
    let targets = effects.iter().flat_map(|effect| match &effect.role {
        Role::Jump { targets, .. } => &targets[..],
        _ => &[],
    });
    // A label that nothing jumps to, as those of debug information, divides nothing.
    let targets: FxHashSet<usize> = targets.copied().chain([effects.len().saturating_sub(1)]).collect();
    let starts_block = |&index: &usize| {
        (effects[index].role == Role::Label && targets.contains(&index))
            || matches!(effects[index - 1].role, Role::Barrier | Role::Jump { .. })
    };
    let starts = std::iter::once(0).chain((1..effects.len()).filter(starts_block));
    starts.chain([effects.len()]).tuple_windows().map(|(start, end)| start..end).filter(|it| !it.is_empty()).collect()
}

/// One block's dependences. Statements are numbered from its start.
struct Block<'a> {
    start: usize,
    effects: &'a [Effect],
    /// For each statement, those that it must follow.
    follows: Vec<Vec<usize>>,
    /// For each statement, what it reads.
    sources: Vec<Vec<Input>>,
    /// For each statement, who reads what it writes. `None` is a later block.
    readers: Vec<Vec<(Slot, Option<usize>)>>,
    /// For each statement, whether the flag is live after it, and if so who wrote it.
    live_flag: Vec<Option<Input>>,
}

impl<'a> Block<'a> {
    fn new(effects: &'a [Effect], range: Range<usize>, is_live_after: impl Fn(Slot) -> bool) -> Self {
        let (start, effects) = (range.start, &effects[range]);
        let (mut follows, mut sources, mut readers) = (Vec::new(), Vec::new(), vec![Vec::new(); effects.len()]);
        let mut writers: FxHashMap<Slot, usize> = FxHashMap::default();
        let mut read_by: FxHashMap<Slot, Vec<usize>> = FxHashMap::default();
        let mut live_flag = Vec::new();
        for (index, effect) in effects.iter().enumerate() {
            let read = effect.reads.iter().map(|&slot| Input { slot, writer: writers.get(&slot).copied() });
            let (read, mut earlier) = (read.collect_vec(), Vec::new());
            for &Input { slot, writer } in &read {
                writer.into_iter().for_each(|writer| readers[writer].push((slot, Some(index))));
                earlier.extend(writer);
                read_by.entry(slot).or_default().push(index);
            }
            for &slot in &effect.writes {
                let users = writers.insert(slot, index).into_iter().chain(read_by.remove(&slot).unwrap_or_default());
                // Carry chains may pass each other whole, which `cut` sees to.
                earlier.extend(users.filter(|&user| slot != FLAG && user != index));
            }
            live_flag.push(Some(Input { slot: FLAG, writer: writers.get(&FLAG).copied() }));
            follows.push(earlier);
            sources.push(read);
        }
        for (&slot, &writer) in writers.iter().sorted().filter(|&(&slot, _)| is_live_after(slot)) {
            readers[writer].push((slot, None));
        }
        let mut is_live = is_live_after(FLAG);
        for (flag, effect) in live_flag.iter_mut().zip(effects).rev() {
            flag.take_if(|_| !is_live);
            is_live = effect.reads.contains(&FLAG) || is_live && !effect.writes.contains(&FLAG);
        }
        Block { start, effects, follows, sources, readers, live_flag }
    }

    fn cuts(&self, window: usize) -> Vec<Cut> {
        let groups = grouping::groups(self.effects, &self.follows, window);
        groups.into_iter().filter_map(|(members, anchor)| self.cut(&members, anchor)).collect()
    }

    fn cut(&self, members: &[usize], anchor: usize) -> Option<Cut> {
        let inside: FxHashSet<usize> = members.iter().copied().collect();
        let is_outside = |statement: Option<usize>| statement.is_none_or(|statement| !inside.contains(&statement));
        let read = members.iter().flat_map(|&member| &self.sources[member]);
        let inputs = read.filter(|input| is_outside(input.writer)).unique_by(|input| input.slot);
        let inputs = inputs.map(|input| Input { writer: input.writer.map(|writer| self.start + writer), ..*input });
        let written = members.iter().flat_map(|&member| &self.readers[member]);
        let outputs = written.filter(|(_, reader)| is_outside(*reader)).map(|&(slot, _)| slot).unique();
        let cut = Cut {
            members: members.iter().map(|member| self.start + member).collect(),
            anchor: self.start + anchor,
            inputs: inputs.collect(),
            outputs: outputs.collect(),
        };
        let breaks_chain = self.live_flag[anchor].is_some_and(|flag| is_outside(flag.writer))
            || cut.inputs.iter().any(|input| input.slot == FLAG)
            || cut.outputs.contains(&FLAG);
        (!breaks_chain && !cut.outputs.is_empty()).then_some(cut)
    }
}

#[cfg(test)]
mod tests;
