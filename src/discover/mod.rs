//! Finds rules offline: enumerate and harvest, generalise, then prove and keep a minimal set.
//! `docs/discover.md` describes the method.

mod census;
mod counts;
mod derive;
mod enumerate;
mod generalise;
mod harvest;
mod journal;
mod misses;
mod price;
mod rows;
mod select;
mod sequences;
mod shape;
mod synthesis;
mod waves;
mod widths;
mod workload;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use derive::{Deriver, Reach, any_derives, by_growth, with_open_constants};
pub use journal::{Journal, Shard};
pub use misses::misses;
pub use workload::Workload;

use crate::error::Error;
use crate::rule::{Peephole, Rewrite};
use counts::Counts;
use enumerate::Part;
use rows::Witness;
use select::Finding;

/// The comment that shows that a rule file was written here, and so may be replaced.
pub const RULE_FILE_MARK: &str = ";; What `lanefold discover` finds for";

/// The most counterexamples that one round adds to the inputs.
const FED_BACK: usize = 96;

/// What a run found.
#[derive(Default)]
pub struct Discovery {
    /// Each with its reverse, where that is kept too.
    rewrites: Vec<Vec<Rewrite>>,
    peepholes: Vec<Peephole>,
    pub counts: Counts,
}

/// What became of a candidate before any proof.
#[derive(Serialize, Deserialize)]
enum Examined {
    /// The given rules derive it.
    Dropped,
    Refuted(Witness),
    /// Ever less general rules, down to the candidate itself.
    Plausible(Vec<String>),
}

/// Runs `workload`. All slow steps are pure functions whose results `journal` keeps, which is why
/// a resumed run and a merge of shards give what one run does. A shard finds nothing by itself.
pub fn discover(workload: &Workload, journal: &Journal) -> Result<Discovery, Error> {
    enumerate::check_limits(workload, journal)?;
    let mut counts = Counts::default();
    let peepholes = sequences::discover(workload, journal, &mut counts)?;
    let harvested = harvest::harvest(workload, journal, &mut counts)?;
    let mut rewrites = enumerated(workload, journal, &mut counts)?;
    rewrites.extend(harvested.into_iter().map(|rule| vec![rule]));
    counts.kept = rewrites.len() + peepholes.len();
    let mut discovery = Discovery { rewrites, peepholes, counts };
    discovery.name_rules(&workload.name);
    Ok(discovery)
}

/// Enumerates again while there are new counterexamples. The counts are those of the last round, with all that were refuted.
fn enumerated(workload: &Workload, journal: &Journal, counts: &mut Counts) -> Result<Vec<Vec<Rewrite>>, Error> {
    let mut witnesses: Vec<Witness> = Vec::new();
    for round in 1.. {
        let mut sampled = Sampled::default();
        let visit = |parts: &[Part]| sampled.add(parts, workload, journal, &witnesses);
        let expressions = enumerate::enumerate(workload, journal, &witnesses, visit)?;
        // With a target, a shard has only its own part of the findings.
        if journal.is_shard() && workload.pricing.is_some() {
            break;
        }
        let candidates = sampled.findings.len() + sampled.dropped;
        let selected = select::select(workload, journal, sampled.findings)?;
        let refuted = sampled.refuted.len() + selected.refuted.len();
        counts.candidates += refuted;
        counts.refuted += refuted;
        let new = sampled.refuted.iter().chain(&selected.refuted).filter(|it| !witnesses.contains(it)).unique();
        let new = new.take(FED_BACK).cloned().collect_vec();
        if new.is_empty() || round == workload.rounds || journal.is_shard() {
            counts.enumerated += expressions;
            counts.candidates += candidates - selected.refuted.len();
            counts.unknown.extend(selected.unknown);
            return Ok(selected.rules);
        }
        witnesses.extend(new);
    }
    Ok(Vec::new())
}

/// The candidates that samples and the given rules leave, and what became of the others.
#[derive(Default)]
struct Sampled {
    findings: Vec<Finding>,
    refuted: Vec<Witness>,
    dropped: usize,
}

impl Sampled {
    fn add(
        &mut self,
        parts: &[Part],
        workload: &Workload,
        journal: &Journal,
        witnesses: &[Witness],
    ) -> Result<(), Error> {
        if workload.pricing.is_none() {
            let candidates: Vec<Rewrite> = parts.par_iter().flat_map_iter(Part::candidates).collect();
            self.findings.extend(candidates.into_iter().unique_by(shape::essence).map(Finding::only));
            return Ok(());
        }
        let given = Deriver::new(workload.given());
        let examine_all = |part: &Part| part.candidates().iter().map(|rule| examine(rule, &given)).collect_vec();
        for examined in
            journal.share("examining", parts, |part| (part.key, witnesses), examine_all)?.into_iter().flatten()
        {
            match examined {
                Examined::Dropped => self.dropped += 1,
                Examined::Refuted(witness) => self.refuted.push(witness),
                Examined::Plausible(texts) => self.findings.push(Finding::read(&texts)?),
            }
        }
        Ok(())
    }
}

fn examine(candidate: &Rewrite, given: &Deriver) -> Examined {
    if given.derives(candidate, Reach::GLANCE) {
        return Examined::Dropped;
    }
    match generalise::generalise(candidate) {
        Ok(rules) => Examined::Plausible(rules.iter().map(Rewrite::to_string).collect()),
        Err(witness) => Examined::Refuted(witness),
    }
}

impl Discovery {
    fn name_rules(&mut self, prefix: &str) {
        for (number, directions) in (1..).zip(&mut self.rewrites) {
            for (rule, suffix) in directions.iter_mut().zip(["", "-back"]) {
                rule.name = format!("{prefix}-{number}{suffix}");
            }
        }
        for (number, peephole) in (self.rewrites.len() + 1..).zip(&mut self.peepholes) {
            peephole.name = format!("{prefix}-{number}");
        }
    }

    pub fn rewrites(&self) -> impl Iterator<Item = &Rewrite> {
        self.rewrites.iter().flatten()
    }

    pub fn rule_file(&self, workload: &Workload) -> String {
        let header = format!("(lanefold-rules 1)\n{RULE_FILE_MARK} {}.toml.\n", workload.name);
        let rewrites = self.rewrites().map(Rewrite::to_string);
        std::iter::once(header).chain(rewrites).chain(self.peepholes.iter().map(Peephole::to_string)).join("\n") + "\n"
    }

    pub fn summary(&self) -> String {
        let conditional = self.rewrites.iter().filter(|rules| !rules[0].conditions.is_empty()).count()
            + self.peepholes.iter().filter(|peephole| !peephole.conditions.is_empty()).count();
        let directed = self.rewrites().count() + self.peepholes.len();
        format!("{} rules ({directed} directed), {conditional} conditional", self.rewrites.len() + self.peepholes.len())
    }
}
