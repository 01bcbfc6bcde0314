//! Dijkstra's algorithm over candidates, where a demand costs the *set* of instructions below it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::cover::Demand;
use super::{Cover, Selection};
use crate::codegen::Cost;

/// How many results get their instructions fixed, and so free for the others, before the rest follow.
const COMMITS: usize = 3;

#[derive(Clone)]
struct Best {
    cost: Cost,
    candidate: usize,
    /// The priced candidates that this way needs, in `Paths::sets`.
    set: Range<usize>,
    settled: bool,
}

pub struct Paths<'a, 'r> {
    cover: &'a Cover<'r>,
    as_trees: bool,
    readers: Vec<Vec<u32>>,
    input_counts: Vec<u8>,
    is_wanted: Vec<bool>,
    best: Vec<Best>,
    sets: Vec<u32>,
    /// The last union that each candidate went into.
    stamps: Vec<usize>,
    /// Candidates looked at so far.
    pub work: usize,
}

impl<'a, 'r> Paths<'a, 'r> {
    pub fn new(cover: &'a Cover<'r>, as_trees: bool) -> Self {
        let useful = useful_candidates(cover);
        let mut readers = vec![Vec::new(); cover.demands.len()];
        for (index, candidate) in cover.candidates.iter().enumerate().filter(|&(index, _)| useful[index]) {
            candidate.inputs.iter().for_each(|&input| readers[input].push(index as u32));
        }
        let mut is_wanted = vec![false; cover.demands.len()];
        cover.roots.iter().for_each(|&(_, root)| is_wanted[root] = true);
        let count = |(candidate, &useful): (&super::cover::Candidate, &bool)| {
            if useful { candidate.inputs.len() as u8 } else { u8::MAX }
        };
        let input_counts = cover.candidates.iter().zip(&useful).map(count).collect();
        Paths {
            cover,
            as_trees,
            readers,
            input_counts,
            is_wanted,
            best: Vec::new(),
            sets: Vec::new(),
            stamps: vec![0; useful.len()],
            work: 0,
        }
    }

    /// A cheap selection under `prices`. Each result alone is only as cheap as a greedy choice makes it.
    pub fn select(&mut self, mut prices: Vec<Cost>) -> Option<Selection> {
        for commit in 0..=COMMITS {
            self.settle(&prices)?;
            let roots = || self.cover.roots.iter().map(|&(_, root)| &self.best[root]);
            let Some(dearest) = roots().max_by_key(|best| best.cost) else { break };
            self.sets[dearest.set.clone()].iter().for_each(|&index| prices[index as usize] = 0);
            if commit == COMMITS
                || roots().all(|best| self.sets[best.set.clone()].iter().all(|&index| prices[index as usize] == 0))
            {
                break;
            }
        }
        Some(Selection::new(self.cover, |demand| self.best[demand].candidate))
    }

    fn settle(&mut self, prices: &[Cost]) -> Option<()> {
        self.best.clear();
        self.best.resize(self.cover.demands.len(), Best { cost: Cost::MAX, candidate: 0, set: 0..0, settled: false });
        self.sets.clear();
        let mut missing = self.input_counts.clone();
        let mut queue = BinaryHeap::new();
        for index in (0..missing.len()).filter(|&index| missing[index] == 0) {
            self.offer(index, prices, &mut queue);
        }
        let mut wanted = self.is_wanted.iter().filter(|&&wanted| wanted).count();
        while wanted > 0 {
            let Reverse((_, _, demand)) = queue.pop()?;
            if std::mem::replace(&mut self.best[demand].settled, true) {
                continue;
            }
            wanted -= usize::from(self.is_wanted[demand]);
            for position in 0..self.readers[demand].len() {
                let reader = self.readers[demand][position] as usize;
                missing[reader] -= 1;
                if missing[reader] == 0 {
                    self.offer(reader, prices, &mut queue);
                }
            }
        }
        Some(())
    }

    fn offer(&mut self, index: usize, prices: &[Cost], queue: &mut BinaryHeap<Reverse<(Cost, usize, Demand)>>) {
        self.work += 1;
        let candidate = &self.cover.candidates[index];
        let at_least = prices[index] + candidate.inputs.iter().map(|&input| self.best[input].cost).max().unwrap_or(0);
        let outputs = || candidate.outputs.iter().flatten().copied();
        if outputs().all(|output| self.best[output].cost <= at_least) {
            return;
        }
        let (start, mut cost) = (self.sets.len(), prices[index]);
        for position in candidate.inputs.iter().flat_map(|&input| self.best[input].set.clone()) {
            let member = self.sets[position];
            if std::mem::replace(&mut self.stamps[member as usize], self.work) != self.work {
                cost += prices[member as usize];
                self.sets.push(member);
            }
        }
        if self.as_trees {
            cost = candidate.inputs.iter().fold(cost, |sum, &input| sum + self.best[input].cost).min(Cost::MAX / 8);
        } else if prices[index] > 0 {
            self.sets.push(index as u32);
        }
        let mut used = false;
        for output in outputs() {
            if cost < self.best[output].cost && !self.best[output].settled {
                self.best[output] = Best { cost, candidate: index, set: start..self.sets.len(), settled: false };
                queue.push(Reverse((cost, self.work, output)));
                used = true;
            }
        }
        self.work += (self.sets.len() - start) / 16;
        if !used {
            self.sets.truncate(start);
        }
    }
}

/// The candidates that some result could come from.
fn useful_candidates(cover: &Cover) -> Vec<bool> {
    let mut writers = vec![Vec::new(); cover.demands.len()];
    for (index, candidate) in cover.candidates.iter().enumerate() {
        candidate.outputs.iter().flatten().for_each(|&output| writers[output].push(index));
    }
    let mut useful = vec![false; cover.candidates.len()];
    let mut pending: Vec<Demand> = cover.roots.iter().map(|&(_, root)| root).collect();
    while let Some(demand) = pending.pop() {
        for index in std::mem::take(&mut writers[demand]) {
            useful[index] = true;
            pending.extend(&cover.candidates[index].inputs);
        }
    }
    useful
}
