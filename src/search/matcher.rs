//! E-matching modulo commutativity. It reads through the union-find, so it needs no rebuild first.
//!
//! A pattern is compiled to a list of steps. Each picks a node of a class that an earlier step reached, and tests its operands.

use egg::{Id, Language};
use smallvec::SmallVec;

use super::Graph;
use crate::rule::{Expr, Operator, Variable};

/// The class of each variable.
pub type Bindings = SmallVec<[Id; 8]>;

/// A place in the list of the classes that a match has reached.
type Slot = usize;

/// The most matches of one pattern in one class.
const MAX_MATCHES: usize = 64;

/// An expression to look for, with a quick test that rules most classes out.
#[derive(Clone, Debug)]
pub struct Pattern<'r> {
    pub expr: &'r Expr,
    conditions: &'r [Expr],
    roots: SmallVec<[Test; 2]>,
    steps: Vec<NodeTest>,
    /// Where each variable is first met.
    variables: Vec<Option<Slot>>,
    slots: usize,
    /// The operators that must occur in the operands' classes.
    operand_operators: u64,
}

#[derive(Clone, Debug)]
struct NodeTest {
    class: Slot,
    op: Operator,
    commutes: bool,
    /// The operands' classes go into the slots from this one on.
    first: Slot,
    operands: SmallVec<[Test; 4]>,
}

#[derive(Clone, Copy, Debug)]
enum Test {
    Variable {
        constant: bool,
        uniform: bool,
    },
    SameAs(Slot),
    Constant(u32),
    /// It has a node with this [`Operator::bit`].
    Operator(u64),
}

impl Test {
    #[inline]
    fn passes(self, graph: &Graph, class: Id, reached: &[Id]) -> bool {
        let outline = graph.outline(class);
        match self {
            Test::Variable { constant, uniform } => {
                (!constant || outline.constant.is_some()) && (!uniform || outline.uniform)
            }
            Test::SameAs(slot) => reached[slot] == class,
            Test::Constant(value) => outline.constant == Some(value),
            Test::Operator(bit) => outline.operators & bit != 0 && outline.constant.is_none(),
        }
    }
}

impl<'r> Pattern<'r> {
    /// `expr` must use all `variables`.
    pub fn new(expr: &'r Expr, variables: &'r [Variable], conditions: &'r [Expr]) -> Self {
        Pattern::of_all(&[expr], variables, conditions)
    }

    /// Expressions that must each match in a class of its own, and that together use all `variables`.
    pub fn of_all(exprs: &[&'r Expr], variables: &'r [Variable], conditions: &'r [Expr]) -> Self {
        let needs = |arg: &Expr| match arg.as_variable() {
            Some(index) if variables[index].constant => Operator::constant(0, arg.sort()).bit(),
            Some(_) => 0,
            None => arg.op.bit(),
        };
        let mut pattern = Pattern {
            expr: exprs[0],
            conditions,
            roots: SmallVec::new(),
            steps: Vec::new(),
            variables: vec![None; variables.len()],
            slots: 0,
            operand_operators: exprs[0].args.iter().fold(0, |all, arg| all | needs(arg)),
        };
        pattern.roots = exprs.iter().map(|expr| pattern.test(expr, variables)).collect();
        exprs.iter().enumerate().for_each(|(slot, expr)| pattern.compile(expr, slot, variables));
        pattern
    }

    /// Gives `expr` the next slot.
    fn test(&mut self, expr: &Expr, variables: &[Variable]) -> Test {
        let slot = self.slots;
        self.slots += 1;
        match (expr.as_variable(), expr.op.as_constant()) {
            (Some(index), _) => match *self.variables[index].get_or_insert(slot) {
                first if first != slot => Test::SameAs(first),
                _ => Test::Variable { constant: variables[index].constant, uniform: variables[index].uniform },
            },
            (_, Some(value)) => Test::Constant(value),
            _ => Test::Operator(expr.op.bit()),
        }
    }

    fn compile(&mut self, expr: &Expr, class: Slot, variables: &[Variable]) {
        if expr.args.is_empty() {
            return;
        }
        let first = self.slots;
        let operands = expr.args.iter().map(|arg| self.test(arg, variables)).collect();
        self.steps.push(NodeTest { class, op: expr.op, commutes: expr.op.commutes(), first, operands });
        expr.args.iter().enumerate().rev().for_each(|(index, arg)| self.compile(arg, first + index, variables));
    }

    /// Whether a node whose operands' classes hold these operators could match.
    pub fn may_match(&self, operand_operators: u64) -> bool {
        self.operand_operators & !operand_operators == 0
    }

    /// The matches whose conditions are known to hold, given a class for each expression.
    pub fn matches(&self, graph: &Graph, classes: &[Id]) -> Vec<Bindings> {
        let mut reached: SmallVec<[Id; 32]> = SmallVec::from_elem(classes[0], self.slots);
        reached.iter_mut().zip(classes).for_each(|(slot, &class)| *slot = graph.find(class));
        let mut found = Vec::new();
        if self.roots.iter().zip(&reached).all(|(test, &class)| test.passes(graph, class, &reached)) {
            self.run(graph, &self.steps, &mut reached, &mut found);
        }
        found
    }

    fn run(&self, graph: &Graph, steps: &[NodeTest], reached: &mut [Id], found: &mut Vec<Bindings>) {
        let Some((step, rest)) = steps.split_first() else {
            let bindings: Bindings = self.variables.iter().flatten().map(|&slot| reached[slot]).collect();
            if !found.contains(&bindings) && self.conditions.iter().all(|condition| graph.holds(condition, &bindings)) {
                found.push(bindings);
            }
            return;
        };
        let (class, first) = (reached[step.class], step.first);
        'nodes: for node in graph.nodes(class).iter().filter(|node| node.op.is(step.op)) {
            if found.len() >= MAX_MATCHES {
                return;
            }
            for (slot, &child) in (first..).zip(node.children()) {
                reached[slot] = graph.find(child);
                if reached[slot] == class {
                    continue 'nodes;
                }
            }
            let has_two_orders = step.commutes && reached[first] != reached[first + 1];
            if has_two_orders && reached[first] > reached[first + 1] {
                reached.swap(first, first + 1);
            }
            for is_swapped in [false, true].into_iter().take(1 + usize::from(has_two_orders)) {
                if is_swapped {
                    reached.swap(first, first + 1);
                }
                if (first..).zip(&step.operands).all(|(slot, test)| test.passes(graph, reached[slot], reached)) {
                    self.run(graph, rest, reached, found);
                }
            }
            // A class has one negation, however many copies of the node await a rebuild.
            if step.op.is(Operator::BoolNot) {
                break;
            }
        }
    }
}

/// Each operator of `class`, with the operators in the classes of its nodes' operands.
pub fn operators(graph: &Graph, class: Id) -> SmallVec<[(Operator, u64); 8]> {
    let mut operators: SmallVec<[(Operator, u64); 8]> = SmallVec::new();
    for node in graph.nodes(class) {
        let below = node.fold(0, |all, child| all | graph.outline(graph.find(child)).operators);
        match operators.iter_mut().find(|(op, _)| op.is(node.op)) {
            Some((_, known)) => *known |= below,
            None => operators.push((node.op, below)),
        }
    }
    operators
}
