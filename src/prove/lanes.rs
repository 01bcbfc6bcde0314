//! Turns a question about a wave into a formula without lanes or floats. Proofs trust this.
//!
//! Every wave that meets the assumptions in all lanes, and the condition in some, gives a model of
//! the formula. With the lanes spelled out the converse holds too.

use std::collections::BTreeMap;

use itertools::Itertools;
use num_bigint::BigUint;
use rustc_hash::{FxHashMap, FxHashSet};

use super::scalar::{LIMB, Model};
use super::wave::{self, Wave};
use crate::term::{Op, Role, Spread, Term, Terms};

/// More lanes than these are left unconstrained, which can only lose a proof.
const MOST_WITNESSES: usize = 10;
const MOST_TIED_LANES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    /// One lane of unknown index, and one more for each that the terms single out.
    Symbolic,
    SpelledOut,
}

/// A formula over plain variables.
pub struct Flat {
    pub terms: Terms,
    pub goal: Term,
    /// For each variable of the wave, its value in some lanes, as `(lane, value)`.
    instances: BTreeMap<Term, Vec<(Term, Term)>>,
    /// The lanes that the formula speaks of; a symbolic one where the condition holds is first.
    lanes: Vec<Term>,
}

impl Flat {
    pub fn new(wave: &Terms, assumptions: &[Term], condition: Term, mode: Lanes) -> Flat {
        Builder::new(wave, mode, None).finish(assumptions, condition)
    }

    /// The exact formula for one wave of inputs, over the variables that are not inputs.
    pub fn with_inputs(wave: &Terms, assumptions: &[Term], condition: Term, inputs: &Wave) -> Flat {
        Builder::new(wave, Lanes::SpelledOut, Some(inputs)).finish(assumptions, condition)
    }

    /// The formula's variables that stand for `variables` of the wave.
    pub fn copies(&self, variables: &[Term]) -> Vec<Term> {
        let instances = variables.iter().filter_map(|variable| self.instances.get(variable)).flatten();
        self.terms.variables(instances.map(|&(_, value)| value))
    }

    /// Waves that may reproduce `model`: lanes that it is silent about copy the first, or are off.
    pub fn waves(&self, terms: &Terms, model: &Model) -> Vec<Wave> {
        let mut batch = model.batch(&self.terms);
        let mut value_of = |term| batch.evaluate(&self.terms, term).get(0);
        let index = |lane: BigUint| lane.iter_u32_digits().next().unwrap_or(0) as usize;
        let mut wave = Wave::default();
        for (&variable, instances) in &self.instances {
            let mut values = vec![value_of(instances[0].1); terms.lanes() as usize];
            for &(lane, value) in instances {
                values[index(value_of(lane))] = value_of(value);
            }
            wave.values.insert(variable, values);
        }
        let named = self.lanes.iter().fold(0u64, |mask, &lane| mask | 1 << index(value_of(lane)));
        let fewer =
            wave::exec(terms).map(|exec| wave.clone().with(terms, exec, wave.get(exec, 0) & BigUint::from(named)));
        [wave].into_iter().chain(fewer).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum View {
    /// The value in the lane with this index, a term of the formula.
    Lane(Term),
    /// The ballot of a Boolean.
    Mask,
}

struct Builder<'a> {
    wave: &'a Terms,
    mode: Lanes,
    inputs: Option<&'a Wave>,
    flat: Flat,
    /// Lane 0, where uniform terms are read.
    zero: Term,
    built: FxHashMap<(Term, View), Term>,
    /// Booleans whose ballot became a variable, with that variable.
    ballots: Vec<(Term, Term)>,
}

impl<'a> Builder<'a> {
    fn new(wave: &'a Terms, mode: Lanes, inputs: Option<&'a Wave>) -> Self {
        let mut terms = Terms::new(1);
        let (zero, goal) = (terms.constant(0, 32), terms.boolean(true));
        let flat = Flat { terms, goal, instances: BTreeMap::new(), lanes: Vec::new() };
        let mut builder = Builder { wave, mode, inputs, flat, zero, built: FxHashMap::default(), ballots: Vec::new() };
        if mode == Lanes::SpelledOut {
            builder.flat.lanes = (0..wave.lanes()).map(|lane| builder.flat.terms.constant(lane.into(), 32)).collect();
        } else {
            builder.fresh_lane();
        }
        builder
    }

    fn finish(mut self, assumptions: &[Term], condition: Term) -> Flat {
        let places = self.flat.lanes.clone().into_iter().map(|lane| self.at(condition, lane)).collect_vec();
        let mut facts = vec![self.flat.terms.any(places)];
        if self.mode == Lanes::SpelledOut {
            for (lane, &assumption) in self.flat.lanes.clone().into_iter().cartesian_product(assumptions) {
                facts.push(self.at(assumption, lane));
            }
        } else {
            let pairs = mask_pairs(self.wave, assumptions.iter().copied().chain([condition]));
            facts.extend(pairs.into_iter().map(|(left, right)| self.witness(left, right)));
            self.constrain_lanes(assumptions, &mut facts);
            self.tie_instances(&mut facts);
        }
        self.flat.goal = self.flat.terms.all(facts);
        self.flat
    }

