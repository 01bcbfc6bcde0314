//! What `verify` found, as text and as data.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use crate::prove::{Budget, Counterexample, Verdict};
use crate::target::Target;

/// Obstacles that stand however the two functions are compared.
pub(super) const ALWAYS_UNDEFINED: &str = "the source's behaviour is always undefined, so there is nothing to compare";
pub(super) const MOVABLE_INPUTS: &str = "so llc may move the inputs after it";

/// Raised when a field of the JSON form is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;

/// A finding for each function of the source. It serializes to what `verify --json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    version: u32,
    target: &'static str,
    wave: u32,
    functions: Vec<Finding>,
    /// The candidate's functions that the source lacks.
    unpaired: Vec<String>,
    /// The preconditions that the verdicts rest on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    assumptions: Vec<String>,
}

/// What was found for one function. It displays with its reason or counterexample.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    name: Option<String>,
    verdict: Outcome,
    /// Of a bounded proof.
    #[serde(skip_serializing_if = "Option::is_none")]
    trips: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    counterexample: Option<Box<Counterexample>>,
}

/// How the check of one function ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// The candidate is right for every input and exec mask.
    Proven,
    /// A counterexample was found, and replayed on a whole wave.
    Refuted,
    /// The candidate cannot run on the chip as written, or has another interface.
    Invalid,
    /// There is neither a proof nor a counterexample.
    Unknown,
    /// The source is not modelled, or has no candidate.
    Skipped,
    /// The candidate is right if no loop of the source makes more than a stated number of trips.
    Bounded,
}

impl Report {
    pub(super) fn new(target: Target, functions: Vec<Finding>, unpaired: Vec<String>) -> Self {
        Report {
            version: FORMAT_VERSION,
            target: target.name(),
            wave: target.lanes(),
            functions,
            unpaired,
            assumptions: Vec::new(),
        }
    }

    pub(crate) fn assuming(self, assumptions: &[String]) -> Self {
        Report { assumptions: assumptions.to_vec(), ..self }
    }

    /// The findings, in the order of the source.
    pub fn findings(&self) -> &[Finding] {
        &self.functions
    }

    /// Whether every function of the source has a proven candidate.
    pub fn is_proven(&self) -> bool {
        self.functions.iter().all(|finding| finding.verdict == Outcome::Proven)
    }

    pub(crate) fn summary(&self) -> String {
        let outcomes = self.functions.iter().map(Finding::outcome).sorted().dedup_with_count();
        let mut summary = outcomes.map(|(count, outcome)| format!("{count} {outcome}")).join(", ");
        if !self.unpaired.is_empty() {
            let (names, more) = self.unpaired.split_at(self.unpaired.len().min(5));
            let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
            summary += &format!("\nnot checked, as only the candidate has them: {}{more}", names.join(", "));
        }
        summary
    }
}

impl Finding {
    pub(super) fn new(verdict: Verdict<()>) -> Self {
        let finding = Finding::proven();
        match verdict {
            Verdict::Proven(_) => finding,
            Verdict::Refuted(wave) => Finding { verdict: Outcome::Refuted, counterexample: Some(wave), ..finding },
            Verdict::Unknown(reason) => Finding::stopped(Outcome::Unknown, reason),
        }
    }

    pub(super) fn proven() -> Self {
        Finding { name: None, verdict: Outcome::Proven, trips: None, reason: None, counterexample: None }
    }

    pub(super) fn stopped(verdict: Outcome, reason: impl fmt::Display) -> Self {
        Finding { name: None, verdict, trips: None, reason: Some(reason.to_string()), counterexample: None }
    }

    /// `doubt` is why there is no proof for all trips.
    pub(super) fn bounded(trips: u32, doubt: impl fmt::Display) -> Self {
        let reason = format!("right for up to {trips} trips of each loop; {doubt}");
        Finding { trips: Some(trips), ..Finding::stopped(Outcome::Bounded, reason) }
    }

    /// What `whole` finds, if this says only that something is not modelled.
    pub(super) fn or_whole(self, whole: impl FnOnce() -> Option<Finding>) -> Self {
        let is_final = |reason: &String| [ALWAYS_UNDEFINED, MOVABLE_INPUTS].iter().any(|cause| reason.contains(cause));
        let is_open = matches!(self.verdict, Outcome::Skipped | Outcome::Unknown) && !self.reason.iter().any(is_final);
        is_open.then(whole).flatten().unwrap_or(self)
    }

    pub(super) fn noting(self, note: &str) -> Self {
        Finding { reason: self.reason.map(|reason| format!("{reason}; {note}")), ..self }
    }

    pub(super) fn with_advice(self, budget: Budget) -> Self {
        Finding { reason: self.reason.map(|reason| budget.with_advice(reason)), ..self }
    }

    pub(super) fn named(self, name: Option<&str>) -> Self {
        Finding { name: name.map(str::to_owned), ..self }
    }

    /// The source function's name. Bare instructions have none.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// How the check ended.
    pub fn outcome(&self) -> Outcome {
        self.verdict
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.functions.iter().try_for_each(|finding| writeln!(f, "{finding}"))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(name) = &self.name {
            write!(f, "{}: ", name.escape_debug())?;
        }
        match (&self.counterexample, &self.reason) {
            (Some(counterexample), _) => write!(f, "{counterexample}"),
            (_, Some(reason)) => write!(f, "{}: {reason}", self.verdict),
            _ => write!(f, "{}", self.verdict),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
