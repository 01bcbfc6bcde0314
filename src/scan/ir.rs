//! Savings in LLVM IR.

use super::report::{Listing, Measure, Saving};
use crate::error::{Error, LineError};
use crate::llvm::Module;
use crate::optimize::{Optimizer, Optimum, Unproven};
use crate::region::Shape;
use crate::search::Depth;
use crate::solve::compiled_length;
use crate::toolchain::{self, Chip, Toolchain};
use crate::verify::specify;

const NAME: &str = "region";

pub fn saving(
    optimizer: &Optimizer,
    tools: Option<&Toolchain>,
    shape: &Shape,
    reproducer: &str,
    depth: Depth,
) -> Result<Option<Saving>, Unproven> {
    let target = optimizer.target();
    let unsupported = |error: LineError| Unproven::Unsupported(error.cause);
    let module = Module::parse(reproducer).map_err(unsupported)?;
    // A region that no function can take or return, such as one on a vector of i1, cannot be measured alone.
    if module.functions[0].signature().is_ok_and(|signature| target.layout(&signature).is_err()) {
        return Ok(None);
    }
    let specification = specify(&module, &module.functions[0], target).map_err(unsupported)?;
    let chip = Chip { name: target.name(), lanes: target.lanes() };
    let (measure, before) = match tools {
        Some(tools) => {
            let measure = if chip.is_nvidia() { Measure::LlcAndPtxas } else { Measure::Llc };
            (measure, compiled(tools, chip, reproducer).map_err(Unproven::Tool)?)
        }
        None => {
            let instructions = compiled_length(shape, optimizer.plain_length(&specification)?);
            (Measure::Estimate, Listing { instructions, code: reproducer.trim_end().to_owned() })
        }
    };
    let saving = |optimum: Optimum| {
        let instructions = optimum.measured.unwrap_or(optimum.candidate.code.instructions);
        let after = Listing { instructions, code: super::instruction_lines(&optimum.text) };
        Saving { measure, before: before.clone(), after, reproducer: reproducer.to_owned() }
    };
    let booleans = specification.signature.result.ty.fields().iter().filter(|ty| ty.bits() == 1).count();
    let pays = |optimum: &Optimum| super::length(optimum, booleans) < before.instructions;
    Ok(optimizer.shorten(&specification, before.instructions, depth)?.filter(pays).map(saving))
}

/// The code from the best of llc's modes.
fn compiled(tools: &Toolchain, chip: Chip, reproducer: &str) -> Result<Listing, Error> {
    let best = tools.baseline(reproducer, chip, toolchain::Measure::Inlined)?.best;
    let &(cost, mode) = best.get(NAME).ok_or_else(|| Error::new("llc gave no code for this region"))?;
    let code = super::instruction_lines(&tools.llvm.compile(reproducer, chip, mode)?);
    Ok(Listing { instructions: cost.instructions, code })
}
