//! Runs instructions on a whole wave whose registers are terms.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::encoding::Encoding;
use super::hazard::Hazards;
use super::indexed::{Indexed, M0, MAX_INDEXED, Side};
use super::lanes::{LaneView, is_logic, rejoin};
use super::operand::{Field, Operand, Unused, Value};
use super::table::{Clamp, Format, Input, Kind, Output};
use super::{Action, Entry, Exit, File, Flaw, Function, Gcn, Instruction, Register, Span, Statement};
use crate::error::LineError;
use crate::target::{Denormals, FloatModes, Obstacle};
use crate::term::{Bounds, Role, Spread, Step, Term, Terms};

/// What holds when the code starts.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub entry: Entry,
    /// Whether the claim assumes that exec is not zero.
    pub some_lane_active: bool,
    pub float_modes: FloatModes,
}

pub struct Wave {
    gcn: Gcn,
    start: Start,
    /// The registers that may have changed, as all lanes hold them.
    registers: BTreeMap<Register, Term>,
    /// The lanes that exec has on now. A vector instruction's result counts only there.
    active: LaneView,
    /// While the indexing mode is on, the side that it applies to and the index.
    index_mode: Option<(Side, Term)>,
    /// The registers that instructions wrote.
    pub written: BTreeSet<Register>,
    pub trace: Vec<Step>,
    pub exit: Exit,
}

impl Wave {
    fn new(terms: &mut Terms, gcn: Gcn, start: Start) -> Wave {
        assert_eq!(terms.lanes(), gcn.lanes, "the terms are about another wave size");
        let exec = terms.exec();
        let active = terms.lane_bit(exec);
        let (active, registers, written) = (LaneView::new(terms, active), BTreeMap::new(), BTreeSet::new());
        Wave { gcn, start, registers, active, index_mode: None, written, trace: Vec::new(), exit: Exit::RunsOn }
    }

