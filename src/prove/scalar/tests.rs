//! Holds each trusted rewriting and encoding to the evaluator, on random terms.

use fastrand::Rng;
use itertools::Itertools;
use num_bigint::BigInt;
use rustc_hash::FxHashMap;

use super::algebra::{Algebra, Definition};
use super::form::LinearForm;
use super::sample::Samples;
use super::*;
use crate::prove::tests::seeds;
use crate::term::random::{self, Generator};
use crate::term::{Node, Spread};

/// Random terms over three inputs, without floats, and a Boolean that depends on them all.
fn random_terms(seed: u64, count: usize) -> (Terms, Vec<Term>, Term) {
    let (mut terms, mut rng) = (Terms::new(1), Rng::with_seed(seed));
    let choices: [&[u32]; 7] = [&[3, 4], &[8, 16, 32], &[32], &[32, 33], &[32, 64], &[64, 65, 128], &[24, 40, 100]];
    let widths = choices[rng.usize(..choices.len())].to_vec();
    let widest = widths[widths.len() - 1];
    let pool = ["a", "b", "c"].map(|name| {
        let limb = |low| terms.input(&format!("{name}{low}"), LIMB.min(widest - low), Spread::Uniform);
        let limbs = (0..widest).step_by(LIMB as usize).map(limb).collect_vec();
        terms.join(&limbs)
    });
    let mut generator = Generator { rng, pool: pool.to_vec(), widths, across_lanes: false };
    while generator.pool.len() < count {
        let Node { op, args, width } = generator.node(&mut terms);
        if !matches!(op, Op::FloatClass(_) | Op::FloatCompare(_)) {
            generator.pool.push(terms.make(op, &args, width));
        }
    }
    let all = generator.pool.iter().fold(terms.boolean(false), |parity, &term| {
        let sign = terms.sign(term);
        terms.xor(parity, sign)
    });
    (terms, generator.pool, all)
}

fn value_of(form: &LinearForm, atoms: &[BigInt]) -> BigInt {
    form.parts.iter().map(|(atom, coefficient)| coefficient * &atoms[*atom]).sum::<BigInt>() + &form.constant
}

#[test]
fn limbs_and_forms_have_the_values_of_their_terms() {
    for (seed, new_algebra) in seeds(400).cartesian_product([Algebra::default, Algebra::for_products]) {
        let (mut terms, pool, _) = random_terms(seed, 24);
        let whole = terms.join(&pool);
        let mut batch = Samples::new(&terms, whole).batch;
        let (mut algebra, mut forms) = (new_algebra(), Vec::new());
        // The second round sees what the first has learnt.
        for &term in pool.iter().chain(&pool) {
            let split = limbs::split(&mut terms, term, WideShifts::ByLimbs);
            assert_eq!(batch.evaluate(&terms, split).clone(), *batch.evaluate(&terms, term), "seed {seed}");
            forms.push((term, algebra.form(&terms, split, &mut FxHashMap::default())));
        }
        let in_words = forms.iter().map(|(_, form)| algebra.range_in_words(form)).collect_vec();
        for row in 0..48 {
            let mut atoms: Vec<BigInt> = Vec::new();
            for (definition, range) in algebra.atoms() {
                let value = match definition {
                    Definition::Opaque(term) => batch.evaluate(&terms, *term).get(row).into(),
                    Definition::Alias(form) => value_of(form, &atoms),
                    Definition::Floor(form, bits) => value_of(form, &atoms) >> bits,
                    Definition::Quotient(form, divisor) => value_of(form, &atoms) / divisor,
                    Definition::Product(left, right) => value_of(left, &atoms) * value_of(right, &atoms),
                    Definition::And(left, right) => value_of(left, &atoms) & value_of(right, &atoms),
                };
                assert!(range.low <= value && value <= range.high, "seed {seed}: {definition:?}");
                atoms.push(value);
            }
            for ((term, form), in_words) in forms.iter().zip(&in_words) {
                let (value, range) = (value_of(form, &atoms), algebra.range(form).meet(in_words.clone()));
                assert_eq!(value, batch.evaluate(&terms, *term).get(row).into(), "seed {seed}");
                assert!(range.low <= value && value <= range.high, "seed {seed}");
            }
        }
    }
}

