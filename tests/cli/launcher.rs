//! `lanefold cc` in front of the real compilers, and the commands of `docs/build.md`.

use std::fs;

use crate::Folder;

const PAGE: &str = include_str!("../../docs/build.md");

/// A wide compare that needs no vendor's headers, with a warning in a header of its own.
const KERNEL: &str = "#include \"word.h\"\n\
    extern \"C\" __attribute__((global)) void below(unsigned *out, wide *x) {\n\
      out[LANE] = x[LANE] < x[LANE + 64];\n\
      EXTRA\n}\n";
const HEADER: &str = "#warning from the header\ntypedef unsigned __int128 wide;\n#ifndef EXTRA\n#define EXTRA\n#endif\n\
    #if defined __NVCC__\n#define LANE threadIdx.x\n#elif defined __AMDGCN__\n#define LANE __builtin_amdgcn_workitem_id_x()\n\
    #elif defined __NVPTX__\n#define LANE __nvvm_read_ptx_sreg_tid_x()\n#else\n#define LANE 0\n#endif\n\
    #ifdef __HIP__\nstruct dim3 { unsigned x, y, z; };\n\
    extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);\n#endif\n";

const HIP: &str = "clang-22 -xhip -nogpuinc -nogpulib -O2 -cuid=same";
const CUDA: &str =
    "clang-22 -xcuda -nogpuinc -nogpulib -O2 --cuda-device-only --cuda-feature=+ptx80 --offload-arch=sm_90";

fn folder_with_kernel() -> Folder {
    let folder = Folder::new();
    folder.write("k.cu", KERNEL).write("word.h", HEADER);
    folder
}

/// The number that a script prints.
#[track_caller]
fn count(folder: &Folder, script: &str) -> u32 {
    folder.shell(script).expect(0, "").stdout.trim().parse().unwrap()
}

fn sass(folder: &Folder, cubin: &str) -> u32 {
    count(folder, &format!("nvdisasm -c {cubin} | grep ';' | grep -vc NOP"))
}

fn vector_instructions(folder: &Folder, object: &str, chip: &str) -> u32 {
    let own = format!("{object}.*{chip}*");
    count(folder, &format!("llvm-objdump-22 --offloading {object} >&2; llvm-objdump-22 -d {own} | grep -c '\tv_'"))
}

/// Runs a compiler's command alone and then through lanefold, with `OUT` as `plain` and as `new`.
/// Both must print the same, and list the same dependencies.
#[track_caller]
fn build_both(folder: &Folder, command: &str) {
    let run =
        |launcher, out| folder.shell(&format!("{launcher} {} -MD -MT k -MF {out}.d", command.replace("OUT", out)));
    let (plain, new) = (run("", "plain"), run("lanefold cc", "new"));
    assert_eq!(plain.expect(0, "from the header"), &new);
    assert!(folder.read("new.d") == folder.read("plain.d") && folder.read("new.d").contains("word.h"));
}

#[test]
fn the_first_page_runs_and_prints_what_it_shows() {
    let folder = crate::manual::follow("docs/build.md");
    let manifest = "[package]\nname = \"user\"\nedition = \"2021\"\n[[bin]]\nname = \"user\"\npath = \"main.rs\"\n";
    let main = r#"fn main() { print!("{}", include_str!(concat!(env!("OUT_DIR"), "/add.ptx"))) }"#;
    folder.write("Cargo.toml", manifest).write("main.rs", main);
    let cargo = "cargo run --offline --quiet --target-dir target >new.ptx; nvcc -arch=sm_90 -cubin add.cu";
    folder.shell(&format!("{cargo}; ptxas -arch=sm_90 new.ptx -o new.cubin")).expect(0, "");
    assert!(sass(&folder, "new.cubin") < sass(&folder, "add.cubin"));
}

#[test]
fn nvcc_gives_shorter_code_for_each_architecture_with_the_same_messages() {
    let folder = folder_with_kernel();
    let page_kernel = PAGE.split("```cpp\n").nth(1).unwrap().split("```").next().unwrap();
    folder.write("k.cu", format!("#include \"word.h\"\n{page_kernel}"));
    build_both(&folder, "nvcc -gencode arch=compute_80,code=[sm_80,sm_90] -Xfatbin -compress=false -c k.cu -o OUT.o");
    let lengths = ["plain.o", "new.o"].map(|object| {
        let bytes = fs::read(folder.0.path().join(object)).unwrap();
        let cubins = (1..bytes.len()).filter(|&at| bytes[at..].starts_with(b"\x7fELF"));
        cubins.map(|at| sass(folder.write("part.cubin", &bytes[at..]), "part.cubin")).collect::<Vec<_>>()
    });
    assert!(lengths[1].len() == 2 && lengths[1].iter().zip(&lengths[0]).all(|(new, old)| new < old), "{lengths:?}");
}

