//! Savings in LLVM IR.

use super::report::{Listing, Measure, Saving};
use crate::error::{Error, LineError};
use crate::llvm::Module;
use crate::optimize::{Optimizer, Optimum, Unproven, llc_surplus};
use crate::region::ir::Shape;
use crate::rule::Operator;
use crate::search::Depth;
use crate::target::Target;
use crate::toolchain::{self, Chip, Toolchain};
use crate::verify::{Specification, specify};

const NAME: &str = "region";

pub fn saving(
    optimizer: &Optimizer,
    target: Target,
    tools: Option<&Toolchain>,
    shape: &Shape,
    depth: Depth,
) -> Result<Option<Saving>, Unproven> {
    let unsupported = |error: LineError| Unproven::Unsupported(error.cause);
    let module = Module::parse(&shape.text).map_err(unsupported)?;
    // A region that no function can take or return, such as one on a vector of i1, cannot be measured alone.
    if module.functions[0].signature().is_ok_and(|signature| target.layout(&signature).is_err()) {
        return Ok(None);
    }
    let specification = specify(&module, &module.functions[0], target).map_err(unsupported)?;
    let chip = Chip { name: target.name(), lanes: target.lanes() };
    let (measure, before) = match tools {
        Some(tools) => {
            let measure = if chip.is_nvidia() { Measure::LlcAndPtxas } else { Measure::Llc };
            (measure, compiled(tools, chip, shape).map_err(Unproven::Tool)?)
        }
        None => {
            let instructions = optimizer.plain_length(&specification)? + llc_surplus(&module.functions[0]);
            (Measure::Estimate, Listing { instructions, code: shape.text.trim_end().to_owned() })
        }
    };
    let saving = |optimum: Optimum| {
        let instructions = optimum.measured.unwrap_or(optimum.candidate.code.instructions);
        let after = Listing { instructions, code: super::instruction_lines(&optimum.text) };
        Saving { measure, before: before.clone(), after, reproducer: shape.text.clone() }
    };
    let pays = |optimum: &Optimum| {
        let instructions = optimum.measured.unwrap_or(optimum.candidate.code.instructions);
        instructions + booleans_as_words(&specification, optimum) < before.instructions
    };
    Ok(optimizer.shorten(&specification, before.instructions, depth)?.filter(pays).map(saving))
}

/// How many Boolean results the code makes as words without a test. That saves the select which
/// returns one, but in the kernel there is no such select, and the branch or mask needs the test.
fn booleans_as_words(specification: &Specification, optimum: &Optimum) -> u32 {
    let booleans = specification.signature.result.ty.fields().iter().filter(|ty| ty.bits() == 1).count();
    let solution = &optimum.candidate.solution;
    let selects = solution.outputs.iter().filter(|&&gate| solution.circuit.op(gate) == Operator::Select).count();
    booleans.saturating_sub(selects) as u32
}

/// The code from the best of llc's modes.
fn compiled(tools: &Toolchain, chip: Chip, shape: &Shape) -> Result<Listing, Error> {
    let best = tools.baseline(&shape.text, chip, toolchain::Measure::Inlined)?.best;
    let &(cost, mode) = best.get(NAME).ok_or_else(|| Error::new("llc gave no code for this region"))?;
    let code = super::instruction_lines(&tools.llvm.compile(&shape.text, chip, mode)?);
    Ok(Listing { instructions: cost.instructions, code })
}
