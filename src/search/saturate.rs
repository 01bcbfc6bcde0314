//! Applies rewrites. Each sweep goes from the inputs up and merges at once, so a rule about one
//! limb walks a whole carry chain in one sweep, and the time grows with the chain's length only.

use std::cmp::Ordering;

use egg::Id;
use rustc_hash::FxHashMap;

use super::Graph;
use super::graph::SETTLED;
use super::matcher::{self, Bindings, Pattern};
use crate::rule::{Expr, Operator, Rewrite, Sort};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub sweeps: usize,
    /// How many times a rule's result is itself rewritten before the sweep moves on.
    pub follow_ups: usize,
    /// Past this many nodes, rules only merge existing classes.
    pub nodes: usize,
}

/// Why saturation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Saturated,
    SweepLimit,
}

/// A rule that merged two classes.
#[derive(Clone, Debug)]
pub struct Application<'r> {
    pub rule: &'r Rewrite,
    pub bindings: Bindings,
    /// The size of the graph before it.
    pub size: usize,
}

/// Rewrites, by the operator at the root of their left side.
#[derive(Default)]
pub struct Rewriter<'r> {
    by_operator: FxHashMap<Operator, Vec<Entry<'r>>>,
    /// The most nodes that one class may add in a sweep, so that those above it get their turn.
    share: Option<usize>,
}

struct Entry<'r> {
    rule: &'r Rewrite,
    pattern: Pattern<'r>,
    /// A left side `(not X)` is looked for as `X`, since every Boolean has a negation.
    negated: bool,
    /// The last generation of classes that the rule applies to.
    generations: u8,
    /// Whether it is still looked for past the limit on nodes.
    outlasts_limit: bool,
}

/// The work in an expression. Negating a Boolean is free, and constants fold.
fn size(expr: &Expr, rule: &Rewrite) -> usize {
    let is_constant = |part: &Expr| part.as_variable().is_none_or(|index| rule.variables[index].constant);
    match expr.op {
        _ if expr.args.is_empty() || expr.parts().all(is_constant) => 0,
        op => usize::from(op != Operator::BoolNot) + expr.args.iter().map(|arg| size(arg, rule)).sum::<usize>(),
    }
}

pub fn growth(rule: &Rewrite) -> Ordering {
    size(&rule.right, rule).cmp(&size(&rule.left, rule))
}

impl<'r> Rewriter<'r> {
    pub fn new(rules: impl IntoIterator<Item = &'r Rewrite>) -> Self {
        let mut rewriter = Rewriter::default();
        rules.into_iter().for_each(|rule| rewriter.add(rule));
        rewriter
    }

    /// The rules that make nothing larger.
    pub fn settling(rules: impl IntoIterator<Item = &'r Rewrite>) -> Self {
        Self::focused(rules.into_iter().filter(|rule| growth(rule).is_le()))
    }

    /// A rule that makes things larger applies only near the source and the best solution. Its
    /// results would otherwise feed it, and crowd out what a long chain still needs.
    pub fn focused(rules: impl IntoIterator<Item = &'r Rewrite>) -> Self {
        let mut rewriter = Rewriter { share: Some(96), ..Self::new(rules) };
        for entry in rewriter.by_operator.values_mut().flatten() {
            entry.outlasts_limit = growth(entry.rule).is_lt();
            entry.generations = match growth(entry.rule) {
                Ordering::Less => 4,
                Ordering::Equal => 1,
                Ordering::Greater => u8::from(entry.rule.left.sort() == Sort::Word),
            };
        }
        rewriter
    }

    pub fn add(&mut self, rule: &'r Rewrite) {
        let negated = rule.left.op == Operator::BoolNot && !rule.left.args[0].args.is_empty();
        let left = if negated { &rule.left.args[0] } else { &rule.left };
        let pattern = Pattern::new(left, &rule.variables, &rule.conditions);
        let entry = Entry { rule, pattern, negated, generations: u8::MAX, outlasts_limit: true };
        self.by_operator.entry(left.op).or_default().push(entry);
    }

    /// Adds what each rule did to `log`.
    pub fn saturate(&self, graph: &mut Graph, limits: Limits, log: &mut Vec<Application<'r>>) -> Stop {
        for _ in 0..limits.sweeps {
            graph.rebuild();
            let (applied, stale) = (log.len(), graph.take_changed());
            let mut near_change = Neighbourhood::new(graph, &stale);
            for class in graph.classes() {
                if graph.find(class) == class && near_change.contains(graph, class) {
                    self.rewrite_from(graph, class, limits, log, &mut near_change);
                }
            }
            graph.rebuild();
            if log.len() == applied {
                return Stop::Saturated;
            }
            graph.mark_changed(near_change.touched);
        }
        Stop::SweepLimit
    }

