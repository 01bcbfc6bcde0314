//! Translation validation of generated kernels. Each refutation is reduced, and must be one of llc's known miscompiles.
//!
//! `LANEFOLD_VALIDATE_KERNELS` is the number of kernels, and `LANEFOLD_VALIDATE_FROM` the first seed.

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::kernel_generator::Kernel;
use super::translation::{Class, Compiler, setting, split};
use super::translation_faults::known_fault;
use crate::toolchain::Tool;
use crate::{Error, Finding, Outcome};

const MAX_BATCH: u64 = 25;

/// The kernels as one module in SSA form.
pub fn module(kernels: &[Kernel], compiler: Compiler) -> String {
    let text = kernels.iter().map(|kernel| kernel.text(compiler.target)).join("\n");
    Tool::new("opt-22").run(["-passes=function(mem2reg,adce),globaldce", "-S"], &text).unwrap()
}

/// The module of `kernels`, and what is found of llc's code for it.
fn check(kernels: &[Kernel], compiler: Compiler) -> Result<(String, Vec<Finding>), Error> {
    let ir = module(kernels, compiler);
    compiler.compile(&ir, "").map(|code| compiler.verify(&ir, &code)).map(|findings| (ir, findings))
}

/// The module of a kernel that is as wrong as `kernel`, but is not if any more is taken out.
fn reduce(mut kernel: Kernel, outcome: Outcome, compiler: Compiler) -> (String, Finding) {
    let is_wrong = |kernel: &Kernel| {
        check(std::slice::from_ref(kernel), compiler).is_ok_and(|(_, findings)| findings[0].outcome() == outcome)
    };
    while let Some(shorter) = kernel.clone().shorter().find(is_wrong) {
        kernel = shorter;
    }
    let (ir, mut findings) = check(&[kernel], compiler).unwrap();
    (ir, findings.remove(0))
}

fn judge(kernel: &Kernel, finding: Finding, compiler: Compiler) -> Class {
    let outcome = finding.outcome();
    if !matches!(outcome, Outcome::Refuted | Outcome::Invalid) {
        let class = Class::of_unrefuted(&finding);
        if class != Class::Proven {
            println!("=== llc-22 {}: {finding}", compiler.flags());
        }
        return class;
    }
    let (ir, finding) = reduce(kernel.clone(), outcome, compiler);
    known_fault(compiler, &ir).map(Class::Miscompiled).unwrap_or_else(|| {
        println!("=== llc-22 {}\n{ir}{finding}\n", compiler.flags());
        Class::Unexplained
    })
}

/// Splits the batch until the kernels that llc cannot compile stand alone.
fn validate(kernels: &[Kernel], compiler: Compiler) -> Vec<Class> {
    match (check(kernels, compiler), kernels) {
        (Ok((_, findings)), _) => {
            kernels.iter().zip_eq(findings).map(|(kernel, finding)| judge(kernel, finding, compiler)).collect()
        }
        (Err(error), [kernel]) => {
            println!("=== llc-22 {} fails on k{}: {:.200}", compiler.flags(), kernel.seed, error.to_string());
            vec![Class::NotCompiled]
        }
        (Err(error), _) => {
            let parts = split(kernels, &error, |kernel, name| name == format!("k{}", kernel.seed));
            parts.into_iter().flat_map(|part| validate(part, compiler)).collect()
        }
    }
}

#[test]
fn the_kernels_that_llc_compiles_are_proven() {
    let compilers = Compiler::for_kernels();
    let (count, first) =
        (setting("LANEFOLD_VALIDATE_KERNELS", 3 * compilers.len() as u64), setting("LANEFOLD_VALIDATE_FROM", 0));
    let kernels = (first..first + count).map(Kernel::new).collect_vec();
    let batches = kernels.par_chunks(count.div_ceil(compilers.len() as u64).clamp(1, MAX_BATCH) as usize).enumerate();
    let cases: Vec<Class> =
        batches.flat_map_iter(|(index, kernels)| validate(kernels, compilers[index % compilers.len()])).collect();

    let counts: BTreeMap<Class, usize> = cases.iter().copied().counts().into_iter().collect();
    println!("{count} kernels from seed {first}, {} ways to run llc: {counts:?}", compilers.len());
    let count_of = |class| counts.get(&class).copied().unwrap_or(0);
    assert_eq!(count_of(Class::Unexplained), 0, "refuted or invalid, and not by a known fault");
    let proven = count_of(Class::Proven);
    assert!(proven * 100 >= cases.len() * 75, "under 75% are proven");
    assert!((proven + count_of(Class::Bounded)) * 100 >= cases.len() * 85, "under 85% are proven or bounded");
}
