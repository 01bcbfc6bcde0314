//! What a run measured, as it is stored.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::real::ModuleRow;
use crate::toolchain::Cost;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    pub version: u32,
    pub environment: Environment,
    /// What could not be measured, and why.
    pub notes: Vec<String>,
    pub functions: Vec<Row>,
    #[serde(default)]
    pub real: Vec<ModuleRow>,
    pub ablations: Vec<Ablations>,
    pub widths: Vec<Scaling>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Environment {
    /// Each program's version, or `None` if it is absent.
    pub tools: BTreeMap<String, Option<String>>,
    pub hardware: String,
    pub threads: usize,
    pub release_build: bool,
}

/// One function on one target.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    pub suite: String,
    pub family: String,
    pub name: String,
    pub target: String,
    pub verdict: String,
    pub reason: Option<String>,
    pub estimate: Option<Estimate>,
    pub lanefold: Option<Size>,
    /// In the best of its modes.
    pub llvm: Option<Size>,
    /// The instructions in each mode.
    pub llvm_modes: BTreeMap<String, u32>,
    pub gcc: Option<Size>,
    pub time: Option<Time>,
    pub egraph: Option<GraphSize>,
    /// Proven trade-offs on AMD, as instructions with their waits, and VGPRs. Empty if there is no choice.
    pub front: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Time {
    pub search_ms: f64,
    pub proof_ms: f64,
}

impl Time {
    pub fn new(whole: Duration, proof: Duration) -> Time {
        Time { search_ms: milliseconds(whole.saturating_sub(proof)), proof_ms: milliseconds(proof) }
    }

    pub fn total_ms(self) -> f64 {
        self.search_ms + self.proof_ms
    }
}

/// Proven code by lanefold's own cost model, which needs no outside tool.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub instructions: u32,
    pub registers: u32,
    pub cost: f64,
}

/// Code as outside tools count it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Size {
    #[serde(flatten)]
    pub cost: Cost,
    /// By llvm-mca, on AMD.
    pub cycles: Option<u32>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct GraphSize {
    pub nodes: usize,
    pub classes: usize,
}

/// The ablations on one target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ablations {
    pub target: String,
    /// One in this many functions took part.
    pub stride: usize,
    /// Those of them that every variant proved, which the totals are over.
    pub functions: Vec<String>,
    /// Whether outside tools counted the instructions, and not the cost model.
    pub counted: bool,
    pub variants: Vec<VariantTotals>,
    /// The solver's budget for one query in the comparison of encodings.
    pub encoding_work: u32,
    pub encodings: Vec<EncodingTotals>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VariantTotals {
    pub name: String,
    pub proven: usize,
    pub instructions: u32,
    /// By the cost model.
    pub registers: u32,
    pub milliseconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EncodingTotals {
    pub name: String,
    pub proven: usize,
    pub unknown: usize,
    pub milliseconds: f64,
}

/// One operation at one width.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scaling {
    pub bits: u32,
    pub function: Row,
}

/// To a hundredth, as more digits would be noise.
pub fn milliseconds(time: Duration) -> f64 {
    (time.as_secs_f64() * 1e5).round() / 100.0
}
