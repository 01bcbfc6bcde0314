//! `lanefold bench`.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use itertools::Itertools;

use super::arguments::{refuse_idle, refuse_idle_ptxas};
use super::{Status, output, protect};
use crate::bench::{self, COMPANION_PAGES, Counts, FILE_NAMES, Plan, Results, Suite, ToolPaths, Tools, Workload};
use crate::error::Error;
use crate::input;
use crate::rule::Family;
use crate::source::Source;
use crate::target::Target;

const AFTER_HELP: &str = "\
Examples:
  lanefold bench --full --out results
  lanefold bench field.ll idioms.c --target gfx1100 --ablate 1 --out report
  lanefold bench --suite real --target gfx942,gfx1100,sm_90
  lanefold bench --suite corpus --no-tools --compare results/counts.json

A function that is unknown or skipped is a result here, and not a failure.
The exit status is 1 if --compare finds a regression.";

/// Measure lanefold against LLVM and GCC, on the built-in suites or your own files
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// LLVM IR, or C in a file that ends in .c
    files: Vec<PathBuf>,
    /// Measure the files as whole kernels, rewritten as by `opt --emit ir --llc`
    #[arg(long, requires = "files")]
    whole: bool,
    /// Built-in suites [default: all, unless files are given]
    #[arg(long, value_enum, value_delimiter = ',')]
    suite: Vec<Suite>,
    /// The GPUs, by LLVM's names
    #[arg(long, short, value_delimiter = ',', default_value = "gfx900,gfx1100,sm_90")]
    target: Vec<String>,
    /// Measure only this function, or this file of the real suite; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// Short for --ablate 6 --widths 384,512,1024,2048,3072,4096
    #[arg(long)]
    full: bool,
    /// Also run the ablations, on one in N functions
    #[arg(long, value_name = "N", default_value_if("full", "true", "6"))]
    ablate: Option<NonZeroUsize>,
    /// Also time wide arithmetic at these widths, on sm_90
    #[arg(long, value_name = "BITS", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..=4096))]
    #[arg(default_value_if("full", "true", "384,512,1024,2048,3072,4096"))]
    widths: Vec<u32>,
    /// Write README.md, plots, JSON and CSV to this folder
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Fail if a function costs more than in this earlier run, or is no longer proven
    #[arg(long, value_name = "OLD.json")]
    compare: Option<PathBuf>,
    /// llc, with opt, llvm-mc and llvm-mca beside it [default: llc-22, if installed]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// ptxas, with nvdisasm beside it [default: ptxas, if installed]
    #[arg(long, value_name = "PATH")]
    ptxas: Option<PathBuf>,
    /// clang, for C [default: clang-22, if installed]
    #[arg(long, value_name = "PATH")]
    clang: Option<PathBuf>,
    /// A GCC with offload compilers, for C [default: gcc-12, if installed]
    #[arg(long, value_name = "PATH")]
    gcc: Option<PathBuf>,
    /// nvcc, for the real kernels in CUDA [default: nvcc, if installed]
    #[arg(long, value_name = "PATH")]
    nvcc: Option<PathBuf>,
    /// Where scripts/fetch-libraries put what the real kernels include [default: .libraries]
    #[arg(long, value_name = "DIR")]
    libraries: Option<PathBuf>,
    /// Use no outside tool but those named
    #[arg(long)]
    no_tools: bool,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let plan = plan(&arguments)?;
    refuse_idle_flags(&arguments, &plan)?;
    let old = arguments.compare.as_ref().map(|path| Counts::read(&Source::read(path)?)).transpose()?;
    let Arguments { llc, ptxas, clang, gcc, nvcc, no_tools: only_named, out, json, .. } = arguments;
    let tools = Tools::find(&ToolPaths { llc, ptxas, clang, gcc, nvcc, only_named })?;
    out.as_deref().map(|folder| prepare_folder(folder, &plan)).transpose()?;

    let results = bench::run(&plan, &tools, output::note)?;
    if let Some(folder) = &out {
        write_report(folder, &results)?;
    }
    if json {
        output::json(&results)?;
    } else if out.is_none() && old.is_none() {
        output::write(None, bench::listing(&results))?;
    }
    output::note(bench::summary(&results));
    old.map_or(Ok(Status::Success), |old| compare(&old, &results, &plan))
}

