//! Constants, as the bits of their scalars.

use num_bigint::{BigInt, BigUint};
use num_traits::Num;

use super::cursor::{Cursor, Fault, Parsed, unmodelled};
use super::lexer::Kind;
use super::types::Types;
use crate::llvm::instruction::Literal;
use crate::target::Type;
use crate::term::ones;

/// More than the widest integer has, and few enough to convert at once.
const MAX_DIGITS: usize = 4096;

/// The constant expressions that a whole run reads.
pub const EXPRESSIONS: [&str; 3] = ["getelementptr", "addrspacecast", "inttoptr"];

/// A literal for each scalar of `ty`, or one for all.
pub fn constant(cursor: &mut Cursor, ty: &Type, types: &Types) -> Parsed<Vec<Literal>> {
    let Some(&first) = cursor.0.first() else { return cursor.expected("a value") };
    let at_first = *cursor;
    let mut inside = cursor.skip();
    let bits = match (first.text, ty) {
        ("undef", _) => return Ok(vec![Literal::Undef]),
        ("poison", _) => return Ok(vec![Literal::Poison]),
        ("splat", Type::Vector(_, element)) => return typed(cursor.skip(), element, types),
        ("<", Type::Vector(count, element)) | ("[", Type::Array(count, element)) => {
            return aggregate(inside, &vec![&**element; *count as usize], types);
        }
        ("{" | "<", Type::Struct { fields, .. }) => {
            let inside = if first.text == "<" { inside.skip() } else { inside };
            return aggregate(inside, &Vec::from_iter(fields), types);
        }
        (text, _) if types.storage.is_some() && (first.kind == Kind::Global || EXPRESSIONS.contains(&text)) => {
            return Ok(vec![super::whole::address(first, cursor, ty, types, types.storage.unwrap_or_default())?]);
        }
        ("zeroinitializer", _) | ("null", Type::Pointer { .. }) | ("false", Type::Int(1)) => BigUint::ZERO,
        ("true", Type::Int(1)) => ones(1),
        (text, Type::Int(width)) if first.kind == Kind::Integer || text.starts_with("u0x") => integer(text, *width)?,
        (text, Type::Float(width)) if first.kind == Kind::Float => match float(text, *width) {
            Some(bits) => bits.into(),
            None => return Err(Fault::Malformed(format!("`{text:.60}` is not exactly a float of {width} bits"))),
        },
        (text, _) if first.kind == Kind::Global => return unmodelled(format!("the address of {text:.60}")),
        (text, _) if first.kind == Kind::Word => return unmodelled(format!("the constant expression `{text:.60}`")),
        _ => return at_first.expected("a value of the stated type"),
    };
    Ok(vec![Literal::Bits(bits)])
}

/// The low `width` bits of a number.
pub fn integer(text: &str, width: u32) -> Parsed<BigUint> {
    let (digits, radix) = text.strip_prefix("u0x").map_or((text, 10), |digits| (digits, 16));
    let value = Some(digits).filter(|digits| digits.len() <= MAX_DIGITS);
    match value.and_then(|digits| BigInt::from_str_radix(digits, radix).ok()) {
        Some(value) => Ok((value & BigInt::from(ones(width))).into_parts().1),
        None => Err(Fault::Malformed(format!("`{text:.60}` is not an integer of at most {MAX_DIGITS} digits"))),
    }
}

fn typed(mut cursor: Cursor, expected: &Type, types: &Types) -> Parsed<Vec<Literal>> {
    let is_brain = cursor.peek() == "bfloat";
    if types.read(&mut cursor)? != *expected {
        return Err(Fault::Malformed("an element of the constant has the wrong type".into()));
    }
    if is_brain && is_decimal(cursor.peek()) {
        return unmodelled("a bfloat that is not written as its bits");
    }
    constant(&mut cursor, expected, types)
}

/// Whether it is a float that is spelled as a double.
pub fn is_decimal(text: &str) -> bool {
    let is_number = text.trim_start_matches(['-', '+']).starts_with(|first: char| first.is_ascii_digit());
    is_number && !text.starts_with("0xR") && !text.starts_with("0xH") && (text.contains('.') || text.starts_with("0x"))
}

fn aggregate(inside: Cursor, fields: &[&Type], types: &Types) -> Parsed<Vec<Literal>> {
    if inside.items().count() != fields.len() {
        return Err(Fault::Malformed(format!("the constant should have {} elements", fields.len())));
    }
    let mut literals = Vec::new();
    for (item, field) in inside.items().zip(fields) {
        literals.extend(typed(item, field, types)?.into_iter().cycle().take(field.scalars().len()));
    }
    Ok(literals)
}

/// IR spells every float as a double, bar halves in their own `0xH` form.
fn float(text: &str, width: u32) -> Option<u64> {
    if let Some(digits) = text.strip_prefix("0xH").or(text.strip_prefix("0xR")) {
        return u16::from_str_radix(digits, 16).ok().filter(|_| width == 16).map(u64::from);
    }
    let double = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => text.parse::<f64>().ok()?.to_bits(),
    };
    match width {
        16 => narrow(double, 5, 10),
        32 => narrow(double, 8, 23),
        _ => Some(double),
    }
}

/// The same value in a smaller format, if it has one. A cast would quieten a signalling NaN.
fn narrow(double: u64, exponent_bits: u32, fraction_bits: u32) -> Option<u64> {
    let (exponent, fraction) = ((double >> 52 & 0x7ff) as i64, double & ((1 << 52) - 1));
    let top = (1 << exponent_bits) - 1;
    let (exponent, significand, extra_shift) = match exponent - 1023 + top / 2 {
        _ if exponent == 0x7ff => (top, fraction, 0),
        _ if exponent == 0 && fraction == 0 => (0, 0, 0),
        biased @ ..=0 => (0, fraction | 1 << 52, 1 - biased),
        biased if biased < top => (biased, fraction, 0),
        _ => return None,
    };
    let shift = 52 - fraction_bits + extra_shift as u32;
    let sign = double >> 63 << (exponent_bits + fraction_bits);
    (significand.trailing_zeros() >= shift).then(|| sign | (exponent as u64) << fraction_bits | significand >> shift)
}
