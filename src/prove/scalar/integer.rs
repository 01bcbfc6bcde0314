//! Forms in Z3's linear arithmetic. Proofs trust this.
//!
//! Every model of the goal gives one of the query. Products and bitwise operators are only bounded,
//! so the converse can fail, and a model is checked before it is believed.

use std::collections::BTreeMap;

use num_bigint::BigInt;
use rustc_hash::FxHashMap;
use z3::Solver;
use z3::ast::{Bool, Int};

use super::algebra::{Algebra, Definition, Switch};
use super::form::{Atom, LinearForm, Range, power};
use super::{Answer, Model, solver};
use crate::term::{Op, Term, Terms};

/// Past this many "xor"s of words, as in a hash, the query says little and Z3 may run for hours on it.
const MOST_XORS: usize = 24;

/// Whether `goal` has sums or compares, which are where integers beat bits.
pub fn suits(terms: &Terms, goal: Term) -> bool {
    let nodes = || terms.cone([goal]).into_iter().map(|term| terms.node(term));
    nodes().any(|node| matches!(node.op, Op::Add | Op::Sub | Op::Mul | Op::Ult | Op::Slt))
        && nodes().filter(|node| node.op == Op::Xor && node.width > 1).count() <= MOST_XORS
}

pub fn solve(terms: &Terms, algebra: &mut Algebra, goal: Term, work: u32) -> Answer<Model> {
    let mut forms = FxHashMap::default();
    algebra.form(terms, goal, &mut forms);
    let answer = solver::in_fresh_context(|| {
        let mut encoder = Encoder { algebra, solver: solver::for_integers(), atoms: BTreeMap::new() };
        let formula = encoder.formula(terms, goal, &forms);
        encoder.solver.assert(formula);
        let variables = encoder.define_atoms(terms);
        solver::check(&encoder.solver, work, |model| {
            Model(variables.iter().filter_map(|(term, ast)| Some((*term, model.eval(ast, true)?.as_u64()?))).collect())
        })
    });
    match answer {
        Answer::Found(model) if model.batch(terms).evaluate(terms, goal).narrow() == [0] => Answer::Undecided,
        answer => answer,
    }
}

struct Encoder<'a> {
    algebra: &'a Algebra,
    solver: Solver,
    /// Those that are in use and not yet defined.
    atoms: BTreeMap<Atom, Int>,
}

impl Encoder<'_> {
    /// The logic at the top of `goal` stays logic.
    fn formula(&mut self, terms: &Terms, goal: Term, forms: &FxHashMap<Term, LinearForm>) -> Bool {
        let mut encoded: FxHashMap<Term, Bool> = FxHashMap::default();
        let mut pending = vec![goal];
        while let Some(term) = pending.pop() {
            let node = terms.node(term);
            let is_logic = matches!(node.op, Op::Not | Op::And | Op::Or | Op::Xor | Op::Ite);
            if is_logic && let Some(&missing) = node.args.iter().find(|arg| !encoded.contains_key(arg)) {
                pending.extend([term, missing]);
                continue;
            }
            let arg = |index: usize| &encoded[&node.args[index]];
            let mut operand = |index: usize| self.bounded(&forms[&node.args[index]]);
            let formula = match node.op {
                Op::Not => arg(0).not(),
                Op::And => arg(0) & arg(1),
                Op::Or => arg(0) | arg(1),
                Op::Xor => arg(0) ^ arg(1),
                Op::Ite => arg(0).ite(arg(1), arg(2)),
                Op::Eq => operand(0).eq(operand(1)),
                Op::Ult => operand(0).lt(operand(1)),
                _ => self.bounded(&forms[&term]).ge(1),
            };
            encoded.insert(term, formula);
        }
        encoded[&goal].clone()
    }

    /// Defines each atom in use, last first, as that brings earlier ones into use. Returns the variables.
    fn define_atoms(&mut self, terms: &Terms) -> Vec<(Term, Int)> {
        let mut variables = Vec::new();
        while let Some((atom, value)) = self.atoms.pop_last() {
            let (definition, range) = &self.algebra.atoms()[atom];
            self.assert_within(&value, range);
            let fact = match definition {
                Definition::Opaque(term) => {
                    variables.extend(terms.as_variable(*term).map(|_| (*term, value)));
                    continue;
                }
                Definition::Alias(form) => value.eq(self.sum(form)),
                Definition::Floor(form, bits) => self.is_quotient(&value, form, &power(*bits)),
                Definition::Quotient(form, divisor) => self.is_quotient(&value, form, divisor),
                Definition::Product(left, right) => {
                    let selects = |(switch, other)| Some((self.algebra.as_switch(switch)?, other));
                    let found = [(left, right), (right, left)].into_iter().find_map(selects);
                    let Some((Switch { bit, if_clear, if_set }, other)) = found else { continue };
                    let (bit, other) = (self.bounded(&bit), self.bounded(other));
                    value.eq(bit.ge(1).ite(&(&other * number(&if_set)), &(&other * number(&if_clear))))
                }
                Definition::And(left, right) => self.is_like_and(&value, left, right),
            };
            self.solver.assert(fact);
        }
        variables
    }

    /// Exact in the top bit, where tests for signed overflow look, and bounded below it.
    fn is_like_and(&mut self, value: &Int, left: &LinearForm, right: &LinearForm) -> Bool {
        let bits = self.algebra.range(left).high.max(self.algebra.range(right).high).bits();
        let top = number(&power(bits.max(1) as u32 - 1));
        let [(value_top, value), (left_top, left), (right_top, right)] =
            [value.clone(), self.bounded(left), self.bounded(right)].map(|whole| {
                let is_set = whole.ge(&top);
                let rest = is_set.ite(&(&whole - &top), &whole);
                (is_set, rest)
            });
        value_top.eq(left_top & right_top) & value.le(&left) & value.le(&right) & (left + right - &value).lt(&top)
    }

    fn is_quotient(&mut self, value: &Int, form: &LinearForm, divisor: &BigInt) -> Bool {
        let rest = self.sum(form) - number(divisor) * value;
        rest.ge(0) & rest.lt(number(divisor))
    }

    fn sum(&mut self, form: &LinearForm) -> Int {
        let mut parts = vec![number(&form.constant)];
        for (atom, coefficient) in &form.parts {
            let value = self.atoms.entry(*atom).or_insert_with(|| Int::new_const(format!("a{atom}")));
            parts.push(number(coefficient) * &*value);
        }
        Int::add(&parts)
    }

    fn bounded(&mut self, form: &LinearForm) -> Int {
        let value = self.sum(form);
        self.assert_within(&value, &self.algebra.range(form));
        value
    }

    fn assert_within(&self, value: &Int, range: &Range) {
        self.solver.assert(value.ge(number(&range.low)) & value.le(number(&range.high)));
    }
}

fn number(value: &BigInt) -> Int {
    value.to_string().parse().expect("a decimal number is a numeral")
}
