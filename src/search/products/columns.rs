//! Reads a word's form as a polynomial. Each floor in it is the carry out of the column below.

use std::cmp::Reverse;

use itertools::Itertools;
use num_bigint::BigInt;
use num_traits::{One, Signed};
use rustc_hash::FxHashMap;

use super::linear::Linear;
use super::polynomial::{Addend, Factor, ONE, Polynomial, Value};
use crate::prove::{Atom, Definition, LinearForm};
use crate::search::Gate;

/// The most times that a column may have one addend.
const MOST_COPIES: usize = 8;

#[derive(Clone, Default)]
struct Stack {
    sum: Polynomial,
    /// For each column, the gates whose value is its word.
    words: Vec<Vec<Gate>>,
    /// What belongs to each of the next two columns.
    above: [Vec<Addend>; 2],
}

pub struct Columns<'a> {
    linear: &'a Linear<'a>,
    /// By their forms modulo a word.
    words: FxHashMap<LinearForm, Vec<Gate>>,
    stacks: FxHashMap<Atom, Option<Stack>>,
    /// The words that the source does not have, which are numbered after its gates.
    pub extra: Vec<Polynomial>,
    /// Words of a sum whose carry out is dropped, though it may be set. A later sum cannot go on with that one.
    pub to_close: Vec<Gate>,
}

/// `form` modulo a word, with small coefficients.
fn low_word(form: &LinearForm) -> LinearForm {
    form.divide(32).1
}

impl<'a> Columns<'a> {
    pub fn new(linear: &'a Linear) -> Self {
        let forms = linear.forms.iter().enumerate().filter_map(|(gate, form)| Some((low_word(form.as_ref()?), gate)));
        let words = forms.into_group_map().into_iter().collect();
        Columns { linear, words, stacks: FxHashMap::default(), extra: Vec::new(), to_close: Vec::new() }
    }

    pub fn polynomial(&mut self, form: &LinearForm) -> Option<Polynomial> {
        Some(self.stack(&low_word(form))?.sum.normalized())
    }

    /// The columns up to the one that has this total.
    fn stack(&mut self, column: &LinearForm) -> Option<Stack> {
        let (mut addends, mut carries, mut is_sum) = (Vec::new(), Vec::new(), true);
        for (atom, factor) in &column.parts {
            let copies = usize::try_from(factor).ok().filter(|&copies| copies <= MOST_COPIES);
            is_sum &= copies.is_some();
            match self.linear.addends.get(atom) {
                Some(&addend) => addends.extend(std::iter::repeat_n(addend, copies.unwrap_or(0))),
                None => match self.below(*atom) {
                    Some(below) if factor.is_negative() => self.to_close.extend(below.words.concat()),
                    Some(below) => carries.extend(std::iter::repeat_n(below, copies.unwrap_or(0))),
                    None => is_sum = false,
                },
            }
        }
        let constant = u32::try_from(&column.constant).ok().filter(|_| is_sum)?;
        addends.extend((constant > 0).then_some([Factor::Constant(constant), ONE]));
        addends.retain(|&addend| !carries.iter_mut().any(|stack| self.absorb_zero_test(stack, addend).is_some()));
        let mut stack = self.join(carries);
        addends.append(&mut stack.above[0]);
        stack.above.swap(0, 1);
        stack.sum.0.push(addends);
        stack.words.push(self.words.get(&low_word(column)).cloned().unwrap_or_default());
        Some(stack)
    }

    /// Where `stack` is the negative of some words, compilers make a test of those for zero out of the
    /// carry of their sum. If `addend` is that test, this puts the words back into the stack.
    fn absorb_zero_test(&self, stack: &mut Stack, addend: Addend) -> Option<()> {
        let source = self.linear.source;
        let words = source.tested_words(addend[0].value().filter(|_| addend[1] == ONE)?).filter(|it| it.len() <= 2)?;
        stack.sum.values().all(|value| value < source.circuit.size()).then_some(())?;
        // A lowest column with only one word in it has no carry, and so is not in the stack.
        let missing = words.len().checked_sub(stack.sum.0.len()).filter(|&missing| missing <= 1)?;
        let lowest = stack.sum.values().map(|value| vec![[Factor::Value(value), ONE]]).permutations(missing);
        let mut sums =
            lowest.cartesian_product(words.iter().permutations(words.len()).collect_vec()).map(|(lowest, words)| {
                let mut columns = [lowest, stack.sum.0.clone()].concat();
                columns.iter_mut().zip(words).for_each(|(column, &word)| column.push([Factor::Value(word), ONE]));
                Polynomial(columns)
            });
        let is_zero = |sum: &Polynomial, values: &Vec<u32>| {
            sum.evaluate(|value| values[value]).trailing_zeros().is_none_or(|zeros| zeros >= 32 * sum.0.len() as u64)
        };
        let sum = sums.find(|sum| source.samples.iter().all(|values| is_zero(sum, values)))?;
        drop(sums);
        *stack = Stack { words: vec![Vec::new(); sum.0.len()], sum, above: std::mem::take(&mut stack.above) };
        Some(())
    }

    /// The columns that this carry comes out of.
    fn below(&mut self, carry: Atom) -> Option<Stack> {
        if !self.stacks.contains_key(&carry) {
            let stack = match &self.linear.algebra.atoms()[carry].0 {
                Definition::Floor(total, bits) => self.stack(&total.affine(BigInt::one() << (32 - bits), 0)),
                _ => None,
            };
            self.stacks.insert(carry, stack);
        }
        self.stacks[&carry].clone()
    }

    /// One stack with the carries out of all of these.
    fn join(&mut self, stacks: Vec<Stack>) -> Stack {
        let mut stacks = stacks.into_iter().sorted_by_key(|stack| Reverse((stack.sum.0.len(), stack.sum.products())));
        let first = stacks.next().unwrap_or_default();
        stacks.fold(first, |mut main, other| {
            main.continued_by(&other).or_else(|| other.continued_by(&main)).unwrap_or_else(|| {
                (0..2).for_each(|level| main.above[level].push([Factor::Value(self.word_above(&other, level)), ONE]));
                main
            })
        })
    }

    fn word_above(&mut self, stack: &Stack, level: usize) -> Value {
        let sum = Polynomial([&stack.sum.0, &stack.above[..=level]].concat()).normalized();
        let position = self.extra.iter().position(|known| *known == sum).unwrap_or_else(|| {
            self.extra.push(sum);
            self.extra.len() - 1
        });
        self.linear.forms.len() + position
    }
}

impl Stack {
    /// The two as one, if `later` adds to the very words that this one has in its last columns.
    fn continued_by(&self, later: &Stack) -> Option<Stack> {
        let (start, mut both) = (self.sum.0.len().checked_sub(later.sum.0.len())?, self.clone());
        for (column, (addends, words)) in (start..).zip(later.sum.0.iter().zip(&later.words)) {
            let is_word =
                |addend: &Addend| self.words[column].iter().any(|&word| *addend == [Factor::Value(word), ONE]);
            let shared = addends.iter().position(is_word)?;
            both.sum.0[column].extend(addends[..shared].iter().chain(&addends[shared + 1..]));
            both.words[column].clone_from(words);
        }
        both.above.iter_mut().zip(&later.above).for_each(|(own, more)| own.extend(more));
        Some(both)
    }
}
