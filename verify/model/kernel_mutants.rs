//! Spoils llc's code for generated kernels, one line at a time. A mutant that behaves differently when it is run
//! must not be proven. The run has real branches and bytes at addresses, and no part of a proof.
//!
//! `LANEFOLD_MUTANTS` is the number of kernels, and `LANEFOLD_VALIDATE_FROM` the first seed.

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;
use regex::Regex;

use super::kernel_generator::Kernel;
use super::kernel_translation::module;
use super::translation::{Compiler, setting};
use crate::verify::differs_when_run;
use crate::{Outcome, Source, VerifyOptions, verify};

const MUTANTS_OF_EACH: usize = 12;
/// So many of them, llc's own code first, are also checked against that code.
const HELD_TO_ASSEMBLY: usize = 4;
const LAUNCHES: u64 = 14;

/// Each may stand for the other.
const SWAPS: &str = "_or_:_and_ _xor_:_or_ execz:execnz scc0:scc1 vccz:vccnz _lt_:_le_ _gt_:_ge_ _eq_:_ne_ andn2:and \
    and_not1:and _add_:_sub_ _u32:_i32 lshr:ashr ubyte:sbyte _u8:_i8 short:byte _b16:_b8 exec:vcc cmpx:cmp \
    @%:@!% .lt.:.le. .eq.:.ne. .u32:.s32 and.:or. add.:sub. .b16:.b8 global:shared";

fn mutant(code: &str, rng: &mut Rng) -> Option<String> {
    let mut lines = code.lines().map(str::to_owned).collect_vec();
    let is_code = |line: &String| {
        line.starts_with('\t') && line[1..].starts_with(|first: char| first.is_ascii_lowercase() || first == '@')
    };
    let places = lines
        .iter()
        .positions(|line| is_code(line) && !line.contains("s_delay") && !line.contains("s_wait"))
        .collect_vec();
    // Half of the mutants of code with a loop are in that loop, where only induction can tell.
    let header =
        rng.choice(lines.iter().positions(|line| line.contains("Loop Header")).collect_vec()).filter(|_| rng.bool());
    let label = header.and_then(|at| {
        Some((
            at,
            lines[..=at].iter().rev().find_map(|line| line.split_once(':').filter(|_| line.starts_with(['.', '$'])))?.0,
        ))
    });
    let body = label.and_then(|(start, label)| {
        Some(start..=lines.iter().rposition(|line| line.trim_end_matches(';').ends_with(label))?)
    });
    let within = places.iter().copied().filter(|at| body.as_ref().is_none_or(|body| body.contains(at))).collect_vec();
    let (at, other) = (rng.choice(within)?, places[rng.usize(..places.len())]);
    let replace = |line: &str, pattern: &str, rng: &mut Rng, new: &dyn Fn(&str, &mut Rng) -> Option<String>| {
        let found = rng.choice(Regex::new(pattern).unwrap().find_iter(line).collect_vec())?;
        Some(format!("{}{}{}", &line[..found.start()], new(found.as_str(), rng)?, &line[found.end()..]))
    };
    match rng.u8(..8) {
        0 => drop(lines.remove(at)),
        1 => {
            let moved = lines.remove(at);
            lines.insert((at + rng.usize(..7)).saturating_sub(3).clamp(places[0], places[places.len() - 1]), moved);
        }
        2 => lines.insert(at, lines[other].clone()),
        3 | 4 => {
            let names = r"\b[vs]\d+\b|\b[vs]\[\d+:\d+\]|%[a-z]+\d+|(\.L|\$L__)BB\d+_\d+";
            let all = Regex::new(names).unwrap().find_iter(code).map(|found| found.as_str()).unique().collect_vec();
            let shape = |name: &str| name.replace(|letter: char| letter.is_ascii_digit(), "");
            let alike = |name: &str, rng: &mut Rng| {
                rng.choice(all.iter().filter(|other| shape(other) == shape(name) && **other != name).collect_vec())
                    .map(|it| (*it).to_owned())
            };
            lines[at] = replace(&lines[at], names, rng, &alike)?;
        }
        5 => {
            let moved = |number: &str, rng: &mut Rng| {
                Some(format!("{}{}", &number[..1], number[1..].parse::<u32>().ok()? ^ 1 << rng.u32(..4)))
            };
            lines[at] = replace(&lines[at], r"[ :+]\d+\b", rng, &moved)?;
        }
        _ => {
            let swaps = SWAPS
                .split_whitespace()
                .filter_map(|pair| pair.split_once(':'))
                .flat_map(|(one, other)| [(one, other), (other, one)]);
            let (old, new) = rng.choice(swaps.filter(|(old, _)| lines[at].contains(old)).collect_vec())?;
            lines[at] = lines[at].replacen(old, new, 1);
        }
    }
    Some(lines.join("\n"))
}

