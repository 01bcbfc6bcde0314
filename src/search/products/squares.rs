//! A square has each product of two different words twice. This sums those once, and adds that sum twice.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::plan::Word;
use super::polynomial::{Factor, ONE, Polynomial, Value};

/// Fewer shared products do not pay for a sum of their own.
const MIN_SHARED: usize = 6;

/// The same words, and those of the shared sum, whose bounds are added to `maxima`. `None` if there is no square.
pub fn share(words: &BTreeMap<Value, Word>, maxima: &mut Vec<u32>) -> Option<BTreeMap<Value, Word>> {
    let twice = words.values().map(|word| repeated(&word.sum)).max_by_key(|sum| (sum.products(), sum.top()))?;
    (twice.products() >= MIN_SHARED).then_some(())?;
    let (mut words, first) = (words.clone(), maxima.len());
    let lowest = twice.addends().next()?.0;
    let up_to = |top: usize| Polynomial(twice.0.iter().take(top + 1).cloned().collect());
    for Word { sum, .. } in words.values_mut() {
        let (own, top) = (up_to(sum.top()), sum.top());
        if top > twice.top() || repeated(sum) != own {
            continue;
        }
        for (column, (addends, shared)) in sum.0.iter_mut().zip(&own.0).enumerate().skip(lowest) {
            addends.retain(|addend| !shared.contains(addend));
            addends.extend([[Factor::Value(first + column - lowest), ONE]; 2]);
        }
        *sum = sum.normalized();
    }
    for top in lowest..=twice.top() {
        let most = up_to(top).evaluate(|value| maxima[value]) >> (32 * top);
        words.insert(maxima.len(), Word { sum: up_to(top), factor: 1 });
        maxima.push(most.try_into().unwrap_or(u32::MAX));
    }
    Some(words)
}

/// One of each product of two values that a column has exactly twice.
fn repeated(sum: &Polynomial) -> Polynomial {
    let column = |addends: &Vec<[Factor; 2]>| {
        let counted = addends.iter().copied().filter(|addend| addend[1].value().is_some()).dedup_with_count();
        counted.filter(|&(count, _)| count == 2).map(|(_, addend)| addend).collect()
    };
    Polynomial(sum.0.iter().map(column).collect())
}
