//! `lanefold bench`.

use std::fs;

use serde_json::Value;

use crate::{Folder, project};

const CARRY: &str = "
define i32 @add_below(i32 %x, i32 %a, i32 %b) {
  %below = icmp ult i32 %a, %b
  %one = zext i1 %below to i32
  %sum = add i32 %x, %one
  ret i32 %sum
}";

const ONE_TARGET: &str = "--target gfx900 --no-tools";

fn results(folder: &Folder, arguments: &str) -> Value {
    let run = folder.lanefold(&format!("bench --json {arguments}"));
    serde_json::from_str(&run.expect(0, "proven").stdout).unwrap()
}

#[test]
fn built_in_suites_run_in_any_folder_and_absent_tools_are_named() {
    let run =
        Folder::new().lanefold(&format!("bench {ONE_TARGET} --function add64 --function p20_next_with_same_count"));
    run.expect(0, "corpus on gfx900: 1 of 1 proven, 2 instructions by the cost model");
    run.expect(0, "skipped: there is no code for division").expect(0, "absent: llc").expect(0, "C needs clang");
}

#[test]
fn c_is_measured_against_llvm_on_both_vendors() {
    let folder = Folder::new();
    folder.write("word.h", "#include <stdint.h>\ntypedef uint32_t word;");
    folder.write("own.c", "#include \"word.h\"\nword both(word a, word b) { return (a | b) - (a ^ b); }");
    let results =
        results(&folder, "own.c --target gfx1100,sm_90 --no-tools --llc llc-22 --ptxas ptxas --clang clang-22");
    let [amd, nvidia] = &results["functions"].as_array().unwrap()[..] else { panic!("{results}") };
    for (row, modes) in [(amd, 4), (nvidia, 2)] {
        assert_eq!([&row["lanefold"]["instructions"], &row["llvm"]["instructions"]], [1, 1], "{row}");
        assert_eq!(row["llvm_modes"].as_object().unwrap().len(), modes);
    }
    assert!(amd["lanefold"]["cycles"].as_u64().unwrap() > 0);
    assert!(results["environment"]["tools"]["llc"].as_str().unwrap().starts_with("22."));
}

#[test]
fn a_kernel_is_counted_whole() {
    let folder = Folder::new();
    folder.write("own.c", "void f(unsigned __int128 *p, int *r) { *r = p[0] < p[1]; }");
    let results = results(&folder, "own.c --whole --target gfx900 --no-tools --llc llc-22 --clang clang-22");
    let [ours, theirs] =
        ["lanefold", "llvm"].map(|side| results["functions"][0][side]["instructions"].as_u64().unwrap());
    assert!(ours > 5 && ours < theirs, "{results:#}");
}

/// The libraries are stand-ins here: each has just what one kernel includes.
#[test]
fn a_real_kernel_is_counted_as_a_whole_module() {
    let (folder, arguments) = (Folder::new(), "bench --suite real --function sppark_goldilocks_ntt -t gfx1100,sm_90");
    folder.lanefold(arguments).expect(2, "run scripts/fetch-libraries");
    for name in ["ggml-parts", "hashcat", "random123", "cccl", "ec-gpu", "sppark/ff", "fiat", "ggml"] {
        fs::create_dir_all(folder.0.path().join("own").join(name)).unwrap();
    }
    folder.write("own/sppark/ff/goldilocks.hpp", "typedef unsigned gl64_t;");
    folder.lanefold(&format!("{arguments} --libraries own --out out")).expect(0, "real on all targets: 2 modules");
    let results: Value = serde_json::from_str(&folder.read("out/bench.json")).unwrap();
    for row in results["real"].as_array().unwrap() {
        let is_counted = |field: &str| row["before"][field].as_u64() > Some(3);
        assert!(
            ["instructions", "registers", "occupancy"].into_iter().all(is_counted) && row["worse"] == false,
            "{row}"
        );
    }
    assert!(folder.read("out/README.md").contains("| `sppark_goldilocks_ntt` | sm_90 |"));
}

