//! What a rule file says about a rule besides its meaning. No proof rests on it.

use super::sexp::Sexp;
use crate::error::LineError;
use crate::target::Target;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// `(saving TARGET N)`: the right side has this many instructions fewer than the left as written.
    pub savings: Vec<(Target, u32)>,
    /// `(origin "TEXT")`: how the rule was found. A written rule has none.
    pub origin: Option<String>,
    /// `(seen N)`: how often the harvested code has the left side.
    pub seen: Option<u32>,
    /// `(example "EXPR")`: a left side with no condition and no open constant that the rule applies to.
    pub example: Option<String>,
}

impl Record {
    /// Takes `clause` in, and says whether it was one of a record's.
    pub(super) fn read(&mut self, clause: &Sexp) -> Result<bool, LineError> {
        match clause.form()? {
            ("saving", [target, count]) => {
                let count = count.atom()?.parse().map_err(|_| count.error("a saving is a count of instructions"))?;
                self.savings.push((read_target(target)?, count));
            }
            ("origin", [text]) => self.origin = Some(text.text()?.to_owned()),
            ("seen", [count]) => self.seen = Some(count.atom()?.parse().map_err(|_| count.error("expected a count"))?),
            ("example", [text]) => self.example = Some(text.text()?.to_owned()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn clauses(&self) -> impl Iterator<Item = String> {
        let savings = self.savings.iter().map(|&(target, count)| format!("(saving {} {count})", print_target(target)));
        // Text in a rule file has no escapes.
        let text = |name, text: &Option<String>| {
            Some(format!("({name} \"{}\")", text.as_ref()?.replace('"', "'").replace(char::is_control, " ")))
        };
        let seen = self.seen.map(|count| format!("(seen {count})"));
        savings.chain(seen).chain(text("example", &self.example)).chain(text("origin", &self.origin))
    }
}

/// Reads `gfx1100`, or `gfx1100/64` for a wave size that is not the chip's default.
pub(super) fn read_target(sexp: &Sexp) -> Result<Target, LineError> {
    let atom = sexp.atom()?;
    let (name, wave) =
        atom.split_once('/').map_or((atom, None), |(name, wave)| (name, Some(wave.parse().unwrap_or(0))));
    Target::new(name, wave).map_err(|error| sexp.error(error.to_string()))
}

pub(super) fn print_target(target: Target) -> String {
    match Target::new(target.name(), None) {
        Ok(default) if default == target => target.to_string(),
        _ => format!("{target}/{}", target.lanes()),
    }
}
