//! A goal as claims about terms. Proofs trust this.
//!
//! Both sides are followed back to *leaves*: classes whose values are taken to be anything that the
//! analysis of the source allows. Which classes are leaves has no bearing on soundness, with one
//! exception. A value that the candidate reads and that may come from `undef` is a leaf, and the
//! candidate sees it as poison until it freezes it.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::pairing::{Goal, Pairing, Place};
use crate::kernel::{Evaluation, Freedom, Kernel, Scalar, Step, StepId, ValueId};
use crate::prove::{Check, Claim};
use crate::target::Type;
use crate::term::{Keyed, Op, Role, Spread, Term, Terms};

/// The most steps of the source that one claim looks into.
const MAX_STEPS: usize = 1 << 14;

/// A claim in an arena of its own, so that equal ones are proven once.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Question {
    pub terms: Keyed,
    assumptions: Vec<Term>,
    /// For each check: where it applies, the source's value and the candidate's.
    checks: Vec<[Term; 3]>,
}

impl Question {
    pub fn claim(&self) -> Claim {
        let check = |&[when, source, candidate]: &[Term; 3]| Check { name: "a value".into(), when, source, candidate };
        Claim {
            assumptions: self.assumptions.clone(),
            checks: self.checks.iter().map(check).collect(),
            trace: Vec::new(),
        }
    }
}

pub struct Obligation {
    /// The goal holds if all of these do.
    pub questions: Vec<Question>,
    /// The source's steps whose open values these pick. No other proof may pick them again.
    pub picks: Vec<StepId>,
}

/// The steps of both sides that lie between a goal and its leaves.
struct Cut<'a> {
    pairing: &'a Pairing<'a>,
    goal: &'a Goal,
    candidate_steps: Vec<StepId>,
    /// The candidate's values that those start from, with their classes.
    candidate_leaves: Vec<(ValueId, Option<ValueId>)>,
    source_steps: Vec<StepId>,
    leaves: Vec<ValueId>,
}

/// What is taken of a leaf that has a bound, which says nothing of poison.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bounded {
    /// It is no poison. Its bound then shows in its form, where the prover makes the best use of it.
    Defined,
    Anything,
}

/// A question, with what tells which of its checks [`Bounded::Defined`] has covered.
struct Built {
    question: Question,
    bounded: Vec<Scalar>,
    /// For each pair of checks, the source's poison.
    poisons: Vec<Term>,
    has_assumptions: bool,
}

/// `depth` is how far the source is followed past classes that the candidate has.
pub fn obligation(pairing: &Pairing, goal: &Goal, depth: usize) -> Result<Obligation, String> {
    let cut = Cut::new(pairing, goal, depth)?;
    let source = |id: &StepId| pairing.source.kernel.steps[*id].computation();
    let picks = cut
        .source_steps
        .iter()
        .filter(|id| source(id).is_some_and(|it| it.freedom == Freedom::Choice))
        .copied()
        .collect_vec();
    let candidate = cut.candidate_steps.iter().filter_map(|&id| pairing.candidate.steps[id].computation());
    let sees_lanes = cut.source_steps.iter().filter_map(source).chain(candidate).any(|it| it.sees_lanes);
    if !pairing.source.kernel.has_poison {
        return Ok(Obligation { questions: vec![cut.build(Bounded::Defined)?.question], picks });
    }
    let general = cut.build(Bounded::Anything)?;
    if general.bounded.is_empty() || general.has_assumptions || sees_lanes || !picks.is_empty() {
        return Ok(Obligation { questions: vec![general.question], picks });
    }
    let rest = general.where_a_bounded_leaf_is_poison();
    let questions = [cut.build(Bounded::Defined)?.question].into_iter().chain(rest).collect();
    Ok(Obligation { questions, picks })
}

