//! The inputs and the memory that both sides start from. They are made up as they are first read.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use num_bigint::BigUint;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::machine::{Function, Hint, Space};
use crate::term::{Batch, Column, Spread, Term, Terms};
use crate::validate::symbolic::{Values, number};

/// A byte of memory. Each lane has its own private memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub space: Space,
    pub lane: Option<u32>,
    pub address: u64,
}

/// What the prover suggests for a launch.
#[derive(Clone, Debug, Default)]
pub struct Example {
    inputs: FxHashMap<String, Vec<u64>>,
    /// For each line, and each of its loads in turn, each byte in each lane.
    loads: FxHashMap<u32, Vec<Vec<Vec<u64>>>>,
}

pub struct Launch {
    pub lanes: u32,
    /// A run is given up when a loop makes more trips.
    pub most_trips: usize,
    seed: u64,
    example: Example,
    /// By name, in each lane.
    pub inputs: BTreeMap<String, Vec<u64>>,
    pub memory: BTreeMap<Location, u8>,
    pointers: u64,
}

impl Example {
    pub fn new(terms: &Terms, values: &Values, loads: &[(u32, Vec<Term>)]) -> Self {
        let (mut example, mut batch) = (Example::default(), Batch::new(terms.lanes() as usize));
        let low = |value: &BigUint| value.iter_u64_digits().next().unwrap_or(0);
        for (&term, values) in values {
            batch.set(term, Column::new(terms.width(term), values.iter().cloned()));
            let name = terms.as_variable(term).filter(|_| terms.is_named(term)).map(|variable| variable.name.clone());
            // A claim that says nothing of exec leaves it 0, which is no launch.
            let name = name.filter(|name| name != "exec" || values.iter().any(|value| low(value) != 0));
            example.inputs.extend(name.map(|name| (name, values.iter().map(low).collect())));
        }
        for (line, bytes) in loads {
            let bytes = bytes.iter().map(|&byte| batch.evaluate(terms, byte).narrow().to_vec()).collect();
            example.loads.entry(*line).or_default().push(bytes);
        }
        example
    }
}

impl Launch {
    pub fn new(lanes: u32, seed: u64, example: Example) -> Self {
        Launch {
            lanes,
            most_trips: usize::MAX,
            seed,
            example,
            inputs: BTreeMap::new(),
            memory: BTreeMap::new(),
            pointers: 0,
        }
    }

    /// Whether all its pointers are the same.
    pub fn has_aliases(&self) -> bool {
        self.seed % 7 == 6
    }

    pub fn rng(&self, key: impl Hash) -> fastrand::Rng {
        fastrand::Rng::with_seed(FxBuildHasher.hash_one((self.seed, key)))
    }

    /// The value of the input `name` in each lane.
    pub fn input(&mut self, name: &str, width: u32, spread: Spread) -> Vec<u64> {
        if !self.inputs.contains_key(name) {
            let (mut rng, count, all) = (self.rng(name), self.lanes as usize, u64::MAX >> (64 - self.lanes));
            let values = match (self.example.inputs.get(name), spread) {
                (Some(values), _) => values.clone(),
                // With one lane there are no races.
                _ if name == "exec" && (self.has_aliases() || self.seed % 3 == 2) => {
                    vec![1 << rng.u32(..self.lanes); count]
                }
                _ if name == "exec" => {
                    vec![
                        if self.seed.is_multiple_of(3) {
                            all >> rng.u32(..self.lanes / 2)
                        } else {
                            rng.u64(..) & all | 1
                        };
                        count
                    ]
                }
                (_, Spread::Uniform) => vec![number(&mut rng, self.seed); count],
                (_, Spread::PerLane) => (0..count).map(|_| number(&mut rng, self.seed)).collect(),
            };
            self.inputs.insert(
                name.to_owned(),
                values.into_iter().map(|value| value & u64::MAX >> (64 - width.min(64))).collect(),
            );
        }
        self.inputs[name].iter().map(|value| value & u64::MAX >> (64 - width.min(64))).collect()
    }

    /// Values that suit `hint`, in each lane. `None` if those of the example are to stand.
    pub fn suited(&mut self, hint: Hint, width: u32, spread: Spread) -> Option<Vec<u64>> {
        let lanes = 0..u64::from(self.lanes);
        Some(match hint {
            Hint::Exactly(value) => lanes.map(|_| value).collect(),
            Hint::Thread(_) if self.example.inputs.contains_key("exec") => return None,
            Hint::Thread(axis) => lanes.map(|lane| if axis == 0 { lane } else { self.seed % 2 }).collect(),
            Hint::Pointer => {
                self.pointers += u64::from(!self.has_aliases());
                // Some arrays cross a multiple of 2^32, so that carries matter.
                let (start, stride) = if width > 32 {
                    (((self.pointers + 16) << 36) - (self.seed % 2) * 256, 1 << 16)
                } else {
                    ((self.pointers % 6 + 1) << 13, 128)
                };
                lanes.map(|lane| start + if spread == Spread::PerLane { lane * stride } else { 0 }).collect()
            }
        })
    }

    /// A stand-in for float arithmetic. A fused product and sum give what they do apart, so that runs of both agree.
    pub fn made_up_result(&self, function: Function, mut arguments: Vec<u64>) -> u64 {
        let (sign, (operation, rest)) = (1 << (function.width - 1), function.name.split_once('.').unwrap_or_default());
        let part = |operation, arguments| {
            self.made_up_result(Function { name: &format!("{operation}.{rest}"), ..function }, arguments)
        };
        match (operation, &arguments[..]) {
            ("fma", &[left, right, addend]) => part("add", vec![part("mul", vec![left, right]), addend]),
            ("mul", &[left, right]) if (left | right) & sign != 0 => {
                part("mul", vec![left & !sign, right & !sign]) ^ (left ^ right) & sign
            }
            _ => {
                arguments[..if function.commutes { 2 } else { 0 }].sort();
                self.rng((function.name, arguments)).u64(..) >> (64 - function.width)
            }
        }
    }

    /// What the example has for this byte of the load that `line` makes after `earlier` others.
    pub fn suggested(&self, line: u32, earlier: usize, byte: usize, lane: usize) -> Option<u8> {
        Some(*self.example.loads.get(&line)?.get(earlier)?.get(byte)?.get(lane)? as u8)
    }

    /// What `location` holds at first, unless it was set. With `is_kept`, a counterexample shows it.
    pub fn byte(&mut self, location: Location, is_kept: bool) -> u8 {
        let word = number(&mut self.rng(Location { address: location.address / 4, ..location }), self.seed);
        let made_up = word.to_le_bytes()[(location.address % 4) as usize];
        if is_kept {
            *self.memory.entry(location).or_insert(made_up)
        } else {
            self.memory.get(&location).copied().unwrap_or(made_up)
        }
    }
}
