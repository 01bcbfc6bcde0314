//! Which bits of each term some others depend on. Proofs trust that no other bit can change those.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::{Op, Term, Terms, ones};

impl Terms {
    /// For each term under `roots`, a mask of the bits that matter to them.
    pub fn demanded_bits(&self, roots: &[Term]) -> FxHashMap<Term, BigUint> {
        let mut masks: FxHashMap<Term, BigUint> = roots.iter().map(|&root| (root, ones(self.width(root)))).collect();
        for term in self.cone(roots.iter().copied()).into_iter().rev() {
            let (node, mask) = (self.node(term), masks[&term].clone());
            let count = node.args.last().and_then(|&last| self.as_u64(last)).filter(|&it| it < node.width.into());
            for (position, &arg) in node.args.iter().enumerate() {
                let all = ones(self.width(arg));
                let wanted = match (&node.op, position, count) {
                    _ if mask.bits() == 0 => BigUint::ZERO,
                    (Op::And, 0, _) => self.as_constant(node.args[1]).map_or(mask.clone(), |kept| &mask & kept),
                    (Op::Not | Op::And | Op::Or | Op::Xor, ..) | (Op::Ite, 1.., _) | (Op::Concat, 1, _) => mask.clone(),
                    (Op::Concat, ..) => &mask >> self.width(node.args[1]),
                    (Op::Extract(low), ..) => &mask << *low,
                    (Op::Shl, 0, Some(count)) => &mask >> count,
                    (Op::Lshr, 0, Some(count)) => &mask << count,
                    (Op::Ashr, 0, Some(count)) => with_sign(&mask << count, node.width),
                    (Op::Sext, ..) => with_sign(mask.clone(), self.width(arg)),
                    (Op::Add | Op::Sub | Op::Mul, ..) | (Op::Shl, 0, _) => ones(mask.bits() as u32),
                    _ => all.clone(),
                };
                *masks.entry(arg).or_default() |= wanted & all;
            }
        }
        masks
    }
}

/// Bits above a value's width are copies of its sign.
fn with_sign(mut mask: BigUint, width: u32) -> BigUint {
    if mask.bits() > width.into() {
        mask.set_bit((width - 1).into(), true);
    }
    mask
}
