//! Additions of words with known bounds, which leave out what is zero.

use rustc_hash::FxHashSet;

use crate::rule::{Operator, Sort};
use crate::search::{Circuit, Gate};

#[derive(Clone, Copy, Debug)]
pub struct Limb {
    pub gate: Gate,
    pub max: u32,
}

#[derive(Default)]
pub struct Adder {
    pub circuit: Circuit,
    /// An estimate, in which a product with its addition is one.
    pub instructions: u32,
    pub in_sums: FxHashSet<Gate>,
}

impl Adder {
    pub fn arithmetic(&mut self, op: Operator, args: &[Gate]) -> Gate {
        let gate = self.circuit.add(op, args);
        self.in_sums.insert(gate);
        gate
    }

    pub fn constant(&mut self, value: u32) -> Limb {
        Limb { gate: self.circuit.add(Operator::Word(value), &[]), max: value }
    }

    pub fn gate(&mut self, limb: Option<Limb>) -> Gate {
        limb.unwrap_or_else(|| self.constant(0)).gate
    }

    /// The low half and the high one.
    pub fn multiply(&mut self, [left, right]: [Limb; 2]) -> [Option<Limb>; 2] {
        let most = u64::from(left.max) * u64::from(right.max);
        let halves =
            [(Operator::Mul, u32::try_from(most).unwrap_or(u32::MAX)), (Operator::MulHigh, (most >> 32) as u32)];
        self.instructions += 1;
        halves.map(|(op, max)| (max > 0).then(|| Limb { gate: self.arithmetic(op, &[left.gate, right.gate]), max }))
    }

    /// A Boolean as 0 or 1. A word stays as it is.
    pub fn widen(&mut self, limb: Limb) -> Limb {
        if self.circuit.op(limb.gate).sort() == Sort::Word {
            return limb;
        }
        let [one, zero] = [1, 0].map(|value| self.constant(value).gate);
        Limb { gate: self.circuit.add(Operator::Select, &[limb.gate, one, zero]), max: 1 }
    }

    /// The sum and its carry out, as an instruction of its own.
    pub fn add(
        &mut self,
        left: Option<Limb>,
        right: Option<Limb>,
        carry: Option<Gate>,
    ) -> (Option<Limb>, Option<Gate>) {
        self.instructions += u32::from(carry.is_some() || left.is_some() && right.is_some());
        self.add_to_half(left, right, carry)
    }

    /// The same, as a part of the instruction that gives this half of a product.
    pub fn add_to_half(
        &mut self,
        half: Option<Limb>,
        other: Option<Limb>,
        carry: Option<Gate>,
    ) -> (Option<Limb>, Option<Gate>) {
        match (half, other, carry) {
            (None, None, Some(gate)) => (Some(self.widen(Limb { gate, max: 1 })), None),
            (only, None, None) | (None, only, None) => (only, None),
            _ => {
                let most = [half, other].iter().flatten().map(|it| u64::from(it.max)).sum::<u64>()
                    + u64::from(carry.is_some());
                let carry = carry.unwrap_or_else(|| self.circuit.add(Operator::Bool(false), &[]));
                let (args, max) = ([self.gate(half), self.gate(other), carry], u32::try_from(most).ok());
                let sum = Limb { gate: self.arithmetic(Operator::Sum, &args), max: max.unwrap_or(u32::MAX) };
                (Some(sum), max.is_none().then(|| self.arithmetic(Operator::Carry, &args)))
            }
        }
    }
}