#[test]
fn gcc_is_a_baseline_for_c_and_its_copies_from_scc_count() {
    let folder = Folder::new();
    folder.write("own.c", "unsigned below(unsigned a, unsigned b) { return a < b; }");
    let results = results(&folder, "own.c --target gfx900,sm_90 --gcc gcc-12");
    // On AMD a compare, the copy and two shifts; on NVIDIA a compare and a select.
    assert_eq!([0, 1].map(|row| &results["functions"][row]["gcc"]["instructions"]), [4, 2], "{results:#}");
}

#[test]
fn the_report_has_every_part_and_keeps_names_as_text() {
    let folder = Folder::new();
    folder.write("=<b>.ll", CARRY.replace("@add_below", "@\"=cmd|x\"")).write("plain.ll", CARRY);
    let arguments = "bench =<b>.ll plain.ll --target gfx900 --ablate 1 --widths 64,96 --out out";
    folder.lanefold(arguments).expect(0, "2 of 2 proven, 4 instructions against LLVM's 4");
    let page = folder.read("out/README.md");
    for part in ["static counts", "| without proposals | 2 | 4 |", "| automatic | 2 | 0 |", "| `add` | 96 | proven"] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
    assert!(folder.read("out/functions.csv").contains("files,'=<b>.ll,'=cmd|x,gfx900,proven,"));
    assert!(folder.read("out/environment.csv").contains("\nllc,22."));
    assert!(folder.read("out/savings.svg").contains("=&lt;b&gt;.ll"));
    assert!(folder.read("out/widths.svg").contains("modular_add"));
    let divides = CARRY.replace("@add_below", "@\"=cmd|x\"").replace("add i32 %x, %one", "udiv i32 %x, %a");
    folder.write("divides.ll", divides).lanefold(&format!("bench plain.ll divides.ll {ONE_TARGET} --out out"));
    assert!(folder.read("out/README.md").contains("- `=cmd\\|x` is skipped"));
}

#[test]
fn compare_fails_on_cost_and_on_a_lost_proof_but_not_on_time() {
    let folder = Folder::new();
    let mut old = results(folder.write("f.ll", CARRY), &format!("f.ll {ONE_TARGET}"));
    old["functions"][0]["time"] = serde_json::json!({"search_ms": 0.0, "proof_ms": 0.0});
    folder.write("old.json", old.to_string());
    let compare = |ir: &str| folder.write("f.ll", ir).lanefold(&format!("bench f.ll {ONE_TARGET} --compare old.json"));
    compare(CARRY).expect(0, "1 compared: 0 worse, 0 better");
    compare(&CARRY.replace("%x, %one", "%x, 1")).expect(0, "0 worse, 1 better");
    compare(&CARRY.replace("add i32", "xor i32")).expect(1, "went from 2 instructions");
    compare(&CARRY.replace("add i32 %x, %one", "udiv i32 %x, %a")).expect(1, "is now skipped");
    compare(&CARRY.replace("@add_below", "@other")).expect(1, "is gone");
    folder
        .lanefold("bench f.ll --target gfx1100 --no-tools --compare old.json")
        .expect(2, "no proven function in common");
}

