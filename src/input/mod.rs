//! Programs in the files that users have. LLVM's own tools turn the binary ones into text.

mod binary;
mod listing;

use std::path::Path;

use itertools::Itertools;

use crate::error::{Error, LineError};
use crate::source::{self, Source};
use crate::target::Target;
use binary::Unpacker;

/// What starts and ends each chip's part of a bundle of text, after a comment sign.
const BUNDLE_MARKS: [&str; 2] = [" __CLANG_OFFLOAD_BUNDLE____START__ ", " __CLANG_OFFLOAD_BUNDLE____END__ "];

/// The programs for `target` in a file, or in standard input for `-`. Only a linked file has several.
/// LLVM's tools are taken from beside `llc`, if that is given.
pub fn read_all(path: &Path, target: Target, llc: Option<&Path>) -> Result<Vec<Source>, Error> {
    let (name, bytes) = source::read_bytes(path, binary::is_binary)?;
    let locate = |cause: String| LineError::new(0, cause).in_file(&name);
    if !binary::is_binary(&bytes) {
        let source = Source::from_bytes(name.clone(), bytes)?;
        let own_part = part_of_bundle(&source.text, target).map_err(locate)?;
        let text = own_part.or_else(|| listing::as_assembly(&source.text));
        return Ok(vec![text.map_or(source, |text| Source::new(name, &text))]);
    }
    let texts = Unpacker::new(target, llc).and_then(|unpacker| unpacker.texts(&bytes));
    let texts = texts.map_err(|error| locate(error.to_string()))?;
    let part_name = |index: usize| if texts.len() == 1 { name.clone() } else { format!("{name}#{index}") };
    texts.iter().enumerate().map(|(index, text)| Source::from_bytes(part_name(index), text.clone().into())).collect()
}

/// The one program in a file.
pub fn read(path: &Path, target: Target, llc: Option<&Path>) -> Result<Source, Error> {
    read_all(path, target, llc)?.into_iter().exactly_one().map_err(|programs| {
        let (name, count) = (path.display(), programs.count());
        Error::new(format!("{name}: it holds {count} code objects; take one out with llvm-objdump --offloading"))
    })
}

/// A bundle of text with all but the target's lines blank, or `None` for other text.
fn part_of_bundle(text: &str, target: Target) -> Result<Option<String>, String> {
    let entry = |line, mark| str::trim(line).get(1..)?.strip_prefix(mark);
    let entries = text.lines().filter_map(|line| entry(line, BUNDLE_MARKS[0])).collect_vec();
    if entries.is_empty() {
        return Ok(None);
    }
    let (wanted, mut is_inside) = (entries_for(&entries, target)?[0], false);
    let mut lines = text.lines().map(|line| {
        let is_mark = BUNDLE_MARKS.iter().any(|mark| entry(line, mark) == Some(wanted));
        is_inside ^= is_mark;
        if is_inside && !is_mark { line } else { "" }
    });
    Ok(Some(lines.join("\n") + "\n"))
}

/// Those of a bundle's entries, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`, that are for `target`. There is one at least.
fn entries_for<'a>(entries: &[&'a str], target: Target) -> Result<Vec<&'a str>, String> {
    let chip =
        |entry| str::split(entry, ['-', ':', '.']).rfind(|part| part.starts_with("gfx") || part.starts_with("sm_"));
    let own = entries.iter().copied().filter(|entry| chip(entry) == Some(target.name())).collect_vec();
    match entries.iter().filter_map(|entry| chip(entry)).sorted().dedup().join(", ") {
        _ if !own.is_empty() => Ok(own),
        chips if chips.is_empty() => Err("there is no AMD code in it; for NVIDIA, give PTX (cuobjdump -ptx)".into()),
        chips => Err(format!("it holds code for {chips}, and none for {target}")),
    }
}
