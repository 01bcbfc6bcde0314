//! The waits that a function needs, on every way through it. Proofs trust this.
//!
//! A register that a load is yet to fill may be neither read nor written until a wait has covered that load.
//! The hazards between other instructions are those of `hazard.rs`, and those that involve memory, branches or floats.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::abi::Abi;
use super::decode::{Block, Line, Operation};
use super::order::Flight;
use super::transfer::{Transfer, Unit};
use crate::error::LineError;
use crate::machine::Steps;
use crate::target::Obstacle;
use crate::target::gcn::chip::Feature;
use crate::target::gcn::hazard::{Counters, Hazards};
use crate::target::gcn::memory_wait::Counter;
use crate::target::gcn::{Entry, Exit, File, Flaw, Gcn, Instruction, Register, Span};

/// How many statements back a hazard can reach.
const MEMORY: usize = 12;
/// How many times each block may be visited, on average.
const MAX_VISITS: usize = 256;

/// For each register that awaits a load, and each counter that covers the load: how many operations may still be in
/// flight on that counter when the load is surely done, and the unit that loads.
type Loads = BTreeMap<(Register, Counter), (u16, Unit)>;

#[derive(Clone)]
struct State<'a> {
    loads: Loads,
    hazards: Hazards,
    /// Newest first.
    recent: VecDeque<&'a Line>,
    /// VGPRs that a transcendental instruction wrote, with how many vector and transcendental instructions have run since.
    slow_results: BTreeMap<Register, (u8, u8)>,
    flight: Flight,
    /// Whether the flag that a branch on VCC reads may not match VCC.
    has_stale_vccz: bool,
}

/// Gives for each block what is in flight before each of its lines, and after the last.
pub fn check(blocks: &[Block], abi: &Abi) -> Result<Vec<Vec<Flight>>, Obstacle> {
    let hazards = Hazards::new(abi.gcn, if abi.is_called() { Entry::Called } else { Entry::Launched });
    let (loads, recent, slow_results) = Default::default();
    let flight = Flight::new(abi.is_called());
    let start = State { loads, hazards, recent, slow_results, flight, has_stale_vccz: false };
    let mut flights: Vec<Vec<Flight>> = vec![Vec::new(); blocks.len()];
    let depth = if abi.gcn.has_slow_masks() { MEMORY } else { 5 };
    // Ways into a block that end with the same statements are followed together.
    let mut known: FxHashMap<(usize, Vec<u32>), State> = FxHashMap::default();
    let (mut pending, mut visits) = (BTreeMap::from([((0, Vec::new()), start)]), 0);
    while let Some(((index, _), mut state)) = pending.pop_first() {
        visits += 1;
        if visits > MAX_VISITS * blocks.len() {
            return Err(Obstacle::Unmodelled(LineError::new(
                blocks[index].line,
                "there are too many ways here to check their waits",
            )));
        }
        let mut own = vec![state.flight];
        for line in &blocks[index].lines {
            state.step(line, abi).map_err(|flaw| flaw.at(line.number, &line.text))?;
            state.recent.truncate(depth);
            own.push(state.flight);
        }
        own.iter_mut().zip(&flights[index]).for_each(|(new, &old)| *new = new.meet(old));
        flights[index] = own;
        for &next in &blocks[index].successors {
            let key = (next, state.recent.iter().map(|line| line.number).collect());
            let is_new = !known.contains_key(&key);
            let merged = known.entry(key.clone()).or_insert_with(|| state.clone());
            if merged.absorb(&state) || is_new {
                pending.insert(key, merged.clone());
            }
        }
    }
    Ok(flights)
}

/// The counters that cover a transfer, each with whether the transfer keeps its order among others on it.
fn counters(transfer: &Transfer, gcn: Gcn) -> Vec<(Counter, bool)> {
    let generation = gcn.generation();
    // From generation 10, what gives no result has a counter of its own.
    let vector = if generation >= 10 && transfer.result.is_none() { Counter::Store } else { Counter::Load };
    match transfer.unit {
        Unit::Scalar => vec![(if generation >= 12 { Counter::Scalar } else { Counter::Data }, false)],
        Unit::Shared => vec![(Counter::Data, true)],
        Unit::Flat => vec![(vector, generation >= 10), (Counter::Data, generation >= 10)],
        Unit::Global | Unit::Scratch | Unit::Buffer => vec![(vector, true)],
    }
}

