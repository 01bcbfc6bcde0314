//! Integer instructions, and when their flags make poison.

use num_bigint::BigUint;
use num_traits::Zero;

use super::{Interpreter, Scalar};
use crate::llvm::instruction::Signedness::{self, Signed, Unsigned};
use crate::llvm::instruction::{Binary, Flags, Predicate};
use crate::term::{Term, ones};

impl Interpreter<'_> {
    /// The result has only the poison that the operation itself makes.
    pub(super) fn binary(&mut self, op: Binary, flags: Flags, left: Scalar, right: Scalar) -> Scalar {
        if let Binary::Div(signedness) | Binary::Rem(signedness) = op {
            self.check_division(signedness, left, right);
        }
        let (left, right) = (left.bits, right.bits);
        let twos = self
            .terms
            .as_constant(right)
            .filter(|it| it.count_ones() == 1 && it.bits() < self.terms.width(right).into());
        let bits = match twos.map(BigUint::bits) {
            // Where the two differ, the result is poison.
            Some(bits) if flags.exact && op == Binary::Div(Signed) => {
                let count = self.terms.constant(bits - 1, self.terms.width(left));
                self.terms.ashr(left, count)
            }
            _ => self.compute(op, left, right),
        };
        let mut broken = Vec::new();
        match op {
            Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl => {
                broken.extend(flags.nuw.then(|| self.overflows(op, Unsigned, left, right)));
                broken.extend(flags.nsw.then(|| self.overflows(op, Signed, left, right)));
            }
            Binary::Shr(_) if flags.exact => {
                let restored = self.terms.shl(bits, right);
                broken.push(self.terms.ne(restored, left));
            }
            Binary::Div(signedness) if flags.exact => {
                let remainder = self.compute(Binary::Rem(signedness), left, right);
                broken.push(self.terms.nonzero(remainder));
            }
            Binary::Or if flags.disjoint => broken.push(self.overlap(left, right)),
            _ => {}
        }
        broken.extend(matches!(op, Binary::Shl | Binary::Shr(_)).then(|| self.count_too_large(right)));
        Scalar { bits, poison: self.terms.any(broken) }
    }

    pub(super) fn compute(&mut self, op: Binary, left: Term, right: Term) -> Term {
        match op {
            Binary::Add => self.terms.add(left, right),
            Binary::Sub => self.terms.sub(left, right),
            Binary::Mul => self.terms.mul(left, right),
            Binary::Div(Unsigned) => self.terms.udiv(left, right),
            Binary::Rem(Unsigned) => self.terms.urem(left, right),
            Binary::Div(Signed) => {
                let (dividend, divisor, signs) = (self.abs(left), self.abs(right), self.terms.xor(left, right));
                let quotient = self.terms.udiv(dividend, divisor);
                let quotient = self.negate_by_sign(quotient, signs);
                self.terms.noted("sdiv", &[left, right], quotient)
            }
            // Code for a constant finds the quotient first, and the prover can then match the two quotients.
            Binary::Rem(Signed) if self.terms.width(left) <= 32 && self.is_no_power_of_two(right) => {
                let quotient = self.compute(Binary::Div(Signed), left, right);
                let multiple = self.terms.mul(quotient, right);
                self.terms.sub(left, multiple)
            }
            Binary::Rem(Signed) => {
                let (dividend, divisor) = (self.abs(left), self.abs(right));
                let remainder = self.terms.urem(dividend, divisor);
                let remainder = self.negate_by_sign(remainder, left);
                self.terms.noted("srem", &[left, right], remainder)
            }
            Binary::Shl => self.terms.shl(left, right),
            Binary::Shr(Unsigned) => self.terms.lshr(left, right),
            Binary::Shr(Signed) => self.terms.ashr(left, right),
            Binary::And => self.terms.and(left, right),
            Binary::Or => self.terms.or(left, right),
            Binary::Xor => self.terms.xor(left, right),
        }
    }

    /// Whether `value` is a constant whose magnitude has several bits set.
    fn is_no_power_of_two(&mut self, value: Term) -> bool {
        let magnitude = self.abs(value);
        self.terms.as_constant(magnitude).is_some_and(|it| it.count_ones() > 1)
    }

    /// Whether the exact result of an add, subtract, multiply or left shift does not fit.
    pub(super) fn overflows(&mut self, op: Binary, signedness: Signedness, left: Term, right: Term) -> Term {
        let (no, width) = (self.terms.boolean(false), self.terms.width(left));
        if self.cannot_overflow(op, signedness, left, right) {
            return no;
        }
        match (op, signedness) {
            (Binary::Add, Unsigned) => self.terms.add_with_carry(left, right, no).1,
            (Binary::Sub, Unsigned) => self.terms.sub_with_borrow(left, right, no).1,
            (Binary::Add | Binary::Sub, Signed) => {
                let result = self.compute(op, left, right);
                let changed = self.terms.xor(result, left);
                let opposed = self.terms.xor(if op == Binary::Add { result } else { left }, right);
                let both = self.terms.and(changed, opposed);
                self.terms.sign(both)
            }
            (Binary::Shl, _) => {
                let shifted = self.terms.shl(left, right);
                let restored = self.compute(Binary::Shr(signedness), shifted, right);
                self.terms.ne(restored, left)
            }
            _ => {
                let [left, right] = [left, right].map(|value| self.extend(signedness, value, 2 * width));
                let product = self.terms.mul(left, right);
                self.exceeds(signedness, product, width)
            }
        }
    }

    fn cannot_overflow(&mut self, op: Binary, signedness: Signedness, left: Term, right: Term) -> bool {
        let width = self.terms.width(left);
        let [left_max, right_max] = [left, right].map(|value| self.bounds.of(self.terms, value).max);
        let [left_bits, right_bits] = [left, right].map(|value| self.bounds.signed_bits(self.terms, value));
        let count = u32::try_from(&right_max).map_or(width, |count| count.min(width));
        let (max, signed_bits) = match op {
            Binary::Add => (Some(left_max + right_max), left_bits.max(right_bits) + 1),
            Binary::Sub => (None, left_bits.max(right_bits) + 1),
            Binary::Shl => (Some(left_max << count), left_bits + count),
            _ => (Some(left_max * right_max), left_bits + right_bits),
        };
        let fits = |bits: u32| max.as_ref().is_some_and(|max| max.bits() <= bits.into());
        match signedness {
            Unsigned => fits(width),
            Signed => fits(width - 1) || signed_bits <= width,
        }
    }

    /// Whether `value` does not fit in `width` bits, which are fewer than it has.
    fn exceeds(&mut self, signedness: Signedness, value: Term, width: u32) -> Term {
        let needed = match signedness {
            Unsigned => self.bounds.of(self.terms, value).max.bits() as u32,
            Signed => self.bounds.signed_bits(self.terms, value),
        };
        if needed <= width {
            return self.terms.boolean(false);
        }
        let rest = self.terms.width(value) - width;
        let (low, high) = (self.terms.extract(value, 0, width), self.terms.extract(value, width, rest));
        let extended = self.extend(signedness, low, width + rest);
        let expected = self.terms.extract(extended, width, rest);
        self.terms.ne(high, expected)
    }

    fn overlap(&mut self, left: Term, right: Term) -> Term {
        if (self.bounds.of(self.terms, left).mask & self.bounds.of(self.terms, right).mask).is_zero() {
            return self.terms.boolean(false);
        }
        let common = self.terms.and(left, right);
        self.terms.nonzero(common)
    }

    pub(super) fn count_too_large(&mut self, count: Term) -> Term {
        self.outside(count, &(BigUint::ZERO, self.terms.width(count).into()))
    }

    /// Whether `value` is outside a half-open range, which may wrap.
    pub(super) fn outside(&mut self, value: Term, (low, high): &(BigUint, BigUint)) -> Term {
        if low.is_zero() && self.bounds.of(self.terms, value).max < *high {
            return self.terms.boolean(false);
        }
        let width = self.terms.width(value);
        let [low, high] = [low, high].map(|bound| self.terms.big_constant(bound.clone(), width));
        let (offset, size) = (self.terms.sub(value, low), self.terms.sub(high, low));
        let inside = self.terms.ult(offset, size);
        self.terms.not(inside)
    }

    fn check_division(&mut self, signedness: Signedness, dividend: Scalar, divisor: Scalar) {
        let width = self.terms.width(divisor.bits);
        let by_zero = self.equals(divisor.bits, BigUint::ZERO);
        let mut faults = vec![divisor.poison, by_zero];
        if signedness == Signed {
            let (lowest, minus_one) =
                (self.equals(dividend.bits, sign_bit(width)), self.equals(divisor.bits, ones(width)));
            let may_be_lowest = self.terms.or(lowest, dividend.poison);
            faults.push(self.terms.and(may_be_lowest, minus_one));
        }
        let fault = self.terms.any(faults);
        self.undefined_if(fault);
    }

    pub(super) fn compare(&mut self, predicate: Predicate, flags: Flags, left: Term, right: Term) -> Scalar {
        let holds = match predicate {
            Predicate::Equal | Predicate::NotEqual => self.terms.eq(left, right),
            Predicate::Less(signedness) | Predicate::AtLeast(signedness) => self.less(signedness, left, right),
            Predicate::Greater(signedness) | Predicate::AtMost(signedness) => self.less(signedness, right, left),
        };
        let negated = matches!(predicate, Predicate::NotEqual | Predicate::AtLeast(_) | Predicate::AtMost(_));
        let bits = if negated { self.terms.not(holds) } else { holds };
        if !flags.samesign {
            return self.defined(bits);
        }
        let (left, right) = (self.is_negative(left), self.is_negative(right));
        Scalar { bits, poison: self.terms.xor(left, right) }
    }

    pub(super) fn resize(&mut self, value: Term, width: u32, flags: Flags) -> Scalar {
        let mut broken = Vec::from_iter(flags.nneg.then(|| self.is_negative(value)));
        broken.extend(flags.nuw.then(|| self.exceeds(Unsigned, value, width)));
        broken.extend(flags.nsw.then(|| self.exceeds(Signed, value, width)));
        Scalar { bits: self.terms.zext(value, width), poison: self.terms.any(broken) }
    }

    pub(super) fn less(&mut self, signedness: Signedness, left: Term, right: Term) -> Term {
        match signedness {
            Unsigned => self.terms.ult(left, right),
            Signed => self.terms.slt(left, right),
        }
    }

    pub(super) fn equals(&mut self, value: Term, constant: BigUint) -> Term {
        let constant = self.terms.big_constant(constant, self.terms.width(value));
        self.terms.eq(value, constant)
    }

    pub(super) fn abs(&mut self, value: Term) -> Term {
        self.negate_by_sign(value, value)
    }

    fn negate_by_sign(&mut self, value: Term, signed: Term) -> Term {
        let (negative, negated) = (self.is_negative(signed), self.terms.neg(value));
        self.terms.ite(negative, negated, value)
    }

    pub(super) fn is_negative(&mut self, value: Term) -> Term {
        let width = self.terms.width(value);
        if self.bounds.of(self.terms, value).max < sign_bit(width) {
            return self.terms.boolean(false);
        }
        let zero = self.terms.constant(0, width);
        self.terms.slt(value, zero)
    }

    fn extend(&mut self, signedness: Signedness, value: Term, width: u32) -> Term {
        match signedness {
            Unsigned => self.terms.zext(value, width),
            Signed => self.terms.sext(value, width),
        }
    }
}

pub fn sign_bit(width: u32) -> BigUint {
    BigUint::from(1u8) << (width - 1)
}