impl Built {
    /// A result needs no check here if each bounded leaf either poisons the source or is not read by the
    /// candidate: a source with poison for an input is refined by the same with zero for it.
    fn where_a_bounded_leaf_is_poison(self) -> Option<Question> {
        let Question { terms: Keyed(mut terms), assumptions, checks } = self.question;
        let (some, mut left) = (terms.any(self.bounded.iter().map(|leaf| leaf.poison)), Vec::new());
        for (pair, poison) in checks.chunks(2).zip(self.poisons) {
            let (read, causes) = (terms.variables(pair.iter().map(|check| check[2])), terms.disjuncts(poison));
            let is_read = |leaf: &&Scalar| [leaf.bits, leaf.poison].iter().any(|it| read.binary_search(it).is_ok());
            if !self.bounded.iter().filter(is_read).all(|leaf| causes.contains(&leaf.poison)) {
                left.extend(pair.iter().map(|&[when, source, candidate]| [terms.and(when, some), source, candidate]));
            }
        }
        (!left.is_empty()).then_some(Question { terms: Keyed(terms), assumptions, checks: left })
    }
}

fn has_same_lanes(one: Place, other: Place) -> bool {
    (one.block, one.lane_changes) == (other.block, other.lane_changes)
}

/// `steps` with each after those that it reads.
fn in_order(steps: impl IntoIterator<Item = StepId>, places: &[Place], order: &[usize]) -> Vec<StepId> {
    let steps = steps.into_iter().collect_vec();
    let blocks: FxHashSet<usize> = steps.iter().map(|&id| places[id].block).collect();
    let ranks: FxHashMap<usize, usize> =
        order.iter().copied().filter(|block| blocks.contains(block)).zip(0..).collect();
    steps.into_iter().sorted_by_key(|&id| (ranks.get(&places[id].block).copied(), id)).collect()
}

impl<'a> Cut<'a> {
    fn new(pairing: &'a Pairing, goal: &'a Goal, depth: usize) -> Result<Self, String> {
        let (candidate_steps, candidate_leaves, source_steps, leaves) = Default::default();
        let mut cut = Cut { pairing, goal, candidate_steps, candidate_leaves, source_steps, leaves };
        cut.follow_candidate()?;
        cut.follow_source(depth);
        Ok(cut)
    }

    fn follow_candidate(&mut self) -> Result<(), String> {
        let Pairing { candidate, links, classes, places, .. } = self.pairing;
        // A replacement's results are in their classes only by the very claim that is being made.
        let claimed = self.goal.pairs.iter().filter(|_| self.goal.replacement.is_some());
        let claimed: FxHashSet<ValueId> = claimed.map(|&(class, _)| class).collect();
        let mut pending = self.goal.pairs.iter().rev().map(|&(_, value)| value).collect_vec();
        let (mut seen, mut steps) = (FxHashSet::default(), BTreeSet::new());
        while let Some(value) = pending.pop() {
            let class = classes[value.0];
            match links.definition[value.0].and_then(|id| Some((id, candidate.steps[id].computation()?))) {
                _ if !seen.insert(value) => {}
                Some((id, computation)) if class.is_none_or(|class| claimed.contains(&class)) => {
                    if computation.sees_lanes && !has_same_lanes(places[1][id], self.goal.place) {
                        return Err(format!(
                            "line {} looks at lanes that may be others by now",
                            candidate.steps[id].line
                        ));
                    }
                    steps.insert(id);
                    pending.extend(candidate.steps[id].uses.iter().rev());
                }
                _ => self.candidate_leaves.push((value, class)),
            }
        }
        self.candidate_steps = in_order(steps, &places[1], &links.flow.order);
        Ok(())
    }