#[test]
fn bad_input_is_refused_before_the_run() {
    let folder = Folder::new();
    folder
        .write("f.ll", CARRY)
        .write("README.md", "Mine")
        .write("new.json", r#"{"version": 2}"#)
        .write("f.c", "int f(");
    for (arguments, cause) in [
        ("f.ll --out .", "README.md was not written by"),
        ("f.ll --out f.ll/out", "cannot write to f.ll/out"),
        ("f.ll --compare new.json", "version 1, not 2"),
        ("f.ll --compare f.ll", "not the JSON of `lanefold bench`"),
        ("f.ll --function missing", "no function is called `missing`"),
        ("f.ll --llc no-such-llc", "cannot find no-such-llc"),
        ("f.c", "C needs clang"),
        ("f.c --clang clang-22", "f.c: clang-22 failed"),
    ] {
        folder.lanefold(&format!("bench {ONE_TARGET} {arguments}")).expect(2, cause);
    }
    assert_eq!(folder.read("README.md"), "Mine");
}

#[test]
fn the_hackers_delight_problems_compute_what_they_are_named_for() {
    let high = |x: u32, y: u32| ((u64::from(x) * u64::from(y)) >> 32) as u32;
    let lowest = |x: u32| 1u32.checked_shl(x.trailing_zeros()).unwrap_or(0);
    let next_with_same_count = |x: u32| (x + 1..).find(|next| next.count_ones() == x.count_ones()).unwrap();
    let mut calls: Vec<(usize, Vec<u32>, u32)> = vec![(19, vec![0x1234_5678, 0xff, 16], 0x1278_5634)];
    calls.extend([(3, 5), (5, 9), (9, 3)].map(|(x, next)| (21, vec![x, 3, 5, 9], next)));
    calls.extend([1, 6, 0x5c, 0xf00].map(|x| (20, vec![x], next_with_same_count(x))));
    let values = [0u32, 1, 7, 0x58, 0x5f, 0x1234_5678, 0x8000_0000, 0xffff_fff0, u32::MAX];
    for x in values {
        let (below, run) = (lowest(x).wrapping_sub(1), x.checked_shr(x.trailing_zeros()).unwrap_or(0).trailing_ones());
        let from = |bit: u32| x & u32::MAX.checked_shl(bit).unwrap_or(0);
        let unary = [
            (1, x - lowest(x)),
            (2, from(x.trailing_ones())),
            (3, lowest(x)),
            (4, lowest(x) | below),
            (5, x | below),
            (6, x | lowest(!x)),
            (7, lowest(!x)),
            (8, below),
            (9, (x as i32).unsigned_abs()),
            (13, (x as i32).signum() as u32),
            (17, from(x.trailing_zeros() + run)),
            (18, x.is_power_of_two().into()),
            (22, x.count_ones() % 2),
            (23, x.count_ones()),
            (24, x.checked_next_power_of_two().filter(|_| x > 0).unwrap_or(0)),
        ];
        calls.extend(unary.map(|(problem, result)| (problem, vec![x], result)));
        for y in values {
            let order = x.leading_zeros().cmp(&y.leading_zeros());
            let binary = [
                (10, order.is_eq().into()),
                (11, order.is_lt().into()),
                (12, order.is_le().into()),
                (14, x.midpoint(y)),
                (15, (u64::from(x) + u64::from(y)).div_ceil(2) as u32),
                (16, x.max(y)),
                (25, high(x, y)),
            ];
            calls.extend(binary.map(|(problem, result)| (problem, vec![x, y], result)));
        }
    }
    let problems = fs::read_to_string(project("benches/hackers_delight/problems.ll")).unwrap();
    let names: Vec<&str> = problems.split('@').skip(1).filter_map(|rest| rest.split('(').next()).collect();
    let call = |(problem, arguments, _): &(usize, Vec<u32>, u32)| {
        let arguments = itertools::join(arguments.iter().map(|argument| format!("i32 {argument}")), ", ");
        let id = names[problem - 1].to_owned() + &arguments.replace([' ', ','], "");
        format!("%{id} = call i32 @{}({arguments})\ncall void @show(i32 %{id})\n", names[problem - 1])
    };
    let driver = format!(
        r#"{problems}
        @format = constant [4 x i8] c"%u\0A\00"
        declare i32 @printf(ptr, ...)
        define void @show(i32 %value) {{ call i32 (ptr, ...) @printf(ptr @format, i32 %value) ret void }}
        define i32 @main() {{ {} ret i32 0 }}"#,
        calls.iter().map(call).collect::<String>()
    );
    let printed = Folder::new().write("driver.ll", driver).tool("lli-22 -O0 driver.ll");
    assert_eq!(printed.lines().count(), calls.len());
    for (line, (problem, arguments, expected)) in printed.lines().zip(&calls) {
        assert_eq!(line, expected.to_string(), "P{problem} of {arguments:x?}");
    }
}
