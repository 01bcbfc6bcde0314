//! The waits that the hardware needs between instructions, as llc places them. One description
//! both finds those that are missing and inserts them.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::ops::BitOr;

use super::chip::Feature;
use super::encoding::Encoding;
use super::operand::Operand;
use super::table::{Input, Output};
use super::{File, Flaw, Gcn, Instruction, Register, Span};

/// What is known about the code that ran before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A callable function or a fragment: a vector instruction may have read any SGPR.
    Called,
    /// The start of a shader or kernel.
    Launched,
}

/// The fields of `s_waitcnt_depctr` that must reach zero, as a mask of their bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Counters(u16);

impl Counters {
    pub const SCALAR_WRITES: Counters = Counters(0x0001);
    const VCC_WRITES: Counters = Counters(0x0002);
    const SGPR_WRITES: Counters = Counters(0x0e00);
    /// The vector unit's writes of VCC and of other SGPRs.
    pub const MASK_WRITES: Counters = Counters(Counters::VCC_WRITES.0 | Counters::SGPR_WRITES.0);
    pub const VGPR_WRITES: Counters = Counters(0xf000);
    pub const MEMORY_READS: Counters = Counters(0x001c);

    const NAMED: [(&str, Counters); 7] = [
        ("depctr_hold_cnt", Counters(0x0080)),
        ("depctr_sa_sdst", Counters::SCALAR_WRITES),
        ("depctr_va_vdst", Counters::VGPR_WRITES),
        ("depctr_va_sdst", Counters::SGPR_WRITES),
        ("depctr_va_ssrc", Counters(0x0100)),
        ("depctr_va_vcc", Counters::VCC_WRITES),
        ("depctr_vm_vsrc", Counters::MEMORY_READS),
    ];

    /// The operand for a list such as `depctr_sa_sdst(0) depctr_va_vcc(0)`.
    pub fn parse(text: &str) -> Result<u16, Flaw> {
        text.split([' ', '\t', '&', ',']).filter(|word| !word.is_empty()).try_fold(u16::MAX, |operand, word| {
            let field = || {
                let (name, count) = word.strip_suffix(')')?.split_once('(')?;
                let &(_, Counters(bits)) = Counters::NAMED.iter().find(|(known, _)| *known == name)?;
                let count = count.parse::<u16>().ok().filter(|&count| count <= bits >> bits.trailing_zeros())?;
                Some(operand & !bits | count << bits.trailing_zeros())
            };
            field().ok_or_else(|| Flaw::Invalid(format!("`{word}` is no counter")))
        })
    }

    /// The counters that this operand waits out.
    pub fn drained_by(operand: u16) -> Counters {
        Counters::NAMED.iter().map(|&(_, field)| field).filter(|field| operand & field.0 == 0).collect()
    }

    pub fn operand(self) -> u16 {
        !self.0
    }

    /// The instruction that waits these out, unless there are none.
    pub fn wait(self, gcn: Gcn) -> Option<Instruction> {
        (self != Counters::default()).then(|| wait(&format!("s_waitcnt_depctr {self}"), gcn))
    }

    pub fn without(self, other: Counters) -> Counters {
        Counters(self.0 & !other.0)
    }

    fn contains(self, other: Counters) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Counters {
    type Output = Counters;

    fn bitor(self, other: Counters) -> Counters {
        Counters(self.0 | other.0)
    }
}

impl FromIterator<Counters> for Counters {
    fn from_iter<I: IntoIterator<Item = Counters>>(all: I) -> Self {
        Counters(all.into_iter().fold(0, |union, counters| union | counters.0))
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let fields = Counters::NAMED.iter().filter(|&&(_, field)| self.contains(field));
        f.write_str(&itertools::join(fields.map(|(name, _)| format!("{name}(0)")), " "))
    }
}

/// No hazard that is measured in distance reaches further back than this many instructions.
const REACH: usize = 64;

/// What the instructions so far oblige the next one to wait for.
#[derive(Clone)]
pub(super) struct Hazards {
    gcn: Gcn,
    entry: Entry,
    /// The latest instructions, newest first.
    recent: VecDeque<Instruction>,
    /// Scalar registers that a vector instruction has read in a way that makes a later write slow.
    exposed: BTreeSet<Register>,
    /// Slow writes, each with the counter that waits for it.
    pending: BTreeSet<(Register, Counters)>,
    /// Whether a compiler is yet to pick the registers, so that any SGPR may turn out to be VCC.
    is_block: bool,
    /// Whether the scalar unit may still be reading exec.
    reads_exec: bool,
}

/// `body` with the waits that it needs as a fragment of unknown code.
pub fn insert_waits(body: Vec<Instruction>, gcn: Gcn) -> Vec<Instruction> {
    Hazards::new(gcn, Entry::Called).insert_waits(body)
}

impl Instruction {
    pub(super) fn wait_states(&self) -> u32 {
        self.immediate_of("s_nop").map_or(1, |count| u32::from(count) % self.gcn.longest_nop() + 1)
    }

