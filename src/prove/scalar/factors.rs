//! Finds the factors of products that seem equal, as the bytes of a dot product do on its two sides.
//!
//! Once those are one term the algebra can add the products up, which Z3 cannot. The pairs are guesses: the caller proves them.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::LIMB;
use super::sample::Samples;
use crate::term::{Op, Term, Terms};

/// With fewer samples that meet the premise, unequal factors would look alike.
const FEWEST_ROWS: usize = 12;

pub struct Factors {
    /// The goal's conjuncts that have no product in them.
    pub premise: Term,
    pub rest: Term,
    /// Later factors, each with an earlier one that has the same samples where the premise holds.
    /// The pairs of one group are over the same variables, and so are best proven together.
    pub groups: Vec<Vec<(Term, Term)>>,
}

/// Looks at the factors that are not made from a product themselves. `None` if there are none.
pub fn seemingly_equal(terms: &mut Terms, goal: Term) -> Option<Factors> {
    let (mut after_product, mut factors) = (FxHashSet::default(), Vec::new());
    for term in terms.cone([goal]) {
        let node = terms.node(term);
        let is_product = node.op == Op::Mul && node.args.iter().all(|&arg| terms.as_constant(arg).is_none());
        if is_product && node.width <= 2 * LIMB {
            let early = node.args.iter().filter(|&arg| !after_product.contains(arg));
            factors.extend(early.map(|&arg| if node.width > LIMB { unextended(terms, arg) } else { arg }));
        }
        if is_product || node.args.iter().any(|arg| after_product.contains(arg)) {
            after_product.insert(term);
        }
    }
    (!factors.is_empty()).then_some(())?;
    let conjuncts = terms.conjuncts(goal);
    let [premise, rest] = [false, true].map(|has_product| {
        let own = conjuncts.iter().filter(|(term, _)| after_product.contains(term) == has_product);
        let literals = own.map(|&(term, value)| terms.literal(term, value)).collect_vec();
        terms.all(literals)
    });

    let mut samples = Samples::new(terms, goal);
    let holds = samples.batch.evaluate(terms, premise).narrow().to_vec();
    let is_rare = holds.iter().filter(|&&holds| holds == 1).count() < FEWEST_ROWS;
    let (mut firsts, mut groups) = (FxHashMap::default(), Vec::<(Vec<Term>, Vec<_>)>::new());
    for factor in factors.into_iter().sorted().dedup() {
        let values = samples.batch.evaluate(terms, factor).narrow().iter().zip(&holds);
        let values = values.filter(|&(_, &holds)| holds == 1 || is_rare).map(|(&value, _)| value).collect_vec();
        let first = *firsts.entry((terms.width(factor), values)).or_insert(factor);
        if first != factor {
            let variables = terms.variables([first, factor]);
            match groups.iter_mut().find(|(own, _)| *own == variables) {
                Some((_, pairs)) => pairs.push((factor, first)),
                None => groups.push((variables, vec![(factor, first)])),
            }
        }
    }
    Some(Factors { premise, rest, groups: groups.into_iter().map(|(_, pairs)| pairs).collect() })
}

/// A word may be the factor of a narrow product on one side, and of a wide one on the other.
fn unextended(terms: &Terms, factor: Term) -> Term {
    let node = terms.node(factor);
    if node.op == Op::Concat && terms.is_zero(node.args[0]) { node.args[1] } else { factor }
}
