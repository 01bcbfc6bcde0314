//! Decides formulas without lanes.

mod bitvector;
mod solver;

use num_bigint::BigUint;

pub use bitvector::script;

use super::{Answer, Budget};
use crate::term::{Batch, Column, Term, Terms};

/// The width of the words that wide values are split into.
pub const LIMB: u32 = 32;

/// Values of variables, which are no wider than a limb. Those that are missing are 0.
#[derive(Clone, Debug, Default)]
pub struct Model(Vec<(Term, u64)>);

impl Model {
    pub fn batch(&self, terms: &Terms) -> Batch {
        let mut batch = Batch::new(1);
        for &(variable, value) in &self.0 {
            batch.set(variable, Column::new(terms.width(variable), [BigUint::from(value)]));
        }
        batch
    }
}

/// Looks for values that make `goal` true.
pub fn solve(terms: &mut Terms, goal: Term, budget: Budget) -> Answer<Model> {
    bitvector::solve(terms, goal, &[], budget.work)
}

/// Looks for values that make `goal` true whatever the `bound` variables hold.
pub fn solve_for_all(terms: &Terms, goal: Term, bound: &[Term], budget: Budget) -> Answer<Model> {
    bitvector::solve(terms, goal, bound, budget.work)
}
