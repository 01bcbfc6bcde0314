//! Cuts sums of products out of a goal, so that the solver sees only what is done with their words.
//! Proofs trust that the result is true wherever the goal is, for some values of its new variables.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::LIMB;
use super::algebra::Algebra;
use crate::term::{Op, Role, Spread, Term, Terms};

/// Where a term stands to the sums.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Before,
    Sum,
    After,
    /// A product, or an addition of one.
    Step,
}

/// The words in `goal` that come out of additions of products, and of no constant: that is how a modulus is subtracted.
fn words_of_sums(terms: &Terms, goal: Term) -> Vec<Term> {
    let (mut parts, mut words) = (FxHashMap::<Term, Part>::default(), Vec::new());
    for term in terms.cone([goal]) {
        let node = terms.node(term);
        let has_constant = node.args.iter().any(|&arg| terms.as_constant(arg).is_some() && !terms.is_zero(arg));
        let part = match (&node.op, node.args.iter().map(|arg| parts[arg]).max().unwrap_or(Part::Before)) {
            (Op::Mul, _) => Part::Step,
            (_, Part::Before) => Part::Before,
            (Op::Extract(_), Part::Step) if terms.node(node.args[0]).op != Op::Mul => Part::Sum,
            (Op::Add | Op::Concat | Op::Extract(_), latest) if !has_constant => latest,
            _ => Part::After,
        };
        words.extend(
            (matches!(part, Part::Sum | Part::Step) && node.op != Op::Concat && node.width <= LIMB).then_some(term),
        );
        parts.insert(term, part);
    }
    words
}

/// The conjunct of `goal` that has most left in it once each word of a sum is a variable within that word's range.
pub fn without_sums(terms: &mut Terms, algebra: &mut Algebra, goal: Term) -> Term {
    let (mut known, mut variables, mut limits) = (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
    for word in words_of_sums(terms, goal) {
        let form = algebra.form(terms, word, &mut known);
        let variable = terms.fresh("a word of a sum", terms.width(word), Spread::Uniform, Role::Input);
        variables.insert(word, variable);
        limits.extend(BigUint::try_from(algebra.range(&form).high).ok().map(|most| (variable, most)));
    }
    let conjuncts: Vec<Term> =
        terms.conjuncts(goal).into_iter().map(|(term, value)| terms.literal(term, value)).collect();
    let conjuncts = terms.substitute(&conjuncts, &variables);
    let Some(mut tail) = conjuncts.into_iter().max_by_key(|&it| terms.cone([it]).len()) else { return goal };
    for variable in terms.variables([tail]) {
        if let Some(most) = limits.remove(&variable).filter(|most| most.count_ones() < terms.width(variable).into()) {
            let most = terms.big_constant(most, terms.width(variable));
            let is_over = terms.ult(most, variable);
            let fits = terms.not(is_over);
            tail = terms.and(fits, tail);
        }
    }
    tail
}
