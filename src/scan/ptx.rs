//! Savings in PTX.

use super::Found;
use super::report::{Listing, Measure, Saving};
use super::reproducer::ptx::{reproducer, spell};
use crate::optimize::{Optimizer, Optimum, Setup, Unproven};
use crate::search::Depth;
use crate::solve::compiled_length;
use crate::target::ptx::{Function, Module, Ptx, execute, module_text};
use crate::target::{Signature, Target};
use crate::term::{Role, Terms};
use crate::verify::{Expected, Specification};

pub fn saving(
    optimizer: &Optimizer,
    setup: &Setup,
    chip: Ptx,
    function: &Function,
    found: &Found,
    depth: Depth,
) -> Result<Option<Saving>, Unproven> {
    let Found { analysis, region, .. } = found;
    let (signature, text) = reproducer(function, chip, analysis, region);
    let reproducer = module_text(chip, &[text]);
    let specification = specify(&reproducer, chip, signature, setup.target).map_err(Unproven::Unsupported)?;
    let (measure, before) = match &setup.ptxas {
        Some(ptxas) => {
            let costs = ptxas.inlined_costs(&reproducer, chip.name()).map_err(Unproven::Tool)?;
            (Measure::Ptxas, costs.values().next().map_or(0, |cost| cost.instructions))
        }
        None => (Measure::Estimate, compiled_length(&region.shape, optimizer.plain_length(&specification)?)),
    };
    let booleans = region.shape.outputs.iter().filter(|port| port.ty.bits() == 1).count();
    let saving = |optimum: Optimum| {
        let code = spell(function, analysis, &region.members, &|register| register.name.clone()).join(";\n") + ";";
        let instructions = optimum.measured.unwrap_or(optimum.candidate.code.instructions);
        let after = Listing { instructions, code: super::instruction_lines(&optimum.text) };
        Saving { measure, before: Listing { instructions: before, code }, after, reproducer }
    };
    Ok(optimizer.shorten(&specification, before, depth)?.filter(|it| super::length(it, booleans) < before).map(saving))
}

/// What the module's one function, which returns whole words, computes.
fn specify(module: &str, chip: Ptx, signature: Signature, target: Target) -> Result<Specification, String> {
    let (module, layout) = (Module::parse(module, chip).map_err(|error| error.cause)?, target.layout(&signature)?);
    let mut terms = Terms::new(target.lanes());
    let outcome = execute(&mut terms, &module.functions[0], Role::Choice).map_err(|obstacle| obstacle.to_string())?;
    let words: Vec<_> = (0..layout.results.len() as u32).map(|word| outcome.read(&mut terms, 32 * word, 32)).collect();
    if let Some(fact) = terms.unconfirmed_fact(words.iter().copied()) {
        return Err(format!("it depends on an unconfirmed fact: {fact}"));
    }
    let (exec, poison) = (terms.exec(), terms.boolean(false));
    let results =
        layout.place_results(&mut terms, &words).into_iter().map(|piece| Expected { piece, poison }).collect();
    Ok(Specification { target, assumptions: vec![terms.nonzero(exec)], terms, signature, layout, results })
}
