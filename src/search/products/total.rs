//! A running total of products, whose carries are passed on only when a word of it is read.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;
use num_bigint::BigUint;

use super::adder::{Adder, Limb};
use crate::search::Gate;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Row by row, with one accumulator for the products that start in even columns and one for
    /// the odd ones. Each product is then added to an aligned pair, in one long carry chain.
    EvenAndOdd,
    /// Row by row, for a multiply-add without a carry in: the two words that it adds are summed first.
    Rows,
    /// Column by column, counting the carries out of each multiply-add.
    Columns,
}

#[derive(Clone, Copy, Debug)]
pub enum Entry {
    Word(Limb),
    Product([Limb; 2]),
}

/// By column.
pub type Row = BTreeMap<usize, Entry>;

#[derive(Clone, Default)]
struct Column {
    /// Its word in the even accumulator and in the odd one. Other layouts have only the first.
    words: [Option<Limb>; 2],
    loose: Vec<Limb>,
    carries: VecDeque<Gate>,
    products: Vec<[Limb; 2]>,
}

pub struct Total {
    layout: Layout,
    /// Nothing above these is read.
    columns: Vec<Column>,
    /// Of all that was added. No column above its highest word gets a carry.
    max: BigUint,
}

impl Entry {
    pub fn max(self) -> u64 {
        match self {
            Entry::Word(word) => word.max.into(),
            Entry::Product([left, right]) => u64::from(left.max) * u64::from(right.max),
        }
    }
}

impl Total {
    pub fn new(layout: Layout, columns: usize) -> Self {
        Total { layout, columns: vec![Column::default(); columns], max: BigUint::ZERO }
    }

    fn side(&self, column: usize) -> usize {
        if self.layout == Layout::EvenAndOdd { column % 2 } else { 0 }
    }

    fn can_carry(&self, column: usize) -> bool {
        column + 1 < self.columns.len() && self.max.bits() > 32 * (column as u64 + 1)
    }

    /// Adds it when its column is next summed up.
    pub fn put(&mut self, column: usize, entry: Entry) {
        self.max += BigUint::from(entry.max()) << (32 * column);
        match entry {
            Entry::Word(word) => self.columns[column].loose.push(word),
            Entry::Product(factors) => self.columns[column].products.push(factors),
        }
    }

    /// Puts a word where a row that starts in column `start` takes it along for nothing, if there is such a place.
    pub fn try_place(&mut self, column: usize, word: Limb, start: usize) -> bool {
        let sides = [self.side(start), self.side(start + 1)];
        let Some(side) = sides.into_iter().find(|&side| self.columns[column].words[side].is_none()) else {
            return false;
        };
        self.columns[column].words[side] = Some(word);
        self.max += BigUint::from(word.max) << (32 * column);
        true
    }

    /// Adds the negative of the word that was just read from this column, which leaves only this carry.
    pub fn cancel(&mut self, column: usize, carry: Option<Gate>) {
        self.max += BigUint::from(u32::MAX) << (32 * column);
        self.columns[column].words = [None; 2];
        self.columns.get_mut(column + 1).into_iter().for_each(|next| next.carries.extend(carry));
    }

    /// The word in this column. `None` is zero.
    pub fn read(&mut self, adder: &mut Adder, column: usize) -> Option<Limb> {
        for lower in 0..=column {
            self.sum_words(adder, lower);
            self.sum_products(adder, lower);
        }
        self.columns[column].words[self.side(column)]
    }

    /// Leaves one word in the column.
    fn sum_words(&mut self, adder: &mut Adder, column: usize) {
        let (side, can_carry, own) = (self.side(column), self.can_carry(column), &mut self.columns[column]);
        let mut words = std::mem::take(&mut own.words).into_iter().flatten().chain(own.loose.drain(..)).collect_vec();
        let mut carries = Vec::new();
        words.reverse();
        while words.len() > 1 || !own.carries.is_empty() {
            let (sum, carry) = adder.add(words.pop(), words.pop(), own.carries.pop_front());
            words.extend(sum);
            carries.extend(carry.filter(|_| can_carry));
        }
        own.words[side] = words.pop();
        carries.into_iter().for_each(|carry| self.columns[column + 1].carries.push_back(carry));
    }

    fn sum_products(&mut self, adder: &mut Adder, column: usize) {
        let products = std::mem::take(&mut self.columns[column].products);
        let (has_upper, can_carry) = (self.can_carry(column), self.can_carry(column + 1));
        if has_upper && !products.is_empty() {
            self.sum_words(adder, column + 1);
            // The upper word of one pair is moved to be the lower word of the next.
            adder.instructions += 1;
        }
        // Small ones go first, as their sums need no carry.
        for factors in products.into_iter().sorted_by_key(|&factors| Entry::Product(factors).max()) {
            let [low, high] = adder.multiply(factors);
            let mut carry = self.add_half(adder, column, 0, low, None);
            if has_upper {
                carry = self.add_half(adder, column + 1, 0, high, carry);
            }
            if carry.is_some() && has_upper && can_carry {
                self.columns[column + 2].carries.extend(carry);
                self.sum_words(adder, column + 2);
            }
        }
    }

