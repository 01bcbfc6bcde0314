//! What steers the optimizer.

use std::borrow::Cow;
use std::path::PathBuf;

use crate::cache::Cache;
use crate::codegen::Costs;
use crate::error::Error;
use crate::prove::{Budget, Encoding};
use crate::rule::{Expr, Family, Operator, RuleSet};
use crate::search::Depth;
use crate::source::Source;
use crate::target::Target;
use crate::toolchain::Ptxas;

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
    /// Do not look code up in the shipped table of discovered rules.
    pub no_discovered: bool,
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
    /// Where to keep the results of `rewrite`, and the verdicts on `rules`, for later runs. By default nothing is kept.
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
    /// `rules` together with the user's, if there are any. They get a search of their own.
    pub more_rules: Option<RuleSet>,
    pub uses_table: bool,
    pub costs: Costs,
    pub max_registers: Option<u32>,
    pub ptxas: Option<Ptxas>,
    /// What the solver may do in one query about a result.
    pub work: u32,
    pub depth: Depth,
    pub as_trees: bool,
    pub encoding: Encoding,
}

impl Setup {
    pub fn new(target: Target, options: &OptimizeOptions) -> Result<Setup, Error> {
        let table = options.cost_table.as_ref().map(Source::read).transpose()?;
        Ok(Setup {
            target,
            rules: Cow::Borrowed(RuleSet::for_search(Family::of(target))),
            more_rules: super::more_rules::read(target, options)?,
            uses_table: !options.no_discovered,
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
        for rules in setup.more_rules.iter_mut().chain([setup.rules.to_mut()]) {
            rules.rewrites.retain(|rule| compares(&rule.left) == compares(&rule.right));
        }
        Ok(setup)
    }
}
