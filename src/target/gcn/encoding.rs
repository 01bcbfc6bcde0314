//! Which operands each encoding can hold, and which of the forms that assemble have no confirmed meaning.

use itertools::Itertools;

use super::chip::Feature;
use super::operand::{Field, Operand, Value};
use super::table::{Clamp, Format, Input, Kind, Output};
use super::{File, Flaw, Instruction, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Scalar,
    /// `_e32`.
    Short,
    /// `_e64`.
    Long,
    Sdwa,
    Packed,
}

impl Encoding {
    pub const SUFFIXES: [(&str, Encoding); 3] =
        [("_e32", Encoding::Short), ("_e64", Encoding::Long), ("_sdwa", Encoding::Sdwa)];
}

pub(super) fn require(holds: bool, rule: &str) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Flaw::invalid(rule) }
}

pub(super) fn confirmed(holds: bool, form: &str) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Flaw::unmodelled(format!("the effect of {form} is unconfirmed")) }
}

/// How many scalar values `sources` send to the vector unit, and how many of those are literals.
pub(super) fn constant_bus_use<'a>(sources: impl Iterator<Item = &'a Operand>) -> (usize, usize) {
    let mut scalars = smallvec::SmallVec::<[(Option<Span>, Option<u32>); 6]>::new();
    for source in sources.filter(|source| !source.is_in(File::Vector)) {
        let scalar = (source.span(), source.literal());
        if scalar != (None, None) && !scalars.contains(&scalar) {
            scalars.push(scalar);
        }
    }
    (scalars.len(), scalars.iter().filter(|(_, literal)| literal.is_some()).count())
}

impl Instruction {
    /// Gives the instruction the `wanted` encoding, or else the shortest that holds it.
    pub(super) fn encode(mut self, wanted: Option<Encoding>) -> Result<Instruction, Flaw> {
        let (opcode, gcn) = (self.opcode, self.gcn);
        let extends = self.inputs.iter().any(|input| input.sign_extend);
        self.encoding = match (&opcode.format, wanted) {
            (Format::Scalar | Format::Idle, None | Some(Encoding::Short)) => Encoding::Scalar,
            (Format::Packed | Format::WordPicks | Format::Dot, None | Some(Encoding::Long)) => Encoding::Packed,
            (Format::Either(_), None | Some(Encoding::Short)) if opcode.has_short_form(gcn) => Encoding::Short,
            (Format::Either(_), None | Some(Encoding::Long)) => Encoding::Long,
            (Format::Vector(_), Some(wanted)) => wanted,
            (Format::Vector(_), None) if extends => Encoding::Sdwa,
            (Format::Vector(_), None) if self.short_form_fault().is_none() => Encoding::Short,
            (Format::Vector(_), None) => Encoding::Long,
            _ => return Flaw::invalid("the instruction has no such encoding"),
        };
        let is_in_place = opcode.is_dot_product() && self.encoding == Encoding::Short;
        confirmed(!is_in_place || self.short_form_fault().is_none(), "the long form of this dot product")?;
        self.check_operands()?;
        self.check_modifiers()?;
        self.check_encoding()?;
        self.check_confirmed()?;
        Ok(self)
    }

    fn check_operands(&self) -> Result<(), Flaw> {
        let mask = self.gcn.lanes;
        for (output, operand) in self.typed_outputs().filter(|(output, _)| output.is_written()) {
            let (vector, bits) = match output {
                Output::Vector(bits) => (true, bits),
                Output::Lanes => (true, 32),
                Output::Scalar(bits) => (false, bits),
                _ => (false, mask),
            };
            require(!operand.is_in(File::Scc), "SCC cannot be named as a destination")?;
            let reads_lane = self.opcode.inputs.contains(&Input::Lanes);
            require(!(reads_lane && operand.is_in(File::M0)), "a lane cannot be read into M0")?;
            self.check_register(operand, Some(vector), bits)?;
        }
        for (input, operand) in self.typed_inputs() {
            match input {
                Input::Data(_, bits) => self.check_register(operand, (!self.opcode.is_vector()).then_some(false), bits),
                Input::Lanes => self.check_register(operand, Some(true), 32),
                Input::Uniform => self.check_register(operand, Some(false), 32),
                Input::Mask => self.check_register(operand, Some(false), mask),
                Input::Immediate { .. } | Input::Counters => {
                    require(matches!(operand.value, Value::Constant(_)), "the last operand must be a constant")
                }
                _ => Ok(()),
            }?;
        }
        Ok(())
    }

