//! The driver of `opt` for whole modules of IR and PTX. `header` has that for headers.

mod court;
mod header;
mod sites;

use itertools::Itertools;

pub use court::compiler;
pub use header::{Header, HeaderEntry, write_header};
pub use sites::{FunctionChange, Report};

use crate::error::Error;
use crate::kernel::{Analysis, Side};
use crate::optimize::read_module;
use crate::optimize::{OptimizeOptions, Optimizer, Setup};
use crate::prove::Proven;
use crate::region::Cutter;
use crate::source::Source;
use crate::target::Target;
use crate::validate::Validator;
use court::Court;
use sites::Sites;

/// A module after its regions were replaced.
pub struct Rewritten {
    pub text: Proven<String>,
    pub report: Report,
}

pub fn rewrite(source: &Source, target: Target, options: &OptimizeOptions) -> Result<Rewritten, Error> {
    let program = read_module(source, target, options)?;
    let compiler = compiler(&program, target, options)?;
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
