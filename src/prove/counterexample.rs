//! A refutation, as data and as text.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use num_bigint::BigUint;
use num_traits::Zero;
use rustc_hash::FxHashSet;
use serde::{Serialize, Serializer};

use super::Claim;
use super::wave::{self, Wave};
use crate::term::{Batch, Op, Role, Term, Terms};

const INPUTS_PER_LINE: usize = 6;

/// A wave on which a check fails. Inputs that are not listed are 0, or do not matter.
#[derive(Clone, Debug, Serialize)]
pub struct Counterexample {
    check: String,
    lane: u32,
    inputs: Vec<Reading>,
    source: Reading,
    candidate: Reading,
    trace: Vec<TraceLine>,
    /// What in the code lets this happen, with the mend.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    causes: Vec<String>,
    #[serde(skip)]
    wave: BTreeMap<String, Vec<BigUint>>,
}

/// A named value: in one lane, or in all of them.
#[derive(Clone, Debug, Serialize)]
pub struct Reading {
    pub name: String,
    pub lane: Option<u32>,
    #[serde(serialize_with = "hexadecimal")]
    pub value: BigUint,
}

#[derive(Clone, Debug, Serialize)]
pub struct TraceLine {
    pub line: u32,
    pub text: String,
    pub writes: Vec<Reading>,
}

impl Counterexample {
    /// `claim` must fail on `wave`.
    pub(super) fn new(terms: &mut Terms, claim: &Claim, wave: &Wave) -> Self {
        let mut batch = wave.batch(terms);
        let failing = claim.checks.iter().find_map(|check| {
            let failure = check.failure(terms);
            Some((check, batch.evaluate(terms, failure).narrow().iter().position(|&fails| fails != 0)?))
        });
        let (check, lane) = failing.expect("the counterexample was replayed");
        let mut reader = Reader { terms, batch, lane };
        let inputs = claim.variables(terms, |role| role == Role::Input);
        let name = |input: Term| terms.as_variable(input).map_or(String::new(), |variable| variable.name.clone());

        let cone = terms.cone([check.when, check.source, check.candidate]);
        let across_lanes = cone.iter().any(|&term| matches!(terms.node(term).op, Op::Ballot | Op::ReadLane));
        let read_by_source: FxHashSet<Term> = terms.cone([check.source]).into_iter().collect();
        let is_exec = |input: Term| Some(input) == wave::exec(terms);
        let (mut shown, mut causes) = (Vec::new(), Vec::new());
        let relevant = inputs.iter().copied().filter(|input| cone.binary_search(input).is_ok());
        for input in relevant.sorted_by_key(|&input| !is_exec(input)) {
            let mut readings = vec![reader.read(&name(input), input)];
            if across_lanes && !terms.is_uniform(input) {
                readings = reader.read_all_lanes(&name(input), input);
            }
            let is_set = readings.iter().any(|read| !read.value.is_zero());
            causes.extend(terms.as_variable(input).filter(|_| is_set).and_then(|variable| variable.blame.clone()));
            if is_exec(input) || read_by_source.contains(&input) || is_set {
                shown.extend(readings);
            }
        }

        let trace = claim.trace.iter().map(|step| TraceLine {
            line: step.line,
            text: step.text.split_whitespace().join(" "),
            writes: step.writes.iter().map(|(register, value)| reader.read(register, *value)).collect(),
        });
        let lanes = |input| (0..terms.lanes() as usize).map(|lane| wave.get(input, lane)).collect();
        Counterexample {
            check: check.name.clone(),
            lane: lane as u32,
            inputs: shown,
            trace: trace.collect(),
            causes: causes.into_iter().unique().collect(),
            source: reader.read(&check.name, check.source),
            candidate: reader.read(&check.name, check.candidate),
            wave: inputs.iter().map(|&input| (name(input), lanes(input))).collect(),
        }
    }

    /// Two runs from these inputs gave the two `readings`, and the candidate's took the way of `trace`.
    pub fn of_runs(
        check: String,
        inputs: Vec<Reading>,
        [source, candidate]: [Reading; 2],
        trace: Vec<TraceLine>,
    ) -> Self {
        let (lane, (causes, wave)) = (source.lane.unwrap_or(0), Default::default());
        Counterexample { check, lane, inputs, source, candidate, trace, causes, wave }
    }

    /// The first lane where the check fails.
    pub fn lane(&self) -> u32 {
        self.lane
    }

    /// The value of an input that the claim mentions.
    pub fn input(&self, name: &str, lane: u32) -> Option<BigUint> {
        self.wave.get(name)?.get(lane as usize).cloned()
    }
}

struct Reader<'a> {
    terms: &'a Terms,
    batch: Batch,
    lane: usize,
}

impl Reader<'_> {
    fn read(&mut self, name: &str, term: Term) -> Reading {
        let lane = (!self.terms.is_uniform(term)).then_some(self.lane as u32);
        Reading { name: name.to_owned(), lane, value: self.batch.evaluate(self.terms, term).get(self.lane) }
    }

    /// One reading if all lanes agree, else those of the failing lane and the lanes that are not 0.
    fn read_all_lanes(&mut self, name: &str, term: Term) -> Vec<Reading> {
        let column = self.batch.evaluate(self.terms, term);
        let reading = |lane, value| Reading { name: name.to_owned(), lane, value };
        let values = (0..self.terms.lanes()).map(|lane| (lane, column.get(lane as usize)));
        if values.clone().map(|(_, value)| value).all_equal() {
            return vec![reading(None, column.get(0))];
        }
        let listed = values.filter(|(lane, value)| *lane as usize == self.lane || !value.is_zero());
        listed.map(|(lane, value)| reading(Some(lane), value)).collect()
    }
}

fn hexadecimal<S: Serializer>(value: &BigUint, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{value:#x}"))
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.lane {
            Some(lane) => write!(f, "{}[{lane}] = {:#x}", self.name, self.value),
            None => write!(f, "{} = {:#x}", self.name, self.value),
        }
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("refuted: ")?;
        self.causes.iter().try_for_each(|cause| write!(f, "{cause}\n  "))?;
        write!(f, "{} differs", self.check)?;
        if self.source.lane.or(self.candidate.lane).is_some() {
            write!(f, " in lane {}", self.lane)?;
        }
        for inputs in self.inputs.chunks(INPUTS_PER_LINE) {
            write!(f, "\n  {}", inputs.iter().join("   "))?;
        }
        write!(f, "\n  source     {}\n  candidate  {}", self.source, self.candidate)?;
        let width = self.trace.iter().map(|step| step.text.chars().count()).max().unwrap_or(0).min(80);
        for TraceLine { line, text, writes } in &self.trace {
            let row = format!("{line:5} | {text:width$}   {}", writes.iter().join("   "));
            write!(f, "\n{}", row.trim_end())?;
        }
        Ok(())
    }
}
