//! Selected instructions, over values that are written once and have no registers yet.

use smallvec::SmallVec;

use super::Encoding;
use crate::rule::{Home, Slot, Tile};
use crate::target::Place;

/// An index into [`Program::homes`].
pub type Value = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Constant(u32),
    /// Where a word is expected, a mask gives its word number `word`, and SCC gives 0 or 1.
    Value {
        value: Value,
        word: u16,
    },
}

impl Operand {
    pub fn whole(value: Value) -> Operand {
        Operand::Value { value, word: 0 }
    }

    pub fn value(self) -> Option<Value> {
        match self {
            Operand::Constant(_) => None,
            Operand::Value { value, .. } => Some(value),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Operation<'r> {
    pub tile: &'r Tile,
    pub form: Encoding,
    /// One for each of the tile's variables.
    pub operands: SmallVec<[Operand; 6]>,
    /// One for each of the tile's results, used or not.
    pub results: SmallVec<[Value; 3]>,
}

impl Operation<'_> {
    pub fn reads(&self) -> impl Iterator<Item = Value> + Clone {
        self.operands.iter().filter_map(|operand| operand.value())
    }

    pub fn slot(&self, slot: Slot) -> Operand {
        match slot {
            Slot::Variable(index) => self.operands[index],
            Slot::Result(index) => Operand::whole(self.results[index]),
            Slot::Anything => Operand::Constant(0),
        }
    }

    pub fn rename(&mut self, old: Value, new: Value) {
        for operand in &mut self.operands {
            if let Operand::Value { value, .. } = operand
                && *value == old
            {
                *value = new;
            }
        }
    }
}

/// Each operation comes after those whose results it reads. Once scheduled, no operation
/// overwrites a flag that is still to be read.
#[derive(Clone, Debug, Default)]
pub struct Program<'r> {
    pub homes: Vec<Home>,
    pub inputs: Vec<(Place, Value)>,
    pub operations: Vec<Operation<'r>>,
    pub outputs: Vec<(Place, Operand)>,
}

impl<'r> Program<'r> {
    pub fn new_value(&mut self, home: Home) -> Value {
        self.homes.push(home);
        self.homes.len() - 1
    }

    /// A copy of `operation` that writes new values.
    pub fn duplicate(&mut self, operation: &Operation<'r>) -> Operation<'r> {
        let results = operation.results.iter().map(|&result| self.new_value(self.homes[result])).collect();
        Operation { results, ..operation.clone() }
    }

    /// The position of the operation that writes each value; none for an input.
    pub fn producers(&self) -> Vec<Option<usize>> {
        let mut producers = vec![None; self.homes.len()];
        for (position, operation) in self.operations.iter().enumerate() {
            operation.results.iter().for_each(|&result| producers[result] = Some(position));
        }
        producers
    }

    /// The position of each value's last reader. Outputs are read after the last operation.
    pub fn last_reads(&self) -> Vec<Option<usize>> {
        let mut last = vec![None; self.homes.len()];
        for (position, operation) in self.operations.iter().enumerate() {
            operation.reads().for_each(|value| last[value] = Some(position));
        }
        self.output_values().for_each(|value| last[value] = Some(self.operations.len()));
        last
    }

    pub fn output_values(&self) -> impl Iterator<Item = Value> {
        self.outputs.iter().filter_map(|(_, operand)| operand.value())
    }

    pub fn remove_dead_operations(&mut self) {
        let mut live = vec![false; self.homes.len()];
        self.output_values().for_each(|value| live[value] = true);
        self.operations.reverse();
        self.operations.retain(|operation| {
            let needed = operation.results.iter().any(|&result| live[result]);
            operation.reads().for_each(|value| live[value] |= needed);
            needed
        });
        self.operations.reverse();
    }
}
