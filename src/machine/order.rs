//! What makes a wave's accesses visible to other threads in order. Proofs trust this.
//!
//! A source asks for an order with a [`Request`]. Each target turns that into a list of [`Steps`]: the waits and
//! cache operations that code must go through, in turn, between two accesses.

use std::ops::{BitAnd, BitOr};

use super::Spaces;

/// The threads that an access or a fence is ordered for. Each takes in those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    #[default]
    Wave,
    Group,
    Cluster,
    Device,
    System,
}

/// What a source in IR asks of an access or a fence. The default is that of a plain access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub scope: Scope,
    pub acquires: bool,
    pub releases: bool,
    /// `seq_cst`.
    pub is_total: bool,
    pub is_volatile: bool,
    /// AMD's `one-as`: accesses to different spaces are not ordered.
    pub is_within_space: bool,
    /// The spaces that a fence is for, if it is not for all.
    pub only: Option<Spaces>,
}

/// A set of things that hold, or that are done, at one point of a run. Each target gives the bits their meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Steps(pub u32);

/// What must go with an access.
#[derive(Clone, Debug, Default)]
pub struct Guarantee {
    /// A source needs this scope, and a candidate gives it.
    pub scope: Scope,
    /// Of a source: the steps between the access before and this one, and between this one and the next.
    pub before: Vec<Steps>,
    pub after: Vec<Steps>,
}

impl Steps {
    pub const NONE: Steps = Steps(0);
    /// No load that the wave makes as one is in flight. This bit means the same on all targets.
    pub const SCALAR_LOADS_DONE: Steps = Steps(1 << 31);

    pub fn contains(self, other: Steps) -> bool {
        self & other == other
    }

    pub fn without(self, other: Steps) -> Steps {
        Steps(self.0 & !other.0)
    }

    /// These if `is_wanted`, and else none.
    pub fn only_if(self, is_wanted: bool) -> Steps {
        if is_wanted { self } else { Steps::NONE }
    }
}

impl BitOr for Steps {
    type Output = Steps;

    fn bitor(self, other: Steps) -> Steps {
        Steps(self.0 | other.0)
    }
}

impl BitAnd for Steps {
    type Output = Steps;

    fn bitand(self, other: Steps) -> Steps {
        Steps(self.0 & other.0)
    }
}
