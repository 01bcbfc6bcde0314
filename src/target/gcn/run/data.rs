//! The bytes that an assembly file gives its symbols.

use rustc_hash::FxHashMap;

use crate::target::gcn::constant::Number;

/// The bytes after each label, up to the first line that is not plain data. A private symbol's name loses its prefix.
pub fn tables(text: &str) -> FxHashMap<String, Vec<u8>> {
    let (mut tables, mut current) = (FxHashMap::<String, Vec<u8>>::default(), None);
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(';')) {
        let code = line.split(';').next().unwrap_or_default().trim();
        match code.strip_suffix(':') {
            Some(alias) if alias.ends_with("$local") => {}
            Some(label) => current = Some(label.trim_matches('"').trim_start_matches(".L")),
            None => match current.zip(bytes(line, code)) {
                Some((name, bytes)) => tables.entry(name.to_owned()).or_default().extend(bytes),
                None => current = None,
            },
        }
    }
    tables
}

/// `code` is `line` without its comment.
fn bytes(line: &str, code: &str) -> Option<Vec<u8>> {
    let (directive, operands) = code.split_once(char::is_whitespace)?;
    let number = |text: &str| if let Number::Integer(value) = Number::parse(text.trim())? { Some(value) } else { None };
    let size = match directive {
        ".ascii" | ".asciz" => {
            return string(line.split_once('"')?.1)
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
            [b'"', ..] => return Some(bytes),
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
