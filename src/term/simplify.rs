//! The local identities applied while terms are built. Proofs trust them, so they are few.

use num_traits::Zero;

use super::{Node, Op, Term, Terms};

impl Terms {
    /// An equal and simpler term. The constant operand of a commutative operator comes second.
    pub(super) fn simplify(&mut self, node: &Node) -> Option<Term> {
        if let Some(folded) = self.fold_constants(node) {
            return Some(folded);
        }
        let width = node.width;
        match (&node.op, &node.args[..]) {
            (Op::Not, &[value]) if self.node(value).op == Op::Not => Some(self.node(value).args[0]),
            (Op::And | Op::Or, &[left, right]) if left == right => Some(left),
            (Op::Xor | Op::Sub | Op::Ult | Op::Slt, &[left, right]) if left == right => Some(self.constant(0, width)),
            (Op::Eq, &[left, right]) if left == right => Some(self.boolean(true)),
            (Op::And | Op::Mul, &[_, zero]) if self.is_zero(zero) => Some(zero),
            (Op::Or | Op::Xor | Op::Add | Op::Sub | Op::Shl | Op::Lshr | Op::Ashr, &[value, zero])
                if self.is_zero(zero) =>
            {
                Some(value)
            }
            (Op::And, &[value, all]) if self.is_all_ones(all) => Some(value),
            (Op::Or, &[_, all]) if self.is_all_ones(all) => Some(all),
            (Op::Xor, &[value, all]) if self.is_all_ones(all) => Some(self.not(value)),
            (Op::Ite, &[condition, if_true, if_false]) => self.simplify_ite(condition, if_true, if_false),
            (Op::Extract(low), &[value]) => self.simplify_extract(value, *low, width),
            (Op::Concat, &[high, low]) => self.simplify_concat(high, low),
            (Op::LaneBit, &[mask]) => self.simplify_lane_bit(mask),
            (Op::Ballot, &[condition]) if self.is_zero(condition) => Some(self.constant(0, width)),
            (Op::Ballot, &[condition]) if self.node(condition).op == Op::LaneBit => Some(self.node(condition).args[0]),
            (Op::ReadLane, &[value, _]) if self.is_uniform(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_zero(&self, term: Term) -> bool {
        self.as_constant(term).is_some_and(Zero::is_zero)
    }

    pub fn is_all_ones(&self, term: Term) -> bool {
        self.as_constant(term).is_some_and(|value| value.count_ones() == u64::from(self.width(term)))
    }

    fn fold_constants(&mut self, node: &Node) -> Option<Term> {
        let last = *node.args.last().filter(|_| node.op.is_lanewise())?;
        let values: smallvec::SmallVec<[_; 3]> =
            node.args.iter().map(|&arg| self.as_constant(arg)).collect::<Option<_>>()?;
        let value = node.op.apply(&values, self.width(last), node.width);
        drop(values);
        Some(self.big_constant(value, node.width))
    }

    fn simplify_ite(&mut self, condition: Term, if_true: Term, if_false: Term) -> Option<Term> {
        if self.is_all_ones(condition) || if_true == if_false {
            return Some(if_true);
        }
        if self.is_zero(condition) {
            return Some(if_false);
        }
        if self.node(condition).op == Op::Not {
            return Some(self.ite(self.node(condition).args[0], if_false, if_true));
        }
        if self.width(if_true) == 1 && self.is_all_ones(if_true) && self.is_zero(if_false) {
            return Some(condition);
        }
        let arm = |value: Term, taken: usize| match self.node(value) {
            Node { op: Op::Ite, args, .. } if args[0] == condition => args[taken],
            _ => value,
        };
        let arms = (arm(if_true, 1), arm(if_false, 2));
        (arms != (if_true, if_false)).then(|| self.ite(condition, arms.0, arms.1))
    }

    fn simplify_extract(&mut self, value: Term, low: u32, width: u32) -> Option<Term> {
        if width == self.width(value) {
            return Some(value);
        }
        let node = self.node(value);
        match (&node.op, &node.args[..]) {
            (&Op::Extract(base), &[whole]) => Some(self.extract(whole, base + low, width)),
            (Op::Concat, &[.., part]) | (Op::Sext, &[part]) if low + width <= self.width(part) => {
                Some(self.extract(part, low, width))
            }
            (Op::Concat, &[upper, lower]) if low >= self.width(lower) => {
                Some(self.extract(upper, low - self.width(lower), width))
            }
            _ => None,
        }
    }

    fn simplify_concat(&mut self, high: Term, low: Term) -> Option<Term> {
        let (high_node, low_node) = (self.node(high), self.node(low));
        match (&high_node.op, &low_node.op) {
            (&Op::Extract(upper), &Op::Extract(lower))
                if high_node.args == low_node.args && upper == lower + low_node.width =>
            {
                Some(self.extract(low_node.args[0], lower, high_node.width + low_node.width))
            }
            _ => None,
        }
    }

    /// Moves a lane's view inside logic on masks, which leaves most wave code with no ballot.
    fn simplify_lane_bit(&mut self, mask: Term) -> Option<Term> {
        if self.is_zero(mask) || self.is_all_ones(mask) {
            return Some(self.boolean(self.is_all_ones(mask)));
        }
        if let Some(&bit) = self.lane_bits.get(&mask) {
            return Some(bit);
        }
        let Node { op, mut args, .. } = self.node(mask).clone();
        let first_mask = match op {
            Op::Ballot => return Some(args[0]),
            Op::Not | Op::And | Op::Or | Op::Xor => 0,
            Op::Ite => 1,
            _ => return None,
        };
        for arg in &mut args[first_mask..] {
            *arg = self.lane_bit(*arg);
        }
        let bit = self.make(op, &args, 1);
        self.lane_bits.insert(mask, bit);
        Some(bit)
    }
}
