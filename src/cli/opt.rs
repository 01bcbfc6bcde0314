//! `lanefold opt`.

use std::path::PathBuf;

use serde_json::json;

use super::arguments::{BudgetArguments, TargetArguments, refuse_idle, refuse_idle_ptxas};
use super::{Status, header, kernels, output, protect};
use crate::cache::Cache;
use crate::emit::function_from_expr;
use crate::error::Error;
use crate::input;
use crate::optimize::Form;
use crate::optimize::{OptimizeOptions, Optimized, OptimizedFunction, optimize_and_report};
use crate::program::Language;
use crate::rule::{Family, Vocabulary};
use crate::source::Source;
use crate::target::Target;
use crate::verify::Outcome;

const JSON_VERSION: u32 = 1;

const EXAMPLES: &str = "\
Examples:
  lanefold opt field.ll --target gfx1100 -o field.s
  lanefold opt field.ll --target sm_90 --ptxas ptxas
  lanefold opt kernel.ptx --target sm_90 -o short.ptx
  lanefold opt kernel.ll --target gfx1100 --emit ir -o faster.ll
  lanefold opt field.ll --target sm_90 --emit header --assume 'a < p' -o field.h
  lanefold opt field.ll --target gfx942,gfx1100 --emit header -o field.h
  lanefold opt -e '(add a (zext (ult b c)))' --target gfx900 --explain
  lanefold opt field.ll --target gfx900 --max-registers 24 --emit json";

/// Find short code for each function, and prove it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// LLVM IR, or PTX to rewrite in place; `-` is standard input
    #[arg(required_unless_present = "expr", conflicts_with = "expr")]
    file: Option<PathBuf>,
    /// One expression in the syntax of rule files, in place of a file
    #[arg(short, long, value_name = "EXPR")]
    expr: Option<String>,
    #[command(flatten)]
    target: TargetArguments,
    /// Optimize only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t = Emit::Asm)]
    emit: Emit,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Show the rules and lemmas behind each result
    #[arg(long)]
    explain: bool,
    /// What one more live vector register costs, in instructions [default: 0.03]
    #[arg(long, value_name = "W")]
    pressure_weight: Option<f64>,
    /// The most vector registers that a function may use
    #[arg(long, value_name = "N")]
    max_registers: Option<u32>,
    /// A cost table whose entries replace the built-in ones
    #[arg(long, value_name = "FILE")]
    cost: Option<PathBuf>,
    /// More rules: a file or a folder; may be repeated
    #[arg(long, value_name = "DIR")]
    rules: Vec<PathBuf>,
    /// Do not use the shipped table of discovered rules
    #[arg(long)]
    no_discovered: bool,
    /// The ptxas that judges a module's replacements, or that picks among a function's best few candidates
    #[arg(long, value_name = "PATH")]
    ptxas: Option<PathBuf>,
    /// With --emit ir, the llc that judges the replacements [default: found on PATH]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Replace a module's regions by lanefold's estimates, without llc and ptxas
    #[arg(long, conflicts_with_all = ["llc", "ptxas", "occupancy_trade"])]
    no_tools: bool,
    /// The least saving for which a function may lose occupancy; 100 is never [default: 15]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u32).range(..=100))]
    occupancy_trade: Option<u32>,
    /// With --emit ir, write every region in this form
    #[arg(long, value_enum)]
    form: Option<Form>,
    /// A precondition on parameters, such as 'a < p'; may be repeated
    #[arg(long, value_name = "EXPR")]
    assume: Vec<String>,
    #[command(flatten)]
    budget: BudgetArguments,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Emit {
    /// A module for llvm-mc or ptxas
    Asm,
    /// The same module of IR, with its regions replaced
    Ir,
    /// Device functions with inline assembly, for CUDA or HIP
    Header,
    /// Each function's code, costs and Pareto front
    Json,
    /// One function's e-graph, for Graphviz
    Dot,
    /// One function's choice of instructions, in extraction-gym's format
    Gym,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let targets = if arguments.emit == Emit::Header {
        arguments.target.resolve_all()?
    } else {
        vec![arguments.target.resolve()?]
    };
    let target = targets[0];
    protect::inputs(arguments.output.as_deref(), arguments.file.iter().chain(&arguments.cost).chain(&arguments.rules))?;
    refuse_idle_ptxas(&arguments.ptxas, &targets)?;
    refuse_idle("--ptxas", arguments.ptxas.is_some() && arguments.emit == Emit::Header, "on a header")?;
    let source = match (&arguments.file, &arguments.expr) {
        (Some(file), _) => input::read(file, target, arguments.llc.as_deref())?,
        (None, expr) => source_from_expr(expr.as_deref().unwrap_or_default(), target)?,
    };
    let options = OptimizeOptions {
        function: arguments.function,
        pressure_weight: arguments.pressure_weight,
        max_registers: arguments.max_registers,
        cost_table: arguments.cost,
        cache: if arguments.rules.is_empty() { None } else { Cache::from_environment()? },
        rules: arguments.rules,
        no_discovered: arguments.no_discovered,
        ptxas: arguments.ptxas,
        assumptions: arguments.assume,
        budget: arguments.budget.factor,
        llc: arguments.llc,
        no_tools: arguments.no_tools,
        occupancy_trade: arguments.occupancy_trade,
        form: arguments.form,
        explain: arguments.explain,
        front: arguments.emit == Emit::Json,
        egraph: matches!(arguments.emit, Emit::Dot | Emit::Gym),
    };
    if Language::of(&source, target)? == Language::Ptx {
        if arguments.emit != Emit::Asm || arguments.explain {
            return Err(Error::new("PTX is rewritten in place; for a report on its regions, use `lanefold scan`"));
        }
        if !options.assumptions.is_empty() || options.llc.is_some() || options.form.is_some() {
            return Err(Error::new("--assume, --llc and --form are for LLVM IR, and this is PTX"));
        }
        refuse_idle("--max-registers", options.max_registers.is_some(), "on PTX, whose registers ptxas picks")?;
        return kernels::module(&source, target, &options, arguments.output.as_deref());
    }
    options.assumption_notes().into_iter().for_each(output::note);
    match arguments.emit {
        Emit::Ir | Emit::Header if options.explain || options.max_registers.is_some() => {
            return Err(Error::new("--explain and --max-registers are not for --emit ir or header"));
        }
        Emit::Ir => return kernels::module(&source, target, &options, arguments.output.as_deref()),
        _ if options.llc.is_some()
            || options.form.is_some()
            || options.no_tools
            || options.occupancy_trade.is_some() =>
        {
            return Err(Error::new("--llc, --form, --no-tools and --occupancy-trade are for --emit ir"));
        }
        Emit::Header => return header::run(&source, &targets, &options, arguments.output.as_deref()),
        _ => {}
    }
    let optimized = optimize_and_report(&source, target, &options, |names| table(names, target, &options))?;
    let proven = optimized.functions().iter().filter(|function| function.outcome() == Outcome::Proven).count();
    // With nothing proven, an existing output file is worth more than an empty module.
    if proven > 0 || arguments.emit == Emit::Json {
        output::write(arguments.output.as_deref(), printed(&optimized, arguments.emit, &options.assumptions)?)?;
    }
    summarize(&optimized, proven);
    Ok(if proven == optimized.functions().len() { Status::Success } else { Status::Incomplete })
}

