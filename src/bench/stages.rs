//! The time of each stage, for the criterion benchmark.

use std::time::Duration;

use crate::error::Error;
use crate::llvm;
use crate::optimize::{OptimizeOptions, Optimizer, Optimum, Setup};
use crate::search::{Times, timed};
use crate::source::Source;
use crate::target::Target;
use crate::verify::specify;

/// Optimizes the function `name` of `source`, and returns each stage's name and time.
pub fn stage_times(source: &Source, name: &str, target: Target) -> Result<Vec<(&'static str, Duration)>, Error> {
    let (mut parse, mut interpret) = (Duration::ZERO, Duration::ZERO);
    let module =
        timed(&mut parse, || llvm::Module::parse(&source.text)).map_err(|error| error.in_file(&source.name))?;
    let function = module.functions.iter().find(|function| function.name == name);
    let function = function.ok_or_else(|| Error::new(format!("no function is called `{name}`")))?;
    let specification = timed(&mut interpret, || specify(&module, function, target)).map_err(Error::new)?;
    let setup = Setup::new(target, &OptimizeOptions::default())?;
    let Optimum { search, proof_time, .. } = Optimizer::new(&setup).optimize(&specification).map_err(Error::new)?;
    let Times { saturate, propose, extract, generate } = search.times;
    Ok(vec![
        ("parse", parse),
        ("interpret", interpret),
        ("saturate", saturate),
        ("propose", propose),
        ("extract", extract),
        ("generate", generate),
        ("prove", proof_time),
    ])
}
