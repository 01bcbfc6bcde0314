//! What inline assembly may be for, besides its results. Proofs trust this.

use std::sync::LazyLock;

use regex::Regex;

use super::instruction::InlineAssembly;
use crate::target::ptx::ASYNCHRONOUS;
use crate::target::{Machine, Target};

/// AMD's waits for its own arithmetic units. All other waits are for memory.
const PADDING: [&str; 5] = ["s_nop", "ds_nop", "s_waitcnt_depctr", "s_wait_alu", "s_delay_alu"];

/// The comment at the end of a block whose padding serves only that block.
pub const OWN_PADDING: &str = " ; padded for itself";

pub fn is_padded(code: &str) -> bool {
    PADDING.iter().any(|it| code.contains(it))
}

impl InlineAssembly {
    /// In lower case, and without the comments that both vendors have.
    fn code(&self) -> String {
        static COMMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"//.*|(?s:/\*.*?\*/)").expect("a valid pattern"));
        COMMENT.replace_all(&self.text.replace('\r', "\n"), " ").to_ascii_lowercase()
    }

    /// Whether other code must not take its place. With `keeps_timing`, its order and its padding count too.
    pub(super) fn does_more_than_compute(&self, keeps_timing: bool) -> bool {
        let code = self.code();
        self.constraints.contains("~{memory}")
            || mnemonics(&code).all(|mnemonic| PADDING.contains(&mnemonic))
            || self.waits_for_memory()
            || declares_for_others(&code)
            || keeps_timing && (self.has_side_effects || is_padded(&code) && !code.ends_with(OWN_PADDING))
    }

    pub(super) fn waits_for_memory(&self) -> bool {
        let code = self.code();
        code.match_indices("s_wait").any(|(at, _)| !PADDING.iter().any(|padding| code[at..].starts_with(padding)))
    }

    /// If it is not modelled, whether it may rely on the time at which other statements run.
    pub(super) fn may_need_timing(&self, target: Target) -> bool {
        match target.0 {
            Machine::Gcn(_) => mnemonics(&self.code()).next().is_some(),
            Machine::Ptx(_) => ASYNCHRONOUS.iter().any(|it| self.text.contains(it)),
        }
    }
}

fn mnemonics(code: &str) -> impl Iterator<Item = &str> {
    code.lines().filter_map(|line| line.split_whitespace().next()).filter(|first| !first.starts_with(';'))
}

/// In PTX, a variable or a label that is declared outside a pair of braces lives on after the statement.
fn declares_for_others(code: &str) -> bool {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)(?:^|[;}])\s*(?<name>\.[a-z]|[\w$%]+\s*:)").expect("a valid pattern"));
    let depth = |text: &str| text.matches('{').count() as isize - text.matches('}').count() as isize;
    let mut starts = DECLARATION.captures_iter(code).filter_map(|found| Some(found.name("name")?.start()));
    depth(code) != 0 || starts.any(|start| depth(&code[..start]) <= 0)
}
