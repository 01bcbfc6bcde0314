//! What a region computes, apart from its names and its language.

use std::sync::Arc;

use itertools::Itertools;

use super::Region;
use super::members::{Members, keeping_denormals};
use crate::kernel::{Action, Analysis, Evaluation, Scalar, Step, StepId, ValueId};
use crate::target::{Machine, Surroundings, Type};
use crate::term::{Keyed, Op, Role, Spread, Term, Terms};

/// Regions of one shape have one solution.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub terms: Keyed,
    /// One for each input, or for each field of one that is a structure. Their bits are variables.
    pub inputs: Vec<Port>,
    /// Likewise, for inputs that are not poison.
    pub outputs: Vec<Port>,
    /// What the context shows of the inputs, in active lanes.
    pub assumptions: Vec<Term>,
    /// Pairs of an input and the output that a loop brings back as that input.
    pub carried: Vec<(usize, usize)>,
    pub surroundings: Surroundings,
    /// The instructions that a replacement removes.
    pub size: usize,
    /// In assembly, how many of those do more than move or convert. 0 in IR.
    pub work: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    /// An integer input lacks the upper words that are known to be zero. One that is 0 or 1 is a Boolean.
    pub ty: Type,
    pub scalars: Vec<Scalar>,
}

impl Shape {
    /// The terms of its outputs.
    pub fn operations(&self) -> Vec<Term> {
        self.terms.cone(self.outputs.iter().flat_map(|output| &output.scalars).map(|scalar| scalar.bits))
    }

    pub fn has_products(&self) -> bool {
        self.operations().into_iter().any(|term| self.terms.node(term).op == Op::Mul)
    }

    /// Compilers already do well on one narrow instruction, and on the arithmetic of addresses.
    fn is_promising(&self, is_wide: bool) -> bool {
        let is_arithmetic = |term: Term| {
            let node = self.terms.node(term);
            let is_word = |term: Term| node.width.is_multiple_of(32) && self.terms.width(term).is_multiple_of(32);
            match node.op {
                Op::Var(_) | Op::Const(_) | Op::Concat | Op::Sext | Op::Extract(0) => true,
                Op::Add | Op::Sub | Op::Mul | Op::Shl => node.width > 1 && node.width.is_power_of_two(),
                Op::Extract(_) => is_word(node.args[0]),
                _ => false,
            }
        };
        is_wide || self.size > 1 && !self.operations().into_iter().all(is_arithmetic)
    }
}

struct Builder<'a> {
    analysis: &'a Analysis<'a>,
    block: usize,
    evaluation: Evaluation<'a>,
    shape: Shape,
    inputs: Vec<ValueId>,
    zeros: Vec<ValueId>,
}

/// `None` if there is nothing to gain in the steps, or their meanings do not go together.
pub fn region(analysis: &Analysis, standing: &Members, members: Vec<StepId>, anchor: StepId) -> Option<Region> {
    let Analysis { kernel, links, .. } = analysis;
    let steps = || members.iter().map(|&member| &kernel.steps[member]);
    let is_read_outside =
        |value: &ValueId| links.readers[value.0].iter().any(|reader| members.binary_search(reader).is_err());
    let outputs = steps().flat_map(|step| &step.results).copied().filter(is_read_outside).collect_vec();
    let size = steps().filter_map(|step| step.computation()).map(|it| it.size).sum();
    let is_work = |step: &&Step| !kernel.has_poison && !["mov", "cvt"].iter().any(|it| step.text.starts_with(it));
    let work = steps().filter(is_work).count();
    let (inputs, ports, assumptions, carried) = Default::default();
    let (terms, surroundings) = (Keyed(Terms::new(kernel.target.lanes())), kernel.surroundings);
    let shape = Shape { terms, inputs, outputs: ports, assumptions, carried, surroundings, size, work };
    let (block, evaluation) = (links.block_of[anchor], Evaluation::new(kernel, &analysis.originals));
    let mut builder = Builder { analysis, block, evaluation, shape, inputs: Vec::new(), zeros: Vec::new() };

    let mut borrowed = Vec::new();
    for step in steps() {
        for &value in &step.uses {
            match analysis.definition(value).filter(|&(id, _)| standing.is_borrowed(id)) {
                _ if builder.evaluation.get(value).is_some() => {}
                Some((id, copy)) => {
                    copy.uses.iter().try_for_each(|&narrow| builder.take(narrow))?;
                    builder.evaluation.run(&mut builder.shape.terms.0, copy).ok()?;
                    borrowed.push(id);
                }
                None => builder.take(value)?,
            }
        }
        builder.evaluation.run(&mut builder.shape.terms.0, step).ok()?;
    }
    let mut assumed = Vec::new();
    for assumption in analysis.assumptions_before(block, anchor) {
        if let Some((holds, steps)) = builder.evaluation.assumption(&mut builder.shape.terms.0, analysis, assumption) {
            builder.shape.assumptions.push(holds);
            assumed.extend(steps);
        }
    }
    let (inputs, zeros) = (builder.inputs.clone(), builder.zeros.clone());
    let shape = builder.finish(&outputs)?;
    let mut values =
        steps().flat_map(|step| step.uses.iter().chain(&step.results)).map(|value| &kernel.values[value.0]);
    let is_wide = values.clone().any(|value| value.ty.iter().flat_map(Type::scalars).any(|ty| ty.bits() > 64));
    // Assembly is the compiler's last word, so any of it may be too long.
    let is_final = size > 1 && values.any(|value| value.spread.is_some());
    let closes_carry = steps().any(|step| kernel.passes_loose_carry(step));
    let is_worth_it = closes_carry || !outputs.is_empty() && (is_final || shape.is_promising(is_wide));
    is_worth_it.then(|| Region {
        shape: Arc::new(shape),
        members,
        anchor,
        borrowed,
        assumed,
        inputs,
        zeros,
        outputs,
        closes_carry,
    })
}

