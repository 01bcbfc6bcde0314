//! Finds cheap code: split into limbs, saturate, extract, propose around the best so far, and again.
//! Nothing here is trusted.

mod alone;
mod circuit;
mod explain;
mod extract;
mod facts;
mod fragment;
mod graph;
mod idioms;
mod lookup;
mod matcher;
mod mixtures;
mod node;
mod products;
mod propose;
mod recognise;
mod saturate;
mod solution;
mod split;
#[cfg(test)]
mod tests;
mod wiring;

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

pub use circuit::{Circuit, Gate};
pub use explain::Explanation;
pub use facts::Facts;
pub use fragment::Fragment;
pub use graph::Graph;
pub use propose::{Lemma, Repertoire, sample};
pub use saturate::{Limits, Rewriter};
pub use solution::Solution;
pub use split::has_code;

use crate::codegen::{self, Code, Costs, Forms, Generator, ONE_INSTRUCTION};
use crate::rule::{Family, Home, Idiom, RuleSet};
use crate::target::{Place, Target};
use crate::term::{Term, Terms};
use extract::{Action, Effort, Tiles};
use node::Node;
use products::Regrouped;
use propose::Proposer;
use saturate::Application;
use split::Boundary;

/// A function of fewer nodes gets only a part of the limits on saturation and extraction.
const SMALL: usize = 80;
/// The most rounds of proposals. They end sooner when one gains nothing.
const ROUNDS: usize = 5;
/// The most e-graph nodes that the rounds may start from, added up. A round's work grows with them.
const ROUND_NODES: usize = 250_000;
/// The most nodes that a function may split into.
const MAX_SOURCE_NODES: usize = 40_000;
/// Past this many, lemmas are proven before use: the proof of the whole would be slow to find a false one.
const MAX_NODES_FOR_GUESSES: usize = 400;
/// Past this many, rounds go without proposals, each of which looks at the whole solution.
const MAX_NODES_FOR_PROPOSALS: usize = 2500;

/// What a function computes, word by word, in an active lane.
#[derive(Clone, Debug)]
pub struct Goal {
    pub inputs: Vec<Place>,
    /// Each at most 32 bits wide; the bits above do not matter.
    pub outputs: Vec<(Place, Term)>,
    pub assumptions: Vec<Term>,
    /// Holds where some result is not poison.
    pub matters: Term,
    /// For some terms, an equal one that is offered beside it.
    pub spellings: FxHashMap<Term, Term>,
    /// Whether the inputs are loaded from parameters, so that a byte or a half of one costs nothing.
    pub has_parameters: bool,
    /// Values of the inputs on which code from an earlier search was wrong.
    pub traps: Vec<Vec<u32>>,
}

/// How far a search goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Depth {
    /// Only the rewrites that give each operator some instruction.
    Plain,
    /// All rewrites, and bitwise logic rebuilt from its truth tables.
    Rules,
    /// Rules and proposals, with Z3 asked only about lemmas that samples leave in doubt.
    #[default]
    Proposals,
    /// The same, with every lemma proven before it is used.
    ProvenProposals,
}

/// Code, with what it computes in the rule language.
#[derive(Clone, Debug)]
pub struct Candidate<'r> {
    pub code: Code<'r>,
    pub solution: std::sync::Arc<Solution<'r>>,
}

/// Time spent on each stage. It is reported, and steers nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    pub saturate: Duration,
    pub propose: Duration,
    pub extract: Duration,
    pub generate: Duration,
}

/// What is the same for all functions on one target.
pub struct Engine<'r> {
    target: Target,
    costs: &'r Costs,
    settler: Rewriter<'r>,
    explorer: Rewriter<'r>,
    tiles: Tiles<'r>,
    repertoires: Vec<Repertoire<'r>>,
    idioms: Vec<&'r Idiom>,
    /// Extract trees, not DAGs. It is there to be measured against.
    pub as_trees: bool,
}

