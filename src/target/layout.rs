//! Where the bits of arguments and results are, in terms that suit every target.

use std::fmt;

use super::{Extension, Signature};
use crate::term::{Spread, Term, Terms};

/// A 32-bit word at a function's boundary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Vgpr(u16),
    Sgpr(u16),
    /// A word of the PTX parameter at this position.
    Parameter {
        index: u16,
        word: u16,
    },
    /// A word of the PTX result.
    Result {
        word: u16,
    },
}

impl Place {
    /// The variable that stands for the word's value on entry.
    pub fn on_entry(self, terms: &mut Terms) -> Term {
        let spread = if matches!(self, Place::Sgpr(_)) { Spread::Uniform } else { Spread::PerLane };
        terms.input(&self.to_string(), 32, spread)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Place::Vgpr(number) => write!(f, "v{number}"),
            Place::Sgpr(number) => write!(f, "s{number}"),
            Place::Parameter { index, word: 0 } => write!(f, "param{index}"),
            Place::Parameter { index, word } => write!(f, "param{index}+{}", 4 * word),
            Place::Result { word: 0 } => write!(f, "result"),
            Place::Result { word } => write!(f, "result+{}", 4 * word),
        }
    }
}

/// A run of one scalar's bits within one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The scalar's position among those of all arguments, or among those of the result.
    pub scalar: usize,
    pub scalar_bit: u32,
    pub bits: u32,
    pub place: Place,
    pub place_bit: u32,
    /// What the word holds above the piece.
    pub extension: Extension,
}

/// Each scalar's pieces are listed lowest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub arguments: Vec<Piece>,
    pub results: Vec<Piece>,
}

/// A function's arguments as terms over the words on entry.
#[derive(Clone, Debug)]
pub struct Bound {
    pub scalars: Vec<Term>,
    /// What the caller promises about extended words, in active lanes.
    pub promises: Vec<Term>,
}

/// Bits that a function must leave in a word, from `place_bit` up.
#[derive(Clone, Copy, Debug)]
pub struct ResultPiece {
    pub scalar: usize,
    pub place: Place,
    pub place_bit: u32,
    pub value: Term,
}

impl Layout {
    pub fn bind_arguments(&self, terms: &mut Terms, signature: &Signature) -> Bound {
        let mut parts = vec![Vec::new(); signature.argument_scalars().count()];
        let mut promises = Vec::new();
        for piece in &self.arguments {
            let word = piece.place.on_entry(terms);
            let value = terms.extract(word, piece.place_bit, piece.bits);
            parts[piece.scalar].push(value);
            let expected = piece.extend(terms, value);
            if expected != value {
                let found = terms.extract(word, piece.place_bit, terms.width(expected));
                promises.push(terms.eq(found, expected));
            }
        }
        Bound { scalars: parts.iter().map(|parts| terms.join(parts)).collect(), promises }
    }

    /// Cuts the result's `scalars` into what each word must hold.
    pub fn place_results(&self, terms: &mut Terms, scalars: &[Term]) -> Vec<ResultPiece> {
        let place = |piece: &Piece| {
            let bits = terms.extract(scalars[piece.scalar], piece.scalar_bit, piece.bits);
            let value = piece.extend(terms, bits);
            ResultPiece { scalar: piece.scalar, place: piece.place, place_bit: piece.place_bit, value }
        };
        self.results.iter().map(place).collect()
    }
}

impl Piece {
    fn extend(&self, terms: &mut Terms, value: Term) -> Term {
        match self.extension {
            Extension::Unspecified => value,
            Extension::Zero => terms.zext(value, 32 - self.place_bit),
            Extension::Sign => terms.sext(value, 32 - self.place_bit),
        }
    }
}
