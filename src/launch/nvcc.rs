//! nvcc runs the whole build itself, and finds lanefold where it looks for ptxas.
//!
//! Its profile would put its own ptxas first on `PATH`. So it is told to skip the profile, and is given the
//! variables that the profile sets, as a dry run lists them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::job::{self, Job};
use super::{Launcher, UserCommand, ptxas, temporary};
use crate::error::Error;
use crate::source::pattern;

/// The variable that holds a [`StandIn`].
const STAND_IN: &str = "LANEFOLD_AS_PTXAS";

/// What lanefold does when it is started as `ptxas`.
#[derive(Serialize, Deserialize)]
struct StandIn {
    /// Those that go before ptxas's own.
    arguments: Vec<String>,
    /// A file to make, which shows that it was started.
    mark: PathBuf,
}

/// This process's arguments as those of `lanefold cc`, if nvcc has started it as ptxas.
pub fn arguments_as_ptxas() -> Option<Vec<OsString>> {
    let mut own = std::env::args_os();
    own.next().filter(|name| Path::new(name).ends_with("ptxas"))?;
    let StandIn { arguments, mark } = serde_json::from_str(&std::env::var(STAND_IN).ok()?).ok()?;
    _ = std::fs::write(mark, "");
    Some(arguments.into_iter().map(OsString::from).chain(own).collect())
}

/// What `nvcc --dryrun` prints.
struct Listing {
    variables: Vec<(String, String)>,
    commands: Vec<String>,
}

impl Listing {
    fn of(command: &mut Command) -> Result<Self, Error> {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([A-Za-z_][A-Za-z_0-9]*)=(.*)$"));
        let text = String::from_utf8(job::capture(command)?.stderr).map_err(|_| Error::new("a path is not UTF-8"))?;
        let lines = text.lines().filter_map(|line| line.strip_prefix("#$ "));
        let (variables, commands) = lines.partition_map(|line| match VARIABLE.captures(line) {
            Some(found) => itertools::Either::Left((found[1].to_owned(), found[2].to_owned())),
            None => itertools::Either::Right(line.to_owned()),
        });
        Ok(Listing { variables, commands })
    }

    /// The commands without the numbers of temporary files, in an order that threads do not change.
    fn plan(&self) -> Vec<String> {
        static TEMPORARY: LazyLock<Regex> = LazyLock::new(|| pattern("tmpxft_[0-9a-f_-]+"));
        self.commands.iter().map(|line| TEMPORARY.replace_all(line, "").into_owned()).sorted().collect()
    }

    fn search_path(&self) -> OsString {
        let own = self.variables.iter().rfind(|(name, _)| name == "PATH").map(|(_, value)| value.into());
        own.or_else(|| std::env::var_os("PATH")).unwrap_or_default()
    }

    fn ptxas(&self) -> Result<PathBuf, Error> {
        let found = which::which_in("ptxas", Some(self.search_path()), ".");
        found.map_err(|_| Error::new("cannot find the ptxas of this nvcc"))
    }
}

pub fn build(launcher: &Launcher, command: &UserCommand) -> Result<Option<u8>, Error> {
    if command.has(|flag| matches!(flag, "-dryrun" | "--dryrun")) {
        return Ok(None);
    }
    let listing = Listing::of(&mut command.with(&["--dryrun"]))?;
    let jobs = listing.commands.iter().filter_map(|line| Job::parse(line)).collect_vec();
    let front_ends = jobs.iter().filter(|job| job.is_called("cicc")).collect_vec();
    match () {
        () if front_ends.iter().any(|job| job.has("-olto")) => Err(Error::new("its device code is made at link time")),
        () if jobs.iter().any(|job| ptxas::chip(job).is_some()) => {
            build_machine_code(launcher, command, &listing).map(Some)
        }
        () if front_ends.is_empty() => Ok(None),
        () if jobs.iter().any(|job| job.is_called("fatbinary")) => {
            Err(Error::new("it holds no machine code, only PTX for the driver to compile; name an sm_ architecture"))
        }
        () => build_ptx(launcher, command, &listing.ptxas()?, &front_ends).map(Some),
    }
}

fn build_machine_code(launcher: &Launcher, command: &UserCommand, listing: &Listing) -> Result<u8, Error> {
    let folder = TempDir::new().map_err(temporary)?;
    std::env::current_exe().and_then(|lanefold| link(&lanefold, &folder.path().join("ptxas"))).map_err(temporary)?;
    let more = [format!("--source={}", launcher.source), listing.ptxas()?.to_string_lossy().into_owned()];
    let stand_in =
        StandIn { arguments: [&launcher.own_arguments, &more[..]].concat(), mark: folder.path().join("started") };
    let search_path = listing.search_path();
    let folders = [folder.path().to_owned()].into_iter().chain(std::env::split_paths(&search_path));
    let search_path = std::env::join_paths(folders).map_err(Error::new)?;
    let setting = serde_json::to_string(&stand_in).map_err(Error::new)?;
    let redirected = |flags: &[&str]| {
        let mut nvcc = command.with(&[&["--dont-use-profile"], flags].concat());
        nvcc.envs(listing.variables.iter().cloned()).env("PATH", &search_path).env(STAND_IN, &setting);
        nvcc
    };
    if Listing::of(&mut redirected(&["--dryrun"]))?.plan() != listing.plan() {
        return Err(Error::new("this nvcc would run other commands without its profile"));
    }
    let status = job::run(&mut redirected(&[]))?;
    if !stand_in.mark.exists() {
        launcher.keep("the compiler's code is kept", &Error::new("this nvcc does not look for ptxas on PATH"));
    }
    Ok(status)
}

/// For `nvcc -ptx`.
fn build_ptx(launcher: &Launcher, command: &UserCommand, ptxas: &Path, front_ends: &[&Job]) -> Result<u8, Error> {
    let status = job::run(&mut command.with(&[]))?;
    for path in front_ends.iter().filter(|_| status == 0).filter_map(|job| job.value("-o")) {
        let rewritten = ptxas::compiler_for_file(ptxas, path).and_then(|it| ptxas::rewrite_file(launcher, path, it));
        rewritten.unwrap_or_else(|error| launcher.keep("the compiler's code is kept", &error));
    }
    Ok(status)
}

/// A link, unlike a script, also starts from a folder that is mounted `noexec`.
fn link(original: &Path, link: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(original, link);
    #[cfg(not(unix))]
    return Err(std::io::ErrorKind::Unsupported.into());
}
