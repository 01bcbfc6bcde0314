//! Groups a block's members so that each group could run at one point: after all that it follows,
//! and before all that follows it.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::members::Members;
use crate::kernel::{Analysis, BlockId, Reach, StepId, ValueId};
use crate::target::Type;

/// The most steps in a long sum of products, which gains little in pieces and is quick to solve.
const PRODUCT_WINDOW: usize = 4096;
const STEPS_PER_PRODUCT: usize = 16;

/// A point is just before the step of that number.
#[derive(Clone, Default)]
struct Group {
    members: Vec<StepId>,
    /// The first and the last point where it could run.
    earliest: StepId,
    latest: StepId,
    products: usize,
    sees_lanes: bool,
    /// The last step that reads a carry flag of the group's.
    last_carry_reader: StepId,
}

struct Grouper<'a> {
    analysis: &'a Analysis<'a>,
    members: &'a Members,
    steps: Range<StepId>,
    window: usize,
    widens_for_products: bool,
    /// Each carry flag's writer and last reader. Code between them must leave the flag alone.
    carries: Vec<(StepId, StepId)>,
    /// The groups that can still grow, by one of their members.
    open: FxHashMap<StepId, Group>,
    owners: FxHashMap<StepId, StepId>,
    closed: Vec<(Vec<StepId>, StepId)>,
    /// For a member of a closed group, the point where that runs.
    delays: FxHashMap<StepId, StepId>,
    /// The points after the last step that no work may cross, and the last that may change the active lanes.
    since_fence: StepId,
    since_new_lanes: StepId,
}

/// Each group's members, in order, and its point.
pub fn groups(
    analysis: &Analysis,
    members: &Members,
    block: BlockId,
    is_member: &dyn Fn(StepId) -> bool,
    window: usize,
    widens_for_products: bool,
) -> Vec<(Vec<StepId>, StepId)> {
    let steps = analysis.kernel.blocks[block].steps.clone();
    let (kernel, links) = (analysis.kernel, &analysis.links);
    let flags =
        |values: &[ValueId]| values.iter().copied().filter(|value| kernel.values[value.0].is_flag).collect_vec();
    let flag_readers =
        |id: StepId| flags(&kernel.steps[id].results).into_iter().flat_map(|flag| &links.readers[flag.0]).copied();
    let chained = |id: StepId| {
        flags(&kernel.steps[id].uses).into_iter().filter_map(|flag| links.definition[flag.0]).chain(flag_readers(id))
    };
    let last = |id: StepId| {
        flag_readers(id).map(|reader| if (id + 1..steps.end).contains(&reader) { reader } else { steps.end }).max()
    };
    let carries = steps.clone().filter_map(|id| Some((id, last(id)?))).collect_vec();
    // A carry chain that does not fit in one group stays as it is.
    let mut excluded = FxHashSet::default();
    loop {
        let (open, owners, closed, delays) = Default::default();
        let (since_fence, since_new_lanes, carries) = (steps.start, steps.start, carries.clone());
        let steps = steps.clone();
        let mut grouper = Grouper {
            analysis,
            members,
            steps,
            window,
            widens_for_products,
            carries,
            open,
            owners,
            closed,
            delays,
            since_fence,
            since_new_lanes,
        };
        for id in grouper.steps.clone() {
            if is_member(id) && !excluded.contains(&id) { grouper.add(id) } else { grouper.pass(id) }
        }
        grouper.close_all(|_| true);
        let torn = grouper.closed.iter().flat_map(|(group, _)| {
            group.iter().copied().filter(|&id| chained(id).any(|other| group.binary_search(&other).is_err()))
        });
        let mut pending = torn.collect_vec();
        if pending.is_empty() {
            return grouper.closed;
        }
        while let Some(id) = pending.pop() {
            if excluded.insert(id) {
                pending.extend(chained(id));
            }
        }
    }
}

