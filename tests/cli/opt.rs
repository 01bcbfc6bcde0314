//! `lanefold opt` on straight-line functions.

use serde_json::Value;

use crate::{Folder, Run, lanefold, project};

const LONG_LIVED_COMPARE: &str = include_str!("cases/long_lived_compare.ll");

fn opt(arguments: &str) -> Run {
    Run::of(&mut lanefold(&format!("opt {arguments}")))
}

/// The best code of each function.
fn best(run: &Run) -> Vec<Value> {
    let report: Value = serde_json::from_str(&run.expect(0, "proven").stdout).unwrap();
    assert_eq!(report["version"], 1);
    report["functions"].as_array().unwrap().iter().map(|function| function["best"].clone()).collect()
}

fn expression(text: &str, flags: &str) -> Run {
    Run::of(lanefold(&format!("opt {flags} -e")).arg(text))
}

#[test]
fn a_256_bit_add_is_one_chain_however_it_is_spelled() {
    for target in ["gfx900", "gfx1100"] {
        for function in ["add4x64_cmp", "add4x64_uaddo", "add4x64_u128"] {
            opt(&format!("benches/corpus/carry.ll --target {target} --function {function}"))
                .expect(0, " 9 instructions in all");
        }
    }
}

#[test]
fn each_missed_optimization_reaches_its_best_known_count() {
    let cases: Vec<_> = project("benches/missed").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(cases.len() >= 6);
    for path in cases {
        let text = std::fs::read_to_string(&path).unwrap();
        let field = |label: &str| text.split_once(label).unwrap().1.split([',', ';', ' ']).next().unwrap();
        let run = Run::of(lanefold(&format!("opt --emit json --target {}", field("; target: "))).arg(&path));
        let count = best(&run)[0]["instructions"].as_u64().unwrap();
        assert!(count <= field("; best known: ").parse().unwrap(), "{}: {count}", path.display());
    }
}

#[test]
fn signed_and_wide_operators_get_their_usual_code() {
    keeps_to_its_counts("tests/cli/cases/signed_and_wide.ll", &["gfx803", "gfx1100", "sm_90"]);
}

#[test]
fn narrow_values_mixtures_and_quotients_get_short_code() {
    keeps_to_its_counts("tests/cli/cases/narrow_and_packed.ll", &["gfx1100"]);
}

#[test]
fn an_element_at_a_uniform_index_is_moved_by_that_index() {
    keeps_to_its_counts("tests/cli/cases/indexed.ll", &["gfx803", "gfx900", "gfx1100"]);
    for target in ["gfx803", "gfx900", "gfx1100"] {
        let code = opt(&format!("tests/cli/cases/indexed.ll --target {target}")).stdout;
        Folder::new().write("f.s", code).tool(&format!("llvm-mc-22 -triple amdgcn -mcpu={target} f.s"));
    }
}

#[test]
fn bits_that_are_spread_over_bytes_get_a_product() {
    keeps_to_its_counts("tests/cli/cases/quantized.ll", &["gfx1100"]);
}

#[test]
fn wide_remainders_and_squares_get_short_code() {
    keeps_to_its_counts("tests/products/remainders.ll", &["sm_90"]);
}

/// A comment before each function of the file gives its most instructions on each target.
fn keeps_to_its_counts(file: &str, targets: &[&str]) {
    let path = project(file);
    let text = std::fs::read_to_string(&path).unwrap();
    for target in targets {
        let label = format!(" {target}: ");
        let counts = text.split(&label).skip(1);
        let limits: Vec<u64> = counts.map(|rest| rest.split([',', '\n']).next().unwrap().parse().unwrap()).collect();
        let codes = best(&Run::of(lanefold(&format!("opt --emit json --target {target}")).arg(&path)));
        assert_eq!(codes.len(), limits.len());
        for (code, limit) in codes.iter().zip(limits) {
            assert!(code["instructions"].as_u64().unwrap() <= limit, "{target}: {}", code["code"]);
        }
    }
}

#[test]
fn tricks_that_no_rule_names_are_found_by_value() {
    let carry_by_bits = "(lshr (or (and a b) (and (or a b) (not (add a b)))) 31)";
    expression(carry_by_bits, "--target gfx900 --explain")
        .expect(0, "v_add_co_u32")
        .expect(0, "lemma")
        .expect(0, " 2 instructions");
    expression("(sub (zext (sgt a 0)) (zext (slt a 0)))", "--target gfx900").expect(0, "v_med3_i32");
    expression("(xor (and a b) (xor (and a c) (and b c)))", "--target gfx950").expect(0, "bitop3:0xe8");
}

