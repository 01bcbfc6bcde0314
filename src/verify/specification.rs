//! What a function must compute, in terms of the words at its boundary.

use crate::target::{Layout, ResultPiece, Signature, Target};
use crate::term::{Term, Terms};

#[derive(Clone, Debug)]
pub struct Specification {
    pub target: Target,
    pub terms: Terms,
    pub signature: Signature,
    pub layout: Layout,
    /// Each holds in every lane, so those about values are already guarded by the lane's exec bit.
    pub assumptions: Vec<Term>,
    pub results: Vec<Expected>,
}

impl Specification {
    /// Leaves only the assumptions that are about no argument. Returns whether there were others.
    pub fn drop_preconditions(&mut self) -> bool {
        let (exec, before) = (self.terms.exec(), self.assumptions.len());
        self.assumptions.retain(|&assumption| self.terms.variables([assumption]) == [exec]);
        self.assumptions.len() < before
    }
}

/// Result bits that are due in every active lane where `poison` is false. In a scalar register,
/// the first active lane's value is due.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    pub piece: ResultPiece,
    pub poison: Term,
}
