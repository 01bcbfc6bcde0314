//! LLVM IR as text, and its meaning as terms.

mod assembly;
mod carry;
mod effects;
mod instruction;
mod intrinsic;
mod lift;
mod meaning;
mod module;
pub mod names;
mod parse;
mod run;
#[cfg(test)]
mod tests;
mod whole;

pub use crate::kernel::{Scalar, Side};
pub use assembly::{OWN_PADDING, is_padded};
pub use instruction::{Instruction, Operation, element, type_name};
pub use intrinsic::{Intrinsic, Wave};
pub use meaning::Interpreter;
pub use module::{Function, Module};
pub use run::{Interface, Runner};
pub use whole::{Contents, Whole};
