//! llc and the tools beside it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use itertools::{Itertools, iproduct};
use serde::{Deserialize, Serialize};

use super::amd::{self, Listing};
use super::{Chip, Costs, Tool};
use crate::error::Error;

/// One way to compile with `llc -O3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mode {
    /// `opt -O2` runs first.
    pub optimized: bool,
    /// GlobalISel, which falls back to SelectionDAG where it must.
    pub global_isel: bool,
}

impl Mode {
    /// The modes that exist for `chip`, the plain one first.
    pub fn all(chip: Chip) -> Vec<Mode> {
        let modes =
            iproduct!([false, true], [false, true]).map(|(optimized, global_isel)| Mode { optimized, global_isel });
        modes.filter(|mode| !(mode.global_isel && chip.is_nvidia())).collect()
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let selector = if self.global_isel { "GlobalISel" } else { "SelectionDAG" };
        write!(f, "{}{selector}", if self.optimized { "opt -O2, " } else { "" })
    }
}

#[derive(Clone, Debug)]
pub struct Llvm {
    pub llc: Tool,
}

impl Llvm {
    pub fn new(llc: impl AsRef<Path>) -> Self {
        Llvm { llc: Tool::new(llc) }
    }

    /// `ir` after `opt -O2`.
    pub fn optimize(&self, ir: &str) -> Result<String, Error> {
        self.llc.sibling("opt").run(["-O2", "-S"], ir)
    }

    /// Assembly, or PTX.
    pub fn compile(&self, ir: &str, chip: Chip, mode: Mode) -> Result<String, Error> {
        let mut flags = chip_flags("-mtriple", chip);
        flags.push("-O3".into());
        if mode.global_isel {
            flags.extend(["-global-isel".into(), "-global-isel-abort=2".into()]);
        }
        if mode.optimized { self.llc.run(flags, &self.optimize(ir)?) } else { self.llc.run(flags, ir) }
    }

    /// Assembles AMD code with llvm-mc, and counts each function.
    pub fn amd_costs(&self, assembly: &str, chip: Chip) -> Result<Costs, Error> {
        Ok(self.assemble(assembly, chip)?.into_iter().map(|(name, listing)| (name, listing.cost())).collect())
    }

    /// llvm-mca's cycles for one pass through each AMD function's counted instructions and nops.
    pub fn cycles(&self, assembly: &str, chip: Chip) -> Result<BTreeMap<String, u32>, Error> {
        let listings = self.assemble(assembly, chip)?;
        let bodies: Vec<String> = listings.values().map(|listing| listing.timed().join("\n")).collect();
        let regions = bodies.iter().filter(|body| !body.is_empty());
        // llvm-mca reads a marker twice if it follows an instruction directly.
        let regions = regions.map(|body| format!("\n; LLVM-MCA-BEGIN\n{body}\n\n; LLVM-MCA-END\n")).join("");
        let mut flags = chip_flags("-mtriple", chip);
        flags.extend(["-iterations=1", "-all-views=false", "-summary-view"].map(String::from));
        let report = if regions.is_empty() { regions } else { self.llc.sibling("llvm-mca").run(flags, &regions)? };
        let mut totals = report.lines().filter_map(|line| line.strip_prefix("Total Cycles:")?.trim().parse().ok());
        let cycles = listings.into_keys().zip(bodies).map(|(name, body)| {
            let cycles = if body.is_empty() { Some(0) } else { totals.next() };
            cycles.ok_or_else(|| Error::new(format!("llvm-mca gave no cycles for {name}"))).map(|cycles| (name, cycles))
        });
        cycles.collect()
    }

    fn assemble(&self, assembly: &str, chip: Chip) -> Result<BTreeMap<String, Listing>, Error> {
        let mut flags = chip_flags("-triple", chip);
        flags.push("-show-encoding".into());
        Ok(amd::listings(&self.llc.sibling("llvm-mc").run(flags, &amd::code_only(assembly))?))
    }
}

fn chip_flags(triple_flag: &str, chip: Chip) -> Vec<String> {
    let (triple, feature) = match chip.is_nvidia() {
        true => ("nvptx64", "ptx90".to_owned()),
        false => ("amdgcn-amd-amdpal", format!("wavefrontsize{}", chip.lanes)),
    };
    vec![format!("{triple_flag}={triple}"), format!("-mcpu={}", chip.name), format!("-mattr=+{feature}")]
}