fn is_vector(line: &Line) -> bool {
    match &line.operation {
        Operation::Compute(instructions) => instructions[0].opcode.is_vector(),
        Operation::Symbol { result, .. } => result.file() == File::Vector,
        _ => false,
    }
}

fn overlap(first: &[Span], second: &[Span]) -> bool {
    first.iter().any(|one| second.iter().any(|other| one.overlaps(*other)))
}

impl<'a> State<'a> {
    /// Adds what `other` owes, and says whether that was more.
    fn absorb(&mut self, other: &State) -> bool {
        let before = (self.flight, self.has_stale_vccz);
        (self.flight, self.has_stale_vccz) =
            (self.flight.meet(other.flight), self.has_stale_vccz || other.has_stale_vccz);
        let mut has_grown = self.hazards.absorb(&other.hazards) || before != (self.flight, self.has_stale_vccz);
        for (&key, &(count, unit)) in &other.loads {
            let old = self.loads.get(&key).copied();
            let new = old.map_or((count, unit), |(own, kept)| {
                (own.min(count), if kept == unit || is_ordered_with(kept, unit) { kept } else { Unit::Scalar })
            });
            has_grown |= self.loads.insert(key, new) != Some(new);
        }
        for (&register, &ages) in &other.slow_results {
            let new = self.slow_results.get(&register).map_or(ages, |own| (own.0.min(ages.0), own.1.min(ages.1)));
            has_grown |= self.slow_results.insert(register, new) != Some(new);
        }
        has_grown
    }

    fn step(&mut self, line: &'a Line, abi: &Abi) -> Result<(), Flaw> {
        // Before generation 9, flat instructions stand in for global ones, and are counted as those are.
        let as_global = match &line.operation {
            Operation::Transfer(flat)
                if flat.unit == Unit::Flat && abi.gcn.generation() < 9 && abi.has_only_global_flat =>
            {
                Some(Operation::Transfer(Transfer { unit: Unit::Global, ..flat.clone() }))
            }
            _ => None,
        };
        let (gcn, operation) = (abi.gcn, as_global.as_ref().unwrap_or(&line.operation));
        let require_no = |wait: Option<Instruction>| {
            wait.map_or(Ok(()), |wait| Flaw::invalid(format!("{} needs `{wait}` before this", gcn.name())))
        };
        let ends = matches!(operation, Operation::Leave(Exit::EndsProgram));
        if self.recent.front().is_some_and(|last| last.text.contains("MSG_DEALLOC_VGPRS")) && !ends {
            return Flaw::unmodelled("only the end of the program is modelled after its VGPRs are freed");
        }
        if gcn.lanes == 32 && overlap(&operation.reads(), &[Span::new(File::Exec, 1, 1)]) {
            return Flaw::unmodelled("what exec_hi holds in wave32 is an unconfirmed fact");
        }
        if gcn.has(Feature::LateScalarReads) && matches!(operation, Operation::Transfer(_)) {
            return Flaw::unmodelled(format!("the hazards of memory instructions on {} are not modelled", gcn.name()));
        }
        self.check_loads(operation, gcn)?;
        self.follow_vccz(operation, gcn)?;
        self.check_distances(line, gcn)?;
        match operation {
            Operation::Compute(instructions) => {
                instructions.iter().try_for_each(|instruction| require_no(self.hazards.wait_before(instruction)))?;
                self.follow_transcendentals(instructions, line, gcn)?;
                self.record(instructions, gcn);
                for instruction in instructions {
                    for (counter, most) in instruction.limits() {
                        self.loads.retain(|&(_, own), &mut (count, _)| own != counter || count < most);
                    }
                }
            }
            Operation::Transfer(transfer) => {
                self.issue(transfer, gcn);
                self.hazards.record_other(true);
                self.slow_results.retain(|_, _| transfer.unit == Unit::Scalar);
            }
            Operation::Call { .. } | Operation::Leave(Exit::Returns(_) | Exit::RunsOn) => {
                require_no(self.hazards.wait_before_leaving())?;
                // A callee begins by waiting for every load, and so does one that is jumped to.
                let is_return =
                    matches!(operation, Operation::Leave(Exit::RunsOn | Exit::Returns(super::RETURN_ADDRESS)))
                        || abi.view.is_some();
                if let Some((register, _)) = self.loads.keys().next().filter(|_| is_return) {
                    return Flaw::invalid(format!("the load into {register} may still be in flight"));
                }
                if is_return && abi.is_callable() && !self.flight.may_return(gcn) {
                    return Flaw::unmodelled("a caller's fences do not wait for the stores that may be in flight here");
                }
                self.loads.clear();
                self.slow_results.clear();
                self.hazards.record_other(false);
            }
            _ => self.hazards.record_other(false),
        }
        self.flight.step(operation, gcn);
        self.recent.push_front(line);
        Ok(())
    }

