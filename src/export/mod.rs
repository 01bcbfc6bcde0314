//! Proven rules in the forms that backends take. `docs/export.md` describes each.

mod algebra;
mod choice;
mod combine;
#[cfg(test)]
mod compiler_tests;
mod cost;
mod dialect;
mod gcc;
mod gisel;
mod instance;
mod json;
mod nir;
mod pass;
#[cfg(test)]
mod plugin_tests;
mod selection;
mod smt2;
mod text;
mod widen;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use choice::Choice;

use crate::error::Error;
use crate::progress;
use crate::prove::Verdict;
use crate::rule::{Family, Origin, Peephole, Rewrite, RuleSet, Tile};
use crate::target::Target;
use crate::verify::check_rules;
use combine::{Combine, Needs};
use cost::CostModel;
use selection::Selection;
use text::Identifiers;

/// The version of the manifest and of the `json` format.
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// A pass plugin for opt and clang, in one C++ file
    LlvmPass,
    /// GlobalISel combines for AMDGPU, with a plugin that runs them in llc
    Gisel,
    /// SelectionDAG patterns for AMDGPU or NVPTX
    Tablegen,
    /// A FileCheck test for each rule, as IR and as MIR
    Lit,
    /// Patterns and splits for GCC's gcn or nvptx
    GccMd,
    /// Tuples for Mesa's nir_opt_algebraic.py
    Nir,
    /// Each rule's proof obligation
    Smt2,
    /// The rewrites with conditions, costs and origin, and a schema
    Json,
}

impl Format {
    /// Whether it is for LLVM's instruction selection, and so is tried on llc.
    pub fn is_selection(self) -> bool {
        matches!(self, Format::Tablegen | Format::Lit)
    }
}

pub struct File {
    pub name: String,
    pub text: String,
}

impl File {
    fn new(name: impl Into<String>, text: impl Into<String>) -> File {
        File { name: name.into(), text: text.into() }
    }
}

/// What became of each chosen rule.
#[derive(Serialize)]
pub struct Manifest {
    version: u32,
    format: Format,
    target: &'static str,
    wave: u32,
    files: Vec<String>,
    pub rules: Vec<Account>,
}

#[derive(Serialize)]
pub struct Account {
    pub name: String,
    pub origin: String,
    #[serde(flatten)]
    pub fate: Fate,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Fate {
    /// `names` are what the rule is called in the files; `omitted` says why any other case of it is not there.
    Written {
        names: Vec<String>,
        omitted: Vec<String>,
        /// In instructions, by its best case.
        saving: u32,
    },
    LeftOut {
        reason: String,
    },
    Refuted {
        reason: String,
    },
    Unknown {
        reason: String,
    },
}

#[derive(Clone, Copy)]
pub enum Subject<'r> {
    Rewrite(&'r Rewrite),
    Tile(&'r Tile),
    Peephole(&'r Peephole),
}

impl<'r> Subject<'r> {
    fn name(self) -> &'r str {
        match self {
            Subject::Rewrite(rule) => &rule.name,
            Subject::Tile(tile) => &tile.name,
            Subject::Peephole(rule) => &rule.name,
        }
    }

    fn origin(self) -> &'r Origin {
        match self {
            Subject::Rewrite(rule) => &rule.origin,
            Subject::Tile(tile) => &tile.origin,
            Subject::Peephole(rule) => &rule.origin,
        }
    }
}

/// A format that applies combines.
trait Backend: Sync {
    /// Whether a variable for a carry in also matches an adder that has none.
    fn tests_carries(&self) -> bool {
        false
    }

    /// The rule's pieces of text, or why the format cannot hold it.
    fn express(&self, rule: &Combine) -> Result<Vec<String>, String>;

    fn files(&self, rules: &[(&Combine, Vec<String>)]) -> Vec<File>;
}

/// A chosen rule on its way out. Each step leaves a combine, or the reason that it is dropped.
struct Candidate<'r> {
    subject: Subject<'r>,
    /// Set when the rule as a whole goes no further.
    stopped: Option<Fate>,
    cases: Vec<Result<Combine, String>>,
}

