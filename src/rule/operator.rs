//! The operators of the rule language, on 32-bit words and Booleans.

use strum::IntoEnumIterator;

use super::lanes::{self, amd_permute, nvidia_permute};
use crate::term::{FloatClass, FloatOrder};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Sort {
    Word,
    /// Evaluates to 0 or 1.
    Bool,
}

/// The primitives. `add`, `ult`, Boolean `or` and the like are defined on them in
/// `rewrites/prelude.rules`, so that one rule about an adder covers all of its uses.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    strum::EnumDiscriminants,
    serde::Serialize,
    serde::Deserialize,
)]
#[strum_discriminants(name(Variant))]
pub enum Operator {
    /// A rule's variable, or a function's input.
    Var(u16, Sort),
    Word(u32),
    Bool(bool),
    Not,
    And,
    Or,
    Xor,
    /// `a + b + c`, with a Boolean `c`.
    Sum,
    /// `a - b - c`, with a Boolean `c`.
    Diff,
    Mul,
    MulHigh,
    SignedMulHigh,
    /// A count of 32 or more shifts everything out.
    Shl,
    Lshr,
    Ashr,
    /// The low word of `high:low >> (count & 31)`.
    Funnel,
    UMin,
    UMax,
    SMin,
    SMax,
    UAddSat,
    USubSat,
    SAddSat,
    SSubSat,
    Popcount,
    Clz,
    Ctz,
    Reverse,
    Select,
    /// Per bit, bit `4a + 2b + c` of the first operand.
    Lookup,
    /// The low three bits of each byte of the last operand pick a byte of `high:low`.
    Permute,
    /// The same with each vendor's own selectors.
    AmdPermute,
    NvidiaPermute,
    Packed(lanes::Packed),
    Dot(lanes::Dot),
    /// A word of the mask of the active lanes where a Boolean holds.
    BallotLow,
    BallotHigh,
    /// The value in the first active lane.
    FirstLane,
    /// The lane's own bit of a uniform mask, which is given as its low word and its high word.
    LaneBit,
    BoolNot,
    BoolAnd,
    BoolXor,
    Eq,
    /// The carry out of `Sum`.
    Carry,
    /// The borrow out of `Diff`: `a < b + c`.
    Borrow,
    /// `a < b + c` with `a` and `b` signed: the top of a signed compare.
    SignedBorrow,
    /// Ordered compares only; the others are their negations. This one is of the operands' low halves.
    Compare16(FloatOrder),
    Compare32(FloatOrder),
    /// Low and high word of the left, then of the right.
    Compare64(FloatOrder),
    /// A float and a set of classes.
    Class16,
    Class32,
    Class64,
}

use Operator::*;
use Sort::{Bool as B, Word as W};

#[rustfmt::skip]
const NAMES: [(Operator, &str); 44] = [
    (Not, "not"), (And, "and"), (Or, "or"), (Xor, "xor"), (Sum, "sum"), (Diff, "diff"), (Mul, "mul"),
    (MulHigh, "mulhi"), (SignedMulHigh, "smulhi"), (Shl, "shl"), (Lshr, "lshr"), (Ashr, "ashr"), (Funnel, "funnel"),
    (UMin, "umin"), (UMax, "umax"), (SMin, "smin"), (SMax, "smax"), (UAddSat, "uadd-sat"), (USubSat, "usub-sat"),
    (SAddSat, "sadd-sat"), (SSubSat, "ssub-sat"), (Popcount, "popcount"), (Clz, "clz"), (Ctz, "ctz"),
    (Reverse, "reverse"), (Select, "select"), (Lookup, "lookup"), (Permute, "permute"), (BallotLow, "ballot"),
    (BallotHigh, "ballot-high"), (FirstLane, "first-lane"), (BoolNot, "not"), (BoolAnd, "and"), (BoolXor, "xor"),
    (Eq, "eq"), (Carry, "carry"), (Borrow, "borrow"), (SignedBorrow, "sborrow"), (Class32, "class32"),
    (Class64, "class64"), (Class16, "class16"), (AmdPermute, "perm"), (NvidiaPermute, "prmt"), (LaneBit, "lane-bit"),
];

