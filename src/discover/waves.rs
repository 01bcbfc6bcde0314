//! Whole waves to run short AMD sequences on, and the registers that those sequences use.

use std::hash::BuildHasher;

use fastrand::Rng;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use crate::rule::WaveCondition;
use crate::target::gcn::{Entry, File, Gcn, Span, Start, Statement, Wave};
use crate::term::{Batch, Column, Terms};

/// At most 64, so that a word holds a set of them.
const WAVES: usize = 48;

/// A digest of a register in each wave.
pub type Digests = [u64; WAVES];

/// The registers for one kind of value.
#[derive(Clone, Copy)]
pub struct Bank {
    pub name: &'static str,
    pub inputs: [Span; 2],
    /// Where the first instruction of a sequence leaves its value.
    pub scratch: Span,
    pub result: Span,
}

pub struct Waves {
    pub chip: Gcn,
    /// Masks, scalar words and vector words.
    pub banks: [Bank; 3],
    /// Lists of conditions, weakest first, each with the set of waves that meet it.
    pub premises: Vec<(Vec<WaveCondition>, u64)>,
    terms: Terms,
    batch: Batch,
}

/// The values that one wave starts with.
struct Draw {
    exec: u64,
    masks: [u64; 4],
    scalars: [u64; 4],
    vectors: [Vec<u64>; 4],
    scc: bool,
}

impl Draw {
    fn new(rng: &mut Rng, lanes: u32) -> Draw {
        let all = u64::MAX >> (64 - lanes);
        let exec = all & [0, all, 1 << rng.u32(..lanes), rng.u64(..), rng.u64(..), rng.u64(..)][rng.usize(..6)];
        let mask = |rng: &mut Rng| {
            let bits = [0, all, rng.u64(..), rng.u64(..), rng.u64(..)][rng.usize(..5)];
            all & [bits & exec, bits & exec, bits, bits, bits & !exec][rng.usize(..5)]
        };
        let word = |rng: &mut Rng| u64::from([0, 1, u32::MAX, 1 << 31, rng.u32(..4), rng.u32(..)][rng.usize(..6)]);
        let vector = |rng: &mut Rng| {
            let common = (rng.u8(..5) < 2).then(|| word(rng));
            (0..lanes).map(|lane| common.filter(|_| exec >> lane & 1 == 1).unwrap_or_else(|| word(rng))).collect()
        };
        let (masks, scalars) = ([(); 4].map(|()| mask(rng)), [(); 4].map(|()| word(rng)));
        Draw { exec, masks, scalars, vectors: [(); 4].map(|()| vector(rng)), scc: rng.bool() }
    }

    fn meets(&self, condition: WaveCondition) -> bool {
        match condition {
            WaveCondition::ExecNotZero => self.exec != 0,
            WaveCondition::InactiveZero(mask) => self.masks[usize::from(mask.first.index / 2)] & !self.exec == 0,
            WaveCondition::Uniform(vector) => {
                let lanes = self.vectors[usize::from(vector.first.index)].iter().enumerate();
                lanes.filter(|(lane, _)| self.exec >> lane & 1 == 1).map(|(_, value)| value).all_equal()
            }
        }
    }

    /// Masks are in s0 to s7, and scalar words in s8 to s11.
    fn value(&self, span: Span, lane: usize) -> u64 {
        match (span.file(), usize::from(span.first.index)) {
            (File::Vector, index) => self.vectors[index][lane],
            (File::Scalar, index @ ..8) => self.masks[index / 2] >> (32 * (index % 2)) & 0xffff_ffff,
            (File::Scalar, index) => self.scalars[index - 8],
            (File::Scc, _) => self.scc.into(),
            _ => self.exec,
        }
    }
}

impl Waves {
    pub fn new(chip: Gcn) -> Waves {
        let bank = |name, file, first: u16, step: u16, words| {
            let [one, other, scratch, result] = [0, 1, 2, 3].map(|at| Span::new(file, first + at * step, words));
            Bank { name, inputs: [one, other], scratch, result }
        };
        let masks = bank("mask", File::Scalar, 0, 2, chip.exec().words);
        let banks = [masks, bank("sgpr", File::Scalar, 8, 1, 1), bank("vgpr", File::Vector, 0, 1, 1)];
        let mut rng = Rng::with_seed(0);
        let draws = (0..WAVES).map(|_| Draw::new(&mut rng, chip.lanes)).collect_vec();

        let (mut terms, mut batch) = (Terms::new(chip.lanes), Batch::new(WAVES * chip.lanes as usize));
        let spans = [Span::new(File::Scalar, 0, 12), Span::new(File::Vector, 0, 4), Span::SCC];
        let inputs =
            spans.into_iter().flat_map(Span::registers).map(|each| (each.into(), Wave::on_entry(&mut terms, each)));
        for (span, input) in inputs.collect_vec().into_iter().chain([(chip.exec(), terms.exec())]) {
            let values = draws.iter().flat_map(|draw| (0..chip.lanes as usize).map(move |lane| draw.value(span, lane)));
            batch.set(input, Column::Narrow(values.collect()));
        }

        let ([clean, other_clean], active) =
            (masks.inputs.map(WaveCondition::InactiveZero), WaveCondition::ExecNotZero);
        let uniform = WaveCondition::Uniform(banks[2].inputs[0]);
        let lists: [&[_]; 7] =
            [&[], &[active], &[clean], &[other_clean], &[uniform], &[clean, other_clean], &[active, uniform]];
        let meeting = |list: &[_]| set_of(|wave| list.iter().all(|&condition| draws[wave].meets(condition)));
        Waves { chip, banks, premises: lists.map(|list| (list.to_vec(), meeting(list))).into(), terms, batch }
    }

    /// What `spans` hold after `statements`. `None` if those cannot run as they stand.
    pub fn run(&self, statements: &[Statement], spans: &[Span]) -> Option<Vec<Digests>> {
        let (mut terms, mut batch) = (self.terms.clone(), self.batch.clone());
        let start = Start { entry: Entry::Called, some_lane_active: false, float_modes: Default::default() };
        let wave = Wave::run(&mut terms, self.chip, statements, start).ok()?;
        let lanes = self.chip.lanes as usize;
        let digests = |&span: &Span| {
            let value = wave.read(&mut terms, span);
            let (rows, width) =
                (batch.evaluate(&terms, value).narrow(), if span.file() == File::Vector { lanes } else { 1 });
            std::array::from_fn(|wave| FxBuildHasher.hash_one(&rows[wave * lanes..][..width]))
        };
        Some(spans.iter().map(digests).collect())
    }
}

/// The set of waves in which two registers hold the same.
pub fn agreement(one: &Digests, other: &Digests) -> u64 {
    set_of(|wave| one[wave] == other[wave])
}

fn set_of(contains: impl Fn(usize) -> bool) -> u64 {
    (0..WAVES).fold(0, |set, wave| set | u64::from(contains(wave)) << wave)
}
