//! `opt --emit header`, held to the compilers that include the header.

use crate::{Folder, Run};

const HIP: &str = "clang-22 -x hip -nogpuinc -nogpulib -S use.cu -o -";

const ADD: &str = "define i128 @f(i128 %a, i128 %b) {\n  %r = add i128 %a, %b\n  ret i128 %r\n}";
const USE_ADD: &str = "unsigned __int128 *p) { p[0] = lanefold::f(p[1], p[2]); }";

/// A folder with `f.h` made from `ir`, and a kernel in `use.cu` that goes on from its parameters with `kernel`.
fn project(ir: &str, flags: &str, kernel: &str) -> Folder {
    let folder = Folder::new();
    folder.write("f.ll", ir).write("use.cu", format!("#include \"f.h\"\n__attribute__((global)) void k({kernel}"));
    folder.lanefold(&format!("opt f.ll --emit header -o f.h {flags}")).expect(0, "proven");
    folder
}

fn hip(folder: &Folder, flags: &str) -> Run {
    folder.run(&format!("{HIP} --cuda-device-only {flags}"))
}

#[test]
fn a_header_builds_only_for_its_wave_size() {
    for (lanes, right, wrong) in [(32, "", "-mwavefrontsize64"), (64, "-mwavefrontsize64", "")] {
        let ir = format!(
            "define i{lanes} @f(i32 %a) {{\n  %m = call i{lanes} @llvm.amdgcn.ballot.i{lanes}(i1 true)
              %r = call i{lanes} @llvm.ctpop.i{lanes}(i{lanes} %m)\n  ret i{lanes} %r\n}}"
        );
        let folder = project(&ir, &format!("-t gfx1100 --wave {lanes}"), "long *p) { *p = lanefold::f(*p); }");
        assert!(folder.read("f.h").contains("__asm__ __volatile__("));
        for level in ["-O0", "-O2"] {
            hip(&folder, &format!("--offload-arch=gfx1100 {level} {right}")).expect(0, "s_endpgm");
            hip(&folder, &format!("--offload-arch=gfx1100 {level} {wrong}")).expect(1, "wavefrontsize");
        }
    }
}

#[test]
fn a_hip_header_holds_several_chips() {
    let folder = project(ADD, "-t gfx1100,gfx900", USE_ADD);
    hip(&folder, "-O2 --offload-arch=gfx900").expect(0, "v_addc_co_u32");
    hip(&folder, "-O2 --offload-arch=gfx1100").expect(0, "v_add_co_ci_u32");
    hip(&folder, "-O2 --offload-arch=gfx1030").expect(1, "this header is for gfx1100, gfx900");
    let launch = "int hipLaunchKernel(const void *, struct dim3, struct dim3, void **, unsigned long, void *);";
    folder.write("host.h", format!("struct dim3 {{ unsigned x, y, z; }};\nextern \"C\" {launch}"));
    folder.tool(&format!("{HIP} --cuda-host-only -Wall -Werror -include host.h"));
    folder.lanefold("opt f.ll --emit header -t gfx900,sm_90").expect(2, "only a HIP header");
    folder.lanefold("opt f.ll -t gfx900,gfx1100").expect(2, "give one --target");
}

#[test]
fn integer_code_does_not_follow_the_denormal_mode() {
    let ir = "define i32 @f(i32 %a, i32 %b, i32 %c) {\n  %m = and i32 %a, 2147483647\n  %z = icmp eq i32 %m, 0
      %r = select i1 %z, i32 %b, i32 %c\n  ret i32 %r\n}";
    let header = project(ir, "-t gfx1100", "").read("f.h");
    assert!(!header.replace("class_f32", "").contains("_f32"), "{header}");
}

/// The instructions that nvcc makes of `use.cu`.
fn sass(folder: &Folder, architecture: &str) -> Vec<String> {
    folder.tool(&format!("nvcc -arch={architecture} -cubin use.cu"));
    let listing = folder.tool("nvdisasm -c use.cubin");
    listing.lines().filter_map(|line| Some(line.split_once("*/")?.1.trim().to_owned())).collect()
}

#[test]
fn a_cuda_header_builds_for_older_architectures_and_keeps_the_carry_for_free() {
    let folder = project(ADD, "-t sm_90", USE_ADD);
    let (header, kept) = (folder.read("f.h"), sass(&folder, "sm_75"));
    folder.write("f.h", header.lines().filter(|line| !line.contains("lf_carry")).collect::<Vec<_>>().join("\n"));
    assert!(header.contains("lf_carry"));
    assert_eq!(kept, sass(&folder, "sm_75"));
}

#[test]
fn a_call_may_stand_inside_a_users_carry_chain() {
    let kernel = r#"unsigned *p, unsigned __int128 *q) {
        unsigned low, high;
        asm volatile("add.cc.u32 %0, 0xffffffff, 2;" : "=r"(low));
        unsigned middle = lanefold::f(low, 0x5550) >> 96;
        asm volatile("addc.u32 %0, %1, 0x7770;" : "=r"(high) : "r"(middle));
        *p = high;
    }"#;
    let folder = project(ADD, "-t sm_90", kernel);
    folder.tool("nvcc -arch=sm_90 -ptx use.cu");
    let wanted = folder.read("use.ptx");
    let (start, end) = (wanted.find("add.cc").unwrap(), wanted.find("0x7770").unwrap());
    let chain = &wanted[start..end];
    assert!(chain.find("addc.u32 %lf_carry") < chain.find("add.cc.u32 %lf_r"), "{chain}");
    assert!(chain.rfind("add.cc.u32 %lf_carry") > chain.rfind(".cc.u32 %lf_r"), "{chain}");
}

#[test]
fn keywords_and_colliding_names_compile() {
    let names = ["thread_local", "static_cast", "wchar_t", "char16_t", "linux", "__asm__", "a.b", "a b", "a_b", "1"];
    let ir = names.map(|name| format!("define i32 @\"{name}\"(i32 %a) {{\n  ret i32 %a\n}}\n")).concat();
    let kernel = "unsigned *p) { *p = lanefold::thread_local_(lanefold::a_b(lanefold::a_b__(*p))); }";
    hip(&project(&ir, "-t gfx900", kernel), "--offload-arch=gfx900").expect(0, "s_endpgm");
    let folder = project(&ir, "-t sm_90", kernel);
    folder.tool("nvcc -arch=sm_90 -ptx use.cu");
    folder.lanefold("opt f.ll -t sm_90 -o f.ptx").expect(0, "proven");
    folder.tool("ptxas -c -arch=sm_90 f.ptx");
    folder.lanefold("verify f.ll f.ptx -t sm_90").expect(0, "proven");
}
