//! Arguments that several subcommands take.

use std::path::PathBuf;

use itertools::Itertools;

use crate::error::Error;
use crate::prove::MOST_BUDGET;
use crate::rule::Family;
use crate::target::Target;

/// Refuses `--ptxas` where there is no PTX.
pub fn refuse_idle_ptxas(ptxas: &Option<PathBuf>, targets: &[Target]) -> Result<(), Error> {
    let has_ptx = targets.iter().any(|&target| Family::of(target) == Family::Ptx);
    refuse_idle("--ptxas", ptxas.is_some() && !has_ptx, "without an NVIDIA target")
}

/// Refuses a flag that `is_idle`: given, but with no effect.
pub fn refuse_idle(flag: &str, is_idle: bool, why: &str) -> Result<(), Error> {
    if is_idle { Err(Error::new(format!("{flag} has no effect {why}; leave it out"))) } else { Ok(()) }
}

#[derive(clap::Args)]
pub struct TargetArguments {
    /// The GPU, by LLVM's name: gfx900, gfx1100, sm_90, ...
    #[arg(long, short)]
    target: String,
    /// Lanes in a wave, on chips that have two sizes [default: as llc]
    #[arg(long, value_name = "32|64")]
    wave: Option<u32>,
}

impl TargetArguments {
    pub fn resolve(&self) -> Result<Target, Error> {
        let several = |_| Error::new("give one --target; only `opt --emit header` takes several");
        self.resolve_all()?.into_iter().exactly_one().map_err(several)
    }

    /// The targets of a list with commas. There is at least one.
    pub fn resolve_all(&self) -> Result<Vec<Target>, Error> {
        let targets: Vec<Target> = self.target.split(',').map(|name| Target::new(name, self.wave)).try_collect()?;
        Ok(targets.into_iter().unique().collect())
    }
}

#[derive(clap::Args)]
pub struct BudgetArguments {
    /// Let the solver do N times its usual work on each proof [default: 1]
    #[arg(long = "budget", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_BUDGET)))]
    pub factor: Option<u32>,
}
