//! Uses the bounds and extensions that a goal states to drop high bits. Proofs trust this.

use rustc_hash::FxHashMap;

use super::LIMB;
use crate::term::{Op, Term, Terms};

/// A goal that is true for the same inputs, with each value that a conjunct keeps below a constant,
/// or equates with its own extension, spelled as its low bits, extended. `None` if there is no such value.
pub fn narrow(terms: &mut Terms, goal: Term) -> Option<Term> {
    let (mut bounds, mut replacements) = (Vec::new(), FxHashMap::default());
    for (conjunct, holds) in terms.conjuncts(goal) {
        if let Some((variable, extension)) = self_description(terms, conjunct).filter(|_| holds) {
            bounds.push(conjunct);
            replacements.insert(variable, extension);
        }
        let Some((value, bits)) = upper_bound(terms, conjunct, holds) else { continue };
        let width = terms.width(value);
        if bits >= width {
            continue;
        }
        bounds.push(terms.literal(conjunct, holds));
        // An "or" has every bit that its operands have.
        let mut pending = vec![value];
        while let Some(part) = pending.pop() {
            let low = terms.extract(part, 0, bits);
            if replacements.insert(part, terms.zext(low, width)).is_none() && terms.node(part).op == Op::Or {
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
        let Some((value, bits)) = upper_bound(terms, conjunct, holds) else { continue };
        if terms.width(value) > LIMB && terms.width(value).is_multiple_of(LIMB) {
            for low in (bits / LIMB * LIMB..terms.width(value)).step_by(LIMB as usize) {
                let (word, limit) =
                    (terms.extract(value, low, LIMB), terms.constant(1 << bits.saturating_sub(low), LIMB));
                conjuncts.push(terms.ult(word, limit));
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

/// A value and the most bits that it can have, if `condition` comes out as `holds`.
fn upper_bound(terms: &Terms, condition: Term, holds: bool) -> Option<(Term, u32)> {
    let node = terms.node(condition);
    let (value, most) = match (&node.op, &node.args[..], holds) {
        (Op::Ult, &[value, limit], true) => (value, terms.as_constant(limit).filter(|it| it.bits() > 0)? - 1u8),
        (Op::Ult, &[limit, value], false) => (value, terms.as_constant(limit)?.clone()),
        _ => return None,
    };
    Some((value, most.bits().max(1) as u32))
}
