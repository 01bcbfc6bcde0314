//! Whether a rule follows from others, by the search's own saturation.

use itertools::Itertools;

use super::shape;
use crate::rule::{Expr, Operator, Rewrite, Variable};
use crate::search::{Facts, Graph, Limits, Rewriter};

/// How many nodes saturation may add before it gives up.
#[derive(Clone, Copy)]
pub struct Reach(pub usize);

impl Reach {
    /// Enough for a rule that follows in a step or two.
    pub const STEP: Reach = Reach(8);
    /// Enough for most rules that follow at all.
    pub const GLANCE: Reach = Reach(40);
}

pub struct Deriver<'r>(Rewriter<'r>);

impl<'r> Deriver<'r> {
    pub fn new(rules: impl IntoIterator<Item = &'r Rewrite>) -> Self {
        Deriver(Rewriter::new(rules))
    }

    /// Whether both sides of `goal`, put into an e-graph under its conditions, come to one class.
    pub fn derives(&self, goal: &Rewrite, reach: Reach) -> bool {
        any_derives(std::slice::from_ref(self), goal, reach)
    }

    /// The rules that apply somewhere in the left side of `goal`, under its conditions.
    pub fn applicable(&self, goal: &Rewrite) -> Vec<&'r Rewrite> {
        let Some((mut graph, inputs)) = under_conditions(goal) else { return Vec::new() };
        let mut log = Vec::new();
        graph.add_expr(&goal.left, &inputs);
        let nodes = graph.size() + Reach::GLANCE.0;
        self.0.saturate(&mut graph, Limits { sweeps: 1, follow_ups: 2, nodes }, &mut log);
        log.into_iter().map(|application| application.rule).collect()
    }
}

/// The rules that make nothing larger, and then all of them. The first soon settle, where the others fill an e-graph.
pub fn by_growth(rules: &[Rewrite]) -> [Deriver<'_>; 2] {
    let settles = |rule: &&Rewrite| shape::weight(&rule.right) <= shape::weight(&rule.left);
    [Deriver::new(rules.iter().filter(settles)), Deriver::new(rules)]
}

/// Whether one of them derives `goal`. They take turns on ever larger e-graphs, as most rules follow in a step or two.
pub fn any_derives(derivers: &[Deriver], goal: &Rewrite, Reach(most): Reach) -> bool {
    let Some((mut graph, inputs)) = under_conditions(goal) else { return false };
    let equalities = goal.also.iter().map(|(one, other)| [one, other]).chain([[&goal.left, &goal.right]]);
    let sides = equalities.map(|sides| sides.map(|side| graph.add_expr(side, &inputs))).collect_vec();
    let (start, growing) = (graph.size(), std::iter::successors(Some(Reach::STEP.0), |nodes| nodes.checked_mul(5)));
    let mut graphs = vec![graph; derivers.len()];
    growing.take_while(|&nodes| nodes < most).chain([most]).any(|nodes| {
        derivers.iter().zip(&mut graphs).any(|(deriver, graph)| {
            graph.rebuild();
            graph.mark_changed(graph.classes());
            (0..2).any(|_| {
                deriver.0.saturate(
                    graph,
                    Limits { sweeps: 1, follow_ups: 2, nodes: start.saturating_add(nodes) },
                    &mut Vec::new(),
                );
                sides.iter().all(|&[one, other]| graph.find(one) == graph.find(other))
            })
        })
    })
}

/// An e-graph in which the conditions of `goal` hold, and the classes of its variables. `None` if they cannot hold.
fn under_conditions(goal: &Rewrite) -> Option<(Graph, Vec<egg::Id>)> {
    let mut graph = Graph::default();
    let input = |(index, variable): (usize, &Variable)| {
        let stated = goal.conditions.iter().filter_map(|condition| stated_facts(condition, index));
        let facts = stated.fold(Facts::unknown(variable.sort), Facts::meet);
        graph.input(variable.sort, facts, variable.uniform || variable.constant)
    };
    let inputs = goal.variables.iter().enumerate().map(input).collect_vec();
    for condition in &goal.conditions {
        let (class, truth) = (graph.add_expr(condition, &inputs), graph.boolean(true));
        if graph.constant(class) == Some(0) {
            return None;
        }
        graph.union(class, truth);
    }
    Some((graph, inputs))
}

/// `rule` with its constants open to any uniform value, which is what its proof covers. Only so
/// can it apply to another rule's constant variables.
pub fn with_open_constants(rule: &Rewrite) -> Rewrite {
    let open = |each: &Variable| Variable { constant: false, uniform: each.uniform || each.constant, ..each.clone() };
    Rewrite { variables: rule.variables.iter().map(open).collect(), ..rule.clone() }
}

/// The known bits or the bound that `condition` spells out for a variable.
fn stated_facts(condition: &Expr, variable: usize) -> Option<Facts> {
    let negated = condition.op == Operator::BoolNot;
    let test = if negated { &condition.args[0] } else { condition };
    let is_it = |expr: &Expr| expr.as_variable() == Some(variable);
    let bits = |mask: u32, value: u32| Facts { zeros: mask & !value, ones: mask & value, ..Facts::at_most(u32::MAX) };
    let (one, other) = match &test.args[..] {
        [one, other] => (one, other),
        [one, other, carry] if carry.op == Operator::Bool(false) => (one, other),
        _ => return None,
    };
    match (test.op, negated) {
        (Operator::Borrow, false) if is_it(one) => Some(Facts::at_most(other.op.as_constant()?.checked_sub(1)?)),
        (Operator::Borrow, true) if is_it(other) => Some(Facts::at_most(one.op.as_constant()?)),
        (Operator::SignedBorrow, _) if is_it(one) && other.op == Operator::Word(0) => {
            Some(bits(1 << 31, u32::from(!negated) << 31))
        }
        (Operator::Eq, false) if one.op == Operator::And && is_it(&one.args[0]) => {
            Some(bits(one.args[1].op.as_constant()?, other.op.as_constant()?))
        }
        _ => None,
    }
}