    /// `vector` says whether the operand must be a VGPR or must not be one.
    fn check_register(&self, operand: &Operand, vector: Option<bool>, bits: u32) -> Result<(), Flaw> {
        match vector {
            Some(true) => require(operand.is_in(File::Vector), "expected a VGPR")?,
            Some(false) => require(!operand.is_in(File::Vector), "expected a scalar operand, found a VGPR")?,
            None => {}
        }
        require(operand.value != Value::Null || self.gcn.has_null(), "`null` came with gfx10")?;
        let Some(span) = operand.span().filter(|&span| span != Span::SCC) else { return Ok(()) };
        let may_be_odd = span.words == 1 || span.file() == File::Vector && !self.gcn.needs_even_vgpr_pairs();
        if !span.exists_on(self.gcn) {
            Flaw::invalid(format!("{} has no {span}", self.gcn.name()))
        } else if u32::from(span.words) != bits.div_ceil(32) {
            Flaw::invalid(format!("{span} is not a {}-bit operand", bits.max(32)))
        } else if span.first.index % 2 == 1 && !may_be_odd {
            Flaw::invalid(format!("{span} must start at an even register"))
        } else {
            Ok(())
        }
    }

    fn check_modifiers(&self) -> Result<(), Flaw> {
        let (sdwa, generation) = (self.encoding == Encoding::Sdwa, self.gcn.generation());
        let has_halves = match self.encoding {
            Encoding::Short => generation >= 11,
            Encoding::Long => {
                generation >= 10
                    || generation == 9 && !self.opcode.clears_high_half && !self.opcode.has_short_form(self.gcn)
            }
            _ => false,
        };
        let field_fits = |operand: &Operand, narrow: bool| {
            operand.field == Field::WHOLE || sdwa || self.encoding == Encoding::Packed || narrow && has_halves
        };
        for (input, operand) in self.typed_inputs().filter(|(input, _)| input.is_written()) {
            let signed = matches!(input, Input::Data(Kind::Float | Kind::Selected, _)) && self.opcode.is_vector();
            let extensible = sdwa && matches!(input, Input::Data(kind, _) if kind != Kind::Float);
            require(signed || !operand.changes_sign(), "the operand takes no `neg` or `abs`")?;
            require(extensible || !operand.sign_extend, "the operand takes no `sext`")?;
            require(field_fits(operand, input.may_name_half()), "the operand cannot be half a register")?;
        }
        for (output, operand) in self.typed_outputs() {
            require(!operand.changes_sign() && !operand.sign_extend, "a destination takes no modifiers")?;
            require(field_fits(operand, output == Output::Vector(16)), "the result cannot be half a register")?;
        }
        let clamps = match self.opcode.clamp {
            Clamp::Rejected if sdwa || self.encoding == Encoding::Packed => {
                return confirmed(!self.clamp, "`clamp` here");
            }
            Clamp::Rejected => false,
            _ => generation >= 8 && !(sdwa && matches!(self.opcode.outputs[0], Output::Mask | Output::ExecMask)),
        };
        require(clamps || !self.clamp, "the instruction takes no `clamp`")
    }

