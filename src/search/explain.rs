//! Which rules and lemmas a solution owes its instructions to, and the e-graph for other tools.

use std::fmt::Write;

use egg::{Id, Language};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::saturate::{Application, growth};
use super::{Graph, Lemma, Node, Solution};
use crate::rule::{Expr, Rewrite, Tile};

#[derive(Clone, Debug, Default)]
pub struct Explanation<'r> {
    /// Each with how often it applied, in the order of first use.
    pub rewrites: Vec<(&'r Rewrite, usize)>,
    pub lemmas: Vec<Lemma>,
    pub tiles: Vec<(&'r Tile, usize)>,
}

/// Walks the log backwards: a rewrite counts if it made a node that the solution, or a later rewrite
/// that counts, relies on, or if it showed a part of the source to be such a node.
pub fn explain<'r>(
    graph: &Graph,
    solution: &Solution<'r>,
    applications: &[Application<'r>],
    lemmas: &[Lemma],
) -> Explanation<'r> {
    let class = |gate: usize| solution.classes[gate].map(|class| graph.find(class));
    let node = |gate| {
        Some(Node::new(
            solution.circuit.op(gate),
            &solution.circuit.args(gate).into_iter().map(class).collect::<Option<Vec<Id>>>()?,
        ))
    };
    let mut used: FxHashSet<Node> = (0..solution.circuit.size()).filter_map(node).collect();
    let canonical = |node: Node| node.map_children(|child| graph.find(child));
    let in_solution = |lemma: &&Lemma| lemma.root.is_some_and(|root| used.contains(&canonical(root)));
    let lemmas = lemmas.iter().filter(in_solution).unique_by(|lemma| lemma.root.map(canonical)).cloned().collect();

    let births: FxHashMap<Node, usize> =
        graph.egraph().nodes().iter().enumerate().rev().map(|(birth, &node)| (canonical(node), birth)).collect();
    let mut rewrites = Vec::new();
    for Application { rule, bindings, size } in applications.iter().rev() {
        let rights = std::iter::once(&rule.right).chain(rule.also.iter().map(|(_, right)| right));
        let birth = |node: &Node| births.get(node).copied().unwrap_or(0);
        let shortens_source = growth(rule).is_lt()
            && node_of(graph, &rule.left, bindings).is_some_and(|left| birth(&left) < applications[0].size);
        let mut nodes =
            rights.filter(|right| !right.args.is_empty()).filter_map(|right| node_of(graph, right, bindings));
        if nodes.any(|node| used.contains(&node) && (shortens_source || birth(&node) >= *size)) {
            used.extend(rule.left.parts().filter_map(|part| node_of(graph, part, bindings)));
            rewrites.push(*rule);
        }
    }
    Explanation {
        rewrites: tally(rewrites.into_iter().rev()),
        lemmas,
        tiles: tally(solution.instructions.iter().map(|instruction| instruction.tile)),
    }
}

pub(super) fn node_of(graph: &Graph, expr: &Expr, bindings: &[Id]) -> Option<Node> {
    let args: Option<Vec<Id>> = expr.args.iter().map(|arg| graph.inspect(arg, bindings).1).collect();
    expr.as_variable().is_none().then_some(Node::new(expr.op, &args?))
}

fn tally<'r, T>(items: impl Iterator<Item = &'r T>) -> Vec<(&'r T, usize)> {
    let mut counts: Vec<(&T, usize)> = Vec::new();
    for item in items {
        match counts.iter_mut().find(|(known, _)| std::ptr::eq(*known, item)) {
            Some((_, count)) => *count += 1,
            None => counts.push((item, 1)),
        }
    }
    counts
}

/// The e-graph as Graphviz: a box for each class.
pub fn dot(graph: &Graph) -> String {
    let mut text = String::from("digraph egraph {\n  compound=true\n");
    for class in graph.classes() {
        let nodes = graph.nodes(class).iter().enumerate();
        let labels = nodes.clone().map(|(index, node)| format!("\"{class}.{index}\" [label=\"{node}\"]")).join("; ");
        writeln!(text, "  subgraph cluster_{class} {{ style=dotted; {labels} }}").expect("a string takes any text");
        for (index, child) in nodes.flat_map(|(index, node)| node.children().iter().map(move |child| (index, child))) {
            writeln!(text, "  \"{class}.{index}\" -> \"{child}.0\" [lhead=cluster_{child}]")
                .expect("a string takes any text");
        }
    }
    text + "}\n"
}
