//! Regions of LLVM IR: connected runs of modelled instructions within one block.

mod context;
mod cut;
mod hindrance;
mod names;
mod reproducer;
mod splice;
#[cfg(test)]
mod tests;

pub use hindrance::hindrances;
pub use reproducer::function_text;
pub use splice::{Replacement, splice};

use crate::llvm::{Function, Location, Module, ValueId};
use crate::target::{Machine, Target};
use context::Context;

/// What a region computes, without its names. Regions of one shape have one solution.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Shape {
    /// A module whose one function, `@region`, takes the inputs as `%a0`, `%a1` and so on, and returns
    /// the results: several as a structure. It states what the context shows of the inputs.
    pub text: String,
    /// Pairs of an input and the result that a loop brings back as that input.
    pub carried: Vec<(usize, usize)>,
    /// The instructions that a replacement removes.
    pub size: usize,
}

#[derive(Clone, Debug)]
pub struct Region {
    pub shape: Shape,
    /// Of its first instruction.
    pub line: u32,
    /// The source line of its first instruction that has one.
    pub location: Option<Location>,
    inputs: Vec<ValueId>,
    results: Vec<ValueId>,
    members: Vec<ValueId>,
    /// Instructions outside that it has its own copy of, or does without, such as a repeated load.
    borrowed: Vec<ValueId>,
    /// A replacement goes before the instruction that starts at this offset in the module.
    offset: usize,
}

/// The regions of one of the module's functions. Any of them can be replaced, whatever is done with
/// the others, and each comes after those in its block whose results it needs.
pub fn regions(module: &Module, function: &Function, target: Target) -> Vec<Region> {
    let context = Context::new(module, function, matches!(target.0, Machine::Gcn(_)));
    let groups = (0..function.blocks.len()).flat_map(|block| cut::cut(&context, block));
    groups.filter_map(|group| reproducer::region(&context, &group)).collect()
}
