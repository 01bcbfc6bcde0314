//! A function in AMD assembly as code that acts on a world. Proofs trust this.
//!
//! Each register is a slot. The wave takes one way at each branch, so a block runs under a uniform condition,
//! its *reach*. A vector instruction writes the lanes that exec has on where that holds.

mod abi;
mod buffer;
mod calls;
mod check;
mod compute;
mod data;
mod decode;
mod descriptor;
mod floats;
mod memory;
mod mnemonics;
mod order;
mod transfer;
mod view;

use std::collections::BTreeSet;

use itertools::Itertools;

use super::chip::VGPRS;
use super::lanes::rejoin;
use super::{Exit, File, Function, Gcn, MemoryWaits, Register, Span};
use crate::error::LineError;
use crate::kernel::Side;
use crate::machine::{
    self, Code, Contact, Followed, Hint, Holder, Outline, Signal, Slot, SlotType, Spaces, World, garbage, symbol,
};
use crate::target::Obstacle;
use crate::term::{Spread, Term};
pub use abi::{Abi, Implicit};
pub use buffer::BufferUse;
pub use data::{Table, tables};
#[cfg(test)]
pub use decode::is_modelled;
use decode::{Block, Operation, Test};
pub use descriptor::{Descriptor, descriptors};
use order::Flight;
use transfer::Kind;
pub use view::{View, written_by};

const RETURN_ADDRESS: Span = Span::new(File::Scalar, 30, 2);

/// Each file of registers with its size, in the order of their slots.
const FILES: [(File, u16); 6] =
    [(File::Vector, VGPRS), (File::Scalar, 106), (File::Vcc, 2), (File::Exec, 2), (File::M0, 1), (File::Scc, 1)];

#[derive(Clone)]
pub struct Runner<'a> {
    abi: &'a Abi,
    gcn: Gcn,
    blocks: std::rc::Rc<[Block]>,
    /// For each block, before each of its lines and after the last.
    flights: std::rc::Rc<[Vec<Flight>]>,
    outline: Outline,
    is_source: bool,
    /// The bytes of a lane's stack.
    stack_bytes: u64,
    /// Those that the code may read or write. All others keep their values.
    used: BTreeSet<Register>,
    /// Of the block that is running.
    reach: Option<Term>,
    /// The lanes that are on there, if exec has not changed since they were worked out.
    active: Option<Term>,
    /// Where the wave has left the function.
    has_left: Option<Term>,
    /// Where there is no convention: the way in which it has left, and the address that it went to.
    exit: Option<[Term; 2]>,
    /// The words that hold the addresses of symbols, each with its symbol.
    table_entries: Vec<(Term, String)>,
}

fn slot(register: Register) -> Slot {
    let before = FILES.iter().take_while(|(file, _)| *file != register.file);
    before.map(|&(_, count)| usize::from(count)).sum::<usize>() + usize::from(register.index)
}

fn all_registers() -> impl Iterator<Item = Register> {
    FILES.into_iter().flat_map(|(file, count)| (0..count).map(move |index| Register { file, index }))
}

/// What `function` waits for before its first branch or access.
pub fn opening_waits(function: &Function) -> MemoryWaits {
    let is_straight = |it: &&super::Statement| matches!(it.action, super::Action::Execute(_) | super::Action::Label);
    MemoryWaits::of(&function.statements.iter().take_while(is_straight).cloned().collect_vec())
}

/// The bytes of a lane's stack, if the descriptor suits the code.
fn check_descriptor(descriptor: &Descriptor, abi: &Abi, operations: &[&Operation]) -> Result<u64, String> {
    let spans = operations.iter().flat_map(|operation| [operation.reads(), operation.writes()]).flatten();
    let named = spans.flat_map(Span::registers).collect();
    descriptor.check_registers(abi, &named)?;
    if abi.view.is_some() { Ok(0) } else { descriptor.check_launch(abi, &named, operations) }
}

