//! What the checks of the AMD model share.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::process::{Command, Output};

use itertools::Itertools;

use crate::target::gcn::Gcn;
use crate::target::{Machine, Target};

pub fn chip(name: &str, lanes: u32) -> Gcn {
    Gcn::all().find(|gcn| gcn.name() == name && gcn.lanes == lanes).expect("the chip exists")
}

pub fn target(gcn: Gcn) -> Target {
    Target(Machine::Gcn(gcn))
}

pub fn label(gcn: Gcn) -> String {
    format!("{} wave{}", gcn.name(), gcn.lanes)
}

/// How many times longer than usual the random checks run.
pub fn scale() -> usize {
    std::env::var("LANEFOLD_TEST_SCALE").map_or(1, |scale| scale.parse().expect("LANEFOLD_TEST_SCALE is a number"))
}

pub fn run(tool: &str, gcn: Gcn, flags: &[&str], input: &str) -> Output {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    let chip = [format!("-mcpu={}", gcn.name()), format!("-mattr=+wavefrontsize{}", gcn.lanes)];
    let output = Command::new(tool).args(chip).args(flags).stdin(stdin).output();
    output.unwrap_or_else(|error| panic!("cannot run {tool}: {error}"))
}

fn succeed(output: Output) -> String {
    assert!(output.status.success(), "{:.3000}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn llc(gcn: Gcn, flags: &[&str], input: &str) -> String {
    succeed(run("llc-22", gcn, &[&["-mtriple=amdgcn-amd-amdpal", "-o", "-"], flags].concat(), input))
}

/// With the triple that `input` states.
pub fn llc_as_stated(gcn: Gcn, input: &str) -> String {
    succeed(run("llc-22", gcn, &["-o", "-"], input))
}

pub fn llvm_mc(gcn: Gcn, flag: &str, input: &str) -> String {
    succeed(run("llvm-mc-22", gcn, &["-triple=amdgcn", flag], input))
}

/// For each line, its size in bytes or llvm-mc's complaint.
pub fn assemble_each(gcn: Gcn, lines: &[String]) -> Vec<Result<u32, String>> {
    let size = |listed: String| listed.split_once("encoding:").unwrap().1.split(',').count() as u32;
    list_each(gcn, "", lines).into_iter().map(|listed| listed.map(size)).collect()
}

/// For each line, llvm-mc's own spelling with the encoding in a comment, or its complaint.
pub fn list_each(gcn: Gcn, features: &str, lines: &[String]) -> Vec<Result<String, String>> {
    let features = format!("-mattr={features}");
    let output = run("llvm-mc-22", gcn, &["-triple=amdgcn", "-show-encoding", &features], &(lines.join("\n") + "\n"));
    let [listing, complaints] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let errors = complaints.lines().filter_map(|line| {
        let (number, rest) = line.strip_prefix("<stdin>:")?.split_once(':')?;
        Some((number.parse().ok()?, rest.split_once("error: ")?.1))
    });
    let errors: BTreeMap<usize, &str> = errors.collect();
    let mut listed =
        listing.lines().filter(|line| line.contains("encoding:")).map(|line| line.split_whitespace().join(" "));
    let verdict = |number| match errors.get(&number) {
        Some(&error) => Err(error.to_owned()),
        None => Ok(listed.next().expect("llvm-mc lists every line that it accepts")),
    };
    (1..=lines.len()).map(verdict).collect()
}

pub fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults[..faults.len().min(400)].join("\n"));
}
