//! Cheap upper bounds on terms. Proofs trust them.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::{Op, Term, Terms, ones};

/// How far to look beyond the terms whose bounds are known.
const MAX_DEPTH: u32 = 24;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bound {
    /// The largest unsigned value.
    pub max: BigUint,
    /// The bits that can be set.
    pub mask: BigUint,
}

impl Bound {
    pub fn up_to(max: BigUint) -> Self {
        Bound { mask: ones(max.bits() as u32), max }
    }

    fn within(mask: BigUint) -> Self {
        Bound { max: mask.clone(), mask }
    }

    pub fn any(width: u32) -> Self {
        Bound::within(ones(width))
    }

    /// Holds where `value` is within the bound.
    pub fn holds(&self, terms: &mut Terms, value: Term) -> Term {
        let (width, mut facts) = (terms.width(value), Vec::new());
        if self.max < ones(width) {
            let limit = terms.big_constant(&self.max + 1u8, width);
            facts.push(terms.ult(value, limit));
        }
        let gaps = ones(self.max.bits() as u32) & (&self.mask ^ ones(width));
        if gaps.bits() > 0 {
            let (gaps, zero) = (terms.big_constant(gaps, width), terms.constant(0, width));
            let stray = terms.and(value, gaps);
            facts.push(terms.eq(stray, zero));
        }
        terms.all(facts)
    }

    /// A bound on a value that is within this one or the other.
    pub fn either(&self, other: &Bound) -> Bound {
        Bound { max: (&self.max).max(&other.max).clone(), mask: &self.mask | &other.mask }
    }
}

#[derive(Default)]
pub struct Bounds {
    known: FxHashMap<Term, Bound>,
    /// For a variable, the term whose value it has.
    stand_ins: FxHashMap<Term, Term>,
}

impl Bounds {
    /// Takes `variable` to be within `bound`.
    pub fn assume(&mut self, variable: Term, bound: Bound) {
        self.known.insert(variable, bound);
    }

    /// Takes `variable` to have the value of `term`.
    pub fn equate(&mut self, terms: &Terms, variable: Term, term: Term) {
        let bound = self.of(terms, term);
        self.assume(variable, bound);
        self.stand_ins.insert(variable, term);
    }

    pub fn of(&mut self, terms: &Terms, term: Term) -> Bound {
        self.find(terms, term, MAX_DEPTH)
    }

    /// How many bits hold the value as a signed number.
    pub fn signed_bits(&mut self, terms: &Terms, term: Term) -> u32 {
        let node = terms.node(self.stand_ins.get(&term).copied().unwrap_or(term));
        let extended = match &node.op {
            Op::Sext => terms.width(node.args[0]),
            Op::Concat => spelled_out_extension(terms, node.args[0], node.args[1]).unwrap_or(node.width),
            Op::Ashr => {
                node.width - terms.as_u64(node.args[1]).map_or(0, |count| count.min(u64::from(node.width) - 1) as u32)
            }
            Op::Const(value) => (value ^ ones(node.width)).bits() as u32 + 1,
            _ => node.width,
        };
        extended.min(self.of(terms, term).max.bits() as u32 + 1).min(node.width)
    }

    fn find(&mut self, terms: &Terms, term: Term, depth: u32) -> Bound {
        if let Some(known) = self.known.get(&term) {
            return known.clone();
        }
        let all = ones(terms.width(term));
        let derived = depth.checked_sub(1).and_then(|depth| self.derive(terms, term, depth));
        let bound = derived.filter(|bound| bound.mask <= all).unwrap_or_else(|| Bound::within(all));
        self.known.insert(term, bound.clone());
        bound
    }

