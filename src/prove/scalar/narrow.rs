//! Uses the bounds and extensions that a goal states to drop high bits. Proofs trust this.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::LIMB;
use crate::term::{Op, Term, Terms};

/// How a value that is kept below a constant is spelled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// As its low bits, extended, which suits the solver.
    LowBits,
    /// As its remainder by the constant, which gives the algebra its very range.
    Remainder,
}

/// A goal that is true for the same inputs, with each value that a conjunct keeps below a constant,
/// or equates with its own extension, spelled so that this shows. `None` if there is no such value.
pub fn narrow(terms: &mut Terms, goal: Term, spelling: Spelling) -> Option<Term> {
    let (mut bounds, mut replacements) = (Vec::new(), FxHashMap::default());
    for (conjunct, holds) in terms.conjuncts(goal) {
        if let Some((variable, extension)) = self_description(terms, conjunct).filter(|_| holds) {
            bounds.push(conjunct);
            replacements.insert(variable, extension);
        }
        let Some((value, most)) = upper_bound(terms, conjunct, holds) else { continue };
        let (width, bits) = (terms.width(value), most.bits().max(1) as u32);
        let is_exact = spelling == Spelling::Remainder && most.count_ones() < most.bits();
        if bits >= width && !is_exact || terms.node(value).op == Op::URem {
            continue;
        }
        bounds.push(terms.literal(conjunct, holds));
        // An "or" is no less than its operands.
        let mut pending = vec![value];
        while let Some(part) = pending.pop() {
            let narrowed = if is_exact {
                let limit = terms.big_constant(&most + 1u8, width);
                terms.make(Op::URem, &[part, limit], width)
            } else {
                let low = terms.extract(part, 0, bits);
                terms.zext(low, width)
            };
            if replacements.insert(part, narrowed).is_none() && terms.node(part).op == Op::Or {
                pending.extend(&terms.node(part).args);
            }
        }
    }
    (!bounds.is_empty()).then(|| {
        bounds.extend(terms.substitute(&[goal], &replacements));
        terms.all(bounds)
    })
}

/// The same goal, with a conjunct for the top word of each wider value that a conjunct keeps below a constant.
pub fn bound_top_words(terms: &mut Terms, goal: Term) -> Term {
    let mut conjuncts = Vec::new();
    for (conjunct, holds) in terms.conjuncts(goal) {
        let Some((value, most)) = upper_bound(terms, conjunct, holds) else { continue };
        let width = terms.width(value);
        if width > LIMB && width.is_multiple_of(LIMB) {
            for low in (most.bits().saturating_sub(1) as u32 / LIMB * LIMB..width).step_by(LIMB as usize) {
                let (word, limit) = (terms.extract(value, low, LIMB), terms.big_constant(&most >> low, LIMB));
                let is_over = terms.ult(limit, word);
                conjuncts.push(terms.not(is_over));
            }
        }
    }
    terms.all(conjuncts.into_iter().chain([goal]))
}

/// The sides of an equation between a variable and a term over that variable alone.
fn self_description(terms: &Terms, condition: Term) -> Option<(Term, Term)> {
    let node = Some(terms.node(condition)).filter(|node| node.op == Op::Eq)?;
    let (variable, other) = (node.args[0], node.args[1]);
    (terms.variables([other]) == [variable]).then_some((variable, other))
}

/// A value and the most that it can be, if `condition` comes out as `holds`.
pub fn upper_bound(terms: &Terms, condition: Term, holds: bool) -> Option<(Term, BigUint)> {
    let node = terms.node(condition);
    match (&node.op, &node.args[..], holds) {
        (Op::Ult, &[value, limit], true) => Some((value, terms.as_constant(limit).filter(|it| it.bits() > 0)? - 1u8)),
        (Op::Ult, &[limit, value], false) => Some((value, terms.as_constant(limit)?.clone())),
        _ => None,
    }
}
