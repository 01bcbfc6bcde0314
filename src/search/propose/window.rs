//! A window: a few classes taken as free inputs, and every class that can be computed from them.

use egg::{Id, Language};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::samples::{self, Values};
use crate::rule::Operator;
use crate::search::{Circuit, Facts, Gate, Graph, Solution};

const MAX_GATES: usize = 700;

pub struct Window {
    /// Its first gates are its inputs.
    pub circuit: Circuit,
    pub inputs: Vec<Facts>,
    pub classes: Vec<Id>,
    pub gates: FxHashMap<Id, Gate>,
    /// The gates below this number are those of the present solution.
    pub chosen: usize,
    pub values: Values,
}

/// Gates of the solution, at most `limit` if possible, that `root` is a function of. The cut goes
/// as deep as the limit lets it, first where paths meet again.
pub fn cut(solution: &Solution, root: Gate, limit: usize) -> Vec<Gate> {
    let circuit = &solution.circuit;
    let is_constant = |gate: Gate| circuit.op(gate).as_constant().is_some();
    let opened = |leaves: &[Gate], gate: Gate| {
        let mut next: Vec<Gate> =
            leaves.iter().copied().filter(|&leaf| leaf != gate).chain(circuit.args(gate)).collect();
        next.retain(|&leaf| !is_constant(leaf));
        next.sort_unstable();
        next.dedup();
        next
    };
    let (mut leaves, mut best) = (vec![root], vec![root]);
    // A cut may swell for a while before paths meet again.
    for _ in 0..16 * limit {
        let options =
            leaves.iter().rev().filter(|&&leaf| circuit.op(leaf).is_lanewise()).map(|&leaf| opened(&leaves, leaf));
        let Some(next) = options.min_by_key(Vec::len).filter(|next| next.len() <= limit + 3) else { break };
        leaves = next;
        if leaves.len() <= limit && leaves.iter().all(|&leaf| solution.classes[leaf].is_some()) {
            best.clone_from(&leaves);
        }
    }
    best
}

impl Window {
    /// The window over these gates of the solution, with no values yet.
    pub fn new(graph: &Graph, solution: &Solution, leaves: &[Gate]) -> Window {
        let mut window = Window {
            circuit: Circuit::default(),
            inputs: Vec::new(),
            classes: Vec::new(),
            gates: FxHashMap::default(),
            chosen: 0,
            values: Vec::new(),
        };
        let class_of = |gate: Gate| solution.classes[gate].map(|class| graph.find(class));
        for class in leaves.iter().filter_map(|&leaf| class_of(leaf)) {
            if !window.gates.contains_key(&class) {
                window.define(class, Operator::Var(window.inputs.len() as u16, graph.data(class).sort), &[]);
                window.inputs.push(graph.data(class).facts);
            }
        }
        for gate in leaves.first().copied().unwrap_or(0)..solution.circuit.size() {
            let args: Option<SmallVec<[Id; 4]>> = solution.circuit.args(gate).into_iter().map(class_of).collect();
            if let (Some(class), Some(args)) = (class_of(gate), args) {
                window.try_define(graph, class, solution.circuit.op(gate), &args);
            }
        }
        window.chosen = window.circuit.size();
        let mut next = 0;
        while next < window.circuit.size() && window.circuit.size() < MAX_GATES {
            if graph.constant(window.classes[next]).is_none() {
                for parent in graph.egraph()[window.classes[next]].parents() {
                    let node = graph.egraph().id_to_node(parent);
                    window.try_define(graph, graph.find(parent), node.op, node.children());
                }
            }
            next += 1;
        }
        window
    }

    fn try_define(&mut self, graph: &Graph, class: Id, op: Operator, args: &[Id]) {
        let is_known = |&arg: &Id| graph.constant(arg).is_some() || self.gates.contains_key(&graph.find(arg));
        if args.is_empty()
            || !op.is_lanewise()
            || self.gates.contains_key(&class)
            || graph.constant(class).is_some()
            || !args.iter().all(is_known)
        {
            return;
        }
        let gate = |&arg: &Id| match (self.gates.get(&graph.find(arg)), graph.constant(arg)) {
            (None, Some(value)) => self.define(graph.find(arg), Operator::constant(value, graph.data(arg).sort), &[]),
            _ => self.gates[&graph.find(arg)],
        };
        let args: SmallVec<[Gate; 4]> = args.iter().map(gate).collect();
        self.define(class, op, &args);
    }

    fn define(&mut self, class: Id, op: Operator, args: &[Gate]) -> Gate {
        let gate = self.circuit.add(op, args);
        self.classes.resize(self.circuit.size(), class);
        self.gates.insert(class, gate);
        gate
    }

    /// Replaces the first samples by those in which the classes of the inputs have these values.
    pub fn lead_with<'a>(&mut self, inputs: impl Iterator<Item = (Id, &'a [u32])>) {
        inputs.for_each(|(class, values)| self.values[self.gates[&class]][..values.len()].copy_from_slice(values));
        samples::evaluate(&self.circuit, &mut self.values, self.inputs.len());
    }

    /// For each gate, whether it is computed from `root`.
    pub fn dependents(&self, root: Gate) -> Vec<bool> {
        let mut depends = vec![false; self.circuit.size()];
        for gate in root..self.circuit.size() {
            depends[gate] = gate == root || self.circuit.args(gate).into_iter().any(|arg| depends[arg]);
        }
        depends
    }
}
