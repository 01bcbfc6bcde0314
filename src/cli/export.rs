//! `lanefold export`.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::arguments::{TargetArguments, refuse_idle_ptxas};
use super::{Status, output, protect};
use crate::error::Error;
use crate::export::{Choice, Fate, File, Format, export};
use crate::rule::{Family, RuleSet};
use crate::target::Target;
use crate::toolchain::{Llvm, Ptxas, Tool, Toolchain, find};

const MANIFEST: &str = "manifest.json";

const EXAMPLES: &str = "\
Examples:
  lanefold export --format llvm-pass --target sm_90 --out plugin
  lanefold export --format tablegen --target gfx1100 --out patch
  lanefold export --format lit --target gfx1100 --out tests --rules my.rules --file my.rules";

/// Prove rules again, and write them in a form that a compiler takes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// What to write
    #[arg(long, short)]
    format: Format,
    #[command(flatten)]
    target: TargetArguments,
    /// The folder for the files and their manifest; an earlier export there is replaced
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// More rule files, or folders of them, besides the built-in ones
    #[arg(long, value_name = "PATH")]
    rules: Vec<PathBuf>,
    /// Only rules with one of these names, where * stands for any text
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    name: Vec<String>,
    /// Only rules from this file or folder, such as carry.rules or algebra; may be repeated
    #[arg(long)]
    file: Vec<String>,
    /// Only rules that save at least this many instructions
    #[arg(long, value_name = "N", default_value_t = 0)]
    min_saving: u32,
    /// Only rules that llc misses in all of its modes
    #[arg(long)]
    beats_llc: bool,
    /// The stock llc that rules are tried on [default: llc-22, or another on PATH]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// The ptxas that counts its NVIDIA code [default: ptxas]
    #[arg(long, value_name = "PATH")]
    ptxas: Option<PathBuf>,
    /// For tablegen and lit: only patterns whose tests pass on this llc, which was built with them
    #[arg(long, value_name = "PATH")]
    patched_llc: Option<PathBuf>,
    /// For tablegen and lit: run no llc, and write every pattern that is estimated to save something
    #[arg(long, conflicts_with_all = ["beats_llc", "llc", "ptxas", "patched_llc"])]
    no_tools: bool,
}

impl Arguments {
    /// The stock compiler, if the export tries rules on it.
    fn tools(&self, target: Target) -> Result<Option<Toolchain>, Error> {
        refuse_idle_ptxas(&self.ptxas, &[target])?;
        if !self.format.is_selection() && (self.patched_llc.is_some() || self.no_tools) {
            return Err(Error::new("--patched-llc and --no-tools are for the formats tablegen and lit"));
        }
        if !self.format.is_selection() && !self.beats_llc && (self.llc.is_some() || self.ptxas.is_some()) {
            return Err(Error::new("this format uses --llc and --ptxas only with --beats-llc"));
        }
        if self.no_tools || !(self.format.is_selection() || self.beats_llc) {
            return Ok(None);
        }
        let ptxas = (Family::of(target) == Family::Ptx).then(|| find::ptxas(self.ptxas.as_deref())).transpose()?;
        Ok(Some(Toolchain { llvm: Llvm::new(find::llc(self.llc.as_deref())?), ptxas: ptxas.map(Ptxas::new) }))
    }
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let (target, mut rules) = (arguments.target.resolve()?, RuleSet::default());
    let tools = arguments.tools(target)?;
    let Arguments { format, out, rules: paths, name, file, min_saving, beats_llc, patched_llc, .. } = arguments;
    let earlier = earlier_files(&out)?;
    paths.iter().try_for_each(|path| rules.add_path(path))?;
    rules.extend(RuleSet::built_in());
    let patched = patched_llc.map(Tool::new);
    let choice = Choice { names: name, files: file, least_saving: min_saving, tools, beats_llc, patched };
    let (files, manifest) = export(&rules, &choice, format, target)?;
    replace(&out, &earlier, &files, &(serde_json::to_string_pretty(&manifest).map_err(Error::new)? + "\n"))?;

    let (mut status, mut written) = (Status::Success, 0);
    for rule in &manifest.rules {
        written += usize::from(matches!(rule.fate, Fate::Written { .. }));
        let (outcome, text) = match &rule.fate {
            Fate::Refuted { reason } => (Status::Refuted, reason.trim_end().to_owned()),
            Fate::Unknown { reason } => (Status::Incomplete, format!("unknown: {reason}")),
            Fate::Written { .. } | Fate::LeftOut { .. } => continue,
        };
        status = status.max(outcome);
        output::note(format!("{}: rule `{}`: {text}", rule.origin, rule.name));
    }
    let (chosen, path) = (manifest.rules.len(), out.join(MANIFEST));
    output::note(format!("{written} of {chosen} rules written; {} accounts for each", path.display()));
    Ok(if written == 0 { status.max(Status::Incomplete) } else { status })
}

/// The files that the manifest in `folder` lists, if there is one.
fn earlier_files(folder: &Path) -> Result<Vec<String>, Error> {
    let path = folder.join(MANIFEST);
    let Ok(bytes) = fs::read(&path) else { return Ok(Vec::new()) };
    let foreign = |_| Error::new(format!("{} is not the manifest of an export; choose another --out", path.display()));
    let is_plain = |name: &String| Path::new(name).file_name().is_some_and(|last| last == name.as_str());
    Ok(serde_json::from_slice::<Earlier>(&bytes).map_err(foreign)?.files.into_iter().filter(is_plain).collect())
}

/// Writes the export, and removes what the `earlier` one had and this one lacks, such as the test
/// of a rule that is no longer proven.
fn replace(folder: &Path, earlier: &[String], files: &[File], manifest: &str) -> Result<(), Error> {
    for file in files.iter().filter(|file| !earlier.contains(&file.name)) {
        protect::foreign(&folder.join(&file.name), "export", |text| text == file.text)?;
    }
    fs::create_dir_all(folder)
        .map_err(|error| Error::new(format!("cannot create {}: {}", folder.display(), error.kind())))?;
    let stale = earlier.iter().filter(|name| files.iter().all(|file| file.name != **name));
    let texts = files.iter().map(|file| (&*file.name, &*file.text)).chain([(MANIFEST, manifest)]);
    let texts = texts.map(|(name, text)| (folder.join(name), text.as_bytes())).collect_vec();
    output::write_set(&texts, &stale.map(|name| folder.join(name)).collect_vec())
}

/// As much of a manifest as shows that lanefold wrote it.
#[derive(serde::Deserialize)]
struct Earlier {
    #[serde(rename = "format")]
    _format: Format,
    files: Vec<String>,
}
