//! Turns a function in IR into what its machine code must compute.

use super::report::MOVABLE_INPUTS;
use super::{Expected, Specification};
use crate::error::LineError;
use crate::llvm::{Function, Interpreter, Module, Scalar, Side};
use crate::region::{Port, Shape};
use crate::target::{Convention, Extension, Layout, Machine, Parameter, Piece, Place, Signature, Target, Type};
use crate::term::{Term, Terms};

/// The most VGPRs and SGPRs that inlined code takes, and the most VGPRs that it gives.
const MAX_WORDS: [u16; 3] = [192, 64, 192];

/// The specification of one of the module's functions, or the reason to skip it.
pub fn specify(module: &Module, function: &Function, target: Target) -> Result<Specification, LineError> {
    module.check_vendor(target)?;
    function.check_target(target)?;
    let signature = function.signature()?;
    let layout = target.layout(&signature).map_err(|cause| LineError::new(function.line, cause))?;
    let specification = specify_with(function, target, signature, layout)?;
    match movable_input(function, &specification) {
        Some(name) => {
            let cause = format!("the result does not depend on {name}, {MOVABLE_INPUTS}");
            Err(LineError::new(function.line, cause))
        }
        None => Ok(specification),
    }
}

/// A shader's input that is read in vain, if one that matters follows it. Whether it gets
/// registers depends on how much llc optimizes.
fn movable_input<'f>(function: &'f Function, specification: &Specification) -> Option<&'f str> {
    let Specification { terms, signature, layout, results, target, .. } = specification;
    let optional =
        Some(function.optional_inputs()).filter(|it| !it.is_empty() && matches!(target.0, Machine::Gcn(_)))?;
    let read = terms.variables(results.iter().map(|expected| expected.piece.value));
    let owners =
        signature.parameters.iter().enumerate().flat_map(|(position, it)| vec![position; it.ty.scalars().len()]);
    let owners: Vec<usize> = owners.collect();
    let matters = |piece: &&Piece| {
        matches!(piece.place, Place::Vgpr(_))
            && terms.find_input(&piece.place.to_string()).is_some_and(|word| read.contains(&word))
    };
    let needed: Vec<usize> = layout.arguments.iter().filter(matters).map(|piece| owners[piece.scalar]).collect();
    let is_idle = |position: &usize| !needed.contains(position) && !signature.dropped_inputs.contains(position);
    let first = optional.into_iter().find(is_idle).filter(|first| needed.iter().any(|later| later > first))?;
    Some(&function.values[first].name)
}

/// The same for code that is inlined, so that no calling convention limits it. Each argument, and each
/// field of the result, is cut into words as a `bitcast` to an integer would. Narrow arguments are
/// zero-extended. On GCN, uniform words are in SGPRs.
pub fn specify_words(function: &Function, target: Target) -> Result<Specification, LineError> {
    // No register is kept for the caller of a shader.
    let signature = Signature { convention: Convention::PixelShader, ..function.signature()? };
    let layout = word_layout(&signature, target).map_err(|cause| LineError::new(function.line, cause))?;
    specify_with(function, target, signature, layout).map(with_scalar_results)
}

/// The same for a region.
pub fn specify_shape(shape: &Shape, target: Target) -> Result<Specification, String> {
    let is_uniform = |port: &Port| shape.terms.is_uniform(port.scalars[0].bits);
    let parameter = |ty: Type, uniform: bool| Parameter { ty, uniform, extension: Extension::Unspecified };
    let parameters = shape.inputs.iter().map(|port| parameter(port.ty.clone(), is_uniform(port))).collect();
    let result = Type::Struct { fields: shape.outputs.iter().map(|port| port.ty.clone()).collect(), packed: false };
    let signature = Signature {
        convention: Convention::PixelShader,
        ..Signature::plain("region", parameters, parameter(result, false))
    };
    let (layout, mut terms) = (word_layout(&signature, target)?, Terms::new(target.lanes()));
    let bound = layout.bind_arguments(&mut terms, &signature);
    let variables = shape.inputs.iter().flat_map(|port| &port.scalars).map(|scalar| scalar.bits);
    let mut images = variables.zip(bound.scalars).collect();
    let mut copy = |scalar: &Scalar| {
        let pair = terms.import(&shape.terms, &[scalar.bits, scalar.poison], &mut images);
        Scalar { bits: pair[0], poison: pair[1] }
    };
    let scalars: Vec<Scalar> = shape.outputs.iter().flat_map(|port| &port.scalars).map(&mut copy).collect();
    let promises = [bound.promises, terms.import(&shape.terms, &shape.assumptions, &mut images)].concat();
    if let Some(fact) = terms.unconfirmed_fact(scalars.iter().map(|scalar| scalar.bits)) {
        return Err(format!("it depends on an unconfirmed fact: {fact}"));
    }
    Ok(with_scalar_results(finish(target, terms, signature, layout, &promises, &scalars)))
}

