//! A scheduled program as one block of inline assembly, for LLVM IR and for C.

mod gcn;
mod ptx;

use itertools::Itertools;

use super::IrWriter;
use crate::codegen::Program;
use crate::llvm::{OWN_PADDING, is_padded};
use crate::target::{Machine, Surroundings, Target};

/// The lines around a PTX block that leave the carry flag as they found it, so that the block may stand between
/// someone's `add.cc` and `addc`. ptxas drops both unless it does.
pub const KEEP_CARRY: [&str; 2] =
    ["{ .reg .b32 %lf_carry; addc.u32 %lf_carry, 0, 0;", "add.cc.u32 %lf_carry, %lf_carry, 0xffffffff; }"];

/// Inputs and results are 32-bit words, numbered as in the program.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Assembly {
    /// With `$n` for operand `n`. The outputs come first.
    pub lines: Vec<String>,
    pub outputs: Vec<Output>,
    pub inputs: Vec<Input>,
    /// Register names, such as `vcc`.
    pub clobbers: Vec<String>,
    pub results: Vec<Word>,
    /// With `s_nop` and its like, but without waits for counters. On PTX, the estimate of SASS instructions.
    pub instructions: u32,
    /// The VGPRs that it takes. On PTX they are left to ptxas.
    pub registers: u32,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Output {
    /// Such as `=&v`.
    pub constraint: String,
    pub words: u16,
    /// Whether it is a result that depends on which lanes are active.
    pub is_scalar_result: bool,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Input {
    /// Such as `v`, or the number of the output whose register it arrives in.
    pub constraint: String,
    /// One input word, or the two of a pair.
    pub words: Vec<usize>,
    pub is_scalar: bool,
}

/// Where a result is after the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Word {
    Constant(u32),
    Input(usize),
    Output { operand: usize, word: u16 },
}

impl Assembly {
    /// `program` must be scheduled. Each of `carried` is an input and a result that should share a
    /// register, as in a loop. `None` if the code cannot be made safe in all
    /// registers that a compiler may pick and in these `surroundings`, or needs reserved registers.
    pub fn new(
        program: &Program,
        target: Target,
        carried: &[(usize, usize)],
        surroundings: Surroundings,
    ) -> Option<Assembly> {
        match target.0 {
            Machine::Gcn(chip) => gcn::assembly(program, chip, carried, surroundings),
            Machine::Ptx(_) => Some(ptx::assembly(program)),
        }
    }

    /// Smaller is better. Registers count once they could cost occupancy.
    pub fn rank(&self) -> u32 {
        self.instructions + 2 * self.registers.saturating_sub(24)
    }

    /// The constraint string of LLVM IR.
    pub fn constraints(&self) -> String {
        let outputs = self.outputs.iter().map(|output| output.constraint.clone());
        let inputs = self.inputs.iter().map(|input| input.constraint.clone());
        outputs.chain(inputs).chain(self.clobbers.iter().map(|register| format!("~{{{register}}}"))).join(",")
    }

