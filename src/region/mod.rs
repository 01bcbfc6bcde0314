//! Cuts the Boolean and carry code out of a kernel. Nothing here is trusted.
//!
//! A *region* is a connected set of steps in one block that could all run at one point. Any region
//! can be replaced, whatever is done with the others.

mod cut;
mod members;
mod shape;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use itertools::Itertools;

pub use shape::{Port, Shape};

use crate::kernel::{Analysis, StepId, ValueId};
use members::Members;

/// The most steps in a region.
const WINDOW: usize = 128;

#[derive(Clone, Debug)]
pub struct Region {
    pub shape: Arc<Shape>,
    /// In order.
    pub members: Vec<StepId>,
    /// A replacement goes just before this step.
    pub anchor: StepId,
    /// Steps outside that it has its own copy of: constants and extensions.
    pub borrowed: Vec<StepId>,
    /// The steps that state its assumptions.
    pub assumed: Vec<StepId>,
    pub inputs: Vec<ValueId>,
    /// Values that it would take, but that are known to be zero.
    pub zeros: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    /// Whether it has a carry chain that a compiler could break, unless it is replaced.
    pub closes_carry: bool,
}

pub struct Cutter<'k> {
    pub analysis: Analysis<'k>,
    members: Members,
}

impl<'k> Cutter<'k> {
    pub fn new(analysis: Analysis<'k>) -> Self {
        Cutter { members: Members::new(&analysis), analysis }
    }

    /// Within a block, each comes after those whose results it needs.
    pub fn regions(&self) -> Vec<Region> {
        let blocks = self.analysis.links.flow.order.iter().sorted();
        blocks.flat_map(|&block| self.cut(block, &|step| self.members.contains(step), WINDOW)).collect()
    }

    /// The same steps in smaller regions: the sums of products apart from what is done with them, or else in halves.
    pub fn parts(&self, region: &Region) -> Vec<Region> {
        let block = self.analysis.links.block_of[region.anchor];
        let cut = |steps: &[StepId], window| self.cut(block, &|step| steps.binary_search(&step).is_ok(), window);
        let mut parts = match self.members.sums_and_rest(self.analysis.kernel, &region.members)[..] {
            [] | [_] => cut(&region.members, (region.members.len() / 2).min(WINDOW - 1)),
            ref runs => runs.iter().flat_map(|run| cut(run, WINDOW)).collect(),
        };
        parts.retain(|part| part.members.len() < region.members.len());
        parts
    }

    fn cut(&self, block: usize, is_member: &dyn Fn(StepId) -> bool, window: usize) -> Vec<Region> {
        let groups = cut::groups(&self.analysis, &self.members, block, is_member, window, window == WINDOW);
        groups
            .into_iter()
            .filter_map(|(members, anchor)| shape::region(&self.analysis, &self.members, members, anchor))
            .collect()
    }
}

impl Region {
    /// The line of its first step.
    pub fn line(&self, analysis: &Analysis) -> u32 {
        analysis.kernel.steps[self.members[0]].line
    }
}
