//! Proven code in its output forms.

mod ir;
mod report;

pub use ir::{IrWriter, function_from_expr};
pub use report::{Alternative, Minimality, Statistics, explanation};
