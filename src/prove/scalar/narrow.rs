//! Uses the bounds and extensions that a goal states to drop high bits. Proofs trust this.

use rustc_hash::FxHashMap;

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
        let Some((value, most)) = upper_bound(terms, conjunct, holds) else { continue };
        let (width, bits) = (terms.width(value), most.max(1).ilog2() + 1);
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

/// The sides of an equation between a variable and a term over that variable alone.
fn self_description(terms: &Terms, condition: Term) -> Option<(Term, Term)> {
    let node = Some(terms.node(condition)).filter(|node| node.op == Op::Eq)?;
    let (variable, other) = (node.args[0], node.args[1]);
    (terms.variables([other]) == [variable]).then_some((variable, other))
}

/// A value and the most that it can be, if `condition` comes out as `holds`.
fn upper_bound(terms: &Terms, condition: Term, holds: bool) -> Option<(Term, u64)> {
    let node = terms.node(condition);
    match (&node.op, &node.args[..], holds) {
        (Op::Ult, &[value, limit], true) => Some((value, terms.as_u64(limit)?.checked_sub(1)?)),
        (Op::Ult, &[limit, value], false) => Some((value, terms.as_u64(limit)?)),
        _ => None,
    }
}
