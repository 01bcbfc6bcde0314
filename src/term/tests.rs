//! Holds the simplifier and the batch evaluator to the plain meaning of each operator.

use fastrand::Rng;
use itertools::Itertools;
use num_bigint::BigUint;
use z3::ast::{Ast, BV, Bool, Float};
use z3::{SatResult, Solver, Sort};

use super::random::{self, Generator};
use super::{Batch, Column, FloatClass, FloatOrder, Node, Op, Spread, Terms, ones};

const LANES: usize = 8;

/// The value of `node` in each lane of one wave, by the definitions.
fn by_definition(terms: &Terms, node: &Node, args: &[Vec<BigUint>]) -> Vec<BigUint> {
    let last_width = node.args.last().map_or(0, |&arg| terms.width(arg));
    let in_lane = |lane: usize| match node.op {
        Op::LaneId => lane.into(),
        Op::LaneBit => args[0][lane].bit(lane as u64).into(),
        Op::Ballot => args[0].iter().enumerate().map(|(other, bit)| bit << other).sum(),
        Op::ReadLane => args[0][usize::try_from(&args[1][lane] % LANES).unwrap()].clone(),
        _ => node.op.apply(&args.iter().map(|arg| &arg[lane]).collect_vec(), last_width, node.width),
    };
    (0..LANES).map(in_lane).collect()
}

#[test]
fn simplified_terms_evaluate_as_defined() {
    for seed in 0..1500 {
        let (mut terms, mut batch, mut rng) = (Terms::new(LANES as u32), Batch::new(LANES), Rng::with_seed(seed));
        let widths = vec![1, 8, [16, 32, 33, 64, 100][rng.usize(..5)]];
        let pool = vec![
            terms.exec(),
            terms.input("a", widths[2], Spread::PerLane),
            terms.input("b", widths[2], Spread::PerLane),
        ];
        batch.set(pool[0], Column::Narrow(vec![rng.u64(..256); LANES]));
        for &input in &pool[1..] {
            batch.set(input, Column::new(widths[2], (0..LANES).map(|_| random::value(&mut rng, widths[2]))));
        }
        let mut generator = Generator { rng, pool, widths, across_lanes: true };
        for _ in 0..30 {
            let node = generator.node(&mut terms);
            let made = terms.make(node.op.clone(), &node.args, node.width);
            let mut lanes_of = |term| (0..LANES).map(|lane| batch.evaluate(&terms, term).get(lane)).collect_vec();
            let expected = by_definition(&terms, &node, &node.args.iter().map(|&arg| lanes_of(arg)).collect_vec());
            assert_eq!(lanes_of(made), expected, "seed {seed}: {node:?}");
            assert_eq!(terms.width(made), node.width);
            assert!(!terms.is_uniform(made) || expected.iter().all_equal(), "seed {seed}: {node:?} is not uniform");
            generator.pool.push(made);
        }
    }
}

/// Both signs of the patterns at the ends of each class.
fn float_corners(width: u32, exponent_bits: u32) -> Vec<u64> {
    let least_normal = 1u64 << (width - 1 - exponent_bits);
    let infinity = (1 << (width - 1)) - least_normal;
    let edges = [1, least_normal, infinity / 2, infinity, infinity + least_normal / 2, (1 << (width - 1)) - 2];
    let magnitudes = edges.into_iter().flat_map(|edge| [edge - 1, edge, edge + 1]);
    magnitudes.flat_map(|magnitude| [magnitude, magnitude | 1 << (width - 1)]).collect()
}

fn z3_float(bits: u64, width: u32, exponent_bits: u32) -> Float {
    let float = Float::fresh_const("x", exponent_bits, width - exponent_bits);
    let solver = Solver::new_for_logic("QF_FPBV").unwrap();
    solver.assert(float.to_ieee_bv().eq(BV::from_u64(bits, width)) & !float.is_nan());
    match solver.check() {
        SatResult::Sat => solver.get_model().unwrap().eval(&float, true).unwrap(),
        _ => Float::nan(&Sort::float(exponent_bits, width - exponent_bits)),
    }
}

#[test]
fn float_operators_agree_with_z3() {
    let holds = |fact: Bool| fact.simplify().as_bool().unwrap();
    for (width, exponent_bits) in [(16, 5), (32, 8), (64, 11)] {
        let mut terms = Terms::new(1);
        let corners = float_corners(width, exponent_bits).into_iter();
        let floats =
            corners.map(|bits| (bits, terms.constant(bits, width), z3_float(bits, width, exponent_bits))).collect_vec();
        for (bits, term, float) in &floats {
            let sizes = [float.is_zero(), float.is_subnormal(), float.is_normal(), float.is_infinite()];
            let class = match sizes.into_iter().position(holds) {
                Some(size) if holds(float.is_negative()) => 5 - size,
                Some(size) => 6 + size,
                None => (bits >> (width - exponent_bits - 2) & 1) as usize,
            };
            for asked in 0..10 {
                let expected = terms.boolean(asked == class);
                assert_eq!(terms.float_class(FloatClass(1 << asked), *term), expected, "{bits:#x}");
                assert_eq!(terms.float_class_in_bits(FloatClass(1 << asked), *term), expected, "{bits:#x}");
            }
        }
        for ((_, left, x), (_, right, y)) in floats.iter().cartesian_product(&floats) {
            let outcome = [x.eq_fpa(y), x.gt(y), x.lt(y)].into_iter().position(holds).unwrap_or(3);
            for orders in 0..16 {
                let expected = terms.boolean(orders >> outcome & 1 != 0);
                assert_eq!(terms.float_compare(FloatOrder(orders), *left, *right), expected, "{x} {y}");
                assert_eq!(terms.float_compare_in_bits(FloatOrder(orders), *left, *right), expected, "{x} {y}");
            }
        }
    }
}

#[test]
fn word_operators_agree_with_rust() {
    let mut rng = Rng::with_seed(0);
    for _ in 0..2000 {
        let values = [random::value(&mut rng, 64), random::value(&mut rng, 64)];
        let [a, b] = values.each_ref().map(|value| u64::try_from(value).unwrap());
        let count = u32::try_from(b).unwrap_or(64);
        let expected = [
            (Op::UDiv, a.checked_div(b).unwrap_or(u64::MAX)),
            (Op::URem, a.checked_rem(b).unwrap_or(a)),
            (Op::Shl, a.checked_shl(count).unwrap_or(0)),
            (Op::Ashr, (a as i64 >> count.min(63)) as u64),
            (Op::Slt, u64::from((a as i64) < b as i64)),
            (Op::Popcount, a.count_ones().into()),
            (Op::Clz, a.leading_zeros().into()),
            (Op::Ctz, a.trailing_zeros().into()),
            (Op::Reverse, a.reverse_bits()),
        ];
        for (op, result) in expected {
            assert_eq!(op.apply(&values.each_ref(), 64, 64), BigUint::from(result) & ones(64), "{op:?} {a:#x} {b:#x}");
        }
    }
}
