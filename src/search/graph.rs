//! The e-graph. A class is a per-lane value; every Boolean's negation has a class too.

use egg::{Analysis, DidMerge, EGraph, Id, Language};
use smallvec::SmallVec;

use super::{Facts, Node};
use crate::rule::{Expr, Operator, Sort};

/// The generation of classes that are already as the target wants them. No rewrite applies to those.
pub const SETTLED: u8 = u8::MAX;

#[derive(Clone, Debug)]
pub struct Data {
    pub sort: Sort,
    pub facts: Facts,
    pub uniform: bool,
    /// The first id among those merged. The source is added operands first, so this orders it.
    pub age: Id,
    /// The [`Operator::bit`] of each node.
    pub operators: u64,
    /// How many rewrites lie between the class and the source, or the best solution so far.
    pub generation: u8,
}

/// What matching asks of a class most often. It is kept in an array, as egg finds a class by a hash.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outline {
    pub operators: u64,
    pub constant: Option<u32>,
    pub uniform: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Knowledge {
    /// By id. That of a class's present id is up to date.
    outlines: Vec<Outline>,
    /// Each input's facts, and whether it is uniform.
    inputs: Vec<(Facts, bool)>,
    /// The generation of new classes.
    generation: u8,
}

impl Analysis<Node> for Knowledge {
    type Data = Data;

    fn make(egraph: &mut EGraph<Node, Self>, node: &Node, age: Id) -> Data {
        let (facts, uniform) = match node.op {
            Operator::Var(index, _) => egraph.analysis.inputs[usize::from(index)],
            Operator::LaneBit => (Facts::unknown(Sort::Bool), false),
            op => (facts_of(egraph, node), !op.is_lanewise() || node.all(|child| egraph[child].data.uniform)),
        };
        Data {
            sort: node.op.sort(),
            facts,
            uniform,
            age,
            operators: node.op.bit(),
            generation: egraph.analysis.generation,
        }
    }

    fn merge(&mut self, into: &mut Data, other: Data) -> DidMerge {
        let (before, merged) =
            ((into.facts, into.uniform), (into.facts.meet(other.facts), into.uniform || other.uniform));
        (into.facts, into.uniform) = merged;
        into.age = into.age.min(other.age);
        into.generation = into.generation.min(other.generation);
        into.operators |= other.operators;
        DidMerge(merged != before, merged != (other.facts, other.uniform))
    }

    fn modify(egraph: &mut EGraph<Node, Self>, id: Id) {
        let (index, Data { sort, facts, operators, uniform, .. }) =
            (usize::from(egraph.find(id)), egraph[id].data.clone());
        let outlines = &mut egraph.analysis.outlines;
        outlines.resize(outlines.len().max(index + 1), Outline::default());
        outlines[index] = Outline { operators, constant: facts.constant(), uniform };
        if let Some(value) = facts.constant() {
            let constant = egraph.add(Node::new(Operator::constant(value, sort), &[]));
            egraph.union(id, constant);
        }
    }
}

fn facts_of(egraph: &EGraph<Node, Knowledge>, node: &Node) -> Facts {
    Facts::of(node.op, &node.children().iter().map(|&child| egraph[child].data.facts).collect::<SmallVec<[Facts; 4]>>())
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    egraph: EGraph<Node, Knowledge>,
    /// The classes that were made or merged since this was last taken.
    changed: Vec<Id>,
    /// The neighbouring limbs of the source's wide values, which are likely to share a register pair.
    pairs: Vec<[Id; 2]>,
    /// The pairs that the source shifts by a variable, with their counts.
    shifts: Vec<([Id; 2], Id)>,
    has_settled: bool,
}

impl Graph {
    pub fn egraph(&self) -> &EGraph<Node, Knowledge> {
        &self.egraph
    }

    #[inline]
    pub fn find(&self, id: Id) -> Id {
        self.egraph.find(id)
    }

    pub fn data(&self, id: Id) -> &Data {
        &self.egraph[id].data
    }

    /// `class` must be as [`Self::find`] gives it.
    #[inline]
    pub fn outline(&self, class: Id) -> &Outline {
        &self.egraph.analysis.outlines[usize::from(class)]
    }

    pub fn constant(&self, id: Id) -> Option<u32> {
        self.outline(self.find(id)).constant
    }

    pub fn nodes(&self, id: Id) -> &[Node] {
        &self.egraph[id].nodes
    }

