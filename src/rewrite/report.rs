//! What became of a module.

use serde::{Deserialize, Serialize};

use crate::error::LineError;
use crate::optimize::{Form, OptimizeOptions};
use crate::prove::Proven;
use crate::source::Source;
use crate::toolchain::Size;

/// A module after its regions were replaced.
#[derive(Clone, Debug)]
pub struct Rewritten {
    text: String,
    name: String,
    pub(crate) report: Report,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub functions: Vec<FunctionChange>,
    /// How many different shapes the regions had.
    pub shapes: usize,
    /// Why regions were left, each reason with their first lines.
    pub refusals: Vec<(String, Vec<u32>)>,
    /// The functions that could not be changed at all.
    pub doubts: Vec<LineError>,
}

/// What became of one function of a module.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionChange {
    pub(crate) name: String,
    pub(crate) regions: usize,
    /// The form of each region that was replaced.
    pub(crate) replaced: Vec<Form>,
    /// The instructions that the model expects those to save.
    pub(crate) saved: i64,
    pub(crate) sizes: Option<[Size; 2]>,
}

impl Rewritten {
    pub(super) fn new(source: &Source, options: &OptimizeOptions, text: Proven<String>, report: Report) -> Self {
        let notes: String = options.assumption_notes().iter().flat_map(|note| ["; ", note, "\n"]).collect();
        Rewritten { text: source.as_saved(&(notes + &text)).into_owned(), name: source.name.clone(), report }
    }

    /// The proven module, in the language and with the line ends of the source. It begins with what was assumed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// In the order of the source.
    pub fn functions(&self) -> &[FunctionChange] {
        &self.report.functions
    }

    /// For each function that had to be left as it is, its file and line and the reason.
    pub fn doubts(&self) -> Vec<String> {
        self.report.doubts.iter().map(|doubt| doubt.clone().in_file(&self.name).to_string()).collect()
    }
}

impl Report {
    /// The instructions of all functions that were compiled, before and after.
    pub fn instructions(&self) -> [u32; 2] {
        [0, 1].map(|side| self.functions.iter().filter_map(|it| Some(it.sizes?[side].instructions)).sum())
    }
}

impl FunctionChange {
    /// The name in the source.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many regions of Boolean and carry code it has.
    pub fn regions(&self) -> usize {
        self.regions
    }

    /// How many of them were replaced.
    pub fn replaced(&self) -> usize {
        self.replaced.len()
    }

    /// Before and after. `None` if no compiler judged the module, or the function has no code of its own.
    pub fn sizes(&self) -> Option<[Size; 2]> {
        self.sizes
    }
}
