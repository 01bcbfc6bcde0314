//! Writes the regrouped circuit. Each total takes its addends as its readings need them, a whole row at a time.

use std::cmp::Reverse;

use itertools::Itertools;
use num_bigint::BigUint;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Source;
use super::adder::{Adder, Limb};
use super::plan::{Plan, Reading};
use super::polynomial::{Addend, Factor, ONE, Value};
use super::total::{Entry, Layout, Row, Total};
use crate::rule::{Operator, Sort};
use crate::search::{Circuit, Gate};

/// An addend that is not yet in its total.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Waiting {
    column: usize,
    addend: Addend,
    /// The first reading that has it.
    due: usize,
}

struct Progress {
    total: Total,
    waiting: Vec<Waiting>,
    /// The next reading.
    next: usize,
}

struct Builder<'a> {
    source: &'a Source,
    plan: &'a Plan,
    layout: Layout,
    adder: Adder,
    limbs: FxHashMap<Value, Limb>,
    /// The total that gives a value, and the reading.
    origins: FxHashMap<Value, (usize, usize)>,
    /// `None` while a reading of it is being worked on.
    totals: Vec<Option<Progress>>,
    /// The values that were found to need such a total.
    blocked: FxHashSet<Value>,
}

pub struct Built {
    pub circuit: Circuit,
    pub outputs: Vec<Gate>,
    /// Roughly, the instructions of the sums.
    pub estimate: u32,
    /// The gates that add or multiply in those.
    pub in_sums: FxHashSet<Gate>,
}

/// `None` if the totals wait for each other.
pub fn build(source: &Source, plan: &Plan, layout: Layout) -> Option<Built> {
    let (mut origins, mut totals) = (FxHashMap::default(), Vec::new());
    for (total, readings) in plan.totals.iter().enumerate() {
        let mut waiting = Vec::new();
        for (due, reading) in readings.iter().enumerate() {
            origins.insert(reading.value, (total, due));
            waiting.extend(reading.addends.iter().map(|&(column, addend)| Waiting { column, addend, due }));
        }
        let columns = readings.iter().map(|reading| reading.column + 1).max()?;
        totals.push(Some(Progress { total: Total::new(layout, columns), waiting, next: 0 }));
    }
    let (adder, limbs, blocked) = Default::default();
    let mut builder = Builder { source, plan, layout, adder, limbs, origins, totals, blocked };
    let outputs = source.outputs.iter().map(|&output| Some(builder.limb(output)?.gate)).collect::<Option<_>>()?;
    let Adder { circuit, instructions, in_sums } = builder.adder;
    Some(Built { circuit, outputs, estimate: instructions, in_sums })
}

