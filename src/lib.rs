//! An e-graph superoptimizer and prover for Boolean and carry code on GPUs.

mod cli;
mod error;
mod llvm;
#[cfg(test)]
#[path = "../verify/model/mod.rs"]
mod model_checks;
mod prove;
mod source;
mod target;
mod term;
mod toolchain;
mod verify;

#[doc(hidden)]
pub use cli::run_command_line;
pub use error::Error;
pub use source::Source;
pub use target::Target;
pub use verify::{Finding, Outcome, Report, VerifyOptions, verify};
