//! `lanefold rules`.

use std::borrow::Cow;
use std::path::PathBuf;

use itertools::Itertools;

use super::arguments::refuse_idle_ptxas;
use super::{Status, discover, output};
use crate::cache::Cache;
use crate::discover::{Reach, Workload, any_derives, by_growth, misses, with_open_constants};
use crate::error::Error;
use crate::optimize::OptimizeOptions;
use crate::progress;
use crate::prove::Verdict;
use crate::rule::{Origin, Peephole, Record, Rewrite, RuleSet};
use crate::target::Target;
use crate::toolchain::{Llvm, Ptxas, Toolchain};
use crate::verify::check_rules;

const EXAMPLES: &str = "\
Examples:
  lanefold rules check
  lanefold rules list rewrites/discovered/ptx.rules";

/// Work with rule files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Prove each rule, or show values where it fails
    #[command(after_help = "Examples:\n  lanefold rules check\n  lanefold rules check my.rules found/")]
    Check {
        /// Rule files, or folders of them [default: the built-in rules]
        paths: Vec<PathBuf>,
    },
    /// Show each rule with its saving and origin
    #[command(after_help = "Examples:\n  lanefold rules list found/ --target gfx900 --llc llc-22")]
    List(Listing),
    /// Say which rewrites of B follow from those of A, by saturation
    #[command(after_help = "Examples:\n  lanefold rules derive rewrites/algebra my.rules")]
    Derive {
        /// A rule file, or a folder of them
        a: PathBuf,
        /// The same
        b: PathBuf,
        /// How many nodes the e-graph of one rule may grow by
        #[arg(long, value_name = "N", default_value_t = 1000)]
        nodes: usize,
    },
    /// Join the shards of a discovery into the rules that one run would give
    #[command(after_help = "Examples:\n  lanefold rules merge big.toml shards/ --out found/")]
    Merge {
        /// The workload that the shards ran
        workload: PathBuf,
        /// The shards' journals, or folders of them
        #[arg(required = true)]
        shards: Vec<PathBuf>,
        /// The folder for the rules
        #[arg(long, short, value_name = "DIR")]
        out: PathBuf,
    },
}

#[derive(clap::Args)]
struct Listing {
    /// Rule files, or folders of them [default: the built-in rules]
    paths: Vec<PathBuf>,
    /// Show only the rewrites whose left side this llc needs more instructions for than lanefold
    #[arg(long, value_name = "PATH", requires = "target")]
    llc: Option<PathBuf>,
    /// The GPU to compare on
    #[arg(long, short, requires = "llc")]
    target: Option<String>,
    /// The ptxas that counts SASS, for an NVIDIA target
    #[arg(long, value_name = "PATH", requires = "llc")]
    ptxas: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    match arguments.action {
        Action::Check { paths } => check(read(&paths)?.as_ref()),
        Action::List(listing) => match listing.llc.as_ref().zip(listing.target.as_ref()) {
            Some((llc, target)) => list_misses(&listing, Llvm::new(llc), Target::new(target, None)?),
            None => list(read(&listing.paths)?.as_ref()),
        },
        Action::Derive { a, b, nodes } => derive(read(&[a])?.as_ref(), read(&[b])?.as_ref(), Reach(nodes)),
        Action::Merge { workload, shards, out } => {
            let workload = Workload::read(&workload)?;
            let mut journal = discover::open_journal(&workload, &out, None)?;
            journal.absorb(&workload, &shards)?;
            discover::finish(&workload, journal, &out)
        }
    }
}

fn read(paths: &[PathBuf]) -> Result<Cow<'static, RuleSet>, Error> {
    if paths.is_empty() {
        return Ok(Cow::Borrowed(RuleSet::built_in()));
    }
    let mut rules = RuleSet::default();
    paths.iter().try_for_each(|path| rules.add_path(path))?;
    Ok(Cow::Owned(rules))
}

