//! The built-in suites and users' files, and their IR for each target.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use itertools::Itertools;

use super::results::Row;
use super::{Plan, Tools};
use crate::error::{Error, LineError};
use crate::llvm;
use crate::program::Program;
use crate::rule::Family;
use crate::source::Source;
use crate::target::Target;

pub static BENCHES: Dir = include_dir!("$CARGO_MANIFEST_DIR/benches");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Suite {
    /// Boolean, carry and field code in LLVM IR
    Corpus,
    /// Optimizations that LLVM misses or once missed
    Missed,
    /// Idioms in C
    C,
    /// The 25 problems of the synthesis papers
    HackersDelight,
    /// Whole routines in C, with loops and memory
    Kernels,
    /// Kernels from hashcat, ec-gpu, sppark, Fiat, Random123 and ggml
    Real,
}

/// One file of LLVM IR or C.
#[derive(Clone, Debug)]
pub struct Workload {
    /// `None` for a user's file.
    suite: Option<Suite>,
    path: PathBuf,
    pub source: Source,
    /// Whether its functions are rewritten region by region, and counted whole.
    pub is_whole: bool,
}

/// A workload's wanted functions, for one target.
pub struct Unit<'w> {
    pub workload: &'w Workload,
    pub target: Target,
    pub module: llvm::Module,
}

impl Suite {
    /// The real kernels are not among these; they have a folder and a method of their own.
    pub fn workloads(self) -> impl Iterator<Item = Workload> {
        let folder = BENCHES.get_dir(self.to_string().replace('-', "_")).expect("each suite has a folder");
        let files = folder.files().filter(|file| file.path().extension().is_some_and(|extension| extension != "cu"));
        files.sorted_by_key(|file| file.path()).map(move |file| {
            let path = Path::new("benches").join(file.path());
            let source = Source::new(path.to_string_lossy(), &String::from_utf8_lossy(file.contents()));
            Workload { suite: Some(self), path, source, is_whole: self == Suite::Kernels }
        })
    }
}

impl Workload {
    pub fn new(path: &Path, source: Source, is_whole: bool) -> Workload {
        Workload { suite: None, path: path.to_owned(), source, is_whole }
    }

    pub(super) fn generated(source: Source) -> Workload {
        Workload { suite: None, path: PathBuf::new(), source, is_whole: false }
    }

    pub fn is_c(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "c")
    }

    /// Where its `#include "..."` lines look.
    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    pub fn suite(&self) -> String {
        self.suite.map_or("files".to_owned(), |suite| suite.to_string())
    }

    /// What clang made of it. The name shows that line numbers are not the C file's.
    pub fn as_ir(&self, ir: &str) -> Source {
        Source::new(format!("{} as IR", self.source.name), ir)
    }

    fn family(&self) -> String {
        match self.suite {
            None => self.source.name.clone(),
            Some(Suite::Corpus) => self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            Some(suite) => suite.to_string(),
        }
    }

    fn module(&self, target: Target, tools: &Tools) -> Result<llvm::Module, Error> {
        let fail = |cause: String| LineError::new(0, cause).in_file(&self.source.name);
        if Family::of(target) == Family::Ptx && self.is_for_amd() {
            return Err(fail("it uses AMD's shader convention or intrinsics".to_owned()));
        }
        let compiled = match (self.is_c(), &tools.clang) {
            (false, _) => None,
            (true, None) => return Err(fail("C needs clang, which is absent; name one with --clang".to_owned())),
            (true, Some(clang)) => Some(clang.ir(self, target).map_err(|error| fail(error.to_string()))?),
        };
        let compiled = compiled.map(|ir| self.as_ir(&ir));
        match Program::read(compiled.as_ref().unwrap_or(&self.source), target)? {
            Program::Ir(module) => Ok(module),
            _ => Err(fail("this is assembly; give the LLVM IR or C that it was compiled from".to_owned())),
        }
    }

    fn is_for_amd(&self) -> bool {
        let mut code = self.source.text.lines().filter_map(|line| line.split(';').next());
        !self.is_c() && code.any(|line| line.contains("amdgpu_ps ") || line.contains("@llvm.amdgcn."))
    }
}

impl Unit<'_> {
    /// A row with nothing measured yet.
    pub fn row(&self, function: &llvm::Function) -> Row {
        Row {
            suite: self.workload.suite(),
            family: self.workload.family(),
            name: function.name.clone(),
            target: self.target.to_string(),
            ..Row::default()
        }
    }

    /// A note that `what` is missing from this unit's figures.
    pub fn note(&self, what: &str, error: &Error) -> String {
        // A crash goes on with addresses that differ from run to run.
        let cause = error.to_string().lines().take_while(|line| !line.contains(" 0x")).join(" ");
        format!("{} on {} lacks {what}: {cause}", self.workload.source.name, self.target)
    }
}

/// Each workload on each target that it suits. A user's file must suit one.
pub fn units<'w>(plan: &'w Plan, tools: &Tools, notes: &mut Vec<String>) -> Result<Vec<Unit<'w>>, Error> {
    let mut units = Vec::new();
    for workload in &plan.workloads {
        let load = |&target: &Target| match workload.module(target, tools) {
            Ok(module) => Ok(Unit { workload, target, module }),
            Err(error) => Err((target, error)),
        };
        let (loaded, refused): (Vec<Unit>, Vec<_>) = plan.targets.iter().map(load).partition_result();
        if let Some((_, error)) = refused.first().filter(|_| loaded.is_empty() && workload.suite.is_none()) {
            return Err(error.clone());
        }
        notes.extend(refused.into_iter().map(|(target, error)| format!("left out on {target}: {error}")));
        units.extend(loaded);
    }
    units.iter_mut().for_each(|unit| unit.module.functions.retain(|function| plan.wants(&function.name)));
    units.retain(|unit| !unit.module.functions.is_empty());
    let names = units.iter().flat_map(|unit| &unit.module.functions).map(|function| &function.name);
    let names = names.chain(plan.real.iter().map(|kernel| &kernel.name)).collect_vec();
    let cause = match plan.functions.iter().find(|wanted| !names.contains(wanted)) {
        Some(name) => format!("no function is called `{name}`"),
        None if names.is_empty() => "there is no function to measure".to_owned(),
        None => return Ok(units),
    };
    Err(Error::new(std::iter::once(&cause).chain(&*notes).join("\n  ")))
}
