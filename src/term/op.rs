//! The operators, and what each computes within one lane.

use num_bigint::BigUint;
use num_traits::{One, ToPrimitive, Zero};

use super::float::{FloatClass, FloatOrder};

/// Arithmetic and shifts follow SMT-LIB: a count of the width or more shifts everything out,
/// `x / 0` is all ones and `x % 0` is `x`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Var(u32),
    Const(BigUint),
    Not,
    And,
    Or,
    Xor,
    Add,
    Sub,
    Mul,
    UDiv,
    URem,
    Shl,
    Lshr,
    Ashr,
    Eq,
    Ult,
    Slt,
    /// Condition, value if true, value if false.
    Ite,
    /// The operand's bits from this one up, as many as the node is wide.
    Extract(u32),
    /// High part, low part.
    Concat,
    Sext,
    Popcount,
    /// Both zero counts give the width for 0.
    Clz,
    Ctz,
    Reverse,
    /// Whether two IEEE values of 16, 32 or 64 bits stand in one of these orders.
    FloatCompare(FloatOrder),
    /// Whether an IEEE value is in one of these classes.
    FloatClass(FloatClass),
    /// The lane's index, 32 bits wide.
    LaneId,
    /// The lane's own bit of a uniform mask.
    LaneBit,
    /// The mask of a Boolean's values in all lanes, inactive ones included.
    Ballot,
    /// A value as another lane sees it; the 32-bit index is taken modulo the wave size.
    ReadLane,
}

/// The value with the low `width` bits set.
pub fn ones(width: u32) -> BigUint {
    (BigUint::one() << width) - 1u8
}

impl Op {
    pub fn is_commutative(&self) -> bool {
        matches!(self, Op::And | Op::Or | Op::Xor | Op::Add | Op::Mul | Op::Eq)
    }

    /// Whether the result is a function of the same lane's operands alone.
    pub fn is_lanewise(&self) -> bool {
        !matches!(self, Op::Var(_) | Op::LaneId | Op::LaneBit | Op::Ballot | Op::ReadLane)
    }

    /// The result of a lanewise operator. `last_width` is the width of the last operand.
    pub fn apply(&self, args: &[&BigUint], last_width: u32, width: u32) -> BigUint {
        let wrap = |value: BigUint| value & ones(width);
        let negative = |value: &BigUint| value.bit(u64::from(last_width) - 1);
        let count = || args[1].to_u32().map_or(width, |count| count.min(width));
        let float = |index: usize| args[index].to_u64().expect("floats have at most 64 bits");
        let sign_fill = |from: u32| if negative(args[0]) { ones(width) ^ ones(from) } else { BigUint::ZERO };
        match self {
            Op::Const(value) => value.clone(),
            Op::Not => args[0] ^ ones(width),
            Op::And => args[0] & args[1],
            Op::Or => args[0] | args[1],
            Op::Xor => args[0] ^ args[1],
            Op::Add => wrap(args[0] + args[1]),
            Op::Sub => wrap(args[0] + (BigUint::one() << width) - args[1]),
            Op::Mul => wrap(args[0] * args[1]),
            Op::UDiv if args[1].is_zero() => ones(width),
            Op::UDiv => args[0] / args[1],
            Op::URem if args[1].is_zero() => args[0].clone(),
            Op::URem => args[0] % args[1],
            Op::Shl => wrap(args[0] << count()),
            Op::Lshr => args[0] >> count(),
            Op::Ashr => (args[0] >> count()) | sign_fill(width - count()),
            Op::Eq => (args[0] == args[1]).into(),
            Op::Ult => (args[0] < args[1]).into(),
            Op::Slt => ((!negative(args[0]), args[0]) < (!negative(args[1]), args[1])).into(),
            Op::Ite => args[if args[0].is_zero() { 2 } else { 1 }].clone(),
            Op::Extract(low) => wrap(args[0] >> *low),
            Op::Concat => (args[0] << last_width) | args[1],
            Op::Sext => args[0] | sign_fill(last_width),
            Op::Popcount => args[0].count_ones().into(),
            Op::Clz => (u64::from(width) - args[0].bits()).into(),
            Op::Ctz => args[0].trailing_zeros().unwrap_or(width.into()).into(),
            Op::Reverse => {
                (0..width).fold(BigUint::ZERO, |sum, bit| sum << 1u8 | BigUint::from(args[0].bit(bit.into())))
            }
            Op::FloatCompare(orders) => orders.holds(float(0), float(1), last_width).into(),
            Op::FloatClass(classes) => classes.holds(float(0), last_width).into(),
            Op::Var(_) | Op::LaneId | Op::LaneBit | Op::Ballot | Op::ReadLane => {
                unreachable!("{self:?} needs a whole wave")
            }
        }
    }
}
