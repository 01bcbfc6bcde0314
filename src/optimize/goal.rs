//! A specification as the search sees it: whole words, in a lane that is active.

use itertools::Itertools;
use num_traits::ToPrimitive;
use rustc_hash::FxHashMap;

use crate::prove::Counterexample;
use crate::search::Goal;
use crate::target::{Convention, Place};
use crate::term::{Op, Term, Terms};
use crate::verify::Specification;

pub fn goal(terms: &mut Terms, specification: &Specification) -> Goal {
    let inputs = specification.layout.arguments.iter().map(|piece| piece.place).unique().collect();
    let words = specification.results.iter().map(|expected| expected.piece).chunk_by(|piece| piece.place);
    let outputs = words.into_iter().map(|(place, pieces)| {
        let mut parts = Vec::new();
        for piece in pieces {
            let gap = piece.place_bit - parts.iter().map(|&part| terms.width(part)).sum::<u32>();
            parts.extend((gap > 0).then(|| terms.constant(0, gap)));
            parts.push(piece.value);
        }
        (place, terms.join(&parts))
    });
    let outputs = outputs.collect();

    let defined = specification.results.iter().map(|expected| terms.not(expected.poison)).unique().collect_vec();
    let matters = terms.any(defined);
    let (exec, always) = (terms.exec(), terms.boolean(true));
    let in_active_lane = FxHashMap::from_iter([(terms.lane_bit(exec), always)]);
    let mut assumptions = terms.substitute(&specification.assumptions, &in_active_lane);
    assumptions = assumptions.into_iter().flat_map(|assumption| conjuncts(terms, assumption)).unique().collect();
    assumptions.retain(|&assumption| !terms.cone([assumption]).contains(&exec));
    assumptions.extend(conjuncts(terms, matters).into_iter().filter(|&it| bounds_wide_argument(terms, it)));
    // Code that is to be inlined is specified as a shader.
    let has_parameters = specification.signature.convention != Convention::PixelShader;
    Goal { inputs, outputs, assumptions, matters, spellings: FxHashMap::default(), has_parameters, traps: Vec::new() }
}

/// The words of the inputs in the lane where `counterexample` shows a fault.
pub fn trap(goal: &Goal, counterexample: &Counterexample) -> Vec<u32> {
    let value = |place: &Place| counterexample.input(&place.to_string(), counterexample.lane())?.to_u32();
    goal.inputs.iter().map(|place| value(place).unwrap_or(0)).collect()
}

/// Outside its range an argument is poison. For a wide one, knowing the range saves whole carry chains.
fn bounds_wide_argument(terms: &Terms, condition: Term) -> bool {
    let node = terms.node(condition);
    let is_given = |term: Term| matches!(terms.node(term).op, Op::Var(_) | Op::Const(_) | Op::Concat | Op::Extract(_));
    node.op == Op::Ult
        && terms.width(node.args[0]) > 64
        && terms.cone(node.args.iter().copied()).into_iter().all(is_given)
}

fn conjuncts(terms: &mut Terms, condition: Term) -> Vec<Term> {
    terms.conjuncts(condition).into_iter().map(|(part, value)| terms.literal(part, value)).collect()
}
