//! An operand with its modifiers.

use super::constant::Constant;
use super::{File, Register, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Value {
    Registers(Span),
    Constant(Constant),
    /// Reads as 0 and drops writes.
    Null,
}

/// The part of a register that an operand reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Field {
    pub low: u32,
    pub bits: u32,
}

impl Field {
    pub const WHOLE: Field = Field { low: 0, bits: 32 };
    pub const LOW_HALF: Field = Field { low: 0, bits: 16 };
    pub const HIGH_HALF: Field = Field { low: 16, bits: 16 };

    /// SDWA's names.
    pub const NAMED: [(&str, Field); 7] = [
        ("BYTE_0", Field { low: 0, bits: 8 }),
        ("BYTE_1", Field { low: 8, bits: 8 }),
        ("BYTE_2", Field { low: 16, bits: 8 }),
        ("BYTE_3", Field { low: 24, bits: 8 }),
        ("WORD_0", Field::LOW_HALF),
        ("WORD_1", Field::HIGH_HALF),
        ("DWORD", Field::WHOLE),
    ];
}

/// What an SDWA instruction leaves in the rest of its destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unused {
    Zero,
    /// The sign above the field, and zeros below it.
    Sign,
    Kept,
}

impl Unused {
    pub const NAMED: [(&str, Unused); 3] =
        [("UNUSED_PAD", Unused::Zero), ("UNUSED_SEXT", Unused::Sign), ("UNUSED_PRESERVE", Unused::Kept)];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Operand {
    pub value: Value,
    /// Chosen by an SDWA select, by `op_sel` or by `.h`.
    pub field: Field,
    /// What the high half of a packed instruction reads.
    pub second_field: Field,
    pub sign_extend: bool,
    /// Clears the sign bit, before `negate` flips it.
    pub absolute: bool,
    pub negate: bool,
}

impl Operand {
    pub(super) fn rename(&mut self, old: Register, new: Register) {
        if self.value == Value::Registers(old.into()) {
            self.value = Value::Registers(new.into());
        }
    }

    pub fn new(value: Value) -> Self {
        let (field, second_field) = (Field::WHOLE, Field::HIGH_HALF);
        Operand { value, field, second_field, sign_extend: false, absolute: false, negate: false }
    }

    pub fn span(&self) -> Option<Span> {
        match self.value {
            Value::Registers(span) => Some(span),
            _ => None,
        }
    }

    pub fn is_in(&self, file: File) -> bool {
        self.span().is_some_and(|span| span.file() == file)
    }

    pub fn literal(&self) -> Option<u32> {
        match self.value {
            Value::Constant(Constant::Literal { word, .. }) => Some(word),
            _ => None,
        }
    }

    pub fn changes_sign(&self) -> bool {
        self.absolute || self.negate
    }
}

impl From<Span> for Operand {
    fn from(span: Span) -> Self {
        Operand::new(Value::Registers(span))
    }
}
