//! Clears the Boolean variables that can only work against a goal. Proofs trust this.
//!
//! Whether an input is poison is such a variable in most claims, and the logic over those can be half of a goal.

use rustc_hash::FxHashMap;

use crate::term::{Op, Term, Terms};

/// How the goal may follow a term from 0 to 1.
const RISES: u8 = 1;
const FALLS: u8 = 2;

/// A goal that can hold exactly if `goal` can. A model of it, with 0 for the variables that it lacks, is one of `goal`.
pub fn without_adverse_variables(terms: &mut Terms, goal: Term) -> Term {
    let (mut polarities, mut adverse) = (FxHashMap::from_iter([(goal, RISES)]), Vec::new());
    for term in terms.cone([goal]).into_iter().rev() {
        let (node, own) = (terms.node(term), polarities[&term]);
        for (position, &arg) in node.args.iter().enumerate() {
            *polarities.entry(arg).or_default() |= match (&node.op, node.width) {
                (Op::And | Op::Or, 1) => own,
                (Op::Ite, 1) if position > 0 => own,
                (Op::Not, 1) => (own & RISES) << 1 | own >> 1,
                _ => RISES | FALLS,
            };
        }
        adverse.extend((own == FALLS && terms.as_variable(term).is_some()).then_some(term));
    }
    let no = terms.boolean(false);
    terms.substitute(&[goal], &adverse.into_iter().map(|variable| (variable, no)).collect())[0]
}