    /// How many nodes were ever added. Every id is below this.
    pub fn size(&self) -> usize {
        self.egraph.nodes().len()
    }

    /// All classes, with the source's first and in its order.
    pub fn classes(&self) -> Vec<Id> {
        let mut classes: Vec<(Id, Id)> = self.egraph.classes().map(|class| (class.data.age, class.id)).collect();
        classes.sort_unstable();
        classes.into_iter().map(|(_, id)| id).collect()
    }

    pub fn input(&mut self, sort: Sort, facts: Facts, uniform: bool) -> Id {
        let index = self.egraph.analysis.inputs.len() as u16;
        self.egraph.analysis.inputs.push((facts, uniform));
        self.add(Operator::Var(index, sort), &[])
    }

    pub fn add_pair(&mut self, pair: [Id; 2]) {
        self.pairs.push(pair);
    }

    pub fn pairs(&self) -> impl Iterator<Item = [Id; 2]> {
        itertools::Itertools::unique(self.pairs.iter().map(|pair| pair.map(|id| self.find(id))))
    }

    pub fn add_shift(&mut self, pair: [Id; 2], count: Id) {
        self.shifts.push((pair, count));
    }

    pub fn shifts(&self) -> impl Iterator<Item = ([Id; 2], Id)> {
        self.shifts.iter().map(|&(pair, count)| (pair.map(|id| self.find(id)), self.find(count)))
    }

    pub fn word(&mut self, value: u32) -> Id {
        self.add(Operator::Word(value), &[])
    }

    pub fn boolean(&mut self, value: bool) -> Id {
        self.add(Operator::Bool(value), &[])
    }

    pub fn add(&mut self, op: Operator, args: &[Id]) -> Id {
        if op == Operator::BoolNot
            && self.constant(args[0]).is_none()
            && let Some(negation) = self.nodes(args[0]).iter().find(|node| node.op.is(op))
        {
            return self.find(negation.children()[0]);
        }
        let mut node = Node::new(op, args);
        if let Some(known) = self.egraph.lookup(&mut node) {
            return known;
        }
        if let Some(value) = facts_of(&self.egraph, &node).constant().filter(|_| !args.is_empty()) {
            return self.add(Operator::constant(value, op.sort()), &[]);
        }
        let id = self.egraph.add(node);
        self.changed.push(id);
        if op.sort() == Sort::Bool && op.as_constant().is_none() {
            let mut negate = |id| self.egraph.add(Node::new(Operator::BoolNot, &[id]));
            let (positive, negative) = if op == Operator::BoolNot { (args[0], id) } else { (id, negate(id)) };
            let twice = negate(negative);
            self.egraph.union(positive, twice);
        }
        self.find(id)
    }

    pub fn add_expr(&mut self, expr: &Expr, variables: &[Id]) -> Id {
        match expr.as_variable() {
            Some(index) => self.find(variables[index]),
            None => {
                let mut args = [Id::from(0); 4];
                args.iter_mut().zip(&expr.args).for_each(|(id, arg)| *id = self.add_expr(arg, variables));
                self.add(expr.op, &args[..expr.args.len()])
            }
        }
    }

    /// Whether anything changed. Negations are merged at once, so that one sweep can walk a chain.
    pub fn union(&mut self, one: Id, other: Id) -> bool {
        if self.find(one) == self.find(other) {
            return false;
        }
        if self.data(one).sort == Sort::Bool {
            let negations = [one, other].map(|id| self.add(Operator::BoolNot, &[id]));
            self.egraph.union(negations[0], negations[1]);
            self.changed.push(negations[0]);
        }
        self.egraph.union(one, other);
        self.changed.push(one);
        true
    }

    /// Records what an assumption says of a class.
    pub fn refine(&mut self, id: Id, facts: Facts) {
        let data = self.data(id);
        self.egraph.set_analysis_data(id, Data { facts: data.facts.meet(facts), ..data.clone() });
    }

    pub fn set_generation_of_new_classes(&mut self, generation: u8) {
        self.egraph.analysis.generation = generation;
        self.has_settled |= generation == SETTLED;
    }

    /// Whether some class may be [`SETTLED`].
    pub fn has_settled(&self) -> bool {
        self.has_settled
    }

    /// By id, whether some root can be made from the class.
    pub fn cone(&self, roots: impl IntoIterator<Item = Id>) -> Vec<bool> {
        let (mut reached, mut pending) = (vec![false; self.size()], Vec::from_iter(roots));
        while let Some(class) = pending.pop().map(|id| self.find(id)) {
            if !std::mem::replace(&mut reached[usize::from(class)], true) {
                pending.extend(self.nodes(class).iter().flat_map(Language::children));
            }
        }
        reached
    }

