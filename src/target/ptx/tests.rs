use super::*;
use crate::{Outcome, Source, Target, VerifyOptions, verify};

const SM_90: Ptx = ARCHITECTURES[6];

fn function(body: &str) -> String {
    format!(".func (.reg .b32 out) f(.reg .b32 a, .reg .b32 b) {{\n.reg .b32 t; .reg .pred p, q;\n{body}\n}}")
}

fn compare(source: &str, candidate: &str) -> (Outcome, String) {
    let [source, candidate] = [source, candidate].map(|text| Source::new("f.ptx", text));
    let report = verify(&source, &candidate, Target::new("sm_90", None).unwrap(), &VerifyOptions::default()).unwrap();
    (report.findings()[0].outcome(), report.findings()[0].to_string())
}

fn outcome(source: &str, candidate: &str) -> Outcome {
    compare(&function(source), &function(candidate)).0
}

/// The instructions that ptxas does not fold, each against a spelling in those that it does.
#[test]
fn meanings_agree_with_other_spellings() {
    let pairs = [
        ("lop3.b32 out, a, b, 0xff00, 0xe4;", "and.b32 t, a, 0xff00; and.b32 b, b, ~0xff00; or.b32 out, t, b;"),
        ("prmt.b32 out, a, b, 0x5432;", "shf.r.wrap.b32 out, a, b, 16;"),
        ("prmt.b32 out, a, b, 0xddd5;", "bfe.s32 out, b, 8, 8;"),
        ("copysign.f32 out, a, b;", "shr.u32 t, a, 31; bfi.b32 out, t, b, 31, 1;"),
        ("bmsk.wrap.b32 out, a, b;", "and.b32 a, a, 31; and.b32 b, b, 31; bfi.b32 out, -1, 0, a, b;"),
        ("szext.clamp.s32 out, a, b;", "min.u32 b, b, 32; bfe.s32 out, a, 0, b;"),
        ("sad.s32 out, a, b, 7;", "max.s32 t, a, b; min.s32 b, a, b; sub.s32 t, t, b; add.s32 out, t, 7;"),
        ("min.relu.s32 out, a, b;", "min.s32 t, a, b; max.s32 out, t, 0;"),
        (
            "add.u16x2 out, a, b;",
            "add.u32 t, a, b; and.b32 a, a, 0xffff0000; add.u32 a, a, b; bfi.b32 out, t, a, 0, 16;",
        ),
        ("testp.normal.f32 p, 0f00000000; selp.b32 out, a, b, p;", "mov.b32 out, a;"),
    ];
    for (first, second) in pairs {
        assert_eq!(outcome(first, second), Outcome::Proven, "{first}");
    }
}

#[test]
fn a_false_guard_keeps_registers_and_the_carry() {
    let guarded = "setp.ne.u32 p, b, 0; add.cc.u32 t, a, a; @!p add.cc.u32 t, 0, 0; addc.u32 out, t, 0;";
    assert_eq!(
        outcome("shf.l.wrap.b32 t, a, a, 1; setp.ne.u32 p, b, 0; selp.b32 out, t, 0, p;", guarded),
        Outcome::Proven
    );
    assert_eq!(outcome("mov.b32 out, a;", "setp.ne.u32 p, b, 0; @p mov.b32 out, a;"), Outcome::Refuted);
}

#[test]
fn the_carry_is_unknown_on_entry_and_between_kinds() {
    assert_eq!(outcome("add.u32 out, a, b;", "addc.u32 out, a, b;"), Outcome::Refuted);
    assert_eq!(outcome("shr.s32 out, a, 31;", "add.cc.u32 t, a, a; subc.u32 out, 0, 0;"), Outcome::Unknown);
}

#[test]
fn inner_registers_hide_outer_ones() {
    let nested = "mov.b32 t, a; { .reg .b32 t; mov.b32 t, b; { add.u32 b, t, 0; } } sub.u32 out, t, b;";
    assert_eq!(outcome("sub.u32 out, a, b;", nested), Outcome::Proven);
}

#[test]
fn votes_see_other_lanes() {
    let test = "setp.ne.u32 p, a, 0;";
    let any = format!("{test} vote.sync.any.pred q, p, -1; selp.b32 out, 1, 0, q;");
    assert_eq!(outcome(&any, &format!("{test} vote.sync.ballot.b32 t, p, -1; min.u32 out, t, 1;")), Outcome::Proven);
    assert_eq!(outcome(&any, &format!("{test} vote.sync.all.pred q, !p, -1; selp.b32 out, 0, 1, q;")), Outcome::Proven);
    assert_eq!(outcome(&any, &format!("{test} selp.b32 out, 1, 0, p;")), Outcome::Refuted);
    assert_eq!(outcome(&any, &format!("{test} vote.sync.any.pred q, p, 1; selp.b32 out, 1, 0, q;")), Outcome::Refuted);
}

