//! The waits, against llc's hazard passes: code goes to them as MIR, and they must add nothing.

use fastrand::Rng;
use itertools::Itertools;

use super::gcn_assembler::signature;
use super::gcn_tools::{assert_none, chip, label, llc, llvm_mc, scale};
use crate::target::gcn::samples::Sampler;
use crate::target::gcn::{Action, Exit, File, Function, Gcn, Instruction, Module, function_text, module_text};

/// The bits of each counter in the operand of `s_waitcnt_depctr` that hazards wait for.
const COUNTERS: [u16; 5] = [0x0001, 0x0002, 0x001c, 0x0e00, 0xf000];

/// The waits between two instructions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gap {
    pub states: i64,
    pub counters: u16,
}

/// Each place in the functions of `assembly` where llc wants more of a wait than is there.
pub fn waits_that_llc_adds(gcn: Gcn, assembly: &str) -> Vec<String> {
    let functions = Module::parse(assembly, gcn).unwrap().functions;
    let ours = mir(gcn, &functions);
    let theirs = llc(gcn, &["-x=mir", "-run-pass=post-RA-hazard-rec,amdgpu-wait-sgpr-hazards"], &ours);
    let mut faults = Vec::new();
    let bodies = ours.split("bb.0:").zip_eq(theirs.split("bb.0:")).skip(1);
    for (function, (ours, theirs)) in functions.iter().zip_eq(bodies) {
        let code = instructions(function).filter(|instruction| !is_wait(instruction)).collect_vec();
        let mut covered = 0;
        for (position, (present, wanted)) in gaps(ours).into_iter().zip_eq(gaps(theirs)).enumerate() {
            covered |= present.counters;
            if wanted.states > present.states || wanted.counters & !covered != 0 {
                let context = code[position.saturating_sub(5)..code.len().min(position + 1)].iter().join("; ");
                faults.push(format!("{}: {:?} needs {wanted:x?} at the end of {context}", label(gcn), function.name));
            }
            // On generation 11, llc moves a wait down past instructions that read no SGPR.
            let reads_sgprs =
                |next: &&Instruction| next.reads().any(|span| matches!(span.file(), File::Scalar | File::Vcc));
            if gcn.generation() != 11 || code.get(position).is_none_or(reads_sgprs) {
                covered = 0;
            }
        }
    }
    faults
}

fn is_wait(instruction: &Instruction) -> bool {
    matches!(instruction.name(), "s_nop" | "s_waitcnt_depctr")
}

/// All but the waits for memory, with dual-issue pairs taken apart.
pub fn instructions(function: &Function) -> impl Iterator<Item = &Instruction> {
    let all = function.statements.iter().flat_map(|statement| match &statement.action {
        Action::Execute(instructions) => &instructions[..],
        Action::Blocked(obstacle) => panic!("{obstacle}"),
        Action::Label | Action::Leave(_) => &[],
    });
    all.filter(|instruction| {
        instruction.cost_class() != "wait" || is_wait(instruction) || instruction.name() == "ds_nop"
    })
}

/// The gap before each instruction of a MIR body, its last included.
pub fn gaps(body: &str) -> Vec<Gap> {
    let mut gaps = vec![Gap::default()];
    for line in body.lines().map(str::trim).take_while(|&line| line != "...").filter(|line| !line.is_empty()) {
        let gap = gaps.last_mut().unwrap();
        let operand = |name| line.strip_prefix(name).map(|operand: &str| operand.trim().parse::<i64>().unwrap());
        if let Some(count) = operand("S_NOP") {
            gap.states += count + 1;
        } else if let Some(fields) = operand("S_WAITCNT_DEPCTR") {
            gap.counters |= COUNTERS.iter().filter(|&&bits| fields as u16 & bits == 0).sum::<u16>();
        } else {
            gaps.push(Gap::default());
        }
    }
    gaps.pop();
    gaps
}

