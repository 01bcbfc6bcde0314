//! Proves that some words make up a remainder by a constant. Proofs trust this.
//!
//! A number is the remainder if it is below the modulus, and its form differs from the remainder's
//! by a multiple of the modulus in every coefficient. So a reduction needs no knowledge of the quotient.

use itertools::Itertools;
use num_bigint::BigInt;
use num_integer::Integer;
use rustc_hash::FxHashMap;

use super::LIMB;
use super::algebra::{Algebra, Definition};
use super::form::{Form, power};
use crate::term::{Op, Term, Terms};

/// The remainders in `goal` of more than a word, each with its modulus.
pub fn remainders(terms: &Terms, goal: Term) -> Vec<(Term, BigInt)> {
    let modulus = |term: Term| {
        let node = Some(terms.node(term)).filter(|node| node.op == Op::URem && node.width > LIMB)?;
        Some((term, terms.as_constant(node.args[1]).filter(|it| it.bits() > 0)?.clone().into()))
    };
    terms.cone([goal]).into_iter().filter_map(modulus).collect()
}

/// Equations in `goal` that hold wherever it does.
pub fn equations(terms: &Terms, algebra: &mut Algebra, goal: Term) -> Vec<Term> {
    let (mut known, mut proven) = (FxHashMap::default(), Vec::new());
    let mut form = |algebra: &mut Algebra, term| algebra.form(terms, term, &mut known);
    let tests = terms.cone([goal]).into_iter().filter(|&term| terms.node(term).op == Op::Eq);
    let tests = tests.filter(|&test| terms.width(terms.node(test).args[0]) <= LIMB);
    let sides = tests.map(|test| (test, [0, 1].map(|side| form(algebra, terms.node(test).args[side])))).collect_vec();
    // Each of these is zero wherever the goal holds.
    let facts = terms.conjuncts(goal).into_iter().map(|(term, value)| form(algebra, term).affine(1, -i32::from(value)));
    let facts = facts.collect_vec();
    for (remainder, modulus) in remainders(terms, goal) {
        let (remainder, count) = (form(algebra, remainder), (modulus.bits() as u32).div_ceil(LIMB));
        let other_side = |index: u32| {
            let upper = algebra.floor(&remainder, LIMB * index);
            let word = algebra.wrap(&upper, LIMB);
            sides.iter().find_map(|(test, pair)| Some((*test, &pair[1 - pair.iter().position(|it| *it == word)?])))
        };
        let Some(words) = (0..count).map(other_side).collect::<Option<Vec<_>>>() else { continue };
        let number = words.iter().rfold(Form::constant(0), |upper, (_, word)| word.plus(&power(LIMB), &upper));
        // The borrow out of a last subtraction of the modulus has this weight.
        let weights = [power(LIMB * count), -power(LIMB * count)];
        let equals = facts.iter().cartesian_product(&weights).map(|(fact, weight)| number.plus(weight, fact));
        let equals = equals.chain([number.clone()]).collect_vec();
        let is_congruent = |equal: &Form| {
            let gap = without_aliases(algebra, equal.plus(&BigInt::from(-1), &remainder));
            gap.parts.iter().map(|(_, factor)| factor).chain([&gap.constant]).all(|it| it.is_multiple_of(&modulus))
        };
        if equals.iter().any(is_congruent) && equals.iter().any(|it| algebra.range_in_words(it).high < modulus) {
            proven.extend(words.into_iter().map(|(test, _)| test));
        }
    }
    proven
}

fn without_aliases(algebra: &Algebra, mut form: Form) -> Form {
    let alias = |(position, &(atom, _)): (usize, &(usize, BigInt))| match &algebra.atoms()[atom].0 {
        Definition::Alias(named) => Some((position, named)),
        _ => None,
    };
    while let Some((position, named)) = form.parts.iter().enumerate().rev().find_map(alias) {
        let (_, factor) = form.parts.remove(position);
        form = form.plus(&factor, named);
    }
    form
}
