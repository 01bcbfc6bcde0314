//! Compiles a whole module as its user would, and measures each function.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Cost, Llvm, Ptxas, pattern, ptxas};
use crate::error::Error;
use crate::target::{Machine, Target};

/// The beginnings of the AMD instructions that are not counted. `s_nop` is, as it takes a slot.
const UNCOUNTED: [&str; 7] = ["s_wait", "s_setpc", "s_set_pc", "s_delay_alu", "s_endpgm", "s_code_end", "s_clause"];

/// What the compiler made of one function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub instructions: u32,
    pub registers: u32,
    /// The waves that fit on a SIMD, or the warps on a multiprocessor.
    pub occupancy: u32,
    /// In bytes.
    pub scratch: u32,
}

/// By name in the compiled code. A function that has no code of its own is missing.
pub type Sizes = BTreeMap<String, Size>;

impl Size {
    /// Of several functions together.
    pub fn total<'a>(sizes: impl IntoIterator<Item = &'a Size>) -> Size {
        let add = |sum: Size, size: Size| Size {
            instructions: sum.instructions + size.instructions,
            registers: sum.registers.max(size.registers),
            occupancy: sum.occupancy.min(size.occupancy),
            scratch: sum.scratch + size.scratch,
        };
        sizes.into_iter().copied().reduce(add).unwrap_or_default()
    }
}

/// The tools that turn one module into machine code.
#[derive(Clone, Debug)]
pub struct Compiler {
    pub target: Target,
    /// For IR, with the triple to give it if the module has none for a GPU.
    pub llvm: Option<(Llvm, Option<&'static str>)>,
    /// For NVIDIA.
    pub ptxas: Option<Ptxas>,
    /// Whether ptxas is to compile each function by itself, as for linking later.
    pub is_separate: bool,
}

impl Compiler {
    /// What a function is called in compiled code.
    pub fn symbol(&self, name: &str) -> String {
        if self.llvm.is_some() && self.ptxas.is_some() { crate::target::ptx::symbol(name) } else { name.to_owned() }
    }

    pub fn sizes(&self, module: &str) -> Result<Sizes, Error> {
        let code = match &self.llvm {
            Some((llvm, triple)) => {
                let wave = matches!(self.target.0, Machine::Gcn(_))
                    .then(|| format!("-mattr=+wavefrontsize{}", self.target.lanes()));
                let flags = ["-O3".to_owned(), format!("-mcpu={}", self.target)].into_iter().chain(wave);
                llvm.llc.run(flags.chain(triple.map(|triple| format!("-mtriple={triple}"))), module)?
            }
            None => module.to_owned(),
        };
        match &self.ptxas {
            Some(ptxas) => self.nvidia_sizes(ptxas, &code),
            None => Ok(self.amd_sizes(&code)),
        }
    }

    /// llc puts comments with a function's resources after its code.
    fn amd_sizes(&self, assembly: &str) -> Sizes {
        static INSTRUCTION: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^\s*([a-z]+_[a-z][^\s:=]*(?: [^;\n]*)?)(?:;.*)?$"));
        let code = assembly.split(".amdgpu_metadata").next().unwrap_or_default();
        let sizes = code.split("; -- Begin function ").skip(1).filter_map(|text| {
            let (name, text) = text.split_once('\n')?;
            let lines = INSTRUCTION.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()));
            let counted = lines.filter(|line| !UNCOUNTED.iter().any(|start| line.starts_with(start)));
            let cost = Cost::of(counted.flat_map(|line| line.split("::")), "v", "s");
            let stated = |key: &str| text.split_once(key)?.1.lines().next()?.trim().parse::<u32>().ok();
            let registers = stated("; NumVgprs:").unwrap_or(cost.registers);
            let occupancy = stated("; Occupancy:").unwrap_or_else(|| self.occupancy(registers, cost.scalars));
            Some((
                name.to_owned(),
                Size {
                    instructions: cost.instructions,
                    registers,
                    occupancy,
                    scratch: stated("; ScratchSize:").unwrap_or(0),
                },
            ))
        });
        sizes.collect()
    }

    fn nvidia_sizes(&self, tool: &Ptxas, ptx: &str) -> Result<Sizes, Error> {
        let flags: &[&str] = if self.is_separate { &["--verbose", "--compile-only"] } else { &["--verbose"] };
        let (sass, log) = tool.sass_and_log(ptx, self.target.name(), flags)?;
        let size = |(name, code): (String, Vec<&str>)| {
            let cost = Cost::of(code.into_iter().filter(|line| !line.starts_with("NOP")), "R", "P");
            let report =
                log.split("Function properties for ").find(|it| it.lines().next() == Some(&name)).unwrap_or_default();
            let before = |words: &str| report.split_once(words)?.0.rsplit(' ').next()?.parse::<u32>().ok();
            // ptxas gives a thread two more than it names.
            let registers = before(" registers").unwrap_or(cost.registers + 2);
            let occupancy = self.occupancy(registers.saturating_sub(2), 0);
            (
                name,
                Size {
                    instructions: cost.instructions,
                    registers,
                    occupancy,
                    scratch: before(" bytes stack").unwrap_or(0),
                },
            )
        };
        Ok(ptxas::functions(&sass).map(size).collect())
    }

    fn occupancy(&self, vectors: u32, scalars: u32) -> u32 {
        match self.target.0 {
            Machine::Gcn(chip) => chip.occupancy(vectors, scalars),
            Machine::Ptx(chip) => chip.occupancy(vectors),
        }
    }
}
