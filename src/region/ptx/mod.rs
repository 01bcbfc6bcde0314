//! Regions of PTX functions and kernels.

mod effects;
mod estimate;
mod shape;
mod splice;

use itertools::Itertools;

pub use estimate::rough_cost;
pub use shape::{Block, Shape};
pub use splice::{Replacement, splice};

use super::flow::{self, Cut};
use crate::target::ptx::{Function, Instruction, Register};
use effects::Effects;
use shape::{Input, Output};

/// The most statements in a region.
const WINDOW: usize = 128;

/// Instructions that make no Boolean or carry code by themselves. Addresses are made of them.
const PLAIN: [&str; 7] = ["mov", "cvt", "add", "sub", "mul", "mad", "shl"];

#[derive(Clone, Debug)]
pub struct Region<'f> {
    pub function: &'f Function,
    /// Statements, in order.
    pub members: Vec<usize>,
    anchor: usize,
    /// The registers that the shape's numbers stand for.
    registers: Vec<&'f Register>,
    pub shape: Shape,
}

/// The regions of `function` that hold Boolean or carry code, in order.
pub fn regions(function: &Function) -> Vec<Region<'_>> {
    let Some(effects) = Effects::of(function) else { return Vec::new() };
    let cuts = flow::cuts(&effects.list, WINDOW, |_| false);
    cuts.into_iter().filter_map(|cut| Region::new(function, &effects, cut)).collect()
}

impl<'f> Region<'f> {
    fn new(function: &'f Function, effects: &Effects<'f>, cut: Cut) -> Option<Self> {
        let instructions = cut.members.iter().filter_map(|&member| function.statements[member].instruction.as_ref());
        let is_plain =
            |instruction: &Instruction| PLAIN.contains(&instruction.mnemonic()) && !instruction.writes_carry();
        if cut.members.len() < 2 || instructions.clone().all(is_plain) {
            return None;
        }
        let registers = instructions.clone().flat_map(Instruction::registers).unique().collect_vec();
        let numbers: rustc_hash::FxHashMap<&Register, usize> = registers.iter().copied().zip(0..).collect();
        let inputs = cut.inputs.iter().filter_map(|input| {
            Some(Input { register: numbers[effects.starting_at(input.slot)?], known: effects.known(*input) })
        });
        let outputs = cut.outputs.iter().filter_map(|&slot| {
            let register = effects.starting_at(slot)?;
            let words = if register.ty.bits == 64 && cut.outputs.contains(&(slot + 1)) { 2 } else { 1 };
            Some(Output { register: numbers[register], words })
        });
        let shape = Shape {
            types: registers.iter().map(|register| register.ty).collect(),
            inputs: inputs.collect(),
            outputs: outputs.sorted_by_key(|output| output.register).collect(),
            lines: instructions.map(|each| each.spell(&|register| shape::name(numbers[register]))).collect(),
        };
        Some(Region { function, members: cut.members, anchor: cut.anchor, registers, shape })
    }

    /// The lines of the file that its statements are on.
    pub fn lines(&self) -> impl Iterator<Item = u32> {
        self.members.iter().map(|&member| self.function.statements[member].line)
    }

    /// Its instructions, with the function's own registers.
    pub fn before(&self) -> Vec<String> {
        let instructions = self.members.iter().filter_map(|&at| self.function.statements[at].instruction.as_ref());
        instructions.map(|instruction| instruction.spell(&|register| register.name.clone())).collect()
    }
}
