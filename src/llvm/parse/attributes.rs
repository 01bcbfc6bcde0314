//! Attributes of values and functions, and instruction flags.

use super::constant::{EXPRESSIONS, integer};
use super::cursor::{Cursor, Parsed, unmodelled};
use super::lexer::Kind;
use super::types::{Types, starts_type};
use crate::llvm::instruction::Flags;
use crate::llvm::module::Attributes;
use crate::target::Extension;
use crate::term::FloatClass;

pub fn flags(cursor: &mut Cursor) -> Flags {
    let mut flags = Flags::default();
    loop {
        match cursor.peek() {
            "nuw" => flags.nuw = true,
            "nsw" => flags.nsw = true,
            "exact" => flags.exact = true,
            "disjoint" => flags.disjoint = true,
            "nneg" => flags.nneg = true,
            "samesign" => flags.samesign = true,
            "nnan" => flags.nnan = true,
            "ninf" => flags.ninf = true,
            "nsz" => flags.nsz = true,
            "fast" => (flags.nnan, flags.ninf, flags.nsz) = (true, true, true),
            "arcp" | "contract" | "afn" | "reassoc" => {}
            _ => return flags,
        }
        cursor.advance();
    }
}

/// Reads up to a type or a value. Words that say nothing about a value, such as a linkage, are passed.
pub fn attributes(cursor: &mut Cursor, types: &Types) -> Parsed<Attributes> {
    let mut attributes = Attributes::default();
    while let Some(&token) = cursor.0.first() {
        let constants = ["true", "false", "null", "undef", "poison", "zeroinitializer", "splat"];
        let is_constant =
            constants.contains(&token.text) || token.text.starts_with("u0x") || EXPRESSIONS.contains(&token.text);
        if starts_type(&token) || is_constant || !matches!(token.kind, Kind::Word | Kind::String) {
            break;
        }
        cursor.advance();
        let mut detail = cursor.group("(").unwrap_or(Cursor(&[]));
        match token.text {
            "inreg" => attributes.inreg = true,
            "zeroext" => attributes.extension = Extension::Zero,
            "signext" => attributes.extension = Extension::Sign,
            "noundef" => attributes.noundef = true,
            "nonnull" => attributes.ranges.push((1u8.into(), 0u8.into())),
            "range" => attributes.ranges.push(range(detail, types)?),
            "nofpclass" => attributes.excluded_classes = float_classes(detail)?,
            "align" => {
                let bytes: u64 = if detail.is_done() { cursor.number()? } else { detail.number()? };
                attributes.aligned_bits = bytes.trailing_zeros().min(32);
            }
            "noalias" => attributes.noalias = true,
            "readonly" | "readnone" => attributes.readonly = true,
            "cc" => _ = cursor.advance(),
            "returned" | "dereferenceable" | "dereferenceable_or_null" => {
                attributes.unmodelled.push(format!("{} {}", token.text, detail.peek()).trim_end().to_owned());
            }
            "byval" | "byref" | "sret" | "inalloca" | "preallocated" => {
                attributes.in_memory = Some(token.text.into());
                attributes.pointee =
                    types.storage.and_then(|storage| Some(storage.size(&types.read(&mut detail).ok()?)));
            }
            _ if cursor.eat("=") => _ = cursor.advance(),
            _ => {}
        }
    }
    Ok(attributes)
}

/// The bounds in `i32 0, 33`, or in metadata's `i32 0, i32 33`.
pub fn range(mut cursor: Cursor, types: &Types) -> Parsed<(num_bigint::BigUint, num_bigint::BigUint)> {
    let width = types.read(&mut cursor)?.bits();
    match cursor.0 {
        [low, _, high] | [low, _, _, high] => Ok((integer(low.text, width)?, integer(high.text, width)?)),
        _ => unmodelled("a range in several parts"),
    }
}

fn float_classes(names: Cursor) -> Parsed<u16> {
    let singles = ["snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf"];
    names.0.iter().try_fold(0, |classes, name| {
        let class = match (name.text, singles.iter().position(|single| *single == name.text)) {
            (_, Some(bit)) => 1 << bit,
            ("nan", _) => FloatClass::NAN,
            ("inf", _) => FloatClass::INFINITE,
            ("norm", _) => FloatClass::NORMAL,
            ("sub", _) => FloatClass::DENORMAL,
            ("zero", _) => FloatClass::ZERO,
            ("all", _) => FloatClass::ALL,
            (other, _) => other.parse().or_else(|_| unmodelled(format!("the float class `{other:.60}`")))?,
        };
        Ok(classes | class & FloatClass::ALL)
    })
}

/// A function's string attributes, and the others that bear on its meaning.
pub fn properties(mut cursor: Cursor) -> Vec<(String, String)> {
    let mut properties = Vec::new();
    while let Some(token) = cursor.advance() {
        match token.text {
            // A float environment that is not read here counts as unknown.
            "strictfp" | "denormal_fpenv" => properties.insert(0, ("denormal-fp-math".into(), "dynamic".into())),
            "noreturn" | "speculatable" | "convergent" => properties.push((token.text.into(), String::new())),
            _ if token.kind == Kind::String => {
                let value = cursor.eat("=").then(|| cursor.take(Kind::String)).flatten();
                properties.push((token.name().into(), value.map(|value| value.name().into()).unwrap_or_default()));
            }
            _ => {}
        }
    }
    properties
}
