//! `lanefold opt --emit header`.

use std::path::Path;

use itertools::Itertools;

use super::{Status, output};
use crate::error::Error;
use crate::optimize::OptimizeOptions;
use crate::rewrite::{Header, HeaderEntry, write_header};
use crate::source::Source;
use crate::target::Target;

pub fn run(
    source: &Source,
    targets: &[Target],
    options: &OptimizeOptions,
    out: Option<&Path>,
) -> Result<Status, Error> {
    let Header { text, proven, functions } = write_header(source, targets, options, table)?;
    if proven > 0 {
        output::write(out, text)?;
    }
    output::note(format!("{proven} of {functions} proven for {}", targets.iter().join(", ")));
    Ok(if proven == functions { Status::Success } else { Status::Incomplete })
}

/// Prints the heading of the summary, and returns what prints a function's row.
fn table(names: &[&str]) -> impl Fn(&str, &HeaderEntry) + use<> {
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).clamp(8, 48);
    output::note(format!("{:width$}  instructions  verdict", "function"));
    move |name, entry| match entry {
        Ok(instructions) => output::note(format!("{name:width$}  {:>12}  proven", instructions.iter().join(", "))),
        Err(reason) => output::note(format!("{name:width$}  left out: {reason}")),
    }
}
