//! `lanefold opt` on whole modules of PTX.

use std::fs::read_to_string;

use itertools::Itertools;

use super::{Folder, project};

const HEADER: &str = ".version 8.3\n.target sm_90\n.address_size 64\n";

/// A 96-bit sum of `%a` and `%b` into `%s`, with its carries found by comparing.
const SUM: &str = "
    add.u32 %s0, %a0, %b0;
    setp.lt.u32 %p0, %s0, %a0;
    selp.u32 %t0, 1, 0, %p0;
    add.u32 %t1, %a1, %b1;
    setp.lt.u32 %p1, %t1, %a1;
    add.u32 %s1, %t1, %t0;
    setp.lt.u32 %p2, %s1, %t1;
    or.pred %p3, %p1, %p2;
    selp.u32 %t2, 1, 0, %p3;
    add.u32 %t3, %a2, %b2;
    add.u32 %s2, %t3, %t2;
";

/// A function from the words `%a` and `%b` to the words `%s`.
pub fn function(name: &str, code: &str) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..3).map(line).join("\n");
    let loads = each(&|n| format!("    ld.param.b32 %a{n}, [a+{0}];\n    ld.param.b32 %b{n}, [b+{0}];", 4 * n));
    let stores = each(&|n| format!("    st.param.b32 [s+{}], %s{n};", 4 * n));
    format!(
        ".visible .func (.param .b32 s[3]) {name}(.param .b32 a[3], .param .b32 b[3]) {{\n    \
         .reg .b32 %a<3>, %b<3>, %s<3>, %t<9>;\n    .reg .pred %p<9>;\n    .reg .b64 %d<4>;\n\
         {loads}{code}{stores}\n    ret;\n}}\n"
    )
}

pub fn sums(names: &[&str]) -> String {
    HEADER.to_owned() + &names.iter().map(|name| function(name, SUM)).join("")
}

/// What `opt` makes of a function with this code, which ptxas must accept.
fn rewritten(folder: &Folder, code: &str) -> String {
    folder.write("in.ptx", HEADER.to_owned() + &function("f", code));
    let run = folder.lanefold("opt in.ptx --target sm_90 --no-tools");
    run.expect(0, "");
    folder.write("out.ptx", &run.stdout).tool("ptxas -arch sm_90 -c out.ptx -o out.cubin");
    run.stdout
}

#[test]
fn whole_functions_stay_equal() {
    let cases = [
        SUM.to_owned(),
        // Inputs that are also outputs.
        SUM.to_owned() + &SUM.replace("%b", "%s").replace("add.u32 %t3", "sub.u32 %t3"),
        // A guard, and a Boolean that is needed again after a store.
        SUM.to_owned()
            + &SUM.replace("%b", "%s")
            + "st.param.b32 [s], %s2;\nld.param.b32 %t4, [a];\n@%p1 xor.b32 %s2, %s2, %t4;\n",
        // An input that is overwritten half way.
        SUM.replace("    or.pred", "ld.param.b32 %a1, [b];\nor.pred") + "xor.b32 %s0, %s0, %a1;\n",
        // A constant, a narrow load into a wide register, and a narrow store from one.
        SUM.to_owned()
            + "mov.b64 %d0, 7;\nld.param.u32 %d1, [b];\ncvt.u64.u32 %d2, %s2;\nadd.u64 %d2, %d2, %d1;\n\
               shr.u64 %d2, %d2, 32;\nadd.u64 %d3, %d2, %d0;\nst.param.b32 [s], %d3;\nld.param.b32 %t4, [a];\n\
               cvt.u32.u64 %s0, %d2;\n",
        // Another carry chain, open across the region's end.
        SUM.replace("    add.u32 %s2", "add.cc.u32 %t4, %a0, %a0;\nadd.u32 %s2")
            + "st.param.b32 [s], %s2;\nst.param.b32 [s], %t4;\nld.param.b32 %t5, [b];\naddc.u32 %s0, %t5, 0;\n",
    ];
    let folder = Folder::new();
    let mut changed = Vec::new();
    for code in cases {
        changed.push(!rewritten(&folder, &code).contains(&code));
        folder.lanefold("verify in.ptx out.ptx --target sm_90").expect(0, "proven");
    }
    assert_eq!(changed, [true; 6]);
}

#[test]
fn a_value_that_a_loop_reads_again_is_still_written() {
    let folder = Folder::new();
    let code =
        format!("\nmov.b32 %t2, 0;\nagain:\nst.param.b32 [s], %t2;{SUM}setp.ne.u32 %p4, %a0, 0;\n@%p4 bra again;\n");
    let mentions = |code: &str| rewritten(&folder, code).matches("%t2").count();
    assert_eq!(mentions(&code.replace("@%p4 bra again;", "")), 2);
    assert!(mentions(&code) > 2);
}

