//! Arguments that several subcommands take.

use itertools::Itertools;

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
        let several = |_| Error::new("give one --target; only `opt --emit header` takes several");
        self.resolve_all()?.into_iter().exactly_one().map_err(several)
    }

    /// The targets of a list with commas. There is at least one.
    pub fn resolve_all(&self) -> Result<Vec<Target>, Error> {
        let targets: Vec<Target> = self.target.split(',').map(|name| Target::new(name, self.wave)).try_collect()?;
        Ok(targets.into_iter().unique().collect())
    }
}
