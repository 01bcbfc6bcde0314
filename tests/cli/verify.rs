//! `lanefold verify`.

use std::fs;

use crate::{Folder, Run, lanefold, project};

const CARRY: &str = "\
define i32 @carry(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  %over = icmp ult i32 %sum, %a
  %r = zext i1 %over to i32
  ret i32 %r
}
";

const CARRY_GCN: &str = "v_add_co_u32 v0, vcc, v0, v1\nv_cndmask_b32 v0, 0, 1, vcc\n";

const LOAD: &str = "define i32 @load(ptr %p) {\n  %r = load i32, ptr %p\n  ret i32 %r\n}\n";

#[test]
fn every_known_miscompile_is_refuted_and_its_repair_proven() {
    let cases: Vec<_> = fs::read_dir(project("verify/cases/wrong")).unwrap().map(|case| case.unwrap().path()).collect();
    assert!(cases.len() >= 14);
    for case in cases {
        let files: Vec<_> = fs::read_dir(&case).unwrap().map(|file| file.unwrap().path()).collect();
        let file = |stem: &str| files.iter().find(|file| file.file_stem().unwrap() == stem).unwrap();
        let flags = fs::read_to_string(file("flags")).unwrap();
        for (candidate, status) in [("good", 0), ("bad", 1)] {
            let run = Run::of(lanefold(&format!("verify {flags}")).args([file("src"), file(candidate)]));
            assert_eq!(run.status, status, "{candidate} of {case:?}:\n{}{}", run.stdout, run.stderr);
        }
    }
}

#[test]
fn a_disputed_fact_decides_nothing() {
    for reading in ["as_the_manual_says.ptx", "as_ptxas_compiles_it.ptx"] {
        let mut command = lanefold(&format!("verify borrow_into_addc.ptx {reading} --target sm_80"));
        Run::of(command.current_dir(project("verify/cases/disputed"))).expect(3, "unconfirmed fact");
    }
}

#[test]
fn nothing_unpaired_or_unmodelled_passes_in_silence() {
    let folder = Folder::new();
    let renamed = |name| CARRY.replace("carry", name);
    folder.write("a.ll", [CARRY, LOAD, &renamed("lost")].concat());
    folder.write("b.ll", [&renamed("extra"), &LOAD.replace("= load", "= load volatile"), CARRY].concat());
    let run = folder.lanefold("verify a.ll b.ll --target gfx900");
    let expected = "\
carry: proven
load: unknown: b.ll:8: this is not modelled, and differs from line 8 of the source
lost: skipped: b.ll has no function of this name
";
    assert_eq!(run.stdout, expected);
    run.expect(3, "1 proven, 1 unknown, 1 skipped\nnot checked, as only the candidate has them: extra");
    assert_eq!(folder.lanefold("verify a.ll b.ll --target gfx900 --jobs 1"), run);
    folder.lanefold("verify a.ll b.ll --target gfx900 --function carry").expect(0, "1 proven");
    folder.lanefold("verify a.ll b.ll --target gfx900 --function cary").expect(2, "did you mean carry?");
}

#[test]
fn json_has_the_counterexample_as_data() {
    let folder = Folder::new();
    folder.write("a.ll", CARRY).write("b.s", CARRY_GCN.replace("0, 1,", "0, -1,"));
    let run = folder.lanefold("verify a.ll b.s --target gfx900 --json");
    let report: serde_json::Value = serde_json::from_str(&run.expect(1, "1 refuted").stdout).unwrap();
    assert_eq!((&report["version"], &report["wave"]), (&1.into(), &64.into()));
    let finding = &report["functions"][0];
    assert_eq!((&finding["name"], &finding["verdict"]), (&"carry".into(), &"refuted".into()));
    assert_eq!(finding["counterexample"]["source"]["value"], "0x1");
    assert_eq!(finding["counterexample"]["candidate"]["value"], "0xffffffff");
}

