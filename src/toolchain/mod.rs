//! Runs LLVM's and NVIDIA's tools, and counts their code and lanefold's in one way.

mod amd;
mod cubin;
pub mod find;
mod harness;
mod llvm;
mod ptxas;
#[cfg(test)]
mod tests;
mod tool;
mod whole;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rayon::prelude::*;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::source::pattern;
pub use llvm::{Llvm, Mode};
pub use ptxas::Ptxas;
pub use tool::Tool;
pub use whole::{BackEnd, Compiler, Size, Sizes};
#[cfg(test)]
pub use {
    harness::{SPACING, as_kernels},
    ptxas::functions as sass_functions,
};

/// A chip by LLVM's name, and its wave size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip<'a> {
    pub name: &'a str,
    pub lanes: u32,
}

impl Chip<'_> {
    pub fn is_nvidia(self) -> bool {
        self.name.starts_with("sm_")
    }
}

/// The size of one function. The order compares instructions first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cost {
    /// On AMD, without waits, nops and the return, a dual-issue pair counting two. On NVIDIA, SASS.
    pub instructions: u32,
    /// One more than the highest vector register that those instructions name.
    pub registers: u32,
    /// How many scalar registers they name, or on NVIDIA predicates.
    pub scalars: u32,
    /// On AMD, of all the function's code. On NVIDIA, of the counted instructions.
    pub bytes: u32,
}

/// By function name, as the assembly spells it.
pub type Costs = BTreeMap<String, Cost>;

/// How NVIDIA code is counted. On AMD the two are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// As if inlined: see [`Ptxas::inlined_costs`].
    Inlined,
    /// As it stands: see [`Ptxas::whole_costs`].
    Whole,
}

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub llvm: Llvm,
    /// Needed for NVIDIA chips only.
    pub ptxas: Option<Ptxas>,
}

/// LLVM's shortest code for each function.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    pub best: BTreeMap<String, (Cost, Mode)>,
    /// The modes that could not compile the module, and so took no part.
    pub failures: Vec<(Mode, Error)>,
}

impl Toolchain {
    /// Counts a module of assembly or PTX.
    pub fn costs(&self, code: &str, chip: Chip, measure: Measure) -> Result<Costs, Error> {
        if !chip.is_nvidia() {
            return self.llvm.amd_costs(code, chip);
        }
        let missing = || Error::new(format!("code for {chip} is counted after ptxas; give --ptxas", chip = chip.name));
        let ptxas = self.ptxas.as_ref().ok_or_else(missing)?;
        match measure {
            Measure::Inlined => ptxas.inlined_costs(code, chip.name),
            Measure::Whole => ptxas.whole_costs(code, chip.name),
        }
    }

    /// Compiles IR in one mode and counts the result.
    pub fn llvm_costs(&self, ir: &str, chip: Chip, mode: Mode, measure: Measure) -> Result<Costs, Error> {
        let mut ir = if mode.optimized { self.llvm.optimize(ir)? } else { ir.to_owned() };
        if chip.is_nvidia() && measure == Measure::Inlined {
            ir = harness::pin_selected_arguments(&ir);
        }
        self.costs(&self.llvm.compile(&ir, chip, Mode { optimized: false, ..mode })?, chip, measure)
    }

    /// The best of LLVM's modes, function by function. Plain `llc` must succeed.
    pub fn baseline(&self, ir: &str, chip: Chip, measure: Measure) -> Result<Baseline, Error> {
        let compile = |mode| (mode, self.llvm_costs(ir, chip, mode, measure));
        let mut baseline = Baseline::default();
        for (mode, costs) in Mode::all(chip).into_par_iter().map(compile).collect::<Vec<_>>() {
            match costs {
                Err(error) if mode == Mode::default() => return Err(error),
                Err(error) => baseline.failures.push((mode, error)),
                Ok(costs) => costs.into_iter().for_each(|(name, cost)| {
                    let best = baseline.best.entry(name).or_insert((cost, mode));
                    *best = (cost, mode).min(*best);
                }),
            }
        }
        Ok(baseline)
    }
}

impl Cost {
    /// Counts `instructions`, whose register files are named by these letters.
    fn of<'a>(instructions: impl Iterator<Item = &'a str>, vector: &str, scalar: &str) -> Cost {
        static REGISTERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\b([vsRP])(?:(\d+)\b|\[(\d+):(\d+)\])"));
        let (mut cost, mut scalars) = (Cost::default(), std::collections::BTreeSet::new());
        for instruction in instructions {
            cost.instructions += 1;
            for found in REGISTERS.captures_iter(instruction) {
                let number = |group| found.get(2).or(found.get(group))?.as_str().parse::<u16>().ok();
                let Some((first, last)) = number(3).zip(number(4)) else { continue };
                if &found[1] == vector {
                    cost.registers = cost.registers.max(u32::from(last) + 1);
                } else if &found[1] == scalar {
                    scalars.extend(first..=last);
                }
            }
        }
        Cost { scalars: scalars.len() as u32, ..cost }
    }
}
