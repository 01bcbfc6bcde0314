//! Bitcode, AMD code objects, offload bundles, and host files that embed those.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use tempfile::TempDir;

use super::{entries_for, listing};
use crate::error::Error;
use crate::target::Target;
use crate::toolchain::find;

const AMDGPU_MACHINE: [u8; 2] = [224, 0];

#[derive(Clone, Copy)]
enum Kind {
    Bitcode,
    CodeObject,
    Bundle,
    /// Any other ELF file.
    Host,
}

impl Kind {
    fn of(bytes: &[u8]) -> Option<Kind> {
        let starts = |magics: &[&[u8]]| magics.iter().any(|magic| bytes.starts_with(magic));
        match starts(&[b"\x7fELF"]) {
            true if bytes.get(18..20) == Some(&AMDGPU_MACHINE) => Some(Kind::CodeObject),
            true => Some(Kind::Host),
            _ if starts(&[b"BC\xc0\xde", b"\xde\xc0\x17\x0b"]) => Some(Kind::Bitcode),
            _ => starts(&[b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"]).then_some(Kind::Bundle),
        }
    }
}

pub fn is_binary(bytes: &[u8]) -> bool {
    Kind::of(bytes).is_some()
}

/// Runs the tools on a copy, as some write beside their input.
pub struct Unpacker<'a> {
    target: Target,
    llc: Option<&'a Path>,
    folder: TempDir,
}

impl<'a> Unpacker<'a> {
    pub fn new(target: Target, llc: Option<&'a Path>) -> Result<Self, Error> {
        Ok(Unpacker { target, llc, folder: TempDir::new().map_err(temporary)? })
    }

    /// The IR or assembly of each program for the target. There is one at least.
    pub fn texts(&self, bytes: &[u8]) -> Result<Vec<String>, Error> {
        fs::write(self.copy(), bytes).map_err(temporary)?;
        let parts = match Kind::of(bytes) {
            Some(Kind::Bundle) => self.unbundle()?,
            Some(Kind::Host) => self.embedded()?,
            _ => vec![bytes.to_vec()],
        };
        let text = |part: &Vec<u8>| {
            fs::write(self.copy(), part).map_err(temporary)?;
            match Kind::of(part) {
                Some(Kind::Bitcode) => self.run("llvm-dis", &["-o", "-"]),
                Some(Kind::CodeObject) => self.disassemble(),
                _ => Err(Error::new("its part for the target is neither bitcode nor an AMD code object")),
            }
        };
        parts.iter().map(text).collect()
    }

    fn disassemble(&self) -> Result<String, Error> {
        let (target, facts) = (self.target, self.run("llvm-readelf", &["--file-header", "--notes"])?);
        let values = |key| facts.lines().filter_map(move |line| Some(line.trim().strip_prefix(key)?.trim()));
        let chip = values("Flags:").flat_map(|flags| flags.split(", ")).find(|flag| flag.starts_with("gfx"));
        if let Some(chip) = chip.filter(|&chip| chip != target.name()) {
            return Err(Error::new(format!("this code object is for {chip}, not {target}; pass --target {chip}")));
        }
        if let Some(lanes) = values(".wavefront_size:").find(|&lanes| lanes != target.lanes().to_string()) {
            return Err(Error::new(format!("this code object is for waves of {lanes} lanes; pass --wave {lanes}")));
        }
        let listing = self.run("llvm-objdump", &["-dr", &format!("--mattr=+wavefrontsize{}", target.lanes())])?;
        listing::as_assembly(&listing).ok_or_else(|| Error::new("llvm-objdump found no code in it"))
    }

    fn unbundle(&self) -> Result<Vec<Vec<u8>>, Error> {
        let entries = self.run("clang-offload-bundler", &["--type=o", "--list", "--input"])?;
        let part = |entry| {
            let path = self.folder.path().join("part");
            let (entry, output) = (format!("--targets={entry}"), format!("--output={}", path.display()));
            self.run("clang-offload-bundler", &["--type=o", "--unbundle", &entry, &output, "--input"])?;
            fs::read(path).map_err(temporary)
        };
        entries_for(&entries.lines().sorted().collect_vec(), self.target)
            .map_err(Error::new)?
            .iter()
            .map(part)
            .collect()
    }

    fn embedded(&self) -> Result<Vec<Vec<u8>>, Error> {
        // With -fgpu-rdc, each chip's bitcode has a section of its own.
        if self.run("llvm-readelf", &["--sections", "--wide"])?.contains("__CLANG_OFFLOAD_BUNDLE__") {
            return self.unbundle();
        }
        let report = self.run("llvm-objdump", &["--offloading"])?;
        let paths = report.lines().filter_map(|line| line.strip_prefix("Extracting offload bundle: ")).collect_vec();
        let own = entries_for(&paths, self.target).map_err(Error::new)?;
        own.into_iter().map(|path| fs::read(path).map_err(temporary)).collect()
    }

    fn copy(&self) -> PathBuf {
        self.folder.path().join("input")
    }

    /// Runs a tool with the copy as its last argument.
    fn run(&self, name: &str, flags: &[&str]) -> Result<String, Error> {
        let tool = find::llvm_tool(name, self.llc)
            .ok_or_else(|| Error::new(format!("reading it needs {name}; install LLVM 22's, or put it on PATH")))?;
        tool.run(flags.iter().map(OsStr::new).chain([self.copy().as_os_str()]), "")
    }
}

fn temporary(error: std::io::Error) -> Error {
    Error::new(format!("cannot use a temporary file: {error}"))
}