    fn record(&mut self, instructions: &[Instruction], gcn: Gcn) {
        match instructions {
            // The halves of a packed instruction take one wait state together.
            [low, _] if gcn.generation() <= 9 => {
                let mut whole = low.clone();
                whole.outputs[0] = Span { words: 2, ..low.writes().next().expect("it has a result") }.into();
                self.hazards.record(&whole);
            }
            _ => instructions.iter().for_each(|instruction| self.hazards.record(instruction)),
        }
    }

    /// Up to generation 9, only a write to all of VCC sets that flag. On generation 7 a scalar load may spoil it.
    fn follow_vccz(&mut self, operation: &Operation, gcn: Gcn) -> Result<(), Flaw> {
        let is_vcc = |span: &Span| span.file() == File::Vcc && gcn.generation() <= 9;
        if self.has_stale_vccz && matches!(operation, Operation::Branch(..)) && operation.reads().iter().any(is_vcc) {
            return Flaw::invalid(format!("{} needs `s_mov_b64 vcc, vcc` before this", gcn.name()));
        }
        if let Some(written) = operation.writes().into_iter().find(is_vcc) {
            let is_loading = !self.flight.holding().contains(Steps::SCALAR_LOADS_DONE)
                || matches!(operation, Operation::Transfer(_));
            self.has_stale_vccz = written.words < 2 || gcn.generation() <= 7 && is_loading;
        } else if matches!(operation, Operation::Transfer(load) if load.unit == Unit::Scalar) {
            self.has_stale_vccz |= gcn.generation() <= 7;
        }
        Ok(())
    }

    fn check_loads(&self, operation: &Operation, gcn: Gcn) -> Result<(), Flaw> {
        // Loads of one unit fill a register in their order, but for those from global memory from generation 12.
        let follows = |unit: Unit| {
            let is_in_order = gcn.generation() < 12 || unit == Unit::Shared;
            is_in_order && matches!(operation, Operation::Transfer(next) if is_ordered_with(unit, next.unit))
        };
        let (reads, writes) = (operation.reads(), operation.writes());
        let is_touched = |register: Register, unit| {
            overlap(&reads, &[register.into()]) || !follows(unit) && overlap(&writes, &[register.into()])
        };
        match self.loads.iter().find(|&(&(register, _), &(_, unit))| is_touched(register, unit)) {
            // Whether a flat load touches LDS too depends on its address.
            Some(((register, _), (_, Unit::Flat))) if gcn.generation() < 9 => {
                Flaw::unmodelled(format!("it is not known whether the flat load into {register} is done"))
            }
            Some(((register, _), _)) => {
                Flaw::invalid(format!("the load into {register} may still be in flight; wait for it first"))
            }
            None => Ok(()),
        }
    }

    fn issue(&mut self, transfer: &Transfer, gcn: Gcn) {
        for (counter, keeps_order) in counters(transfer, gcn) {
            let is_in_order = |unit| unit != Unit::Scalar && (unit != Unit::Flat || gcn.generation() >= 10);
            for ((_, own), (count, unit)) in &mut self.loads {
                *count = (*count + u16::from(*own == counter && keeps_order && is_in_order(*unit))).min(64);
            }
            self.loads.extend(
                transfer
                    .result
                    .into_iter()
                    .flat_map(Span::registers)
                    .map(|register| ((register, counter), (0, transfer.unit))),
            );
        }
    }

