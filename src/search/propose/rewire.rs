//! Shrinks a network of three-input bitwise gates by truth tables: a random walk that redraws one
//! gate at a time, free to differ wherever no output would show it.

use fastrand::Rng;
use itertools::Itertools;

use crate::rule::lookup;

/// A signal's value for each combination of the six inputs.
type Truth = u64;

pub const INPUTS: usize = 6;
const INPUT_TRUTHS: [Truth; INPUTS] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];

/// Reads signals: the inputs, and after them the gates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub table: u8,
    pub reads: [usize; 3],
}

/// Each cell comes after those that it reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Network {
    pub inputs: usize,
    pub cells: Vec<Cell>,
    pub outputs: Vec<usize>,
}

impl Cell {
    pub fn uses(self, position: usize) -> bool {
        let (shift, mask) = [(4, 0x0f), (2, 0x33), (1, 0x55)][position];
        (self.table >> shift ^ self.table) & mask != 0
    }
}

impl Network {
    /// Each signal's truth table, with `flipped` inverted.
    fn truths(&self, flipped: Option<usize>) -> Vec<Truth> {
        let mut truths = INPUT_TRUTHS[..self.inputs].to_vec();
        for cell in &self.cells {
            let truth = lookup(cell.table, cell.reads.map(|signal| truths[signal]));
            truths.push(if flipped == Some(truths.len()) { !truth } else { truth });
        }
        truths
    }

    /// The cells that the outputs need, in order again.
    fn tidied(&self) -> Network {
        fn visit(old: &Network, signal: usize, new: &mut Network, names: &mut [Option<usize>]) -> usize {
            let Some(&cell) = signal.checked_sub(old.inputs).map(|index| &old.cells[index]) else { return signal };
            if names[signal].is_none() {
                let used =
                    [0, 1, 2].map(|position| cell.uses(position).then(|| visit(old, cell.reads[position], new, names)));
                let spare = used.into_iter().flatten().next().unwrap_or(0);
                let is_copy = [0xf0, 0xcc, 0xaa].contains(&cell.table);
                new.cells.extend(
                    (!is_copy).then_some(Cell { table: cell.table, reads: used.map(|signal| signal.unwrap_or(spare)) }),
                );
                names[signal] = Some(if is_copy { spare } else { new.inputs + new.cells.len() - 1 });
            }
            names[signal].unwrap_or(0)
        }
        let mut new = Network { inputs: self.inputs, cells: Vec::new(), outputs: Vec::new() };
        let mut names = vec![None; self.inputs + self.cells.len()];
        new.outputs = self.outputs.iter().map(|&output| visit(self, output, &mut new, &mut names)).collect();
        new
    }

    /// The smallest equal network found whose cells all have one of `tables`.
    pub fn shrink(&self, tables: &[u8]) -> Option<Network> {
        let mut rng = Rng::with_seed(0);
        let mut current = self.tidied();
        let weight = |network: &Network| {
            network.cells.iter().map(|cell| if tables.contains(&cell.table) { 1 } else { 3 }).sum::<usize>()
        };
        let fewest = (self.inputs / 2).max(self.outputs.len());
        let (mut best, mut idle) = (current.clone(), 0);
        while weight(&best) > fewest
            && !current.cells.is_empty()
            && idle < 6 * self.inputs * self.inputs * best.cells.len().min(6)
        {
            let may_grow = weight(&current) <= weight(&best) + 1;
            let next = current.redraw(tables, may_grow && rng.u8(..3) == 0, &mut rng);
            current = next.filter(|next| weight(next) <= weight(&current) + usize::from(may_grow)).unwrap_or(current);
            idle += 1;
            if weight(&current) < weight(&best) {
                (best, idle) = (current.clone(), 0);
            }
        }
        (weight(&best) == best.cells.len()).then_some(best)
    }

    /// The network with one cell drawn again from other signals, as one cell or as two.
    fn redraw(&self, tables: &[u8], as_two: bool, rng: &mut Rng) -> Option<Network> {
        let index = rng.usize(..self.cells.len());
        let signal = self.inputs + index;
        let (truths, flipped) = (self.truths(None), self.truths(Some(signal)));
        let care = self.outputs.iter().fold(0, |care, &output| care | truths[output] ^ flipped[output]);
        let mut follows = vec![false; truths.len()];
        for later in signal..truths.len() {
            follows[later] = later == signal || self.cells[later - self.inputs].reads.iter().any(|&read| follows[read]);
        }
        let sources = (0..truths.len()).filter(|&source| !follows[source]).collect_vec();
        let with = |cell: Cell, extra: Option<Cell>| {
            let mut changed = self.clone();
            changed.cells[index] = cell;
            changed.cells.extend(extra);
            changed.tidied()
        };
        if let Some(&same) = sources.iter().find(|&&source| (truths[source] ^ truths[signal]) & care == 0) {
            return Some(with(Cell { table: 0xf0, reads: [same; 3] }, None));
        }
        if !as_two {
            let options = cells_for(&truths, &sources, truths[signal], care, tables, rng).into_iter().take(6);
            return options.map(|cell| with(cell, None)).min_by_key(|network| network.cells.len());
        }
        let outers = std::iter::repeat_with(|| {
            (tables[rng.usize(..tables.len())], [0; 2].map(|_| sources[rng.usize(..sources.len())]))
        });
        let needs = outers.take(300).filter_map(|(table, [second, third])| {
            let [if_clear, if_set] =
                [0, Truth::MAX].map(|first| lookup(table, [first, truths[second], truths[third]]) ^ truths[signal]);
            let inner_care = care & (if_clear ^ if_set);
            (if_clear & if_set & care == 0 && inner_care != 0 && inner_care != care)
                .then_some((Cell { table, reads: [truths.len(), second, third] }, if_clear, inner_care))
                .or((if_clear ^ if_set == Truth::MAX && second != third).then_some((
                    Cell { table, reads: [truths.len(), second, third] },
                    if_clear,
                    care,
                )))
        });
        needs.take(6).collect_vec().into_iter().find_map(|(outer, truth, care)| {
            cells_for(&truths, &sources, truth, care, tables, rng).first().map(|&inner| with(outer, Some(inner)))
        })
    }
}

/// Cells over `sources` that equal `wanted` wherever `care` is set, in random order.
fn cells_for(
    truths: &[Truth],
    sources: &[usize],
    wanted: Truth,
    care: Truth,
    tables: &[u8],
    rng: &mut Rng,
) -> Vec<Cell> {
    let mut cells = Vec::new();
    let padded = sources.iter().copied().cycle().take(sources.len().max(3));
    for reads in padded.array_combinations::<3>() {
        let (mut ones, mut zeros) = (0u8, 0u8);
        let consistent = (0..8).all(|row| {
            let literal =
                |position: usize| truths[reads[position]] ^ Truth::from(row >> (2 - position) & 1u8).wrapping_sub(1);
            let here = care & literal(0) & literal(1) & literal(2);
            ones |= u8::from(here & wanted != 0) << row;
            zeros |= u8::from(here & !wanted != 0) << row;
            ones & zeros == 0
        });
        if consistent {
            let fitting = tables.iter().filter(|&&table| table & (ones | zeros) == ones).collect_vec();
            cells.extend(rng.choice(fitting).map(|&table| Cell { table, reads }));
        }
    }
    rng.shuffle(&mut cells);
    cells
}
