//! Fragments: the small expressions in a search's best code, each in a canonical form.

use std::collections::VecDeque;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::graph::SETTLED;
use super::{Facts, Gate, Graph, Search, Solution};
use crate::rule::{Expr, Operator, Sort, Variable};

const MAX_LEAVES: usize = 5;
const MAX_INSTRUCTIONS: usize = 6;
/// Counted as in a tree.
const MAX_NODES: usize = 32;
/// How many sets of gates are looked at below one value, the smallest first.
const MAX_CUTS: usize = 16;

/// An expression whose variables are numbered by their first use, with commuting operands in a fixed order.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fragment {
    /// Each before its operands.
    operators: Vec<Operator>,
    /// For each variable, the bits that are known to be 0 and those that are known to be 1.
    known: Vec<(u32, u32)>,
    /// Whether it is the same in all lanes, and so is computed on the scalar unit.
    pub is_uniform: bool,
    /// If this is below 32, the expression is `(and X MASK)`, and whatever reads it takes `X` as it is.
    pub width: u32,
}

impl Fragment {
    pub fn expr(&self) -> Expr {
        fn next(operators: &mut std::slice::Iter<Operator>) -> Expr {
            let op = *operators.next().expect("each operator has its operands");
            Expr { op, args: op.operands().iter().map(|_| next(operators)).collect() }
        }
        next(&mut self.operators.iter())
    }

    pub fn variables(&self) -> Vec<Variable> {
        let leaves = self.operators.iter().filter(|op| matches!(op, Operator::Var(..))).unique();
        leaves.map(|op| Variable { uniform: self.is_uniform, ..Variable::new("", op.sort()) }).collect()
    }

    /// What is known of each variable.
    pub fn facts(&self) -> Vec<Facts> {
        let facts = |(variable, &(zeros, ones)): (Variable, &(u32, u32))| {
            let unknown = Facts::unknown(variable.sort);
            Facts { zeros, ones, ..unknown }.meet(unknown)
        };
        self.variables().into_iter().zip(&self.known).map(facts).collect()
    }
}

impl Search<'_> {
    /// The fragments of the best code, each with the instructions that are spent on it alone. There are at least two.
    pub fn fragments(&self) -> Vec<(Fragment, u32)> {
        let Some(best) = self.candidates.first() else { return Vec::new() };
        let cutter = Cutter::new(&self.graph, &best.solution);
        (0..best.solution.circuit.size()).flat_map(|root| cutter.below(root)).collect()
    }
}

struct Cutter<'a> {
    graph: &'a Graph,
    solution: &'a Solution<'a>,
    live: Vec<bool>,
    readers: Vec<Vec<Gate>>,
    /// Whether an instruction writes the gate.
    is_written: Vec<bool>,
}

impl<'a> Cutter<'a> {
    fn new(graph: &'a Graph, solution: &'a Solution) -> Self {
        let circuit = &solution.circuit;
        let live = circuit.cone(solution.outputs.iter().copied());
        let (mut readers, mut is_written) = (vec![Vec::new(); live.len()], vec![false; live.len()]);
        for gate in live.iter().positions(|&is_live| is_live) {
            circuit.args(gate).into_iter().for_each(|arg| readers[arg].push(gate));
        }
        solution.instructions.iter().flat_map(|it| &it.outputs).for_each(|&gate| is_written[gate] = true);
        Cutter { graph, solution, live, readers, is_written }
    }

    fn below(&self, root: Gate) -> Vec<(Fragment, u32)> {
        let circuit = &self.solution.circuit;
        let is_settled = self.solution.classes[root].is_none_or(|class| self.graph.data(class).generation == SETTLED);
        if !self.live[root] || !self.opens(root) || is_settled || !self.is_written[root] && self.width(root) == 32 {
            return Vec::new();
        }
        let (mut pending, mut cuts) = (VecDeque::from([self.opened(&[], root)]), Vec::new());
        let mut seen = FxHashSet::default();
        while let Some(inner) = pending.pop_front().filter(|_| cuts.len() < MAX_CUTS) {
            let operands = inner.iter().flat_map(|&gate| circuit.args(gate)).unique();
            let leaves = operands.filter(|&gate| !inner.contains(&gate) && circuit.op(gate).as_constant().is_none());
            let leaves = leaves.collect_vec();
            let is_own = |leaf: &&Gate| {
                !self.solution.outputs.contains(leaf) && self.readers[**leaf].iter().all(|it| inner.contains(it))
            };
            let larger = leaves.iter().filter(is_own).filter(|&&leaf| self.opens(leaf));
            pending.extend(larger.map(|&leaf| self.opened(&inner, leaf)).filter(|next| seen.insert(next.clone())));
            cuts.push((inner, leaves));
        }
        cuts.iter().filter_map(|(inner, leaves)| self.fragment(root, inner, leaves)).collect()
    }