    /// The counters that it waits out.
    pub(super) fn drained(&self) -> Counters {
        self.immediate_of("s_waitcnt_depctr").map(Counters::drained_by).unwrap_or_default()
    }

    pub(super) fn is_scalar_read_of_exec(&self) -> bool {
        !self.opcode.is_vector() && self.reads().any(|span| span.file() == File::Exec)
    }
}

impl Hazards {
    pub fn new(gcn: Gcn, entry: Entry) -> Self {
        let (recent, exposed, pending) = Default::default();
        Hazards { gcn, entry, recent, exposed, pending, is_block: false, reads_exec: false }
    }

    /// At the start of `body` as inline assembly, where any register may just have served as a mask.
    pub fn in_block(gcn: Gcn, body: &[Instruction]) -> Self {
        let exposed = scalars(body.iter().flat_map(Instruction::writes)).filter(|_| gcn.has_slow_masks()).collect();
        Hazards { exposed, is_block: true, ..Hazards::new(gcn, Entry::Called) }
    }

    /// Generation 11 in wave64: whether the next write to `mask` is slow.
    pub fn awaits_rewrite(&self, mask: Span) -> bool {
        self.gcn.has_slow_masks() && mask.registers().any(|register| self.exposed.contains(&register))
    }

    /// Generation 12: whether the recorded instructions have made writes to some SGPR slow.
    pub fn remembers_reads(&self) -> bool {
        self.gcn.generation() >= 12 && !self.exposed.is_empty()
    }

    /// `body` with its waits, the last of which leaves no write pending.
    pub fn insert_waits(mut self, body: Vec<Instruction>) -> Vec<Instruction> {
        let mut spaced = Vec::with_capacity(body.len());
        for instruction in body {
            // Generation 11 is known safe only with the wait straight after the write, where llc has it.
            let eager = self.gcn.generation() == 11 && instruction.immediate_of("s_waitcnt_depctr").is_none();
            for wait_for_all in [eager, false] {
                if let Some(wait) =
                    if wait_for_all { self.wait_before_leaving() } else { self.wait_before(&instruction) }
                {
                    self.record(&wait);
                    spaced.push(wait);
                }
            }
            self.record(&instruction);
            spaced.push(instruction);
        }
        spaced.extend(self.wait_before_leaving());
        spaced
    }

    /// The wait that is missing if `next` comes now.
    pub fn wait_before(&self, next: &Instruction) -> Option<Instruction> {
        match self.missing_states(next) {
            0 => {
                let counters = self.unfinished_reads(next).chain(self.partial_forwarding(next));
                counters.chain(self.exec_overwrite(next)).collect::<Counters>().wait(self.gcn)
            }
            states => Some(wait(&format!("s_nop {}", states - 1), self.gcn)),
        }
    }

    /// The wait that is missing if the next instruction needs one after a write of M0.
    pub fn wait_for_index(&self) -> Option<Instruction> {
        self.recent.front()?.writes().any(|span| span.file() == File::M0).then(|| wait("s_nop 0", self.gcn))
    }

    /// The wait that is missing if control passes to code that knows nothing of these writes.
    pub fn wait_before_leaving(&self) -> Option<Instruction> {
        self.pending.iter().map(|&(_, counter)| counter).collect::<Counters>().wait(self.gcn)
    }

    pub fn record(&mut self, instruction: &Instruction) {
        let drained = instruction.drained();
        self.pending.retain(|&(_, counter)| !drained.contains(counter));
        match self.gcn.generation() {
            10 if self.gcn.has(Feature::LateScalarReads) => self.record_exec_use(instruction),
            11 if self.gcn.lanes == 64 => self.record_mask_use(instruction),
            12.. => self.record_scalar_use(instruction),
            _ => {}
        }
        self.recent.truncate(REACH);
        self.recent.push_front(instruction.clone());
    }

