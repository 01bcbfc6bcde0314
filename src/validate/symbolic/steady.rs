//! What holds in every trip of one of the source's loops, whatever the candidate is. Proofs trust this.
//!
//! Compilers move what does not change out of a loop, and drop what a counter's range makes needless.

use itertools::Itertools;

use super::Symbolic;
use super::oracle::Oracle;
use super::relation::State;
use crate::machine::{Followed, Slot, Spaces, World};
use crate::term::{Op, Term, Terms, ones};

/// How many bounds are tried for one loop.
const MAX_BOUNDS: usize = 12;

/// A carried value is below a limit, or with `true` at most that.
type Bound = (Slot, Term, bool);

fn claim(terms: &mut Terms, state: &State, &(slot, limit, may_equal): &Bound) -> Term {
    let (below, above) = (terms.ult(state.carried[&slot], limit), terms.ult(limit, state.carried[&slot]));
    if may_equal { terms.not(above) } else { below }
}

impl Symbolic {
    /// Whether `term` is the same in all trips of a loop that was entered when there were `before` terms.
    fn is_steady(&self, term: Term, before: usize) -> bool {
        self.oracle.terms.variables([term]).iter().all(|variable| variable.index() < before)
    }

    /// Assumes the bounds on carried values that hold on entry and that each trip keeps. Their limits are those that the
    /// loop's condition compares with, and the largest number that is not negative.
    pub(super) fn assume_bounds(&mut self, [first, any, next]: [&State; 3], before: usize) -> Followed<()> {
        let goes_on = self.given(next.running, any.running);
        let terms = &self.oracle.terms;
        let tests = terms
            .cone([goes_on])
            .into_iter()
            .map(|term| terms.node(term))
            .filter(|node| matches!(node.op, Op::Eq | Op::Ult | Op::Slt));
        let (limits, counted): (Vec<Term>, Vec<Term>) =
            tests.flat_map(|node| node.args.clone()).unique().partition(|&it| self.is_steady(it, before));
        let (counters, mut bounds) = (terms.variables(counted), Vec::<Bound>::new());
        for (&slot, &value) in any.carried.iter().filter(|(_, value)| counters.contains(value)).sorted() {
            let (width, terms) = (self.oracle.terms.width(value), &mut self.oracle.terms);
            let sign = terms.big_constant(ones(width - 1), width);
            let own = limits
                .iter()
                .filter(|&&limit| terms.width(limit) == width && !terms.is_zero(limit))
                .flat_map(|&limit| [(slot, limit, false), (slot, limit, true)]);
            bounds.extend(own.chain([(slot, sign, true)]).filter(|_| width > 1 && next.carried.contains_key(&slot)));
        }
        bounds.truncate(MAX_BOUNDS);
        let oracle = &mut self.oracle;
        let [entered, again] = [first.entered, next.running].map(|lanes| oracle.terms.and(lanes, self.horizon));
        let holds = |oracle: &mut Oracle, when: Term, state: &State, bound: &Bound| {
            let within = claim(&mut oracle.terms, state, bound);
            oracle.implies(when, within)
        };
        bounds.retain(|bound| holds(oracle, entered, first, bound));
        loop {
            let (count, facts) =
                (bounds.len(), bounds.iter().map(|bound| claim(&mut oracle.terms, any, bound)).collect_vec());
            let known = oracle.terms.all(facts);
            let when = oracle.terms.and(again, known);
            bounds.retain(|bound| holds(oracle, when, next, bound));
            if bounds.len() == count {
                return self.demand(any.running, known, "the counter is within its bounds");
            }
        }
    }

    /// A slot that every lane leaves the loop with one and the same term in has that term afterwards.
    pub(super) fn keep_steady_values(
        &mut self,
        held: &[Slot],
        any: &State,
        again: Term,
        before: usize,
    ) -> Followed<()> {
        let leaving = self.oracle.without(any.running, again);
        for &slot in held.iter().filter(|_| !self.oracle.terms.is_zero(leaving)).collect_vec() {
            let Some(value) = self.read(slot, leaving).filter(|&value| self.is_steady(value, before)) else { continue };
            self.write(slot, value, any.entered);
            if let Some(&earlier) = any.held.get(&slot) {
                let (left, same) =
                    (self.oracle.without(any.entered, any.running), self.oracle.terms.eq(earlier, value));
                self.demand(left, same, "the value does not change")?;
            }
        }
        Ok(())
    }

    /// What every trip reads at one address, the first does for all lanes that enter. `changed` is where the loop changes memory.
    pub(super) fn read_on_entry(&mut self, any: &State, changed: Spaces, before: usize) {
        for index in (0..self.memory.roots.len())
            .filter(|&index| self.is_steady(self.memory.roots[index].address, before))
            .collect_vec()
        {
            let root = &mut self.memory.roots[index];
            root.widen(any.running, any.entered);
            let is_changed = changed.meets(root.space);
            self.memory.widen_reads(index, is_changed, any.running, any.entered);
        }
    }
}
