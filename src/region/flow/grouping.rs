//! Gathers a block's members into groups, in one pass.
//!
//! A group is *open* while nothing outside it depends on it, so it can still sink to take in a later
//! member. Once something does, it is anchored at its last member, and takes in only members that
//! can rise to there.

use itertools::Itertools;

use super::{Effect, FLAG, Role};

#[derive(Default)]
struct Group {
    members: Vec<usize>,
    last: usize,
    anchor: Option<usize>,
}

struct Grouper<'a> {
    follows: &'a [Vec<usize>],
    /// By the statement that began each. A group that has joined another is empty.
    groups: Vec<Group>,
    group_of: Vec<Option<usize>>,
}

/// Each group's members, in order, and its anchor.
pub fn groups(effects: &[Effect], follows: &[Vec<usize>], window: usize) -> Vec<(Vec<usize>, usize)> {
    let groups = effects.iter().map(|_| Group::default()).collect();
    let mut grouper = Grouper { follows, groups, group_of: vec![None; effects.len()] };
    for (index, effect) in effects.iter().enumerate() {
        if effect.role == Role::Member {
            // A carry chain that was cut would be of no use to either side, so it may run over.
            grouper.add(index, if effect.reads.contains(&FLAG) { 2 * window } else { window });
        }
        for group in grouper.groups_before(index) {
            let Group { last, anchor, .. } = &mut grouper.groups[group];
            if grouper.group_of[index] != Some(group) {
                anchor.get_or_insert(*last);
            }
        }
    }
    let groups = grouper.groups.into_iter().filter(|group| !group.members.is_empty());
    let sorted = |group: Group| (group.members.into_iter().sorted().collect_vec(), group.anchor.unwrap_or(group.last));
    groups.map(sorted).sorted().collect()
}

impl Grouper<'_> {
    fn groups_before(&self, statement: usize) -> Vec<usize> {
        self.follows[statement].iter().filter_map(|&earlier| self.group_of[earlier]).unique().collect()
    }

    fn add(&mut self, statement: usize, window: usize) {
        self.groups[statement] = Group { members: vec![statement], last: statement, anchor: None };
        self.group_of[statement] = Some(statement);
        let (mut open, anchored): (Vec<usize>, Vec<usize>) =
            self.groups_before(statement).into_iter().partition(|&group| self.groups[group].anchor.is_none());
        open.sort_by_key(|&group| self.size(group));
        let mut own = statement;
        for group in open {
            if self.size(own) + self.size(group) <= window {
                own = self.join(own, group);
            }
        }
        if let Some(host) = anchored.into_iter().max_by_key(|&group| self.groups[group].anchor)
            && self.size(own) + self.size(host) <= window
            && self.can_rise(own, host)
        {
            self.join(own, host);
        }
    }

    fn size(&self, group: usize) -> usize {
        self.groups[group].members.len()
    }

    /// Whether all that `group` follows is before the anchor of `host`, moved or not.
    fn can_rise(&self, group: usize, host: usize) -> bool {
        let is_before = |&earlier: &usize| match self.group_of[earlier] {
            Some(other) if other == group || other == host => true,
            other => {
                let moved = other.map_or(earlier, |other| self.groups[other].anchor.unwrap_or(usize::MAX));
                Some(earlier.max(moved)) < self.groups[host].anchor
            }
        };
        self.groups[group].members.iter().rev().all(|&member| self.follows[member].iter().all(is_before))
    }

    /// At most one of the two is anchored.
    fn join(&mut self, first: usize, second: usize) -> usize {
        let (small, large) = if self.size(first) < self.size(second) { (first, second) } else { (second, first) };
        let Group { members, last, anchor } = std::mem::take(&mut self.groups[small]);
        members.iter().for_each(|&member| self.group_of[member] = Some(large));
        let group = &mut self.groups[large];
        group.members.extend(members);
        (group.last, group.anchor) = (group.last.max(last), group.anchor.or(anchor));
        large
    }
}
