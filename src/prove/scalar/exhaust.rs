//! Decides a goal that depends on few bits by trying all their values. Proofs trust this.

use itertools::Itertools;

use super::{Answer, Model};
use crate::term::{Batch, Column, Term, Terms};

const MOST_BITS: usize = 17;
/// The most values of terms that are computed for one goal.
const MOST_VALUES: usize = 1 << 25;
const ROWS: usize = 1 << 10;

pub fn solve(terms: &Terms, goal: Term) -> Answer<Model> {
    let (masks, variables) = (terms.demanded_bits(&[goal]), terms.variables([goal]));
    let demanded = |variable: &Term| (0..64).filter(|&bit| masks[variable].bit(bit)).collect_vec();
    let bits = variables.iter().map(demanded).collect_vec();
    let count: usize = bits.iter().map(Vec::len).sum();
    if count > MOST_BITS || masks.len() << count > MOST_VALUES {
        return Answer::Undecided;
    }
    // The bits of an input's number are dealt out to the variables.
    let value = |index: usize, input: usize| {
        let own = input >> bits[..index].iter().map(Vec::len).sum::<usize>();
        bits[index].iter().enumerate().fold(0, |value, (position, bit)| value | (own as u64 >> position & 1) << bit)
    };
    for first in (0..1 << count).step_by(ROWS) {
        let mut batch = Batch::new(ROWS);
        for (index, &variable) in variables.iter().enumerate() {
            batch.set(variable, Column::Narrow((first..first + ROWS).map(|input| value(index, input)).collect()));
        }
        if let Some(row) = batch.evaluate(terms, goal).narrow().iter().position(|&holds| holds != 0) {
            let values = variables.iter().enumerate().map(|(index, &variable)| (variable, value(index, first + row)));
            return Answer::Found(Model(values.collect()));
        }
    }
    Answer::Impossible
}
