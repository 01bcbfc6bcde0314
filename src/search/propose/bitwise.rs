//! Maps the solution's bitwise networks onto the target's bitwise instructions.

use egg::Id;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::repertoire::Repertoire;
use super::rewire::{self, Cell, Network};
use crate::rule::{Expr, Operator, Sort};
use crate::search::explain::node_of;
use crate::search::{Circuit, Gate, Graph, Lemma, Solution};

/// Networks that were shrunk before, with the tables allowed. The limbs of a wide value repeat one.
pub type Shrunk = FxHashMap<(Network, Vec<u8>), Option<Network>>;

/// The gates that a cell for `gate` would read, and its table, if the gate is bitwise.
fn as_cell(circuit: &Circuit, gate: Gate) -> Option<(u8, Vec<Gate>)> {
    let (op, args) = (circuit.op(gate), circuit.args(gate));
    let (table, operands) = match op {
        Operator::Lookup => (circuit.op(args[0]).as_constant(), &args[1..]),
        _ if op.is_bitwise() => (None, &args[..]),
        _ => return None,
    };
    let fixed = |gate: Gate| circuit.op(gate).as_constant().filter(|&bits| bits == 0 || bits == u32::MAX);
    let reads = operands.iter().copied().filter(|&operand| fixed(operand).is_none()).unique().collect_vec();
    let pattern = |&operand: &Gate| {
        fixed(operand).unwrap_or_else(|| [0xf0, 0xcc, 0xaa][reads.iter().take_while(|&&read| read != operand).count()])
    };
    let mut values = table.into_iter().chain(operands.iter().map(pattern));
    let table = op.apply(std::array::from_fn(|_| values.next().unwrap_or(0))) as u8;
    (!reads.is_empty()).then_some((table, reads))
}

/// Adds a smaller network for each one in the solution that has one, and says what it added.
pub fn remap(graph: &mut Graph, solution: &Solution, repertoires: &[Repertoire], shrunk: &mut Shrunk) -> Vec<Lemma> {
    let circuit = &solution.circuit;
    let cells = (0..circuit.size())
        .map(|gate| as_cell(circuit, gate).filter(|_| solution.classes[gate].is_some()))
        .collect_vec();
    let (live, mut done, mut lemmas) =
        (circuit.cone(solution.outputs.iter().copied()), vec![false; circuit.size()], Vec::new());
    for root in (0..circuit.size()).rev().filter(|&gate| live[gate] && cells[gate].is_some()) {
        if done[root] {
            continue;
        }
        let leaves = leaves_below(&cells, root);
        let mut signals: FxHashMap<Gate, usize> =
            leaves.iter().enumerate().map(|(signal, &leaf)| (leaf, signal)).collect();
        let (mut network, mut members) =
            (Network { inputs: leaves.len(), cells: Vec::new(), outputs: Vec::new() }, Vec::new());
        for (gate, (table, reads)) in cells.iter().enumerate().filter_map(|(gate, cell)| Some((gate, cell.as_ref()?))) {
            if live[gate]
                && !signals.contains_key(&gate)
                && reads.iter().all(|read| signals.contains_key(read))
                && members.len() < 40
            {
                network.cells.push(Cell {
                    table: *table,
                    reads: std::array::from_fn(|position| signals[&reads[position.min(reads.len() - 1)]]),
                });
                signals.insert(gate, leaves.len() + members.len());
                members.push(gate);
                done[gate] = true;
            }
        }
        let read_outside = (0..circuit.size())
            .filter(|gate| live[*gate] && !members.contains(gate))
            .flat_map(|gate| circuit.args(gate));
        let outputs = read_outside
            .chain(solution.outputs.iter().copied())
            .filter(|gate| members.contains(gate))
            .sorted()
            .dedup()
            .collect_vec();
        network.outputs = outputs.iter().map(|output| signals[output]).collect();

        let class = |gate: Gate| solution.classes[gate];
        let (Some(root_class), Some(inputs)) =
            (class(root), leaves.iter().map(|&leaf| class(leaf)).collect::<Option<Vec<Id>>>())
        else {
            continue;
        };
        let forms = &super::unit_of(repertoires, graph, root_class).tables;
        let tables = (0..=u8::MAX).filter(|&table| forms[usize::from(table)].is_some()).collect_vec();
        let smaller =
            shrunk.entry((network.clone(), tables)).or_insert_with_key(|(network, tables)| network.shrink(tables));
        let Some(smaller) = smaller.as_ref().filter(|_| members.len() > 1) else { continue };

        let mut roots = vec![None; inputs.len()];
        let mut classes = inputs;
        for cell in &smaller.cells {
            let form = forms[usize::from(cell.table)].as_ref().expect("only the target's tables are drawn");
            let operands = cell.reads.map(|signal| classes[signal]);
            classes.push(graph.add_expr(form, &operands));
            roots.push(node_of(graph, form, &operands));
        }
        for (index, output) in
            outputs.into_iter().enumerate().filter_map(|(index, output)| Some((index, class(output)?)))
        {
            if graph.union(output, classes[smaller.outputs[index]]) {
                let sides = [&network, smaller].map(|network| unfold(network, network.outputs[index], forms, &mut 200));
                let [left, right] = sides;
                lemmas.push(Lemma {
                    root: roots[smaller.outputs[index]],
                    method: "truth table",
                    identity: left.zip(right),
                });
            }
        }
    }
    lemmas
}

/// At most six gates that `root` is a bitwise function of, as far down as that allows.
fn leaves_below(cells: &[Option<(u8, Vec<Gate>)>], root: Gate) -> Vec<Gate> {
    let (mut leaves, mut best) = (vec![root], Vec::new());
    while leaves.len() <= rewire::INPUTS + 4 {
        let opened = |gate: &Gate| {
            let (_, reads) = cells[*gate].as_ref()?;
            Some(leaves.iter().filter(|&leaf| leaf != gate).chain(reads).copied().sorted().dedup().collect_vec())
        };
        let Some(next) = leaves.iter().rev().filter_map(opened).min_by_key(Vec::len) else { break };
        leaves = next;
        if leaves.len() <= rewire::INPUTS {
            best.clone_from(&leaves);
        }
    }
    best
}

/// A signal as an expression over the inputs, unless that takes more than `left` cells.
fn unfold(network: &Network, signal: usize, forms: &[Option<Expr>], left: &mut usize) -> Option<Expr> {
    let Some(cell) = signal.checked_sub(network.inputs).map(|index| network.cells[index]) else {
        return Some(Expr::variable(signal, Sort::Word));
    };
    *left = left.checked_sub(1)?;
    let operands: Option<Vec<Expr>> = (0..3)
        .map(|position| unfold(network, if cell.uses(position) { cell.reads[position] } else { 0 }, forms, left))
        .collect();
    Some(forms[usize::from(cell.table)].as_ref()?.substitute(&operands?))
}