    fn add_half(
        &mut self,
        adder: &mut Adder,
        column: usize,
        side: usize,
        half: Option<Limb>,
        carry: Option<Gate>,
    ) -> Option<Gate> {
        let can_carry = self.can_carry(column);
        let word = &mut self.columns[column].words[side];
        let (sum, carry) = adder.add_to_half(half, *word, carry);
        *word = sum;
        carry.filter(|_| can_carry)
    }

    /// Adds entries that lie side by side. `due` is the next column to be read.
    pub fn add_row(&mut self, adder: &mut Adder, mut row: Row, due: usize) {
        let Some((&start, &first)) = row.first_key_value() else { return };
        if self.layout == Layout::Columns {
            return row.iter().for_each(|(&column, &entry)| self.put(column, entry));
        }
        // A row that starts just above a carry takes that in, which is cheaper than to add it first.
        let is_above_cancelled = start > 0 && self.columns[start - 1].words.iter().all(Option::is_none);
        let takes_carry =
            self.layout == Layout::EvenAndOdd && is_above_cancelled && !self.columns[start].carries.is_empty();
        if start <= due && !takes_carry {
            // The carry of a word at the very start goes into a chain for nothing.
            if matches!(first, Entry::Word(_)) && self.layout == Layout::EvenAndOdd {
                self.put(start, first);
                row.remove(&start);
            }
            self.read(adder, start);
        }
        self.max += row.iter().map(|(column, entry)| BigUint::from(entry.max()) << (32 * column)).sum::<BigUint>();
        if self.layout == Layout::Rows {
            return self.add_in_steps(adder, &row, start);
        }
        let mut chains = [BTreeMap::new(), BTreeMap::new()];
        for (&column, entry) in row.iter().sorted_by_key(|(_, entry)| matches!(entry, Entry::Word(_))) {
            match *entry {
                Entry::Product(factors) => chains[column % 2].extend((column..).zip(adder.multiply(factors))),
                Entry::Word(word) => {
                    let is_free = |side: &usize| !chains[*side].contains_key(&column);
                    let side = (0..2).filter(is_free).max_by_key(|&side| chains[side].len()).unwrap_or(0);
                    chains[side].insert(column, Some(word));
                    adder.instructions += 1;
                }
            }
        }
        // The chain that takes a carry goes first, as there is only one flag.
        let first = if takes_carry { start } else { start + 1 };
        for side in [self.side(first), self.side(first + 1)] {
            self.add_chain(adder, side, &chains[side]);
        }
    }

    fn add_chain(&mut self, adder: &mut Adder, side: usize, halves: &BTreeMap<usize, Option<Limb>>) {
        let Some((&start, &end)) = halves.keys().minmax().into_option() else { return };
        let mut carry = self.columns[start].carries.pop_front();
        for column in start..self.columns.len() {
            let words = self.columns[column].words;
            // A carry that cannot go further is cheaper in a word that is already there.
            let ends_in_other = column > end && words[side].is_none() && !self.can_carry(column);
            let side = if ends_in_other && words[1 - side].is_some() { 1 - side } else { side };
            adder.instructions += u32::from(carry.is_some() && !halves.contains_key(&column));
            carry = self.add_half(adder, column, side, halves.get(&column).copied().flatten(), carry);
        }
    }

    /// A product of two words plus one more fits in two words.
    fn add_in_steps(&mut self, adder: &mut Adder, row: &Row, start: usize) {
        let (mut high, mut carry) = (None, self.columns[start].carries.pop_front());
        for column in start..self.columns.len() {
            let can_carry = self.can_carry(column);
            let (instructions, (addend, out)) =
                (adder.instructions, adder.add(high, self.columns[column].words[0], carry));
            let halves = match row.get(&column) {
                Some(&Entry::Product(factors)) => {
                    // An addend that no addition has put into its pair is moved there.
                    adder.instructions += u32::from(addend.is_some() && adder.instructions == instructions);
                    adder.multiply(factors)
                }
                Some(&Entry::Word(word)) => {
                    adder.instructions += 2;
                    [Some(word), None]
                }
                None => [None, None],
            };
            let (low, inner) = adder.add_to_half(halves[0], addend, None);
            self.columns[column].words[0] = low;
            (high, carry) =
                (adder.add_to_half(halves[1], None, inner).0.filter(|_| can_carry), out.filter(|_| can_carry));
        }
    }
}
