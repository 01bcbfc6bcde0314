//! The driver of `opt` for whole modules of IR and PTX. `header` has that for headers.

mod court;
mod header;
mod report;
mod sites;
#[cfg(test)]
mod tests;

use itertools::Itertools;

pub use court::compiler;
pub use header::{Header, HeaderEntry, write_header};
pub use report::{FunctionChange, Report, Rewritten};

use crate::cache::Entry;
use crate::error::Error;
use crate::kernel::{Analysis, Side};
use crate::optimize::{OptimizeOptions, Optimizer, Setup, read_module};
use crate::program::Program;
use crate::region::Cutter;
use crate::source::Source;
use crate::target::Target;
use crate::toolchain::Compiler;
use crate::validate::Validator;
use court::{Court, Round};
use sites::Sites;

/// Replaces the Boolean and carry code in a module of LLVM IR or PTX wherever llc and ptxas then give fewer
/// instructions, and proves the new module against the old.
///
/// ```
/// use lanefold::{OptimizeOptions, Source, Target, rewrite};
///
/// let source = Source::new("below.ll", "
///     define void @below(ptr addrspace(1) %out, i128 %a, i128 %b) {
///       %below = icmp ult i128 %a, %b
///       %word = zext i1 %below to i32
///       store i32 %word, ptr addrspace(1) %out
///       ret void
///     }");
/// let rewritten = rewrite(&source, Target::new("gfx1100", None)?, &OptimizeOptions::default())?;
/// let [before, after] = rewritten.functions()[0].sizes().expect("llc has compiled it");
/// assert!(after.instructions < before.instructions);
/// assert!(rewritten.text().contains("store i32"));
/// # Ok::<(), lanefold::Error>(())
/// ```
///
/// # Errors
///
/// If the source or a file that the options name cannot be read, or a tool is missing or cannot compile the source.
pub fn rewrite(source: &Source, target: Target, options: &OptimizeOptions) -> Result<Rewritten, Error> {
    let program = read_module(source, target, options)?;
    rewrite_program(source, &program, target, compiler(&program, target, options)?, options)
}

/// The same for a module that `compiler` is about to build.
pub fn rewrite_for(source: &Source, compiler: Compiler, options: &OptimizeOptions) -> Result<Rewritten, Error> {
    let target = compiler.target;
    rewrite_program(source, &read_module(source, target, options)?, target, Some(compiler), options)
}

fn rewrite_program(
    source: &Source,
    program: &Program,
    target: Target,
    compiler: Option<Compiler>,
    options: &OptimizeOptions,
) -> Result<Rewritten, Error> {
    let setup = Setup::for_inlining(target, options)?;
    let kernels = program.lift(target, Side::Source);
    kernels.iter().for_each(|kernel| tracing::trace!("lifted:\n{kernel}"));
    let cutters = kernels.iter().map(|kernel| Cutter::new(Analysis::new(kernel))).collect_vec();
    let analyses = cutters.iter().map(|cutter| &cutter.analysis).collect_vec();
    let validator = Validator::hasty(setup.budget());
    let validate = |text| validator.module(program, &analyses, text, target);

    let [regions, module] = entries(program, &setup, compiler.as_ref(), options);
    if let Some((text, report)) = module.get::<(Option<String>, Report)>()
        && let Ok(text) = validate(text.unwrap_or_else(|| program.text().to_owned()))
    {
        return Ok(Rewritten::new(source, options, text, report));
    }

    let optimizer = Optimizer::new(&setup);
    let mut sites = Sites::cut(program, &cutters, options, setup.depth);
    let court = Court::new(compiler, program, &sites, options)
        .map_err(|error| Error::new(format!("{}: {error}", source.name)))?;
    sites.solve(&optimizer, regions);
    let mut round = Round::First;
    let (mut text, sizes) = loop {
        let sizes = court.choose(&mut sites, round);
        let mut outcome = validate(sites.write(&sites.plan(), &[]));
        if let Ok(text) = outcome {
            break (text, sizes);
        }
        // Compiling is dear, so the judge is asked again only once all of the plan is proven.
        while let Err(failures) = outcome {
            sites.retreat(failures).map_err(|error| error.in_file(&source.name))?;
            sites.solve(&optimizer, regions);
            outcome = validate(sites.write(&sites.plan(), &[]));
        }
        round = Round::AfterRetreat;
    };
    let mut report = sites.report(sizes.clone());
    if sites.extend()
        && let new_sizes = court.choose(&mut sites, Round::Extended)
        && court::is_better(&new_sizes, &sizes)
        && let Ok(shorter) = validate(sites.write(&sites.plan(), &[]))
    {
        (text, report) = (shorter, sites.report(new_sizes));
    }
    if !court.was_disturbed() {
        module.put(&(Some(&*text).filter(|text| *text != program.text()), &report));
    }
    Ok(Rewritten::new(source, options, text, report))
}

/// Where the cache has the regions that are solved under `setup`, and where it has this module.
fn entries<'c>(
    program: &Program,
    setup: &Setup,
    compiler: Option<&Compiler>,
    options: &'c OptimizeOptions,
) -> [Entry<'c>; 2] {
    // `Debug` shows every field, those that are added later too, and the rules and costs as they were read.
    let root = Entry::root(options.cache.as_ref()).with_found(|| Some(format!("{setup:?}")));
    let choices = format!("{:?}", OptimizeOptions { cache: None, ..options.clone() });
    let tools = || compiler.map(Compiler::identity).transpose().ok();
    [root.with("region"), root.with(("module", program.text(), choices)).with_found(tools)]
}
