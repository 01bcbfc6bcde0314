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
        if let Some(chip) = stated_chip(&source.text).filter(|chip| language == Language::Gcn && *chip != target.name())
        {
            return refuse(format!("this file is for {chip}, not {target}; {}", Target::advice_for(chip)));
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

/// The chip in a directive such as `.amdgcn_target "amdgcn-amd-amdhsa--gfx90a:xnack-"`.
fn stated_chip(text: &str) -> Option<&str> {
    let triple = text.lines().find_map(|line| line.trim_start().strip_prefix(".amdgcn_target"))?;
    triple[triple.find("gfx")?..].split([':', '+', '"']).next()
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

#[cfg(test)]
mod tests {
    use crate::{Source, Target, VerifyOptions, verify};

    fn refusal(text: &str, target: &str) -> Option<String> {
        let (source, target) = (Source::new("input", text), Target::new(target, None).unwrap());
        verify(&source, &source, target, &VerifyOptions::default()).err().map(|error| error.to_string())
    }

    #[test]
    fn ir_for_another_chip_is_refused() {
        let (amd, nvidia) = ("amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda");
        for (triple, chip, target, advice) in [
            (amd, "gfx1201", "gfx1100", Some("pass --target gfx1201")),
            (amd, "gfx1250", "gfx1200", Some("does not know gfx1250")),
            (amd, "gfx11-generic", "gfx1100", Some("does not know gfx11-generic")),
            (amd, "tahiti", "gfx700", Some("does not know tahiti")),
            (amd, "gfx1201", "gfx1201", None),
            (amd, "generic", "gfx1201", None),
            (nvidia, "sm_90a", "sm_90", Some("pass --target sm_90a")),
            (nvidia, "sm_100", "sm_90", Some("pass --target sm_100")),
            (nvidia, "sm_52", "sm_90a", None),
            ("x86_64-pc-linux-gnu", "x86-64", "gfx900", None),
        ] {
            let ir = format!("target triple = {triple:?}\ndefine i32 @f() \"target-cpu\"={chip:?} {{\n ret i32 0\n}}");
            let refusal = refusal(&ir, target);
            assert_eq!(refusal.is_some(), advice.is_some(), "{chip}: {refusal:?}");
            assert!(refusal.unwrap_or_default().contains(advice.unwrap_or_default()), "{chip}");
        }
    }

    #[test]
    fn assembly_for_another_chip_is_refused() {
        for (chip, is_refused) in
            [("gfx90a:xnack-", false), ("gfx908", true), ("gfx1250", true), ("gfx9-generic", true)]
        {
            let code = format!(".amdgcn_target \"amdgcn-amd-amdhsa--{chip}\"\nv_mov_b32 v0, 0");
            assert_eq!(refusal(&code, "gfx90a").is_some(), is_refused, "{chip}");
        }
    }
}
