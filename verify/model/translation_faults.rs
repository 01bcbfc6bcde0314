//! The miscompiles of `results/miscompiles.md`, and how to know them in other functions.

use regex::Regex;

use super::translation::Compiler;
use crate::{Outcome, Target};

/// A fault explains a refutation if the code shows its symptom, and its cure gives code that is proven.
struct Fault {
    /// Its folder in `verify/cases/wrong`.
    case: &'static str,
    symptom: &'static str,
    cure: Cure,
}

enum Cure {
    Flags(&'static str),
    /// Replaces the first text in the IR by the second.
    Edit(&'static str, &'static str),
    /// Turns GlobalISel on or off.
    GlobalIsel(bool),
    /// Replaces one place in the code that shows the symptom.
    Patch(&'static str),
}

const FAULTS: [Fault; 10] = [
    Fault { case: "ballot_of_ordered_compare", symptom: "v_cmp_neq_f", cure: Cure::GlobalIsel(true) },
    Fault { case: "bitop3_shared_term", symptom: "v_bitop3", cure: Cure::Flags("-mattr=-bitop3-insts") },
    Fault {
        case: "carry_of_wrapped_sum",
        symptom: r"v_(addc|subb|add_co_ci|sub_co_ci)\w* v\d+, [^,]+, [vs]\d+, [vs]\d+",
        cure: Cure::Flags("-combiner-disabled"),
    },
    Fault {
        case: "clamp_dropped",
        symptom: r"v_add_u32_e32 (v\d+), vcc.*\n",
        cure: Cure::Patch("${0}v_cndmask_b32_e64 $1, $1, -1, vcc\n"),
    },
    Fault {
        case: "mask_mixed_with_bit",
        symptom: r"v_cmp_ne_u32_e64 [^,]+, 0, s\d+\n(.*\n){0,12}\s*[sv]_(and|or|xor)\w*_b",
        cure: Cure::GlobalIsel(false),
    },
    Fault {
        case: "gisel_phi_in_sgpr",
        symptom: r"; %bb.*\n(.*\n)*?\s*s_\w+ s[\[\d].*\n(.*\n)*?\s*s_or_b\d+ exec",
        cure: Cure::GlobalIsel(false),
    },
    Fault { case: "gisel_sext_inreg", symptom: r"v_bfe_i32 v\d+, v\d+, 0, \d+", cure: Cure::GlobalIsel(false) },
    Fault {
        case: "ptx_shl_top_bit",
        symptom: r"mul\.wide\.s(16.*-32768|32.*-2147483648);",
        cure: Cure::Edit("shl nsw", "shl"),
    },
    Fault {
        case: "scc_of_mask_as_carry",
        symptom: r"s_(and|or|xor|xnor)\w*_b\d+ .*\n(.*\n){0,6}\s*s_(addc|subb|add_co_ci|sub_co_ci)_u32",
        cure: Cure::GlobalIsel(true),
    },
    Fault { case: "sdwa_drops_sign_extension", symptom: r"_f32_sdwa", cure: Cure::Flags("-amdgpu-sdwa-peephole=0") },
];

/// The fault for which `compiler` gets the one function in `ir` wrong.
pub fn known_fault(compiler: Compiler, ir: &str) -> Option<&'static str> {
    let code = compiler.compile(ir, "").ok()?;
    let explains = |fault: &&Fault| {
        let symptom = Regex::new(fault.symptom).unwrap();
        let cured = || match fault.cure {
            Cure::Flags(flags) => Vec::from_iter(compiler.compile(ir, flags)),
            Cure::Edit(before, after) => Vec::from_iter(compiler.compile(&ir.replace(before, after), "")),
            Cure::GlobalIsel(global_isel) => Vec::from_iter(Compiler { global_isel, ..compiler }.compile(ir, "")),
            Cure::Patch(text) => {
                let halves = symptom.find_iter(&code).map(|place| code.split_at(place.start()));
                halves.map(|(before, rest)| format!("{before}{}", symptom.replace(rest, text))).collect()
            }
        };
        symptom.is_match(&code) && cured().iter().any(|code| compiler.verify(ir, code)[0].outcome() == Outcome::Proven)
    };
    FAULTS.iter().find(explains).map(|fault| fault.case)
}

#[test]
fn each_fault_is_known_in_its_own_case() {
    for Fault { case, cure, .. } in FAULTS {
        let folder = format!("{}/verify/cases/wrong/{case}", env!("CARGO_MANIFEST_DIR"));
        let [ir, flags] = ["src.ll", "flags"].map(|file| std::fs::read_to_string(format!("{folder}/{file}")).unwrap());
        let target = Target::new(flags.split_whitespace().nth(1).unwrap(), None).unwrap();
        let compiler = Compiler { target, global_isel: matches!(cure, Cure::GlobalIsel(false)), system: "unknown" };
        assert_eq!(compiler.verify(&ir, &compiler.compile(&ir, "").unwrap())[0].outcome(), Outcome::Refuted);
        assert_eq!(known_fault(compiler, &ir), Some(case));
    }
}
