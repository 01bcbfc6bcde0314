//! A combine as a function on words, and whether llc misses it.

use itertools::Itertools;

use super::Combine;
use super::algebra::{fold, is_constant, map_sides, negated, renumbered, word};
use crate::emit::function_from_expr;
use crate::error::Error;
use crate::llvm::Module;
use crate::optimize::{OptimizeOptions, Optimizer, Setup};
use crate::rule::{Expr, Operator, Rewrite, Sort, Variable};
use crate::search::Depth;
use crate::target::Target;
use crate::toolchain::{Chip, Measure, Toolchain};
use crate::verify::specify;

/// Values for constants, the least special first.
const SAMPLES: [u32; 14] = [5, 24, 8, 3, 255, 9, 17, 0x1234, 31, 32, 1, 0, !255, u32::MAX];
const MAX_TRIES: usize = 50_000;

/// The rule with a number for each constant, each Boolean input read from a word, and a word as its result.
pub fn instance(rule: &Combine) -> Result<Rewrite, String> {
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
    let numbers = numbers.ok_or("no sample of constants meets its condition")?;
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

/// Compares llc's code for left sides with lanefold's plain code for right sides.
pub struct Rival<'a> {
    toolchain: &'a Toolchain,
    setup: Setup,
}

impl<'a> Rival<'a> {
    pub fn new(toolchain: &'a Toolchain, target: Target) -> Result<Self, Error> {
        Ok(Rival {
            toolchain,
            setup: Setup { depth: Depth::Plain, ..Setup::new(target, &OptimizeOptions::default())? },
        })
    }

    /// For each rule, why it does not beat the best of llc's modes, if it does not.
    pub fn objections(&self, rules: &[&Combine]) -> Result<Vec<Option<String>>, Error> {
        let (target, optimizer) = (self.setup.target, Optimizer::new(&self.setup));
        let pair = |rule: &&Combine| {
            let sample = instance(rule)?;
            let [left, right] = [&sample.left, &sample.right]
                .map(|side| function_from_expr(&rule.id, side, &sample.variables, target.lanes()));
            let module = Module::parse(&right).map_err(|error| error.cause)?;
            let specification = specify(&module, &module.functions[0], target).map_err(|error| error.cause)?;
            Ok((left, optimizer.optimize(&specification).map_err(|reason| reason.to_string())?.text))
        };
        let pairs: Vec<Result<(String, String), String>> = rules.iter().map(pair).collect();
        let lines = pairs.iter().flatten().flat_map(|(left, _)| left.lines());
        let (declarations, definitions): (Vec<&str>, Vec<&str>) = lines.partition(|line| line.starts_with("declare"));
        let ir = definitions.into_iter().chain(declarations.into_iter().unique()).join("\n");
        let code = pairs.iter().flatten().map(|(_, right)| right.clone()).collect_vec();
        let chip = Chip { name: target.name(), lanes: target.lanes() };
        let theirs = self.toolchain.baseline(&ir, chip, Measure::Inlined)?.best;
        let ours = self.toolchain.costs(&crate::codegen::module_text(target, &code), chip, Measure::Inlined)?;
        let objection =
            |(rule, pair): (&&Combine, Result<_, String>)| match (pair, theirs.get(&rule.id).zip(ours.get(&rule.id))) {
                (Err(reason), _) => Some(format!("it cannot be tried on llc: {reason}")),
                (_, Some(((theirs, _), ours))) if theirs.instructions > ours.instructions => None,
                _ => Some("llc needs no more instructions without it".to_owned()),
            };
        Ok(rules.iter().zip(pairs).map(objection).collect())
    }
}
