//! Counts AMD code in llvm-mc's listing.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Cost;

/// The beginnings of the instructions that compute nothing.
const OVERHEAD: [&str; 8] =
    ["s_wait", "s_nop", "s_delay_alu", "s_clause", "s_setpc", "s_set_pc", "s_endpgm", "s_code_end"];

/// One function's instructions.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    instructions: Vec<String>,
    bytes: u32,
}

fn computes(instruction: &str) -> bool {
    !OVERHEAD.iter().any(|overhead| instruction.starts_with(overhead))
}

impl Listing {
    pub fn cost(&self) -> Cost {
        let counted = self.instructions.iter().filter(|line| computes(line)).flat_map(|line| line.split("::"));
        Cost { bytes: self.bytes, ..Cost::of(counted, "v", "s") }
    }

    pub fn timed(&self) -> impl Iterator<Item = &String> {
        self.instructions.iter().filter(|line| computes(line) || line.starts_with("s_nop"))
    }
}

/// Blanks directives and metadata, which are tied to one operating system. Lines keep their numbers.
pub fn code_only(assembly: &str) -> String {
    let mut in_metadata = false;
    let mut lines = assembly.lines().map(|line| {
        let word = line.split_whitespace().next().unwrap_or_default();
        let is_directive = word.starts_with('.') && !word.ends_with(':');
        if is_directive && word.ends_with("_metadata") {
            in_metadata = !word.starts_with(".end");
        }
        if is_directive || in_metadata { "" } else { line }
    });
    lines.join("\n") + "\n"
}

/// The functions in the output of `llvm-mc -show-encoding`.
pub fn listings(printed: &str) -> BTreeMap<String, Listing> {
    let (mut listings, mut name) = (BTreeMap::<String, Listing>::new(), "");
    for line in printed.lines() {
        if let Some((instruction, encoding)) = line.split_once("; encoding:") {
            let listing = listings.entry(name.to_owned()).or_default();
            listing.instructions.push(instruction.trim().to_owned());
            listing.bytes += encoding.split(',').count() as u32;
        } else if let Some(label) = line.strip_suffix(':').filter(|label| !label.starts_with(".L")) {
            name = label.trim_matches('"');
        }
    }
    listings
}
