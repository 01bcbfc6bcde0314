//! Propose and prove: finds equalities by their values, whatever the spelling.
//!
//! Each value of the present solution is looked at in a window of nearby classes. Where another
//! class, or an instruction or three over nearby classes, has the same values, the two are merged.

mod bank;
mod bitwise;
mod booleans;
mod check;
mod exhaustive;
mod order;
mod repertoire;
mod rewire;
mod samples;
mod shortlist;
mod window;
mod words;

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use egg::Id;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use bitwise::remap;
pub use repertoire::Repertoire;
pub use samples::sample;

use super::explain::node_of;
use super::{Gate, Graph, Node, Solution};
use crate::codegen::ONE_INSTRUCTION;
use crate::rule::{Expr, Operator, Sort};
use crate::term::{Term, Terms};
use bank::{Bank, Focus};
use check::{Conjecture, Premises};
use shortlist::Shortlist;
use window::Window;

const WINDOW_INPUTS: usize = 6;
/// A function with at most this many inputs is one window.
const WHOLE_INPUTS: usize = 8;
const WINDOW_ROWS: usize = 256;
/// The words and the constants that proposals for one target are built from.
const POOL_VARIABLES: usize = 5;
const POOL_CONSTANTS: usize = 6;
/// The most instructions in one proposal.
const MAX_COST: u32 = 4;
/// The most inputs of a function whose short programs are all tried.
const EXHAUSTIVE_INPUTS: usize = 3;

/// An equality that was found by values.
#[derive(Clone, Debug)]
pub struct Lemma {
    /// The node that the lemma put into the target's class.
    pub(super) root: Option<Node>,
    pub method: &'static str,
    /// Both sides over the leaves of the cut, unless they are too large to write out.
    pub identity: Option<(Expr, Expr)>,
}

/// How a function's search stands. It lasts over all rounds.
pub struct Proposer<'a> {
    pub terms: &'a mut Terms,
    /// For the vector unit, and for the scalar unit if there is one.
    pub repertoires: &'a [Repertoire<'a>],
    /// The term of each of the function's input words, and what holds wherever a result matters.
    pub inputs: Vec<Term>,
    pub assumptions: Vec<Term>,
    /// Values of the inputs that every window has among its samples.
    pub traps: &'a [Vec<u32>],
    /// Whether Z3 proves every lemma, or only those that samples leave in doubt.
    pub always_prove: bool,
    /// How many more banks may be built.
    pub banks: usize,
    /// How many more proofs of lemmas may run out of budget.
    pub undecided_proofs_left: u32,
    pub memory: Memory,
}

#[derive(Default)]
pub struct Memory {
    /// What was proposed for a focus with these values. The limbs of a wide value repeat one.
    tried: rustc_hash::FxHashSet<u64>,
    shrunk: bitwise::Shrunk,
    conjectures: FxHashMap<u64, bool>,
    /// The length up to which every program was tried for the result, and the constants that they were over.
    pub exhausted: Option<(u32, Vec<u32>)>,
}

impl<'a> Proposer<'a> {
    /// Merges what can be found around `solution`, and returns the lemmas.
    pub fn propose(&mut self, graph: &mut Graph, solution: &Solution) -> Vec<Lemma> {
        let mut by_cut: BTreeMap<Vec<Gate>, Vec<Gate>> = BTreeMap::new();
        let (circuit, live) = (&solution.circuit, solution.circuit.cone(solution.outputs.iter().copied()));
        let all_inputs = (0..self.inputs.len()).filter(|&input| live[input]).collect_vec();
        let is_lanewise =
            (0..circuit.size()).all(|gate| circuit.args(gate).is_empty() || circuit.op(gate).is_lanewise());
        let is_small = all_inputs.len() <= WHOLE_INPUTS && is_lanewise;
        let traps = (is_lanewise && !self.traps.is_empty()).then(|| samples::values_at(circuit, self.traps));
        for target in solution.instructions.iter().flat_map(|instruction| &instruction.outputs).copied().unique() {
            if live[target] && !circuit.args(target).is_empty() && circuit.op(target).is_lanewise() {
                by_cut
                    .entry(if is_small { all_inputs.clone() } else { window::cut(solution, target, WINDOW_INPUTS) })
                    .or_default()
                    .push(target);
            }
        }
        let mut lemmas = Vec::new();
        for (leaves, targets) in
            by_cut.into_iter().sorted_by_key(|(_, targets)| std::cmp::Reverse(targets.iter().max().copied()))
        {
            if self.is_spent() {
                break;
            }
            let mut window = Window::new(graph, solution, &leaves);
            let class = |gate: Gate| solution.classes[gate].map(|class| graph.find(class));
            let own = |leaf: usize| {
                (0..self.inputs.len())
                    .find(|&input| class(input) == Some(window.classes[leaf]))
                    .map(|input| self.inputs[input])
            };
            let mut context = Premises::new(self.terms, (0..window.inputs.len()).map(own).collect(), &self.assumptions);
            window.values = context.sample(self.terms, &window.circuit, &window.inputs, WINDOW_ROWS, 0);
            if let Some(traps) = &traps {
                window.lead_with(leaves.iter().filter_map(|&leaf| Some((class(leaf)?, &traps[leaf][..]))));
            }
            let targets = targets
                .into_iter()
                .rev()
                .filter_map(|target| Some((target, *window.gates.get(&class(target)?)?)))
                .collect_vec();
            for (target, gate) in targets.into_iter().filter(|&(_, gate)| gate >= window.inputs.len()) {
                if self.is_spent() {
                    break;
                }
                let twins = twins(&window, gate).map(|twin| ("equal values", twin)).collect_vec();
                let built =
                    self.synthesize(graph, solution, &window, target, gate).into_iter().map(|expr| ("synthesis", expr));
                for (method, proposal) in twins
                    .into_iter()
                    .chain(built)
                    .chain(other_conditions(&window, gate).map(|expr| ("unobserved difference", expr)))
                {
                    lemmas.extend(self.merge(graph, &window, &mut context, gate, &proposal).map(|identity| Lemma {
                        root: root_node(graph, &window, &proposal),
                        method,
                        identity,
                    }));
                }
            }
        }
        lemmas.extend(remap(graph, solution, self.repertoires, &mut self.memory.shrunk));
        lemmas
    }

