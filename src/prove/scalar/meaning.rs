//! The unsigned value of each operator, as a form. Proofs trust this.

use itertools::Itertools;
use num_bigint::BigInt;
use num_traits::{One, Signed, Zero};
use rustc_hash::FxHashMap;

use super::algebra::{Algebra, Definition, Switch};
use super::form::{LinearForm, Range, power};
use crate::term::{Node, Op, Term, Terms};

/// Beyond these sizes a form is kept behind an atom, which can only lose a proof.
const MOST_PARTS: usize = 200;
const MOST_PARTS_OF_PRODUCTS: usize = 1200;
const MOST_MONOMIALS: usize = 16;
const MOST_SCALED_PARTS: usize = 4;
const MOST_MASK_EDGES: usize = 8;
const DEEPEST_SUM: u32 = 2;

impl Algebra {
    /// The form of `root`. Those of all terms on the way are kept in `known`.
    pub fn form(&mut self, terms: &Terms, root: Term, known: &mut FxHashMap<Term, LinearForm>) -> LinearForm {
        let mut pending = vec![root];
        while let Some(term) = pending.pop() {
            let args = &terms.node(term).args;
            if let Some(&missing) = args.iter().find(|arg| !known.contains_key(arg)) {
                pending.extend([term, missing]);
            } else if !known.contains_key(&term) {
                let form = self.meaning(terms, term, known);
                known.insert(term, form);
            }
        }
        known[&root].clone()
    }

    fn meaning(&mut self, terms: &Terms, term: Term, known: &FxHashMap<Term, LinearForm>) -> LinearForm {
        let node = terms.node(term);
        let args = node.args.iter().map(|arg| &known[arg]).collect_vec();
        let (width, last_width) = (node.width, node.args.last().map_or(0, |&arg| terms.width(arg)));
        let form = self.tabulate(node, &args, last_width).or_else(|| {
            if !matches!(node.op, Op::Add | Op::Sub) {
                return self.operator(node, &args, last_width);
            }
            self.note_second_step(terms, node, known);
            let total = self.unwrapped_sum(terms, term, known, DEEPEST_SUM);
            Some(self.wrap(&total, width))
        });
        let most_parts = if self.is_for_products() { MOST_PARTS_OF_PRODUCTS } else { MOST_PARTS };
        let form = match form {
            Some(form) if form.parts.len() <= most_parts => form,
            Some(form) => self.define(Definition::Alias(form), Range::unsigned(width)),
            None if node.op == Op::Popcount => {
                self.define(Definition::Opaque(term), Range::between(BigInt::ZERO, width.into()))
            }
            None => self.define(Definition::Opaque(term), Range::unsigned(width)),
        };
        self.word(form, width)
    }

    /// Equal to `term` modulo its width. Wrapping `a + b + carry` once shows that at most 1 carries out.
    fn unwrapped_sum(
        &mut self,
        terms: &Terms,
        term: Term,
        known: &FxHashMap<Term, LinearForm>,
        depth: u32,
    ) -> LinearForm {
        let node = terms.node(term);
        if depth == 0 || !matches!(node.op, Op::Add | Op::Sub) {
            return known[&term].clone();
        }
        let [left, right] = [0, 1].map(|index| self.unwrapped_sum(terms, node.args[index], known, depth - 1));
        self.sum(&left, if node.op == Op::Add { 1 } else { -1 }, &right)
    }

    /// Where a carry is added in a second step, teaches the algebra that only one of the two steps can carry out.
    fn note_second_step(&mut self, terms: &Terms, node: &Node, known: &FxHashMap<Term, LinearForm>) {
        let below = |term: Term, op: Op| Some(terms.node(term)).filter(|node| node.op == op)?.args.last().copied();
        let sign = if node.op == Op::Add { 1 } else { -1 };
        for (word, carry) in [(node.args[0], node.args[1]), (node.args[1], node.args[0])] {
            let first = below(word, Op::Concat).and_then(|low| below(low, Op::Extract(0))).map(|sum| terms.node(sum));
            if let Some(first) = first.filter(|first| first.op == node.op && first.width == node.width)
                && self.range(&known[&carry]).high.is_one()
            {
                let partial = self.sum(&known[&first.args[0]], sign, &known[&first.args[1]]);
                let total = self.sum(&partial, sign, &known[&carry]);
                self.floor(&total, node.width - 1);
            }
        }
    }

