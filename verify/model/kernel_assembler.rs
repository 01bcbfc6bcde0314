//! Holds the readers of memory, cache and float instructions to llvm-mc: what they read, it assembles.

use fastrand::Rng;
use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::gcn_tools::{assemble_each, assert_none, label};
use crate::target::gcn::samples::{Sampler, float_mnemonics};
use crate::target::gcn::{Gcn, is_modelled};

const VERBS: &str = "load store read write read2 write2st64 load_2addr store_2addr_stride64 load_d16 store_d16_hi load_d16_hi \
    load_format store_format atomic_add atomic_smin atomic_min atomic_cmpswap atomic_swap atomic_inc atomic_and \
    add add_rtn min max_rtn xor cmpst cmpstore_rtn wrxchg wrxchg_rtn storexchg_rtn";
const SIZES: &str = "- ubyte sbyte byte short sshort dword dwordx2 dwordx3 dwordx8 x2 xy u8 i16 b8 b16 b32 b64 b96 b128 \
    u32 i64 f32 f64 short_d16 byte_d16_hi sbyte_d16_hi u16_d16 b16_d16_hi";
const MODIFIERS: &str = "offset:0 offset:4 offset:-4 offset:2048 offset0:1 offset1:2 offen idxen glc slc dlc sc0 sc1 nt \
    th:TH_LOAD_NT th:TH_STORE_HT th:TH_ATOMIC_RETURN th:TH_ATOMIC_NT scope:SCOPE_DEV scope:SCOPE_CU scope:scope_sys";
const OTHERS: &str = "buffer_wbl2|buffer_wbl2 sc1|buffer_inv|buffer_inv sc0 sc1|buffer_invl2|buffer_wbinvl1|\
    buffer_wbinvl1_vol|buffer_gl0_inv|buffer_gl1_inv glc|global_inv|global_wb scope:SCOPE_SYS|v_nop|s_clause 1|s_sleep 1|\
    s_setprio 3|s_inst_prefetch 1|s_set_inst_prefetch_distance 1|v_fma_mix_f32 v0, s1, -v2, 0 op_sel_hi:[1,0,0]";

/// The ways to give operands to an instruction of this unit, with data of so many words.
fn operands(unit: &str, words: u32) -> Vec<String> {
    let span = |file: char, first: u32, words: u32| match words {
        1 => format!("{file}{first}"),
        _ => format!("{file}[{first}:{}]", first + words - 1),
    };
    let forms = match unit {
        "s" => "S, s[0:1], 0x4|S, s[0:1], s2|S, s[0:1], null",
        "global" => "V, v[0:1], off|v0, V, s[0:1]|V, v[0:1], V, off|V, v[0:1], W, off",
        "flat" => "V, v[0:1]|v[0:1], V|V, v[0:1], V|V, v[0:1], W",
        "scratch" => "V, off, s0|v0, V, off|V, v0, s0|off, V, off",
        "buffer" => "V, off, s[0:3], 0|V, v0, s[0:3], s4|V, v[0:1], s[0:3], null",
        _ => "V, v0|v0, V|v0, V, V|V, v0, V|V, v0, V, V",
    };
    let [scalar, vector, wide] = [span('s', 8, words), span('v', 8, words), span('v', 8, 2 * words)];
    forms.split('|').map(|form| form.replace('S', &scalar).replace('V', &vector).replace('W', &wide)).collect()
}

fn memory_lines(gcn: Gcn, rng: &mut Rng) -> Vec<String> {
    let units = ["s", "global", "flat", "scratch", "buffer", "ds"];
    let mut lines = Vec::new();
    for (unit, verb, size) in iproduct!(units, VERBS.split_whitespace(), SIZES.split_whitespace()) {
        let mnemonic = format!("{unit}_{verb}_{size}").replace("_-", "");
        let plain =
            [1, 2, 3, 4, 8].into_iter().flat_map(|words| operands(unit, words)).map(|it| format!("{mnemonic} {it}"));
        let plain = plain.collect_vec();
        if plain.iter().any(|line| is_modelled(line, gcn)) {
            let modified = plain.iter().cycle().take(10 * plain.len()).map(|line| {
                let count = rng.usize(1..3);
                format!(
                    "{line} {}",
                    (0..count).filter_map(|_| rng.choice(MODIFIERS.split_whitespace().collect_vec())).join(" ")
                )
            });
            lines.extend(modified.collect_vec().into_iter().chain(plain));
        }
    }
    lines
}

#[test]
fn the_memory_and_float_instructions_that_are_read_assemble() {
    let check = |gcn: Gcn| {
        let mut sampler = Sampler { gcn, rng: Rng::with_seed(0), rarity: 6 };
        let mut lines = memory_lines(gcn, &mut sampler.rng);
        lines.extend(float_mnemonics(gcn).iter().flat_map(|name| [name; 12]).map(|name| sampler.text(name)));
        lines.extend(OTHERS.split('|').map(str::to_owned));
        lines.retain(|line| is_modelled(line, gcn));
        assert!(lines.len() > 500, "{} has only {} lines", label(gcn), lines.len());
        let verdicts = lines.iter().zip(assemble_each(gcn, &lines));
        let faults = verdicts.filter_map(|(line, verdict)| Some((line, verdict.err()?)));
        let faults = faults.unique_by(|(line, cause)| (line.split(' ').next(), cause.clone()));
        faults.map(|(line, cause)| format!("{}: {line}: {cause}", label(gcn))).collect_vec()
    };
    let chips = Gcn::distinct().unique_by(|gcn| gcn.name()).collect_vec();
    assert_none(&chips.into_par_iter().flat_map_iter(check).collect::<Vec<_>>());
}
