//! Decides which words are computed, and which of them come out of one running total.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::columns::Columns;
use super::linear::{Linear, Standing};
use super::polynomial::{Addend, Factor, ONE, Polynomial, Value};
use super::{MIN_PRODUCTS, Source, moduli, squares};
use crate::rule::Sort;

/// Each pass closes the words of at least one sum, and a product has a sum for each row at most.
const MOST_PASSES: usize = 80;

/// A value as the word in the last column of a sum, times a constant.
#[derive(Clone, Debug)]
pub struct Word {
    pub sum: Polynomial,
    pub factor: u32,
}

/// A word that is taken from a running total.
pub struct Reading {
    pub value: Value,
    pub column: usize,
    pub factor: u32,
    /// What the total must have by then, besides what it had at the reading before.
    pub addends: Vec<(usize, Addend)>,
}

pub struct Plan {
    /// The readings of each total, in order. All other values are computed as in the source.
    pub totals: Vec<Vec<Reading>>,
    /// For each value.
    pub maxima: Vec<u32>,
}

impl Plan {
    /// One plan, and a second if there is a square.
    pub fn all(source: &Source) -> Vec<Self> {
        let mut standings = vec![Standing::Open; source.circuit.size()];
        let Some((mut words, maxima)) = (0..MOST_PASSES).find_map(|_| read_words(source, &mut standings)) else {
            return Vec::new();
        };
        moduli::find_quotients(source, &mut words);
        let (words, mut more) = (needed(source, words), maxima.clone());
        let shared = squares::share(&words, &mut more).and_then(|words| Plan::new(needed(source, words), more));
        Plan::new(words, maxima).into_iter().chain(shared).collect()
    }

    /// `None` unless some sum is long, and few products are needed in several.
    fn new(words: BTreeMap<Value, Word>, maxima: Vec<u32>) -> Option<Self> {
        let totals = totals(words);
        let products = |total: &Vec<Reading>| {
            total.iter().flat_map(|it| &it.addends).map(|&(_, it)| it).filter(|it| it[1] != ONE).collect_vec()
        };
        let in_each = totals.iter().flat_map(|total| products(total).into_iter().unique()).collect_vec();
        let repeated = in_each.len() - in_each.iter().unique().count();
        let longest = totals.iter().map(|total| products(total).len()).max()?;
        tracing::debug!(totals = totals.len(), products = in_each.len(), repeated, longest, "planned");
        (longest >= MIN_PRODUCTS && 8 * repeated <= in_each.len()).then_some(Plan { totals, maxima })
    }
}

/// The words that come out of sums, and a bound on every value. `None` if it had to close more gates first.
fn read_words(source: &Source, standings: &mut Vec<Standing>) -> Option<(BTreeMap<Value, Word>, Vec<u32>)> {
    let before = standings.clone();
    let linear = Linear::new(source, &before);
    let wanted = wanted(source, &linear);
    let is_word = |gate: usize| source.circuit.op(gate).sort() == Sort::Word;
    let close = |standings: &mut Vec<Standing>, gates: &[usize]| {
        gates
            .iter()
            .filter(|&&gate| is_word(gate) && linear.is_open(gate))
            .for_each(|&it| standings[it] = Standing::Closed);
        (*standings == before).then_some(())
    };
    close(standings, &wanted)?;

    let mut columns = Columns::new(&linear);
    let summed = wanted.into_iter().filter(|&gate| linear.has_product[gate]);
    let sums =
        summed.map(|gate| (gate, linear.forms[gate].as_ref().and_then(|it| columns.polynomial(it)))).collect_vec();
    close(standings, &columns.to_close)?;
    sums.iter().filter(|(_, sum)| sum.is_none()).for_each(|&(gate, _)| standings[gate] = Standing::Copied);
    let mut maxima = (0..before.len()).map(|gate| linear.max(Factor::Value(gate))).collect_vec();
    for sum in &columns.extra {
        maxima.push(u32::try_from(sum.evaluate(|value| maxima[value]) >> (32 * sum.top())).unwrap_or(u32::MAX));
    }
    let extra = (before.len()..).zip(columns.extra).map(|(value, sum)| (value, Some(sum)));
    let words = sums.into_iter().chain(extra).map(|(value, sum)| Some((value, Word { sum: sum?, factor: 1 })));
    Some((words.collect::<Option<_>>()?, maxima))
}

/// The gates whose own values are needed: all but those that only pass a part of a sum on.
fn wanted(source: &Source, linear: &Linear) -> Vec<usize> {
    let (mut is_wanted, mut is_summed) = (vec![false; source.circuit.size()], vec![false; source.circuit.size()]);
    source.outputs.iter().for_each(|&gate| is_wanted[gate] = true);
    for gate in (0..source.circuit.size()).rev() {
        is_summed[gate] |= is_wanted[gate] && linear.has_product[gate];
        for arg in source.circuit.args(gate) {
            let is_copied = is_wanted[gate] && !linear.has_product[gate];
            let is_seen_through = linear.factors(gate).is_none() && linear.is_open(arg);
            is_summed[arg] |= is_summed[gate] && is_seen_through;
            is_wanted[arg] |= is_copied || is_summed[gate] && !is_seen_through;
        }
    }
    is_wanted.into_iter().positions(|it| it).collect()
}

/// Those of `words` that the outputs still depend on.
fn needed(source: &Source, mut words: BTreeMap<Value, Word>) -> BTreeMap<Value, Word> {
    let (mut pending, mut seen, mut kept) = (source.outputs.clone(), rustc_hash::FxHashSet::default(), BTreeMap::new());
    while let Some(value) = pending.pop() {
        match words.remove(&value) {
            _ if !seen.insert(value) => {}
            Some(word) => {
                pending.extend(word.sum.values());
                kept.insert(value, word);
            }
            None => pending.extend(source.circuit.args(value)),
        }
    }
    kept
}

/// A word is read from the total that has most of its sum, and nothing else.
fn totals(words: BTreeMap<Value, Word>) -> Vec<Vec<Reading>> {
    let mut totals: Vec<(Polynomial, Vec<Reading>)> = Vec::new();
    for (value, Word { sum, factor }) in
        words.into_iter().sorted_by_key(|(_, it)| (it.sum.addends().count(), it.sum.top()))
    {
        let begun = totals.iter().enumerate().filter(|(_, (so_far, _))| so_far.products() > 0);
        let fitting = begun.filter_map(|(index, (so_far, _))| Some((index, sum.beyond(so_far)?)));
        let (index, addends) = fitting.min_by_key(|(_, addends)| addends.len()).unwrap_or_else(|| {
            totals.push(Default::default());
            (totals.len() - 1, sum.addends().collect())
        });
        totals[index].1.push(Reading { value, column: sum.top(), factor, addends });
        totals[index].0 = sum;
    }
    totals.into_iter().map(|(_, readings)| readings).collect()
}
