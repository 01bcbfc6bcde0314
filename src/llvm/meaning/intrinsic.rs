//! Intrinsics that stay within a lane.

use num_bigint::BigUint;

use super::arithmetic::sign_bit;
use super::{Interpreter, Meaning, Scalar};
use crate::llvm::instruction::Binary;
use crate::llvm::instruction::Signedness::{self, Signed, Unsigned};
use crate::llvm::intrinsic::{Extreme, Intrinsic};
use crate::term::{FloatClass, Term, ones};

impl Interpreter<'_> {
    /// `width` is that of the result's elements.
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Vec<Scalar>], width: u32) -> Meaning<Vec<Scalar>> {
        match intrinsic {
            Intrinsic::WithOverflow(op, signedness) => {
                let mut part = |index: usize| {
                    self.each(args, |this, args| {
                        let parts = this.with_overflow(op, signedness, args[0].bits, args[1].bits);
                        Ok(this.defined(parts[index]))
                    })
                };
                Ok([part(0)?, part(1)?].concat())
            }
            Intrinsic::Reduce(op) => Ok(self.reduce(&args[0], |this, left, right| this.compute(op, left, right))),
            Intrinsic::ReduceExtreme(which) => {
                Ok(self.reduce(&args[0], |this, left, right| this.extreme(which, left, right)))
            }
            Intrinsic::Assume => {
                let fails = self.terms.not(args[0][0].bits);
                self.undefined_if(fails);
                self.undefined_if(args[0][0].poison);
                Ok(Vec::new())
            }
            Intrinsic::Wave(operation) => self.wave(operation, args, width),
            _ => self.each(args, |this, args| {
                let args: Vec<Term> = args.iter().map(|arg| arg.bits).collect();
                Ok(Scalar { bits: this.elementwise(intrinsic, &args, width)?, poison: this.excluded(intrinsic, &args) })
            }),
        }
    }

    fn elementwise(&mut self, intrinsic: Intrinsic, args: &[Term], width: u32) -> Meaning<Term> {
        let value = args[0];
        Ok(match intrinsic {
            Intrinsic::Saturating(op, signedness) => self.saturate(op, signedness, value, args[1]),
            Intrinsic::Extreme(which) => self.extreme(which, value, args[1]),
            Intrinsic::Abs => self.abs(value),
            Intrinsic::ThreeWay(signedness) => {
                let (below, above) = (self.less(signedness, value, args[1]), self.less(signedness, args[1], value));
                let (minus_one, otherwise) = (self.terms.all_ones(width), self.terms.zext(above, width));
                self.terms.ite(below, minus_one, otherwise)
            }
            Intrinsic::FunnelLeft | Intrinsic::FunnelRight => {
                self.funnel(intrinsic == Intrinsic::FunnelLeft, value, args[1], args[2])
            }
            Intrinsic::Popcount => self.terms.popcount(value),
            Intrinsic::LeadingZeros => self.terms.clz(value),
            Intrinsic::TrailingZeros => self.terms.ctz(value),
            Intrinsic::BitReverse => self.terms.reverse(value),
            Intrinsic::ByteSwap => {
                let bytes: Vec<Term> =
                    (0..width / 8).rev().map(|byte| self.terms.extract(value, 8 * byte, 8)).collect();
                self.terms.join(&bytes)
            }
            Intrinsic::BitField(signedness) => self.bit_field(signedness, value, args[1], args[2]),
            Intrinsic::AmdPermute => crate::target::gcn::permute(self.terms, [value, args[1], args[2]]),
            Intrinsic::NvidiaPermute => crate::target::ptx::permute(self.terms, [value, args[1], args[2]]),
            Intrinsic::FloatAbs => self.float_abs(value),
            Intrinsic::CopySign => self.copy_sign(value, args[1]),
            Intrinsic::FloatClass => {
                let classes = self.terms.as_u64(args[1]).ok_or("a class test with a variable mask is not modelled")?;
                self.terms.float_class(FloatClass(classes as u16 & FloatClass::ALL), value)
            }
            Intrinsic::Expect => value,
            _ => unreachable!("{intrinsic:?} does not work element by element"),
        })
    }

    /// Whether the arguments are ones for which the intrinsic gives poison.
    fn excluded(&mut self, intrinsic: Intrinsic, args: &[Term]) -> Term {
        let flagged = match intrinsic {
            Intrinsic::Abs => sign_bit(self.terms.width(args[0])),
            Intrinsic::LeadingZeros | Intrinsic::TrailingZeros => BigUint::ZERO,
            Intrinsic::Saturating(Binary::Shl, _) => return self.count_too_large(args[1]),
            _ => return self.terms.boolean(false),
        };
        let hit = self.equals(args[0], flagged);
        self.terms.and(hit, args[1])
    }

    fn with_overflow(&mut self, op: Binary, signedness: Signedness, left: Term, right: Term) -> [Term; 2] {
        let no = self.terms.boolean(false);
        match (op, signedness) {
            (Binary::Add, Unsigned) => self.terms.add_with_carry(left, right, no).into(),
            (Binary::Sub, Unsigned) => self.terms.sub_with_borrow(left, right, no).into(),
            _ => [self.compute(op, left, right), self.overflows(op, signedness, left, right)],
        }
    }

    fn saturate(&mut self, op: Binary, signedness: Signedness, left: Term, right: Term) -> Term {
        let width = self.terms.width(left);
        let [result, overflowed] = self.with_overflow(op, signedness, left, right);
        let limit = match (op, signedness) {
            (Binary::Sub, Unsigned) => self.terms.constant(0, width),
            (_, Unsigned) => self.terms.all_ones(width),
            // A signed result can only leave the range on the side where the left operand is.
            (_, Signed) => {
                let [lowest, highest] =
                    [sign_bit(width), ones(width - 1)].map(|end| self.terms.big_constant(end, width));
                let negative = self.is_negative(left);
                self.terms.ite(negative, lowest, highest)
            }
        };
        self.terms.ite(overflowed, limit, result)
    }

    fn extreme(&mut self, which: Extreme, left: Term, right: Term) -> Term {
        match which {
            Extreme::Min(Unsigned) => self.terms.umin(left, right),
            Extreme::Min(Signed) => self.terms.smin(left, right),
            Extreme::Max(Unsigned) => self.terms.umax(left, right),
            Extreme::Max(Signed) => self.terms.smax(left, right),
        }
    }

    fn funnel(&mut self, leftward: bool, high: Term, low: Term, count: Term) -> Term {
        let width = self.terms.width(high);
        let modulus = self.terms.constant((width - u32::from(width.is_power_of_two())).into(), width);
        let count =
            if width.is_power_of_two() { self.terms.and(count, modulus) } else { self.terms.urem(count, modulus) };
        let both = self.terms.concat(high, low);
        if let Some(count) = self.terms.as_u64(count) {
            return self.terms.extract(both, if leftward { width - count as u32 } else { count as u32 }, width);
        }
        let count = self.terms.zext(count, 2 * width);
        let shifted = if leftward { self.terms.shl(both, count) } else { self.terms.lshr(both, count) };
        self.terms.extract(shifted, if leftward { width } else { 0 }, width)
    }

    /// A field that would run past the top bit ends there.
    fn bit_field(&mut self, signedness: Signedness, value: Term, offset: Term, length: Term) -> Term {
        let [five_bits, word, zero] = [31, 32, 0].map(|constant| self.terms.constant(constant, 32));
        let (offset, length) = (self.terms.and(offset, five_bits), self.terms.and(length, five_bits));
        let (lowered, spare) = (self.compute(Binary::Shr(signedness), value, offset), self.terms.sub(word, length));
        let raised = self.terms.shl(lowered, spare);
        let (field, empty) = (self.compute(Binary::Shr(signedness), raised, spare), self.terms.eq(length, zero));
        self.terms.ite(empty, zero, field)
    }

    fn reduce(&mut self, vector: &[Scalar], combine: impl Fn(&mut Self, Term, Term) -> Term) -> Vec<Scalar> {
        let bits = vector[1..].iter().fold(vector[0].bits, |total, next| combine(self, total, next.bits));
        vec![Scalar { bits, poison: self.terms.any(vector.iter().map(|element| element.poison)) }]
    }
}
