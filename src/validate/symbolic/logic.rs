//! Conditions on lanes as binary decision diagrams, which settle most questions about control flow without a solver.
//! Proofs trust this.
//!
//! An atom is a Boolean term that is not logic on others. Atoms are taken to be independent, so a diagram that is
//! true shows its term true in every lane, and nothing follows from one that is not. One thing is known beyond that:
//! `in_some_lane(c)` has the diagram of `c or in_some_lane(c)`.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::machine::entry_lanes;
use crate::term::{Node, Op, Term, Terms};

type Diagram = u32;

const FALSE: Diagram = 0;
const TRUE: Diagram = 1;
/// An operation that takes more steps is given up, and its term becomes an atom.
const MAX_STEPS: u32 = 4000;
/// How far into a term, or through how many uniform atoms, conditions are simplified.
const DEEPEST: u32 = 24;
const MOST_CASES: u32 = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Choice {
    /// One more than an index into `Logic::atoms`. The highest is tested first.
    atom: u32,
    if_true: Diagram,
    if_false: Diagram,
}

#[derive(Default)]
pub struct Logic {
    atoms: Vec<Term>,
    choices: Vec<Choice>,
    interned: FxHashMap<Choice, Diagram>,
    selected: FxHashMap<[Diagram; 3], Diagram>,
    diagrams: FxHashMap<Term, Diagram>,
    /// The one term that each diagram is spelled as, and the first uniform term that had it.
    spellings: FxHashMap<Diagram, Term>,
    uniform_spellings: FxHashMap<Diagram, Term>,
    somewhere: FxHashMap<Diagram, Term>,
    simplified: FxHashMap<(Term, Diagram), Term>,
    /// For each test that a mask is empty, the condition whose ballot that is.
    pub tests_of_lanes: FxHashMap<Term, Term>,
    steps: u32,
}

fn is_logic(node: &Node) -> bool {
    node.width == 1 && matches!(node.op, Op::Not | Op::And | Op::Or | Op::Xor | Op::Ite)
}

impl Logic {
    pub fn new() -> Self {
        let ends = [FALSE, TRUE].map(|end| Choice { atom: 0, if_true: end, if_false: end });
        Logic { choices: ends.into(), ..Logic::default() }
    }

    pub fn implies(&mut self, terms: &Terms, cause: Term, consequence: Term) -> bool {
        cause == consequence || {
            let (cause, consequence) = (self.diagram(terms, cause), self.diagram(terms, consequence));
            self.select([cause, consequence, TRUE]) == Some(TRUE)
        }
    }

    pub fn excludes(&mut self, terms: &Terms, first: Term, second: Term) -> bool {
        let (first, second) = (self.diagram(terms, first), self.diagram(terms, second));
        self.select([first, second, FALSE]) == Some(FALSE)
    }

    /// An equal term, which is uniform if `condition` is. Conditions with one diagram get one term.
    pub fn tidy(&mut self, terms: &mut Terms, condition: Term) -> Term {
        match self.diagram(terms, condition) {
            diagram if diagram > TRUE && terms.is_uniform(condition) => {
                *self.uniform_spellings.entry(diagram).or_insert(condition)
            }
            diagram => self.spell(terms, diagram),
        }
    }

    /// A term that equals `condition` where `when` holds, made of its parts.
    pub fn given(&mut self, terms: &mut Terms, condition: Term, when: Term) -> Term {
        if terms.as_constant(condition).is_some() {
            return condition;
        }
        let within = self.diagram(terms, when);
        self.simplify(terms, condition, within, DEEPEST)
    }

    /// Takes `atom` to equal `other` where `when` holds, which the caller has shown.
    pub fn equate(&mut self, terms: &Terms, atom: Term, other: Term, when: Term) {
        let parts = [when, other, atom].map(|term| self.diagram(terms, term));
        let equal = self.select(parts).unwrap_or(parts[2]);
        self.diagrams.insert(atom, equal);
    }

    /// The lanes that are active on entry are never none.
    pub fn in_some_lane(&mut self, terms: &mut Terms, condition: Term) -> Term {
        let diagram = self.diagram(terms, condition);
        self.somewhere(terms, diagram, MOST_CASES)
    }

    fn simplify(&mut self, terms: &mut Terms, term: Term, within: Diagram, depth: u32) -> Term {
        if let Some(&known) = self.simplified.get(&(term, within)) {
            return known;
        }
        let (own, node) = (self.diagram(terms, term), terms.node(term).clone());
        let simple = match (self.select([within, own, TRUE]), self.select([within, own, FALSE])) {
            (Some(TRUE), _) => terms.boolean(true),
            (_, Some(FALSE)) => terms.boolean(false),
            _ if depth == 0 || !is_logic(&node) => term,
            _ => {
                let first = self.diagram(terms, node.args[0]);
                // Only the arms of a choice are narrowed, as their meaning does not depend on each other.
                let narrowed =
                    [[first, within, FALSE], [first, FALSE, within]].map(|parts| self.select(parts).unwrap_or(within));
                let scopes = if node.op == Op::Ite { [within, narrowed[0], narrowed[1]] } else { [within; 3] };
                let args: Vec<Term> = node
                    .args
                    .iter()
                    .zip(scopes)
                    .map(|(&arg, scope)| self.simplify(terms, arg, scope, depth - 1))
                    .collect();
                terms.make(node.op, &args, 1)
            }
        };
        self.simplified.insert((term, within), simple);
        simple
    }