    /// Writes the call, given an `i32` that is not poison for each input. Returns the results.
    /// `sees_other_lanes` keeps a compiler from merging it with its like under other active lanes.
    pub fn write_ir(&self, writer: &mut IrWriter, inputs: &[String], sees_other_lanes: bool) -> Vec<String> {
        let arguments = self.inputs.iter().map(|input| input.write_ir(writer, inputs)).join(", ");
        let types = self.outputs.iter().map(|output| format!("i{}", 32 * output.words)).join(", ");
        let ty = if self.outputs.len() == 1 { types } else { format!("{{ {types} }}") };
        let (mut text, constraints) = (self.lines.join(r"\0A\09"), self.constraints());
        if is_padded(&text) {
            text += OWN_PADDING;
        }
        let is_convergent = sees_other_lanes || self.outputs.iter().any(|output| output.is_scalar_result);
        let convergent = if is_convergent { " convergent" } else { "" };
        let call = format!(r#"call {ty} asm "{text}", "{constraints}"({arguments}) nounwind readnone{convergent}"#);
        let result = |&result: &Word| match result {
            Word::Constant(value) => (value as i32).to_string(),
            Word::Input(index) => inputs[index].clone(),
            Word::Output { operand, word } => {
                let mut value = writer.value(call.clone());
                if self.outputs.len() > 1 {
                    value = writer.value(format!("extractvalue {ty} {value}, {operand}"));
                }
                if self.outputs[operand].words == 1 { value } else { writer.word_of(&value, &(32 * word).to_string()) }
            }
        };
        self.results.iter().map(result).collect()
    }

    /// The lines of C that run the block, and an expression for each result. `inputs` are
    /// expressions of type `unsigned`, and the variables declared start with `prefix`.
    /// `sees_other_lanes` makes it volatile, which is how C keeps a block under its own active lanes.
    pub fn write_c(&self, inputs: &[String], prefix: &str, sees_other_lanes: bool) -> (Vec<String>, Vec<String>) {
        let result = |&result: &Word| match result {
            Word::Constant(value) => format!("{value:#x}u"),
            Word::Input(index) => inputs[index].clone(),
            Word::Output { operand, .. } if self.outputs[operand].words == 1 => format!("{prefix}{operand}"),
            Word::Output { operand, word } => format!("(unsigned)({prefix}{operand} >> {})", 32 * word),
        };
        let results = self.results.iter().map(result).collect();
        if self.outputs.is_empty() {
            return (Vec::new(), results);
        }
        let mut lines = Vec::new();
        for (words, ty) in [(1, "unsigned"), (2, "unsigned long long")] {
            let positions = self.outputs.iter().positions(|output| output.words == words);
            let names = positions.map(|operand| format!("{prefix}{operand}")).join(", ");
            lines.extend((!names.is_empty()).then(|| format!("{ty} {names};")));
        }
        let is_volatile = sees_other_lanes || self.outputs.iter().any(|output| output.is_scalar_result);
        lines.push(if is_volatile { "__asm__ __volatile__(" } else { "__asm__(" }.to_owned());
        let [save, restore] = KEEP_CARRY.map(|line| self.lines.iter().any(|line| line.contains(".cc")).then_some(line));
        let text = save.into_iter().chain(self.lines.iter().map(String::as_str)).chain(restore);
        lines.extend(text.map(|line| format!(r#"    "{}\n\t""#, line.replace('%', "%%").replace('$', "%"))));
        let output = |(operand, output): (usize, &Output)| format!(r#""{}"({prefix}{operand})"#, output.constraint);
        let input = |input: &Input| match input.words[..] {
            [low, high] => {
                format!(r#""{}"((unsigned long long){} << 32 | {})"#, input.constraint, inputs[high], inputs[low])
            }
            _ => format!(r#""{}"({})"#, input.constraint, inputs[input.words[0]]),
        };
        lines.push(format!("    : {}", self.outputs.iter().enumerate().map(output).join(", ")));
        lines.push(format!("    : {}", self.inputs.iter().map(input).join(", ")));
        if !self.clobbers.is_empty() {
            lines.push(format!("    : {}", self.clobbers.iter().map(|register| format!(r#""{register}""#)).join(", ")));
        }
        lines.push(");".to_owned());
        (lines, results)
    }
}

impl Input {
    fn write_ir(&self, writer: &mut IrWriter, inputs: &[String]) -> String {
        // llc prints a VGPR for `s` if that is where it keeps the value. It drops the read otherwise.
        let word = |&index: &usize| match self.is_scalar {
            true => writer.call("i32", "amdgcn.readfirstlane.i32", &[("i32", &inputs[index])]),
            false => inputs[index].clone(),
        };
        match &self.words.iter().map(word).collect_vec()[..] {
            [low, high] => format!("i64 {}", writer.pair(low, high)),
            words => format!("i32 {}", words[0]),
        }
    }
}