    /// Whether no new conjecture could be accepted.
    fn is_spent(&self) -> bool {
        self.always_prove && self.undecided_proofs_left == 0
    }

    /// Merges the proposal into the target's class if it is new and holds.
    fn merge(
        &mut self,
        graph: &mut Graph,
        window: &Window,
        context: &mut Premises,
        target: Gate,
        proposal: &Expr,
    ) -> Option<Option<(Expr, Expr)>> {
        if graph.inspect(proposal, &window.classes).1 == Some(graph.find(window.classes[target])) {
            return None;
        }
        let conjecture = Conjecture::new(window, target, proposal);
        let identity = conjecture.identity();
        let key =
            identity.as_ref().map(|identity| FxBuildHasher.hash_one((identity, &window.inputs, &context.assumptions)));
        let known = key.and_then(|key| self.memory.conjectures.get(&key).copied());
        let holds = known.unwrap_or_else(|| {
            conjecture.holds(self.terms, context, self.always_prove, &mut self.undecided_proofs_left)
        });
        self.memory.conjectures.extend(key.map(|key| (key, holds)));
        holds.then(|| {
            let class = graph.add_expr(proposal, &window.classes);
            graph.union(window.classes[target], class);
            identity
        })
    }

    fn synthesize(
        &mut self,
        graph: &Graph,
        solution: &Solution,
        window: &Window,
        target: Gate,
        gate: Gate,
    ) -> Vec<Expr> {
        let spent = solution.spent_only_on(target);
        let saving =
            (spent.iter().map(|instruction| instruction.cost).sum::<u32>() + ONE_INSTRUCTION / 2) / ONE_INSTRUCTION;
        if saving < 2 || self.banks == 0 {
            return Vec::new();
        }
        let in_window = |&gate: &Gate| window.gates.get(&graph.find(solution.classes[gate]?)).copied();
        let doomed = spent.iter().flat_map(|instruction| &instruction.outputs).filter_map(in_window).collect_vec();
        let kept = solution
            .instructions
            .iter()
            .flat_map(|instruction| &instruction.outputs)
            .filter_map(in_window)
            .filter(|gate| !doomed.contains(gate));
        let boundary = spent.iter().flat_map(|instruction| &instruction.inputs).filter_map(in_window).collect_vec();
        let focus = focus(window, gate, &kept.collect_vec(), &boundary);
        let shape =
            focus.variables.iter().chain([&gate]).map(|&gate| (&window.values[gate], focus.costs[gate])).collect_vec();
        if !self.memory.tried.insert(FxBuildHasher.hash_one((&shape, saving))) {
            return Vec::new();
        }
        self.banks -= 1;

        let most = saving.min(MAX_COST);
        let bank = Bank::new(window, unit_of(self.repertoires, graph, window.classes[gate]), &focus, most);
        let wanted = &window.values[gate];
        if window.circuit.op(gate).sort() == Sort::Bool {
            return tests_for(&bank, &focus, wanted, most);
        }
        let mut list = Shortlist::new(&window.values, wanted, most);
        words::find(&bank, &mut list);
        // A word that takes two values is a test, even if the source never names one.
        let mut selects = Vec::new();
        if let Some([&yes, &no]) = wanted.iter().unique().take(3).collect_array() {
            let bits = wanted.iter().map(|&value| u32::from(value == yes)).collect_vec();
            let select = |test| {
                Expr::new(Operator::Select, [test, Expr::leaf(Operator::Word(yes)), Expr::leaf(Operator::Word(no))])
            };
            selects.extend(tests_for(&bank, &focus, &bits, (saving - 1).min(MAX_COST)).into_iter().map(select));
        }
        let cone = window.circuit.cone([gate]);
        let support = (0..window.inputs.len()).filter(|&input| cone[input]).collect_vec();
        if solution.outputs == [target]
            && self.inputs.len() <= EXHAUSTIVE_INPUTS
            && support.iter().all(|input| focus.variables.contains(input))
        {
            let length = (saving - 1).min(2);
            if length == 2 {
                exhaustive::find(&bank, &mut list);
            }
            self.memory.exhausted = list.has_nothing_within(length).then(|| (length, focus.constants.clone()));
        }
        list.into_exprs().chain(selects).collect()
    }
}

