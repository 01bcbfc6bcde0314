//! Claims about waves: lanes, quantifiers, and faults that sampling cannot find.

use fastrand::Rng;
use itertools::Itertools;

use super::*;
use crate::term::random::{self, Generator};
use crate::term::{Spread, Step};

/// `count` seeds, times `LANEFOLD_TEST_SCALE`.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("LANEFOLD_TEST_SCALE").map_or(1, |scale| scale.parse().expect("the scale is a number"))
}

fn equal_when(when: Term, source: Term, candidate: Term) -> Claim {
    Claim { checks: vec![Check { name: "v0".to_owned(), when, source, candidate }], ..Claim::default() }
}

/// A claim about the active lanes, of which there is at least one.
fn equal_where_active(terms: &mut Terms, source: Term, candidate: Term) -> Claim {
    let exec = terms.exec();
    Claim { assumptions: vec![terms.nonzero(exec)], ..equal_when(terms.lane_bit(exec), source, candidate) }
}

fn outcome(terms: &mut Terms, claim: &Claim) -> String {
    match prove(terms, claim, (), Budget::default()) {
        Verdict::Proven(_) => "proven".to_owned(),
        Verdict::Refuted(_) => "refuted".to_owned(),
        Verdict::Unknown(reason) => reason,
    }
}

fn active_outcome(terms: &mut Terms, source: Term, candidate: Term) -> String {
    let claim = equal_where_active(terms, source, candidate);
    outcome(terms, &claim)
}

fn words(terms: &mut Terms) -> [Term; 2] {
    ["a", "b"].map(|name| terms.input(name, 32, Spread::PerLane))
}

#[test]
fn a_counterexample_is_small_and_shows_the_trace() {
    let mut terms = Terms::new(64);
    let (flag, value) = (terms.input("s0", 1, Spread::Uniform), terms.input("v0", 32, Spread::PerLane));
    let (zero, mask) = (terms.constant(0, 32), terms.zext(flag, 64));
    let bit = terms.lane_bit(mask);
    let (source, candidate) = (terms.ite(flag, value, zero), terms.ite(bit, value, zero));
    let mut claim = equal_where_active(&mut terms, source, candidate);
    claim.trace =
        vec![Step { line: 2, text: "s_cselect_b64 vcc, 1, 0".to_owned(), writes: vec![("vcc".to_owned(), mask)] }];
    let Verdict::Refuted(counterexample) = prove(&mut terms, &claim, (), Budget::default()) else { panic!() };
    let expected = "refuted: v0 differs in lane 1
  exec = 0x2   s0 = 0x1   v0[1] = 0x1
  source     v0[1] = 0x1
  candidate  v0[1] = 0x0
    2 | s_cselect_b64 vcc, 1, 0   vcc = 0x1";
    assert_eq!(counterexample.to_string(), expected);
    assert_eq!(counterexample.input("v0", counterexample.lane()), Some(1u8.into()));
    assert_eq!(serde_json::to_value(&counterexample).unwrap()["source"]["value"], "0x1");
}

#[test]
fn ballots_spelled_differently_are_equal_as_numbers() {
    let mut terms = Terms::new(64);
    let ([a, b], exec) = (words(&mut terms), terms.exec());
    let (below, above, equal) = (terms.slt(a, b), terms.slt(b, a), terms.eq(a, b));
    let (unequal, either) = (terms.not(equal), terms.or(below, above));
    let [unequal, either, below] = [unequal, either, below].map(|condition| {
        let mask = terms.active_ballot(condition, exec);
        terms.popcount(mask)
    });
    assert_eq!(active_outcome(&mut terms, unequal, either), "proven");
    assert_eq!(active_outcome(&mut terms, unequal, below), "refuted");
}

#[test]
fn the_first_lane_is_not_every_lane() {
    let mut terms = Terms::new(32);
    let ([a, b], exec) = (words(&mut terms), terms.exec());
    let sum = terms.add(a, b);
    let [first_a, first_b, first_sum] = [a, b, sum].map(|value| terms.read_first_lane(value, exec));
    let sum_of_firsts = terms.add(first_a, first_b);
    assert_eq!(active_outcome(&mut terms, first_sum, sum_of_firsts), "proven");
    assert_eq!(active_outcome(&mut terms, first_sum, sum), "refuted");
}

#[test]
fn an_unconfirmed_fact_refutes_only_if_it_cannot_matter() {
    let mut terms = Terms::new(32);
    let [a, b] = words(&mut terms);
    let fact = terms.fresh("carry", 1, Spread::PerLane, Role::Unconfirmed("the borrow's sense"));
    let [harmless, decisive, hopeless] = [(fact, a), (fact, b), (terms.boolean(false), b)].map(|(condition, other)| {
        let (flipped, same) = (terms.not(a), terms.xor(other, b));
        let (other, wrong) = (terms.xor(same, b), terms.ite(fact, flipped, b));
        let otherwise = if terms.is_zero(condition) { wrong } else { other };
        let candidate = terms.ite(condition, a, otherwise);
        active_outcome(&mut terms, a, candidate)
    });
    assert_eq!([harmless, hopeless], ["proven", "refuted"]);
    assert_eq!(decisive, "the result depends on an unconfirmed fact: the borrow's sense");
}

