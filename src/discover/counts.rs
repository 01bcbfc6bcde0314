//! What became of a run's candidates.

use std::fmt;

use crate::rule::{Record, Rewrite};

/// How many undecided candidates are shown.
const SHOWN: usize = 5;

#[derive(Default)]
pub struct Counts {
    /// Expressions and pairs of instructions.
    pub enumerated: usize,
    /// The distinct ones of a harvest, and those of them that were searched.
    pub fragments: usize,
    pub searched: usize,
    pub candidates: usize,
    pub refuted: usize,
    /// Those on which the prover's budget ran out.
    pub unknown: Vec<Rewrite>,
    pub unknown_peepholes: usize,
    pub kept: usize,
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Counts { enumerated, fragments, searched, candidates, refuted, kept, .. } = *self;
        if enumerated > 0 {
            writeln!(f, "{enumerated} enumerated")?;
        }
        if fragments > 0 {
            writeln!(f, "{fragments} fragments harvested, {searched} searched")?;
        }
        let unknown = self.unknown.len() + self.unknown_peepholes;
        let covered = candidates.saturating_sub(refuted + unknown + kept);
        write!(
            f,
            "{candidates} candidates: {refuted} refuted, {unknown} unknown, {covered} follow from others, {kept} kept"
        )?;
        if unknown > 0 {
            write!(
                f,
                "\nthe prover ran out of budget on the unknown ones; raise `work` in the workload to decide them"
            )?;
        }
        let bare = |rule: &Rewrite| Rewrite { name: "unknown".to_owned(), record: Record::default(), ..rule.clone() };
        self.unknown.iter().take(SHOWN).try_for_each(|rule| write!(f, "\n  {}", bare(rule)))
    }
}
