//! `opt --emit ir`, `--emit header` and `--assume`, held to the compilers that take their output.

use crate::{Folder, project};

const AMD: &str = "--target=amdgcn-amd-amdhsa -nogpulib -mcpu=";
const NVIDIA: &str = "--target=nvptx64-nvidia-cuda -nogpulib -Xclang -target-feature -Xclang +ptx80 -march=";

const FIELD: &str = "
define i64 @add_mod(i64 %a, i64 %b, i64 %p) {
  %sum = add i64 %a, %b
  %wrapped = icmp ult i64 %sum, %a
  %large = icmp uge i64 %sum, %p
  %over = or i1 %wrapped, %large
  %reduced = sub i64 %sum, %p
  %r = select i1 %over, i64 %reduced, i64 %sum
  ret i64 %r
}
define { i160, i1 } @\"wide.add\"(i160 %x, i160 %y) {
  %r = call { i160, i1 } @llvm.uadd.with.overflow.i160(i160 %x, i160 %y)
  ret { i160, i1 } %r
}
define float @not(float %x, i8 %c) {
  %odd = trunc i8 %c to i1
  %negated = fneg float %x
  %r = select i1 %odd, float %negated, float %x
  ret float %r
}
";

/// Prints what each routine makes of pseudo-random words, many of them all ones or zero.
const DRIVER: &str = r#"
#include "kernels.c"
int printf(const char *, ...);
int main(void) {
  u64 state = 1, x[12], y[12], z[12];
  for (int round = 0; round < 200; round++) {
    for (int i = 0; i < 24; i++) {
      state = state * 6364136223846793005ull + 1442695040888963407ull;
      u64 corners[] = {state, ~0ull, 0, state | ~0u, state << 32, state};
      (i < 12 ? x : y)[i % 12] = corners[(state >> 40) % 6];
      z[i % 12] = 0;
    }
    montgomery_mul((u32 *)z, (u32 *)x, (u32 *)y);
    sum_384(z + 4, y, 2);
    ntt_stage(x, y, 4);
    sha256_rounds((u32 *)(x + 8), (u32 *)y);
    for (int i = 0; i < 12; i++) printf("%llx %llx\n", x[i], z[i]);
  }
}
"#;

fn folder_with_kernels() -> Folder {
    let folder = Folder::new();
    folder.write("kernels.c", std::fs::read(project("benches/kernels/kernels.c")).unwrap());
    folder
}

/// The instructions and registers of a function before and after, from the summary.
fn sizes(summary: &str, function: &str) -> [u32; 4] {
    let row = summary.lines().find(|line| line.starts_with(function)).expect(function);
    let numbers: Vec<u32> = row.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    numbers[3..7].try_into().unwrap()
}

fn check_kernels(chip: &str, flags: &str) {
    let folder = folder_with_kernels();
    folder.tool(&format!("clang-22 {flags}{chip} -O2 -S -emit-llvm kernels.c"));
    let run = folder.lanefold(&format!("opt kernels.ll --target {chip} --emit ir -o new.ll"));
    run.expect(0, "replaced by proven code");
    let all =
        ["montgomery_mul", "complex_mul", "ntt_stage", "sum_384", "sha256_rounds"].map(|name| sizes(&run.stderr, name));
    let [before, after] = [0, 1].map(|side| all.iter().map(|sizes| sizes[side]).sum::<u32>());
    assert!(all.iter().all(|sizes| sizes[1] <= sizes[0]) && 100 * after <= 85 * before, "{}", run.stderr);
    assert!(all[0][1] < all[0][0] && all[1][3] <= all[1][2], "{}", run.stderr);
    if flags == AMD {
        folder.tool(&format!("llc-22 -O3 -mcpu={chip} -verify-machineinstrs -filetype=obj new.ll"));
    }
}

#[test]
fn the_kernels_get_shorter_on_gfx900() {
    check_kernels("gfx900", AMD);
}

#[test]
fn the_kernels_get_shorter_on_gfx1100() {
    check_kernels("gfx1100", AMD);
}

#[test]
fn the_kernels_get_shorter_on_sm_90() {
    check_kernels("sm_90", NVIDIA);
}

#[test]
fn plain_ir_runs_as_the_original_did() {
    let folder = folder_with_kernels();
    folder.write("driver.c", DRIVER);
    folder.tool(
        "clang-22 -O2 -g -fno-strict-aliasing -fno-slp-vectorize -mllvm -inline-threshold=100 -S -emit-llvm driver.c",
    );
    let run = folder.lanefold("opt driver.ll --target gfx1100 --emit ir --form plain --no-tools -o new.ll");
    run.expect(0, "replaced by proven code");
    assert!(!run.stderr.contains("\n0 of"), "{}", run.stderr);
    folder.tool("opt-22 -passes=verify -disable-output new.ll");
    assert_eq!(folder.tool("lli-22 -O0 new.ll"), folder.tool("lli-22 -O0 driver.ll"));
}