/// Booleans that have the `wanted` values, in at most `most` instructions.
fn tests_for(bank: &Bank, focus: &Focus, wanted: &[u32], most: u32) -> Vec<Expr> {
    let window = bank.window;
    let mut list = Shortlist::new(&window.values, wanted, most);
    let inputs = (0..window.inputs.len()).filter(|&input| window.circuit.op(input).sort() == Sort::Word);
    order::find(&window.values, &inputs.chain(focus.variables.iter().copied()).unique().collect_vec(), &mut list);
    booleans::find(bank, &mut list);
    list.into_exprs().collect()
}

fn root_node(graph: &Graph, window: &Window, proposal: &Expr) -> Option<Node> {
    match proposal.as_variable() {
        Some(twin) => Some(Node::new(
            window.circuit.op(twin),
            &window.circuit.args(twin).into_iter().map(|arg| window.classes[arg]).collect_vec(),
        )),
        None => node_of(graph, proposal, &window.classes),
    }
}

fn unit_of<'a>(repertoires: &'a [Repertoire<'a>], graph: &Graph, class: Id) -> &'a Repertoire<'a> {
    &repertoires[usize::from(graph.data(class).uniform).min(repertoires.len() - 1)]
}

/// The constant, and the other gates, that have the target's values.
fn twins(window: &Window, target: Gate) -> impl Iterator<Item = Expr> {
    let (values, sort) = (&window.values[target], window.circuit.op(target).sort());
    let constant = values.iter().all_equal().then(|| Expr::leaf(Operator::constant(values[0], sort)));
    let is_twin =
        move |&gate: &Gate| gate != target && window.circuit.op(gate).sort() == sort && window.values[gate] == *values;
    let others = (0..window.circuit.size()).filter(is_twin).take(if constant.is_some() { 0 } else { 4 });
    constant.into_iter().chain(others.map(move |gate| Expr::variable(gate, sort)))
}

/// The target, if it is a select, on other conditions that differ only where its arms agree.
fn other_conditions(window: &Window, target: Gate) -> impl Iterator<Item = Expr> {
    let (args, dependents) = (window.circuit.args(target), window.dependents(target));
    let is_select = window.circuit.op(target) == Operator::Select;
    let operands = args.clone();
    let serves = move |&gate: &Gate| {
        let [own, other, yes, no] = [args[0], gate, args[1], args[2]].map(|gate| &window.values[gate]);
        window.circuit.op(gate).sort() == Sort::Bool
            && !dependents[gate]
            && own != other
            && (0..own.len()).all(|row| own[row] == other[row] || yes[row] == no[row])
    };
    (0..if is_select { window.circuit.size() } else { 0 }).filter(serves).take(3).map(move |condition| {
        Expr::new(
            Operator::Select,
            [(condition, Sort::Bool), (operands[1], Sort::Word), (operands[2], Sort::Word)]
                .map(|(gate, sort)| Expr::variable(gate, sort)),
        )
    })
}

/// `kept` are the gates that the solution computes anyway; `boundary` those that the target's own
/// instructions read.
fn focus(window: &Window, target: Gate, kept: &[Gate], boundary: &[Gate]) -> Focus {
    let (circuit, dependents, cone) = (&window.circuit, window.dependents(target), window.circuit.cone([target]));
    let mut costs: Vec<Option<u32>> = Vec::with_capacity(circuit.size());
    for (gate, &depends) in dependents.iter().enumerate() {
        let own = u32::from(circuit.op(gate) != Operator::BoolNot);
        let is_free = circuit.args(gate).is_empty() || kept.contains(&gate);
        costs.push((!depends).then(|| {
            if is_free {
                0
            } else {
                circuit.args(gate).into_iter().filter_map(|arg| costs[arg]).fold(own, u32::saturating_add)
            }
        }));
    }
    let is_variable = |&gate: &Gate| {
        circuit.op(gate).sort() == Sort::Word && circuit.op(gate).as_constant().is_none() && costs[gate].is_some()
    };
    let is_free = |&gate: &Gate| costs[gate] == Some(0);
    let below = (0..target).filter(|&gate| cone[gate]);
    let ranked =
        boundary.iter().copied().filter(is_free).chain(below.clone().filter(is_free)).chain(kept.iter().copied());
    let cheap = below.clone().filter(|&gate| gate < window.chosen).filter(|&gate| costs[gate] == Some(1));
    let variables = ranked.chain(cheap).filter(is_variable).unique().take(POOL_VARIABLES).collect();

    let written =
        below.rev().filter_map(|gate| if let Operator::Word(value) = circuit.op(gate) { Some(value) } else { None });
    let constants = [0, 1, u32::MAX].into_iter().chain(written).chain([31]).unique().take(POOL_CONSTANTS).collect();
    Focus { target, variables, constants, costs }
}
