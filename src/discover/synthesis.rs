//! Tries every program of one or two instructions for a fragment, over more constants than `opt` can
//! afford, and with no regard for the bits that are not read.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::rows::Rows;
use super::shape::word;
use crate::codegen::Forms;
use crate::optimize::Setup;
use crate::rule::{Expr, Family, Home, MAX_VARIABLES, Operator, Sort, Vocabulary};
use crate::search::{Fragment, Repertoire};

/// Programs are tried on this many rows, and those that pass are held to many more.
const ROWS: usize = 16;
const ALL_ROWS: usize = 512;
/// How many first instructions are tried at once under one second instruction.
const CHUNK: usize = 64;
const MAX_CONSTANTS: usize = 10;
const MAX_FOUND: usize = 6;
/// After this many programs that failed on the other rows, the few rows cannot be telling.
const MAX_MISSES: usize = 300;

/// Instructions with Booleans, which a repertoire lacks.
#[rustfmt::skip]
const WITH_BOOLEANS: [&str; 17] = [
    "(select p a b)", "(sum a b p)", "(diff a b p)", "(eq a b)", "(ne a b)", "(ult a b)", "(uge a b)", "(slt a b)",
    "(sge a b)", "(carry a b false)", "(and p:bool q)", "(or p:bool q)", "(xor p:bool q)", "(and p:bool (not q))",
    "(or p:bool (not q))", "(not (or p:bool q))", "(not (xor p:bool q))",
];
/// The truth tables that are tried on NVIDIA.
#[rustfmt::skip]
const LOGIC: [&str; 10] = [
    "(bit-select a b c)", "(xor a (xor b c))", "(or a (and b c))", "(and a (or b c))", "(xor a (and b c))",
    "(xor a (or b c))", "(and a (xor b c))", "(or a (xor b c))", "(and a (not b))", "(or a (not b))",
];

/// What one instruction computes.
struct Computation {
    value: Expr,
    sorts: Vec<Sort>,
    conditions: Vec<Expr>,
    needs_constant: Vec<bool>,
    /// The pairs of operands that may be swapped.
    symmetries: Vec<(usize, usize)>,
}

/// The steps of the vector unit, and of the scalar unit if there is one.
pub struct Synthesizer(Vec<Vec<Computation>>);

struct Value {
    expr: Expr,
    rows: [u32; ROWS],
    /// The variables that it reads, one bit each.
    variables: u64,
}

/// First instructions of one sort and over the same variables, with their values row by row.
struct Chunk<'v> {
    values: &'v [Value],
    rows: [[u32; CHUNK]; ROWS],
}

struct Synthesis {
    rows: Rows,
    /// The fragment's values on all rows and on the few, and the bits of them that are read.
    wanted: Vec<u32>,
    few: [u32; ROWS],
    mask: u32,
    found: Vec<Expr>,
    misses: usize,
}

impl Synthesizer {
    pub fn new(setup: &Setup) -> Self {
        let is_gcn = Family::of(setup.target) == Family::Gcn;
        let steps = |&unit: &Home| {
            let mut forms = Forms::new(setup.target, &setup.costs);
            let repertoire = Repertoire::new(&setup.rules.tiles, setup.target, unit, &mut forms);
            let own = repertoire.steps.iter().map(|step| {
                let needs_constant = (0..step.arity).map(|operand| step.needs_constant(operand)).collect();
                Computation {
                    conditions: step.tile.conditions.clone(),
                    needs_constant,
                    ..Computation::new(step.value.clone())
                }
            });
            let listed = WITH_BOOLEANS.iter().chain(if is_gcn { &[][..] } else { &LOGIC });
            let parse = |text: &&str| Vocabulary::prelude().parse(text, &mut Vec::new()).expect("the lists are sound");
            own.chain(listed.map(parse).map(Computation::new)).collect()
        };
        Synthesizer([Home::Vector, Home::Scalar][..1 + usize::from(is_gcn)].iter().map(steps).collect())
    }

