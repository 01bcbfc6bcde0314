//! C++'s variables, and its expressions of casts, shifts, `&` and `|`, as IR.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use rustc_hash::FxHashMap;

use super::{Read, pattern};
use crate::emit::IrWriter;

/// A pattern for the names of the types.
pub const TYPE: &str = "unsigned long long|unsigned __int128|unsigned|bool|float|double";

static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\((?:{TYPE})\)|\w+(?:\[\d+\])?|<<|>>|\S")));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CType {
    pub bits: u32,
    pub is_float: bool,
}

impl CType {
    pub fn named(name: &str) -> Option<CType> {
        let bits = match name {
            "bool" => 1,
            "unsigned" | "float" => 32,
            "unsigned long long" | "double" => 64,
            "unsigned __int128" => 128,
            _ => return None,
        };
        Some(CType { bits, is_float: matches!(name, "float" | "double") })
    }
}

/// An unsigned integer in IR.
#[derive(Clone, Debug)]
pub struct Value {
    pub bits: u32,
    pub name: String,
}

/// A variable, or an element of an array.
pub struct Variable {
    pub ty: CType,
    /// Its bits, once it is set.
    pub value: Option<String>,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Local,
    /// The caller's memory, which a result may overlap.
    Argument,
    Result,
}

pub struct Scope {
    pub writer: IrWriter,
    variables: FxHashMap<String, Variable>,
    has_written_result: bool,
}

impl Scope {
    pub fn new(writer: IrWriter) -> Self {
        Scope { writer, variables: FxHashMap::default(), has_written_result: false }
    }

    pub fn declare(&mut self, name: &str, variable: Variable) -> Read<()> {
        self.variables.insert(name.to_owned(), variable).map_or(Ok(()), |_| Err(format!("`{name}` is declared twice")))
    }

    pub fn variable(&self, name: &str) -> Read<&Variable> {
        self.variables.get(name).ok_or_else(|| format!("`{name}` is not declared"))
    }

    /// The bits of a variable of any type.
    pub fn load(&self, name: &str) -> Read<Value> {
        let Variable { ty, value, kind } = self.variable(name)?;
        if *kind == Kind::Result || *kind == Kind::Argument && self.has_written_result {
            return Err(format!("`{name}` is read after a result may have been written over it"));
        }
        Ok(Value { bits: ty.bits, name: value.clone().ok_or_else(|| format!("`{name}` is read before it is set"))? })
    }

    /// Sets the bits of a variable of any type.
    pub fn store(&mut self, name: &str, value: Value) -> Read<()> {
        let variable = self.variables.get_mut(name).filter(|it| it.kind != Kind::Argument && it.ty.bits == value.bits);
        let variable = variable.ok_or_else(|| format!("`{name}` cannot be set to {} bits", value.bits))?;
        variable.value = Some(value.name);
        self.has_written_result |= variable.kind == Kind::Result;
        Ok(())
    }

    /// C++'s conversion to an integer type.
    pub fn convert(&mut self, value: Value, ty: CType) -> Read<Value> {
        match ty {
            CType { is_float: true, .. } => Err("a conversion to a float is not read".into()),
            CType { bits: 1, .. } => Ok(self.write(1, format!("icmp ne i{} {}, 0", value.bits, value.name))),
            CType { bits, .. } => Ok(self.resize(value, bits)),
        }
    }

    pub fn resize(&mut self, value: Value, bits: u32) -> Value {
        let opcode = if bits < value.bits { "trunc" } else { "zext" };
        match bits == value.bits {
            true => value,
            false => self.write(bits, format!("{opcode} i{} {} to i{bits}", value.bits, value.name)),
        }
    }

    pub fn write(&mut self, bits: u32, instruction: String) -> Value {
        Value { bits, name: self.writer.value(instruction) }
    }

    pub fn evaluate(&mut self, text: &str) -> Read<Value> {
        let tokens = TOKEN.find_iter(text).map(|token| token.as_str()).collect_vec();
        let mut rest = &tokens[..];
        let value = self.binary(&mut rest, &[("|", "or"), ("&", "and")])?;
        rest.first().map_or(Ok(value), |token| Err(format!("cannot read `{token}` in `{text}`")))
    }

    /// `operators` has signs with their opcodes, the loosest first.
    fn binary(&mut self, tokens: &mut &[&str], operators: &[(&str, &str)]) -> Read<Value> {
        let [(sign, opcode), tighter @ ..] = operators else { return self.shift(tokens) };
        let mut left = self.binary(tokens, tighter)?;
        while take(tokens, sign) {
            let right = self.binary(tokens, tighter)?;
            let bits = left.bits.max(right.bits);
            if bits == 1 {
                return Err("arithmetic in `int` is not read".into());
            }
            let [x, y] = [left, right].map(|value| self.resize(value, bits).name);
            left = self.write(bits, format!("{opcode} i{bits} {x}, {y}"));
        }
        Ok(left)
    }

    fn shift(&mut self, tokens: &mut &[&str]) -> Read<Value> {
        let value = self.unary(tokens)?;
        let Some((_, opcode)) = [("<<", "shl"), (">>", "lshr")].into_iter().find(|(sign, _)| take(tokens, sign)) else {
            return Ok(value);
        };
        let count =
            tokens.split_off_first().and_then(|token| (0..value.bits).find(|count| count.to_string() == *token));
        let count = count.filter(|_| value.bits > 1).ok_or("a shift's count must be a number below the width")?;
        Ok(self.write(value.bits, format!("{opcode} i{} {}, {count}", value.bits, value.name)))
    }

    fn unary(&mut self, tokens: &mut &[&str]) -> Read<Value> {
        let token = *tokens.split_off_first().ok_or("an expression ends early")?;
        let within = |start, end| token.strip_prefix(start)?.strip_suffix(end);
        if let Some(ty) = within("(", ")").and_then(CType::named) {
            let operand = self.unary(tokens)?;
            self.convert(operand, ty)
        } else if let Some(number) = within("0x", "u").and_then(|digits| u32::from_str_radix(digits, 16).ok()) {
            Ok(Value { bits: 32, name: (number as i32).to_string() })
        } else if token == "(" {
            let inner = self.binary(tokens, &[("|", "or"), ("&", "and")])?;
            if take(tokens, ")") { Ok(inner) } else { Err("`(` is never closed".into()) }
        } else if self.variable(token)?.ty.is_float {
            Err(format!("the conversion of `{token}` to an integer is not read"))
        } else {
            self.load(token)
        }
    }
}

fn take(tokens: &mut &[&str], wanted: &str) -> bool {
    tokens.first() == Some(&wanted) && tokens.split_off_first().is_some()
}
