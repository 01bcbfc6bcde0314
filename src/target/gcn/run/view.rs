//! What is compared of two pieces of assembly, which follow no known convention. Proofs trust this.
//!
//! Every register starts with any value, in all lanes. Both must leave in the same way, to the same address, with the
//! same values in the live registers. Scratch memory is compared as other memory is, and a call is not modelled.

use itertools::Itertools;

use super::Runner;
use super::decode::{self, Operation};
use crate::kernel::Scalar;
use crate::machine::{Contact, Followed, Passed, Port, Signal, World};
use crate::target::Place;
use crate::target::gcn::{Entry, Exit, File, Function, Register, Span};
use crate::term::Term;

#[derive(Clone, Debug)]
pub struct View {
    /// The registers that matter afterwards, each with whether only its active lanes do.
    pub live: Vec<(Span, bool)>,
    /// Whether exec starts as 0. If not, it starts as anything else.
    pub is_idle: bool,
    pub entry: Entry,
}

/// The registers that `function` may write.
pub fn written_by(function: &Function) -> Vec<Register> {
    let lines = decode::blocks(function).into_iter().flatten().flat_map(|block| block.lines);
    lines.flat_map(|line| Operation::writes(&line.operation)).flat_map(Span::registers).collect()
}

fn port(Register { file, index }: Register) -> Port {
    match file {
        File::Vector => Port::At(Place::Vgpr(index)),
        File::Scalar => Port::At(Place::Sgpr(index)),
        File::Vcc => Port::Named(["vcc_lo", "vcc_hi"][usize::from(index)]),
        File::Exec => Port::Named(["exec_lo", "exec_hi"][usize::from(index)]),
        File::M0 => Port::Named("m0"),
        File::Scc => Port::Named("scc"),
    }
}

impl Runner<'_> {
    /// Notes the way in which the wave leaves, and the address that it goes to.
    pub(super) fn note_exit(&mut self, exit: Exit, world: &mut dyn World) {
        let (way, address) = match exit {
            Exit::RunsOn => (0, None),
            Exit::EndsProgram => (1, None),
            Exit::Returns(address) => (2, Some(self.read(address, self.reach(), world))),
        };
        let (reach, terms) = (self.reach(), world.terms());
        let own = [terms.constant(way, 32), address.unwrap_or_else(|| terms.constant(0, 64))];
        self.exit = Some(self.exit.map_or(own, |other| [0, 1].map(|part| terms.ite(reach, own[part], other[part]))));
    }

    pub(super) fn hand_over(&self, view: &View, world: &mut dyn World) -> Followed<()> {
        let (always, active) = (self.reach(), self.lane_bit(self.gcn.exec(), world));
        let mut signal = Signal::new(Signal::RETURN, always, Contact::Reads);
        for (name, value) in ["the way out", "the return address"].into_iter().zip(self.exit.into_iter().flatten()) {
            signal.pass(world.terms(), Port::Named(name), value);
        }
        for &(span, is_active_only) in &view.live {
            let values: Vec<Term> = match is_active_only && span.file() != File::Vector {
                true => vec![self.lane_bit(span, world)],
                false => span.registers().map(|register| self.word(register, always, world)).collect(),
            };
            let terms = world.terms();
            let poison = if is_active_only { terms.not(active) } else { terms.boolean(false) };
            for (register, bits) in span.registers().zip(values) {
                let value = Scalar { bits: terms.zext(bits, 32), poison };
                signal.operands.push(Passed { port: port(register), low: 0, value });
            }
        }
        if !signal.operands.iter().map(|operand| operand.port).all_unique() {
            return Err("a register is named twice as live".into());
        }
        world.signal(&signal).map(drop)
    }
}
