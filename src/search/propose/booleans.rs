//! Works back from a Boolean's values to the compare, or the logic, that could give them.

use itertools::Itertools;

use super::bank::{Bank, Bits, ROWS, TESTS, bits_where, compare, comparison, negation};
use super::samples;
use super::shortlist::Shortlist;
use crate::rule::{Expr, Operator, Sort};
use crate::term::FloatClass;

struct Finder<'a, 'w> {
    bank: &'a Bank<'a>,
    /// The target on all of the window's rows, and on the bank's.
    values: &'a [u32],
    target: Bits,
    list: &'a mut Shortlist<'w>,
}

pub fn find(bank: &Bank, list: &mut Shortlist) {
    let bits = bits_where(&bank.pick(list.wanted()), &[0; ROWS], |bit, _| bit != 0);
    let mut finder = Finder { bank, values: list.wanted(), target: bits, list };
    finder.classes();
    finder.compares();
    finder.chains();
    finder.logic();
}

impl Finder<'_, '_> {
    /// Offers a test that has these values, or their opposite.
    fn offer(&mut self, bits: Bits, cost: u32, expr: impl FnOnce() -> Expr) {
        if bits == self.target {
            self.list.offer(cost, expr);
        } else if bits == !self.target {
            self.list.offer(cost, || negation(expr()));
        }
    }

    fn compares(&mut self) {
        let bank = self.bank;
        for (left, x) in bank.words.iter().enumerate() {
            if !self.list.accepts(1 + x.cost) {
                continue;
            }
            self.against_constant(left);
            for (right, y) in bank.words[..bank.variables].iter().enumerate() {
                for (test, swapped) in TESTS
                    .into_iter()
                    .cartesian_product([false, true])
                    .filter(|&(test, swapped)| !(swapped && test.commutes()))
                {
                    let (a, b) = if swapped { (y, x) } else { (x, y) };
                    // Most candidates fail on the first rows.
                    let differs = |row: usize| test.apply([a.rows[row], b.rows[row], 0, 0]) ^ (self.target >> row & 1);
                    if (1..6).all(|row| differs(row) == differs(0)) {
                        let operands =
                            || if swapped { [right, left] } else { [left, right] }.map(|word| bank.expr(word));
                        self.offer(compare(test, &a.rows, &b.rows, 0), 1 + x.cost + y.cost, || {
                            comparison(test, operands(), None)
                        });
                    }
                }
            }
        }
    }

    /// A test of one word against a constant, which is read off where the target changes.
    fn against_constant(&mut self, word: usize) {
        let x = &self.bank.words[word];
        let quick = || (0..ROWS).map(|row| (x.rows[row], self.target >> row & 1));
        if boundaries(quick()).next().is_none() {
            return;
        }
        let expr = self.bank.expr(word);
        let values = samples::evaluate_expr(&expr, &self.bank.window.values);
        for (test, constant) in boundaries(values.iter().copied().zip(self.values.iter().copied())) {
            let bits = compare(test, &x.rows, &[constant; ROWS], 0);
            self.offer(bits, 1 + x.cost, || {
                comparison(test, [expr.clone(), Expr::leaf(Operator::Word(constant))], None)
            });
        }
    }

    /// The top of a carry or borrow chain.
    fn chains(&mut self) {
        let bank = self.bank;
        for (left, right) in bank.pairs() {
            let (x, y) = (&bank.words[left], &bank.words[right]);
            for test in TESTS.into_iter().filter(|&test| test != Operator::Eq && (left < right || !test.commutes())) {
                let (surely, possibly) =
                    (compare(test, &x.rows, &y.rows, 0), compare(test, &x.rows, &y.rows, Bits::MAX));
                let decides = |target: Bits| {
                    surely & !target == 0 && target & !possibly == 0 && target != surely && target != possibly
                };
                for carry in
                    bank.booleans.iter().filter(|_| decides(self.target) || decides(!self.target)).collect_vec()
                {
                    let expr = || comparison(test, [bank.expr(left), bank.expr(right)], Some(carry.expr.clone()));
                    self.offer(surely | possibly & carry.bits, 1 + x.cost + y.cost + carry.cost, expr);
                }
            }
        }
    }

    fn logic(&mut self) {
        let booleans = &self.bank.booleans;
        for goal in [self.target, !self.target] {
            let implied = booleans.iter().filter(|test| goal & !test.bits == 0 && test.bits != goal).take(64);
            for [one, other] in implied.array_combinations().filter(|[one, other]| one.bits & other.bits == goal) {
                self.offer(goal, 1 + one.cost + other.cost, || {
                    Expr::new(Operator::BoolAnd, [one.expr.clone(), other.expr.clone()])
                });
            }
        }
        for [one, other] in booleans.iter().array_combinations() {
            if one.bits ^ other.bits == self.target {
                self.offer(self.target, 1 + one.cost + other.cost, || {
                    Expr::new(Operator::BoolXor, [one.expr.clone(), other.expr.clone()])
                });
            }
        }
    }

    /// A test of which class a float, or a double in two inputs, is in.
    fn classes(&mut self) {
        let window = self.bank.window;
        let words =
            (0..window.inputs.len()).filter(|&input| window.circuit.op(input).sort() == Sort::Word).collect_vec();
        let floats = words
            .iter()
            .map(|&word| vec![word])
            .chain(words.iter().tuple_windows().map(|(&low, &high)| vec![low, high]));
        for float in floats {
            let mut seen = [0u32; 2];
            for (row, &holds) in self.values.iter().enumerate() {
                let bits = float.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(window.values[word][row]));
                seen[holds as usize] |= 1 << FloatClass::index(bits, 32 * float.len() as u32);
            }
            if seen[0] & seen[1] == 0 {
                let operands = float
                    .iter()
                    .map(|&word| Expr::variable(word, Sort::Word))
                    .chain([Expr::leaf(Operator::Word(seen[1]))]);
                self.list.offer(1, || {
                    Expr::new(
                        if float.len() == 1 { Operator::Class32 } else { Operator::Class64 },
                        operands.collect_vec(),
                    )
                });
            }
        }
    }
}

/// The tests against a constant that separate the values marked 0 from those marked 1.
fn boundaries(marked: impl Iterator<Item = (u32, u32)>) -> impl Iterator<Item = (Operator, u32)> {
    const BIAS: u32 = 1 << 31;
    let mut ranges = [[(u32::MAX, 0); 2]; 2];
    for (value, mark) in marked {
        for (range, value) in ranges.iter_mut().zip([value, value ^ BIAS]) {
            range[mark as usize] = (range[mark as usize].0.min(value), range[mark as usize].1.max(value));
        }
    }
    let [unsigned, signed] = ranges;
    // Of the limits between the two sides, the roundest is the likeliest.
    let between = |below: u32, above: u32| (below < above).then(|| above & u32::MAX << (below ^ above).ilog2());
    (0..2).flat_map(move |side| {
        let equal = (unsigned[side].0 == unsigned[side].1).then_some((Operator::Eq, unsigned[side].0));
        let below = between(unsigned[side].1, unsigned[1 - side].0).map(|limit| (Operator::Borrow, limit));
        let less = between(signed[side].1, signed[1 - side].0).map(|limit| (Operator::SignedBorrow, limit ^ BIAS));
        [equal, below, less].into_iter().flatten()
    })
}