/// One function's search, finished.
pub struct Search<'r> {
    /// Best first.
    pub candidates: Vec<Candidate<'r>>,
    /// The length up to which every program was tried, and the constants that they were over.
    pub exhausted: Option<(u32, Vec<u32>)>,
    /// A large function gets proven proposals where it was to get unproven ones.
    pub depth: Depth,
    pub times: Times,
    graph: Graph,
    boundary: Boundary,
    /// The nodes that the function was split into.
    source_size: usize,
    applications: Vec<Application<'r>>,
    lemmas: Vec<Lemma>,
}

impl<'r> Engine<'r> {
    pub fn new(target: Target, rules: &'r RuleSet, costs: &'r Costs) -> Self {
        let (family, mut forms) = (Family::of(target), Forms::new(target, costs));
        let units: &[Home] = if family == Family::Gcn { &[Home::Vector, Home::Scalar] } else { &[Home::Vector] };
        let rewrites = rules.rewrites.iter().filter(|rule| rule.only.is_none_or(|only| only == family));
        Engine {
            target,
            costs,
            settler: Rewriter::settling(rewrites.clone()),
            explorer: Rewriter::focused(rewrites),
            tiles: Tiles::new(&rules.tiles, target),
            repertoires: units.iter().map(|&unit| Repertoire::new(&rules.tiles, target, unit, &mut forms)).collect(),
            idioms: rules.idioms.iter().filter(|idiom| idiom.only.is_none_or(|only| only == family)).collect(),
            as_trees: false,
        }
    }

