//! Bounds that show only once a form is written over words. Proofs trust [`Algebra::over_words`].
//!
//! The top word of a long sum is a difference of carries, whose ranges say little. But each floor
//! is its total less a word, over the divisor. With that put in for one floor after the other, the
//! carries cancel, and what is left is the sum's products less its lower words.

use num_bigint::{BigInt, Sign};
use num_integer::Integer;

use super::algebra::{Algebra, Definition};
use super::form::{LinearForm, Range, power};

/// The most floors that are put in for one bound.
const MOST_FLOORS: usize = 256;
const MOST_FLOORS_OF_A_DIVISION: usize = 4096;

/// A value for some inputs, modulo 2^128. Samples only pick the forms that are worth a closer look.
pub type Samples = [i128; 8];

fn low_bits(number: &BigInt) -> i128 {
    let low = number.iter_u64_digits().take(2).rev().fold(0, |upper, digit| upper << 64 | u128::from(digit)) as i128;
    if number.sign() == Sign::Minus { low.wrapping_neg() } else { low }
}

/// The form's samples, given those of each atom.
pub fn sample(atoms: &[Samples], form: &LinearForm) -> Samples {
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

/// `2^scale` times a form, as a form without floors plus something within `words`.
pub struct OverWords {
    pub rest: LinearForm,
    pub words: Range,
    scale: u32,
}

impl OverWords {
    pub fn range(&self, algebra: &Algebra) -> Range {
        let parts = self.rest.parts.iter().map(|(atom, factor)| algebra.atoms()[*atom].1.affine(factor, &BigInt::ZERO));
        let range = parts.fold(self.words.clone(), |sum, part| sum.plus(&part));
        range.affine(&1.into(), &self.rest.constant).preimage(&power(self.scale), &BigInt::ZERO)
    }
}

impl Algebra {
    pub(super) fn range_in_words(&self, form: &LinearForm) -> Range {
        self.over_words(form, None).range(self)
    }

    /// With a `modulus`, the result is that of another form, whose coefficients are congruent and small. Atoms are
    /// integers, so its value is congruent too.
    pub(super) fn over_words(&self, form: &LinearForm, modulus: Option<&BigInt>) -> OverWords {
        let (mut rest, mut words, mut scale) = (form.clone(), Range::unsigned(0), 0);
        let nearest = |number: &BigInt, scale: u32| match modulus.map(|modulus| modulus << scale) {
            Some(modulus) => (number + (&modulus >> 1u8)).mod_floor(&modulus) - (modulus >> 1u8),
            None => number.clone(),
        };
        for _ in 0..if modulus.is_some() { MOST_FLOORS_OF_A_DIVISION } else { MOST_FLOORS } {
            let floor = |(position, (atom, _)): (usize, &(usize, BigInt))| match &self.atoms()[*atom].0 {
                Definition::Floor(total, bits) => Some((position, total, *bits)),
                _ => None,
            };
            let Some((position, total, bits)) = rest.parts.iter().enumerate().rev().find_map(floor) else { break };
            let mut factor = nearest(&rest.parts.remove(position).1, scale);
            let missing = bits.saturating_sub(factor.trailing_zeros().map_or(bits, |twos| twos as u32));
            if missing > 0 {
                (rest, words) = (rest.affine(power(missing), 0), words.affine(&power(missing), &BigInt::ZERO));
                (factor, scale) = (factor << missing, scale + missing);
            }
            let factor = factor >> bits;
            words = words.plus(&Range::unsigned(bits).affine(&-&factor, &BigInt::ZERO));
            rest = rest.plus(&factor, total);
        }
        let rest = rest.map(|factor| nearest(factor, scale), nearest(&rest.constant, scale));
        OverWords { rest, words, scale }
    }
}
