//! Cuts sums of narrow products out of a goal, so that the solver sees only what is done with them.
//! Proofs trust that the result is true wherever the goal is, for some values of its new variables.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::LIMB;
use crate::term::{Bounds, Op, Role, Spread, Term, Terms};

/// The solver copes with a shorter sum.
const FEWEST_PRODUCTS: usize = 4;

#[derive(Clone, Copy)]
struct Sum {
    products: usize,
    /// As a signed number it is at most this far from 0, unless that is too far for a word.
    magnitude: u64,
}

/// `goal` with a variable for each long sum that something other than an addition reads. `None` if there is no such sum.
pub fn without_dot_products(terms: &mut Terms, goal: Term) -> Option<Term> {
    let (mut bounds, mut sums, mut read) = (Bounds::default(), FxHashMap::<Term, Sum>::default(), BTreeMap::new());
    for term in terms.cone([goal]) {
        let node = terms.node(term);
        if node.op != Op::Add {
            let own = node.args.iter().filter_map(|arg| Some((*arg, *sums.get(arg)?)));
            read.extend(own.filter(|(_, sum)| sum.products >= FEWEST_PRODUCTS));
        }
        if node.width != LIMB || !matches!(node.op, Op::Mul | Op::Add) {
            continue;
        }
        let [left, right] = [0, 1].map(|side| {
            let magnitude = 1 << (bounds.signed_bits(terms, node.args[side]) - 1);
            sums.get(&node.args[side]).copied().unwrap_or(Sum { products: 0, magnitude })
        });
        let is_product = node.args.iter().all(|&arg| terms.as_constant(arg).is_none());
        let (products, magnitude) = match node.op {
            Op::Mul => (usize::from(is_product), left.magnitude.saturating_mul(right.magnitude)),
            _ => (left.products.saturating_add(right.products), left.magnitude.saturating_add(right.magnitude)),
        };
        sums.insert(term, Sum { products, magnitude });
    }
    let variable = |(sum, Sum { magnitude, .. })| {
        let signed_bits = (magnitude.ilog2() + 2).min(LIMB);
        let variable = terms.fresh("a sum of products", signed_bits, Spread::Uniform, Role::Input);
        (sum, terms.sext(variable, LIMB))
    };
    let variables: FxHashMap<Term, Term> = read.into_iter().map(variable).collect();
    (!variables.is_empty()).then(|| terms.substitute(&[goal], &variables)[0])
}
