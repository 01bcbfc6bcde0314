//! Dijkstra's algorithm over candidates, where a demand costs the *set* of instructions below it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Cover, Selection};
use crate::codegen::Cost;

/// How many results get their instructions fixed, and so free for the others, before the rest follow.
const COMMITS: usize = 3;

#[derive(Clone)]
struct Best {
    candidate: u32,
    /// The priced candidates that this way needs, in `Paths::sets`.
    set: Range<u32>,
    settled: bool,
}

/// The demands of a candidate, apart from the rest of it so that many fit in the processor's cache.
struct Ends {
    inputs: SmallVec<[u32; 4]>,
    outputs: SmallVec<[u32; 4]>,
}

pub struct Paths<'a, 'r> {
    cover: &'a Cover<'r>,
    as_trees: bool,
    ends: Vec<Ends>,
    readers: Vec<Vec<u32>>,
    input_counts: Vec<u8>,
    /// The candidates that read nothing.
    sources: Vec<u32>,
    is_wanted: Vec<bool>,
    /// By demand.
    costs: Vec<Cost>,
    best: Vec<Best>,
    sets: Vec<u32>,
    /// The last union that each candidate went into.
    stamps: Vec<u32>,
    /// By cost, and then the earlier first.
    queue: BinaryHeap<Reverse<(u64, u32)>>,
    /// Candidates looked at so far.
    pub work: usize,
}

impl<'a, 'r> Paths<'a, 'r> {
    pub fn new(cover: &'a Cover<'r>, as_trees: bool) -> Self {
        let ends = cover.candidates.iter().map(|candidate| Ends {
            inputs: candidate.inputs.iter().map(|&input| input as u32).collect(),
            outputs: candidate.outputs.iter().flatten().map(|&output| output as u32).collect(),
        });
        let mut is_wanted = vec![false; cover.demands.len()];
        cover.roots.iter().for_each(|&(_, root)| is_wanted[root] = true);
        let (readers, input_counts, sources, costs, best, sets, queue) = Default::default();
        let (ends, stamps) = (ends.collect(), vec![0; cover.candidates.len()]);
        let mut paths = Paths {
            cover,
            as_trees,
            ends,
            readers,
            input_counts,
            sources,
            is_wanted,
            costs,
            best,
            sets,
            stamps,
            queue,
            work: 0,
        };
        paths.keep_within(Cost::MAX);
        paths
    }

    /// From now on, leaves out the candidates that are in no selection of at most this cost.
    pub fn keep_within(&mut self, limit: Cost) {
        let is_kept = super::bound::within(self.cover, limit);
        self.readers = vec![Vec::new(); self.cover.demands.len()];
        self.input_counts = self.ends.iter().map(|ends| ends.inputs.len() as u8).collect();
        self.sources.clear();
        for (index, ends) in (0..).zip(&self.ends).filter(|&(index, _)| is_kept[index as usize]) {
            ends.inputs.iter().for_each(|&input| self.readers[input as usize].push(index));
            self.sources.extend(ends.inputs.is_empty().then_some(index));
        }
    }

    /// A cheap selection under `prices`. Each result alone is only as cheap as a greedy choice makes it.
    pub fn select(&mut self, mut prices: Vec<Cost>) -> Option<Selection> {
        for commit in 0..=COMMITS {
            self.settle(&prices)?;
            let roots = || self.cover.roots.iter().map(|&(_, root)| root);
            let Some(dearest) = roots().max_by_key(|&root| self.costs[root]) else { break };
            self.set(dearest).iter().for_each(|&index| prices[index as usize] = 0);
            if commit == COMMITS || roots().all(|root| self.set(root).iter().all(|&index| prices[index as usize] == 0))
            {
                break;
            }
        }
        Some(Selection::new(self.cover, |demand| self.best[demand].candidate as usize))
    }

    fn set(&self, demand: usize) -> &[u32] {
        let Range { start, end } = self.best[demand].set;
        &self.sets[start as usize..end as usize]
    }

    fn settle(&mut self, prices: &[Cost]) -> Option<()> {
        self.costs.clear();
        self.costs.resize(self.cover.demands.len(), Cost::MAX);
        self.best.clear();
        self.best.resize(self.cover.demands.len(), Best { candidate: 0, set: 0..0, settled: false });
        self.sets.clear();
        self.queue.clear();
        let mut missing = self.input_counts.clone();
        (0..self.sources.len()).for_each(|position| self.offer(self.sources[position], prices));
        let mut wanted = self.is_wanted.iter().filter(|&&wanted| wanted).count();
        while wanted > 0 {
            let demand = self.queue.pop()?.0.1 as usize;
            if std::mem::replace(&mut self.best[demand].settled, true) {
                continue;
            }
            wanted -= usize::from(self.is_wanted[demand]);
            for position in 0..self.readers[demand].len() {
                let reader = self.readers[demand][position];
                missing[reader as usize] -= 1;
                if missing[reader as usize] == 0 {
                    self.offer(reader, prices);
                }
            }
        }
        Some(())
    }

    fn offer(&mut self, index: u32, prices: &[Cost]) {
        self.work += 1;
        let (Ends { inputs, outputs }, price) = (&self.ends[index as usize], prices[index as usize]);
        let at_least = price + inputs.iter().map(|&input| self.costs[input as usize]).max().unwrap_or(0);
        let to_beat = outputs.iter().map(|&output| self.costs[output as usize]).max().unwrap_or(0);
        if to_beat <= at_least {
            return;
        }
        let (start, stamp, mut cost) = (self.sets.len(), self.work as u32, price);
        for &input in inputs {
            for position in self.best[input as usize].set.clone() {
                let member = self.sets[position as usize];
                if std::mem::replace(&mut self.stamps[member as usize], stamp) != stamp {
                    cost += prices[member as usize];
                    self.sets.push(member);
                }
            }
        }
        if self.as_trees {
            cost = inputs.iter().fold(cost, |sum, &input| sum + self.costs[input as usize]).min(Cost::MAX / 8);
        } else if price > 0 {
            self.sets.push(index);
        }
        let (set, mut used) = (start as u32..self.sets.len() as u32, false);
        for &output in outputs {
            if cost < self.costs[output as usize] && !self.best[output as usize].settled {
                self.costs[output as usize] = cost;
                self.best[output as usize] = Best { candidate: index, set: set.clone(), settled: false };
                self.queue.push(Reverse((u64::from(cost) << 32 | u64::from(stamp), output)));
                used = true;
            }
        }
        self.work += set.len() / 16;
        if !used {
            self.sets.truncate(start);
        }
    }
}
