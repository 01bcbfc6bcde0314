//! Arguments that several subcommands take.

use crate::error::Error;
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