/// Runs `$body` with `$f` bound to the operator's function on four words. Each arm has its own
/// closure type, so a loop in `$body` is compiled, and vectorised, once per operator.
macro_rules! with_function {
    ($operator:expr, |$f:ident| $body:expr) => {
        with_function!(@arms $operator, $f, $body;
            Word(value) => |_, _, _, _| value,
            Bool(value) => |_, _, _, _| value.into(),
            Not => |a, _, _, _| !a,
            And | BoolAnd => |a, b, _, _| a & b,
            Or => |a, b, _, _| a | b,
            Xor | BoolXor => |a, b, _, _| a ^ b,
            Sum => |a, b, c, _| a.wrapping_add(b).wrapping_add(c),
            Diff => |a, b, c, _| a.wrapping_sub(b).wrapping_sub(c),
            Mul => |a, b, _, _| a.wrapping_mul(b),
            MulHigh => |a, b, _, _| ((u64::from(a) * u64::from(b)) >> 32) as u32,
            SignedMulHigh => |a, b, _, _| ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32,
            Shl => |a, b, _, _| a.checked_shl(b).unwrap_or(0),
            Lshr => |a, b, _, _| a.checked_shr(b).unwrap_or(0),
            Ashr => |a, b, _, _| (a as i32 >> b.min(31)) as u32,
            Funnel => |a, b, c, _| (pair(b, a) >> (c & 31)) as u32,
            UMin => |a, b, _, _| a.min(b),
            UMax => |a, b, _, _| a.max(b),
            SMin => |a, b, _, _| (a as i32).min(b as i32) as u32,
            SMax => |a, b, _, _| (a as i32).max(b as i32) as u32,
            UAddSat => |a, b, _, _| a.saturating_add(b),
            USubSat => |a, b, _, _| a.saturating_sub(b),
            SAddSat => |a, b, _, _| (a as i32).saturating_add(b as i32) as u32,
            SSubSat => |a, b, _, _| (a as i32).saturating_sub(b as i32) as u32,
            Popcount => |a, _, _, _| a.count_ones(),
            Clz => |a, _, _, _| a.leading_zeros(),
            Ctz => |a, _, _, _| a.trailing_zeros(),
            Reverse => |a, _, _, _| a.reverse_bits(),
            Select => |a, b, c, _| if a != 0 { b } else { c },
            Lookup => |table, a, b, c| lookup(table as u8, [a, b, c].map(u64::from)) as u32,
            Permute => |a, b, c, _| u32::from_le_bytes(c.to_le_bytes().map(|at| (pair(b, a) >> (8 * (at & 7))) as u8)),
            AmdPermute => |a, b, c, _| amd_permute(pair(b, a), c),
            NvidiaPermute => |a, b, c, _| nvidia_permute(pair(b, a), c),
            Packed(op) => |a, b, _, _| op.apply(a, b),
            Dot(dot) => |a, b, _, _| dot.apply([a, b]),
            Compare16(orders) => |a, b, _, _| orders.holds((a & 0xffff).into(), (b & 0xffff).into(), 16).into(),
            Class16 => |a, b, _, _| b >> FloatClass::index((a & 0xffff).into(), 16) & 1,
            BoolNot => |a, _, _, _| a ^ 1,
            Eq => |a, b, _, _| (a == b).into(),
            Carry => |a, b, c, _| u32::from(!a < b) | (u32::from(!a == b) & c),
            Borrow => |a, b, c, _| u32::from(a < b) | (u32::from(a == b) & c),
            SignedBorrow => |a, b, c, _| u32::from((a as i32) < b as i32) | (u32::from(a == b) & c),
            Compare32(orders) => |a, b, _, _| orders.holds(a.into(), b.into(), 32).into(),
            Compare64(orders) => |a, b, c, d| orders.holds(pair(a, b), pair(c, d), 64).into(),
            Class32 => |a, b, _, _| b >> FloatClass::index(a.into(), 32) & 1,
            Class64 => |a, b, c, _| c >> FloatClass::index(pair(a, b), 64) & 1,
        )
    };
    (@arms $operator:expr, $f:ident, $body:expr; $($pattern:pat => $function:expr,)*) => {
        match $operator {
            $($pattern => {
                let $f = on_words($function);
                $body
            })*
            other @ (Var(..) | BallotLow | BallotHigh | FirstLane | LaneBit) => unreachable!("{other:?} is not lanewise"),
        }
    };
}

/// LLVM's name for an ordered compare.
pub fn order_name(orders: FloatOrder) -> &'static str {
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"][usize::from(orders.0)]
}