    /// Masks that differ do so in some lane, which gets a name.
    fn witness(&mut self, left: Term, right: Option<Term>) -> Term {
        let mut difference = self.at(left, self.zero);
        if let Some(right) = right {
            let right = self.at(right, self.zero);
            difference = self.flat.terms.xor(difference, right);
        }
        let lane = self.fresh_lane();
        let (differs, differs_there) = (self.flat.terms.nonzero(difference), self.bit(difference, lane));
        self.flat.terms.implies(differs, differs_there)
    }

    /// In each named lane the assumptions hold, and each ballot has the lane's own Boolean.
    fn constrain_lanes(&mut self, assumptions: &[Term], facts: &mut Vec<Term>) {
        // Stating this can name more lanes and ballots.
        let mut done = (0, 0);
        while done != (self.flat.lanes.len().min(MOST_TIED_LANES), self.ballots.len()) {
            done = (self.flat.lanes.len().min(MOST_TIED_LANES), self.ballots.len());
            for index in 0..done.0 {
                let lane = self.flat.lanes[index];
                facts.extend(assumptions.iter().map(|&assumption| self.at(assumption, lane)));
                for (condition, mask) in self.ballots.clone() {
                    let (own, bit) = (self.at(condition, lane), self.bit(mask, lane));
                    facts.push(self.flat.terms.eq(own, bit));
                }
            }
        }
    }

    /// Lanes with the same index hold the same values.
    fn tie_instances(&mut self, facts: &mut Vec<Term>) {
        let terms = &mut self.flat.terms;
        for instances in self.flat.instances.values() {
            for (index, first) in instances.iter().enumerate().take(MOST_TIED_LANES) {
                for second in &instances[..index] {
                    let (same_lane, same_value) = (terms.eq(first.0, second.0), terms.eq(first.1, second.1));
                    facts.push(terms.implies(same_lane, same_value));
                }
            }
        }
    }

    fn at(&mut self, root: Term, lane: Term) -> Term {
        let root = self.key(root, lane);
        let mut pending = vec![root];
        while let Some(&(term, view)) = pending.last() {
            if self.built.contains_key(&(term, view)) {
                pending.pop();
                continue;
            }
            let (operands, waiting) = (self.operands(term, view), pending.len());
            pending.extend(operands.iter().filter(|key| !self.built.contains_key(key)));
            if pending.len() == waiting {
                let operands = operands.iter().map(|key| self.built[key]).collect_vec();
                let value = match view {
                    View::Lane(lane) => self.build(term, lane, &operands),
                    View::Mask => self.build_mask(term, &operands),
                };
                self.built.insert((term, view), value);
            }
        }
        self.built[&root]
    }

    fn key(&self, term: Term, lane: Term) -> (Term, View) {
        (term, View::Lane(if self.wave.is_uniform(term) { self.zero } else { lane }))
    }

    /// What must be built before `term`. A lane read adds its value once its index is built.
    fn operands(&mut self, term: Term, view: View) -> Vec<(Term, View)> {
        let node = self.wave.node(term);
        let everywhere = |this: &Self, term| this.flat.lanes.iter().map(|&lane| this.key(term, lane)).collect_vec();
        match (view, &node.op) {
            (View::Mask, _) if self.mode == Lanes::SpelledOut => everywhere(self, term),
            (View::Mask, _) if self.wave.is_uniform(term) => vec![self.key(term, self.zero)],
            (View::Mask, Op::LaneBit) => vec![self.key(node.args[0], self.zero)],
            (View::Mask, Op::Not | Op::And | Op::Or | Op::Xor | Op::Ite) | (View::Lane(_), Op::Ballot) => {
                node.args.iter().map(|&arg| (arg, View::Mask)).collect()
            }
            (View::Mask, _) => Vec::new(),
            (View::Lane(lane), Op::ReadLane) => {
                let mut operands = vec![self.key(node.args[1], lane)];
                if self.mode == Lanes::SpelledOut {
                    operands.extend(everywhere(self, node.args[0]));
                } else if let Some(&index) = self.built.get(&operands[0]) {
                    let source = self.name_lane(index);
                    operands.push(self.key(node.args[0], source));
                }
                operands
            }
            (View::Lane(lane), _) => node.args.iter().map(|&arg| self.key(arg, lane)).collect(),
        }
    }