    /// What instructions that were picked out of a program compute. Their waits are not checked.
    pub fn after<'a>(terms: &mut Terms, gcn: Gcn, issues: impl Iterator<Item = &'a [Instruction]>) -> Wave {
        let start = Start { entry: Entry::Called, some_lane_active: true, float_modes: FloatModes::default() };
        let mut wave = Wave::new(terms, gcn, start);
        issues.for_each(|instructions| drop(wave.execute(terms, instructions)));
        wave
    }

    /// A wave with these registers, for the results of one instruction. It knows nothing of which lanes are on.
    pub(super) fn holding(
        terms: &mut Terms,
        gcn: Gcn,
        float_modes: FloatModes,
        registers: BTreeMap<Register, Term>,
    ) -> Wave {
        let (start, always) =
            (Start { entry: Entry::Called, some_lane_active: false, float_modes }, terms.boolean(true));
        Wave { registers, active: LaneView::new(terms, always), ..Wave::new(terms, gcn, start) }
    }

    /// The wave after `statements`, or after the first of them that leaves the function.
    pub fn run(terms: &mut Terms, gcn: Gcn, statements: &[Statement], start: Start) -> Result<Wave, Obstacle> {
        Wave::run_with(terms, gcn, statements, start, false)
    }

    /// The same for a whole function. Its registers are fixed, so it may also pick one by an index.
    pub fn run_function(terms: &mut Terms, function: &Function, start: Start) -> Result<Wave, Obstacle> {
        Wave::run_with(terms, function.gcn, &function.statements, start, true)
    }

    fn run_with(
        terms: &mut Terms,
        gcn: Gcn,
        statements: &[Statement],
        start: Start,
        may_index: bool,
    ) -> Result<Wave, Obstacle> {
        let mut wave = Wave::new(terms, gcn, start);
        let (mut hazards, last_vgpr) = (Hazards::new(gcn, start.entry), last_vgpr(statements));
        for Statement { line, text, action } in statements {
            let require_no = |wait: Option<Instruction>| match wait {
                Some(wait) => Err(Flaw::Invalid(format!("{} needs `{wait}` before this", gcn.name())).at(*line, text)),
                None => Ok(()),
            };
            let mode = wave.index_mode.map(|(side, _)| side);
            let is_special = mode.is_some() || may_index && matches!(action, Action::Blocked(_));
            if let Some(indexed) = is_special.then(|| Indexed::parse(text, gcn, mode)).flatten() {
                require_no(hazards.wait_for_index().filter(|_| indexed.waits_for_index(gcn)))?;
                hazards.record_other(false);
                let writes = wave.execute_indexed(terms, indexed).map_err(|flaw| flaw.at(*line, text))?;
                wave.trace.push(Step { line: *line, text: text.clone(), writes });
                continue;
            }
            match action {
                _ if mode.is_some() => break,
                Action::Label => {}
                Action::Blocked(obstacle) => return Err(obstacle.clone()),
                Action::Leave(exit) => {
                    require_no(hazards.wait_before_leaving().filter(|_| *exit != Exit::EndsProgram))?;
                    wave.exit = *exit;
                    break;
                }
                Action::Execute(instructions) => {
                    if instructions.iter().filter_map(Instruction::fragile_shift_count).any(|count| count == last_vgpr)
                    {
                        let cause = format!("{} may misread a shift's count in the wave's last VGPR", gcn.name());
                        return Err(Flaw::Unmodelled(cause).at(*line, text));
                    }
                    instructions.iter().try_for_each(|instruction| require_no(hazards.wait_before(instruction)))?;
                    instructions.iter().for_each(|instruction| hazards.record(instruction));
                    let writes = wave.execute(terms, instructions);
                    if !writes.is_empty() {
                        wave.trace.push(Step { line: *line, text: text.clone(), writes });
                    }
                }
            }
        }
        match statements.last().filter(|_| wave.index_mode.is_some()) {
            Some(last) => {
                let cause = "only `v_mov_b32` is modelled before `s_set_gpr_idx_off`";
                Err(Obstacle::Unmodelled(LineError::new(wave.trace.last().map_or(last.line, |it| it.line), cause)))
            }
            None => Ok(wave),
        }
    }

    fn execute_indexed(&mut self, terms: &mut Terms, indexed: Indexed) -> Result<Vec<(String, Term)>, Flaw> {
        let unconfirmed =
            |terms: &mut Terms, fact, spread| terms.fresh("unconfirmed", 32, spread, Role::Unconfirmed(fact));
        let (to, from, side) = match indexed {
            Indexed::Move { to, from, side, .. } => (to, from, side),
            Indexed::ModeOn { index, side } => {
                let whole = self.word(terms, index);
                let byte = terms.extract(whole, 0, 8);
                self.index_mode = Some((side, terms.zext(byte, 32)));
                let mode_bits = unconfirmed(terms, "M0 after `s_set_gpr_idx_on`", Spread::Uniform);
                self.write(terms, Output::Scalar(32), M0.into(), mode_bits);
                return Ok(Vec::new());
            }
            Indexed::ModeOff => {
                self.index_mode = None;
                return Ok(Vec::new());
            }
        };
        let index = self.index_mode.map_or_else(|| self.word(terms, M0), |(_, index)| index);
        let (output, spread) = if to.file == File::Vector {
            (Output::Vector(32), Spread::PerLane)
        } else {
            (Output::Scalar(32), Spread::Uniform)
        };
        let most = u16::try_from(Bounds::default().of(terms, index).max).unwrap_or(u16::MAX);
        let first = if side == Side::Source { from } else { to };
        let reach = Span { first, words: most.min(MAX_INDEXED - 1) + 1 };
        if side == Side::Destination && (most >= MAX_INDEXED || !reach.exists_on(self.gcn)) {
            return Flaw::unmodelled("a write at an index that may be out of range is not modelled");
        }
        let gcn = self.gcn;
        let mut picked = unconfirmed(terms, "what is read at a large index", spread);
        for register in reach.registers().filter(|&register| Span::from(register).exists_on(gcn)) {
            let distance = terms.constant((register.index - first.index).into(), 32);
            let (is_picked, own) = (terms.eq(index, distance), self.moved_word(terms, register));
            if side == Side::Source {
                picked = terms.ite(is_picked, own, picked);
            } else {
                // The source may be among the registers, but one that is written with itself stays as it was.
                let new = self.moved_word(terms, from);
                let value = terms.ite(is_picked, new, own);
                self.write(terms, output, register.into(), value);
            }
        }
        if side == Side::Source {
            self.write(terms, output, to.into(), picked);
        }
        Ok(vec![(to.to_string(), self.word(terms, to))])
    }

    /// An SGPR is moved whichever lanes are on.
    fn moved_word(&mut self, terms: &mut Terms, register: Register) -> Term {
        if register.file == File::Vector { self.active_word(terms, register) } else { self.word(terms, register) }
    }

    /// The variable, or the part of one, that `register` holds on entry.
    pub fn on_entry(terms: &mut Terms, register: Register) -> Term {
        let half = 32 * u32::from(register.index);
        let whole = match register.file {
            File::Vector => return terms.input(&register.to_string(), 32, Spread::PerLane),
            File::Scc => return terms.input("scc", 1, Spread::Uniform),
            File::Exec if half < terms.lanes() => terms.exec(),
            File::Vcc if terms.lanes() == 64 => terms.input("vcc", 64, Spread::Uniform),
            _ => return terms.input(&register.to_string(), 32, Spread::Uniform),
        };
        terms.extract(whole, half, 32)
    }

    /// What `span` holds now, in every lane.
    pub fn read(&self, terms: &mut Terms, span: Span) -> Term {
        let words = span.registers().map(|register| self.word(terms, register)).collect_vec();
        terms.join(&words)
    }

    /// The same for a lane mask, in a form whose lane bits simplify.
    pub fn read_mask(&self, terms: &mut Terms, span: Span) -> Term {
        match span.registers().map(|register| self.word(terms, register)).collect_vec()[..] {
            [low, high] => rejoin(terms, high, low),
            _ => self.read(terms, span),
        }
    }

    fn word(&self, terms: &mut Terms, register: Register) -> Term {
        self.registers.get(&register).copied().unwrap_or_else(|| Wave::on_entry(terms, register))
    }

    /// Runs instructions that issue together, and returns what they wrote.
    fn execute(&mut self, terms: &mut Terms, instructions: &[Instruction]) -> Vec<(String, Term)> {
        let results = instructions.iter().map(|instruction| self.results(terms, instruction)).collect_vec();
        let mut writes = Vec::new();
        for (instruction, results) in instructions.iter().zip(results) {
            for ((output, operand), result) in instruction.typed_outputs().zip(results) {
                if let Some(span) = operand.span() {
                    self.write(terms, output, span, result);
                    writes.push((span.to_string(), self.read(terms, span)));
                }
            }
        }
        if instructions.iter().flat_map(Instruction::writes).any(|span| span.file() == File::Exec) {
            let exec = self.read_mask(terms, self.gcn.exec());
            let active = terms.lane_bit(exec);
            self.active = LaneView::new(terms, active);
        }
        writes
    }

    /// The value of each output, with part-word results made up to whole words.
    pub(super) fn results(&mut self, terms: &mut Terms, instruction: &Instruction) -> Vec<Term> {
        let opcode = instruction.opcode;
        let meaning = match &opcode.clamp {
            Clamp::Means(clamped) if instruction.clamp => clamped,
            _ => &opcode.meaning,
        };
        self.results_by(terms, instruction, &mut |terms, inputs| meaning(terms, inputs))
    }

    /// The same, where `meaning` maps the inputs' values to the outputs', for each half of a packed instruction in turn.
    pub(super) fn results_by(
        &mut self,
        terms: &mut Terms,
        instruction: &Instruction,
        meaning: &mut dyn FnMut(&mut Terms, &[Term]) -> Vec<Term>,
    ) -> Vec<Term> {
        let opcode = instruction.opcode;
        let mut apply = |terms: &mut Terms, field: fn(&Operand) -> Field| {
            let inputs = instruction.typed_inputs();
            let inputs = inputs.map(|(input, operand)| self.input(terms, instruction, input, operand, field(operand)));
            let inputs = inputs.collect_vec();
            meaning(terms, &inputs)
        };
        let mut results = apply(terms, |operand| operand.field);
        if opcode.format == Format::Packed {
            let high = apply(terms, |operand| operand.second_field);
            results[0] = terms.concat(high[0], results[0]);
        } else if let Some(Output::Vector(16 | 32)) = opcode.outputs.first() {
            results[0] = self.fill_word(terms, instruction, results[0]);
        }
        results
    }

    fn input(
        &mut self,
        terms: &mut Terms,
        instruction: &Instruction,
        input: Input,
        operand: &Operand,
        field: Field,
    ) -> Term {
        let opcode = instruction.opcode;
        match (input, operand.span()) {
            (Input::Data(_, width), _) => {
                let whole = self.in_active_lanes(terms, operand, width.max(32));
                let part = if field == Field::WHOLE { whole } else { terms.extract(whole, field.low, field.bits) };
                let value = if operand.sign_extend { terms.sext(part, width) } else { terms.zext(part, width) };
                let value = change_sign(terms, operand, value);
                // A class test sees the raw bits in any mode; it is what has one float source.
                if opcode.inputs == [Input::Data(Kind::Float, width); 2] && opcode.arithmetic().is_none() {
                    self.as_compared(terms, value)
                } else {
                    value
                }
            }
            (Input::Mask, Some(span)) => {
                let mask = self.read_mask(terms, span);
                let bit = terms.lane_bit(mask);
                self.active.boolean(terms, bit)
            }
            (Input::Mask, None) => terms.boolean(false),
            (Input::Lanes, _) if opcode.inputs.contains(&Input::Exec(None)) && self.has_active_lane(terms) => {
                self.in_active_lanes(terms, operand, 32)
            }
            (Input::Exec(_), Some(span)) => self.read_mask(terms, span),
            (Input::Lanes | Input::Scc | Input::Old(_), Some(span)) => self.read(terms, span),
            (Input::Old(position), None) => {
                terms.constant(0, if opcode.outputs[position] == Output::Scalar(64) { 64 } else { 32 })
            }
            _ => self.in_active_lanes(terms, operand, 32),
        }
    }

    fn has_active_lane(&self, terms: &mut Terms) -> bool {
        self.start.some_lane_active && self.read(terms, self.gcn.exec()) == terms.exec()
    }

    fn in_active_lanes(&mut self, terms: &mut Terms, operand: &Operand, width: u32) -> Term {
        let value = match operand.value {
            Value::Null => return terms.constant(0, width),
            Value::Constant(constant) => return terms.constant(constant.bits(), width),
            Value::Registers(span) if span.file() == File::Vector => {
                let words = span.registers().map(|register| self.active_word(terms, register)).collect_vec();
                terms.join(&words)
            }
            Value::Registers(span) => self.read(terms, span),
        };
        terms.zext(value, width)
    }

    fn active_word(&mut self, terms: &mut Terms, register: Register) -> Term {
        let word = self.word(terms, register);
        self.active.word(terms, word)
    }

    fn as_compared(&self, terms: &mut Terms, value: Term) -> Term {
        let (width, FloatModes { single, other }) = (terms.width(value), self.start.float_modes);
        let (mode, name) = (if width == 32 { single } else { other }, Denormals::switch(width));
        let flushes = match mode {
            Denormals::Kept => return value,
            Denormals::Flushed => terms.boolean(true),
            Denormals::Dynamic => terms.input(name, 1, Spread::Uniform),
        };
        let flushed = terms.flush_denormal(value);
        terms.ite(flushes, flushed, value)
    }

    /// The destination's whole word, given a result that may fill only a field of it.
    fn fill_word(&mut self, terms: &mut Terms, instruction: &Instruction, result: Term) -> Term {
        let (destination, sdwa) = (&instruction.outputs[0], instruction.encoding == Encoding::Sdwa);
        let Field { low, bits } = destination.field;
        let bits = if sdwa { bits } else { terms.width(result) };
        let value = terms.zext(result, bits);
        if bits == 32 {
            return value;
        }
        let old = self.in_active_lanes(terms, destination, 32);
        let unused = match self.gcn.generation() {
            _ if sdwa => instruction.unused,
            ..=9 if instruction.opcode.clears_high_half => Unused::Zero,
            _ => Unused::Kept,
        };
        let around = match unused {
            Unused::Kept if sdwa || self.gcn.generation() >= 10 => old,
            Unused::Kept => {
                let fact =
                    Role::Unconfirmed("the other half of a register after a gfx9 16-bit instruction with op_sel");
                terms.fresh("unconfirmed", 32, Spread::PerLane, fact)
            }
            Unused::Zero | Unused::Sign => terms.constant(0, 32),
        };
        let upper = match unused {
            _ if low + bits == 32 => value,
            Unused::Sign => terms.sext(value, 32 - low),
            Unused::Zero | Unused::Kept => {
                let above = terms.extract(around, low + bits, 32 - low - bits);
                terms.concat(above, value)
            }
        };
        if low == 0 {
            return upper;
        }
        let below = terms.extract(around, 0, low);
        terms.concat(upper, below)
    }

    fn write(&mut self, terms: &mut Terms, output: Output, span: Span, mut value: Term) {
        let is_mask = matches!(output, Output::Mask | Output::ExecMask);
        if is_mask {
            // The mask is replaced whole: an inactive lane reads 0 afterwards, not its old bit.
            let voting = terms.and(value, self.active.condition);
            value = terms.ballot(voting);
        } else if terms.is_uniform(value) && terms.width(value) == self.gcn.lanes && is_logic(&terms.node(value).op) {
            // Doing this step by step keeps `lane_bit` from recursing down a long chain later.
            terms.lane_bit(value);
        }
        if is_mask && self.gcn.lanes == 32 && span == self.gcn.vcc() {
            let fact = Role::Unconfirmed("whether a wave32 mask result leaves vcc_hi alone");
            let high = terms.fresh("vcc_hi", 32, Spread::Uniform, fact);
            self.registers.insert(Register { file: File::Vcc, index: 1 }, high);
        }
        for (position, register) in (0..).zip(span.registers()) {
            let mut word = if span.words == 1 { value } else { terms.extract(value, 32 * position, 32) };
            if let Output::Vector(_) = output {
                let old = self.word(terms, register);
                word = terms.ite(self.active.condition, word, old);
            }
            self.registers.insert(register, word);
            self.written.insert(register);
        }
    }
}

/// The highest VGPR that the code uses, which the wave must therefore have.
fn last_vgpr(statements: &[Statement]) -> u16 {
    let instructions = statements.iter().flat_map(|statement| match &statement.action {
        Action::Execute(instructions) => &instructions[..],
        _ => &[],
    });
    let used = instructions.flat_map(|instruction| instruction.reads().chain(instruction.writes()));
    used.filter(|span| span.file() == File::Vector).map(|span| span.first.index + span.words - 1).max().unwrap_or(0)
}

fn change_sign(terms: &mut Terms, operand: &Operand, value: Term) -> Term {
    if !operand.changes_sign() {
        return value;
    }
    let sign = if operand.absolute { terms.boolean(false) } else { terms.sign(value) };
    let sign = if operand.negate { terms.not(sign) } else { sign };
    let magnitude = terms.extract(value, 0, terms.width(value) - 1);
    terms.concat(sign, magnitude)
}
