//! Builds the exported plugins, runs them in stock LLVM on the corpus, and proves what comes out.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::{Choice, Format, export};
use crate::rule::RuleSet;
use crate::toolchain::{Chip, Llvm, Measure, Mode, Ptxas, Tool, Toolchain};
use crate::verify::Outcome;
use crate::{Source, Target, VerifyOptions, verify};

const KERNEL: &str =
    "__attribute__((device, used)) unsigned below(unsigned __int128 a, unsigned __int128 b, unsigned __int128 *d) {
    *d = a - b; return a < b; }";

pub fn run(command_line: &str, input: &str) -> String {
    let mut words = command_line.split_whitespace();
    Tool::new(words.next().unwrap()).run(words, input).unwrap_or_else(|error| panic!("{command_line}: {error}"))
}

/// Exports every built-in rule, and returns the folder with the path of the plugin in it.
fn build(format: Format, target: Target) -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    for file in export(RuleSet::built_in(), &Choice::default(), format, target).unwrap().0 {
        fs::write(folder.path().join(file.name), file.text).unwrap();
    }
    let (at, flags) = (folder.path().display(), run("llvm-config-22 --cxxflags", ""));
    let source = format!("{at}/Lanefold{}", if format == Format::Gisel { "Combiner" } else { "Pass" });
    if format == Format::Gisel {
        let include = run("llvm-config-22 --includedir", "");
        let action = "-gen-global-isel-combiner -combiners=LanefoldCombiner";
        run(&format!("llvm-tblgen-22 -I {include} -I {at} {action} {source}.td -o {source}.inc"), "");
    }
    run(&format!("clang++-22 {flags} -fPIC -shared {source}.cpp -o {source}.so"), "");
    (folder, format!("{source}.so"))
}

pub fn corpus(chip: Chip) -> impl Iterator<Item = String> {
    let paths = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/corpus")).unwrap();
    let files = paths.filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok());
    files.filter(move |ir| !(chip.is_nvidia() && ir.contains("amdgpu_ps")))
}

#[track_caller]
pub fn assert_proven(source: &str, name: &str, candidate: &str, target: Target) {
    let report =
        verify(&Source::new("source", source), &Source::new(name, candidate), target, &VerifyOptions::default());
    let report = report.unwrap();
    assert!(report.findings().iter().all(|finding| finding.outcome() == Outcome::Proven), "{report}");
}

fn check_pass(name: &'static str, flags: &str, clang: &str, mark: &str) -> (TempDir, String) {
    let (target, chip) = (Target::new(name, None).unwrap(), Chip { name, lanes: 32 });
    let tools = Toolchain { llvm: Llvm::new("llc-22"), ptxas: Some(Ptxas::new("ptxas")) };
    let (folder, plugin) = build(Format::LlvmPass, target);
    let (mut before, mut after) = (0, 0);
    for ir in corpus(chip) {
        let opt = |load: &str| run(&format!("opt-22 -O2 -S -verify-each {flags} -mcpu={name} {load}"), &ir);
        let (plain, rewritten) = (opt(""), opt(&format!("-load-pass-plugin={plugin}")));
        let [theirs, ours] =
            [&plain, &rewritten].map(|ir| tools.llvm_costs(ir, chip, Mode::default(), Measure::Inlined).unwrap());
        for (function, cost) in theirs {
            assert!(ours[&function].instructions <= cost.instructions, "{function} got longer");
            (before, after) = (before + cost.instructions, after + ours[&function].instructions);
        }
        assert_proven(&ir, "code", &tools.llvm.compile(&rewritten, chip, Mode::default()).unwrap(), target);
        if !chip.is_nvidia() {
            assert_proven(&plain, "rewritten.ll", &rewritten, target);
        }
    }
    assert!(100 * after <= 88 * before, "{before} to {after}");
    let compile =
        |load: &str| run(&format!("clang-22 {clang} --cuda-device-only -O2 -S -emit-llvm {load} - -o -"), KERNEL);
    assert!(compile(&format!("-fpass-plugin={plugin}")).contains(mark) && !compile("").contains(mark));
    (folder, plugin)
}

