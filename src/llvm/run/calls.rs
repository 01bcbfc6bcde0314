//! Calls and the return, as signals whose operands are placed by llc's convention. Proofs trust this.
//!
//! A call is one event. The candidate must call the same address in the same lanes, with each argument and implicit
//! input in the place that the convention gives it. The results are new variables that both sides share.

use itertools::Itertools;

use super::{Runner, Running};
use crate::llvm::Scalar;
use crate::llvm::module::Attributes;
use crate::machine::{Contact, Followed, Passed, Port, Signal, World, symbol};
use crate::target::{Convention, Extension, Layout, Parameter, Piece, Place, Signature, Type};
use crate::term::{Term, Terms};

/// What the words of `pieces` must hold. An SGPR holds what the first lane of `when` has.
fn passed(pieces: &[Piece], scalars: &[Scalar], when: Term, terms: &mut Terms) -> Vec<Passed> {
    let layout = Layout { arguments: Vec::new(), results: pieces.to_vec() };
    let placed = layout.place_results(terms, &scalars.iter().map(|scalar| scalar.bits).collect_vec());
    let pass = |piece: crate::target::ResultPiece| {
        let (mut bits, mut poison) = (piece.value, scalars[piece.scalar].poison);
        if matches!(piece.place, Place::Sgpr(_)) {
            let lanes = terms.ballot(when);
            (bits, poison) = (terms.read_first_lane(bits, lanes), terms.read_first_lane(poison, lanes));
        }
        Passed { port: Port::At(piece.place), low: piece.place_bit, value: Scalar { bits, poison } }
    };
    placed.into_iter().map(pass).collect()
}

impl Runner<'_> {
    pub(super) fn give_back(&self, results: &[Scalar], when: Term, world: &mut dyn World) -> Followed<()> {
        let operands = passed(&self.interface.layout.results, results, when, world.terms());
        world.signal(&Signal { operands, ..Signal::new(Signal::RETURN, when, Contact::Reads) }).map(drop)
    }

    pub(super) fn call(
        &self,
        convention: Option<&str>,
        properties: &[String],
        step: &Running,
        world: &mut dyn World,
    ) -> Followed<Vec<Scalar>> {
        let Running { instruction, when, .. } = *step;
        let (callee, first) = match &instruction.callee {
            Some(name) => (symbol(world, &self.spelled(name.trim_start_matches('\u{1}')), 64), 0),
            None => (self.require_defined(step.operands[0][0], when, world)?, 1),
        };
        let signature = self.callee_signature(convention, properties, step, first)?;
        let layout = self.target.layout(&signature)?;
        if layout.results.iter().any(|piece| matches!(piece.place, Place::Vgpr(32..))) {
            return Err("a call whose result takes over 32 registers is not modelled".into());
        }
        let mut signal = Signal::new(Signal::CALL, when, Contact::Writes);
        signal.operands = passed(&layout.arguments, &step.operands[first..].concat(), when, world.terms());
        signal.pass(world.terms(), Port::Nth(0), callee);
        if let Some(abi) = &self.interface.abi {
            signal.operands.extend(abi.handed_on(&signature, world)?);
        }
        signal.results = layout.results.iter().map(|piece| Port::At(piece.place)).unique().collect();
        signal.variant = u64::from(signature.convention == Convention::Graphics);
        let words = world.signal(&signal)?;
        let mut parts = vec![Vec::new(); step.ty.scalars().len()];
        for piece in &layout.results {
            let word =
                words[signal.results.iter().position(|&port| port == Port::At(piece.place)).expect("it was listed")];
            let terms = world.terms();
            let value = terms.extract(word, piece.place_bit, piece.bits);
            parts[piece.scalar].push(value);
            let extended = match piece.extension {
                Extension::Unspecified => continue,
                Extension::Zero => terms.zext(value, 32),
                Extension::Sign => terms.sext(value, 32),
            };
            let is_extended = terms.eq(word, extended);
            world.demand(when, is_extended, "the result is extended")?;
        }
        let bits = parts.iter().map(|parts| world.terms().join(parts)).collect_vec();
        Ok(super::defined(world, bits))
    }

    /// `first` is the position of the first argument among the operands.
    fn callee_signature(
        &self,
        convention: Option<&str>,
        properties: &[String],
        step: &Running,
        first: usize,
    ) -> Followed<Signature> {
        let instruction = step.instruction;
        let convention = match convention {
            None | Some("ccc" | "fastcc") => Convention::Default,
            Some("amdgpu_gfx") => Convention::Graphics,
            Some(other) => return Err(format!("a call of the convention `{other}` is not modelled")),
        };
        let describe = |ty: &Type, attributes: &Attributes| match attributes.in_memory.as_deref() {
            None | Some("sret") => {
                Ok(Parameter { ty: ty.clone(), uniform: attributes.inreg, extension: attributes.extension })
            }
            Some(attribute) => Err(format!("an argument goes through memory (`{attribute}`)")),
        };
        let arguments = instruction.operands[first..].iter().zip(&instruction.attributes[1..]);
        let parameters = arguments.map(|(operand, attributes)| describe(&operand.ty, attributes)).try_collect()?;
        let name = instruction.callee.as_deref().unwrap_or_default();
        let defined = self.whole.module.functions.iter().find(|function| function.name == name);
        let own = defined.map(|function| &function.properties).or(self.whole.declarations.get(name));
        let properties = properties.iter().chain(own.into_iter().flatten().map(|(key, _)| key));
        Ok(Signature {
            convention,
            platform: self.interface.signature.platform.clone(),
            unused_implicit_inputs: properties.filter(|key| key.starts_with("amdgpu-no-")).cloned().collect(),
            ..Signature::plain(name, parameters, describe(step.ty, &instruction.attributes[0])?)
        })
    }
}
