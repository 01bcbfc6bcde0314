//! Spells a signed quotient of words by a constant as the product that code computes. Proofs trust this.

use rustc_hash::FxHashMap;

use crate::prove::scalar::LIMB;
use crate::term::{Op, Role, Spread, Term, Terms};

/// An equal goal. A spelling is used only if it `never_holds` that the two differ, for any dividend.
pub fn with_reciprocals(terms: &mut Terms, goal: Term, never_holds: impl Fn(&mut Terms, Term) -> bool) -> Term {
    let cone = terms.cone([goal]);
    if !cone.iter().any(|&term| operands(terms, term).is_some()) {
        return goal;
    }
    let (mut images, mut dividends, mut lemmas) = (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
    for term in cone {
        let mut spelled = || {
            let ((dividend, divisor), width) = (operands(terms, term)?, terms.width(term));
            let (spelling, &image) = (terms.signed_division(dividend, divisor, false)?, images.get(&dividend)?);
            let fresh = || terms.fresh("a dividend", width, Spread::Uniform, Role::Input);
            let any = *dividends.entry(width).or_insert_with(fresh);
            let general = terms.substitute(&[term, spelling], &FxHashMap::from_iter([(dividend, any)]));
            (terms.variables(general.iter().copied()) == [any]).then_some(())?;
            let differs = terms.ne(general[0], general[1]);
            let is_proven = *lemmas.entry(differs).or_insert_with(|| never_holds(terms, differs));
            is_proven.then(|| terms.substitute(&[general[1]], &FxHashMap::from_iter([(any, image)]))[0])
        };
        let image = spelled().unwrap_or_else(|| terms.rebuild(term, &images));
        images.insert(term, image);
    }
    images[&goal]
}

/// The dividend and the divisor, if `term` seems to put a sign on the quotient of a magnitude.
fn operands(terms: &mut Terms, term: Term) -> Option<(Term, Term)> {
    // Of a value and its negation, the value is the older term.
    let unsigned =
        |term: Term| Some(terms.node(term)).filter(|it| it.op == Op::Ite).map(|it| it.args[1].min(it.args[2]));
    let quotient = Some(terms.node(unsigned(term)?)).filter(|it| it.op == Op::UDiv && it.width <= LIMB)?;
    let (dividend, magnitude) = (unsigned(quotient.args[0])?, quotient.args[1]);
    (terms.as_constant(magnitude)?.count_ones() > 1).then_some(())?;
    let at_magnitude = terms.substitute(&[term], &FxHashMap::from_iter([(dividend, magnitude)]))[0];
    Some((dividend, if terms.is_all_ones(at_magnitude) { terms.neg(magnitude) } else { magnitude }))
}
