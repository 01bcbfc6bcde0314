//! Pairs two programs and asks the prover whether they agree.

mod specification;

pub use specification::{Expected, Specification};
