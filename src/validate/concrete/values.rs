//! The numbers that terms stand for in a run, and the lanes in which they are left open.

use itertools::Itertools;

use super::{Concrete, Lanewise, Launch};
use crate::kernel::Side;
use crate::term::{Column, Op, Role, Spread, Term};

impl Concrete<'_> {
    pub(super) fn evaluate(&mut self, term: Term) -> Lanewise {
        let open = self.open_lanes(term);
        (self.batch.evaluate(&self.terms, term).clone(), open)
    }

    /// The lanes where a Boolean holds.
    pub(super) fn mask(&mut self, condition: Term) -> u64 {
        self.open_lanes(condition);
        self.batch.evaluate(&self.terms, condition).narrow().iter().rfold(0, |mask, bit| mask << 1 | bit)
    }

    /// It also gives the variables in `term` their values.
    pub(super) fn open_lanes(&mut self, term: Term) -> u64 {
        if let Some(&known) = self.open.get(&term) {
            return known;
        }
        let (node, count) = (self.terms.node(term).clone(), self.launch.lanes as usize);
        let args = node.args.iter().map(|&arg| self.open_lanes(arg)).collect_vec();
        let any = args.iter().fold(0, |all, lanes| all | lanes);
        let open = match (&node.op, self.terms.as_variable(term).cloned()) {
            (_, Some(variable)) => {
                let is_input = self.terms.is_named(term);
                let mut rng = self.launch.rng((term, self.side == Side::Source));
                let values = match variable.spread {
                    _ if is_input => self.launch.input(&variable.name, node.width, variable.spread),
                    Spread::Uniform => vec![rng.u64(..) >> (64 - node.width.min(64)); count],
                    Spread::PerLane => (0..count).map(|_| rng.u64(..) >> (64 - node.width.min(64))).collect(),
                };
                self.batch.set(
                    term,
                    if node.width <= 64 {
                        Column::Narrow(values)
                    } else {
                        Column::new(node.width, values.into_iter().map(Into::into))
                    },
                );
                if is_input { 0 } else { u64::MAX }
            }
            _ if any == 0 => 0,
            (Op::Ite, _) => {
                let chosen = self.mask(node.args[0]);
                args[0] | chosen & args[1] | !chosen & args[2]
            }
            (Op::And, _) if node.width == 1 => {
                args[0] & (args[1] | self.mask(node.args[1])) | args[1] & self.mask(node.args[0])
            }
            (Op::ReadLane, _) if args[1] == 0 => {
                let lanes = self.evaluate(node.args[1]).0;
                if lanes.narrow().iter().any(|lane| args[0] >> (lane % count as u64) & 1 == 1) { u64::MAX } else { 0 }
            }
            (Op::Ballot | Op::ReadLane, _) if any & u64::MAX >> (64 - count) != 0 => u64::MAX,
            (Op::Ballot | Op::ReadLane, _) => 0,
            _ => any,
        };
        self.open.insert(term, open);
        open
    }

    /// A constant or a variable with these values.
    pub(super) fn settled(&mut self, (values, open): Lanewise, width: u32, spread: Spread) -> Term {
        let (is_even, open) = match &values {
            Column::Narrow(values) => (values.iter().all_equal(), open & u64::MAX >> (64 - values.len())),
            Column::Wide(values) => (values.iter().all_equal(), open & u64::MAX >> (64 - values.len())),
        };
        if is_even && open == 0 {
            return self.terms.big_constant(values.get(0), width);
        }
        let term = self.terms.fresh("", width, if is_even { spread } else { Spread::PerLane }, Role::Input);
        self.batch.set(term, values);
        self.open.insert(term, open);
        term
    }

    pub(super) fn term_of(&mut self, values: Vec<u64>, width: u32, open: u64, spread: Spread) -> Term {
        self.settled((Column::Narrow(values), open), width, spread)
    }

    pub(super) fn boolean(&mut self, lanes: u64) -> Term {
        self.term_of((0..self.launch.lanes).map(|lane| lanes >> lane & 1).collect(), 1, 0, Spread::PerLane)
    }

    /// An equal term with no operands.
    pub(super) fn plain(&mut self, term: Term) -> Term {
        if self.terms.node(term).args.is_empty() {
            return term;
        }
        let (values, spread) =
            (self.evaluate(term), if self.terms.is_uniform(term) { Spread::Uniform } else { Spread::PerLane });
        self.settled(values, self.terms.width(term), spread)
    }

    /// Sets the inputs that `term` is made of, if they have no values yet, so that it has these from bit `low` up.
    pub(super) fn set_inputs(&mut self, term: Term, low: u32, make: &mut dyn FnMut(&mut Launch) -> Option<Vec<u64>>) {
        let node = self.terms.node(term).clone();
        match (node.op, &node.args[..]) {
            (Op::Concat, &[high, rest]) => {
                self.set_inputs(rest, low, make);
                self.set_inputs(high, low + self.terms.width(rest), make);
            }
            (Op::Extract(0), &[whole]) => self.set_inputs(whole, low, make),
            (Op::Shl, &[value, count]) => {
                self.terms.as_u64(count).into_iter().for_each(|count| self.set_inputs(value, low + count as u32, make))
            }
            _ => {
                let Some(name) = self
                    .terms
                    .as_variable(term)
                    .filter(|_| self.terms.is_named(term))
                    .map(|variable| variable.name.clone())
                else {
                    return;
                };
                if let Some(values) =
                    (low < 64 && !self.launch.inputs.contains_key(&name)).then(|| make(self.launch)).flatten()
                {
                    self.launch.inputs.insert(
                        name,
                        values.into_iter().map(|value| value >> low & u64::MAX >> (64 - node.width.min(64))).collect(),
                    );
                }
            }
        }
    }
}
