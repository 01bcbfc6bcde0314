//! Seeded inputs that favour corners and long runs of carries.

use fastrand::Rng;
use itertools::Itertools;

use super::Model;
use crate::term::{Batch, Column, Term, Terms};

const ROWS: usize = 256;

pub struct Samples {
    pub batch: Batch,
    variables: Vec<Term>,
}

impl Samples {
    /// Values for the variables under `goal`.
    pub fn new(terms: &Terms, goal: Term) -> Self {
        let cone = terms.cone([goal]);
        let constants = cone.iter().filter_map(|&term| terms.as_u64(term)).filter(|&value| value > 1).collect_vec();
        let variables = cone.into_iter().filter(|&term| terms.as_variable(term).is_some()).collect_vec();
        let mut rng = Rng::with_seed(1);
        let palettes = (0..ROWS).map(|_| Palette::new(&mut rng)).collect_vec();
        let mut batch = Batch::new(ROWS);
        for &variable in &variables {
            let width = terms.width(variable);
            let values = palettes.iter().map(|palette| palette.pick(&mut rng, &constants, width));
            batch.set(variable, Column::Narrow(values.collect()));
        }
        Samples { batch, variables }
    }

    /// The first row where `goal` is true.
    pub fn find(&mut self, terms: &Terms, goal: Term) -> Option<Model> {
        let row = self.batch.evaluate(terms, goal).narrow().iter().position(|&holds| holds != 0)?;
        let value = |&variable: &Term| (variable, self.batch.evaluate(terms, variable).narrow()[row]);
        Some(Model(self.variables.iter().map(value).collect()))
    }
}

/// The kinds of value in one row. A row of few kinds makes limbs equal or complementary.
struct Palette {
    kinds: [u8; 2],
    /// In sixteenths, how often a value is of any kind.
    strays: u8,
    word: u64,
}

impl Palette {
    const KINDS: u8 = 16;

    fn new(rng: &mut Rng) -> Self {
        let strays = [0, 1, 2, 4, 8, 16, 16, 16][rng.usize(..8)];
        Palette { kinds: [rng.u8(..Self::KINDS), rng.u8(..Self::KINDS)], strays, word: rng.u64(..) }
    }

    fn pick(&self, rng: &mut Rng, constants: &[u64], width: u32) -> u64 {
        let kind = if rng.u8(..16) < self.strays { rng.u8(..Self::KINDS) } else { self.kinds[rng.usize(..2)] };
        let near = |value: u64, rng: &mut Rng| value.wrapping_add_signed(rng.i64(-1..=1));
        let value = match kind {
            0 | 1 => 0,
            2..=4 => u64::MAX,
            5 => 1,
            6 => self.word,
            7 => !self.word,
            8 => near(1 << (width - 1), rng),
            9 => near(1 << rng.u32(..width), rng),
            10 | 11 if !constants.is_empty() => {
                let constant = near(constants[rng.usize(..constants.len())], rng);
                if rng.u8(..4) == 0 { !constant } else { constant }
            }
            _ => rng.u64(..),
        };
        value & (u64::MAX >> (64 - width))
    }
}
