//! Guesses from samples which words of a goal make up a division's result. No proof rests on the guesses.

use itertools::Itertools;
use num_bigint::BigInt;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::prove::scalar::LIMB;
use crate::prove::scalar::form::power;
use crate::term::{Batch, Column, Op, Term, Terms};

const ROWS: usize = 12;
const MOST_LOW_WORDS: usize = 8;
const MOST_ALIKE: usize = 24;

type Rows = Vec<u64>;

pub struct Guesser {
    results: Vec<BigInt>,
    /// The terms of at most a limb that do not depend on the division, by their values, operands first.
    words: FxHashMap<Rows, Vec<Term>>,
    most_words: usize,
}

fn word(numbers: &[BigInt], index: usize) -> Rows {
    let mask = power(LIMB) - 1u8;
    numbers.iter().map(|number| ((number >> (LIMB as usize * index)) & &mask).try_into().unwrap_or(0)).collect()
}

impl Guesser {
    pub fn new(terms: &Terms, goal: Term, division: Term) -> Self {
        let (mut batch, mut rng) = (Batch::new(ROWS), fastrand::Rng::with_seed(1));
        let (mut later, mut words) = (FxHashSet::from_iter([division]), FxHashMap::<Rows, Vec<Term>>::default());
        for term in terms.cone([goal]) {
            let node = terms.node(term);
            if terms.as_variable(term).is_some() {
                batch.set(term, Column::Narrow((0..ROWS).map(|_| rng.u64(..) >> (64 - node.width)).collect()));
            } else if node.args.iter().any(|arg| later.contains(arg)) {
                later.insert(term);
            } else if node.width <= LIMB && !node.args.is_empty() {
                words.entry(batch.evaluate(terms, term).narrow().to_vec()).or_default().push(term);
            }
        }
        let node = terms.node(division);
        let modulus = terms.as_constant(node.args[1]).filter(|_| node.op == Op::URem);
        let bits = modulus.map_or(node.width, |modulus| modulus.bits() as u32);
        let results = batch.evaluate(terms, division);
        let results = (0..ROWS).map(|row| results.get(row).into()).collect();
        Guesser { results, words, most_words: bits.div_ceil(LIMB) as usize + 1 }
    }

    /// Numbers that differ from the result by at most `most` times `step`. The earliest come first, each in a
    /// longer and a shorter version. `misfit` is least for the words that belong together.
    pub fn near(&self, step: &BigInt, most: u32, misfit: impl Fn(&[Term]) -> u64) -> Vec<Vec<Term>> {
        let steps = (0..=i64::from(most)).flat_map(|count| [count, -count]).map(|count| step * count).collect_vec();
        let nearby = |result: &BigInt| steps.iter().map(|step| result + step).collect_vec();
        let nearby = self.results.iter().map(nearby).map(|numbers| (word(&numbers, 0), numbers)).collect_vec();
        let numbers = |rows: &Rows| -> Option<Vec<BigInt>> {
            let number = |((lows, numbers), low): (&(Rows, Vec<BigInt>), &u64)| {
                Some(numbers[lows.iter().position(|it| it == low)?].clone())
            };
            nearby.iter().zip(rows).map(number).collect()
        };
        let starts = self.words.iter().filter_map(|(rows, terms)| Some((terms, numbers(rows)?))).collect_vec();
        let starts = starts.iter().flat_map(|(terms, numbers)| terms.iter().map(move |&low| (low, numbers)));
        let starts = starts.sorted_by_key(|&(low, _)| low).take(MOST_LOW_WORDS);
        let versions = |words: Vec<Term>| (1..=words.len()).rev().take(3).map(move |count| words[..count].to_vec());
        starts.flat_map(|(low, numbers)| versions(self.continued(low, numbers, &misfit))).collect()
    }

    /// The words of `numbers` from `low` up. A carry that is seldom set leaves several terms with the values of one word.
    fn continued(&self, low: Term, numbers: &[BigInt], misfit: impl Fn(&[Term]) -> u64) -> Vec<Term> {
        let mut words = vec![low];
        while words.len() < self.most_words {
            let Some(equal) = self.words.get(&word(numbers, words.len())) else { break };
            let near = equal.iter().sorted_by_key(|&&term| (term < words[words.len() - 1], term)).take(MOST_ALIKE);
            let longer = near.map(|&term| [&words[..], &[term]].concat());
            words = match longer.exactly_one() {
                Ok(only) => only,
                Err(several) => several.min_by_key(|words| misfit(words)).unwrap_or(words),
            };
        }
        words
    }

    /// The latest terms that have the values of the result's words, for a result of this many bits.
    pub fn last(&self, bits: u64) -> Option<Vec<Term>> {
        let latest = |index| self.words.get(&word(&self.results, index))?.last().copied();
        (0..bits.div_ceil(LIMB.into()) as usize).map(latest).collect()
    }
}
