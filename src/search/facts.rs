//! Known bits and an upper bound: what conditions of rules are decided by.

use crate::rule::{Operator, Sort};

/// True of a value in every active lane. A Boolean is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Facts {
    pub zeros: u32,
    /// Also the least that the value can be.
    pub ones: u32,
    pub max: u32,
    /// As a signed number, the value is from `-magnitude - 1` to `magnitude`.
    pub magnitude: u32,
}

const SIGN: u32 = 1 << 31;

fn low_bits(count: u32) -> u32 {
    !u32::MAX.checked_shl(count).unwrap_or(0)
}

impl Facts {
    pub fn unknown(sort: Sort) -> Facts {
        Facts::at_most(if sort == Sort::Bool { 1 } else { u32::MAX })
    }

    pub fn exactly(value: u32) -> Facts {
        Facts::new(!value, value, value)
    }

    pub fn at_most(max: u32) -> Facts {
        Facts::new(0, 0, max)
    }

    fn new(zeros: u32, ones: u32, max: u32) -> Facts {
        let max = max.min(!zeros);
        let magnitude = if max < SIGN { max } else { (!ones).min(!SIGN) };
        Facts { zeros: zeros | !low_bits(32 - max.leading_zeros()), ones, max, magnitude }
    }

    fn within(self, magnitude: u64) -> Facts {
        Facts { magnitude: magnitude.min(self.magnitude.into()) as u32, ..self }
    }

    fn bits(zeros: u32, ones: u32) -> Facts {
        Facts::new(zeros, ones, u32::MAX)
    }

    /// A Boolean that is true or false as shown, or else unknown.
    fn decided(is_true: bool, is_false: bool) -> Facts {
        if is_true || is_false { Facts::exactly(is_true.into()) } else { Facts::unknown(Sort::Bool) }
    }

    pub fn constant(self) -> Option<u32> {
        (self.max == self.ones).then_some(self.ones)
    }

    /// What two descriptions of one value say together.
    pub fn meet(self, other: Facts) -> Facts {
        Facts::new(self.zeros | other.zeros, self.ones | other.ones, self.max.min(other.max))
            .within(self.magnitude.min(other.magnitude).into())
    }

    /// What holds of a value that is one of the two.
    fn join(self, other: Facts) -> Facts {
        Facts::new(self.zeros & other.zeros, self.ones & other.ones, self.max.max(other.max))
            .within(self.magnitude.max(other.magnitude).into())
    }

    /// A value near `value` that these facts allow.
    pub fn admit(self, value: u32) -> u32 {
        let value = value & !self.zeros | self.ones;
        if value <= self.max {
            value
        } else {
            (self.max - (value - self.max - 1) / 2 * (value & 1)).max(self.ones) & !self.zeros | self.ones
        }
    }

    fn not(self) -> Facts {
        Facts::bits(self.ones, self.zeros).within(self.magnitude.into())
    }

    /// Flipping the sign bit turns signed order into unsigned order.
    fn biased(self) -> Facts {
        Facts::bits(self.zeros & !SIGN | self.ones & SIGN, self.ones & !SIGN | self.zeros & SIGN)
    }

