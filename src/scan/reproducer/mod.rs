//! Writes a region as a function of its own.

pub mod ir;
pub mod ptx;
