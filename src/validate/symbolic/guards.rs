//! Puts the candidate's conditions in the source's terms, where the prover shows them equal. Proofs trust this.
//!
//! Diagrams take different atoms to be independent, so without this they would see nothing that the two sides share.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Symbolic;
use super::oracle::{Answer, Effort, Oracle};
use super::samples::Rows;
use crate::term::{Node, Op, Term};

/// How many of the source's conditions one of the candidate's is compared with by the prover.
const GUESSES: usize = 3;

#[derive(Default)]
pub struct Guards {
    /// The atoms of the source's branches, and the conditions under which it accesses memory or has an event.
    atoms: Vec<Term>,
    guards: Vec<Term>,
    /// The logic and the atoms that have been looked at.
    seen: FxHashSet<Term>,
    /// The source's logic and atoms that have been tried as constants.
    folded: FxHashSet<Term>,
    equal: FxHashMap<Term, Term>,
    /// The source's conditions that one of the candidate's has been found equal to.
    taken: FxHashSet<Term>,
}

impl Symbolic {
    /// The atoms of `condition` that are not among those `seen`, which they join.
    fn atoms_beyond(oracle: &Oracle, seen: &mut FxHashSet<Term>, condition: Term) -> Vec<Term> {
        let (mut pending, mut atoms) = (vec![condition], Vec::new());
        while let Some(term) = pending.pop() {
            match oracle.terms.node(term) {
                _ if !seen.insert(term) => {}
                Node { op: Op::Not | Op::And | Op::Or | Op::Xor | Op::Ite, args, .. } => pending.extend(args),
                Node { op: Op::Const(_) | Op::LaneBit, .. } => {}
                _ => atoms.extend((!oracle.logic.tests_of_lanes.contains_key(&term)).then_some(term)),
            }
        }
        atoms.into_iter().sorted().collect()
    }

    /// The atoms of `condition` that have not come up before.
    fn new_atoms(&mut self, condition: Term) -> Vec<Term> {
        Symbolic::atoms_beyond(&self.oracle, &mut self.guards.seen, condition)
    }

    /// Compilers drop a branch that is never taken, so the source must not take it either.
    fn fold_atoms(&mut self, condition: Term) {
        let (always, oracle) = (self.oracle.terms.boolean(true), &mut self.oracle);
        for atom in Symbolic::atoms_beyond(oracle, &mut self.guards.folded, condition) {
            let rows = oracle.samples.rows(&oracle.terms, atom);
            let (literal, value) = (oracle.terms.literal(atom, rows != 0), oracle.terms.boolean(rows != 0));
            if (rows == 0 || rows == Rows::MAX)
                && oracle.holds_as_it_is(always, literal, Effort::Guess) == Answer::Holds
            {
                oracle.logic.equate(&oracle.terms, atom, value, always);
            }
        }
    }

    pub(super) fn note_branch(&mut self, condition: Term, when: Term) {
        if self.is_source() {
            let atoms = self.new_atoms(condition);
            self.guards.atoms.extend(atoms);
        }
        self.share_atoms(condition, when);
    }

    /// Gives each atom of the candidate's `condition` the diagram of one of the source's, in all lanes or those of `when`.
    pub(super) fn share_atoms(&mut self, condition: Term, when: Term) {
        if self.is_source() {
            return self.fold_atoms(condition);
        }
        if self.guards.atoms.is_empty() {
            return;
        }
        let (always, parts) = (self.oracle.terms.boolean(true), self.oracle.terms.conjuncts(condition));
        let known = parts.into_iter().filter(|(part, _)| self.guards.seen.contains(part)).collect_vec();
        let known = known.into_iter().map(|(part, value)| self.oracle.terms.literal(part, value)).collect_vec();
        let context = self.oracle.terms.all(known.into_iter().chain([when]));
        for atom in self.new_atoms(condition) {
            for (literal, claim, effort) in self.likely_atoms(atom, context) {
                let mut scopes = [always, context]
                    .into_iter()
                    .dedup()
                    .map(|scope| (scope, self.oracle.holds_as_it_is(scope, claim, effort)));
                if let Some((scope, answer)) = scopes.find(|&(_, answer)| answer != Answer::MayFail) {
                    if answer == Answer::Holds {
                        self.oracle.logic.equate(&self.oracle.terms, atom, literal, scope);
                        self.guards.taken.extend([literal, self.oracle.terms.not(literal)]);
                    }
                    break;
                }
            }
        }
    }

