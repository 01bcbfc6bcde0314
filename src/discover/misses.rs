//! Which rules LLVM misses: it needs more instructions for their left side than lanefold does.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::emit::function_from_expr;
use crate::error::Error;
use crate::optimize::{OptimizeOptions, optimize};
use crate::rule::{Family, Rewrite, Vocabulary};
use crate::source::Source;
use crate::target::Target;
use crate::toolchain::{Chip, Measure, Toolchain};

/// A rule, with the instructions of its left side as a function.
pub struct Miss<'r> {
    pub rule: &'r Rewrite,
    /// At the best of LLVM's modes.
    pub llvm: u32,
    pub lanefold: u32,
}

impl Miss<'_> {
    /// How often the code that it was harvested from has the left side.
    pub fn times(&self) -> u32 {
        self.rule.record.seen.unwrap_or(1)
    }
}

/// The misses by their saving over all times, and how many rules were tried: those for `target` that have an
/// example, or whose left side is a function by itself.
pub fn misses<'r>(
    rules: &'r [Rewrite],
    target: Target,
    options: &OptimizeOptions,
    toolchain: &Toolchain,
) -> Result<(Vec<Miss<'r>>, usize), Error> {
    let is_closed = |rule: &&Rewrite| rule.is_closed() || rule.record.example.is_some();
    let rules = rules.iter().filter(|rule| rule.only.is_none_or(|only| only == Family::of(target))).filter(is_closed);
    let rules = rules.enumerate().map(|(index, rule)| (format!("left{index}"), rule)).collect_vec();
    if rules.is_empty() {
        return Ok((Vec::new(), 0));
    }
    let function = |(name, rule): &(String, &Rewrite)| {
        let Some(example) = &rule.record.example else {
            return Ok(function_from_expr(name, &rule.left, &rule.variables, target.lanes()));
        };
        let mut variables = Vec::new();
        let left = Vocabulary::prelude().parse(example, &mut variables);
        let left = left.map_err(|error| Error::new(format!("{}: in the example, {}", rule.origin, error.cause)))?;
        Ok(function_from_expr(name, &left, &variables, target.lanes()))
    };
    let functions = rules.iter().map(function).collect::<Result<String, Error>>()?;
    let (declarations, bodies): (Vec<&str>, Vec<&str>) =
        functions.lines().partition(|line| line.starts_with("declare"));
    let module = bodies.into_iter().chain(declarations.into_iter().unique()).join("\n") + "\n";

    let chip = Chip { name: target.name(), lanes: target.lanes() };
    let theirs = toolchain.baseline(&module, chip, Measure::Inlined)?.best;
    let code = optimize(&Source::new("the left sides", &module), target, options)?.assembly();
    let ours = toolchain.costs(&code, chip, Measure::Inlined)?;
    let miss = |&(ref name, rule): &(String, &'r Rewrite)| {
        let (llvm, lanefold) = (theirs.get(name)?.0.instructions, ours.get(name)?.instructions);
        (lanefold < llvm).then_some(Miss { rule, llvm, lanefold })
    };
    let misses = rules
        .iter()
        .filter_map(miss)
        .sorted_by_key(|miss| Reverse(u64::from(miss.llvm - miss.lanefold) * u64::from(miss.times())));
    Ok((misses.collect(), rules.len()))
}
