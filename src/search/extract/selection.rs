//! One choice of instructions, and the program that it is.

use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cover::{Argument, Demand};
use super::{Action, Cover, View};
use crate::codegen::{Cost, Operand, Operation, Program};
use crate::rule::Home;
use crate::target::Place;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// Candidates, each after those that it reads from.
    pub chosen: Vec<usize>,
    pub cost: Cost,
}

impl Selection {
    /// The candidates that the results need, where `choice` names an acyclic one for each demand.
    /// A demand that an earlier candidate writes anyway needs no other.
    pub(super) fn new(cover: &Cover, choice: impl Fn(Demand) -> usize) -> Selection {
        let mut written = vec![false; cover.demands.len()];
        let mut chosen = Vec::new();
        let mut pending: Vec<Demand> = cover.roots.iter().rev().map(|&(_, root)| root).collect();
        while let Some(&demand) = pending.last() {
            let candidate = &cover.candidates[choice(demand)];
            // Flags come last, so that they are written just before they are read.
            let unwritten = candidate.inputs.iter().filter(|&&input| !written[input]);
            match unwritten.min_by_key(|&&input| cover.demands[input].1.is_flag()) {
                _ if written[demand] => _ = pending.pop(),
                Some(&input) => pending.push(input),
                None => {
                    chosen.push(choice(demand));
                    candidate.outputs.iter().flatten().for_each(|&output| written[output] = true);
                }
            }
        }
        let mut selection = Selection { chosen, cost: 0 };
        selection.drop_redundant(cover);
        selection.cost = selection.chosen.iter().map(|&index| cover.candidates[index].cost).sum();
        selection
    }

    /// Drops each candidate whose results a later one writes again before they are read.
    fn drop_redundant(&mut self, cover: &Cover) {
        let mut needed = vec![false; cover.demands.len()];
        cover.roots.iter().for_each(|&(_, root)| needed[root] = true);
        self.chosen.reverse();
        self.chosen.retain(|&index| {
            let candidate = &cover.candidates[index];
            let is_needed = candidate
                .outputs
                .iter()
                .flatten()
                .fold(false, |any, &output| std::mem::take(&mut needed[output]) | any);
            candidate.inputs.iter().for_each(|&input| needed[input] |= is_needed);
            is_needed
        });
        self.chosen.reverse();
    }

    /// Up to `size` chosen candidates that are connected to `seed` by what they read and write.
    pub(super) fn neighbourhood(&self, cover: &Cover, seed: usize, size: usize, rng: &mut Rng) -> FxHashSet<usize> {
        let demands = |index: usize| {
            cover.candidates[index].inputs.iter().chain(cover.candidates[index].outputs.iter().flatten())
        };
        let mut touching: FxHashMap<Demand, Vec<usize>> = FxHashMap::default();
        for &index in &self.chosen {
            demands(index).for_each(|&demand| touching.entry(demand).or_default().push(index));
        }
        let (mut members, mut frontier) = (FxHashSet::default(), vec![seed]);
        while members.len() < size && !frontier.is_empty() {
            let next = frontier.swap_remove(rng.usize(..frontier.len()));
            if !matches!(cover.candidates[next].action, Action::Input(_)) && members.insert(next) {
                frontier.extend(demands(next).filter_map(|demand| touching.remove(demand)).flatten());
            }
        }
        members
    }

    pub fn program<'r>(&self, cover: &Cover<'r>, inputs: &[Place]) -> Program<'r> {
        let mut program = Program::default();
        for &place in inputs {
            let value = program.new_value(if matches!(place, Place::Sgpr(_)) { Home::Scalar } else { Home::Vector });
            program.inputs.push((place, value));
        }
        let mut operands: FxHashMap<Demand, Operand> = FxHashMap::default();
        for candidate in self.chosen.iter().map(|&index| &cover.candidates[index]) {
            let results: Vec<Operand> = match &candidate.action {
                Action::Input(place) => program
                    .inputs
                    .iter()
                    .filter(|input| input.0 == *place)
                    .map(|input| Operand::whole(input.1))
                    .collect(),
                &Action::Immediate(value) => vec![Operand::Constant(value)],
                &Action::View(View::Ballot(word)) => operands[&candidate.inputs[0]]
                    .value()
                    .map(|value| Operand::Value { value, word })
                    .into_iter()
                    .collect(),
                Action::View(_) => vec![operands[&candidate.inputs[0]]],
                Action::Tile { tile, form, arguments, .. } => {
                    let operand = |argument: &Argument| match argument {
                        Argument::Constant(value) => Operand::Constant(*value),
                        Argument::Demand(demand) => operands[demand],
                    };
                    let results = tile.written_homes().map(|home| program.new_value(home)).collect();
                    let operation =
                        Operation { tile, form: *form, operands: arguments.iter().map(operand).collect(), results };
                    let results = operation.results.iter().copied().map(Operand::whole).collect();
                    program.operations.push(operation);
                    results
                }
            };
            operands.extend(
                candidate.outputs.iter().zip(results).filter_map(|(output, result)| Some(((*output)?, result))),
            );
        }
        program.outputs = cover.roots.iter().map(|(place, root)| (*place, operands[root])).collect();
        program
    }
}
