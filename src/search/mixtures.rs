//! Gives a linear mixture of sums and bitwise operators its normal form.
//!
//! Every bit position behaves alike, so such a term is a sum of multiples of conjunctions of its leaves, in one way only.

use std::collections::BTreeMap;

use itertools::Itertools;
use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use crate::term::{Op, Term, Terms};

const MOST_LEAVES: usize = 8;
const DEEPEST: u32 = 48;

/// The factor of each conjunction, by the set of its leaves. The empty one is all ones.
type Mixture = BTreeMap<u8, i128>;

struct Reader<'a> {
    terms: &'a Terms,
    width: u32,
    leaves: Vec<Term>,
    /// For a term, and whether it stands under a bitwise operator.
    known: FxHashMap<(Term, bool), Mixture>,
    operators: usize,
}

/// The normal form of `term` and its leaves, if that has fewer operators.
pub fn normal_form(terms: &mut Terms, term: Term) -> Option<(Term, Vec<Term>)> {
    let width = terms.width(term);
    let is_sum = matches!(terms.node(term).op, Op::Add | Op::Sub | Op::Not | Op::Mul | Op::Shl);
    (is_sum && (8..=64).contains(&width)).then_some(())?;
    let (leaves, known, operators) = Default::default();
    let mut reader = Reader { terms, width, leaves, known, operators };
    let mixture = reader.read(term, false, DEEPEST).filter(|_| !reader.leaves.is_empty())?;
    let Reader { leaves, operators, .. } = reader;
    let mut addends = as_one_function(terms, &mixture, &leaves).unwrap_or_else(|| by_pairs(terms, mixture, &leaves));
    addends.sort_by_key(|&(factor, _)| wrapped(factor, width) < 0);
    let mut sum = terms.constant(0, width);
    for (factor, addend) in addends {
        let factor = wrapped(factor, width);
        let magnitude = terms.big_constant(factor.unsigned_abs().into(), width);
        let multiple = if factor.unsigned_abs() == 1 { addend } else { terms.mul(addend, magnitude) };
        sum = if factor < 0 { terms.sub(sum, multiple) } else { terms.add(sum, multiple) };
    }
    let below = terms.cone(leaves.iter().copied());
    let is_operator = |it: &Term| !terms.node(*it).args.is_empty() && below.binary_search(it).is_err();
    (terms.cone([sum]).into_iter().filter(is_operator).count() < operators).then_some((sum, leaves))
}

/// As a signed number of this width.
fn wrapped(number: i128, width: u32) -> i128 {
    number << (128 - width) >> (128 - width)
}

impl Reader<'_> {
    fn read(&mut self, term: Term, is_in_bitwise: bool, depth: u32) -> Option<Mixture> {
        if let Some(known) = self.known.get(&(term, is_in_bitwise)) {
            return Some(known.clone());
        }
        let (terms, depth) = (self.terms, depth.checked_sub(1)?);
        let number = |term| terms.as_constant(term).and_then(|it: &BigUint| i128::try_from(it).ok());
        let node = terms.node(term);
        let parts = match (&node.op, &node.args[..]) {
            (Op::Not, &[value]) => vec![(1, [(0, 1)].into()), (-1, self.read(value, is_in_bitwise, depth)?)],
            (op @ (Op::And | Op::Or | Op::Xor), &[left, right]) => {
                let [left, right] = [self.read(left, true, depth)?, self.read(right, true, depth)?];
                let pairs = left.iter().cartesian_product(&right);
                let both = pairs.map(|((one, first), (other, second))| (one | other, first.wrapping_mul(*second)));
                let both = self.collected(both);
                match op {
                    Op::And => vec![(1, both)],
                    _ => vec![(1, left), (1, right), (if *op == Op::Or { -1 } else { -2 }, both)],
                }
            }
            _ if is_in_bitwise => return self.leaf(term),
            (Op::Add | Op::Sub, &[left, right]) => {
                let sign = if node.op == Op::Add { 1 } else { -1 };
                vec![(1, self.read(left, false, depth)?), (sign, self.read(right, false, depth)?)]
            }
            (Op::Mul, &[value, factor] | &[factor, value]) if number(factor).is_some() => {
                vec![(number(factor)?, self.read(value, false, depth)?)]
            }
            (Op::Shl, &[value, count]) if number(count).is_some_and(|count| count < self.width.into()) => {
                vec![(1 << number(count)?, self.read(value, false, depth)?)]
            }
            _ => return number(term).map(|value| [(0, -value)].into()).or_else(|| self.leaf(term)),
        };
        self.operators += 1;
        let scaled =
            |(factor, part): (i128, Mixture)| part.into_iter().map(move |it| (it.0, it.1.wrapping_mul(factor)));
        let mixture = self.collected(parts.into_iter().flat_map(scaled));
        self.known.insert((term, is_in_bitwise), mixture.clone());
        Some(mixture)
    }

    fn leaf(&mut self, term: Term) -> Option<Mixture> {
        let index = self.leaves.iter().position(|&leaf| leaf == term).unwrap_or_else(|| {
            self.leaves.push(term);
            self.leaves.len() - 1
        });
        (index < MOST_LEAVES).then(|| [(1 << index, 1)].into())
    }

    fn collected(&self, parts: impl Iterator<Item = (u8, i128)>) -> Mixture {
        let mut mixture = Mixture::new();
        for (set, factor) in parts {
            let own = mixture.entry(set).or_default();
            *own = wrapped(own.wrapping_add(factor), self.width);
        }
        mixture.retain(|_, factor| *factor != 0);
        mixture
    }
}

