//! `lanefold verify`.

use std::path::{Path, PathBuf};

use super::arguments::{BudgetArguments, TargetArguments};
use super::{Status, output};
use crate::error::Error;
use crate::input;
use crate::optimize::{self, OptimizeOptions};
use crate::program::Program;
use crate::verify::{Finding, Outcome, VerifyOptions, verify_and_report};

const EXAMPLES: &str = "\
Examples:
  llc -mtriple=amdgcn -mcpu=gfx1100 add.ll -o - | lanefold verify add.ll - --target gfx1100
  lanefold verify before.s after.s --target gfx900 --live-out v0,vcc
  lanefold verify before.ptx after.ptx --target sm_90 --function mul_mod
  lanefold verify before.ll after.ll --target gfx1100 --json";

/// Prove that a candidate computes what a source does, or show a wave where it does not
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// LLVM IR, GCN assembly or PTX; `-` is standard input
    source: PathBuf,
    /// Assembly for the target, or LLVM IR if the source is
    candidate: PathBuf,
    #[command(flatten)]
    target: TargetArguments,
    /// Check only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// For a source in GCN assembly: the registers that matter afterwards; `vcc:active` is its active lanes only
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    live_out: Vec<String>,
    /// For a source in GCN assembly: take at least one lane to be active
    #[arg(long)]
    assume_active: bool,
    /// For a source in LLVM IR: a precondition on parameters, such as 'a < p'; may be repeated
    #[arg(long, value_name = "EXPR")]
    assume: Vec<String>,
    #[command(flatten)]
    budget: BudgetArguments,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let Arguments { source, candidate, target, function, live_out, assume_active, assume, budget, json } = arguments;
    let target = target.resolve()?;
    if source == candidate && source == Path::new("-") {
        return Err(Error::new("only one of the two files can be standard input"));
    }
    let assumed = OptimizeOptions { function: function.clone(), assumptions: assume, ..OptimizeOptions::default() };
    let narrow = |program| match program {
        Program::Ir(module) => optimize::assume(module, &assumed, target).map(Program::Ir),
        _ if assumed.assumptions.is_empty() => Ok(program),
        _ => Err(Error::new("--assume names parameters, so the source must be LLVM IR")),
    };
    let options = VerifyOptions { function, live_out, assume_active, budget: budget.factor };
    let (source, candidate) = (input::read(&source, target, None)?, input::read(&candidate, target, None)?);
    let printer = output::Printer::default();
    let print = |finding: &Finding| {
        if !json {
            printer.print(&format!("{finding}\n"));
        }
    };
    let report = verify_and_report(&source, &candidate, target, &options, narrow, print)?;
    let report = report.assuming(&assumed.assumptions);
    assumed.assumption_notes().into_iter().for_each(output::note);
    if json { output::json(&report) } else { printer.finish() }?;
    output::note(report.summary());
    Ok(report.findings().iter().map(status).max().unwrap_or(Status::Incomplete))
}

fn status(finding: &Finding) -> Status {
    match finding.outcome() {
        Outcome::Proven => Status::Success,
        Outcome::Refuted => Status::Refuted,
        Outcome::Invalid => Status::BadInput,
        Outcome::Bounded | Outcome::Unknown | Outcome::Skipped => Status::Incomplete,
    }
}