/// Proves the chosen rules again, and gives the files that hold the proven ones.
pub fn export(
    rules: &RuleSet,
    choice: &Choice,
    format: Format,
    target: Target,
) -> Result<(Vec<File>, Manifest), Error> {
    let model = CostModel::new(target)?;
    let backend = backend(format, target, &model)?;
    let selection = format.is_selection().then(|| Selection::new(target, &model, choice)).transpose()?;
    let is_directed = backend.is_some() || selection.is_some() || choice.asks_for_gain();
    let needs = Needs {
        plain_adders: !backend.as_ref().is_some_and(|backend| backend.tests_carries()),
        takes_ties: selection.is_some(),
    };
    let admit = |&subject: &_| {
        let directed = |rule: &Rewrite| combine::directed(rule, &model, needs);
        let cases = match (subject, &selection) {
            _ if !is_directed => Ok(Vec::new()),
            (Subject::Rewrite(rule), None) => directed(rule),
            (Subject::Rewrite(rule), Some(selection)) => directed(rule).and_then(|cases| selection.admit(cases)),
            (Subject::Tile(tile), Some(selection)) => {
                selection::tile_as_rule(tile, target).and_then(|rule| selection.admit(directed(&rule)?))
            }
            _ => Err("only a rewrite's saving is estimated".to_owned()),
        };
        // A rule that gives nothing to write needs no proof.
        let stopped = match (&cases, subject) {
            (Err(reason), Subject::Rewrite(_)) => Some(Fate::LeftOut { reason: reason.clone() }),
            (Err(reason), Subject::Tile(_)) if selection.is_some() => Some(Fate::LeftOut { reason: reason.clone() }),
            _ => obstacle(subject, format, target),
        };
        (subject, stopped, cases)
    };
    let mut candidates = combines(progress::map(&choice.among(rules)?, admit, |_| {}), &model);
    if selection.is_none() {
        keep_gains(&mut candidates, choice, target)?;
    }
    let (files, fates) = match (&selection, &backend) {
        (Some(selection), _) => {
            selection.write(&candidates.iter().map(|each| &each.cases[..]).collect_vec(), format, choice)?
        }
        (_, Some(backend)) => write_combines(&candidates, backend.as_ref()),
        _ => write_rules(&candidates, format, target, &model),
    };
    let record = |(Candidate { subject, stopped, .. }, fate): (Candidate, Fate)| Account {
        name: subject.name().to_owned(),
        origin: subject.origin().to_string(),
        fate: stopped.unwrap_or(fate),
    };
    let (rules, names) = (candidates.into_iter().zip(fates).map(record), files.iter().map(|file| file.name.clone()));
    let (version, wave) = (FORMAT_VERSION, target.lanes());
    let manifest =
        Manifest { version, format, target: target.name(), wave, files: names.collect(), rules: rules.collect() };
    Ok((files, manifest))
}

fn backend<'a>(format: Format, target: Target, model: &'a CostModel) -> Result<Option<Box<dyn Backend + 'a>>, Error> {
    Ok(Some(match format {
        Format::LlvmPass => Box::new(pass::Pass { target, model }),
        Format::Gisel if Family::of(target) == Family::Ptx => {
            return Err(Error::new("NVPTX has no GlobalISel; use --format llvm-pass or tablegen"));
        }
        Format::Gisel => Box::new(gisel::Gisel::new(target, model)),
        Format::GccMd => Box::new(gcc::Gcc::new(target)?),
        Format::Nir => Box::new(nir::Nir::new()),
        Format::Tablegen | Format::Lit | Format::Smt2 | Format::Json => return Ok(None),
    }))
}

/// What keeps a rule out whole: it is not for this target or format, or it cannot be proven.
fn obstacle(subject: Subject, format: Format, target: Target) -> Option<Fate> {
    let (mut alone, left_out) = (RuleSet::default(), |reason: String| Some(Fate::LeftOut { reason }));
    match subject {
        Subject::Tile(_) if format != Format::Smt2 && !format.is_selection() => {
            return left_out("it describes an instruction, and rewrites nothing".into());
        }
        Subject::Peephole(rule) if rule.target() != target => {
            return left_out(format!("it is for waves of {} on {}", rule.chip.lanes, rule.target()));
        }
        Subject::Peephole(_) if format != Format::Smt2 => {
            return left_out("it rewrites allocated registers, which the format does not see".into());
        }
        Subject::Peephole(rule) => alone.peepholes.push(rule.clone()),
        Subject::Tile(tile) => alone.tiles.push(tile.clone()),
        Subject::Rewrite(rule) => alone.rewrites.push(rule.clone()),
    }
    match (check_rules(&alone, Some(target)).pop().map(|checked| checked.verdict), subject) {
        (None, _) => left_out(format!("{target} has no such instruction")),
        (Some(Verdict::Refuted(counterexample)), _) => Some(Fate::Refuted { reason: counterexample.to_string() }),
        (Some(Verdict::Unknown(reason)), _) => Some(Fate::Unknown { reason }),
        (_, Subject::Rewrite(Rewrite { only: Some(family), .. })) if *family != Family::of(target) => {
            left_out(format!("it pays only on {family}"))
        }
        _ => None,
    }
}

/// A chosen rule, what stops it, and its directed cases.
type Admitted<'r> = (Subject<'r>, Option<Fate>, Result<Vec<Rewrite>, String>);

