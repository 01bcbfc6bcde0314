//! Concrete values for a whole wave, on which every counterexample is replayed.

use std::collections::BTreeMap;

use num_bigint::BigUint;

use crate::term::{Batch, Column, Term, Terms, ones};

/// Each variable's value in each lane. Variables that are missing are 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wave {
    pub values: BTreeMap<Term, Vec<BigUint>>,
}

impl Wave {
    /// All lanes on and everything else 0, which meets most assumptions.
    pub fn plain(terms: &Terms) -> Self {
        let all_on = |exec| (exec, vec![ones(terms.lanes()); terms.lanes() as usize]);
        Wave { values: exec(terms).map(all_on).into_iter().collect() }
    }

    pub fn get(&self, variable: Term, lane: usize) -> BigUint {
        self.values.get(&variable).map_or(BigUint::ZERO, |values| values[lane].clone())
    }

    /// This wave with `value` in all lanes of `variable`.
    pub fn with(mut self, terms: &Terms, variable: Term, value: BigUint) -> Self {
        self.values.insert(variable, vec![value; terms.lanes() as usize]);
        self
    }

    pub fn batch(&self, terms: &Terms) -> Batch {
        let mut batch = Batch::new(terms.lanes() as usize);
        for (&variable, values) in &self.values {
            batch.set(variable, Column::new(terms.width(variable), values.iter().cloned()));
        }
        batch
    }

    pub fn meets(&self, terms: &Terms, assumptions: &[Term]) -> bool {
        all_hold(&mut self.batch(terms), terms, assumptions)
    }

    /// The first lane where `condition` holds, if `assumptions` hold in all lanes.
    pub fn first_lane(&self, terms: &Terms, assumptions: &[Term], condition: Term) -> Option<usize> {
        let mut batch = self.batch(terms);
        all_hold(&mut batch, terms, assumptions).then_some(())?;
        batch.evaluate(terms, condition).narrow().iter().position(|&holds| holds != 0)
    }
}

/// The exec mask on entry, if anything has used it.
pub fn exec(terms: &Terms) -> Option<Term> {
    terms.find_input("exec")
}

fn all_hold(batch: &mut Batch, terms: &Terms, conditions: &[Term]) -> bool {
    conditions.iter().all(|&condition| !batch.evaluate(terms, condition).narrow().contains(&0))
}
