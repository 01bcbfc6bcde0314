//! The order and dominance of a kernel's blocks. Proofs trust this.

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Reversed, Walker};

use super::BlockId;

pub struct Flow {
    /// The blocks that can be reached, each after all that dominate it.
    pub order: Vec<BlockId>,
    /// Of those that can be reached.
    pub predecessors: Vec<Vec<BlockId>>,
    pub dominator: Vec<Option<BlockId>>,
    /// The first block that every path from a block to the function's end passes.
    pub meeting: Vec<Option<BlockId>>,
    /// For a block that can be reached, the numbers that it and the blocks under it have in the dominator tree.
    spans: Vec<Option<(usize, usize)>>,
}

impl Flow {
    pub fn new(successors: &[&[BlockId]]) -> Self {
        let (count, node) = (successors.len(), NodeIndex::<u32>::new);
        let mut graph = DiGraph::<(), ()>::new();
        (0..=count).for_each(|_| _ = graph.add_node(()));
        for (block, &next) in successors.iter().enumerate() {
            let targets = if next.is_empty() { &[count][..] } else { next };
            targets.iter().for_each(|&target| _ = graph.add_edge(node(block), node(target), ()));
        }
        let visited = DfsPostOrder::new(&graph, node(0)).iter(&graph).map(NodeIndex::index);
        let mut order: Vec<BlockId> = visited.filter(|&block| block < count).collect();
        order.reverse();
        let mut predecessors = vec![Vec::new(); count];
        for &block in &order {
            for &next in successors[block] {
                if predecessors[next].last() != Some(&block) {
                    predecessors[next].push(block);
                }
            }
        }
        let trees = [simple_fast(&graph, node(0)), simple_fast(Reversed(&graph), node(count))];
        let [dominator, meeting]: [Vec<Option<BlockId>>; 2] = trees.map(|tree| {
            let parent = |block| tree.immediate_dominator(node(block)).map(NodeIndex::index).filter(|&it| it < count);
            (0..count).map(parent).collect()
        });
        let spans = spans(&order, &dominator);
        Flow { order, predecessors, dominator, meeting, spans }
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.spans[block].is_some()
    }

    /// Whether every path to `second` passes `first`, which may be the same block.
    pub fn dominates(&self, first: BlockId, second: BlockId) -> bool {
        self.spans[first].zip(self.spans[second]).is_some_and(|((start, end), (own, _))| (start..end).contains(&own))
    }

    /// For each block, those where its dominance ends.
    pub fn frontiers(&self) -> Vec<Vec<BlockId>> {
        let mut frontiers = vec![Vec::new(); self.predecessors.len()];
        for &join in &self.order {
            for &before in &self.predecessors[join] {
                let upwards = std::iter::successors(Some(before), |&block| self.dominator[block]);
                for block in upwards.take_while(|&block| Some(block) != self.dominator[join]) {
                    if frontiers[block].last() == Some(&join) {
                        break;
                    }
                    frontiers[block].push(join);
                }
            }
        }
        frontiers
    }
}

fn spans(order: &[BlockId], dominator: &[Option<BlockId>]) -> Vec<Option<(usize, usize)>> {
    let mut sizes = vec![1; dominator.len()];
    for &block in order.iter().rev() {
        dominator[block].into_iter().for_each(|parent| sizes[parent] += sizes[block]);
    }
    let (mut spans, mut next) = (vec![None; dominator.len()], vec![0; dominator.len()]);
    for &block in order {
        let start = dominator[block].map_or(0, |parent| {
            next[parent] += sizes[block];
            next[parent] - sizes[block]
        });
        (spans[block], next[block]) = (Some((start, start + sizes[block])), start + 1);
    }
    spans
}
