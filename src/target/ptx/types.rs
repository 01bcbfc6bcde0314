//! The types of instructions and registers.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bits,
    Unsigned,
    Signed,
    Float,
    Predicate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
    /// Two 16-bit halves, as in `.s16x2`.
    pub packed: bool,
}

const LETTERS: [(char, Kind); 4] = [('b', Kind::Bits), ('u', Kind::Unsigned), ('s', Kind::Signed), ('f', Kind::Float)];

impl Type {
    pub const PREDICATE: Type = Type::new(Kind::Predicate, 1);
    pub const U32: Type = Type::new(Kind::Unsigned, 32);

    pub const fn new(kind: Kind, bits: u32) -> Self {
        Type { kind, bits, packed: false }
    }

    /// The type with this name, which has no dot.
    pub fn named(name: &str) -> Option<Self> {
        if name == "pred" {
            return Some(Type::PREDICATE);
        }
        let &(_, kind) = LETTERS.iter().find(|(letter, _)| name.starts_with(*letter))?;
        match &name[1..] {
            "16x2" => Some(Type { kind, bits: 32, packed: true }),
            bits @ ("8" | "16" | "32" | "64" | "128") => Some(Type::new(kind, bits.parse().ok()?)),
            _ => None,
        }
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    /// Whether an operand of this type may be a register of that kind, sizes aside.
    pub fn suits(self, register: Type) -> bool {
        match (self.kind, register.kind) {
            (Kind::Predicate, _) | (_, Kind::Predicate) => self.kind == register.kind,
            (Kind::Bits, _) | (_, Kind::Bits) => true,
            (Kind::Float, _) => register.kind == Kind::Float && self.packed == register.packed,
            (_, Kind::Float) => register.packed && !self.packed,
            _ => !self.packed,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match LETTERS.iter().find(|(_, kind)| *kind == self.kind) {
            None => f.write_str(".pred"),
            Some((letter, _)) if self.packed => write!(f, ".{letter}16x2"),
            Some((letter, _)) => write!(f, ".{letter}{}", self.bits),
        }
    }
}