fn source_from_expr(text: &str, target: Target) -> Result<Source, Error> {
    let mut variables = Vec::new();
    let expr = Vocabulary::prelude().parse(text, &mut variables).map_err(|error| error.in_file("-e"))?;
    Ok(Source::new("expression.ll", &function_from_expr("expression", &expr, &variables, target.lanes())))
}

fn printed(optimized: &Optimized, emit: Emit, assumptions: &[String]) -> Result<String, Error> {
    let egraph = || match optimized.functions() {
        [only] => only.result.as_ref().ok().and_then(|success| success.egraph.as_ref()),
        _ => None,
    };
    let egraph = || egraph().ok_or_else(|| Error::new("an e-graph belongs to one function; name it with --function"));
    Ok(match emit {
        Emit::Asm => optimized.assembly(),
        Emit::Ir | Emit::Header => unreachable!("these have ways of their own"),
        Emit::Json => format!("{:#}\n", as_json(optimized, assumptions)),
        Emit::Dot => egraph()?.0.clone(),
        Emit::Gym => format!("{:#}\n", egraph()?.1),
    })
}

fn as_json(optimized: &Optimized, assumptions: &[String]) -> serde_json::Value {
    let function = |function: &OptimizedFunction| match &function.result {
        Ok(success) => json!({
            "name": function.name(),
            "verdict": function.outcome(),
            "best": success.best,
            "front": success.front,
            "minimality": success.minimality,
            "egraph": success.statistics,
            "explanation": success.explanation.as_ref().map(|text| text.lines().collect::<Vec<_>>()),
        }),
        Err((outcome, reason)) => json!({"name": function.name(), "verdict": outcome, "reason": reason}),
    };
    let (target, functions) = (optimized.target, optimized.functions().iter().map(function).collect::<Vec<_>>());
    json!({"version": JSON_VERSION, "target": target.name(), "wave": target.lanes(), "assumed": assumptions, "functions": functions})
}

/// Prints the heading of the summary, and returns what prints a function's row.
fn table(names: &[&str], target: Target, options: &OptimizeOptions) -> impl Fn(&OptimizedFunction) + use<> {
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).clamp(8, 48);
    let headings = match Family::of(target) {
        Family::Gcn => "instructions  VGPRs  SGPRs  occupancy",
        Family::Ptx if options.ptxas.is_some() => "        SASS   live  preds",
        Family::Ptx => "SASS (model)   live  preds",
    };
    output::note(format!("{:width$}  {headings}  verdict", "function"));
    move |function| {
        let name = function.name();
        let success = match &function.result {
            Ok(success) => success,
            Err((outcome, reason)) => return output::note(format!("{name:width$}  {outcome}: {reason}")),
        };
        let (count, registers) = (function.instructions().unwrap_or(0), success.best.registers);
        let occupancy = success.best.occupancy.map(|waves| format!("  {waves:9}")).unwrap_or_default();
        output::note(format!(
            "{name:width$}  {count:12}  {:5}  {:5}{occupancy}  proven",
            registers.vector, registers.scalar
        ));
        if let Some(explanation) = &success.explanation {
            explanation
                .lines()
                .chain([success.minimality.to_string().as_str()])
                .for_each(|line| output::note(format!("    {line}")));
        }
    }
}

fn summarize(optimized: &Optimized, proven: usize) {
    let functions = optimized.functions();
    let total: u32 = functions.iter().filter_map(OptimizedFunction::instructions).sum();
    output::note(format!(
        "{proven} of {} proven for {}, {total} instructions in all",
        functions.len(),
        optimized.target
    ));
}
