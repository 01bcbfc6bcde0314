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
        self.evaluate_rows(&|index| std::array::from_ref(&variables[index]))[0]
    }

    /// The values of a lanewise expression on `N` rows.
    pub fn evaluate_rows<'v, const N: usize>(&self, variable: &impl Fn(usize) -> &'v [u32; N]) -> [u32; N] {
        let mut results = [0; N];
        *self.rows_in(variable, &mut results)
    }

    /// The same, in `room` unless they are a variable's. Copying rows would take as long as computing them.
    fn rows_in<'a, 'v: 'a, const N: usize>(
        &self,
        variable: &impl Fn(usize) -> &'v [u32; N],
        room: &'a mut [u32; N],
    ) -> &'a [u32; N] {
        match (self.op, &self.args[..]) {
            (Operator::Var(index, _), _) => return variable(index.into()),
            (op, []) => room.fill(op.apply([0; 4])),
            (op, [a]) => op.apply_to_rows([a.rows_in(variable, &mut [0; N]); 4], room),
            (op, [a, b]) => {
                let [one, two] = &mut [[0; N]; 2];
                let b = b.rows_in(variable, two);
                op.apply_to_rows([a.rows_in(variable, one), b, b, b], room);
            }
            (op, args) => {
                let mut rooms = [[0; N]; 4];
                let mut operands = rooms.iter_mut().zip(args).map(|(room, arg)| &arg.rows_in(variable, room)[..]);
                op.apply_to_rows(std::array::from_fn(|_| operands.next().unwrap_or(&[0; N])), room);
            }
        }
        room
    }
}
