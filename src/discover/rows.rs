//! The inputs that expressions are compared on.

use std::borrow::Cow;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::rule::{Expr, Operator, Sort, Variable};
use crate::search::{self, Circuit, Facts};

/// The most orders in which one counterexample's values are given to the variables.
const ARRANGEMENTS: usize = 6;

/// A column of values for each variable.
#[derive(Clone)]
pub struct Rows(pub Vec<Vec<u32>>);

/// Values on which a candidate failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Witness {
    words: Vec<u32>,
    booleans: Vec<u32>,
}

impl Witness {
    pub fn new(variables: &[Variable], value: impl Fn(usize) -> u32) -> Witness {
        let of = |sort| variables.iter().positions(|variable| variable.sort == sort).map(&value).collect();
        Witness { words: of(Sort::Word), booleans: of(Sort::Bool) }
    }
}

impl Rows {
    /// Rows that lean to corners, and to the constants and the ties of `exprs`.
    pub fn sample<'e>(variables: &[Variable], exprs: impl IntoIterator<Item = &'e Expr>, count: usize) -> Rows {
        let facts = variables.iter().map(|variable| Facts::unknown(variable.sort)).collect_vec();
        Rows::sample_under(variables, &facts, exprs, count)
    }

    /// The same for variables of which these `facts` are known.
    pub fn sample_under<'e>(
        variables: &[Variable],
        facts: &[Facts],
        exprs: impl IntoIterator<Item = &'e Expr>,
        count: usize,
    ) -> Rows {
        let mut circuit = Circuit::default();
        for (index, variable) in variables.iter().enumerate() {
            circuit.add(Operator::Var(index as u16, variable.sort), &[]);
        }
        for expr in exprs {
            circuit.add_expr(expr, &mut |_, index| index);
        }
        let mut columns = search::sample(&circuit, facts, count, 0);
        columns.truncate(variables.len());
        Rows(columns)
    }

    pub fn count(&self) -> usize {
        self.0.first().map_or(0, Vec::len)
    }

    /// Adds a counterexample in several orders, as the rule that it refuted has a twin for each.
    pub fn add(&mut self, variables: &[Variable], witness: &Witness) {
        let of_sort = |sort| variables.iter().positions(|variable| variable.sort == sort).collect_vec();
        let (words, booleans) = (of_sort(Sort::Word), of_sort(Sort::Bool));
        for (turn, order) in words.iter().permutations(words.len()).take(ARRANGEMENTS).enumerate() {
            let value = |values: &[u32], at: usize| values.get(at).copied().unwrap_or(0);
            for (at, &index) in order.into_iter().enumerate() {
                self.0[index].push(value(&witness.words, at));
            }
            for (at, &index) in booleans.iter().enumerate() {
                self.0[index].push(value(&witness.booleans, (at + turn) % booleans.len()));
            }
        }
    }

    /// Each row once.
    pub fn distinct(&self) -> Rows {
        let rows = (0..self.count()).unique_by(|&row| self.0.iter().map(|column| column[row]).collect_vec());
        self.only(&rows.collect_vec())
    }

    fn only(&self, rows: &[usize]) -> Rows {
        Rows(self.0.iter().map(|column| rows.iter().map(|&row| column[row]).collect()).collect())
    }

    /// The first `most` rows where all `conditions` hold.
    pub fn meeting(&self, conditions: &[Expr], most: usize) -> Rows {
        self.only(&self.holds(conditions).into_iter().positions(|holds| holds).take(most).collect_vec())
    }

    pub fn holds(&self, conditions: &[Expr]) -> Vec<bool> {
        let mut all = vec![true; self.count()];
        for condition in conditions {
            all.iter_mut().zip(&*self.values(condition)).for_each(|(all, &holds)| *all &= holds == 1);
        }
        all
    }

    pub fn agreement(&self, one: &Expr, other: &Expr) -> Vec<bool> {
        self.values(one).iter().zip(&*self.values(other)).map(|(one, other)| one == other).collect()
    }

    pub fn values(&self, expr: &Expr) -> Cow<'_, [u32]> {
        evaluate(expr, &self.0.iter().map(Vec::as_slice).collect_vec(), self.count())
    }
}

/// The values of a lanewise expression, given those of its variables.
pub fn evaluate<'c>(expr: &Expr, variables: &[&'c [u32]], count: usize) -> Cow<'c, [u32]> {
    if let Some(index) = expr.as_variable() {
        return Cow::Borrowed(variables[index]);
    }
    let mut results = vec![expr.op.as_constant().unwrap_or(0); count];
    let args = expr.args.iter().map(|arg| evaluate(arg, variables, count)).collect_vec();
    if let Some(last) = args.last() {
        expr.op.apply_to_rows(std::array::from_fn(|index| &**args.get(index).unwrap_or(last)), &mut results);
    }
    Cow::Owned(results)
}