#[test]
fn what_is_not_modelled_is_named_with_its_line() {
    for (body, cause) in [
        ("L: @p bra L;", "3: it was not shown that this loop ends"),
        ("\nadd.f32 out, a, b;", "no float operation like that of line 4"),
        ("\npmevent 1;", "4: `pmevent` is not modelled"),
        ("@p ret;", "3: it was not shown that result is right"),
        ("setp.eq.u32 p|p, a, b;", "3: writing one register twice"),
        ("mov.u32 out, %lost;", "3: `%lost` is not modelled"),
        (".loc 1 2 3 trap;", "3: `trap` is not modelled"),
    ] {
        let (outcome, text) = compare(&function("mov.b32 out, a;"), &function(body));
        assert!(outcome == Outcome::Unknown && text.contains(cause), "{text}");
    }
    assert_eq!(outcome("mov.b32 out, a;", "mov.u32 out, %tid.x;"), Outcome::Refuted);
}

#[test]
fn reads_gcc_and_debug_builds() {
    let text = r#"// Größe
        .version 6.0 .target sm_30, debug .address_size 64
        .file 1 "a;b.c", 0, 0
        .extern .func (.param.u32 %out) other (.param.u64 %in);
        .visible .global .align 4 .u32 table[2] = {1, 2};
        .visible .func (.param.u32 %value_out) f (.param.u32 %in_ar0, .param.u32 %in_ar1) {
            .reg.u32 %value; .reg.f32 %r<3>; .local .align 8 .b8 %frame[16];
            ld.param.f32 %r1,[%in_ar0]; /* one;
            two */ ld.param.f32 %r2,[%in_ar1 + 0];
        $L__tmp0:
            .loc 1 7 3, function_name $L__info_string0+4, inlined_at 1 9 1
            set.u32.ltu.f32 %value,%r1,%r2;
            st.param.u32 [%value_out],%value;
            ret;
        }
        .entry k(.param .u64 .ptr .global .align 16 k_param_0) .maxntid 256, 1, 1 {
            { .param .b64 in; .param .b32 out; st.param.b64 [in+0], 0; call.uni (out), other, (in); }
            ld.global.L1::evict_last.u32 %r1, [table+4];
        }
        .section .debug_str { $L__info_string0: .b8 102, 0 }"#;
    let module = Module::parse(text, SM_90).unwrap();
    let spans = module.functions[1].statements.iter().map(|statement| (statement.line, &text[statement.span.clone()]));
    assert_eq!(spans.collect::<Vec<_>>()[1], (17, "call.uni (out), other, (in);"));
    assert_eq!(compare(&function("set.ltu.u32.f32 out, a, b;"), text).0, Outcome::Proven);
}

#[test]
fn a_header_limits_the_instructions() {
    let old = format!(".version 7.0 .target sm_80 {}", function("bmsk.wrap.b32 out, a, b;"));
    assert_eq!(compare(&function("mov.b32 out, a;"), &old).0, Outcome::Invalid);
    assert!(Instruction::parse_one("min.relu.s32 a, b, c", ARCHITECTURES[0]).unwrap_err().contains("needs sm_90"));
}

#[test]
fn bad_text_gets_its_line_and_cause() {
    for (text, message) in [
        (function("add.u32 t, a, b\nret;"), "line 3: a `,` or `;` is missing"),
        (function("/* open"), "line 3: this comment is never closed"),
        (function(&"{".repeat(100_000)), "line 3: braces are nested over the limit"),
        (function(".reg .b32 t;"), "line 3: `t` is declared twice"),
        (".func f(.param .b8 a[4000000000][9]) {}".into(), "line 1: `a` is over the limit"),
        ("\n.target sm_100a".into(), "line 2: this file is for sm_100a, not sm_90"),
        (".func f() {".into(), "line 1: expected an instruction or `}`, found the end"),
    ] {
        let error = Module::parse(&text, SM_90).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn damaged_text_never_panics() {
    let reference = include_str!("../../../benches/corpus/reference/sm_90.ptx");
    let functions: Vec<&str> = reference.split(".visible").skip(1).collect();
    let (mut random, mut executed) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..4000 {
        let mut text = random.choice(&functions).unwrap().to_string();
        let (at, length) = (random.usize(..text.len() - 4), random.usize(..4));
        let insert = random.choice(["", "_", "!", "{", "|", "8", "64", ".v2", "-", "[", "é", "@p0 ", "0f", ","]);
        text.replace_range(at..at + length, insert.unwrap());
        for function in Module::parse(&text, SM_90).iter().flat_map(|module| &module.functions) {
            executed +=
                usize::from(execute(&mut crate::term::Terms::new(32), function, crate::term::Role::Input).is_ok());
        }
    }
    assert!(executed > 100, "{executed}");
}

#[test]
fn names_are_respelled_as_llc_does() {
    assert_eq!(["f$1", "a.b", "é", "1st"].map(symbol), ["f$1", "a_$_b", "_$__$_", "_$_1st"]);
}
