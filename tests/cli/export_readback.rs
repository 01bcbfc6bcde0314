//! Reads exported patterns back into rules, by a table of its own, and proves them.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use crate::export::QUICK;
use crate::{Folder, project};

/// The rule language's text for an operator of a consumer.
fn apply(operator: &str, operands: &[String]) -> String {
    static MEANINGS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let lines = include_str!("../export/meanings.txt").lines().filter(|line| !line.starts_with(";;"));
        let pairs = lines.map(|line| line.split_once(" = ").unwrap());
        pairs.map(|(names, meaning)| (Regex::new(&format!("^({names})$")).unwrap(), meaning)).collect()
    });
    let (_, meaning) = MEANINGS.iter().find(|(names, _)| names.is_match(operator)).expect(operator);
    operands
        .iter()
        .enumerate()
        .fold(meaning.to_string(), |text, (at, operand)| text.replace(&format!("{{{at}}}"), operand))
}

fn variable(name: &str, is_boolean: bool) -> String {
    format!("?{name}{}", if is_boolean { ":bool" } else { "" })
}

#[track_caller]
fn prove(folder: &Folder, rules: &[(String, String)]) {
    assert!(rules.len() >= 5, "only {} rules were read back", rules.len());
    let rules =
        rules.iter().enumerate().map(|(at, (left, right))| format!("(rule read-{at} {left} {right})")).join("\n");
    let run = folder.write("back.rules", format!("(lanefold-rules 1)\n{rules}")).lanefold("rules check back.rules");
    assert_eq!(run.status, 0, "{}{}{rules}", run.stdout, run.stderr);
}

/// `booleans` are the names of that type. With `is_carry`, the value is an adder's second result.
fn dag(records: &Value, [value, name]: [&Value; 2], booleans: &[String], is_carry: bool) -> String {
    if let Some(name) = name.as_str() {
        return variable(name, booleans.iter().any(|other| other == name));
    }
    let Some(mut operator) = value["operator"]["def"].as_str() else { return value.to_string() };
    let args = value["args"].as_array().unwrap();
    let takes_carry =
        operator == "lanefold_carry_out" || (operator == "i1" && args[0][0]["operator"]["def"] == "lanefold_uaddo");
    let operands = args.iter().map(|arg| dag(records, [&arg[0], &arg[1]], booleans, takes_carry)).collect_vec();
    if operator.starts_with("anonymous") {
        operator = records[operator]["Fragments"][0]["operator"]["def"].as_str().unwrap();
    }
    match operator {
        _ if takes_carry => operands.concat(),
        _ if is_carry => apply(&format!("carry {operator}"), &operands),
        _ if operator.starts_with("SETP") => apply(&format!("SETP {}", operands[2]), &operands),
        _ => apply(operator, &operands),
    }
}

/// Each form of a pattern on words with its result. Those on pairs, and those with C++ on constants, are
/// proven in a real llc's output instead.
fn tablegen_rules(records: &Value, pattern: &Value) -> Vec<(String, String)> {
    let call = &pattern["PatternToMatch"]["args"][0][0];
    let (inputs, fragment) = (call["args"].as_array().unwrap(), &records[call["operator"]["def"].as_str().unwrap()]);
    let computes = fragment["PredicateCode"].to_string().contains('K')
        || pattern["ResultInstrs"].to_string().contains("_Constant");
    if computes || [call, &fragment["Fragments"]].iter().any(|dag| dag.to_string().contains("i64")) {
        return Vec::new();
    }
    let is_boolean = |input: &Value| input[0]["def"] == "i1" || input[0]["operator"]["def"] == "i1";
    let booleans = inputs.iter().positions(is_boolean).map(|index| format!("src{index}")).collect_vec();
    let read = |value: &Value| dag(records, [value, &Value::Null], &booleans, false);
    fragment["Fragments"]
        .as_array()
        .unwrap()
        .iter()
        .map(|form| (read(form), read(&pattern["ResultInstrs"][0])))
        .collect()
}

#[test]
fn tablegen_patterns_compile_against_llvms_operand_lists_and_are_true() {
    let (folder, sources) = (Folder::new(), project("tests/export").display().to_string());
    let flags = folder.tool("llvm-config-22 --cxxflags --ldflags --libs");
    folder.tool(&format!("clang++-22 {sources}/operands.cpp {flags} -o operands"));
    for (target, stand_in, triple, files) in [
        ("gfx1100", "amdgpu", "amdgcn", ""),
        ("gfx803", "amdgpu", "amdgcn", QUICK),
        ("sm_90", "nvptx", "nvptx64", "--no-tools"),
    ] {
        folder.lanefold(&format!("export -f tablegen -t {target} -o . {files}")).expect(0, "rules written");
        let include = folder.tool("llvm-config-22 --includedir");
        let tblgen = format!("llvm-tblgen-22 -I {include} -I . -I {sources} {sources}/{stand_in}.td");
        let selector = folder.run(&format!("{tblgen} -gen-dag-isel"));
        assert_eq!((selector.status, selector.stderr.as_str()), (0, ""));

        let records: Value = serde_json::from_str(&folder.tool(&format!("{tblgen} -dump-json"))).unwrap();
        let of_class = |class: &str| {
            let names = records["!instanceof"][class].as_array().into_iter().flatten();
            names.map(|name| &records[name.as_str().unwrap()]).collect_vec()
        };
        let installed = folder.tool(&format!("{} {triple}", folder.0.path().join("operands").display()));
        for record in of_class("Installed") {
            let operands =
                |list: &str| record[list]["args"].as_array().unwrap().iter().map(|arg| arg[0]["def"].to_string());
            let inputs = operands("InOperandList").map(|class| if class.contains("imm") { 'i' } else { 'r' });
            let kinds: String = operands("OutOperandList").map(|_| 'd').chain(inputs).collect();
            let line = format!("{} {kinds}", record["!name"].as_str().unwrap());
            assert!(installed.lines().contains(&line.as_str()), "LLVM has no {line}");
        }
        prove(&folder, &of_class("Pattern").into_iter().flat_map(|each| tablegen_rules(&records, each)).collect_vec());
    }
}

