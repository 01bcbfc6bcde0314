//! Parsed input in any of the three languages.

mod language;

pub use language::Language;

use crate::error::{Error, LineError};
use crate::kernel::{Kernel, Side};
use crate::llvm;
use crate::source::Source;
use crate::target::{Machine, Target, gcn, ptx};

pub enum Program {
    Ir(llvm::Module),
    Gcn(gcn::Module),
    Ptx(ptx::Module),
}

/// One function of a program.
#[derive(Clone, Copy)]
pub enum Routine<'a> {
    Ir(&'a llvm::Module, &'a llvm::Function),
    Gcn(&'a gcn::Function),
    Ptx(&'a ptx::Function),
}

impl Program {
    /// Reads IR or the target's assembly, and refuses what was made for another kind of chip.
    pub fn read(source: &Source, target: Target) -> Result<Self, Error> {
        let program = match Language::of(source, target)? {
            Language::Ir => Self::ir(&source.text, target),
            Language::Gcn | Language::Ptx => Self::assembly(&source.text, target),
        };
        program.map_err(|error| error.in_file(&source.name))
    }

    /// The same, but IR in which only some functions are for another chip or wave size is taken.
    pub fn read_mixed(source: &Source, target: Target) -> Result<Self, Error> {
        Self::read(source, target).or_else(|error| match llvm::Module::parse(&source.text) {
            Ok(module)
                if Language::of(source, target) == Ok(Language::Ir)
                    && module.check_vendor(target).is_ok()
                    && module.functions.iter().any(|function| function.check_target(target).is_ok()) =>
            {
                Ok(Program::Ir(module))
            }
            _ => Err(error),
        })
    }

    /// Reads what is to be held to `self`, whose functions' names start functions there too.
    pub fn read_counterpart(&self, source: &Source, target: Target) -> Result<Self, Error> {
        match (self, target.0, Language::of(source, target)?) {
            (Program::Ir(module), Machine::Gcn(chip), Language::Gcn) => {
                let names: Vec<&str> = module.functions.iter().map(|function| &*function.name).collect();
                let module = gcn::Module::parse_with_entries(&source.text, chip, &names);
                module.map(Program::Gcn).map_err(|error| error.in_file(&source.name))
            }
            _ => Self::read_mixed(source, target),
        }
    }

    fn ir(text: &str, target: Target) -> Result<Self, LineError> {
        let module = llvm::Module::parse(text)?;
        module.check_target(target).map(|()| Program::Ir(module))
    }

    pub fn assembly(text: &str, target: Target) -> Result<Self, LineError> {
        match target.0 {
            Machine::Gcn(chip) => gcn::Module::parse(text, chip).map(Program::Gcn),
            Machine::Ptx(chip) => ptx::Module::parse(text, chip).map(Program::Ptx),
        }
    }

    pub fn routines(&self) -> Vec<Routine<'_>> {
        match self {
            Program::Ir(module) => module.functions.iter().map(|function| Routine::Ir(module, function)).collect(),
            Program::Gcn(module) => module.functions.iter().map(Routine::Gcn).collect(),
            Program::Ptx(module) => module.functions.iter().map(Routine::Ptx).collect(),
        }
    }

    /// Reads a text in the same language.
    pub fn parse_alike(&self, text: &str, target: Target) -> Result<Self, LineError> {
        if matches!(self, Program::Ir(_)) { Self::ir(text, target) } else { Self::assembly(text, target) }
    }

    /// Empty for AMD assembly, which is never written back.
    pub fn text(&self) -> &str {
        match self {
            Program::Ir(module) => &module.text,
            Program::Ptx(module) => &module.text,
            Program::Gcn(_) => "",
        }
    }

    /// What it says outside the bodies of its functions.
    pub fn frame(&self) -> Vec<String> {
        match self {
            Program::Ir(module) => module.frame.clone(),
            Program::Ptx(module) => module.frame(),
            Program::Gcn(_) => Vec::new(),
        }
    }

    /// A kernel for each function.
    pub fn lift(&self, target: Target, side: Side) -> Vec<Kernel> {
        match (self, target.0) {
            (Program::Ir(module), _) => module.lift(target, side),
            (Program::Gcn(module), _) => module.functions.iter().map(gcn::Function::lift).collect(),
            (Program::Ptx(module), Machine::Ptx(chip)) => module.lift(chip, side),
            (Program::Ptx(_), Machine::Gcn(_)) => unreachable!("PTX is read for NVIDIA targets only"),
        }
    }

    /// What a compiler calls the function `name` in this language.
    pub fn symbol(&self, name: &str) -> String {
        if matches!(self, Program::Ptx(_)) { ptx::symbol(name) } else { name.to_owned() }
    }
}

impl<'a> Routine<'a> {
    pub fn line(&self) -> u32 {
        match self {
            Routine::Ir(_, function) => function.line,
            Routine::Gcn(function) => function.line,
            Routine::Ptx(function) => function.line,
        }
    }

    /// The text that its module's frame lacks.
    pub fn text(&self) -> Option<&'a str> {
        match self {
            Routine::Ir(module, function) => Some(&module.text[function.span.clone()]),
            Routine::Ptx(function) => Some(&function.source[function.body.clone()]),
            Routine::Gcn(_) => None,
        }
    }

    /// The names in its calls.
    pub fn callees(&self) -> Vec<&'a str> {
        match self {
            Routine::Ir(_, function) => function.instructions().filter_map(|each| each.callee.as_deref()).collect(),
            Routine::Ptx(function) => {
                let calls =
                    function.statements.iter().flat_map(|it| &it.instruction).filter(|it| it.mnemonic() == "call");
                let name = |leaf: &'a ptx::Operand| {
                    if let ptx::Operand::Symbol(name) = leaf { Some(name.as_str()) } else { None }
                };
                calls.flat_map(ptx::Instruction::leaves).filter_map(name).collect()
            }
            Routine::Gcn(_) => Vec::new(),
        }
    }

    /// Refuses IR that was compiled for another chip or wave size.
    pub fn check_target(&self, target: Target) -> Result<(), LineError> {
        if let Routine::Ir(_, function) = self { function.check_target(target) } else { Ok(()) }
    }

    pub fn name(&self) -> Option<&'a str> {
        match self {
            Routine::Ir(_, function) => Some(&function.name),
            Routine::Gcn(function) => function.name.as_deref(),
            Routine::Ptx(function) => Some(&function.name),
        }
    }
}