    /// Atoms of the source's or their opposites that look like `atom`, each with a claim that would make it equal.
    fn likely_atoms(&mut self, atom: Term, context: Term) -> Vec<(Term, Term, Effort)> {
        let oracle = &mut self.oracle;
        let (rows, own, node) =
            (oracle.rows(context), oracle.samples.rows(&oracle.terms, atom), oracle.terms.node(atom).clone());
        let mut likely = Vec::new();
        for &theirs in &self.guards.atoms {
            let (differing, other) =
                ((oracle.samples.rows(&oracle.terms, theirs) ^ own) & rows, oracle.terms.node(theirs).clone());
            if differing != 0 && differing != rows {
                continue;
            }
            // The same test of values that look alike is a good sign, even where no sample passes it.
            let orders = [[0, 1], [1, 0]].into_iter().take(1 + usize::from(node.op.is_commutative()));
            let mut orders = orders
                .filter(|_| differing == 0 && other.op == node.op && node.args.len() == 2)
                .map(|order| [0, 1].map(|at| (node.args[at], other.args[order[at]])));
            let is_alike = |pairs: &[(Term, Term); 2]| {
                pairs.iter().all(|&(ours, theirs)| {
                    let fits = oracle.terms.width(ours) == oracle.terms.width(theirs) && oracle.terms.width(ours) <= 64;
                    fits && oracle.samples.difference(&oracle.terms, ours, theirs, rows) == Some(0)
                })
            };
            let (operands, literal) = (orders.find(is_alike), oracle.terms.literal(theirs, differing == 0));
            let claims = operands
                .map_or(vec![(atom, literal)], Vec::from)
                .into_iter()
                .map(|(ours, theirs)| oracle.terms.eq(ours, theirs))
                .collect_vec();
            let is_telling = own & rows != 0 && own & rows != rows;
            let rank = (operands.is_none(), self.guards.taken.contains(&theirs));
            if operands.is_some() || is_telling || oracle.terms.variables([atom]) == oracle.terms.variables([theirs]) {
                likely.push((
                    rank,
                    (literal, oracle.terms.all(claims), if operands.is_some() { Effort::Full } else { Effort::Guess }),
                ));
            }
        }
        likely.into_iter().sorted_by_key(|&(rank, _)| rank).take(GUESSES).map(|(_, guess)| guess).collect()
    }

    /// For the candidate, one of the source's guards if that is equal to `when`.
    pub(super) fn shared_guard(&mut self, when: Term) -> Term {
        let when = self.oracle.logic.tidy(&mut self.oracle.terms, when);
        if let Some(&known) = self.guards.equal.get(&when) {
            return known;
        }
        if self.is_source() {
            self.guards.guards.push(when);
            return *self.guards.equal.entry(when).or_insert(when);
        }
        let (always, oracle, guards) = (self.oracle.terms.boolean(true), &mut self.oracle, &mut self.guards);
        let (rows, own) = (oracle.rows(always), oracle.samples.rows(&oracle.terms, when));
        let alike = guards
            .guards
            .iter()
            .copied()
            .filter(|&guard| (oracle.samples.rows(&oracle.terms, guard) ^ own) & rows == 0);
        // Conditions that no sample meets look alike, and mostly come in the source's order.
        let equal = alike.sorted_by_key(|guard| guards.taken.contains(guard)).take(GUESSES).find(|&guard| {
            let differs = oracle.terms.xor(guard, when);
            let same = oracle.terms.not(differs);
            oracle.implies(always, same)
        });
        guards.taken.extend(equal);
        *guards.equal.entry(when).or_insert(equal.unwrap_or(when))
    }
}
