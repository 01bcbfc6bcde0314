//! The names of values in a replacement. They say where to cut a proof, and nothing rests on them.
//!
//! `%lf7_t3` belongs to replacement 7, and `%lf7_v120` is its result for the source's value 120.

use crate::kernel::{Kernel, ValueId};

/// Gives names that a text does not have.
pub struct Namer(String);

impl Namer {
    pub fn new(text: &str) -> Self {
        let is_taken = |stem: &str| {
            text.match_indices(stem).any(|(at, _)| text[at + stem.len()..].starts_with(|it: char| it.is_ascii_digit()))
        };
        let stem = (1..).map(|count| format!("%l{}", "f".repeat(count))).find(|stem| !is_taken(stem));
        Namer(stem.unwrap_or_default())
    }

    pub fn prefix(&self, replacement: usize) -> String {
        format!("{}{replacement}_", self.0)
    }

    pub fn result(&self, replacement: usize, value: ValueId) -> String {
        format!("{}v{}", self.prefix(replacement), value.0)
    }
}

/// The replacement that a name belongs to, and the value that it is the result for.
pub(super) fn read(name: &str) -> Option<(usize, Option<ValueId>)> {
    let (replacement, rest) = name.strip_prefix("%lf")?.trim_start_matches('f').split_once('_')?;
    Some((replacement.parse().ok()?, rest.strip_prefix('v').and_then(|number| number.parse().ok()).map(ValueId)))
}

pub fn has_hints(kernel: &Kernel) -> bool {
    kernel.values.iter().any(|value| read(&value.name).is_some())
}
