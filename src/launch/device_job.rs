//! A job of `clang -cc1` that makes code for a GPU, and its halves before and after the optimized IR.

use super::job::Job;
use crate::error::Error;
use crate::target::Target;
use crate::toolchain::{BackEnd, Tool};

const TRIPLES: [&str; 2] = ["amdgcn", "nvptx"];
const CODE_ACTIONS: [&str; 2] = ["-emit-obj", "-S"];

/// The options that bring in code or write a file while the source is read and optimized.
const FRONT_OPTIONS: [&str; 9] = [
    "-mlink-builtin-bitcode",
    "-mlink-bitcode-file",
    "-dependency-file",
    "-dependency-dot",
    "-header-include-file",
    "-serialize-diagnostic-file",
    "-opt-record-file",
    "-ftime-trace",
    "-stats-file",
];
/// Those that write a file beside the code.
const BACK_OPTIONS: [&str; 2] = ["-split-dwarf-output", "-stack-usage-file"];

pub struct DeviceJob<'a> {
    pub job: &'a Job,
    pub chip: &'a str,
    pub output: &'a str,
    action: &'a str,
    /// The job without its action, its output, and the `-x LANGUAGE FILE` at its end.
    options: Job,
    input: [&'a str; 3],
}

fn is_for_gpu(job: &Job) -> bool {
    job.has("-cc1") && job.value("-triple").is_some_and(|triple| TRIPLES.iter().any(|it| triple.starts_with(it)))
}

impl<'a> DeviceJob<'a> {
    /// Whether a line of clang's listing is worth reading.
    pub fn may_be_in(line: &str) -> bool {
        TRIPLES.iter().any(|triple| line.contains(triple))
    }

    /// As for `-fgpu-rdc` on AMD, `-flto` and `-emit-llvm`.
    pub fn stops_at_ir(job: &Job) -> bool {
        is_for_gpu(job) && (job.has("-emit-llvm") || job.has("-emit-llvm-bc"))
    }

    pub fn of(job: &'a Job) -> Option<Self> {
        let action = CODE_ACTIONS.into_iter().find(|action| job.has(action))?;
        let (options, input) = job.arguments.split_last_chunk::<3>()?;
        if !is_for_gpu(job) || Self::stops_at_ir(job) || input[0] != "-x" {
            return None;
        }
        let options = Job { program: job.program.clone(), arguments: options.to_vec() };
        Some(DeviceJob {
            job,
            chip: job.value("-target-cpu").unwrap_or("the default chip"),
            output: job.value("-o")?,
            action,
            options: options.without_options(&["-o"]).without_flags(&[action]),
            input: input.each_ref().map(String::as_str),
        })
    }

    pub fn target(&self) -> Result<Target, Error> {
        let level = self.job.arguments.iter().rfind(|flag| flag.starts_with("-O"));
        // Only OpenCL is optimized by default.
        if level.map_or(!matches!(self.input[1], "cl" | "clcpp"), |level| level == "-O0") {
            return Err(Error::new("it is built without optimization"));
        }
        let mut features = self.job.values("-target-feature").rev();
        super::target(self.chip, features.find_map(|feature| feature.strip_prefix("+wavefrontsize")?.parse().ok()))
    }

    pub fn whole(&self, output: &str) -> Job {
        self.options.clone().with(&[self.action, "-o", output]).with(&self.input)
    }

    /// The order of each value's uses is written too, as it steers the back end.
    pub fn front_half(&self, ir: &str) -> Job {
        self.options.clone().with(&["-emit-llvm", "-emit-llvm-uselists", "-o", ir]).with(&self.input)
    }

    pub fn back_half(&self, ir: &str, output: &str) -> Job {
        self.back_options().with(&[self.action, "-o", output, "-x", "ir", ir])
    }

    /// The back half as a filter. The judge reads the comments in its assembly.
    pub fn back_end(&self) -> BackEnd {
        let options = self.back_options().without_options(&BACK_OPTIONS).without_flags(&["-fno-verbose-asm"]);
        BackEnd {
            tool: Tool::new(&self.job.program),
            flags: options.with(&["-S", "-o", "-", "-x", "ir", "-"]).arguments,
        }
    }

    /// The front half has already warned of unknown warning options.
    fn back_options(&self) -> Job {
        let options = self.options.without_options(&FRONT_OPTIONS).without_flags(&["-discard-value-names", "-v"]);
        options.with(&["-disable-llvm-passes", "-Wno-unknown-warning-option"])
    }
}
