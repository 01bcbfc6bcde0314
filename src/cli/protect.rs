//! Refuses to write over what is not lanefold's to replace. Commands ask before their work, not after it.

use std::fs;
use std::path::{Path, PathBuf};

use same_file::Handle;
use walkdir::WalkDir;

use crate::error::Error;

/// Refuses an output that is one of `inputs`, under any name. A folder stands for its rule files.
pub fn inputs<'a>(output: Option<&Path>, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<(), Error> {
    let Some(output) = output.filter(|path| *path != Path::new("-")) else { return Ok(()) };
    let Some(written) = handle(output) else { return Ok(()) };
    let is_written = |input: &PathBuf| {
        let entries = WalkDir::new(input).into_iter().flatten();
        let mut read = entries.filter(|it| it.depth() == 0 || it.path().extension().is_some_and(|end| end == "rules"));
        match input.to_str() {
            Some("-") => Handle::stdin().is_ok_and(|stdin| stdin == written),
            _ => read.any(|entry| handle(entry.path()).as_ref() == Some(&written)),
        }
    };
    match inputs.into_iter().any(is_written) {
        true => Err(Error::new(format!("{} is an input, and would be lost; write to another file", output.display()))),
        false => Ok(()),
    }
}

/// Refuses a file that exists, has text in it, and is not what `lanefold COMMAND` writes there by `is_own`.
pub fn foreign(path: &Path, command: &str, is_own: impl FnOnce(&str) -> bool) -> Result<(), Error> {
    let is_own = |bytes: Vec<u8>| bytes.is_empty() || is_own(&String::from_utf8_lossy(&bytes).replace("\r\n", "\n"));
    let name = path.display();
    match path.is_file() && !fs::read(path).is_ok_and(is_own) {
        true => Err(Error::new(format!("{name} was not written by `lanefold {command}`; move it, or write elsewhere"))),
        false => Ok(()),
    }
}

/// The identity of a regular file. Opening a pipe would wait for its writer.
pub fn handle(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}