#[test]
fn a_module_with_nothing_to_gain_comes_back_unchanged() {
    let module = "; größer\ndefine void @f(ptr %p, i32 %x) {\n\t%a = load i32, ptr %p\n\t%b = xor i32 %a, %x ; mix\n\
                  \t%c = mul i32 %b, %a\n\tstore i32 %c, ptr %p\n\tret void\n}";
    let folder = Folder::new();
    for (module, flags) in
        [(module, "--no-tools"), (&format!("\u{feff}{}", module.replace('\n', "\r\n")), "--llc llc-22")]
    {
        folder.write("f.ll", module);
        let run = folder.lanefold(&format!("opt f.ll --target gfx1100 --emit ir {flags}"));
        assert_eq!(run.expect(0, "0 of 1 regions").stdout, module);
    }
}

#[test]
fn verify_proves_a_rewritten_module() {
    let folder = Folder::new();
    let both = "define i64 @both(i64 %a, i64 %b, i64 %c) {\n%or = or i64 %a, %b\n%and = and i64 %a, %b\n\
                %sum = add i64 %or, %and\n%all = add i64 %sum, %c\nret i64 %all\n}";
    folder.write("field.ll", format!("{FIELD}{both}"));
    for chip in ["gfx942", "gfx1100", "sm_90"] {
        let run =
            folder.lanefold(&format!("opt field.ll --target {chip} --emit ir --form asm --no-tools --function both"));
        folder.write("new.ll", &run.expect(0, " asm \"").stdout);
        folder.lanefold(&format!("verify field.ll new.ll --target {chip}")).expect(0, "proven");
    }
}

#[test]
fn headers_compile() {
    let user = "#include \"field.h\"\n\
        __attribute__((global)) void use(unsigned long long *x, unsigned *w, float *f, bool *carry) {\n\
          x[0] = lanefold::add_mod(x[0], x[1], x[2]);\n\
          lanefold::wide_add(w, w + 5, w, *carry);\n\
          f[0] = lanefold::not_(f[1], w[10]);\n}\n";
    let folder = Folder::new();
    folder.write("field.ll", FIELD).write("use.cu", user);
    folder.lanefold("opt field.ll --target gfx1100 --emit header -o field.h").expect(0, "3 of 3 proven");
    let hip = "clang-22 -x hip --cuda-device-only -nogpuinc -nogpulib --no-gpu-bundle-output -O2 -S use.cu";
    folder.tool(&format!("{hip} --offload-arch=gfx1100 -o use.s"));
    folder.tool("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx1100 -filetype=obj use.s -o use.o");

    folder.lanefold("opt field.ll --target sm_90 --emit header -o field.h").expect(0, "3 of 3 proven");
    let cuda = "clang-22 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-feature=+ptx80 -O2 -S use.cu";
    folder.tool(&format!("{cuda} --cuda-gpu-arch=sm_90 -o use.ptx"));
    folder.tool("ptxas -arch=sm_90 use.ptx");
    folder.tool("nvcc -arch=sm_90 -cubin use.cu");
}

#[test]
fn assumptions_are_used_and_stated() {
    let folder = Folder::new();
    folder.write("field.ll", FIELD);
    let opt = |more: &str| folder.lanefold(&format!("opt field.ll --target gfx900 --function add_mod {more}"));
    let small = "--assume a<0x10000&&b<0x10000 --assume p<0x10000";
    let lines = |more: &str| opt(more).expect(0, "proven").stdout.matches("\tv_").count();
    assert!(lines(small) < lines(""));
    for (emit, stated) in
        [("asm", "; assumed: p<"), ("ir", "; assumed: p<"), ("header", "// assumed: p<"), ("json", "\"p<")]
    {
        assert!(opt(&format!("{small} --emit {emit}")).stdout.contains(stated), "{emit}");
    }
    opt("--assume a<p --assume p<=a").expect(2, "can never hold");
    opt("--assume q<p").expect(2, "no function has parameters of these names");
    opt("--assume a<0x10000000000000000").expect(2, "no number of 64 bits");
}

#[test]
fn ir_for_another_chip_or_wave_size_is_refused() {
    let folder = Folder::new();
    folder.write("f.c", "int f(int a) { return a; }");
    folder.tool(&format!("clang-22 {AMD}gfx1100 -mwavefrontsize64 -O2 -S -emit-llvm f.c"));
    folder.lanefold("opt f.ll --emit ir --target gfx900").expect(2, "pass --target gfx1100");
    folder.lanefold("opt f.ll --emit ir --target gfx1100").expect(2, "pass --wave 64");
    folder.lanefold("opt f.ll --emit ir --target gfx1100 --wave 64").expect(0, "0 of 0 regions");
}
