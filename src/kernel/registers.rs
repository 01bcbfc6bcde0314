//! Turns code on registers into SSA form. PTX and GCN share this, and proofs trust it.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Action, Block, BlockId, Flow, Kernel, Outcome, Step, StepId, Value, ValueId};

/// A register, or a word of one, by its position in [`RegisterCode::slots`].
pub type Slot = usize;

/// A step whose uses and results are still slots. A write that may not happen is a read too.
pub struct SlotStep {
    pub step: Step,
    pub reads: Vec<Slot>,
    pub writes: Vec<Slot>,
    pub exit: Option<Exit>,
}

/// A step goes on at one of these labels or, if it may fall through, at the next step.
pub struct Exit {
    pub labels: Vec<usize>,
    pub falls_through: bool,
}

#[derive(Default)]
pub struct RegisterCode {
    /// What each is, and a text that tells it from all others.
    pub slots: Vec<(Value, String)>,
    /// The last one leaves the function.
    pub steps: Vec<SlotStep>,
    /// The step that each label stands before.
    pub labels: Vec<usize>,
    /// Whether a write must stay after the earlier uses of its slot.
    pub keeps_registers: bool,
}

impl RegisterCode {
    /// Fills in the values, steps and blocks of `kernel`. Steps that lifting made up go if nothing needs them.
    pub fn lift(self, mut kernel: Kernel) -> Kernel {
        let (ranges, successors) = self.blocks();
        let flow = Flow::new(&successors.iter().map(Vec::as_slice).collect_vec());
        let mut builder = Builder {
            blocks: vec![Vec::new(); ranges.len()],
            latest: vec![FxHashMap::default(); ranges.len()],
            is_written: vec![false; self.slots.len()],
            phis: self.phis(&ranges, &flow),
            kernel: &mut kernel,
            flow: &flow,
            slots: &self.slots,
        };
        let mut steps = self.steps.into_iter();
        let mut code = ranges.iter().map(|range| steps.by_ref().take(range.len()).collect_vec()).collect_vec();
        let unreachable = (0..ranges.len()).filter(|&block| !flow.is_reachable(block));
        for block in flow.order.iter().copied().chain(unreachable) {
            builder.rename(block, std::mem::take(&mut code[block]));
        }
        builder.complete_phis();
        let blocks = builder.blocks;
        finish(kernel, blocks, successors, self.keeps_registers)
    }

    /// The first block is empty, so that nothing leads back to it.
    fn blocks(&self) -> (Vec<std::ops::Range<usize>>, Vec<Vec<BlockId>>) {
        let exits = self.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.exit.as_ref()?)));
        let starts =
            exits.flat_map(|(index, exit)| exit.labels.iter().map(|&label| self.labels[label]).chain([index + 1]));
        let starts = starts.chain([0, self.steps.len()]).collect::<BTreeSet<usize>>();
        let ranges = std::iter::once(0..0).chain(starts.iter().tuple_windows().map(|(&start, &end)| start..end));
        let ranges = ranges.collect_vec();
        let block_at = |step: usize| ranges.partition_point(|range| range.end <= step);
        let successors = ranges.iter().enumerate().map(|(block, range)| {
            let exit = self.steps[range.clone()].last().and_then(|last| last.exit.as_ref());
            let next = (exit.is_none_or(|exit| exit.falls_through) && block + 1 < ranges.len()).then_some(block + 1);
            let labels = exit.iter().flat_map(|exit| &exit.labels);
            labels.map(|&label| block_at(self.labels[label])).chain(next).collect()
        });
        let successors = successors.collect();
        (ranges, successors)
    }

    /// For each block, the slots that may have several values when it starts.
    fn phis(&self, ranges: &[std::ops::Range<usize>], flow: &Flow) -> Vec<Vec<Slot>> {
        let (mut writers, mut crosses) = (vec![Vec::new(); self.slots.len()], vec![false; self.slots.len()]);
        for (block, range) in ranges.iter().enumerate() {
            for step in &self.steps[range.clone()] {
                step.reads.iter().for_each(|&slot| crosses[slot] |= writers[slot].last() != Some(&block));
                step.writes.iter().for_each(|&slot| writers[slot].push(block));
            }
        }
        let (frontiers, mut phis) = (flow.frontiers(), vec![Vec::new(); ranges.len()]);
        for (slot, mut pending) in writers.into_iter().enumerate().filter(|&(slot, _)| crosses[slot]) {
            pending.dedup();
            while let Some(block) = pending.pop() {
                for &join in &frontiers[block] {
                    if phis[join].last() != Some(&slot) {
                        phis[join].push(slot);
                        pending.push(join);
                    }
                }
            }
        }
        phis
    }
}

