//! Decides claims about terms.

mod claim;

pub use claim::{Check, Claim};
