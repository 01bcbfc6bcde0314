//! Users' files as they come.

use serde_json::Value;

use crate::{Folder, project};

const CARRY: &str = "define i32 @f(i32 %a, i32 %b) {
  %s = add i32 %a, %b
  %c = icmp ult i32 %s, %a
  %z = zext i1 %c to i32
  %r = add i32 %a, %z
  ret i32 %r
}
";

/// Two instructions that one `v_add3_u32` could do, with a label between them for `{target}`.
const LOOP: &str = ".type f,@function
f:
top:
  v_add_u32 v0, v0, v1
middle:
  v_add_u32 v0, v0, v2
  s_cbranch_scc0 {target}
  s_setpc_b64 s[30:31]
";

fn scan(folder: &Folder, arguments: &str, status: i32) -> Value {
    serde_json::from_str(&folder.lanefold(&format!("scan --json {arguments}")).expect(status, "findings").stdout)
        .unwrap()
}

#[test]
fn bitcode_code_objects_and_listings_are_read() {
    let folder = Folder::new();
    folder.write("f.ll", CARRY).tool("llvm-as-22 f.ll");
    folder.tool("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -filetype=obj f.ll");
    folder.write("f.txt", folder.tool("llvm-objdump-22 -d f.o").replace('\n', "\r\n"));
    for files in ["f.bc f.o", "f.ll f.txt"] {
        folder.lanefold(&format!("verify {files} -t gfx1100")).expect(0, "f: proven");
    }
    folder.lanefold("opt f.bc -t gfx1100").expect(0, "v_add_co");
    folder.write("g.ll", CARRY.replace("ult", "ugt")).lanefold("verify g.ll f.o -t gfx1100").expect(1, "refuted");
    folder.lanefold("scan f.o -t gfx1030").expect(2, "pass --target gfx1100");
    folder
        .write("cut.bc", b"BC\xc0\xde\x35\x14\0\0\x05\0\0\0\x62\x0c\x30\x24")
        .lanefold("opt cut.bc -t gfx900")
        .expect(2, "cut.bc: llvm-dis");
}

#[test]
fn no_region_of_a_listing_runs_over_a_branch_target() {
    let folder = Folder::new();
    for (target, saving) in [("top", 1), ("middle", 0)] {
        folder.write("f.s", LOOP.replace("{target}", target).replace("top", ".Ltop").replace("middle", ".Lmiddle"));
        folder.tool("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx900 -filetype=obj f.s -o f.o");
        folder.write("f.txt", folder.tool("llvm-objdump-22 -d --symbolize-operands f.o"));
        for file in ["f.o", "f.txt"] {
            assert_eq!(scan(&folder, &format!("{file} -t gfx900"), 0)["saving"], saving, "{file} {target}");
        }
    }
}

#[test]
fn an_offload_bundle_gives_the_targets_part() {
    let folder = Folder::new();
    let source = r#"struct dim3 { unsigned x, y, z; };
        extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
        extern "C" __attribute__((device, noinline, used)) unsigned f(unsigned a, unsigned b) { return a + (a + b < a); }
        __attribute__((global)) void k(unsigned *p) { *p = f(p[1], p[2]); }"#;
    folder.write("f.hip", source).write("f.ll", CARRY);
    let clang = "clang-22 -nogpuinc -nogpulib -O2 --offload-arch=gfx900:xnack- --offload-arch=gfx1100 f.hip -o bundle";
    for flags in
        ["-c", "-c -fgpu-rdc", "-c --cuda-device-only --offload-compress", "-S --cuda-device-only --gpu-bundle-output"]
    {
        folder.tool(&format!("{clang} {flags}"));
        for chip in ["gfx900", "gfx1100"] {
            assert!(scan(&folder, &format!("bundle -t {chip}"), 0)["regions"].as_u64() > Some(0), "{flags}");
        }
        folder.lanefold("scan bundle -t gfx942").expect(2, "holds code for gfx1100, gfx900, and none for gfx942");
        if flags == "-c" {
            folder.lanefold("verify f.ll bundle -t gfx1100").expect(0, "f: proven");
            folder.lanefold("scan bundle -t gfx1100 --wave 64").expect(2, "pass --wave 32");
        }
    }
}

#[test]
fn a_statement_may_run_over_several_lines() {
    let folder = Folder::new();
    let pause = "define void @pause() {\n  call void asm sideeffect\n  \"s_nop 1\n  s_nop 2\", \"\"()\n  ret void\n}\n";
    folder.write("f.ll", CARRY.replace(' ', "\n") + pause).write("plain.ll", CARRY);
    folder.tool("llc-22 -mtriple=amdgcn -mcpu=gfx900 f.ll");
    folder.lanefold("verify f.ll f.s -t gfx900 --function f").expect(0, "f: proven");
    folder.lanefold("verify plain.ll f.ll -t gfx900").expect(0, "f: proven");
}

#[test]
fn tritons_ir_is_scanned() {
    let folder = Folder::new();
    folder.write("f.ll", std::fs::read(project("tests/cli/cases/triton.ll")).unwrap());
    assert_eq!(scan(&folder, "f.ll -t sm_90", 0)["unknown"], Value::Array(Vec::new()));
}

#[test]
fn one_bad_file_does_not_end_a_scan() {
    let folder = Folder::new();
    folder.write("good.s", LOOP.replace("middle:", "").replace("{target}", "top"));
    folder.write("cut.ll", &CARRY[..60]).write("empty.s", "");
    let files = "cut.ll missing.ll good.s empty.s -t gfx900";
    let found = scan(&folder, files, 2);
    assert_eq!((&found["files"], &found["saving"]), (&serde_json::json!(["good.s"]), &1.into()));
    let run = folder.lanefold(&format!("scan {files}"));
    run.expect(2, "error: cut.ll:1").expect(2, "error: missing.ll").expect(2, "error: empty.s");
}
