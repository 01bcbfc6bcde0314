//! Counts a whole module in its machine code. This shares nothing with the count by which `opt` chooses.

use std::ffi::OsStr;

use regex::Regex;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::bench::Tools;
use crate::bench::tools::needed;
use crate::error::Error;
use crate::program::Language;
use crate::rule::Family;
use crate::target::Target;
use crate::toolchain::Tool;

/// The beginnings of the AMD instructions that are not counted. `s_nop` takes time, and is.
const OVERHEAD: [&str; 6] = ["s_wait", "s_setpc", "s_delay_alu", "s_endpgm", "s_code_end", "s_clause"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModuleSize {
    pub instructions: u32,
    /// The most vector registers of any function.
    pub registers: u32,
    /// The least of any kernel: waves on a SIMD, or warps on a multiprocessor.
    pub occupancy: u32,
    /// Bytes for each lane, summed over the functions.
    pub scratch: u32,
}

impl ModuleSize {
    /// Compiles IR, under its own triple, or PTX.
    pub fn of(module: &str, language: Language, target: Target, tools: &Tools) -> Result<Self, Error> {
        let code = match language {
            Language::Ir => needed(&tools.llc_path, "llc")?.run(["-O3", &format!("-mcpu={target}")], module)?,
            _ => module.to_owned(),
        };
        match Family::of(target) {
            Family::Gcn => Ok(Self::of_gcn(&code)),
            Family::Ptx => Self::of_ptx(&code, target, &needed(&tools.ptxas_path, "ptxas")?),
        }
    }

    /// More instructions, more scratch memory, or less occupancy for a saving of under 15%.
    pub fn is_worse_than(self, before: Self) -> bool {
        let loses_occupancy = self.occupancy < before.occupancy && 100 * self.instructions > 85 * before.instructions;
        self.instructions > before.instructions || self.scratch > before.scratch || loses_occupancy
    }

    fn of_gcn(assembly: &str) -> Self {
        let code = assembly.split(".amdgpu_metadata").next().unwrap_or_default();
        let lines = found(r"(?m)^\s*([a-z]+_[a-z][^\s:=]*(?: [^;\n]*)?)(?:;.*)?$", code);
        let counted = lines.iter().filter(|line| !OVERHEAD.iter().any(|start| line.starts_with(start)));
        ModuleSize {
            instructions: counted.map(|line| line.split("::").count() as u32).sum(),
            registers: numbers(r"; NumVgprs: (\d+)", assembly).max().unwrap_or(0),
            occupancy: numbers(r"; Occupancy: (\d+)", assembly).min().unwrap_or(0),
            scratch: numbers(r"; ScratchSize: (\d+)", assembly).sum(),
        }
    }

    fn of_ptx(ptx: &str, target: Target, ptxas: &Tool) -> Result<Self, Error> {
        let failed = |error| Error::new(format!("cannot write a temporary file for ptxas: {error}"));
        let folder = TempDir::new().map_err(failed)?;
        let [source, cubin] = ["module.ptx", "module.cubin"].map(|name| folder.path().join(name));
        std::fs::write(&source, ptx).map_err(failed)?;
        let flags = ["-v", "-arch", target.name(), "-o"].map(OsStr::new);
        let log = ptxas.streams(flags.into_iter().chain([cubin.as_os_str(), source.as_os_str()]), "")?.concat();
        let sass = ptxas.sibling("nvdisasm").run([OsStr::new("-c"), cubin.as_os_str()], "")?;
        let registers = numbers(r"Used (\d+) registers", &log).max().unwrap_or(0);
        Ok(ModuleSize {
            instructions: found(r"(?m)^\s+/\*\w+\*/\s+(.*);", &sass).iter().filter(|it| !it.contains("NOP")).count()
                as u32,
            registers,
            // Each of four files has 512 registers a lane, which go to warps in blocks of eight.
            occupancy: (4 * (512 / registers.max(1).next_multiple_of(8))).min(64),
            scratch: numbers(r"(\d+) bytes stack", &log).sum(),
        })
    }
}

/// The one group of each match.
fn found<'t>(pattern: &str, text: &'t str) -> Vec<&'t str> {
    Regex::new(pattern).expect("a valid pattern").captures_iter(text).map(|found| found.extract::<1>().1[0]).collect()
}

fn numbers(pattern: &str, text: &str) -> impl Iterator<Item = u32> {
    found(pattern, text).into_iter().filter_map(|digits| digits.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nops_and_both_halves_of_a_pair_count_but_waits_do_not() {
        let assembly = "my_kernel:\n\ts_waitcnt vmcnt(0)\n\ts_nop 1\n\tv_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, 0 ; x\n\
                        \ts_endpgm\n; NumVgprs: 2\n; ScratchSize: 8\n; Occupancy: 16\n.amdgpu_metadata\nsome_key x\n";
        let size = ModuleSize::of_gcn(assembly);
        assert_eq!(size, ModuleSize { instructions: 3, registers: 2, occupancy: 16, scratch: 8 });
    }

    #[test]
    fn occupancy_may_be_lost_only_for_a_large_saving() {
        let size = |instructions, occupancy, scratch| ModuleSize { instructions, registers: 0, occupancy, scratch };
        let after = [size(100, 8, 0), size(85, 7, 0), size(86, 7, 0), size(101, 9, 0), size(50, 8, 4)];
        assert_eq!(after.map(|after| after.is_worse_than(size(100, 8, 0))), [false, false, true, true, true]);
    }
}