#[test]
fn a_region_stays_where_its_registers_or_instructions_are_not_to_be_had() {
    let folder = Folder::new();
    let hidden = SUM.replace("    add.u32 %s2, %t3, %t2;", "{ .reg .b32 %a0;\nadd.u32 %s2, %t3, %t2; }");
    let in_parts = SUM.to_owned() + "vadd.u32.u32.u32 %s0, %t2.b0, %s0;\n";
    assert!(rewritten(&folder, &hidden).contains(&hidden));
    folder.write("parts.ptx", HEADER.to_owned() + &function("f", &in_parts));
    folder.lanefold("opt parts.ptx --target sm_90").expect(3, "names a register").expect(3, &in_parts);
    let majority = SUM.to_owned()
        + "and.b32 %t0, %s0, %s1;\nand.b32 %t1, %s0, %s2;\nand.b32 %t2, %s1, %s2;\nor.b32 %t3, %t0, %t1;\n\
           or.b32 %s0, %t3, %t2;\n";
    assert!(rewritten(&folder, &majority).contains("lop3"));
    folder.write("old.ptx", ".version 3.1\n.target sm_35\n".to_owned() + &function("f", &majority));
    assert!(!folder.lanefold("opt old.ptx --target sm_90 --no-tools").expect(0, "regions").stdout.contains("lop3"));
}

#[test]
fn a_file_keeps_its_bytes_and_its_line_ends() {
    let folder = Folder::new();
    let chain = "\nadd.cc.u32 %s0, %a0, %b0; // größer\r\naddc.cc.u32 %s1, %a1, %b1;\naddc.u32 %s2, %a2, %b2;\n";
    let best = format!("\u{feff}{HEADER}{}", function("f", chain));
    let run = folder.write("best.ptx", &best).lanefold("opt best.ptx --target sm_90");
    assert_eq!(run.expect(0, "the file is unchanged").stdout, best);

    folder.write("dos.ptx", sums(&["f"]).replace('\n', "\r\n")).write("unix.ptx", sums(&["f"]));
    let [dos, unix] = ["dos", "unix"].map(|name| folder.lanefold(&format!("opt {name}.ptx --target sm_90")).stdout);
    assert!(unix.contains("addc"), "{unix}");
    assert_eq!(dos, unix.replace('\n', "\r\n"));
}

#[test]
fn bad_usage_names_its_cause() {
    let folder = Folder::new();
    folder.write("sum.ptx", sums(&["f"])).write("cut.ptx", &sums(&["f"])[..400]);
    folder.lanefold("opt sum.ptx --target sm_90 --function g").expect(2, "no function is called `g`");
    folder.lanefold("opt sum.ptx --target sm_90 --emit json").expect(2, "lanefold scan");
    folder.lanefold("opt sum.ptx --target sm_90 --ptxas no-such-ptxas").expect(2, "no-such-ptxas");
    folder.lanefold("opt cut.ptx --target sm_90").expect(2, "cut.ptx:");
}

/// Each kernel's SASS instructions, without nops.
fn sass(folder: &Folder, file: &str) -> Vec<(String, usize)> {
    folder.tool(&format!("ptxas -arch sm_90 {file} -o out.cubin"));
    let listing = folder.tool("nvdisasm --print-code out.cubin");
    let kernel = |text: &str| {
        let code = text.lines().filter(|line| line.trim_start().starts_with("/*") && !line.contains("NOP"));
        (text.split(':').next().unwrap().to_owned(), code.count())
    };
    listing.split("\n.text.").skip(1).map(kernel).sorted().collect()
}

#[test]
fn nvcc_s_kernels_get_shorter_in_sass() {
    let folder = Folder::new();
    for name in ["kernels.c", "kernels.cu"] {
        folder.write(name, read_to_string(project("benches/kernels").join(name)).unwrap());
    }
    folder.tool("nvcc -arch=sm_90 -w -lineinfo -ptx kernels.cu -o in.ptx");
    folder.lanefold("opt in.ptx --target sm_90 -o out.ptx").expect(0, "replaced by proven code");
    let [before, after] = ["in.ptx", "out.ptx"].map(|file| sass(&folder, file));
    let changes = before.iter().zip_eq(&after).map(|(old, new)| new.1.cmp(&old.1)).collect_vec();
    assert!(changes.iter().all(|change| change.is_le()), "{before:?} {after:?}");
    assert!(changes.iter().filter(|change| change.is_lt()).count() >= 2, "{before:?} {after:?}");
}