    /// Keeps the rules that grow things away from the classes that no root can be made from.
    pub fn retire_all_but(&mut self, roots: impl IntoIterator<Item = Id>) {
        let reached = self.cone(roots);
        for class in self.egraph.classes_mut().filter(|class| !reached[usize::from(class.id)]) {
            class.data.generation = class.data.generation.max(2);
        }
    }

    /// Makes a class, and its negation, as good a starting point for rewrites as the source.
    pub fn rejuvenate(&mut self, id: Id) {
        let negation = (self.data(id).sort == Sort::Bool).then(|| self.add(Operator::BoolNot, &[id]));
        for id in negation.into_iter().chain([id]) {
            if std::mem::take(&mut self.egraph[id].data.generation) > 0 {
                self.changed.push(id);
            }
        }
    }

    pub fn take_changed(&mut self) -> Vec<Id> {
        std::mem::take(&mut self.changed)
    }

    pub fn mark_changed(&mut self, classes: Vec<Id>) {
        self.changed.extend(classes);
    }

    /// Restores congruence, and drops the nodes that no program would use: those of a constant,
    /// and those that need their own class.
    pub fn rebuild(&mut self) {
        self.egraph.rebuild();
        for class in self.egraph.classes_mut() {
            let (id, is_constant) = (class.id, class.data.facts.constant().is_some());
            let is_useful = |node: &Node| if is_constant { node.is_leaf() } else { node.all(|child| child != id) };
            if class.nodes.iter().any(is_useful) {
                class.nodes.retain(is_useful);
            }
        }
    }

    /// What is known of `expr`, and its class if it has one. Nothing is added.
    pub fn inspect(&self, expr: &Expr, variables: &[Id]) -> (Facts, Option<Id>) {
        if let Some(index) = expr.as_variable() {
            let class = &self.egraph[variables[index]];
            return (class.data.facts, Some(class.id));
        }
        let (mut facts, mut ids, count) = ([Facts::exactly(0); 4], Some([Id::from(0); 4]), expr.args.len());
        for (index, arg) in expr.args.iter().enumerate() {
            let (known, id) = self.inspect(arg, variables);
            facts[index] = known;
            match (&mut ids, id) {
                (Some(ids), Some(id)) => ids[index] = id,
                _ => ids = None,
            }
        }
        let facts = Facts::of(expr.op, &facts[..count]);
        let node = match facts.constant() {
            Some(value) => Some(Node::new(Operator::constant(value, expr.sort()), &[])),
            None => ids.map(|ids| Node::new(expr.op, &ids[..count])),
        };
        let id = node.and_then(|node| self.egraph.lookup(node));
        (id.map_or(facts, |id| facts.meet(self.data(id).facts)), id)
    }

    /// The class that [`Self::inspect`] gives. That is quick to find where every part of `expr` has one.
    pub fn class_of(&self, expr: &Expr, variables: &[Id]) -> Option<Id> {
        self.lookup(expr, variables).or_else(|| self.inspect(expr, variables).1)
    }

    fn lookup(&self, expr: &Expr, variables: &[Id]) -> Option<Id> {
        if let Some(index) = expr.as_variable() {
            return Some(self.find(variables[index]));
        }
        let mut ids = [Id::from(0); 4];
        for (id, arg) in ids.iter_mut().zip(&expr.args) {
            *id = self.lookup(arg, variables)?;
        }
        self.egraph.lookup(Node::new(expr.op, &ids[..expr.args.len()]))
    }

    /// What follows for `expr` from its variables alone.
    pub fn plain_facts(&self, expr: &Expr, variables: &[Id]) -> Facts {
        if let Some(index) = expr.as_variable() {
            return self.data(variables[index]).facts;
        }
        let mut facts = [Facts::exactly(0); 4];
        facts.iter_mut().zip(&expr.args).for_each(|(facts, arg)| *facts = self.plain_facts(arg, variables));
        Facts::of(expr.op, &facts[..expr.args.len()])
    }

    pub fn holds(&self, condition: &Expr, variables: &[Id]) -> bool {
        self.plain_facts(condition, variables).constant().unwrap_or_else(|| self.inspect(condition, variables).0.ones)
            == 1
    }
}
