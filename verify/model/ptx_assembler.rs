//! Holds the PTX table to ptxas: what it accepts, and what it folds constants to.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fastrand::Rng;
use itertools::Itertools;

use super::ptx_probe::{self as probe, INPUT_WORDS, Probe};
use crate::target::Obstacle;
use crate::target::ptx::{Instruction, Module, Ptx, Variant, execute, module_text};
use crate::term::{Role, Terms};
use crate::toolchain::{Ptxas, as_kernels, sass_functions};

pub fn architecture(name: &str) -> Ptx {
    Ptx::all().find(|ptx| ptx.name() == name).unwrap()
}

/// A probe of each form that `ptx` has.
pub fn probes(ptx: Ptx) -> Vec<Probe> {
    let mut random = Rng::with_seed(1);
    let all = Variant::all().map(|form| Probe::new(form, &mut random));
    all.filter(|probe| Instruction::parse_one(&probe.instruction, ptx).is_ok()).collect()
}

fn assemble(ptx: Ptx, code: &str) -> Result<(), crate::Error> {
    let module = module_text(ptx, &[probe::function("f", code)]);
    Ptxas::new("ptxas").assemble(&module, ptx.name(), &["--compile-only"]).map(drop)
}

#[test]
fn ptxas_accepts_every_form_on_every_architecture() {
    for ptx in Ptx::distinct() {
        let code = probes(ptx).iter().map(|probe| probe.text(None)).join("");
        assemble(ptx, &code).unwrap_or_else(|error| panic!("{}: {error}", ptx.name()));
    }
    assert_eq!(probes(architecture("sm_90")).len(), Variant::all().count());
}

#[test]
fn ptxas_takes_a_file_for_another_architecture_where_the_reader_does() {
    let own = Ptx::all().map(|ptx| (ptx, ptx));
    let files = ["sm_90a", "sm_100", "sm_100f"].map(architecture);
    let targets = ["sm_90", "sm_100", "sm_103a", "sm_110"].map(architecture);
    for (file, target) in own.chain(files.into_iter().cartesian_product(targets)) {
        let module = module_text(file, &[probe::function("f", "")]);
        let built = Ptxas::new("ptxas").assemble(&module, target.name(), &["--compile-only"]);
        assert_eq!(built.is_ok(), Module::parse(&module, target).is_ok(), "{} on {}", file.name(), target.name());
    }
}

#[test]
fn ptxas_refuses_the_forms_that_an_architecture_lacks() {
    let (old, new) = (architecture("sm_89"), architecture("sm_90"));
    let lacking = probes(new).into_iter().filter(|probe| Instruction::parse_one(&probe.instruction, old).is_err());
    let refused = lacking.map(|probe| assemble(old, &probe.text(None)).is_err()).collect_vec();
    assert!(!refused.is_empty() && !refused.contains(&false));
}

#[test]
fn operands_are_invalid_exactly_where_ptxas_says() {
    let ptx = architecture("sm_90");
    let registers = ".reg .b32 b; .reg .u32 u; .reg .s32 s; .reg .f32 f; .reg .b64 w; .reg .b16 h; .reg .pred p;";
    let cases = [
        "add.u32 u, s, b",
        "add.u32 u, f, b",
        "add.u32 w, u, b",
        "add.u32 _, u, b",
        "add.u32 u, b",
        "and.b32 f, f, u",
        "shl.b64 w, w, w",
        "shl.b16 h, h, u",
        "setp.lt.f32 p, f, b",
        "setp.lt.f32 p, u, b",
        "setp.lt.f32 p, f, 1",
        "setp.lt.u32 _|p, u, 1",
        "setp.lt.u32 b, u, 1",
        "selp.b32 b, 0f3f800000, 1, !p",
        "selp.u32 b, 0f3f800000, 1, p",
        "selp.b32 b, 1, 0, 2",
        "mov.b32 b, 1.5",
        "mov.f32 f, 1.5",
        "mov.u32 1, u",
        "mov.b64 {_, u}, w",
        "mov.b64 w, {h, h}",
        "cvt.u32.u8 w, h",
        "cvt.u32.u16 h, h",
        "cvt.u32.u16 u, f",
        "lop3.b32 b, b, b, b, u",
        "bfe.u32 b, b, 256, 1",
        "lop3.b32 b, b, b, b, (0xf0 & 0xcc) ^ 0xaa",
        "add.s16x2 b, b, 5",
        "add.s16x2 u, u, u",
        "@b add.u32 u, u, 1",
        "ld.param.u8 w, [arguments+3]",
        "ld.param.b32 b, [results]",
        "st.param.b32 [arguments], b",
        "addc.u32.cc u, u, u",
    ];
    for case in cases {
        let code = format!("{{ {registers} {case}; }}");
        let module = Module::parse(&probe::function("f", &code), ptx).unwrap();
        match (execute(&mut Terms::new(32), &module.functions[0], Role::Input), assemble(ptx, &code)) {
            (Ok(_), Ok(())) | (Err(Obstacle::Invalid(_)), Err(_)) => {}
            (ours, theirs) => panic!("{case}: lanefold says {:?}, ptxas {theirs:?}", ours.err()),
        }
    }
}

