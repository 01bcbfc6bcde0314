//! Shorter code for one shape of PTX region.

use super::{Optimizer, Unproven};
use crate::codegen;
use crate::prove::{Budget, Proven, Verdict, prove};
use crate::region::ptx::{Block, Shape, rough_cost};
use crate::search::Depth;
use crate::target::ptx::{Function, Module, Ptx, execute};
use crate::target::{Signature, Target};
use crate::term::{Role, Terms};
use crate::verify::{self, Expected, Specification};

const NAME: &str = "region";

/// Proven code that is shorter than a region's own.
#[derive(Clone, Debug)]
pub struct Improvement {
    pub block: Proven<Block>,
    /// SASS instructions: counted if the setup has a ptxas, else estimated.
    pub before: u32,
    pub after: u32,
}

impl Optimizer<'_> {
    /// `None` if nothing shorter was found.
    pub fn improve_ptx(&self, chip: Ptx, shape: &Shape, depth: Depth) -> Result<Option<Improvement>, Unproven> {
        let target = self.setup.target;
        let module = |block| codegen::module_text(target, &[shape.function(chip, NAME, block)]);
        let source = only_function(&module(None), chip)?;
        let specification = specify(&source, shape.signature(NAME), target)?;
        let before = match &self.setup.ptxas {
            Some(ptxas) => {
                let costs = ptxas.inlined_costs(&source.source, chip.name()).map_err(Unproven::Tool)?;
                costs.get(NAME).map_or(0, |cost| cost.instructions)
            }
            None => rough_cost(&source),
        };
        let Some(optimum) = self.shorten(&specification, before, depth)? else { return Ok(None) };
        // The block differs from the proven function only in its moves, so it is held to that.
        let proven = only_function(&optimum.proof, chip)?;
        let block = shape.block(&proven).ok_or_else(|| unsupported("its code overwrites an argument"))?;
        let after = optimum.measured.unwrap_or(optimum.candidate.code.instructions) + 2 * block.detours;
        if after >= before {
            return Ok(None);
        }
        let mut terms = Terms::new(target.lanes());
        let claim = verify::ptx::claim_equal(&mut terms, &proven, &only_function(&module(Some(&block)), chip)?);
        match prove(&mut terms, &claim.map_err(unsupported)?, block, Budget::default()) {
            Verdict::Proven(block) => Ok(Some(Improvement { block, before, after })),
            Verdict::Unknown(reason) => Err(Unproven::Unknown(reason)),
            Verdict::Refuted(counterexample) => {
                Err(Unproven::Unknown(format!("its block is wrong, which is a bug in lanefold: {counterexample}")))
            }
        }
    }
}

fn unsupported(cause: impl ToString) -> Unproven {
    Unproven::Unsupported(cause.to_string())
}

fn only_function(module: &str, chip: Ptx) -> Result<Function, Unproven> {
    let mut functions = Module::parse(module, chip).map_err(|error| unsupported(error.cause))?.functions;
    functions.pop().ok_or_else(|| unsupported("it has no code"))
}

/// What `function`, which returns whole words, computes.
fn specify(function: &Function, signature: Signature, target: Target) -> Result<Specification, Unproven> {
    let layout = target.layout(&signature).map_err(Unproven::Unsupported)?;
    let mut terms = Terms::new(target.lanes());
    let outcome = execute(&mut terms, function, Role::Choice).map_err(unsupported)?;
    let words: Vec<_> = (0..layout.results.len() as u32).map(|word| outcome.read(&mut terms, 32 * word, 32)).collect();
    let unconfirmed = terms.variables(words.clone()).into_iter().find_map(|term| match terms.as_variable(term)?.role {
        Role::Unconfirmed(fact) => Some(fact),
        Role::Input | Role::Choice => None,
    });
    if let Some(fact) = unconfirmed {
        return Err(unsupported(format!("it depends on an unconfirmed fact: {fact}")));
    }
    let (exec, poison) = (terms.exec(), terms.boolean(false));
    let results =
        layout.place_results(&mut terms, &words).into_iter().map(|piece| Expected { piece, poison }).collect();
    Ok(Specification { target, assumptions: vec![terms.nonzero(exec)], terms, signature, layout, results })
}
