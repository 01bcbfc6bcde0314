//! No command loses a file, or ignores a flag.

use std::fs;
use std::process::{Command, Stdio};

use crate::{Folder, Run};

const SUM: &str = "define i32 @f(i32 %a, i32 %b) {\n  %r = add i32 %a, %b\n  ret i32 %r\n}\n";
const RULES: &str =
    "(lanefold-rules 1)\n(rule absorb (xor (and ?a ?b) (xor ?a ?b)) (or ?a ?b))\n(rule twice (xor (xor ?a 5) 5) ?a)\n";
const WORKLOAD: &str = r#"version = 1
target = "gfx900"
[[enumerate]]
operators = ["and", "not"]
variables = ["a", "b"]
constants = [0]
size = 3
"#;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("a.ll", SUM).write("a.rules", RULES).write("w.toml", WORKLOAD);
    fs::create_dir(folder.0.path().join("out")).unwrap();
    folder
}

/// Runs a line of the shell, in which `lanefold` is the binary.
fn shell(folder: &Folder, line: &str) -> Run {
    let script = format!("lanefold() {{ LANEFOLD_CACHE=off \"$0\" \"$@\"; }}; {line}");
    Run::of(assert_cmd::Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_lanefold")]).current_dir(&folder.0))
}

fn names(folder: &Folder, within: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.0.path().join(within)).unwrap();
    itertools::sorted(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap())).collect()
}

#[test]
fn an_input_is_never_replaced() {
    let folder = folder();
    for line in [
        "lanefold opt a.ll -t gfx900 -o a.ll",
        "lanefold opt a.ll -t gfx900 --emit ir -o out/../a.ll",
        "ln -s a.ll soft && lanefold opt soft -t gfx900 --emit header -o a.ll",
        "lanefold opt - -t gfx900 -o a.ll < a.ll",
        "lanefold opt a.ll -t gfx900 --rules . -o a.rules",
        "lanefold scan a.ll -t gfx900 --html a.ll",
    ] {
        shell(&folder, line).expect(2, "is an input");
    }
    assert_eq!([folder.read("a.ll"), folder.read("a.rules")], [SUM, RULES]);
    folder.write("a.s", "anything").lanefold("opt a.ll -t gfx900 --rules . -o a.s").expect(0, "proven");
    assert!(folder.read("a.s").contains("v_add"));
}

#[test]
fn a_foreign_file_is_kept_and_an_own_one_is_replaced() {
    let export = "export -f lit -t gfx900 --no-tools -o out --rules a.rules --file a.rules";
    let bench = "bench a.ll -t gfx900 --no-tools --llc llc-22 --out out";
    for (command, files) in [
        ("scan -t gfx900 --html out/x1.ll a.ll", "x1.ll"),
        ("discover w.toml --out out", "w.rules w.journal"),
        (export, "absorb.ll lit.cfg"),
        (bench, "functions.csv environment.csv bench.json counts.json savings.svg"),
    ] {
        let folder = folder();
        for file in files.split(' ') {
            let path = format!("out/{file}");
            folder.write(&path, "; my own\n").lanefold(command).expect(2, &format!("{file} was not written by"));
            assert_eq!((folder.read(&path), names(&folder, "out")), ("; my own\n".into(), vec![file.to_owned()]));
            fs::remove_file(folder.0.path().join(path)).unwrap();
        }
        for _ in 0..2 {
            folder.lanefold(command).expect(0, "");
        }
    }
}

#[test]
fn a_report_takes_away_the_plots_of_the_last_one_only() {
    let folder = folder();
    folder.lanefold("bench a.ll -t gfx900 --no-tools --llc llc-22 --out out").expect(0, "proven");
    folder.write("out/widths.svg", "mine").lanefold("bench a.ll -t gfx900 --no-tools --out out").expect(0, "proven");
    assert_eq!(
        names(&folder, "out"),
        ["README.md", "bench.json", "counts.json", "environment.csv", "functions.csv", "widths.svg"]
    );
}

#[test]
fn a_file_that_the_shell_opened_is_appended_to() {
    let folder = folder();
    for output in ["/dev/stdout >>", "/dev/stderr 2>>", "/dev/fd/3 3>>"] {
        shell(folder.write("log", "mine\n"), &format!("lanefold opt a.ll -t gfx900 -o {output} log")).expect(0, "");
        let log = folder.read("log");
        assert!(log.starts_with("mine\n") && log.contains("v_add"), "{output}: {log}");
    }
}

