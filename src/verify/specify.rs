//! Turns a function in IR into what its machine code must compute.

use super::{Expected, Specification};
use crate::error::LineError;
use crate::llvm::{Function, Interpreter, Module, Scalar, Side};
use crate::target::Target;
use crate::term::Terms;

/// The specification of one of the module's functions, or the reason to skip it.
pub fn specify(module: &Module, function: &Function, target: Target) -> Result<Specification, LineError> {
    module.check_target(target)?;
    let signature = function.signature()?;
    let layout = target.layout(&signature).map_err(|cause| LineError::new(function.line, cause))?;
    let mut terms = Terms::new(target.lanes());
    let bound = layout.bind_arguments(&mut terms, &signature);
    let arguments: Vec<Scalar> = bound.scalars.iter().map(|&bits| Scalar::defined(&mut terms, bits)).collect();

    let mut interpreter = Interpreter::new(&mut terms, function, Side::Source);
    let scalars = interpreter.call(&arguments)?;
    let well_defined = interpreter.well_defined();

    let exec = terms.exec();
    let active = terms.lane_bit(exec);
    let mut assumptions = vec![terms.nonzero(exec), well_defined];
    assumptions.extend(bound.promises.iter().map(|&promise| terms.implies(active, promise)));
    assumptions.retain(|&assumption| !terms.is_all_ones(assumption));

    let bits: Vec<_> = scalars.iter().map(|scalar| scalar.bits).collect();
    let pieces = layout.place_results(&mut terms, &bits).into_iter();
    let results = pieces.map(|piece| Expected { piece, poison: scalars[piece.scalar].poison }).collect();
    Ok(Specification { target, terms, signature, layout, assumptions, results })
}