    fn follow_source(&mut self, depth: usize) {
        let Pairing { source, source_classes, places, is_matched, is_kept, unsteady, .. } = self.pairing;
        let read: FxHashSet<ValueId> = self.candidate_leaves.iter().filter_map(|&(_, class)| class).collect();
        let wanted: FxHashSet<ValueId> = self.goal.pairs.iter().map(|&(class, _)| class).collect();
        let mut pending = wanted.iter().chain(&read).sorted().map(|&class| (class, depth)).collect_vec();
        let (mut depths, mut opened) = (FxHashMap::default(), BTreeSet::new());
        while let Some((class, left)) = pending.pop() {
            if depths.get(&class).is_some_and(|&known| known >= left) {
                continue;
            }
            depths.insert(class, left);
            let can_open = |&(id, step): &(StepId, &Step)| {
                step.computation().is_some_and(|it| {
                    // A goal in another block may be reached more often than the step, which picks only once.
                    let is_elsewhere = step.origin.is_some() && places[0][id].block != self.goal.place.block;
                    let is_picked = it.freedom == Freedom::Choice && (is_kept.contains(&id) || is_elsewhere);
                    !is_picked && (!it.sees_lanes || has_same_lanes(places[0][id], self.goal.place))
                })
            };
            let is_steady = !(read.contains(&class) && unsteady.contains(&class));
            let Some((_, step)) =
                source.definition(class).filter(|it| is_steady && can_open(it)).filter(|_| opened.len() < MAX_STEPS)
            else {
                continue;
            };
            // The candidate may have computed it again from what it reads.
            let is_given = |value: &ValueId| {
                let class = source_classes[value.0];
                read.contains(&class)
                    || source.definition(class).is_some_and(|(_, it)| it.computation().is_some() && it.uses.is_empty())
            };
            let is_needed = wanted.contains(&class)
                || !is_matched.contains(&class)
                || source.kernel.is_trivial(step)
                || step.uses.iter().all(is_given);
            if let Some(left) =
                left.checked_sub(usize::from(!(step.uses.is_empty() || is_needed && !read.contains(&class))))
            {
                opened.insert(class);
                pending.extend(step.uses.iter().map(|value| (source_classes[value.0], left)));
            }
        }
        let steps = opened.iter().filter_map(|&class| source.links.definition[class.0]).unique();
        self.source_steps = in_order(steps, &places[0], &source.links.flow.order);
        // In the order of their first use, so that equal regions give equal questions.
        let used =
            self.source_steps.iter().flat_map(|&id| &source.kernel.steps[id].uses).map(|value| source_classes[value.0]);
        let reached = used.chain(depths.into_keys().sorted());
        self.leaves = reached.filter(|class| !opened.contains(class)).unique().collect();
    }

    /// What refines uniform poison need not be uniform.
    fn varying_classes(&self) -> FxHashSet<ValueId> {
        let Pairing { candidate, uniformity, links, .. } = self.pairing;
        let leaves = self.candidate_leaves.iter().filter(|_| candidate.has_poison);
        leaves
            .filter(|&&(value, _)| !uniformity.holds(links, value, self.goal.place.block))
            .flat_map(|it| it.1)
            .collect()
    }

