//! LLVM IR as text, and its meaning as terms.

mod instruction;
mod intrinsic;
mod meaning;
mod module;
mod parse;
#[cfg(test)]
mod tests;

pub use instruction::{Binary, Content, Instruction, Literal, Operand, Operation, Signedness, element, type_name};
pub use intrinsic::{Intrinsic, Wave};
pub use meaning::{Interpreter, Scalar, Side};
pub use module::{Function, Location, Module, ValueId};
