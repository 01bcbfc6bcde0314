//! Finds the quotients of a Montgomery reduction by a constant, whatever limbs the source has.
//!
//! If a sum has `q * p` in a column whose word is always zero, with `p` odd, then `q` can only be
//! the rest of that column times `-1/p`. That takes one multiplication and no other column.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::Source;
use super::plan::Word;
use super::polynomial::{Factor, ONE, Polynomial, Value};

pub fn find_quotients(source: &Source, words: &mut BTreeMap<Value, Word>) {
    let samples = source.samples.iter().map(|gates| sample(words, gates.clone())).collect_vec();
    let mut found = Vec::new();
    for longest in words.keys().copied().sorted_by_key(|value| Reverse(words[value].sum.top())).collect_vec() {
        let totals =
            samples.iter().map(|it| words[&longest].sum.evaluate(|value| it[value]).to_u32_digits()).collect_vec();
        let is_zero = |column: &usize| totals.iter().all(|digits| digits.get(*column) == Some(&0));
        for column in (0..words[&longest].sum.top()).filter(is_zero) {
            let Some(lower) = words[&longest].sum.0.get(..=column).map(|it| Polynomial(it.to_vec())) else { break };
            let Some((quotient, word)) = quotient(source, words, &lower, &found) else { continue };
            // Then the column's word is the quotient itself. It may stay there, if the modulus is taken one higher.
            let continues =
                |it: &&mut Word| word.factor == 1 && it.sum.top() > column && it.sum.0.starts_with(&lower.0);
            for Word { sum, .. } in words.values_mut().filter(continues) {
                sum.0[column].push([Factor::Value(quotient), ONE]);
                *sum = sum.normalized();
            }
            words.insert(quotient, word);
            found.push(quotient);
        }
    }
}

/// The value in the last column of `sum` that makes its word zero, and how to compute that.
fn quotient(
    source: &Source,
    words: &BTreeMap<Value, Word>,
    sum: &Polynomial,
    found: &[Value],
) -> Option<(Value, Word)> {
    sum.0[sum.top()].iter().enumerate().rev().find_map(|(position, &addend)| {
        let [Factor::Value(value), Factor::Constant(modulus)] = addend else { return None };
        (modulus % 2 == 1 && value < source.circuit.size() && !found.contains(&value)).then_some(())?;
        let (mut rest, mut gates) = (sum.clone(), Vec::new());
        rest.0[sum.top()].remove(position);
        let mut pending = rest.values().collect_vec();
        while let Some(other) = pending.pop() {
            if other < source.circuit.size() { gates.push(other) } else { pending.extend(words[&other].sum.values()) }
        }
        // Each step of Newton's doubles the bits that are right.
        let inverse = (0..4).fold(modulus, |it, _| it.wrapping_mul(2u32.wrapping_sub(modulus.wrapping_mul(it))));
        (!source.circuit.cone(gates)[value]).then(|| (value, Word { sum: rest, factor: inverse.wrapping_neg() }))
    })
}

/// `values` for the gates, and then for the other words.
fn sample(words: &BTreeMap<Value, Word>, mut values: Vec<u32>) -> Vec<u32> {
    for Word { sum, .. } in words.range(values.len()..).map(|(_, word)| word) {
        let digits = sum.evaluate(|value| values[value]).to_u32_digits();
        values.push(digits.get(sum.top()).copied().unwrap_or(0));
    }
    values
}
