//! Pairs the steps of two kernels, and lists what is left to prove. Proofs trust this.
//!
//! Values of the source that must be equal form a *class*, which one of them names. A value of the
//! candidate is in a class if it refines the class's values whenever both have been computed.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Doubt, Failure, hint};
use crate::kernel::{
    Action, Analysis, BlockId, Computation, Definitions, Freedom, Kernel, Reach, Side, Step, StepId, Uniformity,
    ValueId,
};

/// A point in a block, as both kernels have it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub block: BlockId,
    /// How many events come before it in the block, and how many of those may change the active lanes.
    pub events: usize,
    pub lane_changes: usize,
}

/// That at this place each value of the candidate refines the class beside it.
pub struct Goal {
    pub replacement: Option<usize>,
    pub line: u32,
    pub place: Place,
    pub pairs: Vec<(ValueId, ValueId)>,
}

pub struct Pairing<'k> {
    pub source: &'k Analysis<'k>,
    pub candidate: &'k Kernel,
    pub links: Definitions,
    pub uniformity: Uniformity,
    /// Of the source's steps, and of the candidate's.
    pub places: [Vec<Place>; 2],
    pub source_classes: Vec<ValueId>,
    pub classes: Vec<Option<ValueId>>,
    /// The classes that some value of the candidate is in.
    pub is_matched: FxHashSet<ValueId>,
    /// The source's steps that the candidate has a twin of.
    pub is_kept: FxHashSet<StepId>,
    /// The classes that may be computed from `undef`, and so may have another value at each use.
    pub unsteady: FxHashSet<ValueId>,
    pub goals: Vec<Goal>,
}

/// Steps with equal keys give equal results.
#[derive(PartialEq, Eq, Hash, Clone)]
struct Key<'k> {
    text: &'k str,
    operands: Vec<ValueId>,
    /// As much of its place as it depends on.
    place: Option<Place>,
    /// For a step that may give other results each time, how many of its like came before.
    turn: usize,
}

#[derive(Default)]
struct Keys<'k>(FxHashMap<Key<'k>, usize>);

impl<'k> Keys<'k> {
    fn of(&mut self, step: &'k Step, own: &Computation, operands: Vec<ValueId>, place: Place) -> Key<'k> {
        let freedom = own.freedom;
        let place = match () {
            () if own.may_trap => Some(place),
            () if own.sees_lanes => Some(Place { events: 0, ..place }),
            () if freedom != Freedom::None => Some(Place { block: place.block, ..Place::default() }),
            () => None,
        };
        let key = Key { text: &step.text, operands, place, turn: 0 };
        if freedom == Freedom::None {
            return key;
        }
        Key { turn: *self.0.entry(key.clone()).and_modify(|turn| *turn += 1).or_default(), ..key }
    }
}

fn places(kernel: &Kernel) -> Vec<Place> {
    let of_block = |(block, own): (BlockId, &crate::kernel::Block)| {
        kernel.steps[own.steps.clone()].iter().scan(Place { block, ..Place::default() }, |next, step| {
            let place = *next;
            next.events += usize::from(step.reach().is_some());
            next.lane_changes += usize::from(step.reach() >= Some(Reach::Lanes));
            Some(place)
        })
    };
    kernel.blocks.iter().enumerate().flat_map(of_block).collect()
}

impl<'k> Pairing<'k> {
    pub fn new(source: &'k Analysis<'k>, candidate: &'k Kernel) -> Result<Self, Failure> {
        let links = candidate.definitions();
        let mut pairing = Pairing {
            source,
            candidate,
            uniformity: Uniformity::new(candidate, &links, Side::Candidate),
            links,
            places: [source.kernel, candidate].map(places),
            source_classes: source.originals.clone(),
            classes: vec![None; candidate.values.len()],
            is_matched: FxHashSet::default(),
            is_kept: FxHashSet::default(),
            unsteady: FxHashSet::default(),
            goals: Vec::new(),
        };
        pairing.check_outline()?;
        let (twins, by_key) = (pairing.twins()?, pairing.number_source());
        pairing.number_candidate(&twins, &by_key)?;
        pairing.unsteady = from_undef(source).into_iter().map(|value| pairing.source_classes[value.0]).collect();
        pairing.is_matched = pairing.classes.iter().flatten().copied().collect();
        twins.iter().for_each(|(&own, &twin)| pairing.compare_operands(twin, own));
        Ok(pairing)
    }

