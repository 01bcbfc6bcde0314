//! `lanefold export`.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::arguments::{TargetArguments, refuse_idle_ptxas};
use super::{Status, output, protect};
use crate::error::Error;
use crate::export::{Choice, Fate, File, Format, export};
use crate::rule::RuleSet;
use crate::toolchain::{Llvm, Ptxas, Toolchain};

const MANIFEST: &str = "manifest.json";

const EXAMPLES: &str = "\
Examples:
  lanefold export --format llvm-pass --target sm_90 --out plugin
  lanefold export --format tablegen --target gfx1100 --out patch --beats-llc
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
    /// The llc that --beats-llc tries
    #[arg(long, value_name = "PATH", default_value = "llc-22", requires = "beats_llc")]
    llc: PathBuf,
    /// The ptxas that --beats-llc counts NVIDIA code with [default: ptxas]
    #[arg(long, value_name = "PATH", requires = "beats_llc")]
    ptxas: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let Arguments { format, target, out, rules: paths, name, file, min_saving, beats_llc, llc, ptxas } = arguments;
    let (target, mut rules) = (target.resolve()?, RuleSet::default());
    refuse_idle_ptxas(&ptxas, &[target])?;
    let earlier = earlier_files(&out)?;
    paths.iter().try_for_each(|path| rules.add_path(path))?;
    rules.extend(RuleSet::built_in());
    let ptxas = ptxas.unwrap_or_else(|| "ptxas".into());
    let rival = beats_llc.then(|| Toolchain { llvm: Llvm::new(llc), ptxas: Some(Ptxas::new(ptxas)) });
    let choice = Choice { names: name, files: file, least_saving: min_saving, rival };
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
