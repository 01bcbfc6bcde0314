//! Every way in which the target's instructions can put a class into a home.

use egg::Id;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::codegen::{Cost, Encoding, ONE_INSTRUCTION};
use crate::rule::{Expr, Home, Operator, Tile};
use crate::search::Graph;
use crate::search::graph::SETTLED;
use crate::search::matcher::Bindings;
use crate::target::Place;

/// An index into [`Cover::demands`].
pub type Demand = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Constant(u32),
    Demand(Demand),
}

#[derive(Clone, Debug)]
pub enum Action<'r> {
    Input(Place),
    /// A PTX result that is stored as an immediate. Its demand has the home `Scalar`.
    Immediate(u32),
    /// The one input, read another way.
    View(View),
    Tile {
        tile: &'r Tile,
        form: Encoding,
        bindings: Bindings,
        arguments: SmallVec<[Argument; 4]>,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum View {
    /// The same class in a home that asks less: a clean mask as a mask, or a word as its low half.
    Same,
    /// SCC as 0 or 1.
    Bit,
    /// A clean mask as this word of a ballot.
    Ballot(u16),
    /// A scalar as the mask of a wave of 32.
    LaneBit,
    /// A word as a result of which only these bits matter.
    Masked(u32),
}

#[derive(Clone, Debug)]
pub struct Candidate<'r> {
    pub action: Action<'r>,
    pub cost: Cost,
    pub inputs: SmallVec<[Demand; 4]>,
    /// By result. One that is no class of the e-graph is dropped.
    pub outputs: SmallVec<[Option<Demand>; 3]>,
}

#[derive(Default)]
pub struct Cover<'r> {
    /// A class in a home. A word has the home `Scc` where it is 0 or 1 by that flag.
    pub demands: Vec<(Id, Home)>,
    pub candidates: Vec<Candidate<'r>>,
    pub roots: Vec<(Place, Demand)>,
}

impl Cover<'_> {
    /// In a regrouped sum, one half of a multiply-add can look cheaper by itself, and then both are paid for.
    pub(super) fn keep_multiply_adds_whole(&mut self, graph: &Graph) {
        fn has_high_half(expr: &Expr) -> bool {
            expr.op == Operator::MulHigh || expr.args.iter().any(has_high_half)
        }
        let is_whole = |candidate: &Candidate| match candidate.action {
            Action::Tile { tile, .. } => {
                tile.results.len() > 1 && tile.results.iter().any(|it| has_high_half(&it.value))
            }
            _ => false,
        };
        let class = |&demand: &Demand| self.demands[demand].0;
        let wholes = self.candidates.iter().filter(|it| it.outputs.iter().flatten().count() > 1 && is_whole(it));
        let mut fused: FxHashSet<Id> = wholes.flat_map(|it| it.outputs.iter().flatten()).map(class).collect();
        fused.retain(|&it| graph.data(it).generation == SETTLED && !graph.data(it).uniform);
        self.candidates.retain(|candidate| {
            let is_moved = |output: Id| candidate.inputs.iter().map(class).any(|input| input == output);
            let mut outputs = candidate.outputs.iter().flatten().map(class);
            outputs.all(|output| !fused.contains(&output) || is_moved(output)) || is_whole(candidate)
        });
        let is_half = |class: Id| {
            graph.data(class).generation == SETTLED
                && graph.nodes(class).iter().any(|node| matches!(node.op, Operator::Mul | Operator::MulHigh))
        };
        for candidate in self.candidates.iter_mut().filter(|candidate| !is_whole(candidate)) {
            let halves = candidate.inputs.iter().filter(|&&input| is_half(self.demands[input].0)).count();
            candidate.cost += 2 * ONE_INSTRUCTION * halves as Cost;
        }
    }
}
