//! `lanefold discover` and `lanefold rules merge`.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use super::{Folder, Run, lanefold, project};

/// Rewrites with and without conditions, a harvest, and peepholes.
const MIXED: &str = r#"
version = 1
target = "gfx900"
peepholes = [
  "s_mov_b64 !mask, ?mask",
  "s_and_b64 !mask, ?mask, exec",
  "v_cndmask_b32 !vgpr, 0, 1, ?mask",
  "v_cmp_ne_u32 !mask, 0, ?vgpr",
]

[[enumerate]]
operators = ["add", "zext", "sum", "neg", "sext"]
variables = ["a", "p:bool"]
constants = [0]
size = 4

[[enumerate]]
operators = ["zext", "ne"]
variables = ["a"]
constants = [0]
size = 4
assume = ["(ule a 1)"]

[harvest]
files = ["lemma.ll"]
"#;

const LEMMA: &str = "
define i32 @f(i32 %a, i32 %b) {
  %either = or i32 %a, %b
  %both = and i32 %a, %b
  %sum = add i32 %either, %both
  %back = sub i32 %sum, %a
  %twice = mul i32 %back, %a
  ret i32 %twice
}";

fn mixed() -> Folder {
    let folder = Folder::new();
    folder.write("w.toml", MIXED).write("lemma.ll", LEMMA);
    folder
}

/// What one undisturbed run of `w.toml` writes.
fn found(folder: &Folder) -> String {
    folder.lanefold("discover w.toml --out whole").expect(0, "whole/w.rules");
    folder.read("whole/w.rules")
}

