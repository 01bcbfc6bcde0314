//! Which steps can be part of a region.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::kernel::{Action, Analysis, Kernel, Meaning, Step, StepId};
use crate::rule::Family;
use crate::search::has_code;
use crate::target::{Denormals, Type};
use crate::term::{Op, Term, Terms};

/// A region with wider values would be past the search's limits.
const MAX_BITS: u32 = 2048;
/// Of a long sum, and the steps that follow it up to the next product.
const FEWEST_PRODUCTS: usize = 8;
const SHORTEST_REST: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Outside,
    /// Each region that reads it takes a copy, as it tells the bits of its result.
    Borrowed,
    Member {
        is_product: bool,
    },
}

pub struct Members(Vec<Standing>);

impl Members {
    pub fn new(analysis: &Analysis) -> Self {
        let (kernel, ephemeral) = (analysis.kernel, only_for_assumptions(analysis));
        let (mut members, mut known) = (Members(vec![Standing::Outside; kernel.steps.len()]), FxHashMap::default());
        for (id, step) in analysis.links.steps(kernel) {
            let Some(meaning) = step.meaning().filter(|_| step.computation().is_some_and(|it| !it.is_free)) else {
                continue;
            };
            let mut values = step.uses.iter().chain(&step.results).map(|value| &kernel.values[value.0]);
            let reads_member =
                step.uses.iter().filter_map(|&value| analysis.links.definition[value.0]).any(|it| members.contains(it));
            let takes_field =
                step.uses.iter().any(|value| matches!(kernel.values[value.0].ty, Some(Type::Struct { .. })));
            members.0[id] = match () {
                () if !values.clone().all(|value| value.ty.as_ref().is_some_and(is_number)) => continue,
                // What lies in a fixed register costs an instruction to make again.
                () if kernel.is_trivial(step) && !reads_member && values.all(|value| value.spread.is_none()) => {
                    Standing::Borrowed
                }
                () if ephemeral[id]
                    || step.origin.is_none()
                    || step.results.is_empty()
                    || takes_field && !reads_member =>
                {
                    continue;
                }
                () => *known.entry(&step.text).or_insert_with(|| standing(kernel, step, meaning)),
            };
        }
        members
    }

    pub fn contains(&self, step: StepId) -> bool {
        matches!(self.0[step], Standing::Member { .. })
    }

    pub fn is_borrowed(&self, step: StepId) -> bool {
        self.0[step] == Standing::Borrowed
    }

    pub fn is_product(&self, step: StepId) -> bool {
        self.0[step] == Standing::Member { is_product: true }
    }

    /// `steps` in runs, which are in turn a long sum of products and what follows it, such as the subtraction of a modulus.
    pub fn sums_and_rest<'s>(&self, kernel: &Kernel, steps: &'s [StepId]) -> Vec<&'s [StepId]> {
        let ends_sum = |&step: &StepId| {
            let results = kernel.steps[step].meaning().into_iter().flat_map(|it| it.results.iter().flatten());
            kernel.terms.cone(results.map(|it| it.bits)).into_iter().map(|it| kernel.terms.node(it)).any(|node| {
                let has_constant =
                    node.args.iter().any(|&it| kernel.terms.as_constant(it).is_some_and(|it| it.bits() > 0));
                matches!(node.op, Op::Sub | Op::Ite) || matches!(node.op, Op::Add | Op::Ult) && has_constant
            })
        };
        let products = steps.iter().positions(|&step| self.is_product(step)).chain([steps.len()]).collect_vec();
        let (mut cuts, mut count) = (vec![0], 0);
        for (&product, &next) in products.iter().tuple_windows() {
            count += 1;
            let end = steps[product..next].iter().position(ends_sum).map(|offset| product + offset);
            if let Some(end) = end.filter(|&end| count >= FEWEST_PRODUCTS && next - end >= SHORTEST_REST) {
                cuts.extend([end, next]);
                count = 0;
            }
        }
        cuts.into_iter().chain([steps.len()]).dedup().tuple_windows().map(|(start, end)| &steps[start..end]).collect()
    }
}

fn is_number(ty: &Type) -> bool {
    let is_flat = |field: &Type| matches!(field, Type::Int(_) | Type::Float(_) | Type::Vector(..));
    ty.bits() <= MAX_BITS && ty.fields().iter().all(is_flat)
}

/// The search takes denormals to be kept. Validation finds out if its code needs that.
pub(super) fn keeping_denormals(from: &Terms, terms: &mut Terms) -> FxHashMap<Term, Term> {
    let switches = [32, 64].into_iter().filter_map(|width| from.find_input(Denormals::switch(width)));
    switches.map(|switch| (switch, terms.boolean(false))).collect()
}

fn standing(kernel: &Kernel, step: &Step, meaning: &Meaning) -> Standing {
    let results = step.results.iter().zip(&meaning.results).filter(|(value, _)| !kernel.values[value.0].is_flag);
    let roots = results.flat_map(|(_, scalars)| scalars).map(|scalar| scalar.bits).collect_vec();
    let mut terms = Terms::new(kernel.target.lanes());
    let mut images = keeping_denormals(&kernel.terms, &mut terms);
    let roots = terms.import(&kernel.terms, &roots, &mut images);
    // A lane's bit of a mask has code once the step that made the mask is in the region too.
    let cone = terms.cone(roots.iter().copied());
    let exec = terms.exec();
    let masks = cone
        .iter()
        .copied()
        .filter(|&term| terms.node(term).op == Op::LaneBit && terms.node(term).args[0] != exec)
        .collect_vec();
    let bits = masks
        .into_iter()
        .map(|bit| (bit, terms.input(&format!("bit {}", bit.index()), 1, crate::term::Spread::PerLane)))
        .collect();
    let roots = terms.substitute(&roots, &bits);
    let is_product = cone.iter().any(|&term| terms.node(term).op == Op::Mul);
    if has_code(&mut terms, &roots, Family::of(kernel.target)) {
        Standing::Member { is_product }
    } else {
        Standing::Outside
    }
}

/// The steps that only assumptions need.
fn only_for_assumptions(analysis: &Analysis) -> Vec<bool> {
    let kernel = analysis.kernel;
    let mut is_ephemeral = kernel.steps.iter().map(|step| matches!(step.action, Action::Assume)).collect_vec();
    for (id, step) in analysis.links.steps(kernel).collect_vec().into_iter().rev() {
        let mut readers = step.results.iter().flat_map(|result| &analysis.links.readers[result.0]).peekable();
        is_ephemeral[id] |=
            step.computation().is_some() && readers.peek().is_some() && readers.all(|&it| is_ephemeral[it]);
    }
    is_ephemeral
}
