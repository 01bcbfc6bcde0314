//! The compiler launcher: builds what a compiler's command builds, with its device code rewritten and proven.
//!
//! Each compiler has a `build` that gives the exit status, or `None` if the command makes no device code, or the
//! reason that lanefold cannot help. In the last two cases the command is run as it is.

mod clang;
mod device_job;
mod job;
mod nvcc;
mod ptxas;

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;

pub use nvcc::arguments_as_ptxas;

use crate::error::{Error, contain};
use crate::optimize::OptimizeOptions;
use crate::rewrite::rewrite_for;
use crate::source::Source;
use crate::target::Target;
use crate::toolchain::Compiler;

const GPU_EXTENSIONS: [&str; 3] = ["cu", "hip", "cl"];
const OTHER_EXTENSIONS: [&str; 6] = ["c", "cc", "cpp", "cxx", "ll", "ptx"];

/// A program and its arguments, as the user gave them.
pub struct UserCommand<'a> {
    pub program: &'a Path,
    pub arguments: &'a [OsString],
}

pub struct Launcher {
    pub options: OptimizeOptions,
    /// Whether to say what is saved, and not only where lanefold cannot help.
    pub summarizes: bool,
    /// The arguments that start lanefold with these settings, up to the compiler.
    pub own_arguments: Vec<String>,
    /// What the lines call the file that is compiled.
    pub source: String,
    /// Replaces a file's text, whole or not at all.
    pub replace_file: fn(&Path, &str) -> Result<(), Error>,
    /// What there is to say once the command has succeeded.
    pub lines: RefCell<Vec<String>>,
}

impl UserCommand<'_> {
    /// What messages call it: its source files, or else the compiler.
    pub fn name(&self) -> String {
        let sources = self.files(&GPU_EXTENSIONS).or_else(|| self.files(&OTHER_EXTENSIONS));
        sources.unwrap_or_else(|| self.program.display().to_string())
    }

    /// The program's file name, with that of the file it leads to if it is a link, as `c++` often is.
    fn compiler_name(&self) -> String {
        let target = which::which(self.program).ok().and_then(|path| path.canonicalize().ok());
        let names = [Some(self.program), target.as_deref()].into_iter().flatten().filter_map(Path::file_name);
        names.map(|name| name.to_string_lossy()).join(" ")
    }

    fn files(&self, extensions: &[&str]) -> Option<String> {
        let is_source = |path: &&Path| path.extension().is_some_and(|end| extensions.iter().any(|it| end == *it));
        let names = self.arguments.iter().map(Path::new).filter(is_source).map(Path::display).join(", ");
        Some(names).filter(|names| !names.is_empty())
    }

    fn has(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.arguments.iter().any(|argument| argument.to_str().is_some_and(&is_wanted))
    }

    /// With `flags` before the user's, which may end in `--` and files.
    fn with(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(self.program);
        command.args(flags).args(self.arguments);
        command
    }
}

impl Launcher {
    /// Launches in a second process, so that the build goes on if lanefold or the solver crashes or runs out of memory.
    pub fn launch_apart(self, command: &UserCommand) -> Result<(u8, Vec<String>), Error> {
        let Ok(lanefold) = std::env::current_exe() else { return self.launch(command) };
        let mut apart = Command::new(lanefold);
        apart.args(&self.own_arguments[1..]).arg(format!("--source={}", self.source)).arg("--");
        match job::run_unless_it_crashes(apart.arg(command.program).args(command.arguments)) {
            Ok(status) => return Ok((status, Vec::new())),
            Err(cause) => self.keep("the compiler's code is kept", &cause),
        }
        Ok((job::run(&mut command.with(&[]))?, self.lines.take()))
    }

    /// The compiler's exit status, and the lines to print. It is an error only if the compiler cannot be started.
    pub fn launch(self, command: &UserCommand) -> Result<(u8, Vec<String>), Error> {
        let name = command.compiler_name();
        let build = || match () {
            () if name.contains("nvcc") => nvcc::build(&self, command),
            () if name.contains("clang") || name.contains("hipcc") => clang::build(&self, command),
            () if name.starts_with("ptxas") => ptxas::build(&self, command),
            () if command.files(&GPU_EXTENSIONS).is_some() => {
                Err(Error::new(format!("{} is not nvcc, clang or hipcc", command.program.display())))
            }
            () => Ok(None),
        };
        let built = contain(build).map_err(Error::new).and_then(|built| built).unwrap_or_else(|error| {
            self.lines.take();
            self.keep("the compiler's code is kept", &error);
            None
        });
        let status = built.map_or_else(|| job::run(&mut command.with(&[])), Ok)?;
        Ok((status, self.lines.take().into_iter().filter(|_| status == 0).unique().collect()))
    }

    /// The module with shorter code for `compiler`, if any was found.
    fn improve(&self, module: &Source, compiler: Compiler) -> Result<Option<String>, Error> {
        let target = compiler.target;
        let rewritten = contain(|| rewrite_for(module, compiler, &self.options)).map_err(Error::new)??;
        let is_changed = rewritten.text() != module.as_saved(&module.text);
        if self.summarizes {
            for function in rewritten.functions() {
                if let Some([old, new]) = function.sizes().filter(|[old, new]| old != new) {
                    let [old, new] = [old, new].map(|size| size.instructions);
                    self.say(&format!("{target}: {}: {old} -> {new}", function.name()));
                }
            }
            let [before, after] = rewritten.report.instructions();
            self.say(&match is_changed {
                true => format!("{target}: {before} -> {after} instructions in all, proven"),
                false => format!("{target}: nothing shorter was found"),
            });
        }
        if let [first, more @ ..] = &rewritten.report.doubts[..] {
            let functions =
                if more.is_empty() { "a function is".to_owned() } else { format!("{} functions are", more.len() + 1) };
            self.say(&format!("{target}: {functions} {}", first.cause));
        }
        Ok(is_changed.then(|| rewritten.text().to_owned()))
    }

    /// Notes why the code for one chip stays the compiler's.
    fn keep_for(&self, chip: &str, cause: &Error) {
        self.keep(&format!("the compiler's code for {chip} is kept"), cause);
    }

    fn keep(&self, what: &str, cause: &Error) {
        self.say(&format!("{what}: {}", cause.to_string().split_whitespace().join(" ")));
    }

    fn say(&self, line: &str) {
        self.lines.borrow_mut().push(format!("lanefold: {}: {line}", self.source));
    }
}

/// The target for a chip that a compiler names.
fn target(chip: &str, wave: Option<u32>) -> Result<Target, Error> {
    Target::new(chip, wave).map_err(|_| Error::new("lanefold does not know that chip"))
}

fn temporary(error: std::io::Error) -> Error {
    Error::new(format!("cannot use a temporary file: {error}"))
}
