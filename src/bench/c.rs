//! The C compilers: clang gives the IR, and GCC's offload compilers a second baseline.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Workload;
use crate::error::Error;
use crate::rule::Family;
use crate::target::Target;
use crate::toolchain::Tool;

pub struct Clang(Tool);

impl Clang {
    pub fn new(path: PathBuf) -> Self {
        Clang(Tool::new(path))
    }

    pub fn ir(&self, workload: &Workload, target: Target) -> Result<String, Error> {
        let chip = match Family::of(target) {
            Family::Gcn => format!("--target=amdgcn-amd-amdhsa -mcpu={target}"),
            Family::Ptx => format!("--target=nvptx64-nvidia-cuda -march={target} --cuda-feature=+ptx90"),
        };
        let flags = format!("{chip} -nogpulib -nostdlibinc -O2 -S -emit-llvm -o - -x c - -iquote");
        self.0.run(words(&flags).chain([workload.folder().as_os_str()]), &workload.source.text)
    }
}

/// The host compiler, which knows where its offload compilers are.
pub struct Gcc(Tool);

impl Gcc {
    const MACHINES: [&str; 2] = ["amdgcn-amdhsa", "nvptx-none"];

    pub fn new(path: impl AsRef<Path>) -> Self {
        Gcc(Tool::new(path))
    }

    /// Fails if it has no offload compiler.
    pub fn version(&self) -> Result<String, Error> {
        let [amd, nvidia] = Self::MACHINES.map(|machine| self.offload_compiler(machine));
        amd.or(nvidia)?;
        Ok(self.0.run(["-dumpfullversion"], "")?.trim().to_owned())
    }

    /// PTX, or AMD assembly as llvm-mc reads it. On AMD a plain function becomes scalar code.
    pub fn compile(&self, workload: &Workload, target: Target) -> Result<String, Error> {
        let (machine, chip) = match Family::of(target) {
            Family::Gcn => (Self::MACHINES[0], format!("-march={target}")),
            // The newest that GCC 12 has in full. ptxas takes it for all later chips.
            Family::Ptx => (Self::MACHINES[1], "-misa=sm_75".to_owned()),
        };
        let offload_compiler = self.offload_compiler(machine)?;
        let failed = |error| Error::new(format!("cannot use a temporary file for GCC: {error}"));
        let folder = tempfile::tempdir().map_err(failed)?;
        let [object, assembly] = ["host.o", "device.s"].map(|name| folder.path().join(name));

        let text = format!("#pragma omp declare target\n{}\n#pragma omp end declare target\n", workload.source.text);
        let flags = format!("-O2 -fopenmp -foffload={machine} -c -x c - -iquote");
        self.0.run(words(&flags).chain([workload.folder().as_os_str(), "-o".as_ref(), object.as_ref()]), &text)?;
        let flags = format!("-quiet -O2 -fopenmp -foffload-abi=lp64 {chip} -o");
        offload_compiler.run(words(&flags).chain([assembly.as_os_str(), object.as_os_str()]), "")?;
        Ok(std::fs::read_to_string(assembly).map_err(failed)?.lines().filter_map(countable).join("\n"))
    }

    fn offload_compiler(&self, machine: &str) -> Result<Tool, Error> {
        let path = self.0.run([format!("-print-file-name=accel/{machine}/lto1")], "")?;
        match Path::new(path.trim()) {
            path if path.is_absolute() => Ok(Tool::new(path)),
            _ => Err(Error::new(format!("GCC's offload compiler for {machine} is absent"))),
        }
    }
}

fn words(flags: &str) -> impl Iterator<Item = &OsStr> {
    flags.split(' ').map(OsStr::new)
}

/// A line of GCC's output as it is to be counted, if at all.
fn countable(line: &str) -> Option<&str> {
    // A copy from SCC is printed as a comment above raw bytes.
    let comment =
        line.trim().strip_prefix("; ").map(|rest| rest.trim_end_matches(" is not supported by the assembler."));
    let scc_copy = comment.filter(|comment| comment.ends_with("scc"));
    // This belongs to GCC's calling convention.
    let sets_lds_limit = line.split_whitespace().take(2).eq(["s_movk_i32", "m0,"]);
    // It would contradict the kernel that a PTX function is measured as.
    let is_prototype = line.starts_with(".visible .func") && line.ends_with(';');
    (!sets_lds_limit && !is_prototype).then(|| scc_copy.unwrap_or(line))
}
