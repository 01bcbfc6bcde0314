//! Sums, compares, products and quotients, limb by limb.

use egg::Id;
use itertools::Itertools;
use num_bigint::BigUint;

use super::{Fill, Split, Splitter};
use crate::prove::WIDEST_PRODUCT;
use crate::rule::{Family, Operator};
use crate::term::Division;
use crate::term::Term;

impl Splitter<'_> {
    pub(super) fn add_or_subtract(&mut self, adder: [Operator; 2], left: Term, right: Term) -> Split {
        let (left, right) = (self.limbs(left, Fill::Any), self.limbs(right, Fill::Any));
        Split::Limbs(self.chain(adder, &left, &right), Fill::Any)
    }

    fn chain(&mut self, [step, out]: [Operator; 2], left: &[Id], right: &[Id]) -> Vec<Id> {
        let (mut carry, zero) = (self.graph.boolean(false), self.graph.word(0));
        let limb = |(&left, &right)| {
            let operands = [left, right, carry];
            carry = self.op(out, operands);
            match self.graph.constant(operands[2]) {
                Some(0) if right == zero => left,
                Some(0) if left == zero && step == Operator::Sum => right,
                _ => self.op(step, operands),
            }
        };
        left.iter().zip(right).map(limb).collect()
    }

    /// Both sides extended alike, which costs nothing if they already are.
    fn comparable(&mut self, left: Term, right: Term, signed: bool) -> impl Iterator<Item = (Id, Id)> + use<> {
        let fill = if signed || (self.fill(left), self.fill(right)) == (Fill::Sign, Fill::Sign) {
            Fill::Sign
        } else {
            Fill::Zero
        };
        self.limbs(left, fill).into_iter().zip(self.limbs(right, fill))
    }

    pub(super) fn equal(&mut self, left: Term, right: Term) -> Id {
        let limbs =
            self.comparable(left, right, false).map(|(left, right)| self.op(Operator::Eq, [left, right])).collect_vec();
        // GCN compares two limbs at once; a PTX compare folds in the result so far.
        let pairs =
            limbs.chunks(if self.family == Family::Gcn { 2 } else { 1 }).map(|pair| self.all(pair)).collect_vec();
        self.all(&pairs)
    }

    fn all(&mut self, conditions: &[Id]) -> Id {
        conditions[1..].iter().fold(conditions[0], |all, &next| self.op(Operator::BoolAnd, [all, next]))
    }

    pub(super) fn less(&mut self, left: Term, right: Term, signed: bool) -> Id {
        let limbs = self.comparable(left, right, signed).collect_vec();
        limbs.iter().enumerate().fold(self.graph.boolean(false), |borrow, (index, &(left, right))| {
            let op = if signed && index + 1 == limbs.len() { Operator::SignedBorrow } else { Operator::Borrow };
            self.op(op, [left, right, borrow])
        })
    }

    pub(super) fn multiply(&mut self, product: Term, left: Term, right: Term) -> Result<Split, String> {
        let width = self.terms.width(left);
        if width > WIDEST_PRODUCT && [left, right].iter().all(|&factor| self.terms.as_constant(factor).is_none()) {
            return Err(format!("a product has {width} bits, over the limit of {WIDEST_PRODUCT} that can be proven"));
        }
        let may_be_negative = [left, right].iter().any(|&factor| self.bounds.of(self.terms, factor).max.bits() > 32);
        if may_be_negative && [left, right].iter().all(|&factor| self.is_signed_word(factor)) {
            let factors = [left, right].map(|factor| self.limbs(factor, Fill::Any)[0]);
            let mut limbs = vec![self.op(Operator::Mul, factors)];
            let is_short = factors.iter().all(|&factor| self.graph.data(factor).facts.magnitude < 1 << 15);
            limbs.push(match is_short {
                true => self.with_constant(Operator::Ashr, limbs[0], 31),
                false => self.op(Operator::SignedMulHigh, factors),
            });
            limbs.resize(width.div_ceil(32) as usize, self.with_constant(Operator::Ashr, limbs[1], 31));
            return Ok(Split::Limbs(limbs, Fill::Sign));
        }
        let demanded = self.demands.get(&product).map_or(width.into(), BigUint::bits);
        let (left, right) = (self.limbs(left, Fill::Any), self.limbs(right, Fill::Any));
        // GCN multiplies 24 bits faster than 32, and adds to that product.
        if self.family == Family::Gcn && (17..=24).contains(&demanded) && width <= 32 {
            let factors = [left[0], right[0]].map(|factor| self.with_constant(Operator::And, factor, 0xff_ffff));
            return Ok(Split::Limbs(vec![self.op(Operator::Mul, factors)], Fill::Any));
        }
        let product = match self.family {
            Family::Gcn => self.product_by_columns(&left, &right),
            Family::Ptx => self.product_by_rows(&left, &right),
        };
        Ok(Split::Limbs(product, Fill::Any))
    }

    fn is_signed_word(&mut self, term: Term) -> bool {
        self.bounds.signed_bits(self.terms, term) <= 32
    }

    fn halves(&mut self, left: Id, right: Id) -> [Id; 2] {
        [Operator::Mul, Operator::MulHigh].map(|half| self.op(half, [left, right]))
    }

    /// Each product goes into a three-word accumulator, which suits a multiply-add with a carry out
    /// but none in.
    fn product_by_columns(&mut self, left: &[Id], right: &[Id]) -> Vec<Id> {
        let zero = self.graph.word(0);
        let mut accumulator = vec![zero; 3];
        let column = |column: usize| {
            accumulator.truncate(left.len() - column);
            for index in 0..=column {
                let [low, high] = self.halves(left[index], right[column - index]);
                accumulator = self.chain([Operator::Sum, Operator::Carry], &accumulator, &[low, high, zero]);
            }
            accumulator.push(zero);
            accumulator.remove(0)
        };
        (0..left.len()).map(column).collect()
    }

    /// The products of a row's even limbs do not overlap, nor do those of its odd ones, so each set
    /// is added in one carry chain.
    fn product_by_rows(&mut self, left: &[Id], right: &[Id]) -> Vec<Id> {
        let zero = self.graph.word(0);
        let mut total = vec![zero; left.len()];
        for (row, parity) in (0..right.len()).cartesian_product(0..2) {
            let factors = left[..left.len() - row].iter().skip(parity).step_by(2);
            let mut addend = vec![zero; row + parity];
            addend.extend(factors.flat_map(|&factor| self.halves(factor, right[row])));
            addend.resize(left.len(), zero);
            total = self.chain([Operator::Sum, Operator::Carry], &total, &addend);
        }
        total
    }

    pub(super) fn divide(&mut self, left: Term, right: Term, remainder: bool) -> Result<Split, String> {
        let divisor = self.terms.as_constant(right).filter(|divisor| divisor.bits() > 0);
        let divisor = divisor.ok_or("there is no code for division by a variable")?.clone();
        let limbs = self.limbs(left, Fill::Zero);
        let most = BigUint::new(limbs.iter().map(|&limb| self.graph.data(limb).facts.max).collect());
        // The prover knows a wide dividend's bound only by its bits.
        let most = if limbs.len() > 1 { crate::term::ones(most.bits() as u32) } else { most };
        if divisor.count_ones() > 1 && 2 * most.bits() > WIDEST_PRODUCT.into() {
            return Err(format!("a dividend has {} bits, over the limit of {}", most.bits(), WIDEST_PRODUCT / 2));
        }
        let mut division = Division { terms: self.terms, dividend: left, most };
        let result = if remainder { division.remainder(&divisor) } else { division.quotient(&divisor) };
        self.lower_cone([result])?;
        Ok(self.done[&result].clone())
    }
}
