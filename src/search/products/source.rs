//! The function to regroup, as a circuit of words.

use egg::{Id, Language};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::rule::Operator;
use crate::search::{Boundary, Circuit, Facts, Gate, Graph};

const SAMPLES: u64 = 4;

pub struct Source {
    pub circuit: Circuit,
    pub facts: Vec<Facts>,
    pub outputs: Vec<Gate>,
    /// The class that each of the circuit's variables stands for.
    pub given: Vec<Id>,
    /// Each gate's value, for a few random inputs.
    pub samples: Vec<Vec<u32>>,
}

impl Source {
    /// Each class is taken as the node that made it. The first `start` are given.
    pub fn new(start: usize, graph: &Graph, boundary: &Boundary) -> Self {
        let (mut circuit, mut facts, mut given) = (Circuit::default(), Vec::new(), Vec::new());
        let mut gates: FxHashMap<Id, Gate> = FxHashMap::default();
        for class in graph.classes() {
            let data = graph.data(class);
            let gate_of = |child: &Id| gates.get(&graph.find(*child)).copied();
            let first = graph
                .nodes(class)
                .iter()
                .find_map(|node| Some((node.op, node.children().iter().map(gate_of).collect::<Option<Vec<_>>>()?)));
            let gate = match (data.facts.constant(), first) {
                (Some(value), _) => circuit.add(Operator::constant(value, data.sort), &[]),
                (None, Some((op, args))) if usize::from(data.age) >= start => circuit.add(op, &args),
                _ => {
                    given.push(data.age);
                    circuit.add(Operator::Var(given.len() as u16 - 1, data.sort), &[])
                }
            };
            facts.resize(circuit.size(), data.facts);
            gates.insert(class, gate);
        }
        let outputs = boundary.outputs.iter().map(|&(_, class)| gates[&graph.find(class)]).collect();
        let samples = (0..SAMPLES).map(|seed| sample(&circuit, &facts, seed)).collect();
        Source { circuit, facts, outputs, given, samples }.with_whole_products()
    }

    /// Compilers take the low half of `(t * n) * p` from `t * (n * p)`, and the high half from the whole
    /// product. This takes both from the whole product, whose factor is the later one.
    fn with_whole_products(self) -> Self {
        // For a sum of products with constants, its latest factor.
        let mut factors: Vec<Option<Gate>> = Vec::new();
        for gate in 0..self.circuit.size() {
            let args = self.circuit.args(gate);
            let mut variable = args.iter().copied().filter(|&arg| self.constant(arg).is_none());
            factors.push(match self.circuit.op(gate) {
                Operator::Mul | Operator::MulHigh => variable.exactly_one().ok(),
                Operator::Sum | Operator::Carry => variable.try_fold(0, |latest, arg| Some(factors[arg]?.max(latest))),
                _ => None,
            });
        }
        let values = |gate: Gate| self.samples.iter().map(|values| values[gate]).collect_vec();
        let words = factors.iter().positions(Option::is_some).filter(|&gate| values(gate).iter().all(|&it| it > 0xff));
        let mut twins: FxHashMap<Gate, Gate> = FxHashMap::default();
        for equal in words.into_group_map_by(|&gate| values(gate)).into_values().filter(|equal| equal.len() > 1) {
            let Some(whole) = equal.iter().copied().max_by_key(|&gate| factors[gate]) else { continue };
            let before = self.circuit.cone([whole]);
            twins.extend(
                equal.into_iter().filter(|&it| factors[it] < factors[whole] && !before[it]).map(|it| (it, whole)),
            );
        }
        if twins.is_empty() { self } else { self.with_twins(&twins).unwrap_or(self) }
    }

    /// Each gate is replaced by its twin, if it has one. `None` if a gate would then need itself.
    fn with_twins(&self, twins: &FxHashMap<Gate, Gate>) -> Option<Self> {
        let (mut circuit, mut facts, mut images) = (Circuit::default(), Vec::new(), FxHashMap::<Gate, Gate>::default());
        let twin = |gate: Gate| twins.get(&gate).copied().unwrap_or(gate);
        let mut pending = self.outputs.iter().rev().map(|&gate| twin(gate)).collect_vec();
        while let Some(&gate) = pending.last().filter(|_| pending.len() <= self.circuit.size() + self.outputs.len()) {
            let args = self.circuit.args(gate).into_iter().map(twin).collect_vec();
            if let Some(&missing) = args.iter().find(|arg| !images.contains_key(arg)) {
                pending.push(missing);
                continue;
            }
            images.insert(gate, circuit.add(self.circuit.op(gate), &args.iter().map(|arg| images[arg]).collect_vec()));
            facts.resize(circuit.size(), self.facts[gate]);
            pending.pop();
        }
        let outputs = self.outputs.iter().map(|&gate| images.get(&twin(gate)).copied()).collect::<Option<_>>()?;
        let samples = (0..SAMPLES).map(|seed| sample(&circuit, &facts, seed)).collect();
        Some(Source { circuit, facts, outputs, given: self.given.clone(), samples })
    }

    /// The words that `gate` tests for being other than zero, in no order.
    pub fn tested_words(&self, gate: Gate) -> Option<Vec<Gate>> {
        let (mut words, mut pending) = (Vec::new(), self.circuit.args(gate).to_vec());
        (self.circuit.op(gate) == Operator::BoolNot).then_some(())?;
        while let Some(test) = pending.pop() {
            match (self.circuit.op(test), &self.circuit.args(test)[..]) {
                (Operator::BoolAnd, parts) => pending.extend(parts),
                (Operator::Eq, &[word, zero] | &[zero, word]) if self.constant(zero) == Some(0) => words.push(word),
                _ => return None,
            }
        }
        Some(words)
    }

    pub fn constant(&self, gate: Gate) -> Option<u32> {
        self.circuit.op(gate).as_constant()
    }

    /// A bound that the prover can follow. Of a computed word, it may know only which high bits are zero.
    pub fn max(&self, gate: Gate) -> u32 {
        let max = self.facts[gate].max;
        if self.circuit.args(gate).is_empty() { max } else { u32::MAX.checked_shr(max.leading_zeros()).unwrap_or(0) }
    }
}

fn sample(circuit: &Circuit, facts: &[Facts], seed: u64) -> Vec<u32> {
    let (mut rng, mut values) = (fastrand::Rng::with_seed(seed), Vec::new());
    for (gate, facts) in facts.iter().enumerate() {
        let (op, args) = (circuit.op(gate), circuit.args(gate));
        values.push(match op.as_constant() {
            Some(value) => value,
            None if matches!(op, Operator::Var(..)) || !op.is_lanewise() => rng.u32(..=facts.max),
            None => op.apply(std::array::from_fn(|index| args.get(index).map_or(0, |&arg| values[arg]))),
        });
    }
    values
}
