//! Operands, and how they are read from tokens.

use super::lexer::{Class, Token};
use super::scope::Scopes;
use super::syntax::Register;

/// Constant expressions of more tokens are left unread, which bounds the recursion.
const MAX_EXPRESSION: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    Register(Register),
    /// The `.param` argument or result at this position.
    Parameter(usize),
    Result(usize),
    /// Any other name: a special register, a variable, a label, or nothing that is declared.
    Symbol(String),
    Integer(u64),
    /// The bits of a `0f` constant.
    Single(u32),
    /// The bits of a `0d` or decimal constant.
    Double(u64),
    /// `_`.
    Sink,
    /// `!p`.
    Not(Box<Operand>),
    /// `p|q`.
    Both(Box<[Operand; 2]>),
    /// `{a, b}`.
    Vector(Vec<Operand>),
    /// `[base+offset]`.
    Address(Box<Operand>, i64),
    /// Anything else, such as a call's argument list, with the names in it.
    Other(Vec<Operand>),
}

impl Operand {
    /// The names and constants inside.
    pub fn leaves(&self) -> Vec<&Operand> {
        match self {
            Operand::Not(inner) | Operand::Address(inner, _) => inner.leaves(),
            Operand::Both(both) => both.iter().flat_map(Operand::leaves).collect(),
            Operand::Vector(parts) | Operand::Other(parts) => parts.iter().flat_map(Operand::leaves).collect(),
            leaf => vec![leaf],
        }
    }

    pub fn registers(&self) -> impl Iterator<Item = &Register> {
        self.leaves().into_iter().filter_map(|leaf| if let Operand::Register(it) = leaf { Some(it) } else { None })
    }

    /// The text of an operand that is made of registers and constants. Any other is `?`.
    pub fn spell(&self, name: &dyn Fn(&Register) -> String) -> String {
        match self {
            Operand::Register(register) => name(register),
            Operand::Integer(value) if (-256..=256).contains(&(*value as i64)) => (*value as i64).to_string(),
            Operand::Integer(value) => format!("{value:#x}"),
            Operand::Single(bits) => format!("0f{bits:08x}"),
            Operand::Double(bits) => format!("0d{bits:016x}"),
            Operand::Sink => "_".to_owned(),
            Operand::Not(inner) => format!("!{}", inner.spell(name)),
            Operand::Both(both) => format!("{}|{}", both[0].spell(name), both[1].spell(name)),
            Operand::Vector(parts) => format!("{{{}}}", itertools::join(parts.iter().map(|it| it.spell(name)), ", ")),
            _ => "?".to_owned(),
        }
    }

    /// Reads operands between commas.
    pub fn list(tokens: &[Token], scopes: &Scopes) -> Vec<Operand> {
        let mut depth = 0;
        let parts = tokens.split(|token| {
            depth +=
                i32::from(matches!(token.text, "(" | "[" | "{")) - i32::from(matches!(token.text, ")" | "]" | "}"));
            depth == 0 && token.text == ","
        });
        let read = |part: &[Token]| {
            compound(part, scopes).unwrap_or_else(|| {
                let names = part.iter().filter(|token| token.class == Class::Word);
                Operand::Other(names.map(|name| scopes.resolve(name.text)).collect())
            })
        };
        if tokens.is_empty() { Vec::new() } else { parts.map(read).collect() }
    }
}

fn compound(tokens: &[Token], scopes: &Scopes) -> Option<Operand> {
    match tokens {
        [Token { text: "{", .. }, inside @ .., Token { text: "}", .. }] => {
            let elements = inside.split(|token| token.text == ",").map(|element| simple(element, scopes));
            Some(Operand::Vector(elements.collect::<Option<_>>()?))
        }
        [Token { text: "[", .. }, base, offset @ .., Token { text: "]", .. }] => {
            let offset = match offset {
                [] => 0,
                [Token { text: "+" | "-", .. }, ..] => expression(offset)?,
                _ => return None,
            };
            Some(Operand::Address(Box::new(simple(&[*base], scopes)?), offset as i64))
        }
        [first @ Token { class: Class::Word, .. }, Token { text: "|", .. }, second] => {
            Some(Operand::Both(Box::new([simple(&[*first], scopes)?, simple(&[*second], scopes)?])))
        }
        [Token { text: "!", .. }, rest @ ..] => Some(Operand::Not(Box::new(simple(rest, scopes)?))),
        _ => simple(tokens, scopes),
    }
}

