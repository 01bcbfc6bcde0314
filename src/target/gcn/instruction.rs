//! An instruction with its operands, in one encoding on one chip.

use smallvec::SmallVec;

use super::chip::Feature;
use super::constant::Constant;
use super::encoding::Encoding;
use super::operand::{Field, Operand, Unused, Value};
use super::parse::Syntax;
use super::table::{Format, Input, Kind, Opcode, Output};
use super::{File, Flaw, Gcn, Register, Span, memory_wait};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub(super) gcn: Gcn,
    pub(super) opcode: &'static Opcode,
    pub(super) encoding: Encoding,
    /// An operand for each of the opcode's outputs and inputs, implicit ones included.
    pub(super) outputs: SmallVec<[Operand; 3]>,
    pub(super) inputs: SmallVec<[Operand; 4]>,
    pub(super) clamp: bool,
    pub(super) unused: Unused,
}

impl Instruction {
    /// Reads an instruction that is named as on gfx9 whatever the chip, and gives it the shortest
    /// encoding, with its first two sources swapped if that helps. Fails if the chip cannot encode
    /// it, or if the form is one that must not be emitted.
    pub fn portable(text: &str, gcn: Gcn) -> Result<Instruction, String> {
        let syntax = Syntax::parse(text).map_err(Flaw::into_cause)?;
        let name = syntax.mnemonic;
        let build = |opcode: &'static Opcode, swapped: bool| {
            let instruction = syntax.for_chip(opcode, gcn, swapped).bind(opcode, gcn, swapped)?;
            instruction.check_emittable().map(|()| instruction)
        };
        let direct = match Opcode::named(name, gcn) {
            Some(opcode) => build(opcode, false),
            None => Flaw::invalid(format!("{} has no {name}", gcn.name())),
        };
        if direct.as_ref().is_ok_and(|direct| direct.encoding != Encoding::Long) {
            return direct.map_err(Flaw::into_cause);
        }
        let reversed = Opcode::candidates(name)
            .find(|opcode| opcode.name == name)
            .and_then(|opcode| build(Opcode::named(opcode.reversed.as_ref()?, gcn)?, true).ok());
        match (direct, reversed) {
            (Ok(direct), Some(reversed)) if direct.bytes() <= reversed.bytes() => Ok(direct),
            (_, Some(reversed)) => Ok(reversed),
            (direct, None) => direct.map_err(Flaw::into_cause),
        }
    }

    /// Reads an instruction as the chip's assembler does. `text` is in lower case.
    pub(super) fn assemble(text: &str, gcn: Gcn) -> Result<Instruction, Flaw> {
        let (mnemonic, _) = Syntax::split_mnemonic(text);
        match Opcode::assembled(mnemonic, gcn) {
            Some(opcode) if opcode.format == Format::Idle && !opcode.inputs.is_empty() => {
                let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
                let operand = memory_wait::operand(mnemonic, rest, gcn)?;
                Syntax::parse(&format!("{first} {operand}"))?.bind(opcode, gcn, false)
            }
            Some(opcode) => {
                let syntax = Syntax::parse(text)?;
                let instruction = syntax.bind(opcode, gcn, false)?;
                syntax.check_as_written(&instruction).map(|()| instruction)
            }
            None if Opcode::candidates(mnemonic).next().is_some() => {
                Flaw::invalid(format!("{} has no {mnemonic}", gcn.name()))
            }
            None if mnemonic.contains("branch") => Flaw::unmodelled("branches are not modelled"),
            None => Flaw::unmodelled(format!("{mnemonic} is not modelled")),
        }
    }

    /// The instruction's name in the table, which is the same on all chips.
    pub fn name(&self) -> &'static str {
        &self.opcode.name
    }

    pub fn bytes(&self) -> u32 {
        let literal = self.inputs.iter().any(|input| input.literal().is_some());
        let words = if matches!(self.encoding, Encoding::Scalar | Encoding::Short) { 1 } else { 2 };
        4 * (words + u32::from(literal))
    }

    /// One of `valu`, `valu64`, `compare64`, `multiply`, `multiply64`, `salu` and `wait`.
    pub fn cost_class(&self) -> &'static str {
        self.opcode.cost_class
    }

    pub fn writes_scc(&self) -> bool {
        self.opcode.outputs.contains(&Output::Scc)
    }

    /// Whether the vector result may share no register with a data source.
    pub fn keeps_result_apart(&self) -> bool {
        self.opcode.is_wide_multiply() && self.gcn.has(Feature::MultiplyOverlapBug)
    }

    /// Whether the mask result may share no register with a data source. A carry in is exempt.
    pub fn keeps_mask_apart(&self) -> bool {
        self.opcode.outputs.contains(&Output::Mask) && self.gcn.runs_in_two_passes()
    }

    /// Whether it is wrong in some registers, so that a compiler must not be left to pick them.
    pub fn minds_register_numbers(&self) -> bool {
        let count_is_vector = self.inputs.first().is_some_and(|count| count.is_in(File::Vector));
        // The short encoding of a 16-bit instruction reaches only the lower VGPRs.
        let has_halves = self.opcode.outputs.contains(&Output::Vector(16))
            || self.opcode.inputs.iter().any(|input| matches!(input, Input::Data(_, 16)));
        self.gcn.has(Feature::ShiftCountBug) && self.opcode.is_wide_shift() && count_is_vector
            || self.gcn.generation() >= 11 && self.encoding == Encoding::Short && has_halves
    }

    /// The registers written, implicit ones included.
    pub fn writes(&self) -> impl Iterator<Item = Span> {
        self.outputs.iter().filter_map(Operand::span)
    }

    /// The registers read, implicit ones included, but for the exec mask that a vector instruction runs under.
    pub fn reads(&self) -> impl Iterator<Item = Span> {
        self.inputs.iter().filter_map(Operand::span)
    }

    /// Writes `new` in place of `old`, where that stands alone. Both must be of one file.
    pub fn rename_result(&mut self, old: Register, new: Register) {
        self.outputs.iter_mut().for_each(|operand| operand.rename(old, new));
    }

    /// The same for what is read.
    pub fn rename_source(&mut self, old: Register, new: Register) {
        self.inputs.iter_mut().for_each(|operand| operand.rename(old, new));
    }

    pub(super) fn typed_inputs(&self) -> impl Iterator<Item = (Input, &Operand)> {
        self.opcode.inputs.iter().copied().zip(&self.inputs)
    }

    pub(super) fn typed_outputs(&self) -> impl Iterator<Item = (Output, &Operand)> {
        self.opcode.outputs.iter().copied().zip(&self.outputs)
    }

    /// The sources that the text names, other than masks.
    pub(super) fn data(&self) -> impl Iterator<Item = &Operand> {
        self.typed_inputs().filter(|&(input, _)| input.is_written() && input != Input::Mask).map(|(_, operand)| operand)
    }

    pub(super) fn mask_read(&self) -> Option<&Operand> {
        self.typed_inputs().find(|&(input, _)| input == Input::Mask).map(|(_, operand)| operand)
    }

    pub(super) fn mask_written(&self) -> Option<&Operand> {
        self.typed_outputs().find(|&(output, _)| output == Output::Mask).map(|(_, operand)| operand)
    }

    /// The operand of a wait, if this is the named one.
    pub(super) fn immediate_of(&self, name: &str) -> Option<u16> {
        match self.inputs.first()?.value {
            Value::Constant(constant) if self.name() == name => Some(constant.bits() as u16),
            _ => None,
        }
    }

    /// The VGPR with a shift's count, if the chip misreads it when the wave has no higher one.
    pub(super) fn fragile_shift_count(&self) -> Option<u16> {
        let count = self.inputs.first()?.span()?;
        let is_affected = self.gcn.has(Feature::ShiftCountBug) && self.opcode.is_wide_shift();
        (is_affected && count.file() == File::Vector && count.first.index % 8 == 7).then_some(count.first.index)
    }

    /// Refuses forms that have a meaning, but that the assembler may refuse or that are too easily wrong.
    fn check_emittable(&self) -> Result<(), Flaw> {
        let data = || self.data().filter_map(Operand::span);
        let mask = self.mask_written().and_then(Operand::span);
        if self.keeps_mask_apart() && mask.is_some_and(|mask| data().any(|source| source.overlaps(mask))) {
            return Flaw::unmodelled("in wave64 the mask result must stay apart from the data sources");
        }
        if self.fragile_shift_count().is_some() {
            return Flaw::unmodelled("a 64-bit shift may misread a count in the last VGPR of a block of eight");
        }
        if self.opcode.outputs == [Output::Lanes] && self.inputs.iter().any(|input| input.literal().is_some()) {
            return Flaw::unmodelled("llc's machine verifier refuses a literal here");
        }
        let picks_half = self.inputs.iter().chain(&self.outputs).any(|operand| operand.field.low != 0);
        let by_op_sel =
            matches!(self.encoding, Encoding::Short | Encoding::Long) && !self.gcn.has(Feature::NamedHalves);
        let needs_halves = self.name() == "v_mov_b16" && !self.gcn.has(Feature::NamedHalves);
        if self.opcode.format == Format::Idle || picks_half && by_op_sel || needs_halves {
            return Flaw::unmodelled("this form is only read, never emitted");
        }
        self.typed_inputs().try_for_each(|(input, operand)| match (input, operand.value) {
            (Input::Data(kind, 64), Value::Constant(Constant::Literal { word, .. }))
                if kind != Kind::Float && word >> 31 != 0 =>
            {
                Flaw::unmodelled("a literal with bit 31 set is zero-extended in a 64-bit operand")
            }
            (Input::Data(Kind::Float, 64), Value::Constant(Constant::Literal { .. })) if operand.changes_sign() => {
                Flaw::unmodelled("the assembler takes no modifier on an f64 literal")
            }
            (Input::Data(Kind::Narrow, _), Value::Constant(constant)) if constant.bits() as i64 > 0x3ff => {
                Flaw::unmodelled("the constant has bits that the instruction does not read")
            }
            (Input::Data(Kind::Selected, _), _)
                if self.encoding == Encoding::Sdwa && (operand.changes_sign() || operand.sign_extend) =>
            {
                Flaw::unmodelled("assemblers disagree on the modifiers of an SDWA select")
            }
            (_, Value::Constant(_) | Value::Null)
                if operand.field != Field::WHOLE && self.encoding == Encoding::Long =>
            {
                Flaw::unmodelled("a constant has no halves")
            }
            _ => Ok(()),
        })
    }
}
