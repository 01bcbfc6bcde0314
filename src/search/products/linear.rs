//! The exact value of each gate that only adds and multiplies, as a form over products and words.

use num_bigint::BigInt;
use num_traits::One;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Source;
use super::polynomial::{Addend, Factor, ONE};
use crate::prove::{Algebra, Atom, Definition, LinearForm, Range};
use crate::rule::Operator;
use crate::search::Gate;
use crate::term::{Role, Spread, Terms};

/// How the gates that read a gate see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// As the sum that it is a word of.
    Open,
    /// As a word of its own, since it is computed anyway.
    Closed,
    /// The same, and it is computed as in the source.
    Copied,
}

pub struct Linear<'a> {
    pub source: &'a Source,
    standings: &'a [Standing],
    pub algebra: Algebra,
    /// `None` for a gate that is not arithmetic.
    pub forms: Vec<Option<LinearForm>>,
    /// Whether a product goes into it other than through a closed word.
    pub has_product: Vec<bool>,
    pub addends: FxHashMap<Atom, Addend>,
    atoms: FxHashMap<Addend, LinearForm>,
    /// Gives the algebra a name for each addend.
    names: Terms,
    /// Atoms that were made for a gate that turned out to be no carry.
    strays: FxHashSet<Atom>,
}

impl<'a> Linear<'a> {
    pub fn new(source: &'a Source, standings: &'a [Standing]) -> Self {
        let (forms, has_product, addends, atoms, strays) = Default::default();
        let (algebra, names) = (Algebra::for_products(), Terms::new(1));
        let mut linear = Linear { source, standings, algebra, forms, has_product, addends, atoms, names, strays };
        let needed = source.circuit.cone(source.outputs.iter().copied());
        for (gate, &standing) in standings.iter().enumerate() {
            let form = (needed[gate] && standing != Standing::Copied).then(|| linear.form(gate)).flatten();
            let passes_one = |&arg: &Gate| linear.is_open(arg) && linear.has_product[arg];
            let has_product = linear.factors(gate).is_some() || source.circuit.args(gate).iter().any(passes_one);
            linear.has_product.push(form.is_some() && has_product);
            linear.forms.push(form);
        }
        linear
    }

    pub fn is_open(&self, gate: Gate) -> bool {
        self.forms[gate].is_some() && self.standings[gate] == Standing::Open
    }

    /// Of a half of a product, unless one of them is 1.
    pub fn factors(&self, gate: Gate) -> Option<Addend> {
        let factor = |gate: Gate| self.source.constant(gate).map_or(Factor::Value(gate), Factor::Constant);
        match (self.source.circuit.op(gate), &self.source.circuit.args(gate)[..]) {
            (Operator::Mul | Operator::MulHigh, &[left, right]) => {
                let [left, right] = [left, right].map(factor);
                Some([left.min(right), left.max(right)]).filter(|factors| !factors.contains(&ONE))
            }
            _ => None,
        }
    }

    pub fn max(&self, factor: Factor) -> u32 {
        match factor {
            Factor::Constant(value) => value,
            Factor::Value(gate) => {
                let own = self.forms[gate].as_ref().and_then(|form| u32::try_from(self.algebra.range(form).high).ok());
                own.unwrap_or(u32::MAX).min(self.source.max(gate))
            }
        }
    }

    fn atom(&mut self, addend: Addend) -> LinearForm {
        if let Some(known) = self.atoms.get(&addend) {
            return known.clone();
        }
        let (name, atom) = (self.names.fresh("addend", 64, Spread::Uniform, Role::Input), self.algebra.atoms().len());
        let most = BigInt::from(self.max(addend[0])) * self.max(addend[1]);
        let form = self.algebra.define(Definition::Opaque(name), Range::between(BigInt::ZERO, most));
        self.addends.insert(atom, addend);
        self.atoms.insert(addend, form.clone());
        form
    }

    fn operand(&mut self, gate: Gate) -> LinearForm {
        match (self.source.constant(gate), &self.forms[gate]) {
            (Some(value), _) => LinearForm::constant(value),
            (None, Some(form)) if self.is_open(gate) => form.clone(),
            _ => self.atom([Factor::Value(gate), ONE]),
        }
    }

