//! Ranges that hold wherever a goal does. Proofs trust this.

use itertools::Itertools;
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed};
use rustc_hash::FxHashMap;

use crate::prove::scalar::algebra::{Algebra, Definition};
use crate::prove::scalar::form::{LinearForm, Range};
use crate::term::{Term, Terms};

/// Each pair of bounded numbers gives a bounded product.
const MOST_NUMBERS: usize = 4;

/// Forms with their ranges, products first. That an operand is below the modulus shows in none of its words alone.
pub struct Premises(Vec<(LinearForm, Range)>);

impl Premises {
    /// `forms` has the terms under `goal`.
    pub fn new(terms: &Terms, algebra: &mut Algebra, forms: &FxHashMap<Term, LinearForm>, goal: Term) -> Self {
        let bounded = |(conjunct, value): (Term, bool)| {
            // This form is zero, so its part without floors makes up for its words.
            let zero = algebra.over_words(&forms[&conjunct].affine(1, -i32::from(value)), None);
            let is_given = |&(atom, _): &(usize, BigInt)| !matches!(algebra.atoms()[atom].0, Definition::Product(..));
            (zero.rest.parts.len() > 1 && zero.rest.parts.iter().all(is_given)).then_some(())?;
            let (scale, number) = zero.rest.factor();
            let range = zero.words.preimage(&-scale, &-&zero.rest.constant).meet(algebra.range(&number));
            (range.low <= range.high).then_some((number, range))
        };
        let numbers = terms.conjuncts(goal).into_iter().filter_map(bounded).take(MOST_NUMBERS).collect_vec();
        let product = |[(left, left_range), (right, right_range)]: [&(LinearForm, Range); 2]| {
            let pairs = left.parts.iter().cartesian_product(&right.parts);
            let form = pairs.fold(LinearForm::constant(0), |total, ((first, weight), (second, other))| {
                total.plus(&(weight * other), &algebra.product(&LinearForm::atom(*first), &LinearForm::atom(*second)))
            });
            (form, left_range.times(right_range))
        };
        let pairs = numbers.iter().combinations_with_replacement(2).map(|pair| [pair[0], pair[1]]);
        let products = pairs.map(product).collect_vec();
        Premises([products, numbers].concat())
    }

    /// The range of some integer that is congruent to `form`.
    pub fn least_range(&self, algebra: &Algebra, form: &LinearForm, modulus: &BigInt) -> Range {
        let mut expanded = algebra.over_words(form, Some(modulus));
        for (number, range) in &self.0 {
            let Some((atom, weight)) = number.parts.first() else { continue };
            let Some((_, own)) = expanded.rest.parts.iter().find(|part| part.0 == *atom) else { continue };
            let factor = own.div_floor(&weight.abs()) * weight.signum();
            let others = expanded.rest.plus(&(-BigInt::one() * &factor), number);
            if others.parts.len() + number.parts.len() <= expanded.rest.parts.len() {
                expanded.rest = others;
                expanded.words = expanded.words.plus(&range.affine(&factor, &BigInt::ZERO));
            }
        }
        expanded.range(algebra)
    }
}
