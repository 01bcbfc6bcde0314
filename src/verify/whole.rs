//! Checks functions with memory, calls and loops against edited copies of themselves.

use std::sync::OnceLock;

use super::{Finding, Outcome};
use crate::error::LineError;
use crate::kernel::{Analysis, Kernel, Side};
use crate::program::Program;
use crate::prove::{Budget, Verdict};
use crate::target::Target;
use crate::validate::{Validator, counterexample, has_hints};

pub struct Whole<'a> {
    programs: &'a [Program; 2],
    /// The candidate's file.
    name: &'a str,
    validator: Validator,
    /// Both sides as sources, and the candidate as such. `None` unless both are IR, or both PTX.
    kernels: Option<[Vec<Kernel>; 3]>,
    has_same_frame: OnceLock<bool>,
}

impl<'a> Whole<'a> {
    pub fn new(programs: &'a [Program; 2], target: Target, name: &'a str, budget: Budget) -> Self {
        let is_alike = matches!(programs, [Program::Ir(_), Program::Ir(_)] | [Program::Ptx(_), Program::Ptx(_)]);
        let sides = [(0, Side::Source), (1, Side::Source), (1, Side::Candidate)];
        let kernels = is_alike.then(|| sides.map(|(program, side)| programs[program].lift(target, side)));
        Whole { programs, name, validator: Validator::new(budget), kernels, has_same_frame: OnceLock::new() }
    }

    /// `in_one_claim` decides functions without memory or loops, whatever their blocks are. A function that `opt`
    /// wrote is quicker to prove in its parts.
    pub fn check(&self, [source, candidate]: [usize; 2], in_one_claim: impl FnOnce() -> Finding) -> Finding {
        let Some([sources, as_sources, candidates]) = &self.kernels else { return in_one_claim() };
        let in_parts = || self.in_parts([source, candidate], &sources[source], &candidates[candidate]);
        let early = has_hints(&candidates[candidate]).then(in_parts);
        if matches!(early, Some(Ok(()))) {
            return Finding::proven();
        }
        let finding = in_one_claim();
        if !matches!(finding.outcome(), Outcome::Skipped | Outcome::Unknown) {
            return finding;
        }
        let Err(doubt) = early.unwrap_or_else(in_parts) else { return Finding::proven() };
        let has_same_header = sources[source].frame == candidates[candidate].frame;
        let [old, new] = [(0, source), (1, candidate)].map(|(side, position)| self.programs[side].routines()[position]);
        let is_edited_copy = old.name() == new.name();
        match has_same_header.then(|| counterexample(&sources[source], &as_sources[candidate])).flatten() {
            Some(counterexample) => Finding::new(Verdict::Refuted(counterexample)),
            None if is_edited_copy && finding.outcome() == Outcome::Skipped => {
                Finding::stopped(Outcome::Unknown, doubt.in_file(self.name))
            }
            None => finding,
        }
    }

    fn in_parts(&self, positions: [usize; 2], source: &Kernel, candidate: &Kernel) -> Result<(), LineError> {
        let [old, new] = [0, 1].map(|side| self.programs[side].routines()[positions[side]]);
        if !*self.has_same_frame.get_or_init(|| self.programs[0].frame() == self.programs[1].frame()) {
            return Err(LineError::new(0, "it differs from the source outside its functions"));
        }
        if old.text() == new.text() && old.name() == new.name() {
            return Ok(());
        }
        match self.validator.function(&Analysis::new(source), candidate).into_iter().next() {
            Some(failure) => {
                Err(LineError::new(if failure.line == 0 { new.line() } else { failure.line }, failure.cause))
            }
            None => Ok(()),
        }
    }
}
