//! Division by a constant, spelled as products and shifts. No proof takes these spellings on trust.

use num_bigint::BigUint;
use num_integer::Integer;
use num_traits::One;

use super::{Term, Terms, ones};

/// Builds terms about one dividend.
pub struct Division<'a> {
    pub terms: &'a mut Terms,
    pub dividend: Term,
    /// The most that the dividend can be.
    pub most: BigUint,
}

/// `(factor, shift)` such that `x * factor >> shift` is `x / divisor` for all `x` up to `most`. The factor is rounded
/// up, and the shift is the first from `least` on whose error stays below one.
fn reciprocal(divisor: &BigUint, most: &BigUint, least: u32) -> (BigUint, u32) {
    let factor = |shift: u32| (BigUint::one() << shift).div_ceil(divisor);
    let is_exact = |&shift: &u32| ((factor(shift) * divisor - (BigUint::one() << shift)) * most).bits() <= shift.into();
    let shift = (least..).find(is_exact).expect("the error is below the divisor, and the shift grows");
    (factor(shift), shift)
}

/// How far `divisor` is below a power of two.
fn excess(divisor: &BigUint) -> BigUint {
    (BigUint::one() << divisor.bits()) - divisor
}

/// The bits of the whole words that hold `number`.
fn in_words(number: &BigUint) -> u32 {
    (number.bits().max(1) as u32).next_multiple_of(32)
}

impl Terms {
    /// A signed quotient or remainder by a constant. `None` where the division of the magnitudes is the best way.
    pub fn signed_division(&mut self, dividend: Term, divisor: Term, wants_remainder: bool) -> Option<Term> {
        let (width, negated) = (self.width(dividend), self.neg(divisor));
        let magnitude = self.as_constant(divisor)?.min(self.as_constant(negated)?).clone();
        (magnitude.bits() > 1).then_some(())?;
        let is_negative = self.as_constant(divisor) != Some(&magnitude);
        let quotient = Division { terms: self, dividend, most: ones(width) }.signed_quotient(&magnitude)?;
        if !wants_remainder {
            return Some(if is_negative { self.neg(quotient) } else { quotient });
        }
        let magnitude = self.big_constant(magnitude, width);
        let multiple = self.mul(quotient, magnitude);
        Some(self.sub(dividend, multiple))
    }
}