fn on_words(function: impl Fn(u32, u32, u32, u32) -> u32) -> impl Fn(u32, u32, u32, u32) -> u32 {
    function
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Per bit, bit `4a + 2b + c` of `table`.
pub fn lookup(table: u8, [a, b, c]: [u64; 3]) -> u64 {
    let row = |index: u8| u64::from(table >> index & 1).wrapping_neg();
    let pick = |mask: u64, set: u64, clear: u64| mask & set | !mask & clear;
    let half = |base: u8| pick(b, pick(c, row(base + 3), row(base + 2)), pick(c, row(base + 1), row(base)));
    pick(a, half(4), half(0))
}

impl Operator {
    /// Every operator that takes operands, with its name.
    pub fn named() -> impl Iterator<Item = (Operator, String)> {
        let compares = (1..8).map(FloatOrder).flat_map(|orders| {
            let name = order_name(orders);
            [(Compare16(orders), 16), (Compare32(orders), 32), (Compare64(orders), 64)]
                .map(|(operator, bits)| (operator, format!("f{bits}.{name}")))
        });
        let packed = lanes::Packed::iter().map(|op| (Packed(op), format!("halves.{}", <&str>::from(op))));
        let plain = NAMES.into_iter().chain(lanes::Dot::ALL.map(|(dot, name)| (Dot(dot), name)));
        plain.map(|(operator, name)| (operator, name.to_owned())).chain(compares).chain(packed)
    }

    pub fn constant(value: u32, sort: Sort) -> Operator {
        match sort {
            W => Word(value),
            B => Bool(value != 0),
        }
    }

    #[inline]
    pub fn as_constant(self) -> Option<u32> {
        match self {
            Word(value) => Some(value),
            Bool(value) => Some(value.into()),
            _ => None,
        }
    }

    pub fn operands(self) -> &'static [Sort] {
        match self {
            Var(..) | Word(_) | Bool(_) => &[],
            Not | Popcount | Clz | Ctz | Reverse | FirstLane => &[W],
            BallotLow | BallotHigh | BoolNot => &[B],
            BoolAnd | BoolXor => &[B, B],
            Sum | Diff | Carry | Borrow | SignedBorrow => &[W, W, B],
            Select => &[B, W, W],
            Funnel | Permute | AmdPermute | NvidiaPermute | Class64 => &[W, W, W],
            Lookup | Compare64(_) => &[W, W, W, W],
            _ => &[W, W],
        }
    }

    pub fn sort(self) -> Sort {
        match self {
            Var(_, sort) => sort,
            Bool(_) | BoolNot | BoolAnd | BoolXor | Eq | Carry | Borrow | SignedBorrow => B,
            Compare16(_) | Compare32(_) | Compare64(_) | Class16 | Class32 | Class64 | LaneBit => B,
            _ => W,
        }
    }

    /// The same as `==`, but quick to say no.
    #[inline]
    pub fn is(self, other: Operator) -> bool {
        Variant::from(self) == Variant::from(other) && self == other
    }

    /// A bit for each variant, for sets of operators.
    #[inline]
    pub fn bit(self) -> u64 {
        1 << Variant::from(self) as u8
    }

    /// Whether the first two operands may be swapped.
    #[inline]
    pub fn commutes(self) -> bool {
        matches!(self, And | Or | Xor | Sum | Mul | MulHigh | SignedMulHigh | UAddSat | SAddSat)
            || matches!(self, UMin | UMax | SMin | SMax | BoolAnd | BoolXor | Eq | Carry)
            || matches!(self, Packed(op) if op.on_one().commutes())
    }

    /// Whether the result is a function of the same lane's operands alone.
    pub fn is_lanewise(self) -> bool {
        !matches!(self, Var(..) | BallotLow | BallotHigh | FirstLane | LaneBit)
    }

    /// Whether it has a meaning on values of any one width, as an idiom needs.
    pub fn has_any_width(self) -> bool {
        !matches!(self, Lookup | Permute | AmdPermute | NvidiaPermute | Packed(_) | Dot(_)) && !self.reads_floats()
    }

    pub fn reads_floats(self) -> bool {
        matches!(self, Compare16(_) | Compare32(_) | Compare64(_) | Class16 | Class32 | Class64)
    }

    /// Whether each bit of the result depends on the same bit of the operands alone.
    pub fn is_bitwise(self) -> bool {
        matches!(self, Not | And | Or | Xor)
    }

    /// The result of a lanewise operator. Unused operands are ignored.
    pub fn apply(self, [a, b, c, d]: [u32; 4]) -> u32 {
        with_function!(self, |function| function(a, b, c, d))
    }

    /// `apply` on every row. Each operand is at least as long as `results`.
    #[inline(never)]
    pub fn apply_to_rows(self, operands: [&[u32]; 4], results: &mut [u32]) {
        let [a, b, c, d] = operands.map(|operand| &operand[..results.len()]);
        with_function!(self, |function| {
            for (row, result) in results.iter_mut().enumerate() {
                *result = function(a[row], b[row], c[row], d[row]);
            }
        })
    }
}
