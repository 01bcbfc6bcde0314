//! Shares the search's effort among the shapes of a module's regions.

use std::cmp::Reverse;
use std::hash::Hash;

use itertools::Itertools;

use crate::search::Depth;

/// Proposals take most of a search's time. They go to shapes up to this size,
pub const MAX_PROPOSED_SHAPE: usize = 160;
/// the most frequent first, until this many instructions and a share of the module have had them.
const PROPOSED_INSTRUCTIONS: usize = 600;
const PROPOSED_SHARE: usize = 32;

/// Each shape once, with how deeply to search it. `size` counts a shape's instructions.
pub fn depths<'s, Shape: Eq + Hash>(
    shapes: impl Iterator<Item = &'s Shape> + Clone,
    size: impl Fn(&Shape) -> usize,
    deepest: Depth,
) -> Vec<(&'s Shape, Depth)> {
    let counts = shapes.clone().counts();
    let mut left = PROPOSED_INSTRUCTIONS + shapes.clone().map(&size).sum::<usize>() / PROPOSED_SHARE;
    let with_depths = shapes.unique().sorted_by_key(|shape| Reverse(counts[shape])).map(|shape| {
        let is_deep = size(shape) <= left.min(MAX_PROPOSED_SHAPE);
        left -= if is_deep { size(shape) } else { 0 };
        (shape, if is_deep { deepest } else { Depth::Rules })
    });
    with_depths.collect()
}