impl<'a> Runner<'a> {
    /// Fails if the chip cannot run the code as it is written.
    pub fn new(
        function: &Function,
        abi: &'a Abi,
        descriptor: Option<&Descriptor>,
        side: Side,
    ) -> Result<Self, Obstacle> {
        let (gcn, blocks) = (function.gcn, decode::blocks(function)?);
        let (flights, opening) = (check::check(&blocks, abi)?, opening_waits(function));
        if let Some(line) = opening.first_shortfall(&MemoryWaits::on_entry(gcn)).filter(|_| abi.is_callable()) {
            let cause = format!(
                "the caller's loads may still be in flight here; begin the function with `{}`",
                gcn.entry_wait().join("`, `")
            );
            return Err(Obstacle::Invalid(LineError::new(line.max(function.line), cause)));
        }
        let operations = blocks.iter().flat_map(|block| &block.lines).map(|line| &line.operation).collect_vec();
        let stack_bytes = match descriptor {
            Some(descriptor) => check_descriptor(descriptor, abi, &operations)
                .map_err(|cause| Obstacle::Unmodelled(LineError::new(descriptor.line, cause)))?,
            None => abi::STACK_BYTES,
        };
        let named = operations.iter().flat_map(|operation| [operation.reads(), operation.writes()]).flatten();
        let mut used: BTreeSet<Register> =
            named.chain([gcn.exec(), Span::new(File::Vcc, 0, 2)]).flat_map(Span::registers).collect();
        if operations.iter().any(|operation| calls::is_call(operation, abi)) {
            used.extend(all_registers().filter(|&register| Span::from(register).exists_on(gcn)));
        }
        let slots = all_registers().map(|Register { file, .. }| SlotType {
            width: if file == File::Scc { 1 } else { 32 },
            holder: if file == File::Vector { Holder::Lane } else { Holder::Wave },
        });
        let (reach, active, has_left, exit, table_entries) = Default::default();
        let mut runner = Runner {
            abi,
            gcn,
            blocks: blocks.into(),
            flights: flights.into(),
            outline: Outline { blocks: Vec::new(), slots: slots.collect(), branches_by_lane: false },
            is_source: side == Side::Source,
            stack_bytes: stack_bytes.min(abi::STACK_BYTES),
            used,
            reach,
            active,
            has_left,
            exit,
            table_entries,
        };
        runner.outline.blocks = (0..runner.blocks.len()).map(|block| runner.describe(block)).collect();
        Ok(runner)
    }

    fn describe(&self, index: usize) -> machine::Block {
        let (Runner { abi, gcn, used, .. }, block) = (self, &self.blocks[index]);
        let mut outline =
            machine::Block { line: block.line, successors: block.successors.clone(), ..Default::default() };
        let slots = |spans: Vec<Span>| spans.into_iter().flat_map(Span::registers).map(slot);
        for (operation, flight) in block.lines.iter().map(|line| &line.operation).zip(&self.flights[index]) {
            let mut writes = operation.writes();
            if gcn.lanes == 32 && writes.contains(&gcn.vcc()) {
                writes.push(Span::new(File::Vcc, 1, 1));
            }
            // A source's inactive lanes matter too, and a write keeps those.
            let kept = writes.iter().copied().filter(|span| self.is_source && span.file() == File::Vector).collect();
            outline.note(slots([operation.reads(), kept, vec![gcn.exec()]].concat()), slots(writes));
            if calls::is_call(operation, abi) {
                let lost = used.iter().copied().filter(|it| it.file != File::Exec);
                outline.note(used.iter().copied().map(slot), lost.map(slot));
            } else if matches!(operation, Operation::Leave(_)) {
                let is_seen = |it: &Register| match &abi.view {
                    Some(view) => view.live.iter().any(|(span, _)| span.overlaps((*it).into())),
                    None => {
                        gcn.must_keep(&abi.signature, *it)
                            || abi.results.iter().any(|&place| Register::of(place) == *it)
                    }
                };
                outline.note(used.iter().copied().filter(is_seen).map(slot), []);
            }
            outline.synchronizes |= flight.fence_before(operation).is_some();
            if let Operation::Transfer(transfer) = operation
                && transfer.kind != Kind::Load
            {
                outline.stores = outline.stores.with(Spaces::of(transfer.space()));
            }
        }
        outline
    }