fn simple(tokens: &[Token], scopes: &Scopes) -> Option<Operand> {
    if let Some(value) = expression(tokens) {
        return Some(Operand::Integer(value));
    }
    match tokens {
        [Token { text: "_", .. }] => Some(Operand::Sink),
        [Token { class: Class::Word, text, .. }] => Some(scopes.resolve(text)),
        [name @ Token { class: Class::Word, .. }, part @ Token { class: Class::Dotted, .. }] => {
            Some(Operand::Symbol([name.text, part.text].concat()))
        }
        [Token { class: Class::Number, text, .. }] => float(text),
        [Token { text: "-", .. }, Token { class: Class::Number, text, .. }] => match float(text)? {
            Operand::Double(bits) => Some(Operand::Double(bits ^ 1 << 63)),
            _ => None,
        },
        _ => None,
    }
}

fn float(text: &str) -> Option<Operand> {
    match text.split_at_checked(2)? {
        ("0f" | "0F", digits) if digits.len() == 8 => u32::from_str_radix(digits, 16).ok().map(Operand::Single),
        ("0d" | "0D", digits) if digits.len() == 16 => u64::from_str_radix(digits, 16).ok().map(Operand::Double),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(|value: f64| Operand::Double(value.to_bits())),
        _ => None,
    }
}

pub fn integer(text: &str) -> Option<u64> {
    let (digits, radix) = match text.trim_end_matches('U') {
        "WARP_SZ" => return Some(32),
        hex if hex.starts_with("0x") || hex.starts_with("0X") => (&hex[2..], 16),
        binary if binary.starts_with("0b") || binary.starts_with("0B") => (&binary[2..], 2),
        octal if octal.starts_with('0') => (octal, 8),
        decimal => (decimal, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}

/// The value of an integer expression over the operators that do not depend on signedness.
fn expression(mut tokens: &[Token]) -> Option<u64> {
    if tokens.len() > MAX_EXPRESSION {
        return None;
    }
    binary(&mut tokens, 0).filter(|_| tokens.is_empty())
}

fn binary(tokens: &mut &[Token], level: usize) -> Option<u64> {
    const LOOSEST_FIRST: [&[&str]; 6] = [&["|"], &["^"], &["&"], &["<<"], &["+", "-"], &["*"]];
    let Some(operators) = LOOSEST_FIRST.get(level) else { return unary(tokens) };
    let mut value = binary(tokens, level + 1)?;
    while tokens.first().is_some_and(|token| operators.contains(&token.text)) {
        let operator = tokens.split_off_first()?.text;
        let right = binary(tokens, level + 1)?;
        value = match operator {
            "|" => value | right,
            "^" => value ^ right,
            "&" => value & right,
            "<<" => value.checked_shl(right.try_into().ok()?)?,
            "+" => value.wrapping_add(right),
            "-" => value.wrapping_sub(right),
            _ => value.wrapping_mul(right),
        };
    }
    Some(value)
}

fn unary(tokens: &mut &[Token]) -> Option<u64> {
    match tokens.split_off_first()?.text {
        "+" => unary(tokens),
        "-" => unary(tokens).map(u64::wrapping_neg),
        "~" => unary(tokens).map(|value| !value),
        "(" => binary(tokens, 0).filter(|_| tokens.split_off_first().is_some_and(|token| token.text == ")")),
        text => integer(text),
    }
}
