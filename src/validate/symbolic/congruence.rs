//! Narrows a claim that two terms are equal to the small parts in which they are spelled differently.
//!
//! The narrowed claim implies the whole one, since equal operands give equal results. Proofs trust only that.

use rustc_hash::FxHashSet;

use super::samples::{Rows, Samples};
use crate::term::{Op, Term, Terms};

/// A claim that implies `claim`. Only parts that agree in `rows` are paired.
pub fn by_parts(terms: &mut Terms, samples: &mut Samples, claim: Term, rows: Rows) -> Term {
    let (mut pending, mut seen, mut parts) = (Vec::new(), FxHashSet::default(), Vec::new());
    for (part, holds) in terms.conjuncts(claim) {
        match (&terms.node(part).op, &terms.node(part).args[..]) {
            (Op::Eq, &[left, right]) if holds => pending.push([left, right]),
            _ => parts.push(terms.literal(part, holds)),
        }
    }
    while let Some(pair @ [left, right]) = pending.pop() {
        if left != right && seen.insert(pair) {
            match operands(terms, samples, pair, rows) {
                Some(pairs) => pending.extend(pairs),
                None => parts.push(terms.eq(left, right)),
            }
        }
    }
    terms.all(parts)
}

/// The operands of two terms in pairs, if they are one operation on values that look alike.
fn operands(terms: &Terms, samples: &mut Samples, pair: [Term; 2], rows: Rows) -> Option<Vec<[Term; 2]>> {
    let [left, right] = pair.map(|term| terms.node(term));
    // What another lane has need not be equal where this one's claim is asked.
    if left.op != right.op || left.args.is_empty() || left.args.len() != right.args.len() || !left.op.is_lanewise() {
        return None;
    }
    let mut is_alike = |&[ours, theirs]: &[Term; 2]| {
        let width = terms.width(ours);
        ours == theirs
            || width == terms.width(theirs) && width <= 64 && samples.difference(terms, ours, theirs, rows) == Some(0)
    };
    let straight = Vec::from_iter(left.args.iter().zip(&right.args).map(|(&ours, &theirs)| [ours, theirs]));
    let crossed = left.op.is_commutative().then(|| vec![[left.args[0], right.args[1]], [left.args[1], right.args[0]]]);
    [straight].into_iter().chain(crossed).find(|pairs| pairs.iter().all(&mut is_alike))
}