impl Grouper<'_> {
    /// The steps of the block that must run first. A borrowed one counts only if its copy does not stand in.
    fn before(&self, id: StepId, takes_copies: bool) -> Vec<StepId> {
        let (Analysis { kernel, links, originals, .. }, step) = (self.analysis, &self.analysis.kernel.steps[id]);
        let definition = |value: &ValueId| links.definition[if takes_copies { originals[value.0].0 } else { value.0 }];
        let direct = step.uses.iter().filter_map(definition).flat_map(|earlier| {
            match takes_copies && self.members.is_borrowed(earlier) {
                true => kernel.steps[earlier].uses.iter().filter_map(definition).collect(),
                false => vec![earlier],
            }
        });
        direct.chain(step.follows.iter().copied()).filter(|earlier| (self.steps.start..id).contains(earlier)).collect()
    }

    fn owners_of(&self, steps: &[StepId]) -> Vec<StepId> {
        steps.iter().filter_map(|step| self.owners.get(step).copied()).unique().collect()
    }

    /// Notes a step that stays where it is.
    fn pass(&mut self, id: StepId) {
        for key in self.owners_of(&self.before(id, false)) {
            self.open.entry(key).and_modify(|group| group.latest = group.latest.min(id));
        }
        let reach = self.analysis.kernel.steps[id].reach();
        if reach >= Some(Reach::Lanes) {
            self.close_all(|group| group.sees_lanes || reach == Some(Reach::Fence));
            self.since_new_lanes = id + 1;
        }
        if reach == Some(Reach::Fence) {
            self.since_fence = id + 1;
        }
    }

    /// Joins the groups that the step follows, closing those that cannot be joined.
    fn add(&mut self, id: StepId) {
        let (kernel, before) = (self.analysis.kernel, self.before(id, true));
        let is_bound = |value: &ValueId| {
            kernel.values[value.0].is_flag || matches!(kernel.values[value.0].ty, Some(Type::Struct { .. }))
        };
        let must_join = kernel.steps[id].uses.iter().any(is_bound);
        loop {
            let (keys, alone) = (self.owners_of(&before), self.alone(id, &before));
            let groups = || keys.iter().map(|key| &self.open[key]).chain([&alone]);
            let earliest = groups().map(|group| group.earliest).max().unwrap_or(0);
            let size: usize = groups().map(|group| group.members.len()).sum();
            let products: usize =
                groups().map(|group| group.products).sum::<usize>() * usize::from(self.widens_for_products);
            let fits = must_join || size <= (products * STEPS_PER_PRODUCT).clamp(self.window, PRODUCT_WINDOW);
            let too_early = keys.iter().find(|key| self.open[key].latest < earliest);
            let largest = keys.iter().max_by_key(|key| self.open[key].members.len());
            match too_early.or(largest.filter(|key| !fits && self.open[key].last_carry_reader < id)) {
                Some(&key) => self.close(key),
                None => return self.join(alone, largest.copied().unwrap_or(id), &keys),
            }
        }
    }

    fn alone(&self, id: StepId, before: &[StepId]) -> Group {
        let sees_lanes = self.analysis.kernel.steps[id].computation().is_some_and(|it| it.sees_lanes);
        // An input is there at this point, whether or not its own group is replaced.
        let ready = |step: &StepId| (step + 1).max(self.delays.get(step).copied().unwrap_or(0));
        let inputs = before.iter().filter(|step| !self.owners.contains_key(step)).map(ready);
        let floor = if sees_lanes { self.since_new_lanes } else { self.since_fence };
        let carry = self.carries.binary_search_by_key(&id, |&(writer, _)| writer);
        Group {
            members: vec![id],
            earliest: inputs.fold(floor, usize::max),
            latest: usize::MAX,
            products: usize::from(self.members.is_product(id)),
            sees_lanes,
            last_carry_reader: carry.map_or(0, |index| self.carries[index].1),
        }
    }

    /// Puts `alone` and the groups of `keys` under `key`, which is the largest of them or new.
    fn join(&mut self, alone: Group, key: StepId, keys: &[StepId]) {
        let others = keys.iter().filter(|&&other| other != key).filter_map(|other| self.open.remove(other));
        for part in others.chain([alone]).collect_vec() {
            self.owners.extend(part.members.iter().map(|&member| (member, key)));
            let group = self.open.entry(key).or_insert_with(|| Group { latest: usize::MAX, ..Group::default() });
            group.members.extend(part.members);
            group.earliest = group.earliest.max(part.earliest);
            group.latest = group.latest.min(part.latest);
            group.products += part.products;
            group.sees_lanes |= part.sees_lanes;
            group.last_carry_reader = group.last_carry_reader.max(part.last_carry_reader);
        }
    }

    fn close_all(&mut self, is_due: impl Fn(&Group) -> bool) {
        let keys = self.open.iter().filter(|(_, group)| is_due(group)).map(|(&key, _)| key).sorted();
        keys.for_each(|key| self.close(key));
    }

    fn close(&mut self, key: StepId) {
        let Some(Group { mut members, earliest, latest, .. }) = self.open.remove(&key) else { return };
        members.sort_unstable();
        let spares_carries = |&point: &StepId| {
            let last = self.carries[..self.carries.partition_point(|&(writer, _)| writer < point)].last();
            last.is_none_or(|&(writer, reader)| reader < point || members.binary_search(&writer).is_ok())
        };
        let point = (earliest..=members[members.len() - 1].min(latest)).rev().find(spares_carries);
        for &member in &members {
            self.owners.remove(&member);
            self.delays.extend(point.map(|point| (member, point)));
        }
        self.closed.extend(point.map(|point| (members, point)));
    }
}