/// The verdict on `mutant` with llc's own code as the source. All is live that a caller may look at.
fn against_assembly(code: &str, mutant: &str, compiler: Compiler) -> Option<Outcome> {
    let live = (0..48).flat_map(|index| [format!("v{index}"), format!("s{}", 30 + index)]).chain(["exec".to_owned()]);
    let options = match compiler.is_amd() {
        true => VerifyOptions { live_out: live.collect(), assume_active: true, ..Default::default() },
        false => VerifyOptions::default(),
    };
    let report = verify(&Source::new("llc.s", code), &Source::new("mutant.s", mutant), compiler.target, &options);
    Some(report.ok()?.findings()[0].outcome())
}

/// For each mutant of the kernel that can be run: whether it is held to assembly, whether it differs, and its verdict.
fn mutants(seed: u64, compiler: Compiler) -> Vec<(bool, bool, Outcome)> {
    let ir = module(&[Kernel::new(seed)], compiler);
    let Ok(code) = compiler.compile(&ir, "") else { return Vec::new() };
    let differs = |code: &str| {
        differs_when_run(&Source::new("kernel.ll", &ir), &Source::new("mutant.s", code), compiler.target, LAUNCHES)
    };
    let (mut rng, is_miscompiled) = (Rng::with_seed(seed), differs(&code) != Some(false));
    let mutants = std::iter::repeat_with(|| mutant(&code, &mut rng)).flatten().take(MUTANTS_OF_EACH);
    let judge = |(position, mutant): (usize, String)| {
        let differs = differs(&mutant)?;
        let second = (position < HELD_TO_ASSEMBLY).then(|| against_assembly(&code, &mutant, compiler)).flatten();
        let outcomes = [Some(compiler.verify(&ir, &mutant)[0].outcome()), second];
        let is_proven = outcomes[0] == Some(Outcome::Proven) || second == Some(Outcome::Proven) && !is_miscompiled;
        assert!(!(differs && is_proven), "llc-22 {}\n{ir}\n{outcomes:?} for\n{mutant}", compiler.flags());
        Some([false, true].into_iter().zip(outcomes).filter_map(move |(kind, outcome)| Some((kind, differs, outcome?))))
    };
    [code.clone()].into_iter().chain(mutants).enumerate().filter_map(judge).flatten().collect()
}

#[test]
fn a_mutant_that_behaves_differently_is_never_proven() {
    let (compilers, first) = (Compiler::for_kernels(), setting("LANEFOLD_VALIDATE_FROM", 0));
    let seeds = first..first + setting("LANEFOLD_MUTANTS", compilers.len() as u64);
    let all: Vec<(bool, bool, Outcome)> =
        seeds.into_par_iter().flat_map_iter(|seed| mutants(seed, compilers[seed as usize % compilers.len()])).collect();
    println!(
        "mutants, by whether the source is assembly, by whether they differ when run and by verdict: {:?}",
        all.iter().sorted().dedup_with_count().collect_vec()
    );
    for is_assembly in [false, true] {
        let own = all
            .iter()
            .filter(|found| found.0 == is_assembly)
            .map(|&(_, differs, outcome)| (differs, outcome))
            .collect_vec();
        let count = |wanted: (bool, Outcome)| own.iter().filter(|&&found| found == wanted).count();
        assert!(count((true, Outcome::Refuted)) * 6 > own.len(), "too few mutants are told from their sources");
        assert!(count((false, Outcome::Proven)) * 20 > own.len(), "too few are proven for the test to show anything");
    }
}
