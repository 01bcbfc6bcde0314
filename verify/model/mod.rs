//! Checks of the machine model against outside tools.

mod gcn_assembler;
mod gcn_convention;
mod gcn_hazards;
mod gcn_tools;
mod gcn_vectors;
pub mod generator;
pub mod reader;
mod translation;
mod translation_faults;
