//! The oracle for inline assembly. llc compiles a module, each block is replaced by its instructions,
//! and llc's hazard passes run once more. They must add nothing.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::gcn_hazards::{Gap, gaps, instructions, mir_lines};
use super::gcn_tools::{label, llc};
use crate::target::gcn::{Gcn, Module};

static BLOCK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"INLINEASM &"([^"]*)"(.*)"#).unwrap());
static OPERAND: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(\w+)").unwrap());
static IMPLICIT_RESULT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"implicit-def [a-z ]*\$\w+").unwrap());
static IMPLICIT_VCC: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(implicit[-a-z ]*)\$vcc_lo").unwrap());

/// The counters that wait for writes of SGPRs.
const SGPR_COUNTERS: u16 = 0x0e03;

/// Each place in the code for `ir` where a wait is missing.
pub fn waits_missing_around_blocks(gcn: Gcn, ir: &str) -> Vec<String> {
    waits_missing_in_mir(gcn, &llc(gcn, &["-stop-after=amdgpu-wait-sgpr-hazards"], ir))
}

pub fn waits_missing_in_mir(gcn: Gcn, mir: &str) -> Vec<String> {
    let ours = expand(gcn, mir);
    let theirs = llc(gcn, &["-x=mir", "-run-pass=post-RA-hazard-rec,amdgpu-wait-sgpr-hazards"], &ours);
    let mut faults = Vec::new();
    for ((name, ours), (_, theirs)) in bodies(&ours).zip_eq(bodies(&theirs)) {
        let mut fault = |what: String| faults.push(format!("{}: {name} needs {what} in\n{ours}", label(gcn)));
        let code = ours.lines().filter(|line| !line.starts_with("S_NOP") && !line.starts_with("S_WAITCNT_DEPCTR"));
        let (code, present, wanted) = (code.collect_vec(), gaps(&ours), gaps(&theirs));
        if present.len() != wanted.len() {
            fault("another instruction".into());
            continue;
        }
        // On generation 11, llc moves a wait for an SGPR anywhere between two reads of SGPRs.
        let movable = if gcn.generation() == 11 { SGPR_COUNTERS } else { 0 };
        let places = itertools::izip!(code, present, wanted).collect_vec();
        for run in places.split_inclusive(|(line, ..)| reads_sgprs(line)) {
            let nearby = run.iter().fold(0, |union, (_, Gap { counters, .. }, _)| union | counters) & movable;
            for (line, present, wanted) in run {
                if wanted.states > present.states || wanted.counters & !(present.counters | nearby) != 0 {
                    fault(format!("{wanted:x?} before {line}"));
                }
            }
        }
    }
    faults
}

fn reads_sgprs(line: &str) -> bool {
    let sources = IMPLICIT_RESULT.replace_all(line.split_once(" = ").map_or(line, |(_, sources)| sources), "");
    sources.contains("$sgpr") || sources.contains("$vcc")
}

/// Each function's name, and its instructions without their memory operands.
fn bodies(mir: &str) -> impl Iterator<Item = (&str, String)> {
    mir.split("\nname:").skip(1).map(|function| {
        let lines = function.split_once("\nbody:").unwrap().1.lines().skip(1).take_while(|&line| line != "...");
        let is_code =
            |line: &&str| !["bb.", "liveins:", "successors:", "}"].iter().any(|start| line.starts_with(start));
        let code = lines.map(|line| line.split(" :: ").next().unwrap().trim()).filter(|line| !line.is_empty());
        (function.split_whitespace().next().unwrap(), code.filter(is_code).join("\n"))
    })
}

fn expand(gcn: Gcn, mir: &str) -> String {
    let read = |block: Captures| {
        let registers = OPERAND.captures_iter(&block[2]).map(|operand| assembly_name(&operand[1])).collect_vec();
        let text = block[1].replace(r"\0A", "\n").replace(r"\09", "");
        let text = OPERAND.replace_all(&text, |number: &Captures| &registers[number[1].parse::<usize>().unwrap()]);
        instructions(&Module::parse(&text, gcn).unwrap().functions[0]).cloned().collect_vec()
    };
    let blocks = BLOCK.captures_iter(mir).map(read).collect_vec();
    let mut lines = mir_lines(gcn, &blocks.iter().flatten().collect_vec()).into_iter();
    let mut lengths = blocks.iter().map(Vec::len);
    let expanded = BLOCK.replace_all(mir, |_: &Captures| lines.by_ref().take(lengths.next().unwrap()).join("\n    "));
    // llc cannot read back the implicit operands that it prints in wave32.
    IMPLICIT_VCC.replace_all(&expanded, "$1$$vcc").replace("tracksRegLiveness: true", "tracksRegLiveness: false")
}

/// `v[2:3]` for `vgpr2_vgpr3`.
fn assembly_name(register: &str) -> String {
    match register.split('_').filter_map(|part| part.split_once("gpr")).collect_vec()[..] {
        [] => register.to_owned(),
        [(file, only)] => format!("{file}{only}"),
        [(file, low), .., (_, high)] => format!("{file}[{low}:{high}]"),
    }
}
