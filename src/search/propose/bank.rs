//! The values that are at hand near a target, or one instruction away, on a few telling rows.

use std::hash::BuildHasher;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::repertoire::{Repertoire, WordTile};
use super::window::Window;
use crate::rule::{Expr, Operator, Sort};
use crate::search::Gate;

pub const ROWS: usize = 32;
pub type Rows = [u32; ROWS];
/// A Boolean's values, one bit a row.
pub type Bits = u32;

pub fn map(rows: &Rows, other: &Rows, function: impl Fn(u32, u32) -> u32) -> Rows {
    std::array::from_fn(|row| function(rows[row], other[row]))
}

pub fn bits_where(rows: &Rows, other: &Rows, test: impl Fn(u32, u32) -> bool) -> Bits {
    (0..ROWS).fold(0, |bits, row| bits | Bits::from(test(rows[row], other[row])) << row)
}

#[derive(Clone, Copy)]
enum Recipe {
    Gate(Gate),
    Constant(u32),
    WordTile(u16, [u8; 3]),
    /// This value where a Boolean holds, and 0 elsewhere.
    Widened(usize, u32),
}

pub struct Word {
    pub rows: Rows,
    /// In instructions that the solution does not need anyway.
    pub cost: u32,
    recipe: Recipe,
}

pub struct Boolean {
    pub bits: Bits,
    pub cost: u32,
    pub expr: Expr,
}

/// Expressions made here use the window's gates as their variables.
pub struct Bank<'a> {
    pub window: &'a Window,
    pub repertoire: &'a Repertoire<'a>,
    /// The rows of the window that are looked at.
    rows: [usize; ROWS],
    /// The first `variables` are the operands that steps are applied to; constants follow, up to `pool`.
    pub words: Vec<Word>,
    pub variables: usize,
    pub pool: usize,
    pub booleans: Vec<Boolean>,
    by_rows: FxHashMap<u64, u32>,
    seen_booleans: FxHashSet<Bits>,
}

/// What a bank is built around.
pub struct Focus {
    pub target: Gate,
    /// The words that steps are applied to, and the constants.
    pub variables: Vec<Gate>,
    pub constants: Vec<u32>,
    /// What each gate would cost; none for those computed from the target.
    pub costs: Vec<Option<u32>>,
}

impl<'a> Bank<'a> {
    pub fn new(window: &'a Window, repertoire: &'a Repertoire<'a>, focus: &Focus, most: u32) -> Self {
        let mut bank = Bank {
            window,
            repertoire,
            rows: telling_rows(window, focus.target),
            words: Vec::new(),
            variables: 0,
            pool: 0,
            booleans: Vec::new(),
            by_rows: FxHashMap::default(),
            seen_booleans: FxHashSet::default(),
        };
        for &gate in &focus.variables {
            bank.add_word(bank.rows_of(gate), focus.costs[gate].unwrap_or(0), Recipe::Gate(gate));
        }
        bank.variables = bank.words.len();
        focus.constants.iter().for_each(|&value| bank.add_word([value; ROWS], 0, Recipe::Constant(value)));
        bank.pool = bank.words.len();

        let affordable =
            (0..window.circuit.size()).filter_map(|gate| Some((focus.costs[gate].filter(|&cost| cost < most)?, gate)));
        for (cost, gate) in affordable.sorted() {
            match window.circuit.op(gate).sort() {
                Sort::Word => bank.add_word(bank.rows_of(gate), cost, Recipe::Gate(gate)),
                Sort::Bool => {
                    bank.add_boolean(bits_where(&bank.rows_of(gate), &[0; ROWS], |bit, _| bit != 0), cost, || {
                        Expr::variable(gate, Sort::Bool)
                    })
                }
            }
        }
        repertoire.steps.iter().enumerate().for_each(|(index, step)| bank.apply_step(index, step));
        bank.add_compares();
        for (index, value) in (0..bank.booleans.len()).cartesian_product([1, u32::MAX]) {
            let Boolean { bits, cost, .. } = bank.booleans[index];
            bank.add_word(
                std::array::from_fn(|row| value * (bits >> row & 1)),
                cost + 1,
                Recipe::Widened(index, value),
            );
        }
        bank
    }

    fn rows_of(&self, gate: Gate) -> Rows {
        self.pick(&self.window.values[gate])
    }

    /// The bank's rows out of all the window's.
    pub fn pick(&self, values: &[u32]) -> Rows {
        self.rows.map(|row| values[row])
    }

    /// The word with these values.
    pub fn find(&self, rows: &Rows) -> Option<usize> {
        self.by_rows.get(&FxBuildHasher.hash_one(rows)).map(|&index| index as usize)
    }

    pub fn expr(&self, word: usize) -> Expr {
        match self.words[word].recipe {
            Recipe::Gate(gate) => Expr::variable(gate, Sort::Word),
            Recipe::Widened(boolean, value) => {
                let [yes, no] = [value, 0].map(|value| Expr::leaf(Operator::Word(value)));
                Expr::new(Operator::Select, [self.booleans[boolean].expr.clone(), yes, no])
            }
            Recipe::Constant(value) => Expr::leaf(Operator::Word(value)),
            Recipe::WordTile(step, operands) => self.repertoire.steps[usize::from(step)]
                .value
                .substitute(&operands.map(|operand| self.expr(operand.into()))),
        }
    }

    fn add_word(&mut self, rows: Rows, cost: u32, recipe: Recipe) {
        let index = *self.by_rows.entry(FxBuildHasher.hash_one(rows)).or_insert(self.words.len() as u32) as usize;
        match self.words.get_mut(index) {
            None => self.words.push(Word { rows, cost, recipe }),
            Some(known) if cost < known.cost && index >= self.pool => *known = Word { rows, cost, recipe },
            Some(_) => {}
        }
    }

