//! What all subcommands share.

use std::process::{Command, Stdio};

use crate::{Run, lanefold};

#[test]
fn help_has_examples() {
    for command in ["--help", "verify --help", "completions --help"] {
        Run::of(&mut lanefold(command)).expect(0, "Examples:");
    }
}

#[test]
fn completions_know_the_options() {
    Run::of(&mut lanefold("completions bash")).expect(0, "--live-out");
}

#[test]
fn bad_usage_is_status_2() {
    Run::of(&mut lanefold("verify a.ll")).expect(2, "--target");
    Run::of(&mut lanefold("verify a.ll b.s --target gfx900 --jobs 0")).expect(2, "--jobs");
    Run::of(&mut lanefold("verify a.ll b.s --target gxf900")).expect(2, "did you mean gfx900?");
    Run::of(&mut lanefold("verify a.ll b.s --target gfx900 --wave 32")).expect(2, "64 lanes only");
    Run::of(&mut lanefold("verify a.ll b.s --target gfx900")).expect(2, "a.ll: No such file");
}

fn completions_into(stdout: impl Into<Stdio>) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanefold"));
    let output = command.args(["completions", "bash"]).stdout(stdout).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_closed_pipe_is_quiet() {
    let (_, writer) = std::io::pipe().unwrap();
    assert_eq!(completions_into(writer), (Some(0), String::new()));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let (status, message) = completions_into(std::fs::File::create("/dev/full").unwrap());
    assert_eq!((status, message.as_str()), (Some(2), "error: cannot write standard output: no storage space\n"));
}
