//! Finds operators and idioms in roundabout spellings, by their values, before anything is split into limbs.
//!
//! `(a | b) + (a & b)` on 256 bits is one small cone here, and far past any window afterwards.

use fastrand::Rng;
use itertools::Itertools;
use num_bigint::BigUint;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Goal, expansions, spellings};
use crate::prove::{Budget, Check, Claim, Verdict, prove};
use crate::term::{Batch, Column, Node, Op, Role, Spread, Term, Terms, ones};

const MAX_TERMS: usize = 4000;
const MAX_LEAVES: usize = 3;
const MAX_OPERATORS: usize = 48;
const CUTS_KEPT: usize = 12;
const ROWS: usize = 24;

/// The terms of a width that are tried over two words, and a Boolean if the cut has one.
type Table = fn(&mut Terms, u32, [Term; 2], Option<Term>) -> Vec<Term>;

/// Terms that another is a function of, and the operators between, without those that only move bits.
#[derive(Clone, Default)]
struct Cut {
    leaves: SmallVec<[Term; MAX_LEAVES]>,
    operators: usize,
}

/// Makes each cone of the outputs that is proven to be one operator into that, and notes the usual
/// spelling of each that is proven to be an idiom.
pub fn recognise(terms: &mut Terms, goal: &mut Goal) {
    let cone = terms.cone(goal.outputs.iter().map(|&(_, term)| term));
    if cone.len() > MAX_TERMS {
        return;
    }
    let (mut images, mut known) = (FxHashMap::<Term, Term>::default(), FxHashMap::default());
    for term in cone {
        let Node { op, args, width } = terms.node(term).clone();
        let rebuilt = terms.make(op, &args.iter().map(|arg| images[arg]).collect_vec(), width);
        let cuts = cuts_of(terms, rebuilt, &mut known);
        let mut find = |table: Table, budget| {
            let mut deepest_first = cuts.iter().rev().filter(|cut| cut.operators > 1);
            deepest_first.find_map(|cut| equal_among(terms, rebuilt, &cut.leaves, table, budget))
        };
        let plain = find(spellings::operators, Budget::quick());
        // Idioms and shapes are rare and seldom mislead, so they get a whole proof's budget.
        if plain.is_none() {
            goal.spellings.extend(find(spellings::idioms, Budget::default()).map(|idiom| (rebuilt, idiom)));
        }
        let plain = plain.or_else(|| {
            let (guesses, leaves) = expansions::guess(terms, rebuilt)?;
            first_equal(terms, rebuilt, &leaves, guesses, Budget::default())
        });
        images.insert(term, plain.unwrap_or(rebuilt));
    }
    goal.outputs.iter_mut().for_each(|(_, term)| *term = images[term]);
}

/// The shallowest first.
fn cuts_of(terms: &Terms, term: Term, known: &mut FxHashMap<Term, Vec<Cut>>) -> Vec<Cut> {
    let node = terms.node(term);
    if node.args.is_empty() || !node.op.is_lanewise() {
        let leaves = if terms.as_constant(term).is_some() { smallvec![] } else { smallvec![term] };
        return vec![Cut { leaves, operators: 0 }];
    }
    if let Some(cuts) = known.get(&term) {
        return cuts.clone();
    }
    let only_moves = matches!(node.op, Op::Extract(_) | Op::Concat | Op::Sext);
    let joined = |parts: Vec<Cut>| Cut {
        leaves: parts.iter().flat_map(|part| part.leaves.clone()).sorted().dedup().collect(),
        operators: parts.iter().map(|part| part.operators).sum::<usize>() + usize::from(!only_moves),
    };
    let below = node.args.iter().map(|&arg| cuts_of(terms, arg, known)).collect_vec();
    let small = below.into_iter().multi_cartesian_product().map(joined);
    let small = small.filter(|cut| cut.leaves.len() <= MAX_LEAVES && cut.operators <= MAX_OPERATORS);
    let small = small.sorted_by_key(|cut| (cut.leaves.len(), cut.operators)).unique_by(|cut| cut.leaves.clone());
    let own = Cut { leaves: smallvec![term], operators: 0 };
    let cuts = std::iter::once(own).chain(small).take(CUTS_KEPT).sorted_by_key(|cut| cut.operators).collect_vec();
    known.insert(term, cuts.clone());
    cuts
}

