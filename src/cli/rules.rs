//! `lanefold rules`.

use std::borrow::Cow;
use std::path::PathBuf;

use super::{Status, output};
use crate::error::Error;
use crate::prove::Verdict;
use crate::rule::RuleSet;
use crate::verify::check_rules;

const EXAMPLES: &str = "\
Examples:
  lanefold rules check
  lanefold rules check my.rules found/";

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
    Check {
        /// Rule files, or folders of them [default: the built-in rules]
        paths: Vec<PathBuf>,
    },
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    match arguments.action {
        Action::Check { paths } => check(read(&paths)?.as_ref()),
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
    let checked = check_rules(rules, None);
    let (mut status, mut failures) = (Status::Success, Vec::new());
    for rule in &checked {
        let (outcome, text) = match &rule.verdict {
            Verdict::Proven(_) => continue,
            Verdict::Refuted(counterexample) => (Status::Refuted, counterexample.to_string()),
            Verdict::Unknown(reason) => (Status::Incomplete, format!("unknown: {reason}")),
        };
        status = status.max(outcome);
        failures.push(format!("{}: rule `{}`: {}\n", rule.origin, rule.name, text.trim_end()));
    }
    output::write(None, failures.concat())?;
    output::note(format!("{} of {} rules proven", checked.len() - failures.len(), checked.len()));
    Ok(status)
}
