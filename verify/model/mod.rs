//! Checks of the machine model against outside tools.

pub mod generator;
pub mod reader;
mod translation;
mod translation_faults;
