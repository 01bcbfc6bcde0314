//! Tells the three input languages apart.

use std::fmt;
use std::path::Path;

use crate::error::{Error, LineError};
use crate::source::Source;
use crate::target::{Machine, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Ir,
    Gcn,
    Ptx,
}

impl Language {
    /// The language of `source`, which must be IR or the assembly of `target`.
    pub fn of(source: &Source, target: Target) -> Result<Self, Error> {
        let native = match target.0 {
            Machine::Gcn(_) => Language::Gcn,
            Machine::Ptx(_) => Language::Ptx,
        };
        let refuse = |cause: String| Err(LineError::new(0, cause).in_file(&source.name));
        let extension = Path::new(&source.name).extension().unwrap_or_default().to_ascii_lowercase();
        // clang and llc call PTX `.s` too.
        let language = match extension.to_str().unwrap_or_default() {
            "ll" => Language::Ir,
            "c" | "cc" | "cpp" | "cu" | "hip" | "cl" => {
                return refuse("compile this to LLVM IR first, with clang -O2 -S -emit-llvm".into());
            }
            "rs" => return refuse("compile this to LLVM IR first, with rustc -O --emit llvm-ir".into()),
            _ => source.text.lines().find_map(Self::of_line).unwrap_or(native),
        };
        if let Some(chip) =
            stated_chip(&source.text).filter(|chip| language == Language::Gcn && chip.name() != target.name())
        {
            return refuse(format!("this file is for {chip}, not {target}; pass --target {chip}"));
        }
        if language == Language::Ir || language == native {
            return Ok(language);
        }
        let example = if language == Language::Gcn { "gfx1100" } else { "sm_90" };
        refuse(format!("this is {language}, but {target} runs {native}; pass its chip, as in --target {example}"))
    }

    /// The language, if the line's first word belongs to just one.
    fn of_line(line: &str) -> Option<Self> {
        let word = line.split_whitespace().next()?;
        let starts = |prefixes: &[&str]| {
            prefixes
                .iter()
                .any(|prefix| word.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)))
        };
        match word {
            "define" | "declare" | "source_filename" | "target" => Some(Language::Ir),
            ".target" | ".address_size" | ".visible" | ".entry" | ".reg" => Some(Language::Ptx),
            _ if starts(&["v_", "s_", ".amdgcn_"]) => Some(Language::Gcn),
            _ => None,
        }
    }
}

/// The chip in a directive such as `.amdgcn_target "amdgcn-amd-amdhsa--gfx90a:xnack-"`, if it is a target.
fn stated_chip(text: &str) -> Option<Target> {
    let triple = text.lines().find_map(|line| line.trim_start().strip_prefix(".amdgcn_target"))?;
    triple.split(['-', ':', '+', '"']).find_map(|part| Target::new(part, None).ok())
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Language::Ir => "LLVM IR",
            Language::Gcn => "GCN assembly",
            Language::Ptx => "PTX",
        })
    }
}