#[test]
fn one_choice_that_fits_is_enough() {
    let mut terms = Terms::new(32);
    let [a, b] = words(&mut terms);
    let [free, shared] =
        [Spread::PerLane, Spread::Uniform].map(|spread| terms.fresh("frozen", 32, spread, Role::Choice));
    let [even, even_a] = [free, a].map(|value| terms.add(value, value));
    let offset = terms.add(free, b);
    assert_eq!(active_outcome(&mut terms, offset, a), "proven");
    assert_eq!(active_outcome(&mut terms, even, even_a), "proven");
    assert_eq!(active_outcome(&mut terms, even, a), "refuted");
    // One value cannot fit all lanes.
    assert_eq!(active_outcome(&mut terms, shared, a), "refuted");
}

#[test]
fn impossible_assumptions_prove_nothing() {
    let mut terms = Terms::new(32);
    let [a, b] = words(&mut terms);
    let mut claim = equal_where_active(&mut terms, a, a);
    claim.assumptions.push(terms.ult(a, b));
    assert_eq!(outcome(&mut terms, &claim), "proven");
    claim.assumptions.push(terms.ult(b, a));
    assert_eq!(outcome(&mut terms, &claim), "the assumptions can never hold");
}

/// A reciprocal that is a little too coarse fails only for a few large dividends, first for one just below a multiple.
#[test]
fn only_exact_reciprocals_are_proven() {
    let mut seen = Vec::new();
    for (divisor, shift) in [1000u64, 86_400].into_iter().cartesian_product(64..=68) {
        let twos = divisor.trailing_zeros();
        let factor = (1u128 << shift).div_ceil((divisor >> twos).into());
        let hardest = u64::MAX / divisor * divisor - 1;
        let is_exact = (u128::from(hardest >> twos) * factor) >> shift == u128::from(hardest / divisor);
        let terms = &mut Terms::new(32);
        let (dividend, constant) = (terms.input("a", 64, Spread::PerLane), terms.constant(divisor, 64));
        let (quotient, halved) = (terms.udiv(dividend, constant), terms.extract(dividend, twos, 64 - twos));
        let (halved, factor) = (terms.zext(halved, 128), terms.big_constant(factor.into(), 128));
        let product = terms.mul(halved, factor);
        let upper = terms.extract(product, shift, 56);
        let estimate = terms.zext(upper, 64);
        let claim = equal_where_active(terms, quotient, estimate);
        let is_proven = matches!(prove(terms, &claim, (), Budget::quick()), Verdict::Proven(_));
        assert!(is_exact || !is_proven, "{divisor} by a shift of {shift}");
        seen.push((divisor, is_exact, is_proven));
    }
    for divisor in [1000, 86_400] {
        assert!(seen.contains(&(divisor, true, true)) && seen.contains(&(divisor, false, false)), "{seen:?}");
    }
}

#[test]
fn a_spent_budget_is_unknown() {
    let mut terms = Terms::new(32);
    let [a, b] = words(&mut terms);
    let (quotient, remainder) = (terms.udiv(a, b), terms.urem(a, b));
    let product = terms.mul(quotient, b);
    let whole = terms.add(product, remainder);
    let claim = equal_where_active(&mut terms, a, whole);
    let verdict = prove(&mut terms, &claim, (), Budget { work: 10_000, ..Budget::default() });
    assert!(matches!(verdict, Verdict::Unknown(reason) if reason.starts_with(SPENT)));
}

/// Terms over a wave of four lanes, with values so narrow that random claims are often true.
fn small_wave(seed: u64) -> (Terms, Generator) {
    let mut terms = Terms::new(4);
    let inputs = [("s", Spread::Uniform), ("a", Spread::PerLane), ("b", Spread::PerLane)];
    let mut pool = inputs.map(|(name, spread)| terms.input(name, 2, spread)).to_vec();
    pool.push(terms.exec());
    (terms, Generator { rng: Rng::with_seed(seed), pool, widths: vec![1, 2, 4], across_lanes: true })
}

#[test]
fn one_lane_agrees_with_lanes_spelled_out() {
    let mut counts = [0, 0];
    for seed in seeds(300) {
        let (mut terms, mut generator) = small_wave(seed);
        generator.grow(&mut terms, 12);
        let [assumption, when, source, candidate] = [(); 4].map(|()| generator.operand(&mut terms, 1));
        let claim = Claim { assumptions: vec![assumption], ..equal_when(when, source, candidate) };
        let [automatic, spelled_out] = [Encoding::Automatic, Encoding::SpelledOut]
            .map(|encoding| find_failure(&mut terms, &claim, Budget { encoding, ..Budget::default() }));
        match (automatic, spelled_out) {
            (Answer::Impossible, Answer::Impossible) => counts[0] += 1,
            (Answer::Found(_), Answer::Found(_)) => counts[1] += 1,
            answers => panic!("seed {seed}: {answers:?}"),
        }
    }
    assert!(counts.iter().all(|&count| count > 60), "{counts:?}");
}

