//! Optimizes one function, and takes lanefold's own figures.

use std::time::Duration;

use super::results::{Estimate, GraphSize, Row, Time};
use super::suite::Unit;
use crate::codegen::{Code, ONE_INSTRUCTION};
use crate::llvm;
use crate::optimize::{Optimizer, Optimum, Unproven, pareto_front};
use crate::prove::Verdict;
use crate::rule::Family;
use crate::search::timed;
use crate::verify::{Outcome, Specification, specify};

pub struct Attempt {
    pub row: Row,
    /// The proven function.
    pub text: Option<String>,
}

/// Whether to find the Pareto front too. That is not timed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Front {
    Proven,
    Omitted,
}

pub fn attempt(optimizer: &Optimizer, unit: &Unit, function: &llvm::Function, front: Front) -> Attempt {
    let mut time = Duration::ZERO;
    let result = timed(&mut time, || {
        let specification =
            specify(&unit.module, function, unit.target).map_err(|error| Unproven::Unsupported(error.cause))?;
        optimizer.optimize(&specification).map(|optimum| (specification, optimum))
    });
    let (specification, optimum) = match result {
        Ok(found) => found,
        Err(unproven) => {
            let outcome =
                if matches!(unproven, Unproven::Unsupported(_)) { Outcome::Skipped } else { Outcome::Unknown };
            let (verdict, reason) = (outcome.to_string(), Some(unproven.to_string()));
            let time = Some(Time::new(time, Duration::ZERO));
            return Attempt { row: Row { verdict, reason, time, ..unit.row(function) }, text: None };
        }
    };
    // PTX registers say little about the SASS, so only AMD has a front worth showing.
    let has_front = front == Front::Proven && Family::of(unit.target) == Family::Gcn;
    let Code { instructions, registers, cost, .. } = optimum.candidate.code;
    let (nodes, classes) = optimum.search.size();
    let row = Row {
        verdict: Outcome::Proven.to_string(),
        estimate: Some(Estimate {
            instructions,
            registers: registers.vector,
            cost: f64::from(cost) / f64::from(ONE_INSTRUCTION),
        }),
        time: Some(Time::new(time, optimum.proof_time)),
        egraph: Some(GraphSize { nodes, classes }),
        front: if has_front { proven_front(optimizer, &specification, &optimum) } else { Vec::new() },
        ..unit.row(function)
    };
    Attempt { row, text: Some(optimum.text) }
}

fn proven_front<'r>(
    optimizer: &Optimizer<'r>,
    specification: &Specification,
    optimum: &Optimum<'r>,
) -> Vec<(u32, u32)> {
    let point = |code: &Code| (code.instructions + code.waits, code.registers.vector);
    let mut front = pareto_front(optimizer, specification, &optimum.search);
    // Drops the points that save only scalar registers.
    front.dedup_by(|later, earlier| later.registers.vector >= earlier.registers.vector);
    if front.len() < 2 {
        return Vec::new();
    }
    let is_proven = |code: &&Code| {
        matches!(optimizer.prove(specification, &code.text(&specification.signature)), Verdict::Proven(_))
    };
    front.iter().filter(is_proven).map(point).collect()
}
