//! Decides whether a proposal holds on its cut, for every value of the cut's leaves.
//!
//! Samples that are steered to the proposal's own compares come first. Z3 is asked where they leave
//! doubt, or always if the caller wants that. The proof of the printed code covers the rest.

use itertools::Itertools;

use super::samples::{self, Values};
use super::window::Window;
use crate::prove::{Budget, Check, Claim, Verdict, prove};
use crate::rule::{Expr, Operator, Sort};
use crate::search::{Circuit, Facts, Gate};
use crate::term::{Batch, Column, Role, Spread, Term, Terms};

const ROWS: usize = 768;
/// Where every lemma must be proven, a larger one is dropped: Z3 would take long to build it, and then give up.
const MAX_PROVEN_GATES: usize = 256;

/// What may be assumed in one window, in terms of its inputs.
#[derive(Default)]
pub struct Premises {
    /// The term of each input that is one of the function's own.
    pub inputs: Vec<Option<Term>>,
    pub assumptions: Vec<Term>,
}

impl Premises {
    /// Keeps those of `assumptions` that speak of `inputs` alone.
    pub fn new(terms: &Terms, inputs: Vec<Option<Term>>, assumptions: &[Term]) -> Premises {
        let is_local = |&&assumption: &&Term| {
            terms
                .cone([assumption])
                .into_iter()
                .all(|term| terms.node(term).op.is_lanewise() || inputs.contains(&Some(term)))
        };
        Premises { assumptions: assumptions.iter().filter(is_local).copied().collect(), inputs }
    }

    /// Samples that meet the assumptions. One that too few samples meet is given up.
    pub fn sample(&mut self, terms: &Terms, circuit: &Circuit, inputs: &[Facts], rows: usize, seed: u64) -> Values {
        if self.assumptions.is_empty() {
            return samples::sample(circuit, inputs, rows, seed);
        }
        let values = samples::sample(circuit, inputs, 4 * rows, seed);
        let mut batch = Batch::new(4 * rows);
        for (term, values) in self.inputs.iter().zip(&values).filter_map(|(term, values)| Some(((*term)?, values))) {
            batch.set(term, Column::Narrow(values.iter().map(|&value| value.into()).collect()));
        }
        let mut valid = (0..4 * rows).collect_vec();
        self.assumptions.retain(|&assumption| {
            let holds = batch.evaluate(terms, assumption).narrow();
            let remaining = valid.iter().copied().filter(|&row| holds[row] == 1).collect_vec();
            let enough = remaining.len() >= rows / 2;
            valid = if enough { remaining } else { std::mem::take(&mut valid) };
            enough
        });
        values.iter().map(|values| (0..rows).map(|row| values[valid[row * valid.len() / rows]]).collect()).collect()
    }
}

/// A target and a proposal for it, alone in a circuit over a window's inputs.
pub struct Conjecture<'w> {
    window: &'w Window,
    circuit: Circuit,
    sides: [Gate; 2],
}

impl<'w> Conjecture<'w> {
    pub fn new(window: &'w Window, target: Gate, proposal: &Expr) -> Self {
        let needed = window.circuit.cone(proposal.parts().filter_map(Expr::as_variable).chain([target]));
        let (mut circuit, mut copies) = (Circuit::default(), vec![0; needed.len()]);
        for gate in (0..needed.len()).filter(|&gate| needed[gate] || gate < window.inputs.len()) {
            copies[gate] = circuit.add(
                window.circuit.op(gate),
                &window.circuit.args(gate).into_iter().map(|arg| copies[arg]).collect_vec(),
            );
        }
        let sides = [copies[target], circuit.add_expr(proposal, &mut |_, gate| copies[gate])];
        Conjecture { window, circuit, sides }
    }

    pub fn identity(&self) -> Option<(Expr, Expr)> {
        self.circuit.expr(self.sides[0], 200).zip(self.circuit.expr(self.sides[1], 200))
    }

    /// Each proof that runs out of budget takes one from `undecided_proofs_left`. With none left, doubt means no.
    pub fn holds(
        &self,
        terms: &mut Terms,
        context: &mut Premises,
        always_prove: bool,
        undecided_proofs_left: &mut u32,
    ) -> bool {
        if always_prove && self.circuit.size() > MAX_PROVEN_GATES {
            return false;
        }
        let values = context.sample(terms, &self.circuit, &self.window.inputs, ROWS, 1);
        if values[self.sides[0]] != values[self.sides[1]] {
            return false;
        }
        // A Boolean that never changed may hide a case that no sample reached.
        let is_stuck = |gate: Gate| {
            self.circuit.op(gate).sort() == Sort::Bool
                && !self.circuit.args(gate).is_empty()
                && values[gate].iter().all_equal()
        };
        if !always_prove && !(0..self.circuit.size()).any(is_stuck) {
            return true;
        }
        let verdict = (*undecided_proofs_left > 0).then(|| self.prove(terms, context));
        *undecided_proofs_left -= u32::from(matches!(verdict, Some(Verdict::Unknown(_))));
        matches!(verdict, Some(Verdict::Proven(_)))
    }

    fn prove(&self, terms: &mut Terms, context: &Premises) -> Verdict<()> {
        let mut claim = Claim { assumptions: context.assumptions.clone(), ..Claim::default() };
        let mut inputs = Vec::new();
        for (index, facts) in self.window.inputs.iter().enumerate() {
            let sort = self.circuit.op(index).sort();
            let input = context.inputs[index]
                .unwrap_or_else(|| terms.fresh("leaf", sort.width(), Spread::PerLane, Role::Input));
            claim.assumptions.extend(
                facts.as_conditions(Expr::variable(0, sort)).iter().map(|condition| condition.meaning(terms, &[input])),
            );
            inputs.push(input);
        }
        let meanings = self.circuit.meaning(terms, &inputs);
        let [source, candidate] = self.sides.map(|side| meanings[side]);
        claim.checks.push(Check { name: "the lemma".to_owned(), when: terms.boolean(true), source, candidate });
        prove(terms, &claim, (), Budget::quick())
    }
}

impl Facts {
    /// Booleans that say the same of the word `value`.
    pub fn as_conditions(self, value: Expr) -> Vec<Expr> {
        let word = |value| Expr::leaf(Operator::Word(value));
        let mut conditions = Vec::new();
        if value.sort() == Sort::Word && self.zeros | self.ones != 0 {
            let known = Expr::new(Operator::And, [value.clone(), word(self.zeros | self.ones)]);
            conditions.push(Expr::new(Operator::Eq, [known, word(self.ones)]));
        }
        if value.sort() == Sort::Word && self.max < !self.zeros {
            conditions
                .push(Expr::new(Operator::Borrow, [value, word(self.max + 1), Expr::leaf(Operator::Bool(false))]));
        }
        conditions
    }
}
