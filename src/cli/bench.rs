//! `lanefold bench`.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use itertools::Itertools;

use super::{Status, output};
use crate::bench::{self, COMPANION_PAGES, GENERATED_MARK, Plan, Results, Suite, ToolPaths, Tools, Workload};
use crate::error::Error;
use crate::source::Source;
use crate::target::Target;

const AFTER_HELP: &str = "\
Examples:
  lanefold bench --full --out results
  lanefold bench field.ll idioms.c --target gfx1100 --ablate 1 --out report
  lanefold bench --suite corpus --no-tools --compare results/bench.json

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
    /// Measure only this function; may be repeated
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
    /// Use no outside tool but those named
    #[arg(long)]
    no_tools: bool,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let plan = plan(&arguments)?;
    let old = arguments.compare.as_ref().map(|path| Results::read(&Source::read(path)?)).transpose()?;
    let Arguments { llc, ptxas, clang, gcc, no_tools: only_named, out, json, .. } = arguments;
    let tools = Tools::find(&ToolPaths { llc, ptxas, clang, gcc, only_named })?;
    out.as_deref().map(prepare_folder).transpose()?;

    let results = bench::run(&plan, &tools, output::note)?;
    if let Some(folder) = &out {
        let companions = COMPANION_PAGES.into_iter().filter(|(page, _)| folder.join(page).is_file()).collect_vec();
        for (name, content) in bench::files(&results, &companions)? {
            output::write(Some(&folder.join(name)), content)?;
        }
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
    Ok(Plan {
        workloads: built_in
            .chain(files.iter().unique().map(|path| Workload::read(path, arguments.whole)))
            .try_collect()?,
        targets: targets.into_iter().unique().collect(),
        functions: arguments.function.clone(),
        ablation_stride: arguments.ablate.map(NonZeroUsize::get),
        widths: arguments.widths.iter().copied().sorted().dedup().collect(),
    })
}

/// Fails before the long run, and not after it.
fn prepare_folder(folder: &Path) -> Result<(), Error> {
    let page = folder.join("README.md");
    if fs::read(&page).is_ok_and(|text| !text.starts_with(GENERATED_MARK.as_bytes())) {
        return Err(Error::new(format!("{} was not written by `lanefold bench`; give another --out", page.display())));
    }
    let writable = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    writable.map(drop).map_err(|error| Error::new(format!("cannot write to {}: {}", folder.display(), error.kind())))
}

fn compare(old: &Results, new: &Results, plan: &Plan) -> Result<Status, Error> {
    let comparison = bench::compare(old, new, plan);
    if comparison.compared == 0 {
        return Err(Error::new("the two runs have no proven function in common; give the same files and targets"));
    }
    comparison.regressions.iter().for_each(|regression| output::note(format!("regression: {regression}")));
    let (compared, worse, better) = (comparison.compared, comparison.regressions.len(), comparison.improvements);
    output::note(format!("{compared} compared: {worse} worse, {better} better"));
    Ok(if worse == 0 { Status::Success } else { Status::Refuted })
}