impl Builder<'_> {
    /// `None` if it cannot be had before the readings that are being worked on.
    fn limb(&mut self, value: Value) -> Option<Limb> {
        let mut pending = vec![value];
        while let Some(&next) = pending.last() {
            let origin = self.origins.get(&next).copied();
            if self.limbs.contains_key(&next) {
                pending.pop();
            } else if self.blocked.contains(&next)
                || origin.is_some_and(|(total, due)| self.advance(total, due).is_none())
            {
                self.blocked.extend(pending);
                return None;
            } else if origin.is_none() {
                let args = self.source.circuit.args(next);
                match args.iter().find(|arg| !self.limbs.contains_key(arg)) {
                    Some(&missing) => pending.push(missing),
                    None => {
                        let args = args.iter().map(|arg| self.limbs[arg].gate).collect_vec();
                        let gate = self.adder.circuit.add(self.source.circuit.op(next), &args);
                        self.limbs.insert(next, Limb { gate, max: self.plan.maxima[next] });
                    }
                }
            }
        }
        Some(self.limbs[&value])
    }

    fn entry(&mut self, addend: Addend) -> Option<Entry> {
        let mut word = |factor| match factor {
            Factor::Value(value) => self.limb(value).map(|limb| self.adder.widen(limb)),
            Factor::Constant(value) => Some(self.adder.constant(value)),
        };
        let first = word(addend[0])?;
        Some(if addend[1] == ONE { Entry::Word(first) } else { Entry::Product([first, word(addend[1])?]) })
    }

    /// Takes the readings of a total up to this one.
    fn advance(&mut self, total: usize, last: usize) -> Option<()> {
        let (mut progress, readings) = (self.totals[total].take()?, &self.plan.totals[total]);
        let done = (progress.next..=last).try_for_each(|_| self.take_reading(&mut progress, readings));
        self.totals[total] = Some(progress);
        self.blocked.clear();
        done
    }

    fn take_reading(&mut self, progress: &mut Progress, readings: &[Reading]) -> Option<()> {
        let (next, Reading { value, column, factor, .. }) = (progress.next, &readings[progress.next]);
        while self.layout != Layout::Columns && self.add_a_row(progress, readings) {}
        while let Some(position) = progress.waiting.iter().position(|it| it.due == next) {
            let entry = self.entry(progress.waiting[position].addend)?;
            let column = progress.waiting.remove(position).column;
            (self.layout == Layout::Columns || matches!(entry, Entry::Word(_))).then_some(())?;
            progress.total.put(column, entry);
        }
        let word = progress.total.read(&mut self.adder, *column);
        let Limb { mut gate, mut max } = word.unwrap_or_else(|| self.adder.constant(0));
        if *factor == u32::MAX && self.layout == Layout::EvenAndOdd {
            (gate, max) = (self.negate(progress, *value, *column, word), u32::MAX);
        } else if *factor != 1 {
            let factor = self.adder.constant(*factor).gate;
            (gate, max) = (self.adder.circuit.add(Operator::Mul, &[gate, factor]), u32::MAX);
            self.adder.instructions += 1;
        }
        if *value < self.source.circuit.size() && self.source.circuit.op(*value).sort() == Sort::Bool {
            let zero = self.adder.constant(0).gate;
            let is_zero = self.adder.circuit.add(Operator::Eq, &[gate, zero]);
            gate = self.adder.circuit.add(Operator::BoolNot, &[is_zero]);
        }
        self.limbs.insert(*value, Limb { gate, max: max.min(self.plan.maxima[*value]) });
        self.blocked.clear();
        progress.next += 1;
        Some(())
    }

    /// ptxas folds a plain negation into each product, which then takes two instructions. So this is `!(word - 1)`,
    /// whose carry is also that of adding the result to the word.
    fn negate(&mut self, progress: &mut Progress, value: Value, column: usize, word: Option<Limb>) -> Gate {
        let ones = self.adder.constant(u32::MAX);
        let (less, carry) = self.adder.add(word, Some(ones), None);
        let is_next =
            |it: &Waiting| (it.column, it.addend, it.due) == (column, [Factor::Value(value), ONE], progress.next + 1);
        if let Some(position) = progress.waiting.iter().position(is_next) {
            progress.waiting.remove(position);
            progress.total.cancel(column, carry);
        }
        let less = self.adder.gate(less);
        self.adder.instructions += 1;
        self.adder.arithmetic(Operator::Not, &[less])
    }

    /// Adds the row of a product that the next reading needs, or one that should go before that. Tells if there was any.
    fn add_a_row(&mut self, progress: &mut Progress, readings: &[Reading]) -> bool {
        // An addend may go in early if it lies above all that is read before it is due.
        let next = progress.next;
        let is_allowed = |it: &Waiting| readings[next..it.due].iter().all(|reading| reading.column < it.column);
        let allowed = progress.waiting.iter().copied().filter(is_allowed).collect_vec();
        let products = || allowed.iter().filter(|it| it.addend[1] != ONE);
        let needed = products().filter(|it| it.due == next).min_by_key(|it| it.column);
        let Some(row) = needed.and_then(|needed| self.row(needed, &allowed)) else { return false };
        // A carry runs through all that is above it, so a row of constants that ends lower goes first.
        let end = |row: &[(Waiting, Entry)]| row[row.len() - 1].0.column;
        let constants = products().filter(|it| it.addend[1].value().is_none() && it.column < end(&row));
        let lower = constants.filter_map(|it| self.row(it, &allowed)).find(|it| it.len() > 1 && end(it) < end(&row));
        let row = lower.unwrap_or(row);

        let (start, mut taken) = (row[0].0.column, row.iter().map(|&(it, _)| it).collect_vec());
        let is_alone = |word: &Waiting| {
            word.addend[1] == ONE
                && !products().any(|it| it.addend[0] == word.addend[0] && it.addend[1].value().is_none())
        };
        for word in allowed.iter().filter(|it| (start..=end(&row) + 1).contains(&it.column) && is_alone(it)) {
            if let Some(Entry::Word(limb)) = self.entry(word.addend)
                && taken.iter().filter(|&it| it == word).count() < allowed.iter().filter(|&it| it == word).count()
                && progress.total.try_place(word.column, limb, start)
            {
                taken.push(*word);
            }
        }
        for added in taken {
            progress.waiting.iter().position(|it| *it == added).map(|position| progress.waiting.remove(position));
        }
        let entries: Row = row.iter().map(|&(it, entry)| (it.column, entry)).collect();
        progress.total.add_row(&mut self.adder, entries, readings[next].column);
        true
    }

    /// The longest row of addends that share a factor with `product`, by column. Of two, the smaller has fewer carries.
    fn row(&mut self, product: &Waiting, allowed: &[Waiting]) -> Option<Vec<(Waiting, Entry)>> {
        self.entry(product.addend)?;
        let factors = product.addend.map(Some).into_iter().chain((self.layout == Layout::EvenAndOdd).then_some(None));
        let is_square = |it: &Waiting| it.addend[0] == it.addend[1];
        // With no factor given, the row is the diagonal of a square.
        let mut by_factor = |factor: Option<Factor>| {
            let belongs = |it: &Waiting| match factor {
                Some(factor) => it.addend.contains(&factor),
                None => is_square(it) && is_square(product) && it.column % 2 == product.column % 2,
            };
            let sharing = allowed.iter().filter(|it| belongs(it) && it.column != product.column);
            let members = std::iter::once(product).chain(sharing).filter_map(|&it| Some((it, self.entry(it.addend)?)));
            members.unique_by(|(it, _)| it.column).sorted_by_key(|(it, _)| it.column).collect_vec()
        };
        let max = |row: &[(Waiting, Entry)]| {
            row.iter().map(|(it, entry)| BigUint::from(entry.max()) << (32 * it.column)).sum::<BigUint>()
        };
        factors.map(&mut by_factor).min_by_key(|row| (Reverse(row.len()), max(row)))
    }
}
