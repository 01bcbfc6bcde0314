//! `lanefold verify` on what compilers really print.

use std::fs;

use crate::{Folder, project};

fn folder_with(path: &str, name: &str) -> Folder {
    let folder = Folder::new();
    folder.write(name, fs::read(project(path)).unwrap());
    folder
}

#[test]
fn clangs_assembly_matches_its_ir() {
    let folder = folder_with("verify/cases/ir/routines.c", "routines.c");
    let targets = [
        ("gfx900", "--target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -g"),
        ("gfx1100", "--target=amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -fno-discard-value-names"),
        ("sm_90", "--target=nvptx64-nvidia-cuda -march=sm_90 --cuda-feature=+ptx80 -g"),
    ];
    for (target, flags) in targets {
        folder.tool(&format!("clang-22 {flags} -O2 -S routines.c -emit-llvm -o routines.ll"));
        folder.tool(&format!("clang-22 {flags} -O2 -S routines.c -o routines.s"));
        let run = folder.lanefold(&format!("verify routines.ll routines.s --target {target}"));
        // The loop of `count_carries` is over the budget in PTX.
        let (status, summary) = if target == "sm_90" { (3, "4 proven, 1 unknown") } else { (0, "5 proven") };
        run.expect(status, summary).expect(status, "compare: proven");
    }
}

#[test]
fn rustcs_ir_is_read_at_every_level() {
    let folder = folder_with("verify/cases/ir/routines.rs", "routines.rs");
    folder.tool("rustc --crate-type=lib --emit=llvm-ir -g routines.rs -o debug.ll");
    folder.lanefold("verify debug.ll debug.ll --target sm_90").expect(0, "describe: proven");
    folder.tool("rustc --crate-type=lib --emit=llvm-ir -g -O routines.rs -o fast.ll");
    let run = folder.lanefold("verify fast.ll fast.ll --target sm_90");
    run.expect(0, "add_carry: proven").expect(0, "order: proven").expect(0, "describe: proven");
}

#[test]
fn old_syntax_means_what_llvm_upgrades_it_to() {
    let folder = folder_with("verify/cases/ir/llvm7.ll", "old.ll");
    folder.tool("opt-22 -S -strip-debug old.ll -o new.ll");
    for pair in ["old.ll new.ll", "new.ll old.ll"] {
        folder.lanefold(&format!("verify {pair} --target gfx900")).expect(0, "carry: proven");
    }
}

#[test]
fn whole_kernels_are_read_at_every_level() {
    let folder = folder_with("benches/kernels/kernels.c", "kernels.c");
    for level in ["-O0", "-O3"] {
        folder.tool(&format!(
            "clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib {level} -g -S -emit-llvm kernels.c"
        ));
        folder.lanefold("verify kernels.ll kernels.ll --target gfx900").expect(0, "montgomery_mul: proven");
    }
}
