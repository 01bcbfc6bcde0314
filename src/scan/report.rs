//! What a scan found. These types are the JSON format too.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use crate::error::Error;

pub const FORMAT_VERSION: u32 = 1;

/// How many lines of a listing, and how many sites, the text shows.
const SHOWN_LINES: usize = 24;
const SHOWN_SITES: usize = 5;

#[derive(Clone, Debug, Serialize)]
pub struct Scan {
    pub version: u32,
    pub target: &'static str,
    pub wave: u32,
    pub files: Vec<String>,
    pub regions: usize,
    pub shapes: usize,
    /// Over all findings and all their sites.
    pub saving: u32,
    /// The greatest total saving first.
    pub findings: Vec<Finding>,
    /// Shapes for which there is no verdict.
    pub unknown: Vec<Unknown>,
}

/// One shape of region for which shorter code is proven.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub language: String,
    /// At each site.
    pub saving: u32,
    pub total: u32,
    pub sites: Vec<Site>,
    /// At the first site.
    #[serde(flatten)]
    pub code: Saving,
}

#[derive(Clone, Debug, Serialize)]
pub struct Saving {
    pub measure: Measure,
    pub before: Listing,
    pub after: Listing,
    /// The region alone, as a file in its language.
    pub reproducer: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    pub instructions: u32,
    pub code: String,
}

/// What the two counts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    Assembly,
    Llc,
    LlcAndPtxas,
    Ptxas,
    Estimate,
}

#[derive(Clone, Debug, Serialize)]
pub struct Site {
    pub file: String,
    /// Of the region's first instruction.
    pub line: u32,
    pub function: Option<String>,
    /// Where it came from, if there is debug information.
    pub source: Option<SourceLine>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unknown {
    pub reason: String,
    pub sites: Vec<Site>,
}

impl Measure {
    pub fn describe(self) -> &'static str {
        match self {
            Measure::Assembly => "ALU instructions, as written",
            Measure::Llc => "ALU instructions, against the best of llc's modes",
            Measure::LlcAndPtxas => "SASS instructions, against the best of llc's modes",
            Measure::Ptxas => "SASS instructions, counted by ptxas",
            Measure::Estimate => "estimated instructions; no compiler was asked",
        }
    }
}

impl Scan {
    /// One page that needs no other file, and runs no script.
    pub fn html(&self) -> Result<String, Error> {
        use minijinja::value::Serde;
        let measures = self.findings.iter().map(|finding| finding.code.measure.describe()).collect_vec();
        let context = minijinja::context! { scan => Serde(self), measures => Serde(measures) };
        // The name's extension turns escaping on.
        minijinja::Environment::new()
            .render_named_str("page.html", include_str!("page.html"), context)
            .map_err(Error::new)
    }
}

/// A name without the control characters that would steer a terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = format!("{}:{}", self.file, self.line);
        let function = self.function.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        f.write_str(&printable(&match &self.source {
            Some(SourceLine { file, line }) => format!("{file}:{line}{function} ({place})"),
            None => format!("{place}{function}"),
        }))
    }
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (rank, Finding { saving, total, sites, code, .. }) in (1..).zip(&self.findings) {
            let (before, after) = (code.before.instructions, code.after.instructions);
            let (count, measure) = (sites.len(), code.measure.describe());
            writeln!(f, "#{rank}  saves {total} = {count} x {saving}: {before} -> {after} {measure}")?;
            excerpt(f, "at", sites.iter().map(Site::to_string), SHOWN_SITES)?;
            excerpt(f, "before", code.before.code.lines().map(printable), SHOWN_LINES)?;
            excerpt(f, "after", code.after.code.lines().map(printable), SHOWN_LINES)?;
            writeln!(f)?;
        }
        Ok(())
    }
}

fn excerpt(f: &mut fmt::Formatter, heading: &str, mut lines: impl Iterator<Item = String>, most: usize) -> fmt::Result {
    for (line, heading) in lines.by_ref().take(most).zip(std::iter::once(heading).chain(std::iter::repeat(""))) {
        writeln!(f, "  {heading:6}  {line}")?;
    }
    match lines.count() {
        0 => Ok(()),
        more => writeln!(f, "  {:6}  ... and {more} more", ""),
    }
}
