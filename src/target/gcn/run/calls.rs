//! Calls and the return: what a callee may change, and what a function must keep. Proofs trust this.
//!
//! A call needs an aligned stack pointer and some active lane. After it, the registers that the convention does not
//! keep, and the stack above the pointer, hold anything. A return must go to the caller's address with exec, the
//! callee-saved registers and the inactive lanes of all VGPRs as they were.

use itertools::Itertools;

use super::decode::Operation;
use super::{Abi, RETURN_ADDRESS, Runner, all_registers};
use crate::machine::{Contact, Followed, Port, Signal, World, entry_lanes};
use crate::target::gcn::{Exit, File, Register, Span};
use crate::target::{Convention, Place, Signature};
use crate::term::Term;

const STACK_POINTER: Span = Span::new(File::Scalar, 32, 1);
/// How many registers of each file carry arguments and results.
const PASSED: u16 = 32;

/// Whether it calls a function, or goes on to one that then returns in this one's place.
pub fn is_call(operation: &Operation, abi: &Abi) -> bool {
    let is_jump = matches!(operation, Operation::Leave(Exit::Returns(address)) if *address != RETURN_ADDRESS);
    abi.view.is_none() && (is_jump || matches!(operation, Operation::Call { .. }))
}

impl Runner<'_> {
    pub(super) fn call(&mut self, link: Span, callee: Span, world: &mut dyn World) -> Followed<()> {
        if link != RETURN_ADDRESS {
            return Err("a callee returns through s[30:31]".into());
        }
        self.enter(callee, world)?;
        self.spoil(link, world);
        Ok(())
    }

    /// `s_setpc_b64`, which returns, or goes on to a function that does.
    pub(super) fn jump(&mut self, address: Span, world: &mut dyn World) -> Followed<()> {
        if address != RETURN_ADDRESS {
            self.enter(address, world)?;
        }
        let (reach, wanted) = (self.reach(), self.abi.span_on_entry(RETURN_ADDRESS, world.terms()));
        let found = self.read(RETURN_ADDRESS, reach, world);
        let is_kept = world.terms().eq(found, wanted);
        world.demand(reach, is_kept, "the function returns to its caller")
    }

    /// All that a callee does.
    fn enter(&mut self, callee: Span, world: &mut dyn World) -> Followed<()> {
        let (reach, active) = (self.reach(), self.require_some_lane(world)?);
        let top = self.read(STACK_POINTER, reach, world);
        let top = self.in_one_lane(top, reach, world)?;
        let (low, zero) = (world.terms().extract(top, 0, 4), world.terms().constant(0, 4));
        let (is_aligned, top) = (world.terms().eq(low, zero), self.private(top, world));
        world.demand(reach, is_aligned, "the stack pointer is aligned")?;
        world.release(top, active)?;
        if self.abi.stack_shift() > 0 {
            let own = self
                .scratch_descriptor(world.terms())
                .ok_or("how this function gets scratch memory is not modelled")?;
            let passed = self.read(Span::new(File::Scalar, 0, 4), reach, world);
            let same = world.terms().eq(passed, own);
            world.demand(reach, same, "s[0:3] has the descriptor of scratch memory")?;
        }
        let mut signal = Signal::new(Signal::CALL, active, Contact::Writes);
        for place in (0..PASSED).flat_map(|index| [Place::Vgpr(index), Place::Sgpr(index)]) {
            let word = self.word(Register::of(place), active, world);
            signal.pass(world.terms(), Port::At(place), word);
        }
        let address = self.read(callee, active, world);
        signal.pass(world.terms(), Port::Nth(0), address);
        signal.results = (0..PASSED).map(|index| Port::At(Place::Vgpr(index))).chain([Port::Variant]).collect();
        let words = world.signal(&signal)?;
        // The source says which convention the callee has.
        let convention = if world.terms().as_u64(words[usize::from(PASSED)]) == Some(1) {
            Convention::Graphics
        } else {
            Convention::Default
        };
        let signature = Signature { convention, ..self.abi.signature.clone() };
        let is_lost = |&register: &Register| {
            Span::from(register).exists_on(self.gcn) && !self.gcn.must_keep(&signature, register)
        };
        for register in all_registers().filter(is_lost).filter(|register| register.file != File::Exec).collect_vec() {
            match register {
                Register { file: File::Vector, index: index @ ..PASSED } => {
                    self.write(register.into(), words[usize::from(index)], world)
                }
                _ => self.spoil(register.into(), world),
            }
        }
        Ok(())
    }

    /// Once the wave has left: it has kept what is its caller's, and has the results in their places.
    pub(super) fn give_back(&mut self, world: &mut dyn World) -> Followed<()> {
        let (always, entered) = (self.reach(), entry_lanes(world.terms()));
        let others = world.terms().not(entered);
        let mut signal = Signal::new(Signal::RETURN, entered, Contact::Reads);
        for &place in self.abi.results.iter().unique() {
            let word = self.word(Register::of(place), entered, world);
            signal.pass(world.terms(), Port::At(place), word);
        }
        world.signal(&signal)?;
        if !self.abi.is_callable() && self.abi.results.is_empty() {
            return Ok(());
        }
        let (on, terms) = (self.lane_bit(self.gcn.exec(), world), world.terms());
        let same = terms.xor(on, entered);
        let same = terms.not(same);
        world.demand(always, same, "exec is kept")?;
        let holds_result = |register| self.abi.results.iter().any(|&place| Register::of(place) == register);
        for &register in self.used.iter().filter(|register| register.file != File::Exec) {
            let when =
                match (register.file, self.gcn.must_keep(&self.abi.signature, register) && !holds_result(register)) {
                    (_, true) => always,
                    (File::Vector, _) if self.abi.is_callable() => others,
                    _ => continue,
                };
            self.require_kept(register, when, world)?;
        }
        Ok(())
    }

    fn require_kept(&self, register: Register, when: Term, world: &mut dyn World) -> Followed<()> {
        let (before, after) = (self.abi.on_entry(register, world.terms()), self.word(register, when, world));
        let same = world.terms().eq(before, after);
        world.demand(when, same, &format!("{register} is kept for the caller"))
    }
}