/// The words that straight-line SASS stores from registers that were last set to a constant.
fn stored_constants(code: &[&str]) -> HashMap<usize, u32> {
    let number = |text: &str| {
        let (sign, digits) = text.split_once("0x")?;
        u32::from_str_radix(digits, 16).ok().map(|value| if sign == "-" { value.wrapping_neg() } else { value })
    };
    let (mut known, mut stored) = (HashMap::<u32, u32>::new(), HashMap::new());
    for line in code {
        let words = line
            .split([' ', ','])
            .filter(|word| !word.is_empty())
            .map(|word| word.trim_end_matches(".reuse"))
            .collect_vec();
        let register = |word: &str| word.strip_prefix('R')?.parse::<u32>().ok();
        let value = |word: &str| {
            if word == "RZ" { Some(0) } else { register(word).map_or(number(word), |index| known.get(&index).copied()) }
        };
        let constant = match words[..] {
            [store, address, source] if store.starts_with("STG") => {
                let offset =
                    address.trim_end_matches(']').split_once('+').map_or(Some(0), |(_, offset)| number(offset));
                stored.extend(offset.map(|offset| offset as usize / 4).zip(value(source)));
                continue;
            }
            ["MOV", _, source] | ["IMAD.MOV.U32", _, "RZ", "RZ", source] => value(source),
            _ => None,
        };
        let Some(written) = words.iter().find_map(|word| register(word)) else { continue };
        match constant {
            Some(value) => drop(known.insert(written, value)),
            // A wide instruction writes the next register too.
            None => known.retain(|&index, _| index != written && index != written + 1),
        }
    }
    stored
}

/// `LANEFOLD_PTX_SAMPLES` sets how many times each table entry is tried, at least.
#[test]
fn ptxas_folds_constants_as_the_evaluator_does() {
    let samples = std::env::var("LANEFOLD_PTX_SAMPLES").map_or(80, |count| count.parse().unwrap());
    // Newer architectures write small constants as half-precision arithmetic.
    let (ptx, mut random) = (architecture("sm_75"), Rng::with_seed(2));
    // A 64-bit division stays a call, which `stored_constants` cannot follow.
    let forms = probes(ptx)
        .into_iter()
        .map(|probe| probe.form)
        .filter(|form| !matches!(&*form.cost_class, "parameter" | "return" | "divide64"));
    let mut all = Vec::new();
    for (_, forms) in &forms.chunk_by(|form| std::ptr::from_ref(form.entry)) {
        let forms = forms.collect_vec();
        for form in forms.iter().cycle().take(forms.len().max(samples)) {
            all.push(Probe::new(form, &mut random).with_constants(&probe::words(INPUT_WORDS, &mut random)));
        }
    }
    let (text, owners) = probe::module(ptx, &all);
    let sass =
        Ptxas::new("ptxas").sass(&as_kernels(&text, super::ptx_hardware::PROLOGUE).unwrap(), ptx.name(), &[]).unwrap();
    let folded: HashMap<String, _> =
        sass_functions(&sass).map(|(name, code)| (name, stored_constants(&code))).collect();

    let (mut compared, mut disagreements) = (BTreeMap::<&str, usize>::new(), BTreeSet::new());
    for (function, owners) in Module::parse(&text, ptx).unwrap().functions.iter().zip(owners) {
        for &(byte, ours) in &probe::expected(function, &vec![vec![]; 32])[0] {
            let (Some(word), probe) = (folded[&function.name].get(&(byte / 4)), owners[byte / 4]) else { continue };
            *compared.entry(probe.form.words[0]).or_default() += usize::from(byte % 4 == 0);
            if word.to_le_bytes()[byte % 4] != ours {
                disagreements.insert(format!("ptxas stores {word:#x} in {}", probe.text(None)));
            }
        }
    }
    println!("{} words compared: {compared:?}", compared.values().sum::<usize>());
    assert!(disagreements.is_empty(), "{}", disagreements.iter().take(20).join(""));
    let expected = "abs add addc and bfe bfi bfind brev clz cvt max min mul not or popc selp set setp shf shl shr slct sub subc xor";
    assert_eq!(expected.split(' ').filter(|name| !compared.contains_key(name)).collect_vec(), [""; 0], "never folded");
}
