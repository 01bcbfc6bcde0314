//! Seeded random terms, for the tests of terms and of the prover.

use fastrand::Rng;
use num_bigint::BigUint;

use super::{FloatClass, FloatOrder, Node, Op, Term, Terms, ones};

/// A value whose words are mostly corners.
pub fn value(rng: &mut Rng, width: u32) -> BigUint {
    let word = |_| {
        [0, 0, 1, u32::MAX, u32::MAX, 1 << 31, (1 << 31) - 1, 1 << rng.u32(..32), rng.u32(..), rng.u32(..40)]
            [rng.usize(..10)]
    };
    BigUint::new((0..width.div_ceil(32)).map(word).collect()) & ones(width)
}

/// Grows a pool of terms, each made of earlier ones.
pub struct Generator {
    pub rng: Rng,
    pub pool: Vec<Term>,
    pub widths: Vec<u32>,
    /// Whether to use operators that look across lanes.
    pub across_lanes: bool,
}

impl Generator {
    /// An operator and its operands, not yet simplified.
    pub fn node(&mut self, terms: &mut Terms) -> Node {
        let width = self.widths[self.rng.usize(..self.widths.len())];
        let (part, lanes) = (self.rng.u32(1..=width), terms.lanes());
        let pick = |rng: &mut Rng, ops: &[Op]| ops[rng.usize(..ops.len())].clone();
        let (op, operand_widths, width) = match self.rng.u32(..if self.across_lanes { 32 } else { 24 }) {
            0..=4 => (pick(&mut self.rng, &[Op::Add, Op::Sub]), vec![width; 2], width),
            5..=7 => (pick(&mut self.rng, &[Op::And, Op::Or, Op::Xor]), vec![width; 2], width),
            8 | 9 => (pick(&mut self.rng, &[Op::And, Op::Or, Op::Xor]), vec![1; 2], 1),
            10..=12 => (pick(&mut self.rng, &[Op::Eq, Op::Ult, Op::Ult, Op::Slt]), vec![width; 2], 1),
            13 | 14 => (Op::Ite, vec![1, width, width], width),
            15 => (Op::Extract(self.rng.u32(..=width - part)), vec![width], part),
            16 if part < width => (Op::Concat, vec![width - part, part], width),
            17 if part < width => (Op::Sext, vec![part], width),
            18 | 19 => {
                let (value, count) = (self.operand(terms, width), terms.constant(part.into(), width));
                return Node {
                    op: pick(&mut self.rng, &[Op::Shl, Op::Lshr, Op::Ashr]),
                    args: [value, count][..].into(),
                    width,
                };
            }
            20 => (Op::Mul, vec![width; 2], width),
            21 => (pick(&mut self.rng, &[Op::Shl, Op::Lshr, Op::Ashr, Op::UDiv, Op::URem]), vec![width; 2], width),
            22 if [16, 32, 64].contains(&width) => match self.rng.bool() {
                true => (Op::FloatCompare(FloatOrder(self.rng.u8(..16))), vec![width; 2], 1),
                false => (Op::FloatClass(FloatClass(self.rng.u16(..1024))), vec![width], 1),
            },
            23 => (pick(&mut self.rng, &[Op::Popcount, Op::Clz, Op::Ctz, Op::Reverse]), vec![width], width),
            24..=26 => (Op::Ballot, vec![1], lanes),
            27 | 28 => {
                let mask = self.operand(terms, lanes);
                let mask = if terms.is_uniform(mask) { mask } else { terms.exec() };
                return Node { op: Op::LaneBit, args: [mask][..].into(), width: 1 };
            }
            29 | 30 => (Op::ReadLane, vec![width, 32], width),
            31 => (Op::LaneId, Vec::new(), 32),
            _ => (Op::Not, vec![width], width),
        };
        Node { op, args: operand_widths.into_iter().map(|width| self.operand(terms, width)).collect(), width }
    }

    /// Adds `count` terms and returns the last.
    pub fn grow(&mut self, terms: &mut Terms, count: usize) -> Term {
        for _ in 0..count {
            let Node { op, args, width } = self.node(terms);
            self.pool.push(terms.make(op, &args, width));
        }
        self.pool[self.pool.len() - 1]
    }

    /// A constant or, cut or extended, a term of the pool: most often a late one.
    pub fn operand(&mut self, terms: &mut Terms, width: u32) -> Term {
        if self.rng.u32(..6) == 0 {
            return terms.big_constant(value(&mut self.rng, width), width);
        }
        let index = self.rng.usize(..self.pool.len()).max(self.rng.usize(..self.pool.len()));
        if self.rng.u32(..4) == 0 { terms.sext(self.pool[index], width) } else { terms.zext(self.pool[index], width) }
    }
}