#[test]
fn a_bound_is_told_from_a_search_that_found_nothing() {
    expression("(zext (ult a b))", "--target sm_90 --explain").expect(0, "nothing shorter exists within these bounds");
    opt("benches/corpus/modular.ll --function gl_add --target gfx900 --explain").expect(0, "nothing shorter was found");
}

#[test]
fn a_higher_pressure_weight_computes_a_compare_again() {
    let folder = Folder::new();
    folder.write("f.ll", LONG_LIVED_COMPARE);
    let code = |weight| {
        best(&folder.lanefold(&format!("opt f.ll --target gfx900 --emit json --pressure-weight {weight}"))).remove(0)
    };
    let (short, light) = (code(0), code(8));
    let compares = |code: &Value| code["code"].as_str().unwrap().matches("v_cmp").count();
    let number = |value: &Value| value.as_u64().unwrap();
    assert!(compares(&light) > compares(&short), "{short:#}\n{light:#}");
    assert!(number(&light["registers"]["scalar"]) < number(&short["registers"]["scalar"]), "{short:#}\n{light:#}");

    let report: Value = serde_json::from_str(&folder.lanefold("opt f.ll --target gfx900 --emit json").stdout).unwrap();
    assert!(report["functions"][0]["front"].as_array().unwrap().len() >= 2, "{report:#}");
}

#[test]
fn a_register_cap_that_cannot_be_met_is_an_error() {
    let flags = "benches/corpus/wide.ll --function add128 --target gfx1100 --max-registers";
    opt(&format!("{flags} 8")).expect(0, "proven");
    assert_eq!(opt(&format!("{flags} 7")).expect(2, "needs 8 vector registers, over the cap of 7").stdout, "");
}

#[test]
fn a_cost_table_steers_the_choice() {
    let folder = Folder::new();
    folder.write("f.ll", std::fs::read(project("benches/corpus/wide.ll")).unwrap());
    folder
        .write("dear.toml", "\u{feff}version = 1\r\n[classes]\r\ncompare64 = 5.0\r\n")
        .write("typo.toml", "version = 1\n[classes]\nvlau = 2.0\n");
    let run = |flags: &str| folder.lanefold(&format!("opt f.ll --function ult128 --target gfx900 {flags}"));
    assert!(run("").stdout.contains("_u64") && !run("--cost dear.toml").expect(0, "proven").stdout.contains("_u64"));
    run("--cost typo.toml").expect(2, "typo.toml:3: gfx900 has no weight `vlau`");
}

#[test]
fn output_does_not_depend_on_the_threads() {
    for target in ["gfx1100", "sm_90"] {
        let run = |jobs| opt(&format!("benches/corpus/modular.ll --target {target} --jobs {jobs}"));
        assert_eq!(run(1).expect(0, "13 of 13 proven"), &run(2));
    }
}

#[test]
fn a_function_that_is_not_modelled_is_skipped_and_the_others_go_on() {
    let folder = Folder::new();
    let load = "define i32 @load(ptr %p) {\n  %v = load i32, ptr %p\n  ret i32 %v\n}\n";
    folder.write("f.ll", format!("{load}define i32 @not(i32 %a) {{\n  %v = xor i32 %a, -1\n  ret i32 %v\n}}\n"));
    let run = folder.lanefold("opt f.ll --target gfx900");
    assert!(run.expect(3, "skipped: f.ll:2").stdout.contains("v_not_b32") && !run.stdout.contains("load"));

    folder
        .write("load.ll", load)
        .write("old.s", "kept")
        .lanefold("opt load.ll --target gfx900 -o old.s")
        .expect(3, "0 of 1 proven");
    assert_eq!(folder.tool("cat old.s"), "kept");
}

#[test]
fn a_bad_expression_gets_its_cause() {
    expression("(ad a b)", "--target sm_90").expect(2, "unknown operator `ad`");
    expression("(add a (ult a b))", "--target sm_90").expect(2, "widen it with zext");
    expression("(add a b", "--target sm_90").expect(2, "never closed");
}

#[test]
fn ptxas_counts_the_candidates_when_it_is_named() {
    let run = opt("benches/corpus/modular.ll --function gl_add --target sm_120 --ptxas ptxas --emit json");
    assert!(best(&run)[0]["sass"].as_u64().is_some_and(|count| (4..=10).contains(&count)), "{}", run.stdout);
    opt("benches/corpus/modular.ll --function gl_add --target sm_120 --ptxas no-such-ptxas").expect(2, "no-such-ptxas");
}

#[test]
fn the_e_graph_is_written_for_graphviz() {
    expression("(add a (zext (ult b c)))", "--target gfx900 --emit dot").expect(0, "digraph egraph");
}
