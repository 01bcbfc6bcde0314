//! `lanefold export`: choosing rules, the manifest, and the formats that tools check as they are.

use itertools::Itertools;
use serde_json::Value;

use crate::Folder;

/// The rules that are quick to prove, for the further targets of a format that one test exports whole.
pub const QUICK: &str = "--file carry.rules --file boolean.rules";

impl Folder {
    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The names of the manifest's rules with this status.
    fn exported(&self, status: &str) -> Vec<String> {
        let manifest = self.json("manifest.json");
        let rules = manifest["rules"].as_array().unwrap().iter().filter(|rule| rule["status"] == status);
        rules.map(|rule| rule["name"].as_str().unwrap().to_owned()).collect()
    }
}

const MINE: &str = "(lanefold-rules 1)
(rule spread (sub (umax ?a ?b) (umin ?a ?b)) (sub (umax ?b ?a) (umin ?a ?b)))
(rule known (add ?a (zext ?p)) (sum ?a 0 ?p))
(rule missed (add (and ?a ?b) (or ?a ?b)) (add ?a ?b))
(rule masked (sub (add (xor ?a ?b) (mul (and ?a ?b) 2)) ?b) ?a)";

#[test]
fn a_false_rule_is_never_written_and_its_old_files_go() {
    let (folder, rule) = (Folder::new(), "(rule shaky (add (and ?a ?b) (or ?a ?b)) (add ?a ?b))");
    let export =
        |format: &str| folder.lanefold(&format!("export -f {format} -t gfx900 -o . --rules my.rules --file my.rules"));
    folder.write("my.rules", format!("(lanefold-rules 1) {rule}"));
    export("lit").expect(0, "1 of 1 rules written");
    folder.write("my.rules", format!("(lanefold-rules 1) {}", rule.replace("(or", "(xor")));
    for format in ["lit", "llvm-pass", "gisel", "tablegen", "gcc-md", "nir", "smt2", "json"] {
        export(format).expect(1, "rule `shaky`: refuted");
        assert_eq!(folder.exported("refuted"), ["shaky"]);
        let files = folder.json("manifest.json")["files"].clone();
        assert!(files.as_array().unwrap().iter().all(|file| !folder.read(file.as_str().unwrap()).contains("shaky")));
        assert!(!folder.0.path().join("shaky.mir").exists());
    }
}

#[test]
fn rules_are_chosen_by_name_file_saving_and_what_llc_misses() {
    let folder = Folder::new();
    folder.write("my.rules", MINE);
    let written = |flags: &str| {
        folder.lanefold(&format!("export -f llvm-pass -o . --rules my.rules {flags}")).expect(0, "rules written");
        folder.exported("written")
    };
    assert_eq!(written("-t gfx900 --file my.rules"), ["known", "missed", "masked"]);
    assert_eq!(written("-t gfx900 --name kno*,missed"), ["known", "missed"]);
    assert_eq!(written("-t gfx900 --file my.rules --min-saving 3"), ["masked"]);
    for target in ["gfx900", "sm_90"] {
        assert_eq!(written(&format!("-t {target} --name missed,masked --beats-llc")), ["masked"]);
        assert!(folder.read("manifest.json").contains("llc needs no more instructions"));
    }
}

#[test]
fn bad_requests_say_what_to_do() {
    let folder = Folder::new();
    folder.lanefold("export -f gisel -t sm_90 -o out").expect(2, "NVPTX has no GlobalISel");
    folder.lanefold("export -f gcc-md -t gfx1100 -o out").expect(2, "--wave 64");
    folder.lanefold("export -f nir -t gfx900 -o out --llc llc-22").expect(2, "only with --beats-llc");
    folder.lanefold("export -f nir -t gfx900 -o out --no-tools").expect(2, "tablegen and lit");
    folder.lanefold("export -f nir -t gfx900 -o out --name add-boolaen").expect(2, "the nearest is `add-boolean`");
    folder.lanefold("export -f nir -t gfx900 -o out --file my.rules").expect(2, "--rules");
    folder.lanefold("export -f nir -t gfx900 -o out --name carry-from-compare").expect(3, "0 of 1");
    folder
        .write("manifest.json", "{}")
        .lanefold("export -f nir -t gfx900 -o . --name and-self")
        .expect(2, "another --out");
}

