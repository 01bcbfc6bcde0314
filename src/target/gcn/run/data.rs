//! The bytes that an assembly file gives its symbols.
//!
//! Proofs trust this. A symbol has the bytes of the data directives straight after its label, and the alignment of a
//! `.p2align` straight before it. Anything else ends the table, and what is missing matches nothing.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::target::gcn::constant::Number;
use crate::target::gcn::module::without_comments;

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub align: u64,
    pub bytes: Vec<u8>,
}

/// What follows each label, up to the first line that is not plain data. A private symbol's name loses its prefix,
/// and a name that two labels then share has no table.
pub fn tables(text: &str) -> FxHashMap<String, Table> {
    let lines = without_comments(text).unwrap_or_default();
    let (mut tables, mut is_open, mut align) = (Vec::<(&str, Table)>::new(), false, 1);
    for code in lines.iter().map(|line| line.trim()).filter(|code| !code.is_empty()) {
        let last = tables.last_mut().filter(|_| is_open);
        match code.strip_suffix(':').map(|label| label.trim_matches('"').trim_start_matches(".L")) {
            // llc gives a `dso_local` variable a second name.
            Some(label)
                if last.as_ref().is_some_and(|(name, it)| it.bytes.is_empty() && label == format!("{name}$local")) => {}
            Some(label) => {
                tables.push((label.trim_end_matches("$local"), Table { align, bytes: Vec::new() }));
                is_open = true;
            }
            None => is_open = last.zip(bytes(code)).map(|((_, table), bytes)| table.bytes.extend(bytes)).is_some(),
        }
        let power = code.strip_prefix(".p2align").and_then(|rest| rest.split(',').next()?.trim().parse().ok());
        align = power.and_then(|power| 1u64.checked_shl(power)).unwrap_or(1);
    }
    let counts = tables.iter().map(|&(name, _)| name).counts();
    let is_clear = |(name, table): &(&str, Table)| counts[name] == 1 && !table.bytes.is_empty();
    tables.into_iter().filter(is_clear).map(|(name, table)| (name.to_owned(), table)).collect()
}

fn bytes(code: &str) -> Option<Vec<u8>> {
    let (directive, operands) = code.split_once(char::is_whitespace)?;
    let number = |text: &str| if let Number::Integer(value) = Number::parse(text.trim())? { Some(value) } else { None };
    let size = match directive {
        ".ascii" | ".asciz" => {
            return string(code.split_once('"')?.1)
                .map(|text| [text, vec![0; usize::from(directive == ".asciz")]].concat());
        }
        ".zero" => {
            let (count, byte) = operands.split_once(',').unwrap_or((operands, "0"));
            return Some(vec![
                number(byte)? as u8;
                usize::try_from(number(count)?).ok().filter(|&count| count <= 1 << 20)?
            ]);
        }
        ".byte" => 1,
        ".short" => 2,
        ".long" => 4,
        ".quad" => 8,
        _ => return None,
    };
    let numbers = operands.split(',').map(number).collect::<Option<Vec<i64>>>()?;
    Some(numbers.into_iter().flat_map(|value| value.to_le_bytes().into_iter().take(size)).collect())
}

/// The bytes up to the closing quote.
fn string(text: &str) -> Option<Vec<u8>> {
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    loop {
        let (byte, length) = match rest {
            [b'"', after @ ..] => return after.is_empty().then_some(bytes),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, 4)
            }
            [b'\\', letter, ..] => (b"\x08\x0c\n\r\t\"\\"[b"bfnrt\"\\".iter().position(|known| known == letter)?], 2),
            [byte, ..] => (*byte, 1),
            [] => return None,
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