    pub fn of(op: Operator, args: &[Facts]) -> Facts {
        use Operator::*;
        if op.is_lanewise() && args.iter().all(|arg| arg.constant().is_some()) {
            return Facts::exactly(op.apply(std::array::from_fn(|index| args.get(index).map_or(0, |arg| arg.ones))));
        }
        match (op, args) {
            (Not, &[a]) => a.not(),
            (BoolNot, &[a]) => Facts::decided(a.max == 0, a.ones == 1),
            (And | BoolAnd, &[a, b]) => Facts::new(a.zeros | b.zeros, a.ones & b.ones, a.max.min(b.max)),
            (Or, &[a, b]) => Facts::bits(a.zeros & b.zeros, a.ones | b.ones),
            (Xor | BoolXor, &[a, b]) => {
                Facts::bits(a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros)
            }
            (Sum, &[a, b, c]) => Facts::sum(a, b, c),
            (Diff, &[a, b, c]) => {
                let never_wraps = Facts::borrow(a, b, c).max == 0;
                let max = if never_wraps { a.max.saturating_sub(b.ones) } else { u32::MAX };
                Facts::sum(a, b.not(), Facts::of(BoolNot, &[c])).meet(Facts::at_most(max))
            }
            (Carry, &[a, b, c]) => {
                let overflows = |a: u32, b: u32, c: u32| u64::from(a) + u64::from(b) + u64::from(c) > u32::MAX.into();
                Facts::decided(overflows(a.ones, b.ones, c.ones), !overflows(a.max, b.max, c.max))
            }
            (Borrow, &[a, b, c]) => Facts::borrow(a, b, c),
            (SignedBorrow, &[a, b, c]) => Facts::borrow(a.biased(), b.biased(), c),
            (Eq, &[a, b]) => Facts::decided(
                false,
                a.ones & b.zeros != 0 || a.zeros & b.ones != 0 || a.ones > b.max || b.ones > a.max,
            ),
            (Mul, &[a, b]) => {
                Facts::new(low_bits(a.zeros.trailing_ones() + b.zeros.trailing_ones()), 0, a.max.saturating_mul(b.max))
                    .within((u64::from(a.magnitude) + 1) * (u64::from(b.magnitude) + 1))
            }
            (Permute | AmdPermute | NvidiaPermute, &[high, low, how]) if how.constant().is_some() => Facts::bits(
                !op.apply([!high.zeros, !low.zeros, how.ones, 0]),
                op.apply([high.ones, low.ones, how.ones, 0]),
            ),
            (MulHigh, &[a, b]) => Facts::at_most(MulHigh.apply([a.max, b.max, 0, 0])),
            (Shl | Lshr | Ashr, &[a, count]) => Facts::shift(op, a, count),
            (Funnel, &[high, low, count]) if count.constant().is_some() => Facts::bits(
                op.apply([high.zeros, low.zeros, count.ones, 0]),
                op.apply([high.ones, low.ones, count.ones, 0]),
            ),
            (UMin, &[a, b]) => a.join(b).meet(Facts::at_most(a.max.min(b.max))),
            (SMax, &[a, b] | &[b, a]) if a.max < SIGN => a.join(b).meet(Facts::at_most(a.max.max(b.magnitude))),
            (SMin, &[a, b]) if a.max.max(b.max) < SIGN => Facts::of(UMin, args),
            (UMax | SMin | SMax, &[a, b]) => a.join(b),
            (UAddSat, &[a, b]) => Facts::at_most(a.max.saturating_add(b.max)),
            (USubSat, &[a, b]) => Facts::at_most(a.max.saturating_sub(b.ones)),
            (Popcount, &[a]) => Facts::at_most(a.zeros.count_zeros()),
            (Clz, &[a]) => Facts::at_most(a.ones.leading_zeros()),
            (Ctz, &[a]) => Facts::at_most(a.ones.trailing_zeros()),
            (Reverse, &[a]) => Facts::bits(a.zeros.reverse_bits(), a.ones.reverse_bits()),
            (Select, &[condition, a, b]) => {
                condition.constant().map_or(a.join(b), |taken| if taken == 1 { a } else { b })
            }
            (FirstLane, &[a]) => a,
            (BallotLow | BallotHigh, &[a]) if a.max == 0 => a,
            _ => Facts::unknown(op.sort()),
        }
    }

    fn sum(a: Facts, b: Facts, c: Facts) -> Facts {
        let most = (!a.zeros).wrapping_add(!b.zeros).wrapping_add(c.max);
        let least = a.ones.wrapping_add(b.ones).wrapping_add(c.ones);
        // A bit's carry in is known where it is the same in the least and in the greatest sum.
        let carry_known = !((most ^ !a.zeros ^ !b.zeros) ^ (least ^ a.ones ^ b.ones));
        let known = (a.zeros | a.ones) & (b.zeros | b.ones) & carry_known;
        // A large enough positive number makes a small signed one positive.
        let bound = |own: Facts, other: Facts| {
            if other.ones > own.magnitude && other.max < SIGN { own.magnitude } else { own.max }
        };
        let max = bound(a, b).saturating_add(b.max).min(bound(b, a).saturating_add(a.max)).saturating_add(c.max);
        Facts::new(!least & known, least & known, max).within(u64::from(a.magnitude) + u64::from(b.magnitude) + 1)
    }

    fn borrow(a: Facts, b: Facts, c: Facts) -> Facts {
        let below = |a: u32, b: u32, c: u32| u64::from(a) < u64::from(b) + u64::from(c);
        Facts::decided(below(a.max, b.ones, c.ones), !below(a.ones, b.max, c.max))
    }

    fn shift(op: Operator, a: Facts, count: Facts) -> Facts {
        let shifted = |value: u32| op.apply([value, count.ones, 0, 0]);
        match (op, count.constant()) {
            (Operator::Lshr, Some(_)) => Facts::new(!shifted(!a.zeros), shifted(a.ones), shifted(a.max)),
            (Operator::Shl, Some(count)) => Facts::bits(!shifted(!a.zeros), shifted(a.ones))
                .within(((u64::from(a.magnitude) + 1) << count.min(32)) - 1),
            (_, Some(_)) => Facts::bits(!shifted(!a.zeros), shifted(a.ones)).within(shifted(a.magnitude).into()),
            (Operator::Shl, None) => Facts::bits(low_bits(a.zeros.trailing_ones().saturating_add(count.ones)), 0),
            (_, None) if op == Operator::Lshr || a.max < SIGN => Facts::at_most(shifted(a.max)),
            (_, None) => Facts::unknown(Sort::Word),
        }
    }
}
