//! What steers the optimizer.

use std::borrow::Cow;
use std::path::PathBuf;

use crate::cache::Cache;
use crate::codegen::Costs;
use crate::error::Error;
use crate::prove::{Budget, Encoding, Verdict};
use crate::rule::{Expr, Family, Operator, RuleSet};
use crate::search::Depth;
use crate::source::Source;
use crate::target::Target;
use crate::toolchain::Ptxas;
use crate::verify::check_rules;

/// How to optimize. The default is every function, with the built-in rules and costs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OptimizeOptions {
    /// Optimize only the function of this name.
    pub function: Option<String>,
    /// What one more live vector register costs, in instructions.
    pub pressure_weight: Option<f64>,
    /// The most vector registers that a function may use.
    pub max_registers: Option<u32>,
    /// A cost table whose entries replace the built-in ones.
    pub cost_table: Option<PathBuf>,
    /// More rule files, or folders of them.
    pub rules: Vec<PathBuf>,
    /// On an NVIDIA target, a ptxas that compiles the best few candidates, of which the shortest wins.
    /// For `rewrite`, the ptxas that judges, if not the one that is found.
    pub ptxas: Option<PathBuf>,
    /// Preconditions on parameters, spelled as for `--assume`.
    pub assumptions: Vec<String>,
    /// How many times its usual work the solver may do on a result.
    pub budget: Option<u32>,
    /// For `rewrite`, the llc that decides which regions of IR are replaced, if not the one that is found.
    pub llc: Option<PathBuf>,
    /// For `rewrite`, compile nothing and let the model decide. The module may then come out longer.
    pub no_tools: bool,
    /// For `rewrite`, the least saving, in percent, for which a function may lose occupancy. 100 or more is never.
    pub occupancy_trade: Option<u32>,
    /// For `rewrite`, where to keep results for later runs. By default nothing is kept.
    pub cache: Option<Cache>,
    /// The one form that regions of IR may take.
    pub(crate) form: Option<Form>,
    /// Say which rules and lemmas led to each result.
    pub(crate) explain: bool,
    /// Prove the whole Pareto front, not only the best code.
    pub(crate) front: bool,
    /// Keep the e-graph's text.
    pub(crate) egraph: bool,
}

/// How a replacement is written in IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
pub enum Form {
    /// Ordinary instructions and intrinsics
    Plain,
    /// Inline assembly
    #[value(name = "asm")]
    Assembly,
}

impl OptimizeOptions {
    /// A line for each assumption, for the comments at the top of an output.
    pub(crate) fn assumption_notes(&self) -> Vec<String> {
        self.assumptions
            .iter()
            .map(|text| format!("assumed: {}", itertools::join(text.split_whitespace(), " ")))
            .collect()
    }
}

/// Options with their files read. The last fields are what benchmarks switch.
#[derive(Clone, Debug)]
pub struct Setup {
    pub target: Target,
    pub rules: Cow<'static, RuleSet>,
    pub costs: Costs,
    pub max_registers: Option<u32>,
    pub ptxas: Option<Ptxas>,
    /// What the solver may do in one query about a result.
    pub work: u32,
    pub depth: Depth,
    pub as_trees: bool,
    pub recognises: bool,
    pub encoding: Encoding,
}

impl Setup {
    pub fn new(target: Target, options: &OptimizeOptions) -> Result<Setup, Error> {
        let table = options.cost_table.as_ref().map(Source::read).transpose()?;
        Ok(Setup {
            target,
            rules: rules(target, &options.rules)?,
            costs: Costs::new(
                target,
                table.as_ref(),
                options.pressure_weight.unwrap_or(Costs::DEFAULT_PRESSURE_WEIGHT),
            )?,
            max_registers: options.max_registers,
            ptxas: options.ptxas.as_ref().filter(|_| Family::of(target) == Family::Ptx).map(Ptxas::new),
            work: Budget::times(options.budget.unwrap_or(1)).work,
            depth: Depth::default(),
            as_trees: false,
            recognises: true,
            encoding: Encoding::default(),
        })
    }

    /// For the proof of a result.
    pub fn budget(&self) -> Budget {
        Budget { work: self.work, encoding: self.encoding }
    }

    /// For code that may be compiled with denormals flushed, where a float compare is no test of bits.
    pub fn for_inlining(target: Target, options: &OptimizeOptions) -> Result<Setup, Error> {
        let mut setup = Setup::new(target, options)?;
        let compares =
            |side: &Expr| side.parts().any(|part| matches!(part.op, Operator::Compare32(_) | Operator::Compare64(_)));
        setup.rules.to_mut().rewrites.retain(|rule| compares(&rule.left) == compares(&rule.right));
        Ok(setup)
    }
}

/// A false rule could not lead to a false proof, but it would spoil every search that it applies in.
fn rules(target: Target, paths: &[PathBuf]) -> Result<Cow<'static, RuleSet>, Error> {
    if paths.is_empty() {
        return Ok(Cow::Borrowed(RuleSet::for_search(Family::of(target))));
    }
    let mut rules = RuleSet::default();
    paths.iter().try_for_each(|path| rules.add_path(path))?;
    if let Some(rule) =
        check_rules(&rules, Some(target)).into_iter().find(|rule| matches!(rule.verdict, Verdict::Refuted(_)))
    {
        return Err(Error::new(format!(
            "{}: rule `{}` is false; `lanefold rules check` shows why",
            rule.origin, rule.name
        )));
    }
    rules.extend(RuleSet::for_search(Family::of(target)));
    Ok(Cow::Owned(rules))
}
