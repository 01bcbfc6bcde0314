//! `make gpu-check`: every modelled instruction and the optimized corpus, on a GPU.

use std::path::Path;

use fastrand::Rng;
use itertools::Itertools;

use super::ptx_assembler::{architecture, probes};
use super::ptx_driver::Gpu;
use super::ptx_probe as probe;
use crate::target::ptx::{Function, Module, Ptx};
use crate::toolchain::{Ptxas, SPACING, as_kernels};
use crate::{OptimizeOptions, Source, Target, optimize};

const THREADS: usize = 1024;
/// Each thread has 16 KiB to itself: its result, and then its arguments.
const THREAD_WORDS: usize = 4096;
pub const PROLOGUE: &str = ".reg .b64 %memory; .reg .b32 %id<3>; ld.param.u64 %memory, [pointer]; \
    mov.u32 %id0, %ctaid.x; mov.u32 %id1, %ntid.x; mov.u32 %id2, %tid.x; mad.lo.u32 %id0, %id0, %id1, %id2; \
    mad.wide.u32 %memory, %id0, 16384, %memory;";

/// What `lanefold opt` prints for a file of IR.
pub fn optimized(file: &Path, ptx: Ptx) -> String {
    let (source, target) = (Source::read(file).unwrap(), Target::new(ptx.name(), None).unwrap());
    let optimized = optimize(&source, target, &OptimizeOptions::default()).unwrap();
    assert!(optimized.functions().iter().all(|function| function.code().is_some()), "{}", file.display());
    optimized.assembly()
}

/// Runs `function` on random arguments in memory. Gives how many result bytes were compared, and
/// each result word that differs in some thread.
fn compare(function: &Function, run: impl FnOnce(&mut [u32])) -> (usize, Vec<(usize, String)>) {
    let mut random = Rng::with_seed(3);
    let mut arguments = || {
        function.parameters.iter().map(|each| probe::words(each.bytes.div_ceil(4) as usize, &mut random)).collect_vec()
    };
    let threads = (0..THREADS).map(|_| arguments()).collect_vec();
    let mut memory = vec![0xdead_beef; THREADS * THREAD_WORDS];
    for (own, arguments) in memory.chunks_mut(THREAD_WORDS).zip(&threads) {
        for (index, words) in arguments.iter().enumerate() {
            own[(1 + index) * SPACING / 4..][..words.len()].copy_from_slice(words);
        }
    }
    run(&mut memory);
    let expected = probe::expected(function, &threads);
    let bytes = expected
        .iter()
        .enumerate()
        .flat_map(|(thread, bytes)| bytes.iter().map(move |&(byte, value)| (thread, byte, value)));
    let found = |thread: usize, byte: usize| memory[thread * THREAD_WORDS + byte / 4];
    let wrong = bytes.clone().filter(|&(thread, byte, value)| found(thread, byte).to_le_bytes()[byte % 4] != value);
    let wrong = wrong.unique_by(|(_, byte, _)| byte / 4).map(|(thread, byte, value)| {
        let (word, arguments) = (found(thread, byte), &threads[thread]);
        (byte / 4, format!("byte {} of {word:#010x} should be {value:#04x}, given {arguments:x?}", byte % 4))
    });
    (bytes.count(), wrong.collect())
}

#[test]
#[ignore = "needs an NVIDIA GPU; run make gpu-check"]
fn the_gpu_agrees_with_the_evaluator() {
    let gpu = Gpu::require();
    let (mut compared, mut failures) = (0, 0);
    let mut check = |text: &str, describe: &dyn Fn(usize, usize) -> String| {
        let module = gpu.load(&as_kernels(text, PROLOGUE).unwrap()).unwrap();
        for (index, function) in Module::parse(text, gpu.ptx).unwrap().functions.iter().enumerate() {
            let (count, wrong) = compare(function, |memory| {
                gpu.run(&module, &function.name, THREADS as u32, memory).unwrap();
            });
            (compared, failures) = (compared + count, failures + wrong.len());
            for (word, difference) in wrong {
                println!("{}, {}: {difference}", function.name, describe(index, word));
            }
        }
    };
    let probes = probes(gpu.ptx);
    let (text, owners) = probe::module(gpu.ptx, &probes);
    check(&text, &|function, word| owners[function][word].instruction.clone());
    for file in super::ptx_llc::corpus() {
        check(&optimized(&file, gpu.ptx), &|_, word| format!("word {word}"));
    }
    println!("{} ({}): {} forms and the corpus, {compared} bytes compared", gpu.name, gpu.architecture, probes.len());
    assert_eq!(failures, 0, "result words differ");
}

#[test]
fn the_kernels_assemble() {
    let ptx = architecture("sm_90");
    let probes = probes(ptx);
    let (text, owners) = probe::module(ptx, &probes);
    let costs = Ptxas::new("ptxas").whole_costs(&as_kernels(&text, PROLOGUE).unwrap(), ptx.name()).unwrap();
    assert_eq!(costs.keys().filter(|name| name.starts_with("probe")).count(), owners.len());
    for (function, owners) in Module::parse(&text, ptx).unwrap().functions.iter().zip(owners) {
        let expected = probe::expected(function, &vec![vec![vec![1; probe::INPUT_WORDS]]; 32]);
        assert_eq!(expected[0].is_empty(), owners[0].form.has("ret"), "{}", function.name);
    }
}

#[test]
fn the_optimized_corpus_assembles() {
    let ptx = architecture("sm_90");
    for file in super::ptx_llc::corpus() {
        let text = optimized(&file, ptx);
        let costs = Ptxas::new("ptxas").whole_costs(&as_kernels(&text, PROLOGUE).unwrap(), ptx.name()).unwrap();
        assert_eq!(costs.len(), Module::parse(&text, ptx).unwrap().functions.len(), "{}", file.display());
    }
}

#[test]
fn a_wrong_result_is_noticed() {
    let text = ".func (.param .b32 r) f(.param .b32 a) { .reg .b32 x; ld.param.b32 x, [a]; not.b32 x, x; st.param.b32 [r], x; }";
    let module = Module::parse(text, architecture("sm_90")).unwrap();
    let failures = |step: fn(u32) -> u32| {
        let run = |memory: &mut [u32]| memory.chunks_mut(THREAD_WORDS).for_each(|own| own[0] = step(own[SPACING / 4]));
        compare(&module.functions[0], run).1.len()
    };
    assert_eq!((failures(|word| !word), failures(u32::wrapping_neg)), (0, 1));
}
