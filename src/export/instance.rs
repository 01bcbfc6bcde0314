//! A combine as a function on words, and whether llc misses it.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Combine;
use super::algebra::{fold, is_constant, map_sides, negated, renumbered, word};
use crate::emit::function_from_expr;
use crate::error::Error;
use crate::rule::{Expr, Operator, Rewrite, Sort, Variable};
use crate::target::Target;
use crate::toolchain::{Chip, Costs, Measure, Mode, Toolchain};

/// Values for constants, the least special first.
const SAMPLES: [u32; 15] = [5, 24, 8, 3, 255, 9, 17, 0x1234, 31, 32, 1, 0, !255, !254, u32::MAX];
const MAX_TRIES: usize = 50_000;

pub const NO_GAIN: &str = "llc needs no more instructions without it";

/// A number for each variable. Those for the constants meet the conditions.
pub fn sample_constants(rule: &Rewrite) -> Result<Vec<u32>, String> {
    if !rule.conditions.iter().all(|condition| is_constant(condition, &rule.variables)) {
        return Err("its condition is about values that are not constants".to_owned());
    }
    let choices = rule.variables.iter().enumerate().map(|(index, variable)| {
        let count = if variable.constant { SAMPLES.len() } else { 1 };
        SAMPLES.iter().cycle().skip(index).take(count).map(|&value| value & u32::MAX >> (32 - variable.sort.width()))
    });
    let mut tries = choices.multi_cartesian_product().take(MAX_TRIES);
    let holds = |numbers: &[u32]| rule.conditions.iter().all(|condition| condition.evaluate(numbers) == 1);
    // A compiler drops a select between equal constants, and the test would show nothing.
    let keeps_selects = |numbers: &[u32]| {
        let arms = rule.right.parts().filter(|part| part.op == Operator::Select).map(|select| &select.args[1..]);
        arms.filter(|arms| arms.iter().all(|arm| is_constant(arm, &rule.variables)))
            .all(|arms| arms[0].evaluate(numbers) != arms[1].evaluate(numbers))
    };
    let numbers = tries.find(|numbers| holds(numbers) && keeps_selects(numbers));
    Ok(numbers.ok_or("no sample of constants meets its condition")?)
}

/// The rule with a number for each constant, each Boolean input read from a word, and a word as its result.
fn instance(rule: &Combine) -> Result<Rewrite, String> {
    let numbers = sample_constants(rule)?;
    let value = |(index, variable): (usize, &Variable)| match (variable.sort, Expr::variable(index, Sort::Word)) {
        (sort, _) if variable.constant => Expr::leaf(Operator::constant(numbers[index], sort)),
        (Sort::Word, input) => input,
        (Sort::Bool, input) => negated(&Expr::new(Operator::Eq, [input, word(0)])),
    };
    let values = rule.variables.iter().enumerate().map(value).collect_vec();
    let widen = |side: Expr| match side.sort() {
        Sort::Word => side,
        Sort::Bool => Expr::new(Operator::Select, [side, word(1), word(0)]),
    };
    let Rewrite { left, right, .. } = map_sides(rule, |side| side.substitute(&values));
    let variables = rule.variables.iter().map(|variable| Variable::new(&variable.name, Sort::Word)).collect();
    let (left, right) = (widen(left), fold(&widen(right)));
    let concrete = Rewrite { left, right, variables, conditions: Vec::new(), ..Rewrite::clone(rule) };
    Ok(renumbered(&concrete).unwrap_or(concrete))
}

/// For each rule, why llc gains nothing by it, if it does not: the left side in the best of llc's modes
/// is no longer than the right side in the plain one.
pub fn objections(tools: &Toolchain, target: Target, rules: &[&Combine]) -> Result<Vec<Option<String>>, Error> {
    let samples = rules.iter().map(|rule| instance(rule)).collect_vec();
    let functions = |side: fn(&Rewrite) -> &Expr| {
        let tried = rules.iter().zip(&samples).filter_map(|(rule, sample)| Some((rule, sample.as_ref().ok()?)));
        tried
            .map(|(rule, sample)| function_from_expr(&rule.id, side(sample), &sample.variables, target.lanes()))
            .collect_vec()
    };
    let theirs = lengths(tools, target, &functions(|rule| &rule.left), true)?;
    let ours = lengths(tools, target, &functions(|rule| &rule.right), false)?;
    let objection =
        |(rule, sample): (&&Combine, Result<_, String>)| match (sample, theirs.get(&rule.id).zip(ours.get(&rule.id))) {
            (Err(reason), _) => Some(format!("it cannot be tried on llc: {reason}")),
            (_, Some((theirs, ours))) if theirs > ours => None,
            _ => Some(NO_GAIN.to_owned()),
        };
    Ok(rules.iter().zip(samples).map(objection).collect())
}

/// The machine instructions for each function: from plain llc, or from the best of its modes.
pub fn lengths(
    tools: &Toolchain,
    target: Target,
    functions: &[String],
    at_best: bool,
) -> Result<FxHashMap<String, u32>, Error> {
    if functions.is_empty() {
        return Ok(FxHashMap::default());
    }
    let lines = functions.iter().flat_map(|function| function.lines());
    let (declarations, definitions): (Vec<&str>, Vec<&str>) = lines.partition(|line| line.starts_with("declare"));
    let ir = definitions.into_iter().chain(declarations.into_iter().unique()).join("\n");
    let chip = Chip { name: target.name(), lanes: target.lanes() };
    let costs: Costs = match at_best {
        true => tools
            .baseline(&ir, chip, Measure::Inlined)?
            .best
            .into_iter()
            .map(|(name, (cost, _))| (name, cost))
            .collect(),
        false => tools.llvm_costs(&ir, chip, Mode::default(), Measure::Inlined)?,
    };
    Ok(costs.into_iter().map(|(name, cost)| (name, cost.instructions)).collect())
}
