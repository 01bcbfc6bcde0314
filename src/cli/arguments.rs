//! Arguments that several subcommands take.

use crate::error::Error;
use crate::prove::MOST_BUDGET;
use crate::target::Target;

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
        Target::new(&self.target, self.wave)
    }
}

#[derive(clap::Args)]
pub struct BudgetArguments {
    /// Let the solver do N times its usual work on each proof [default: 1]
    #[arg(long = "budget", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_BUDGET)))]
    pub factor: Option<u32>,
}
