//! Offers a 64-bit shift for each one that the source has. A pattern would miss those in which some part has folded to a
//! constant, as with a zero upper word or a count below 32.

use egg::{Id, Language};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::rule::{Operator, Slot, Tile};
use crate::search::Graph;
use crate::search::matcher::Bindings;

/// A tile that makes a pair from a pair and a word.
pub struct Shifter<'r> {
    tile: &'r Tile,
    halves: [usize; 2],
}

impl<'r> Shifter<'r> {
    pub fn new(tile: &'r Tile) -> Option<Self> {
        let read = |pair| if let (Slot::Variable(low), Slot::Variable(high)) = pair { Some([low, high]) } else { None };
        let halves = tile.pairs().filter_map(read).exactly_one().ok()?;
        let is_plain = tile.forms.is_empty() && tile.variables.iter().all(|it| !it.constant && !it.uniform);
        (is_plain && tile.bound == 3 && tile.results.len() == 2).then_some(Shifter { tile, halves })
    }
}

/// The tiles with their bindings, by each class that they give.
pub fn matches<'r>(graph: &Graph, shifters: &[Shifter<'r>]) -> FxHashMap<Id, Vec<(&'r Tile, Bindings)>> {
    let mut found: FxHashMap<Id, Vec<_>> = FxHashMap::default();
    for (pair, count) in graph.shifts() {
        // The instruction may mask its count itself.
        let masks = graph.nodes(count).iter().filter(|node| node.op == Operator::And);
        let unmasked = masks.flat_map(Language::children).filter(|&&it| graph.constant(it).is_none());
        let counts = unmasked.map(|&it| graph.find(it)).chain([count]).unique().collect_vec();
        for (&Shifter { tile, halves }, &count) in shifters.iter().cartesian_product(&counts) {
            let mut bindings = Bindings::from_elem(count, tile.bound);
            halves.into_iter().zip(pair).for_each(|(variable, class)| bindings[variable] = class);
            if tile.conditions.iter().all(|condition| graph.holds(condition, &bindings)) {
                for class in tile.results.iter().filter_map(|result| graph.class_of(&result.value, &bindings)) {
                    found.entry(graph.find(class)).or_default().push((tile, bindings.clone()));
                }
            }
        }
    }
    found
}
