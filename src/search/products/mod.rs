//! Regroups long sums of products into the order that suits the target.
//!
//! A source may spell a product in rows or columns, with limbs of any size, and with carries that
//! come from wider sums or from compares. [`linear`] gives each word its exact value, in which those
//! differences cancel. [`columns`] reads from that which products meet in which column, and
//! [`moduli`] simplifies what has constant factors. [`build`] then adds the products up anew.

mod adder;
mod build;
mod columns;
mod linear;
mod moduli;
mod plan;
mod polynomial;
mod source;
mod squares;
mod total;

use egg::Id;
use itertools::Itertools;

use super::graph::SETTLED;
use super::split::{Boundary, split};
use super::{Goal, Graph};
use crate::rule::{Family, Operator};
use crate::term::Terms;
use build::Built;
use plan::Plan;
use source::Source;
use total::Layout;

/// In a shorter sum, the search does as well by itself.
const MIN_PRODUCTS: usize = 8;

/// The same function, regrouped.
pub struct Regrouped {
    pub graph: Graph,
    pub boundary: Boundary,
    /// Roughly, the instructions of its sums.
    pub estimate: u32,
}

/// Products whose high words are of no use do not count: a sum of those may be a dot product.
pub fn has_enough(graph: &Graph, boundary: &Boundary) -> bool {
    let used = graph.cone(boundary.outputs.iter().map(|&(_, class)| class));
    let nodes = graph.egraph().classes().filter(|class| used[usize::from(class.id)]).flat_map(|class| &class.nodes);
    nodes.filter(|node| node.op == Operator::MulHigh).count() >= MIN_PRODUCTS
}

/// One version for each plan and layout, the shortest first, or none if there is no long sum.
pub fn regroup(terms: &mut Terms, goal: &Goal, family: Family) -> Vec<Regrouped> {
    let (places, values): (Vec<_>, Vec<_>) = goal.outputs.iter().copied().unzip();
    let goal = Goal { outputs: places.into_iter().zip(terms.with_plain_carries(&values)).collect(), ..goal.clone() };
    let mut graph = Graph::default();
    let Ok(boundary) = split(&mut graph, terms, &goal, family) else { return Vec::new() };
    let mut start = Graph::default();
    let Ok(_) = split(&mut start, terms, &Goal { outputs: Vec::new(), ..goal }, family) else { return Vec::new() };
    let source = Source::new(start.size(), &graph, &boundary);
    let plans = Plan::all(&source);
    let layouts =
        if family == Family::Ptx { [Layout::EvenAndOdd, Layout::Columns] } else { [Layout::Columns, Layout::Rows] };
    let version = |(plan, layout): (&Plan, Layout)| {
        let Built { circuit, outputs, estimate, in_sums } = build::build(&source, plan, layout)?;
        tracing::debug!(?layout, estimate, "regrouped");
        let (mut graph, needed) = (start.clone(), circuit.cone(outputs.iter().copied()));
        let mut classes = vec![Id::from(0); circuit.size()];
        for gate in needed.into_iter().positions(|is_needed| is_needed) {
            graph.set_generation_of_new_classes(if in_sums.contains(&gate) { SETTLED } else { 0 });
            classes[gate] = match circuit.op(gate) {
                Operator::Var(index, _) => source.given[usize::from(index)],
                op => graph.add(op, &circuit.args(gate).iter().map(|&arg| classes[arg]).collect_vec()),
            };
        }
        graph.set_generation_of_new_classes(0);
        let outputs = boundary.outputs.iter().zip(outputs).map(|(&(place, _), gate)| (place, classes[gate])).collect();
        Some(Regrouped { graph, boundary: Boundary { outputs, ..boundary.clone() }, estimate })
    };
    plans.iter().cartesian_product(layouts).filter_map(version).sorted_by_key(|it| it.estimate).collect()
}
