//! E-nodes: an operator on e-classes.

use std::fmt;
use std::hash::{Hash, Hasher};

use egg::{Id, Language};

use crate::rule::{Operator, print_word};

/// The operands of a commutative operator are kept in order, so no rule needs a commuted copy.
#[derive(Clone, Copy, Debug, Eq, PartialOrd, Ord)]
pub struct Node {
    pub op: Operator,
    count: u8,
    args: [Id; 4],
}

impl Node {
    pub fn new(op: Operator, args: &[Id]) -> Node {
        let mut node = Node { op, count: args.len() as u8, args: [Id::from(0); 4] };
        node.args.iter_mut().zip(args).for_each(|(own, &arg)| *own = arg);
        node.update_children(|id| id);
        node
    }
}

// Most of a search's time goes into looking nodes up, so these two are kept short.
impl PartialEq for Node {
    #[inline]
    fn eq(&self, other: &Node) -> bool {
        self.args == other.args && self.op.is(other.op)
    }
}

impl Hash for Node {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        if self.count == 0 {
            return self.op.hash(state);
        }
        let [a, b, c, d] = self.args.map(|id| usize::from(id) as u64);
        state.write_u64(a | b << 21 | c << 42);
        state.write_u64(self.op.bit() ^ d);
    }
}

impl Language for Node {
    type Discriminant = std::mem::Discriminant<Operator>;

    fn discriminant(&self) -> Self::Discriminant {
        std::mem::discriminant(&self.op)
    }

    fn matches(&self, other: &Self) -> bool {
        self.op == other.op
    }

    fn children(&self) -> &[Id] {
        &self.args[..self.count.into()]
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args[..self.count.into()]
    }

    fn update_children<F: FnMut(Id) -> Id>(&mut self, mut update: F) {
        self.for_each_mut(|id| *id = update(*id));
        if self.args[0] > self.args[1] && self.op.commutes() {
            self.args.swap(0, 1);
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.op {
            Operator::Var(index, _) => write!(f, "input{index}"),
            Operator::Word(value) => f.write_str(&print_word(value)),
            Operator::Bool(value) => write!(f, "{value}"),
            op => f.write_str(
                &Operator::named().find(|(named, _)| *named == op).map(|(_, name)| name).unwrap_or_default(),
            ),
        }
    }
}
