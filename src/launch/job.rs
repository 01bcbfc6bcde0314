//! The programs that a compiler's driver runs, and running them.

use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitStatus, Output, Stdio};

use crate::error::Error;

/// One line of a driver's listing.
#[derive(Clone, Debug, Hash)]
pub struct Job {
    pub program: String,
    pub arguments: Vec<String>,
}

impl Job {
    pub fn parse(line: &str) -> Option<Job> {
        let mut words = shlex::split(line)?.into_iter();
        Some(Job { program: words.next()?, arguments: words.collect() })
    }

    pub fn is_called(&self, start: &str) -> bool {
        Path::new(&self.program).file_name().is_some_and(|name| name.to_string_lossy().starts_with(start))
    }

    pub fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|argument| argument == flag)
    }

    /// The argument after each `flag`.
    pub fn values<'a>(&'a self, flag: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
        self.arguments.windows(2).filter(move |pair| pair[0] == flag).map(|pair| &*pair[1])
    }

    pub fn value<'a>(&'a self, flag: &'a str) -> Option<&'a str> {
        self.values(flag).next_back()
    }

    /// The same without these flags and their values, each of which is the next argument or follows a `=`.
    pub fn without_options(&self, flags: &[&str]) -> Job {
        let (mut rest, mut arguments) = (self.arguments.iter(), Vec::new());
        while let Some(argument) = rest.next() {
            match argument.split_once('=') {
                None if flags.contains(&&**argument) => _ = rest.next(),
                Some((flag, _)) if flags.contains(&flag) => {}
                _ => arguments.push(argument.clone()),
            }
        }
        Job { program: self.program.clone(), arguments }
    }

    pub fn without_flags(mut self, flags: &[&str]) -> Job {
        self.arguments.retain(|argument| !flags.contains(&&**argument));
        self
    }

    pub fn with(mut self, more: &[&str]) -> Job {
        self.arguments.extend(more.iter().map(|&argument| argument.to_owned()));
        self
    }

    /// What it prints if it succeeds.
    pub fn run(&self) -> Result<Printed, Error> {
        capture(Command::new(&self.program).args(&self.arguments))
    }
}

/// Output that is held back until the build has succeeded. One that fails is run again without lanefold.
#[derive(Default)]
pub struct Printed {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Printed {
    pub fn append(&mut self, more: Printed) {
        self.stdout.extend(more.stdout);
        self.stderr.extend(more.stderr);
    }

    /// Prints it, and returns the exit status.
    pub fn release(self) -> u8 {
        _ = std::io::stderr().write_all(&self.stderr);
        let mut stdout = std::io::stdout();
        u8::from(stdout.write_all(&self.stdout).and_then(|()| stdout.flush()).is_err())
    }
}

pub fn capture(command: &mut Command) -> Result<Printed, Error> {
    let Output { status, stdout, stderr } =
        command.stdin(Stdio::null()).output().map_err(|it| unstarted(command, it))?;
    if !status.success() {
        let complaint = String::from_utf8_lossy(&stderr);
        let cause = complaint.lines().find(|line| line.contains("error") || line.contains("fatal"));
        let name = command.get_program().display();
        return Err(Error::new(format!("{name} failed ({status}) {:.300}", cause.unwrap_or_default())));
    }
    Ok(Printed { stdout, stderr })
}

/// Runs a command on lanefold's own standard streams, and returns its exit status.
pub fn run(command: &mut Command) -> Result<u8, Error> {
    command.status().map(code).map_err(|error| unstarted(command, error))
}

/// The same, but it is an error if the command is ended by a signal that no one sends to stop a build.
pub fn run_unless_it_crashes(command: &mut Command) -> Result<u8, Error> {
    /// Hang-up, interrupt, quit and terminate.
    const STOPS: [u8; 4] = [1, 2, 3, 15];
    let status = command.status().map_err(|error| unstarted(command, error))?;
    let has_crashed = status.code().is_none() && !STOPS.iter().any(|signal| code(status) == 128 + signal);
    if has_crashed { Err(Error::new(format!("lanefold ended with {status}"))) } else { Ok(code(status)) }
}

/// As a shell would report it.
fn code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}

fn unstarted(command: &Command, error: std::io::Error) -> Error {
    Error::new(format!("cannot run {}: {error}", command.get_program().display()))
}

/// Whether a path names a pipe, a device or a standard stream, which can be read only once.
pub fn is_stream(path: &str) -> bool {
    let is_special = std::fs::metadata(path).is_ok_and(|facts| !facts.is_file());
    is_special || path == "-" || ["/dev/std", "/dev/fd/", "/proc/"].iter().any(|start| path.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_words_stay_text() {
        let job = Job::parse(r#" "/a b/clang" "-D" "X=\"\$(id) `id`\\" "-o" "x y.o" "-stats-file=s""#).unwrap();
        assert!(job.is_called("clang"));
        assert_eq!(job.without_options(&["-o", "-stats-file"]).arguments, ["-D", r#"X="$(id) `id`\"#]);
        assert!(Job::parse(r#" "clang" "-DX=a line that goes"#).is_none());
    }
}
