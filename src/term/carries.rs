//! One spelling for the carry out of a sum of several values. Proofs trust this.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Node, Op, Term, Terms};

const DEEPEST: u32 = 5;

impl Terms {
    /// Equal terms, in which `(x + y) + z < x` is `x + (y + z) < x`. Compilers make the first of the
    /// second, and so hide that `y + z` does not wrap, which is what makes the compare a carry.
    pub fn with_plain_carries(&mut self, roots: &[Term]) -> Vec<Term> {
        let mut images = FxHashMap::<Term, Term>::default();
        for term in self.cone(roots.iter().copied()) {
            let Node { op, args, width } = self.node(term).clone();
            let mut args = args.iter().map(|arg| images[arg]).collect_vec();
            if let Some(rest) = (op == Op::Ult).then(|| self.sum_without(args[0], args[1], DEEPEST)).flatten() {
                args[0] = self.add(args[1], rest);
            }
            images.insert(term, self.make(op, &args, width));
        }
        roots.iter().map(|root| images[root]).collect()
    }

    /// The sum of the other addends, if `sum` has `x` among those that lie at most this deep.
    fn sum_without(&mut self, sum: Term, x: Term, depth: u32) -> Option<Term> {
        let (Op::Add, &[left, right], 1..) = (&self.node(sum).op, &self.node(sum).args[..], depth) else { return None };
        let orders = [[left, right], [right, left]];
        orders.into_iter().find_map(|[own, other]| (own == x).then_some(other)).or_else(|| {
            orders
                .into_iter()
                .find_map(|[own, other]| self.sum_without(own, x, depth - 1).map(|rest| self.add(rest, other)))
        })
    }
}