struct Builder<'a> {
    kernel: &'a mut Kernel,
    flow: &'a Flow,
    slots: &'a [(Value, String)],
    phis: Vec<Vec<Slot>>,
    /// Each step with the values that it overwrites.
    blocks: Vec<Vec<(Step, Vec<ValueId>)>>,
    /// The last value that each block has given to a slot so far.
    latest: Vec<FxHashMap<Slot, ValueId>>,
    /// Most slots are written once. Looking for an earlier value of each would take quadratic time.
    is_written: Vec<bool>,
}

impl Builder<'_> {
    fn write(&mut self, block: BlockId, slot: Slot) -> ValueId {
        self.kernel.values.push(self.slots[slot].0.clone());
        let value = ValueId(self.kernel.values.len() - 1);
        self.latest[block].insert(slot, value);
        self.is_written[slot] = true;
        value
    }

    fn read(&mut self, block: BlockId, slot: Slot) -> ValueId {
        let upwards =
            std::iter::successors(self.is_written[slot].then_some(block), |&block| self.flow.dominator[block]);
        let value = upwards.chain([0]).find_map(|block| self.latest[block].get(&slot).copied()).unwrap_or_else(|| {
            let (value, step) =
                (self.write(0, slot), Step::new(0, &self.slots[slot].1, Action::Given(Outcome::default())));
            self.blocks[0].push((Step { results: vec![value], ..step }, Vec::new()));
            value
        });
        self.latest[block].insert(slot, value);
        value
    }

    fn rename(&mut self, block: BlockId, code: Vec<SlotStep>) {
        let line = code.first().map_or(0, |first| first.step.line);
        for slot in self.phis[block].clone() {
            let phi = Step::new(line, &self.slots[slot].1, Action::Phi(self.flow.predecessors[block].clone()));
            let results = vec![self.write(block, slot)];
            self.blocks[block].push((Step { results, ..phi }, Vec::new()));
        }
        for SlotStep { step, reads, writes, .. } in code {
            let uses = reads.iter().map(|&slot| self.read(block, slot)).collect();
            let overwritten = writes.iter().map(|&slot| self.read(block, slot)).collect();
            let results = writes.iter().map(|&slot| self.write(block, slot)).collect();
            self.blocks[block].push((Step { uses, results, ..step }, overwritten));
        }
    }

    fn complete_phis(&mut self) {
        for (block, slots) in std::mem::take(&mut self.phis).into_iter().enumerate() {
            for (position, slot) in slots.into_iter().enumerate() {
                let uses = self.flow.predecessors[block].iter().map(|&from| self.read(from, slot)).collect();
                self.blocks[block][position].0.uses = uses;
            }
        }
    }
}

fn finish(
    mut kernel: Kernel,
    blocks: Vec<Vec<(Step, Vec<ValueId>)>>,
    successors: Vec<Vec<BlockId>>,
    keeps: bool,
) -> Kernel {
    let steps = || blocks.iter().flatten().map(|(step, _)| step);
    let definitions: FxHashMap<ValueId, &Step> =
        steps().flat_map(|step| step.results.iter().map(move |&result| (result, step))).collect();
    let stays = |step: &Step| step.origin.is_some() || step.results.is_empty();
    let mut pending = steps().filter(|step| stays(step)).flat_map(|step| &step.uses).collect_vec();
    let mut needed = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if needed.insert(*value) {
            pending.extend(&definitions[value].uses);
        }
    }
    for (steps, successors) in blocks.into_iter().zip(successors) {
        let (start, mut mentions) = (kernel.steps.len(), FxHashMap::<ValueId, Vec<StepId>>::default());
        for (mut step, overwritten) in steps {
            if !stays(&step) && !step.results.iter().any(|result| needed.contains(result)) {
                continue;
            }
            if keeps && !matches!(step.action, Action::Phi(_)) {
                step.follows = overwritten.iter().filter_map(|old| mentions.remove(old)).flatten().collect();
                let own = step.uses.iter().chain(&step.results);
                own.for_each(|&value| mentions.entry(value).or_default().push(kernel.steps.len()));
            }
            kernel.steps.push(step);
        }
        kernel.blocks.push(Block { steps: start..kernel.steps.len(), successors });
    }
    kernel
}