#[test]
fn no_concrete_wave_is_ruled_out() {
    for seed in seeds(120) {
        let (mut terms, mut generator) = small_wave(seed);
        let mut wave = Wave::default();
        for &input in &generator.pool {
            let values = (0..4).map(|_| random::value(&mut generator.rng, terms.width(input))).collect_vec();
            wave.values.insert(input, if terms.is_uniform(input) { vec![values[0].clone(); 4] } else { values });
        }
        generator.grow(&mut terms, 14);
        let mut batch = wave.batch(&terms);
        let pin = |&term: &Term| {
            let value = terms.big_constant(batch.evaluate(&terms, term).get(seed as usize % 4), terms.width(term));
            terms.eq(term, value)
        };
        let pins = generator.pool.iter().map(pin).collect_vec();
        let seen = terms.all(pins);
        assert!(matches!(find_wave(&terms, &[], seen, Budget::default()), Answer::Found(_)), "seed {seed}");
    }
}

/// A sum of limbs whose carries are found by compares. `fault` may change each carry.
fn sum_by_compares(
    terms: &mut Terms,
    [a, b]: [Term; 2],
    limb: u32,
    mut fault: impl FnMut(&mut Terms, Term, Term) -> Term,
) -> Term {
    let (mut carry, mut limbs) = (terms.boolean(false), Vec::new());
    for low in (0..terms.width(a)).step_by(limb as usize) {
        let (a, b, carry_in) = (terms.extract(a, low, limb), terms.extract(b, low, limb), terms.zext(carry, limb));
        let partial = terms.add(a, b);
        let sum = terms.add(partial, carry_in);
        let (first, second) = (terms.ult(partial, a), terms.ult(sum, partial));
        let either = terms.or(first, second);
        carry = fault(terms, either, sum);
        limbs.push(sum);
    }
    terms.join(&limbs)
}

#[test]
fn long_carry_chains_need_no_solver() {
    for limb in [16, 32, 64] {
        let mut terms = Terms::new(32);
        let inputs = ["a", "b"].map(|name| terms.input(name, 1024, Spread::PerLane));
        let (source, candidate) =
            (terms.add(inputs[0], inputs[1]), sum_by_compares(&mut terms, inputs, limb, |_, carry, _| carry));
        let claim = equal_where_active(&mut terms, source, candidate);
        assert!(
            matches!(prove(&mut terms, &claim, (), Budget { work: 1, ..Budget::default() }), Verdict::Proven(_)),
            "{limb}"
        );
    }
}

#[test]
fn a_carry_that_is_wrong_for_one_sum_is_found() {
    for (seed, encoding) in seeds(2).cartesian_product([Encoding::Automatic, Encoding::BitVectors, Encoding::Integers])
    {
        let (mut terms, mut rng) = (Terms::new(32), Rng::with_seed(seed));
        let inputs = ["a", "b"].map(|name| terms.input(name, 256, Spread::PerLane));
        let (needle, faulty, mut index) = (terms.constant(rng.u64(..), 32), rng.u32(..7), 0);
        let candidate = sum_by_compares(&mut terms, inputs, 32, |terms, carry, sum| {
            index += 1;
            let hit = terms.eq(sum, needle);
            if index - 1 == faulty { terms.xor(carry, hit) } else { carry }
        });
        let source = terms.add(inputs[0], inputs[1]);
        let claim = equal_where_active(&mut terms, source, candidate);
        let verdict = prove(&mut terms, &claim, (), Budget { encoding, ..Budget::default() });
        assert!(matches!(verdict, Verdict::Refuted(_)), "seed {seed}, {encoding:?}: {verdict:?}");
    }
}

#[test]
fn cvc5_answers_the_scripts() {
    for seed in seeds(30) {
        let (mut terms, mut generator) = small_wave(seed);
        generator.grow(&mut terms, 8);
        let [when, source, candidate] = [(); 3].map(|()| generator.operand(&mut terms, 1));
        let claim = equal_when(when, source, candidate);
        let file = tempfile::Builder::new().suffix(".smt2").tempfile().unwrap();
        std::fs::write(&file, smt2(&mut terms, &claim)).unwrap();
        let output = std::process::Command::new("cvc5").arg(file.path()).output().expect("cvc5 is on the path");
        let expected = if outcome(&mut terms, &claim) == "proven" { "unsat" } else { "sat" };
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), expected, "seed {seed}");
    }
}
