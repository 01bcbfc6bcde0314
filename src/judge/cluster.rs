//! The search for one cluster's plan: a few whole plans, and then one change at a time to the best.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::RangeInclusive;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Item, Plan, Refusal, Rule};
use crate::toolchain::{Size, Sizes};

/// A search ends after some moves in a row that together gain less than one in `LEAST_GAIN` instructions. A short function
/// is quick to compile and so gets more: they may compile about `FRUITLESS_INSTRUCTIONS` in all.
const FRUITLESS_MOVES: RangeInclusive<u32> = 6..=16;
const FRUITLESS_INSTRUCTIONS: u32 = 10_000;
const LEAST_GAIN: u32 = 256;
/// A replacement that saves this many instructions by the model is taken back only to undo harm.
const CLEAR_SAVING: i64 = 16;

/// A pick for each of the cluster's items.
type Picks = Vec<Option<usize>>;

/// Some of the cluster's items, by position, and what to pick for them.
type Move = (Vec<usize>, Pick);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pick {
    Leave,
    Choice(usize),
}

/// Smaller is better: instructions with a penalty for any harm, registers, and blocks of assembly.
type Score = (u32, u32, usize);

pub struct Search<'a> {
    /// Each with its number among all items.
    items: Vec<(usize, &'a Item)>,
    before: Vec<(&'a String, Size)>,
    rule: Rule,
    /// Whole plans to try first.
    openings: VecDeque<Picks>,
    moves: VecDeque<Move>,
    /// What is being compiled, with the move that led to it.
    pending: Vec<(Picks, Option<Move>)>,
    tried: FxHashSet<Picks>,
    /// The instructions after the last gain that counted, and the moves since.
    progress: (u32, u32),
    /// The plan that moves start from. It may do harm, which a later move can take back.
    current: Option<(Score, Picks)>,
    /// The best harmless plan that keeps all occupancy, and the best that may not.
    best: [Option<(Score, Picks)>; 2],
    refusals: FxHashMap<usize, Refusal>,
}

impl<'a> Search<'a> {
    pub fn new(
        items: &'a [Item],
        cluster: usize,
        names: &'a [String],
        sizes: &Sizes,
        rule: Rule,
        start: Option<&Plan>,
        trials: usize,
    ) -> Self {
        let before = names.iter().filter_map(|name| Some((name, *sizes.get(name)?))).collect_vec();
        let items = items
            .iter()
            .enumerate()
            .filter(|(_, item)| item.cluster == cluster && !item.choices.is_empty())
            .collect_vec();
        let (openings, moves, pending, tried, current, best, refusals) = Default::default();
        let mut search = Search {
            items,
            before,
            rule,
            openings,
            moves,
            pending,
            tried,
            progress: (u32::MAX, 0),
            current,
            best,
            refusals,
        };
        if search.before.is_empty() {
            search.refusals = (0..search.items.len()).map(|position| (position, Refusal::Unmeasured)).collect();
            return search;
        }
        let all = |pick: &dyn Fn(usize, &Item) -> Option<usize>| {
            search.items.iter().map(|&(number, item)| pick(number, item).or(item.is_forced.then_some(0))).collect_vec()
        };
        let in_form = |is_plain: bool, least: i64| {
            all(&|_, item| item.choices.iter().position(|&it| it == is_plain).filter(|_| item.saved >= least))
        };
        search.openings = match start {
            Some(start) => vec![all(&|number, _| start[number])],
            None => vec![
                all(&|_, item| (item.saved > 0).then_some(0)),
                in_form(true, 0),
                in_form(false, 1),
                in_form(false, 0),
            ],
        }
        .into();
        search.moves = search.moves(trials.saturating_sub(search.openings.len()));
        let unchanged = vec![None; search.items.len()];
        if !search.items.iter().any(|(_, item)| item.is_forced) {
            let size = Size::total(search.before.iter().map(|(_, size)| size));
            search.current = Some(((size.instructions, 0, 0), unchanged.clone()));
        }
        search.tried.insert(unchanged);
        search
    }

    /// Items of a kind move together, the weightiest first, and then singly. The lightest kinds share moves.
    fn moves(&self, trials: usize) -> VecDeque<Move> {
        let weight = |positions: &Vec<usize>| {
            positions.iter().map(|&it| self.items[it].1).map(|it| it.size as i64 + 4 * it.saved).sum::<i64>()
        };
        let kinds = (0..self.items.len()).into_group_map_by(|&position| self.items[position].1.kind).into_values();
        let mut units = kinds.sorted_by_key(|positions| (Reverse(weight(positions)), positions[0])).collect_vec();
        let singles =
            units.iter().filter(|unit| unit.len() > 1).flatten().map(|&position| vec![position]).collect_vec();
        while units.len() > (trials / 2).max(1) {
            let merged = units.split_off(units.len() - 2).concat();
            units.insert(units.partition_point(|unit| weight(unit) >= weight(&merged)), merged);
        }
        let with = |units: &[Vec<usize>], picks: &[Pick]| {
            units.iter().cloned().cartesian_product(picks.to_vec()).collect_vec()
        };
        let (usual, rare) = ([Pick::Leave, Pick::Choice(0), Pick::Choice(1)], [Pick::Choice(2), Pick::Choice(3)]);
        [with(&units, &usual), with(&units, &rare), with(&singles, &usual), with(&units, &usual)].concat().into()
    }

    fn after(&self, (positions, pick): &Move) -> Option<Picks> {
        let mut picks = self.current.as_ref()?.1.clone();
        let is_harmless = self.best[1] == self.current;
        for &position in positions {
            let item = self.items[position].1;
            picks[position] = match *pick {
                Pick::Leave if !(item.is_forced || is_harmless && item.saved >= CLEAR_SAVING) => None,
                Pick::Choice(choice) if choice < item.choices.len() => Some(choice),
                _ => picks[position],
            };
        }
        Some(picks)
    }

    /// Whether more moves are unlikely to pay. They go on while the plan does harm, as it is of no use until one mends it.
    fn has_stalled(&self) -> bool {
        let (instructions, moves) = self.progress;
        let changes_nothing = self.current.iter().flat_map(|(_, picks)| picks).all(Option::is_none);
        (changes_nothing || self.best[1] == self.current)
            && moves
                >= (FRUITLESS_INSTRUCTIONS / instructions.max(1))
                    .clamp(*FRUITLESS_MOVES.start(), *FRUITLESS_MOVES.end())
    }

    /// Puts a plan of its own into each of the first few `plans`, and says how many.
    pub fn propose(&mut self, plans: &mut [Plan]) -> usize {
        self.pending.clear();
        while self.pending.len() < plans.len() {
            let (picks, cause) = match self.openings.pop_front() {
                Some(opening) => (opening, None),
                // Moves start from the best of the openings.
                None if self.pending.iter().any(|(_, cause)| cause.is_none()) => break,
                None if self.has_stalled() => break,
                None => match self.moves.pop_front().and_then(|next| Some((self.after(&next)?, Some(next)))) {
                    Some(next) => next,
                    None => break,
                },
            };
            if self.tried.insert(picks.clone()) {
                self.enter(&picks, &mut plans[self.pending.len()]);
                self.pending.push((picks, cause));
            }
        }
        self.pending.len()
    }

    pub fn learn(&mut self, found: &[Option<Sizes>]) {
        let (start, mut gains) = (self.current.clone(), Vec::new());
        for ((picks, cause), sizes) in std::mem::take(&mut self.pending).into_iter().zip(found) {
            self.progress.1 += u32::from(cause.is_some());
            let judged = sizes.as_ref().map(|sizes| self.score(&picks, sizes));
            let refusal = judged.map_or(Refusal::Rejected, |(_, harm, _)| harm.unwrap_or(Refusal::NoShorter));
            let moved = |&position: &usize| cause.as_ref().is_none_or(|(moved, _)| moved.contains(&position));
            self.refusals.extend(
                (0..picks.len()).filter(moved).filter(|&it| picks[it].is_some()).map(|position| (position, refusal)),
            );
            let Some((score, harm, keeps_occupancy)) = judged else { continue };
            let is_better = |known: &Option<(Score, Picks)>| known.as_ref().is_none_or(|(known, _)| score < *known);
            for (best, _) in self
                .best
                .iter_mut()
                .zip([keeps_occupancy, true])
                .filter(|(best, fits)| *fits && harm.is_none() && is_better(best))
            {
                *best = Some((score, picks.clone()));
            }
            gains.extend(cause.filter(|_| is_better(&start)).map(|cause| (score, cause)));
            if is_better(&self.current) {
                self.current = Some((score, picks));
                if score.0 + score.0 / LEAST_GAIN < self.progress.0 {
                    self.progress = (score.0, 0);
                }
            }
        }
        // Two moves that each gain alone may gain more together.
        gains.sort_by_key(|&(score, _)| score);
        if let [(_, first), (_, second)] = &gains[..]
            && first.0 != second.0
        {
            self.moves.push_front(second.clone());
        }
    }

    /// Also what is wrong with the plan, and whether it keeps all occupancy.
    fn score(&self, picks: &Picks, sizes: &Sizes) -> (Score, Option<Refusal>, bool) {
        let pairs = self.before.iter().map(|&(name, old)| (old, sizes.get(name).copied().unwrap_or(old))).collect_vec();
        let (old, new) = (Size::total(pairs.iter().map(|it| &it.0)), Size::total(pairs.iter().map(|it| &it.1)));
        let harm = pairs.iter().filter_map(|&(old, new)| self.rule.harm(old, new)).max();
        // A plan that saves much is worth mending, even if it does harm as it stands.
        let penalty = if harm.is_some() { 1 + old.instructions.saturating_sub(new.instructions) / 2 } else { 0 };
        let blocks =
            picks.iter().zip(&self.items).filter(|(pick, (_, item))| pick.is_some_and(|it| !item.choices[it])).count();
        let harm = harm.or((new.instructions >= old.instructions).then_some(Refusal::NoShorter));
        let registers = pairs.iter().map(|(_, new)| new.registers).sum();
        (
            (new.instructions + penalty, registers, blocks),
            harm,
            pairs.iter().all(|(old, new)| new.occupancy >= old.occupancy),
        )
    }

    fn enter(&self, picks: &Picks, plan: &mut Plan) {
        self.items.iter().zip(picks).for_each(|(&(number, _), &pick)| plan[number] = pick);
    }

    pub fn enter_best(&self, plan: &mut Plan, may_trade: bool) {
        self.best[usize::from(may_trade)].iter().for_each(|(_, picks)| self.enter(picks, plan));
    }

    pub fn refusals(&self, plan: &Plan) -> impl Iterator<Item = (usize, Refusal)> {
        let refusal =
            |(position, &(number, _)): (usize, &(usize, &Item))| Some((number, *self.refusals.get(&position)?));
        self.items.iter().enumerate().filter_map(refusal).filter(|&(number, _)| plan[number].is_none())
    }
}