    /// Programs of at most `length` instructions that have the fragment's values on all samples.
    pub fn programs(&self, fragment: &Fragment, length: u32) -> Vec<Expr> {
        let (expr, steps) = (fragment.expr(), &self.0[usize::from(fragment.is_uniform).min(self.0.len() - 1)]);
        let rows = Rows::sample_under(&fragment.variables(), &fragment.facts(), [&expr], ALL_ROWS);
        let wanted = rows.values(&expr).into_owned();
        let (telling, mask) = (telling_rows(&wanted), u32::MAX >> (32 - fragment.width));
        let leaf = |expr: Expr| {
            let values = rows.values(&expr);
            Value { rows: telling.map(|row| values[row]), variables: expr.variables(), expr: expr.clone() }
        };
        let variables = expr.parts().filter(|part| part.as_variable().is_some()).unique().cloned().collect_vec();
        let constants = constants(&expr, &wanted, mask).take(MAX_CONSTANTS).map(word);
        let pool = variables.into_iter().chain(constants).map(leaf).collect_vec();
        let few = telling.map(|row| wanted[row]);
        let mut synthesis = Synthesis { rows, wanted, few, mask, found: Vec::new(), misses: 0 };

        let firsts = first_instructions(steps, &pool);
        for first in firsts.iter().filter(|first| first.expr.sort() == expr.sort()) {
            if first.rows.map(|value| value & mask) == few {
                synthesis.offer(first.expr.clone());
            }
        }
        if length > 1 && synthesis.found.is_empty() {
            let chunks = firsts.chunk_by(|one, other| one.kind() == other.kind()).flat_map(|it| it.chunks(CHUNK));
            let chunks = chunks.map(Chunk::new).collect_vec();
            for step in steps.iter().filter(|step| step.value.sort() == expr.sort()) {
                synthesis.finish_with(step, &pool, &chunks, expr.variables());
            }
        }
        synthesis.found
    }
}

impl Synthesis {
    /// Tries `step` on each first instruction and any of the pool, where the two read all of `variables`.
    fn finish_with(&mut self, step: &Computation, pool: &[Value], chunks: &[Chunk], variables: u64) {
        let is_open = |&hole: &usize| !step.needs_constant[hole] && step.symmetries.iter().all(|pair| pair.1 != hole);
        for hole in (0..step.sorts.len()).filter(is_open) {
            for operands in step.operands(pool, Some(hole)) {
                let read = operands.iter().flatten().fold(0, |all, operand| all | operand.variables);
                let fits = |chunk: &&Chunk| {
                    chunk.values[0].expr.sort() == step.sorts[hole] && chunk.values[0].variables | read == variables
                };
                let mut value = None;
                for chunk in chunks.iter().filter(fits) {
                    let passed = self.passing(value.get_or_insert_with(|| step.folded(&operands)), &operands, chunk);
                    let columns = (0..chunk.values.len()).take_while(|_| passed != 0);
                    for first in columns.filter(|at| passed >> at & 1 == 1).map(|at| &chunk.values[at]) {
                        let exprs = operands.iter().map(|operand| operand.unwrap_or(first).expr.clone());
                        self.offer(step.value.substitute(&exprs.collect_vec()));
                    }
                    if self.is_done() {
                        return;
                    }
                }
            }
        }
    }

    /// Which of the chunk's values give the few wanted ones, in the place of the missing operand.
    fn passing(&self, value: &Expr, operands: &[Option<&Value>], chunk: &Chunk) -> u64 {
        let mut passed = u64::MAX;
        for (row, wanted) in self.few.into_iter().enumerate() {
            let rows = |operand: &Option<&Value>| operand.map_or(chunk.rows[row], |value| [value.rows[row]; CHUNK]);
            let rows: smallvec::SmallVec<[_; 4]> = operands.iter().map(rows).collect();
            let (values, mut hits, mut at) = (value.evaluate_rows(&|index| &rows[index]), 0, 0);
            while at < CHUNK {
                hits |= u64::from(values[at] & self.mask == wanted) << at;
                at += 1;
            }
            passed &= hits;
            if passed == 0 {
                break;
            }
        }
        passed
    }

    fn offer(&mut self, program: Expr) {
        if self.is_done() {
            return;
        }
        let program =
            if self.mask == u32::MAX { program } else { Expr::new(Operator::And, [program, word(self.mask)]) };
        if *self.rows.values(&program) == self.wanted { self.found.push(program) } else { self.misses += 1 }
    }

    fn is_done(&self) -> bool {
        self.found.len() == MAX_FOUND || self.misses == MAX_MISSES
    }
}

impl Computation {
    fn new(value: Expr) -> Computation {
        let leaves = value.parts().filter_map(|part| Some((part.as_variable()?, part.sort()))).sorted_by_key(|it| it.0);
        let sorts = leaves.dedup().map(|(_, sort)| sort).collect_vec();
        let mut rng = fastrand::Rng::with_seed(0);
        let probes = sorts.iter().map(|sort| [(); CHUNK].map(|()| rng.u32(..) >> (32 - sort.width()))).collect_vec();
        let swapped = |one: usize, other: usize| {
            let mut probes = probes.clone();
            probes.swap(one, other);
            value.evaluate_rows(&|index| &probes[index])
        };
        let pairs = (0..sorts.len()).array_combinations().map(<(usize, usize)>::from);
        let symmetries =
            pairs.filter(|&(one, other)| sorts[one] == sorts[other] && swapped(one, other) == swapped(0, 0));
        let symmetries = symmetries.collect();
        Computation { needs_constant: vec![false; sorts.len()], conditions: Vec::new(), symmetries, sorts, value }
    }

