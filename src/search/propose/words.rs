//! Works back from a word's values to the last instruction that could give them.

use itertools::Itertools;

use super::bank::{Bank, Bits, ROWS, Rows, bits_where, comparison, map};
use super::shortlist::Shortlist;
use crate::rule::{Expr, Operator};

/// A bank's word, or a constant that was worked out.
#[derive(Clone, Copy)]
enum Operand {
    Word(usize),
    Constant(u32),
}

/// An operand, and the rows where it equals the target.
#[derive(Clone, Copy)]
struct Part {
    operand: Operand,
    cost: u32,
    agrees: Bits,
}

/// The most operands that are tried together in a select, an extreme or a merge of bits.
const MAX_PARTS: usize = 48;

struct Finder<'a, 'w> {
    bank: &'a Bank<'a>,
    /// The target on all of the window's rows, and on the bank's.
    values: &'a [u32],
    target: Rows,
    list: &'a mut Shortlist<'w>,
}

pub fn find(bank: &Bank, list: &mut Shortlist) {
    let mut finder = Finder { bank, values: list.wanted(), target: bank.pick(list.wanted()), list };
    if let Some(word) = bank.find(&finder.target) {
        finder.list.offer(bank.words[word].cost, || bank.expr(word));
    }
    finder.permutation();
    finder.sums();
    finder.selects();
    finder.extremes();
    finder.shifts();
    finder.funnels();
    finder.merges();
}

fn word(value: u32) -> Expr {
    Expr::leaf(Operator::Word(value))
}

impl Finder<'_, '_> {
    fn expr(&self, operand: Operand) -> Expr {
        match operand {
            Operand::Word(index) => self.bank.expr(index),
            Operand::Constant(value) => word(value),
        }
    }

    fn offer(&mut self, cost: u32, expr: impl FnOnce(&Self) -> Expr) {
        if self.list.accepts(cost) {
            let expr = expr(self);
            self.list.offer(cost, || expr);
        }
    }

    fn operand_with(&self, rows: &Rows) -> Option<(Operand, u32)> {
        if rows.iter().all_equal() {
            return Some((Operand::Constant(rows[0]), 0));
        }
        self.bank.find(rows).map(|index| (Operand::Word(index), self.bank.words[index].cost))
    }

    /// Offers `wrap(x OP y)` for each `x` among the first `count` words and each `y` that makes it `goal`.
    fn invert(&mut self, goal: &Rows, count: usize, extra: u32, wrap: &dyn Fn(Operator, [Expr; 2]) -> Option<Expr>) {
        for (index, x) in self.bank.words[..count].iter().enumerate() {
            if !self.list.accepts(x.cost + extra) {
                continue;
            }
            let inverses = [
                (Operator::Sum, false, map(goal, &x.rows, u32::wrapping_sub)),
                (Operator::Diff, false, map(&x.rows, goal, u32::wrapping_sub)),
                (Operator::Diff, true, map(goal, &x.rows, u32::wrapping_add)),
                (Operator::Xor, false, map(goal, &x.rows, |goal, x| goal ^ x)),
            ];
            for (op, swapped, rows) in inverses {
                let Some((y, cost)) =
                    self.operand_with(&rows).filter(|&(_, cost)| self.list.accepts(x.cost + cost + extra))
                else {
                    continue;
                };
                let (first, second) = if swapped { (y, Operand::Word(index)) } else { (Operand::Word(index), y) };
                if let Some(expr) = wrap(op, [self.expr(first), self.expr(second)]) {
                    self.list.offer(x.cost + cost + extra, || expr);
                }
            }
        }
    }

    fn sums(&mut self) {
        let (bank, target) = (self.bank, self.target);
        self.invert(&target, bank.words.len(), 1, &|op, operands| Some(comparison(op, operands, None)));
        // A third operand is free in an add, and in an xor on most targets.
        for (index, z) in bank.words[..bank.variables].iter().enumerate() {
            for (outer, goal) in [
                (Operator::Sum, map(&target, &z.rows, u32::wrapping_sub)),
                (Operator::Xor, map(&target, &z.rows, |t, z| t ^ z)),
            ] {
                let wrap =
                    |op, operands| Some(comparison(outer, [comparison(op, operands, None), bank.expr(index)], None));
                self.invert(&goal, bank.pool, 1 + z.cost, &wrap);
            }
        }
        for carry in &bank.booleans {
            for (adder, sign) in [(Operator::Sum, u32::MAX), (Operator::Diff, 1)] {
                let goal: Rows = std::array::from_fn(|row| target[row].wrapping_add(sign * (carry.bits >> row & 1)));
                let wrap = |op, operands| (op == adder).then(|| comparison(op, operands, Some(carry.expr.clone())));
                self.invert(&goal, bank.pool, 1 + carry.cost, &wrap);
            }
        }
    }