impl Division<'_> {
    fn width(&self) -> u32 {
        self.terms.width(self.dividend)
    }

    fn shifted_right(&mut self, value: Term, count: u32) -> Term {
        let count = self.terms.constant(count.into(), self.terms.width(value));
        self.terms.lshr(value, count)
    }

    /// `value * factor`, cut or extended to `width`.
    fn times(&mut self, value: Term, factor: &BigUint, width: u32) -> Term {
        let (value, factor) = (self.terms.zext(value, width), self.terms.big_constant(factor.clone(), width));
        self.terms.mul(value, factor)
    }

    pub fn quotient(&mut self, divisor: &BigUint) -> Term {
        let (width, twos) = (self.width(), divisor.trailing_zeros().unwrap_or(0) as u32);
        if divisor.count_ones() == 1 {
            return self.shifted_right(self.dividend, twos);
        }
        let bits = in_words(&self.most);
        let mut dividend = self.terms.zext(self.dividend, bits);
        let (mut factor, mut shift) = reciprocal(divisor, &self.most, bits);
        // A smaller dividend leaves room for a less exact reciprocal.
        if factor.bits() > bits.into() && twos > 0 {
            (factor, shift) = reciprocal(&(divisor >> twos), &(&self.most >> twos), bits);
            dividend = self.shifted_right(dividend, twos);
        }
        let product = self.times(dividend, &(&factor & ones(bits)), 2 * bits);
        let high = self.terms.extract(product, bits, bits);
        let quotient = match factor.bits() > bits.into() {
            false => self.shifted_right(high, shift - bits),
            // The reciprocal's top bit adds the dividend once more. A word is halved first, so that the sum fits.
            true if bits == 32 => {
                let gap = self.terms.sub(dividend, high);
                let half = self.shifted_right(gap, 1);
                let mean = self.terms.add(half, high);
                self.shifted_right(mean, shift - bits - 1)
            }
            true => {
                let [high, dividend] = [high, dividend].map(|part| self.terms.zext(part, bits + 32));
                let sum = self.terms.add(high, dividend);
                self.shifted_right(sum, shift - bits)
            }
        };
        self.terms.zext(quotient, width)
    }

    /// Whether a remainder is best taken by folding the upper bits onto the lower ones.
    pub fn folds(&self, divisor: &BigUint) -> bool {
        divisor.bits() > 30 && self.most.bits() > 32 && 2 * excess(divisor).bits() <= divisor.bits()
    }

    pub fn remainder(&mut self, divisor: &BigUint) -> Term {
        let (width, bits) = (self.width(), divisor.bits());
        if divisor.count_ones() == 1 {
            let mask = self.terms.big_constant(divisor - 1u8, width);
            return self.terms.and(self.dividend, mask);
        }
        let rest = match () {
            () if self.most < divisor * 2u8 => self.reduced(self.dividend, divisor),
            () if self.folds(divisor) => self.by_folding(divisor, &excess(divisor)),
            () if bits > 64 => self.by_estimate(divisor),
            () => {
                let (quotient, bits) = (self.quotient(divisor), width.min(in_words(divisor)));
                let (dividend, multiple) = (self.terms.zext(self.dividend, bits), self.times(quotient, divisor, bits));
                self.terms.sub(dividend, multiple)
            }
        };
        self.terms.zext(rest, width)
    }

    /// For a value below twice the divisor.
    fn reduced(&mut self, value: Term, divisor: &BigUint) -> Term {
        let modulus = self.terms.big_constant(divisor.clone(), self.terms.width(value));
        let (is_reduced, less) = (self.terms.ult(value, modulus), self.terms.sub(value, modulus));
        let bits = self.terms.width(value).min(in_words(divisor));
        let [value, less] = [value, less].map(|part| self.terms.extract(part, 0, bits));
        self.terms.ite(is_reduced, value, less)
    }

    /// The divisor is a power of two less a small `excess`, so the bits above that power count as so many excesses.
    fn by_folding(&mut self, divisor: &BigUint, excess: &BigUint) -> Term {
        let (bits, mut most, mut value) = (divisor.bits() as u32, self.most.clone(), self.dividend);
        while most >= divisor * 2u8 {
            let (upper, low) = (most.bits() as u32 - bits, self.terms.extract(value, 0, bits));
            let high = self.terms.extract(value, bits, upper);
            most = ones(bits) + (most >> bits) * excess;
            let (low, folded) = (self.terms.zext(low, in_words(&most)), self.times(high, excess, in_words(&most)));
            value = self.terms.add(low, folded);
        }
        self.reduced(value, divisor)
    }

    /// Barrett's method. Each of the three roundings loses at most a quarter, so the estimate is at most one too small.
    fn by_estimate(&mut self, divisor: &BigUint) -> Term {
        let dropped = (divisor.bits() as u32 - 3) / 32 * 32;
        let shift = (self.most.bits() as u32 + 2).next_multiple_of(32) - dropped;
        let factor = (BigUint::one() << (dropped + shift)) / divisor;
        // Products below these columns are left out.
        let (skipped, dividend) = (shift.saturating_sub(64), self.terms.zext(self.dividend, dropped + shift));
        let width = shift - skipped + in_words(&(&self.most / divisor));
        let mut total = self.terms.constant(0, width);
        for low in (0..in_words(&self.most) - dropped).step_by(32) {
            let word = self.terms.extract(dividend, dropped + low, 32);
            let row = self.times(word, &((&factor << low) >> skipped), width);
            total = self.terms.add(total, row);
        }
        let estimate = self.terms.extract(total, shift - skipped, width + skipped - shift);
        let bits = in_words(&(divisor * 2u8));
        let (dividend, multiple) = (self.terms.zext(self.dividend, bits), self.times(estimate, divisor, bits));
        let rest = self.terms.sub(dividend, multiple);
        self.reduced(rest, divisor)
    }

    /// Rounds towards zero.
    fn signed_quotient(&mut self, magnitude: &BigUint) -> Option<Term> {
        let (width, dividend, twos) = (self.width(), self.dividend, magnitude.trailing_zeros()? as u32);
        let terms = &mut *self.terms;
        if magnitude.count_ones() == 1 {
            // A shift rounds down, so a negative dividend is raised first.
            let [top, count] = [width - 1, twos].map(|bits| terms.constant(bits.into(), width));
            let (sign, dropped) = (terms.ashr(dividend, top), terms.big_constant(ones(twos), width));
            let bias = terms.and(sign, dropped);
            let raised = terms.add(dividend, bias);
            return Some(terms.ashr(raised, count));
        }
        // The error may reach one for a negative dividend, so the least of those needs no more room.
        let (factor, shift) = (width <= 32).then(|| reciprocal(magnitude, &ones(width - 1), 32))?;
        let (word, constant) = (terms.sext(dividend, 32), terms.big_constant(factor.clone(), 32));
        let [left, right] = [word, constant].map(|word| terms.sext(word, 64));
        let product = terms.mul(left, right);
        let high = terms.extract(product, 32, 32);
        // A reciprocal with bit 31 set was taken as negative, which lost the dividend once.
        let high = if factor.bit(31) { terms.add(high, word) } else { high };
        let [shift, top] = [shift - 32, 31].map(|bits| terms.constant(bits.into(), 32));
        let (floor, is_negative) = (terms.ashr(high, shift), terms.lshr(high, top));
        let quotient = terms.add(floor, is_negative);
        Some(terms.extract(quotient, 0, width))
    }
}
