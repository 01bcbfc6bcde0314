//! What a kernel shows about each of its values. Proofs trust this.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::uniformity::Uniformity;
use super::{Action, BlockId, Flow, Kernel, Outcome, Reach, Scalar, Side, Step, StepId, ValueId};
use crate::target::Type;
use crate::term::{Bound, Bounds, Op, Spread, Term};

/// How often the bound on a phi may grow before it is given up.
const MAX_WIDENINGS: u8 = 4;
/// The most assumptions that are offered for one place.
const MAX_ASSUMPTIONS: usize = 64;

/// Where each value is defined and used.
pub struct Definitions {
    pub flow: Flow,
    pub block_of: Vec<BlockId>,
    pub definition: Vec<Option<StepId>>,
    /// The steps that read each value, once for each time that they do.
    pub readers: Vec<Vec<StepId>>,
}

pub struct Analysis<'k> {
    pub kernel: &'k Kernel,
    pub links: Definitions,
    uniformity: Uniformity,
    /// For integers that were reached.
    bounds: Vec<Option<Bound>>,
    /// For each value, the first that is known to equal it. They differ where an event repeats an earlier one.
    pub originals: Vec<ValueId>,
    assumptions: Vec<Vec<StepId>>,
}

impl Kernel {
    pub fn definitions(&self) -> Definitions {
        let flow = Flow::new(&self.blocks.iter().map(|block| &block.successors[..]).collect_vec());
        let block_of = self.blocks.iter().enumerate().flat_map(|(id, block)| block.steps.clone().map(move |_| id));
        let (mut definition, mut readers) = (vec![None; self.values.len()], vec![Vec::new(); self.values.len()]);
        for (id, step) in self.steps.iter().enumerate() {
            step.results.iter().for_each(|result| definition[result.0] = Some(id));
            step.uses.iter().for_each(|value| readers[value.0].push(id));
        }
        Definitions { flow, block_of: block_of.collect(), definition, readers }
    }
}

impl Definitions {
    /// The steps that can be reached, each after all that dominate it.
    pub fn steps<'a>(&'a self, kernel: &'a Kernel) -> impl Iterator<Item = (StepId, &'a Step)> {
        self.flow.order.iter().flat_map(|&block| kernel.blocks[block].steps.clone()).map(|id| (id, &kernel.steps[id]))
    }

    /// The uses of a step, each with the block that it is read in. Ways that nothing takes are left out.
    pub fn reads<'a>(&'a self, id: StepId, step: &'a Step) -> impl Iterator<Item = (ValueId, BlockId)> {
        let block =
            move |index: usize| if let Action::Phi(from) = &step.action { from[index] } else { self.block_of[id] };
        let reads = step.uses.iter().enumerate().map(move |(index, &value)| (value, block(index)));
        reads.filter(|&(_, block)| self.flow.is_reachable(block))
    }

    /// A step that reads a value before it is sure to be defined, and that value.
    pub fn early_use(&self, kernel: &Kernel) -> Option<(StepId, ValueId)> {
        self.steps(kernel).find_map(|(id, step)| {
            let is_ready = |&(value, block): &(ValueId, BlockId)| {
                self.definition[value.0].is_some_and(|defined| match self.block_of[defined] {
                    own if own == block => defined < id || matches!(step.action, Action::Phi(_)),
                    own => self.flow.dominates(own, block),
                })
            };
            self.reads(id, step).find(|read| !is_ready(read)).map(|(value, _)| (id, value))
        })
    }
}

impl<'k> Analysis<'k> {
    pub fn new(kernel: &'k Kernel) -> Self {
        let links = kernel.definitions();
        let (uniformity, bounds) = (Uniformity::new(kernel, &links, Side::Source), bounds(kernel, &links));
        let is_assumption = |id: &StepId| matches!(kernel.steps[*id].action, Action::Assume);
        let assumptions = kernel.blocks.iter().map(|block| block.steps.clone().filter(is_assumption).collect());
        Analysis { kernel, links, uniformity, bounds, originals: originals(kernel), assumptions: assumptions.collect() }
    }

    pub fn definition(&self, value: ValueId) -> Option<(StepId, &'k Step)> {
        self.links.definition[value.0].map(|id| (id, &self.kernel.steps[id]))
    }

    /// Whether all lanes that read the value in this block get the same.
    pub fn is_uniform(&self, value: ValueId, block: BlockId) -> bool {
        let by_file = self.kernel.values[value.0].spread.map(|spread| spread == Spread::Uniform);
        by_file.unwrap_or_else(|| self.uniformity.holds(&self.links, value, block))
    }

    /// What an integer is within unless it is poison, if that says anything. Above one word, only
    /// whole words count: finer bounds there seldom save code, and make it far harder to prove.
    pub fn bound(&self, value: ValueId) -> Option<Bound> {
        let (width, known) = (self.kernel.values[value.0].ty.as_ref()?.bits(), self.bounds[value.0].as_ref()?);
        let bound = match known.max.bits() as u32 {
            ..=32 => known.clone(),
            bits => Bound::any(bits.next_multiple_of(32).min(width)),
        };
        (bound != Bound::any(width)).then_some(bound)
    }

