//! Cuts the Boolean and carry code out of whole functions, and puts other code in its place.

mod flow;
pub mod gcn;
pub mod ir;
pub mod ptx;
