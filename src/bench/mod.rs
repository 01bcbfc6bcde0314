//! Measures lanefold against compilers and against parts of itself. `docs/benchmarks.md` has the method.

mod ablation;
mod baseline;
mod c;
mod compare;
mod counts;
mod function;
mod kernels;
mod real;
mod report;
mod results;
mod stages;
mod suite;
mod tools;
mod widths;

use std::path::PathBuf;

use itertools::Itertools;
use rayon::prelude::*;

pub use compare::compare;
pub use counts::Counts;
pub use real::kernels as real_kernels;
pub use report::{COMPANION_PAGES, FILE_NAMES, files, is_own, listing, summary};
pub use results::Results;
pub use stages::stage_times;
pub use suite::{Suite, Workload};
pub use tools::{ToolPaths, Tools};

use crate::error::Error;
use crate::optimize::{OptimizeOptions, Optimizer, Setup};
use crate::target::Target;
use results::{FORMAT_VERSION, Row};
use suite::Unit;

/// What to measure.
pub struct Plan {
    pub workloads: Vec<Workload>,
    /// The wanted kernels of the `real` suite, and the folder of their libraries.
    pub real: Vec<real::Kernel>,
    pub libraries: PathBuf,
    pub targets: Vec<Target>,
    /// Only the functions of these names, or all if there are none.
    pub functions: Vec<String>,
    /// Run the ablations on one in this many functions.
    pub ablation_stride: Option<usize>,
    /// The integer widths at which to time search and proof.
    pub widths: Vec<u32>,
}

impl Plan {
    fn wants(&self, function: &str) -> bool {
        self.functions.is_empty() || self.functions.iter().any(|name| name == function)
    }
}

/// Carries out `plan`, and tells `progress` of each step as it starts.
pub fn run(plan: &Plan, tools: &Tools, progress: impl Fn(String)) -> Result<Results, Error> {
    let mut notes = Vec::new();
    let units = suite::units(plan, tools, &mut notes)?;
    let (mut functions, mut ablations) = (Vec::new(), Vec::new());
    for &target in &plan.targets {
        let (whole, plain): (Vec<&Unit>, Vec<&Unit>) =
            units.iter().filter(|unit| unit.target == target).partition(|unit| unit.workload.is_whole);
        if !plain.is_empty() {
            let count: usize = plain.iter().map(|unit| unit.module.functions.len()).sum();
            progress(format!("{target}: {count} functions"));
        }
        functions.extend(measure(&plain, target, tools, &mut notes)?);
        for unit in whole {
            progress(format!("{target}: {}", unit.workload.source.name));
            functions.extend(kernels::measure(unit, tools, &mut notes)?);
        }
        let is_ablated = !plain.is_empty() && ablation::is_run_on(target, &plan.targets);
        if let Some(stride) = plan.ablation_stride.filter(|_| is_ablated) {
            progress(format!("{target}: ablations"));
            ablations.push(ablation::run(&plain, stride, target, tools)?);
        }
    }
    let real = real::measure(plan, tools, &progress, &mut notes);
    if units.is_empty() && real.is_empty() {
        return Err(Error::new(notes.iter().unique().join("\n  ")));
    }
    if !plan.widths.is_empty() {
        progress(format!("{}: {} widths", widths::TARGET, plan.widths.len()));
    }
    Ok(Results {
        version: FORMAT_VERSION,
        environment: tools.environment(),
        notes: notes.into_iter().unique().collect(),
        functions,
        real,
        ablations,
        widths: widths::measure(&plan.widths)?,
    })
}

/// Optimizes every function, and only then runs the outside tools, which would disturb the times.
fn measure(units: &[&Unit], target: Target, tools: &Tools, notes: &mut Vec<String>) -> Result<Vec<Row>, Error> {
    let setup = Setup::new(target, &OptimizeOptions::default())?;
    let optimizer = Optimizer::new(&setup);
    let optimize_unit = |unit: &&Unit| -> Vec<function::Attempt> {
        let functions = unit.module.functions.par_iter().with_max_len(1);
        functions.map(|function| function::attempt(&optimizer, unit, function, function::Front::Proven)).collect()
    };
    let attempts: Vec<_> = units.par_iter().with_max_len(1).map(optimize_unit).collect();
    let counted =
        units.par_iter().zip(attempts).with_max_len(1).map(|(unit, attempts)| baseline::count(unit, attempts, tools));
    let (rows, failures): (Vec<Vec<Row>>, Vec<Vec<String>>) = counted.unzip();
    notes.extend(failures.concat());
    Ok(rows.concat())
}
