//! Shares the search's effort among the shapes of a module's regions.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::region::Shape;
use crate::search::Depth;
use crate::term::Op;

/// Proposals take most of a search's time. They go to shapes up to this size,
pub const MAX_PROPOSED_SHAPE: usize = 160;
/// the most frequent first, until this many instructions and a share of the module have had them.
const PROPOSED_INSTRUCTIONS: usize = 600;
const PROPOSED_SHARE: usize = 32;

/// Each shape once, with how deeply to search it.
pub fn depths<'s>(shapes: impl Iterator<Item = &'s Shape> + Clone, deepest: Depth) -> Vec<(&'s Shape, Depth)> {
    let counts = shapes.clone().counts();
    let mut left = PROPOSED_INSTRUCTIONS + shapes.clone().map(|shape| shape.size).sum::<usize>() / PROPOSED_SHARE;
    let with_depths = shapes.unique().sorted_by_key(|shape| Reverse(counts[shape])).map(|shape| {
        // Lemmas about the limbs of a wide product take the solver long, and seldom hold.
        let is_wide_product = |term| shape.terms.node(term).op == Op::Mul && shape.terms.width(term) > 64;
        let is_deep =
            shape.size <= left.min(MAX_PROPOSED_SHAPE) && !shape.operations().into_iter().any(is_wide_product);
        left -= if is_deep { shape.size } else { 0 };
        (shape, if is_deep { deepest } else { Depth::Rules })
    });
    with_depths.collect()
}
