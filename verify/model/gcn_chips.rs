//! Each row of the table of chips, against what llc does for that chip.

use itertools::Itertools;
use rayon::prelude::*;

use super::gcn_tools::{assemble_each, assert_none, label, llc};
use crate::target::gcn::{Gcn, Instruction};

const VGPRS: [u32; 12] = [20, 25, 33, 49, 65, 73, 85, 97, 121, 129, 169, 256];

const PROBES: &str = "
define i64 @multiply(i32 %a, i32 %b, i64 %c) {
  %x = zext i32 %a to i64
  %y = zext i32 %b to i64
  %product = mul i64 %x, %y
  %sum = add i64 %product, %c
  ret i64 %sum
}
attributes #0 = { \"amdgpu-flat-work-group-size\"=\"1,256\" \"amdgpu-agpr-alloc\"=\"0\" }
";

fn faults(gcn: Gcn) -> Vec<String> {
    let kernel = |count: &u32| {
        let block = format!("call void asm sideeffect \"\", \"~{{v{}}}\"()", count - 1);
        format!("define amdgpu_kernel void @k{count}() #0 {{\n {block}\n ret void\n}}")
    };
    let code = llc(gcn, &[], &(VGPRS.iter().map(kernel).join("\n") + PROBES));
    let theirs = code.lines().filter_map(|line| line.strip_prefix("; Occupancy: ")?.parse::<u32>().ok()).collect_vec();
    let multiply = code.lines().find(|line| line.contains("_u64_u32")).unwrap();
    let ours = Instruction::portable(&format!("v_mad_u64_u32 v[0:1], {}, v2, v3, v[4:5]", gcn.vcc()), gcn).unwrap();
    let xnor = "v_xnor_b32 v0, v1, v2";
    let facts = [
        ("occupancy", theirs == VGPRS.map(|count| gcn.occupancy(count, 0))),
        ("null", multiply.contains("null") == gcn.drops_results()),
        ("multiply overlap", multiply.contains("v0, v1,") != ours.keeps_result_apart()),
        ("xnor", assemble_each(gcn, &[xnor.into()])[0].is_ok() == Instruction::portable(xnor, gcn).is_ok()),
    ];
    let wrong = facts.iter().filter(|(_, holds)| !holds);
    wrong.map(|(fact, _)| format!("{}: {fact}; llc has occupancies {theirs:?} and {multiply}", label(gcn))).collect()
}

#[test]
fn every_chip_is_as_llc_has_it() {
    assert_none(&Gcn::all().collect_vec().into_par_iter().flat_map_iter(faults).collect::<Vec<_>>());
}