    fn somewhere(&mut self, terms: &mut Terms, diagram: Diagram, cases: u32) -> Term {
        if let Some(&known) = self.somewhere.get(&diagram) {
            return known;
        }
        let entered = entry_lanes(terms);
        let entered = self.diagram(terms, entered);
        let some = if diagram == FALSE || self.select([entered, diagram, TRUE]) == Some(TRUE) {
            terms.boolean(diagram != FALSE)
        } else if let Some((atom, arms)) = self.split_on_uniform_atom(terms, diagram).filter(|_| cases > 0) {
            let [if_true, if_false] = arms.map(|arm| self.somewhere(terms, arm, cases - 1));
            choose(terms, atom, if_true, if_false)
        } else {
            let condition = self.spell(terms, diagram);
            let (mask, none) = (terms.ballot(condition), terms.constant(0, terms.lanes()));
            let is_empty = terms.eq(mask, none);
            let some = terms.not(is_empty);
            let atom = self.atom(some);
            let known = self.select([diagram, TRUE, atom]).unwrap_or(atom);
            let opposite = self.select([known, FALSE, TRUE]);
            self.diagrams.extend([(some, known)].into_iter().chain(opposite.map(|opposite| (is_empty, opposite))));
            self.tests_of_lanes.insert(is_empty, condition);
            some
        };
        self.somewhere.insert(diagram, some);
        some
    }

    /// A uniform atom that `root` tests, with what `root` is if that holds and if it does not.
    fn split_on_uniform_atom(&mut self, terms: &Terms, root: Diagram) -> Option<(Term, [Diagram; 2])> {
        let (mut pending, mut seen, mut found) = (vec![root], FxHashSet::default(), 0);
        while let Some(diagram) = pending.pop() {
            let Choice { atom, if_true, if_false } = self.choices[diagram as usize];
            if atom > found && seen.insert(diagram) {
                found = if terms.is_uniform(self.atoms[atom as usize - 1]) { atom } else { found };
                pending.extend([if_true, if_false]);
            }
        }
        let term = *self.atoms.get((found as usize).checked_sub(1)?)?;
        Some((term, [true, false].map(|value| self.fix(root, found, value, &mut FxHashMap::default()))))
    }

    fn fix(&mut self, diagram: Diagram, fixed: u32, value: bool, known: &mut FxHashMap<Diagram, Diagram>) -> Diagram {
        let Choice { atom, if_true, if_false } = self.choices[diagram as usize];
        match known.get(&diagram) {
            Some(&result) => result,
            None if atom < fixed => diagram,
            None if atom == fixed => [if_false, if_true][usize::from(value)],
            None => {
                let [if_true, if_false] = [if_true, if_false].map(|arm| self.fix(arm, fixed, value, known));
                *known.entry(diagram).or_insert(self.intern(Choice { atom, if_true, if_false }))
            }
        }
    }

    fn spell(&mut self, terms: &mut Terms, diagram: Diagram) -> Term {
        let Choice { atom, if_true, if_false } = self.choices[diagram as usize];
        match self.spellings.get(&diagram) {
            Some(&term) => term,
            None if atom == 0 => terms.boolean(diagram == TRUE),
            None => {
                let [if_true, if_false] = [if_true, if_false].map(|arm| self.spell(terms, arm));
                let term = choose(terms, self.atoms[atom as usize - 1], if_true, if_false);
                self.spellings.insert(diagram, term);
                self.diagrams.entry(term).or_insert(diagram);
                term
            }
        }
    }

    fn diagram(&mut self, terms: &Terms, root: Term) -> Diagram {
        if let Some(&known) = self.diagrams.get(&root) {
            return known;
        }
        let mut pending = vec![root];
        while let Some(&term) = pending.last() {
            let (node, waiting) = (terms.node(term), pending.len());
            if self.diagrams.contains_key(&term) {
                pending.pop();
                continue;
            }
            pending.extend(node.args.iter().filter(|arg| is_logic(node) && !self.diagrams.contains_key(arg)));
            if pending.len() == waiting {
                let diagram = self.combine(terms, term).unwrap_or_else(|| self.atom(term));
                self.diagrams.insert(term, diagram);
            }
        }
        self.diagrams[&root]
    }

    fn combine(&mut self, terms: &Terms, term: Term) -> Option<Diagram> {
        let node = terms.node(term);
        let args: Vec<Diagram> = node.args.iter().filter(|_| is_logic(node)).map(|arg| self.diagrams[arg]).collect();
        let parts = match (&node.op, &args[..]) {
            (Op::Const(_), _) => return Some(terms.is_all_ones(term).into()),
            (Op::Not, &[value]) => [value, FALSE, TRUE],
            (Op::And, &[left, right]) => [left, right, FALSE],
            (Op::Or, &[left, right]) => [left, TRUE, right],
            (Op::Xor, &[left, right]) => [left, self.select([right, FALSE, TRUE])?, right],
            (Op::Ite, &[condition, if_true, if_false]) => [condition, if_true, if_false],
            _ => return None,
        };
        self.select(parts)
    }

