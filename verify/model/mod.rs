//! Checks of the machine model against outside tools.

mod gcn_assembler;
mod gcn_chips;
mod gcn_convention;
mod gcn_expansion;
mod gcn_hazards;
mod gcn_signatures;
mod gcn_surroundings;
mod gcn_text;
mod gcn_tools;
mod gcn_vectors;
mod gcn_verifier;
mod gcn_weights;
pub mod generator;
mod kernel_convention;
mod kernel_generator;
mod kernel_mutants;
mod kernel_translation;
mod optimized;
mod ptx_assembler;
mod ptx_driver;
mod ptx_hardware;
mod ptx_llc;
mod ptx_probe;
mod ptx_timing;
pub mod reader;
mod translation;
mod translation_faults;