#[test]
fn standard_input_is_known_by_its_content() {
    let folder = Folder::new();
    folder.write("a.ll", CARRY).write("b.s", CARRY_GCN);
    let ptx = folder.tool("llc-22 -mtriple=nvptx64 -mcpu=sm_90 a.ll -o -");
    for (arguments, input) in [("- b.s -t gfx900", CARRY), ("a.ll - -t gfx900", CARRY_GCN), ("a.ll - -t sm_90", &ptx)] {
        let mut command = lanefold(&format!("verify {arguments}"));
        Run::of(command.current_dir(&folder.0).write_stdin(input)).expect(0, "carry: proven");
    }
    folder.lanefold("verify - - --target gfx900").expect(2, "only one");
}

#[test]
fn obstacles_are_named_with_their_file_and_line() {
    let folder = Folder::new();
    folder.write("a.ll", CARRY).write("good.s", CARRY_GCN);
    folder.write("float.s", "s_nop 0\nv_sin_f32 v0, v1\n").write("bus.s", "v_add_u32_e64 v0, s0, s1\n");
    folder.lanefold("verify a.ll float.s --target gfx900").expect(3, "unknown: float.s:2:").expect(3, "v_sin_f32");
    folder.write("dpp.s", "s_nop 0\nv_mov_b32_dpp v0, v1 row_shl:1\n");
    folder.lanefold("verify dpp.s good.s --target gfx900").expect(3, "dpp.s:2:");
    folder.lanefold("verify a.ll bus.s --target gfx900").expect(2, "invalid: bus.s:1:");
}

#[test]
fn files_as_editors_save_them_give_the_clean_result() {
    let variants: [fn(&str) -> String; 5] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace(' ', "\t"),
        |text| text.trim_end().to_owned(),
        |text| text.replace('\n', " ; größer → \"桁上げ\n"),
    ];
    let folder = Folder::new();
    for variant in variants {
        folder.write("a.ll", variant(CARRY)).write("b.s", variant(CARRY_GCN));
        folder.lanefold("verify a.ll b.s --target gfx900").expect(0, "carry: proven");
    }
}

#[test]
fn the_wrong_kind_of_file_gets_advice() {
    let folder = Folder::new();
    folder.write("a.ll", CARRY).write("b.s", CARRY_GCN).write("empty.ll", "\n").write("c.cu", "int f();");
    folder.write("nvidia.ll", format!("target triple = \"nvptx64-nvidia-cuda\"\n{CARRY}"));
    folder.write("none.ll", "declare i32 @f()").write("cut.ll", &CARRY[..60]);
    folder.tool("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 a.ll -filetype=obj");
    folder.tool("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 a.ll -o gfx1100.s");
    folder.tool("llc-22 -mtriple=nvptx64 -mcpu=sm_90 a.ll -o ptx.s");
    let cases = [
        ("a.ll a.o -t gfx1100", "--target gfx900"),
        ("empty.ll b.s -t gfx900", "empty"),
        ("none.ll b.s -t gfx900", "none.ll: no function"),
        ("cut.ll b.s -t gfx900", "cut.ll:1: the function has no body that ends"),
        ("c.cu b.s -t gfx900", "-emit-llvm"),
        ("nvidia.ll b.s -t gfx900", "--target sm_90"),
        ("a.ll b.s -t sm_90", "this is GCN assembly"),
        ("a.ll ptx.s -t gfx900", "this is PTX"),
        ("a.ll ptx.s -t sm_80", "--target sm_90"),
        ("a.ll gfx1100.s -t gfx900", "--target gfx1100"),
        ("b.s a.ll -t gfx900", "give the IR first"),
        ("a.ll b.s -t gfx900 --live-out v0", "for a source in GCN assembly"),
        ("b.s b.s -t gfx900 --live-out w7", "w7"),
        ("gfx1100.s gfx1100.s -t gfx1100", "--live-out"),
    ];
    for (arguments, advice) in cases {
        folder.lanefold(&format!("verify {arguments}")).expect(2, advice);
    }
}
