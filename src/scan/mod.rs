//! Finds the missed optimizations in whole files, and ranks them.

mod gcn;
mod ir;
mod lines;
mod ptx;
mod report;

use std::cmp::Reverse;
use std::path::PathBuf;

use indicatif::ProgressBar;
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use report::Scan;

use crate::error::Error;
use crate::optimize::{OptimizeOptions, Optimizer, Setup, Unproven, depths};
use crate::region;
use crate::search::Depth;
use crate::source::Source;
use crate::target::{Machine, Target};
use crate::toolchain::{Llvm, Toolchain};
use crate::verify::{Language, Program, Routine};
use lines::LineTable;
use report::{FORMAT_VERSION, Finding, Saving, Site, SourceLine, Unknown};

#[derive(Clone, Debug, Default)]
pub struct ScanOptions {
    pub optimize: OptimizeOptions,
    /// The compiler that regions of IR are compared with.
    pub llc: Option<PathBuf>,
}

enum Region<'a> {
    Ir(region::ir::Region),
    Gcn(region::gcn::Region<'a>),
    Ptx(region::ptx::Region<'a>),
}

#[derive(PartialEq, Eq, Hash)]
enum Shape<'a> {
    Ir(&'a region::ir::Shape),
    Gcn(&'a region::gcn::Shape),
    Ptx(&'a region::ptx::Shape),
}

impl Shape<'_> {
    fn size(&self) -> usize {
        match self {
            Shape::Ir(shape) => shape.size,
            Shape::Gcn(shape) => shape.size(),
            Shape::Ptx(shape) => shape.size(),
        }
    }
}

/// Solves each shape of region in `sources` once, in parallel.
pub fn scan(sources: &[Source], target: Target, options: &ScanOptions, progress: &ProgressBar) -> Result<Scan, Error> {
    let scanner = Scanner::new(target, options)?;
    let programs: Vec<Program> = sources.iter().map(|source| Program::read(source, target)).try_collect()?;
    let regions = regions(sources, &programs, target, options.optimize.function.as_deref())?;
    let by_shape = regions.iter().enumerate().into_group_map_by(|(_, (region, _))| region.shape());
    let groups = by_shape.into_values().sorted_by_key(|group| group[0].0).collect_vec();

    progress.set_length(groups.len() as u64);
    let optimizer = Optimizer::new(&scanner.setup);
    let firsts = groups.iter().map(|group| &group[0].1.0).collect_vec();
    let shapes = regions.iter().map(|(region, _)| region.shape()).collect_vec();
    let depths: FxHashMap<_, _> = depths(shapes.iter(), Shape::size, scanner.setup.depth).into_iter().collect();
    let saving = |first: &&Region| scanner.saving(&optimizer, first, depths[&first.shape()]);
    let savings = firsts.par_iter().with_max_len(1).map(saving);
    let savings: Vec<_> = savings.inspect(|_| progress.inc(1)).collect();

    let (mut findings, mut unknown) = (Vec::new(), Vec::new());
    for ((group, first), saving) in groups.iter().zip(firsts).zip(savings) {
        let sites = group.iter().map(|(_, (_, site))| site.clone()).collect_vec();
        match saving {
            Ok(saving) => findings.extend(saving.map(|code| Finding::new(first.language(), sites, code))),
            Err(Unproven::Tool(error)) => return Err(Error::new(format!("{}: {error}", sites[0]))),
            Err(reason) => unknown.push(Unknown { reason: reason.to_string(), sites }),
        }
    }
    findings.sort_by_key(|finding| Reverse(finding.total));
    Ok(Scan {
        version: FORMAT_VERSION,
        target: target.name(),
        wave: target.lanes(),
        files: sources.iter().map(|source| source.name.clone()).collect(),
        regions: regions.len(),
        shapes: groups.len(),
        saving: findings.iter().map(|finding| finding.total).sum(),
        findings,
        unknown,
    })
}

/// The regions of all functions, or of those with this name.
fn regions<'a>(
    sources: &[Source],
    programs: &'a [Program],
    target: Target,
    name: Option<&str>,
) -> Result<Vec<(Region<'a>, Site)>, Error> {
    let (mut regions, mut is_found) = (Vec::new(), false);
    for (source, program) in sources.iter().zip(programs) {
        let table = if matches!(program, Program::Ir(_)) { LineTable::default() } else { LineTable::new(&source.text) };
        for routine in program.routines().into_iter().filter(|routine| name.is_none() || routine.name() == name) {
            is_found = true;
            regions.extend(Region::all(routine, target).into_iter().map(|region| {
                let (line, origin) = region.locate(&table);
                let function = routine.name().map(str::to_owned);
                (region, Site { file: source.name.clone(), line, function, source: origin })
            }));
        }
    }
    match name {
        Some(name) if !is_found => Err(Error::new(format!("no function is called `{name}`"))),
        _ => Ok(regions),
    }
}

impl<'a> Region<'a> {
    fn all(routine: Routine<'a>, target: Target) -> Vec<Self> {
        match routine {
            Routine::Ir(module, it) => region::ir::regions(module, it, target).into_iter().map(Region::Ir).collect(),
            Routine::Gcn(function) => region::gcn::regions(function).into_iter().map(Region::Gcn).collect(),
            Routine::Ptx(function) => region::ptx::regions(function).into_iter().map(Region::Ptx).collect(),
        }
    }

    fn shape(&self) -> Shape<'_> {
        match self {
            Region::Ir(region) => Shape::Ir(&region.shape),
            Region::Gcn(region) => Shape::Gcn(&region.shape),
            Region::Ptx(region) => Shape::Ptx(&region.shape),
        }
    }

    fn language(&self) -> Language {
        match self {
            Region::Ir(_) => Language::Ir,
            Region::Gcn(_) => Language::Gcn,
            Region::Ptx(_) => Language::Ptx,
        }
    }

    /// The line of its first instruction, and the first source line that one of them has.
    fn locate(&self, table: &LineTable) -> (u32, Option<SourceLine>) {
        let (start, lines) = match self {
            Region::Ir(region) => {
                let source = region.location.as_ref().map(|it| SourceLine { file: it.file.to_string(), line: it.line });
                return (region.line, source);
            }
            Region::Gcn(region) => (region.function.line, region.statements.iter().map(|it| it.line).collect_vec()),
            Region::Ptx(region) => (region.function.line, region.lines().collect()),
        };
        (lines[0], lines.iter().find_map(|&line| table.source(start, line)))
    }
}

