//! The forms that can be emitted, against llc's machine verifier, which has operand rules that the assembler lacks.

use fastrand::Rng;
use itertools::Itertools;
use regex::Regex;

use super::gcn_hazards::mir_line;
use super::gcn_tools::{assert_none, chip, label, llvm_mc, run, scale};
use crate::target::gcn::samples::{self, Sampler};
use crate::target::gcn::{Gcn, Instruction};

/// Each complaint about these lines of MIR.
fn complaints(gcn: Gcn, lines: &[String]) -> Vec<String> {
    let mir = format!("---\nname: f\nbody: |\n  bb.0:\n    {}\n    S_ENDPGM 0\n...\n", lines.join("\n    "));
    let output = run("llc-22", gcn, &["-mtriple=amdgcn", "-x=mir", "-run-pass=none", "-o", "-"], &mir);
    let said = String::from_utf8_lossy(&output.stderr);
    let is_fault = |line: &&str| line.starts_with("- instruction:") || line.contains("error:");
    let faults = said.lines().filter(is_fault).map(|line| format!("{}: {line}", label(gcn))).collect_vec();
    assert_eq!(faults.is_empty(), output.status.success(), "{said:.3000}");
    faults
}

#[test]
fn the_machine_verifier_accepts_what_can_be_emitted() {
    let mut faults = Vec::new();
    for gcn in Gcn::all() {
        // In MIR these have other names or operands than in llvm-mc's listing.
        let halves = if gcn.generation() >= 10 { r"^v_\w+16|_f16" } else { r"mad\w+16" };
        let untranslated = Regex::new(&format!("sdwa|null|src_scc|bitset|align|_nc_u64|{halves}")).unwrap();
        let mut sampler = Sampler { gcn, rng: Rng::with_seed(8), rarity: 6 };
        let forms = samples::names(gcn).repeat(4 * scale()).into_iter().filter_map(|name| sampler.instruction(name));
        let forms = forms.filter(|form| !untranslated.is_match(&form.to_string())).collect_vec();
        let listing = llvm_mc(gcn, "-show-inst", &forms.iter().join("\n"));
        let listed = forms.iter().zip_eq(listing.split("<MCInst #").skip(1));
        faults.extend(complaints(gcn, &listed.map(|(form, listed)| mir_line(gcn, form, listed)).collect_vec()));
    }
    assert_none(&faults);
}

#[test]
fn the_machine_verifier_refuses_exec_as_a_mask() {
    let gcn = chip("gfx900", 64);
    let select = "$vgpr0 = V_CNDMASK_B32_e64 0, $vgpr0, 0, $vgpr1, $exec, implicit $exec";
    assert!(!complaints(gcn, &[select.into()]).is_empty());
    assert!(Instruction::portable("v_cndmask_b32 v0, v0, v1, exec", gcn).is_err());
}