    fn atom(&mut self, term: Term) -> Diagram {
        self.atoms.push(term);
        self.intern(Choice { atom: self.atoms.len() as u32, if_true: TRUE, if_false: FALSE })
    }

    fn intern(&mut self, choice: Choice) -> Diagram {
        if choice.if_true == choice.if_false {
            return choice.if_true;
        }
        *self.interned.entry(choice).or_insert_with(|| {
            self.choices.push(choice);
            self.choices.len() as u32 - 1
        })
    }

    /// If the first then the second, else the third.
    fn select(&mut self, parts: [Diagram; 3]) -> Option<Diagram> {
        self.steps = MAX_STEPS;
        self.select_within_steps(parts)
    }

    fn select_within_steps(&mut self, parts: [Diagram; 3]) -> Option<Diagram> {
        match parts {
            [TRUE, result, _] | [FALSE, _, result] | [result, TRUE, FALSE] => return Some(result),
            [_, first, second] if first == second => return Some(first),
            _ if self.selected.contains_key(&parts) => return Some(self.selected[&parts]),
            _ => self.steps = self.steps.checked_sub(1)?,
        }
        let choices = parts.map(|part| self.choices[part as usize]);
        let atom = choices.iter().map(|choice| choice.atom).max()?;
        let arm = |value: bool| {
            [0, 1, 2].map(|at| {
                if choices[at].atom < atom {
                    parts[at]
                } else {
                    [choices[at].if_false, choices[at].if_true][usize::from(value)]
                }
            })
        };
        let (if_true, if_false) = (self.select_within_steps(arm(true))?, self.select_within_steps(arm(false))?);
        let result = self.intern(Choice { atom, if_true, if_false });
        self.selected.insert(parts, result);
        Some(result)
    }
}

/// A choice between Booleans, spelled with "and" and "or" where one is constant.
fn choose(terms: &mut Terms, condition: Term, if_true: Term, if_false: Term) -> Term {
    let opposite = terms.not(condition);
    match (terms.as_u64(if_true), terms.as_u64(if_false)) {
        (_, Some(0)) => terms.and(condition, if_true),
        (Some(0), _) => terms.and(opposite, if_false),
        (Some(_), _) => terms.or(condition, if_false),
        (_, Some(_)) => terms.or(opposite, if_true),
        (None, None) => terms.ite(condition, if_true, if_false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::term::{Batch, Column, Spread};

    #[test]
    fn what_is_said_of_conditions_holds_in_every_lane() {
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..100 {
            let (mut terms, mut logic, mut batch) = (Terms::new(32), Logic::new(), Batch::new(32 * 16));
            let mut pool = vec![entry_lanes(&mut terms)];
            let masks = Vec::from_iter((0..16).map(|_| 1 << rng.u32(..32) | rng.u64(..1 << 32) & rng.u64(..)));
            batch.set(terms.exec(), Column::Narrow(masks.iter().flat_map(|&mask| [mask; 32]).collect()));
            for (index, spread) in [Spread::Uniform, Spread::PerLane].repeat(3).into_iter().enumerate() {
                let mut wave = |_| match (spread, rng.u8(..4)) {
                    (Spread::Uniform, value) | (_, value @ 0) => [u64::from(value & 1); 32],
                    _ => std::array::from_fn(|_| u64::from(rng.u8(..8) == 0)),
                };
                pool.push(terms.input(&format!("b{index}"), 1, spread));
                batch.set(pool[index + 1], Column::Narrow((0..16).flat_map(&mut wave).collect()));
            }
            for _ in 0..40 {
                let [first, second, third] = [(); 3].map(|()| pool[rng.usize(..pool.len())]);
                let (mask, opposite) = (terms.ballot(first), terms.not(second));
                let (some, exact) = (logic.in_some_lane(&mut terms, first), terms.nonzero(mask));
                let (simple, plain) = (logic.given(&mut terms, first, second), logic.tidy(&mut terms, first));
                let always = terms.boolean(true);
                let (implies, excludes) = (logic.implies(&terms, second, first), logic.excludes(&terms, second, first));
                let mut claims = vec![(always, some, exact), (second, simple, first), (always, plain, first)];
                claims.extend(implies.then_some((second, first, always)));
                claims.extend(excludes.then_some((first, opposite, always)));
                for (when, left, right) in claims {
                    let differs = terms.xor(left, right);
                    let fails = terms.and(when, differs);
                    assert!(!batch.evaluate(&terms, fails).narrow().contains(&1));
                }
                assert!(
                    terms.is_uniform(some)
                        && (terms.is_uniform(simple) && terms.is_uniform(plain) || !terms.is_uniform(first))
                );
                let made = [
                    terms.and(first, second),
                    terms.or(first, opposite),
                    terms.xor(first, second),
                    terms.ite(first, second, third),
                    some,
                ];
                pool.push(made[rng.usize(..made.len())]);
            }
        }
    }
}