fn equal_among(terms: &mut Terms, term: Term, leaves: &[Term], table: Table, budget: Budget) -> Option<Term> {
    let (booleans, words): (Vec<Term>, Vec<Term>) = leaves.iter().partition(|&&leaf| terms.width(leaf) == 1);
    let [a, b] = <[Term; 2]>::try_from(words).ok().filter(|&[a, b]| terms.width(a) == terms.width(b))?;
    let candidates = table(terms, terms.width(term), [a, b], booleans.first().copied());
    first_equal(terms, term, leaves, candidates, budget)
}

/// The first of `candidates` that has the values of `term`, if it is proven equal whatever the `leaves` hold.
fn first_equal(terms: &mut Terms, term: Term, leaves: &[Term], candidates: Vec<Term>, budget: Budget) -> Option<Term> {
    if candidates.is_empty() || candidates.contains(&term) {
        return None;
    }
    // Simplifying may have reached past the leaves, to an operator that needs a whole wave.
    let cone = terms.cone(candidates.iter().copied().chain([term]));
    let needs_wave = cone.into_iter().any(|term| matches!(terms.node(term).op, Op::Ballot | Op::ReadLane));
    let mut batch = samples(terms, leaves, if needs_wave { terms.lanes() as usize } else { ROWS });
    let wanted = batch.evaluate(terms, term).clone();
    let found = candidates.into_iter().find(|&candidate| *batch.evaluate(terms, candidate) == wanted)?;
    let free = |&leaf: &Term| (leaf, terms.fresh("leaf", terms.width(leaf), Spread::PerLane, Role::Input));
    let free = leaves.iter().map(free).collect();
    let (source, candidate) = terms.substitute(&[term, found], &free).into_iter().collect_tuple()?;
    let checks = vec![Check { name: "the operator".to_owned(), when: terms.boolean(true), source, candidate }];
    let verdict = prove(terms, &Claim { checks, ..Claim::default() }, (), budget);
    matches!(verdict, Verdict::Proven(_)).then_some(found)
}

/// Noise, in which the leaves are equal in some rows and differ in one bit in others.
fn samples(terms: &Terms, leaves: &[Term], rows: usize) -> Batch {
    let (mut batch, mut rng) = (Batch::new(rows), Rng::with_seed(1));
    for (index, &leaf) in leaves.iter().enumerate() {
        let width = terms.width(leaf);
        let noise = |rng: &mut Rng| BigUint::new((0..width.div_ceil(32)).map(|_| rng.u32(..)).collect()) & ones(width);
        let value = |row: usize| match row % 3 {
            0 => noise(&mut rng),
            kind => {
                let flip = BigUint::from(u8::from(kind == 1 && index > 0)) << rng.u32(..width);
                noise(&mut Rng::with_seed(row as u64)) ^ flip
            }
        };
        batch.set(leaf, Column::new(width, (0..rows).map(value)));
    }
    batch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cone_is_replaced_only_if_it_is_equal_everywhere() {
        let terms = &mut Terms::new(32);
        let [a, b] = ["a", "b"].map(|name| terms.input(name, 256, Spread::PerLane));
        let (either, both, sum) = (terms.or(a, b), terms.and(a, b), terms.add(a, b));
        let (roundabout, rare) = (terms.add(either, both), terms.constant(12345, 256));
        let is_rare = terms.eq(a, rare);
        let nearly = terms.ite(is_rare, b, sum);
        let outputs = [roundabout, nearly].map(|term| (crate::target::Place::Vgpr(0), term)).into();
        let mut goal =
            Goal { inputs: vec![], outputs, assumptions: vec![], matters: is_rare, spellings: Default::default() };
        recognise(terms, &mut goal);
        assert_eq!([goal.outputs[0].1, goal.outputs[1].1], [sum, nearly]);
    }
}