    fn add_boolean(&mut self, bits: Bits, cost: u32, expr: impl FnOnce() -> Expr) {
        if bits != 0 && bits != Bits::MAX && self.seen_booleans.insert(bits) {
            self.booleans.push(Boolean { bits, cost, expr: expr() });
        }
    }

    /// The operands from the pool that `step` can take, as far as their places show.
    fn operands<'s>(&self, step: &'s WordTile) -> impl Iterator<Item = [usize; 3]> + use<'s> {
        let (variables, pool) = (self.variables, self.pool);
        let [first, second, third] = std::array::from_fn(|index| match index {
            _ if index >= step.arity => 0..1,
            _ if step.needs_constant(index) => variables..pool,
            _ => 0..pool,
        });
        itertools::iproduct!(first, second, third)
            .map(<[usize; 3]>::from)
            .filter(move |operands| step.is_ordered(operands))
    }

    /// The operands that `step` can take besides the one at `hole`, which is left at 0.
    pub fn operands_around<'s>(&'s self, step: &'s WordTile, hole: usize) -> impl Iterator<Item = [usize; 3]> + 's {
        self.operands(step).filter(move |&operands| operands[hole] == 0 && self.meets_conditions(step, operands))
    }

    fn meets_conditions(&self, step: &WordTile, operands: [usize; 3]) -> bool {
        let rows = |index: usize| &self.words[operands[index]].rows;
        // Most fail on any one row.
        let first = [0, 1, 2].map(|index| rows(index)[0]);
        let holds = |condition: &Expr| condition.evaluate(&first) == 1 && condition.evaluate_rows(&rows) == [1; ROWS];
        step.tile.conditions.iter().all(holds)
    }

    fn apply_step(&mut self, index: usize, step: &WordTile) {
        for operands in self.operands(step) {
            let used = &operands[..step.arity];
            if used.iter().any(|&operand| operand < self.variables) && self.meets_conditions(step, operands) {
                let rows = step.value.evaluate_rows(&|index| &self.words[operands[index]].rows);
                let cost = 1 + used.iter().map(|&operand| self.words[operand].cost).sum::<u32>();
                self.add_word(rows, cost, Recipe::WordTile(index as u16, operands.map(|operand| operand as u8)));
            }
        }
    }

    /// The ordered pairs from the pool that are not both constants.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let variables = self.variables;
        (0..self.pool)
            .cartesian_product(0..self.pool)
            .filter(move |&(left, right)| left != right && left.min(right) < variables)
    }

    fn add_compares(&mut self) {
        for (left, right) in self.pairs() {
            for test in TESTS.into_iter().filter(|test| left < right || !test.commutes()) {
                let bits = compare(test, &self.words[left].rows, &self.words[right].rows, 0);
                let (cost, operands) =
                    (1 + self.words[left].cost + self.words[right].cost, [self.expr(left), self.expr(right)]);
                self.add_boolean(bits, cost, || comparison(test, operands.clone(), None));
                self.add_boolean(!bits, cost, || negation(comparison(test, operands, None)));
            }
        }
    }
}

pub const TESTS: [Operator; 4] = [Operator::Eq, Operator::Borrow, Operator::SignedBorrow, Operator::Carry];

/// One of `TESTS` on every row.
pub fn compare(test: Operator, left: &Rows, right: &Rows, carry_in: Bits) -> Bits {
    let equal = || {
        if carry_in == 0 {
            0
        } else {
            carry_in & bits_where(left, right, |a, b| a == if test == Operator::Carry { !b } else { b })
        }
    };
    match test {
        Operator::Borrow => bits_where(left, right, |a, b| a < b) | equal(),
        Operator::SignedBorrow => bits_where(left, right, |a, b| (a as i32) < b as i32) | equal(),
        Operator::Carry => bits_where(left, right, |a, b| !a < b) | equal(),
        _ => bits_where(left, right, |a, b| a == b),
    }
}

/// `op` on two words, and on a carry in if it takes one.
pub fn comparison(op: Operator, operands: [Expr; 2], carry_in: Option<Expr>) -> Expr {
    let carry_in = (op.operands().len() == 3).then(|| carry_in.unwrap_or(Expr::leaf(Operator::Bool(false))));
    Expr::new(op, operands.into_iter().chain(carry_in).collect_vec())
}

pub fn negation(test: Expr) -> Expr {
    Expr::new(Operator::BoolNot, [test])
}

/// Rows that differ in how the solution's Booleans fall, and in the target's value.
fn telling_rows(window: &Window, target: Gate) -> [usize; ROWS] {
    let cone = window.circuit.cone([target]);
    let tests = (0..=target).filter(|&gate| cone[gate] && window.circuit.op(gate).sort() == Sort::Bool).collect_vec();
    let mut counts: FxHashMap<u64, usize> = FxHashMap::default();
    let mut rank = |key: u64| *counts.entry(key).and_modify(|count| *count += 1).or_insert(0);
    let ranked = (0..window.values[target].len()).map(|row| {
        let value = window.values[target][row];
        let pattern =
            tests.iter().fold(1, |pattern: u64, &gate| pattern.wrapping_mul(3) + u64::from(window.values[gate][row]));
        let inputs =
            FxBuildHasher.hash_one(window.values[..window.inputs.len()].iter().map(|values| values[row]).collect_vec());
        (rank(inputs).min(1), rank(pattern << 32) + rank(value.into()) / 2, row)
    });
    let mut best = ranked.sorted().map(|(.., row)| row);
    std::array::from_fn(|_| best.next().unwrap_or(0))
}
