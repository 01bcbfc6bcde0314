//! The outside programs that are at hand, and the machine that they run on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::c::{Clang, Gcc};
use super::results::Environment;
use crate::error::Error;
use crate::optimize::OptimizeOptions;
use crate::rule::Family;
use crate::target::Target;
use crate::toolchain::{Chip, Llvm, Ptxas, Tool, Toolchain};

/// A program that is named here must work. For the others, the usual name is tried.
#[derive(Clone, Debug, Default)]
pub struct ToolPaths {
    pub llc: Option<PathBuf>,
    pub ptxas: Option<PathBuf>,
    pub clang: Option<PathBuf>,
    pub gcc: Option<PathBuf>,
    pub nvcc: Option<PathBuf>,
    /// Do not try the usual names.
    pub only_named: bool,
}

pub struct Tools {
    toolchain: Option<Toolchain>,
    pub(super) clang: Option<Clang>,
    pub(super) gcc: Option<Gcc>,
    versions: BTreeMap<String, Option<String>>,
    pub(super) llc_path: Option<PathBuf>,
    pub(super) ptxas_path: Option<PathBuf>,
    pub(super) clang_path: Option<PathBuf>,
    pub(super) nvcc_path: Option<PathBuf>,
}

impl Tools {
    pub fn find(paths: &ToolPaths) -> Result<Tools, Error> {
        let own = [("lanefold", env!("CARGO_PKG_VERSION")), ("z3", z3::full_version())];
        let mut versions = BTreeMap::from(own.map(|(name, version)| (name.to_owned(), Some(version.to_owned()))));
        let mut find =
            |name: &str, named: &Option<PathBuf>, usual: &str, version: fn(&Path) -> Result<String, Error>| {
                let found = match named {
                    Some(path) => Some((path.clone(), version(path)?)),
                    None if paths.only_named => None,
                    None => version(Path::new(usual)).ok().map(|version| (usual.into(), version)),
                };
                let (path, version) = found.unzip();
                versions.insert(name.to_owned(), version);
                Ok::<_, Error>(path)
            };
        let banner = |path: &Path| Tool::new(path).version();
        let llc_path = find("llc", &paths.llc, "llc-22", banner)?;
        let ptxas_path = find("ptxas", &paths.ptxas, "ptxas", banner)?;
        let clang_path = find("clang", &paths.clang, "clang-22", banner)?;
        let nvcc_path = find("nvcc", &paths.nvcc, "nvcc", banner)?;
        let clang = clang_path.clone().map(Clang::new);
        let gcc = find("gcc-offload", &paths.gcc, "gcc-12", |path| Gcc::new(path).version())?.map(Gcc::new);
        let ptxas = ptxas_path.as_ref().map(Ptxas::new);
        let toolchain = llc_path.as_ref().map(|llc| Toolchain { llvm: Llvm::new(llc), ptxas });
        Ok(Tools { toolchain, clang, gcc, versions, llc_path, ptxas_path, clang_path, nvcc_path })
    }

    /// The tools that count code for `target`, if all of them are there.
    pub(super) fn toolchain(&self, target: Target) -> Option<&Toolchain> {
        self.toolchain.as_ref().filter(|toolchain| Family::of(target) == Family::Gcn || toolchain.ptxas.is_some())
    }

    /// Options under which these tools choose among replacements.
    pub(super) fn as_options(&self, target: Target) -> OptimizeOptions {
        let ptxas = self.ptxas_path.clone().filter(|_| Family::of(target) == Family::Ptx);
        OptimizeOptions { llc: self.llc_path.clone(), ptxas, ..OptimizeOptions::default() }
    }

    pub(super) fn environment(&self) -> Environment {
        let (threads, release_build) = (rayon::current_num_threads(), !cfg!(debug_assertions));
        Environment { tools: self.versions.clone(), hardware: hardware(), threads, release_build }
    }
}

/// The tool that the flag of this name stands for.
pub fn needed(path: &Option<PathBuf>, name: &str) -> Result<Tool, Error> {
    path.as_ref().map(Tool::new).ok_or_else(|| Error::new(format!("{name} is absent; name one with --{name}")))
}

/// The processor is named only on Linux.
fn hardware() -> String {
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let processor = model.map_or("An unnamed processor", |(_, name)| name.trim());
    format!("{processor} ({}, {})", std::env::consts::ARCH, std::env::consts::OS)
}

pub fn chip(target: Target) -> Chip<'static> {
    Chip { name: target.name(), lanes: target.lanes() }
}
