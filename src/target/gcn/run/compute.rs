//! Runs the instructions of the tables on a world's slots. Proofs trust this.
//!
//! An instruction reads its operands in the lanes that it runs for, and takes its meaning from its table entry. VGPRs
//! are written in the active lanes, and other registers wherever the block is reached. A mask result has 0 for each
//! inactive lane.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Runner, slot};
use crate::kernel::Scalar;
use crate::machine::{Followed, World, float};
use crate::target::gcn::lanes::is_logic;
use crate::target::gcn::operand::{Operand, Value};
use crate::target::gcn::table::{Arithmetic, Input, Output};
use crate::target::gcn::{File, Instruction, Span, Wave};
use crate::term::{Node, Op, Term, Terms};

impl Runner<'_> {
    /// The instructions of a pair both read before either writes.
    pub(super) fn compute(&mut self, instructions: &[Instruction], world: &mut dyn World) -> Followed<()> {
        let last_vgpr = self.used.iter().filter(|register| register.file == File::Vector).map(|it| it.index).max();
        if instructions.iter().any(|each| each.fragile_shift_count().is_some_and(|count| Some(count) == last_vgpr)) {
            return Err(format!("{} may misread a shift's count in the wave's last VGPR", self.gcn.name()));
        }
        let crosses = |each: &Instruction| {
            each.opcode.inputs.contains(&Input::Lanes) || each.opcode.outputs.contains(&Output::Lanes)
        };
        if let Some(instruction) = instructions.iter().find(|each| crosses(each)) {
            return self.across_lanes(instruction, world);
        }
        let results: Vec<Vec<Term>> = instructions.iter().map(|each| self.results(each, world)).try_collect()?;
        let active = instructions[0].opcode.is_vector().then(|| self.active(world));
        for (instruction, results) in instructions.iter().zip(results) {
            for ((output, operand), mut value) in instruction.typed_outputs().zip(results) {
                let Some(span) = operand.span() else { continue };
                if let (Output::Mask | Output::ExecMask, Some(active)) = (output, active) {
                    // The mask is replaced whole: an inactive lane reads 0 afterwards, not its old bit.
                    let voting = world.terms().and(value, active);
                    value = world.terms().ballot(voting);
                    if self.gcn.lanes == 32 && span == self.gcn.vcc() {
                        self.spoil(Span::new(File::Vcc, 1, 1), world);
                    }
                } else if output == Output::Scc {
                    value = self.as_test_of_lanes(value, world);
                } else if span.file() != File::Vector
                    && world.terms().width(value) == self.gcn.lanes
                    && is_logic(&world.terms().node(value).op)
                {
                    // Doing this step by step keeps `lane_bit` from recursing down a long chain later.
                    world.terms().lane_bit(value);
                }
                self.write(span, value, world);
            }
        }
        Ok(())
    }

    fn results(&mut self, instruction: &Instruction, world: &mut dyn World) -> Followed<Vec<Term>> {
        if instruction.outputs.is_empty() {
            return Ok(Vec::new());
        }
        let when = if instruction.opcode.is_vector() { self.active(world) } else { self.reach() };
        let mut registers = BTreeMap::new();
        let mut hold = |span: Span, value: Term, terms: &mut Terms| {
            for (position, register) in (0..).zip(span.registers()) {
                registers
                    .insert(register, if span.words == 1 { value } else { terms.extract(value, 32 * position, 32) });
            }
        };
        // A result that fills part of a VGPR keeps the rest.
        for span in instruction.reads().chain(instruction.writes().filter(|span| span.file() == File::Vector)) {
            let value = self.read(span, when, world);
            hold(span, value, world.terms());
        }
        let is_also_data = |mask: &Span| instruction.data().filter_map(Operand::span).any(|data| data.overlaps(*mask));
        if let Some(mask) = instruction.mask_read().and_then(Operand::span).filter(|mask| !is_also_data(mask)) {
            let bit = self.lane_bit(mask, world);
            let (bit, terms) = (world.given(bit, when), world.terms());
            let plain = terms.ballot(bit);
            hold(mask, plain, terms);
        }
        let mut wave = Wave::holding(world.terms(), self.gcn, self.abi.signature.float_modes, registers);
        let Some(arithmetic) = instruction.opcode.arithmetic() else {
            return Ok(wave.results(world.terms(), instruction));
        };
        let Output::Vector(width) = instruction.opcode.outputs[0] else { unreachable!("floats are in VGPRs") };
        let mut halves = Vec::new();
        wave.results_by(world.terms(), instruction, &mut |terms, inputs| {
            halves.push(inputs.to_vec());
            vec![terms.constant(0, width)]
        });
        let values: Vec<Term> = halves
            .into_iter()
            .map(|inputs| arithmetic_on(arithmetic, instruction, inputs, width, when, world))
            .try_collect()?;
        let mut values = values.into_iter();
        Ok(wave.results_by(world.terms(), instruction, &mut |_, _| Vec::from_iter(values.next())))
    }

    /// SCC from logic on masks says whether some lane has its bit set.
    fn as_test_of_lanes(&self, scc: Term, world: &mut dyn World) -> Term {
        let terms = world.terms();
        let (test, is_negated) =
            if terms.node(scc).op == Op::Not { (terms.node(scc).args[0], true) } else { (scc, false) };
        let Node { op: Op::Eq, args, .. } = terms.node(test).clone() else { return scc };
        if !terms.is_zero(args[1]) || terms.width(args[0]) != self.gcn.lanes || !is_mask(terms, args[0]) {
            return scc;
        }
        let bit = terms.lane_bit(args[0]);
        let bit = terms.and(self.reach(), bit);
        let some = world.in_some_lane(bit);
        world.terms().literal(some, is_negated)
    }

    fn across_lanes(&mut self, instruction: &Instruction, world: &mut dyn World) -> Followed<()> {
        let reach = self.reach();
        let scalar = |this: &Self, position: usize, world: &mut dyn World| match instruction.inputs[position].value {
            Value::Registers(span) => Ok(this.read(span, reach, world)).map(|value| world.terms().zext(value, 32)),
            Value::Constant(constant) => Ok(world.terms().constant(constant.bits(), 32)),
            Value::Null => Ok::<_, String>(world.terms().constant(0, 32)),
        };
        let (Some(result), source) = (instruction.outputs[0].span(), instruction.inputs[0].span()) else {
            return Ok(());
        };
        match (instruction.name(), source) {
            ("v_readfirstlane_b32", Some(source)) => {
                let active = self.active(world);
                let (some, own, everywhere) =
                    (world.in_some_lane(active), self.read(source, active, world), self.read(source, reach, world));
                let (some, terms) = (world.given(some, reach), world.terms());
                let (lanes, zero) = (terms.ballot(active), terms.constant(0, 32));
                let (first, stale) = (terms.read_first_lane(own, lanes), terms.read_lane(everywhere, zero));
                self.write(result, stale, world);
                let is_read = world.terms().and(reach, some);
                world.write(slot(result.first), first, is_read);
            }
            ("v_readlane_b32", Some(source)) => {
                let lane = scalar(self, 1, world)?;
                let there = self.in_lane(lane, world);
                let value = self.read(source, there, world);
                let value = world.terms().read_lane(value, lane);
                self.write(result, value, world);
            }
            ("v_writelane_b32", _) => {
                let (value, lane) = (scalar(self, 0, world)?, scalar(self, 1, world)?);
                let there = self.in_lane(lane, world);
                world.write(slot(result.first), value, there);
            }
            (name, _) => return Err(format!("{name} is not modelled in a whole function")),
        }
        Ok(())
    }

    /// Holds in the lane of this number, where the block is reached. Bit by bit, it is plain that two lanes differ.
    fn in_lane(&self, lane: Term, world: &mut dyn World) -> Term {
        let terms = world.terms();
        let own = terms.lane_id();
        let agrees = |bit: u32| {
            let (ours, theirs) = (terms.extract(own, bit, 1), terms.extract(lane, bit, 1));
            let differs = terms.xor(ours, theirs);
            terms.not(differs)
        };
        let bits = (0..self.gcn.lanes.ilog2()).map(agrees).collect_vec();
        let there = terms.all(bits.into_iter().chain([self.reach()]));
        world.tidy(there)
    }
}

