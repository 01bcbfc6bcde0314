//! Savings in AMD assembly. A region is restated as a shader, whose convention has room for scalar
//! and vector values both ways, so the shorter code has registers of its own.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Found;
use super::report::{Listing, Measure, Saving};
use crate::kernel::Value;
use crate::optimize::{Optimizer, Unproven};
use crate::region::Shape;
use crate::search::Depth;
use crate::target::gcn::{Function, Gcn};
use crate::target::{Convention, Machine, Parameter, Piece, Signature, Target, Type};
use crate::term::{Op, Spread, Term, Terms};
use crate::verify::{Expected, Specification};

pub fn saving(
    optimizer: &Optimizer,
    function: &Function,
    found: &Found,
    depth: Depth,
) -> Result<Option<Saving>, Unproven> {
    let (kernel, region) = (found.analysis.kernel, &found.region);
    let [inputs, outputs] =
        [&region.inputs, &region.outputs].map(|values| values.iter().map(|it| &kernel.values[it.0]).collect_vec());
    let (specification, arguments) =
        specify(function.gcn, &region.shape, &inputs, &outputs).map_err(Unproven::Unsupported)?;
    let Some(optimum) = optimizer.shorten(&specification, region.shape.size as u32, depth)? else { return Ok(None) };
    let (before, after) = (region.shape.size as u32, optimum.candidate.code.instructions);
    let legend = |pieces: &[Piece], names: &[String]| {
        let is_split = |piece: &Piece| pieces.iter().filter(|other| other.scalar == piece.scalar).count() > 1;
        let half = |piece: &Piece| if is_split(piece) { ["_lo", "_hi"][piece.scalar_bit as usize / 32] } else { "" };
        pieces.iter().map(|piece| format!("{} = {}{}", piece.place, names[piece.scalar], half(piece))).join(", ")
    };
    let outputs = outputs.iter().map(|output| output.name.clone()).collect_vec();
    let layout = &specification.layout;
    let (taken, given) = (legend(&layout.arguments, &arguments), legend(&layout.results, &outputs));
    let code = super::instruction_lines(&optimum.text);
    let original =
        region.members.iter().filter_map(|&it| Some(&function.statements[kernel.steps[it].origin?].text)).join("\n");
    Ok(Some(Saving {
        measure: Measure::Assembly,
        reproducer: format!("; live out: {}\n{original}\n", outputs.join(", ")),
        before: Listing { instructions: before, code: original },
        after: Listing { instructions: after, code: format!("; in: {taken}\n{code}\n; out: {given}") },
    }))
}

/// What the region leaves in its outputs, in active lanes, and what each argument stands for.
fn specify(
    gcn: Gcn,
    shape: &Shape,
    inputs: &[&Value],
    outputs: &[&Value],
) -> Result<(Specification, Vec<String>), String> {
    let mut terms = shape.terms.0.clone();
    let (exec, values) = (terms.exec(), shape.outputs.iter().map(|port| port.scalars[0].bits).collect_vec());
    // A shader cannot return a Boolean.
    let values = values.into_iter().map(|value| terms.zext(value, terms.width(value).max(32))).collect_vec();
    let leaves = leaves(&terms, &values, exec);
    let registers: FxHashMap<Term, &str> =
        shape.inputs.iter().zip(inputs).map(|(port, input)| (port.scalars[0].bits, &*input.name)).collect();
    let parameter = |ty, uniform| Parameter { ty, uniform, extension: Default::default() };
    let result = |(output, &value): (&&Value, &Term)| match output.spread {
        Some(Spread::PerLane) => Type::Float(32),
        _ => Type::Int(terms.width(value)),
    };
    let fields = outputs.iter().zip(&values).map(result).collect();
    let parameters =
        leaves.iter().map(|&leaf| parameter(Type::Int(terms.width(leaf)), terms.is_uniform(leaf))).collect();
    let signature = Signature::plain("region", parameters, parameter(Type::Struct { fields, packed: false }, false));
    let signature = Signature { convention: Convention::PixelShader, ..signature };
    let names = leaves.iter().map(|&leaf| describe(&terms, &registers, leaf)).collect();
    let layout = gcn.layout(&signature)?;
    let arguments = layout.bind_arguments(&mut terms, &signature).scalars;
    let values = terms.substitute(&values, &FxHashMap::from_iter(leaves.into_iter().zip(arguments)));
    let poison = terms.boolean(false);
    let results =
        layout.place_results(&mut terms, &values).into_iter().map(|piece| Expected { piece, poison }).collect();
    let (target, assumptions) = (Target(Machine::Gcn(gcn)), vec![terms.nonzero(exec)]);
    Ok((Specification { target, terms, signature, layout, assumptions, results }, names))
}

/// The variables that `values` depend on, in the order of use. A lane's bit of a mask that comes
/// from outside counts as one of them: code that is right for any Boolean is right for that.
fn leaves(terms: &Terms, values: &[Term], exec: Term) -> Vec<Term> {
    let (mut pending, mut leaves) = (values.iter().rev().copied().collect_vec(), Vec::new());
    let mut seen = rustc_hash::FxHashSet::from_iter([exec]);
    while let Some(term) = pending.pop() {
        let node = terms.node(term);
        let is_from_outside = |mask: Term| {
            let is_given =
                |part| part != exec && matches!(terms.node(part).op, Op::Var(_) | Op::Concat | Op::Extract(_));
            terms.cone([mask]).into_iter().all(is_given)
        };
        match node.op {
            _ if !seen.insert(term) => {}
            Op::Var(_) => leaves.push(term),
            Op::LaneBit if is_from_outside(node.args[0]) => leaves.push(term),
            _ => pending.extend(node.args.iter().rev()),
        }
    }
    leaves
}

fn describe(terms: &Terms, registers: &FxHashMap<Term, &str>, leaf: Term) -> String {
    let names = terms.variables([leaf]).iter().map(|variable| registers.get(variable).unwrap_or(&"anything")).join(":");
    if terms.as_variable(leaf).is_some() { names } else { format!("this lane's bit of {names}") }
}