    pub fn failure(&self, step: Option<StepId>, cause: String) -> Failure {
        let step = step.map(|id| &self.candidate.steps[id]);
        let names = step.iter().flat_map(|step| &step.results).map(|value| &self.candidate.values[value.0].name);
        let replacement = names.into_iter().find_map(|name| hint::read(name)).map(|(replacement, _)| replacement);
        Failure { replacement, doubt: Doubt::Unreadable, line: step.map_or(0, |step| step.line), cause }
    }

    fn check_outline(&self) -> Result<(), Failure> {
        let (source, candidate) = (self.source.kernel, self.candidate);
        let refuse = |cause: &str| Err(self.failure(None, cause.to_owned()));
        if let Some(why_unchangeable) = source.why_unchangeable.or(candidate.why_unchangeable) {
            return refuse(why_unchangeable);
        }
        if source.frame != candidate.frame {
            return refuse("its header or its declarations differ from the source's");
        }
        if !source.blocks.iter().map(|it| &it.successors).eq(candidate.blocks.iter().map(|it| &it.successors)) {
            return refuse("its blocks and branches differ from the source's");
        }
        if let Some((_, value)) = self.source.links.early_use(source) {
            return refuse(&format!("in the source, {} is used before it has a value", source.values[value.0].name));
        }
        if let Some((step, value)) = self.links.early_use(candidate) {
            return Err(
                self.failure(Some(step), format!("{} is used before it has a value", candidate.values[value.0].name))
            );
        }
        match candidate.steps.iter().position(|step| candidate.passes_loose_carry(step)) {
            Some(step) => Err(self.failure(
                Some(step),
                "a compiler may put other code between this and the statement that sets its carry".into(),
            )),
            None => Ok(()),
        }
    }

    /// For each event of the candidate, the source's. Likewise for phis and given values, where there is one.
    fn twins(&self) -> Result<BTreeMap<StepId, StepId>, Failure> {
        let (kernels, mut twins) = ([self.source.kernel, self.candidate], BTreeMap::new());
        for &block in &self.links.flow.order {
            let steps = |kernel: &'k Kernel| kernel.blocks[block].steps.clone().map(move |id| (id, &kernel.steps[id]));
            let [events, own_events] = kernels.map(|kernel| steps(kernel).filter(|(_, step)| step.reach().is_some()));
            for pair in events.zip_longest(own_events) {
                match pair {
                    EitherOrBoth::Both((twin, old), (own, new)) if is_alike(old, new) => _ = twins.insert(own, twin),
                    EitherOrBoth::Both((_, old), (own, _)) => {
                        return Err(self.failure(
                            Some(own),
                            format!("this is not modelled, and differs from line {} of the source", old.line),
                        ));
                    }
                    EitherOrBoth::Right((own, _)) => {
                        return Err(self.failure(Some(own), "this is not modelled, and the source lacks it".into()));
                    }
                    EitherOrBoth::Left((_, old)) => {
                        return Err(self.failure(None, format!("it lacks line {} of the source", old.line)));
                    }
                }
            }
            let is_start = |(_, step): &(StepId, &Step)| matches!(step.action, Action::Phi(_) | Action::Given(_));
            let starts: FxHashMap<&str, (StepId, &Step)> =
                steps(kernels[0]).filter(is_start).map(|it| (&*it.1.text, it)).collect();
            for (own, new) in steps(kernels[1]).filter(is_start) {
                twins
                    .extend(starts.get(&*new.text).filter(|(_, old)| is_alike(old, new)).map(|&(twin, _)| (own, twin)));
            }
        }
        Ok(twins)
    }

    fn number_source(&mut self) -> FxHashMap<Key<'k>, StepId> {
        let (kernel, mut keys, mut by_key) = (self.source.kernel, Keys::default(), FxHashMap::default());
        for (id, step) in self.source.links.steps(kernel) {
            let Some((computation, meaning)) = step.computation().zip(step.meaning()) else { continue };
            let operands = step.uses.iter().map(|value| self.source_classes[value.0]).collect_vec();
            let first = *by_key.entry(keys.of(step, computation, operands.clone(), self.places[0][id])).or_insert(id);
            for (index, result) in step.results.iter().enumerate() {
                let same = self.source_classes[kernel.steps[first].results[index].0];
                self.source_classes[result.0] = meaning.copied(index).map_or(same, |copied| operands[copied]);
            }
        }
        by_key
    }