    /// A bound that holds provided that it fits the term's width.
    fn derive(&mut self, terms: &Terms, term: Term, depth: u32) -> Option<Bound> {
        let node = terms.node(term);
        let mut arg = |index: usize| self.find(terms, node.args[index], depth);
        let count = || terms.as_u64(node.args[1]).filter(|&count| count < node.width.into());
        Some(match &node.op {
            Op::Const(value) => Bound::within(value.clone()),
            Op::And => Bound::within(arg(0).mask & arg(1).mask),
            Op::Or | Op::Xor => Bound::within(arg(0).mask | arg(1).mask),
            Op::Add => Bound::up_to(arg(0).max + arg(1).max),
            Op::Mul => Bound::up_to(arg(0).max * arg(1).max),
            Op::Shl => Bound::within((arg(0).mask << count()?) & ones(node.width)),
            Op::Lshr => match count() {
                Some(count) => Bound { max: arg(0).max >> count, mask: arg(0).mask >> count },
                None => Bound::up_to(arg(0).max),
            },
            Op::Ite
                if terms.node(node.args[0]).op == Op::Ult && terms.node(node.args[0]).args[..] == node.args[1..] =>
            {
                let (one, other) = (arg(1), arg(2));
                let least = Bound::up_to(one.max.min(other.max));
                Bound { mask: least.mask & (one.mask | other.mask), ..least }
            }
            Op::Ite => arg(1).either(&arg(2)),
            Op::URem => Bound::up_to(terms.as_constant(node.args[1]).filter(|divisor| divisor.bits() > 0)? - 1u8),
            Op::Extract(low) => {
                let mask = (arg(0).mask >> low) & ones(node.width);
                Bound { max: (arg(0).max >> low).min(mask.clone()), mask }
            }
            Op::Concat => {
                let (high, low, shift) = (arg(0), arg(1), terms.width(node.args[1]));
                Bound { max: high.max << shift | low.max, mask: high.mask << shift | low.mask }
            }
            Op::Popcount | Op::Clz | Op::Ctz => Bound::up_to(node.width.into()),
            _ => return None,
        })
    }
}

/// The width of `low`, if `high` selects between ones and zeros by its sign.
fn spelled_out_extension(terms: &Terms, high: Term, low: Term) -> Option<u32> {
    let (Op::Ite, &[sign, ones, zeros]) = (&terms.node(high).op, &terms.node(high).args[..]) else { return None };
    let top_bit = |term: Term| match terms.node(term).op {
        Op::Extract(first) => (terms.node(term).args[0], first + terms.width(term) - 1),
        _ => (term, terms.width(term) - 1),
    };
    (terms.is_all_ones(ones) && terms.is_zero(zeros) && top_bit(sign) == top_bit(low)).then(|| terms.width(low))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::term::{Batch, Column, Spread};

    #[test]
    fn no_value_is_outside_its_bound() {
        use Terms as T;
        let operations = [T::and, T::or, T::xor, T::add, T::mul, T::shl, T::lshr, T::ashr, T::umax, T::umin, T::urem];
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..200 {
            let (mut terms, mut batch, mut bounds) = (Terms::new(32), Batch::new(256), Bounds::default());
            let input = terms.input("x", 8, Spread::PerLane);
            batch.set(input, Column::Narrow((0..256).collect()));
            let mut pool =
                vec![input, terms.constant(rng.u64(..8), 8), terms.constant(rng.u64(..), 8), terms.clz(input)];
            for _ in 0..30 {
                let [left, right] = [(); 2].map(|()| pool[rng.usize(..pool.len())]);
                let part = terms.extract(left, rng.u32(..4), rng.u32(1..5));
                let term = match rng.u8(..7) {
                    6 => {
                        let (sign, spare) = (terms.sign(if rng.bool() { part } else { right }), 8 - terms.width(part));
                        let (ones, zeros) = (terms.all_ones(spare), terms.constant(0, spare));
                        let high = terms.ite(sign, ones, zeros);
                        terms.concat(high, part)
                    }
                    0 | 1 => terms.zext(part, 8),
                    2 => terms.sext(part, 8),
                    _ => rng.choice(operations).unwrap()(&mut terms, left, right),
                };
                let (Bound { max, mask }, spare) = (bounds.of(&terms, term), 8 - bounds.signed_bits(&terms, term));
                for &value in batch.evaluate(&terms, term).narrow() {
                    assert!(BigUint::from(value) <= max && BigUint::from(value) & &mask == value.into());
                    assert_eq!((value as i8) << spare >> spare, value as i8);
                }
                pool.push(term);
            }
        }
    }
}
