//! Logic, fields, shifts and bit counts, limb by limb.

use egg::Id;
use itertools::Itertools;

use super::{Fill, Split, Splitter, spare_bits};
use crate::rule::{Family, Operator};
use crate::term::{Op, Term};

impl Splitter<'_> {
    pub(super) fn logic_on_booleans(&mut self, op: &Op, args: &[Term]) -> Split {
        let booleans = args.iter().map(|&arg| self.boolean(arg)).collect_vec();
        Split::Boolean(self.test(logic_name(op), &booleans))
    }

    pub(super) fn logic_on_limbs(&mut self, op: &Op, args: &[Term]) -> Split {
        let (condition, values) = if *op == Op::Ite { (Some(self.boolean(args[0])), &args[1..]) } else { (None, args) };
        // A constant takes either fill for free, so it follows the other operand.
        let fills =
            values.iter().filter(|&&value| self.terms.as_constant(value).is_none()).map(|&value| self.fill(value));
        let fill = match fills.dedup().at_most_one() {
            Ok(Some(Fill::Zero)) if *op == Op::Not => Fill::Any,
            Ok(fill) => fill.unwrap_or(Fill::Sign),
            Err(_) => Fill::Any,
        };
        let operands = values.iter().map(|&value| self.limbs(value, fill)).collect_vec();
        let limb = |index: usize| {
            let args = condition.into_iter().chain(operands.iter().map(|limbs| limbs[index])).collect_vec();
            self.word(logic_name(op), &args)
        };
        Split::Limbs((0..operands[0].len()).map(limb).collect(), fill)
    }

    /// The word that starts at bit `low` of `limbs`, with zeros below them and `above` above.
    fn word_at(&mut self, limbs: &[Id], low: i64, above: Id) -> Id {
        let zero = self.graph.word(0);
        let limb = |index: i64| usize::try_from(index).map_or(zero, |index| limbs.get(index).copied().unwrap_or(above));
        let (index, offset) = (low.div_euclid(32), low.rem_euclid(32) as u32);
        match (limb(index + 1), limb(index)) {
            (_, low) if offset == 0 => low,
            (high, low) if high == zero => self.with_constant(Operator::Lshr, low, offset),
            (high, low) if low == zero => self.with_constant(Operator::Shl, high, 32 - offset),
            (high, low) => {
                let offset = self.graph.word(offset);
                self.op(Operator::Funnel, [high, low, offset])
            }
        }
    }

    fn words_at(&mut self, limbs: &[Id], low: i64, above: Id, width: u32) -> Vec<Id> {
        (0..width.div_ceil(32)).map(|index| self.word_at(limbs, low + 32 * i64::from(index), above)).collect()
    }

    pub(super) fn extract(&mut self, value: Term, low: u32, width: u32) -> Split {
        let (limbs, zero) = (self.limbs(value, Fill::Any), self.graph.word(0));
        if width == 1 {
            let bit = self.with_constant(Operator::And, limbs[low as usize / 32], 1 << (low % 32));
            return Split::Boolean(self.test("ne", &[bit, zero]));
        }
        Split::Limbs(self.words_at(&limbs[..(low + width).div_ceil(32) as usize], low.into(), zero, width), Fill::Any)
    }

    pub(super) fn concat(&mut self, high: Term, low: Term) -> Split {
        let (offset, zero) = (self.terms.width(low), self.graph.word(0));
        let width = offset + self.terms.width(high);
        let (low_limbs, high_limbs) = (self.extended(low, Fill::Zero, width), self.limbs(high, Fill::Any));
        let high_limbs = self.words_at(&high_limbs, -i64::from(offset), zero, width);
        let merge = |(low, high)| {
            if high == zero || low == zero {
                if high == zero { low } else { high }
            } else {
                self.op(Operator::Or, [low, high])
            }
        };
        let limbs = low_limbs.into_iter().zip(high_limbs).map(merge).collect();
        Split::Limbs(limbs, if self.terms.is_zero(high) { Fill::Zero } else { Fill::Any })
    }

    /// A count of the width or more is poison in IR, so the code for it may be anything.
    pub(super) fn shift(&mut self, op: &Op, value: Term, count: Term) -> Split {
        let (fill, by_word) = match op {
            Op::Shl => (Fill::Any, Operator::Shl),
            Op::Lshr => (Fill::Zero, Operator::Lshr),
            _ => (Fill::Sign, Operator::Ashr),
        };
        let (width, limbs) = (self.terms.width(value), self.limbs(value, fill));
        let above = if fill == Fill::Sign {
            self.with_constant(Operator::Ashr, limbs[limbs.len() - 1], 31)
        } else {
            self.graph.word(0)
        };
        let direction = if *op == Op::Shl { -1 } else { 1 };
        if self.terms.as_constant(count).is_some() {
            let count = self.terms.as_u64(count).map_or(width.into(), |count| count.min(width.into())) as i64;
            return Split::Limbs(self.words_at(&limbs, direction * count, above, width), fill);
        }
        let count =
            self.shift_count(count, if width == 16 { 15 } else { 32 * limbs.len().next_power_of_two() as u32 - 1 });
        let shifted = match limbs[..] {
            [only] => vec![self.op(by_word, [only, count])],
            [low, high] => self.shift_pair(by_word, [low, high], count).into(),
            _ => self.barrel(limbs, count, direction, above),
        };
        Split::Limbs(shifted, fill)
    }

    /// GCN masks a count, which also clears what a narrow one has above it. PTX clamps.
    fn shift_count(&mut self, count: Term, mask: u32) -> Id {
        let masks_spare_bits = self.terms.width(count) >= mask.count_ones();
        if self.family == Family::Gcn && masks_spare_bits {
            let low = self.limbs(count, Fill::Any)[0];
            return self.with_constant(Operator::And, low, mask);
        }
        self.limbs(count, Fill::Zero)[0]
    }

    /// Moves whole limbs by each high bit of `count` in turn, then bits across neighbouring limbs.
    fn barrel(&mut self, limbs: Vec<Id>, count: Id, direction: i64, above: Id) -> Vec<Id> {
        // GCN has a funnel only to the right, and only in its vector unit.
        let is_uniform = limbs.iter().chain([&count]).all(|&it| self.graph.data(it).uniform);
        if self.family == Family::Gcn && (direction < 0 || is_uniform) {
            return self.barrel_of_pairs(limbs, count, direction, above);
        }
        let limbs = self.moved_in_units(limbs, 32, count, direction, above);
        let limb = |index: usize| {
            let neighbour = self.word_at(&limbs, 32 * (index as i64 + direction), above);
            match direction {
                1 => self.op(Operator::Funnel, [neighbour, limbs[index], count]),
                _ => self.word("funnel-left", &[limbs[index], neighbour, count]),
            }
        };
        (0..limbs.len()).map(limb).collect()
    }

    /// The same with 64-bit shifts. What crosses into a pair moves in two steps, so that a count of 0 drops it.
    fn barrel_of_pairs(&mut self, mut limbs: Vec<Id>, count: Id, direction: i64, above: Id) -> Vec<Id> {
        let length = limbs.len();
        limbs.resize(length.next_multiple_of(2), above);
        let limbs = self.moved_in_units(limbs, 64, count, direction, above);
        let (zero, inverse) = (self.graph.word(0), self.op(Operator::Not, [count]));
        let [count, rest] = [count, inverse].map(|it| self.with_constant(Operator::And, it, 63));
        let [forward, back] =
            if direction < 0 { [Operator::Shl, Operator::Lshr] } else { [Operator::Lshr, Operator::Shl] };
        let mut shifted = Vec::new();
        for start in (0..32 * limbs.len() as i64).step_by(64) {
            let pair = [start, start + 32].map(|bit| self.word_at(&limbs, bit, above));
            let neighbour = [start, start + 32].map(|bit| self.word_at(&limbs, bit + 64 * direction, above));
            if direction > 0 && neighbour == [above; 2] && above != zero {
                shifted.extend(self.shift_pair(Operator::Ashr, pair, count));
                continue;
            }
            let crossing = [0, 32].map(|bit| self.word_at(&neighbour, bit - direction, zero));
            let (staying, crossing) = (self.shift_pair(forward, pair, count), self.shift_pair(back, crossing, rest));
            let joined = match neighbour == [zero; 2] {
                true => staying,
                false => [0, 1].map(|half| self.op(Operator::Or, [staying[half], crossing[half]])),
            };
            shifted.extend(joined);
        }
        shifted.truncate(length);
        shifted
    }

    fn shift_pair(&mut self, op: Operator, [low, high]: [Id; 2], count: Id) -> [Id; 2] {
        self.graph.add_pair([low, high]);
        self.graph.add_shift([low, high], count);
        let shifted = match op {
            Operator::Shl => [self.op(op, [low, count]), self.word("shl64-high", &[low, high, count])],
            Operator::Lshr => [self.word("lshr64-low", &[low, high, count]), self.op(op, [high, count])],
            _ => [self.word("ashr64-low", &[low, high, count]), self.op(op, [high, count])],
        };
        self.graph.add_pair(shifted);
        shifted
    }

    /// `limbs` shifted by as many whole units of bits as `count` has.
    fn moved_in_units(&mut self, mut limbs: Vec<Id>, unit: u32, count: Id, direction: i64, above: Id) -> Vec<Id> {
        let (zero, width) = (self.graph.word(0), 32 * limbs.len() as u32);
        // The largest move comes first: if only some limbs are wanted, the others drop out soonest that way.
        let reach = width.min(self.graph.data(count).facts.max.saturating_add(1));
        for distance in (unit.ilog2()..reach.next_power_of_two().ilog2()).rev().map(|bit| 1 << bit) {
            let bit = self.with_constant(Operator::And, count, distance);
            let stays = self.op(Operator::Eq, [bit, zero]);
            let moved = self.words_at(&limbs, direction * i64::from(distance), above, width);
            let choose = |(limb, moved)| self.op(Operator::Select, [stays, limb, moved]);
            limbs = limbs.into_iter().zip(moved).map(choose).collect();
        }
        limbs
    }

    pub(super) fn count_bits(&mut self, op: &Op, value: Term) -> Split {
        let (width, zero) = (self.terms.width(value), self.graph.word(0));
        let (mut limbs, spare) =
            (self.limbs(value, if *op == Op::Ctz { Fill::Any } else { Fill::Zero }), spare_bits(width));
        let top = limbs.len() - 1;
        let count = match op {
            Op::Popcount => limbs.into_iter().fold(zero, |total, limb| {
                let count = self.op(Operator::Popcount, [limb]);
                self.word("add", &[count, total])
            }),
            // A one below the value ends the count.
            Op::Clz if width < 32 => {
                let raised = self.with_constant(Operator::Shl, limbs[0], spare);
                let ended = self.with_constant(Operator::Or, raised, 1 << (spare - 1));
                self.op(Operator::Clz, [ended])
            }
            Op::Clz => {
                let (count, spare) = (self.zero_run(Operator::Clz, &limbs), self.graph.word(spare));
                self.word("sub", &[count, spare])
            }
            _ => {
                limbs[top] = self.with_constant(Operator::Or, limbs[top], !(u32::MAX >> spare));
                limbs.reverse();
                self.zero_run(Operator::Ctz, &limbs)
            }
        };
        Split::Limbs(std::iter::once(count).chain(std::iter::repeat_n(zero, top)).collect(), Fill::Zero)
    }

    /// The zeros before the first one, counted from the last of `limbs`.
    fn zero_run(&mut self, op: Operator, limbs: &[Id]) -> Id {
        let [zero, word] = [0, 32].map(|value| self.graph.word(value));
        limbs[1..].iter().fold(self.op(op, [limbs[0]]), |further, &limb| {
            let (empty, here) = (self.op(Operator::Eq, [limb, zero]), self.op(op, [limb]));
            let past = self.word("add", &[further, word]);
            self.op(Operator::Select, [empty, past, here])
        })
    }

    pub(super) fn reverse(&mut self, value: Term) -> Split {
        let (width, zero) = (self.terms.width(value), self.graph.word(0));
        let limbs =
            self.limbs(value, Fill::Any).into_iter().rev().map(|limb| self.op(Operator::Reverse, [limb])).collect_vec();
        Split::Limbs(self.words_at(&limbs, spare_bits(width).into(), zero, width), Fill::Zero)
    }
}

fn logic_name(op: &Op) -> &'static str {
    match op {
        Op::Not => "not",
        Op::And => "and",
        Op::Or => "or",
        Op::Xor => "xor",
        _ => "select",
    }
}
