//! The `real` suite: kernels from other people's libraries, each counted as a whole module before and after `opt`.

mod build;
mod size;

use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use build::{Kernel, kernels};
pub use size::ModuleSize;

use super::results::milliseconds;
use super::{Plan, Tools};
use crate::error::Error;
use crate::program::Language;
use crate::rewrite::rewrite;
use crate::search::timed;
use crate::target::Target;
use build::Builder;

/// One kernel file on one target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModuleRow {
    pub name: String,
    pub target: String,
    pub before: ModuleSize,
    pub after: ModuleSize,
    pub worse: bool,
    /// Whether `opt` would end with a status other than 0.
    pub incomplete: bool,
    pub lanefold_ms: f64,
    /// From the source to machine code.
    pub compiler_ms: f64,
}

/// The modules of one target, or of all.
#[derive(Debug, Serialize)]
pub struct ModuleTotals<'r> {
    pub target: &'r str,
    pub modules: usize,
    /// Of instructions, in percent, by the geometric mean.
    pub saving: f64,
    pub worse: usize,
    pub incomplete: usize,
    /// lanefold's time over the compilers'.
    pub time: f64,
}

/// Measures the plan's kernels on each target. What cannot be built is left out with a note.
pub fn measure(plan: &Plan, tools: &Tools, progress: impl Fn(String), notes: &mut Vec<String>) -> Vec<ModuleRow> {
    if plan.real.is_empty() {
        return Vec::new();
    }
    let builder = match Builder::new(&plan.libraries, tools) {
        Ok(builder) => builder,
        Err(error) => {
            notes.push(format!("the real kernels are left out: {error}"));
            return Vec::new();
        }
    };
    let row = |(&target, kernel): (&Target, &Kernel)| {
        progress(format!("{target}: {}", kernel.name));
        row(&builder, kernel, target, tools)
            .map_err(|error| format!("{} is left out on {target}: {error}", kernel.name))
    };
    let (rows, failures): (_, Vec<String>) =
        plan.targets.iter().cartesian_product(&plan.real).map(row).partition_result();
    notes.extend(failures);
    rows
}

fn row(builder: &Builder, kernel: &Kernel, target: Target, tools: &Tools) -> Result<ModuleRow, Error> {
    let (mut compiler, mut lanefold) = (Duration::ZERO, Duration::ZERO);
    let source = timed(&mut compiler, || builder.build(kernel, target))?;
    let language = Language::of(&source, target)?;
    let before = timed(&mut compiler, || ModuleSize::of(&source.text, language, target, tools))?;
    // A module that lanefold refuses counts as it stands, and so weighs against the mean.
    let rewritten = timed(&mut lanefold, || rewrite(&source, target, &tools.as_options(target)));
    let rewritten = rewritten.map(|it| (it.text().to_owned(), it.report.doubts.is_empty()));
    let (text, is_complete) = rewritten.unwrap_or_else(|_| (source.text.clone(), false));
    let after = ModuleSize::of(&text, language, target, tools)?;
    Ok(ModuleRow {
        name: kernel.name.clone(),
        target: target.to_string(),
        before,
        after,
        worse: after.is_worse_than(before),
        incomplete: !is_complete,
        lanefold_ms: milliseconds(lanefold),
        compiler_ms: milliseconds(compiler),
    })
}

/// The totals of each target, and then of all if there are several.
pub fn totals(rows: &[ModuleRow]) -> Vec<ModuleTotals<'_>> {
    let targets = rows.iter().map(|row| row.target.as_str()).unique().collect_vec();
    let each = targets.iter().map(|&target| (target, rows.iter().filter(|row| row.target == target).collect_vec()));
    let all = (targets.len() > 1).then(|| ("all targets", rows.iter().collect()));
    each.chain(all).map(|(target, rows)| ModuleTotals::new(target, &rows)).collect()
}

impl<'r> ModuleTotals<'r> {
    fn new(target: &'r str, rows: &[&ModuleRow]) -> Self {
        let sum = |part: fn(&ModuleRow) -> f64| rows.iter().map(|row| part(row)).sum::<f64>();
        let logarithms = sum(|row| (f64::from(row.after.instructions) / f64::from(row.before.instructions)).ln());
        ModuleTotals {
            target,
            modules: rows.len(),
            saving: 100.0 * (1.0 - (logarithms / rows.len() as f64).exp()),
            worse: rows.iter().filter(|row| row.worse).count(),
            incomplete: rows.iter().filter(|row| row.incomplete).count(),
            time: sum(|row| row.lanefold_ms) / sum(|row| row.compiler_ms),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_geometric() {
        let size = |instructions| ModuleSize { instructions, ..ModuleSize::default() };
        let row = |(target, before, after): (&str, u32, u32)| ModuleRow {
            name: String::new(),
            target: target.to_owned(),
            before: size(before),
            after: size(after),
            worse: false,
            incomplete: false,
            lanefold_ms: 3.0,
            compiler_ms: 1.0,
        };
        let rows = [("gfx942", 1000, 1000), ("sm_90", 4, 1)].map(row);
        let figures = totals(&rows).iter().map(|totals| (totals.saving.round(), totals.time)).collect_vec();
        assert_eq!(figures, [(0.0, 3.0), (75.0, 3.0), (50.0, 3.0)]);
    }
}