#[test]
fn the_pass_shortens_the_corpus_on_amd() {
    let clang = "-x hip -nogpuinc -nogpulib --offload-arch=gfx1100";
    let (_folder, plugin) = check_pass("gfx1100", "-mtriple=amdgcn-amd-amdpal", clang, "usub.with.overflow.i32");
    check_own_folds(&plugin);
}

/// Where llc folds the code by itself, a freeze from the pass would only stand in its way.
fn check_own_folds(plugin: &str) {
    let ir = include_str!("../../tests/export/folded_by_llc.ll");
    let (chip, tools) = (Chip { name: "gfx1100", lanes: 32 }, Toolchain { llvm: Llvm::new("llc-22"), ptxas: None });
    for passes in ["lanefold", "default<O2>"] {
        let flags = format!("-S -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -load-pass-plugin={plugin} -passes={passes}");
        let costs = tools.llvm_costs(&run(&format!("opt-22 {flags}"), ir), chip, Mode::default(), Measure::Whole);
        assert_eq!(costs.unwrap().values().map(|cost| cost.instructions).collect::<Vec<_>>(), [2, 2], "{passes}");
    }
}

#[test]
fn the_pass_shortens_the_corpus_on_nvidia() {
    let clang = "-x cuda -nocudainc -nocudalib --cuda-gpu-arch=sm_90 --cuda-feature=+ptx80";
    let (_folder, plugin) = check_pass("sm_90", "-mtriple=nvptx64 -mattr=+ptx90", clang, "subc.cc.u32");
    check_open_carries(&plugin);
}

/// Carry code between a user's `add.cc` and `addc` is left alone, or keeps the flag if those are out of sight.
fn check_open_carries(plugin: &str) {
    let ir = r#"target triple = "nvptx64-nvidia-cuda"
        define internal i32 @start(i32 %a, i32 %b) alwaysinline {
          %r = call i32 asm sideeffect "add.cc.u32 $0, $1, $2;", "=r,r,r"(i32 %a, i32 %b)
          ret i32 %r
        }
        define internal i32 @finish(i32 %a, i32 %b) alwaysinline {
          %r = call i32 asm sideeffect "addc.u32 $0, $1, $2;", "=r,r,r"(i32 %a, i32 %b)
          ret i32 %r
        }
        define i32 @f(i32 %a, i32 %b, i32 %x, i32 %y, i32 %z, i32 %w) {
          %low = call i32 @start(i32 %a, i32 %b)
          %s = add i32 %x, %y
          %c = icmp ult i32 %s, %x
          %bit = zext i1 %c to i32
          %t = add i32 %z, %w
          %u = add i32 %t, %bit
          %high = call i32 @finish(i32 %s, i32 %u)
          ret i32 %high
        }"#;
    let compile = |passes: &str| {
        run("llc-22 -mcpu=sm_90", &run(&format!("opt-22 -S -load-pass-plugin={plugin} -passes={passes}"), ir))
    };
    let (plain, late) = (compile("always-inline"), compile("function(lanefold),always-inline"));
    assert_eq!(compile("always-inline,function(lanefold)"), plain);
    assert_ne!(late, plain);
    assert_proven(&plain, "late.ptx", &late, Target::new("sm_90", None).unwrap());
}

#[test]
fn the_combiner_shortens_the_corpus() {
    let (target, chip) = (Target::new("gfx1100", None).unwrap(), Chip { name: "gfx1100", lanes: 32 });
    let (_folder, plugin) = build(Format::Gisel, target);
    let count = |code: &str| {
        Llvm::new("llc-22").amd_costs(code, chip).unwrap().values().map(|cost| cost.instructions).sum::<u32>()
    };
    let (mut before, mut after) = (0, 0);
    for ir in corpus(chip) {
        let flags =
            "-O3 -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -global-isel -global-isel-abort=2 -verify-machineinstrs";
        let combined = run(&format!("llc-22 {flags} -load {plugin}"), &ir);
        (before, after) = (before + count(&run(&format!("llc-22 {flags}"), &ir)), after + count(&combined));
        assert_proven(&ir, "combined.s", &combined, target);
    }
    assert!(100 * after <= 92 * before, "{before} to {after}");
}
