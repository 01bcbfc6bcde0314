//! What each name means at a point in a function.

use rustc_hash::FxHashMap;

use super::operand::Operand;
use super::syntax::Register;
use super::types::Type;

/// The deepest nesting of braces that is read.
const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy, Debug)]
pub enum Binding {
    Register(Type),
    /// The `.param` argument or result at this position.
    Parameter(usize),
    Result(usize),
    /// A vector register or a variable in memory.
    Other,
}

#[derive(Default)]
struct Scope<'a> {
    id: u32,
    /// By name and whether it is a prefix, as `%r` is in `%r<9>`; with the count.
    names: FxHashMap<(&'a str, bool), (Binding, u32)>,
}

#[derive(Default)]
pub struct Scopes<'a> {
    outer: Vec<Scope<'a>>,
    inner: Scope<'a>,
    opened: u32,
}

impl<'a> Scopes<'a> {
    pub fn open(&mut self) -> Result<(), String> {
        if self.outer.len() == MAX_DEPTH {
            return Err(format!("braces are nested over the limit of {MAX_DEPTH}"));
        }
        self.opened += 1;
        self.outer.push(std::mem::replace(&mut self.inner, Scope { id: self.opened, ..Scope::default() }));
        Ok(())
    }

    /// False if this was the function's own scope.
    pub fn close(&mut self) -> bool {
        self.outer.pop().map(|outer| self.inner = outer).is_some()
    }

    /// Declares one name, or `count` names numbered from 0.
    pub fn declare(&mut self, name: &'a str, count: Option<u32>, binding: Binding) -> Result<(), String> {
        if count.is_some() && name.ends_with(|last: char| last.is_ascii_digit()) {
            return Err(format!("the numbered registers `{name}` need a prefix that does not end in a digit"));
        }
        match self.inner.names.insert((name, count.is_some()), (binding, count.unwrap_or(1))) {
            Some(_) => Err(format!("`{name}` is declared twice")),
            None => Ok(()),
        }
    }

    pub fn resolve(&self, name: &str) -> Operand {
        let prefix = name.trim_end_matches(|last: char| last.is_ascii_digit());
        let digits = &name[prefix.len()..];
        let number = digits.parse::<u32>().ok();
        let found = std::iter::once(&self.inner).chain(self.outer.iter().rev()).find_map(|scope| {
            let numbered = || scope.names.get(&(prefix, true)).filter(|(_, count)| number.is_some_and(|n| n < *count));
            // Whether `%r01` is another name of `%r1` is left open.
            let padded = digits.len() > 1 && digits.starts_with('0');
            let exact = scope.names.get(&(name, false)).map(|&(binding, _)| binding);
            let binding = exact.or_else(|| numbered().map(|found| if padded { Binding::Other } else { found.0 }))?;
            Some((scope.id, binding))
        });
        match found {
            Some((scope, Binding::Register(ty))) => Operand::Register(Register { name: name.to_owned(), scope, ty }),
            Some((_, Binding::Parameter(index))) => Operand::Parameter(index),
            Some((_, Binding::Result(index))) => Operand::Result(index),
            _ => Operand::Symbol(name.to_owned()),
        }
    }
}
