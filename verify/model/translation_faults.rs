//! The miscompiles of `results/miscompiles.md`, and how to know them in other functions.

use regex::Regex;

use super::translation::Compiler;
use crate::{Outcome, Target};

/// A fault explains a refutation if the code shows its symptom, and its cure gives code that is proven or bounded.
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
    /// Turns GlobalISel off. The symptom is in its MIR before this pass, where the fault is made.
    SelectionDag(&'static str),
    /// Replaces one place in the code that shows the symptom, or all of them. `EXEC` and `BITS` suit the wave size.
    Patch(&'static str),
}

/// A fault that shows in several forms has an entry for each.
const FAULTS: [Fault; 15] = [
    Fault { case: "ballot_of_ordered_compare", symptom: "v_cmp_neq_f", cure: Cure::Patch("v_cmp_lg_f") },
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
        case: "clamp_dropped",
        symptom: r"v_sub(?:rev)?_u32_e32 (v\d+), vcc.*\n",
        cure: Cure::Patch("${0}v_cndmask_b32_e64 $1, $1, 0, vcc\n"),
    },
    Fault {
        case: "mask_mixed_with_bit",
        symptom: r"v_cmp_ne_u32_e64 s\[?(\d+)[^,]*, 0, (s\d+)",
        cure: Cure::Patch("s_mov_b32 s$1, $2"),
    },
    Fault {
        case: "mask_mixed_with_bit",
        symptom: r"v_cmp_ne_u32_e64 s\[?(\d+)[^,]*, 0, (s\d+)",
        cure: Cure::Patch("s_mov_b32 s$1, $2\ns_wait_alu depctr_sa_sdst(0)"),
    },
    Fault {
        case: "mask_mixed_with_bit",
        symptom: r"s_and_b32 (s\d+), 1, (s\d+)",
        cure: Cure::Patch("s_min_u32 $1, 1, $2"),
    },
    Fault {
        case: "mask_mixed_with_bit",
        symptom: r"s_bfe_i(\d+) ([^,]+), s\[?(\d+)[^,]*, 0x10000",
        cure: Cure::Patch("s_cmp_lg_u32 s$3, 0\ns_cselect_b$1 $2, -1, 0"),
    },
    Fault {
        case: "gisel_or_of_ones",
        symptom: r"MOV_B32\w* -1\b(.*\n)+?.*V_OR_B32_e64",
        cure: Cure::SelectionDag("si-fold-operands"),
    },
    Fault {
        case: "gisel_phi_in_sgpr",
        symptom: r":sgpr\([^)]+\) = G_PHI .*\n(.*G_PHI .*\n)*.*amdgcn\.end\.cf",
        cure: Cure::SelectionDag("instruction-select"),
    },
    Fault {
        case: "gisel_sext_inreg",
        symptom: r"\(s64\) = G_SEXT_INREG [^,]+, (3[3-9]|[4-6]\d)\b",
        cure: Cure::SelectionDag("regbankselect"),
    },
    Fault {
        case: "ptx_shl_top_bit",
        symptom: r"mul\.wide\.s(16.*-32768|32.*-2147483648);",
        cure: Cure::Edit("shl nsw", "shl"),
    },
    Fault {
        case: "scc_of_mask_as_carry",
        symptom: r"s_(?:and|or|xor|xnor)\w*_b\d+ ([^,]+),.*\n",
        cure: Cure::Patch("${0}s_and_bBITS $1, $1, EXEC\n"),
    },
    Fault { case: "sdwa_drops_sign_extension", symptom: r"_f32_sdwa", cure: Cure::Flags("-amdgpu-sdwa-peephole=0") },
];

/// The fault for which `compiler` gets the one function in `ir` wrong.
pub fn known_fault(compiler: Compiler, ir: &str) -> Option<&'static str> {
    let code = compiler.compile(ir, "").ok()?;
    let explains = |fault: &&Fault| {
        let symptom = Regex::new(fault.symptom).unwrap();
        let cured = match fault.cure {
            Cure::SelectionDag(pass) => {
                let mir =
                    compiler.global_isel.then(|| compiler.compile(ir, &format!("-stop-before={pass}")).ok()).flatten();
                let shows = mir.is_some_and(|mir| symptom.is_match(&mir));
                shows
                    .then(|| Compiler { global_isel: false, ..compiler }.compile(ir, ""))
                    .into_iter()
                    .flatten()
                    .collect()
            }
            _ if !symptom.is_match(&code) => Vec::new(),
            Cure::Flags(flags) => Vec::from_iter(compiler.compile(ir, flags)),
            Cure::Edit(before, after) => Vec::from_iter(compiler.compile(&ir.replace(before, after), "")),
            Cure::Patch(text) => {
                let lanes = compiler.target.lanes();
                let text = text
                    .replace("BITS", &lanes.to_string())
                    .replace("EXEC", if lanes == 32 { "exec_lo" } else { "exec" });
                let halves = symptom.find_iter(&code).map(|place| code.split_at(place.start()));
                let single = halves.map(|(before, rest)| format!("{before}{}", symptom.replace(rest, &text)));
                single.chain([symptom.replace_all(&code, &text).into_owned()]).collect()
            }
        };
        cured.iter().any(|code| matches!(compiler.verify(ir, code)[0].outcome(), Outcome::Proven | Outcome::Bounded))
    };
    FAULTS.iter().find(explains).map(|fault| fault.case)
}

#[test]
fn each_fault_is_known_in_its_own_case() {
    for Fault { case, cure, .. } in FAULTS {
        let folder = format!("{}/verify/cases/wrong/{case}", env!("CARGO_MANIFEST_DIR"));
        let [ir, flags] = ["src.ll", "flags"].map(|file| std::fs::read_to_string(format!("{folder}/{file}")).unwrap());
        let target = Target::new(flags.split_whitespace().nth(1).unwrap(), None).unwrap();
        let global_isel = matches!(cure, Cure::SelectionDag(_)) || case == "mask_mixed_with_bit";
        let compiler = Compiler { target, global_isel, system: "unknown" };
        assert_eq!(compiler.verify(&ir, &compiler.compile(&ir, "").unwrap())[0].outcome(), Outcome::Refuted);
        assert_eq!(known_fault(compiler, &ir), Some(case));
    }
}
