//! What a block of inline assembly needs, to be right beside any code that llc puts around it.
//!
//! llc does not look inside a block. So the block begins by waiting out whatever may have run just
//! before it, and ends by leaving nothing that later code would have to wait for. Its instructions
//! may get any registers, so every register counts as the one that a neighbour uses.
//!
//! Three hazards are left to llc, which takes every block to have them: overwriting the data of a
//! wide store, a DPP read of a result, and the one wait state before a vector instruction uses a
//! result on chips with slow forwarding.

use super::chip::Feature;
use super::hazard::{Counters, Hazards};
use super::operand::Operand;
use super::table::Input;
use super::{File, Gcn, Instruction, Register, Span};
use crate::target::Surroundings;

/// The SGPRs that llc reserves in no function. Below them is the scratch descriptor; above them are
/// the return address, the stack, frame and base pointers, and more under a register limit.
const FREE_SGPRS: std::ops::Range<u16> = 4..30;

/// Where a block meets the code around it.
pub struct Edges<'a> {
    pub gcn: Gcn,
    pub surroundings: Surroundings,
    pub inputs: &'a [Span],
    pub outputs: &'a [Span],
}

impl Gcn {
    /// Whether a block may name `register` outright, in whatever function it ends up.
    pub fn is_free_in_blocks(self, register: Register) -> bool {
        match register.file {
            File::Scalar => FREE_SGPRS.contains(&register.index),
            // llc may keep the last VGPR for itself.
            File::Vector => register.index + 1 < self.vgprs_in_largest_group(),
            File::Vcc | File::Scc => true,
            File::Exec | File::M0 => false,
        }
    }
}