fn mir(gcn: Gcn, functions: &[Function]) -> String {
    let mut lines = mir_lines(gcn, &functions.iter().flat_map(instructions).collect_vec()).into_iter();
    let (mut declarations, mut bodies) = (String::new(), String::new());
    for (number, function) in functions.iter().enumerate() {
        let (convention, last) = match function.exit() {
            Exit::EndsProgram => ("amdgpu_ps", "S_ENDPGM 0"),
            Exit::RunsOn if function.name.is_some() => ("amdgpu_ps", "SI_RETURN_TO_EPILOG"),
            _ => ("", "S_SETPC_B64_return $sgpr30_sgpr31"),
        };
        declarations += &format!("  define {convention} void @f{number}() {{ ret void }}\n");
        let code = lines.by_ref().take(instructions(function).count());
        let code = code.chain([last.to_owned()]).join("\n    ");
        bodies += &format!("---\nname: f{number}\nbody: |\n  bb.0:\n    {code}\n...\n");
    }
    format!("--- |\n{declarations}...\n{bodies}")
}

pub fn mir_lines(gcn: Gcn, code: &[&Instruction]) -> Vec<String> {
    let listing = llvm_mc(gcn, "-show-inst", &code.iter().join("\n"));
    let listed = code.iter().zip_eq(listing.split("<MCInst #").skip(1));
    listed.map(|(instruction, listed)| mir_line(gcn, instruction, listed)).collect()
}

/// `listed` is llvm-mc's own view of the instruction, which has the operands in MIR's order.
pub fn mir_line(gcn: Gcn, instruction: &Instruction, listed: &str) -> String {
    if instruction.name() == "ds_nop" {
        return "DS_NOP implicit $m0, implicit $exec".into();
    }
    let encoded = listed.split([' ', '\n', '>']).nth(1).unwrap();
    let name = instruction.name().to_uppercase();
    let mut opcode =
        if name.starts_with("V_ADDC") || name.starts_with("V_SUBB") { name.replace("_CO", "") } else { name };
    let vector = opcode.starts_with('V');
    let masks_exec = vector && instruction.writes().any(|span| span.file() == File::Exec);
    let has_one_form = opcode.contains("LANE_") || opcode.starts_with("V_PK_") || opcode == "V_SWAP_B32";
    let has_one_form = has_one_form || opcode.starts_with("V_DOT") && !opcode.contains("C_");
    let short = encoded.contains("_e32");
    if masks_exec && instruction.writes().count() == 1 {
        opcode += "_nosdst";
    }
    if opcode == "V_LSHLREV_B64" && instruction.to_string().contains("_e") {
        opcode += "_pseudo";
    }
    opcode.extend(["_t16", "_fake16"].into_iter().find(|variant| encoded.contains(variant)));
    if vector && !has_one_form {
        opcode += ["_e32", "_sdwa"].into_iter().find(|suffix| encoded.contains(suffix)).unwrap_or("_e64");
    }

    let operands = listed.split("<MCOperand ").skip(1).map(|operand| operand.split('>').next().unwrap());
    let mut operands = operands.map(|operand| match operand.split_once(':').unwrap() {
        ("Reg", register) if register.starts_with("SGPR_NULL") && gcn.lanes == 64 && opcode != "S_MOV_B32" => {
            "$sgpr_null64".to_owned()
        }
        ("Reg", register) => format!("${}", register.split("_gfx").next().unwrap().to_lowercase()),
        (_, constant) => constant.to_owned(),
    });
    // VCC is not among the operands of the short and SDWA forms, unless an SDWA compare is free to name any mask.
    let text = instruction.to_string();
    let implicit_vcc =
        short || encoded.contains("_sdwa") && !(text.starts_with("v_cmp") && listed.matches("Reg:").count() == 3);
    let is_implicit = |file| file == File::Scc || file == File::Vcc && implicit_vcc;
    let changes_exec = masks_exec || opcode.contains("EXEC");
    let explicit = instruction.writes().filter(|span| !is_implicit(span.file())).count() - usize::from(changes_exec);
    let explicit = explicit + usize::from(text.contains(" null,"));
    let results = operands.by_ref().take(explicit).join(", ");
    let implicit = [
        (implicit_vcc && instruction.writes().any(|span| span.file() == File::Vcc), "implicit-def $vcc"),
        (changes_exec, "implicit-def $exec"),
        (instruction.writes_scc(), "implicit-def $scc"),
        (
            implicit_vcc && ["V_CNDMASK", "V_ADDC", "V_SUBB"].iter().any(|stem| opcode.starts_with(stem)),
            "implicit $vcc",
        ),
        (!vector && instruction.reads().any(|span| span.file() == File::Scc), "implicit $scc"),
        (opcode.contains("_F"), "implicit $mode"),
        (vector || changes_exec, "implicit $exec"),
    ];
    let implicit = implicit.into_iter().filter(|(present, _)| *present).map(|(_, operand)| operand.to_owned());
    format!("{results}{}{opcode} {}", if explicit == 0 { "" } else { " = " }, operands.chain(implicit).join(", "))
}

