//! Intrinsics that stay within a lane.

use num_bigint::BigUint;

use super::arithmetic::sign_bit;
use super::{Interpreter, Meaning, Scalar};
use crate::llvm::instruction::Binary;
use crate::llvm::instruction::Signedness::{self, Signed, Unsigned};
use crate::llvm::intrinsic::{Extreme, Intrinsic};
use crate::target::{Machine, gcn, ptx};
use crate::term::{FloatClass, Term, Terms, ones};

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
            Intrinsic::AmdDot(16, sign) if args[0].len() == 2 => {
                let words = args.iter().map(|arg| if arg.len() == 2 { self.bitcast(arg, 32) } else { arg.clone() });
                let words: Vec<_> = words.collect();
                self.intrinsic(Intrinsic::AmdDot(16, sign), &words, width)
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
            Intrinsic::Abs => {
                let magnitude = self.abs(value);
                self.terms.noted("abs", &[value], magnitude)
            }
            Intrinsic::ThreeWay(signedness) => {
                let (below, above) = (self.less(signedness, value, args[1]), self.less(signedness, args[1], value));
                let (minus_one, otherwise) = (self.terms.all_ones(width), self.terms.zext(above, width));
                self.terms.ite(below, minus_one, otherwise)
            }
            Intrinsic::FunnelLeft | Intrinsic::FunnelRight => {
                self.funnel(intrinsic == Intrinsic::FunnelLeft, value, args[1], args[2])
            }
            Intrinsic::Popcount => self.terms.popcount(value),
            // The result for 0 is poison, and may as well be what the machines give.
            Intrinsic::LeadingZeros if width < 32 && self.terms.is_all_ones(args[1]) => {
                let (is_set, count, none) =
                    (self.terms.nonzero(value), self.terms.clz(value), self.terms.all_ones(width));
                let count = self.terms.ite(is_set, count, none);
                self.terms.noted("leading-one", &[value], count)
            }
            Intrinsic::LeadingZeros => self.terms.clz(value),
            Intrinsic::TrailingZeros => self.terms.ctz(value),
            Intrinsic::BitReverse => self.terms.reverse(value),
            Intrinsic::ByteSwap => {
                let bytes: Vec<Term> =
                    (0..width / 8).rev().map(|byte| self.terms.extract(value, 8 * byte, 8)).collect();
                self.terms.join(&bytes)
            }
            Intrinsic::BitField(signedness) => self.bit_field(signedness, value, args[1], args[2]),
            Intrinsic::Amd(name, _) => gcn::evaluate(self.terms, name, args),
            // The modes that read one word leave the second out.
            Intrinsic::Nvidia(name, 2) if name.starts_with("prmt") => {
                ptx::evaluate(self.terms, name, &[value, value, args[1]])
            }
            Intrinsic::Nvidia(name, _) => ptx::evaluate(self.terms, name, args),
            Intrinsic::NvidiaHalfDot(signs) => {
                let [first, second] = signs.map(|sign| if sign == Signed { 's' } else { 'u' });
                let name = format!("dp2a.{}.{first}32.{second}32", if self.flag(args[2])? { "hi" } else { "lo" });
                ptx::evaluate(self.terms, &name, &[value, args[1], args[3]])
            }
            Intrinsic::AmdDot(bits, Some(sign)) => {
                self.terms.dot_plus([value, args[1], args[2]], bits, [sign == Signed; 2], self.flag(args[3])?)
            }
            Intrinsic::AmdDot(bits, None) => match [self.flag(value)?, self.flag(args[2])?, self.flag(args[5])?] {
                [false, false, true] => {
                    return Err("how a dot product of unsigned operands is clamped is unconfirmed".into());
                }
                [first, second, clamps] => {
                    self.terms.dot_plus([args[1], args[3], args[4]], bits, [first, second], clamps)
                }
            },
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

    fn flag(&self, argument: Term) -> Meaning<bool> {
        Ok(self.terms.as_u64(argument).ok_or("a flag of an intrinsic must be a constant")? == 1)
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
        let saturated = self.terms.ite(overflowed, limit, result);
        let (sign, step) =
            (if signedness == Signed { 's' } else { 'u' }, if op == Binary::Add { "add" } else { "sub" });
        if op == Binary::Shl {
            saturated
        } else {
            self.terms.noted(format!("{sign}{step}-sat"), &[left, right], saturated)
        }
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
        let (width, operands) = (self.terms.width(high), [high, low, count]);
        let modulus = self.terms.constant((width - u32::from(width.is_power_of_two())).into(), width);
        let count =
            if width.is_power_of_two() { self.terms.and(count, modulus) } else { self.terms.urem(count, modulus) };
        let both = self.terms.concat(high, low);
        if let Some(count) = self.terms.as_u64(count) {
            return self.terms.extract(both, if leftward { width - count as u32 } else { count as u32 }, width);
        }
        let is_ptx = self.target.is_some_and(|target| matches!(target.0, Machine::Ptx(_)));
        if matches!(width, 16 | 64) && !is_ptx {
            return self.funnel_by_shifts(leftward, [high, low], count, operands[2]);
        }
        let count = self.terms.zext(count, 2 * width);
        let shifted = if leftward { self.terms.shl(both, count) } else { self.terms.lshr(both, count) };
        let result = self.terms.extract(shifted, if leftward { width } else { 0 }, width);
        let name = if leftward { "funnel-left" } else { "funnel" };
        if width.is_power_of_two() { self.terms.noted(name, &operands, result) } else { result }
    }

    /// As AMD's chips do it, for a width that is a power of two. `count` is `whole_count` modulo that.
    fn funnel_by_shifts(&mut self, leftward: bool, [high, low]: [Term; 2], count: Term, whole_count: Term) -> Term {
        let (terms, mut parts, mut shifts) = (&mut *self.terms, [high, low], [Terms::shl, Terms::lshr]);
        if !leftward {
            parts.reverse();
            shifts.reverse();
        }
        let width = terms.width(high);
        let [one, most] = [1, width - 1].map(|bits| terms.constant(bits.into(), width));
        // What crosses over moves in two steps, so that a count of 0 drops it. In a rotation it does no harm.
        let (crossing, rest) = match high == low {
            true => (low, terms.neg(whole_count)),
            false => (shifts[1](terms, parts[1], one), terms.not(whole_count)),
        };
        let rest = terms.and(rest, most);
        let (staying, crossing) = (shifts[0](terms, parts[0], count), shifts[1](terms, crossing, rest));
        terms.or(staying, crossing)
    }

    /// A field that would run past the top bit ends there.
    fn bit_field(&mut self, signedness: Signedness, value: Term, offset: Term, length: Term) -> Term {
        let (name, operands) = (if signedness == Signed { "signed-field" } else { "field" }, [value, offset, length]);
        let [five_bits, word, zero] = [31, 32, 0].map(|constant| self.terms.constant(constant, 32));
        let (offset, length) = (self.terms.and(offset, five_bits), self.terms.and(length, five_bits));
        let (lowered, spare) = (self.compute(Binary::Shr(signedness), value, offset), self.terms.sub(word, length));
        let raised = self.terms.shl(lowered, spare);
        let (field, empty) = (self.compute(Binary::Shr(signedness), raised, spare), self.terms.eq(length, zero));
        let field = self.terms.ite(empty, zero, field);
        self.terms.noted(name, &operands, field)
    }

    fn reduce(&mut self, vector: &[Scalar], combine: impl Fn(&mut Self, Term, Term) -> Term) -> Vec<Scalar> {
        let bits = vector[1..].iter().fold(vector[0].bits, |total, next| combine(self, total, next.bits));
        vec![Scalar { bits, poison: self.terms.any(vector.iter().map(|element| element.poison)) }]
    }
}