    fn build(&mut self, term: Term, lane: Term, operands: &[Term]) -> Term {
        let node = self.wave.node(term);
        match node.op {
            Op::Var(_) => self.instance(term, lane),
            Op::LaneId => lane,
            Op::LaneBit => self.bit(operands[0], lane),
            Op::Ballot => operands[0],
            Op::ReadLane if self.mode == Lanes::Symbolic => operands[1],
            Op::ReadLane => {
                let mut values = operands[1..].to_vec();
                for position in 0..self.wave.lanes().ilog2() {
                    let odd = self.flat.terms.extract(operands[0], position, 1);
                    values = values.chunks(2).map(|pair| self.flat.terms.ite(odd, pair[1], pair[0])).collect();
                }
                values[0]
            }
            Op::FloatCompare(orders) => self.flat.terms.float_compare_in_bits(orders, operands[0], operands[1]),
            Op::FloatClass(classes) => self.flat.terms.float_class_in_bits(classes, operands[0]),
            _ => self.flat.terms.make(node.op.clone(), operands, node.width),
        }
    }

    fn build_mask(&mut self, condition: Term, operands: &[Term]) -> Term {
        let (terms, width) = (&mut self.flat.terms, self.wave.lanes());
        match &self.wave.node(condition).op {
            _ if self.mode == Lanes::SpelledOut => terms.join(operands),
            _ if self.wave.is_uniform(condition) => terms.sext(operands[0], width),
            Op::LaneBit => operands[0],
            Op::Ite => terms.bit_select(operands[0], operands[1], operands[2]),
            op @ (Op::Not | Op::And | Op::Or | Op::Xor) => terms.make(op.clone(), operands, width),
            _ => {
                let mask = self.variable("ballot", width);
                self.ballots.push((condition, mask));
                mask
            }
        }
    }

    fn instance(&mut self, term: Term, lane: Term) -> Term {
        let (variable, width) = (self.wave.as_variable(term).expect("the term is a variable"), self.wave.width(term));
        let value = match (self.inputs, self.flat.terms.as_u64(lane)) {
            (Some(inputs), Some(lane)) if variable.role == Role::Input => {
                self.flat.terms.big_constant(inputs.get(term, lane as usize), width)
            }
            _ => self.variable(&variable.name, width),
        };
        self.flat.instances.entry(term).or_default().push((lane, value));
        value
    }

    /// A free value, made of variables no wider than a limb.
    fn variable(&mut self, name: &str, width: u32) -> Term {
        let terms = &mut self.flat.terms;
        let limb = |low| terms.fresh(name, LIMB.min(width - low), Spread::Uniform, Role::Input);
        let limbs = (0..width).step_by(LIMB as usize).map(limb).collect_vec();
        terms.join(&limbs)
    }

    fn fresh_lane(&mut self) -> Term {
        let index = self.variable("lane", 32);
        self.name_lane(index)
    }

    fn name_lane(&mut self, index: Term) -> Term {
        let last = self.flat.terms.constant((self.wave.lanes() - 1).into(), 32);
        let lane = self.flat.terms.and(index, last);
        if !self.flat.lanes.contains(&lane) {
            self.flat.lanes.push(lane);
        }
        lane
    }

    fn bit(&mut self, mask: Term, lane: Term) -> Term {
        let (terms, width) = (&mut self.flat.terms, self.wave.lanes());
        if let Some(lane) = terms.as_u64(lane) {
            return terms.extract(mask, lane as u32, 1);
        }
        // A mask's first lane is on unless none is.
        let (lowest, last) = (terms.ctz(mask), terms.constant((width - 1).into(), 32));
        let lowest = terms.zext(lowest, 32);
        if lane == terms.and(lowest, last) {
            return terms.nonzero(mask);
        }
        let count = terms.zext(lane, width);
        let shifted = terms.lshr(mask, count);
        terms.extract(shifted, 0, 1)
    }
}

/// Pairs of masks, made from ballots and read as numbers, whose equality may matter. `None` is the
/// empty mask. Any choice of pairs is sound.
fn mask_pairs(wave: &Terms, roots: impl Iterator<Item = Term>) -> Vec<(Term, Option<Term>)> {
    let (mut masks, mut compared, mut read) = (FxHashSet::default(), Vec::new(), Vec::new());
    for term in wave.cone(roots) {
        let node = wave.node(term);
        let operands = node.args.iter().copied().filter(|arg| masks.contains(arg)).collect_vec();
        let uniform = wave.is_uniform(term);
        match node.op {
            Op::Ballot => masks.extend([term]),
            _ if operands.is_empty() => {}
            Op::Not | Op::And | Op::Or | Op::Xor | Op::Ite if uniform && node.width == wave.lanes() => {
                masks.extend([term])
            }
            Op::Eq if uniform => {
                compared.push((node.args[0], Some(node.args[1]).filter(|&right| !wave.is_zero(right))));
            }
            _ => read.extend(operands),
        }
    }
    let read = read.into_iter().unique().take(MOST_WITNESSES).collect_vec();
    let pairs =
        read.iter().enumerate().flat_map(|(index, &mask)| read[..index].iter().map(move |&other| (other, Some(mask))));
    compared
        .into_iter()
        .chain(pairs)
        .chain(read.iter().map(|&mask| (mask, None)))
        .unique()
        .take(MOST_WITNESSES)
        .collect()
}
