//! The proof has teeth: code with one opcode, operand or constant changed is refuted whenever
//! running it tells it apart.

use fastrand::Rng;
use itertools::Itertools;

use super::{corpus, optimized, random_wave, specifications, target};
use crate::codegen::module_text;
use crate::prove::{Budget, Claim, Verdict};
use crate::term::Terms;
use crate::verify::{claim_of_text, prove_code};

#[rustfmt::skip]
const CONFUSED: [(&str, &str); 12] = [
    ("add", "sub"), ("_lt_", "_le_"), ("_ge_", "_gt_"), ("_eq_", "_ne_"), ("and", "or"), ("min", "max"), ("u32", "i32"),
    ("xor", "or"), (".lt", ".le"), (".cc", ""), ("addc", "add"), ("-1", "1"),
];

/// `line` with its opcode changed, or one number: a register's, or a constant.
fn mutate(line: &str, rng: &mut Rng) -> Option<String> {
    if rng.bool() {
        let swaps = CONFUSED.iter().flat_map(|&(one, other)| [(one, other), (other, one)]);
        let (from, to) = rng.choice(swaps.filter(|(from, _)| !from.is_empty() && line.contains(from)).collect_vec())?;
        return Some(line.replacen(from, to, 1));
    }
    let operands = line.find(' ')?;
    let (at, digit) =
        rng.choice(line.char_indices().filter(|&(at, digit)| at > operands && digit.is_ascii_digit()).collect_vec())?;
    Some(format!("{}{}{}", &line[..at], char::from(digit as u8 ^ 1), &line[at + 1..]))
}

fn fails_on_some_wave(terms: &Terms, claim: &Claim, rng: &mut Rng) -> bool {
    let roots = || claim.checks.iter().flat_map(|check| [check.when, check.source, check.candidate]);
    (0..8).any(|_| {
        let mut wave = random_wave(terms, roots(), rng);
        claim.checks.iter().any(|check| {
            let [when, source, candidate] =
                [check.when, check.source, check.candidate].map(|term| wave.evaluate(terms, term).clone());
            (0..terms.lanes() as usize).any(|lane| when.narrow()[lane] == 1 && source.get(lane) != candidate.get(lane))
        })
    })
}

#[test]
fn changed_code_that_runs_differently_is_refuted() {
    for (name, files) in
        [("gfx900", ["modular", "uniform"]), ("gfx1100", ["bool_logic", "wide"]), ("sm_90", ["bool_mask", "modular"])]
    {
        let (target, mut rng, mut refuted) = (target(name), Rng::with_seed(0), 0);
        for ir in files.map(corpus) {
            for (function, specification) in optimized(&ir, target).functions().iter().zip(specifications(&ir, target))
            {
                let lines = function.code().unwrap().lines().collect_vec();
                let is_work = |&at: &usize| {
                    lines[at].contains(", ") && !lines[at].trim_start().starts_with('.') && !lines[at].contains("param")
                };
                let work = (0..lines.len()).filter(is_work).collect_vec();
                for _ in 0..12 {
                    let at = work[rng.usize(..work.len())];
                    let Some(changed) = mutate(lines[at], &mut rng) else { continue };
                    let text = module_text(
                        target,
                        &[[&lines[..at], &[&changed], &lines[at + 1..], &[""]].concat().join("\n")],
                    );
                    let mut run = specification.clone();
                    if claim_of_text(&mut run, &text)
                        .is_ok_and(|claim| fails_on_some_wave(&run.terms, &claim, &mut rng))
                    {
                        match prove_code(&specification, text.clone(), Budget::default()) {
                            Verdict::Refuted(_) => refuted += 1,
                            // A borrow that is read as a carry, for one, has no agreed meaning.
                            Verdict::Unknown(reason) if reason.contains("unconfirmed") => {}
                            other => panic!("`{changed}` gives {other:?} in\n{text}"),
                        }
                    }
                }
            }
        }
        assert!(refuted > 80, "only {refuted} changes on {name} could be told apart");
    }
}
