//! Finds LLVM's tools and ptxas where they are usually installed.

use std::path::{Path, PathBuf};

use super::Tool;
use crate::error::Error;

/// The release that lanefold is tested with comes first.
const LLC_NAMES: [&str; 7] = ["llc-22", "llc", "llc-24", "llc-23", "llc-21", "llc-20", "/opt/rocm/llvm/bin/llc"];
/// The first that reads all the IR that lanefold writes.
const OLDEST_LLVM: u32 = 20;

pub fn llc(named: Option<&Path>) -> Result<PathBuf, Error> {
    let is_new_enough = |name: &&str| {
        let major = Tool::new(name).version().ok().and_then(|version| version.split('.').next()?.parse::<u32>().ok());
        major.is_some_and(|major| major >= OLDEST_LLVM)
    };
    let found = named.map(Path::to_owned).or_else(|| LLC_NAMES.into_iter().find(is_new_enough).map(PathBuf::from));
    found.ok_or_else(|| missing(&format!("llc of LLVM {OLDEST_LLVM} or later"), "LLVM (Debian's llvm-22)", "--llc"))
}

/// Another of LLVM's tools: from beside the `named` llc, or else under one of the names that llc is looked for by.
pub fn llvm_tool(name: &str, named: Option<&Path>) -> Option<Tool> {
    let llcs = named.into_iter().chain(LLC_NAMES.map(Path::new));
    llcs.map(|llc| Tool::new(llc).sibling(name)).find(|tool| tool.run(["--version"], "").is_ok())
}

pub fn ptxas(named: Option<&Path>) -> Result<PathBuf, Error> {
    let homes = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let installed = homes.chain(["/usr/local/cuda".into()]).map(|home| home.join("bin/ptxas"));
    let works = |path: &PathBuf| {
        [Tool::new(path), Tool::new(path).sibling("nvdisasm")].iter().all(|tool| tool.version().is_ok())
    };
    let found = named.map(Path::to_owned).or_else(|| std::iter::once("ptxas".into()).chain(installed).find(works));
    let packages = "the CUDA toolkit (or PyPI's nvidia-cuda-nvcc and nvidia-cuda-nvdisasm)";
    found.ok_or_else(|| missing("ptxas with nvdisasm beside it", packages, "--ptxas"))
}

fn missing(tool: &str, package: &str, flag: &str) -> Error {
    Error::new(format!(
        "cannot find {tool}, which judges each replacement; install {package}, name it with {flag}, \
         or pass --no-tools to go by lanefold's estimates"
    ))
}
