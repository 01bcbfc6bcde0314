//! The variables that a module declares in memory.
//!
//! Proofs trust this. A declaration gives a name its space, its size, its alignment and, if they are plain numbers, its
//! first contents.

use rustc_hash::FxHashMap;

use super::memory::space_named;
use crate::error::LineError;
use crate::machine::Space;
use crate::target::ptx::Type;
use crate::target::ptx::lexer::{Class, Tokens};
use crate::target::ptx::operand::integer;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub space: Space,
    /// 0 if the size is left open.
    pub bytes: u64,
    pub align: u64,
    /// What it starts with, if that is plain numbers. The rest is zeros.
    pub contents: Option<Vec<u8>>,
}

impl Variable {
    pub fn is_local(&self) -> bool {
        self.space == Space::Private
    }
}

/// Those of functions too. A name that is declared in two ways is left out.
pub fn variables(text: &str) -> Result<FxHashMap<String, Variable>, LineError> {
    let (mut tokens, mut found, mut starts_statement) = (Tokens::new(text)?, FxHashMap::default(), true);
    while tokens.next.class != Class::End {
        let token = tokens.take()?;
        let space = token.text.strip_prefix('.').and_then(space_named).filter(|_| starts_statement);
        if let Some((name, variable)) = space.map(|space| declaration(space, &mut tokens)).transpose()?.flatten() {
            let known = found.entry(name).or_insert_with(|| Some(variable.clone()));
            known.take_if(|known| *known != variable);
        }
        let is_linkage = matches!(token.text, ".visible" | ".extern" | ".weak" | ".common");
        starts_statement =
            is_linkage || matches!(token.text, ";" | "{" | "}") || matches!(token.class, Class::Number | Class::Quoted);
    }
    Ok(found.into_iter().filter_map(|(name, variable)| Some((name, variable?))).collect())
}

/// Reads up to the semicolon.
fn declaration(space: Space, tokens: &mut Tokens) -> Result<Option<(String, Variable)>, LineError> {
    let mut words = Vec::new();
    while tokens.next.text != ";" && tokens.next.class != Class::End {
        words.push(tokens.take()?.text);
    }
    let (align, rest) = match &words[..] {
        [".align", align, rest @ ..] => (integer(align).filter(|align| align.is_power_of_two()), rest),
        rest => (None, rest),
    };
    let read = || {
        let [ty, name, rest @ ..] = rest else { return None };
        let size = u64::from(Type::named(ty.strip_prefix('.')?)?.bits.div_ceil(8));
        let (count, rest) = match rest {
            ["[", "]", rest @ ..] => (0, rest),
            ["[", count, "]", rest @ ..] => (integer(count)?, rest),
            _ => (1, rest),
        };
        let contents = match rest {
            [] => Some(Vec::new()),
            ["=", "{", values @ .., "}"] | ["=", values @ ..] => numbers(values, size),
            _ => return None,
        };
        Some((
            (*name).to_owned(),
            Variable { space, bytes: size.checked_mul(count)?, align: align.unwrap_or(size), contents },
        ))
    };
    Ok(read())
}

fn numbers(words: &[&str], size: u64) -> Option<Vec<u8>> {
    let number = |words: &[&str]| match words {
        [float] if float.starts_with("0f") && size == 4 || float.starts_with("0d") && size == 8 => {
            u64::from_str_radix(&float[2..], 16).ok()
        }
        [digits] if size <= 8 => integer(digits),
        ["-", digits] if size <= 8 => integer(digits).map(u64::wrapping_neg),
        _ => None,
    };
    let numbers = words.split(|word| *word == ",").map(number).collect::<Option<Vec<u64>>>()?;
    Some(numbers.into_iter().flat_map(|value| value.to_le_bytes().into_iter().take(size as usize)).collect())
}