#[test]
fn a_wide_shift_by_limbs_is_right_for_every_count() {
    for (op, width) in [Op::Shl, Op::Lshr, Op::Ashr].into_iter().cartesian_product([96, 128, 160, 256]) {
        let (mut terms, mut rng) = (Terms::new(1), Rng::with_seed(width.into()));
        let counts = (0..2 * width).map(BigUint::from).chain((0..width).map(|bit| BigUint::from(1u8) << bit));
        let counts = counts.flat_map(|count| std::iter::repeat_n(count, 4)).collect_vec();
        let [value, count] = ["value", "count"].map(|name| terms.input(name, width, Spread::Uniform));
        let mut batch = Batch::new(counts.len());
        batch.set(value, Column::new(width, counts.iter().map(|_| random::value(&mut rng, width))));
        batch.set(count, Column::new(width, counts));
        let whole = terms.make(op.clone(), &[value, count], width);
        let split = limbs::split(&mut terms, whole, WideShifts::ByLimbs);
        assert_ne!(split, limbs::split(&mut terms, whole, WideShifts::Whole));
        assert_eq!(batch.evaluate(&terms, split).clone(), *batch.evaluate(&terms, whole), "{op:?} on {width} bits");
    }
}

#[test]
fn merging_and_sweeping_keep_the_goal() {
    for seed in seeds(150) {
        let (mut terms, pool, parity) = random_terms(seed, 14);
        let fact = terms.sign(pool[8]);
        let goal = terms.and(parity, fact);
        let mut batch = Samples::new(&terms, parity).batch;
        let expected = batch.evaluate(&terms, goal).clone();
        let split = limbs::split(&mut terms, goal, WideShifts::ByLimbs);
        let mut portfolio = Portfolio { terms: &mut terms, algebra: Algebra::default(), work: 400_000 };
        let simple = portfolio.simplify(split);
        let swept = portfolio.sweep(simple);
        for changed in [simple, swept] {
            assert_eq!(*batch.evaluate(&terms, changed), expected, "seed {seed}");
        }
    }
}

#[test]
fn narrowing_keeps_the_goal() {
    for (limit, holds, spelling) in itertools::iproduct!(1..8, [false, true], [Spelling::LowBits, Spelling::Remainder])
    {
        let (mut terms, mut batch) = (Terms::new(1), Batch::new(256));
        let both = terms.input("both", 8, Spread::Uniform);
        batch.set(both, Column::Narrow((0..256).collect()));
        let [a, b] = [0, 4].map(|low| terms.extract(both, low, 4));
        let (either, limit, sum) = (terms.or(a, b), terms.constant(limit, 4), terms.add(a, b));
        let compare = if holds { terms.ult(either, limit) } else { terms.ult(limit, either) };
        let (bound, other) = (terms.literal(compare, holds), terms.eq(sum, either));
        let goal = terms.and(bound, other);
        let narrowed = narrow::narrow(&mut terms, goal, spelling).unwrap();
        assert_eq!(batch.evaluate(&terms, narrowed).clone(), *batch.evaluate(&terms, goal));
    }
}

#[test]
fn plain_carries_and_bounds_on_top_words_keep_the_goal() {
    let mut terms = Terms::new(1);
    let [x, y, z] = ["x", "y", "z"].map(|name| {
        let limbs = [0, 1].map(|limb| terms.input(&format!("{name}{limb}"), LIMB, Spread::Uniform));
        terms.join(&limbs)
    });
    let inner = terms.add(x, y);
    let (sum, limit) = (terms.add(z, inner), terms.constant(0x8000_0000_0000_0001, 64));
    let (carries, is_small) = (terms.ult(sum, x), terms.ult(y, limit));
    let goal = terms.and(carries, is_small);
    let mut batch = Samples::new(&terms, goal).batch;
    for changed in [terms.with_plain_carries(&[goal])[0], narrow::bound_top_words(&mut terms, goal)] {
        assert_ne!(changed, goal);
        assert_eq!(batch.evaluate(&terms, changed).clone(), *batch.evaluate(&terms, goal));
    }
}

#[test]
fn narrowing_uses_an_extension_only_where_it_holds() {
    for (extend, holds) in [Terms::zext, Terms::sext].into_iter().cartesian_product([false, true]) {
        let (mut terms, mut batch) = (Terms::new(1), Batch::new(256));
        let word = terms.input("word", 8, Spread::Uniform);
        batch.set(word, Column::Narrow((0..256).collect()));
        let low = terms.extract(word, 0, 5);
        let (extended, square) = (extend(&mut terms, low, 8), terms.mul(word, word));
        let (is_extended, other) = (terms.eq(word, extended), terms.sign(square));
        let promise = terms.literal(is_extended, holds);
        let goal = terms.and(promise, other);
        let narrowed = narrow::narrow(&mut terms, goal, Spelling::LowBits);
        assert_eq!(narrowed.is_some(), holds);
        assert_eq!(batch.evaluate(&terms, narrowed.unwrap_or(goal)).clone(), *batch.evaluate(&terms, goal));
    }
}

