//! Finds the missed optimizations in whole files, and ranks them.

mod context;
mod gcn;
mod ir;
mod lines;
mod ptx;
mod report;
pub mod reproducer;

use std::cmp::Reverse;

use indicatif::ProgressBar;
use itertools::Itertools;
use rayon::prelude::*;

pub use report::Scan;

use crate::error::Error;
use crate::kernel::{Analysis, Side};
use crate::optimize::{OptimizeOptions, Optimizer, Optimum, Setup, Unproven};
use crate::program::{Language, Program, Routine};
use crate::region::{Cutter, Region};
use crate::rewrite::compiler;
use crate::rule::Operator;
use crate::search::Depth;
use crate::solve::depths;
use crate::source::Source;
use crate::target::{Machine, Target};
use crate::toolchain::{Compiler, Llvm, Toolchain};
use lines::LineTable;
use report::{FORMAT_VERSION, Finding, Saving, Site, SourceLine, Unknown};

/// A file that was read, and the tools that compile it.
struct File {
    name: String,
    program: Program,
    compiler: Option<Compiler>,
}

/// A region where it stands.
struct Found<'a> {
    file: usize,
    function: usize,
    routine: Routine<'a>,
    analysis: &'a Analysis<'a>,
    region: Region,
    site: Site,
}

/// Solves each shape of region in `sources` once, in parallel.
pub fn scan(
    sources: &[Source],
    target: Target,
    options: &OptimizeOptions,
    progress: &ProgressBar,
) -> Result<Scan, Error> {
    let files: Vec<File> = sources.iter().map(|source| File::read(source, target, options)).try_collect()?;
    let kernels = files.iter().map(|file| file.program.lift(target, Side::Source)).collect_vec();
    let cutters = kernels
        .iter()
        .map(|own| own.iter().map(|kernel| Cutter::new(Analysis::new(kernel))).collect_vec())
        .collect_vec();
    let regions = regions(sources, &files, &cutters, options.function.as_deref())?;
    let by_shape = regions.iter().into_group_map_by(|found| (language(found.routine), &found.region.shape));
    let groups = by_shape
        .into_values()
        .sorted_by_key(|group| (group[0].file, group[0].function, group[0].region.members[0]))
        .collect_vec();

    progress.set_length(groups.len() as u64);
    let ptxas = files.iter().find_map(|file| file.compiler.as_ref()?.ptxas.clone());
    let setup = Setup { ptxas, ..Setup::new(target, options)? };
    let optimizer = Optimizer::new(&setup);
    let depths: rustc_hash::FxHashMap<_, _> =
        depths(regions.iter().map(|found| &*found.region.shape), setup.depth).into_iter().collect();
    let saving = |group: &Vec<&Found>| {
        saving(&optimizer, &setup, &files[group[0].file], group[0], depths[&*group[0].region.shape])
    };
    let savings: Vec<_> = groups.par_iter().with_max_len(1).map(saving).inspect(|_| progress.inc(1)).collect();

    let (mut gains, mut unknown) = (Vec::new(), Vec::new());
    for (group, saving) in groups.iter().zip(savings) {
        match saving {
            Ok(saving) => gains.extend(saving.map(|code| (group.clone(), code))),
            Err(Unproven::Tool(error)) => return Err(Error::new(format!("{}: {error}", group[0].site))),
            Err(reason) => unknown
                .push(Unknown { reason: reason.to_string(), sites: group.iter().map(|it| it.site.clone()).collect() }),
        }
    }
    context::keep_real(&optimizer, &files, &cutters, &depths, &mut gains);
    let findings = gains.into_iter().map(|(group, code)| Finding::new(&group, code));
    let findings = findings.sorted_by_key(|finding| Reverse(finding.total)).collect_vec();
    Ok(Scan {
        version: FORMAT_VERSION,
        target: target.name(),
        wave: target.lanes(),
        files: files.iter().map(|file| file.name.clone()).collect(),
        regions: regions.len(),
        shapes: groups.len(),
        saving: findings.iter().map(|finding| finding.total).sum(),
        findings,
        unknown,
    })
}

impl File {
    fn read(source: &Source, target: Target, options: &OptimizeOptions) -> Result<Self, Error> {
        let program = Program::read(source, target)?;
        let compiler = if matches!(program, Program::Gcn(_)) { None } else { compiler(&program, target, options)? };
        Ok(File { name: source.name.clone(), program, compiler })
    }
}

