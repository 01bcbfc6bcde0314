//! The driver of `opt` for whole modules of IR and PTX.

use itertools::Itertools;

use super::court::Court;
use super::module::read_module;
use super::sites::{Report, Sites};
use super::{OptimizeOptions, Optimizer, Setup};
use crate::error::Error;
use crate::kernel::{Analysis, Side};
use crate::prove::Proven;
use crate::region::Cutter;
use crate::source::Source;
use crate::target::Target;
use crate::validate::Validator;

/// A module after its regions were replaced.
pub struct Rewritten {
    pub text: Proven<String>,
    pub report: Report,
}

pub fn rewrite(source: &Source, target: Target, options: &OptimizeOptions) -> Result<Rewritten, Error> {
    let program = read_module(source, target, options)?;
    let compiler = super::court::compiler(&program, target, options)?;
    let setup = Setup::for_inlining(target, options)?;
    let optimizer = Optimizer::new(&setup);
    let validator = Validator::hasty(setup.budget());

    let kernels = program.lift(target, Side::Source);
    kernels.iter().for_each(|kernel| tracing::trace!("lifted:\n{kernel}"));
    let cutters = kernels.iter().map(|kernel| Cutter::new(Analysis::new(kernel))).collect_vec();
    let mut sites = Sites::cut(&program, &cutters, options, setup.depth);
    let court = Court::new(compiler, &program, &sites, options)
        .map_err(|error| Error::new(format!("{}: {error}", source.name)))?;
    loop {
        sites.solve(&optimizer);
        let sizes = court.choose(&mut sites);
        match validator.module(&program, &sites.analyses(), sites.write(&sites.plan()), target) {
            Ok(text) => return Ok(Rewritten { text, report: sites.report(sizes) }),
            Err(failures) => sites.retreat(failures).map_err(|error| error.in_file(&source.name))?,
        }
    }
}
