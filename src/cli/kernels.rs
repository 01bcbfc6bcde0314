//! `lanefold opt` on whole modules.

use std::path::Path;

use itertools::Itertools;

use super::{Status, output};
use crate::cache::Cache;
use crate::error::Error;
use crate::optimize::Form;
use crate::optimize::OptimizeOptions;
use crate::rewrite::{FunctionChange, Report, rewrite};
use crate::source::Source;
use crate::target::Target;

/// How many lines are listed for one reason.
const SHOWN_LINES: usize = 12;

pub fn module(source: &Source, target: Target, options: &OptimizeOptions, out: Option<&Path>) -> Result<Status, Error> {
    let rewritten = rewrite(source, target, &OptimizeOptions { cache: Cache::from_environment()?, ..options.clone() })?;
    output::write(out, rewritten.text())?;
    summarize(&rewritten.report, &source.name, target, !options.no_tools);
    Ok(if rewritten.report.doubts.is_empty() { Status::Success } else { Status::Incomplete })
}

fn summarize(report: &Report, file: &str, target: Target, is_judged: bool) {
    let Report { functions, shapes, refusals, doubts } = report;
    let width = name_width(functions.iter().map(|function| &function.name));
    let effect = if is_judged { "  instructions    registers  occupancy" } else { "  saved (model)" };
    output::note(format!("{:width$}  regions  plain  asm{effect}", "function"));
    for function in functions.iter().filter(|function| function.regions > 0) {
        let FunctionChange { name, regions, replaced, saved, sizes } = function;
        let plain = replaced.iter().filter(|&&form| form == Form::Plain).count();
        let effect = match sizes {
            Some([old, new]) => format!(
                "{:5} -> {:<5} {:3} -> {:<3}  {:2} -> {}",
                old.instructions, new.instructions, old.registers, new.registers, old.occupancy, new.occupancy
            ),
            None if is_judged => "no code of its own".to_owned(),
            None => format!("{saved:13}"),
        };
        output::note(format!("{name:width$}  {regions:7}  {plain:5}  {:3}  {effect}", replaced.len() - plain));
    }
    for (reason, lines) in refusals {
        let (shown, more) = lines.split_at(lines.len().min(SHOWN_LINES));
        let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        output::note(format!("{file}:{}{more}: not replaced: {reason}", shown.iter().join(",")));
    }
    doubts.iter().for_each(|doubt| output::note(doubt.clone().in_file(file).to_string()));
    let total = |count: &dyn Fn(&FunctionChange) -> usize| functions.iter().map(count).sum::<usize>();
    let [before, after] = report.instructions();
    let (replaced, regions) = (total(&|function| function.replaced.len()), total(&|function| function.regions));
    let effect = match replaced {
        0 => "the file is unchanged".to_owned(),
        _ if is_judged => format!("{before} -> {after} instructions in all"),
        _ => "no compiler has judged them".to_owned(),
    };
    output::note(format!(
        "{replaced} of {regions} regions ({shapes} shapes) replaced by proven code for {target}; {effect}"
    ));
}

fn name_width<'a>(names: impl Iterator<Item = &'a String>) -> usize {
    names.map(|name| name.chars().count()).max().unwrap_or(0).clamp(8, 48)
}
