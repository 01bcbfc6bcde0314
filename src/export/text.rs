//! Keeps the names in rule files from becoming code.

use rustc_hash::FxHashSet;

/// Text for a line comment. Nothing in it ends the line, joins the next, or is read by lit.
pub fn one_line(text: &str) -> String {
    let plain = text.replace(|letter: char| letter.is_control() || letter == '\\', " ");
    let mut pieces = plain.split(':');
    let first = pieces.next().unwrap_or_default().to_owned();
    // A directive is a word in capitals with a colon after it.
    let gap = |before: &str| if before.ends_with(|letter: char| letter.is_ascii_uppercase()) { " :" } else { ":" };
    pieces.fold(first, |line, piece| format!("{line}{}{piece}", gap(&line)))
}

/// Hands out distinct names that are identifiers and file names everywhere.
#[derive(Default)]
pub struct Identifiers(FxHashSet<String>);

impl Identifiers {
    pub fn fresh(&mut self, name: &str) -> String {
        let safe = |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '_' };
        let lead = if name.starts_with(|letter: char| letter.is_ascii_alphabetic()) { "" } else { "rule_" };
        let stem: String = lead.chars().chain(name.chars().map(safe)).take(100).collect();
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}_{number}")));
        names.find(|name| self.0.insert(name.clone())).unwrap_or(stem)
    }
}

/// `template` with each `@KEY@` replaced. What is put in is not searched again.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let keys = regex::Regex::new("@([A-Z]+)@").expect("a valid pattern");
    let value = |found: &regex::Captures| values.iter().find(|(key, _)| *key == &found[1]).map_or("", |pair| pair.1);
    keys.replace_all(template, value).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        assert_eq!(one_line("a\nRUN: b.rules:3 \\"), "a RUN : b.rules:3  ");
        let mut names = Identifiers::default();
        assert_eq!(["a-b", "A.b", "../é"].map(|name| names.fresh(name)), ["a_b", "a_b_2", "rule_____"]);
        assert_eq!(fill("@A@ @B@", &[("A", "@B@"), ("B", "b")]), "@B@ b");
    }
}
