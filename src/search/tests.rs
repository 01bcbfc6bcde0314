//! Holds the three readings of each operator together: evaluation, known facts, and meaning.

use fastrand::Rng;
use itertools::Itertools;

use super::Facts;
use crate::rule::{Operator, Sort};
use crate::term::Terms;

fn draw(sort: Sort, rng: &mut Rng) -> u32 {
    let word =
        [0, 1, u32::MAX, 1 << 31, 0x7f80_0000, 0x7ff0_0000, rng.u32(..40), rng.u32(..) >> rng.u32(..32), rng.u32(..)]
            [rng.usize(..9)];
    if sort == Sort::Bool { rng.u32(..2) } else { word }
}

/// Calls `check` with each lanewise operator, operands for it, and its result.
fn for_each_case(count: usize, mut check: impl FnMut(Operator, &[u32], u32, &mut Rng)) {
    let mut rng = Rng::with_seed(0);
    for ((op, _), _) in Operator::named().filter(|(op, _)| op.is_lanewise()).cartesian_product(0..count) {
        let args = op.operands().iter().map(|&sort| draw(sort, &mut rng)).collect_vec();
        let result = op.apply(std::array::from_fn(|index| args.get(index).copied().unwrap_or(0)));
        check(op, &args, result, &mut rng);
    }
}

#[test]
fn evaluation_agrees_with_meaning() {
    let mut terms = Terms::new(32);
    for_each_case(200, |op, args, result, _| {
        let constants =
            args.iter().zip(op.operands()).map(|(&arg, sort)| terms.constant(arg.into(), sort.width())).collect_vec();
        let meaning = op.meaning(&mut terms, &constants);
        assert_eq!(terms.as_u64(meaning), Some(result.into()), "{op:?} of {args:x?}");
    });
}

#[test]
fn facts_hold_of_the_result() {
    for_each_case(3000, |op, args, result, rng| {
        let magnitude = |value: u32| value ^ (value as i32 >> 31) as u32;
        let blur = |(&value, &sort): (&u32, &Sort)| {
            let known = draw(Sort::Word, rng);
            let partial = Facts {
                zeros: !value & known,
                ones: value & known,
                max: value.saturating_add(draw(Sort::Word, rng)),
                magnitude: magnitude(value),
            };
            partial.meet(Facts::unknown(sort))
        };
        let operands = args.iter().zip(op.operands()).map(blur).collect_vec();
        let facts = Facts::of(op, &operands);
        assert_eq!(facts.admit(result), result, "{op:?} of {args:x?} known as {operands:x?} gives {facts:x?}");
        assert!(magnitude(result) <= facts.magnitude, "{op:?} of {args:x?} known as {operands:x?} gives {facts:x?}");
    });
}
