//! Rebuilds a goal from its inputs up, with one term for each value. Proofs trust this.

use itertools::Itertools;
use num_traits::One;
use rustc_hash::FxHashMap;

use super::algebra::{Algebra, Switch};
use super::form::LinearForm;
use super::table::Tables;
use crate::term::{Node, Op, Term, Terms};

/// A goal that is true for the same inputs as `goal`. Terms with equal forms or truth tables
/// become one, and each conjunct is taken as known in the terms after it.
///
/// `lemma` may offer an equal term in place of one that has no match; it must be equal for all inputs.
pub fn merge(
    terms: &mut Terms,
    algebra: &mut Algebra,
    goal: Term,
    mut lemma: impl FnMut(&mut Terms, Term) -> Option<Term>,
) -> Term {
    let conjuncts = terms.conjuncts(goal);
    let mut merger = Merger { terms, algebra, forms: FxHashMap::default(), classes: FxHashMap::default() };
    let mut images: FxHashMap<Term, Term> = FxHashMap::default();
    let (mut facts, mut tables) = (Vec::new(), Tables::default());
    for term in merger.terms.cone(conjuncts.iter().map(|&(term, _)| term)) {
        let Node { op, args, width } = merger.terms.node(term).clone();
        let rebuilt = merger.terms.make(op, &args.iter().map(|arg| images[arg]).collect_vec(), width);
        let form = merger.form(rebuilt);
        let mut image = merger.find(&form, width).unwrap_or_else(|| {
            let equal = tables.find_equal(merger.terms, rebuilt).or_else(|| lemma(merger.terms, rebuilt));
            let representative = equal.unwrap_or(rebuilt);
            merger.classes.insert((form.clone(), width), representative);
            representative
        });
        for value in [false, true].into_iter().filter(|&value| conjuncts.binary_search(&(term, value)).is_ok()) {
            facts.push(merger.terms.literal(image, value));
            image = merger.terms.boolean(value);
            merger.classes.insert((form.clone(), 1), image);
        }
        images.insert(term, image);
    }
    terms.all(facts)
}

struct Merger<'a> {
    terms: &'a mut Terms,
    algebra: &'a mut Algebra,
    forms: FxHashMap<Term, LinearForm>,
    classes: FxHashMap<(LinearForm, u32), Term>,
}

impl Merger<'_> {
    fn form(&mut self, root: Term) -> LinearForm {
        self.algebra.form(self.terms, root, &mut self.forms)
    }

    fn find(&mut self, form: &LinearForm, width: u32) -> Option<Term> {
        if let Some(value) = form.as_constant() {
            return Some(self.terms.big_constant(value.to_biguint()?, width));
        }
        if let Some(&term) = self.classes.get(&(form.clone(), width)) {
            return Some(term);
        }
        if width == 1 {
            let opposite = *self.classes.get(&(form.affine(-1, 1), 1))?;
            return Some(self.terms.not(opposite));
        }
        // However a Boolean was widened, it is spelled one way from here on.
        let Switch { bit, if_clear, if_set } = self.algebra.as_switch(form)?;
        let (if_clear, if_set, bit) = (if_clear.to_biguint()?, if_set.to_biguint()?, self.find(&bit, 1)?);
        if (&if_clear + &if_set).is_one() {
            let one = self.terms.literal(bit, if_set.is_one());
            return Some(self.terms.zext(one, width));
        }
        let (if_set, if_clear) = (self.terms.big_constant(if_set, width), self.terms.big_constant(if_clear, width));
        Some(self.terms.make(Op::Ite, &[bit, if_set, if_clear], width))
    }
}