    /// Records an instruction that no table has. From generation 12, one that touches memory waits for all writes.
    pub fn record_other(&mut self, touches_memory: bool) {
        if touches_memory && self.gcn.generation() >= 12 {
            self.pending.clear();
        }
        self.record(&wait("s_nop 0", self.gcn));
    }

    /// Adds what `other` is obliged to after the same last instructions, and says whether that was more.
    pub fn absorb(&mut self, other: &Hazards) -> bool {
        let before = (self.exposed.len(), self.pending.len(), self.reads_exec);
        self.exposed.extend(&other.exposed);
        self.pending.extend(&other.pending);
        self.reads_exec |= other.reads_exec;
        before != (self.exposed.len(), self.pending.len(), self.reads_exec)
    }

    /// Up to generation 9: how many wait states `next` lacks after a vector instruction's write.
    fn missing_states(&self, next: &Instruction) -> u32 {
        if self.gcn.generation() > 9 || !next.opcode.is_vector() {
            return 0;
        }
        let mut missing = 0;
        let mut elapsed = 0;
        for earlier in self.recent.iter().take(4) {
            if earlier.opcode.is_vector() {
                missing = missing.max(self.states_between(earlier, next).saturating_sub(elapsed));
            }
            elapsed += earlier.wait_states();
        }
        missing
    }

    fn states_between(&self, writer: &Instruction, reader: &Instruction) -> u32 {
        let wrote = |span: Span| writer.writes().any(|written| written.overlaps(span));
        let slow = self.gcn.has(Feature::SlowForwarding);
        let per_source = reader.typed_inputs().enumerate().filter(|(_, (_, source))| source.span().is_some_and(wrote));
        let per_source = per_source.map(|(position, (input, source))| match input {
            Input::Uniform if position == 1 => 4,
            _ if !slow => 0,
            Input::Lanes => 1,
            _ if source.is_in(File::Vector) => 0,
            _ => 2,
        });
        let across_lanes = reader.opcode.inputs.contains(&Input::Lanes) || reader.opcode.outputs == [Output::Lanes];
        let after_exec = if slow && across_lanes && wrote(self.gcn.exec()) { 4 } else { 0 };
        let partial = writer.outputs.first().filter(|result| match writer.encoding {
            Encoding::Sdwa => result.field.bits < 32,
            _ => result.field.low != 0,
        });
        let touches = |result: Span| reader.reads().chain(reader.writes()).any(|span| span.overlaps(result));
        let after_partial = u32::from(slow && partial.and_then(Operand::span).is_some_and(touches));
        // Only the same dot product may take the result at once, as its addend.
        let is_unlocked = self.gcn.has(Feature::MatrixInVgprs) && writer.opcode.is_dot_product();
        let meets_dot = match writer.opcode == reader.opcode {
            true => reader.inputs.iter().take(2).filter_map(Operand::span).any(wrote),
            false => writer.writes().any(touches),
        };
        let after_dot = if is_unlocked && meets_dot { 3 } else { 0 };
        per_source.fold(after_exec.max(after_partial).max(after_dot), u32::max)
    }

    /// The counters of the slow writes that `next` reads. The scalar unit waits for vector results by itself.
    fn unfinished_reads(&self, next: &Instruction) -> impl Iterator<Item = Counters> {
        let is_read = |register: Register| scalars(next.reads()).any(|read| self.tracked_as(read) == register);
        let writes = self.pending.iter().filter(move |&&(register, _)| is_read(register));
        writes
            .map(|&(_, counter)| counter)
            .filter(|&counter| next.opcode.is_vector() || counter == Counters::SCALAR_WRITES)
    }

    /// Generation 12 tracks VCC as one register.
    fn tracked_as(&self, register: Register) -> Register {
        if register.file == File::Vcc && self.gcn.generation() >= 12 { self.gcn.vcc().first } else { register }
    }

    /// Generation 11 in wave64: the first write to a register after its use as a mask is slow.
    fn record_mask_use(&mut self, instruction: &Instruction) {
        for register in scalars(instruction.writes()) {
            if self.exposed.remove(&register) {
                self.record_slow_write(instruction, register);
            }
        }
        self.exposed.extend(scalars(instruction.mask_read().and_then(Operand::span).into_iter()));
    }

