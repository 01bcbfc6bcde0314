//! Hash-consed bit-vector terms: the one meaning of IR, assembly and rules.
//!
//! A term has a value in every lane of a wave, active or not. It is *uniform* when its structure
//! shows that all lanes hold the same value. The exec mask is an ordinary uniform variable, and a
//! Boolean is a term of width 1.

mod bounds;
mod build;
mod carries;
mod demand;
mod division;
mod eval;
mod float;
mod note;
mod op;
#[cfg(test)]
pub mod random;
mod simplify;
#[cfg(test)]
mod tests;
mod trace;

use num_bigint::BigUint;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use bounds::{Bound, Bounds};
pub use division::Division;
pub use eval::{Batch, Column};
pub use float::{FloatClass, FloatOrder};
pub use note::Note;
pub use op::{Op, ones};
pub use trace::Step;

/// A term's index. Operands always have smaller indices than their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

impl Term {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub args: SmallVec<[Term; 3]>,
    pub width: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spread {
    Uniform,
    PerLane,
}

/// Who picks a variable's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The caller: a claim must hold for every value.
    Input,
    /// The hardware, by the named unconfirmed fact. A proof covers every value, but a
    /// counterexample that needs a particular one refutes nothing.
    Unconfirmed(&'static str),
    /// The implementer, as for frozen poison in a source: one value that fits is enough.
    Choice,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub name: String,
    pub spread: Spread,
    pub role: Role,
    /// What is wrong with the code if it fails because this is not 0.
    pub blame: Option<String>,
}

/// The arena that owns all terms about one wave.
#[derive(Clone, Debug)]
pub struct Terms {
    lanes: u32,
    nodes: Vec<Node>,
    uniform: Vec<bool>,
    interned: FxHashMap<Node, Term>,
    variables: Vec<Variable>,
    by_name: FxHashMap<String, Term>,
    /// Each mask's lane bit, kept so that shared logic is walked once.
    lane_bits: FxHashMap<Term, Term>,
    notes: std::collections::BTreeMap<Term, Note>,
}

/// An arena as a key: two are equal if the same terms were made in them in the same order.
#[derive(Clone, Debug)]
pub struct Keyed(pub Terms);

impl PartialEq for Keyed {
    fn eq(&self, Keyed(other): &Self) -> bool {
        (self.0.lanes, &self.0.nodes, &self.0.variables) == (other.lanes, &other.nodes, &other.variables)
            && self.0.notes == other.notes
    }
}

impl Eq for Keyed {}

impl std::hash::Hash for Keyed {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.0.lanes, &self.0.nodes, &self.0.variables, &self.0.notes).hash(state);
    }
}

impl std::ops::Deref for Keyed {
    type Target = Terms;

    fn deref(&self) -> &Terms {
        &self.0
    }
}

impl Terms {
    pub fn new(lanes: u32) -> Self {
        Terms {
            lanes,
            nodes: Vec::new(),
            uniform: Vec::new(),
            interned: FxHashMap::default(),
            variables: Vec::new(),
            by_name: FxHashMap::default(),
            lane_bits: FxHashMap::default(),
            notes: Default::default(),
        }
    }

    pub fn lanes(&self) -> u32 {
        self.lanes
    }

    /// How many terms exist; every index is below this.
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// The terms that were made after the first `count`.
    pub fn since(&self, count: usize) -> impl Iterator<Item = Term> + use<> {
        (count as u32..self.nodes.len() as u32).map(Term)
    }

    pub fn node(&self, term: Term) -> &Node {
        &self.nodes[term.index()]
    }

    pub fn width(&self, term: Term) -> u32 {
        self.node(term).width
    }

    pub fn is_uniform(&self, term: Term) -> bool {
        self.uniform[term.index()]
    }

