//! `lanefold rules check`, `list` and `derive`.

use super::{Folder, Run, lanefold};

fn check(rules: &str) -> Run {
    Folder::new().write("my.rules", format!("(lanefold-rules 1)\n{rules}")).lanefold("rules check my.rules")
}

#[test]
fn every_shipped_rule_is_proven() {
    Run::of(&mut lanefold("rules check")).expect(0, "rules proven");
    Run::of(&mut lanefold(
        "rules check rewrites/discovered/identities rewrites/discovered/table rewrites/discovered/kernels",
    ))
    .expect(0, "rules proven");
}

#[test]
fn false_rules_get_counterexamples() {
    let round_trip = r#"gfx900 "v_cndmask_b32 v2, 0, 1, s[0:1]; v_cmp_ne_u32 vcc, 0, v2" "s_mov_b64 vcc, s[0:1]""#;
    for (rule, shown) in [
        ("(rule wrong (ult (add ?a 1) ?a) false)", "?a"),
        (r#"(gcn wrong "v_sub_u32 ?d, ?a, ?b" (vgpr ?d (sub ?b ?a)))"#, "v_sub_"),
        (r#"(gcn wrong "s_not_b$wave ?d, ?p" (clean-mask ?d (not ?p)))"#, "exec"),
        (r#"(ptx wrong "shr.u32 ?d, ?a, ?b" (register ?d (ashr ?a ?b)))"#, "shr.u32"),
        (&format!("(peephole wrong {round_trip} (dead v2))"), "vcc"),
        (&format!("(peephole wrong {round_trip} (when (inactive-zero s[0:1])))"), "v2"),
        (r#"(peephole wrong gfx900 "s_mov_b64 exec, 0" "" (dead exec))"#, "exec"),
    ] {
        check(rule).expect(1, "my.rules:2: rule `wrong`: refuted").expect(1, shown);
    }
    check(&format!("(peephole right {round_trip} (dead v2) (when (inactive-zero s[0:1])))")).expect(0, "1 of 1");
}

#[test]
fn what_cannot_apply_or_run_is_unknown() {
    check("(rule never (not ?a) ?a (when (ult ?a 0)))").expect(3, "can never hold");
    check(r#"(peephole ends gfx900 "s_endpgm; s_mov_b32 s0, 0" "")"#).expect(3, "plain instructions only");
}

#[test]
fn malformed_files_get_line_and_cause() {
    for (rule, message) in [
        ("(rule r (add ?a ?b)", "this `(` is never closed"),
        ("(rule r (ad ?a ?b) ?a)", "unknown operator `ad`"),
        ("(rule r (not ?a) ?b)", "`?b` does not occur on the left side"),
        ("(rule r (not ?a) (eq ?a 0))", "expected a word but found a Boolean"),
        ("(rule r (not ?a) ?a (saving gfx9000 1))", "unknown target `gfx9000`"),
        ("(rule r (not ?a) ?a (saving gfx900 much))", "a saving is a count"),
        (r#"(gcn g "v_not_b32 ?d, ?x" (vgpr ?d (not ?a)))"#, "`?x` is neither a result nor a variable"),
        (r#"(peephole p sm_90 "a" "b")"#, "a peephole is for an AMD target"),
        (r#"(peephole p gfx900 "s_nop 0" "" (dead r7))"#, "`r7` is no register"),
        (r#"(peephole p gfx900 "s_nop 0" "" (when (uniform s0)))"#, "expected exec-not-zero"),
    ] {
        check(rule).expect(2, &format!("my.rules:2: {message}"));
    }
}

#[test]
fn the_list_shows_savings_and_origins() {
    let run = Run::of(&mut lanefold("rules list"));
    run.expect(0, "add-zero\t-\trewrites/algebra/carry.rules:")
        .expect(0, "\t1 on sm_90\trewrites/discovered/ptx.rules:");
    let discovered: Vec<&str> = run.stdout.lines().filter(|line| line.contains("rewrites/discovered/")).collect();
    assert!(discovered.len() >= 150 && discovered.iter().filter(|line| line.contains("(when ")).count() >= 30);
    assert!(discovered.iter().all(|line| line.split('\t').nth(1).is_some_and(|saving| saving.contains(" on "))));
}

#[test]
fn the_list_can_keep_to_what_llc_misses() {
    let rules = "(lanefold-rules 1)
        (rule missed (ult ?a (neg ?a)) (slt 0 ?a))
        (rule known (xor ?a (xor ?a ?b)) ?b)";
    let run = Folder::new().write("my.rules", rules).lanefold("rules list my.rules --target gfx900 --llc llc-22");
    run.expect(0, "(rule missed").expect(0, "1 of the 2 rules");
}

#[test]
fn derive_says_which_rules_follow() {
    let premises = "(lanefold-rules 1)
        (rule cancel (xor (xor ?a ?b) ?b) ?a)
        (rule positive (ashr ?a ?n) (lshr ?a ?n) (when (sge ?a 0)))
        (rule constant (sub ?a ?k:const) (add ?a (neg ?k)))";
    let goals = "(lanefold-rules 1)
        (rule twice (xor ?c (xor (xor ?b (xor ?a ?b)) ?c)) ?a)
        (rule small (ashr ?a ?n) (lshr ?a ?n) (when (ult ?a 256)))
        (rule any (ashr ?a ?n) (lshr ?a ?n))";
    let folder = Folder::new();
    let run = folder.write("a.rules", premises).write("b.rules", goals).lanefold("rules derive a.rules b.rules");
    run.expect(3, "follows\t(rule twice").expect(3, "follows\t(rule small").expect(3, "not derived\t(rule any");
    folder.lanefold("rules derive a.rules a.rules").expect(0, "3 of 3");
}

#[test]
fn the_list_tries_a_general_rule_on_its_example_and_ranks_by_all_places() {
    let rules = r#"(lanefold-rules 1)
        (rule rare (ult ?a (neg ?a)) (slt 0 ?a))
        (rule common (eq (xor ?a ?k:const) ?a) (eq ?k 0) (seen 9) (example "(eq ?a (xor ?a ?b))"))"#;
    let run = Folder::new().write("my.rules", rules).lanefold("rules list my.rules --target gfx900 --llc llc-22");
    let first = run.expect(0, "2 of the 2 rules").stdout.lines().nth(1).unwrap();
    assert!(first.contains("(rule common") && first.ends_with("\t9"), "{first}");
}

#[test]
fn opt_checks_a_rule_once_and_refuses_a_false_one() {
    let folder = Folder::new();
    let opt = |rule: &str| {
        folder.write("my.rules", format!("(lanefold-rules 1) (rule mine {rule})"));
        let mut command = lanefold("opt --target gfx900 --rules my.rules -e");
        command.arg("(not a)").current_dir(&folder.0).env("LANEFOLD_LOG", "lanefold::optimize::more_rules=debug");
        Run::of(command.env("LANEFOLD_CACHE", folder.0.path().join("cache")))
    };
    opt("(sub (or ?a ?b) ?a) (and ?b (not ?a))").expect(0, "checked=1");
    opt("(sub (or ?a ?b) ?a) (and ?b (not ?a))").expect(0, "checked=0");
    for _ in 0..2 {
        opt("(sub (or ?a ?b) ?a) (and ?b ?a)").expect(2, "my.rules:1: rule `mine` is false");
    }
}
