//! Spoils right headers one place at a time.

use super::read;
use crate::llvm::Module;
use crate::prove::Budget;
use crate::rewrite::{HeaderEntry, write_header};
use crate::{OptimizeOptions, Source, Target};

const WIDE: &str = "define { i160, i1 } @f(i160 %x, i160 %y) {
  %r = call { i160, i1 } @llvm.uadd.with.overflow.i160(i160 %x, i160 %y)
  ret { i160, i1 } %r
}";

/// Each edit is the text to find, and what to put there.
#[track_caller]
fn check(chip: &str, ir: &str, edits: &[(&str, &str)]) {
    let (targets, module) = ([Target::new(chip, None).unwrap()], Module::parse(ir).unwrap());
    let report = |_: &str, entry: &HeaderEntry| _ = entry.as_ref().unwrap();
    let header = write_header(&Source::new("f.ll", ir), &targets, &OptimizeOptions::default(), |_| report).unwrap();
    let prove = |text: &str| read(text, &targets)?.remove(0).prove(&module.functions[0], Budget::default());
    prove(&header.text).unwrap();
    for (old, new) in edits {
        assert!(prove(&header.text.replacen(old, new, 1)).is_err(), "{old} -> {new} in\n{}", header.text);
    }
}

#[test]
fn words_must_go_to_their_places() {
    let late = "r0[0] = in0;\n in9 = a1[4];\n __asm__(";
    let edits = [("= a0[1]", "= a0[2]"), ("r0[1] =", "r0[0] ="), ("bool &r1", "bool r1"), ("__asm__(", late)];
    check("gfx900", WIDE, &edits);
    let ir = "define double @f(double %a, i64 %b) {
      %x = bitcast double %a to i64\n %s = add i64 %x, %b\n %r = bitcast i64 %s to double\n ret double %r\n}";
    let edits = [(">> 32", ">> 31"), ("<< 32", "<< 64"), ("(unsigned long long)out", "out"), ("double a0", "float a0")];
    check("gfx900", ir, &edits);
}

#[test]
fn narrow_values_must_be_trimmed() {
    let ir = "define i8 @f(i8 %a, i8 %b) {\n %r = call i8 @llvm.umin.i8(i8 %a, i8 %b)\n ret i8 %r\n}";
    check("sm_90", ir, &[("a0 & 0xffu", "a0"), ("r0 = (", "r0 = 0x100u | (")]);
}

#[test]
fn guards_and_clobbers_must_be_there() {
    let edits = [("size32", "size64"), ("(__gfx1100__)", "(__gfx1200__)"), ("#error", "// "), ("first.", "first.\\")];
    check("gfx1100", WIDE, &edits);
    check("gfx900", WIDE, &[("\"vcc\"", "\"scc\"")]);
    check("sm_90", WIDE, &[("carry, 0xffffffff", "carry, 0xfffffffe"), ("%%lf_r", "%lf_r")]);
}

#[test]
fn integer_code_must_not_follow_the_denormal_mode() {
    let ir = "define i1 @f(i32 %a) {\n %m = and i32 %a, 2147483647\n %z = icmp eq i32 %m, 0\n ret i1 %z\n}";
    let header = |compare: &str| {
        format!(
            "#pragma once\nnamespace lanefold {{\n#if (defined(__HIP__) && !defined(__HIP_DEVICE_COMPILE__)) || defined(__gfx900__)
            static inline __attribute__((device, always_inline)) bool f(unsigned a) {{
              unsigned x;\n bool r;\n __asm__(\n \"{compare}\\n\\t\"\n \"v_cndmask_b32_e64 %0, 0, 1, vcc\\n\\t\"\n \"s_nop 2\\n\\t\"
              : \"=v\"(x)\n : \"v\"(a), \"v\"(0x60u)\n : \"vcc\"\n );\n r = x;\n return r;
            }}\n#else\n#error \"this header is for gfx900\"\n#endif\n}} // namespace lanefold"
        )
    };
    let (targets, module) = ([Target::new("gfx900", None).unwrap()], Module::parse(ir).unwrap());
    let prove = |text| read(&header(text), &targets).unwrap().remove(0).prove(&module.functions[0], Budget::default());
    prove("v_cmp_class_f32 vcc, %1, %2").unwrap();
    assert!(prove("v_cmp_eq_f32 vcc, 0, %1").unwrap_err().contains("wrong"));
}
