//! Proven code in its output forms.

mod header;
mod inline;
mod ir;
mod lanes;
mod report;
mod words;

pub use header::{device_function, header, identifiers};
pub use inline::{Assembly, KEEP_CARRY, Word};
pub use ir::{IrWriter, function_from_expr};
pub use report::{Alternative, Minimality, Statistics, explanation};
