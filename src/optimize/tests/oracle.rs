//! Emitted code, run on a whole concrete wave, against `lli-22` on the source.

use fastrand::Rng;
use itertools::Itertools;
use num_bigint::BigUint;

use super::{optimized, random_wave, specifications, target};
use crate::codegen::module_text;
use crate::llvm::Module;
use crate::model_checks::generator::{Generated, Profile, module};
use crate::model_checks::reader::{evaluate, run_with_lli};
use crate::term::ones;
use crate::verify::claim_of_text;

#[test]
fn emitted_code_computes_what_lli_does() {
    let scale: u64 = std::env::var("LANEFOLD_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let targets = ["gfx700", "gfx900", "gfx942", "gfx950", "gfx1100", "gfx1200:64", "sm_80", "sm_90"];
    for (round, name) in (0..).zip(targets) {
        let (target, count) = (target(name), 12 * scale);
        let profile = Profile { uniform: true, ..Profile::default() };
        let functions = (round * count..(round + 1) * count).map(|seed| Generated::new(seed, profile)).collect_vec();
        let (ir, mut rng) = (module(&functions), Rng::with_seed(round));
        let (parsed, results) = (Module::parse(&ir).unwrap(), optimized(&ir, target));
        let (mut calls, mut found) = (Vec::new(), Vec::new());
        for (index, mut specification) in specifications(&ir, target).into_iter().enumerate() {
            let result = &results.functions()[index];
            let code =
                result.code().unwrap_or_else(|| panic!("{name}: {:?}\n{}", result.reason(), functions[index].text));
            let claim = claim_of_text(&mut specification, &module_text(target, &[code.to_owned()])).unwrap();
            let terms = &mut specification.terms;
            let (arguments, exec) =
                (specification.layout.bind_arguments(terms, &specification.signature).scalars, terms.exec());
            // A result that is the source's very term has no check.
            let word = |source| claim.checks.iter().find(|it| it.source == source).map_or(source, |it| it.candidate);
            let words = specification.results.iter().map(|expected| word(expected.piece.value)).collect_vec();
            let value = terms.join(&words);
            let mut wave = random_wave(terms, arguments.iter().copied().chain([value, exec]), &mut rng);
            let active = wave.evaluate(terms, exec).narrow()[0];
            for lane in (0..target.lanes() as usize).filter(|lane| active >> lane & 1 == 1) {
                let values: Vec<BigUint> =
                    arguments.iter().map(|&argument| wave.evaluate(terms, argument).get(lane)).collect();
                if evaluate(&parsed.functions[index], &values).is_some() {
                    found.push(wave.evaluate(terms, value).get(lane) & ones(functions[index].result));
                    calls.push((&functions[index], values));
                }
            }
        }
        assert!(calls.len() as u64 > 4 * count, "too few lanes are free of poison");
        for ((function, arguments), (found, expected)) in
            calls.iter().zip(found.iter().zip_eq(run_with_lli(&functions, &calls)))
        {
            assert_eq!(*found, expected, "on {name} with {arguments:?}:\n{}", function.text);
        }
    }
}