    fn number_candidate(
        &mut self,
        twins: &BTreeMap<StepId, StepId>,
        by_key: &FxHashMap<Key<'k>, StepId>,
    ) -> Result<(), Failure> {
        let (source, candidate, mut keys) = (self.source.kernel, self.candidate, Keys::default());
        let old_names: FxHashSet<&str> =
            source.values.iter().map(|value| &*value.name).filter(|name| hint::read(name).is_some()).collect();
        let hint_of = |value: &ValueId| {
            Some(&*candidate.values[value.0].name).filter(|name| !old_names.contains(name)).and_then(hint::read)
        };
        let mut goals: BTreeMap<(usize, BlockId), Goal> = BTreeMap::new();
        for id in self.links.steps(candidate).map(|(id, _)| id).collect_vec() {
            let (step, place) = (&candidate.steps[id], self.places[1][id]);
            let operands: Option<Vec<ValueId>> = step.uses.iter().map(|value| self.classes[value.0]).collect();
            let is_new = step.results.iter().any(|result| hint_of(result).is_some());
            let twin = match &step.action {
                Action::Compute(computation) => {
                    operands.filter(|_| !is_new).and_then(|it| by_key.get(&keys.of(step, computation, it, place)))
                }
                _ => twins.get(&id),
            };
            if let Some(&twin) = twin.filter(|&&twin| source.steps[twin].results.len() == step.results.len()) {
                self.is_kept.insert(twin);
                for (result, old) in step.results.iter().zip(&source.steps[twin].results) {
                    self.classes[result.0] = Some(self.source_classes[old.0]);
                }
                continue;
            }
            let Some(computation) = step.computation() else { continue };
            let meaning = computation.meaning.as_ref().map_err(|cause| self.failure(Some(id), cause.clone()))?;
            if !candidate.terms.is_zero(meaning.undefined) {
                return Err(self.failure(Some(id), "its behaviour may be undefined, and the source lacks it".into()));
            }
            for (index, result) in step.results.iter().enumerate() {
                self.classes[result.0] = match hint_of(result) {
                    Some((replacement, Some(old)))
                        if self.source.links.definition.get(old.0).is_some_and(Option::is_some) =>
                    {
                        let (class, line) = (self.source_classes[old.0], step.line);
                        let goal = Goal { replacement: Some(replacement), line, place, pairs: Vec::new() };
                        goals.entry((replacement, place.block)).or_insert(goal).pairs.push((class, *result));
                        Some(class)
                    }
                    _ => meaning.copied(index).and_then(|copied| self.classes[step.uses[copied].0]),
                };
            }
        }
        self.goals.extend(goals.into_values());
        Ok(())
    }

    /// Twins must be given the same operands.
    fn compare_operands(&mut self, twin: StepId, own: StepId) {
        let (old, new) = (&self.source.kernel.steps[twin], &self.candidate.steps[own]);
        for ((wanted, block), (given, _)) in self.source.links.reads(twin, old).zip(self.links.reads(own, new)) {
            let class = self.source_classes[wanted.0];
            if self.classes[given.0] != Some(class) {
                let end =
                    self.candidate.blocks[block].steps.clone().last().filter(|_| matches!(new.action, Action::Phi(_)));
                let place = match end {
                    Some(last) => self.places[1][last],
                    None if block == self.places[1][own].block => self.places[1][own],
                    None => Place { block, ..Place::default() },
                };
                self.goals.push(Goal { replacement: None, line: new.line, place, pairs: vec![(class, given)] });
            }
        }
    }
}

/// The values that `undef` reaches with no `freeze` between.
fn from_undef(Analysis { kernel, links, .. }: &Analysis) -> FxHashSet<ValueId> {
    let is_undef = |word: &str| word.eq_ignore_ascii_case("undef");
    let names_undef =
        |step: &Step| kernel.has_poison && step.text.split(|it: char| !it.is_alphanumeric()).any(is_undef);
    let (mut pending, mut reached) = (kernel.steps.iter().positions(names_undef).collect_vec(), FxHashSet::default());
    while let Some(step) = pending.pop().map(|id| &kernel.steps[id]) {
        if !step.computation().is_some_and(|it| it.freezes) {
            pending.extend(step.results.iter().filter(|&&it| reached.insert(it)).flat_map(|it| &links.readers[it.0]));
        }
    }
    reached
}

fn is_alike(old: &Step, new: &Step) -> bool {
    let is_same_kind = match (&old.action, &new.action) {
        (Action::Phi(old), Action::Phi(new)) => old == new,
        (old, new) => std::mem::discriminant(old) == std::mem::discriminant(new),
    };
    is_same_kind && old.text == new.text && (old.uses.len(), old.results.len()) == (new.uses.len(), new.results.len())
}
