//! Reads a header as a C++ compiler would, and proves its functions against their sources.
//!
//! The reader takes only the few forms that lanefold prints, and refuses any other line. A device function is
//! *right* if, for all values of its C++ parameters, and whichever arrays overlap:
//!
//! - it gives the source's results for the low bits of those values, extended with zeros;
//! - it does so in each denormal mode, with the source taken as it is written or as compiled in that mode;
//! - it builds only for the chip and wave size that it is proven for (on NVIDIA, for any that has its instructions);
//! - it leaves PTX's carry flag as it found it, and its block is volatile if it looks at other lanes.

mod block;
mod expression;
mod function;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use itertools::{Itertools, iproduct};
use regex::Regex;

use super::prove_refinement;
use crate::llvm::Function;
use crate::prove::{Budget, Verdict};
use crate::source::pattern;
use crate::target::{Machine, Target};

/// What was read, or what stands in the way.
type Read<T> = Result<T, String>;

static HEAD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^static inline __attribute__\(\(device, always_inline\)\) ([\w ]+) (\w+)\((.*)\) \{$"));

/// A function as a compiler for `target` sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceFunction {
    pub target: Target,
    pub name: String,
    result: String,
    parameters: String,
    body: Vec<String>,
}

/// A device function that is right. Only [`DeviceFunction::prove`] makes one.
#[derive(Debug)]
pub struct ProvenFunction(DeviceFunction);

/// The functions of a header that builds for `targets` alone.
pub fn read(text: &str, targets: &[Target]) -> Read<Vec<DeviceFunction>> {
    // A backslash, also as a trigraph, joins the next line to a comment, and a carriage return ends it.
    let is_comment = |line: &str| line.starts_with("//") && !line.ends_with(['\\', '/']) && !line.contains('\r');
    let lines = text.split('\n').map(str::trim).filter(|line| !line.is_empty() && !is_comment(line)).collect_vec();
    let (mut lines, mut functions) = (Lines(&lines), Vec::new());
    lines.expect("#pragma once")?;
    lines.expect("namespace lanefold {")?;
    if let &[target @ Target(Machine::Ptx(_))] = targets {
        functions = lines.functions(target)?;
    } else {
        for (index, &target) in targets.iter().enumerate() {
            let directive =
                if index == 0 { "#if (defined(__HIP__) && !defined(__HIP_DEVICE_COMPILE__)) ||" } else { "#elif" };
            lines.expect(&format!("{directive} defined(__{target}__)"))?;
            functions.extend(lines.functions(target)?);
        }
        lines.expect("#else")?;
        lines.expect(&format!("#error \"this header is for {}\"", targets.iter().join(", ")))?;
        lines.expect("#endif")?;
    }
    lines.expect("} // namespace lanefold")?;
    match (lines.0, functions.iter().duplicates_by(|function| (function.target, &function.name)).next()) {
        ([line, ..], _) => Err(format!("`{line}` stands after the end")),
        (_, Some(again)) => Err(format!("`{}` is defined twice", again.name)),
        _ => Ok(functions),
    }
}

impl DeviceFunction {
    /// Proves that this is right for `source`, or says why it is not known to be.
    pub fn prove(self, source: &Function, budget: Budget) -> Read<ProvenFunction> {
        let ir = function::translate(&self, source)?;
        // Only AMD's float instructions follow a mode that the including file sets.
        let has_floats = ["_f16", "_f32", "_f64"].iter().any(|ty| self.body.iter().any(|line| line.contains(ty)));
        let follows_mode = has_floats && matches!(self.target.0, Machine::Gcn(_));
        let modes = if follows_mode { &["ieee", "preserve-sign"][..] } else { &["ieee"] };
        for (single, other) in iproduct!(modes, modes) {
            let mode = [("denormal-fp-math-f32", single), ("denormal-fp-math", other)];
            let mut in_mode = source.clone();
            in_mode.properties.splice(..0, mode.map(|(key, value)| (key.to_owned(), value.to_string())));
            let text = ir.with_attributes(&mode.iter().map(|(key, value)| format!(r#""{key}"="{value}""#)).join(" "));
            let prove = |source| match prove_refinement(source, text.clone(), self.target, budget) {
                Verdict::Proven(_) => Ok(()),
                Verdict::Refuted(counterexample) => Err(format!("the code found is wrong: {counterexample}")),
                Verdict::Unknown(reason) => Err(reason),
            };
            prove(source).or_else(|reason| if follows_mode { prove(&in_mode) } else { Err(reason) })?;
        }
        Ok(ProvenFunction(self))
    }
}

impl ProvenFunction {
    pub fn function(&self) -> &DeviceFunction {
        &self.0
    }
}

/// The lines that are still to be read.
struct Lines<'a>(&'a [&'a str]);

impl<'a> Lines<'a> {
    fn next(&mut self) -> Read<&'a str> {
        self.0.split_off_first().copied().ok_or_else(|| "the text ends early".to_owned())
    }

    fn expect(&mut self, wanted: &str) -> Read<()> {
        let line = self.next()?;
        if line == wanted { Ok(()) } else { Err(format!("expected `{wanted}`, found `{line}`")) }
    }

    fn starts_with(&self, start: &str) -> bool {
        self.0.first().is_some_and(|line| line.starts_with(start))
    }

    fn functions(&mut self, target: Target) -> Read<Vec<DeviceFunction>> {
        let has_two_sizes = Target::all().filter(|other| other.name() == target.name()).count() > 1;
        let mut functions = Vec::new();
        while self.starts_with("static") || self.starts_with("#ifdef") {
            if has_two_sizes {
                self.expect(&format!("#ifdef __{target}__"))?;
                self.expect(&format!("__attribute__((target(\"wavefrontsize{}\")))", target.lanes()))?;
                self.expect("#endif")?;
            }
            let [result, name, parameters] = parts(&HEAD, self.next()?)?.map(str::to_owned);
            let mut body = Vec::new();
            while !self.starts_with("}") {
                body.push(self.next()?.to_owned());
            }
            self.expect("}")?;
            functions.push(DeviceFunction { target, name, result, parameters, body });
        }
        Ok(functions)
    }
}

/// The groups of `pattern` in `text`, which must match.
fn parts<'t, const N: usize>(pattern: &Regex, text: &'t str) -> Read<[&'t str; N]> {
    pattern.captures(text).map(|found| found.extract().1).ok_or_else(|| format!("cannot read `{text}`"))
}
