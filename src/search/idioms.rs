//! Tells by samples which idiom a cone of terms may be.

use fastrand::Rng;
use itertools::Itertools;
use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use crate::rule::{Idiom, Sort};
use crate::term::{Batch, Column, Role, Spread, Term, Terms, ones};

const ROWS: usize = 64;

/// The width of a cut's words, and how many words and Booleans it has.
type CutKind = (u32, usize, usize);

/// The idioms for one shape of cut, by their values.
struct Shelf<'r> {
    inputs: [Column; 3],
    /// With whether the two words are swapped, and whether the result is negated.
    idioms: FxHashMap<(Sort, Column), (&'r Idiom, bool, bool)>,
}

/// Each shelf is made when it is first needed.
pub struct Catalogue<'r> {
    idioms: &'r [&'r Idiom],
    shelves: FxHashMap<CutKind, Shelf<'r>>,
}

impl<'r> Catalogue<'r> {
    pub fn new(idioms: &'r [&'r Idiom]) -> Self {
        Catalogue { idioms, shelves: FxHashMap::default() }
    }

    /// The idiom that has the values of `term` over `leaves`, spelled over those.
    pub fn find(&mut self, terms: &mut Terms, term: Term, leaves: &[Term]) -> Option<(&'r Idiom, Term)> {
        let (booleans, words): (Vec<Term>, Vec<Term>) = leaves.iter().partition(|&&leaf| terms.width(leaf) == 1);
        let width = words.iter().map(|&word| terms.width(word)).all_equal_value().ok()?;
        let sort = if terms.width(term) == 1 {
            Sort::Bool
        } else {
            Some(Sort::Word).filter(|_| terms.width(term) == width)?
        };
        let shape = (width, words.len(), booleans.len());
        let shelf = self.shelves.entry(shape).or_insert_with(|| Shelf::new(self.idioms, shape));
        (!shelf.idioms.is_empty()).then_some(())?;
        // Simplifying may have reached past the leaves, to an operator that needs a whole wave. The rows are one or two.
        let mut batch = Batch::new(ROWS);
        let variables = [words.first(), words.get(1), booleans.first()];
        variables
            .iter()
            .zip(&shelf.inputs)
            .for_each(|(leaf, column)| leaf.iter().for_each(|&&it| batch.set(it, column.clone())));
        let &(idiom, swaps, negates) = shelf.idioms.get(&(sort, batch.evaluate(terms, term).clone()))?;
        let variables = variables.map(|leaf| *leaf.unwrap_or(&words[0]));
        Some((idiom, spelled(terms, idiom, variables, swaps, negates)))
    }
}

fn spelled(terms: &mut Terms, idiom: &Idiom, [a, b, p]: [Term; 3], swaps: bool, negates: bool) -> Term {
    let (width, [a, b]) = (terms.width(a), if swaps { [b, a] } else { [a, b] });
    let variables = [a, b, p, terms.constant(width.into(), width)];
    let term = idiom.value.meaning_at(terms, &variables, width);
    terms.literal(term, !negates)
}

impl<'r> Shelf<'r> {
    fn new(idioms: &[&'r Idiom], (width, words, booleans): CutKind) -> Self {
        let (mut terms, mut batch, inputs) = (Terms::new(1), Batch::new(ROWS), samples(width));
        let variables = [width, width, 1].map(|bits| terms.fresh("leaf", bits, Spread::PerLane, Role::Input));
        variables.iter().zip(&inputs).for_each(|(&variable, column)| batch.set(variable, column.clone()));
        let mut shelf = Shelf { inputs, idioms: FxHashMap::default() };
        for &idiom in idioms.iter().filter(|idiom| idiom.suits(words, booleans, width)) {
            let sort = idiom.value.sort();
            let orders = [false, true].into_iter().take(words);
            for (swaps, negates) in
                orders.cartesian_product([false, true].into_iter().take(if sort == Sort::Bool { 2 } else { 1 }))
            {
                let term = spelled(&mut terms, idiom, variables, swaps, negates);
                shelf.idioms.entry((sort, batch.evaluate(&terms, term).clone())).or_insert((idiom, swaps, negates));
            }
        }
        shelf
    }
}

/// Noise, in which the two words are equal in some rows, differ in one bit in others, and in others again are short or
/// made of telling bytes.
fn samples(width: u32) -> [Column; 3] {
    let mut rng = Rng::with_seed(1);
    let noise = |rng: &mut Rng| BigUint::new((0..width.div_ceil(32)).map(|_| rng.u32(..)).collect()) & ones(width);
    let bytes = |rng: &mut Rng| {
        let bytes = (0..width.div_ceil(8)).map(|_| [0, 0, 1, 0x7f, 0x80, 0xff][rng.usize(..6)]).collect_vec();
        BigUint::from_bytes_le(&bytes) & ones(width)
    };
    let row = |row: usize| {
        let first = noise(&mut rng);
        match row % 6 {
            _ if row == 0 => [BigUint::ZERO, first],
            0 => [first.clone(), first],
            1 => [&first ^ (BigUint::from(1u8) << rng.u32(..width)), first],
            2 => [first >> rng.u32(..width), noise(&mut rng) >> rng.u32(..width)],
            3 => [bytes(&mut rng), bytes(&mut rng)],
            _ => [first, noise(&mut rng)],
        }
    };
    let (first, second): (Vec<_>, Vec<_>) = (0..ROWS).map(row).map(<(BigUint, BigUint)>::from).unzip();
    [Column::new(width, first), Column::new(width, second), Column::Narrow((0..ROWS).map(|_| rng.u64(..2)).collect())]
}
