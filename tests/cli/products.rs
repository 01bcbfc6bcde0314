//! Big-integer products from C and from wide IR, counted by the compilers.

use std::fs::read;

use itertools::Itertools;
use serde_json::Value;

use crate::{Folder, Run, lanefold, project};

/// The instructions of each function of a C file after `opt`.
fn lengths(path: &str, flags: &str) -> Vec<u32> {
    let folder = Folder::new();
    folder.write("in.c", read(project(path)).unwrap()).tool(&format!(
        "clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O2 -S -emit-llvm -w {flags} in.c"
    ));
    let run = folder.lanefold("opt in.ll --target gfx1100 --emit ir -o out.ll");
    let rows = run.expect(0, "replaced by proven code").stderr.lines().filter(|line| line.matches("->").count() == 3);
    rows.map(|row| row.split_whitespace().nth(6).unwrap().parse().unwrap()).collect()
}

#[track_caller]
fn assert_alike(lengths: &[u32], count: usize, most: u32) {
    let (&least, &longest) = lengths.iter().minmax().into_option().unwrap();
    assert!(lengths.len() == count && longest <= most && 100 * longest <= 105 * least, "{lengths:?}");
}

#[test]
fn all_spellings_of_a_product_come_out_alike() {
    assert_alike(&lengths("benches/products/product256.c", "-Xclang -fexperimental-max-bitint-width=1024"), 4, 165);
    let bn254 = "-DWORDS=8 -DINVERSE=0x87d20782e4866389 \
                 -DMODULUS=0x3c208c16d87cfd47,0x97816a916871ca8d,0xb85045b68181585d,0x30644e72e131a029";
    assert_alike(&lengths("benches/products/montgomery.c", bn254), 4, 265);
    assert_alike(&lengths("tests/products/limbs64.c", ""), 1, 265);
}

#[test]
fn the_estimate_is_near_the_sass() {
    let run = Run::of(&mut lanefold(
        "bench benches/products/montgomery256.ll benches/products/product256.ll -t sm_90 --json",
    ));
    let report: Value = serde_json::from_str(&run.expect(0, "functions").stdout).unwrap();
    for (function, most) in report["functions"].as_array().unwrap().iter().zip_eq([190, 90]) {
        let [estimate, sass] = ["estimate", "lanefold"].map(|side| function[side]["instructions"].as_u64().unwrap());
        assert!(sass <= most && 10 * sass.abs_diff(estimate) <= sass, "{function:#}");
    }
}

#[test]
fn verify_proves_other_groupings_and_the_definition() {
    for pair in
        ["benches/products/montgomery256.ll tests/products/eo.ptx", "tests/products/spec64.ll tests/products/rows64.ll"]
    {
        Run::of(&mut lanefold(&format!("verify {pair} --target sm_90"))).expect(0, "1 proven");
    }
}
