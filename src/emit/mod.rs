//! Proven code in its output forms.

mod inline;
mod ir;
mod report;

pub use inline::Assembly;
pub use ir::{IrWriter, function_from_expr};
pub use report::{Alternative, Minimality, Statistics, explanation};