#[test]
fn llc_adds_no_wait_to_printed_functions() {
    let names = "v_cmp_lt_u32 v_cmp_eq_u64 v_cmpx_gt_i32 v_cndmask_b32 v_add_co_u32 v_addc_co_u32 v_subb_co_u32 v_xor_b32 \
        v_mov_b32 v_bfi_b32 v_mad_u64_u32 v_lshlrev_b64 v_readfirstlane_b32 v_readlane_b32 s_mov_b32 s_and_b64 s_add_u32 \
        s_cselect_b64 s_cmp_lg_u32 s_and_saveexec_b64";
    let names = names.split(' ').collect_vec();
    let mut faults = Vec::new();
    for gcn in Gcn::distinct() {
        let mut sampler = Sampler { gcn, rng: Rng::with_seed(4), rarity: u32::MAX };
        let mut function = |number: usize| {
            let header = format!("{} i32 @f{number}()", if number.is_multiple_of(2) { "" } else { "amdgpu_ps" });
            let chosen = (0..24).map(|_| names[sampler.rng.usize(..names.len())]).collect_vec();
            let body = chosen.iter().filter_map(|name| sampler.instruction(name)).collect_vec();
            function_text(gcn, &signature(&header), &body, [&[], &[]])
        };
        let functions = (0..150 * scale()).map(&mut function).collect_vec();
        faults.extend(waits_that_llc_adds(gcn, &module_text(gcn, &functions)));
    }
    assert_none(&faults);
}

#[test]
fn llc_adds_the_waits_that_are_left_out() {
    let cases = [
        ("gfx900", 64, "v_readfirstlane_b32 s0, v0\n v_readlane_b32 s1, v1, s0"),
        ("gfx942", 64, "v_cmp_lt_u32 vcc, v0, v1\n s_nop 0\n v_cndmask_b32 v0, v0, v1, vcc"),
        ("gfx942", 64, "v_or_b32_sdwa v0, v0, v1 dst_sel:WORD_1 dst_unused:UNUSED_PAD\n v_not_b32 v1, v0"),
        ("gfx1010", 32, "s_mov_b32 s0, exec_lo\n v_cmpx_lt_u32 v0, v1"),
        ("gfx1100", 64, "v_cndmask_b32 v0, v0, v1, s[0:1]\n s_mov_b32 s0, 0\n s_mov_b32 s4, s0"),
        ("gfx1100", 64, "v_mov_b32 v0, 0\n s_mov_b64 exec, -1\n v_mov_b32 v1, 0\n v_xor_b32 v2, v0, v1"),
        ("gfx1200", 32, "s_mov_b32 s0, 0\n v_mov_b32 v0, s0"),
    ];
    for (name, lanes, code) in cases {
        let gcn = chip(name, lanes);
        assert_eq!(waits_that_llc_adds(gcn, code).len(), 1, "{code}");
        let function = Module::parse(code, gcn).unwrap().functions.remove(0);
        let mended = crate::target::gcn::insert_waits(instructions(&function).cloned().collect(), gcn);
        assert_none(&waits_that_llc_adds(gcn, &mended.iter().join("\n")));
    }
}
