//! Code that is easily given the wrong verdict, or an unhelpful one. The files are in `verify/cases/verdicts`.

use crate::{Folder, Run, lanefold, project};

/// Runs lanefold in the folder of `case`.
fn run(case: &str, arguments: &str) -> Run {
    Run::of(lanefold(arguments).current_dir(project("verify/cases/verdicts").join(case)))
}

/// A temporary folder with one file of `case`.
fn folder_with(case: &str, file: &str) -> Folder {
    let folder = Folder::new();
    folder.write(file, std::fs::read(project("verify/cases/verdicts").join(case).join(file)).unwrap());
    folder
}

#[test]
fn what_may_be_wrong_is_not_proven_and_the_reason_is_given() {
    let cases = [
        ("exec_as_carry_in", "src.ll bad.s -t gfx803", 3, "exec or M0 as a carry-in"),
        ("exec_as_mask", "mov.s select.s -t gfx900", 3, "exec or M0 as a carry-in"),
        ("no_entry_wait", "src.ll cand.s -t gfx900", 2, "cand.s:2: the caller's loads may still be in flight"),
        ("junk_waitcnt", "src.ll cand.s -t gfx900", 2, "`banana` is no counter"),
        ("uppercase_register", "src.ll cand.s -t gfx900", 3, "`V0` is a symbol"),
        ("positive_zero", "src.ll cand.s -t gfx900", 1, "v0 differs"),
        ("calling_convention", "src.ll cand.ll -t gfx900", 2, "`amdgpu_ps`, but the source's is `ccc`"),
        ("missing_convergent", "src.ll cand.ll -t gfx1100", 1, "mark the call `convergent`"),
        ("reserved_clobber", "src.ll cand.ll -t gfx900", 1, "line 2 changes s32, which the compiler reserves"),
        ("clobber_message", "src.ll bad.ll -t gfx900", 1, "line 5 writes vcc, which is no output or clobber; add vcc"),
        ("tid_message", "f.ptx other.ptx -t sm_90", 1, "%tid.x = "),
    ];
    for (case, arguments, status, reason) in cases {
        run(case, &format!("verify {arguments}")).expect(status, reason);
    }
}

#[test]
fn what_is_right_is_proven() {
    run("exec_as_carry_in", "verify src.ll good.s -t gfx803").expect(0, "1 proven");
    run("scratch_tied_to_undef", "verify src.ll fixed.ll -t gfx1100").expect(0, "1 proven");
    run("opt_panics_on_ballot", "opt f.ll -t gfx1100").expect(0, "s_setpc_b64");
    run("ptx_cttz_narrow_skipped", "opt f.ll -t sm_90").expect(0, "ret;");
}

#[test]
fn a_header_is_proven_within_its_arguments_ranges() {
    run("header_range", "opt f.ll -t sm_90 --emit header").expect(0, "__asm__");
}

#[test]
fn a_pair_stays_within_the_constant_bus() {
    let folder = folder_with("dual_issue_does_not_assemble", "f.ll");
    assert_eq!(folder.lanefold("opt f.ll -t gfx1100 -o f.s").status, 0);
    folder.tool("llvm-mc-22 -triple=amdgcn -mcpu=gfx1100 f.s");
}

#[test]
fn conventions_are_those_of_llc_or_are_skipped() {
    for (case, code) in [("shader_double_result", "s_mov_b64 s[0:1], s[2:3]"), ("mesa_sgpr_offset", "s_mov_b32 s0, s2")]
    {
        let folder = folder_with(case, "a.ll");
        folder.tool("llc-22 -march=amdgcn -mcpu=gfx900 a.ll");
        folder.lanefold("verify a.ll a.s -t gfx900").expect(0, "1 proven");
        folder.lanefold("opt a.ll -t gfx900").expect(0, code);
    }
    run("gfx_inreg_result", "opt a.ll -t gfx1100").expect(3, "an `inreg` result goes through memory");
}

#[test]
fn verify_takes_assumptions() {
    let assuming = |files: &str, condition: &str| {
        let mut command = lanefold(&format!("verify {files} -t sm_90 --json --assume"));
        Run::of(command.arg(condition).current_dir(project("verify/cases/verdicts")))
    };
    let files = "assume/src.ll assume/c.ll";
    run("assume", "verify src.ll c.ll -t sm_90").expect(1, "refuted");
    assuming(files, "a < 1000 && b < 1000").expect(0, "assumed: a < 1000").expect(0, "\"assumptions\"");
    assuming(files, "a < 1000").expect(1, "refuted");
    assuming(files, "a < 0").expect(2, "can never hold");
    assuming(files, "z < 1000").expect(2, "no function has parameters of these names");
    assuming("tid_message/f.ptx tid_message/f.ptx", "a < 1").expect(2, "must be LLVM IR");
}

#[test]
fn a_spent_budget_names_the_result_and_the_flag() {
    // So many wide products are not put to the solver at all, which keeps this quick.
    let chain = |step: fn(u32) -> String| {
        let steps: String = (0..40).map(step).collect();
        format!("define i64 @f(i64 %x0, i64 %d) {{\n{steps}ret i64 %x40\n}}")
    };
    let folder = Folder::new();
    folder.write("a.ll", chain(|n| format!("%q{n} = urem i64 %x{n}, %d\n%x{} = xor i64 %q{n}, %x{n}\n", n + 1)));
    let by_quotient = |n| {
        let rest = format!("%p{n} = udiv i64 %x{n}, %d\n%m{n} = mul i64 %p{n}, %d\n%q{n} = sub i64 %x{n}, %m{n}");
        format!("{rest}\n%x{} = xor i64 %q{n}, %x{n}\n", n + 1)
    };
    folder.write("b.ll", chain(by_quotient));
    folder.lanefold("verify a.ll b.ll -t gfx900").expect(3, "result; give it more with --budget 10");
    folder.lanefold("verify a.ll b.ll -t gfx900 --budget 0").expect(2, "--budget");
}

#[test]
fn code_waits_for_memory_as_its_source_does() {
    let (wait, first, second) = ("s_waitcnt vmcnt(1)", "v_not_b32 v0, v0", "v_not_b32 v1, v1");
    let folder = Folder::new();
    folder.write("a.s", [first, wait, second].join("\n"));
    let cases = [
        ([first, wait, second], 0),
        (["s_waitcnt 0", second, first], 0),
        ([second, wait, first], 2),
        ([first, "s_waitcnt vmcnt(2) lgkmcnt(0)", second], 2),
    ];
    for (lines, status) in cases {
        assert_eq!(
            folder.write("b.s", lines.join("\n")).lanefold("verify a.s b.s -t gfx900").status,
            status,
            "{lines:?}"
        );
    }
}

#[test]
fn llc_s_code_for_odd_functions_is_read() {
    let folder = folder_with("odd_functions", "a.ll");
    folder.tool("llc-22 -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 a.ll");
    let run = folder.lanefold("verify a.ll a.s -t gfx1100");
    run.expect(3, "second_name: proven").expect(3, "always undefined").expect(3, "a constant expression");
    run.expect(3, "the result does not depend on %a").expect(3, "`other_wave_size` is for waves of 64");
    folder
        .write("b.ll", "define internal i32 @unused() {\n ret i32 0\n}")
        .tool("llc-22 -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 b.ll");
    folder.lanefold("verify b.ll b.s -t gfx1100").expect(3, "b.s has no function of this name");
}
