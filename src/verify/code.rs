//! Holds machine code to a specification.

use super::{Specification, gcn, ptx};
use crate::error::LineError;
use crate::program::{Program, Routine};
use crate::prove::{Budget, Claim, Verdict, prove};
use crate::target::Obstacle;

/// Parses a printed module again, and proves its function of the specification's name.
pub fn prove_code(specification: &Specification, module_text: String, budget: Budget) -> Verdict<String> {
    let mut specification = specification.clone();
    match claim_of_text(&mut specification, &module_text) {
        Ok(claim) => prove(&mut specification.terms, &claim, module_text, budget),
        Err(Obstacle::Unmodelled(error)) => Verdict::Unknown(error.to_string()),
        Err(Obstacle::Invalid(error)) => Verdict::Unknown(format!("the code is invalid: {error}")),
    }
}

/// That the module's function of the specification's name meets it.
pub fn claim_of_text(specification: &mut Specification, text: &str) -> Result<Claim, Obstacle> {
    let program = Program::assembly(text, specification.target).map_err(Obstacle::Invalid)?;
    let symbol = program.symbol(&specification.signature.name);
    let routine = program.routines().into_iter().find(|routine| routine.name().is_none_or(|name| name == symbol));
    let missing = || Obstacle::Invalid(LineError::new(0, format!("no function is called `{symbol}`")));
    claim(specification, routine.ok_or_else(missing)?)
}

/// That `code`, which is assembly for the specification's target, meets it.
pub(super) fn claim(specification: &mut Specification, code: Routine) -> Result<Claim, Obstacle> {
    match code {
        Routine::Gcn(function) => gcn::claim(specification, function),
        Routine::Ptx(function) => ptx::claim(specification, function),
        Routine::Ir(..) => unreachable!("IR is not machine code"),
    }
}
