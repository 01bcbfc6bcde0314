//! `lanefold opt --emit header`.

use std::path::Path;

use itertools::Itertools;

use super::{Status, output};
use crate::error::Error;
use crate::optimize::{OptimizeOptions, write_header};
use crate::source::Source;
use crate::target::Target;

pub fn run(
    source: &Source,
    targets: &[Target],
    options: &OptimizeOptions,
    out: Option<&Path>,
) -> Result<Status, Error> {
    let header = write_header(source, targets, options)?;
    let proven = header.functions.iter().filter(|(_, result)| result.is_ok()).count();
    if proven > 0 {
        output::write(out, header.text)?;
    }
    let width = header.functions.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).clamp(8, 48);
    output::note(format!("{:width$}  instructions  verdict", "function"));
    for (name, result) in &header.functions {
        output::note(match result {
            Ok(instructions) => format!("{name:width$}  {:>12}  proven", instructions.iter().join(", ")),
            Err(reason) => format!("{name:width$}  left out: {reason}"),
        });
    }
    output::note(format!("{proven} of {} proven for {}", header.functions.len(), targets.iter().join(", ")));
    Ok(if proven == header.functions.len() { Status::Success } else { Status::Incomplete })
}