#[test]
fn finds_carry_ins_round_trips_conditions_and_lemmas_with_no_rule_given() {
    let folder = mixed();
    let rules = found(&folder);
    let round_trip = r#""v_cndmask_b32 v2, 0, 1, s[0:1]; v_cmp_ne_u32 s[6:7], 0, v2""#;
    for expected in [
        "(add ?a (zext ?p:bool)) (sum ?a 0 ?p)",
        "(when (ule ?a 1))",
        "harvested from 1 function: lemma.ll:2",
        &format!(r#"{round_trip} "s_and_b64 s[6:7], s[0:1], exec" (dead scc v2) (saving"#),
        &format!(r#"{round_trip} "s_mov_b64 s[6:7], s[0:1]" (dead v2) (when (inactive-zero s[0:1]))"#),
    ] {
        assert!(rules.contains(expected), "no {expected} in\n{rules}");
    }
    folder.lanefold("rules check whole").expect(0, "rules proven");
    folder.lanefold("opt lemma.ll --target gfx900 --rules whole").expect(0, "1 of 1 proven");
}

#[test]
fn finds_that_a_negated_select_is_a_set() {
    let folder = Folder::new();
    let table = "operators = ['ult', 'zext', 'sext', 'neg']\nvariables = ['a', 'b']\nsize = 5";
    let rules = found(folder.write("w.toml", format!("version = 1\ntarget = 'sm_90'\n[[enumerate]]\n{table}")));
    assert!(rules.contains("setp.lt.u32 select neg.s32 => set.lt.u32"), "{rules}");
    folder.write("set.rules", "(lanefold-rules 1) (rule set (neg (zext (ult a b))) (sext (ult a b)))");
    folder.lanefold("rules derive whole set.rules").expect(0, "1 of 1");
}

#[test]
fn a_killed_run_goes_on_and_gives_the_same_file() {
    let folder = mixed();
    let journal = folder.0.path().join("killed/w.journal");
    let lines = || fs::read_to_string(&journal).map_or(0, |text| text.lines().count());
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanefold"));
    command.args("discover w.toml --out killed -j1".split(' ')).current_dir(&folder.0).stderr(Stdio::null());
    let mut run = command.spawn().unwrap();
    while lines() < 3 {
        assert!(run.try_wait().unwrap().is_none(), "the run ended before it could be killed");
        std::thread::yield_now();
    }
    run.kill().unwrap();
    run.wait().unwrap();
    fs::OpenOptions::new().append(true).open(&journal).unwrap().write_all(b"[123,{\"torn").unwrap();

    folder.lanefold("discover w.toml --out killed").expect(0, "going on from");
    assert_eq!(folder.read("killed/w.rules"), found(&folder));
    assert!(!journal.exists());
}

#[test]
fn merged_shards_give_the_same_file() {
    let folder = mixed();
    for shard in ["1/3", "3/3"] {
        folder.lanefold(&format!("discover w.toml --out shards --shard {shard}")).expect(0, "finished");
    }
    folder.lanefold("rules merge w.toml shards --out merged").expect(2, "shard 2/3 is missing");
    folder.lanefold("discover w.toml --out shards --shard 2/3").expect(0, "finished");
    folder.lanefold("rules merge w.toml shards --out merged").expect(0, "going on from");
    assert_eq!(folder.read("merged/w.rules"), found(&folder));

    folder.write("w.toml", MIXED.replace("size = 4", "size = 3"));
    folder.lanefold("rules merge w.toml shards --out merged").expect(2, "another workload");
    folder.lanefold("discover w.toml --out shards --shard 4/3").expect(2, "K from 1 to N");
}

#[test]
fn what_only_samples_support_is_not_kept() {
    let folder = Folder::new();
    // No sample is likely to hold the one root of 0x9e3779b1 * a = 0x12345679.
    let table = "operators = ['mul', 'eq']\nvariables = ['a']\nconstants = [0x9e3779b1, 0x12345679]\nsize = 5";
    found(folder.write("w.toml", format!("version = 1\n[[enumerate]]\n{table}")));
    folder.lanefold("rules check whole").expect(0, "rules proven");
}

#[test]
fn bad_workloads_get_line_and_cause() {
    let good = fs::read_to_string(project("benches/workloads/bv32.toml")).unwrap();
    for (from, to, message) in [
        ("version = 1", "version = 2", "w.toml:2: this lanefold reads workloads of version 1"),
        ("\"neg\"", "\"negate\"", "w.toml:5: unknown operator `negate`"),
        ("\"neg\"", "\"ballot\"", "w.toml:5: only lanewise operators"),
        ("\"c\"", "\"a\"", "w.toml:6: expected a new variable"),
        ("[0]", "[0x100000000]", "w.toml:7: `4294967296` is neither"),
        ("size = 5", "size = 99", "w.toml:8: `size` must be between"),
        ("size = 5", "sise = 5", "w.toml:8: unknown field `sise`"),
        ("\n\n", "\ntarget = 'gfx900'\npeepholes = ['s_frob !mask']\n", "w.toml:4: "),
        ("\n\n", "\ntarget = 'sm_90'\npeepholes = ['s_nop 0']\n", "w.toml:4: peepholes are for AMD"),
    ] {
        Folder::new().write("w.toml", good.replace(from, to)).lanefold("discover w.toml --out o").expect(2, message);
    }
}

#[test]
fn a_table_over_a_limit_is_refused_before_any_other_work() {
    let workload = r#"version = 1
target = "gfx900"
peepholes = ["s_mov_b64 !mask, ?mask", "s_and_b64 !mask, ?mask, exec"]
[[enumerate]]
operators = ["and", "not", "xor", "add", "sub"]
variables = ["a", "b"]
constants = [0, 1]
size = 12
"#;
    let folder = Folder::new();
    let run = folder.write("w.toml", workload).lanefold("discover w.toml --out o");
    run.expect(2, "w.toml:8: size 11 is over the limit of 100000 distinct operands");
    assert_eq!(folder.read("o/w.journal").lines().count(), 1, "the journal has work in it");
}

#[test]
fn a_harvest_counts_the_instances_of_one_general_rule() {
    let function = |mask: u32| {
        format!(
            "define i32 @f{mask}(i32 %a) {{
  %any = or i32 %a, {mask}
  %both = and i32 %a, {mask}
  %sum = add i32 %any, %both
  ret i32 %sum
}}\n"
        )
    };
    let folder = Folder::new();
    folder.write("a.ll", function(1234) + &function(77)).write("b.ll", function(4321));
    folder.write("w.toml", "version = 1\ntarget = 'gfx900'\n[harvest]\nfiles = ['.']");
    folder.lanefold("discover w.toml --out whole").expect(0, "0 refuted, 0 unknown, 2 follow from others, 1 kept");
    let rules = folder.read("whole/w.rules");
    for expected in ["?k:const", "(seen 3)", "harvested from 3 functions: a.ll:1 a.ll:7 b.ll:1"] {
        assert!(rules.contains(expected), "no {expected} in\n{rules}");
    }
    folder.write("b.ll", "define i32 @f(");
    folder.lanefold("discover w.toml --out whole").expect(2, "b.ll:1: ");
}

