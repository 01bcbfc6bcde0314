//! What the assembler asks of an instruction's letters and commas, which the reader passes over.

use std::sync::LazyLock;

use regex::Regex;

use super::Flaw;
use super::encoding::require;

/// A name or a number, with what stands before it if that asks for capitals.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:inst(?:id.|skip) ?\( ?|[a-z01]+_(?:sel|unused):)([A-Za-z]\w*)|[\w.]+").expect("valid")
});

/// `text` is an instruction whose lower-case form was understood. Its words are one space apart.
pub(super) fn check(text: &str) -> Result<(), Flaw> {
    let operands = text.split_once(' ').map_or("", |(_, operands)| operands);
    let has_gap = operands.starts_with(',') || operands.contains(",,") || operands.contains(", ,");
    require(!has_gap, "an operand is missing before a comma")?;
    if operands.contains("depctr_") {
        let is_whole = |field: &str| field.trim().ends_with(')');
        require(operands.split([',', '&']).all(is_whole), "a counter is missing beside `,` or `&`")?;
    }
    if !operands.contains(|letter: char| letter.is_ascii_uppercase() || letter == ':' || letter == '(') {
        return Ok(());
    }
    for found in WORD.captures_iter(operands) {
        let (word, wanted) = match found.get(1) {
            Some(value) => (value.as_str(), value.as_str().to_ascii_uppercase()),
            None if found[0].starts_with(|first: char| first.is_ascii_digit()) => continue,
            None => (&found[0], found[0].to_ascii_lowercase()),
        };
        if word != wanted {
            return Flaw::unmodelled(format!("to the assembler `{word}` is a symbol; write `{wanted}`"));
        }
    }
    Ok(())
}
