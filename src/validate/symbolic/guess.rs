//! Guesses the invariants of a loop from runs of both sides. A wrong guess only fails to be proven.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::relation::{Cell, Feature, Lanes, Relation, State, Value};
use crate::machine::{Holder, Loop, Outline, Slot};
use crate::term::{Column, Terms};

/// How many lanes of all visits are looked at, in each set of lanes.
const MAX_ROWS: usize = 400;

/// A wave at the header of a loop. The masks have a bit for each lane.
#[derive(Clone, Debug)]
pub struct Visit {
    /// How many trips it has made since it entered.
    pub trip: usize,
    pub entered: u64,
    pub running: u64,
    pub exits: Vec<u64>,
    /// The slots that the loop writes.
    pub slots: FxHashMap<Slot, Column>,
}

/// Of one run, for each loop.
#[derive(Clone, Debug, Default)]
pub struct Visits {
    pub of_loops: Vec<Vec<Visit>>,
    pub is_complete: bool,
}

/// One lane of a visit by both sides, with their first visits.
#[derive(Clone, Copy)]
struct Row<'a> {
    now: [&'a Visit; 2],
    first: [&'a Visit; 2],
    lane: usize,
}

/// The first of the source's loops that makes the trips that the candidate's loop `own` does.
pub fn pair_loop(runs: &[[Visits; 2]], own: usize, sources: &[usize]) -> Option<usize> {
    let is_alike = |&source: &usize| {
        runs.iter().all(|[old, new]| {
            let (ours, theirs) = (&old.of_loops[source], &new.of_loops[own]);
            let has_same_count = ours.len() == theirs.len() || !old.is_complete || !new.is_complete;
            has_same_count && ours.iter().zip(theirs).all(|(one, other)| one.trip == other.trip)
        })
    };
    sources.iter().copied().find(is_alike)
}

fn bits(column: &Column, lane: usize, low: u32) -> u64 {
    match column {
        Column::Narrow(values) => values[lane].checked_shr(low).unwrap_or(0),
        Column::Wide(values) => (&values[lane] >> low).iter_u64_digits().next().unwrap_or(0),
    }
}

fn cut(value: u64, width: u32) -> u64 {
    value & u64::MAX >> (64 - width)
}

fn signed(value: u64, width: u32) -> i64 {
    (value << (64 - width)) as i64 >> (64 - width)
}

fn cell_value(cell: Cell, visit: &Visit, lane: usize) -> Option<u64> {
    let whole = |first, count| {
        (first..first + count)
            .rev()
            .try_fold(0u64, |high, slot| Some(high << 32 | bits(visit.slots.get(&slot)?, lane, 0)))
    };
    Some(match cell {
        Cell::Bits { first, count, low, width } => cut(whole(first, count)? >> low, width),
        Cell::Mask { first, count } => whole(first, count)? >> lane & 1,
        Cell::Exit(exit) => visit.exits[exit] >> lane & 1,
    })
}

struct Guesser<'a> {
    rows: FxHashMap<Lanes, Vec<Row<'a>>>,
    any: &'a State,
    terms: &'a Terms,
    is_allowed: &'a dyn Fn(&Relation) -> bool,
}

