//! Expressions with sharing, outside the e-graph.

use egg::{Id, Language};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Node;
use crate::rule::{Expr, Operator};
use crate::term::{Term, Terms};

/// An index into a [`Circuit`].
pub type Gate = usize;

/// Gates, each after its operands and each distinct. `Var(i)` is input number `i`.
#[derive(Clone, Debug, Default)]
pub struct Circuit {
    gates: Vec<Node>,
    known: FxHashMap<Node, Gate>,
}

impl Circuit {
    pub fn size(&self) -> usize {
        self.gates.len()
    }

    pub fn op(&self, gate: Gate) -> Operator {
        self.gates[gate].op
    }

    pub fn args(&self, gate: Gate) -> SmallVec<[Gate; 4]> {
        self.gates[gate].children().iter().map(|&id| id.into()).collect()
    }

    pub fn add(&mut self, op: Operator, args: &[Gate]) -> Gate {
        let node = Node::new(op, &args.iter().map(|&gate| Id::from(gate)).collect::<SmallVec<[Id; 4]>>());
        *self.known.entry(node).or_insert_with(|| {
            self.gates.push(node);
            self.gates.len() - 1
        })
    }

    pub fn add_expr(&mut self, expr: &Expr, variable: &mut impl FnMut(&mut Circuit, usize) -> Gate) -> Gate {
        match expr.as_variable() {
            Some(index) => variable(self, index),
            None => {
                let args: SmallVec<[Gate; 4]> = expr.args.iter().map(|arg| self.add_expr(arg, variable)).collect();
                self.add(expr.op, &args)
            }
        }
    }

    /// For each gate, whether one of `roots` needs it.
    pub fn cone(&self, roots: impl IntoIterator<Item = Gate>) -> Vec<bool> {
        let mut needed = vec![false; self.size()];
        roots.into_iter().for_each(|root| needed[root] = true);
        for gate in (0..self.size()).rev() {
            if needed[gate] {
                self.gates[gate].for_each(|arg| needed[usize::from(arg)] = true);
            }
        }
        needed
    }

    /// Each gate's term, given those of the inputs.
    pub fn meaning(&self, terms: &mut Terms, inputs: &[Term]) -> Vec<Term> {
        let mut meanings: Vec<Term> = Vec::with_capacity(self.size());
        for gate in 0..self.size() {
            let args: SmallVec<[Term; 4]> = self.args(gate).into_iter().map(|arg| meanings[arg]).collect();
            meanings.push(match self.op(gate) {
                Operator::Var(index, _) => inputs[usize::from(index)],
                op => op.meaning(terms, &args),
            });
        }
        meanings
    }

    /// The gate written out as a tree, unless that has more than `limit` nodes.
    pub fn expr(&self, gate: Gate, limit: usize) -> Option<Expr> {
        fn unfold(circuit: &Circuit, gate: Gate, left: &mut usize) -> Option<Expr> {
            *left = left.checked_sub(1)?;
            let args: Option<Vec<Expr>> =
                circuit.args(gate).into_iter().map(|arg| unfold(circuit, arg, left)).collect();
            Some(Expr::new(circuit.op(gate), args?))
        }
        unfold(self, gate, &mut { limit })
    }
}
