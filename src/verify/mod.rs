//! Pairs two programs and asks the prover whether they agree.

mod specification;
mod specify;

pub use specification::{Expected, Specification};
pub use specify::specify;
