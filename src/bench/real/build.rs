//! Compiles the suite's kernels against the fetched libraries.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use tempfile::TempDir;

use crate::bench::Tools;
use crate::bench::suite::BENCHES;
use crate::bench::tools::needed;
use crate::error::Error;
use crate::rule::Family;
use crate::source::Source;
use crate::target::Target;

/// The include folders that `scripts/fetch-libraries` makes, in the order of the search.
const LIBRARIES: [&str; 8] = ["ggml-parts", "hashcat", "random123", "cccl", "ec-gpu", "sppark", "fiat", "ggml"];

/// A file in OpenCL C or CUDA, whose first line names its entry points.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    /// Within `benches/`.
    path: &'static Path,
    entries: String,
}

pub fn kernels() -> impl Iterator<Item = Kernel> {
    let folder = BENCHES.get_dir("real/kernels").expect("the suite has a folder");
    folder.files().sorted_by_key(|file| file.path()).map(|file| Kernel {
        name: file.path().file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        path: file.path(),
        entries: file
            .contents_utf8()
            .and_then(|text| text.lines().next())
            .unwrap_or_default()
            .split(' ')
            .skip(2)
            .join(","),
    })
}

pub struct Builder<'a> {
    tools: &'a Tools,
    /// A copy of `benches/`.
    copy: TempDir,
    libraries: [PathBuf; LIBRARIES.len()],
}

impl<'a> Builder<'a> {
    pub fn new(folder: &Path, tools: &'a Tools) -> Result<Self, Error> {
        let libraries = LIBRARIES.map(|name| folder.join(name));
        if let Some(absent) = libraries.iter().find(|library| !library.is_dir()) {
            let advice = "run scripts/fetch-libraries, or name its folder with --libraries";
            return Err(Error::new(format!("{} is absent; {advice}", absent.display())));
        }
        needed(&tools.llc_path, "llc")?;
        let copy = TempDir::new().and_then(|copy| BENCHES.extract(&copy).map(|()| copy));
        Ok(Builder {
            tools,
            copy: copy.map_err(|error| Error::new(format!("cannot unpack them: {error}")))?,
            libraries,
        })
    }

    /// PTX from nvcc for CUDA on NVIDIA. Otherwise IR from clang, with only what the entry points need.
    pub fn build(&self, kernel: &Kernel, target: Target) -> Result<Source, Error> {
        let (own, file) = (self.copy.path().join("real/include"), self.copy.path().join(kernel.path));
        let arguments = |flags: &str, more: &[PathBuf]| {
            let folders = [&own].into_iter().chain(&self.libraries).chain(more);
            let includes = folders.map(|folder| format!("-I{}", folder.display()));
            flags.split(' ').map(str::to_owned).chain(includes).chain([file.display().to_string()]).collect_vec()
        };
        let is_cuda = kernel.path.extension().is_some_and(|extension| extension == "cu");
        let opencl = "-cl-std=CL1.2 -include opencl.h";
        let (language, more) = match (is_cuda, Family::of(target)) {
            (true, Family::Ptx) => {
                let flags = format!("-arch={target} -w -DWARP_SZ=32 -ptx -o -");
                let ptx = needed(&self.tools.nvcc_path, "nvcc")?.run(arguments(&flags, &[]), "")?;
                return Ok(Source::new(format!("{}.ptx", kernel.name), &ptx));
            }
            (true, Family::Gcn) => {
                let hip = "-xhip --cuda-device-only -nogpuinc -std=c++17 -include runtime.h";
                (format!("{hip} --offload-arch={target}"), vec![own.join("hip")])
            }
            (false, Family::Gcn) => (format!("{opencl} --target=amdgcn-amd-amdhsa -mcpu={target}"), Vec::new()),
            (false, Family::Ptx) => {
                (format!("{opencl} --target=nvptx64-nvidia-cuda -march={target} --cuda-feature=+ptx87"), Vec::new())
            }
        };
        let flags = format!("{language} -nogpulib -nostdlibinc -O3 -w -S -emit-llvm -o -");
        let ir = needed(&self.tools.clang_path, "clang")?.run(arguments(&flags, &more), "")?;
        let entries = format!("-internalize-public-api-list={}", kernel.entries);
        let opt = needed(&self.tools.llc_path, "llc")?.sibling("opt");
        Ok(Source::new(
            format!("{}.ll", kernel.name),
            &opt.run(["-passes=internalize,globaldce", &entries, "-S"], &ir)?,
        ))
    }
}
