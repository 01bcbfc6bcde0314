//! Compiles a whole module as its user would, and measures each function.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::{Cost, Ptxas, Tool, cubin};
use crate::error::Error;
use crate::source::pattern;
use crate::target::{Machine, Target};

/// The beginnings of the AMD instructions that are not counted. `s_nop` is, as it takes a slot.
const UNCOUNTED: [&str; 7] = ["s_wait", "s_setpc", "s_set_pc", "s_delay_alu", "s_endpgm", "s_code_end", "s_clause"];

/// What the compiler made of one function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Size {
    /// On AMD, without waits and the return. On NVIDIA, SASS without nops.
    pub instructions: u32,
    /// Vector registers.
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
    pub(crate) fn total<'a>(sizes: impl IntoIterator<Item = &'a Size>) -> Size {
        let add = |sum: Size, size: Size| Size {
            instructions: sum.instructions + size.instructions,
            registers: sum.registers.max(size.registers),
            occupancy: sum.occupancy.min(size.occupancy),
            scratch: sum.scratch + size.scratch,
        };
        sizes.into_iter().copied().reduce(add).unwrap_or_default()
    }
}

/// A program that reads IR on its standard input, and prints assembly or PTX.
#[derive(Clone, Debug)]
pub struct BackEnd {
    pub tool: Tool,
    pub flags: Vec<String>,
}

impl BackEnd {
    /// `triple` is for a module that has none for a GPU.
    pub fn llc(llc: impl AsRef<Path>, target: Target, triple: Option<&str>) -> Self {
        let wave = matches!(target.0, Machine::Gcn(_)).then(|| format!("-mattr=+wavefrontsize{}", target.lanes()));
        let flags = ["-O3".to_owned(), format!("-mcpu={target}")].into_iter().chain(wave);
        BackEnd { tool: Tool::new(llc), flags: flags.chain(triple.map(|it| format!("-mtriple={it}"))).collect() }
    }
}

/// The tools that turn one module into machine code.
#[derive(Clone, Debug)]
pub struct Compiler {
    pub target: Target,
    /// For IR.
    pub back_end: Option<BackEnd>,
    /// For NVIDIA.
    pub ptxas: Option<Ptxas>,
    /// What the build gives ptxas besides the architecture and the files, if that is known.
    pub ptxas_flags: Option<Vec<String>>,
}

impl Compiler {
    /// What a function is called in compiled code.
    pub fn symbol(&self, name: &str) -> String {
        if self.back_end.is_some() && self.ptxas.is_some() { crate::target::ptx::symbol(name) } else { name.to_owned() }
    }

    /// The same with ptxas compiling each function by itself, as for linking later, if the build might do that.
    pub fn separately(&self) -> Option<Compiler> {
        let is_open = self.ptxas.is_some() && self.ptxas_flags.is_none();
        is_open.then(|| Compiler { ptxas_flags: Some(vec!["--compile-only".to_owned()]), ..self.clone() })
    }

    /// All that [`sizes`](Self::sizes) depends on besides the module.
    pub fn identity(&self) -> Result<String, Error> {
        let tools = self.back_end.iter().map(|it| &it.tool).chain(self.ptxas.iter().map(|it| &it.ptxas));
        let builds: Vec<String> = tools.map(Tool::identity).try_collect()?;
        Ok(format!("{:?}", (self, builds)))
    }

    pub fn sizes(&self, module: &str) -> Result<Sizes, Error> {
        let code = match &self.back_end {
            Some(BackEnd { tool, flags }) => tool.run(flags, module)?,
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
        let flags = self.ptxas_flags.iter().flatten().map(String::as_str).chain(["--verbose"]).collect_vec();
        let (file, log) = tool.assemble(ptx, self.target.name(), &flags)?;
        let bytes = std::fs::read(&file).map_err(|error| Error::transient(format!("cannot read a cubin: {error}")))?;
        let size = |cubin::Function { name, instructions, registers }| {
            let report = log.split("Function properties for ").find(|it| it.lines().next() == Some(&name));
            let scratch = report.and_then(|it| it.split_once(" bytes stack")?.0.rsplit(' ').next()?.parse().ok());
            // ptxas gives a thread two more than it names.
            let occupancy = self.occupancy(registers.saturating_sub(2), 0);
            (name, Size { instructions, registers, occupancy, scratch: scratch.unwrap_or(0) })
        };
        let functions = cubin::functions(&bytes).ok_or_else(|| Error::new("cannot read the cubins of this ptxas"))?;
        Ok(functions.into_iter().map(size).collect())
    }

    fn occupancy(&self, vectors: u32, scalars: u32) -> u32 {
        match self.target.0 {
            Machine::Gcn(chip) => chip.occupancy(vectors, scalars),
            Machine::Ptx(chip) => chip.occupancy(vectors),
        }
    }
}
