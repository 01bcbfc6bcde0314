//! Rewrites PTX on its way into ptxas, or where a compiler has left it.

use std::path::Path;

use itertools::Itertools;
use tempfile::TempDir;

use super::job::{self, Job};
use super::{Launcher, UserCommand, temporary};
use crate::error::Error;
use crate::source::Source;
use crate::toolchain::{Compiler, Ptxas};

const ARCHITECTURE: [&str; 2] = ["-arch", "--gpu-name"];
const OUTPUT: [&str; 2] = ["-o", "--output-file"];
const LEVEL: [&str; 2] = ["-O", "--opt-level"];

/// The last value of an option that has these spellings.
fn option<'a>(job: &'a Job, spellings: [&'a str; 2]) -> Option<&'a str> {
    let value = |(position, argument): (usize, &'a String)| match argument.split_once('=') {
        Some((flag, value)) => spellings.contains(&flag).then_some(value),
        None => job.arguments.get(position + 1).filter(|_| spellings.contains(&&**argument)).map(String::as_str),
    };
    job.arguments.iter().enumerate().rev().find_map(value)
}

/// The chip that a job of ptxas makes code for. For `compute_90` and its like it only checks the PTX.
pub fn chip(job: &Job) -> Option<&str> {
    option(job, ARCHITECTURE).filter(|name| job.is_called("ptxas") && name.starts_with("sm_"))
}

/// A judge that compiles other PTX as `job` compiles `input`.
pub fn compiler(job: &Job, chip: &str, input: &str) -> Result<Compiler, Error> {
    if ["-g", "--device-debug", "-O0"].iter().any(|flag| job.has(flag)) || option(job, LEVEL) == Some("0") {
        return Err(Error::new("it is built without optimization"));
    }
    if option(job, ["-optf", "--options-file"]).is_some() {
        return Err(Error::new("ptxas takes options from a file"));
    }
    let rest = job.without_options(&[ARCHITECTURE, OUTPUT].concat()).without_flags(&[input, "-v", "--verbose"]);
    let (target, ptxas) = (super::target(chip, None)?, Some(Ptxas::new(&job.program)));
    Ok(Compiler { target, back_end: None, ptxas, ptxas_flags: Some(rest.arguments) })
}

pub fn build(launcher: &Launcher, command: &UserCommand) -> Result<Option<u8>, Error> {
    let text = |word: &std::ffi::OsStr| word.to_str().map(str::to_owned).ok_or(Error::new("an argument is not UTF-8"));
    let arguments = command.arguments.iter().map(|argument| text(argument)).try_collect()?;
    let job = Job { program: text(command.program.as_os_str())?, arguments };
    let Some(chip) = chip(&job) else { return Ok(None) };
    Ok(assemble(launcher, &job, chip).unwrap_or_else(|error| {
        launcher.lines.take();
        launcher.keep_for(chip, &error);
        None
    }))
}

/// Runs `job` on a rewritten copy of its input. The input stays as it is, for other chips and for the driver's JIT.
fn assemble(launcher: &Launcher, job: &Job, chip: &str) -> Result<Option<u8>, Error> {
    let is_ptx = |word: &&String| !word.starts_with('-') && (word.ends_with(".ptx") || word.ends_with(".s"));
    let others = job.without_options(&OUTPUT);
    let input = others.arguments.iter().filter(is_ptx).exactly_one();
    let input = input.map_err(|_| Error::new("ptxas is not given exactly one .ptx file"))?;
    let compiler = compiler(job, chip, input)?;
    let Some(better) = launcher.improve(&read(input)?, compiler)? else { return Ok(None) };
    let folder = TempDir::new().map_err(temporary)?;
    let copy = folder.path().join(Path::new(input).file_name().unwrap_or_default());
    std::fs::write(&copy, better).map_err(temporary)?;
    Ok(Some(job.clone().without_flags(&[input]).with(&[&copy.to_string_lossy()]).run()?.release()))
}

/// Rewrites the PTX that a compiler has written to `path`.
pub fn rewrite_file(launcher: &Launcher, path: &str, compiler: Compiler) -> Result<(), Error> {
    let better = launcher.improve(&read(path)?, compiler)?;
    better.map_or(Ok(()), |text| (launcher.replace_file)(Path::new(path), &text))
}

/// A judge for the PTX in `path`, whose way to ptxas is not known.
pub fn compiler_for_file(ptxas: &Path, path: &str) -> Result<Compiler, Error> {
    let module = read(path)?;
    let line = module.text.lines().find_map(|line| line.trim().strip_prefix(".target"));
    let words = line.ok_or_else(|| Error::new("the output is not PTX"))?.split(',').map(str::trim).collect_vec();
    if words.contains(&"debug") {
        return Err(Error::new("it is built without optimization"));
    }
    let target = super::target(words[0], None)?;
    Ok(Compiler { target, back_end: None, ptxas: Some(Ptxas::new(ptxas)), ptxas_flags: None })
}

fn read(path: &str) -> Result<Source, Error> {
    if job::is_stream(path) {
        return Err(Error::new("its PTX is not in a file"));
    }
    let mut module = Source::read(path)?;
    module.name = "its PTX".to_owned();
    Ok(module)
}
