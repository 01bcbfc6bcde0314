//! Finds rules offline: enumerate and harvest, generalise, then prove and keep a minimal set.
//! `docs/discover.md` describes the method.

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
mod waves;
mod workload;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use derive::{Deriver, Reach, with_open_constants};
pub use journal::{Journal, Shard};
pub use misses::misses;
pub use workload::Workload;

use crate::error::Error;
use crate::rule::{Peephole, Rewrite};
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
}

/// What became of a candidate before any proof.
#[derive(Serialize, Deserialize)]
enum Examined {
    /// The given rules derive it, or it saves nothing.
    Dropped,
    Refuted(Witness),
    /// Ever less general rules, down to the candidate itself.
    Plausible(Vec<String>),
}

/// Runs `workload`. All slow steps are pure functions whose results `journal` keeps, which is why
/// a resumed run and a merge of shards give what one run does. A shard finds nothing by itself.
pub fn discover(workload: &Workload, journal: &Journal) -> Result<Discovery, Error> {
    enumerate::check_limits(workload, journal)?;
    let mut discovery = Discovery { peepholes: sequences::discover(workload, journal)?, ..Discovery::default() };
    let harvested = harvest::harvest(workload, journal)?;
    let mut witnesses: Vec<Witness> = Vec::new();
    for _ in 0..workload.rounds {
        let (mut findings, mut refuted) = enumerated(workload, journal, &witnesses)?;
        if journal.is_shard() {
            break;
        }
        findings.extend_from_slice(&harvested);
        discovery.rewrites = select::select(workload, journal, findings, &mut refuted)?;
        refuted.retain(|witness| !witnesses.contains(witness));
        if refuted.is_empty() {
            break;
        }
        witnesses.extend(refuted.into_iter().unique().take(FED_BACK));
    }
    discovery.name_rules(&workload.name);
    Ok(discovery)
}

/// The candidates that samples and the given rules leave, and the inputs that refuted others.
fn enumerated(
    workload: &Workload,
    journal: &Journal,
    witnesses: &[Witness],
) -> Result<(Vec<Finding>, Vec<Witness>), Error> {
    let candidates = enumerate::candidates(workload, journal, witnesses)?;
    if workload.pricing.is_none() {
        return Ok((candidates.into_iter().map(Finding::only).collect(), Vec::new()));
    }
    let given = Deriver::new(workload.given());
    let (mut findings, mut refuted) = (Vec::new(), Vec::new());
    for examined in journal.share("examining", &candidates, shape::identity, |rule| examine(rule, &given))? {
        match examined {
            Examined::Dropped => {}
            Examined::Refuted(witness) => refuted.push(witness),
            Examined::Plausible(texts) => findings.push(Finding::read(&texts)?),
        }
    }
    Ok((findings, refuted))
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

    pub fn rule_file(&self, workload: &Workload) -> String {
        let header = format!("(lanefold-rules 1)\n{RULE_FILE_MARK} {}.toml.\n", workload.name);
        let rewrites = self.rewrites.iter().flatten().map(Rewrite::to_string);
        std::iter::once(header).chain(rewrites).chain(self.peepholes.iter().map(Peephole::to_string)).join("\n") + "\n"
    }

    pub fn summary(&self) -> String {
        let conditional = self.rewrites.iter().filter(|rules| !rules[0].conditions.is_empty()).count()
            + self.peepholes.iter().filter(|peephole| !peephole.conditions.is_empty()).count();
        let directed = self.rewrites.iter().flatten().count() + self.peepholes.len();
        format!("{} rules ({directed} directed), {conditional} conditional", self.rewrites.len() + self.peepholes.len())
    }
}
