//! Sums of products of words, column by column.

use std::collections::BTreeMap;

use itertools::Itertools;
use num_bigint::BigUint;

/// A gate of the source or, past those, a word that only the regrouped code has.
pub type Value = usize;

/// Up to this, a multiple of a word is that word added several times.
const MOST_REPEATS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Factor {
    Value(Value),
    Constant(u32),
}

pub const ONE: Factor = Factor::Constant(1);

/// Two factors, with a constant last. A plain word has [`ONE`] as its second.
pub type Addend = [Factor; 2];

/// The addends of each column, lowest first. It stands for the word in its last column.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(pub Vec<Vec<Addend>>);

impl Factor {
    pub fn value(self) -> Option<Value> {
        if let Factor::Value(value) = self { Some(value) } else { None }
    }
}

impl Polynomial {
    pub fn top(&self) -> usize {
        self.0.len() - 1
    }

    /// Each with its column.
    pub fn addends(&self) -> impl Iterator<Item = (usize, Addend)> {
        self.0.iter().enumerate().flat_map(|(column, addends)| addends.iter().map(move |&addend| (column, addend)))
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.addends().flat_map(|(_, addend)| addend).filter_map(Factor::value)
    }

    pub fn products(&self) -> usize {
        self.addends().filter(|(_, addend)| addend[1] != ONE).count()
    }

    pub fn evaluate(&self, value: impl Fn(Value) -> u32) -> BigUint {
        let number = |factor| match factor {
            Factor::Value(it) => u128::from(value(it)),
            Factor::Constant(it) => it.into(),
        };
        let column =
            |addends: &Vec<Addend>| addends.iter().map(|&[left, right]| number(left) * number(right)).sum::<u128>();
        self.0.iter().rev().fold(BigUint::ZERO, |upper, addends| (upper << 32) + column(addends))
    }

    /// The same number, with each value's constant factors gathered into one and cut into words again.
    pub fn normalized(&self) -> Polynomial {
        let (mut columns, mut multiples) = (vec![Vec::new(); self.0.len()], BTreeMap::<Factor, BigUint>::new());
        for (column, addend) in self.addends() {
            let (key, factor) = match addend {
                [Factor::Constant(left), Factor::Constant(right)] => (ONE, u64::from(left) * u64::from(right)),
                [value, Factor::Constant(factor)] => (value, factor.into()),
                _ => {
                    columns[column].push(addend);
                    continue;
                }
            };
            *multiples.entry(key).or_default() += BigUint::from(factor) << (32 * column);
        }
        for (key, multiple) in multiples {
            for (column, digit) in columns.iter_mut().zip(multiple.iter_u32_digits()).filter(|&(_, digit)| digit > 0) {
                match (key, digit) {
                    (ONE, _) => column.push([Factor::Constant(digit), ONE]),
                    (_, ..=MOST_REPEATS) => column.extend((0..digit).map(|_| [key, ONE])),
                    _ => column.push([key, Factor::Constant(digit)]),
                }
            }
        }
        columns.iter_mut().for_each(|column| column.sort_unstable());
        Polynomial(columns)
    }

    /// What it has besides the addends of `part`, if it has all of those. Both must be normalized.
    pub fn beyond(&self, part: &Polynomial) -> Option<Vec<(usize, Addend)>> {
        let pairs = self.addends().merge_join_by(part.addends(), Ord::cmp).filter(|pair| !pair.is_both());
        pairs.map(|pair| pair.left()).collect()
    }
}
