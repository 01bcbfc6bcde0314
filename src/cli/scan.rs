//! `lanefold scan`.

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use itertools::Itertools;
use same_file::Handle;

use super::arguments::{TargetArguments, refuse_idle, refuse_idle_ptxas};
use super::{Status, output, protect};
use crate::cache::Cache;
use crate::error::Error;
use crate::input;
use crate::optimize::OptimizeOptions;
use crate::program::{Language, Program};
use crate::scan::{Scan, scan};
use crate::source::Source;
use crate::target::Target;

const EXAMPLES: &str = "\
Examples:
  lanefold scan kernels.ll --target gfx1100
  lanefold scan *.ptx --target sm_90 --html report.html
  lanefold scan kernels.s --target gfx900 --json";

/// Rank the missed optimizations in whole files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// LLVM IR, or the target's assembly; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    target: TargetArguments,
    /// Scan only the functions of this name
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Compare regions of IR with the best that this llc makes of them [default: found on PATH]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Count NVIDIA code in the SASS that this ptxas makes of it [default: found on PATH]
    #[arg(long, value_name = "PATH")]
    ptxas: Option<PathBuf>,
    /// Go by lanefold's estimates, without llc and ptxas
    #[arg(long, conflicts_with_all = ["llc", "ptxas"])]
    no_tools: bool,
    /// More rules: a file or a folder; may be repeated
    #[arg(long, value_name = "DIR")]
    rules: Vec<PathBuf>,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Write one self-contained page instead of text
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let Arguments { files, target, function, llc, ptxas, no_tools, rules, json, html } = arguments;
    if json && html.as_ref().is_some_and(|path| path.as_os_str() == "-") {
        return Err(Error::new("--json and --html - would both write to standard output"));
    }
    let target = target.resolve()?;
    refuse_idle_ptxas(&ptxas, &[target])?;
    protect::inputs(html.as_deref(), files.iter().chain(&rules))?;
    if let Some(page) = html.as_ref().filter(|page| !output::is_stream(page, Handle::stdout())) {
        protect::foreign(page, "scan", |text| text.contains("<title>lanefold scan for "))?;
    }
    let (sources, status) = readable(&files, target, llc.as_deref())?;
    let has_ir = sources.iter().any(|source| Language::of(source, target) == Ok(Language::Ir));
    refuse_idle("--llc", llc.is_some() && !has_ir, "on assembly")?;
    let cache = if rules.is_empty() { None } else { Cache::from_environment()? };
    let options = OptimizeOptions { function, llc, ptxas, no_tools, rules, cache, ..Default::default() };
    let progress = ProgressBar::new(0);
    let found = scan(&sources, target, &options, &progress);
    progress.finish_and_clear();
    let found = found?;
    if let Some(path) = &html {
        output::write(Some(path), found.html()?)?;
    }
    if json {
        output::json(&found)?;
    } else if html.is_none() {
        output::write(None, found.to_string())?;
    }
    summarize(&found);
    Ok(status.max(if found.unknown.is_empty() { Status::Success } else { Status::Incomplete }))
}

/// The programs that can be read. Each of the others is reported, and gives the status of bad input.
fn readable(files: &[PathBuf], target: Target, llc: Option<&Path>) -> Result<(Vec<Source>, Status), Error> {
    let sources = files.iter().unique().map(|file| input::read_all(file, target, llc)).flatten_ok();
    let parsed = sources.map(|source| source.and_then(|source| Program::read(&source, target).map(|_| source)));
    let (sources, mut errors): (Vec<Source>, Vec<Error>) = parsed.partition_result();
    let fatal = errors.pop_if(|_| sources.is_empty());
    errors.iter().for_each(|error| output::note(format!("error: {error}")));
    fatal.map_or(Ok((sources, if errors.is_empty() { Status::Success } else { Status::BadInput })), Err)
}

fn summarize(Scan { regions, shapes, saving, findings, unknown, .. }: &Scan) {
    unknown.iter().for_each(|shape| output::note(format!("unknown: {}: {}", shape.sites[0], shape.reason)));
    let findings = findings.len();
    output::note(format!("regions: {regions}, shapes: {shapes}, findings: {findings}, instructions to save: {saving}"));
}
