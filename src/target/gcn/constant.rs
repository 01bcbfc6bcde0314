//! What a number in the text becomes in an operand of each type.

use std::fmt;

use super::table::Kind;
use super::{Flaw, Gcn};

/// The floats that need no literal: their text, and their bits as f16, f32 and f64.
const INLINE_FLOATS: [(&str, [u64; 3]); 9] = [
    ("0.5", [0x3800, 0x3f00_0000, 0x3fe0 << 48]),
    ("-0.5", [0xb800, 0xbf00_0000, 0xbfe0 << 48]),
    ("1.0", [0x3c00, 0x3f80_0000, 0x3ff0 << 48]),
    ("-1.0", [0xbc00, 0xbf80_0000, 0xbff0 << 48]),
    ("2.0", [0x4000, 0x4000_0000, 0x4000 << 48]),
    ("-2.0", [0xc000, 0xc000_0000, 0xc000 << 48]),
    ("4.0", [0x4400, 0x4080_0000, 0x4010 << 48]),
    ("-4.0", [0xc400, 0xc080_0000, 0xc010 << 48]),
    ("0.15915494309189532", [0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882]),
];

/// A number as it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Integer(i64),
    Float(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Constant {
    /// Held in the instruction's own bits, and sign-extended to the operand.
    Inline(i64),
    InlineFloat {
        text: &'static str,
        bits: u64,
    },
    /// An extra word after the instruction, and what the operand sees of it.
    Literal {
        word: u32,
        bits: u64,
    },
}

/// Whether a 32-bit operand can have these bits without a literal.
pub fn is_inline_constant(bits: u32, gcn: Gcn) -> bool {
    Constant::inline(i64::from(bits as i32), 32, gcn).is_some()
}

impl Number {
    pub fn parse(text: &str) -> Option<Number> {
        let digits = text.strip_prefix('-').unwrap_or(text);
        if !digits.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        let (radix, body) = match digits.as_bytes() {
            [b'0', b'x', ..] => (16, &digits[2..]),
            [b'0', b'b', ..] => (2, &digits[2..]),
            [b'0', second, ..] if *second != b'.' && digits.contains(['.', 'e']) => return None,
            _ if digits.contains(['.', 'e']) => return text.parse().ok().map(Number::Float),
            [b'0', _, ..] => (8, digits),
            _ => (10, digits),
        };
        let magnitude = u64::from_str_radix(body, radix).ok().filter(|_| !body.contains('+'))? as i64;
        Some(Number::Integer(if digits == text { magnitude } else { magnitude.wrapping_neg() }))
    }
}

impl Constant {
    /// `number` in an operand of `width` bits.
    pub fn new(number: Number, kind: Kind, width: u32, gcn: Gcn) -> Result<Constant, Flaw> {
        let value = match number {
            Number::Integer(value) => value,
            Number::Float(value) => float_bits(value, kind, width, gcn)?,
        };
        let literal_width = width.min(32);
        let fits = (-(1 << (literal_width - 1))..1 << literal_width).contains(&value);
        if width < 64 && !fits {
            return Flaw::invalid(format!("{value:#x} does not fit in {width} bits"));
        }
        // In a 16-bit integer operand, 0xffff is a literal and only -1 is inline.
        let sign_bit = if width == 16 && kind != Kind::Float { 32 } else { width };
        let value = value << (64 - sign_bit) >> (64 - sign_bit);
        let inline = Constant::inline(value, width, gcn);
        let word = value as u32 & u32::MAX >> (32 - literal_width);
        match (inline, kind) {
            (Some(Constant::InlineFloat { .. }), _) if width == 16 && kind != Kind::Float => {
                Ok(Constant::Literal { word, bits: word.into() })
            }
            (Some(inline), _) => Ok(inline),
            (None, Kind::Float) if width == 64 && (fits || word == 0) => {
                let word = if fits && matches!(number, Number::Integer(_)) { word } else { (value >> 32) as u32 };
                Ok(Constant::Literal { word, bits: u64::from(word) << 32 })
            }
            (None, _) if !fits => Flaw::invalid(format!("{value:#x} is neither inline nor a 32-bit literal")),
            (None, Kind::Signed) if width == 64 && word >> 31 != 0 => {
                Flaw::unmodelled("whether a signed 64-bit operand sign-extends a literal is unconfirmed")
            }
            (None, _) => Ok(Constant::Literal { word, bits: word.into() }),
        }
    }

    /// The operand's value, to be cut to its width.
    pub fn bits(self) -> u64 {
        match self {
            Constant::Inline(value) => value as u64,
            Constant::InlineFloat { bits, .. } | Constant::Literal { bits, .. } => bits,
        }
    }

    fn inline(value: i64, width: u32, gcn: Gcn) -> Option<Constant> {
        if (-16..=64).contains(&value) {
            return Some(Constant::Inline(value));
        }
        let bits = value as u64 & u64::MAX >> (64 - width);
        let float = inline_floats(gcn).iter().find(|(_, patterns)| patterns[width as usize / 32] == bits);
        float.map(|&(text, _)| Constant::InlineFloat { text, bits })
    }
}

fn inline_floats(gcn: Gcn) -> &'static [(&'static str, [u64; 3])] {
    // 1/(2 pi) came with generation 8.
    &INLINE_FLOATS[..if gcn.generation() >= 8 { 9 } else { 8 }]
}

fn float_bits(value: f64, kind: Kind, width: u32, gcn: Gcn) -> Result<i64, Flaw> {
    let single = (value as f32).to_bits();
    let double = value.to_bits() as i64;
    match (width, kind) {
        _ if !value.is_finite() => Flaw::unmodelled("write this literal as its bits"),
        (16, Kind::Float) if double == 0 => Ok(0),
        (16, Kind::Float) => match inline_floats(gcn).iter().find(|(_, patterns)| patterns[1] == u64::from(single)) {
            Some((_, patterns)) => Ok(patterns[0] as i64),
            None => Flaw::unmodelled("write an f16 literal as its bits"),
        },
        (16, _) => Flaw::unmodelled("the value of a float constant in a 16-bit integer operand is unconfirmed"),
        (32, _) if value != 0.0 && !(value as f32).is_normal() => {
            Flaw::unmodelled("write this f32 literal as its bits")
        }
        (32, _) => Ok(single.into()),
        _ if Constant::inline(double, 64, gcn).is_some() => Ok(double),
        // The assembler drops the low half, with a warning.
        (_, Kind::Float) => Ok(double >> 32 << 32),
        _ => Flaw::invalid("a 64-bit integer operand takes no float literal"),
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Constant::Inline(value) => write!(f, "{value}"),
            Constant::InlineFloat { text, .. } => f.write_str(text),
            Constant::Literal { word, .. } => write!(f, "{word:#x}"),
        }
    }
}
