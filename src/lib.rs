//! An e-graph superoptimizer and prover for Boolean and carry code on GPUs.

mod bench;
mod cache;
mod cli;
mod codegen;
mod discover;
mod emit;
mod error;
mod export;
mod fuzzing;
mod input;
mod judge;
mod kernel;
mod launch;
mod llvm;
mod machine;
#[cfg(test)]
#[path = "../verify/model/mod.rs"]
mod model_checks;
mod optimize;
mod program;
mod progress;
mod prove;
mod region;
mod rewrite;
mod rule;
mod scan;
mod search;
mod solve;
mod source;
mod splice;
mod target;
mod term;
mod toolchain;
mod validate;
mod verify;

#[doc(hidden)]
pub use bench::stage_times;
pub use cache::Cache;
#[doc(hidden)]
pub use cli::run_command_line;
pub use error::Error;
#[doc(hidden)]
pub use fuzzing::read_as;
pub use optimize::{OptimizeOptions, Optimized, OptimizedFunction, optimize};
pub use rewrite::{FunctionChange, Rewritten, rewrite};
pub use source::Source;
pub use target::Target;
pub use toolchain::Size;
pub use verify::{Finding, Outcome, Report, VerifyOptions, verify};