fn check(rules: &RuleSet) -> Result<Status, Error> {
    let none = RuleSet::default;
    let rewrites = rules.rewrites.iter().map(|rule| RuleSet { rewrites: vec![rule.clone()], ..none() });
    let tiles = rules.tiles.iter().map(|rule| RuleSet { tiles: vec![rule.clone()], ..none() });
    let peepholes = rules.peepholes.iter().map(|rule| RuleSet { peepholes: vec![rule.clone()], ..none() });
    let fault = |alone: &RuleSet| {
        let rule = check_rules(alone, None).pop()?;
        let (status, text) = match &rule.verdict {
            Verdict::Proven(_) => return None,
            Verdict::Refuted(counterexample) => (Status::Refuted, counterexample.to_string()),
            Verdict::Unknown(reason) => (Status::Incomplete, format!("unknown: {reason}")),
        };
        Some((status, format!("{}: rule `{}`: {}\n", rule.origin, rule.name, text.trim_end())))
    };
    let printer = output::Printer::default();
    let print = |fault: &Option<(Status, String)>| fault.iter().for_each(|(_, text)| printer.print(text));
    let faults = progress::map(&rewrites.chain(tiles).chain(peepholes).collect_vec(), fault, print);
    printer.finish()?;
    output::note(format!("{} of {} rules proven", faults.iter().filter(|fault| fault.is_none()).count(), faults.len()));
    Ok(faults.iter().flatten().map(|&(status, _)| status).max().unwrap_or(Status::Success))
}

/// One line a rule, its fields set apart by tabs.
fn list(rules: &RuleSet) -> Result<Status, Error> {
    let row = |name: &str, place: &Origin, record: &Record, rule: String| {
        let savings = record.savings.iter().map(|(target, count)| format!("{count} on {target}")).join(", ");
        let (savings, origin) = (if savings.is_empty() { "-" } else { &savings }, record.origin.as_deref());
        let seen = record.seen.map_or("-".to_owned(), |times| times.to_string());
        let fields = [name, savings, &place.to_string(), origin.unwrap_or("written"), &rule, &seen];
        fields.map(|field| field.replace(char::is_control, " ")).join("\t") + "\n"
    };
    let rewrites = rules.rewrites.iter().map(|rule| row(&rule.name, &rule.origin, &rule.record, bare(rule)));
    let tiles = rules
        .tiles
        .iter()
        .map(|tile| row(&tile.name, &tile.origin, &Record::default(), format!("a tile for {}", tile.family)));
    let peepholes = rules.peepholes.iter().map(|rule| {
        row(&rule.name, &rule.origin, &rule.record, Peephole { record: Record::default(), ..rule.clone() }.to_string())
    });
    let rows: String = rewrites.chain(tiles).chain(peepholes).collect();
    output::write(None, format!("name\tsaving\tplace\torigin\trule\tseen\n{rows}"))?;
    Ok(Status::Success)
}

fn list_misses(listing: &Listing, llvm: Llvm, target: Target) -> Result<Status, Error> {
    refuse_idle_ptxas(&listing.ptxas, &[target])?;
    let (rules, toolchain) = (read(&listing.paths)?, Toolchain { llvm, ptxas: listing.ptxas.as_ref().map(Ptxas::new) });
    let options = OptimizeOptions {
        rules: listing.paths.clone(),
        cache: Cache::from_environment()?,
        ..OptimizeOptions::default()
    };
    let (misses, tried) = misses(&rules.rewrites, target, &options, &toolchain)?;
    let rows = misses.iter().map(|miss| {
        let (saving, rule) = (miss.llvm - miss.lanefold, bare(miss.rule));
        format!("{saving}\t{}\t{}\t{rule}\t{}\n", miss.llvm, miss.lanefold, miss.times())
    });
    output::write(None, format!("saving\tllc\tlanefold\trule\tseen\n{}", rows.collect::<String>()))?;
    output::note(format!("{} of the {tried} rules that could be tried beat llc", misses.len()));
    Ok(Status::Success)
}

/// The rule without its saving and origin.
fn bare(rule: &Rewrite) -> String {
    Rewrite { record: Record::default(), ..rule.clone() }.to_string()
}

fn derive(premises: &RuleSet, goals: &RuleSet, reach: Reach) -> Result<Status, Error> {
    let opened = premises.rewrites.iter().map(with_open_constants).collect_vec();
    let (as_written, opened) = (by_growth(&premises.rewrites), by_growth(&opened));
    let follows = |goal: &Rewrite| {
        let has_constants = goal.variables.iter().any(|variable| variable.constant);
        any_derives(if has_constants { &opened } else { &as_written }, goal, reach)
    };
    let verdicts: Vec<bool> = progress::map(&goals.rewrites, follows, |_| {});
    let line = |(goal, &follows): (&Rewrite, &bool)| {
        format!("{}\t{}\n", if follows { "follows" } else { "not derived" }, bare(goal))
    };
    output::write(None, goals.rewrites.iter().zip(&verdicts).map(line).collect::<String>())?;
    let count = verdicts.iter().filter(|&&follows| follows).count();
    output::note(format!("{count} of {} rewrites follow", verdicts.len()));
    Ok(if count == verdicts.len() { Status::Success } else { Status::Incomplete })
}
