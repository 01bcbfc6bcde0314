//! What inline assembly may be for, besides its results. Proofs trust this.

use super::instruction::InlineAssembly;
use crate::target::ptx::ASYNCHRONOUS;
use crate::target::{Machine, Target};

/// AMD's waits for its own arithmetic units. All other waits are for memory.
const PADDING: [&str; 4] = ["s_nop", "s_waitcnt_depctr", "s_wait_alu", "s_delay_alu"];

impl InlineAssembly {
    fn mnemonics(&self) -> impl Iterator<Item = &str> {
        self.text.lines().filter_map(|line| line.split_whitespace().next())
    }

    /// Whether other code must not take its place. With `keeps_timing`, its order and its padding count too.
    pub(super) fn does_more_than_compute(&self, keeps_timing: bool) -> bool {
        let is_padding = |mnemonic: &str| PADDING.contains(&mnemonic);
        self.constraints.contains("~{memory}")
            || self.mnemonics().all(is_padding)
            || self.text.matches("s_wait").count()
                > self.mnemonics().filter(|it| it.starts_with("s_wait") && is_padding(it)).count()
            || self.declares_for_others()
            || keeps_timing && (self.has_side_effects || PADDING.iter().any(|it| self.text.contains(it)))
    }

    /// If it is not modelled, whether it may rely on the time at which other statements run.
    pub(super) fn may_need_timing(&self, target: Target) -> bool {
        match target.0 {
            Machine::Gcn(_) => self.mnemonics().any(|first| !first.starts_with([';', '/'])),
            Machine::Ptx(_) => ASYNCHRONOUS.iter().any(|it| self.text.contains(it)),
        }
    }

    /// A PTX register that is declared outside a pair of braces lives on after the statement.
    fn declares_for_others(&self) -> bool {
        let depth = |text: &str| text.matches('{').count() as isize - text.matches('}').count() as isize;
        depth(&self.text) != 0 || self.text.match_indices(".reg").any(|(at, _)| depth(&self.text[..at]) <= 0)
    }
}
