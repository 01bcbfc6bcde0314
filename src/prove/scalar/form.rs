//! Linear combinations of atoms, over the integers.

use itertools::{EitherOrBoth, Itertools};
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed, Zero};

/// An integer that is not a linear function of others, by its index.
pub type Atom = usize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LinearForm {
    /// Sorted by atom, with no coefficient 0.
    pub parts: Vec<(Atom, BigInt)>,
    pub constant: BigInt,
}

pub fn power(exponent: u32) -> BigInt {
    BigInt::one() << exponent
}

impl LinearForm {
    pub fn constant(value: impl Into<BigInt>) -> LinearForm {
        LinearForm { parts: Vec::new(), constant: value.into() }
    }

    pub fn atom(atom: Atom) -> LinearForm {
        LinearForm { parts: vec![(atom, BigInt::one())], constant: BigInt::ZERO }
    }

    pub fn as_constant(&self) -> Option<&BigInt> {
        self.parts.is_empty().then_some(&self.constant)
    }

    pub fn as_atom(&self) -> Option<Atom> {
        match &self.parts[..] {
            [(atom, coefficient)] if coefficient.is_one() && self.constant.is_zero() => Some(*atom),
            _ => None,
        }
    }

    /// `self + factor * other`.
    pub fn plus(&self, factor: &BigInt, other: &LinearForm) -> LinearForm {
        let pairs = self.parts.iter().merge_join_by(&other.parts, |left, right| left.0.cmp(&right.0));
        let parts = pairs.map(|pair| match pair {
            EitherOrBoth::Left(own) => own.clone(),
            EitherOrBoth::Right((atom, added)) => (*atom, factor * added),
            EitherOrBoth::Both((atom, own), (_, added)) => (*atom, own + factor * added),
        });
        LinearForm {
            parts: parts.filter(|part| !part.1.is_zero()).collect(),
            constant: &self.constant + factor * &other.constant,
        }
    }

    /// `factor * self + offset`.
    pub fn affine(&self, factor: impl Into<BigInt>, offset: impl Into<BigInt>) -> LinearForm {
        LinearForm::constant(offset).plus(&factor.into(), self)
    }

    /// Applies `change` to each coefficient, and sets the constant.
    pub fn map(&self, change: impl Fn(&BigInt) -> BigInt, constant: BigInt) -> LinearForm {
        let parts = self.parts.iter().map(|(atom, coefficient)| (*atom, change(coefficient)));
        LinearForm { parts: parts.filter(|part| !part.1.is_zero()).collect(), constant }
    }

    /// `(scale, core)` with `self = scale * core + self.constant`. All forms that differ only by a
    /// factor and an offset have the same core. `self` must not be constant.
    pub fn factor(&self) -> (BigInt, LinearForm) {
        let mut divisor = self.parts.iter().map(|part| part.1.magnitude()).min().expect("the form has atoms").clone();
        for (_, coefficient) in &self.parts {
            if !divisor.is_one() && !coefficient.magnitude().is_multiple_of(&divisor) {
                divisor = divisor.gcd(coefficient.magnitude());
            }
        }
        let scale = BigInt::from_biguint(self.parts[0].1.sign(), divisor);
        let divide = |coefficient: &BigInt| if scale.is_one() { coefficient.clone() } else { coefficient / &scale };
        let core = self.map(divide, BigInt::ZERO);
        (scale, core)
    }

    /// The exponent of the largest power of two, up to `most`, that divides all coefficients.
    pub fn twos(&self, most: u32) -> u32 {
        self.parts.iter().filter_map(|part| part.1.trailing_zeros()).fold(most.into(), u64::min) as u32
    }

    /// `(quotient, rest)` with `self = 2^bits * quotient + rest`, where the rest's coefficients are
    /// nearest to 0 and its constant is least without being negative.
    pub fn divide(&self, bits: u32) -> (LinearForm, LinearForm) {
        let below_half = power(bits - 1) - 1;
        let quotient = self.map(|coefficient| (coefficient + &below_half) >> bits, &self.constant >> bits);
        let rest = self.plus(&-power(bits), &quotient);
        (quotient, rest)
    }

    /// Whether the first coefficient that is not `neutral` is negative.
    pub fn leans_negative(&self, neutral: &BigInt) -> bool {
        self.parts.iter().find(|part| part.1 != *neutral).is_some_and(|part| part.1.is_negative())
    }
}

/// The least and greatest value of something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: BigInt,
    pub high: BigInt,
}

impl Range {
    pub fn between(one: BigInt, other: BigInt) -> Range {
        if one <= other { Range { low: one, high: other } } else { Range { low: other, high: one } }
    }

    pub fn unsigned(width: u32) -> Range {
        Range { low: BigInt::ZERO, high: power(width) - 1 }
    }

    pub fn affine(&self, factor: &BigInt, offset: &BigInt) -> Range {
        Range::between(&self.low * factor + offset, &self.high * factor + offset)
    }

    /// The integers that [`Self::affine`] takes into this range.
    pub fn preimage(&self, factor: &BigInt, offset: &BigInt) -> Range {
        let (low, high) = if factor.is_negative() { (&self.high, &self.low) } else { (&self.low, &self.high) };
        Range { low: Integer::div_ceil(&(low - offset), factor), high: (high - offset).div_floor(factor) }
    }

    pub fn plus(&self, other: &Range) -> Range {
        Range { low: &self.low + &other.low, high: &self.high + &other.high }
    }

    pub fn times(&self, other: &Range) -> Range {
        self.affine(&other.low, &BigInt::ZERO)
            .hull(other.high.clone() * &self.low)
            .hull(other.high.clone() * &self.high)
    }

    /// The least range with `value` in it too.
    pub fn hull(self, value: BigInt) -> Range {
        Range { low: self.low.min(value.clone()), high: self.high.max(value) }
    }

    pub fn meet(self, other: Range) -> Range {
        Range { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub fn shifted_right(&self, bits: u32) -> Range {
        Range { low: &self.low >> bits, high: &self.high >> bits }
    }
}
