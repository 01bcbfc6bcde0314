//! Terms that were spelled out from one operation, and that are better computed as that.

use itertools::Itertools;

use super::{Fill, Splitter};
use crate::rule::{Sort, Vocabulary};
use crate::term::{Note, Op, Role, Term};

impl Splitter<'_> {
    /// An equal term that is lowered in place of this one.
    pub(super) fn stand_in(&mut self, term: Term) -> Option<Term> {
        if let Some(&known) = self.stand_ins.get(&term) {
            return known;
        }
        let other = self.unfrozen(term).or_else(|| self.expanded(term)).filter(|&other| other != term);
        self.stand_ins.insert(term, other);
        other
    }

    /// Frozen poison may be anything, so it may be what the value would have been.
    fn unfrozen(&self, term: Term) -> Option<Term> {
        let is_choice = |term: Term| self.terms.as_variable(term).is_some_and(|variable| variable.role == Role::Choice);
        match (&self.terms.node(term).op, &self.terms.node(term).args[..]) {
            (Op::Ite, &[_, choice, value] | &[_, value, choice]) if is_choice(choice) && !is_choice(value) => {
                Some(value)
            }
            _ => None,
        }
    }

    fn expanded(&mut self, term: Term) -> Option<Term> {
        let (Note { name, operands }, width) = (self.terms.note(term)?.clone(), self.terms.width(term));
        if let ("sdiv" | "srem", &[dividend, divisor]) = (&*name, &operands[..]) {
            return self.terms.signed_division(dividend, divisor, name == "srem");
        }
        if name == "abs" && width == 16 {
            let negated = self.terms.neg(operands[0]);
            return Some(self.terms.smax(operands[0], negated));
        }
        let definition = Vocabulary::prelude()
            .definitions(&format!("narrow.{name}"))
            .first()
            .filter(|_| (2..32).contains(&width))?;
        let mut operands = operands.iter().map(|&it| self.terms.zext(it, 32)).collect_vec();
        operands.push(self.terms.constant(width.into(), 32));
        let word = definition.body.meaning(self.terms, &operands);
        Some(self.terms.extract(word, 0, width))
    }

    /// Offers the operation on words that a term was spelled out from.
    pub(super) fn offer_noted(&mut self, term: Term) -> Result<(), String> {
        let Some(Note { name, operands }) = self.terms.note(term).cloned() else { return Ok(()) };
        let is_known = Vocabulary::prelude().definitions(&name).iter().any(|it| it.body.sort() == Sort::Word);
        if is_known && operands.iter().chain([&term]).all(|&it| self.terms.width(it) == 32) {
            self.lower_cone(operands.iter().copied())?;
            let operands = operands.iter().map(|&operand| self.limbs(operand, Fill::Any)[0]).collect_vec();
            let (own, named) = (self.limbs(term, Fill::Any)[0], self.word(&name, &operands));
            self.graph.union(own, named);
        }
        Ok(())
    }
}
