//! What the prover is asked.

use crate::term::{Step, Term};

/// For all inputs where every assumption holds in every lane, every check holds in every lane.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    pub assumptions: Vec<Term>,
    pub checks: Vec<Check>,
    /// The candidate's instructions, shown in a counterexample.
    pub trace: Vec<Step>,
}

/// `source` equals `candidate` in each lane where `when` holds.
#[derive(Clone, Debug)]
pub struct Check {
    /// What is compared, such as `v0`.
    pub name: String,
    pub when: Term,
    pub source: Term,
    pub candidate: Term,
}
