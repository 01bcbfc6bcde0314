//! Holds a compiler's output to its source, whatever their blocks are.
//!
//! A proof is tried with loops unrolled, then by induction if that cut a loop short, and then for a few trips.
//! If none succeeds, both sides are run on made-up launches, and on those that the prover suggests.

use std::collections::BTreeMap;

use super::concrete::{self, Example, Launch, Outcome, difference};
use super::symbolic::{Loops, Plan, Symbolic};
use crate::error::LineError;
use crate::kernel::Side;
use crate::machine::{Code, Nest};
use crate::prove::{Budget, Counterexample};

/// The trips of a bounded proof, for loops that are not nested and for those that are.
const TRIPS: [u32; 2] = [3, 2];
/// How often a proof by induction is tried again with what it has learned.
const MAX_TRIES: usize = 12;
/// How many launches are made up, to guess invariants and to look for a difference.
const LAUNCHES: u64 = 14;

/// Where the inputs say how often a loop goes round, a made-up launch is given up after this many trips.
const LONGEST_RUN: usize = 20;

/// It makes the code anew for each run.
pub type MakeCode<'a> = Box<dyn Fn() -> Box<dyn Code + 'a> + 'a>;

pub fn copies_of<'a>(code: impl Code + Clone + 'a) -> MakeCode<'a> {
    Box::new(move || Box::new(code.clone()))
}

/// The constants that a function names, with their bytes. `None` is a byte that is left open.
pub type Tables = Vec<(String, Vec<Option<u8>>)>;

/// One side of a comparison.
pub struct Subject<'a> {
    pub code: MakeCode<'a>,
    pub tables: Tables,
}

pub struct Translation<'a> {
    /// The source and the candidate.
    pub sides: [Subject<'a>; 2],
    pub lanes: u32,
    pub is_amd: bool,
    pub budget: Budget,
    pub replay: Replay,
}

/// What a difference between two runs shows.
#[derive(Clone, Copy)]
pub struct Replay {
    /// Whether it shows anything.
    pub refutes: bool,
    /// Whether there is a caller, whose private memory the source may use.
    pub has_caller: bool,
    /// Whether pointers may be the same.
    pub allows_aliases: bool,
    /// Whether the candidate may use shared memory that the source does not.
    pub ignores_shared: bool,
}

pub enum Judgement {
    Proven,
    /// For launches in which no loop of the source makes more than this many trips. It says why induction failed.
    Bounded(u32, Stop),
    Refuted(Box<Counterexample>),
    Unknown(Stop),
}

/// Why a proof stopped, and in which side's text.
#[derive(Clone, Debug)]
pub struct Stop {
    pub side: Side,
    pub error: LineError,
}

/// What both sides did in one launch.
struct Run {
    launch: Launch,
    outcomes: [Outcome; 2],
    /// The names of the inputs that the source read.
    read: Vec<String>,
}

/// The made-up launches so far, by their seeds. They serve both to guess invariants and to refute.
struct Runs {
    made: BTreeMap<u64, Run>,
    most_trips: usize,
}

