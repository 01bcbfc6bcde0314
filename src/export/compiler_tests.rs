//! Builds each export into the compiler that it is for, with the makefiles in `scripts/compilers/`.
//! `make compilers` runs these, and they print the figures of `results/export.md`.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::plugin_tests::{assert_proven, corpus, run};
use super::{Choice, File, Format, export};
use crate::Target;
use crate::rule::RuleSet;
use crate::toolchain::{Chip, Llvm, Measure, Mode, Ptxas, Toolchain};

/// Where `scripts/compilers/fetch` puts the stock tools of the release that is relinked.
const STOCK: &str = "target/compilers/llvm/usr/lib/llvm-19/bin";

/// Exports every built-in rule into a folder that lasts. A file that is unchanged keeps its time, so make skips it.
fn write(format: Format, target: Target, choice: &Choice) -> (PathBuf, Vec<File>) {
    let folder = PathBuf::from(format!("target/compilers/{format:?}-{}", target.name()).to_lowercase());
    if format == Format::Lit && folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir_all(&folder).unwrap();
    let files = export(RuleSet::built_in(), choice, format, target).unwrap().0;
    for file in
        files.iter().filter(|file| fs::read_to_string(folder.join(&file.name)).ok().as_ref() != Some(&file.text))
    {
        fs::write(folder.join(&file.name), &file.text).unwrap();
    }
    (folder, files)
}

fn make(compiler: &str, setting: &str, export: &Path) {
    run(&format!("make -s -f scripts/compilers/{compiler}.mk {setting} EXPORT={}", export.display()), "");
}

fn tools(llc: impl AsRef<Path>) -> Toolchain {
    Toolchain { llvm: Llvm::new(llc), ptxas: Some(Ptxas::new("ptxas")) }
}

/// How many of the IR tests in a folder pass with the llc in `bin`.
fn passes(tests: &Path, bin: &Path) -> usize {
    let (tools, report) = (run("llvm-config-22 --bindir", ""), tests.join("report.json"));
    let (tools, bin) = (tools.trim(), bin.canonicalize().unwrap());
    let (bin, tests, output) = (bin.display(), tests.display(), report.display());
    run(&format!(r"{tools}/lit --path {bin} --path {tools} --filter \.ll$ --ignore-fail -o {output} {tests}"), "");
    fs::read_to_string(report).unwrap().matches("\"PASS\"").count()
}

/// The instructions for some modules before and after. No function may be longer, and each that changed is proven.
fn compare(modules: &[String], target: Target, patched: &Path) -> (u32, u32) {
    let (chip, mut totals) = (Chip { name: target.name(), lanes: target.lanes() }, (0, 0));
    for ir in modules {
        let compile = |llc: &Path| Llvm::new(llc).compile(ir, chip, Mode::default());
        // LLVM 19 fails on AMD's scalar results, and on NVIDIA's arguments of 96 and 256 bits.
        let Ok(stock) = compile(&Path::new(STOCK).join("llc")) else {
            let first = ir.split(['@', '(']).nth(1).unwrap();
            println!("{}: the stock llc cannot compile the module with {first}, so it is left out", chip.name);
            continue;
        };
        let codes = [stock, compile(patched).unwrap()];
        let [before, after] = codes.each_ref().map(|code| tools("llc-22").costs(code, chip, Measure::Inlined).unwrap());
        for (name, cost) in before {
            assert!(after[&name].instructions <= cost.instructions, "{name} got longer");
            totals = (totals.0 + cost.instructions, totals.1 + after[&name].instructions);
        }
        assert_proven(ir, "patched", &codes[1], target);
    }
    assert!(totals.0 > 0, "nothing was compiled");
    totals
}

/// The number of patterns, and the percentages saved on the corpus and on the C idioms.
fn check_llc(name: &str, backend: &str, clang: &str) -> (usize, [f64; 2]) {
    let target = Target::new(name, None).unwrap();
    run("scripts/compilers/fetch llvm target/compilers", "");
    let choice = Choice { tools: Some(tools(format!("{STOCK}/llc"))), ..Choice::default() };
    let ((patterns, _), (tests, files)) =
        (write(Format::Tablegen, target, &choice), write(Format::Lit, target, &choice));
    make("llc", &format!("BACKEND={backend}"), &patterns);
    let samples = files.iter().filter(|file| file.name.ends_with(".ll")).map(|file| &*file.text).collect_vec();
    assert_eq!((passes(&tests, Path::new(STOCK)), passes(&tests, &patterns)), (0, samples.len()));
    println!("{name}: {} patterns, whose tests fail before and pass after", samples.len());

    let corpus = corpus(Chip { name, lanes: target.lanes() }).collect();
    let flags = "-nogpulib -nostdlibinc -O2 -S -emit-llvm benches/c/idioms.c -o -";
    let idioms = vec![run(&format!("{STOCK}/clang {clang} {flags}"), "")];
    let saving = |(suite, modules): (&str, Vec<String>)| {
        let (before, after) = compare(&modules, target, &patterns.join("llc"));
        let saving = 100.0 * f64::from(before - after) / f64::from(before);
        println!("{name}: {suite}: {before} to {after} instructions, {saving:.1}% fewer");
        saving
    };
    let [_, corpus, idioms] = [("tests", vec![samples.concat()]), ("corpus", corpus), ("C idioms", idioms)].map(saving);
    (samples.len(), [corpus, idioms])
}

#[test]
#[ignore = "fetches LLVM's sources, and links an llc"]
fn amdgpu_is_shorter_with_the_patterns() {
    let (patterns, [corpus, idioms]) = check_llc("gfx1100", "AMDGPU", "--target=amdgcn-amd-amdhsa -mcpu=gfx1100");
    assert!(patterns >= 30 && corpus >= 5.0 && idioms >= 3.0);
}

#[test]
#[ignore = "fetches LLVM's sources, and links an llc"]
fn amdgpu_with_waves_of_64_is_shorter_with_the_patterns() {
    let (patterns, [corpus, idioms]) = check_llc("gfx942", "AMDGPU", "--target=amdgcn-amd-amdhsa -mcpu=gfx942");
    assert!(patterns >= 30 && corpus >= 5.0 && idioms >= 3.0);
}

#[test]
#[ignore = "fetches LLVM's sources, and links an llc"]
fn nvptx_selects_the_patterns() {
    assert!(check_llc("sm_90", "NVPTX", "--target=nvptx64-nvidia-cuda -march=sm_90 --cuda-feature=+ptx85").0 >= 5);
}

#[test]
#[ignore = "fetches GCC's sources, and builds its generators"]
fn gcc_takes_the_splits() {
    for (name, machine) in [("sm_90", "nvptx-none"), ("gfx900", "amdgcn-amdhsa")] {
        let (folder, files) = write(Format::GccMd, Target::new(name, None).unwrap(), &Choice::default());
        make("gcc", &format!("MACHINE={machine}"), &folder);
        println!("{machine}: {} patterns", files[0].text.matches("(define_insn_and_split").count());
    }
}

#[test]
#[ignore = "fetches Mesa's sources"]
fn mesa_takes_the_tuples() {
    let (folder, files) = write(Format::Nir, Target::new("gfx1100", None).unwrap(), &Choice::default());
    make("mesa", "", &folder);
    println!("NIR: {} tuples", files[0].text.matches("\n    ((").count());
}
