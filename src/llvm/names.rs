//! Renames local values in the text of instructions.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::source::pattern;

/// `text` with each local name, and each numbered label as `%n`, swapped for what `new` gives.
pub fn rename(text: &str, mut new: impl FnMut(&str) -> Option<String>) -> String {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?m)(%[-a-zA-Z$._0-9]+|%"[^"\n]*")|^([ \t]*)([0-9]+):|"[^"\n]*""#));
    let swap = |found: &Captures| {
        let renamed = match (found.get(1), found.get(3)) {
            (Some(name), _) => new(name.as_str()),
            (_, Some(label)) => {
                new(&format!("%{}", label.as_str())).map(|name| format!("{}{}:", &found[2], &name[1..]))
            }
            _ => None,
        };
        renamed.unwrap_or_else(|| found[0].to_owned())
    };
    NAME.replace_all(text, swap).into_owned()
}

/// `%"x"` is `%x`, but `%"1"` is not `%1`.
pub fn plain(name: &str) -> String {
    let inner = name.strip_prefix("%\"").and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| inner.parse::<u64>().is_err()).map_or(name.to_owned(), |inner| format!("%{inner}"))
}

/// An instruction on one line, without its result's name, its references to the rest of the module,
/// and `noundef`, whose undefined behaviour a replacement that runs earlier could not count on.
pub fn detached(instruction: &str) -> String {
    static EXTRA: LazyLock<Regex> = LazyLock::new(|| {
        let (name, dropped) =
            (r#"[%@][-a-zA-Z$._0-9]+|[%@]?"[^"]*""#, r"\b(tail|notail) | noundef\b| #[0-9]+|;.*|,\s*!(?s:.*)");
        pattern(&format!(r"^(?:{name})\s*=\s*|(?<kept>{name})|{dropped}"))
    });
    itertools::join(EXTRA.replace_all(instruction, "$kept").split_whitespace(), " ")
}

static USE_LIST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t]*uselistorder(_bb)?[ \t].*\n"));

/// `text` without the directives that list a value's uses, which a change of those makes invalid.
pub fn without_use_lists(text: &str) -> String {
    USE_LIST.replace_all(text, "").into_owned()
}

/// The same, but those of local values stay. The order of uses steers llc, so a function that does not change needs them.
pub fn without_shared_use_lists(text: &str) -> String {
    static LOCAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"uselistorder .* %[-a-zA-Z$._0-9]+, \{[0-9, ]*\}\n"));
    let kept = |found: &Captures| if LOCAL.is_match(&found[0]) { found[0].to_owned() } else { String::new() };
    USE_LIST.replace_all(text, kept).into_owned()
}

/// The attachment `, !dbg !7` of an instruction, or nothing.
pub fn debug_attachment(instruction: &str) -> &str {
    static ATTACHMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r",\s*!dbg\s+![0-9]+"));
    ATTACHMENT.find(instruction).map_or("", |found| found.as_str())
}
