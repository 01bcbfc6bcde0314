//! Cuts the Boolean and carry code out of whole functions, and puts other code in its place.

pub mod ir;