    /// The value, with what it computes from constant operands worked out.
    fn folded(&self, operands: &[Option<&Value>]) -> Expr {
        let operand = |(at, operand): (usize, &Option<&Value>)| match operand {
            Some(constant) if constant.variables == 0 => constant.expr.clone(),
            _ => Expr::variable(at, self.sorts[at]),
        };
        self.value.instantiate(&operands.iter().enumerate().map(operand).collect_vec())
    }

    /// Each choice of operands from the pool, with none in the place of `hole`.
    fn operands<'v>(&self, pool: &'v [Value], hole: Option<usize>) -> impl Iterator<Item = Vec<Option<&'v Value>>> {
        let choices = |at: usize| {
            let fits = |it: &Value| it.expr.sort() == self.sorts[at] && !(self.needs_constant[at] && it.variables != 0);
            if Some(at) == hole { vec![None] } else { pool.iter().positions(fits).map(Some).collect() }
        };
        let all = (0..self.sorts.len()).map(choices).multi_cartesian_product();
        let ordered = all.filter(|chosen| self.symmetries.iter().all(|&(one, other)| chosen[one] <= chosen[other]));
        let chosen = ordered.map(|chosen| chosen.into_iter().map(|at| at.map(|at| &pool[at])).collect_vec());
        chosen.filter(|operands| {
            let rows = |index: usize| operands.get(index).copied().flatten().map_or(&[0; ROWS], |it| &it.rows);
            self.conditions.iter().all(|condition| condition.evaluate_rows(&rows) == [1; ROWS])
        })
    }
}

impl Value {
    fn kind(&self) -> (Sort, u64) {
        (self.expr.sort(), self.variables)
    }
}

impl<'v> Chunk<'v> {
    fn new(values: &'v [Value]) -> Self {
        let row = |row: usize| std::array::from_fn(|at| values[at.min(values.len() - 1)].rows[row]);
        Chunk { values, rows: std::array::from_fn(row) }
    }
}

/// One instruction for each new list of values that the steps make of the pool, sorted by kind.
fn first_instructions(steps: &[Computation], pool: &[Value]) -> Vec<Value> {
    let mut seen: FxHashSet<_> = pool.iter().map(|value| (value.expr.sort(), value.rows)).collect();
    let mut firsts = Vec::new();
    for step in steps.iter().sorted_by_key(|step| step.sorts.len()) {
        for operands in step.operands(pool, None) {
            let operands = operands.into_iter().flatten().collect_vec();
            let rows = step.value.evaluate_rows(&|index| &operands[index].rows);
            if !rows.iter().all_equal() && seen.insert((step.value.sort(), rows)) {
                let expr = step.value.substitute(&operands.iter().map(|it| it.expr.clone()).collect_vec());
                firsts.push(Value { variables: expr.variables(), expr, rows });
            }
        }
    }
    firsts.sort_by_key(Value::kind);
    firsts
}

/// Rows with all the different values in turn. Rare and irregular values rule most programs out at once.
fn telling_rows(wanted: &[u32]) -> [usize; ROWS] {
    let rows = (0..wanted.len()).into_group_map_by(|&row| wanted[row]).into_values();
    let ranked = rows.flat_map(|rows| {
        let rank = (rows.len(), Reverse((wanted[rows[0]] ^ wanted[rows[0]] >> 1).count_ones()));
        rows.into_iter().enumerate().map(move |(turn, row)| (turn, rank, row))
    });
    let mut best = ranked.sorted().map(|(.., row)| row);
    std::array::from_fn(|_| best.next().unwrap_or(0))
}

/// The likeliest first: the fragment's own, what its values suggest, and their relatives.
fn constants(expr: &Expr, wanted: &[u32], mask: u32) -> impl Iterator<Item = u32> {
    let is_selector = |op| matches!(op, Operator::Permute | Operator::AmdPermute | Operator::NvidiaPermute);
    let operands = expr.parts().flat_map(|part| match part.op {
        Operator::Lookup => &part.args[1..],
        op if is_selector(op) => &part.args[..2],
        _ => &part.args[..],
    });
    let written = operands.filter(|part| part.sort() == Sort::Word).filter_map(|part| part.op.as_constant());
    let written = written.filter(|&value| mask == u32::MAX || value != mask).unique().collect_vec();
    let (used, at_zero) = (wanted.iter().fold(0, |bits, value| bits | value), expr.evaluate(&[0; MAX_VARIABLES]));
    let relatives = |value: u32| match value {
        ..32 => [1 << value, (1 << value) - 1, 32 - value],
        _ => [value.trailing_zeros(), !value, value.count_ones()],
    };
    let related = (0..3).flat_map(|at| written.iter().map(move |&value| relatives(value)[at])).collect_vec();
    let bytes = expr.parts().any(|part| is_selector(part.op)).then_some([16, 8]).into_iter().flatten().collect_vec();
    let usual = [0, 1, u32::MAX, used, at_zero];
    itertools::chain!(written, usual, bytes, related, [31, 16, 1 << 31, 2]).unique()
}
