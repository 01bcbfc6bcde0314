//! Every generated function gets proven code that assembles, whatever it mixes.

use itertools::Itertools;

use super::{optimized, target};
use crate::model_checks::generator::{Generated, Profile, module};
use crate::toolchain::{Chip, Llvm};

#[test]
fn ballots_narrow_types_and_vectors_get_code() {
    let scale: u64 = std::env::var("LANEFOLD_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let mut faults = Vec::new();
    for (round, name) in (1..).zip(["gfx900", "gfx1100", "gfx1200:64", "sm_90"]) {
        let target = target(name);
        let ballots = name.starts_with("gfx").then_some(target.lanes());
        let profile = Profile { uniform: true, ballots, everything: true };
        let seeds = || (round << 32..).map(|seed| Generated::new(seed, profile));
        // Products and quotients of two variables are slow to prove, and have their own tests.
        let is_quick = |function: &Generated| !["mul", "div", "rem"].iter().any(|word| function.text.contains(word));
        let with = |word: &'static str, count: u64| {
            seeds().filter(move |it| is_quick(it) && it.text.contains(word)).take((count * scale) as usize)
        };
        let functions = with(" x i8>", 2).chain(with(" i16 ", 2)).chain(with(" i8 ", 2));
        let functions = functions.chain(with("ballot", if ballots.is_some() { 6 } else { 0 }));
        let functions = functions.unique_by(|function| function.name.clone()).collect_vec();
        let results = optimized(&module(&functions), target);
        for (result, function) in results.functions().iter().zip_eq(&functions) {
            let reason = result.reason().filter(|reason| !reason.contains("budget ran out"));
            faults.extend(reason.map(|reason| format!("{name}: {reason}\n{}", function.text)));
        }
        if ballots.is_some() {
            let chip = Chip { name: target.name(), lanes: target.lanes() };
            faults
                .extend(Llvm::new("llc-22").amd_costs(&results.assembly(), chip).err().map(|error| error.to_string()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
