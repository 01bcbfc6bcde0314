//! What is reported of proven code: its size, how sure its length is, and how it was found.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use crate::codegen::{Code, ONE_INSTRUCTION, Registers};
use crate::prove::Proven;
use crate::rule::{Sort, Variable, Vocabulary, print_word};
use crate::search::{Candidate, Explanation, Lemma, Search};
use crate::target::{Machine, Target};

/// One proven way to compute a function.
#[derive(Clone, Debug, Serialize)]
pub struct Alternative {
    pub instructions: u32,
    /// What ptxas made of it, if it was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sass: Option<u32>,
    pub waits: u32,
    pub registers: Registers,
    /// Waves per SIMD, on AMD.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occupancy: Option<u32>,
    pub cost: f64,
    code: String,
}

impl Alternative {
    /// `text` is the function within the module that was proven.
    pub fn new(target: Target, code: &Code, text: String, proof: Proven<String>) -> Self {
        assert!(proof.contains(&text), "the text is not what was proven");
        let Code { instructions, waits, registers, .. } = *code;
        let occupancy = match target.0 {
            Machine::Gcn(chip) => Some(chip.occupancy(registers.vector, registers.scalar)),
            Machine::Ptx(_) => None,
        };
        let cost = f64::from(code.cost) / f64::from(ONE_INSTRUCTION);
        Alternative { instructions, sass: None, waits, registers, occupancy, cost, code: text }
    }

    pub fn code(&self) -> &str {
        &self.code
    }
}

/// Whether shorter code could exist.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Minimality {
    NothingShorterFound,
    /// Every shorter program within these bounds was tried.
    NothingShorterExists {
        bounds: String,
    },
}

impl Minimality {
    pub fn of(candidate: &Candidate, search: &Search) -> Minimality {
        let bounds = match (candidate.code.instructions, &search.exhausted) {
            (0, _) => "there is no instruction".to_owned(),
            (length, Some((tried, constants))) if length <= tried + 1 => format!(
                "one-instruction rules other than truth tables and byte permutes, each result used once, \
                 over the arguments and the constants {}",
                constants.iter().map(|&constant| print_word(constant)).join(", ")
            ),
            _ => return Minimality::NothingShorterFound,
        };
        Minimality::NothingShorterExists { bounds }
    }
}

impl fmt::Display for Minimality {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Minimality::NothingShorterFound => f.write_str("nothing shorter was found"),
            Minimality::NothingShorterExists { bounds } => {
                write!(f, "nothing shorter exists within these bounds: {bounds}")
            }
        }
    }
}

/// The e-graph's size.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Statistics {
    pub nodes: usize,
    pub classes: usize,
}

impl Statistics {
    pub fn new(search: &Search) -> Self {
        let (nodes, classes) = search.size();
        Statistics { nodes, classes }
    }
}

/// A line for each rewrite, lemma and tile that the code rests on.
pub fn explanation(explanation: &Explanation) -> String {
    let times = |count: usize| if count > 1 { format!(" x{count}") } else { String::new() };
    let rewrites = explanation
        .rewrites
        .iter()
        .map(|(rule, count)| format!("rewrite  {}{}  ({})", rule.name, times(*count), rule.origin));
    let lemmas = explanation
        .lemmas
        .iter()
        .map(lemma_line)
        .dedup_with_count()
        .map(|(count, line)| format!("lemma    {line}{}", times(count)));
    let tiles = explanation
        .tiles
        .iter()
        .map(|(tile, count)| format!("selects  {}{}  ({})", tile.name, times(*count), tile.origin));
    rewrites.chain(lemmas).chain(tiles).join("\n")
}

fn lemma_line(lemma: &Lemma) -> String {
    let Some((left, right)) = &lemma.identity else { return format!("by {}, too large to print", lemma.method) };
    let variables = ('a'..='z').map(|name| Variable::new(name, Sort::Word)).collect_vec();
    let [left, right] = [left, right].map(|side| Vocabulary::prelude().print(side, &variables, &mut { u64::MAX }));
    format!("by {}: {left} = {right}", lemma.method)
}