    /// Tells the world of the waits and cache operations up to `operation`, or up to the end of the block.
    fn note_order(&self, flight: Flight, operation: Option<&Operation>, world: &mut dyn World) -> Followed<()> {
        match (operation, self.is_source) {
            (Some(Operation::Compute(_)), _) | (None, true) => {}
            (Some(operation), true) => {
                return flight.fence_before(operation).map_or(Ok(()), |steps| world.fence(steps, self.reach()));
            }
            (_, false) => {
                world.pass_steps(flight.holding(), self.reach());
                if let Some(Operation::Cache(steps)) = operation {
                    world.pass_steps(*steps, self.reach());
                }
            }
        }
        Ok(())
    }

    fn reach(&self) -> Term {
        self.reach.expect("a block is running")
    }

    /// The lanes that a vector instruction writes.
    fn active(&mut self, world: &mut dyn World) -> Term {
        let active = self.active.unwrap_or_else(|| {
            let on = self.lane_bit(self.gcn.exec(), world);
            let active = world.terms().and(self.reach(), on);
            world.tidy(active)
        });
        *self.active.insert(active)
    }

    fn word(&self, register: Register, when: Term, world: &mut dyn World) -> Term {
        world.read(slot(register), when).unwrap_or_else(|| self.abi.on_entry(register, world.terms()))
    }

    /// What `span` holds where `when` does.
    fn read(&self, span: Span, when: Term, world: &mut dyn World) -> Term {
        match span.registers().map(|register| self.word(register, when, world)).collect_vec()[..] {
            [low, high] if span.file() != File::Vector => rejoin(world.terms(), high, low),
            ref words => world.terms().join(words),
        }
    }

    fn lane_bit(&self, mask: Span, world: &mut dyn World) -> Term {
        let mask = self.read(mask, self.reach(), world);
        world.terms().lane_bit(mask)
    }

    /// Writes VGPRs in the active lanes, and other registers where the block is reached.
    fn write(&mut self, span: Span, value: Term, world: &mut dyn World) {
        let when = if span.file() == File::Vector { self.active(world) } else { self.reach() };
        for (position, register) in (0..).zip(span.registers()) {
            let word = if span.words == 1 { value } else { world.terms().extract(value, 32 * position, 32) };
            world.write(slot(register), word, when);
        }
        self.active.take_if(|_| span.file() == File::Exec);
    }

    fn spoil(&mut self, span: Span, world: &mut dyn World) {
        let spread = if span.file() == File::Vector { Spread::PerLane } else { Spread::Uniform };
        let value = garbage(world.terms(), if span == Span::SCC { 1 } else { 32 * u32::from(span.words) }, spread);
        self.write(span, value, world);
    }

    /// What the scalar unit does needs a lane that the source does it for.
    fn require_some_lane(&mut self, world: &mut dyn World) -> Followed<Term> {
        let active = self.active(world);
        let some = world.in_some_lane(active);
        world.demand(self.reach(), some, "some lane is active").map(|()| active)
    }