    /// An operator whose operands all follow one Boolean has two values, which are computed.
    fn tabulate(&mut self, node: &Node, args: &[&LinearForm], last_width: u32) -> Option<LinearForm> {
        let (mut shared_bit, mut rows) = (None, [Vec::new(), Vec::new()]);
        for arg in args {
            let values = match arg.as_constant() {
                Some(value) => [value.clone(), value.clone()],
                None => {
                    let Switch { bit, if_clear, if_set } = self.as_switch(arg)?;
                    (*shared_bit.get_or_insert_with(|| bit.clone()) == bit).then_some([if_clear, if_set])?
                }
            };
            for (row, value) in rows.iter_mut().zip(values) {
                row.push(value.to_biguint()?);
            }
        }
        let bit = shared_bit?;
        let [if_clear, if_set] =
            rows.map(|row| BigInt::from(node.op.apply(&row.iter().collect_vec(), last_width, node.width)));
        Some(bit.affine(if_set - &if_clear, if_clear))
    }

    fn operator(&mut self, node: &Node, args: &[&LinearForm], last_width: u32) -> Option<LinearForm> {
        let width = node.width;
        Some(match (&node.op, args) {
            (Op::Const(value), []) => LinearForm::constant(value.clone()),
            (Op::Not, [value]) => value.affine(-1, power(width) - 1),
            (Op::And, [left, right]) => self.and(left, right, width),
            (Op::Or | Op::Xor, [left, right]) => {
                let (both, total) = (self.and(left, right, width), self.sum(left, 1, right));
                let form = self.sum(&total, if node.op == Op::Or { -1 } else { -2 }, &both);
                let bits = self.range(left).high.max(self.range(right).high).bits();
                self.bounded(form, Range::unsigned(bits as u32))
            }
            (Op::Mul, [left, right]) => {
                let product = self.multiply(left, right);
                self.wrap(&product, width)
            }
            (Op::UDiv, [value, divisor]) => self.quotient(value, divisor)?,
            (Op::URem, [value, divisor]) => {
                let rest = self.quotient(value, divisor)?.affine(-&divisor.constant, 0).plus(&BigInt::one(), value);
                let range = Range::between(BigInt::ZERO, &divisor.constant - 1);
                let rest = self.bounded(rest, range.clone());
                if self.is_for_products() { self.define(Definition::Alias(rest), range) } else { rest }
            }
            (Op::Eq, [left, right]) => {
                let (below, above) = (self.less(left, right, last_width), self.less(right, left, last_width));
                self.sum(&below, 1, &above).affine(-1, 1)
            }
            (Op::Ult, [left, right]) => self.less(left, right, last_width),
            (Op::Slt, [left, right]) => {
                let (left, right) = (self.signed(left, last_width), self.signed(right, last_width));
                self.less(&left, &right, last_width)
            }
            (Op::Ite, [condition, if_true, if_false]) => self.select(condition, if_true, if_false),
            (&Op::Extract(low), [value]) => self.field(value, low, width),
            (Op::Concat, [high, low]) => self.sum(low, power(last_width), high),
            (Op::Sext, [value]) => {
                let sign = self.floor(value, last_width - 1);
                self.sum(value, power(width) - power(last_width), &sign)
            }
            _ => return None,
        })
    }

    fn field(&mut self, value: &LinearForm, low: u32, width: u32) -> LinearForm {
        let upper = self.floor(value, low);
        self.wrap(&upper, width)
    }

    fn quotient(&mut self, value: &LinearForm, divisor: &LinearForm) -> Option<LinearForm> {
        let divisor = divisor.as_constant().filter(|divisor| divisor.is_positive())?;
        if divisor.magnitude().count_ones() == 1 {
            return Some(self.floor(value, divisor.bits() as u32 - 1));
        }
        let Range { low, high } = self.range(value);
        Some(self.define(
            Definition::Quotient(value.clone(), divisor.clone()),
            Range::between(low / divisor, high / divisor),
        ))
    }

    /// For values less than `2^width` apart.
    fn less(&mut self, left: &LinearForm, right: &LinearForm, width: u32) -> LinearForm {
        let difference = self.sum(left, -1, right);
        let less = self.floor(&difference, width).affine(-1, 0);
        self.bounded(less, Range::unsigned(1))
    }

    fn signed(&mut self, value: &LinearForm, width: u32) -> LinearForm {
        let sign = self.floor(value, width - 1);
        let range = Range::unsigned(width).affine(&BigInt::one(), &-power(width - 1));
        self.bounded(value.plus(&-power(width), &sign), range)
    }

