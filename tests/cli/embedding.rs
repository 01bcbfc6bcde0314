//! New code in the midst of users' own: the cases in `tests/embedding`.

use std::fs::read;

use crate::{Folder, Run, lanefold, project};

/// A folder with the case as `in.ll`.
fn folder(case: &str, chip: &str) -> Folder {
    let (folder, text) = (Folder::new(), read(project("tests/embedding").join(case)).unwrap());
    if case.ends_with(".c") {
        let compile = format!("clang-22 --target=amdgcn-amd-amdhsa -nogpulib -O2 -S -emit-llvm in.c -mcpu={chip}");
        folder.write("in.c", text).tool(&compile);
    } else {
        folder.write("in.ll", text);
    }
    folder
}

fn rewrite(case: &str, chip: &str, flags: &str) -> Run {
    folder(case, chip).lanefold(&format!("opt in.ll --target {chip} --emit ir {flags}"))
}

/// llc's instructions before and after `opt`.
fn lengths(case: &str, chip: &str) -> [usize; 2] {
    let folder = folder(case, chip);
    folder.lanefold(&format!("opt in.ll --target {chip} --emit ir -o out.ll")).expect(0, "regions");
    ["in.ll", "out.ll"].map(|file| {
        let code = folder.tool(&format!("llc-22 -O3 -mcpu={chip} {file} -o -"));
        let is_counted = |line: &&str| ["\tv_", "\ts_nop", "\tflat_"].iter().any(|start| line.starts_with(start));
        code.lines().filter(is_counted).count()
    })
}

#[test]
fn by_default_code_gets_shorter_and_never_longer() {
    for (case, chip) in [("arx64_worse.c", "gfx942"), ("sbfe_worse.c", "gfx1100")] {
        let [before, after] = lengths(case, chip);
        assert!(after <= before, "{case}: {before} -> {after}");
    }
    let [before, after] = lengths("default_misses_modadd.c", "gfx1100");
    assert!(after + 12 <= before, "{before} -> {after}");
}

#[test]
fn a_missing_compiler_is_named_and_can_be_done_without() {
    let run = |flags: &str| {
        let arguments = format!("opt tests/embedding/kernel_output_uncheckable.ll --target gfx1100 --emit ir {flags}");
        Run::of(lanefold(&arguments).env("PATH", ""))
    };
    run("").expect(2, "install LLVM").expect(2, "--no-tools");
    run("--no-tools").expect(0, "no compiler has judged them");
}

#[test]
fn an_integer_compare_stays_one() {
    let run = rewrite("integer_compare_becomes_fcmp.ll", "gfx900", "--no-tools");
    assert!(!run.expect(0, "regions").stdout.contains("fcmp") && !run.stdout.contains("_f32"), "{}", run.stdout);
}

#[test]
fn verify_proves_a_rewritten_kernel_and_refutes_it_once_a_store_is_changed() {
    let folder = folder("kernel_output_uncheckable.ll", "gfx1100");
    let run = folder.lanefold("opt in.ll --target gfx1100 --emit ir --no-tools");
    let verify = |text: &str| folder.write("out.ll", text).lanefold("verify in.ll out.ll --target gfx1100");
    verify(&run.expect(0, "1 of 1 regions").stdout).expect(0, "proven");
    let (before, after) = run.stdout.split_once("store i32 ").unwrap();
    let (value, rest) = after.split_once(',').unwrap();
    verify(&format!("{before}%flipped = xor i32 {value}, 1\nstore i32 %flipped,{rest}")).expect(1, "refuted");
}

#[test]
fn a_users_carry_chain_is_read_and_never_broken() {
    let split = folder("split_carry_asm.ll", "sm_90");
    split.lanefold("opt in.ll --target sm_90").expect(0, "addc");
    split.lanefold("verify in.ll in.ll --target sm_90").expect(0, "proven");
    for case in ["carry_guard_fooled_by_name.ll", "carry_in_helpers.ll"] {
        let run = rewrite(case, "sm_90", "");
        assert_eq!(run.expect(3, "passes the carry flag").stdout, folder(case, "sm_90").read("in.ll"));
    }
}

#[test]
fn a_replacement_keeps_what_is_around_it() {
    let ballots = rewrite("two_ballots.ll", "gfx1100", "--form asm").stdout;
    assert_eq!(ballots.matches(" asm ").count(), ballots.matches("readnone convergent").count(), "{ballots}");
    assert!(ballots.contains(" asm "), "{ballots}");
    rewrite("numbered_types.ll", "gfx1100", "").expect(3, "a numbered type");
    let loads = rewrite("names_like_syntax.ll", "gfx1100", "--no-tools");
    assert_eq!(loads.expect(0, "1 of 1 regions").stdout.matches("= load").count(), 2, "{}", loads.stdout);
    rewrite("wait_in_assembly.ll", "gfx1100", "").expect(0, "1 of 1 regions").expect(0, "s_waitcnt vmcnt(0)");
    let folder = folder("use_list.ll", "gfx1100");
    folder.lanefold("opt in.ll --target gfx1100 --emit ir -o out.ll").expect(0, "1 of 1 regions");
    folder.tool("opt-22 -passes=verify -disable-output out.ll");
}

#[test]
fn scan_finds_what_opt_finds_and_nothing_that_its_reproducer_makes() {
    let scan = |case| folder(case, "gfx1100").lanefold("scan in.ll --target gfx1100");
    scan("sdiv_only_outside_regions.ll").expect(0, "findings: 1");
    scan("scan_uniform_copy.ll").expect(0, "findings: 0");
}
