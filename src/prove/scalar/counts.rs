//! Decides a goal with shifts by variables, by trying each count. Proofs trust this.
//!
//! The cases cover all values of a variable, and in each of them the shifts only move bits.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::LIMB;
use crate::term::{Op, Term, Terms};

const MOST_TERMS: usize = 16;
const MOST_COUNTS: usize = 2;
/// Each case of a wide count is a copy of the goal.
const MOST_WIDE_TERMS: usize = 4096;
/// The low bits of a count that are fixed at once, and the most that are.
const FIXED_BITS: RangeInclusive<u32> = 7..=9;

/// For a small goal, where a count is one of 0 to 31 or shifts everything out: whether it `fails` in each case.
/// A case is true wherever the goal is true with those counts.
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

/// For a goal with shifts of two limbs: whether it `fails` whatever the low bits of their counts are.
/// The goal's alternatives are tried apart, as each element of a vector has a count of its own.
pub fn fails_at_each_wide_count(
    terms: &mut Terms,
    goal: Term,
    fails: &mut impl FnMut(&mut Terms, Term) -> bool,
) -> bool {
    let mut conjuncts = terms.conjuncts(goal).into_iter().map(|(part, holds)| terms.literal(part, holds)).collect_vec();
    conjuncts.sort_by_cached_key(|&part| terms.cone([part]).len());
    let Some(failure) = conjuncts.pop() else { return false };
    let mut by_count: BTreeMap<Term, Vec<Term>> = BTreeMap::new();
    for alternative in terms.disjuncts(failure) {
        let Some(count) = wide_count(terms, alternative).or_else(|| wide_count(terms, goal)) else { return false };
        by_count.entry(count).or_default().push(alternative);
    }
    let with_premises = |(count, alternatives)| {
        let any = terms.any(alternatives);
        (count, terms.all(conjuncts.iter().copied().chain([any])))
    };
    let parts = by_count.into_iter().map(with_premises).collect_vec();
    let (size, bits) = (parts.iter().map(|&(_, part)| terms.cone([part]).len()).sum::<usize>(), *FIXED_BITS.start());
    let mut cases = parts.into_iter().cartesian_product((0..1 << bits).rev());
    size <= MOST_WIDE_TERMS
        && cases.all(|((count, part), low)| fails_with_low_bits(terms, part, count, (low, bits), fails))
}

/// Whether `goal` fails where the low `bits` of the variable `count` are `low`.
fn fails_with_low_bits(
    terms: &mut Terms,
    goal: Term,
    count: Term,
    (low, bits): (u64, u32),
    fails: &mut impl FnMut(&mut Terms, Term) -> bool,
) -> bool {
    let (above, fixed) = (terms.extract(count, bits, LIMB - bits), terms.constant(low, bits));
    let (image, small) = (terms.concat(above, fixed), terms.constant(low, LIMB));
    let [case, exact] = [image, small].map(|it| terms.substitute(&[goal], &FxHashMap::from_iter([(count, it)]))[0]);
    // A count is often known to be small, and the code then reads more of its bits.
    let is_large = terms.nonzero(above);
    let large = terms.and(case, is_large);
    if fails(terms, large) && fails(terms, exact) {
        return true;
    }
    let mut fails_with = |low| fails_with_low_bits(terms, goal, count, (low, bits + 1), fails);
    bits < *FIXED_BITS.end() && fails_with(low) && fails_with(low | 1 << bits)
}

/// A word that the count of some shift of two limbs in `root` is made from alone.
fn wide_count(terms: &Terms, root: Term) -> Option<Term> {
    let shifts = terms.cone([root]).into_iter().map(|term| terms.node(term));
    let shifts = shifts.filter(|node| matches!(node.op, Op::Shl | Op::Lshr | Op::Ashr) && node.width == 2 * LIMB);
    let mut counts = shifts.filter_map(|node| terms.variables([node.args[1]]).into_iter().exactly_one().ok());
    counts.find(|&count| terms.width(count) == LIMB)
}

#[cfg(test)]
mod tests {
    use super::fails_at_each_wide_count;
    use crate::prove::scalar::solve;
    use crate::prove::{Answer, Budget, Verdict, prove};
    use crate::rule::RuleSet;
    use crate::source::Source;
    use crate::term::{Spread, Terms};

    /// Each goal holds for one count only, which must be met in some case.
    #[test]
    fn the_cases_of_a_wide_count_cover_all_its_values() {
        for wanted in [0, 1, 63, 64, 127, 128, 300, 511, 512, 0x8000_0005] {
            let terms = &mut Terms::new(32);
            let count = terms.input("count", 32, Spread::PerLane);
            let (ones, low) = (terms.constant(u64::MAX, 64), terms.extract(count, 0, 6));
            let (distance, value) = (terms.zext(low, 64), terms.constant(wanted, 32));
            let (shifted, is_wanted) = (terms.shl(ones, distance), terms.eq(count, value));
            let is_some = terms.nonzero(shifted);
            for (other, is_impossible) in [(is_some, false), (terms.not(is_some), true)] {
                let goal = terms.and(is_wanted, other);
                let mut fails =
                    |terms: &mut Terms, case| matches!(solve(terms, case, Budget::quick()), Answer::Impossible);
                assert_eq!(fails_at_each_wide_count(terms, goal, &mut fails), is_impossible, "{wanted}");
            }
        }
    }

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