    pub fn as_constant(&self, term: Term) -> Option<&BigUint> {
        match &self.node(term).op {
            Op::Const(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_u64(&self, term: Term) -> Option<u64> {
        self.as_constant(term)?.try_into().ok()
    }

    pub fn as_variable(&self, term: Term) -> Option<&Variable> {
        match self.node(term).op {
            Op::Var(index) => Some(&self.variables[index as usize]),
            _ => None,
        }
    }

    /// The input called `name`. Both sides of a claim get the same term for the same name.
    pub fn input(&mut self, name: &str, width: u32, spread: Spread) -> Term {
        if let Some(&term) = self.by_name.get(name) {
            let same = self.width(term) == width && self.is_uniform(term) == (spread == Spread::Uniform);
            assert!(same, "input {name} is declared in two ways");
            return term;
        }
        let term = self.fresh(name, width, spread, Role::Input);
        self.by_name.insert(name.to_owned(), term);
        term
    }

    pub fn find_input(&self, name: &str) -> Option<Term> {
        self.by_name.get(name).copied()
    }

    /// A variable that is distinct from all others, whatever its name.
    pub fn fresh(&mut self, name: &str, width: u32, spread: Spread, role: Role) -> Term {
        let op = Op::Var(self.variables.len() as u32);
        self.variables.push(Variable { name: name.to_owned(), spread, role, blame: None });
        self.intern(Node { op, args: SmallVec::new(), width })
    }

    /// An input for a freedom that the code leaves to the compiler. `blame` says where, and how to take it away.
    pub fn freedom(&mut self, name: &str, width: u32, blame: String) -> Term {
        let term = self.fresh(name, width, Spread::Uniform, Role::Input);
        self.variables.last_mut().expect("a variable was just added").blame = Some(blame);
        term
    }

    /// The exec mask on entry, one bit a lane.
    pub fn exec(&mut self) -> Term {
        self.input("exec", self.lanes, Spread::Uniform)
    }

    /// Every term that `roots` depend on, operands first.
    pub fn cone(&self, roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut pending: Vec<Term> = roots.into_iter().collect();
        while let Some(term) = pending.pop() {
            if seen.insert(term) {
                pending.extend(&self.node(term).args);
            }
        }
        let mut cone: Vec<Term> = seen.into_iter().collect();
        cone.sort_unstable();
        cone
    }

    /// The variables that `roots` depend on, oldest first.
    pub fn variables(&self, roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
        self.cone(roots).into_iter().filter(|&term| self.as_variable(term).is_some()).collect()
    }

    /// One that `roots` depend on.
    pub fn unconfirmed_fact(&self, roots: impl IntoIterator<Item = Term>) -> Option<&'static str> {
        self.variables(roots).into_iter().find_map(|term| match self.as_variable(term)?.role {
            Role::Unconfirmed(fact) => Some(fact),
            Role::Input | Role::Choice => None,
        })
    }

    /// The Booleans whose values `condition` fixes, through "and", "not" and "not or". It holds
    /// exactly when all of them have these values.
    pub fn conjuncts(&self, condition: Term) -> Vec<(Term, bool)> {
        let mut seen = rustc_hash::FxHashSet::default();
        let (mut pending, mut conjuncts) = (vec![(condition, true)], Vec::new());
        while let Some((term, value)) = pending.pop() {
            let node = self.node(term);
            match (&node.op, value) {
                _ if !seen.insert((term, value)) => {}
                (Op::Not, _) => pending.push((node.args[0], !value)),
                (Op::And, true) | (Op::Or, false) => pending.extend(node.args.iter().map(|&arg| (arg, value))),
                _ => conjuncts.push((term, value)),
            }
        }
        conjuncts.sort_unstable();
        conjuncts
    }

    /// The Booleans that `condition` is an "or" of.
    pub fn disjuncts(&self, condition: Term) -> Vec<Term> {
        let (mut seen, mut pending, mut parts) = (rustc_hash::FxHashSet::default(), vec![condition], Vec::new());
        while let Some(term) = pending.pop() {
            match self.node(term) {
                _ if !seen.insert(term) => {}
                Node { op: Op::Or, args, .. } => pending.extend(args),
                _ => parts.push(term),
            }
        }
        parts
    }

    /// Whether their form shows that `consequence` holds wherever `cause` does.
    pub fn is_implied(&self, cause: Term, consequence: Term) -> bool {
        self.is_zero(cause) || self.disjuncts(consequence).contains(&cause)
    }

    /// Rebuilds `roots` with each key of `replacements` swapped for its value.
    pub fn substitute(&mut self, roots: &[Term], replacements: &FxHashMap<Term, Term>) -> Vec<Term> {
        let mut rebuilt = replacements.clone();
        for term in self.cone(roots.iter().copied()) {
            if !rebuilt.contains_key(&term) {
                let image = self.rebuild(term, &rebuilt);
                rebuilt.insert(term, image);
            }
        }
        roots.iter().map(|root| rebuilt[root]).collect()
    }

    /// The same operator, with its note, on the images of its operands.
    pub fn rebuild(&mut self, term: Term, images: &FxHashMap<Term, Term>) -> Term {
        let (Node { op, args, width }, note) = (self.node(term).clone(), self.note(term).cloned());
        let note = note.and_then(|note| self.image_of_note(&note, images, |own, it| own.node(it).clone()));
        let image = self.make(op, &args.iter().map(|arg| images[arg]).collect::<SmallVec<[_; 3]>>(), width);
        note.map_or(image, |note| self.noted(note.name, &note.operands, image))
    }

    /// Copies `roots` from another arena. `images` has the terms that are here already, and gains
    /// the rest. An input keeps its name, and any other variable becomes a new one.
    pub fn import(&mut self, from: &Terms, roots: &[Term], images: &mut FxHashMap<Term, Term>) -> Vec<Term> {
        for term in from.cone(roots.iter().copied()) {
            if images.contains_key(&term) {
                continue;
            }
            let Node { op, args, width } = from.node(term);
            let note = from.note(term).and_then(|note| self.image_of_note(note, images, |_, it| from.node(it).clone()));
            let image = match from.as_variable(term) {
                Some(Variable { name, spread, .. }) if from.is_named(term) => self.input(name, *width, *spread),
                Some(Variable { name, spread, role, .. }) => self.fresh(name, *width, *spread, *role),
                None => {
                    self.make(op.clone(), &args.iter().map(|arg| images[arg]).collect::<SmallVec<[_; 3]>>(), *width)
                }
            };
            note.into_iter().for_each(|note| _ = self.noted(note.name, &note.operands, image));
            images.insert(term, image);
        }
        roots.iter().map(|root| images[root]).collect()
    }

    /// A term as text, down to this depth.
    pub fn show(&self, term: Term, depth: u32) -> String {
        match self.node(term) {
            Node { op: Op::Const(value), width, .. } => format!("{value:#x}:{width}"),
            Node { args, .. } if depth == 0 || args.is_empty() => format!("t{}", term.0),
            Node { op, args, width } => {
                format!("({op:?}:{width} {})", itertools::join(args.iter().map(|&arg| self.show(arg, depth - 1)), " "))
            }
        }
    }

    /// All that `roots` are made from, a term to a line.
    pub fn listing(&self, roots: impl IntoIterator<Item = Term>) -> String {
        let inner = self.cone(roots).into_iter().filter(|&term| !self.node(term).args.is_empty());
        itertools::join(inner.map(|term| format!("t{} = {}", term.0, self.show(term, 1))), "\n")
    }

    /// Whether `term` was made by [`Terms::input`].
    pub fn is_named(&self, term: Term) -> bool {
        self.as_variable(term).is_some_and(|variable| self.find_input(&variable.name) == Some(term))
    }

    fn intern(&mut self, node: Node) -> Term {
        if let Some(&term) = self.interned.get(&node) {
            return term;
        }
        let uniform = match node.op {
            Op::Var(index) => self.variables[index as usize].spread == Spread::Uniform,
            Op::LaneId | Op::LaneBit => false,
            Op::Ballot => true,
            Op::ReadLane => self.is_uniform(node.args[1]),
            _ => node.args.iter().all(|&arg| self.is_uniform(arg)),
        };
        let term = Term(self.nodes.len() as u32);
        self.nodes.push(node.clone());
        self.uniform.push(uniform);
        self.interned.insert(node, term);
        term
    }
}
