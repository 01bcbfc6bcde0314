//! Savings in AMD assembly. A region is restated as a shader, whose convention has room for scalar
//! and vector values both ways, so the shorter code has registers of its own.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::report::{Listing, Measure, Saving};
use crate::optimize::{Optimizer, Unproven};
use crate::region::gcn::Region;
use crate::search::Depth;
use crate::target::gcn::{File, LaneView, Register, Wave};
use crate::target::{Convention, Machine, Parameter, Piece, Signature, Target, Type};
use crate::term::{Op, Term, Terms};
use crate::verify::{Expected, Specification};

pub fn saving(optimizer: &Optimizer, region: &Region, depth: Depth) -> Result<Option<Saving>, Unproven> {
    let (specification, arguments) = specify(region).map_err(Unproven::Unsupported)?;
    let Some(optimum) = optimizer.shorten(&specification, region.length(), depth)? else { return Ok(None) };
    let (before, after) = (region.length(), optimum.candidate.code.instructions);
    let legend = |pieces: &[Piece], names: &[String]| {
        let is_split = |piece: &Piece| pieces.iter().filter(|other| other.scalar == piece.scalar).count() > 1;
        let half = |piece: &Piece| if is_split(piece) { ["_lo", "_hi"][piece.scalar_bit as usize / 32] } else { "" };
        pieces.iter().map(|piece| format!("{} = {}{}", piece.place, names[piece.scalar], half(piece))).join(", ")
    };
    let outputs = region.outputs.iter().map(Register::to_string).collect_vec();
    let layout = &specification.layout;
    let (taken, given) = (legend(&layout.arguments, &arguments), legend(&layout.results, &outputs));
    let code = super::instruction_lines(&optimum.text);
    let original = region.statements.iter().map(|statement| &statement.text).join("\n");
    Ok(Some(Saving {
        measure: Measure::Assembly,
        reproducer: format!("; live out: {}\n{original}\n", outputs.join(", ")),
        before: Listing { instructions: before, code: original },
        after: Listing { instructions: after, code: format!("; in: {taken}\n{code}\n; out: {given}") },
    }))
}

/// What the region leaves in its outputs, in active lanes, and what each argument stands for.
fn specify(region: &Region) -> Result<(Specification, Vec<String>), String> {
    let (gcn, mut terms) = (region.function.gcn, Terms::new(region.function.gcn.lanes));
    let wave = Wave::after(&mut terms, gcn, region.issues());
    let exec = terms.exec();
    let active = terms.lane_bit(exec);
    let mut view = LaneView::new(&mut terms, active);
    let value = |&register: &Register| {
        let word = wave.read(&mut terms, register.into());
        if register.file == File::Vector { view.word(&mut terms, word) } else { word }
    };
    let values = region.outputs.iter().map(value).collect_vec();

    let leaves = leaves(&terms, &values, exec);
    let parameter = |ty, uniform| Parameter { ty, uniform, extension: Default::default() };
    let result = |(register, &value): (&Register, &Term)| match register.file {
        File::Vector => Type::Float(32),
        _ => Type::Int(terms.width(value)),
    };
    let fields = region.outputs.iter().zip(&values).map(result).collect();
    let signature = Signature {
        name: "region".to_owned(),
        convention: Convention::PixelShader,
        parameters: leaves
            .iter()
            .map(|&leaf| parameter(Type::Int(terms.width(leaf)), terms.is_uniform(leaf)))
            .collect(),
        result: parameter(Type::Struct { fields, packed: false }, false),
        unused_implicit_inputs: Vec::new(),
        dropped_inputs: Vec::new(),
        float_modes: Default::default(),
        platform: Default::default(),
    };
    let names = leaves.iter().map(|&leaf| describe(&terms, leaf)).collect();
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

fn describe(terms: &Terms, leaf: Term) -> String {
    let variables = terms.variables([leaf]).into_iter().filter_map(|variable| terms.as_variable(variable));
    let names = variables.map(|variable| &variable.name).join(":");
    if terms.as_variable(leaf).is_some() { names } else { format!("this lane's bit of {names}") }
}