    /// Gives the condition for each successor, if the operation ends a block that has some.
    fn operate(&mut self, operation: &Operation, flight: Flight, world: &mut dyn World) -> Followed<Option<Vec<Term>>> {
        match operation {
            Operation::Compute(instructions) => self.compute(instructions, world)?,
            Operation::Transfer(transfer) => self.transfer(transfer, flight, world)?,
            Operation::Idle | Operation::Cache(_) => {}
            Operation::Barrier if self.abi.is_one_wave() => {}
            Operation::Barrier => {
                let active = if self.abi.view.is_some() { self.reach() } else { self.require_some_lane(world)? };
                world.signal(&Signal::new(Signal::BARRIER, active, Contact::Synchronizes))?;
            }
            Operation::Symbol { result, name, bytes, low } => {
                let (start, terms) = (symbol(world, name, 64), world.terms());
                let bytes = terms.constant(*bytes as u64, 64);
                let address = terms.add(start, bytes);
                let part = terms.extract(address, *low, 32 * u32::from(result.words));
                self.write(*result, part, world);
            }
            Operation::TableEntry { result, name } => {
                let entry = symbol(world, &format!("{name}@got"), 64);
                self.table_entries.push((entry, name.clone()));
                self.write(*result, entry, world);
            }
            Operation::ProgramCounter(result) => {
                // The function lies within one block of 4 GiB, as llc takes it to.
                let high = world.terms().input("pc.hi", 32, Spread::Uniform);
                let low = garbage(world.terms(), 32, Spread::Uniform);
                let address = world.terms().concat(high, low);
                self.write(*result, address, world);
            }
            Operation::FlatScratch if self.abi.kernel_bytes.is_some() => {}
            Operation::FlatScratch => return Err("a write to `flat_scratch` is modelled only in a kernel".into()),
            Operation::Call { .. } if self.abi.view.is_some() => {
                return Err("a call is modelled only for a source in IR".into());
            }
            Operation::Call { link, callee } => self.call(*link, *callee, world)?,
            Operation::Branch(None, _) => return Ok(Some(vec![world.terms().boolean(true)])),
            Operation::Branch(Some(Test(span, is_set)), _) => {
                let nonzero = if *span == Span::SCC {
                    self.read(*span, self.reach(), world)
                } else {
                    let bit = self.lane_bit(*span, world);
                    let bit = world.terms().and(self.reach(), bit);
                    world.in_some_lane(bit)
                };
                return Ok(Some(vec![
                    world.terms().literal(nonzero, *is_set),
                    world.terms().literal(nonzero, !is_set),
                ]));
            }
            Operation::Leave(exit) => return self.leave(*exit, world).map(|()| Some(Vec::new())),
            Operation::Stuck(error) if self.is_source => return Err(error.cause.clone()),
            Operation::Stuck(error) => {
                let never = world.terms().boolean(false);
                return world
                    .demand(self.reach(), never, "")
                    .map(|()| Some(Vec::new()))
                    .map_err(|_| error.cause.clone());
            }
        }
        if operation.writes().contains(&Span::SCC) && !matches!(operation, Operation::Compute(_)) {
            self.spoil(Span::SCC, world);
        }
        Ok(None)
    }

    fn leave(&mut self, exit: Exit, world: &mut dyn World) -> Followed<()> {
        let (reach, is_shader) = (self.reach(), !self.abi.is_callable() && self.abi.kernel_bytes.is_none());
        match exit {
            _ if self.abi.view.is_some() => self.note_exit(exit, world),
            Exit::Returns(address) if self.abi.is_callable() => self.jump(address, world)?,
            Exit::EndsProgram if !self.abi.is_callable() && self.abi.results.is_empty() => {}
            Exit::RunsOn if is_shader => {}
            _ => {
                let never = world.terms().boolean(false);
                return world.demand(reach, never, "the function does not end this way");
            }
        }
        let before = self.has_left.unwrap_or(reach);
        self.has_left = Some(world.terms().or(before, reach));
        Ok(())
    }
}

impl Code for Runner<'_> {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn start(&mut self, world: &mut dyn World) -> Followed<()> {
        let always = world.terms().boolean(true);
        if self.abi.view.is_none() {
            let stack = self.abi.stack(world.terms());
            world.suggest(stack, Hint::Exactly(abi::STACK_BYTES));
            world.own(stack, self.stack_bytes);
        }
        for &register in &self.used {
            let value = self.abi.on_entry(register, world.terms());
            world.write(slot(register), value, always);
        }
        Ok(())
    }

    fn run(&mut self, block: usize, reach: Term, world: &mut dyn World) -> Followed<Vec<Term>> {
        (self.reach, self.active) = (Some(reach), None);
        let (blocks, flights) = (self.blocks.clone(), self.flights.clone());
        for (line, &flight) in blocks[block].lines.iter().zip(&flights[block]) {
            world.at(line.number);
            self.note_order(flight, Some(&line.operation), world)?;
            if let Some(conditions) = self.operate(&line.operation, flight, world)? {
                return Ok(conditions);
            }
        }
        self.note_order(flights[block][blocks[block].lines.len()], None, world)?;
        Ok(vec![world.terms().boolean(true)])
    }

    fn finish(&mut self, world: &mut dyn World) -> Followed<()> {
        let always = world.terms().boolean(true);
        (self.reach, self.active) = (Some(always), None);
        let has_left = self.has_left.ok_or("the function never ends")?;
        let has_left = world.tidy(has_left);
        world.demand(always, has_left, "the function ends")?;
        match &self.abi.view {
            Some(view) => self.hand_over(view, world),
            None => self.give_back(world),
        }
    }
}
