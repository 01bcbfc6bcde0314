//! AMD GCN, CDNA and RDNA: chips, instructions, their meaning over a wave, and llc's conventions.

mod block;
mod chip;
mod constant;
mod convention;
mod dual;
mod encoding;
mod hazard;
mod indexed;
mod instruction;
mod lanes;
mod lift;
mod memory_wait;
mod module;
mod operand;
mod parse;
mod print;
mod register;
mod run;
#[cfg(test)]
pub mod samples;
mod spelling;
mod table;
#[cfg(test)]
mod tests;
mod wave;

pub use block::Edges;
pub use chip::Gcn;
pub use constant::is_inline_constant;
pub use hazard::{Entry, insert_waits};
pub use indexed::{Array, MAX_INDEXED};
pub use instruction::Instruction;
pub use lanes::{LaneView, rejoin};
pub use memory_wait::MemoryWaits;
pub use module::{Action, Exit, Function, Module, Statement};
pub use print::{dual_issues, function_text, module_text};
pub use register::{File, Register, Span};
#[cfg(test)]
pub use run::is_modelled;
pub use run::{
    Abi, BufferUse, Descriptor, Implicit, Runner, Table, View, descriptors, opening_waits, tables, written_by,
};
pub use wave::{Start, Wave};

use super::Obstacle;
use crate::error::LineError;
use crate::term::{Term, Terms};

/// An [`Obstacle`] that has no line yet.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Flaw {
    Unmodelled(String),
    Invalid(String),
}

impl Flaw {
    fn invalid<T>(cause: impl Into<String>) -> Result<T, Flaw> {
        Err(Flaw::Invalid(cause.into()))
    }

    fn unmodelled<T>(cause: impl Into<String>) -> Result<T, Flaw> {
        Err(Flaw::Unmodelled(cause.into()))
    }

    fn into_cause(self) -> String {
        let (Flaw::Unmodelled(cause) | Flaw::Invalid(cause)) = self;
        cause
    }

    fn at(self, line: u32, text: &str) -> Obstacle {
        let quoted: String = text.chars().take(120).collect();
        let locate = |cause| LineError::new(line, format!("`{quoted}`: {cause}"));
        match self {
            Flaw::Unmodelled(cause) => Obstacle::Unmodelled(locate(cause)),
            Flaw::Invalid(cause) => Obstacle::Invalid(locate(cause)),
        }
    }
}

/// What the named instruction gives, on any chip that has it.
pub fn evaluate(terms: &mut Terms, name: &str, operands: &[Term]) -> Term {
    let opcode = table::Opcode::candidates(name).next().expect("the table has it");
    (opcode.meaning)(terms, operands)[0]
}

/// What the instruction `name` gives for these words, if the table has it.
pub fn meaning_of(name: &str, terms: &mut Terms, operands: &[Term]) -> Option<Term> {
    let opcode = table::Opcode::candidates(name).next()?;
    let fits = opcode.inputs.len() == operands.len() && operands.iter().all(|&operand| terms.width(operand) == 32);
    fits.then(|| (opcode.meaning)(terms, operands)[0])
}
