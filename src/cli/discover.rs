//! `lanefold discover`.

use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};

use super::{Status, output, protect};
use crate::cache::Cache;
use crate::discover::{Journal, RULE_FILE_MARK, Shard, Workload, discover};
use crate::error::Error;
use crate::optimize::remember_as_passed;

const EXAMPLES: &str = "\
Examples:
  lanefold discover benches/workloads/gcn.toml --out found
  lanefold opt field.ll --target gfx900 --rules found
  lanefold discover big.toml --out shards --shard 3/16";

/// Find and prove rules that no one wrote
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// What to look for, as TOML
    workload: PathBuf,
    /// The folder for the rules, and for the journal that a stopped run goes on from
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// Do only part K of N, from 1; `rules merge` joins the parts
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let workload = Workload::read(&arguments.workload)?;
    let journal = open_journal(&workload, &arguments.out, arguments.shard)?;
    finish(&workload, journal, &arguments.out)
}

/// Does what `journal` lacks, and writes the rules unless this is a shard.
pub(super) fn finish(workload: &Workload, journal: Journal, folder: &Path) -> Result<Status, Error> {
    if journal.inherited > 0 {
        output::note(format!("going on from {} stored results", journal.inherited));
    }
    let cache = Cache::from_environment()?;
    let discovery = discover(workload, &journal)?;
    let path = rule_file(workload, folder);
    let summary = if journal.is_shard() {
        "this shard is finished; `lanefold rules merge` joins it with the others".to_owned()
    } else {
        output::write(Some(&path), discovery.rule_file(workload))?;
        remember_as_passed(cache.as_ref(), discovery.rewrites());
        format!("{}\n{}: {}", discovery.counts, path.display(), discovery.summary())
    };
    journal.finish()?;
    output::note(summary);
    Ok(Status::Success)
}

/// Fails if the run could end only by replacing someone's own rules.
pub(super) fn open_journal(workload: &Workload, folder: &Path, shard: Option<Shard>) -> Result<Journal, Error> {
    if shard.is_none() {
        protect::foreign(&rule_file(workload, folder), "discover", |text| text.contains(RULE_FILE_MARK))?;
    }
    let style = ProgressStyle::with_template("{msg:12} {wide_bar} {human_pos}/{human_len}, {eta} left");
    Journal::open(workload, folder, shard, ProgressBar::no_length().with_style(style.expect("a valid template")))
}

fn rule_file(workload: &Workload, folder: &Path) -> PathBuf {
    folder.join(format!("{}.rules", workload.name))
}