    /// The cheapest operand for each set of rows where one equals the target, among those that `fits`.
    fn parts(
        &self,
        constants: impl IntoIterator<Item = u32>,
        fits: impl Fn(u32, u32) -> bool,
        agrees: impl Fn(&Rows) -> Bits,
    ) -> Vec<Part> {
        let part = |operand, cost, rows: &Rows| {
            let fitting = self.list.accepts(cost + 1) && (0..ROWS).all(|row| fits(rows[row], self.target[row]));
            fitting
                .then(|| Part { operand, cost, agrees: agrees(rows) })
                .filter(|part| part.agrees != 0 && part.agrees != Bits::MAX)
        };
        let constants = constants.into_iter().filter_map(|value| part(Operand::Constant(value), 0, &[value; ROWS]));
        let words = self
            .bank
            .words
            .iter()
            .enumerate()
            .filter_map(|(index, word)| part(Operand::Word(index), word.cost, &word.rows));
        let mut parts: Vec<Part> = Vec::new();
        for part in constants.chain(words).sorted_by_key(|part| (part.cost, part.agrees.count_zeros())) {
            if parts.len() < MAX_PARTS && parts.iter().filter(|known| part.agrees & !known.agrees == 0).count() < 2 {
                parts.push(part);
            }
        }
        parts
    }

    fn equal_rows(&self, rows: &Rows) -> Bits {
        bits_where(rows, &self.target, |value, target| value == target)
    }

    fn selects(&mut self) {
        let repeated = self.target.iter().copied().duplicates();
        let parts = self.parts(repeated, |_, _| true, |rows| self.equal_rows(rows));
        for condition in self.bank.booleans.iter().filter(|condition| condition.bits & 1 == 1) {
            let arms = |rows: Bits| parts.iter().filter(move |part| rows & !part.agrees == 0).take(2);
            for (yes, no) in arms(condition.bits).cartesian_product(arms(!condition.bits)) {
                let select = |finder: &Self| {
                    Expr::new(
                        Operator::Select,
                        [condition.expr.clone(), finder.expr(yes.operand), finder.expr(no.operand)],
                    )
                };
                self.offer(1 + condition.cost + yes.cost + no.cost, select);
            }
        }
    }

    fn extremes(&mut self) {
        for op in [Operator::UMin, Operator::UMax, Operator::SMin, Operator::SMax] {
            let beyond = |value: u32, target: u32| op.apply([value, target, 0, 0]) == target;
            let limit =
                self.values.iter().copied().reduce(|limit, value| if beyond(limit, value) { limit } else { value });
            let parts = self.parts(limit, beyond, |rows| self.equal_rows(rows));
            self.join(op, &parts, |chosen| chosen.iter().fold(0, |all, part| all | part.agrees) == Bits::MAX);
        }
    }

    /// `or` and `and` of operands that each give some of the target's bits.
    fn merges(&mut self) {
        for (op, flip) in [(Operator::Or, 0), (Operator::And, u32::MAX)] {
            let always = self.values.iter().fold(u32::MAX, |bits, value| bits & (value ^ flip)) ^ flip;
            let target = self.target;
            let fits = |rows: &Rows| (0..ROWS).all(|row| (rows[row] ^ flip) & !(target[row] ^ flip) == 0);
            let given = |rows: &Rows| rows.iter().map(|value| (value ^ flip).count_ones()).sum::<u32>();
            let words = self
                .bank
                .words
                .iter()
                .enumerate()
                .filter(|(_, word)| self.list.accepts(word.cost + 1) && fits(&word.rows) && word.rows != target);
            let ranked = words.sorted_by_cached_key(|(_, word)| (word.cost, std::cmp::Reverse(given(&word.rows))));
            let words = ranked.map(|(index, word)| Part { operand: Operand::Word(index), cost: word.cost, agrees: 0 });
            let constant = (always != flip).then_some(Part { operand: Operand::Constant(always), cost: 0, agrees: 0 });
            let (parts, bank) = (constant.into_iter().chain(words).take(MAX_PARTS).collect_vec(), self.bank);
            let at = |part: &Part, row: usize| match part.operand {
                Operand::Word(index) => bank.words[index].rows[row] ^ flip,
                Operand::Constant(value) => value ^ flip,
            };
            self.join(op, &parts, |chosen| {
                (0..ROWS).all(|row| chosen.iter().fold(0, |bits, part| bits | at(part, row)) == target[row] ^ flip)
            });
        }
        let (bank, target) = (self.bank, self.target);
        for (set, clear) in bank.pairs() {
            let (a, b) = (&bank.words[set], &bank.words[clear]);
            if (0..ROWS).any(|row| (target[row] ^ a.rows[row]) & (target[row] ^ b.rows[row]) != 0) {
                continue;
            }
            let picks =
                |mask: &Rows| (0..ROWS).all(|row| mask[row] & a.rows[row] | !mask[row] & b.rows[row] == target[row]);
            let fixed = (0..ROWS).fold(0, |mask, row| mask | (target[row] ^ b.rows[row]));
            let constant = picks(&[fixed; ROWS]).then_some((Operand::Constant(fixed), 0));
            let masks = bank
                .words
                .iter()
                .enumerate()
                .filter(|(_, mask)| picks(&mask.rows))
                .map(|(index, mask)| (Operand::Word(index), mask.cost));
            for (mask, cost) in constant.into_iter().chain(masks).take(2) {
                self.offer(1 + cost + a.cost + b.cost, |finder| {
                    let (mask, inverse) = (finder.expr(mask), Expr::new(Operator::Not, [finder.expr(mask)]));
                    Expr::new(
                        Operator::Or,
                        [
                            Expr::new(Operator::And, [mask, bank.expr(set)]),
                            Expr::new(Operator::And, [inverse, bank.expr(clear)]),
                        ],
                    )
                });
            }
        }
    }

