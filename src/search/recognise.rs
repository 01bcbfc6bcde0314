//! Finds operators and idioms in roundabout spellings, by their values, before anything is split into limbs.
//!
//! `(a | b) + (a & b)` on 256 bits is one small cone here, and far past any window afterwards.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::idioms::Catalogue;
use super::{Goal, mixtures};
use crate::prove::{Budget, Check, Claim, Verdict, prove};
use crate::rule::Idiom;
use crate::term::{Op, Role, Spread, Term, Terms};

const MAX_TERMS: usize = 4000;
const MAX_LEAVES: usize = 3;
/// Counted as in a tree. A bit loop over one word has many.
const MAX_OPERATORS: [usize; MAX_LEAVES + 1] = [0, usize::MAX, 160, 48];
const CUTS_KEPT: usize = 12;

/// Terms that another is a function of, and the operators between, without those that only move bits.
#[derive(Clone, Default)]
struct Cut {
    leaves: SmallVec<[Term; MAX_LEAVES]>,
    operators: usize,
}

/// Makes each cone of the outputs that is proven to be one operator into that, and notes the usual
/// spelling of each that is proven to be an idiom.
pub fn recognise(terms: &mut Terms, goal: &mut Goal, idioms: &[&Idiom]) {
    let cone = terms.cone(goal.outputs.iter().map(|&(_, term)| term));
    if cone.len() > MAX_TERMS {
        return;
    }
    let (mut images, mut known) = (FxHashMap::<Term, Term>::default(), FxHashMap::default());
    let (mut catalogue, mut lemmas) = (Catalogue::new(idioms), Lemmas::default());
    for term in cone {
        let rebuilt = terms.rebuild(term, &images);
        let is_plain_already = terms.width(term) <= 32 && terms.note(rebuilt).is_some();
        let cuts = cuts_of(terms, rebuilt, &mut known);
        let deepest_first = cuts.iter().rev().filter(|cut| cut.operators > 1 && !is_plain_already);
        let mut found =
            deepest_first.filter_map(|cut| Some((cut, catalogue.find(terms, rebuilt, &cut.leaves)?))).collect_vec();
        found.sort_by_key(|(_, (idiom, _))| !idiom.is_plain);
        let is_right = |(cut, (idiom, other)): &(&Cut, (&Idiom, Term))| {
            // Idioms are rare and seldom mislead, so they get a whole proof's budget.
            let budget = if idiom.is_plain { Budget::quick() } else { Budget::default() };
            *other == rebuilt || lemmas.are_equal(terms, [rebuilt, *other], &cut.leaves, budget)
        };
        let mut image = rebuilt;
        match found.into_iter().find(is_right) {
            Some((_, (idiom, other))) if idiom.is_plain => image = other,
            Some((_, (_, other))) if other != rebuilt => _ = goal.spellings.insert(rebuilt, other),
            Some(_) => {}
            None => {
                if let Some((other, leaves)) = mixtures::normal_form(terms, rebuilt)
                    && lemmas.are_equal(terms, [rebuilt, other], &leaves, Budget::quick())
                {
                    goal.spellings.insert(rebuilt, other);
                }
            }
        }
        images.insert(term, image);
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
        operators: parts.iter().fold(usize::from(!only_moves), |sum, part| sum.saturating_add(part.operators)),
    };
    let below = node.args.iter().map(|&arg| cuts_of(terms, arg, known)).collect_vec();
    let small = below.into_iter().multi_cartesian_product().map(joined);
    let small = small.filter(|cut| MAX_OPERATORS.get(cut.leaves.len()).is_some_and(|&most| cut.operators <= most));
    let small = small.sorted_by_key(|cut| (cut.leaves.len(), cut.operators)).unique_by(|cut| cut.leaves.clone());
    let own = Cut { leaves: smallvec![term], operators: 0 };
    let cuts = std::iter::once(own).chain(small).take(CUTS_KEPT).sorted_by_key(|cut| cut.operators).collect_vec();
    known.insert(term, cuts.clone());
    cuts
}

/// What was proven of cuts. The elements of a vector repeat one lemma.
#[derive(Default)]
struct Lemmas {
    leaves: FxHashMap<(usize, u32), Term>,
    verdicts: FxHashMap<Vec<Term>, bool>,
}

impl Lemmas {
    /// Whether the two are proven equal whatever the `leaves` hold.
    fn are_equal(&mut self, terms: &mut Terms, sides: [Term; 2], leaves: &[Term], budget: Budget) -> bool {
        let mut free = FxHashMap::default();
        for (index, &leaf) in
            leaves.iter().enumerate().filter(|(_, leaf)| terms.as_constant(**leaf).is_none()).collect_vec()
        {
            let width = terms.width(leaf);
            let fresh = || terms.fresh("leaf", width, Spread::PerLane, Role::Input);
            free.insert(leaf, *self.leaves.entry((index, width)).or_insert_with(fresh));
        }
        *self.verdicts.entry(terms.substitute(&sides, &free)).or_insert_with_key(|sides| {
            let check = Check {
                name: "the idiom".to_owned(),
                when: terms.boolean(true),
                source: sides[0],
                candidate: sides[1],
            };
            matches!(prove(terms, &Claim { checks: vec![check], ..Claim::default() }, (), budget), Verdict::Proven(_))
        })
    }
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
        let (inputs, assumptions, spellings) = Default::default();
        let mut goal = Goal {
            inputs,
            outputs,
            assumptions,
            matters: is_rare,
            spellings,
            has_parameters: false,
            traps: Vec::new(),
        };
        recognise(terms, &mut goal, &crate::rule::RuleSet::written().idioms.iter().collect_vec());
        assert_eq!([goal.outputs[0].1, goal.outputs[1].1], [sum, nearly]);
    }
}
