//! An e-graph superoptimizer and prover for Boolean and carry code on GPUs.

mod error;
mod llvm;
mod prove;
mod source;
mod target;
mod term;
mod verify;

pub use error::Error;
pub use source::Source;
pub use target::Target;