#[test]
fn on_a_stock_llc_every_ir_test_fails_and_every_mir_test_passes() {
    for (target, files, least) in [("gfx1100", "--file algebra", 30), ("gfx942", QUICK, 20), ("sm_90", QUICK, 5)] {
        let folder = Folder::new();
        folder.lanefold(&format!("export -f lit -t {target} -o . {files} --file compilers")).expect(0, "written");
        let tools = folder.tool("llvm-config-22 --bindir").trim().to_owned();
        let lit = |tests: &str| folder.run(&format!(r"{tools}/lit --path {tools} -sv --filter \.{tests}$ ."));
        assert!(folder.exported("written").len() >= least);
        lit("mir").expect(0, "Passed");
        assert!(!lit("ll").expect(1, "Failed").stdout.contains("Passed"));
    }
}

#[test]
fn what_llc_does_already_is_not_written() {
    let folder = Folder::new();
    for flags in ["-f lit --beats-llc", "-f lit", "-f tablegen", "-f llvm-pass --beats-llc"] {
        let names = "both-zero,both-repeats,both-resolves";
        folder.lanefold(&format!("export {flags} -t gfx1100 -o . --name {names}")).expect(3, "0 of 3 rules written");
    }
}

#[test]
fn a_shape_that_never_reaches_selection_gets_no_pattern() {
    let folder = Folder::new();
    let export = |flags: &str| {
        let names = "distance-from-select,three-way-ult,nonzero-as-min";
        folder.lanefold(&format!("export -f tablegen -t gfx1100 -o . --name {names} {flags}"))
    };
    export("").expect(0, "1 of 3 rules written");
    assert_eq!(folder.exported("written"), ["nonzero-as-min"]);
    let manifest = folder.read("manifest.json");
    assert!(manifest.contains("llc rewrites it before selection") && manifest.contains("selects in C++"));
    // An llc without the pattern stands for one in which it does not fire.
    export("--patched-llc llc-22").expect(3, "0 of 3 rules written");
    assert!(folder.read("manifest.json").contains("still fails on the patched llc"));
}

#[test]
fn patterns_come_best_first_with_their_guards_and_both_wave_sizes() {
    let folder = Folder::new();
    let rule = "(rule pick (and (eq (select ?p ?a ?b) ?a) (ne ?a ?b)) (and ?p (ne ?a ?b)))
        (rule three (and (and (ne ?a 0) (ne ?b 0)) ?p) (and (ne (umin ?a ?b) 0) ?p))";
    folder.write("my.rules", format!("(lanefold-rules 1) {rule}"));
    let names = "pick,three,majority-by-xor";
    folder
        .lanefold(&format!("export -f tablegen -t gfx1100 -o . --no-tools --rules my.rules --name {names}"))
        .expect(0, "2 of 3");
    assert!(folder.read("manifest.json").contains("inactive lanes"));
    let text = folder.read("LanefoldPatterns.td");
    let savings = text.split(": saves ").skip(1).map(|rest| rest.split(' ').next().unwrap()).collect_vec();
    assert_eq!(savings, ["6", "3", "1"]);
    for part in ["S_AND_B32", "[isWave32]", "S_AND_B64", "[isWave64]", "LanefoldUses2<setne, 1>", "isDivergent"] {
        assert!(text.contains(part), "{part}");
    }
}

#[test]
fn cvc5_confirms_the_obligations() {
    for (target, choice) in [
        ("gfx1100", "--name carry-from-compare,add-carries-merge,first-lane-*,v-add-chain,mask-from-scc"),
        ("sm_90", "--name addc.cc,lexicographic,select"),
    ] {
        let folder = Folder::new();
        folder.lanefold(&format!("export -f smt2 -t {target} -o . {choice}")).expect(0, "rules written");
        assert!(folder.exported("left-out").is_empty());
        for file in folder.json("manifest.json")["files"].as_array().unwrap() {
            assert_eq!(folder.tool(&format!("cvc5 {}", file.as_str().unwrap())).trim(), "unsat", "{file}");
        }
    }
}