    /// Fails with the reason if the goal needs an operation that there is no code for.
    pub fn search(
        &self,
        terms: &mut Terms,
        goal: &Goal,
        generator: Generator,
        depth: Depth,
    ) -> Result<Search<'r>, String> {
        let too_large = |size| format!("the function has {size} operations, over the limit of {MAX_SOURCE_NODES}");
        let size = terms.cone(goal.outputs.iter().map(|&(_, term)| term)).len();
        if size > 2 * MAX_SOURCE_NODES {
            return Err(too_large(size));
        }
        let (mut graph, mut goal) = (Graph::default(), goal.clone());
        if matches!(depth, Depth::Proposals | Depth::ProvenProposals) {
            recognise::recognise(terms, &mut goal, &self.idioms);
        }
        let boundary = split::split(&mut graph, terms, &goal, Family::of(self.target))?;
        if graph.size() > MAX_SOURCE_NODES {
            return Err(too_large(graph.size()));
        }
        let regroups = depth != Depth::Plain && products::has_enough(&graph, &boundary);
        let versions = regroups.then(|| products::regroup(terms, &goal, Family::of(self.target)));
        let rank = |search: &Search| search.candidates.first().map_or((u32::MAX, 0), |it| generator.rank(&it.code));
        let (mut best, mut shortest) = (None::<Search>, None);
        for Regrouped { graph, boundary, estimate } in versions.into_iter().flatten() {
            // A longer version may still win by its waits, or by its registers.
            let is_close = 10 * estimate <= 11 * *shortest.get_or_insert(estimate);
            if is_close || best.as_ref().is_some_and(|best| rank(best).0 > 0) {
                // Proposals would spend long on the sums, and find nothing.
                let search = self.search_from(terms, &goal, graph, boundary, generator, Depth::Rules);
                best = best.into_iter().chain([search]).min_by_key(rank);
            }
        }
        let best = best.filter(|search| !search.candidates.is_empty());
        Ok(best.unwrap_or_else(|| self.search_from(terms, &goal, graph, boundary, generator, depth)))
    }

    fn search_from(
        &self,
        terms: &mut Terms,
        goal: &Goal,
        graph: Graph,
        boundary: Boundary,
        generator: Generator,
        depth: Depth,
    ) -> Search<'r> {
        let (size, proposes) = (graph.size(), matches!(depth, Depth::Proposals | Depth::ProvenProposals));
        let depth = if proposes && size > MAX_NODES_FOR_GUESSES { Depth::ProvenProposals } else { depth };
        tracing::debug!(size, ?depth, "split");
        let mut search = Search {
            candidates: Vec::new(),
            exhausted: None,
            depth,
            times: Times::default(),
            graph,
            boundary,
            source_size: size,
            applications: Vec::new(),
            lemmas: Vec::new(),
        };
        let mut forms = Forms::new(self.target, self.costs);
        if depth != Depth::Plain {
            wiring::redraw(&mut search.graph, Family::of(self.target), |_| true);
            search.saturate(&self.settler, 3, scaled(1000 + 8 * size, size));
            search.graph.retire_all_but(search.boundary.outputs.iter().map(|&(_, class)| class));
            let settled = search.graph.classes();
            search.graph.mark_changed(settled);
        }
        let more_nodes = 1500 + 16 * size;
        search.saturate(&self.explorer, if depth == Depth::Plain { 1 } else { 3 }, scaled(more_nodes, size));
        let mut solution = self.extract(&mut search, &mut forms, generator, None).or_else(|| {
            // The limit may have been reached before the only rule that leads from some operator to an instruction.
            search.graph.mark_changed(search.graph.classes());
            search.saturate(&self.explorer, 1, more_nodes);
            self.extract(&mut search, &mut forms, generator, None)
        });
        if proposes {
            let mut proposer = Proposer {
                inputs: goal.inputs.iter().map(|place| place.on_entry(terms)).collect(),
                assumptions: goal
                    .assumptions
                    .iter()
                    .copied()
                    .chain([goal.matters])
                    .filter(|&term| !terms.is_all_ones(term))
                    .collect(),
                traps: &goal.traps,
                terms,
                repertoires: &self.repertoires,
                always_prove: depth == Depth::ProvenProposals,
                banks: 48,
                undecided_proofs_left: 2,
                memory: propose::Memory::default(),
            };
            let mut spent = 0;
            for _ in 0..ROUNDS {
                spent += search.graph.size();
                let Some(best) = solution.take().filter(|_| spent <= ROUND_NODES) else { break };
                let proposer = (size <= MAX_NODES_FOR_PROPOSALS).then_some(&mut proposer);
                solution = self.improve(&mut search, proposer, &mut forms, generator, &best);
            }
            search.exhausted = proposer.memory.exhausted;
        } else if let Some(best) = solution.filter(|_| depth == Depth::Rules) {
            // Logic is rebuilt from truth tables, which needs no samples and no proofs.
            search.graph.set_generation_of_new_classes(0);
            let remap =
                || propose::remap(&mut search.graph, &best.solution, &self.repertoires, &mut Default::default());
            search.lemmas = timed(&mut search.times.propose, remap);
            if !search.lemmas.is_empty() {
                search.saturate(&self.explorer, 1, 20 * search.lemmas.len());
                self.extract(&mut search, &mut forms, generator, Some(&best.solution));
            }
        }
        tracing::debug!(size = ?search.size(), lemmas = search.lemmas.len(), times = ?search.times, "searched");
        search
    }

    /// The choice of instructions that the search ended with, in extraction-gym's format.
    pub fn extraction_gym(&self, search: &Search<'r>) -> serde_json::Value {
        self.tiles.cover(&search.graph, &search.boundary, &mut Forms::new(self.target, self.costs), false).gym()
    }

    /// One round of proposals and rewrites around `best`. Returns the new best if it is worth another.
    fn improve(
        &self,
        search: &mut Search<'r>,
        proposer: Option<&mut Proposer>,
        forms: &mut Forms,
        generator: Generator,
        best: &Candidate<'r>,
    ) -> Option<Candidate<'r>> {
        let before = (search.graph.size(), search.applications.len());
        search.graph.set_generation_of_new_classes(0);
        let propose = |proposer: &mut Proposer| proposer.propose(&mut search.graph, &best.solution);
        let lemmas = timed(&mut search.times.propose, || proposer.map(propose).unwrap_or_default());
        let chosen: FxHashSet<_> =
            best.solution.classes.iter().flatten().map(|&class| search.graph.find(class)).collect();
        wiring::redraw(&mut search.graph, Family::of(self.target), |class| chosen.contains(&class));
        best.solution.classes.iter().flatten().for_each(|&class| search.graph.rejuvenate(class));
        search.saturate(
            &self.explorer,
            2,
            scaled(400 + 8 * best.solution.circuit.size(), search.source_size) + 20 * lemmas.len(),
        );
        if lemmas.is_empty() && before == (search.graph.size(), search.applications.len()) {
            return None;
        }
        search.lemmas.extend(lemmas);
        let next = self.extract(search, forms, generator, Some(&best.solution))?;
        tracing::debug!(instructions = next.code.instructions, nodes = search.graph.size(), "round");
        (next.code.cost + ONE_INSTRUCTION / 2 < best.code.cost).then_some(next)
    }

    /// Adds the cheapest selections' code to the candidates, and returns the best of them.
    fn extract(
        &self,
        search: &mut Search<'r>,
        forms: &mut Forms,
        generator: Generator,
        previous: Option<&Solution>,
    ) -> Option<Candidate<'r>> {
        let Search { graph, boundary, times, source_size, depth, .. } = search;
        let inputs: Vec<Place> = boundary.inputs.iter().map(|&(place, _)| place).collect();
        let familiar: FxHashSet<_> = previous.into_iter().flat_map(|solution| solution.signatures(graph)).collect();
        let mut found = Vec::new();
        for flexible in [false, true] {
            let (cover, selections) = timed(&mut times.extract, || {
                let cover = self.tiles.cover(graph, boundary, forms, flexible);
                let is_familiar = |index: usize| match &cover.candidates[index] {
                    candidate @ extract::Candidate { action: Action::Tile { tile, .. }, .. } => familiar.contains(
                        &solution::signature(tile, candidate.inputs.iter().map(|&input| cover.demands[input].0)),
                    ),
                    _ => false,
                };
                let work = scaled(300_000, *source_size) + 60 * cover.candidates.len();
                // The plain lowering leaves little to choose from.
                let work = if *depth == Depth::Plain { work / 4 } else { work };
                let effort = Effort { work, keep: 8, as_trees: self.as_trees };
                let selections = extract::extract(&cover, effort, is_familiar, |selection| {
                    codegen::cost_of_lost_flags(&selection.program(&cover, &inputs))
                });
                (cover, selections)
            });
            for selection in selections {
                let codes = timed(&mut times.generate, || generator.generate(&selection.program(&cover, &inputs)));
                tracing::trace!(cost = selection.cost, lengths = ?codes.iter().map(|code| code.instructions).collect::<Vec<_>>(), "selected");
                let solution = std::sync::Arc::new(Solution::new(graph, boundary, &cover, &selection));
                found.extend(codes.into_iter().map(|code| Candidate { code, solution: solution.clone() }));
            }
            if !found.is_empty() {
                break;
            }
        }
        let best = found.iter().min_by_key(|candidate| generator.rank(&candidate.code)).cloned();
        search.candidates.extend(found);
        search.candidates.sort_by_key(|candidate| generator.rank(&candidate.code));
        best
    }
}

impl<'r> Search<'r> {
    fn saturate(&mut self, rewriter: &Rewriter<'r>, sweeps: usize, more_nodes: usize) {
        let follow_ups = if self.source_size < SMALL { 1 } else { 2 };
        let limits = Limits { sweeps, follow_ups, nodes: self.graph.size() + more_nodes };
        timed(&mut self.times.saturate, || rewriter.saturate(&mut self.graph, limits, &mut self.applications));
    }

    /// How many nodes and classes the e-graph ended with.
    pub fn size(&self) -> (usize, usize) {
        (self.graph.egraph().total_number_of_nodes(), self.graph.egraph().number_of_classes())
    }

    pub fn explain(&self, solution: &Solution<'r>) -> Explanation<'r> {
        explain::explain(&self.graph, solution, &self.applications, &self.lemmas)
    }

    pub fn graphviz(&self) -> String {
        explain::dot(&self.graph)
    }
}

/// The part of a limit that a function of `size` nodes gets. Rules soon have nothing new to say about a small one.
fn scaled(limit: usize, size: usize) -> usize {
    limit * size.clamp(SMALL / 4, SMALL).pow(2) / SMALL.pow(2)
}

pub fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *total += start.elapsed();
    result
}
