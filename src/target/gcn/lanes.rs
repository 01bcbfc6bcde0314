//! Rewrites that keep wave code in forms that one lane can see through.

use rustc_hash::FxHashMap;

use crate::term::{Node, Op, Term, Terms};

/// How deep logic on the two halves of a mask is put back together.
const REJOIN_DEPTH: u32 = 6;

/// Terms as they are in the lanes where a condition holds.
pub struct LaneView {
    pub condition: Term,
    /// Booleans and what they come to in those lanes.
    known: FxHashMap<Term, Term>,
}

impl LaneView {
    pub fn new(terms: &mut Terms, condition: Term) -> Self {
        let mut known = FxHashMap::default();
        let mut facts = vec![(condition, true)];
        while let Some((fact, holds)) = facts.pop() {
            if terms.as_constant(fact).is_some() || known.insert(fact, terms.boolean(holds)).is_some() {
                continue;
            }
            let Node { op, args, .. } = terms.node(fact);
            match (op, holds) {
                (Op::Not, _) => facts.push((args[0], !holds)),
                (Op::And, true) | (Op::Or, false) => facts.extend(args.iter().map(|&arg| (arg, holds))),
                _ => {}
            }
        }
        LaneView { condition, known }
    }

    /// A register's value without the writes that these lanes did not take part in.
    pub fn word(&mut self, terms: &mut Terms, mut word: Term) -> Term {
        while let Node { op: Op::Ite, args, .. } = terms.node(word).clone() {
            let condition = self.boolean(terms, args[0]);
            match terms.as_u64(condition) {
                Some(holds) => word = args[if holds == 1 { 1 } else { 2 }],
                None => break,
            }
        }
        word
    }

    /// A Boolean with what is known of these lanes put in.
    pub fn boolean(&mut self, terms: &mut Terms, root: Term) -> Term {
        let mut pending = vec![root];
        while let Some(&term) = pending.last() {
            let Node { op, args, .. } = terms.node(term).clone();
            if self.known.contains_key(&term) || !is_logic(&op) {
                self.known.entry(term).or_insert(term);
                pending.pop();
                continue;
            }
            match args.iter().map(|arg| self.known.get(arg).copied()).collect::<Option<Vec<Term>>>() {
                Some(args) => drop(self.known.insert(term, terms.make(op, &args, 1))),
                None => pending.extend(args),
            }
        }
        self.known[&root]
    }
}

pub(super) fn is_logic(op: &Op) -> bool {
    matches!(op, Op::Not | Op::And | Op::Or | Op::Xor | Op::Ite)
}

/// The 64-lane mask with these halves. Where both were made by the same logic, it is that logic on whole masks.
pub fn rejoin(terms: &mut Terms, high: Term, low: Term) -> Term {
    rejoin_within(terms, high, low, REJOIN_DEPTH)
}

fn rejoin_within(terms: &mut Terms, high: Term, low: Term, depth: u32) -> Term {
    let (upper, lower) = (terms.node(high).clone(), terms.node(low).clone());
    let shared = usize::from(upper.op == Op::Ite);
    if depth == 0 || upper.op != lower.op || !is_logic(&upper.op) || upper.args[..shared] != lower.args[..shared] {
        return terms.concat(high, low);
    }
    let mut args = upper.args;
    for (arg, &low) in args.iter_mut().zip(&lower.args).skip(shared) {
        *arg = rejoin_within(terms, *arg, low, depth - 1);
    }
    terms.make(upper.op, &args, 64)
}