#[test]
fn clang_gives_shorter_code_for_each_chip_with_the_same_messages() {
    let folder = folder_with_kernel();
    let flags =
        "--offload-arch=gfx1100 --offload-arch=gfx90a:xnack- -g -Wno-such-thing -Lunused '-DTEXT=\"$(a) `b` \\\\\"'";
    build_both(&folder, &format!("{HIP} {flags} -c k.cu -o OUT.o"));
    for chip in ["gfx1100", "gfx90a"] {
        let [old, new] = ["plain.o", "new.o"].map(|object| vector_instructions(&folder, object, chip));
        assert!(new < old, "{chip}: {old} -> {new}");
    }
    build_both(&folder, &format!("{CUDA} -Wno-unknown-cuda-version -c k.cu -o OUT.cubin"));
    assert!(sass(&folder, "new.cubin") < sass(&folder, "plain.cubin"));
}

#[test]
fn cmake_builds_hip_files_in_parallel_over_one_cache() {
    let folder = folder_with_kernel();
    let project = "cmake_minimum_required(VERSION 3.18)\nproject(many LANGUAGES CXX)\n\
        add_compile_options(-xhip -nogpuinc -nogpulib -O2 --offload-arch=gfx1100)\n\
        foreach(n 1 2 3 4)\nadd_library(k${n} OBJECT k.cpp)\ntarget_compile_definitions(k${n} PRIVATE below=k${n})\nendforeach()\n";
    folder.write("CMakeLists.txt", project).write("k.cpp", KERNEL);
    let configure =
        "cmake -B build -DCMAKE_CXX_COMPILER=clang++-22 '-DCMAKE_CXX_COMPILER_LAUNCHER=lanefold;cc;--summary'";
    let built = |script: &str| folder.shell(script).expect(0, "").stderr.matches("in all, proven").count();
    assert_eq!(built(&format!("{configure}; make -C build -j4")), 4);
    assert_eq!([built("make -C build -j4"), built("touch word.h; make -C build -j4")], [0, 4]);
}

#[test]
fn code_with_nothing_to_gain_is_the_compilers_to_the_byte() {
    let folder = folder_with_kernel();
    folder.write("k.cu", KERNEL.replace("x[LANE] < x[LANE + 64]", "x[LANE]"));
    for command in [&format!("{HIP} --offload-arch=gfx942 -c"), "nvcc -arch=sm_90 -cubin"] {
        build_both(&folder, &format!("{command} k.cu -o OUT.o"));
        folder.tool("cmp plain.o new.o");
    }
}

#[test]
fn where_it_cannot_help_one_line_says_why_and_the_code_is_the_compilers() {
    let folder = folder_with_kernel();
    for (flags, reason) in [
        ("--offload-arch=gfx1100 -O0 k.cu", "without optimization"),
        ("--offload-arch=gfx1100 -fgpu-rdc k.cu", "stays IR"),
        ("--offload-arch=gfx600 k.cu", "does not know that chip"),
        ("--offload-arch=gfx1100 - <k.cu", "not a file"),
    ] {
        let command = format!("{HIP} -w --cuda-device-only -c {flags}");
        let run = folder.shell(&format!("{command} -o plain.o; lanefold cc {command} -o new.o; cmp plain.o new.o"));
        assert_eq!(run.expect(0, reason).stderr.lines().count(), 1, "{}", run.stderr);
    }
}

#[test]
fn floats_are_contracted_as_the_compiler_would_have() {
    let folder = folder_with_kernel();
    let fused =
        "define float @fused(float %a, float %b) {\n%p = fmul float %a, %a\n%s = fadd float %p, %b\nret float %s\n}";
    folder.write("library.ll", format!("target triple = \"nvptx64-nvidia-cuda\"\n{fused}"));
    folder.write("k.cu", format!("extern \"C\" __attribute__((device)) float fused(float, float);\n{KERNEL}"));
    let library = "-Xclang -mlink-builtin-bitcode -Xclang library.bc '-DEXTRA=*(float *)x = fused(out[98], out[99]);'";
    let command = format!("{CUDA} -w -ffp-contract=fast {library} -S k.cu");
    folder
        .shell(&format!("llvm-as-22 library.ll; {command} -o plain.ptx; lanefold cc {command} -o new.ptx"))
        .expect(0, "");
    assert!(folder.read("plain.ptx").contains("fma.rn.f32") && folder.read("new.ptx").contains("fma.rn.f32"));
}

