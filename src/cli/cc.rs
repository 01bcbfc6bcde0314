//! `lanefold cc`.

use std::ffi::OsString;
use std::path::Path;

use super::{Status, output};
use crate::cache::Cache;
use crate::error::Error;
use crate::launch::{Launcher, UserCommand};
use crate::optimize::OptimizeOptions;

const EXAMPLES: &str = "\
Examples:
  lanefold cc nvcc -arch=sm_90 -c kernel.cu
  lanefold cc --summary hipcc --offload-arch=gfx942 -c kernel.hip
  cmake -B build '-DCMAKE_CUDA_COMPILER_LAUNCHER=lanefold;cc'

The exit status is the compiler's. Results are kept in LANEFOLD_CACHE, or in the user's cache folder.";

/// Run nvcc, clang or hipcc, with the device code shortened and proven
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Print the instructions before and after, for each chip and each function that changed
    #[arg(long)]
    summary: bool,
    /// The least saving for which a function may lose occupancy; 100 is never [default: 15]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u32).range(..=100))]
    occupancy_trade: Option<u32>,
    /// What messages call the file that is compiled. Only lanefold gives it, to the processes that it starts
    #[arg(long, hide = true)]
    source: Option<String>,
    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMPILER", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let Arguments { summary, occupancy_trade, source, command: words } = arguments;
    let command = UserCommand { program: Path::new(&words[0]), arguments: &words[1..] };
    let settings = [
        Some(format!("--jobs={}", rayon::current_num_threads())),
        summary.then(|| "--summary".to_owned()),
        occupancy_trade.map(|percent| format!("--occupancy-trade={percent}")),
    ];
    let (is_outermost, cache) = (source.is_none(), Cache::from_environment());
    if let Some(error) = cache.as_ref().err().filter(|_| is_outermost) {
        output::note(format!("lanefold: no cache is used: {error}"));
    }
    let launcher = Launcher {
        options: OptimizeOptions { occupancy_trade, cache: cache.ok().flatten(), ..OptimizeOptions::default() },
        summarizes: summary,
        own_arguments: ["lanefold", "cc"].map(String::from).into_iter().chain(settings.into_iter().flatten()).collect(),
        source: source.unwrap_or_else(|| command.name()),
        replace_file: |path, text| output::write(Some(path), text),
        lines: Default::default(),
    };
    let (status, lines) = if is_outermost { launcher.launch_apart(&command) } else { launcher.launch(&command) }?;
    lines.iter().for_each(output::note);
    Ok(Status::OfCompiler(status))
}
