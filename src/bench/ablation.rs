//! What each part of the search, and each proof encoding, is worth.

use std::time::Duration;

use itertools::Itertools;
use rayon::prelude::*;

use super::Tools;
use super::baseline::Sizes;
use super::function::{self, Attempt, Front};
use super::results::{Ablations, EncodingTotals, Time, VariantTotals, milliseconds};
use super::suite::Unit;
use crate::codegen;
use crate::error::Error;
use crate::llvm;
use crate::optimize::{OptimizeOptions, Optimizer, Setup};
use crate::prove::{Budget, Encoding, Verdict};
use crate::rule::Family;
use crate::search::{Depth, timed};
use crate::target::Target;
use crate::verify::{prove_code, specify};

const PRESSURE_WEIGHTS: [f64; 3] = [0.0, 0.5, 2.0];

/// A tenth of the default, since the weaker encodings spend all that they are given.
const ENCODING_WORK: u32 = 1_000_000;

const ENCODINGS: [(&str, Encoding); 4] = [
    ("automatic", Encoding::Automatic),
    ("one lane, bit-vectors", Encoding::BitVectors),
    ("one lane, integers", Encoding::Integers),
    ("every lane, bit-vectors", Encoding::SpelledOut),
];

type Subject<'a> = (&'a Unit<'a>, &'a llvm::Function);

/// The last target of each vendor stands for the others.
pub fn is_run_on(target: Target, targets: &[Target]) -> bool {
    targets.iter().rfind(|other| Family::of(**other) == Family::of(target)) == Some(&target)
}

pub fn run(units: &[&Unit], stride: usize, target: Target, tools: &Tools) -> Result<Ablations, Error> {
    let all = units.iter().flat_map(|&unit| unit.module.functions.iter().map(move |function| (unit, function)));
    let subjects: Vec<Subject> = all.step_by(stride).collect();
    let mut runs: Vec<(String, Vec<Attempt>)> = Vec::new();
    for (name, setup) in variants(target)? {
        let optimizer = Optimizer::new(&setup);
        let attempt = |&(unit, function): &Subject| function::attempt(&optimizer, unit, function, Front::Omitted);
        runs.push((name, subjects.par_iter().with_max_len(1).map(attempt).collect()));
    }
    let is_common = |&index: &usize| runs.iter().all(|(_, attempts)| attempts[index].text.is_some());
    let common = (0..subjects.len()).filter(is_common).collect_vec();

    let totals = |(name, attempts): &(String, Vec<Attempt>)| {
        let compared = common.iter().map(|&index| &attempts[index]).collect_vec();
        Ok(VariantTotals {
            name: name.clone(),
            proven: attempts.iter().filter(|attempt| attempt.text.is_some()).count(),
            instructions: instructions(&compared, target, tools)?,
            registers: compared.iter().flat_map(|attempt| attempt.row.estimate).map(|code| code.registers).sum(),
            milliseconds: compared.iter().flat_map(|attempt| attempt.row.time).map(Time::total_ms).sum(),
        })
    };
    let (_, by_default) = &runs[0];
    let proofs =
        common.iter().filter_map(|&index| Some((subjects[index], by_default[index].text.as_ref()?))).collect_vec();
    Ok(Ablations {
        target: target.to_string(),
        stride,
        functions: common.iter().map(|&index| subjects[index].1.name.clone()).collect(),
        counted: tools.toolchain(target).is_some(),
        variants: runs.par_iter().map(totals).collect::<Result<_, Error>>()?,
        encoding_work: ENCODING_WORK,
        encodings: ENCODINGS.iter().map(|&(name, encoding)| prove_again(&proofs, name, encoding)).try_collect()?,
    })
}

/// The default comes first.
fn variants(target: Target) -> Result<Vec<(String, Setup)>, Error> {
    let default = Setup::new(target, &OptimizeOptions::default())?;
    let switched = [
        ("default", default.clone()),
        ("without discovered rules", Setup { uses_table: false, ..default.clone() }),
        ("without proposals", Setup { depth: Depth::Rules, ..default.clone() }),
        ("tree extraction", Setup { as_trees: true, ..default }),
    ];
    let weighted = PRESSURE_WEIGHTS.map(|weight| {
        let options = OptimizeOptions { pressure_weight: Some(weight), ..OptimizeOptions::default() };
        Ok((format!("pressure weight {weight}"), Setup::new(target, &options)?))
    });
    switched.into_iter().map(|(name, setup)| Ok((name.to_owned(), setup))).chain(weighted).collect()
}

fn instructions(attempts: &[&Attempt], target: Target, tools: &Tools) -> Result<u32, Error> {
    let Some(toolchain) = tools.toolchain(target) else {
        return Ok(attempts.iter().flat_map(|attempt| attempt.row.estimate).map(|code| code.instructions).sum());
    };
    // Two files may use one name, and a module cannot. So the nth use of a name goes in the nth module.
    let by_name = attempts.iter().into_group_map_by(|attempt| &attempt.row.name);
    let modules = by_name.into_values().flat_map(|uses| uses.into_iter().enumerate()).into_group_map();
    let count = |module: Vec<&&Attempt>| {
        let texts = module.iter().flat_map(|attempt| attempt.text.clone()).collect_vec();
        let sizes = Sizes::of_lanefold(&texts, target, toolchain)?;
        Ok(module
            .iter()
            .flat_map(|attempt| sizes.get(&attempt.row.name, target))
            .map(|size| size.cost.instructions)
            .sum::<u32>())
    };
    modules.into_values().map(count).sum()
}

/// Puts code that is already proven to the solver in one encoding.
fn prove_again(proofs: &[(Subject, &String)], name: &str, encoding: Encoding) -> Result<EncodingTotals, Error> {
    let prove = |&((unit, function), text): &(Subject, &String)| {
        let specification = specify(&unit.module, function, unit.target).map_err(Error::new)?;
        let module = codegen::module_text(unit.target, std::slice::from_ref(text));
        let mut time = Duration::ZERO;
        match timed(&mut time, || prove_code(&specification, module, Budget { work: ENCODING_WORK, encoding })) {
            Verdict::Refuted(counterexample) => Err(Error::new(format!(
                "the encoding \"{name}\" refutes the proven code of `{}`, which is a bug in lanefold: {counterexample}",
                function.name
            ))),
            verdict => Ok((matches!(verdict, Verdict::Proven(_)), time)),
        }
    };
    let verdicts: Vec<(bool, Duration)> = proofs.par_iter().with_max_len(1).map(prove).collect::<Result<_, Error>>()?;
    let proven = verdicts.iter().filter(|(is_proven, _)| *is_proven).count();
    let time = verdicts.iter().map(|(_, time)| time).sum();
    Ok(EncodingTotals {
        name: name.to_owned(),
        proven,
        unknown: verdicts.len() - proven,
        milliseconds: milliseconds(time),
    })
}
