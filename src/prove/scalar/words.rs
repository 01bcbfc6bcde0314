//! Bounds that show only once a form is written over words. Proofs trust [`Algebra::range_in_words`].
//!
//! The top word of a long sum is a difference of carries, whose ranges say little. But each floor
//! is its total less a word, over the divisor. With that put in for one floor after the other, the
//! carries cancel, and what is left is the sum's products less its lower words.

use num_bigint::{BigInt, Sign};

use super::algebra::{Algebra, Definition};
use super::form::{Form, Range, power};

/// The most floors that are put in for one bound.
const MOST_FLOORS: usize = 256;

/// A value for some inputs, modulo 2^128. Samples only pick the forms that are worth a closer look.
pub type Samples = [i128; 8];

fn low_bits(number: &BigInt) -> i128 {
    let low = number.iter_u64_digits().take(2).rev().fold(0, |upper, digit| upper << 64 | u128::from(digit)) as i128;
    if number.sign() == Sign::Minus { low.wrapping_neg() } else { low }
}

/// The form's samples, given those of each atom.
pub fn sample(atoms: &[Samples], form: &Form) -> Samples {
    form.parts.iter().fold([low_bits(&form.constant); 8], |sum, (atom, factor)| {
        let factor = low_bits(factor);
        std::array::from_fn(|row| sum[row].wrapping_add(factor.wrapping_mul(atoms[*atom][row])))
    })
}

/// The samples of the atom that comes after these. In the first, all that is free is at its greatest.
pub fn sample_atom(atoms: &[Samples], definition: &Definition, range: &Range) -> Samples {
    let combine = |left, right, apply: fn(i128, i128) -> i128| {
        let (left, right) = (sample(atoms, left), sample(atoms, right));
        std::array::from_fn(|row| apply(left[row], right[row]))
    };
    match definition {
        Definition::Alias(form) => sample(atoms, form),
        Definition::Floor(form, bits) => sample(atoms, form).map(|value| value >> bits),
        Definition::Product(left, right) => combine(left, right, i128::wrapping_mul),
        Definition::And(left, right) => combine(left, right, |left, right| left & right),
        Definition::Opaque(_) | Definition::Quotient(..) => {
            let (mut rng, most) = (fastrand::Rng::with_seed(atoms.len() as u64), low_bits(&range.high).max(0));
            std::array::from_fn(|row| if row == 0 { most } else { rng.i128(0..=most) })
        }
    }
}

impl Algebra {
    pub(super) fn range_in_words(&self, form: &Form) -> Range {
        // At all times, `2^scale` times the given form is `form` plus something within `words`.
        let (mut form, mut words, mut scale) = (form.clone(), Range::unsigned(0), 0);
        for _ in 0..MOST_FLOORS {
            let floor = |(position, (atom, _)): (usize, &(usize, BigInt))| match &self.atoms()[*atom].0 {
                Definition::Floor(total, bits) => Some((position, total, *bits)),
                _ => None,
            };
            let Some((position, total, bits)) = form.parts.iter().enumerate().rev().find_map(floor) else { break };
            let missing = bits.saturating_sub(form.parts[position].1.trailing_zeros().unwrap_or(0) as u32);
            if missing > 0 {
                (form, words) = (form.affine(power(missing), 0), words.affine(&power(missing), &BigInt::ZERO));
                scale += missing;
            }
            let factor = form.parts.remove(position).1 >> bits;
            words = words.plus(&Range::unsigned(bits).affine(&-&factor, &BigInt::ZERO));
            form = form.plus(&factor, total);
        }
        let parts = form.parts.iter().map(|(atom, factor)| self.atoms()[*atom].1.affine(factor, &BigInt::ZERO));
        let range = parts.fold(words, |sum, part| sum.plus(&part));
        range.affine(&1.into(), &form.constant).preimage(&power(scale), &BigInt::ZERO)
    }
}
