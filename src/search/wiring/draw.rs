//! The direct ways to put given bits in given places: fields, shifts, permutes and products.

use egg::Id;
use itertools::Itertools;

use super::{Wire, Wires, Wiring};
use crate::rule::{Family, Operator};
use crate::search::Graph;

const MOST_SHIFTS: usize = 3;
/// The selectors of `v_perm_b32` for a byte's sign and for zeros, and the bit that asks `prmt` for a sign.
const AMD_SIGN: u32 = 8;
const AMD_ZERO: u32 = 12;
const NVIDIA_SIGN: u32 = 8;

pub struct Drawer<'g> {
    pub graph: &'g mut Graph,
    pub family: Family,
}

#[derive(Clone, Copy, PartialEq)]
enum Byte {
    Zero,
    Any,
    Of { word: Id, index: u32, is_sign: bool },
}

fn mask_of(wires: &Wires, is_wanted: impl Fn(usize, Wire) -> bool) -> u32 {
    wires.iter().enumerate().fold(0, |mask, (position, &wire)| mask | u32::from(is_wanted(position, wire)) << position)
}

/// Each source with how far left a bit of it goes.
fn moves(wires: &Wires) -> impl Iterator<Item = (usize, Id, i32)> + Clone {
    wires.iter().enumerate().filter_map(|(to, wire)| match *wire {
        Wire::Of(word, from) => Some((to, word, to as i32 - i32::from(from))),
        _ => None,
    })
}

impl Byte {
    fn of(wires: &[Wire]) -> Option<Byte> {
        let Some(&Wire::Of(word, from)) = wires.iter().find(|wire| matches!(wire, Wire::Of(..))) else {
            return Some(if wires.contains(&Wire::Zero) { Byte::Zero } else { Byte::Any });
        };
        let fits = |&is_sign: &bool| {
            let wanted = |bit: u8| Wire::Of(word, from & !7 | if is_sign { 7 } else { bit });
            (0..8).zip(wires).all(|(bit, &wire)| wire == Wire::Any || wire == wanted(bit))
        };
        [false, true].into_iter().find(fits).map(|is_sign| Byte::Of { word, index: u32::from(from / 8), is_sign })
    }

    fn word(self) -> Option<Id> {
        if let Byte::Of { word, .. } = self { Some(word) } else { None }
    }
}