impl Guesser<'_> {
    fn slots(&self, lanes: Lanes) -> Vec<(Slot, u32)> {
        let values = match lanes {
            Lanes::Outside => return Vec::new(),
            Lanes::Left => &self.any.held,
            Lanes::Running | Lanes::All => &self.any.carried,
        };
        let usable = values.iter().filter(|(_, value)| lanes != Lanes::All || self.terms.is_uniform(**value));
        usable.map(|(&slot, &value)| (slot, self.terms.width(value))).sorted().collect()
    }

    fn feature_value(&self, feature: Feature, own_width: u32, visit: &Visit, lane: usize) -> Option<u64> {
        let column = visit.slots.get(&feature.slot)?;
        if own_width > 64 || !feature.is_signed {
            return Some(bits(column, lane, feature.low));
        }
        Some((signed(bits(column, lane, 0), own_width) >> feature.low.min(63)) as u64)
    }

    /// The first relation of this cell that holds in all the rows of these lanes.
    fn best(&self, cell: Cell, lanes: Lanes) -> Option<Relation> {
        let (rows, width) = (&self.rows[&lanes], cell.width());
        let ours: Vec<(u64, u64)> = rows
            .iter()
            .map(|row| cell_value(cell, row.now[1], row.lane).zip(cell_value(cell, row.first[1], row.lane)))
            .collect::<Option<_>>()?;
        let holds = |wanted: &dyn Fn(&Row, u64) -> Option<u64>| {
            rows.iter()
                .zip(&ours)
                .all(|(row, &(now, before))| wanted(row, before).map(|it| cut(it, width)) == Some(now))
        };
        let features =
            self.slots(lanes).into_iter().filter(|&(_, own)| own == 1 || width > 1).flat_map(|(slot, own)| {
                let lows = (0..own.max(if width == 32 { 33 } else { 1 })).step_by(width.clamp(16, 32) as usize);
                lows.cartesian_product([false, true])
                    .filter(move |&(low, is_signed)| {
                        (!is_signed || low + width > own && own < 64) && (low < own || is_signed)
                    })
                    .map(move |(low, is_signed)| (Feature { slot, low, is_signed }, own))
            });
        let (features, mut values) = (features.collect_vec(), Vec::new());
        let constants = ours.first().map_or(vec![u64::from(lanes != Lanes::Outside), 0], |&(now, _)| vec![now]);
        let constants =
            constants.into_iter().filter(|&constant| holds(&|_, _| Some(constant))).map(Value::Constant).collect_vec();
        let unchanged = holds(&|_, before| Some(before)).then_some(Value::Unchanged);
        for (&(feature, own), is_inverted) in
            features.iter().cartesian_product([false, true]).filter(|&(_, is_inverted)| !is_inverted || width == 1)
        {
            let equal = |row: &Row, _| {
                self.feature_value(feature, own, row.now[0], row.lane).map(|value| value ^ u64::from(is_inverted))
            };
            values.extend((!rows.is_empty() && holds(&equal)).then_some(Value::Equal(feature, is_inverted)));
        }
        for (exit, is_inverted) in
            (0..self.any.exits.len()).cartesian_product([false, true]).filter(|_| width == 1 && lanes == Lanes::Left)
        {
            let taken = |row: &Row, _| Some(row.now[0].exits[exit] >> row.lane ^ u64::from(is_inverted));
            values.extend(holds(&taken).then_some(Value::Exit(exit, is_inverted)));
        }
        let moving = features.iter().filter(|_| width >= 16).filter_map(|&(feature, own)| {
            let change = |row: &Row| {
                Some(self.feature_value(feature, own, row.now[0], row.lane)?.wrapping_sub(self.feature_value(
                    feature,
                    own,
                    row.first[0],
                    row.lane,
                )?))
            };
            let (theirs, &(now, before)) = rows
                .iter()
                .zip(&ours)
                .find_map(|(row, own)| Some((change(row).filter(|&it| cut(it, width) != 0)?, own)))?;
            let factor = signed(now.wrapping_sub(before), width)
                .checked_div(signed(theirs, width))
                .filter(|&factor| factor != 0 && factor.unsigned_abs() < 1 << (width * 3 / 8))?;
            holds(&|row, before| Some(before.wrapping_add(change(row)?.wrapping_mul(factor as u64))))
                .then_some(Value::Moving(feature, factor))
        });
        let ordered: Vec<Value> = match (cell, lanes) {
            (Cell::Bits { .. }, Lanes::Outside) => Vec::from_iter(unchanged),
            (Cell::Bits { .. }, _) if rows.is_empty() => Vec::new(),
            (Cell::Bits { .. }, _) => values.into_iter().chain(unchanged).chain(moving).chain(constants).collect(),
            _ => constants.into_iter().chain(unchanged).chain(values).collect(),
        };
        ordered.into_iter().map(|value| Relation { cell, lanes, value }).find(self.is_allowed)
    }

    /// Relations for the slot `first`, and for the next if they are of one value. `is_pair` says that the loop writes both.
    fn data(&self, first: Slot, width: u32, is_pair: bool, lanes: Lanes) -> Vec<Relation> {
        let field = |low, width| self.best(Cell::Bits { first, count: 1, low, width }, lanes);
        let whole = field(0, width);
        let is_plain = |relation: &Relation| !matches!(relation.value, Value::Moving(..));
        if is_pair && whole.is_some_and(|relation| !is_plain(&relation)) {
            let high = self.best(Cell::Bits { first: first + 1, count: 1, low: 0, width }, lanes);
            let is_own = high.is_some_and(|relation| matches!(relation.value, Value::Equal(Feature { low: 0, .. }, _)));
            if let Some(pair) = self.best(Cell::Bits { first, count: 2, low: 0, width: 64 }, lanes).filter(|_| !is_own)
            {
                return vec![pair];
            }
        }
        let parts =
            [(0, 16), (16, 16), (0, 8), (0, 1)].into_iter().filter(|&(low, part)| low + part <= width && part < width);
        let is_of_source = |relation: &Relation| {
            matches!(relation.value, Value::Equal(Feature { low: 0, .. }, _) | Value::Moving(Feature { low: 0, .. }, _))
        };
        let mut parts = parts
            .filter(|_| whole.is_none())
            .filter_map(|(low, part)| field(low, part).filter(is_of_source).map(|relation| (low, relation)));
        whole.into_iter().chain(parts.by_ref().unique_by(|&(low, _)| low).map(|(_, relation)| relation)).collect()
    }
}