impl Edges<'_> {
    /// `body` with all that it lacks, or why nothing can make it safe. A safe body comes back as it is.
    pub fn secure(&self, body: &[Instruction]) -> Result<Vec<Instruction>, String> {
        if let Some(instruction) = body.iter().find(|instruction| instruction.minds_register_numbers()) {
            return Err(format!("{} is not safe in every register", instruction.name()));
        }
        let body = [body, &self.mask_rewrites(body)?].concat();
        let body = Hazards::in_block(self.gcn, &body).insert_waits(body);
        let body = [self.opening(&body), body].concat();
        let closing = self.closing(&body);
        Ok([body, closing].concat())
    }

    /// Generation 11 in wave64: the first write after a use as a mask needs a wait, which llc would
    /// not know of. So the block makes that write itself.
    fn mask_rewrites(&self, body: &[Instruction]) -> Result<Vec<Instruction>, String> {
        let (mut hazards, mut rewrites) = (Hazards::in_block(self.gcn, body), Vec::new());
        body.iter().for_each(|instruction| hazards.record(instruction));
        for mask in body.iter().filter_map(|instruction| instruction.mask_read()?.span()) {
            if !hazards.awaits_rewrite(mask) {
                continue;
            }
            if overlaps(self.inputs, mask) && !overlaps(self.outputs, mask) {
                return Err("an input cannot serve as a mask in wave64".into());
            }
            let rewrite = self.instruction(&format!("s_mov_b64 {mask}, {mask}"));
            hazards.record(&rewrite);
            rewrites.push(rewrite);
        }
        Ok(rewrites)
    }

    fn opening(&self, body: &[Instruction]) -> Vec<Instruction> {
        let mut waits = self.waits(body.iter(), Self::states_before, Self::counters_before);
        // A scalar load may still be reading an SGPR, until the scalar unit has run something else.
        let is_vector_write = |each: &Instruction| each.opcode.is_vector() && each.writes().any(is_sgpr);
        let first = body.iter().find(|each| is_vector_write(each) || each.cost_class() == "salu");
        if self.gcn.has(Feature::LateScalarReads) && first.is_some_and(is_vector_write) {
            waits.push(self.instruction("s_mov_b32 null, 0"));
        }
        waits
    }

    fn closing(&self, body: &[Instruction]) -> Vec<Instruction> {
        let mut waits = self.waits(body.iter().rev(), Self::states_after, Self::counters_after);
        // Generation 12 is slow to write an SGPR that a vector instruction has read, until it is made to forget.
        let mut hazards = Hazards::in_block(self.gcn, body);
        body.iter().for_each(|instruction| hazards.record(instruction));
        waits.iter().for_each(|wait| hazards.record(wait));
        while hazards.remembers_reads() {
            let nop = self.instruction("ds_nop");
            hazards.record(&nop);
            waits.push(nop);
        }
        waits
    }

    /// The waits that are missing at one edge, given the instructions from that edge inward. `counters`
    /// is told how many vector instructions lie between the edge and the instruction.
    fn waits<'i>(
        &self,
        inward: impl Iterator<Item = &'i Instruction>,
        states: fn(&Self, &Instruction) -> u32,
        counters: fn(&Self, &Instruction, usize) -> Counters,
    ) -> Vec<Instruction> {
        let (mut elapsed, mut vectors, mut drained) = (0, 0, Counters::default());
        let (mut missing_states, mut missing_counters) = (0, Counters::default());
        for instruction in inward {
            missing_states = missing_states.max(states(self, instruction).saturating_sub(elapsed));
            missing_counters = missing_counters | counters(self, instruction, vectors).without(drained);
            elapsed += instruction.wait_states();
            vectors += usize::from(instruction.opcode.is_vector());
            drained = drained | instruction.drained();
        }
        let longest = self.gcn.longest_nop();
        let nops = (0..missing_states).step_by(longest as usize).map(|done| (missing_states - done).min(longest));
        let nops = nops.map(|states| self.instruction(&format!("s_nop {}", states - 1)));
        nops.chain(missing_counters.wait(self.gcn)).collect()
    }

    /// Up to generation 9: the wait states between the worst earlier instruction and this one.
    fn states_before(&self, instruction: &Instruction) -> u32 {
        if self.gcn.generation() > 9 || !instruction.opcode.is_vector() {
            return 0;
        }
        let (slow, unlocked) = (self.gcn.has(Feature::SlowForwarding), self.gcn.has(Feature::MatrixInVgprs));
        let reads_vgpr = instruction.reads().any(is_vgpr);
        let uses_vgpr = reads_vgpr || instruction.writes().any(is_vgpr);
        let picks_lane =
            |(input, source): (Input, &Operand)| input == Input::Uniform && source.span().is_some_and(is_sgpr);
        let longest_matrix = if self.gcn.has(Feature::LongMatrix) { 20 } else { 19 };
        most([
            (instruction.typed_inputs().nth(1).is_some_and(picks_lane), 4),
            (slow && instruction.reads().any(is_sgpr), 2),
            (slow && instruction.opcode.inputs.contains(&Input::Lanes), 1),
            (slow && reads_vgpr && self.may_meet(Surroundings::TRANSCENDENTAL), 1),
            (unlocked && uses_vgpr && self.may_meet(Surroundings::DOT), 3),
            (unlocked && uses_vgpr && self.may_meet(Surroundings::MATRIX), longest_matrix),
        ])
    }

    /// Up to generation 9: the wait states between this instruction and the worst later one.
    fn states_after(&self, instruction: &Instruction) -> u32 {
        if self.gcn.generation() > 9 || !instruction.opcode.is_vector() {
            return 0;
        }
        // The slowest readers of an SGPR are memory instructions, or else `v_readlane` and `v_div_fmas`.
        let sgpr = if self.gcn.generation() >= 8 { 5 } else { 4 };
        let states = |span: Span| {
            let states = most([
                (is_sgpr(span), sgpr),
                // A write must wait as long as a read.
                (
                    self.gcn.has(Feature::MatrixInVgprs) && instruction.opcode.is_dot_product(),
                    3 + u32::from(!overlaps(self.outputs, span)),
                ),
                (is_vgpr(span) && self.gcn.has(Feature::SlowAccumulatorMoves), 1),
                (is_vgpr(span) && self.gcn.has(Feature::MatrixInVgprs) && self.may_meet(Surroundings::MATRIX), 2),
                (is_vgpr(span) && self.gcn.has(Feature::LaneSwaps) && self.may_meet(Surroundings::PERMUTATION), 2),
            ]);
            // A clobber is written again before it is read, which takes one state.
            states.saturating_sub(u32::from(!overlaps(self.outputs, span)))
        };
        instruction.writes().map(states).max().unwrap_or(0)
    }

    /// From generation 10: the counters that earlier instructions may have left running for this one.
    fn counters_before(&self, instruction: &Instruction, vectors: usize) -> Counters {
        let (generation, is_vector) = (self.gcn.generation(), instruction.opcode.is_vector());
        let vgprs = instruction.reads().filter(|&span| is_vgpr(span)).count();
        // llc delays its own waits until it sees a read.
        let may_be_pending = |span: Span| match generation {
            12.. => span.file() == File::Scalar,
            _ => self.gcn.has_slow_masks() && is_sgpr(span),
        };
        let reads_pending = instruction.reads().any(may_be_pending);
        let is_early_write = !is_vector && vectors == 0 && instruction.writes().any(is_sgpr);
        let after_transcendental =
            self.gcn.has(Feature::SlowTranscendentals) && self.may_meet(Surroundings::TRANSCENDENTAL);
        union([
            (self.gcn.has(Feature::LateScalarReads) && is_early_write, Counters::MEMORY_READS),
            (after_transcendental && vgprs > 0 && vectors <= 5, Counters::VGPR_WRITES),
            // Exec may have changed between the writes of two sources.
            (self.gcn.has_slow_masks() && vgprs > 1 && vectors <= 8, Counters::VGPR_WRITES),
            (reads_pending, Counters::SCALAR_WRITES),
            (reads_pending && (is_vector || generation == 11), Counters::MASK_WRITES),
        ])
    }

    /// From generation 10: the counters that this instruction leaves running for later ones.
    fn counters_after(&self, instruction: &Instruction, vectors: usize) -> Counters {
        let writes_vgpr = instruction.writes().any(is_vgpr);
        let uses_vgpr = writes_vgpr || instruction.reads().any(is_vgpr);
        let before_parameter_load = self.gcn.generation() >= 11 && self.may_meet(Surroundings::INTERPOLATION);
        union([
            (self.gcn.has(Feature::LateScalarReads) && instruction.is_scalar_read_of_exec(), Counters::SCALAR_WRITES),
            (self.gcn.has_slow_masks() && writes_vgpr && vectors <= 8, Counters::VGPR_WRITES),
            (before_parameter_load && uses_vgpr, Counters::VGPR_WRITES),
        ])
    }

    fn may_meet(&self, kind: Surroundings) -> bool {
        self.surroundings.contains(kind)
    }

    fn instruction(&self, text: &str) -> Instruction {
        Instruction::assemble(text, self.gcn).expect("a chip has the waits that its hazards need")
    }
}

fn is_vgpr(span: Span) -> bool {
    span.file() == File::Vector
}

fn is_sgpr(span: Span) -> bool {
    matches!(span.file(), File::Scalar | File::Vcc)
}

fn overlaps(spans: &[Span], span: Span) -> bool {
    spans.iter().any(|other| other.overlaps(span))
}

/// The largest of the counts whose condition holds.
fn most<const N: usize>(rows: [(bool, u32); N]) -> u32 {
    rows.into_iter().filter_map(|(applies, states)| applies.then_some(states)).max().unwrap_or(0)
}

fn union<const N: usize>(rows: [(bool, Counters); N]) -> Counters {
    rows.into_iter().filter_map(|(applies, counters)| applies.then_some(counters)).collect()
}