fn word_layout(signature: &Signature, target: Target) -> Result<Layout, String> {
    let is_gcn = matches!(target.0, Machine::Gcn(_));
    let (mut layout, mut counts) = (Layout::default(), [0, 0, 0]);
    let mut next = |file: usize| {
        counts[file] += 1;
        counts[file] - 1
    };
    for Parameter { ty, uniform, .. } in &signature.parameters {
        add_words(&mut layout.arguments, ty, Extension::Zero, || match (is_gcn, uniform) {
            (true, true) => Place::Sgpr(next(1)),
            (true, false) => Place::Vgpr(next(0)),
            (false, _) => Place::Parameter { index: next(0), word: 0 },
        });
    }
    for ty in signature.result.ty.fields() {
        let extension = if ty.bits() == 1 { Extension::Zero } else { Extension::Unspecified };
        add_words(&mut layout.results, ty, extension, || {
            if is_gcn { Place::Vgpr(next(2)) } else { Place::Result { word: next(2) } }
        });
    }
    if counts.iter().zip(MAX_WORDS).any(|(&count, most)| is_gcn && count > most) {
        return Err("its values do not fit in the target's registers".into());
    }
    Ok(layout)
}

/// On GCN, uniform words of the result go in SGPRs.
fn with_scalar_results(mut specification: Specification) -> Specification {
    let is_gcn = matches!(specification.target.0, Machine::Gcn(_));
    let Specification { terms, results, .. } = &mut specification;
    let words = results.chunk_by_mut(|first, second| first.piece.place == second.piece.place);
    let uniform = words.filter(|word| is_gcn && word.iter().all(|part| terms.is_uniform(part.piece.value)));
    for (word, number) in uniform.zip(0..MAX_WORDS[1]) {
        word.iter_mut().for_each(|part| part.piece.place = Place::Sgpr(number));
    }
    specification
}

fn add_words(pieces: &mut Vec<Piece>, ty: &Type, extension: Extension, mut next: impl FnMut() -> Place) {
    let places: Vec<Place> = (0..ty.bits().div_ceil(32)).map(|_| next()).collect();
    let (first, mut offset) = (pieces.last().map_or(0, |piece| piece.scalar + 1), 0);
    for (scalar, element) in (first..).zip(ty.scalars()) {
        let mut scalar_bit = 0;
        while scalar_bit < element.bits() {
            let (place, place_bit) = (places[offset as usize / 32], offset % 32);
            let bits = (element.bits() - scalar_bit).min(32 - place_bit);
            offset += bits;
            let extension = if offset == ty.bits() { extension } else { Extension::Unspecified };
            pieces.push(Piece { scalar, scalar_bit, bits, place, place_bit, extension });
            scalar_bit += bits;
        }
    }
}

fn specify_with(
    function: &Function,
    target: Target,
    signature: Signature,
    layout: Layout,
) -> Result<Specification, LineError> {
    let mut terms = Terms::new(target.lanes());
    let bound = layout.bind_arguments(&mut terms, &signature);
    let arguments: Vec<Scalar> = bound.scalars.iter().map(|&bits| Scalar::defined(&mut terms, bits)).collect();

    let mut interpreter = Interpreter::new(&mut terms, function, Side::Source).on(target);
    let scalars = interpreter.call(&arguments)?;
    let well_defined = interpreter.well_defined();
    let mut specification = finish(target, terms, signature, layout, &bound.promises, &scalars);
    if !specification.terms.is_all_ones(well_defined) {
        specification.assumptions.insert(1, well_defined);
    }
    Ok(specification)
}

/// `promises` hold in active lanes, and `scalars` are the result's.
fn finish(
    target: Target,
    mut terms: Terms,
    signature: Signature,
    layout: Layout,
    promises: &[Term],
    scalars: &[Scalar],
) -> Specification {
    let exec = terms.exec();
    let active = terms.lane_bit(exec);
    let mut assumptions = vec![terms.nonzero(exec)];
    assumptions.extend(promises.iter().map(|&promise| terms.implies(active, promise)));
    assumptions.retain(|&assumption| !terms.is_all_ones(assumption));

    let bits: Vec<_> = scalars.iter().map(|scalar| scalar.bits).collect();
    let pieces = layout.place_results(&mut terms, &bits).into_iter();
    let results = pieces.map(|piece| Expected { piece, poison: scalars[piece.scalar].poison }).collect();
    Specification { target, terms, signature, layout, assumptions, results }
}
