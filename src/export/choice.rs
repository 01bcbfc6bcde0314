//! Which rules the user asks for.

use std::path::Path;

use super::Subject;
use crate::error::Error;
use crate::rule::RuleSet;
use crate::toolchain::{Tool, Toolchain};

#[derive(Default)]
pub struct Choice {
    /// Names, in which `*` stands for any text. None means all.
    pub names: Vec<String>,
    /// Files or folders, by their last components. None means all.
    pub files: Vec<String>,
    pub least_saving: u32,
    /// The stock compiler that rules are tried on.
    pub tools: Option<Toolchain>,
    /// Keep only what it misses in all of its modes.
    pub beats_llc: bool,
    /// Keep only the patterns whose tests pass on this llc.
    pub patched: Option<Tool>,
}

impl Choice {
    /// The rules with one of the names in one of the files. A name or file that no rule has is an error.
    pub fn among<'r>(&self, rules: &'r RuleSet) -> Result<Vec<Subject<'r>>, Error> {
        let all = || {
            rules
                .rewrites
                .iter()
                .map(Subject::Rewrite)
                .chain(rules.tiles.iter().map(Subject::Tile))
                .chain(rules.peepholes.iter().map(Subject::Peephole))
        };
        let has_name = |rule: Subject, name: &String| fits(name, rule.name());
        let is_in = |rule: Subject, file: &String| {
            Path::new(&*rule.origin().file).ancestors().any(|path| path.ends_with(file.trim_start_matches("./")))
        };
        if let Some(name) = self.names.iter().find(|name| !all().any(|rule| has_name(rule, name))) {
            let nearest = all().map(Subject::name).min_by_key(|known| strsim::damerau_levenshtein(known, name));
            return Err(Error::new(format!(
                "no rule is called `{name}`; the nearest is `{}`",
                nearest.unwrap_or_default()
            )));
        }
        if let Some(file) = self.files.iter().find(|file| !all().any(|rule| is_in(rule, file))) {
            return Err(Error::new(format!("no rule comes from `{file}`; --rules reads files that are not built in")));
        }
        let named = all().filter(|&rule| self.names.is_empty() || self.names.iter().any(|name| has_name(rule, name)));
        Ok(named.filter(|&rule| self.files.is_empty() || self.files.iter().any(|file| is_in(rule, file))).collect())
    }

    pub fn asks_for_gain(&self) -> bool {
        self.least_saving > 0 || self.beats_llc
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    let pieces = itertools::join(pattern.split('*').map(regex::escape), ".*");
    regex::Regex::new(&format!("^{pieces}$")).is_ok_and(|pattern| pattern.is_match(name))
}
