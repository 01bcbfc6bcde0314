//! The reader, against llvm-mc on text as people write it: what is run must assemble, and to the same instruction.

use fastrand::Rng;
use itertools::Itertools;

use super::gcn_tools::{assert_none, label, list_each, scale};
use crate::target::gcn::samples::{self, Sampler};
use crate::target::gcn::{Action, Gcn, Module};

const MODIFIERS: &str = "clamp op_sel:[0,0] op_sel:[1,0] op_sel:[0,1,0] op_sel:[0,0,0,1] op_sel_hi:[1,1] op_sel_hi:[0,1,1] \
    bitop3:0 dst_sel:WORD_1 dst_sel:word_1 dst_unused:UNUSED_PAD src0_sel:DWORD src1_sel:BYTE_2";
const NUMBERS: &str =
    "010 0b11 0XfF 1e1 1E-50 1e50 0.1 -0.0 0.0 1. 00.5 0.15915494 65535 -32768 0x100000000 -2147483649";
const WAIT_OPERANDS: [&str; 24] = [
    "0",
    "-1",
    "0x3f70",
    "0x10000",
    "v3",
    "null, 1",
    "vmcnt(0)",
    "vmcnt(16)",
    "vmcnt(64)",
    "VMCNT(1)",
    "expcnt(3)",
    "expcnt_sat(2)",
    "lgkmcnt(1)",
    "lgkmcnt(31)",
    "banana(7)",
    "instid0(VALU_DEP_2)",
    "instid0(valu_dep_2)",
    "instid1(SALU_CYCLE_1)",
    "instskip(SKIP_1)",
    "instskip(NO_DEP)",
    "depctr_sa_sdst(0)",
    "depctr_va_vdst(3)",
    "depctr_vm_vsrc(0)",
    "depctr_hold_cnt(0)",
];

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split_whitespace().collect_vec()).unwrap()
}

/// `text` with one slip, or one other way to write it.
fn vary(text: &str, rng: &mut Rng) -> String {
    let mut words = text.split_whitespace().map(str::to_owned).collect_vec();
    let (at, last) = (rng.usize(..words.len()), words.len() - 1);
    match rng.u8(..12) {
        0 => words[at].make_ascii_uppercase(),
        1 => words[at].make_ascii_lowercase(),
        2 => words[at].push(','),
        3 => words.swap(at, last),
        4 => words.push(words[last].clone()),
        5 => words[0] += pick(rng, "_e32 _e64 _sdwa"),
        6 | 7 => words.push(pick(rng, MODIFIERS).into()),
        8 if at > 1 => words[at] = pick(rng, NUMBERS).to_owned() + if words[at].ends_with(',') { "," } else { "" },
        9 if at > 0 => drop(words.remove(at)),
        _ => {}
    }
    words.join(" ")
}

fn wait(rng: &mut Rng) -> String {
    let names = "s_waitcnt s_waitcnt s_waitcnt_vscnt s_delay_alu s_wait_loadcnt s_wait_loadcnt_dscnt s_wait_alu \
        s_waitcnt_depctr s_nop s_endpgm";
    let (name, between) = (pick(rng, names), rng.choice([" ", ", ", " & ", " | "]).unwrap());
    // Operands that stand near each other in the list are of one instruction.
    let first = rng.usize(..WAIT_OPERANDS.len());
    let operands = (0..rng.usize(..3)).map(|_| WAIT_OPERANDS[(first + rng.usize(..3)) % WAIT_OPERANDS.len()]);
    format!("{name} {}", operands.format(between))
}

fn pair(rng: &mut Rng) -> String {
    let mut half = |result: u8| {
        let name = pick(rng, "mov_b32 cndmask_b32 cndmask_b32 add_nc_u32 add_u32 and_b32 lshlrev_b32 mov_b32_e32");
        let source = pick(rng, "v0 v1 v2 s0 s1 vcc_lo vcc_lo vcc_hi exec_lo m0 null src_scc 7 0x1234 0x4321");
        let second = if name.starts_with("mov") { String::new() } else { format!(", v{}", rng.u8(..8)) };
        let mask = if name.starts_with("cnd") && rng.u8(..8) == 0 { ", vcc_lo" } else { "" };
        format!("v_dual_{name} v{result}, {source}{second}{mask}")
    };
    format!("{} :: {}", half(8), half(9))
}

/// What the reader makes of a line that it would run.
fn reading(gcn: Gcn, line: &str) -> Option<String> {
    match &Module::parse(line, gcn).ok()?.functions[0].statements.first()?.action {
        Action::Execute(instructions) => Some(instructions.iter().join(" :: ").replace("_e64", "_e32")),
        Action::Leave(exit) => Some(format!("{exit:?}")),
        Action::Label | Action::Blocked(_) => None,
    }
}

#[test]
fn what_is_run_assembles_to_the_same_instruction() {
    let mut faults = Vec::new();
    for gcn in Gcn::all() {
        let (mut sampler, mut rng) = (Sampler { gcn, rng: Rng::with_seed(6), rarity: 8 }, Rng::with_seed(7));
        let names = samples::mnemonics().repeat(4 * scale());
        let mut lines = names.iter().map(|name| sampler.text(name)).collect_vec();
        lines.extend((0..1000 * scale()).flat_map(|_| [wait(&mut rng), pair(&mut rng), "s_setpc_b64 s[30:31]".into()]));
        let varied = lines.iter().map(|line| vary(line, &mut rng)).unique();
        let (lines, ours): (Vec<_>, Vec<_>) =
            varied.filter_map(|line| reading(gcn, &line).map(|it| (line, it))).unzip();
        // Whether halves are named is a setting of the assembler, which compilers differ on.
        let settings = if gcn.generation() >= 11 { &["+real-true16", "-real-true16"][..] } else { &[""] };
        let listings = settings.iter().map(|features| list_each(gcn, features, &lines)).collect_vec();
        for (index, (line, ours)) in lines.iter().zip(ours).enumerate() {
            match listings.iter().map(|listing| &listing[index]).find_or_first(|listed| listed.is_ok()).unwrap() {
                Err(error) => faults.push(format!("{}: `{line}`: {error}", label(gcn))),
                // llvm-mc leaves out the bits of a wait's number that no counter has.
                Ok(_) if ours.starts_with("s_wait") && !line.contains('(') => {}
                // It folds a modifier into a constant.
                Ok(listed)
                    if ["neg(", "|"].iter().any(|sign| ours.matches(sign).count() > listed.matches(sign).count()) => {}
                Ok(listed) if reading(gcn, listed).is_some_and(|theirs| theirs != ours) => {
                    faults.push(format!("{}: `{line}` is read as `{ours}`, but is `{listed}`", label(gcn)))
                }
                Ok(_) => {}
            }
        }
    }
    assert_none(&faults);
}
