//! ptxas, and nvdisasm beside it.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use tempfile::NamedTempFile;

use super::cubin::INSTRUCTION_BYTES;
use super::{Cost, Costs, Tool, harness};
use crate::error::Error;
use crate::source::pattern;

static DEBUG_MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\.target.*),\s*debug\b"));

/// The beginnings of the instructions that only get values in and out of a measured kernel.
const HARNESS: [&str; 7] = ["LDG", "STG", "LDC", "ULDC", "EXIT", "BRA", "NOP"];

#[derive(Clone, Debug)]
pub struct Ptxas {
    pub ptxas: Tool,
}

impl Ptxas {
    pub fn new(ptxas: impl AsRef<Path>) -> Self {
        Ptxas { ptxas: Tool::new(ptxas) }
    }

    /// Each `.func` as it would be inlined: it is compiled as a kernel that loads its arguments and
    /// stores its result, and those loads and stores are not counted. The functions take `.param`s,
    /// and do not call each other. One run of ptxas does the whole module.
    pub fn inlined_costs(&self, ptx: &str, architecture: &str) -> Result<Costs, Error> {
        let sass = self.sass(&harness::as_kernels(ptx, harness::PROLOGUE)?, architecture, &[])?;
        let is_harness = |line: &str| HARNESS.iter().any(|start| line.starts_with(start)) || line.contains("c[0x0]");
        Ok(functions(&sass)
            .map(|(name, code)| (name, cost(code.into_iter().filter(|line| !is_harness(line)))))
            .collect())
    }

    /// Each `.func` and `.entry` as it stands: all its SASS but nops and the padding at its end.
    pub fn whole_costs(&self, ptx: &str, architecture: &str) -> Result<Costs, Error> {
        let sass = self.sass(ptx, architecture, &["--compile-only"])?;
        let costs = functions(&sass).map(|(name, mut code)| {
            code.retain(|line| !line.starts_with("NOP"));
            // ptxas ends a function with a branch to itself, which is never reached.
            code.pop_if(|last| last.starts_with("BRA"));
            (name, cost(code.into_iter()))
        });
        Ok(costs.collect())
    }

    /// nvdisasm's listing of what ptxas makes of `ptx` with these further flags.
    pub fn sass(&self, ptx: &str, architecture: &str, flags: &[&str]) -> Result<String, Error> {
        let (cubin, _) = self.assemble(ptx, architecture, flags)?;
        self.ptxas.sibling("nvdisasm").run([OsStr::new("--print-code"), cubin.path().as_os_str()], "")
    }

    /// The cubin for `ptx`, and what ptxas said.
    pub fn assemble(&self, ptx: &str, architecture: &str, flags: &[&str]) -> Result<(NamedTempFile, String), Error> {
        let failed = |error| Error::transient(format!("cannot write a temporary file for ptxas: {error}"));
        let [source, cubin] = [".ptx", ".cubin"].map(NamedTempFile::with_suffix);
        let (source, cubin) = (source.map_err(failed)?, cubin.map_err(failed)?);
        // ptxas refuses anything but ASCII, even in a comment.
        // Nor does it optimize code that is marked for debugging.
        let ptx = DEBUG_MARK.replace(ptx, "$1");
        std::fs::write(&source, ptx.replace(|letter: char| !letter.is_ascii(), "?")).map_err(failed)?;
        let words = ["--gpu-name", architecture].into_iter().chain(flags.iter().copied()).map(OsStr::new);
        let files = [source.path().as_os_str(), OsStr::new("-o"), cubin.path().as_os_str()];
        let log = self.ptxas.streams(words.chain(files), "")?.concat();
        Ok((cubin, log))
    }
}

fn cost<'a>(code: impl Iterator<Item = &'a str>) -> Cost {
    let cost = Cost::of(code, "R", "P");
    Cost { bytes: cost.instructions * INSTRUCTION_BYTES, ..cost }
}

/// Each function in a listing, with its instructions.
pub fn functions(sass: &str) -> impl Iterator<Item = (String, Vec<&str>)> {
    sass.split("\n.text.").skip(1).filter_map(|section| {
        let (name, text) = section.split_once(':')?;
        let code = text.lines().filter_map(|line| line.trim().strip_prefix("/*")?.split_once("*/")?.1.split_once(';'));
        Some((name.to_owned(), code.map(|(instruction, _)| instruction.trim()).collect()))
    })
}
