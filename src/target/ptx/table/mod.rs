//! One entry for each instruction: spellings, operands, minimum version, cost class and meaning.

mod arithmetic;
mod bits;
mod compare;
mod context;
mod movement;

use smallvec::SmallVec;

use super::form::Variant;
use super::{Level, Version};
use crate::term::{Role, Term, Terms};
pub use context::{Flags, Operation};

/// The values of the written operands, in order.
pub type Values = SmallVec<[Term; 2]>;

/// Takes the values of the read operands, in order.
type Meaning = fn(&mut Operation, &[Term]) -> Values;

#[derive(Debug)]
pub struct Entry {
    /// The mnemonic, then each modifier and type. `a|b` is a choice, and `|a` may be left out.
    pub spelling: &'static [&'static str],
    pub operands: &'static [Slot],
    pub(super) since: Level,
    /// Registers may be wider than the type: they are cut when read, and extended when written.
    pub takes_wider_registers: bool,
    pub cost_class: &'static str,
    pub meaning: Meaning,
}

/// An operand's type, from the types in the spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Of {
    First,
    Second,
    /// The first type, doubled by `.wide`.
    Product,
    /// One of this many parts of the first type.
    Part(u32),
    Word,
    Predicate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Output(Of),
    Input(Of),
    /// `{a, b}`.
    Outputs(Of),
    Inputs(Of),
    /// `d|p`.
    Both(Of),
    OneOrBoth(Of),
    /// The predicate that a `.and`, `.or` or `.xor` modifier brings with it.
    Combined,
    /// A constant below 256.
    Byte,
    /// That, or a 32-bit register.
    Position,
    /// An address that is read or written.
    Load,
    Store,
}

const D: Slot = Slot::Output(Of::First);
const A: Slot = Slot::Input(Of::First);
const WORD: Slot = Slot::Input(Of::Word);
const PREDICATE: Slot = Slot::Input(Of::Predicate);

const BITS: &str = "b16|b32|b64";
const SIGNED: &str = "s16|s32|s64";
const UNSIGNED: &str = "u16|u32|u64";
const INTEGERS: &str = "u16|u32|u64|s16|s32|s64";
const LONG_INTEGERS: &str = "u32|u64|s32|s64";
const SCALARS: &str = "b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64";

const fn entry(
    spelling: &'static [&'static str],
    operands: &'static [Slot],
    cost_class: &'static str,
    meaning: Meaning,
) -> Entry {
    let since = Level { version: (1, 0), sm: 10 };
    Entry { spelling, operands, since, takes_wider_registers: false, cost_class, meaning }
}

impl Entry {
    const fn since(self, version: Version, sm: u16) -> Entry {
        Entry { since: Level { version, sm }, ..self }
    }

    const fn with_wider_registers(self) -> Entry {
        Entry { takes_wider_registers: true, ..self }
    }
}

pub fn entries() -> impl Iterator<Item = &'static Entry> {
    [arithmetic::ENTRIES, bits::ENTRIES, compare::ENTRIES, movement::ENTRIES].into_iter().flatten()
}

/// What an instruction with one result and no use of the carry flag gives.
pub fn evaluate(terms: &mut Terms, opcode: &str, operands: &[Term]) -> Term {
    let (form, no) = (Variant::spelled(opcode)[0], terms.boolean(false));
    let flags = Flags { carry: no, borrow: no, has_read_active_mask: false };
    (form.entry.meaning)(&mut Operation { terms, form, flags, undefined: Role::Input }, operands)[0]
}

fn one(value: Term) -> Values {
    smallvec::smallvec![value]
}
