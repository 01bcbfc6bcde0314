//! Values of terms on a few short waves. They say what is worth a proof, and prove nothing.

use rustc_hash::FxHashSet;

use crate::term::{Batch, Column, Op, Role, Spread, Term, Terms};

const WAVES: usize = 32;
const LANES: usize = 4;

/// A set of rows.
pub type Rows = u128;

pub struct Samples {
    batch: Batch,
    /// How many terms have been looked through for variables.
    seen: usize,
    /// The variables whose low bits are those of a pointer.
    pointers: FxHashSet<Term>,
    /// The rows that meet the first `assumed` assumptions.
    valid: Rows,
    assumed: usize,
    rng: fastrand::Rng,
}

/// A number of the kind that `style` stands for: small, at a corner, or any.
pub fn number(rng: &mut fastrand::Rng, style: u64) -> u64 {
    match if style % 4 == 3 { rng.u64(..3) } else { style % 4 } {
        0 => rng.u64(..if style.is_multiple_of(8) { 3 } else { 12 }),
        1 => rng.u64(..),
        _ => {
            let words =
                [0, 0, 1, u32::MAX, u32::MAX, 1 << 31, (1 << 31) - 1, 1 << rng.u32(..32), rng.u32(..), rng.u32(..300)];
            u64::from(words[rng.usize(..10)]) << 32 | u64::from(words[rng.usize(..10)])
        }
    }
}

impl Samples {
    pub fn new() -> Self {
        let (batch, rng) = (Batch::of_short_waves(WAVES, LANES), fastrand::Rng::with_seed(0));
        Samples { batch, seen: 0, pointers: FxHashSet::default(), valid: Rows::MAX, assumed: 0, rng }
    }

    pub fn note_pointer(&mut self, terms: &Terms, mut pointer: Term) {
        while let (Op::Concat | Op::Extract(0), Some(&low)) = (&terms.node(pointer).op, terms.node(pointer).args.last())
        {
            pointer = low;
        }
        self.pointers.insert(pointer);
    }

    pub fn column(&mut self, terms: &Terms, term: Term) -> &Column {
        for new in terms.since(std::mem::replace(&mut self.seen, terms.count())) {
            // A choice is 0, as it is in proofs.
            let Some(variable) = terms.as_variable(new).filter(|variable| variable.role != Role::Choice) else {
                continue;
            };
            let (is_exec, width) = (terms.find_input("exec") == Some(new), terms.width(new));
            let mask = (u64::MAX >> (64 - width.min(64))) & if self.pointers.contains(&new) { !0xff } else { u64::MAX };
            let mut values = Vec::with_capacity(WAVES * LANES);
            for style in 0..WAVES as u64 {
                let first = if is_exec { self.rng.u64(1..32).min(15) } else { number(&mut self.rng, style) & mask };
                let mut lane =
                    |_| if variable.spread == Spread::Uniform { first } else { number(&mut self.rng, style) & mask };
                values.extend((0..LANES).map(&mut lane));
            }
            self.batch.set(
                new,
                if width <= 64 {
                    Column::Narrow(values)
                } else {
                    Column::new(width, values.into_iter().map(Into::into))
                },
            );
        }
        self.batch.evaluate(terms, term)
    }

    pub fn rows(&mut self, terms: &Terms, condition: Term) -> Rows {
        self.column(terms, condition).narrow().iter().rfold(0, |rows, &holds| rows << 1 | Rows::from(holds))
    }

    /// The rows of the waves that meet `assumptions`, a list that only grows.
    pub fn valid(&mut self, terms: &Terms, assumptions: &[Term]) -> Rows {
        for &assumption in &assumptions[std::mem::replace(&mut self.assumed, assumptions.len())..] {
            self.valid &= self.rows(terms, assumption);
        }
        self.valid
    }

    /// Whether all the lanes of some wave are among `rows`.
    pub fn has_wave(rows: Rows) -> bool {
        (0..WAVES).any(|wave| rows >> (wave * LANES) & 15 == 15)
    }

    /// `first - second`, if that is the same in all of `rows`. Both have at most 64 bits.
    pub fn difference(&mut self, terms: &Terms, first: Term, second: Term, rows: Rows) -> Option<i64> {
        let (spare, ours) = (64 - terms.width(first), self.column(terms, first).clone());
        let pairs = ours.narrow().iter().zip(self.column(terms, second).narrow()).enumerate();
        let mut differences = pairs
            .filter(|(row, _)| rows >> row & 1 == 1)
            .map(|(_, (a, b))| (a.wrapping_sub(*b) << spare) as i64 >> spare);
        differences.next().filter(|&difference| differences.all(|other| other == difference))
    }
}
