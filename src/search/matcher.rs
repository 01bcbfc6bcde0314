//! E-matching modulo commutativity. It reads through the union-find, so it needs no rebuild first.

use egg::{Id, Language};
use smallvec::SmallVec;

use super::Graph;
use crate::rule::{Expr, Operator, Variable};

/// The class of each variable.
pub type Bindings = SmallVec<[Id; 8]>;

/// The most matches of one pattern in one class.
const MAX_MATCHES: usize = 64;

/// An expression to look for, with a quick test that rules most classes out.
#[derive(Clone, Copy, Debug)]
pub struct Pattern<'r> {
    pub expr: &'r Expr,
    variables: &'r [Variable],
    conditions: &'r [Expr],
    /// The operators that must occur in the operands' classes.
    operand_operators: u64,
}

impl<'r> Pattern<'r> {
    /// `expr` must use all `variables`.
    pub fn new(expr: &'r Expr, variables: &'r [Variable], conditions: &'r [Expr]) -> Self {
        let needs = |arg: &Expr| match arg.as_variable() {
            Some(index) if variables[index].constant => Operator::constant(0, arg.sort()).bit(),
            Some(_) => 0,
            None => arg.op.bit(),
        };
        Pattern {
            expr,
            variables,
            conditions,
            operand_operators: expr.args.iter().fold(0, |all, arg| all | needs(arg)),
        }
    }

    /// Whether a node whose operands' classes hold these operators could match.
    pub fn may_match(&self, operand_operators: u64) -> bool {
        self.operand_operators & !operand_operators == 0
    }

    /// The matches in `class` whose conditions are known to hold.
    pub fn matches(&self, graph: &Graph, class: Id) -> Vec<Bindings> {
        self.matches_with(graph, class, None)
    }

    /// The same, where another expression must match in another class too.
    pub fn matches_with(&self, graph: &Graph, class: Id, other: Option<(&'r Expr, Id)>) -> Vec<Bindings> {
        let mut search = Search {
            graph,
            pattern: self,
            pending: other.into_iter().chain([(self.expr, graph.find(class))]).collect(),
            bound: smallvec::smallvec![None; self.variables.len()],
            found: Vec::new(),
        };
        search.run();
        search.found
    }
}

/// Each operator of `class`, with the operators in the classes of its nodes' operands.
pub fn operators(graph: &Graph, class: Id) -> SmallVec<[(Operator, u64); 8]> {
    let mut operators: SmallVec<[(Operator, u64); 8]> = SmallVec::new();
    for node in graph.nodes(class) {
        let below = node.fold(0, |all, child| all | graph.data(child).operators);
        match operators.iter_mut().find(|(op, _)| *op == node.op) {
            Some((_, known)) => *known |= below,
            None => operators.push((node.op, below)),
        }
    }
    operators
}

struct Search<'a, 'r> {
    graph: &'a Graph,
    pattern: &'a Pattern<'r>,
    pending: SmallVec<[(&'r Expr, Id); 16]>,
    bound: SmallVec<[Option<Id>; 8]>,
    found: Vec<Bindings>,
}

impl<'r> Search<'_, 'r> {
    /// Matches all that is pending, and leaves the state as it was.
    fn run(&mut self) {
        let Some((expr, class)) = self.pending.pop() else { return self.accept() };
        match expr.op {
            Operator::Var(index, _) => self.bind(index.into(), class),
            Operator::Word(_) | Operator::Bool(_) if self.graph.constant(class) == expr.op.as_constant() => self.run(),
            Operator::Word(_) | Operator::Bool(_) => {}
            _ => self.descend(expr, class),
        }
        self.pending.push((expr, class));
    }

    fn accept(&mut self) {
        let bindings: Bindings = self.bound.iter().flatten().copied().collect();
        if !self.found.contains(&bindings)
            && self.pattern.conditions.iter().all(|condition| self.graph.holds(condition, &bindings))
        {
            self.found.push(bindings);
        }
    }

    fn bind(&mut self, index: usize, class: Id) {
        match self.bound[index] {
            Some(bound) if bound == class => self.run(),
            Some(_) => {}
            None => {
                self.bound[index] = Some(class);
                self.run();
                self.bound[index] = None;
            }
        }
    }

    fn descend(&mut self, expr: &'r Expr, class: Id) {
        let (graph, members) = (self.graph, &self.graph.egraph()[class]);
        if members.data.facts.constant().is_some() {
            return;
        }
        for node in members.nodes.iter().filter(|node| node.op == expr.op) {
            let mut node = *node;
            node.update_children(|child| graph.find(child));
            let children = node.children_mut();
            if self.found.len() >= MAX_MATCHES || children.contains(&class) {
                continue;
            }
            self.match_operands(expr, children);
            if expr.op.commutes() && children[0] != children[1] {
                children.swap(0, 1);
                self.match_operands(expr, children);
            }
            // A class has one negation, however many copies of the node await a rebuild.
            if expr.op == Operator::BoolNot {
                break;
            }
        }
    }

    fn match_operands(&mut self, expr: &'r Expr, children: &[Id]) {
        let operands = || expr.args.iter().zip(children.iter().copied());
        if operands().any(|(arg, child)| self.clashes(arg, child))
            || !operands().all(|(arg, child)| self.is_plausible(arg, child))
        {
            return;
        }
        // Constants have matched by now. Variables go on top, as what they bind narrows the rest.
        let waiting = self.pending.len();
        self.pending.extend(operands().filter(|(arg, _)| !arg.args.is_empty()));
        self.pending.extend(operands().filter(|(arg, _)| arg.as_variable().is_some()));
        self.run();
        self.pending.truncate(waiting);
    }

    /// Whether `expr` is a variable that stands for another class. This needs no look-up in the graph.
    fn clashes(&self, expr: &Expr, class: Id) -> bool {
        expr.as_variable().and_then(|index| self.bound[index]).is_some_and(|bound| bound != class)
    }

    fn is_plausible(&self, expr: &Expr, class: Id) -> bool {
        let data = || self.graph.data(class);
        match expr.op {
            Operator::Var(index, _) => {
                let variable = &self.pattern.variables[usize::from(index)];
                (!variable.constant || data().facts.constant().is_some()) && (!variable.uniform || data().uniform)
            }
            Operator::Word(_) | Operator::Bool(_) => data().facts.constant() == expr.op.as_constant(),
            op => data().operators & op.bit() != 0,
        }
    }
}