    /// Why the 4-byte encoding cannot hold the instruction.
    fn short_form_fault(&self) -> Option<&'static str> {
        let named_high = |operand: &Operand| operand.field.low != 0 && !operand.is_in(File::Vector);
        let beyond_halves = |operand: &Operand| {
            operand.is_in(File::Vector) && operand.span().is_some_and(|span| span.first.index >= 128)
        };
        let halves = self.typed_inputs().filter(|(input, _)| input.may_name_half()).map(|(_, operand)| operand);
        let mut halves = halves.chain(self.outputs.first().filter(|_| self.opcode.outputs[0] == Output::Vector(16)));
        if !self.opcode.has_short_form(self.gcn) {
            Some("the instruction has no e32 form on this chip")
        } else if self.data().nth(1).is_some_and(|second| !second.is_in(File::Vector)) {
            Some("the second source of an e32 form must be a VGPR")
        } else if !self.masks_are_vcc() {
            Some("the mask of an e32 form must be VCC")
        } else if self.clamp || self.inputs.iter().any(Operand::changes_sign) {
            Some("an e32 form takes no modifiers")
        } else if halves.any(|half| self.gcn.generation() >= 11 && beyond_halves(half) || named_high(half)) {
            Some("an e32 form reaches only the halves of v0 to v127")
        } else {
            None
        }
    }

    fn masks_are_vcc(&self) -> bool {
        self.mask_read().into_iter().chain(self.mask_written()).all(|mask| mask.span() == Some(self.gcn.vcc()))
    }

    fn check_encoding(&self) -> Result<(), Flaw> {
        let generation = self.gcn.generation();
        // `v_writelane_b32` gets a lane number in M0 by another way.
        let by_m0 =
            |position: usize| position == 1 && self.opcode.outputs == [Output::Lanes] && self.inputs[1].is_in(File::M0);
        let sources =
            self.typed_inputs().enumerate().filter(|&(position, (input, _))| input.is_written() && !by_m0(position));
        let (scalars, literals) = constant_bus_use(sources.map(|(_, (_, operand))| operand));
        require(literals <= 1, "an instruction holds one literal at most")?;
        // One literal takes two places on the bus if it is read both as 32 bits and as 64.
        let with_literal = self.typed_inputs().filter(|(_, operand)| operand.literal().is_some());
        let scalars =
            scalars + usize::from(!with_literal.map(|(input, _)| matches!(input, Input::Data(_, 64))).all_equal());
        // An implicit mask counts apart from `vcc_lo` as data.
        let mask = self.mask_read().filter(|_| self.gcn.lanes == 32 && self.encoding != Encoding::Long);
        let scalars = scalars + usize::from(mask.is_some_and(|mask| self.data().any(|it| it.span() == mask.span())));
        if self.opcode.inputs.get(1) == Some(&Input::Uniform) {
            require(self.inputs[1].literal().is_none(), "a lane number cannot be a literal")?;
        }
        match self.encoding {
            Encoding::Scalar => {
                let compared = matches!(self.opcode.inputs[..], [Input::Data(..), Input::Immediate { .. }]);
                require(!compared || !matches!(self.inputs[0].value, Value::Constant(_)), "expected a register")?;
                return confirmed(!compared || !self.inputs[0].is_in(File::Scc), "`src_scc` in a register field");
            }
            Encoding::Short if matches!(self.opcode.format, Format::Either(_)) => {}
            Encoding::Short => self.short_form_fault().map_or(Ok(()), Flaw::invalid)?,
            Encoding::Long | Encoding::Packed => {
                require(literals == 0 || generation >= 10, "before gfx10, an e64 form holds no literal")?;
            }
            Encoding::Sdwa => self.check_sdwa(literals)?,
        }
        match generation >= 10 && !self.opcode.is_wide_shift() {
            true => require(scalars <= 2, "the constant bus carries two SGPRs, masks or literals at most"),
            false => require(scalars <= 1, "the constant bus carries one SGPR, mask or literal at most"),
        }
    }

    fn check_sdwa(&self, literals: usize) -> Result<(), Flaw> {
        let (opcode, generation) = (self.opcode, self.gcn.generation());
        let wide = opcode.inputs.iter().any(|input| matches!(input, Input::Data(_, 64)));
        let exists = (8..=10).contains(&generation) && opcode.has_short_form(self.gcn) && !wide;
        require(exists, "the instruction has no SDWA form on this chip")?;
        let is_taken = |source: &Operand| source.literal().is_some_and(|word| word == 0xffff || source.sign_extend);
        confirmed(!self.data().any(is_taken), "this constant in an SDWA form")?;
        require(literals == 0, "an SDWA form holds no literal")?;
        let all_vgprs = self.data().all(|source| source.is_in(File::Vector));
        require(generation > 8 || all_vgprs, "on gfx8, SDWA sources must be VGPRs")?;
        let free_mask = generation > 8 && opcode.outputs[0] == Output::Mask;
        require(free_mask || self.masks_are_vcc(), "the mask of this SDWA form must be VCC")
    }

    fn check_confirmed(&self) -> Result<(), Flaw> {
        confirmed(!self.clamp || !matches!(self.opcode.clamp, Clamp::Unconfirmed), "`clamp` here")?;
        if let (Some(&Output::Vector(bits)), Encoding::Sdwa) = (self.opcode.outputs.first(), self.encoding) {
            confirmed(!self.clamp || self.outputs[0].field.bits >= bits, "`clamp` with a narrower `dst_sel`")?;
        }
        confirmed(!self.mask_read().is_some_and(|mask| mask.is_in(File::Scc)), "`src_scc` as a mask")?;
        // llc refuses both, and hardware was seen to pass only the low word of exec.
        let is_special = |mask: &Operand| mask.is_in(File::Exec) || mask.is_in(File::M0);
        confirmed(!self.mask_read().is_some_and(is_special), "exec or M0 as a carry-in or a select's mask")?;
        // Naming exec as the mask of `v_cmpx` asks for what happens anyway.
        if !self.opcode.outputs.contains(&Output::ExecMask) {
            let writes_exec = self.writes().any(|span| matches!(span.file(), File::Exec | File::M0));
            confirmed(
                !(self.opcode.is_vector() && writes_exec),
                "exec or M0 as the destination of a vector instruction",
            )?;
            let apart = self.writes().array_combinations().all(|[first, second]| !first.overlaps(second));
            confirmed(apart, "writing a register twice")?;
        }
        let reads = |count: usize, written: Option<Span>| {
            written.is_some_and(|written| {
                self.data().take(count).filter_map(Operand::span).any(|source| source.overlaps(written))
            })
        };
        if self.gcn.runs_in_two_passes() {
            let mask = self.typed_outputs().find(|(output, _)| matches!(output, Output::Mask | Output::ExecMask));
            let first_pass = mask.and_then(|(_, mask)| mask.span()).map(|mask| mask.first.into());
            confirmed(!reads(3, first_pass), "a wave64 mask result that overwrites a scalar source")?;
        }
        if self.gcn.has(Feature::MultiplyOverlapBug) && self.opcode.is_wide_multiply() {
            confirmed(!reads(2, self.outputs[0].span()), "a 64-bit product that overwrites its factor")?;
        }
        if self.opcode.is_dot_product() {
            let is_whole = |source: &Operand| (source.field, source.second_field) == (Field::WHOLE, Field::HIGH_HALF);
            confirmed(self.data().all(is_whole), "`op_sel` in a dot product")?;
            let is_constant = |source: &Operand| matches!(source.value, Value::Constant(it) if it.bits() != 0);
            confirmed(
                !self.name().ends_with("16") || !self.data().take(2).any(is_constant),
                "a constant as two halves here",
            )?;
        }
        if self.gcn.has(Feature::NamedHalves) && self.encoding == Encoding::Long {
            let is_named = |operand: &Operand| operand.is_in(File::Vector) && operand.field != Field::WHOLE;
            let picks_from_scalar = self.data().any(|source| !source.is_in(File::Vector) && source.field.low != 0);
            let names_halves = self.data().chain(&self.outputs).any(is_named);
            confirmed(!(picks_from_scalar && names_halves), "`op_sel` on a scalar beside named halves")?;
        }
        let picks_from_constant =
            |source: &Operand| matches!(source.value, Value::Constant(_)) && source.field.low != 0;
        let by_op_sel = self.encoding == Encoding::Long || self.opcode.format == Format::WordPicks;
        confirmed(!(by_op_sel && self.data().any(picks_from_constant)), "`op_sel` on a constant")
    }
}