    fn form(&mut self, gate: Gate) -> Option<LinearForm> {
        use Operator::*;
        let (op, args) = (self.source.circuit.op(gate), self.source.circuit.args(gate));
        let constant = |index: usize| self.source.constant(args[index]);
        let other_than = |value: u32| (0..2).find(|&index| constant(index) == Some(value)).map(|index| args[1 - index]);
        let total = match op {
            Mul | MulHigh => match self.factors(gate) {
                Some(factors) => self.atom(factors),
                None => self.operand(other_than(1)?),
            },
            Sum | Carry => args.iter().fold(LinearForm::constant(0), |total, &arg| {
                let operand = self.operand(arg);
                self.algebra.sum(&total, 1, &operand)
            }),
            Select if (constant(1), constant(2)) == (Some(1), Some(0)) => return Some(self.operand(args[0])),
            BoolNot if !self.is_open(args[0]) => return None,
            Not | BoolNot => return Some(self.operand(args[0]).affine(-1, if op == Not { u32::MAX } else { 1 })),
            Or | Xor if other_than(0).is_some() => return Some(self.operand(other_than(0)?)),
            And if constant(0).or(constant(1)).is_some_and(|mask| mask == 1 || mask == u32::MAX) => {
                let (mask, value) = [1, u32::MAX].into_iter().find_map(|mask| Some((mask, other_than(mask)?)))?;
                let value = self.operand(value);
                return (self.algebra.range(&value).high <= mask.into()).then_some(value);
            }
            Eq if other_than(0).is_some_and(|it| self.is_open(it)) => {
                let bit = self.operand(other_than(0)?);
                return (self.algebra.range(&bit).high <= BigInt::one()).then(|| bit.affine(-1, 1));
            }
            Or | Xor | BoolAnd | BoolXor => return self.logic(op, [args[0], args[1]]),
            Borrow => return self.carry_by_compare([args[0], args[1], args[2]]),
            _ => return None,
        };
        let form = if matches!(op, Sum | Mul) { self.algebra.wrap(&total, 32) } else { self.algebra.floor(&total, 32) };
        Some(self.algebra.word(form, if op == Carry { 1 } else { 32 }))
    }

    /// Logic on two carries is a sum if they exclude each other.
    fn logic(&mut self, op: Operator, args: [Gate; 2]) -> Option<LinearForm> {
        args.iter().all(|&arg| self.is_open(arg)).then_some(())?;
        let [left, right] = args.map(|arg| self.operand(arg));
        [&left, &right].iter().all(|form| self.algebra.range(form).high <= BigInt::one()).then_some(())?;
        let both = self.without_new_atoms(|algebra| algebra.both(&left, &right))?;
        let total = self.algebra.sum(&left, 1, &right);
        let form = match op {
            Operator::BoolAnd => both,
            _ => self.algebra.sum(&total, if op == Operator::Or { -1 } else { -2 }, &both),
        };
        Some(self.algebra.word(form, 1))
    }

    /// A sum is below its operand exactly if it has carried, and so is `!a` below `b`.
    fn carry_by_compare(&mut self, [left, right, borrow]: [Gate; 3]) -> Option<LinearForm> {
        let (own, borrow) = (self.forms[left].clone()?, self.operand(borrow));
        let is_complement = self.source.circuit.op(left) == Operator::Not;
        let rights = [Some(self.operand(right)), self.forms[right].clone()];
        rights.into_iter().flatten().find_map(|right| {
            let carry = |algebra: &mut Algebra| {
                let gap = algebra.sum(&own, -1, &right);
                let gap = algebra.sum(&gap, -1, &borrow);
                let below = algebra.floor(&gap, 32).affine(-1, 0);
                algebra.word(below, 1)
            };
            if is_complement { Some(carry(&mut self.algebra)) } else { self.without_new_atoms(carry) }
        })
    }

    fn without_new_atoms(&mut self, make: impl FnOnce(&mut Algebra) -> LinearForm) -> Option<LinearForm> {
        let (count, form) = (self.algebra.atoms().len(), make(&mut self.algebra));
        let new = form.parts.iter().map(|&(atom, _)| atom).filter(|&atom| atom >= count);
        self.strays.extend(new);
        form.parts.iter().all(|(atom, _)| !self.strays.contains(atom)).then_some(form)
    }
}