    fn opens(&self, gate: Gate) -> bool {
        !self.solution.circuit.args(gate).is_empty() && self.solution.circuit.op(gate).is_lanewise()
    }

    /// `inner` with `gate`, and with the gates that only exist within its instruction.
    fn opened(&self, inner: &[Gate], gate: Gate) -> Vec<Gate> {
        let (mut inner, mut pending) = (inner.to_vec(), vec![gate]);
        while let Some(gate) = pending.pop() {
            if !inner.contains(&gate) {
                inner.push(gate);
                let args = self.solution.circuit.args(gate).into_iter();
                pending.extend(args.filter(|&arg| !self.is_written[arg] && self.opens(arg)));
            }
        }
        inner.sort_unstable();
        inner
    }

    /// The low bits that a mask keeps, if no instruction is spent on it.
    fn width(&self, gate: Gate) -> u32 {
        let circuit = &self.solution.circuit;
        let mask = circuit.args(gate).into_iter().find_map(|arg| circuit.op(arg).as_constant());
        let is_free = circuit.op(gate) == Operator::And && !self.is_written[gate];
        mask.filter(|mask| is_free && [0xff, 0xffff].contains(mask)).map_or(32, u32::count_ones)
    }

    fn fragment(&self, root: Gate, inner: &[Gate], leaves: &[Gate]) -> Option<(Fragment, u32)> {
        let is_spent = |outputs: &[Gate]| {
            outputs.iter().any(|gate| inner.contains(gate))
                && outputs.iter().all(|gate| inner.contains(gate) || !self.live[*gate])
        };
        let spent = self.solution.instructions.iter().filter(|it| is_spent(&it.outputs)).count();
        if !(1..=MAX_LEAVES).contains(&leaves.len()) || !(2..=MAX_INSTRUCTIONS).contains(&spent) {
            return None;
        }
        let mut order = Vec::new();
        let mut operators = self.spelled(root, leaves, &mut { MAX_NODES })?;
        for op in &mut operators {
            if let Operator::Var(index, _) = op {
                let leaf = leaves[usize::from(*index)];
                order.extend((!order.contains(&leaf)).then_some(leaf));
                *index = order.iter().position(|&known| known == leaf)? as u16;
            }
        }
        // A leaf that is known to be a constant would give a rule about a variable with one value.
        let data =
            |gate: Gate| Some(self.graph.data(self.solution.classes[gate]?)).filter(|it| it.facts.constant().is_none());
        let known = |&leaf: &Gate| {
            data(leaf).map(|it| if it.sort == Sort::Word { (it.facts.zeros, it.facts.ones) } else { (0, 0) })
        };
        let known = order.iter().map(known).collect::<Option<_>>()?;
        let is_uniform = leaves.iter().all(|&leaf| data(leaf).is_some_and(|it| it.uniform));
        Some((Fragment { operators, known, is_uniform, width: self.width(root) }, spent as u32))
    }

    /// The gate's operators, with each leaf as the variable of its place in `leaves`.
    fn spelled(&self, gate: Gate, leaves: &[Gate], nodes_left: &mut usize) -> Option<Vec<Operator>> {
        let op = self.solution.circuit.op(gate);
        *nodes_left = nodes_left.checked_sub(1)?;
        if let Some(index) = leaves.iter().position(|&leaf| leaf == gate) {
            return Some(vec![Operator::Var(index as u16, op.sort())]);
        }
        let args = self.solution.circuit.args(gate).into_iter().map(|arg| self.spelled(arg, leaves, nodes_left));
        let mut args: Vec<Vec<Operator>> = args.collect::<Option<_>>()?;
        if op.commutes() {
            let unnamed = |&op: &Operator| if let Operator::Var(_, sort) = op { Operator::Var(0, sort) } else { op };
            args[..2].sort_by_key(|arg| (arg[0].as_constant().is_some(), arg.iter().map(unnamed).collect_vec()));
        }
        Some(std::iter::once(op).chain(args.into_iter().flatten()).collect())
    }
}
