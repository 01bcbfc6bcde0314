//! Accesses to memory, and the addresses that both sides share.

use super::{Guarantee, Hint, World};
use crate::kernel::Scalar;
use crate::term::{Node, Op, Spread, Term, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Space {
    /// Global memory, but for a window on each of the next three.
    Generic,
    Global,
    Shared,
    Private,
    /// NVIDIA's banks of constants. AMD keeps constants in global memory.
    Constant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spaces(u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Plain,
    /// AMD's instructions do not say whether they are plain, volatile or atomic, though their cache bits are a hint.
    Unstated {
        seems_ordered: bool,
    },
    /// It keeps its order among events, and may be made in parts.
    Volatile,
    /// It keeps its order among events, and is made whole.
    Atomic,
    /// No other access may cross it either.
    Synchronizing,
}

/// What a source's pointer is derived from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Unknown,
    Parameter {
        position: usize,
        is_noalias: bool,
    },
    Variable(String),
    /// Of assembly: memory as AMD's scalar cache has it, which only another scalar load is sure to see.
    Cached,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub space: Space,
    pub address: Term,
    pub bytes: u32,
    /// Behaviour is undefined unless the address is a multiple of this.
    pub align: u32,
    pub when: Term,
    pub order: Order,
    pub guarantee: Guarantee,
    /// Of a generic access. In a source, the address less this is in the same object. In a candidate, that picks the space.
    pub displacement: i64,
    /// Of a source.
    pub object: Object,
    /// Nothing changes these bytes while the kernel runs. A source promises that, and a candidate relies on it.
    pub is_constant: bool,
    /// Of a source: the bytes are pointers.
    pub holds_pointers: bool,
    /// Of a candidate: it goes through a cache that does not see stores.
    pub may_be_stale: bool,
    /// Of a candidate: the wave makes it once, wherever this holds, and the result is uniform.
    pub by_wave: Option<Term>,
}

impl Access {
    pub fn new(space: Space, address: Term, bytes: u32, when: Term) -> Self {
        Access {
            space,
            address,
            bytes,
            align: 1,
            when,
            order: Order::Plain,
            guarantee: Guarantee::default(),
            displacement: 0,
            object: Object::Unknown,
            is_constant: false,
            holds_pointers: false,
            may_be_stale: false,
            by_wave: None,
        }
    }
}

impl Object {
    /// Whether no byte that is written can be reached through both.
    pub fn is_apart_from(&self, other: &Object) -> bool {
        match (self, other) {
            _ if self == other => false,
            (Object::Unknown, _) | (_, Object::Unknown) => false,
            (Object::Variable(_), Object::Variable(_)) => true,
            _ => [self, other].iter().any(|object| matches!(object, Object::Parameter { is_noalias: true, .. })),
        }
    }
}

impl Spaces {
    pub const ALL: Spaces = Spaces(u8::MAX);

    pub fn of(space: Space) -> Spaces {
        if space == Space::Generic { Spaces::ALL } else { Spaces(1 << space as u8) }
    }

    pub fn with(self, other: Spaces) -> Spaces {
        Spaces(self.0 | other.0)
    }

    pub fn meets(self, space: Space) -> bool {
        self.0 & Spaces::of(space).0 != 0
    }

    pub fn covers(self, other: Spaces) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl Space {
    pub const WINDOWED: [Space; 3] = [Space::Shared, Space::Private, Space::Constant];

    /// The name of the input that says where its window begins.
    pub fn window_name(self) -> String {
        format!("the window of {self} memory")
    }

    /// Where a run puts that window, which has 2^32 bytes.
    pub fn window_in_runs(self) -> u64 {
        (0x7000 + self as u64) << 48
    }
}

/// The generic address of the first byte of `space`.
pub fn window(world: &mut dyn World, space: Space) -> Term {
    let base = world.terms().input(&space.window_name(), 64, Spread::Uniform);
    world.suggest(base, Hint::Exactly(space.window_in_runs()));
    base
}

/// The address that the linker gives `name`, in its own space.
pub fn symbol(world: &mut dyn World, name: &str, width: u32) -> Term {
    let address = world.terms().input(&format!("@{name}"), 64, Spread::Uniform);
    world.suggest(address, Hint::Pointer);
    world.terms().zext(address, width)
}

/// `sum - addend`, without a subtraction if `sum` was made by adding it.
pub fn without_addend(terms: &mut Terms, sum: Term, addend: Term) -> Term {
    fn remove(terms: &mut Terms, sum: Term, addend: Term, depth: u32) -> Option<Term> {
        if sum == addend {
            return Some(terms.constant(0, terms.width(sum)));
        }
        let (Op::Add, &[left, right], 1..) = (&terms.node(sum).op, &terms.node(sum).args[..], depth) else {
            return None;
        };
        let mut orders = [[left, right], [right, left]].into_iter();
        orders.find_map(|[own, other]| remove(terms, own, addend, depth - 1).map(|rest| terms.add(rest, other)))
    }
    remove(terms, sum, addend, 8).unwrap_or_else(|| terms.sub(sum, addend))
}

/// The bytes of a value whose width is a multiple of 8, lowest first.
pub fn split_bytes(terms: &mut Terms, value: Scalar) -> Vec<Scalar> {
    let lows = (0..terms.width(value.bits)).step_by(8);
    lows.map(|low| Scalar { bits: terms.extract(value.bits, low, 8), poison: value.poison }).collect()
}

/// The value with these bytes, which is poison if one of them is.
pub fn join_bytes(terms: &mut Terms, bytes: &[Scalar]) -> Scalar {
    let word = |chunk: &[Scalar]| join_alike(terms, chunk.iter().map(|byte| byte.bits).collect());
    let words: Vec<Term> = bytes.chunks(4).map(word).collect();
    Scalar { bits: terms.join(&words), poison: terms.any(bytes.iter().map(|byte| byte.poison)) }
}

/// Bytes that are chosen by the same conditions become one choice between words.
fn join_alike(terms: &mut Terms, mut parts: Vec<Term>) -> Term {
    let mut choices = Vec::new();
    while let Node { op: Op::Ite, args, .. } = terms.node(parts[0])
        && let condition = args[0]
        && parts.iter().map(|&part| terms.node(part)).all(|node| node.op == Op::Ite && node.args[0] == condition)
    {
        let [chosen, rest] = [1, 2].map(|arm| Vec::from_iter(parts.iter().map(|&part| terms.node(part).args[arm])));
        choices.push((condition, terms.join(&chosen)));
        parts = rest;
    }
    let last = terms.join(&parts);
    choices.into_iter().rfold(last, |otherwise, (condition, chosen)| terms.ite(condition, chosen, otherwise))
}
