//! A selection seen in the rule language again: what each chosen instruction computes.

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::extract::{Action, Cover, Selection, View};
use super::{Boundary, Circuit, Gate, Graph};
use crate::codegen::Cost;
use crate::rule::{Expr, Operator, Sort, Tile};

#[derive(Clone, Debug)]
pub struct Instruction<'r> {
    pub tile: &'r Tile,
    pub cost: Cost,
    pub inputs: Vec<Gate>,
    pub outputs: Vec<Gate>,
}

/// Input number `i` of the circuit is the function's input word `i`.
#[derive(Clone, Debug, Default)]
pub struct Solution<'r> {
    pub circuit: Circuit,
    /// The gates of the function's output words.
    pub outputs: Vec<Gate>,
    pub(super) instructions: Vec<Instruction<'r>>,
    /// Each gate's class, if it has one.
    pub(super) classes: Vec<Option<Id>>,
    gates: FxHashMap<Id, Gate>,
}

impl<'r> Solution<'r> {
    pub(super) fn new(graph: &Graph, boundary: &Boundary, cover: &Cover<'r>, selection: &Selection) -> Self {
        let mut solution = Solution::default();
        // Assumptions can make two inputs one class, and each still has its own gate.
        for (index, &(_, class)) in boundary.inputs.iter().enumerate() {
            let gate = solution.circuit.add(Operator::Var(index as u16, Sort::Word), &[]);
            solution.classes.push(Some(graph.find(class)));
            solution.gates.entry(graph.find(class)).or_insert(gate);
        }
        for candidate in selection.chosen.iter().map(|&index| &cover.candidates[index]) {
            let class = |demand: usize| cover.demands[demand].0;
            let inputs: Vec<Gate> = candidate.inputs.iter().map(|&input| solution.gates[&class(input)]).collect();
            match &candidate.action {
                Action::Input(_) => {}
                &Action::Immediate(value) => {
                    _ = solution.define(Operator::Word(value), &[], candidate.outputs[0].map(class))
                }
                &Action::View(view) => {
                    let mut word = |value: u32| solution.define(Operator::Word(value), &[], None);
                    let (op, args) = match view {
                        View::Same => continue,
                        View::Bit => (Operator::Select, vec![inputs[0], word(1), word(0)]),
                        View::Ballot(0) => (Operator::BallotLow, inputs),
                        View::Ballot(_) => (Operator::BallotHigh, inputs),
                        View::LaneBit => (Operator::LaneBit, vec![inputs[0], word(0)]),
                        View::Masked(mask) => (Operator::And, vec![inputs[0], word(mask)]),
                    };
                    solution.define(op, &args, candidate.outputs[0].map(class));
                }
                Action::Tile { tile, bindings, .. } => {
                    let results = tile.results.iter().zip(&candidate.outputs).filter(|(_, output)| output.is_some());
                    let outputs =
                        results.map(|(result, _)| solution.define_expr(graph, &result.value, bindings)).collect();
                    solution.instructions.push(Instruction { tile, cost: candidate.cost, inputs, outputs });
                }
            }
        }
        solution.outputs = boundary.outputs.iter().map(|&(_, class)| solution.gates[&graph.find(class)]).collect();
        solution
    }

    fn define_expr(&mut self, graph: &Graph, expr: &Expr, bindings: &[Id]) -> Gate {
        let (facts, class) = graph.inspect(expr, bindings);
        match (class.and_then(|class| self.gates.get(&class)), facts.constant()) {
            (Some(&gate), _) => gate,
            (None, Some(value)) => self.define(Operator::constant(value, expr.sort()), &[], class),
            (None, None) => {
                let args: Vec<Gate> = expr.args.iter().map(|arg| self.define_expr(graph, arg, bindings)).collect();
                self.define(expr.op, &args, class)
            }
        }
    }

    /// A class keeps the first gate that it was given.
    fn define(&mut self, op: Operator, args: &[Gate], class: Option<Id>) -> Gate {
        if let Some(&gate) = class.and_then(|class| self.gates.get(&class)) {
            return gate;
        }
        let gate = self.circuit.add(op, args);
        self.classes.resize(self.circuit.size(), class);
        self.gates.extend(class.map(|class| (class, gate)));
        gate
    }

    /// The [`signature`] of each instruction, by today's names of the classes.
    pub(super) fn signatures(&self, graph: &Graph) -> impl Iterator<Item = Signature> {
        let class = |&gate: &Gate| self.classes[gate].map(|class| graph.find(class));
        self.instructions
            .iter()
            .map(move |instruction| signature(instruction.tile, instruction.inputs.iter().filter_map(class)))
    }

    /// Which instructions would not be needed if `gate` were there for free.
    pub(super) fn spent_only_on(&self, gate: Gate) -> Vec<&Instruction<'r>> {
        let mut needed = vec![false; self.circuit.size()];
        self.outputs.iter().for_each(|&output| needed[output] = true);
        let mut written = vec![false; self.circuit.size()];
        self.instructions
            .iter()
            .flat_map(|instruction| &instruction.outputs)
            .for_each(|&output| written[output] = true);
        let mut spent = Vec::new();
        for instruction in self.instructions.iter().rev() {
            if instruction.outputs.iter().any(|&output| needed[output] && output != gate) {
                for &input in &instruction.inputs {
                    needed[input] = true;
                    // A view has no instruction of its own, and stands for what it reads.
                    self.circuit.args(input).into_iter().for_each(|arg| needed[arg] |= !written[input]);
                }
            } else {
                spent.push(instruction);
            }
        }
        spent
    }
}

type Signature = (*const Tile, SmallVec<[Id; 4]>);

/// What lets an instruction be known again in a later e-graph.
pub(super) fn signature(tile: &Tile, inputs: impl Iterator<Item = Id>) -> Signature {
    let mut inputs: SmallVec<[Id; 4]> = inputs.collect();
    inputs.sort_unstable();
    (tile, inputs)
}
