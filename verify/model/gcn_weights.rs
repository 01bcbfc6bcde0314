//! The AMD cost table, held to llvm-mca.

use crate::Target;
use crate::codegen::{Costs, ONE_INSTRUCTION};
use crate::target::Machine;
use crate::target::gcn::Instruction;
use crate::toolchain::{Chip, Llvm};

#[test]
fn a_class_costs_a_quarter_more_for_each_extra_cycle() {
    let target = Target::new("gfx900", None).unwrap();
    let (Machine::Gcn(gcn), costs) = (target.0, Costs::new(target, None, 0.0).unwrap()) else { unreachable!() };
    let cycles = |text: &str| {
        Llvm::new("llc-22").cycles(&format!("f:\n{text}\n"), Chip { name: "gfx900", lanes: 64 }).unwrap()["f"]
    };
    let plain = cycles("v_add_u32 v0, v1, v2");
    for text in [
        "v_bfi_b32 v0, v1, v2, v3",
        "s_add_u32 s0, s1, s2",
        "v_cmp_lt_u64 vcc, v[0:1], v[2:3]",
        "v_lshlrev_b64 v[0:1], v2, v[4:5]",
        "v_mul_lo_u32 v0, v1, v2",
        "v_mad_u64_u32 v[0:1], vcc, v2, v3, v[4:5]",
    ] {
        let weight = costs.class(Instruction::portable(text, gcn).unwrap().cost_class());
        let measured = ONE_INSTRUCTION + (cycles(text) - plain) * ONE_INSTRUCTION / 4;
        assert!(weight.abs_diff(measured) <= ONE_INSTRUCTION / 20, "{text}: {weight} against {measured}");
    }
}
