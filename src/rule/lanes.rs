//! Operators on the halves, bytes or nibbles of a word.

use super::Operator;

/// What is done to each half of a word. A count is taken modulo 16.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum Packed {
    Add,
    Sub,
    Mul,
    Shl,
    Lshr,
    Ashr,
    UMin,
    UMax,
    SMin,
    SMax,
    #[strum(serialize = "uadd-sat")]
    UAddSat,
    #[strum(serialize = "usub-sat")]
    USubSat,
    #[strum(serialize = "sadd-sat")]
    SAddSat,
    #[strum(serialize = "ssub-sat")]
    SSubSat,
}

/// The sum of the products of two words' elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Dot {
    /// Of an element of each operand. If they differ, the second operand's low elements are used.
    pub bits: [u8; 2],
    pub signed: [bool; 2],
}

impl Packed {
    /// The operator on one half. Sums and differences take a carry in besides.
    pub fn on_one(self) -> Operator {
        use Operator::*;
        [Sum, Diff, Mul, Shl, Lshr, Ashr, UMin, UMax, SMin, SMax, UAddSat, USubSat, SAddSat, SSubSat][self as usize]
    }

    pub fn apply(self, a: u32, b: u32) -> u32 {
        let half = |a: u16, b: u16| match self {
            Packed::Add => a.wrapping_add(b),
            Packed::Sub => a.wrapping_sub(b),
            Packed::Mul => a.wrapping_mul(b),
            Packed::Shl => a << (b & 15),
            Packed::Lshr => a >> (b & 15),
            Packed::Ashr => (a as i16 >> (b & 15)) as u16,
            Packed::UMin => a.min(b),
            Packed::UMax => a.max(b),
            Packed::SMin => (a as i16).min(b as i16) as u16,
            Packed::SMax => (a as i16).max(b as i16) as u16,
            Packed::UAddSat => a.saturating_add(b),
            Packed::USubSat => a.saturating_sub(b),
            Packed::SAddSat => (a as i16).saturating_add(b as i16) as u16,
            Packed::SSubSat => (a as i16).saturating_sub(b as i16) as u16,
        };
        u32::from(half((a >> 16) as u16, (b >> 16) as u16)) << 16 | u32::from(half(a as u16, b as u16))
    }
}

impl Dot {
    /// Each with its name, such as `dot.s8.u8`.
    pub const ALL: [(Dot, &str); 16] = {
        const fn dot(first: i8, second: i8) -> Dot {
            Dot { bits: [first.unsigned_abs(), second.unsigned_abs()], signed: [first < 0, second < 0] }
        }
        [
            (dot(4, 4), "dot.u4.u4"),
            (dot(4, -4), "dot.u4.s4"),
            (dot(-4, 4), "dot.s4.u4"),
            (dot(-4, -4), "dot.s4.s4"),
            (dot(8, 8), "dot.u8.u8"),
            (dot(8, -8), "dot.u8.s8"),
            (dot(-8, 8), "dot.s8.u8"),
            (dot(-8, -8), "dot.s8.s8"),
            (dot(16, 8), "dot.u16.u8"),
            (dot(16, -8), "dot.u16.s8"),
            (dot(-16, 8), "dot.s16.u8"),
            (dot(-16, -8), "dot.s16.s8"),
            (dot(16, 16), "dot.u16.u16"),
            (dot(16, -16), "dot.u16.s16"),
            (dot(-16, 16), "dot.s16.u16"),
            (dot(-16, -16), "dot.s16.s16"),
        ]
    };

    pub fn apply(self, words: [u32; 2]) -> u32 {
        let element = |side: usize, index: u8| {
            let (bits, raised) = (self.bits[side], words[side] << (32 - self.bits[side] * (index + 1)));
            if self.signed[side] { (raised as i32 >> (32 - bits)) as u32 } else { raised >> (32 - bits) }
        };
        (0..32 / self.bits[0]).fold(0, |sum: u32, at| sum.wrapping_add(element(0, at).wrapping_mul(element(1, at))))
    }
}

/// `v_perm_b32`: a selector of 8 to 11 gives the sign of an odd byte, 12 gives zeros and the rest ones.
pub fn amd_permute(pair: u64, selectors: u32) -> u32 {
    u32::from_le_bytes(selectors.to_le_bytes().map(|at| match at {
        0..8 => pair.to_le_bytes()[usize::from(at)],
        8..12 => (pair.to_le_bytes()[usize::from(2 * at - 15)] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    }))
}

/// `prmt`: each nibble picks a byte, or its sign if the nibble's top bit is set.
pub fn nvidia_permute(pair: u64, selectors: u32) -> u32 {
    u32::from_le_bytes([0, 4, 8, 12].map(|shift| {
        let byte = pair.to_le_bytes()[(selectors >> shift & 7) as usize];
        if selectors >> shift & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    }))
}
