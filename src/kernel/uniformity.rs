//! Which values all active lanes agree on. Proofs trust this.
//!
//! Every value is taken to be uniform until something shows otherwise. A branch that lanes may take
//! differently spoils the phis where its ways meet. If lanes can come back to it before they all
//! meet again, they may be in different trips of a loop, and a value from there is uniform only in
//! its own block. As in LLVM, lanes meet again in the first block that all ways pass.

use rustc_hash::FxHashSet;

use super::analysis::Definitions;
use super::{Action, Agreement, BlockId, Kernel, Meaning, Side, Step, StepId, ValueId};
use crate::term::{Op, Term, Terms};

pub struct Uniformity {
    varies: Vec<bool>,
    /// Blocks whose phis get their values by several ways at once.
    is_join: Vec<bool>,
    /// Blocks that lanes may leave for the last time in different trips.
    is_staggered: Vec<bool>,
    side: Side,
}

impl Uniformity {
    pub fn new(kernel: &Kernel, links: &Definitions, side: Side) -> Self {
        let [is_join, is_staggered, mut splits] = [(); 3].map(|()| vec![false; kernel.blocks.len()]);
        let mut known = Uniformity { varies: vec![false; kernel.values.len()], is_join, is_staggered, side };
        loop {
            let mut is_settled = true;
            for (id, step) in links.steps(kernel) {
                for (index, result) in step.results.iter().enumerate() {
                    if !known.varies[result.0] && !known.gives_uniform(kernel, links, id, index) {
                        (known.varies[result.0], is_settled) = (true, false);
                    }
                }
            }
            for &block in &links.flow.order {
                let last = kernel.steps[kernel.blocks[block].steps.clone()].last();
                let agrees = |branch: &Step| branch.uses.iter().all(|&value| known.holds(links, value, block));
                if !splits[block] && kernel.blocks[block].successors.len() > 1 && !last.is_some_and(agrees) {
                    (splits[block], is_settled) = (true, false);
                    known.split_at(kernel, links, block);
                }
            }
            if is_settled {
                return known;
            }
        }
    }

    pub fn holds(&self, links: &Definitions, value: ValueId, block: BlockId) -> bool {
        let own = links.definition[value.0].map(|step| links.block_of[step]);
        !self.varies[value.0] && own.is_some_and(|own| own == block || !self.is_staggered[own])
    }

    fn gives_uniform(&self, kernel: &Kernel, links: &Definitions, id: StepId, result: usize) -> bool {
        let (step, block) = (&kernel.steps[id], links.block_of[id]);
        let operands_agree = || links.reads(id, step).all(|(value, _)| self.holds(links, value, block));
        match &step.action {
            Action::Phi(_) => !self.is_join[block] && operands_agree(),
            Action::Given(outcome) => outcome.agreement != Agreement::Never,
            Action::Event(event) => match event.outcome.agreement {
                Agreement::WithOperands => operands_agree(),
                agreement => agreement == Agreement::Always,
            },
            // A compiler keeps such a value in one register, while what stands in for a source's poison may vary.
            Action::Compute(computation) if computation.freezes && self.side == Side::Candidate => operands_agree(),
            _ => step.meaning().is_some_and(|meaning| {
                let agrees = |index: usize| self.holds(links, step.uses[index], block);
                is_uniform(&kernel.terms, meaning, result, agrees)
            }),
        }
    }

    fn split_at(&mut self, kernel: &Kernel, links: &Definitions, branch: BlockId) {
        let (flow, meeting) = (&links.flow, links.flow.meeting[branch]);
        let (mut apart, mut pending) = (FxHashSet::default(), kernel.blocks[branch].successors.clone());
        while let Some(block) = pending.pop() {
            if Some(block) != meeting && apart.insert(block) {
                pending.extend(&kernel.blocks[block].successors);
            }
        }
        let repeats = apart.contains(&branch);
        for block in apart.iter().copied().chain(meeting) {
            let ways_in = flow.predecessors[block].iter().filter(|&&from| !flow.dominates(block, from));
            let has_one_way_in = ways_in.count() == 1 && !flow.dominates(block, branch);
            let is_past_one_block =
                flow.dominator[block].is_some_and(|it| apart.contains(&it) && !flow.dominates(it, branch));
            self.is_join[block] |= repeats || !(has_one_way_in || is_past_one_block);
            self.is_staggered[block] |= repeats && Some(block) != meeting;
        }
    }
}

/// Whether no way leads from the result to something that differs by lane, other than through a ballot or a lane's value.
fn is_uniform(terms: &Terms, meaning: &Meaning, result: usize, agrees: impl Fn(usize) -> bool) -> bool {
    let mut pending: Vec<Term> = meaning.results[result].iter().flat_map(|it| [it.bits, it.poison]).collect();
    let mut seen = FxHashSet::default();
    while let Some(term) = pending.pop() {
        let is_this = |scalars: &Vec<super::Scalar>| scalars.iter().any(|it| it.bits == term || it.poison == term);
        match terms.node(term) {
            _ if !seen.insert(term) => {}
            node => match node.op {
                Op::Var(_) if meaning.operands.iter().position(is_this).map_or(terms.is_uniform(term), &agrees) => {}
                Op::Var(_) | Op::LaneId | Op::LaneBit => return false,
                Op::Ballot => {}
                Op::ReadLane => pending.push(node.args[1]),
                _ => pending.extend(&node.args),
            },
        }
    }
    true
}