    /// Offers `op` over two or three of `parts` that together give the target.
    fn join(&mut self, op: Operator, parts: &[Part], suffices: impl Fn(&[Part]) -> bool) {
        let mut offer = |chosen: &[Part]| {
            let cost = 1 + chosen.iter().map(|part| part.cost).sum::<u32>();
            let found = self.list.accepts(cost) && suffices(chosen);
            if found {
                let operands = chosen.iter().rev().map(|part| self.expr(part.operand));
                let joined = operands.reduce(|left, right| Expr::new(op, [left, right]));
                joined.into_iter().for_each(|joined| self.list.offer(cost, || joined));
            }
            found
        };
        if !parts.iter().array_combinations().fold(false, |found, [&one, &other]| offer(&[one, other]) | found) {
            parts
                .iter()
                .take(MAX_PARTS / 2)
                .array_combinations()
                .for_each(|[&one, &two, &three]| _ = offer(&[one, two, three]));
        }
    }

    /// A shift by a constant. The bits that the target never varies in say by how much.
    fn shifts(&mut self) {
        let used = self.values.iter().fold(0, |bits, value| bits | value);
        let sign_copies =
            self.values.iter().map(|&value| (value ^ (value as i32 >> 31) as u32).leading_zeros()).min().unwrap_or(1);
        let counts = [
            (Operator::Lshr, used.leading_zeros()),
            (Operator::Shl, used.trailing_zeros()),
            (Operator::Ashr, sign_copies - 1),
        ];
        for (op, most) in counts {
            for count in (most.saturating_sub(1)..=most).filter(|count| (1..32).contains(count)) {
                for (index, x) in self.bank.words.iter().enumerate() {
                    if (0..ROWS).all(|row| op.apply([x.rows[row], count, 0, 0]) == self.target[row]) {
                        self.offer(1 + x.cost, |finder| Expr::new(op, [finder.bank.expr(index), word(count)]));
                    }
                }
            }
        }
    }

    /// The top of one word below the bottom of another, as when a sum is halved with its carry.
    fn funnels(&mut self) {
        let (bank, target) = (self.bank, self.target);
        let cheapest = |fits: &dyn Fn(u32, u32) -> bool| {
            let fitting = bank
                .words
                .iter()
                .enumerate()
                .filter(|(_, word)| (0..ROWS).all(|row| fits(word.rows[row], target[row])));
            fitting.map(|(index, word)| (word.cost, index)).min()
        };
        let varying = target.iter().fold(0, |bits, value| bits | (value ^ target[0]));
        let written = bank.words[bank.variables..bank.pool]
            .iter()
            .map(|constant| constant.rows[0])
            .filter(|count| (1..32).contains(count));
        for count in written.unique().filter(|count| varying << count != 0 && varying >> (32 - count) != 0) {
            let Some((low_cost, low)) = cheapest(&|low, target| (low >> count ^ target) << count == 0) else {
                continue;
            };
            let Some((high_cost, high)) =
                cheapest(&|high, target| (high << (32 - count) ^ target) >> (32 - count) == 0)
            else {
                continue;
            };
            // The two halves often come from one instruction.
            self.offer((low_cost + high_cost).max(1), |_| {
                Expr::new(Operator::Funnel, [bank.expr(high), bank.expr(low), word(count)])
            });
        }
    }

    /// Each of the target's bytes as a byte of two operands.
    fn permutation(&mut self) {
        let bank = self.bank;
        for (low, high) in (0..bank.variables)
            .cartesian_product(0..bank.pool)
            .filter(|&(low, high)| low <= high && bank.repertoire.has_permute)
        {
            let byte = |rows: &Rows, index: u8| rows.map(|value| value.to_le_bytes()[usize::from(index % 4)]);
            let source = |at: u8| {
                (0..8).find(|&index| {
                    byte(&bank.words[if index < 4 { low } else { high }].rows, index) == byte(&self.target, at)
                })
            };
            if let Some(selector) =
                (0..4).rev().try_fold(0, |selector, at| Some(selector << 8 | u32::from(source(at)?)))
            {
                let cost = 1 + bank.words[low].cost + bank.words[high].cost;
                return self
                    .offer(cost, |_| Expr::new(Operator::Permute, [bank.expr(high), bank.expr(low), word(selector)]));
            }
        }
    }
}
