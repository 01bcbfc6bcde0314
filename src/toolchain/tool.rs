//! One outside program.

use std::ffi::OsStr;
use std::io::{ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;

use crate::error::Error;
use crate::source::pattern;

/// How much of a tool's complaint is passed on.
const SHOWN_LINES: usize = 4;

#[derive(Clone, Debug)]
pub struct Tool {
    path: PathBuf,
}

impl Tool {
    /// A bare name is looked up on `PATH`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Tool { path: path.as_ref().to_owned() }
    }

    /// The tool `name` from the same folder and release: `opt-22` beside `llc-22`.
    pub fn sibling(&self, name: &str) -> Tool {
        let own = self.path.file_name().unwrap_or_default().to_string_lossy();
        let suffix = own.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
        Tool { path: self.path.with_file_name(format!("{name}{suffix}")) }
    }

    /// The standard output of a successful run on `input`.
    pub fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>, input: &str) -> Result<String, Error> {
        self.streams(arguments, input).map(|[output, _]| output)
    }

    /// The same, and its standard error.
    pub fn streams(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &str,
    ) -> Result<[String; 2], Error> {
        let name = self.path.display();
        let start = || {
            // A file, unlike a pipe, cannot fill up while the tool's output does.
            let mut stdin = tempfile::tempfile()?;
            stdin.write_all(input.as_bytes())?;
            stdin.rewind()?;
            Command::new(&self.path).args(arguments).stdin(stdin).output()
        };
        let output = start().map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::new(format!("cannot find {name}; install it, or give its full path")),
            _ => Error::transient(format!("cannot run {name}: {error}")),
        })?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        // LLVM's tools only warn of a chip that they do not know, and go on with another.
        if let Some(line) = complaint.lines().find(|line| line.contains("is not a recognized processor")) {
            let chip = line.split(' ').next().unwrap_or_default();
            return Err(Error::new(format!("{name} does not know {chip}; it needs a newer LLVM")));
        }
        if !output.status.success() {
            let lines = complaint.lines().filter(|line| !line.trim().is_empty()).take(SHOWN_LINES);
            let shown = lines.map(|line| format!("\n  {line:.300}")).join("");
            let message = format!("{name} failed ({}){shown}", output.status);
            return Err(if output.status.code().is_some() { Error::new(message) } else { Error::transient(message) });
        }
        Ok([String::from_utf8_lossy(&output.stdout).into_owned(), complaint.into_owned()])
    }

    /// What tells it from other builds. The banner sees through a wrapper script, and the file's facts show a rebuild.
    pub fn identity(&self) -> Result<String, Error> {
        let missing =
            |cause: &dyn std::fmt::Display| Error::new(format!("cannot find {}: {cause}", self.path.display()));
        let file = which::which(&self.path).map_err(|error| missing(&error))?;
        let facts = std::fs::metadata(&file).map_err(|error| missing(&error))?;
        Ok(format!("{:?}", (file, facts.len(), facts.modified().ok(), self.run(["--version"], "")?)))
    }

    /// The release, such as `22.1.8`.
    pub fn version(&self) -> Result<String, Error> {
        let banner = self.run(["--version"], "")?;
        let release = pattern(r"(?:version |, V)(\d+(?:\.\d+)+)").captures(&banner).map(|found| found[1].to_owned());
        release.ok_or_else(|| Error::new(format!("{} does not give its version", self.path.display())))
    }
}