#[test]
fn the_general_rule_is_kept_and_not_its_instances() {
    let folder = Folder::new();
    let rules = found(folder.write("w.toml", fs::read(project("benches/workloads/bool.toml")).unwrap()));
    for general in ["(xor ?p:bool false) ?p ", "(and ?p:bool ?p) ?p "] {
        assert!(rules.contains(general), "no {general} in\n{rules}");
    }
    for instance in ["(xor false (", "(xor true (", "(and ?p:bool (and ?p "] {
        assert!(!rules.contains(instance), "{instance} in\n{rules}");
    }
}

#[test]
fn shifts_commute_and_a_spent_budget_is_reported() {
    let workload = |operators| format!("[[enumerate]]\noperators = {operators}\nvariables = ['a', 'b', 'c']\nsize = 5");
    let folder = Folder::new();
    let rules = found(folder.write("w.toml", format!("version = 1\n{}", workload("['shl']"))));
    assert!(rules.contains("(shl (shl ?a ?b) ?c) (shl (shl ?a ?c) ?b)"), "{rules}");

    folder.write("w.toml", format!("version = 1\nwork = 1\n{}", workload("['shl', 'mul']")));
    let run = folder.lanefold("discover w.toml --out whole");
    run.expect(0, "ran out of budget").expect(0, "(rule unknown (mul ?a (shl ?b ?c)) ");
}

#[test]
fn shards_of_identities_give_the_same_file() {
    let folder = Folder::new();
    let whole = found(folder.write("w.toml", fs::read(project("benches/workloads/bool.toml")).unwrap()));
    for shard in ["1/2", "2/2"] {
        folder.lanefold(&format!("discover w.toml --out shards --shard {shard}")).expect(0, "finished");
    }
    folder.lanefold("rules merge w.toml shards --out merged").expect(0, "going on from");
    assert_eq!(folder.read("merged/w.rules"), whole);
}

/// Rules such as these flood an e-graph: each makes room for the next.
#[test]
fn more_true_rules_never_give_longer_code() {
    let table = "operators = ['umin', 'usub-sat', 'uadd-sat', 'add', 'sub', 'not', 'ult', 'select']
        variables = ['a', 'b']\nconstants = [0, 1, -1]\nsize = 5";
    let folder = Folder::new();
    found(
        folder.write("w.toml", format!("version = 1\ntarget = 'gfx1100'\ngiven = 'written'\n[[enumerate]]\n{table}")),
    );
    let identities = project("rewrites/discovered/identities/bv32.rules");
    fs::copy(identities, folder.0.path().join("whole/identities.rules")).unwrap();
    for flags in ["", "--rules whole"] {
        let mut command = lanefold(&format!("opt --target gfx1100 {flags} -e"));
        command.arg("(add (lshr a 4) (zext (ne (and a 15) 0)))").current_dir(&folder.0);
        Run::of(&mut command).expect(0, " 3 instructions in all");
    }
}

#[test]
fn the_table_shortens_what_the_search_leaves() {
    let module = "define void @f(ptr addrspace(1) %out, i32 %a, i32 %b, i32 %c, i32 %d) {
  %both = and i32 %a, %b
  %some = and i32 %both, 32768
  %none = icmp eq i32 %some, 0
  %picked = select i1 %none, i32 %c, i32 %d
  store i32 %picked, ptr addrspace(1) %out
  ret void
}";
    let folder = Folder::new();
    folder.write("f.ll", module).lanefold("opt f.ll --target gfx1100 --emit ir").expect(0, "5 -> 4 instructions");
    folder.lanefold("opt f.ll --target gfx1100 --emit ir --no-discovered").expect(0, "the file is unchanged");
}
