//! LLVM IR as text, and its meaning as terms.

mod instruction;
mod intrinsic;
mod meaning;
mod module;
mod parse;
#[cfg(test)]
mod tests;

pub use instruction::{Instruction, Operation};
pub use meaning::{Interpreter, Scalar, Side};
pub use module::{BlockId, Function, Module, ValueId};
