//! Why assembly has no meaning that could be proven.

use crate::error::LineError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// Code that may be fine, but is outside the model: another instruction, a branch, or a form
    /// whose behaviour is unconfirmed.
    #[error(transparent)]
    Unmodelled(LineError),
    /// Code that the chip cannot encode, or that lacks a needed wait.
    #[error(transparent)]
    Invalid(LineError),
}