/// The relations that hold in all `runs` between the source's and the candidate's loop of these numbers.
/// `own` is the candidate's, with its outline and the slots that are live at its header.
pub fn relations(
    runs: &[[Visits; 2]],
    [source, candidate]: [usize; 2],
    own: &Loop,
    (outline, live): (&Outline, &BTreeSet<Slot>),
    (any, terms): (&State, &Terms),
    is_allowed: &dyn Fn(&Relation) -> bool,
) -> Vec<Relation> {
    let mut rows: FxHashMap<Lanes, Vec<Row>> =
        [Lanes::Running, Lanes::Left, Lanes::Outside].map(|lanes| (lanes, Vec::new())).into_iter().collect();
    for [old, new] in runs {
        let visits = old.of_loops[source]
            .iter()
            .zip(&new.of_loops[candidate])
            .map(|(ours, theirs)| [ours, theirs])
            .collect_vec();
        for ((position, &now), lane) in visits.iter().enumerate().cartesian_product(0..terms.lanes() as usize) {
            let lanes = [Lanes::Outside, Lanes::Left, Lanes::Running]
                [(now[0].entered >> lane & 1) as usize + (now[0].running >> lane & 1) as usize];
            rows.entry(lanes).or_default().push(Row { now, first: visits[position - now[0].trip], lane });
        }
    }
    rows.values_mut().for_each(|rows| *rows = rows.iter().copied().step_by((rows.len() / MAX_ROWS) | 1).collect());
    rows.insert(Lanes::All, rows[&Lanes::Running].clone());
    let guesser = Guesser { rows, any, terms, is_allowed };
    let is_parting = any.running != any.entered;
    let sets = [(Lanes::Running, true), (Lanes::Left, is_parting), (Lanes::Outside, !outline.branches_by_lane)];
    let sets = sets.into_iter().filter_map(|(lanes, is_needed)| is_needed.then_some(lanes)).collect_vec();
    let (mut found, mask_words) = (Vec::<Relation>::new(), terms.lanes() as usize / 32);
    for &slot in &own.writes {
        let kind = outline.slots[slot];
        let is_pair = own.writes.binary_search(&(slot + 1)).is_ok()
            && outline.slots[slot + 1] == kind
            && kind.width == 32
            && !outline.branches_by_lane;
        let is_covered = |lanes: Lanes, found: &[Relation]| {
            let covers = |cell| matches!(cell, Cell::Bits { first, count: 2, .. } | Cell::Mask { first, count: 2 } if first + 1 == slot);
            found
                .iter()
                .any(|relation| covers(relation.cell) && (relation.lanes == lanes || kind.holder == Holder::Wave))
        };
        if kind.width > 64 || kind.holder == Holder::Wave && (!live.contains(&slot) || is_covered(Lanes::All, &found)) {
            continue;
        }
        if kind.holder == Holder::Lane {
            // A register that is dead at the header still has the values of lanes that are not running.
            let is_needed = |lanes: &&Lanes| {
                (**lanes != Lanes::Running || live.contains(&slot) || !outline.branches_by_lane)
                    && !is_covered(**lanes, &found)
            };
            let own = sets
                .iter()
                .filter(is_needed)
                .flat_map(|&lanes| guesser.data(slot, kind.width, is_pair, lanes))
                .collect_vec();
            found.extend(own);
            continue;
        }
        let mut own = guesser.data(slot, kind.width, is_pair, Lanes::All);
        let is_whole = own.first().is_some_and(|relation| {
            relation.cell.width() >= kind.width
                && !matches!(relation.value, Value::Equal(Feature { is_signed: true, .. }, _) | Value::Constant(_))
        });
        if !is_whole && kind.width == 32 && (mask_words == 1 || is_pair && slot % 2 == 0) {
            let bits = sets
                .iter()
                .filter_map(|&lanes| guesser.best(Cell::Mask { first: slot, count: mask_words }, lanes))
                .collect_vec();
            own = if bits.iter().any(|relation| relation.lanes != Lanes::Outside)
                && (own.is_empty() || own[0].cell.width() < 32)
            {
                bits
            } else {
                own
            };
        }
        found.extend(own);
    }
    let exits = (0..own.exits.len().saturating_sub(1)).filter(|_| outline.branches_by_lane && is_parting);
    found.extend(exits.filter_map(|exit| guesser.best(Cell::Exit(exit), Lanes::Left)));
    found
}