/// A seeded sample of all rules, with those whose conditions are about every lane.
#[test]
fn no_script_of_a_true_rule_is_satisfiable() {
    for (target, seed, hard) in [("gfx900", 1, "scc-from-mask,"), ("sm_90", 2, "")] {
        let folder = Folder::new();
        let files: &[&str] = if target == "sm_90" { &["ptx"] } else { &["gcn"] };
        let listed = folder.lanefold("rules list").stdout;
        let rows = listed.lines().map(|row| row.split('\t').collect_vec());
        let names =
            rows.filter(|row| files.iter().chain(&["algebra"]).any(|file| row[2].contains(file))).map(|row| row[0]);
        let sample = fastrand::Rng::with_seed(seed).choose_multiple(names, 20);
        let choice = format!("--name {hard}{}", sample.join(","));
        folder.lanefold(&format!("export -f smt2 -t {target} -o . {choice}")).expect(0, "rules written");
        // A rule with a truth table has a script for each value of it.
        let files = folder.json("manifest.json")["files"].as_array().unwrap().clone();
        let files = files.iter().map(|file| file.as_str().unwrap()).unique_by(|file| file.split('.').next());
        let answers =
            files.map(|file| (folder.run(&format!("cvc5 --tlimit-per=2000 {file}")).stdout, file)).collect_vec();
        assert!(answers.iter().all(|(answer, _)| ["unsat", "unknown"].contains(&answer.trim())), "{answers:?}");
        assert!(answers.iter().filter(|(answer, _)| answer.trim() == "unsat").count() >= 10, "{answers:?}");
    }
}

/// Checks the keywords that the schema uses, and that it describes every field.
fn conforms(value: &Value, schema: &Value) {
    let kind = match value {
        Value::Object(fields) => {
            assert!(
                fields.keys().sorted().eq(schema["required"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|key| key.as_str().unwrap())
                    .sorted())
            );
            fields.iter().for_each(|(key, field)| conforms(field, &schema["properties"][key]));
            "object"
        }
        Value::Array(items) => {
            items.iter().for_each(|item| conforms(item, &schema["items"]));
            "array"
        }
        Value::String(_) => "string",
        Value::Number(_) => "integer",
        Value::Bool(_) => "boolean",
        Value::Null => "null",
    };
    let is_listed = schema["enum"].as_array().is_some_and(|values| values.contains(value));
    assert!(is_listed || schema["type"].to_string().contains(&format!("\"{kind}\"")), "{value} is no {schema}");
}

#[test]
fn json_follows_its_schema_and_reads_back_as_the_same_rules() {
    let folder = Folder::new();
    let rules = |flags: &str| {
        folder.lanefold(&format!("export -f json -o . {flags}")).expect(0, "rules written");
        let mut document = folder.json("rules.json");
        conforms(&document, &folder.json("schema.json"));
        document["rules"].as_array_mut().unwrap().iter_mut().for_each(|rule| rule["origin"] = Value::Null);
        document["rules"].as_array().unwrap().clone()
    };
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let spell = |rule: &Value| {
        let items = |key: &str| rule[key].as_array().unwrap().iter();
        let conditions = items("conditions").map(|test| format!("(when {})", text(test)));
        let also = items("also").map(|pair| format!("(also {} {})", text(&pair[0]), text(&pair[1])));
        let clauses =
            conditions.chain(also).chain(rule["only"].as_str().map(|only| format!("(only {only})"))).join(" ");
        format!("(rule {} {clauses})", ["name", "left", "right"].map(|key| text(&rule[key])).join(" "))
    };
    for (target, files) in [("gfx1100", "--file order.rules"), ("sm_90", QUICK)] {
        let first = rules(&format!("-t {target} {files}"));
        folder.write("back.rules", format!("(lanefold-rules 1)\n{}", first.iter().map(spell).join("\n")));
        assert_eq!(rules(&format!("-t {target} --rules back.rules --file back.rules")), first);
    }
}