/// Whether it is logic on exec or on the result of a compare.
fn is_mask(terms: &Terms, root: Term) -> bool {
    let (mut pending, mut seen, exec) = (vec![root], FxHashSet::default(), terms.find_input("exec"));
    while let Some(term) = pending.pop().filter(|_| seen.len() < 64) {
        let Node { op, args, .. } = terms.node(term);
        if *op == Op::Ballot || Some(term) == exec {
            return true;
        }
        pending.extend(args.iter().skip(usize::from(*op == Op::Ite)).filter(|&&arg| is_logic(op) && seen.insert(arg)));
    }
    false
}

fn arithmetic_on(
    arithmetic: &Arithmetic,
    instruction: &Instruction,
    mut values: Vec<Term>,
    width: u32,
    when: Term,
    world: &mut dyn World,
) -> Followed<Term> {
    if let Some(position) = instruction.opcode.inputs.iter().position(|input| matches!(input, Input::Old(_))) {
        values[position] = world.terms().extract(values[position], instruction.outputs[0].field.low, width);
    }
    for (operation, positions) in &arithmetic.steps {
        let arguments =
            positions.iter().map(|&position| Scalar::defined(world.terms(), values[position])).collect_vec();
        values.push(match operation.strip_prefix("byte").and_then(|number| number.parse::<u32>().ok()) {
            Some(number) => {
                let byte = world.terms().extract(arguments[0].bits, 8 * number, 8);
                world.terms().zext(byte, 32)
            }
            None => float(world, operation, &arguments, width, when)?,
        });
    }
    Ok(values[values.len() - 1])
}
