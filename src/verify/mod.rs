//! Pairs two programs and asks the prover whether they agree.

mod assembly;
mod code;
mod compiled;
pub mod gcn;
pub mod header;
mod ir;
mod pairing;
pub mod ptx;
mod report;
mod rules;
mod specification;
mod specify;
mod whole;

#[cfg(test)]
pub use code::claim_of_text;
pub use code::prove_code;
#[cfg(test)]
pub use compiled::differs_when_run;
pub use ir::prove_refinement;
pub use report::{Finding, Outcome, Report};
pub use rules::{bare_code, check_rules, peephole_obligation, tile_obligations};
pub use specification::{Expected, Specification};
pub use specify::{specify, specify_shape, specify_words};

use crate::error::{Error, LineError, contain};
use crate::program::{Program, Routine};
use crate::prove::{Budget, Claim, prove};
use crate::source::Source;
use crate::target::gcn::Exit;
use crate::target::{Machine, Obstacle, Target};
use crate::term::Terms;
use gcn::LiveOut;

/// What to check. The default is every function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// Check only the function of this name.
    pub function: Option<String>,
    /// For a source in GCN assembly, the registers that matter afterwards, spelled as for `--live-out`.
    pub live_out: Vec<String>,
    /// For a source in GCN assembly, take at least one lane to be active.
    pub assume_active: bool,
    /// How many times its usual work the solver may do on each function.
    pub budget: Option<u32>,
}

/// Checks each function of `source` against its counterpart in `candidate`, in parallel.
///
/// The source is LLVM IR or the target's assembly. The candidate is assembly, or IR if the source is.
///
/// ```
/// use lanefold::{Outcome, Source, Target, VerifyOptions, verify};
///
/// let source = Source::new("sign.ll", "
///     define i32 @sign_mask(i32 %x) {
///       %negative = icmp slt i32 %x, 0
///       %mask = sext i1 %negative to i32
///       ret i32 %mask
///     }");
/// let (target, options) = (Target::new("gfx1100", None)?, VerifyOptions::default());
///
/// let right = Source::new("right.s", "v_ashrrev_i32 v0, 31, v0");
/// assert!(verify(&source, &right, target, &options)?.is_proven());
///
/// let wrong = Source::new("wrong.s", "v_lshrrev_b32 v0, 31, v0");
/// assert_eq!(verify(&source, &wrong, target, &options)?.findings()[0].outcome(), Outcome::Refuted);
/// # Ok::<(), lanefold::Error>(())
/// ```
///
/// # Errors
///
/// If a text cannot be read, is for another target, or does not go with the other or with the options.
pub fn verify(source: &Source, candidate: &Source, target: Target, options: &VerifyOptions) -> Result<Report, Error> {
    verify_and_report(source, candidate, target, options, Ok, |_| {})
}

/// The same, with the source as `narrow` leaves it once it has added preconditions. `report` is told each finding as it comes.
pub fn verify_and_report(
    source: &Source,
    candidate: &Source,
    target: Target,
    options: &VerifyOptions,
    narrow: impl FnOnce(Program) -> Result<Program, Error>,
    report: impl Fn(&Finding) + Sync,
) -> Result<Report, Error> {
    let original = narrow(Program::read_mixed(source, target)?)?;
    let mut counterpart = original.read_counterpart(candidate, target)?;
    if let Program::Ir(module) = &mut counterpart {
        module.close();
    }
    let programs = [original, counterpart];
    let live_out = check_usage(&programs, target, options).map_err(Error::new)?;
    let [sources, candidates] = programs.each_ref().map(Program::routines);
    let [source_names, names] =
        [&sources, &candidates].map(|routines| Vec::from_iter(routines.iter().map(Routine::name)));
    let symbols = crate::target::ptx::symbols(source_names.iter().flatten().copied());
    let symbol = |name: &str| symbols.get(name).filter(|_| matches!(programs[1], Program::Ptx(_))).cloned();
    let symbol = |name: &str| symbol(name).unwrap_or_else(|| programs[1].symbol(name));
    let pairing = pairing::pair(&source_names, &names, options.function.as_deref(), symbol)
        .map_err(|cause| LineError::new(0, cause).in_file(&source.name))?;

    let checker = Checker {
        target,
        source: &source.name,
        candidate: &candidate.name,
        live_out,
        assume_active: options.assume_active,
        budget: Budget::times(options.budget.unwrap_or(1)),
    };
    let whole = whole::Whole::new(&programs, target, &candidate.name, checker.budget);
    let compiled = compiled::Compiled::new(&programs, source, candidate, target, checker.budget);
    let assembly = assembly::Assembly::new([source, candidate], &checker);
    let check = |&(index, partner): &(usize, Option<usize>)| {
        let finding = match partner {
            Some(partner) => checker.check_apart(sources[index], candidates[partner], |in_one_claim| {
                let is_open = std::cell::Cell::new(false);
                let claimed = || in_one_claim().inspect_err(|_| is_open.set(true)).unwrap_or_else(|stopped| stopped);
                let by_running = || {
                    compiled
                        .check(index, candidates[partner])
                        .or_else(|| assembly.check(sources[index], candidates[partner]))
                };
                whole.check([index, partner], claimed).or_whole(|| is_open.get().then(by_running).flatten())
            }),
            None => Finding::stopped(Outcome::Skipped, format!("{} has no function of this name", candidate.name)),
        };
        finding.named(source_names[index])
    };
    let unpaired = pairing.unpaired.iter().filter_map(|&index| names[index].map(str::to_owned)).collect();
    Ok(Report::new(target, crate::progress::map(&pairing.pairs, check, report), unpaired))
}

