//! Savings in PTX.

use super::report::{Listing, Measure, Saving};
use crate::optimize::{Optimizer, Setup, Unproven};
use crate::region::ptx::{Region, Replacement};
use crate::search::Depth;
use crate::target::ptx::{Ptx, module_text};

pub fn saving(
    optimizer: &Optimizer,
    setup: &Setup,
    chip: Ptx,
    region: &Region,
    depth: Depth,
) -> Result<Option<Saving>, Unproven> {
    let Some(improvement) = optimizer.improve_ptx(chip, &region.shape, depth)? else { return Ok(None) };
    let listing = |instructions, lines: Vec<String>| Listing { instructions, code: lines.join(";\n") + ";" };
    Ok(Some(Saving {
        measure: if setup.ptxas.is_some() { Measure::Ptxas } else { Measure::Estimate },
        before: listing(improvement.before, region.before()),
        after: listing(improvement.after, Replacement { region, block: &improvement.block }.lines("%lf")),
        reproducer: module_text(chip, &[region.shape.function(chip, "region", None)]),
    }))
}