/// Names and proves the cases of the rules that go on. One that an earlier rule gave already is dropped.
fn combines<'r>(admitted: Vec<Admitted<'r>>, model: &CostModel) -> Vec<Candidate<'r>> {
    let (mut identifiers, mut seen) = (Identifiers::default(), FxHashMap::default());
    let mut name = |rule: Rewrite| {
        let marks = rule.variables.iter().map(|variable| variable.constant).collect_vec();
        let key = (rule.left.clone(), rule.right.clone(), rule.conditions.clone(), marks);
        if let Some(other) = seen.get(&key) {
            return Err(format!("directed by cost, it is the same as `{other}`"));
        }
        seen.insert(key, rule.name.clone());
        Ok((identifiers.fresh(&rule.name), rule))
    };
    let named = admitted.into_iter().map(|(subject, stopped, cases)| {
        let cases = match cases {
            _ if stopped.is_some() => Vec::new(),
            Ok(rules) => rules.into_iter().map(&mut name).collect(),
            Err(reason) => vec![Err(reason)],
        };
        (subject, stopped, cases)
    });
    let proven = named.collect_vec().into_par_iter().map(|(subject, stopped, cases)| {
        let cases = cases.into_iter().map(|case| case.and_then(|(id, rule)| Combine::new(rule, id, model)));
        Candidate { subject, stopped, cases: cases.collect() }
    });
    proven.collect()
}

fn keep_gains(candidates: &mut [Candidate], choice: &Choice, target: Target) -> Result<(), Error> {
    let mut cases = candidates.iter_mut().flat_map(|candidate| &mut candidate.cases).collect_vec();
    for case in &mut cases {
        if let Some(saving) = case.as_ref().ok().map(Combine::saving).filter(|&saving| saving < choice.least_saving) {
            **case = Err(format!("it saves {saving}, under the {} asked for", choice.least_saving));
        }
    }
    cases.retain(|case| case.is_ok());
    if let Some(tools) = choice.tools.as_ref().filter(|_| choice.beats_llc) {
        let rules = cases.iter().filter_map(|case| case.as_ref().ok()).collect_vec();
        let objections = instance::objections(tools, target, &rules)?;
        for (case, objection) in cases.into_iter().zip(objections) {
            objection.into_iter().for_each(|reason| *case = Err(reason));
        }
    }
    Ok(())
}

impl Fate {
    /// From the name and saving, or the obstacle, of each of a rule's cases.
    fn of(cases: impl IntoIterator<Item = Result<(String, u32), String>>) -> Fate {
        let (written, omitted): (Vec<_>, Vec<String>) = cases.into_iter().unique().partition_result();
        let (names, savings): (Vec<String>, Vec<u32>) = written.into_iter().unzip();
        match savings.into_iter().max() {
            Some(saving) => Fate::Written { names, omitted, saving },
            None => Fate::LeftOut { reason: omitted.join("; ") },
        }
    }
}

fn write_combines(candidates: &[Candidate], backend: &dyn Backend) -> (Vec<File>, Vec<Fate>) {
    let express = |case| {
        let rule = Result::as_ref(case).map_err(String::clone)?;
        Ok((rule, backend.express(rule)?))
    };
    let written: Vec<Vec<_>> =
        candidates.par_iter().map(|candidate| candidate.cases.iter().map(express).collect()).collect();
    let fates = written
        .iter()
        .map(|cases| Fate::of(cases.iter().cloned().map_ok(|(rule, _)| (rule.id.clone(), rule.saving()))))
        .collect();
    (backend.files(&written.into_iter().flatten().flatten().collect_vec()), fates)
}

/// The formats that hold rules as they are written.
fn write_rules(candidates: &[Candidate], format: Format, target: Target, model: &CostModel) -> (Vec<File>, Vec<Fate>) {
    let (mut identifiers, mut files, mut values) = (Identifiers::default(), Vec::new(), Vec::new());
    let write = |Candidate { subject, stopped, cases }: &Candidate| {
        if stopped.is_some() || (!cases.is_empty() && cases.iter().all(Result::is_err)) {
            return Fate::of(cases.iter().filter_map(|case| case.as_ref().err().cloned().map(Err)));
        }
        let saving = cases.iter().flatten().map(Combine::saving).max().unwrap_or(0);
        if let (Format::Json, Subject::Rewrite(rule)) = (format, subject) {
            values.push(json::rule(rule, model));
            return Fate::of([Ok((rule.name.clone(), saving))]);
        }
        let id = identifiers.fresh(subject.name());
        Fate::of([smt2::files(*subject, &id, target).map(|scripts| files.extend(scripts)).map(|()| (id, saving))])
    };
    let fates = candidates.iter().map(write).collect();
    (if format == Format::Json { json::files(values, target) } else { files }, fates)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Source;

    /// The rule with these sides and clauses.
    pub fn rewrite(text: &str) -> Rewrite {
        let mut rules = RuleSet::default();
        rules.add_source(&Source::new("test.rules", &format!("(lanefold-rules 1) (rule test {text})"))).unwrap();
        rules.rewrites.remove(0)
    }

    #[test]
    fn the_target_decides_a_rules_direction() {
        let rule = rewrite("(uadd-sat ?a ?b) (select (carry ?a ?b false) -1 (add ?a ?b))");
        for (chip, left) in [("gfx900", &rule.right), ("sm_90", &rule.left)] {
            let model = CostModel::new(Target::new(chip, None).unwrap()).unwrap();
            assert_eq!(combine::directed(&rule, &model, Needs::default()).unwrap()[0].left, *left, "{chip}");
        }
    }
}