struct Scanner {
    setup: Setup,
    tools: Option<Toolchain>,
}

impl Scanner {
    fn new(target: Target, options: &ScanOptions) -> Result<Self, Error> {
        let setup = Setup::new(target, &options.optimize)?;
        if matches!(target.0, Machine::Ptx(_)) && options.llc.is_some() && setup.ptxas.is_none() {
            return Err(Error::new(format!("llc's code for {target} is counted after ptxas; give --ptxas too")));
        }
        let tools = options.llc.as_ref().map(|llc| Toolchain { llvm: Llvm::new(llc), ptxas: setup.ptxas.clone() });
        Ok(Scanner { setup, tools })
    }

    /// `None` if nothing shorter was found.
    fn saving(&self, optimizer: &Optimizer, region: &Region, depth: Depth) -> Result<Option<Saving>, Unproven> {
        match (region, self.setup.target.0) {
            (Region::Ir(region), _) => {
                ir::saving(optimizer, self.setup.target, self.tools.as_ref(), &region.shape, depth)
            }
            (Region::Gcn(region), _) => gcn::saving(optimizer, region, depth),
            (Region::Ptx(region), Machine::Ptx(chip)) => ptx::saving(optimizer, &self.setup, chip, region, depth),
            (Region::Ptx(_), Machine::Gcn(_)) => unreachable!("PTX is read for NVIDIA targets only"),
        }
    }
}

impl Finding {
    fn new(language: Language, sites: Vec<Site>, code: Saving) -> Self {
        let saving = code.before.instructions - code.after.instructions;
        Finding { language: language.to_string(), saving, total: saving * sites.len() as u32, sites, code }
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
