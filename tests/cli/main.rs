//! Runs the binary as users do. Each subcommand has a module.

mod bench;
mod compiled;
mod discover;
mod embedding;
mod export;
mod export_gym;
mod export_readback;
mod files;
mod frame;
mod headers;
mod inputs;
mod kernels;
mod launcher;
mod manual;
mod opt;
mod products;
mod ptx_kernels;
mod references;
mod rules;
mod scan;
mod verdicts;
mod verify;
mod verify_compilers;

use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// How a run ended, and what it printed.
#[derive(Debug, PartialEq, Eq)]
struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    fn of(command: &mut assert_cmd::Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().expect("no signal ends the run");
        Run { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Asserts the exit status, and that either stream has `text`.
    #[track_caller]
    fn expect(&self, status: i32, text: &str) -> &Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        let Run { status: actual, stdout, stderr } = self;
        assert!(*actual == status && found, "wanted status {status} and {text:?}, got {actual}:\n{stdout}{stderr}");
        self
    }
}

/// The binary with these space-separated arguments, to be run in the project's root and without a cache.
fn lanefold(arguments: &str) -> assert_cmd::Command {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_lanefold"));
    command.args(arguments.split_whitespace()).current_dir(env!("CARGO_MANIFEST_DIR")).env("LANEFOLD_CACHE", "off");
    command
}

/// A path within the project.
fn project(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A temporary folder to put files in and to run commands in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Folder(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    fn lanefold(&self, arguments: &str) -> Run {
        Run::of(lanefold(arguments).current_dir(&self.0))
    }

    fn run(&self, command_line: &str) -> Run {
        let mut words = command_line.split_whitespace();
        Run::of(assert_cmd::Command::new(words.next().unwrap()).args(words).current_dir(&self.0))
    }

    /// Runs a script with lanefold on `PATH`, and its cache within the folder.
    fn shell(&self, script: &str) -> Run {
        let own = Path::new(env!("CARGO_BIN_EXE_lanefold")).parent().unwrap().display();
        let mut shell = assert_cmd::Command::new("sh");
        shell
            .args(["-ec", script])
            .current_dir(&self.0)
            .env("PATH", format!("{own}:{}", std::env::var("PATH").unwrap()));
        Run::of(shell.env("LANEFOLD_CACHE", self.0.path().join("cache")).env_remove("MAKEFLAGS"))
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Runs an outside tool, which must succeed, and returns what it printed.
    #[track_caller]
    fn tool(&self, command_line: &str) -> String {
        let run = self.run(command_line);
        assert_eq!(run.status, 0, "{command_line}: {}", run.stderr);
        run.stdout
    }
}
