//! Chooses instructions and homes for a whole DAG, so that what is shared is paid for once.
//!
//! Exact extraction is too slow past a few thousand nodes, so this is a large-neighbourhood search:
//! tear out a few connected instructions, make the rest free, and find the cheapest way to mend it.

mod bound;
mod cover;
mod gym;
mod paths;
mod selection;
mod shifts;
mod tiling;

use fastrand::Rng;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

pub use cover::{Action, Candidate, Cover, View};
pub use selection::Selection;
pub use tiling::Tiles;

use crate::codegen::{Cost, ONE_INSTRUCTION};
use paths::Paths;

/// Selections this much dearer than the best are still tried: moves and waits may turn the order.
const SLACK: Cost = 3 * ONE_INSTRUCTION / 2;

#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// How many candidates may be looked at, over all repairs.
    pub work: usize,
    /// How many of the cheapest selections are returned.
    pub keep: usize,
    /// Pay for a shared value at each use, and repair nothing.
    pub as_trees: bool,
}

/// The cheapest selections found, cheapest first; none if a result cannot be computed at all.
/// The search starts from the candidates that `is_familiar` accepts, as far as they reach.
/// `surcharge` is what a selection costs beyond its instructions.
pub fn extract(
    cover: &Cover,
    effort: Effort,
    is_familiar: impl Fn(usize) -> bool,
    surcharge: impl Fn(&Selection) -> Cost,
) -> Vec<Selection> {
    let mut paths = Paths::new(cover, effort.as_trees);
    let prices: Vec<Cost> = cover.candidates.iter().map(|candidate| candidate.cost).collect();
    if effort.as_trees {
        return paths.select(prices).into_iter().collect();
    }
    let mut seen: FxHashMap<Vec<usize>, Selection> = FxHashMap::default();
    let mut assess = |selection: Selection| {
        let key = selection.chosen.iter().copied().sorted_unstable().collect();
        seen.entry(key)
            .or_insert_with(|| Selection { cost: selection.cost + surcharge(&selection), ..selection })
            .clone()
    };
    let warm = prices.iter().enumerate().map(|(index, &price)| if is_familiar(index) { 0 } else { price }).collect();
    let shared = with_results_free(cover, &prices);
    let starts = [prices.clone(), shared.clone(), with_constants_dear(cover, &shared), warm]
        .into_iter()
        .filter_map(|prices| paths.select(prices));
    let Some(mut current) = starts.map(&mut assess).min_by_key(|selection| selection.cost) else { return Vec::new() };

    paths.keep_within(current.cost + SLACK);
    let mut rng = Rng::with_seed(0);
    let (mut best, mut idle) = (current.cost, 0);
    while paths.work < effort.work && idle < 16 + 6 * current.chosen.len() {
        let base = if rng.u8(..4) == 0 { &shared } else { &prices };
        idle += 1;
        let Some(next) = paths
            .select(tear(cover, &current, base, &mut rng))
            .filter(|next| next.cost <= best + SLACK)
            .map(&mut assess)
        else {
            continue;
        };
        idle = if next.cost + ONE_INSTRUCTION / 4 < best { 0 } else { idle };
        best = best.min(next.cost);
        if next.cost <= current.cost || (next.cost <= best + ONE_INSTRUCTION / 2 && rng.u8(..4) == 0) {
            current = next;
        }
    }
    let close = seen.into_values().filter(|selection| selection.cost <= best + SLACK);
    close.sorted_by(|one, other| (one.cost, &one.chosen).cmp(&(other.cost, &other.chosen))).take(effort.keep).collect()
}

/// Some instruction must write each result, so one that does is nearly free on the way to another.
/// That favours a chain whose every link is a result over one that needs a select after each.
fn with_results_free(cover: &Cover, prices: &[Cost]) -> Vec<Cost> {
    let roots: FxHashSet<_> = cover.roots.iter().map(|&(_, root)| root).collect();
    let price = |(candidate, &price): (&Candidate, &Cost)| {
        let writes_result = candidate.outputs.iter().flatten().any(|output| roots.contains(output));
        if writes_result { price - price.min(ONE_INSTRUCTION) * 7 / 8 } else { price }
    };
    cover.candidates.iter().zip(prices).map(price).collect()
}

/// A chain that moves a constant into each link ties with one that does useful work on it there.
fn with_constants_dear(cover: &Cover, prices: &[Cost]) -> Vec<Cost> {
    let immediates = cover.candidates.iter().filter(|candidate| matches!(candidate.action, Action::Immediate(_)));
    let immediates: FxHashSet<_> = immediates.flat_map(|candidate| candidate.outputs.iter().flatten()).collect();
    let price = |(candidate, &price): (&Candidate, &Cost)| {
        if candidate.inputs.iter().all(|input| immediates.contains(input)) { 2 * price } else { price }
    };
    cover.candidates.iter().zip(prices).map(price).collect()
}

/// Prices under which most of `current` is free, a connected part of it is dearer than it should
/// be, and the alternatives are a little off.
fn tear(cover: &Cover, current: &Selection, prices: &[Cost], rng: &mut Rng) -> Vec<Cost> {
    let noise = [0, 32, 128][rng.usize(..3)];
    let mut prices: Vec<Cost> =
        prices.iter().map(|&price| price + price * (rng.u32(..) & 255) / 256 * noise / 256).collect();
    let paid: Vec<usize> = current.chosen.iter().copied().filter(|&index| cover.candidates[index].cost > 0).collect();
    let Some(&seed) = rng.choice(&paid) else { return prices };
    let size = if rng.u8(..4) == 0 { rng.usize(1..=current.chosen.len()) } else { rng.usize(1..=8) };
    let torn = current.neighbourhood(cover, seed, size, rng);
    for &index in &current.chosen {
        prices[index] = if torn.contains(&index) { prices[index] + prices[index] / 8 } else { 0 };
    }
    // Now and then the seed must go, however cheap it is.
    if rng.bool() {
        prices[seed] += 2 * ONE_INSTRUCTION;
    }
    prices
}