impl Drawer<'_> {
    pub(super) fn all(&mut self, wiring: &Wiring) -> Vec<Id> {
        let used = mask_of(&wiring.wires, |_, wire| wire != Wire::Zero);
        let mut found = self.ways(&wiring.wires);
        if used != u32::MAX {
            let loose = self.ways(&wiring.wires.map(|wire| if wire == Wire::Zero { Wire::Any } else { wire }));
            found.extend(loose.into_iter().map(|word| self.with(Operator::And, word, used)));
        }
        let flip = if wiring.flips & used == 0 { Operator::Or } else { Operator::Xor };
        found.into_iter().map(|word| self.with(flip, word, wiring.flips)).collect()
    }

    fn ways(&mut self, wires: &Wires) -> Vec<Id> {
        let ways =
            [self.by_shifts(wires), self.as_signed_field(wires), self.by_product(wires), self.by_spreading(wires)];
        let more = [self.by_bytes(wires), self.word_by_word(wires)];
        ways.into_iter().chain(more).flatten().chain(self.by_scaling(wires).into_iter().flatten()).collect()
    }

    /// Leaves out what changes nothing.
    fn with(&mut self, op: Operator, word: Id, constant: u32) -> Id {
        let changes = if op == Operator::And { !constant & !self.graph.data(word).facts.zeros } else { constant };
        if changes == 0 {
            return word;
        }
        let constant = self.graph.word(constant);
        self.graph.add(op, &[word, constant])
    }

    fn shifted(&mut self, word: Id, left: i32) -> Id {
        self.with(if left < 0 { Operator::Lshr } else { Operator::Shl }, word, left.unsigned_abs())
    }

    fn by_shifts(&mut self, wires: &Wires) -> Option<Id> {
        let groups = moves(wires).map(|(_, word, left)| (word, left)).unique().take(MOST_SHIFTS + 1).collect_vec();
        (groups.len() <= MOST_SHIFTS).then_some(())?;
        let mut total = None;
        for (index, &(word, left)) in groups.iter().enumerate() {
            let is_own = |to: usize, wire| matches!(wire, Wire::Of(it, from) if (it, to as i32 - i32::from(from)) == (word, left));
            let mask = mask_of(wires, |to, wire| is_own(to, wire) || wire == Wire::Any && index + 1 == groups.len());
            let moved = self.shifted(word, left);
            // Between two masks that fill the word, one instruction selects.
            let part = if groups.len() == 2 && !wires.contains(&Wire::Zero) {
                let mask = self.graph.word(mask);
                self.graph.add(Operator::And, &[moved, mask])
            } else {
                self.with(Operator::And, moved, mask)
            };
            total = Some(total.map_or(part, |total| self.graph.add(Operator::Or, &[total, part])));
        }
        total
    }

    fn as_signed_field(&mut self, wires: &Wires) -> Option<Id> {
        let (low, word, left) = moves(wires).next()?;
        let length = moves(wires).zip(low..).take_while(|&(own, to)| own == (to, word, left)).count();
        let (sign, above) = (wires[low + length - 1], &wires[low + length..]);
        (above.contains(&sign) && above.iter().all(|&wire| wire == sign || wire == Wire::Any)).then_some(())?;
        let raised = self.with(Operator::Shl, word, (32 - (low + length) as i32 + left) as u32);
        let field = self.with(Operator::Ashr, raised, 32 - length as u32);
        Some(self.with(Operator::Shl, field, low as u32))
    }

    /// Spreads the bits of one word by a product whose copies do not meet.
    fn by_product(&mut self, wires: &Wires) -> Option<Id> {
        let word = moves(wires).map(|(_, word, _)| word).all_equal_value().ok()?;
        let least = moves(wires).map(|(.., left)| left).min()?.min(0);
        let factor = moves(wires)
            .try_fold(0u32, |factor, (.., left)| Some(factor | 1u32.checked_shl((left - least) as u32)?))?;
        let source = |(to, _, left): (usize, Id, i32)| u32::try_from(to as i32 - left + least).ok();
        let taken = moves(wires).try_fold(0u32, |taken, each| Some(taken | 1 << source(each)?))?;
        let mut copies = (0..32).filter(|shift| factor >> shift & 1 == 1).map(|shift| taken << shift);
        copies.try_fold(0, |all, copy| (all & copy == 0).then_some(all | copy)).filter(|_| factor.count_ones() > 2)?;
        let lowered = self.shifted(word, least);
        let bits = self.with(Operator::And, lowered, taken);
        let product = self.with(Operator::Mul, bits, factor);
        Some(self.with(Operator::And, product, mask_of(wires, |_, wire| wire != Wire::Zero)))
    }

    /// Merges what comes from each of a few words, if a product spreads the bits of one of them.
    fn word_by_word(&mut self, wires: &Wires) -> Option<Id> {
        let words = moves(wires).map(|(_, word, _)| word).unique().take(MOST_SHIFTS + 1).collect_vec();
        (2..=MOST_SHIFTS).contains(&words.len()).then_some(())?;
        let own =
            |word: Id| wires.map(|wire| if matches!(wire, Wire::Of(it, _) if it == word) { wire } else { Wire::Zero });
        let products = words.iter().map(|&word| self.by_product(&own(word))).collect_vec();
        products.iter().flatten().next()?;
        let parts: Vec<Id> = words
            .iter()
            .zip(products)
            .map(|(&word, it)| it.or_else(|| self.by_shifts(&own(word))))
            .collect::<Option<_>>()?;
        parts.into_iter().reduce(|all, part| self.graph.add(Operator::Or, &[all, part]))
    }

    /// Each byte is zero or one and the same constant, as one bit says. That bit is first brought to the bottom of the byte.
    fn by_scaling(&mut self, wires: &Wires) -> Option<Vec<Id>> {
        let patterns = mask_of(wires, |_, wire| matches!(wire, Wire::Of(..))).to_le_bytes();
        let pattern = patterns.into_iter().all_equal_value().ok().filter(|it| it.count_ones() > 1)?;
        let mut bottoms = [Wire::Zero; 32];
        for (byte, wires) in wires.chunks(8).enumerate() {
            bottoms[8 * byte] = *wires.iter().filter(|wire| matches!(wire, Wire::Of(..))).all_equal_value().ok()?;
        }
        let bits = self.by_product(&bottoms).or_else(|| self.by_shifts(&bottoms))?;
        let mut ways = vec![self.with(Operator::Mul, bits, pattern.into())];
        if self.family == Family::Gcn {
            let [zero, table] = [0, u32::from(pattern) << 8].map(|value| self.graph.word(value));
            ways.push(self.graph.add(Operator::Permute, &[zero, table, bits]));
        }
        Some(ways)
    }

    /// Each byte is copies of one bit, which is first brought to the top of that byte.
    fn by_spreading(&mut self, wires: &Wires) -> Option<Id> {
        let mut tops = [Wire::Any; 32];
        for (byte, wires) in wires.chunks(8).enumerate() {
            let own = wires.iter().filter(|&&wire| wire != Wire::Any);
            tops[8 * byte + 7] =
                *own.clone().all_equal_value().ok().filter(|wire| own.count() > 1 && **wire != Wire::Zero)?;
        }
        (tops[7] != tops[31]).then_some(())?;
        let word = self.by_product(&tops).or_else(|| self.by_shifts(&tops))?;
        self.permuted([0, 1, 2, 3].map(|index| Byte::Of { word, index, is_sign: true }))
    }

    fn by_bytes(&mut self, wires: &Wires) -> Option<Id> {
        let bytes: Vec<Byte> = wires.chunks(8).map(Byte::of).collect::<Option<_>>()?;
        self.permuted([bytes[0], bytes[1], bytes[2], bytes[3]]).or_else(|| {
            let [low, high] = [0, 2].map(|low| self.permuted([bytes[low], bytes[low + 1], Byte::Any, Byte::Any]));
            let halves = [(low?, 0), (low?, 1), (high?, 0), (high?, 1)];
            self.permuted(halves.map(|(word, index)| Byte::Of { word, index, is_sign: false }))
        })
    }

    /// One permute, if two words have all the bytes.
    fn permuted(&mut self, mut bytes: [Byte; 4]) -> Option<Id> {
        for byte in &mut bytes {
            match *byte {
                // AMD's has the signs of odd bytes only.
                Byte::Of { word, index: index @ (0 | 2), is_sign: true } if self.family == Family::Gcn => {
                    *byte = Byte::Of { word: self.with(Operator::Shl, word, 8), index: index + 1, is_sign: true };
                }
                Byte::Zero if self.family == Family::Ptx => {
                    *byte = Byte::Of { word: self.graph.word(0), index: 0, is_sign: false }
                }
                _ => {}
            }
        }
        let words = bytes.iter().filter_map(|byte| byte.word()).unique().collect_vec();
        let (&[low, high] | &[low @ high]) = &words[..] else { return None };
        let stays =
            |(at, byte): (u32, &Byte)| *byte == Byte::Any || *byte == Byte::Of { word: low, index: at, is_sign: false };
        if (0..).zip(&bytes).all(stays) {
            return Some(low);
        }
        let is_plain = bytes.iter().all(|byte| matches!(byte, Byte::Any | Byte::Of { is_sign: false, .. }));
        let selector = |position: usize| match bytes[position] {
            Byte::Zero => AMD_ZERO,
            // Like a byte of the high operand that stays where it is, so that whole halves are moved.
            Byte::Any => 4 + position as u32 % 2,
            Byte::Of { word, index, is_sign } => {
                let at = index + if word == high && (low != high || position >= 2) { 4 } else { 0 };
                match (is_sign, self.family) {
                    (false, _) => at,
                    (true, Family::Gcn) => AMD_SIGN + at / 2,
                    (true, Family::Ptx) => NVIDIA_SIGN + at,
                }
            }
        };
        let (op, step) = match self.family {
            _ if is_plain => (Operator::Permute, 8),
            Family::Gcn => (Operator::AmdPermute, 8),
            Family::Ptx => (Operator::NvidiaPermute, 4),
        };
        let selectors = self.graph.word((0..4).fold(0, |all, position| all | selector(position) << (step * position)));
        Some(self.graph.add(op, &[high, low, selectors]))
    }
}
