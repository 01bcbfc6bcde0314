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

impl Address {
    /// Where a variable of this name is taken to lie: at a multiple of 2^18 in the upper half of 32 bits.
    pub fn of_symbol(name: &str) -> u64 {
        (rustc_hash::FxBuildHasher.hash_one(name) % (1 << 13)) << 18 | 1 << 31
    }
}
