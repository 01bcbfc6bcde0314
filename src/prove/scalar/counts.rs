//! Decides a small goal with shifts by variables, by trying each count. Proofs trust this.
//!
//! A count is one of 0 to 31, or it shifts everything out. In each case the shifts only move bits.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::LIMB;
use crate::term::{Op, Term, Terms};

const MOST_TERMS: usize = 16;
const MOST_COUNTS: usize = 2;

/// Whether `goal` has such shifts, and `fails` in each case. A case is true wherever the goal is true with those counts.
pub fn fails_at_each_count(terms: &mut Terms, goal: Term, fails: &mut impl FnMut(&mut Terms, Term) -> bool) -> bool {
    let cone = terms.cone([goal]);
    let counts = cone.iter().filter_map(|&term| variable_count(terms, term)).unique().collect_vec();
    cone.len() <= MOST_TERMS && (1..=MOST_COUNTS).contains(&counts.len()) && all_fail(terms, goal, &counts, fails)
}

fn all_fail(terms: &mut Terms, goal: Term, counts: &[Term], fails: &mut impl FnMut(&mut Terms, Term) -> bool) -> bool {
    let Some((&count, others)) = counts.split_first() else { return terms.is_zero(goal) || fails(terms, goal) };
    let in_range = |value: u32, terms: &mut Terms| {
        let constant = terms.constant(value.into(), LIMB);
        terms.substitute(&[goal], &FxHashMap::from_iter([(count, constant)]))[0]
    };
    (0..=LIMB).rev().all(|value| {
        let case = if value == LIMB { shifted_out(terms, goal, count) } else { in_range(value, terms) };
        all_fail(terms, case, others, fails)
    })
}

/// `goal` with what its shifts give where `count` is 32 or more. Other uses of the count keep the variable.
fn shifted_out(terms: &mut Terms, goal: Term, count: Term) -> Term {
    let mut images = FxHashMap::default();
    for term in terms.cone([goal]) {
        let image = match (variable_count(terms, term) == Some(count), &terms.node(term).op) {
            (false, _) => terms.rebuild(term, &images),
            (true, Op::Ashr) => {
                let sign = terms.sign(images[&terms.node(term).args[0]]);
                terms.sext(sign, LIMB)
            }
            (true, _) => terms.constant(0, LIMB),
        };
        images.insert(term, image);
    }
    images[&goal]
}

/// The count, if `term` shifts a word by a variable.
fn variable_count(terms: &Terms, term: Term) -> Option<Term> {
    let node = terms.node(term);
    let is_shift = matches!(node.op, Op::Shl | Op::Lshr | Op::Ashr) && node.width == LIMB;
    is_shift.then(|| node.args[1]).filter(|&count| terms.as_variable(count).is_some() && terms.width(count) == LIMB)
}

#[cfg(test)]
mod tests {
    use crate::prove::{Budget, Verdict, prove};
    use crate::rule::RuleSet;
    use crate::source::Source;
    use crate::term::Terms;

    #[test]
    fn every_count_is_tried() {
        let cases = [
            ("(shl (shl ?a ?b) ?c) (shl (shl ?a ?c) ?b)", true),
            ("(ashr (ashr ?a ?b) ?c) (ashr (ashr ?a ?c) ?b)", true),
            // No sample is likely to hold these values, each of which goes with one case of the count.
            ("(eq (mul (shl ?a ?b) 3) 0x12345679) false", false),
            ("(eq (mul (lshr ?a ?b) 3) 0x9e3779b1) false", false),
            ("(eq (mul (add (ashr ?a ?b) ?b) 3) 0x9e3779b1) false (when (slt ?a 0))", false),
        ];
        for (text, is_true) in cases {
            let (mut rules, mut terms) = (RuleSet::default(), Terms::new(32));
            rules.add_source(&Source::new("", &format!("(lanefold-rules 1) (rule r {text})"))).unwrap();
            let claim = rules.rewrites[0].claim(&mut terms);
            assert_eq!(matches!(prove(&mut terms, &claim, (), Budget::quick()), Verdict::Proven(_)), is_true, "{text}");
        }
    }
}
