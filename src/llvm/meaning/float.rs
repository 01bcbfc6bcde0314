//! Float compares, sign operations and fast-math flags.

use super::arithmetic::sign_bit;
use super::{Interpreter, Meaning, Scalar};
use crate::llvm::instruction::{Instruction, Operation};
use crate::target::{Denormals, FloatModes, Type};
use crate::term::{FloatClass, FloatOrder, Spread, Term, ones};

impl Interpreter<'_> {
    pub(super) fn float_compare(&mut self, orders: FloatOrder, left: Term, right: Term) -> Meaning<Scalar> {
        let width = self.terms.width(left);
        let [left, right] = match self.function.denormals(width) {
            Denormals::Kept if self.mode_is_open => {
                let flushes = self.terms.input(Denormals::switch(width), 1, Spread::Uniform);
                [left, right].map(|value| {
                    let flushed = self.terms.flush_denormal(value);
                    self.terms.ite(flushes, flushed, value)
                })
            }
            Denormals::Kept => [left, right],
            Denormals::Flushed => [left, right].map(|value| self.terms.flush_denormal(value)),
            Denormals::Dynamic => return Err("`fcmp` under a dynamic denormal mode is not modelled".into()),
        };
        let bits = self.terms.float_compare(orders, left, right);
        Ok(self.defined(bits))
    }

    /// The modes that inline assembly may run under.
    pub(super) fn float_modes(&self) -> FloatModes {
        let open = |mode| if mode == Denormals::Kept && self.mode_is_open { Denormals::Dynamic } else { mode };
        let FloatModes { single, other } = self.function.float_modes();
        FloatModes { single: open(single), other: open(other) }
    }

    pub(super) fn float_negate(&mut self, value: Term) -> Scalar {
        let sign = self.sign_mask(value);
        let bits = self.terms.xor(value, sign);
        self.defined(bits)
    }

    pub(super) fn float_abs(&mut self, value: Term) -> Term {
        let width = self.terms.width(value);
        let magnitude = self.terms.big_constant(ones(width - 1), width);
        self.terms.and(value, magnitude)
    }

    pub(super) fn copy_sign(&mut self, value: Term, signed: Term) -> Term {
        let (magnitude, mask) = (self.float_abs(value), self.sign_mask(value));
        let sign = self.terms.and(signed, mask);
        self.terms.or(magnitude, sign)
    }

    /// Applies `nnan`, `ninf` and `nsz` to an operand or the result of `instruction`.
    pub(super) fn apply_float_flags(&mut self, scalars: &mut [Scalar], ty: &Type, instruction: &Instruction) {
        let flags = instruction.flags;
        let excluded = if flags.nnan { FloatClass::NAN } else { 0 } | if flags.ninf { FloatClass::INFINITE } else { 0 };
        let frees_zero = flags.nsz && !matches!(instruction.operation, Operation::FloatCompare(_));
        for (scalar, _) in scalars.iter_mut().zip(ty.scalars()).filter(|(_, ty)| matches!(ty, Type::Float(_))) {
            if excluded != 0 {
                let broken = self.terms.float_class(FloatClass(excluded), scalar.bits);
                *scalar = self.poisoned(*scalar, [broken]);
            }
            if frees_zero {
                let flips = self.open_value("zero flips", 1);
                let zero = self.terms.float_class(FloatClass(FloatClass::ZERO), scalar.bits);
                let (flipped, negated) = (self.terms.and(flips, zero), self.float_negate(scalar.bits));
                scalar.bits = self.terms.ite(flipped, negated.bits, scalar.bits);
            }
        }
    }

    fn sign_mask(&mut self, value: Term) -> Term {
        let width = self.terms.width(value);
        self.terms.big_constant(sign_bit(width), width)
    }
}
