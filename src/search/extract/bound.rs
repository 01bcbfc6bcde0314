//! A lower bound on the selections that a candidate can be in: the dearest chain from a result, through it, to an input.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Cover;
use crate::codegen::Cost;

/// For each candidate, whether some result could come from it in a selection that costs at most `limit`.
pub fn within(cover: &Cover, limit: Cost) -> Vec<bool> {
    let (below, above) = (from_inputs(cover), to_results(cover));
    let is_within = |(below, above): (Option<Cost>, Option<Cost>)| {
        below.zip(above).is_some_and(|(one, other)| one + other <= limit)
    };
    below.into_iter().zip(above).map(is_within).collect()
}

/// The least that each candidate costs together with its dearest operand. `None` if it cannot be computed.
fn from_inputs(cover: &Cover) -> Vec<Option<Cost>> {
    let mut readers = vec![Vec::new(); cover.demands.len()];
    let mut queue = BinaryHeap::new();
    for (index, candidate) in cover.candidates.iter().enumerate() {
        candidate.inputs.iter().for_each(|&input| readers[input].push(index));
        queue.extend(candidate.inputs.is_empty().then_some(Reverse((candidate.cost, index))));
    }
    let mut missing: Vec<usize> = cover.candidates.iter().map(|candidate| candidate.inputs.len()).collect();
    let mut costs = vec![None; missing.len()];
    while let Some(Reverse((cost, index))) = queue.pop() {
        costs[index] = Some(cost);
        for &output in cover.candidates[index].outputs.iter().flatten() {
            for reader in std::mem::take(&mut readers[output]) {
                missing[reader] -= 1;
                queue.extend((missing[reader] == 0).then(|| Reverse((cost + cover.candidates[reader].cost, reader))));
            }
        }
    }
    costs
}

/// The least that is spent after each candidate on the way to a result. `None` if it leads to none.
fn to_results(cover: &Cover) -> Vec<Option<Cost>> {
    let mut writers = vec![Vec::new(); cover.demands.len()];
    for (index, candidate) in cover.candidates.iter().enumerate() {
        candidate.outputs.iter().flatten().for_each(|&output| writers[output].push(index));
    }
    let mut costs = vec![None; cover.candidates.len()];
    let mut queue: BinaryHeap<_> = cover.roots.iter().map(|&(_, root)| Reverse((0, root))).collect();
    while let Some(Reverse((cost, demand))) = queue.pop() {
        for index in std::mem::take(&mut writers[demand]) {
            let candidate = &cover.candidates[index];
            costs[index].get_or_insert(cost);
            let open = candidate.inputs.iter().filter(|&&input| !writers[input].is_empty());
            queue.extend(open.map(|&input| Reverse((cost + candidate.cost, input))));
        }
    }
    costs
}