fn plan(arguments: &Arguments) -> Result<Plan, Error> {
    let Arguments { files, suite, .. } = arguments;
    let suites = if suite.is_empty() && files.is_empty() { Suite::value_variants() } else { suite };
    let built_in = suites.iter().unique().flat_map(|suite| suite.workloads()).map(Ok);
    let targets: Vec<Target> = arguments.target.iter().map(|name| Target::new(name, None)).try_collect()?;
    let read = |path: &PathBuf| {
        input::read(path, targets[0], arguments.llc.as_deref())
            .map(|source| Workload::new(path, source, arguments.whole))
    };
    let is_wanted = |name: &String| arguments.function.is_empty() || arguments.function.contains(name);
    Ok(Plan {
        workloads: built_in.chain(files.iter().unique().map(read)).try_collect()?,
        real: bench::real_kernels().filter(|kernel| suites.contains(&Suite::Real) && is_wanted(&kernel.name)).collect(),
        libraries: arguments.libraries.clone().unwrap_or_else(|| ".libraries".into()),
        targets: targets.into_iter().unique().collect(),
        functions: arguments.function.clone(),
        ablation_stride: arguments.ablate.map(NonZeroUsize::get),
        widths: arguments.widths.iter().copied().sorted().dedup().collect(),
    })
}

fn refuse_idle_flags(arguments: &Arguments, plan: &Plan) -> Result<(), Error> {
    let Arguments { ptxas, clang, gcc, nvcc, libraries, ablate, full, .. } = arguments;
    let (lacks_c, lacks_real) = (!plan.workloads.iter().any(Workload::is_c), plan.real.is_empty());
    let has_nvidia = plan.targets.iter().any(|&target| Family::of(target) == Family::Ptx);
    refuse_idle_ptxas(ptxas, &plan.targets)?;
    refuse_idle("--clang", clang.is_some() && lacks_c && lacks_real, "without C")?;
    refuse_idle("--gcc", gcc.is_some() && lacks_c, "without C")?;
    refuse_idle("--nvcc", nvcc.is_some() && (lacks_real || !has_nvidia), "without the real suite on an NVIDIA target")?;
    refuse_idle("--libraries", libraries.is_some() && lacks_real, "without the real suite")?;
    let is_all_whole = plan.workloads.iter().all(|workload| workload.is_whole);
    refuse_idle("--ablate", ablate.is_some() && !full && is_all_whole, "on whole kernels")
}

/// Replaces the last report in `folder`, whose plots may be others.
fn write_report(folder: &Path, results: &Results) -> Result<(), Error> {
    let companions = COMPANION_PAGES.into_iter().filter(|(page, _)| folder.join(page).is_file()).collect_vec();
    let files = bench::files(results, &companions)?;
    let (written, others): (Vec<&str>, _) =
        FILE_NAMES.iter().partition(|&name| files.iter().any(|file| file.0 == *name));
    written.iter().try_for_each(|name| protect_foreign(folder, name))?;
    let stale = others.iter().filter(|name| protect_foreign(folder, name).is_ok()).map(|name| folder.join(name));
    let files = files.iter().map(|(name, content)| (folder.join(name), &content[..])).collect_vec();
    output::write_set(&files, &stale.collect_vec())
}

fn protect_foreign(folder: &Path, name: &str) -> Result<(), Error> {
    let page = fs::read_to_string(folder.join("README.md")).unwrap_or_default();
    protect::foreign(&folder.join(name), "bench", |text| bench::is_own(name, text, &page))
}

/// Fails before the long run, and not after it.
fn prepare_folder(folder: &Path, plan: &Plan) -> Result<(), Error> {
    let mut names = FILE_NAMES.iter().filter(|&&name| name != "widths.svg" || !plan.widths.is_empty());
    names.try_for_each(|name| protect_foreign(folder, name))?;
    let writable = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    writable.map(drop).map_err(|error| Error::new(format!("cannot write to {}: {}", folder.display(), error.kind())))
}

fn compare(old: &Counts, new: &Results, plan: &Plan) -> Result<Status, Error> {
    let comparison = bench::compare(old, new, plan);
    if comparison.compared == 0 {
        return Err(Error::new("the two runs have no proven function in common; give the same files and targets"));
    }
    comparison.regressions.iter().for_each(|regression| output::note(format!("regression: {regression}")));
    let (compared, worse, better) = (comparison.compared, comparison.regressions.len(), comparison.improvements);
    output::note(format!("{compared} compared: {worse} worse, {better} better"));
    Ok(if worse == 0 { Status::Success } else { Status::Refuted })
}
