//! The README's examples run, and its before and after is real.

use crate::{Run, lanefold};

const README: &str = include_str!("../../README.md");

fn block(opening: &str) -> impl Iterator<Item = &'static str> {
    README.split_once(opening).unwrap().1.lines().skip(1).take_while(|line| *line != "```")
}

fn run(command: &str) -> Run {
    let mut binary = lanefold("");
    for (index, part) in command.strip_prefix("lanefold ").unwrap().split('\'').enumerate() {
        let is_quoted = index % 2 == 1;
        binary.args(if is_quoted { vec![part] } else { part.split_whitespace().collect() });
    }
    Run::of(&mut binary)
}

#[test]
fn every_example_succeeds() {
    assert!(block("```sh").map(|command| _ = run(command).expect(0, "proven")).count() >= 3);
}

#[test]
fn the_first_example_prints_the_code_that_is_shown() {
    let shown: Vec<&str> = block("llc-22 -O3").filter_map(|line| Some(line.split_once("  ")?.1.trim())).collect();
    let printed = run(block("```sh").next().unwrap()).stdout;
    assert_eq!(printed.lines().map(str::trim).filter(|line| line.starts_with("v_")).collect::<Vec<_>>(), shown);
}
