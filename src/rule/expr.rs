//! Expression trees: both sides of a rule, and its conditions.

use super::{Operator, Sort};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Expr {
    pub op: Operator,
    pub args: Vec<Expr>,
}

impl Expr {
    /// A Boolean that is negated twice is the Boolean itself.
    pub fn new(op: Operator, args: impl Into<Vec<Expr>>) -> Expr {
        let mut args = args.into();
        match op {
            Operator::BoolNot if args[0].op == Operator::BoolNot => args[0].args.remove(0),
            _ => Expr { op, args },
        }
    }

    pub fn leaf(op: Operator) -> Expr {
        Expr { op, args: Vec::new() }
    }

    pub fn variable(index: usize, sort: Sort) -> Expr {
        Expr::leaf(Operator::Var(index as u16, sort))
    }

    pub fn sort(&self) -> Sort {
        self.op.sort()
    }

    pub fn as_variable(&self) -> Option<usize> {
        match self.op {
            Operator::Var(index, _) => Some(index.into()),
            _ => None,
        }
    }

    /// This expression and all inside it, parents first.
    pub fn parts(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let part = pending.pop()?;
            pending.extend(part.args.iter().rev());
            Some(part)
        })
    }

    /// The variables that occur, one bit each.
    pub fn variables(&self) -> u64 {
        self.parts().filter_map(Expr::as_variable).fold(0, |set, index| set | 1 << index)
    }

    pub fn substitute(&self, values: &[Expr]) -> Expr {
        match self.as_variable() {
            Some(index) => values[index].clone(),
            None => Expr::new(self.op, self.args.iter().map(|arg| arg.substitute(values)).collect::<Vec<_>>()),
        }
    }

    /// The same for the body of a definition. What it computes from constant operands alone becomes a constant,
    /// so that a pattern can use it. Its own operator stays.
    pub fn instantiate(&self, values: &[Expr]) -> Expr {
        let folded = |arg: &Expr| {
            let made = arg.instantiate(values);
            let is_constant = !arg.args.is_empty()
                && made.op.is_lanewise()
                && made.args.iter().all(|it| it.op.as_constant().is_some());
            if is_constant && arg.variables() != 0 {
                Expr::leaf(Operator::constant(made.evaluate(&[]), made.sort()))
            } else {
                made
            }
        };
        match self.as_variable() {
            Some(index) => values[index].clone(),
            None => Expr::new(self.op, self.args.iter().map(folded).collect::<Vec<_>>()),
        }
    }

    pub fn is_lanewise(&self) -> bool {
        self.parts().all(|part| part.args.is_empty() || part.op.is_lanewise())
    }

    /// The value of a lanewise expression.
    pub fn evaluate(&self, variables: &[u32]) -> u32 {
        self.evaluate_rows::<1>(&|index| [variables[index]])[0]
    }

    /// The values of a lanewise expression on `N` rows.
    pub fn evaluate_rows<const N: usize>(&self, variable: &impl Fn(usize) -> [u32; N]) -> [u32; N] {
        let mut results = [0; N];
        let arg = |index: usize| self.args[index].evaluate_rows(variable);
        match (self.op, self.args.len()) {
            (Operator::Var(index, _), _) => return variable(index.into()),
            (op, 0) => return [op.apply([0; 4]); N],
            (op, 1) => op.apply_to_rows([&arg(0); 4].map(|rows| &rows[..]), &mut results),
            (op, 2) => {
                let (first, second) = (arg(0), arg(1));
                op.apply_to_rows([&first, &second, &second, &second], &mut results);
            }
            (op, 3) => {
                let third = arg(2);
                op.apply_to_rows([&arg(0), &arg(1), &third, &third], &mut results);
            }
            (op, _) => op.apply_to_rows([&arg(0), &arg(1), &arg(2), &arg(3)], &mut results),
        }
        results
    }
}
