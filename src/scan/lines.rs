//! Source lines, from the `.file` and `.loc` directives of PTX and of AMD assembly.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

use super::report::SourceLine;

/// With DWARF 5, a folder stands before the file's name.
static FILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*\.file\s+([0-9]+)\s+(?:"(?:[^"\\]|\\.)*"\s+)?"((?:[^"\\]|\\.)*)""#).expect("a valid pattern")
});
static ESCAPE: LazyLock<regex::bytes::Regex> =
    LazyLock::new(|| regex::bytes::Regex::new(r"\\(?:([0-3][0-7]{2})|(.))").expect("a valid pattern"));

#[derive(Default)]
pub struct LineTable {
    files: FxHashMap<u32, String>,
    /// Each `.loc`'s own line, its file and its source line.
    marks: Vec<(u32, u32, u32)>,
}

impl LineTable {
    pub fn new(text: &str) -> Self {
        let mut table = LineTable::default();
        let file = |found: Captures| Some((found[1].parse().ok()?, unescape(&found[2])));
        for (number, line) in (1..).zip(text.lines()) {
            if let Some(rest) = line.trim_start().strip_prefix(".loc") {
                let numbers = rest.split_whitespace().map_while(|word| word.parse().ok()).next_tuple();
                table.marks.extend(numbers.map(|(file, line)| (number, file, line)));
            } else {
                table.files.extend(FILE.captures(line).and_then(file));
            }
        }
        table
    }

    /// Where `line` of a function that starts on line `start` came from.
    pub fn source(&self, start: u32, line: u32) -> Option<SourceLine> {
        let &(marked, file, line) = self.marks[..self.marks.partition_point(|mark| mark.0 <= line)].last()?;
        (marked >= start && line != 0).then_some(SourceLine { file: self.files.get(&file)?.clone(), line })
    }
}

/// Compilers write bytes outside ASCII in octal.
fn unescape(quoted: &str) -> String {
    let bytes = ESCAPE.replace_all(quoted.as_bytes(), |found: &regex::bytes::Captures| match found.get(1) {
        Some(digits) => vec![digits.as_bytes().iter().fold(0, |byte, digit| 8 * byte + (digit - b'0'))],
        None => found[2].to_vec(),
    });
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_compilers_directives() {
        let text = ".file 1 \"/src\" \"gr\\303\\274n.c\" md5 0x1\n.loc 1 7 2 ; x\na\n.loc 1 0 2\nb\n\
                    .loc 2 9 3, function_name $L, inlined_at 1 5 5\nc\n.local .b32 x;\nd\n.file 2 \"C:\\\\k.cu\", 1, 2";
        let table = LineTable::new(text);
        let at = |start, line| table.source(start, line).map(|it| format!("{}:{}", it.file, it.line));
        assert_eq!(at(1, 3).unwrap(), "grün.c:7");
        assert_eq!(at(1, 9).unwrap(), "C:\\k.cu:9");
        assert_eq!([at(1, 1), at(1, 5), at(8, 9)], [None, None, None]);
    }
}