/// The live-out registers, if the programs go with each other and with the options.
fn check_usage(programs: &[Program; 2], target: Target, options: &VerifyOptions) -> Result<Vec<LiveOut>, String> {
    match (programs, target.0) {
        ([Program::Gcn(_) | Program::Ptx(_), Program::Ir(_)], _) => {
            Err("IR cannot be the candidate for assembly; give the IR first".into())
        }
        ([Program::Gcn(source), Program::Gcn(_)], Machine::Gcn(chip)) => {
            if options.live_out.is_empty()
                && source.functions.iter().any(|it| it.name.is_some() && it.exit() != Exit::EndsProgram)
            {
                return Err(
                    "assembly does not say where a function's results are; name them, as in --live-out v0,v1".into()
                );
            }
            options.live_out.iter().map(|name| LiveOut::parse(name, chip)).collect()
        }
        _ if options.assume_active || !options.live_out.is_empty() => {
            Err("--live-out and --assume-active are for a source in GCN assembly; here the results are live".into())
        }
        _ => Ok(Vec::new()),
    }
}

/// Checks pairs of functions from two files of these names.
struct Checker<'a> {
    target: Target,
    source: &'a str,
    candidate: &'a str,
    live_out: Vec<LiveOut>,
    assume_active: bool,
    budget: Budget,
}

impl Checker<'_> {
    /// Checks a pair so that nothing about it, not even a panic, costs the others their verdicts.
    fn check_apart(
        &self,
        source: Routine,
        candidate: Routine,
        or_whole: impl FnOnce(&dyn Fn() -> Result<Finding, Finding>) -> Finding,
    ) -> Finding {
        for (routine, file) in [(source, self.source), (candidate, self.candidate)] {
            if let Err(error) = routine.check_target(self.target) {
                return Finding::stopped(Outcome::Skipped, error.in_file(file));
            }
        }
        let finding = contain(|| or_whole(&|| self.check(source, candidate)));
        finding.unwrap_or_else(|cause| Finding::stopped(Outcome::Unknown, cause)).with_advice(self.budget)
    }

    /// Fails if the two do not make one claim.
    fn check(&self, source: Routine, candidate: Routine) -> Result<Finding, Finding> {
        let (mut terms, claim) = self.claim(source, candidate)?;
        Ok(Finding::new(prove(&mut terms, &claim, (), self.budget)))
    }

    fn claim(&self, source: Routine, candidate: Routine) -> Result<(Terms, Claim), Finding> {
        let skipped = |error: LineError| Finding::stopped(Outcome::Skipped, error.in_file(self.source));
        let mut terms = Terms::new(self.target.lanes());
        let claim = match (source, candidate) {
            (Routine::Ir(_, source), Routine::Ir(module, candidate)) => {
                ir::check_callers(source, candidate).map_err(|obstacle| self.stopped(obstacle.into()))?;
                let behaviour = ir::Behaviour::of(&mut terms, source, self.target, false).map_err(skipped)?;
                behaviour.claim(&mut terms, module, candidate).map_err(Blame::from)
            }
            (Routine::Ir(module, source), code) => {
                let mut specification = specify(module, source, self.target).map_err(skipped)?;
                let claim = code::claim(&mut specification, code);
                terms = specification.terms;
                claim.map_err(Blame::from)
            }
            (Routine::Gcn(source), Routine::Gcn(candidate)) => {
                gcn::claim_equal(&mut terms, source, candidate, &self.live_out, self.assume_active)
            }
            (Routine::Ptx(source), Routine::Ptx(candidate)) => ptx::claim_equal(&mut terms, source, candidate),
            _ => unreachable!("the languages were checked"),
        };
        Ok((terms, claim.map_err(|blame| self.stopped(blame))?))
    }

    fn stopped(&self, blame: Blame) -> Finding {
        let (obstacle, file) = match blame {
            Blame::Source(obstacle) => (obstacle, self.source),
            Blame::Candidate(obstacle) => (obstacle, self.candidate),
        };
        match obstacle {
            Obstacle::Unmodelled(error) => Finding::stopped(Outcome::Unknown, error.in_file(file)),
            Obstacle::Invalid(error) => Finding::stopped(Outcome::Invalid, error.in_file(file)),
        }
    }
}

/// An obstacle, and which of two programs it stands in.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Blame {
    #[error("in the source, {0}")]
    Source(Obstacle),
    #[error(transparent)]
    Candidate(#[from] Obstacle),
}
