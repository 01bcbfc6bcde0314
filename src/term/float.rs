//! IEEE compares and class tests on bit patterns. Denormals are kept.

use super::{Term, Terms, ones};

/// A set of outcomes of a compare, numbered as LLVM's `fcmp` predicates are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct FloatOrder(pub u8);

/// A set of classes, numbered as for `llvm.is.fpclass` and `v_cmp_class`: signalling and quiet NaN,
/// then from negative to positive infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FloatClass(pub u16);

fn fraction_bits(width: u32) -> u32 {
    match width {
        16 => 10,
        32 => 23,
        64 => 52,
        _ => unreachable!("no float is {width} bits wide"),
    }
}

fn infinity(width: u32) -> u64 {
    (1 << (width - 1)) - (1 << fraction_bits(width))
}

impl FloatOrder {
    pub const EQUAL: u8 = 1;
    pub const GREATER: u8 = 2;
    pub const LESS: u8 = 4;
    pub const UNORDERED: u8 = 8;

    pub fn holds(self, left: u64, right: u64, width: u32) -> bool {
        let magnitude = |bits: u64| bits & ((1 << (width - 1)) - 1);
        let rank = |bits: u64| magnitude(bits) as i64 * if bits == magnitude(bits) { 1 } else { -1 };
        let outcome = match rank(left).cmp(&rank(right)) {
            _ if magnitude(left).max(magnitude(right)) > infinity(width) => Self::UNORDERED,
            std::cmp::Ordering::Less => Self::LESS,
            std::cmp::Ordering::Equal => Self::EQUAL,
            std::cmp::Ordering::Greater => Self::GREATER,
        };
        self.0 & outcome != 0
    }
}

impl FloatClass {
    pub const NAN: u16 = 0x003;
    pub const INFINITE: u16 = 0x204;
    pub const NORMAL: u16 = 0x108;
    pub const DENORMAL: u16 = 0x090;
    pub const ZERO: u16 = 0x060;
    pub const ALL: u16 = 0x3ff;

    /// The number of the class that `bits` is in.
    pub fn index(bits: u64, width: u32) -> u32 {
        let magnitude = bits & ((1 << (width - 1)) - 1);
        if magnitude > infinity(width) {
            return (magnitude >> (fraction_bits(width) - 1)) as u32 & 1;
        }
        let steps = [1, 1 << fraction_bits(width), infinity(width)];
        let size = steps.iter().filter(|&&step| magnitude >= step).count() as u32;
        if bits == magnitude { 6 + size } else { 5 - size }
    }

    pub fn holds(self, bits: u64, width: u32) -> bool {
        self.0 >> Self::index(bits, width) & 1 != 0
    }
}

impl Terms {
    /// `value` with a denormal turned into a zero of the same sign.
    pub fn flush_denormal(&mut self, value: Term) -> Term {
        let width = self.width(value);
        let denormal = self.float_class(FloatClass(FloatClass::DENORMAL), value);
        let sign_bit = self.big_constant(ones(width) ^ ones(width - 1), width);
        let zero = self.and(value, sign_bit);
        self.ite(denormal, zero, value)
    }

    /// `float_compare` spelled in integer operators.
    pub fn float_compare_in_bits(&mut self, orders: FloatOrder, left: Term, right: Term) -> Term {
        let [(left_nan, left), (right_nan, right)] = [left, right].map(|value| {
            let (sign, magnitude) = self.sign_and_magnitude(value);
            let negated = self.neg(magnitude);
            (self.float_class_in_bits(FloatClass(FloatClass::NAN), value), self.ite(sign, negated, magnitude))
        });
        let outcomes = [self.eq(left, right), self.slt(right, left), self.slt(left, right)];
        let ordered = self.any(chosen(outcomes, orders.0.into()));
        let unordered = self.or(left_nan, right_nan);
        let if_unordered = self.boolean(orders.0 & FloatOrder::UNORDERED != 0);
        self.ite(unordered, if_unordered, ordered)
    }

    /// `float_class` spelled in integer operators.
    pub fn float_class_in_bits(&mut self, classes: FloatClass, value: Term) -> Term {
        let width = self.width(value);
        let (sign, magnitude) = self.sign_and_magnitude(value);
        let quiet = infinity(width) + (1 << (fraction_bits(width) - 1));
        // Each class is a run of magnitudes: where it ends, and its negative and positive numbers.
        let runs = [
            (quiet, 0, 0),
            (infinity(width) + 1, 2, 9),
            (infinity(width), 3, 8),
            (1 << fraction_bits(width), 4, 7),
            (1, 5, 6),
        ];
        let quiet_nan = self.boolean(classes.0 & 2 != 0);
        runs.into_iter().fold(quiet_nan, |above, (end, negative, positive)| {
            let [negative, positive] = [negative, positive].map(|class| self.boolean(classes.0 >> class & 1 != 0));
            let member = self.ite(sign, negative, positive);
            let end = self.constant(end, width);
            let within = self.ult(magnitude, end);
            self.ite(within, member, above)
        })
    }

    fn sign_and_magnitude(&mut self, value: Term) -> (Term, Term) {
        let width = self.width(value);
        let low = self.extract(value, 0, width - 1);
        (self.sign(value), self.zext(low, width))
    }
}

fn chosen(terms: [Term; 3], set: u32) -> impl Iterator<Item = Term> {
    terms.into_iter().enumerate().filter(move |(bit, _)| set >> bit & 1 != 0).map(|(_, term)| term)
}
