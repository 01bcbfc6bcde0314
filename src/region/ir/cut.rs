//! Groups a block's instructions so that each group could run at one point: after all its inputs
//! are there, and before any of its results is used.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::context::{Context, is_debug};
use crate::llvm::{Binary, Instruction, Operation, ValueId};

/// The most instructions in a group.
const WINDOW: usize = 128;
/// The same for long sums of products, which gain little in pieces and are quick to solve.
const PRODUCT_WINDOW: usize = 1024;
const INSTRUCTIONS_PER_PRODUCT: usize = 10;

/// All numbers are positions in the block. A point is just before the instruction there.
#[derive(Clone, Debug)]
pub struct Group {
    pub block: usize,
    pub members: Vec<usize>,
    /// The first and the last point where it could run.
    earliest: usize,
    latest: usize,
    products: usize,
    has_wave_operation: bool,
}

impl Group {
    /// The point where a replacement runs.
    pub fn point(&self) -> usize {
        self.members.iter().copied().max().unwrap_or(0).min(self.latest)
    }
}

struct Cutter<'a> {
    context: &'a Context<'a>,
    block: usize,
    /// The groups that can still grow, by the position of one of their members.
    open: FxHashMap<usize, Group>,
    owners: FxHashMap<ValueId, usize>,
    closed: Vec<Group>,
    /// For a value of a closed group, the point where that runs.
    delays: FxHashMap<ValueId, usize>,
    /// The point after the last instruction that may have changed which lanes are active.
    since_barrier: usize,
}

pub fn cut(context: &Context, block: usize) -> Vec<Group> {
    let (open, owners, closed, delays) = Default::default();
    let mut cutter = Cutter { context, block, open, owners, closed, delays, since_barrier: 0 };
    for (position, instruction) in context.function.blocks[block].instructions.iter().enumerate() {
        let extends_input = instruction.result.is_some_and(|result| context.extension_of_input(result).is_some());
        if context.is_member(instruction) && !extends_input {
            cutter.add(position, instruction);
        } else if !is_debug(instruction) {
            cutter.pass(position, instruction);
        }
    }
    cutter.open.keys().copied().sorted().for_each(|key| cutter.close(key));
    cutter.closed
}

impl Cutter<'_> {
    fn groups_read_by(&self, instruction: &Instruction) -> Vec<usize> {
        instruction.uses.iter().filter_map(|value| self.owners.get(value).copied()).unique().collect()
    }

    /// Notes an instruction that stays where it is.
    fn pass(&mut self, position: usize, instruction: &Instruction) {
        let read = self.groups_read_by(instruction);
        let is_barrier = may_change_active_lanes(instruction);
        if is_barrier {
            self.since_barrier = position + 1;
            let waves = self.open.iter().filter(|(_, group)| group.has_wave_operation).map(|(&key, _)| key);
            waves.sorted().for_each(|key| self.close(key));
        }
        for key in read {
            self.open.entry(key).and_modify(|group| group.latest = group.latest.min(position));
        }
    }

    /// Joins the groups that `instruction` reads, closing those that cannot be joined.
    fn add(&mut self, position: usize, instruction: &Instruction) {
        loop {
            let keys = self.groups_read_by(instruction);
            let alone = self.alone(position, instruction);
            let groups = || keys.iter().map(|key| &self.open[key]).chain([&alone]);
            let earliest = groups().map(|group| group.earliest).max().unwrap_or(0);
            let size: usize = groups().map(|group| group.members.len()).sum();
            let products: usize = groups().map(|group| group.products).sum();
            let fits = size <= (products * INSTRUCTIONS_PER_PRODUCT).clamp(WINDOW, PRODUCT_WINDOW)
                || matches!(instruction.operation, Operation::ExtractValue(_));
            let too_early = keys.iter().find(|key| self.open[key].latest < earliest);
            let largest = keys.iter().max_by_key(|key| self.open[key].members.len());
            match too_early.or(largest.filter(|_| !fits)) {
                Some(&key) => self.close(key),
                None => return self.join(alone, largest.copied().unwrap_or(position), &keys),
            }
        }
    }

    fn alone(&self, position: usize, instruction: &Instruction) -> Group {
        let has_wave_operation = instruction.is_wave_operation();
        let inputs = instruction.uses.iter().filter(|value| !self.owners.contains_key(value));
        let earliest = inputs.map(|&value| self.ready(value)).chain(has_wave_operation.then_some(self.since_barrier));
        Group {
            block: self.block,
            members: vec![position],
            earliest: earliest.max().unwrap_or(0),
            latest: usize::MAX,
            products: usize::from(instruction.operation == Operation::Binary(Binary::Mul)),
            has_wave_operation,
        }
    }

    /// The first point where an input is there, whether or not its own group is replaced.
    fn ready(&self, value: ValueId) -> usize {
        let narrow = self.context.extension_of_input(value).and_then(|extension| extension.uses.first());
        let value = self.context.original(narrow.copied().unwrap_or(value));
        let place = self.context.place(value).filter(|&(block, _)| block == self.block);
        place.map_or(0, |(_, position)| position + 1).max(self.delays.get(&value).copied().unwrap_or(0))
    }

    /// Puts `alone` and the groups of `keys` under `key`, which is the largest of them or new.
    fn join(&mut self, alone: Group, key: usize, keys: &[usize]) {
        let mut parts =
            keys.iter().filter(|&&other| other != key).filter_map(|other| self.open.remove(other)).collect_vec();
        let empty = Group { members: Vec::new(), products: 0, ..alone };
        parts.push(alone);
        for part in parts {
            self.owners.extend(self.values(&part).into_iter().map(|value| (value, key)));
            let group = self.open.entry(key).or_insert_with(|| empty.clone());
            group.members.extend(part.members);
            group.earliest = group.earliest.max(part.earliest);
            group.latest = group.latest.min(part.latest);
            group.products += part.products;
            group.has_wave_operation |= part.has_wave_operation;
        }
    }

    fn close(&mut self, key: usize) {
        let Some(mut group) = self.open.remove(&key) else { return };
        let point = group.point();
        for value in self.values(&group) {
            self.owners.remove(&value);
            self.delays.insert(value, point);
        }
        group.members.sort_unstable();
        self.closed.push(group);
    }

    fn values(&self, group: &Group) -> Vec<ValueId> {
        let instructions = &self.context.function.blocks[self.block].instructions;
        group.members.iter().filter_map(|&member| instructions[member].result).collect()
    }
}

/// Any call that is not understood may, such as one that kills lanes.
fn may_change_active_lanes(instruction: &Instruction) -> bool {
    instruction.opcode == "call" && matches!(instruction.operation, Operation::Unmodelled(_) | Operation::Assembly(_))
}