    /// Small forms are multiplied out, so that bits above a narrow factor drop out of a narrow product.
    fn multiply(&mut self, left: &LinearForm, right: &LinearForm) -> LinearForm {
        if self.is_for_products() {
            return self.product(left, right);
        }
        for (form, other) in [(left, right), (right, left)] {
            let is_dense = |factor: &BigInt| edges(factor).len() > MOST_MASK_EDGES;
            if form.parts.len() > MOST_SCALED_PARTS && other.as_constant().is_some_and(is_dense) {
                let alias = self.define(Definition::Alias(form.clone()), self.range(form));
                return self.product(&alias, other);
            }
        }
        let is_select = self.as_switch(left).or(self.as_switch(right)).is_some();
        if is_select || left.parts.len() * right.parts.len() > MOST_MONOMIALS {
            return self.product(left, right);
        }
        let mut total =
            right.affine(left.constant.clone(), -&left.constant * &right.constant).plus(&right.constant, left);
        for ((first, left_factor), (second, right_factor)) in left.parts.iter().cartesian_product(&right.parts) {
            total = total.plus(
                &(left_factor * right_factor),
                &self.product(&LinearForm::atom(*first), &LinearForm::atom(*second)),
            );
        }
        let range = self.range(left).times(&self.range(right));
        self.bounded(total, range)
    }

    fn and(&mut self, left: &LinearForm, right: &LinearForm, width: u32) -> LinearForm {
        let most = self.range(left).high.min(self.range(right).high);
        let both = self.arithmetic_and(left, right, width).unwrap_or_else(|| {
            let definition = Definition::And(left.min(right).clone(), left.max(right).clone());
            self.define(definition, Range::between(BigInt::ZERO, most.clone()))
        });
        self.bounded(both, Range::between(BigInt::ZERO, most))
    }

    fn arithmetic_and(&mut self, left: &LinearForm, right: &LinearForm, width: u32) -> Option<LinearForm> {
        let is_bit = |range: Range| range.high <= BigInt::one();
        if is_bit(self.range(left)) && is_bit(self.range(right)) {
            return Some(self.both(left, right));
        }
        if left == right {
            return Some(left.clone());
        }
        for (value, mask) in [(left, right), (right, left)] {
            let bits = self.range(value).high.bits() as u32;
            if mask.twos(bits) == bits && (&mask.constant % power(bits)).is_zero() {
                return Some(LinearForm::constant(0));
            }
            if let Some(mask) = mask.as_constant() {
                return self.masked(value, mask);
            }
            if let Some(Switch { bit, if_clear, if_set }) = self.as_switch(mask)
                && let Some((if_set, if_clear)) = self.masked(value, &if_set).zip(self.masked(value, &if_clear))
            {
                return Some(self.select(&bit, &if_set, &if_clear));
            }
        }
        // a & b = a - (a & ~b), which lets a value and its complement share atoms.
        let (value, mask) =
            [(left, right), (right, left)].into_iter().find(|pair| pair.1.leans_negative(&BigInt::ZERO))?;
        let others = self.and(value, &mask.affine(-1, power(width) - 1), width);
        Some(value.plus(&-BigInt::one(), &others))
    }

    /// The conjunction of two Booleans, which is linear if one of its four cases cannot occur.
    pub fn both(&mut self, left: &LinearForm, right: &LinearForm) -> LinearForm {
        let (total, difference) = (self.sum(left, 1, right), self.sum(left, -1, right));
        self.look_closely(&total, |samples| !samples.contains(&0) || !samples.contains(&2));
        let (sum, difference) = (self.range(&total), self.range(&difference));
        match () {
            () if sum.high <= BigInt::one() => LinearForm::constant(0),
            () if sum.low >= BigInt::one() => total.affine(1, -1),
            () if difference.high <= BigInt::ZERO => left.clone(),
            () if difference.low >= BigInt::ZERO => right.clone(),
            () => self.product(left, right),
        }
    }

    fn masked(&mut self, value: &LinearForm, mask: &BigInt) -> Option<LinearForm> {
        let edges = Some(edges(mask)).filter(|edges| edges.len() <= MOST_MASK_EDGES && !mask.is_negative())?;
        Some(edges.chunks(2).fold(LinearForm::constant(0), |kept, run| {
            let field = self.field(value, run[0], run[1] - run[0]);
            self.sum(&kept, power(run[0]), &field)
        }))
    }
}

/// Where each run of ones in `mask` starts and ends.
fn edges(mask: &BigInt) -> Vec<u32> {
    let changes = mask ^ (mask << 1u8);
    (0..changes.bits()).filter(|&bit| changes.bit(bit)).map(|bit| bit as u32).collect()
}