/// The regions of all functions, or of those with this name.
fn regions<'a>(
    sources: &[Source],
    files: &'a [File],
    cutters: &'a [Vec<Cutter>],
    name: Option<&str>,
) -> Result<Vec<Found<'a>>, Error> {
    let (mut regions, mut is_found) = (Vec::new(), false);
    for (file, (source, File { program, .. })) in sources.iter().zip(files).enumerate() {
        let table = if matches!(program, Program::Ir(_)) { LineTable::default() } else { LineTable::new(&source.text) };
        for (function, routine) in
            program.routines().into_iter().enumerate().filter(|(_, it)| name.is_none() || it.name() == name)
        {
            is_found = true;
            let (cutter, analysis) = (&cutters[file][function], &cutters[file][function].analysis);
            regions.extend(cutter.regions().into_iter().map(|region| {
                let (line, origin) = (region.line(analysis), source_line(routine, analysis, &region, &table));
                let site = Site {
                    file: source.name.clone(),
                    line,
                    function: routine.name().map(str::to_owned),
                    source: origin,
                };
                Found { file, function, routine, analysis, region, site }
            }));
        }
    }
    match name {
        Some(name) if !is_found => Err(Error::new(format!("no function is called `{name}`"))),
        _ => Ok(regions),
    }
}

/// The first source line that one of the region's instructions has.
fn source_line(routine: Routine, analysis: &Analysis, region: &Region, table: &LineTable) -> Option<SourceLine> {
    let mut steps = region.members.iter().map(|&member| &analysis.kernel.steps[member]);
    let Routine::Ir(_, function) = routine else {
        return steps.find_map(|step| table.source(routine.line(), step.line));
    };
    let location = steps.find_map(|step| function.instruction(step.origin?)?.location.as_ref())?;
    Some(SourceLine { file: location.file.to_string(), line: location.line })
}

fn language(routine: Routine) -> Language {
    match routine {
        Routine::Ir(..) => Language::Ir,
        Routine::Gcn(_) => Language::Gcn,
        Routine::Ptx(_) => Language::Ptx,
    }
}

/// `None` if nothing shorter was found.
fn saving(
    optimizer: &Optimizer,
    setup: &Setup,
    file: &File,
    found: &Found,
    depth: Depth,
) -> Result<Option<Saving>, Unproven> {
    match (found.routine, setup.target.0) {
        (Routine::Ir(module, function), _) => {
            let llvm = file.compiler.as_ref().and_then(|compiler| compiler.back_end.clone());
            let tools = llvm.map(|llc| Toolchain { llvm: Llvm { llc: llc.tool }, ptxas: setup.ptxas.clone() });
            let reproducer = reproducer::ir::reproducer(module, function, found.analysis, &found.region);
            ir::saving(optimizer, tools.as_ref(), &found.region.shape, &reproducer, depth)
        }
        (Routine::Gcn(function), _) => gcn::saving(optimizer, function, found, depth),
        (Routine::Ptx(function), Machine::Ptx(chip)) => ptx::saving(optimizer, setup, chip, function, found, depth),
        (Routine::Ptx(_), Machine::Gcn(_)) => unreachable!("PTX is read for NVIDIA targets only"),
    }
}

/// The code's instructions, and one for each Boolean result that it makes as a word without a test. That saves
/// the select which returns one, but in the kernel there is no such select, and the branch or mask needs the test.
fn length(optimum: &Optimum, booleans: usize) -> u32 {
    let solution = &optimum.candidate.solution;
    let selects = solution.outputs.iter().filter(|&&gate| solution.circuit.op(gate) == Operator::Select).count();
    optimum.measured.unwrap_or(optimum.candidate.code.instructions) + booleans.saturating_sub(selects) as u32
}

impl Finding {
    fn new(group: &[&Found], code: Saving) -> Self {
        let (saving, sites) =
            (code.before.instructions - code.after.instructions, group.iter().map(|it| it.site.clone()).collect_vec());
        Finding {
            language: language(group[0].routine).to_string(),
            saving,
            total: saving * sites.len() as u32,
            sites,
            code,
        }
    }
}

/// A function's instructions, without directives, comments, the return and scheduling hints.
fn instruction_lines(assembly: &str) -> String {
    const LEFT_OUT: [&str; 8] = [".", ";", "//", "ret;", "s_setpc", "s_delay_alu", "s_waitcnt ", "s_code_end"];
    let body = assembly.split(".amdgpu_pal_metadata").next().unwrap_or_default();
    let indented = body.lines().filter_map(|line| line.strip_prefix('\t')).filter(|line| !line.trim().is_empty());
    let shown = indented.filter(|line| !LEFT_OUT.iter().any(|start| line.starts_with(start)));
    shown.map(|line| line.split_whitespace().join(" ")).join("\n")
}