impl Builder<'_> {
    /// Makes a value an input, unless it is known.
    fn take(&mut self, value: ValueId) -> Option<()> {
        if self.evaluation.get(value).is_some() {
            return Some(());
        }
        let (analysis, Shape { terms: Keyed(terms), inputs, assumptions, .. }) = (self.analysis, &mut self.shape);
        let value = analysis.originals[value.0];
        let own = &analysis.kernel.values[value.0];
        let has_scalar_unit = matches!(analysis.kernel.target.0, Machine::Gcn(_));
        let spread =
            if has_scalar_unit && analysis.is_uniform(value, self.block) { Spread::Uniform } else { Spread::PerLane };
        let (whole, bound) = (own.ty.as_ref()?, analysis.bound(value).filter(|_| own.spread.is_none()));
        let (bound, mut scalars) = (bound.as_ref(), Vec::new());
        if bound.is_some_and(|bound| bound.max.bits() == 0) {
            let zero = terms.constant(0, whole.bits());
            self.zeros.push(value);
            self.evaluation.values.insert(value, vec![Scalar::defined(terms, zero)]);
            return Some(());
        }
        for field in whole.fields() {
            let narrowed =
                |bits: u32| Type::Int(if bits == 1 { 1 } else { field.bits().min(bits.next_multiple_of(32)) });
            let ty = bound.map_or(field.clone(), |it| narrowed(it.max.bits() as u32));
            let variable = |scalar: &Type| {
                let bits = terms.fresh("input", scalar.bits(), spread, Role::Input);
                Scalar::defined(terms, bits)
            };
            let variables = ty.scalars().into_iter().map(variable).collect_vec();
            assumptions.extend(bound.map(|bound| bound.holds(terms, variables[0].bits)));
            let widened = variables
                .iter()
                .zip(field.scalars())
                .map(|(it, ty)| Scalar { bits: terms.zext(it.bits, ty.bits()), ..*it });
            scalars.extend(widened);
            inputs.push(Port { ty, scalars: variables });
        }
        self.inputs.push(value);
        self.evaluation.values.insert(value, scalars);
        Some(())
    }

    /// The shape in an arena that has nothing else, so that equal regions have equal ones.
    fn finish(self, outputs: &[ValueId]) -> Option<Shape> {
        let (kernel, mut shape) = (self.analysis.kernel, self.shape);
        let fields = |value: &ValueId| kernel.values[value.0].ty.as_ref().map_or(&[][..], Type::fields);
        for output in outputs {
            let mut scalars = self.evaluation.get(*output)?.iter().copied();
            let port =
                |ty: &Type| Port { ty: ty.clone(), scalars: scalars.by_ref().take(ty.scalars().len()).collect() };
            shape.outputs.extend(fields(output).iter().map(port));
        }
        let numbered = |values: &[ValueId]| {
            values.iter().flat_map(|value| fields(value).iter().map(|_| *value)).enumerate().collect_vec()
        };
        let comes_back = |&((input, phi), (output, result)): &((usize, ValueId), (usize, ValueId))| {
            let phi = self.analysis.definition(phi).filter(|(_, step)| matches!(step.action, Action::Phi(_)));
            phi.is_some_and(|(_, phi)| phi.uses.contains(&result)) && shape.inputs[input].ty == shape.outputs[output].ty
        };
        let pairs = numbered(&self.inputs).into_iter().cartesian_product(numbered(outputs)).filter(comes_back);
        shape.carried =
            pairs.map(|(input, output)| (input.0, output.0)).unique_by(|it| it.0).unique_by(|it| it.1).collect();

        let old = std::mem::replace(&mut shape.terms.0, Terms::new(kernel.target.lanes()));
        let mut images = keeping_denormals(&old, &mut shape.terms.0);
        let scalars = shape.inputs.iter_mut().chain(&mut shape.outputs).flat_map(|port| &mut port.scalars);
        let places = scalars
            .flat_map(|scalar| [&mut scalar.bits, &mut scalar.poison])
            .chain(&mut shape.assumptions)
            .collect_vec();
        let copies = shape.terms.0.import(&old, &places.iter().map(|place| **place).collect_vec(), &mut images);
        places.into_iter().zip(copies).for_each(|(place, copy)| *place = copy);
        shape.assumptions.retain(|&assumption| !shape.terms.is_all_ones(assumption));
        Some(shape)
    }
}