    /// Generation 12: every write to a pair that a vector instruction has ever read is slow.
    fn record_scalar_use(&mut self, instruction: &Instruction) {
        let pair = |register: Register| Register { index: register.index & !1, ..register };
        for register in scalars(instruction.reads()) {
            if instruction.opcode.is_vector() {
                self.exposed.insert(pair(register));
            } else if !self.is_block && (self.entry == Entry::Called || self.exposed.contains(&pair(register))) {
                // To read this, the scalar unit has waited for all vector writes of its kind.
                let drained = if register.file == File::Vcc { Counters::VCC_WRITES } else { Counters::SGPR_WRITES };
                self.pending.retain(|&(_, counter)| counter != drained);
            }
        }
        for register in scalars(instruction.writes()) {
            if self.entry == Entry::Called || self.exposed.contains(&pair(register)) {
                self.pending.retain(|(earlier, _)| register.file != File::Vcc || earlier.file != File::Vcc);
                self.record_slow_write(instruction, register);
            }
        }
        // A run of `ds_nop`, one for each eight lanes, makes the hardware forget all reads.
        let run = std::iter::once(instruction).chain(&self.recent).take_while(|each| each.name() == "ds_nop");
        if run.count() as u32 >= self.gcn.lanes / 8 {
            self.exposed.clear();
        }
    }

    fn record_slow_write(&mut self, writer: &Instruction, register: Register) {
        self.pending.insert((self.tracked_as(register), counter_for(writer, register)));
        let is_one_word = writer.writes().any(|span| span == register.into());
        if self.is_block && is_one_word && writer.opcode.is_vector() {
            self.pending.insert((self.tracked_as(register), Counters::VCC_WRITES));
        }
    }

    /// The scalar unit's read of exec is over after a wait, or once a vector instruction has given a mask.
    fn record_exec_use(&mut self, instruction: &Instruction) {
        let gives_mask =
            instruction.opcode.outputs.iter().any(|output| matches!(output, Output::Mask | Output::ExecMask));
        self.reads_exec &= !gives_mask && !instruction.drained().contains(Counters::SCALAR_WRITES);
        self.reads_exec |= instruction.is_scalar_read_of_exec();
    }

    fn exec_overwrite(&self, next: &Instruction) -> Option<Counters> {
        let overwrites = next.opcode.is_vector() && next.writes().any(|span| span.file() == File::Exec);
        (self.reads_exec && overwrites).then_some(Counters::SCALAR_WRITES)
    }

    /// Generation 11 in wave64: `next` reads two fresh VGPRs, with a scalar write of exec between their writes.
    fn partial_forwarding(&self, next: &Instruction) -> Option<Counters> {
        if self.gcn.generation() != 11 || self.gcn.lanes != 64 {
            return None;
        }
        let mut sources: BTreeSet<Span> = next.reads().filter(|span| span.file() == File::Vector).collect();
        let drains = |wait: u16| Counters::drained_by(wait).contains(Counters::VGPR_WRITES);
        // Positions count vector instructions back from `next`.
        let (mut position, mut after_exec, mut exec_changed) = (0, None, false);
        for earlier in
            self.recent.iter().take_while(|earlier| !earlier.immediate_of("s_waitcnt_depctr").is_some_and(drains))
        {
            if !earlier.opcode.is_vector() {
                exec_changed |= after_exec.is_some() && earlier.writes().any(|span| span.file() == File::Exec);
                continue;
            }
            let unwritten = sources.len();
            sources.retain(|&source| !earlier.writes().any(|written| written.overlaps(source)));
            if sources.len() < unwritten {
                let newest = *after_exec.get_or_insert(position);
                if exec_changed {
                    return (newest <= 4 && position - newest <= 3).then_some(Counters::VGPR_WRITES);
                }
            }
            position += 1;
        }
        None
    }
}

fn wait(text: &str, gcn: Gcn) -> Instruction {
    Instruction::portable(text, gcn).expect("a chip has the waits that its hazards need")
}

/// The SGPRs and the halves of VCC among `spans`.
fn scalars(spans: impl Iterator<Item = Span>) -> impl Iterator<Item = Register> {
    spans.filter(|span| matches!(span.file(), File::Scalar | File::Vcc)).flat_map(Span::registers)
}

fn counter_for(writer: &Instruction, register: Register) -> Counters {
    match (writer.opcode.is_vector(), register.file) {
        (false, _) => Counters::SCALAR_WRITES,
        (true, File::Vcc) => Counters::VCC_WRITES,
        (true, _) => Counters::SGPR_WRITES,
    }
}
