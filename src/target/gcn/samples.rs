//! Random text for every table entry, legal or not, for tests against outside tools.

use fastrand::Rng;

use super::chip::Feature;
use super::operand::{Field, Unused};
use super::table::{Format, Input, Opcode, Output};
use super::{Gcn, Instruction};

const CONSTANTS: &str = "0 1 -1 64 65 -16 -17 0x1234 0x3c00 0xffff 0x3f800000 0x3e22f983 0x80000000 1.0 -4.0";

/// The names of the chip's instructions that can be emitted.
pub fn names(gcn: Gcn) -> Vec<&'static str> {
    let emitted = Opcode::all().filter(|opcode| opcode.exists_on(gcn) && opcode.format != Format::Idle);
    let names = emitted.map(|opcode| opcode.name.as_str());
    names.filter(|&name| name != "v_mov_b16" || gcn.has(Feature::NamedHalves)).collect()
}

/// Every mnemonic of every chip.
pub fn mnemonics() -> Vec<&'static str> {
    let spelled =
        Gcn::distinct().flat_map(|gcn| Opcode::all().flat_map(move |opcode| [&opcode.name, opcode.mnemonic(gcn)]));
    let is_idle = |name: &str| Opcode::candidates(name).any(|opcode| opcode.format == Format::Idle);
    itertools::Itertools::unique(spelled).filter(|name| !is_idle(name)).collect()
}

/// Those of the chip's float instructions.
pub fn float_mnemonics(gcn: Gcn) -> Vec<&'static str> {
    let own = Opcode::all_floats().filter(|opcode| opcode.exists_on(gcn) && !opcode.name.contains(' '));
    itertools::Itertools::unique(own.flat_map(|opcode| [&opcode.name, opcode.mnemonic(gcn)])).collect()
}

/// Makes instructions over the first few registers, so that they often depend on each other.
pub struct Sampler {
    pub gcn: Gcn,
    pub rng: Rng,
    /// One choice in this many is an unusual one.
    pub rarity: u32,
}

impl Sampler {
    /// Operands and modifiers for the entry of this name, or else for any that it is a mnemonic of.
    pub fn text(&mut self, name: &str) -> String {
        let known =
            Opcode::named(name, self.gcn).or(Opcode::assembled(name, self.gcn)).or(Opcode::float(name, self.gcn));
        let opcode = known.or(Opcode::candidates(name).next()).expect("the name is in the table");
        let outputs = opcode.outputs.iter().filter(|output| output.is_written());
        let mut operands: Vec<String> = outputs.map(|&output| self.output(output)).collect();
        let inputs = opcode.inputs.iter().filter(|input| input.is_written());
        operands.extend(inputs.map(|&input| self.input(input, opcode.is_vector())));
        format!("{name} {}{}", operands.join(", "), self.modifiers(opcode))
    }

    /// A legal instruction of this name, if a few tries find one.
    pub fn instruction(&mut self, name: &str) -> Option<Instruction> {
        (0..100).find_map(|_| Instruction::portable(&self.text(name), self.gcn).ok())
    }

    fn rarely(&mut self) -> bool {
        self.rng.u32(..self.rarity) == 0
    }

    fn pick(&mut self, words: &str) -> String {
        self.rng.choice(words.split(' ').collect::<Vec<_>>()).expect("there are words").to_owned()
    }

    fn output(&mut self, output: Output) -> String {
        match output {
            Output::Vector(bits) => self.register('v', bits),
            Output::Lanes => self.register('v', 32),
            Output::Scalar(bits) => self.scalar(bits),
            _ => self.scalar(self.gcn.lanes),
        }
    }

    fn input(&mut self, input: Input, vector: bool) -> String {
        let bits = if let Input::Data(_, bits) = input { bits } else { 32 };
        let plain = match (input, self.rng.u32(..6)) {
            (Input::Mask, _) => return self.scalar(self.gcn.lanes),
            (Input::Immediate { .. } | Input::Counters, _) => return self.pick("0 1 -1 3 0x7fff 0xfffe"),
            (Input::Lanes, _) => self.register('v', 32),
            (Input::Data(..), 0..4) if vector => self.register('v', bits),
            (_, 0..5) => self.scalar(bits),
            _ => self.pick(CONSTANTS),
        };
        if self.rarely() && self.rarely() {
            self.pick("-# |#| -|#| neg(#) sext(#)").replace('#', &plain)
        } else {
            plain
        }
    }

    fn scalar(&mut self, bits: u32) -> String {
        match (self.rarely(), self.rng.bool(), bits) {
            (true, _, 64) => self.pick("exec null src_scc vcc_lo"),
            (true, _, _) => self.pick("exec_lo null src_scc m0 vcc_hi"),
            (false, true, 64) => "vcc".into(),
            (false, true, _) => "vcc_lo".into(),
            (false, false, _) => self.register('s', bits),
        }
    }

    fn register(&mut self, file: char, bits: u32) -> String {
        let usual = if bits == 64 { 2 * self.rng.u16(..3) } else { self.rng.u16(..6) };
        let first =
            if self.rarely() { self.rng.choice([1, 7, 100, 102, 104, 130, 255]).unwrap_or(usual) } else { usual };
        match bits {
            64 => format!("{file}[{first}:{}]", first + 1),
            16 if file == 'v' && self.rarely() => format!("v{first}.{}", self.pick("l h")),
            _ => format!("{file}{first}"),
        }
    }

    fn modifiers(&mut self, opcode: &Opcode) -> String {
        let sources = opcode.inputs.iter().filter(|input| matches!(input, Input::Data(..))).count();
        let mut text = String::new();
        if opcode.inputs.contains(&Input::TruthTable) {
            text += &format!(" bitop3:{:#x}", self.rng.u8(..));
        }
        for modifier in ["op_sel", "op_sel_hi"] {
            if opcode.format == Format::Packed && self.rng.bool() {
                text += &format!(" {modifier}:[{}]", itertools::join((0..sources).map(|_| self.rng.u8(..2)), ","));
            }
        }
        if opcode.inputs.contains(&Input::Signs) && self.rng.bool() {
            text += &self.pick("#[1,1,0] #[1,0,0] #[0,1,0]").replace('#', " neg_lo:");
        }
        if self.rarely() {
            text += " clamp";
        }
        if opcode.is_vector() && sources > 0 && self.rarely() {
            let mut field = || Field::NAMED[self.rng.usize(..Field::NAMED.len())].0;
            let selects: String = (0..sources.min(2)).map(|source| format!(" src{source}_sel:{}", field())).collect();
            if let Some(Output::Vector(_)) = opcode.outputs.first() {
                text += &format!(" dst_sel:{} dst_unused:{}", field(), Unused::NAMED[self.rng.usize(..3)].0);
            }
            text += &selects;
        }
        text
    }
}
