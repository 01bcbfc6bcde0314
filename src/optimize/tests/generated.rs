//! Every generated function gets proven code that assembles, whatever it mixes.

use fastrand::Rng;
use itertools::Itertools;

use super::{optimized, target};
use crate::model_checks::generator::{Generated, Profile};
use crate::toolchain::{Chip, Llvm};

/// Reasons for having no code that are no fault.
const LIMITS: [&str; 2] = ["budget ran out", "division needs"];

/// A function in which ballots feed the arithmetic and the compares behind further ballots.
fn ballot_chain(seed: u64, lanes: u32) -> String {
    let (mut rng, ty) = (Rng::with_seed(seed), format!("i{lanes}"));
    let mut body = String::new();
    for step in 2..4 {
        let [first, second] = [step, rng.u32(..=step)].map(|index| format!("%x{index}"));
        let predicate = rng.choice(["eq", "ult", "ugt", "sle", "sgt"]).unwrap();
        let [mix, carry] =
            [["add", "sub", "xor", "and"], ["add", "sub", "add", "or"]].map(|all| rng.choice(all).unwrap());
        body += &format!(
            "  %p{step} = icmp {predicate} {ty} {first}, %x{}
  %m{step} = call {ty} @llvm.amdgcn.ballot.{ty}(i1 %p{step})
  %s{step} = {mix} {ty} %m{step}, {second}
  %z{step} = zext i1 %p{step} to {ty}
  %x{} = {carry} {ty} %s{step}, %z{step}\n",
            rng.u32(..step),
            step + 1,
        );
    }
    format!("define {ty} @chain{seed}({ty} %x0, {ty} %x1, {ty} %x2) {{\n{body}  ret {ty} %x4\n}}\n")
}

#[test]
fn ballots_narrow_types_and_vectors_get_code() {
    let scale: usize = std::env::var("LANEFOLD_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let mut faults = Vec::new();
    for (round, name) in (1..).zip(["gfx900", "gfx1100", "gfx1200", "sm_90"]) {
        let target = target(name);
        let ballots = name.starts_with("gfx").then_some(target.lanes());
        let profile = Profile { uniform: true, ballots, everything: true };
        // Products and quotients of two variables are slow to prove, and have their own tests.
        let is_quick = |text: &String| !["mul", "div", "rem", "fsh"].iter().any(|word| text.contains(word));
        let with = |word: &'static str| {
            let texts = (round << 32..).map(move |seed| Generated::new(seed, profile).text);
            texts.filter(move |text| is_quick(text) && text.contains(word)).take(scale)
        };
        let mut functions = [" x i8>", " i16 ", " i8 "].into_iter().flat_map(with).collect_vec();
        if let Some(lanes) = ballots {
            functions
                .extend(with("ballot").chain((round << 32..).take(2 * scale).map(|seed| ballot_chain(seed, lanes))));
        }
        let functions = functions.into_iter().unique().collect_vec();
        let results = optimized(&functions.concat(), target);
        for (result, text) in results.functions().iter().zip_eq(&functions) {
            let reason = result.reason().filter(|reason| !LIMITS.iter().any(|limit| reason.contains(limit)));
            faults.extend(reason.map(|reason| format!("{name}: {reason}\n{text}")));
        }
        if ballots.is_some() {
            let chip = Chip { name: target.name(), lanes: target.lanes() };
            faults
                .extend(Llvm::new("llc-22").amd_costs(&results.assembly(), chip).err().map(|error| error.to_string()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