impl Translation<'_> {
    pub fn judge(&self) -> Judgement {
        let nests = match self.nests() {
            Ok(nests) => nests,
            Err(stop) => return Judgement::Unknown(stop),
        };
        let trips = TRIPS[usize::from(nests[0].depth > 1)];
        let (mut world, mut loops) = (Symbolic::new(self.lanes, self.is_amd, self.budget), Loops::Unrolled { trips });
        let started = self.follow(&mut world, Side::Source, &nests, &mut loops);
        let is_long = world.is_cut || started.is_err() && nests[0].depth > 0;
        let runs = &mut Runs { made: BTreeMap::new(), most_trips: if world.is_cut { LONGEST_RUN } else { usize::MAX } };
        let induction = match is_long.then(|| self.induct(&nests, runs)) {
            Some(Ok(())) => return Judgement::Proven,
            failed => failed.and_then(Result::err),
        };
        if let Err(stop) = started {
            let counterexample = is_long.then(|| self.counterexample(&nests, runs, Vec::new())).flatten();
            return counterexample
                .map_or(Judgement::Unknown(induction.unwrap_or(stop)), |found| Judgement::Refuted(Box::new(found)));
        }
        let unrolled =
            self.follow(&mut world, Side::Candidate, &nests, &mut loops).and_then(|()| self.conclude(&mut world));
        let examples = match (&unrolled, &induction) {
            (Ok(()), None) => return Judgement::Proven,
            (Err(_), None) if nests[0].depth > 0 && self.induct(&nests, runs).is_ok() => return Judgement::Proven,
            _ => world.examples(),
        };
        match (self.counterexample(&nests, runs, examples), unrolled, induction) {
            (Some(counterexample), ..) => Judgement::Refuted(Box::new(counterexample)),
            (_, Err(stop), _) => Judgement::Unknown(stop),
            (_, Ok(()), Some(stop)) => Judgement::Bounded(trips, stop),
            (_, Ok(()), None) => Judgement::Proven,
        }
    }

    fn nests(&self) -> Result<[Nest; 2], Stop> {
        let nest =
            |side: Side| Nest::of((self.sides[side as usize].code)().outline()).map_err(|error| Stop { side, error });
        Ok([nest(Side::Source)?, nest(Side::Candidate)?])
    }

    fn follow(&self, world: &mut Symbolic, side: Side, nests: &[Nest; 2], loops: &mut Loops) -> Result<(), Stop> {
        let followed = world.run(side, &mut *(self.sides[side as usize].code)(), &nests[side as usize], loops);
        followed
            .map_err(|cause| Stop { side, error: LineError::new(world.line, cause) })
            .inspect_err(|stop| tracing::debug!(?stop))
    }

    /// What is left once both sides have run: the constants are the same, and the proof is not about nothing.
    fn conclude(&self, world: &mut Symbolic) -> Result<(), Stop> {
        let [ours, theirs] = self.sides.each_ref().map(|side| &side.tables);
        let is_same = |wanted: &[Option<u8>], found: &[Option<u8>]| {
            wanted.len() <= found.len() && wanted.iter().zip(found).all(|(old, new)| old.is_none() || old == new)
        };
        if let Some((name, _)) =
            ours.iter().find(|(name, wanted)| !theirs.iter().any(|(own, found)| own == name && is_same(wanted, found)))
        {
            return Err(Stop {
                side: Side::Candidate,
                error: LineError::new(0, format!("it was not shown that `{name}` has the source's bytes")),
            });
        }
        let cause = if world.is_cut {
            "no launch was found in which its loops end within a few trips"
        } else {
            "no launch was found in which its behaviour is defined"
        };
        if world.is_consistent() { Ok(()) } else { Err(Stop { side: Side::Source, error: LineError::new(0, cause) }) }
    }

    fn induct(&self, nests: &[Nest; 2], runs: &mut Runs) -> Result<(), Stop> {
        let (mut plan, mut tries) = (Plan::default(), 0);
        loop {
            let (mut world, before) = (Symbolic::new(self.lanes, self.is_amd, self.budget), plan.lessons());
            let proof = self.follow(&mut world, Side::Source, nests, &mut Loops::Inductive(&mut plan)).and_then(|()| {
                for seed in plan.runs.len() as u64..LAUNCHES {
                    plan.runs.push(self.made_up(nests, runs, seed).outcomes.each_ref().map(|it| it.visits.clone()));
                }
                self.follow(&mut world, Side::Candidate, nests, &mut Loops::Inductive(&mut plan))
            });
            tries += 1;
            if proof.is_ok() || plan.lessons() == before || tries == MAX_TRIES {
                return proof.and_then(|()| self.conclude(&mut world));
            }
        }
    }

    fn run(&self, nests: &[Nest; 2], mut launch: Launch) -> Run {
        let run = |side: Side, launch: &mut Launch| {
            let Subject { code, tables } = &self.sides[side as usize];
            concrete::run(&mut *code(), &nests[side as usize], (side, self.is_amd), tables, launch)
        };
        let (source, read) = (run(Side::Source, &mut launch), launch.inputs.keys().cloned().collect());
        let outcomes = [source, run(Side::Candidate, &mut launch)];
        tracing::debug!(source = outcomes[0].fault, candidate = outcomes[1].fault, "ran");
        Run { launch, outcomes, read }
    }

    fn made_up<'r>(&self, nests: &[Nest; 2], runs: &'r mut Runs, seed: u64) -> &'r mut Run {
        runs.made.entry(seed).or_insert_with(|| {
            let mut launch = Launch::new(self.lanes, seed, Example::default());
            launch.most_trips = runs.most_trips;
            self.run(nests, launch)
        })
    }

    fn counterexample(&self, nests: &[Nest; 2], runs: &mut Runs, examples: Vec<Example>) -> Option<Counterexample> {
        let refute = |Run { launch, outcomes, read }: &mut Run| {
            let is_possible = (self.replay.has_caller || !outcomes[0].needs_caller)
                && (self.replay.allows_aliases || !launch.has_aliases());
            let found = difference(outcomes, launch, self.replay.ignores_shared)?;
            (found.is_certain && is_possible).then(|| found.counterexample(launch, read, &outcomes[1]))
        };
        if !self.replay.refutes {
            return None;
        }
        let mut suggested = examples.into_iter().rev().flat_map(|example| [0, 6].map(|seed| (seed, example.clone())));
        let found =
            suggested.find_map(|(seed, example)| refute(&mut self.run(nests, Launch::new(self.lanes, seed, example))));
        // Those with one lane come first, as they are the easiest to read.
        let mut seeds = itertools::Itertools::sorted_by_key(0..LAUNCHES, |seed| seed % 3 != 2);
        found.or_else(|| seeds.find_map(|seed| refute(self.made_up(nests, runs, seed))))
    }

    /// Whether the two sides behave differently in one of `count` made-up launches. No proof has a part in this.
    #[cfg(test)]
    pub fn differs_when_run(&self, count: u64) -> bool {
        let Ok(nests) = self.nests() else { return false };
        (0..count).any(|seed| {
            let Run { mut launch, outcomes, .. } =
                self.run(&nests, Launch::new(self.lanes, 1000 + seed, Example::default()));
            let only_candidate_fails =
                outcomes[0].is_telling() && outcomes[1].fault.is_some() && outcomes[1].is_short();
            only_candidate_fails || difference(&outcomes, &mut launch, self.replay.ignores_shared).is_some()
        })
    }
}
