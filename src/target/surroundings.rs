//! Which hazardous kinds of code a compiler may put beside a block of inline assembly.

use std::ops::BitOr;

/// A set of kinds of AMD instructions. Plain vector, scalar and memory instructions are always
/// possible, and so are other blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Surroundings(u8);

impl Surroundings {
    pub const PLAIN: Self = Self(0);
    /// MFMA and WMMA, and moves to and from accumulation registers.
    pub const MATRIX: Self = Self(1);
    pub const DOT: Self = Self(2);
    /// Reciprocals, roots, logarithms and the like, and the other steps of a division.
    pub const TRANSCENDENTAL: Self = Self(4);
    /// DPP and `v_permlane`.
    pub const PERMUTATION: Self = Self(8);
    /// A shader's loads of interpolation parameters.
    pub const INTERPOLATION: Self = Self(16);
    /// For code that others may inline, such as a header's.
    pub const ANY: Self = Self(31);

    pub fn contains(self, kinds: Self) -> bool {
        self.0 & kinds.0 == kinds.0
    }
}

impl BitOr for Surroundings {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