    /// Up to generation 9, the hazards that wait states clear.
    fn check_distances(&self, line: &Line, gcn: Gcn) -> Result<(), Flaw> {
        let (reads, writes, mut elapsed) = (line.operation.reads(), line.operation.writes(), 0);
        let is_slow = gcn.has(Feature::SlowForwarding);
        for earlier in self.recent.iter().filter(|_| gcn.generation() <= 9) {
            let needed = match (&earlier.operation, &line.operation) {
                (Operation::Compute(first), Operation::Transfer(_))
                    if first[0].opcode.is_dot_product()
                        && matches!(gcn.name(), "gfx90a" | "gfx942" | "gfx950")
                        && (overlap(&earlier.operation.writes(), &reads)
                            || overlap(&earlier.operation.writes(), &writes)) =>
                {
                    3
                }
                (_, Operation::Transfer(next))
                    if is_vector(earlier) && !matches!(next.unit, Unit::Scalar | Unit::Shared) =>
                {
                    let scalars = Vec::from_iter(
                        reads.iter().copied().filter(|span| span.file() != File::Vector).chain([gcn.exec()]),
                    );
                    if overlap(&earlier.operation.writes(), &scalars) && gcn.generation() >= 8 { 5 } else { 0 }
                }
                (Operation::Transfer(store), _) if is_vector(line) && overlap(&store.data, &writes) => {
                    let words: u16 = store.data.iter().map(|span| span.words).sum();
                    let is_exempt =
                        store.unit == Unit::Shared || store.unit == Unit::Buffer && store.scalar_offset.0.is_some();
                    if words > 2 && !is_exempt { 1 + u32::from(is_slow) } else { 0 }
                }
                (Operation::Compute(first), Operation::Compute(next))
                    if is_slow && first[0].opcode.is_transcendental() =>
                {
                    u32::from(
                        is_vector(line)
                            && !next[0].opcode.is_transcendental()
                            && overlap(&earlier.operation.writes(), &reads),
                    )
                }
                _ => 0,
            };
            if needed > elapsed {
                return Flaw::invalid(format!("{} needs `s_nop {}` before this", gcn.name(), needed - elapsed - 1));
            }
            elapsed += match &earlier.operation {
                Operation::Compute(instructions) => instructions[0].wait_states(),
                Operation::Symbol { result, .. } | Operation::TableEntry { result, .. } if result.words == 2 => 3,
                _ => 1,
            };
        }
        Ok(())
    }

    /// Generation 11: the result of a transcendental instruction is late for the next five vector instructions.
    fn follow_transcendentals(&mut self, instructions: &[Instruction], line: &Line, gcn: Gcn) -> Result<(), Flaw> {
        if instructions[0].drained().without(Counters::VGPR_WRITES) != instructions[0].drained() {
            self.slow_results.clear();
        }
        if !gcn.has(Feature::SlowTranscendentals) || !instructions[0].opcode.is_vector() {
            return Ok(());
        }
        let mut read = instructions.iter().flat_map(Instruction::reads).flat_map(Span::registers);
        if read.any(|register| self.slow_results.contains_key(&register)) {
            // llc takes the halves of a register to be apart.
            if line.text.contains(".l") || line.text.contains(".h") {
                return Flaw::unmodelled("whether half a register needs a wait here is an unconfirmed fact");
            }
            return Flaw::invalid(format!("{} needs `s_waitcnt_depctr depctr_va_vdst(0)` before this", gcn.name()));
        }
        let is_slow = instructions[0].opcode.is_transcendental();
        self.slow_results.retain(|_, (vector, slow)| {
            (*vector, *slow) = (*vector + 1, *slow + u8::from(is_slow));
            *vector <= 5 && *slow <= 1
        });
        self.slow_results.extend(
            instructions[0].writes().filter(|_| is_slow).flat_map(Span::registers).map(|register| (register, (0, 0))),
        );
        Ok(())
    }
}

fn is_ordered_with(first: Unit, second: Unit) -> bool {
    let is_vector = |unit| matches!(unit, Unit::Global | Unit::Scratch | Unit::Buffer);
    is_vector(first) && is_vector(second) || first == Unit::Shared && second == Unit::Shared
}
