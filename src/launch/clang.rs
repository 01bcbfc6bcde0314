//! clang and hipcc list their jobs for `-###`. lanefold runs those, with a rewrite within each that makes device code.

use std::io::IsTerminal;
use std::path::Path;

use itertools::Itertools;
use tempfile::TempDir;

use super::device_job::DeviceJob;
use super::job::{self, Job, Printed};
use super::{Launcher, UserCommand, ptxas, temporary};
use crate::cache::Entry;
use crate::error::Error;
use crate::source::Source;
use crate::target::Machine;
use crate::toolchain::{Compiler, Ptxas, Tool, find};

pub fn build(launcher: &Launcher, command: &UserCommand) -> Result<Option<u8>, Error> {
    if command.has(|flag| flag == "-###") {
        return Ok(None);
    }
    let folder = TempDir::new().map_err(temporary)?;
    let listing = job::capture(command.with(&["-###"]).env("TMPDIR", folder.path()))?.stderr;
    let listing = String::from_utf8(listing).map_err(|_| Error::new("an argument is not UTF-8"))?;
    let (jobs, remarks): (Vec<_>, Vec<_>) = listing.lines().partition(|line| line.starts_with(" \""));
    if !jobs.iter().any(|line| DeviceJob::may_be_in(line)) {
        return Ok(None);
    }
    let jobs: Option<Vec<Job>> = jobs.into_iter().map(Job::parse).collect();
    let jobs = jobs.ok_or_else(|| Error::new("an argument has a line break"))?;
    if !jobs.iter().any(|job| DeviceJob::of(job).is_some()) {
        let is_deferred = jobs.iter().any(DeviceJob::stops_at_ir);
        return if is_deferred { Err(Error::new("its device code stays IR, to be compiled later")) } else { Ok(None) };
    }
    if remarks.iter().any(|line| line.contains("error: ")) {
        return Ok(None);
    }
    if command.has(|flag| flag.starts_with("-MJ") || flag == "-gen-cdb-fragment-path") {
        return Err(Error::new("only clang's own driver can write its compilation database"));
    }
    if jobs.iter().any(|job| job.has("-cc1") && job.arguments.last().is_some_and(|input| job::is_stream(input))) {
        return Err(Error::new("its source is not a file"));
    }

    let is_diagnostic = |line: &&str| ["warning: ", "note: ", "remark: "].iter().any(|kind| line.contains(kind));
    let shown: String = match command.has(|flag| matches!(flag, "-v" | "--verbose")) {
        true => listing.clone(),
        false => remarks.into_iter().filter(is_diagnostic).flat_map(|line| [line, "\n"]).collect(),
    };
    let replay = Replay { launcher, jobs: &jobs, folder: folder.path(), has_colours: wants_colours(command) };
    let mut printed = Printed { stdout: Vec::new(), stderr: shown.into() };
    for job in &jobs {
        printed.append(DeviceJob::of(job).map_or_else(|| replay.run(job), |device| replay.device_code(&device))?);
    }
    Ok(Some(printed.release()))
}

/// The driver would have seen the terminal, but it was listed through a pipe.
fn wants_colours(command: &UserCommand) -> bool {
    let is_plain = std::env::var_os("NO_COLOR").is_some() || std::env::var("TERM").is_ok_and(|name| name == "dumb");
    std::io::stderr().is_terminal()
        && !is_plain
        && !command.has(|flag| flag.starts_with("-f") && flag.contains("color"))
}

struct Replay<'a> {
    launcher: &'a Launcher,
    jobs: &'a [Job],
    folder: &'a Path,
    has_colours: bool,
}

impl Replay<'_> {
    fn run(&self, job: &Job) -> Result<Printed, Error> {
        if self.has_colours && job.has("-cc1") { job.clone().with(&["-fcolor-diagnostics"]).run() } else { job.run() }
    }

    fn file(&self, name: &str) -> String {
        self.folder.join(name).to_string_lossy().into_owned()
    }

    fn device_code(&self, device: &DeviceJob) -> Result<Printed, Error> {
        let keep = |error: Error| self.launcher.keep_for(device.chip, &error);
        let Ok(compiler) = self.compiler(device).map_err(keep) else { return self.run(device.job) };
        let ir = self.file("lanefold.ll");
        let mut printed = self.run(&device.front_half(&ir))?;
        let Ok(mut module) = Source::read(&ir).map_err(keep) else { return self.run(device.job) };
        module.name = "its IR".to_owned();
        if !self.halves_are_faithful(device, &ir, &module.text)? {
            let printed = self.run(device.job)?;
            match compiler.ptxas {
                Some(_) => ptxas::rewrite_file(self.launcher, device.output, Compiler { back_end: None, ..compiler }),
                None => Err(Error::new("with these flags, clang's back end gives other code when it is run by itself")),
            }
            .unwrap_or_else(keep);
            return Ok(printed);
        }
        if let Ok(Some(better)) = self.launcher.improve(&module, compiler).map_err(keep) {
            std::fs::write(&ir, better).map_err(temporary)?;
        }
        printed.append(self.run(&device.back_half(&ir, device.output))?);
        Ok(printed)
    }

    /// The judge: this clang's back end with these flags, and the ptxas that follows it.
    fn compiler(&self, device: &DeviceJob) -> Result<Compiler, Error> {
        let (target, back_end) = (device.target()?, Some(device.back_end()));
        if matches!(target.0, Machine::Gcn(_)) {
            return Ok(Compiler { target, back_end, ptxas: None, ptxas_flags: None });
        }
        match self.jobs.iter().filter(|job| job.has(device.output)).find_map(|job| Some((job, ptxas::chip(job)?))) {
            Some((job, chip)) => Ok(Compiler { back_end, ..ptxas::compiler(job, chip, device.output)? }),
            None => {
                let ptxas = find::ptxas(None).map_err(|_| Error::new("cannot find ptxas with nvdisasm beside it"))?;
                Ok(Compiler { target, back_end, ptxas: Some(Ptxas::new(ptxas)), ptxas_flags: None })
            }
        }
    }

    /// Whether the two halves of the job give the very bytes that it gives whole. Some options of the source
    /// language, such as `-ffp-contract=fast`, do not reach a back end that starts from IR.
    fn halves_are_faithful(&self, device: &DeviceJob, ir: &str, text: &str) -> Result<bool, Error> {
        let facts = ("halves", device.whole("").arguments, text);
        let clang = || Tool::new(&device.job.program).identity().ok();
        let entry = Entry::root(self.launcher.options.cache.as_ref()).with(facts).with_found(clang);
        if let Some(known) = entry.get() {
            return Ok(known);
        }
        let output = self.file("lanefold.out");
        // Comments differ, as they name the blocks that the back end makes.
        let code =
            |job: Job| job.with(&["-fno-verbose-asm"]).run().and_then(|_| std::fs::read(&output).map_err(temporary));
        let codes: Vec<_> =
            [device.whole(&output), device.back_half(ir, &output)].into_iter().map(code).try_collect()?;
        let is_same = codes[0] == codes[1];
        entry.put(&is_same);
        Ok(is_same)
    }
}
