use super::*;
use crate::kernel::Side;
use crate::llvm::Module;
use crate::target::{Target, ptx};

/// The regions of a function on gfx1100, whose lines are joined by ` / `, each with its reproducer.
fn cut(head: &str, body: &str) -> Vec<(Region, String)> {
    let module = Module::parse(&format!("define {head} {{\n{}\nret void\n}}", body.replace(" / ", "\n"))).unwrap();
    let kernel = module.lift(Target::new("gfx1100", None).unwrap(), Side::Source).remove(0);
    let cutter = Cutter::new(Analysis::new(&kernel));
    let reproducer = |region: &Region| module.reproducer(&module.functions[0], &cutter.analysis, region);
    cutter.regions().into_iter().map(|region| (region.clone(), reproducer(&region))).collect()
}

fn sizes(head: &str, body: &str) -> Vec<usize> {
    cut(head, body).iter().map(|(region, _)| region.shape.size).collect()
}

const HEAD: &str = "void @f(ptr %p, i32 %x, i32 %y)";

#[test]
fn a_region_is_a_function_of_its_own() {
    let body = "%w = zext i32 %x to i64 / %l = load i64, ptr %p / %s = add nuw i64 %w, %l, !dbg !1 / \
                %again = load i64, ptr %p / %c = icmp ult i64 %s, %again / store i1 %c, ptr %p / store i64 %s, ptr %p";
    let expected = "define { i64, i1 } @region(i32 %a0, i64 %a1) {
  %v0 = zext i32 %a0 to i64
  %v1 = add nuw i64 %v0, %a1
  %v2 = icmp ult i64 %v1, %a1
  %r0 = insertvalue { i64, i1 } poison, i64 %v1, 0
  %r1 = insertvalue { i64, i1 } %r0, i1 %v2, 1
  ret { i64, i1 } %r1
}
";
    assert_eq!(cut(HEAD, body)[0].1, expected);
}

#[test]
fn a_load_after_a_store_is_another_input() {
    let body = "%a = load i32, ptr %p / store i32 %x, ptr %p / %b = load i32, ptr %p / \
                %n = xor i32 %a, -1 / %r = and i32 %n, %b / store i32 %r, ptr %p";
    assert!(cut(HEAD, body)[0].1.contains("(i32 %a0, i32 %a1)"));
}

#[test]
fn a_result_that_comes_back_as_an_input_ends_the_region() {
    let body = "%n = xor i32 %x, -1 / %a = and i32 %n, %y / %b = call i32 @g(i32 %a) / \
                %c = or i32 %a, %b / %d = xor i32 %c, %x / store i32 %d, ptr %p";
    assert_eq!(sizes(HEAD, body), [2, 2]);
}

#[test]
fn a_wave_operation_does_not_cross_a_call() {
    let before = "%c = icmp ult i32 %x, %y / %b = call i32 @llvm.amdgcn.ballot.i32(i1 %c)";
    let after = "%n = xor i32 %b, -1 / %r = and i32 %n, %x / store i32 %r, ptr %p";
    assert_eq!(sizes(HEAD, &format!("{before} / store i32 0, ptr %p / {after}")), [4]);
    assert_eq!(sizes(HEAD, &format!("{before} / call void @llvm.amdgcn.kill(i1 false) / {after}")), [2, 2]);

    let hoisted = "%n = xor i32 %x, -1 / %c = icmp ult i32 %n, %y / call void @llvm.amdgcn.kill(i1 %c) / \
                   %b = call i32 @llvm.amdgcn.ballot.i32(i1 %c) / %r = and i32 %b, %x / store i32 %r, ptr %p";
    assert_eq!(sizes(HEAD, hoisted), [2, 2]);
}

#[test]
fn the_context_gives_uniformity_ranges_and_assumptions() {
    let body = "%m = and i32 %x, 255 / %small = icmp ult i32 %y, 9 / call void @llvm.assume(i1 %small) / br label %next / \
                next: / %u = icmp ult i32 %m, %y / %r = select i1 %u, i32 %m, i32 %y / store i32 %r, ptr %p";
    let text = &cut("void @f(ptr %p, i32 inreg %x, i32 %y)", body)[0].1;
    assert!(
        text.contains("(i32 inreg range(i32 0, 256) %a0, i32 %a1)") && text.contains("icmp ult i32 %a1, 9"),
        "{text}"
    );
}

#[test]
fn a_long_run_goes_in_windows() {
    let steps = (0..300).map(|step| format!("%v{} = xor i32 %v{step}, %y", step + 1));
    let body = format!("%v0 = load i32, ptr %p / {} / store i32 %v300, ptr %p", itertools::join(steps, " / "));
    let regions = cut(HEAD, &body);
    assert_eq!((regions.len(), &regions[0].0.shape), (3, &regions[1].0.shape));
}

#[test]
fn whatever_has_code_is_a_member() {
    let body = |divisor: &str| {
        format!("%q = sdiv i32 %x, {divisor} / %n = xor i32 %q, -1 / %r = and i32 %n, %y / store i32 %r, ptr %p")
    };
    assert_eq!([sizes(HEAD, &body("7")), sizes(HEAD, &body("%y"))], [[3], [2]]);
}

#[test]
fn a_carry_chain_is_in_one_region_or_in_none() {
    let sizes = |between: &str| {
        let text = format!(
            ".entry f(.param .b64 p) {{ .reg .b32 %r<9>; .reg .b64 %p; ld.param.b64 %p, [p]; ld.b32 %r0, [%p]; ld.b32 %r1, [%p+4];
             xor.b32 %r2, %r0, %r1; and.b32 %r3, %r2, %r0; add.cc.u32 %r4, %r3, %r1; {between}
             addc.u32 %r5, %r0, %r1; st.b32 [%p], %r4; st.b32 [%p+4], %r5; }}"
        );
        let chip = ptx::Ptx::all().next().unwrap();
        let kernel = ptx::Module::parse(&text, chip).unwrap().lift(chip, Side::Source).remove(0);
        Cutter::new(Analysis::new(&kernel)).regions().iter().map(|region| region.shape.size).collect_vec()
    };
    assert_eq!([sizes(""), sizes("st.b32 [%p], %r4; ld.b32 %r1, [%p+8];")], [[4], [2]]);
}