    fn rewrite_from(
        &self,
        graph: &mut Graph,
        class: Id,
        limits: Limits,
        log: &mut Vec<Application<'r>>,
        near: &mut Neighbourhood,
    ) {
        let nodes = self.share.map_or(limits.nodes, |share| limits.nodes.min(graph.size() + share));
        let (mut wave, limits) = (vec![class], Limits { nodes, ..limits });
        for _ in 0..=limits.follow_ups {
            wave.iter().for_each(|&class| self.rewrite(graph, class, limits, log));
            wave = graph.take_changed().into_iter().map(|id| graph.find(id)).collect();
            wave.sort_unstable();
            wave.dedup();
            near.touch(&wave);
        }
    }

    fn rewrite(&self, graph: &mut Graph, class: Id, limits: Limits, log: &mut Vec<Application<'r>>) {
        let generation = graph.data(class).generation;
        graph.set_generation_of_new_classes(generation.saturating_add(1));
        for (op, below) in matcher::operators(graph, class) {
            let may_apply = |entry: &&Entry| generation <= entry.generations && entry.pattern.may_match(below);
            for entry in self.by_operator.get(&op).into_iter().flatten().filter(may_apply) {
                if graph.size() >= limits.nodes && !entry.outlasts_limit {
                    continue;
                }
                for bindings in entry.pattern.matches(graph, &[class]) {
                    if graph.has_settled() && entry.opens_settled_sum(graph, &bindings) {
                        continue;
                    }
                    let size = graph.size();
                    if entry.apply(graph, class, &bindings, size < limits.nodes) {
                        log.push(Application { rule: entry.rule, bindings, size });
                    }
                }
            }
        }
    }
}

impl Entry<'_> {
    /// The prover takes each word of a regrouped sum as given, so the code after the sum must do the same.
    fn opens_settled_sum(&self, graph: &Graph, bindings: &[Id]) -> bool {
        let adders = self.rule.left.parts().filter(|part| matches!(part.op, Operator::Sum | Operator::Carry));
        adders.filter_map(|part| graph.class_of(part, bindings)).any(|class| graph.data(class).generation == SETTLED)
    }

    fn apply(&self, graph: &mut Graph, class: Id, bindings: &[Id], may_grow: bool) -> bool {
        if !may_grow && graph.class_of(&self.rule.right, bindings).is_none() {
            return false;
        }
        let left = if self.negated { graph.add(Operator::BoolNot, &[class]) } else { class };
        let right = graph.add_expr(&self.rule.right, bindings);
        let mut merged = graph.union(left, right);
        for (one, other) in self.rule.also.iter().filter(|_| may_grow) {
            let (one, other) = (graph.add_expr(one, bindings), graph.add_expr(other, bindings));
            merged |= graph.union(one, other);
        }
        merged
    }
}

/// The classes where a rule could newly match: those a few operators above a change.
struct Neighbourhood {
    /// By id: how many levels further up a change can still matter.
    reach: Vec<u8>,
    touched: Vec<Id>,
}

impl Neighbourhood {
    const DEPTH: u8 = 5;

    fn new(graph: &Graph, changed: &[Id]) -> Self {
        let mut reach = vec![0; graph.size()];
        let mut level: Vec<Id> = changed.iter().map(|&id| graph.find(id)).collect();
        for remaining in (1..=Self::DEPTH).rev() {
            level.retain(|&id| {
                reach[usize::from(id)] == 0 && std::mem::replace(&mut reach[usize::from(id)], remaining) == 0
            });
            level =
                level.iter().flat_map(|&id| graph.egraph()[id].parents()).map(|parent| graph.find(parent)).collect();
        }
        Neighbourhood { reach, touched: Vec::new() }
    }

    fn touch(&mut self, changed: &[Id]) {
        self.touched.extend(changed);
        for &id in changed {
            self.reach.resize(self.reach.len().max(usize::from(id) + 1), 0);
            self.reach[usize::from(id)] = Self::DEPTH;
        }
    }

    /// Also lets a change made earlier in this sweep reach `class` through its operands.
    fn contains(&mut self, graph: &Graph, class: Id) -> bool {
        let children = graph.nodes(class).iter().flat_map(egg::Language::children);
        let below = children.filter_map(|&child| self.reach.get(usize::from(graph.find(child)))).max().copied();
        let reach = &mut self.reach[usize::from(class)];
        *reach = (*reach).max(below.unwrap_or(0).saturating_sub(1));
        *reach > 0
    }
}