    fn build(&self, mode: Bounded) -> Result<Built, String> {
        let Pairing { source, candidate, source_classes, .. } = self.pairing;
        let mut terms = Terms::new(candidate.target.lanes());
        let exec = terms.exec();
        let (active, mut assumptions, mut bounded) = (terms.lane_bit(exec), vec![terms.nonzero(exec)], Vec::new());
        let (mut old, mut new) = (Evaluation::new(source.kernel, source_classes), Evaluation::new(candidate, &[]));
        let varying = self.varying_classes();
        for &leaf in &self.leaves {
            let is_uniform = source.is_uniform(leaf, self.goal.place.block) && !varying.contains(&leaf);
            let spread = if is_uniform { Spread::Uniform } else { Spread::PerLane };
            let mut scalars = variables(&mut terms, source.kernel, leaf, spread)?;
            if let Some(bound) = source.bound(leaf) {
                if mode == Bounded::Defined {
                    let (width, used) = (terms.width(scalars[0].bits), bound.max.bits() as u32);
                    let low = if used == 0 {
                        terms.constant(0, 1)
                    } else {
                        terms.fresh("a value", used, spread, Role::Input)
                    };
                    let bits = terms.zext(low, width);
                    scalars = vec![Scalar::defined(&mut terms, bits)];
                }
                let holds = bound.holds(&mut terms, scalars[0].bits);
                assumptions.push(terms.or(scalars[0].poison, holds));
                bounded.push(scalars[0]);
            }
            new.unfrozen.extend(&scalars);
            old.values.insert(leaf, scalars);
        }
        self.source_steps.iter().try_for_each(|&id| old.run(&mut terms, &source.kernel.steps[id]))?;
        let mut seen = FxHashSet::default();
        for &(value, class) in &self.candidate_leaves {
            let mut known = class.and_then(|class| old.get(class).cloned());
            if let Some(class) = class.filter(|class| self.pairing.unsteady.contains(class)) {
                // Only one `freeze` takes the leaf's bits.
                let is_first = seen.insert(class);
                for scalar in known.iter_mut().flatten() {
                    scalar.poison = terms.fresh("undef varies", 1, Spread::PerLane, Role::Input);
                    new.unfrozen.extend(is_first.then_some(*scalar));
                }
            }
            new.values
                .insert(value, known.map_or_else(|| variables(&mut terms, candidate, value, Spread::PerLane), Ok)?);
        }
        self.candidate_steps.iter().try_for_each(|&id| new.run(&mut terms, &candidate.steps[id]))?;

        let (block, count) = (source.kernel.blocks[self.goal.place.block].steps.clone(), assumptions.len());
        let point =
            block.start + self.pairing.places[0][block].partition_point(|it| it.events < self.goal.place.events);
        for assumption in source.assumptions_before(self.goal.place.block, point) {
            let holds = old.assumption(&mut terms, source, assumption);
            assumptions.extend(holds.map(|(holds, _)| terms.implies(active, holds)));
        }
        let (mut checks, mut poisons, no) = (Vec::new(), Vec::new(), terms.boolean(false));
        for &(class, value) in &self.goal.pairs {
            let (wanted, found) = old.get(class).zip(new.get(value)).ok_or("a value is not modelled")?;
            if !wanted.iter().map(|it| terms.width(it.bits)).eq(found.iter().map(|it| terms.width(it.bits))) {
                return Err(format!("{} has another type than the source's value", candidate.values[value.0].name));
            }
            for (wanted, found) in wanted.iter().zip(found) {
                let defined = terms.not(wanted.poison);
                let when = terms.and(active, defined);
                let by_lanes = lane_by_lane(&mut terms, wanted, found.bits);
                checks.extend([[when, no, found.poison], by_lanes.unwrap_or([when, wanted.bits, found.bits])]);
                poisons.push(wanted.poison);
            }
        }
        let has_assumptions = assumptions.len() > count;
        Ok(Built { question: Question { terms: Keyed(terms), assumptions, checks }, bounded, poisons, has_assumptions })
    }
}

/// A check that implies that two masks are equal, if both are ballots. The prover then needs one lane, and not several.
fn lane_by_lane(terms: &mut Terms, wanted: &Scalar, found: Term) -> Option<[Term; 3]> {
    let voters = |terms: &Terms, mask: Term| (terms.node(mask).op == Op::Ballot).then(|| terms.node(mask).args[0]);
    let source = voters(terms, wanted.bits).filter(|_| terms.is_zero(wanted.poison))?;
    let (ballot, candidate) = terms.cone([found]).into_iter().rev().find_map(|it| Some((it, voters(terms, it)?)))?;
    // The candidate may take its mask apart and join it again. That this changes no mask is checked too.
    let any_mask = terms.fresh("a mask", terms.width(ballot), Spread::Uniform, Role::Input);
    let joined = terms.substitute(&[found], &FxHashMap::from_iter([(ballot, any_mask)]))[0];
    (terms.variables([joined]) == [any_mask]).then(|| {
        let (is_kept, agree, always) = (terms.eq(joined, any_mask), terms.eq(source, candidate), terms.boolean(true));
        [always, always, terms.and(is_kept, agree)]
    })
}

fn variables(terms: &mut Terms, kernel: &Kernel, value: ValueId, spread: Spread) -> Result<Vec<Scalar>, String> {
    let own = &kernel.values[value.0];
    let scalar = |ty: &Type| Scalar {
        bits: terms.fresh("a value", ty.bits(), spread, Role::Input),
        poison: if kernel.has_poison { terms.fresh("poison", 1, spread, Role::Input) } else { terms.boolean(false) },
    };
    Ok(own
        .ty
        .as_ref()
        .ok_or_else(|| format!("{} is not modelled", own.name))?
        .scalars()
        .into_iter()
        .map(scalar)
        .collect())
}