fn conjunction(terms: &mut Terms, set: u8, leaves: &[Term]) -> Term {
    let zero = terms.constant(0, terms.width(leaves[0]));
    let members = leaves.iter().enumerate().filter(|(index, _)| set >> index & 1 == 1);
    members.fold(terms.not(zero), |all, (_, &leaf)| terms.and(all, leaf))
}

/// A constant and a multiple of one bitwise function, if the truth table has just two values.
fn as_one_function(terms: &mut Terms, mixture: &Mixture, leaves: &[Term]) -> Option<Vec<(i128, Term)>> {
    let width = terms.width(leaves[0]);
    let subsets = |row: u8| (0..=row).filter(move |set| set & !row == 0);
    let value = |row: u8| wrapped(subsets(row).filter_map(|set| mixture.get(&set)).sum(), width);
    let rows = 0..=u8::MAX >> (MOST_LEAVES - leaves.len());
    let (base, other) = rows.clone().map(value).unique().collect_tuple()?;
    let mut function = terms.constant(0, width);
    for row in rows.filter(|&row| subsets(row).filter(|&set| value(set) == other).count() % 2 == 1) {
        let part = conjunction(terms, row, leaves);
        function = terms.xor(function, part);
    }
    Some(vec![(other - base, function), (base, conjunction(terms, 0, leaves))])
}

/// Each conjunction of two becomes the operator that takes in most of its leaves' own multiples.
fn by_pairs(terms: &mut Terms, mut mixture: Mixture, leaves: &[Term]) -> Vec<(i128, Term)> {
    let mut addends = Vec::new();
    for (set, factor) in mixture.clone().into_iter().filter(|(set, _)| set.count_ones() == 2) {
        let singles = [1 << set.trailing_zeros(), 1 << set.ilog2()];
        let [x, y] = singles.map(|single| conjunction(terms, single, leaves));
        let [not_x, not_y] = [x, y].map(|leaf| terms.not(leaf));
        // With its factor, and the multiples of the leaves that it holds.
        let mut ways = vec![
            (terms.and(x, y), factor, [0, 0]),
            (terms.or(x, y), -factor, [-factor; 2]),
            (terms.and(x, not_y), -factor, [-factor, 0]),
            (terms.and(not_x, y), -factor, [0, -factor]),
        ];
        ways.extend((factor % 2 == 0).then(|| (terms.xor(x, y), -factor / 2, [-factor / 2; 2])));
        let own = singles.map(|single| mixture.get(&single).copied().unwrap_or(0));
        let left_over = |(.., held): &(Term, i128, [i128; 2])| (0..2).filter(|&it| own[it] != held[it]).count();
        if let Some((operator, factor, held)) = ways.into_iter().min_by_key(left_over) {
            mixture.extend([(set, 0), (singles[0], own[0] - held[0]), (singles[1], own[1] - held[1])]);
            addends.push((factor, operator));
        }
    }
    let rest = mixture.into_iter().filter(|&(_, factor)| factor != 0);
    addends.extend(rest.map(|(set, factor)| (factor, conjunction(terms, set, leaves))));
    addends
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::term::{Batch, Column, Spread};

    #[test]
    fn a_normal_form_has_the_values_of_its_mixture() {
        let (mut rng, mut shortened) = (fastrand::Rng::with_seed(1), 0);
        for width in [8, 32, 64].repeat(60) {
            let terms = &mut Terms::new(32);
            let leaves = ["a", "b", "c"].map(|name| terms.input(name, width, Spread::PerLane));
            let mut sum = terms.constant(rng.u64(..3), width);
            for _ in 0..rng.usize(2..12) {
                let operators = [Terms::and, Terms::or, Terms::xor];
                let mut function = leaves[rng.usize(..3)];
                for _ in 0..rng.usize(..3) {
                    function = operators[rng.usize(..3)](terms, function, leaves[rng.usize(..3)]);
                    function = if rng.bool() { terms.not(function) } else { function };
                }
                let factor = terms.constant(rng.u64(1..4), width);
                let multiple = terms.mul(function, factor);
                sum = if rng.bool() { terms.add(sum, multiple) } else { terms.sub(sum, multiple) };
            }
            let Some((normal, _)) = normal_form(terms, sum) else { continue };
            let mut batch = Batch::new(32);
            for leaf in leaves {
                batch.set(leaf, Column::Narrow((0..32).map(|_| rng.u64(..) >> (64 - width)).collect()));
            }
            assert_eq!(batch.evaluate(terms, sum).narrow().to_vec(), batch.evaluate(terms, normal).narrow());
            shortened += 1;
        }
        assert!(shortened > 90, "{shortened}");
    }
}