    /// The nearest assumptions that every path has passed when it is about to run this step of `block`.
    pub fn assumptions_before(&self, block: BlockId, step: StepId) -> impl Iterator<Item = StepId> {
        let own = &self.assumptions[block][..self.assumptions[block].partition_point(|&id| id < step)];
        let above = std::iter::successors(self.links.flow.dominator[block], |&block| self.links.flow.dominator[block]);
        let earlier = above.flat_map(|block| self.assumptions[block].iter().rev());
        own.iter().rev().chain(earlier).take(MAX_ASSUMPTIONS).copied()
    }
}

/// Bounds only grow, from nothing, until each step's hold for those of its operands.
fn bounds(kernel: &Kernel, links: &Definitions) -> Vec<Option<Bound>> {
    let (mut bounds, mut widenings) = (vec![None::<Bound>; kernel.values.len()], vec![0; kernel.values.len()]);
    let mut is_stale = vec![true; kernel.steps.len()];
    loop {
        let mut is_settled = true;
        for (id, step) in links.steps(kernel) {
            if !std::mem::take(&mut is_stale[id]) {
                continue;
            }
            for (index, &result) in step.results.iter().enumerate() {
                let Some(Type::Int(width)) = kernel.values[result.0].ty else { continue };
                let found = match &step.action {
                    Action::Phi(_) => {
                        let of_use = |(value, _): (ValueId, _)| match kernel.values[value.0].ty {
                            Some(Type::Int(_)) => bounds[value.0].clone(),
                            _ => Some(Bound::any(width)),
                        };
                        links.reads(id, step).filter_map(of_use).reduce(|one, other| one.either(&other))
                    }
                    Action::Given(Outcome { bound, .. }) => bound.clone(),
                    Action::Event(event) => event.outcome.bound.clone(),
                    _ => computed_bound(kernel, step, index, &bounds),
                };
                let found = found.unwrap_or_else(|| Bound::any(width));
                let grown = bounds[result.0].as_ref().map_or(found.clone(), |known| known.either(&found));
                if bounds[result.0].as_ref() != Some(&grown) {
                    widenings[result.0] += u8::from(matches!(step.action, Action::Phi(_)));
                    bounds[result.0] =
                        Some(if widenings[result.0] > MAX_WIDENINGS { Bound::any(width) } else { grown });
                    links.readers[result.0].iter().for_each(|&reader| is_stale[reader] = true);
                    is_settled = false;
                }
            }
        }
        if is_settled {
            return bounds;
        }
    }
}

/// A bound on an operand says nothing of the bits of poison, so it counts only if that poisons the result,
/// or does so wherever a select picks it.
fn computed_bound(kernel: &Kernel, step: &Step, result: usize, known: &[Option<Bound>]) -> Option<Bound> {
    let (meaning, mut bounds) = (step.meaning()?, Bounds::default());
    let [scalar] = meaning.results[result][..] else { return None };
    let terms = &kernel.terms;
    let is_picked = |operand: Scalar| {
        let picks = |select: Term, arm: usize, term: Term| {
            let node = terms.node(select);
            (node.op == Op::Ite && node.args[arm] == term && node.args[3 - arm] != term).then(|| node.args[0])
        };
        let causes = terms.disjuncts(scalar.poison);
        [1, 2].into_iter().any(|arm| {
            let condition = picks(scalar.bits, arm, operand.bits);
            condition.is_some() && causes.iter().any(|&cause| picks(cause, arm, operand.poison) == condition)
        })
    };
    for (operand, value) in meaning.operands.iter().zip(&step.uses) {
        let (&[operand], Some(bound)) = (&operand[..], &known[value.0]) else { continue };
        if terms.is_implied(operand.poison, scalar.poison) || is_picked(operand) {
            bounds.assume(operand.bits, bound.clone());
        }
    }
    Some(bounds.of(&kernel.terms, scalar.bits))
}

/// Unrolling leaves addresses and loads that only llc merges, and each would be an input of its own.
fn originals(kernel: &Kernel) -> Vec<ValueId> {
    let mut originals = (0..kernel.values.len()).map(ValueId).collect_vec();
    for block in &kernel.blocks {
        let (mut seen, mut writes) = (FxHashMap::default(), 0);
        for step in &kernel.steps[block.steps.clone()] {
            match step.reach() {
                Some(reach @ (Reach::Operands | Reach::Load)) => {
                    let uses = step.uses.iter().map(|value| originals[value.0]).collect_vec();
                    let first =
                        *seen.entry((&step.text, uses, (reach == Reach::Load).then_some(writes))).or_insert(step);
                    for (again, &first) in step.results.iter().zip(&first.results) {
                        if kernel.values[again.0].ty == kernel.values[first.0].ty {
                            originals[again.0] = first;
                        }
                    }
                }
                Some(reach) if reach >= Reach::Memory => writes += 1,
                _ => {}
            }
        }
    }
    originals
}