#[test]
fn an_export_that_cannot_be_finished_changes_nothing() {
    let (folder, export) = (folder(), "export -f smt2 -t gfx900 -o out --rules a.rules --name");
    folder.lanefold(&format!("{export} absorb")).expect(0, "1 of 1");
    let manifest = folder.write("out/absorb.smt2", "old").read("out/manifest.json");
    fs::create_dir(folder.0.path().join("out/twice.smt2")).unwrap();
    folder.lanefold(&format!("{export} absorb,twice")).expect(2, "not a regular file");
    assert_eq!([folder.read("out/absorb.smt2"), folder.read("out/manifest.json")], ["old", &manifest]);
    assert_eq!(names(&folder, "out").len(), 3);
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupted_export_leaves_what_its_manifest_lists() {
    let folder = folder();
    let rules: String = (0..40).map(|n| format!("(rule r{n} (xor (xor ?a {n}) {n}) ?a)\n")).collect();
    folder.write("many.rules", format!("(lanefold-rules 1)\n{rules}"));
    let mut export = Command::new("env");
    export.args(["--default-signal", env!("CARGO_BIN_EXE_lanefold")]).current_dir(&folder.0).stderr(Stdio::null());
    let mut export =
        export.args("export -f smt2 -t gfx900 -o out --rules many.rules --file many.rules".split(' ')).spawn().unwrap();
    while names(&folder, "out").is_empty() && export.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    if export.try_wait().unwrap().is_none() {
        shell(&folder, &format!("kill -INT {}", export.id()));
    }
    export.wait().unwrap();
    let manifest: serde_json::Value = serde_json::from_str(&folder.read("out/manifest.json")).unwrap();
    assert_eq!(names(&folder, "out").len(), manifest["files"].as_array().unwrap().len() + 1);
}

#[test]
fn a_second_discovery_is_told_that_the_folder_is_in_use() {
    let folder = folder();
    let journal = fs::File::create(folder.0.path().join("out/w.journal")).unwrap();
    fs4::FileExt::lock(&journal).unwrap();
    folder.lanefold("discover w.toml --out out").expect(2, "in use by another run");
    fs4::FileExt::unlock(&journal).unwrap();
    folder.lanefold("discover w.toml --out out").expect(0, "rules");
}

#[test]
fn a_flag_with_no_effect_is_an_error() {
    let folder = folder();
    folder.write("a.s", "v_add_u32 v0, v0, v1").lanefold("opt a.ll -t sm_90 -o a.ptx").expect(0, "proven");
    for (command, flag) in [
        ("opt a.ll -t sm_90 --emit header", "--ptxas"),
        ("opt a.ll -t gfx900", "--ptxas"),
        ("opt a.ptx -t sm_90", "--max-registers"),
        ("scan a.s -t gfx900", "--llc"),
        ("scan a.ll -t gfx900", "--ptxas"),
        ("export -f json -t gfx900 -o out --beats-llc", "--ptxas"),
        ("rules list -t gfx900 --llc llc-22", "--ptxas"),
        ("bench a.ll -t gfx900", "--ptxas"),
        ("bench a.ll", "--clang"),
        ("bench a.ll", "--gcc"),
        ("bench a.ll", "--nvcc"),
        ("bench a.ll", "--libraries"),
        ("bench a.ll --whole", "--ablate"),
    ] {
        folder.lanefold(&format!("{command} {flag} 1")).expect(2, &format!("{flag} has no effect"));
    }
}

#[test]
fn ptx_for_sm_90a_is_judged_by_ptxas() {
    let folder = Folder::new();
    folder.write(
        "a.ptx",
        ".version 8.3\n.target sm_90a\n.address_size 64
.visible .func (.param .b32 r) f(.param .b32 a, .param .b32 b) {
.reg .b32 %r<6>;\n.reg .pred %p<2>;
ld.param.u32 %r1, [a];\nld.param.u32 %r2, [b];
add.u32 %r3, %r1, %r2;\nsetp.lt.u32 %p1, %r3, %r1;\nselp.u32 %r4, 1, 0, %p1;\nadd.u32 %r5, %r3, %r4;
st.param.b32 [r], %r5;\nret;\n}\n",
    );
    folder.lanefold("opt a.ptx -t sm_90 --ptxas ptxas -o b.ptx").expect(2, "pass --target sm_90a");
    folder.lanefold("opt a.ptx -t sm_90a --ptxas ptxas -o b.ptx").expect(0, "replaced by proven code for sm_90a");
    assert!(folder.read("b.ptx").contains(".target sm_90a"));
}
