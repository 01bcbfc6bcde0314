//! What an event does in a launch of one thread. Only counterexamples rest on this.

use std::hash::BuildHasher;

use super::Scalar;
use crate::term::Term;

/// Terms over variables for the event's uses.
#[derive(Clone, Debug)]
pub struct Effect {
    pub operands: Vec<Vec<Scalar>>,
    pub kind: EffectKind,
}

#[derive(Clone, Debug)]
pub enum EffectKind {
    /// These are the scalars of its results, if it has any.
    Gives(Vec<Term>),
    /// It gives the address of memory that is the thread's own.
    Allocates,
    /// `parts` are the scalars of its results, in terms of the variable `bytes`.
    Load {
        address: Address,
        bytes: Term,
        parts: Vec<Term>,
    },
    Store {
        address: Address,
        bytes: Term,
    },
    /// It gives the variable `old`, which is what it loads, and stores `new`.
    Update {
        address: Address,
        old: Term,
        new: Term,
    },
    /// Without a source, it fills with `byte`.
    Copy {
        to: Address,
        from: Option<Address>,
        byte: Term,
        count: Term,
    },
    /// For each successor, whether it is the one, unless an earlier one is.
    Branch(Vec<Term>),
    /// The function ends, with the event's uses as its results.
    Returns,
}

/// Bytes from the start of this parameter of a PTX function, or else from 0.
#[derive(Clone, Debug)]
pub struct Address {
    pub parameter: Option<usize>,
    pub offset: Term,
}

/// Addresses fit in 32 bits.
impl Address {
    /// What each argument and each allocation has.
    pub const ROOM: u64 = 1 << 20;
    /// A thread's own memory, which nothing can read once it has ended.
    pub const PRIVATE: std::ops::Range<u64> = 0x6000_0000..0x7000_0000;

    pub fn of_argument(index: usize) -> u64 {
        0x1000_0000 + Self::ROOM * index as u64
    }

    pub fn of_allocation(index: usize) -> Option<u64> {
        Some(Self::PRIVATE.start + Self::ROOM * index as u64).filter(|it| Self::PRIVATE.contains(it))
    }

    /// Where a variable of this name is taken to lie: at a multiple of 2^18 in the upper half of 32 bits.
    pub fn of_symbol(name: &str) -> u64 {
        (rustc_hash::FxBuildHasher.hash_one(name) % (1 << 13)) << 18 | 1 << 31
    }
}