#[test]
fn errors_and_other_commands_pass_through() {
    let folder = folder_with_kernel();
    folder.write("bad.cu", "int broken(").write("host.c", "int main(void) { return 0; }");
    let hip = format!("{HIP} --offload-arch=gfx1100 -c bad.cu");
    for (command, status) in [
        (&*hip, 1),
        ("nvcc -arch=sm_90 -c absent.cu", 1),
        ("nvcc --version", 0),
        ("clang-22 -S host.c -o -", 0),
        ("sh -c 'echo \"$@\"; cat; exit 7' sh --help -j 0 -- '' <host.c", 7),
    ] {
        assert_eq!(folder.shell(&format!("lanefold cc {command}")).expect(status, ""), &folder.shell(command));
    }
    folder.shell("lanefold cc no-such-compiler").expect(2, "cannot run no-such-compiler");
}

#[test]
fn the_cache_changes_no_output_and_notices_what_the_result_depends_on() {
    let folder = Folder::new();
    let kernel = fs::read_to_string(crate::project("tests/embedding/use_list.ll")).unwrap();
    folder.write("one.ll", &kernel).write("two.ll", kernel.replace("@ul", "@other"));
    folder.write("llc", "#!/bin/sh\nexec llc-22 \"$@\"\n").tool("chmod +x llc");
    // The hits and misses of modules and then of regions, and all else that is printed.
    let opt = |arguments: &str| {
        let run =
            folder.shell(&format!("LANEFOLD_LOG=lanefold::cache=debug lanefold opt --llc ./llc --emit ir {arguments}"));
        let (log, notes): (Vec<_>, Vec<_>) =
            run.expect(0, "1 of 1").stderr.lines().partition(|it| it.contains("DEBUG"));
        let events = log.iter().map(|line| if line.contains(" hit ") { "hit" } else { "miss" });
        (events.collect::<Vec<_>>().join(" "), (run.stdout.clone(), notes.join("\n")))
    };
    let (events, cold) = opt("one.ll -t gfx1100");
    assert_eq!(events, "miss miss");
    assert_eq!(opt("one.ll -t gfx1100"), ("hit".to_owned(), cold.clone()));
    folder.write("llc", "#!/bin/sh\n# Another build.\nexec llc-22 \"$@\"\n");
    assert_eq!(opt("one.ll -t gfx1100"), ("miss hit".to_owned(), cold.clone()));
    folder.shell("truncate --size=-1 cache/*/*").expect(0, "");
    assert_eq!(opt("one.ll -t gfx1100"), ("miss miss".to_owned(), cold));
    for (arguments, expected) in [
        ("two.ll -t gfx1100", "miss hit"),
        ("one.ll -t gfx1100 --occupancy-trade 5", "miss hit"),
        ("one.ll -t gfx1100 --wave 64", "miss miss"),
        ("one.ll -t gfx1100 --pressure-weight 1", "miss miss"),
    ] {
        assert_eq!(opt(arguments).0, expected, "{arguments}");
    }
    folder.shell("LANEFOLD_CACHE=one.ll/unwritable lanefold opt one.ll -t gfx1100 --emit ir").expect(0, "1 of 1");
}

#[test]
fn a_crash_or_a_bad_setting_does_not_stop_the_build() {
    let folder = folder_with_kernel();
    let command = format!("{HIP} --offload-arch=gfx1100 --cuda-device-only -w -c k.cu -o");
    folder.shell(&format!("{command} plain.o")).expect(0, "");
    folder.write("clang-22", "#!/bin/sh\n[ \"$1\" = '-###' ] && exec kill -KILL $PPID\nexec clang-22 \"$@\"\n");
    let crashing = format!("chmod +x clang-22; lanefold cc ./{command} kept.o; cmp plain.o kept.o");
    folder.shell(&crashing).expect(0, "k.cu: the compiler's code is kept: lanefold ended with signal: 9");
    let linked = command.replace("clang-22", "./c++");
    let unset =
        format!("ln -s \"$(command -v clang-22)\" c++; LANEFOLD_CACHE_MIB=1G lanefold cc --summary {linked} new.o");
    folder.shell(&unset).expect(0, "no cache is used").expect(0, "in all, proven");
}