#[test]
fn encodings_allow_the_evaluated_values() {
    let mut integer_models = 0;
    for seed in seeds(150) {
        let (mut terms, pool, parity) = random_terms(seed, 10);
        let mut batch = Samples::new(&terms, parity).batch;
        let pin = |&term: &Term| {
            let value = terms.big_constant(batch.evaluate(&terms, term).get(0), terms.width(term));
            terms.eq(term, value)
        };
        let pins = pool.iter().map(pin).collect_vec();
        let (inputs, results) = (terms.all(pins[..3].to_vec()), terms.all(pins[3..].to_vec()));
        let [right, wrong] = [true, false].map(|value| {
            let literal = terms.literal(results, value);
            terms.and(inputs, literal)
        });
        assert!(matches!(bitvector::solve(&terms, right, &[], 10_000_000), Answer::Found(_)), "seed {seed}");
        assert!(matches!(bitvector::solve(&terms, wrong, &[], 10_000_000), Answer::Impossible), "seed {seed}");
        let right = limbs::split(&mut terms, right, WideShifts::ByLimbs);
        let answer = integer::solve(&terms, &mut Algebra::default(), right, 100_000);
        assert!(!matches!(answer, Answer::Impossible), "seed {seed}");
        integer_models += usize::from(matches!(answer, Answer::Found(_)));
    }
    assert!(integer_models > 100, "{integer_models}");
}

#[test]
fn clearing_adverse_variables_keeps_whether_a_goal_can_hold() {
    let mut cleared = 0;
    for seed in seeds(400) {
        let (mut terms, mut rng, mut batch) = (Terms::new(1), Rng::with_seed(seed), Batch::new(16));
        let mut pool = ["p", "q", "r", "s"].map(|name| terms.input(name, 1, Spread::Uniform)).to_vec();
        (0..4).for_each(|bit| batch.set(pool[bit], Column::Narrow((0..16).map(|row| row >> bit & 1).collect())));
        for _ in 0..8 {
            let [one, two, three] = [(); 3].map(|()| pool[rng.usize(..pool.len())]);
            let ways = [
                terms.not(one),
                terms.and(one, two),
                terms.or(one, two),
                terms.xor(one, two),
                terms.ite(one, two, three),
            ];
            pool.push(ways[[0, 0, 1, 1, 2, 3, 4][rng.usize(..7)]]);
        }
        let goal = terms.all(pool[9..].to_vec());
        let simpler = polarity::without_adverse_variables(&mut terms, goal);
        let left = terms.variables([simpler]);
        let [before, after] = [goal, simpler].map(|it| batch.evaluate(&terms, it).narrow().to_vec());
        let kept = (0..4).fold(0, |kept, bit| kept | usize::from(left.contains(&pool[bit])) << bit);
        assert_eq!(before.contains(&1), after.contains(&1), "seed {seed}");
        assert!((0..16).all(|row| after[row] == 0 || before[row & kept] == 1), "seed {seed}");
        cleared += usize::from(simpler != goal);
    }
    assert!(cleared > 40, "{cleared}");
}

#[test]
fn a_dot_product_is_cut_out_with_room_for_its_extremes() {
    for (signed, most) in [([true; 2], 4 * 128 * 128), ([false; 2], 4 * 255 * 255), ([true, false], -4 * 128 * 255i32)]
    {
        let mut terms = Terms::new(1);
        let words = ["a", "b"].map(|name| terms.input(name, LIMB, Spread::Uniform));
        let sum = terms.dot(words, [8; 2], signed, LIMB);
        for (value, is_possible) in [(most, true), (1 << 22, false)] {
            let value = terms.constant((value as u32).into(), LIMB);
            let goal = terms.eq(sum, value);
            let tail = dots::without_dot_products(&mut terms, goal).unwrap();
            assert_eq!(matches!(bitvector::solve(&terms, tail, &[], 100_000), Answer::Found(_)), is_possible);
        }
    }
}

#[test]
fn factors_are_merged_only_where_the_premise_makes_them_equal() {
    for (limit, can_differ) in [(32, false), (33, true)] {
        let mut terms = Terms::new(1);
        let [a, b] = ["a", "b"].map(|name| terms.input(name, LIMB, Spread::Uniform));
        let (count, [five_bits, limit]) =
            (terms.input("n", 6, Spread::Uniform), [31, limit].map(|it| terms.constant(it, LIMB)));
        let count = terms.zext(count, LIMB);
        let [one, other] = [count, terms.and(count, five_bits)].map(|count| {
            let shifted = terms.lshr(a, count);
            terms.dot([shifted, b], [8; 2], [true; 2], LIMB)
        });
        let (premise, differs) = (terms.ult(count, limit), terms.ne(one, other));
        let goal = terms.and(premise, differs);
        let merged = Portfolio { terms: &mut terms, algebra: Algebra::default(), work: 1_000_000 }.merge_factors(goal);
        assert_eq!(terms.is_zero(merged), !can_differ);
    }
}
