//! Looks for a launch of one thread in which two functions leave different memory or results.
//!
//! Both run on the same arguments and memory, which are made up as they are first read. What an
//! event outside the model gives stays a variable, and a difference counts only if it is there
//! whatever those hold. A run is given up where its way depends on one.

mod launch;
mod run;

use crate::kernel::Kernel;
use crate::prove::{Budget, Counterexample, Verdict, prove};
use launch::Launch;
use run::Run;

const LAUNCHES: u64 = 96;
/// The most steps in all runs together.
const MAX_STEPS: usize = 2_000_000;
/// How many launches may end in a question to the prover.
const MAX_QUESTIONS: usize = 6;

/// Both kernels must be lifted as sources, so that what they leave open refutes nothing.
pub fn counterexample(source: &Kernel, candidate: &Kernel) -> Option<Box<Counterexample>> {
    let mut steps = MAX_STEPS;
    let differing = (0..LAUNCHES).filter_map(|seed| {
        let mut launch = Launch::new(source.target.lanes(), seed);
        if !launch.has_large_data {
            Run::scout(&mut launch, source, &mut steps);
        }
        let old = Run::outcome(&mut launch, source, &mut steps)?;
        let new = Run::outcome(&mut launch, candidate, &mut steps)?;
        launch.claim(&old, &new).map(|claim| (launch.terms, claim))
    });
    differing.take(MAX_QUESTIONS).find_map(|(mut terms, claim)| match prove(&mut terms, &claim, (), Budget::quick()) {
        Verdict::Refuted(counterexample) => Some(counterexample),
        Verdict::Proven(_) | Verdict::Unknown(_) => None,
    })
}
