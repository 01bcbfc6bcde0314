//! The way from a specification to proven code.

mod assume;
mod extension;
mod goal;
mod indexed;
mod module;
mod more_rules;
mod options;
mod ranking;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use assume::assume;
pub use extension::Extended;
pub use module::{Optimized, OptimizedFunction, is_wanted, optimize, optimize_and_report, read_ir, read_module};
pub use more_rules::remember_as_passed;
pub use options::{Form, OptimizeOptions, Setup};
pub use ranking::pareto_front;

use crate::codegen::{self, Generator};
use crate::prove::{Proven, Verdict};
use crate::rule::RuleSet;
use crate::search::{Candidate, Depth, Engine, Search, timed};
use crate::target::Machine;
use crate::verify::{Specification, prove_code};

/// How often the search may guess again, with a counterexample to its last code among the samples.
const MOST_REFUTATIONS: usize = 3;

/// Optimizes functions for one target. Making one indexes the rules, so share it between functions.
pub struct Optimizer<'r> {
    pub setup: &'r Setup,
    engine: Engine<'r>,
    /// The same with the user's rules too.
    with_more_rules: Option<Engine<'r>>,
}

/// The cheapest code for a function that could be proven.
pub struct Optimum<'r> {
    /// A module with this function alone.
    pub proof: Proven<String>,
    /// The function as it stands in that module.
    pub text: String,
    pub candidate: Candidate<'r>,
    /// SASS instructions, if ptxas counted them.
    pub measured: Option<u32>,
    pub search: Search<'r>,
    pub proof_time: Duration,
}

/// Why a function has no code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unproven {
    #[error("{0}")]
    Unsupported(String),
    #[error("it needs {needed} vector registers, over the cap of {cap}")]
    OverCap { needed: u32, cap: u32 },
    #[error("{0}")]
    Unknown(String),
    /// An outside tool failed.
    #[error("{0}")]
    Tool(crate::error::Error),
}

