//! Pairs two programs and asks the prover whether they agree.

pub mod ptx;
mod specification;
mod specify;

pub use specification::{Expected, Specification};
pub use specify::specify;