fn nir(value: &Value) -> String {
    let bare = |text: &str| text.trim_start_matches('#').split(['@', '(']).next().unwrap().to_owned();
    match value {
        Value::Array(items) => apply(&bare(items[0].as_str().unwrap()), &items[1..].iter().map(nir).collect_vec()),
        Value::String(name) => variable(&bare(name), name.ends_with("@1")),
        constant => constant.to_string(),
    }
}

#[test]
fn nir_tuples_are_python_and_are_true() {
    let folder = Folder::new();
    folder.write(
        "dump.py",
        "import json, lanefold_algebraic\nprint(json.dumps(lanefold_algebraic.lanefold_optimizations))",
    );
    for (target, files) in [("gfx1100", ""), ("sm_90", QUICK)] {
        folder.lanefold(&format!("export -f nir -t {target} -o . {files}")).expect(0, "rules written");
        let tuples: Vec<[Value; 2]> = serde_json::from_str(&folder.tool("python3 -B dump.py")).unwrap();
        prove(&folder, &tuples.iter().map(|[search, replace]| (nir(search), nir(replace))).collect_vec());
    }
}

/// Reads the RTL of one pattern. `operands` holds each numbered operand's value so far.
fn rtl<'a>(tokens: &mut impl Iterator<Item = &'a str>, operands: &mut Vec<String>) -> Option<String> {
    let token = tokens.next().filter(|&token| token != ")")?;
    if token != "(" {
        return Some(token.to_owned());
    }
    let head = tokens.next()?;
    let (code, mode) = head.split_once(':').unwrap_or((head, ""));
    let args = std::iter::from_fn(|| rtl(tokens, operands)).collect_vec();
    let is_test = Regex::new("^(eq|ne|[lg][te]u?)$").unwrap().is_match(code);
    Some(match code {
        "match_operand" => {
            operands[args[0].parse::<usize>().unwrap()] =
                variable(&format!("x{}", args[0]), ["BI", "DI"].contains(&mode));
            operands[args[0].parse::<usize>().unwrap()].clone()
        }
        "match_dup" => operands[args[0].parse::<usize>().unwrap()].clone(),
        "const_vector" => args[0].clone(),
        _ if is_test => {
            let is_predicate =
                Regex::new(r"^(\?\w+:bool|\((not|and|or|xor) )*(\?\w+:bool|\((eq|ne|[us][lg][te]) )").unwrap();
            let test = if is_predicate.is_match(&args[0]) { args[0].clone() } else { apply(code, &args) };
            if mode == "SI" { format!("(zext {test})") } else { test }
        }
        _ => apply(code, &args),
    })
}

fn gcc_pattern(text: &str) -> (String, String) {
    let (tokens, mut operands) = (Regex::new(r"[()]|[\w:-]+").unwrap(), vec![String::new(); 64]);
    let read = |text: &str, operands: &mut Vec<String>| {
        rtl(&mut tokens.find_iter(text).map(|token| token.as_str()), operands).unwrap()
    };
    let left = read(text.split_once("\n\t").unwrap().1, &mut operands);
    for step in Regex::new(r"\(set \(match_dup (\d+)\) (.*)").unwrap().captures_iter(text) {
        operands[step[1].parse::<usize>().unwrap()] = read(&step[2], &mut operands);
    }
    let arguments = Regex::new(r"operands\[(\d+)\]|gcn_vec_constant \(V64SImode, (-?\d+)").unwrap();
    for call in
        Regex::new(r"emit_insn \(gen_(\w+) \(operands\[(\d+)\](?:, gen_rtx_(\w+))?(.*)").unwrap().captures_iter(text)
    {
        let value = |found: regex::Captures| {
            found
                .get(1)
                .map_or_else(|| found[2].to_owned(), |at| operands[at.as_str().parse::<usize>().unwrap()].clone())
        };
        let operator = call.get(3).map_or(call[1].to_owned(), |test| test.as_str().to_lowercase());
        operands[call[2].parse::<usize>().unwrap()] =
            apply(&operator, &arguments.captures_iter(&call[4]).map(value).collect_vec());
    }
    (left, operands.remove(0))
}

#[test]
fn gcc_splits_are_true() {
    let folder = Folder::new();
    for target in ["gfx900", "sm_90"] {
        folder.lanefold(&format!("export -f gcc-md -t {target} -o .")).expect(0, "rules written");
        prove(
            &folder,
            &folder.read("lanefold.md").split("(define_insn_and_split").skip(1).map(gcc_pattern).collect_vec(),
        );
    }
}
