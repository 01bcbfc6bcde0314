//! What loads, stores and branches do in a thread that runs alone.

use itertools::Itertools;

use super::lift::Lifter;
use super::{Function, Instruction, Kind, Operand, Register, Type};
use crate::kernel::{Address, Effect, EffectKind, Kernel, Scalar};
use crate::term::{Role, Spread, Term, Terms};

/// The special registers that describe a launch, with what a launch of one thread gives.
const LAUNCH_FACTS: [(&str, u64); 5] = [("%tid.", 0), ("%ctaid.", 0), ("%ntid.", 1), ("%nctaid.", 1), ("%laneid", 0)];

fn element_type(instruction: &Instruction) -> Option<Type> {
    instruction.opcode.split('.').find_map(Type::named)
}

/// A load or store of at most 32 bits for each register, with no sign to extend.
pub fn moves_one_word(instruction: &Instruction) -> bool {
    element_type(instruction).is_some_and(|ty| ty.bits <= 32 && matches!(ty.kind, Kind::Bits | Kind::Unsigned))
}

/// The integer that a store takes as its value, and the bits of a register that could hold it.
pub fn stored_constant(instruction: &Instruction) -> Option<(u64, u32)> {
    match (instruction.mnemonic(), &instruction.operands[..], element_type(instruction)?) {
        ("st", &[_, Operand::Integer(value)], Type { bits: bits @ ..=64, kind, .. }) if kind != Kind::Float => {
            Some((value, bits.max(16)))
        }
        _ => None,
    }
}

/// `read` has each register that the instruction reads, with the number of its words that count.
pub fn effect(
    lifter: &mut Lifter,
    instruction: &Instruction,
    read: &[(&Register, usize)],
    targets: Option<&[usize]>,
) -> Option<Box<Effect>> {
    let words = |&(register, words): &(&Register, usize)| lifter.variables(register)[..words].to_vec();
    let variables: Vec<Vec<Scalar>> = read.iter().map(words).collect();
    let Kernel { terms, frame, .. } = &mut lifter.kernel;
    let mut reader = Reader { terms, function: lifter.function, declarations: frame, read, variables: &variables };
    let kind = match (targets, &instruction.guard) {
        (Some([_]), None) => EffectKind::Branch(vec![reader.terms.boolean(true)]),
        (Some([_]), Some(guard)) => EffectKind::Branch(vec![reader.value(guard, 1)?, reader.terms.boolean(true)]),
        (None, None) => reader.unguarded(instruction)?,
        _ => return None,
    };
    Some(Box::new(Effect { operands: variables.concat().into_iter().map(|word| vec![word]).collect(), kind }))
}

struct Reader<'a> {
    terms: &'a mut Terms,
    function: &'a Function,
    declarations: &'a str,
    read: &'a [(&'a Register, usize)],
    variables: &'a [Vec<Scalar>],
}

impl Reader<'_> {
    fn unguarded(&mut self, instruction: &Instruction) -> Option<EffectKind> {
        let ty = element_type(instruction);
        Some(match (instruction.mnemonic(), &instruction.operands[..]) {
            ("bar" | "barrier" | "membar" | "fence", _) if self.read.is_empty() => EffectKind::Gives(Vec::new()),
            ("mov" | "cvta", [Operand::Register(register), address]) => {
                let value = self.value(address, register.ty.bits)?;
                EffectKind::Gives(self.words(value))
            }
            ("ld", [destinations, Operand::Address(base, offset)]) => {
                let (ty, leaves) = (ty?, destinations.leaves());
                let bytes = self.terms.fresh("loaded", ty.bits * leaves.len() as u32, Spread::PerLane, Role::Input);
                let mut parts = Vec::new();
                for (index, leaf) in (0..).zip(leaves) {
                    let Operand::Register(register) = leaf else { continue };
                    let (element, extend) = (
                        self.terms.extract(bytes, index * ty.bits, ty.bits),
                        if ty.is_signed() { Terms::sext } else { Terms::zext },
                    );
                    let value = extend(self.terms, element, register.ty.bits);
                    parts.extend(self.words(value));
                }
                EffectKind::Load { address: self.address(base, *offset)?, bytes, parts }
            }
            ("st", [Operand::Address(base, offset), values]) => {
                let parts: Vec<Term> =
                    values.leaves().into_iter().map(|it| self.value(it, ty?.bits)).collect::<Option<_>>()?;
                EffectKind::Store { address: self.address(base, *offset)?, bytes: self.terms.join(&parts) }
            }
            _ => return None,
        })
    }

    fn value(&mut self, operand: &Operand, bits: u32) -> Option<Term> {
        match operand {
            Operand::Register(register) => {
                let position = self.read.iter().position(|(other, _)| *other == register)?;
                let whole = self.terms.join(&self.variables[position].iter().map(|word| word.bits).collect_vec());
                Some(self.terms.zext(whole, bits))
            }
            Operand::Not(inner) => self.value(inner, bits).map(|value| self.terms.not(value)),
            Operand::Integer(value) | Operand::Double(value) => Some(self.terms.constant(*value, bits)),
            Operand::Single(value) => Some(self.terms.constant((*value).into(), bits)),
            Operand::Symbol(name) if name.starts_with("%ntid.") && self.has_fixed_size() => None,
            Operand::Symbol(name) if name.starts_with('%') => LAUNCH_FACTS
                .iter()
                .find(|(start, _)| name.starts_with(start))
                .map(|&(_, it)| self.terms.constant(it, bits)),
            // The host can set any variable, so its initial value does not count.
            Operand::Symbol(name) if !name.starts_with("param") => {
                let has = |text: &str, token: &str| text.split(' ').any(|other| other == token);
                let local = self.declarations.split(';').filter(|it| has(it, ".local")).position(|it| has(it, name));
                let address = local.map_or_else(|| Some(Address::of_symbol(name)), Address::of_allocation)?;
                Some(self.terms.constant(address, bits))
            }
            _ => None,
        }
    }

    fn has_fixed_size(&self) -> bool {
        self.function.source[..self.function.body.start]
            .rsplit(".entry")
            .next()
            .is_some_and(|it| it.contains(".reqntid"))
    }

    fn address(&mut self, base: &Operand, offset: i64) -> Option<Address> {
        let offset = self.terms.constant(offset as u64, 64);
        Some(match *base {
            Operand::Parameter(index) => Address { parameter: Some(index), offset },
            Operand::Result(index) => Address { parameter: Some(self.function.parameters.len() + index), offset },
            _ => {
                let base = self.value(base, 64)?;
                Address { parameter: None, offset: self.terms.add(base, offset) }
            }
        })
    }

    fn words(&mut self, value: Term) -> Vec<Term> {
        let width = self.terms.width(value);
        (0..width).step_by(32).map(|low| self.terms.extract(value, low, width.min(32))).collect()
    }
}