impl<'r> Optimizer<'r> {
    pub fn new(setup: &'r Setup) -> Self {
        let engine = |rules: &'r RuleSet| {
            let mut engine = Engine::new(setup.target, rules, &setup.costs);
            engine.as_trees = setup.as_trees;
            engine
        };
        Optimizer { setup, engine: engine(&setup.rules), with_more_rules: setup.more_rules.as_ref().map(engine) }
    }

    pub fn target(&self) -> crate::target::Target {
        self.setup.target
    }

    /// Searches as deeply as the setup allows, and again more plainly while nothing can be proven.
    pub fn optimize(&self, specification: &Specification) -> Result<Optimum<'r>, Unproven> {
        let indexed = self.with_indexed_moves(specification);
        let limit = indexed.as_ref().map_or(u32::MAX, |optimum| optimum.candidate.code.instructions + 1);
        match (self.shorten(specification, limit, self.setup.depth), indexed) {
            (Ok(Some(optimum)), _) | (_, Some(optimum)) => Ok(optimum),
            (Ok(None), None) => Err(Unproven::Unsupported("ptxas gave no code".to_owned())),
            (Err(cause), None) => Err(cause),
        }
    }

    /// Proven code that picks registers by an index, if the function has use for that.
    fn with_indexed_moves(&self, specification: &Specification) -> Option<Optimum<'r>> {
        let Machine::Gcn(gcn) = self.target().0 else { return None };
        let mut terms = specification.terms.clone();
        let mut goal = goal::goal(&mut terms, specification);
        let moves = indexed::take_moves(&mut terms, &mut goal, gcn, &specification.signature)?;
        let mut search = self.engine.search(&mut terms, &goal, self.generator(specification), self.setup.depth).ok()?;
        search.candidates.iter_mut().for_each(|candidate| candidate.code.surround(&moves));
        // All short programs were tried for the part between the moves only.
        search.exhausted = None;
        let (candidate, measured) = ranking::best(self, specification, &search).ok()?;
        let (text, mut proof_time) = (candidate.code.text(&specification.signature), Duration::ZERO);
        match timed(&mut proof_time, || self.prove(specification, &text)) {
            Verdict::Proven(proof) => Some(Optimum { proof, text, candidate, measured, search, proof_time }),
            Verdict::Refuted(_) | Verdict::Unknown(_) => None,
        }
    }

    /// The same from `depth`, but `None` if the code found has `limit` instructions or more. That needs no proof.
    pub fn shorten(
        &self,
        specification: &Specification,
        limit: u32,
        depth: Depth,
    ) -> Result<Option<Optimum<'r>>, Unproven> {
        let result = self.shorten_as(specification, specification, limit, depth);
        // Code that makes use of a precondition can be much harder to prove than code that does not.
        let general = matches!(result, Err(Unproven::Unknown(_))).then(|| specification.clone());
        match general.and_then(|mut general| general.drop_preconditions().then_some(general)) {
            Some(general) => self.shorten_as(&general, specification, limit, depth),
            None => result,
        }
    }

    /// Searches for code that meets `searched`, and proves that it meets `specification`.
    fn shorten_as(
        &self,
        searched: &Specification,
        specification: &Specification,
        limit: u32,
        mut depth: Depth,
    ) -> Result<Option<Optimum<'r>>, Unproven> {
        let (mut proof_time, mut may_extend, mut refutations) = (Duration::ZERO, true, Vec::new());
        loop {
            let Extended { search, beaten } = self.search_extended(searched, depth, may_extend, &refutations)?;
            let (candidate, measured) = ranking::best(self, specification, &search)?;
            if measured.unwrap_or(candidate.code.instructions) >= limit {
                return Ok(None);
            }
            let text = candidate.code.text(&specification.signature);
            let verdict = timed(&mut proof_time, || self.prove(specification, &text));
            if let Verdict::Refuted(counterexample) = &verdict
                && tracing::enabled!(tracing::Level::DEBUG)
            {
                let steps = search.explain(&candidate.solution);
                let rewrites: Vec<_> = steps.rewrites.iter().map(|(rule, _)| &rule.name).collect();
                tracing::debug!(?rewrites, ?steps.lemmas, "wrong code:\n{text}{counterexample}");
            }
            depth = match (verdict, search.depth) {
                (Verdict::Proven(proof), _) => {
                    return Ok(Some(Optimum { proof, text, candidate, measured, search, proof_time }));
                }
                (Verdict::Refuted(counterexample), Depth::Proposals) if refutations.len() < MOST_REFUTATIONS => {
                    refutations.push(*counterexample);
                    depth
                }
                _ if beaten.is_some() => {
                    may_extend = false;
                    depth
                }
                (Verdict::Refuted(_), Depth::Proposals) => Depth::ProvenProposals,
                (_, Depth::Proposals | Depth::ProvenProposals) => Depth::Rules,
                (_, Depth::Rules) => Depth::Plain,
                (Verdict::Unknown(reason), Depth::Plain) => return Err(Unproven::Unknown(reason)),
                (Verdict::Refuted(counterexample), Depth::Plain) => {
                    return Err(Unproven::Unknown(format!(
                        "even the plain code is wrong, which is a bug in lanefold: {counterexample}"
                    )));
                }
            };
        }
    }

    /// The instructions of the plain lowering, which stands in for a compiler where there is none.
    pub fn plain_length(&self, specification: &Specification) -> Result<u32, Unproven> {
        let candidates = self.search(specification, Depth::Plain)?.candidates;
        Ok(candidates.iter().map(|plain| plain.code.instructions).min().unwrap_or(0))
    }

    /// The search alone. Its candidates are not proven.
    pub fn search(&self, specification: &Specification, depth: Depth) -> Result<Search<'r>, Unproven> {
        Ok(self.search_extended(specification, depth, true, &[])?.search)
    }

    /// Parses the printed function again, and proves that.
    pub fn prove(&self, specification: &Specification, text: &str) -> Verdict<String> {
        let module = codegen::module_text(self.setup.target, &[text.to_owned()]);
        prove_code(specification, module, self.setup.budget())
    }

    fn generator<'a>(&'a self, specification: &'a Specification) -> Generator<'a> {
        let Setup { target, ref costs, max_registers, .. } = *self.setup;
        Generator { target, signature: &specification.signature, costs, max_registers }
    }
}
