//! The command line: arguments, printing and exit statuses, with a file per subcommand.

mod arguments;
mod bench;
mod cc;
mod completions;
mod discover;
mod export;
mod header;
mod kernels;
mod opt;
mod output;
mod protect;
mod rules;
mod scan;
mod verify;

use std::num::NonZeroU16;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::error::Error;

/// Z3 recurses over formulas, on the thread that calls it.
const STACK_BYTES: usize = 64 << 20;

const AFTER_HELP: &str = "\
Examples:
  lanefold cc nvcc -arch=sm_90 -c kernel.cu
  lanefold opt add.ll --target gfx1100 -o add.s
  lanefold verify add.ll add.s --target gfx1100
  lanefold help verify

Exit status:
  0  all proven           2  bad input or usage
  1  something refuted    3  something unknown or skipped";

#[derive(Parser)]
#[command(version, about, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use; the output does not depend on it [default: one per core]
    #[arg(long, short, global = true, value_name = "N", display_order = 100)]
    jobs: Option<NonZeroU16>,
}

#[derive(Subcommand)]
enum Command {
    Cc(cc::Arguments),
    Opt(opt::Arguments),
    Verify(verify::Arguments),
    Scan(scan::Arguments),
    Discover(discover::Arguments),
    Rules(rules::Arguments),
    Bench(bench::Arguments),
    Export(export::Arguments),
    Completions(completions::Arguments),
}

impl Command {
    fn run(self) -> Result<Status, Error> {
        match self {
            Command::Cc(arguments) => cc::run(arguments),
            Command::Opt(arguments) => opt::run(arguments),
            Command::Discover(arguments) => discover::run(arguments),
            Command::Rules(arguments) => rules::run(arguments),
            Command::Scan(arguments) => scan::run(arguments),
            Command::Export(arguments) => export::run(arguments),
            Command::Verify(arguments) => verify::run(arguments),
            Command::Bench(arguments) => bench::run(arguments),
            Command::Completions(arguments) => completions::run(arguments),
        }
    }
}

/// How a command ended. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Success,
    /// Something is unknown or was skipped.
    Incomplete,
    BadInput,
    Refuted,
    /// That of the compiler which `cc` ran.
    OfCompiler(u8),
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        ExitCode::from(match status {
            Status::Success => 0,
            Status::Refuted => 1,
            Status::BadInput => 2,
            Status::Incomplete => 3,
            Status::OfCompiler(code) => code,
        })
    }
}

/// The whole of the `lanefold` binary.
pub fn run_command_line() -> ExitCode {
    let Cli { command, jobs } = crate::launch::arguments_as_ptxas().map_or_else(Cli::parse, Cli::parse_from);
    if let Some(stages) = std::env::var("LANEFOLD_LOG").ok().and_then(|filter| filter.parse::<Targets>().ok()) {
        let log = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(std::io::stderr);
        log.with_timer(tracing_subscriber::fmt::time::uptime()).finish().with(stages).init();
    }
    // The compilers of a parallel build share one terminal.
    if !matches!(command, Command::Cc(_)) {
        crate::progress::allow_bars();
    }
    let threads = jobs.map_or(0, |jobs| jobs.get().into());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    let pool = pool.map_err(|error| Error::new(format!("cannot start threads: {error}; lower --jobs")));
    let status = pool.and_then(|pool| pool.install(|| command.run())).unwrap_or_else(|error| {
        output::note(format!("error: {error}"));
        Status::BadInput
    });
    status.into()
}
