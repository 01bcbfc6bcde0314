//! Named input text.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use regex::Regex;

use crate::error::Error;

/// The largest input that is read.
const MAX_BYTES: u64 = 64 << 20;

/// The text of an input file, with the name that messages call it by.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    /// The text as it was given, if that differs.
    saved: Option<String>,
}

impl Source {
    /// Text from memory. A byte-order mark and carriage returns before line ends are dropped.
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        let clean = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Source { name: name.into(), saved: (clean != text).then(|| text.to_owned()), text: clean }
    }

    /// An edited copy of the text with this source's line ends, or its very bytes if nothing changed.
    pub(crate) fn as_saved<'a>(&'a self, edited: &'a str) -> Cow<'a, str> {
        match &self.saved {
            Some(saved) if edited == self.text => saved.into(),
            Some(saved) if saved.contains("\r\n") => edited.replace('\n', "\r\n").into(),
            _ => edited.into(),
        }
    }

    /// Reads a file, or standard input for `-`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (name, bytes) = read_bytes(path.as_ref(), |_| false)?;
        Source::from_bytes(name, bytes)
    }

    pub(crate) fn from_bytes(name: String, bytes: Vec<u8>) -> Result<Self, Error> {
        let fail = |cause: &dyn std::fmt::Display| Error::new(format!("{name}: {cause}"));
        if let Some(cause) = refusal(&bytes) {
            return Err(fail(&cause));
        }
        let text = String::from_utf8(bytes).map_err(|error| fail(&format!("{error}; save it as UTF-8")))?;
        Ok(Source::new(name, &text))
    }
}

/// The name and the bytes of a file, or of standard input for `-`. Reading stops just past the limit for text,
/// unless what was read `is_binary`.
pub(crate) fn read_bytes(path: &Path, is_binary: impl Fn(&[u8]) -> bool) -> Result<(String, Vec<u8>), Error> {
    let from_stdin = path == Path::new("-");
    let name = if from_stdin { "<stdin>".to_owned() } else { path.display().to_string() };
    let read = || -> std::io::Result<Vec<u8>> {
        let mut reader: Box<dyn Read> =
            if from_stdin { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        reader.by_ref().take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        if is_binary(&bytes) {
            reader.read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    };
    let bytes = read().map_err(|error| Error::new(format!("{name}: {error}")))?;
    Ok((name, bytes))
}

fn refusal(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            Some("this is LLVM bitcode; turn it into text with llvm-dis")
        }
        [0x7f, b'E', b'L', b'F', ..] => {
            Some("this is a code object; compile with -S or -S -emit-llvm, or disassemble it with llvm-objdump -d")
        }
        _ if bytes.len() as u64 > MAX_BYTES => {
            Some("the file is over the limit of 64 MiB; split it, for instance with llvm-extract")
        }
        _ if bytes.trim_ascii().is_empty() => Some("the file is empty; check the command that wrote it"),
        _ => None,
    }
}

/// Compiles a pattern that is part of the program.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The part `whole` of `text`, with each range swapped for its text, and the rest passed through `keep`.
pub fn edit(
    text: &str,
    whole: Range<usize>,
    edits: impl IntoIterator<Item = (Range<usize>, String)>,
    keep: impl Fn(&str) -> String,
) -> String {
    let (mut edited, mut done) = (String::new(), whole.start);
    for (range, new) in edits {
        edited += &keep(&text[done..range.start.max(done)]);
        edited += &new;
        done = range.end.max(done);
    }
    edited + &keep(&text[done..whole.end])
}
