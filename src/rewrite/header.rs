//! Optimizes each function of a module for a header of device functions.

use itertools::Itertools;

use crate::error::{Error, LineError, contain};
use crate::llvm::{Function, element};
use crate::optimize::{OptimizeOptions, Optimizer, Setup, Unproven};
use crate::optimize::{is_wanted, read_ir};
use crate::rule::Family;
use crate::search::Depth;
use crate::solve::Drafter;
use crate::source::Source;
use crate::target::{Extension, Surroundings, Target, Type};
use crate::verify::header::{self, ProvenFunction};
use crate::verify::{Specification, specify_words};
use crate::{emit, progress};

pub struct Header {
    pub text: String,
    /// How many functions are in it, and how many were wanted.
    pub proven: usize,
    pub functions: usize,
}

/// A function's instructions on each target, or why it is left out.
pub type HeaderEntry = Result<Vec<u32>, Error>;

/// A device function for one target.
struct Written {
    text: String,
    instructions: u32,
    proof: ProvenFunction,
}

/// A header for one NVIDIA architecture, or for AMD chips. A function is in it if it is proven for all of them.
/// `start` is told the functions' names, and returns what is told of each function as it is finished.
pub fn write_header<Report: Fn(&str, &HeaderEntry) + Sync>(
    source: &Source,
    targets: &[Target],
    options: &OptimizeOptions,
    start: impl FnOnce(&[&str]) -> Report,
) -> Result<Header, Error> {
    if targets.len() > 1 && targets.iter().any(|&target| Family::of(target) == Family::Ptx) {
        return Err(Error::new("only a HIP header holds several chips; a CUDA header builds for many as it is"));
    }
    let (module, setups) =
        (read_ir(source, targets[0], options)?, targets.iter().map(|&it| Setup::for_inlining(it, options)));
    let setups: Vec<Setup> = setups.try_collect()?;
    let optimizers = setups.iter().map(Optimizer::new).collect_vec();
    let wanted = module.functions.iter().filter(|function| is_wanted(function, options)).collect_vec();
    let names = wanted.iter().map(|function| function.name.as_str()).collect_vec();
    let for_all_targets = |(function, identifier): &(&Function, String)| {
        let apart =
            |optimizer| contain(|| write(optimizer, &as_in_c(function), identifier)).map_err(Unproven::Unknown)?;
        let written = optimizers.iter().map(apart);
        let locate = |cause: Unproven| {
            LineError::new(function.line, setups[0].budget().with_advice(cause.to_string())).in_file(&source.name)
        };
        (function.name.clone(), written.collect::<Result<Vec<Written>, _>>().map_err(locate))
    };
    let report = start(&names);
    let functions = wanted.iter().copied().zip(emit::identifiers(&names)).collect_vec();
    let written = progress::map(&functions, for_all_targets, |(name, written)| {
        report(name, &written.as_ref().map(|all| all.iter().map(|it| it.instructions).collect()).map_err(Error::clone));
    });
    let written = written.into_iter().flat_map(|(_, written)| written).collect_vec();

    let section = |index: usize| written.iter().map(move |each| &each[index]);
    let texts = |(index, &target)| (target, section(index).map(|each| each.text.clone()).collect());
    let text = emit::header(&options.assumption_notes(), &targets.iter().enumerate().map(texts).collect_vec());
    let proven = (0..targets.len()).flat_map(section).map(|each| each.proof.function());
    if !header::read(&text, targets).is_ok_and(|functions| functions.iter().eq(proven)) {
        return Err(Error::new("the finished header is not what was proven, which is a bug in lanefold"));
    }
    Ok(Header { text, proven: written.len(), functions: wanted.len() })
}

/// Searches as deeply as the setup allows, and again more plainly while nothing can be proven.
fn write(optimizer: &Optimizer, function: &Function, name: &str) -> Result<Written, Unproven> {
    let (setup, target) = (optimizer.setup, optimizer.setup.target);
    let mut specification = specify_words(function, target).map_err(|error| Unproven::Unsupported(error.cause))?;
    assume_ranges(&mut specification, function);
    let signature = &specification.signature;
    let fields = signature.result.ty.fields();
    let mut types = signature.parameters.iter().map(|parameter| &parameter.ty).chain(fields);
    if fields.is_empty() || !types.all(|ty| matches!(element(ty), Type::Int(_) | Type::Float(_))) {
        return Err(Unproven::Unsupported("a header's functions take and return numbers, or vectors of them".into()));
    }
    let parameters = function.values[..function.parameters.len()].iter().map(|value| &value.name);
    let origin = format!("{}({})", function.name, parameters.format(", "));
    let attempt = |(specification, depth): (&Specification, Depth)| {
        let drafter =
            Drafter { optimizer, specification: specification.clone(), carried: &[], surroundings: Surroundings::ANY };
        let draft = drafter.drafts(depth)?.swap_remove(0);
        let unsafe_code = || Unproven::Unsupported("its code is not safe in registers that a compiler picks".into());
        let assembly = draft.assembly.ok_or_else(unsafe_code)?;
        let code = emit::device_function(name, signature, target, &assembly, draft.sees_lanes);
        let text = format!("// From {origin:?}.\n{code}");
        let read = header::read(&emit::header(&[], &[(target, vec![text.clone()])]), &[target]);
        let proof = read.and_then(|mut functions| functions.remove(0).prove(function, setup.budget()));
        Ok(Written { text, instructions: assembly.instructions, proof: proof.map_err(Unproven::Unknown)? })
    };
    // Code that makes use of a precondition can be much harder to prove than code that does not.
    let mut general = specification.clone();
    let general = general.drop_preconditions().then_some((&general, setup.depth));
    let fallbacks = [(&specification, Depth::Rules)].into_iter().chain(general).chain([(&specification, Depth::Plain)]);
    fallbacks.fold(attempt((&specification, setup.depth)), |written, next| written.or_else(|_: Unproven| attempt(next)))
}

/// Outside its range an argument is poison, so the search may count on the range. The proof does not.
fn assume_ranges(specification: &mut Specification, function: &Function) {
    let Specification { terms, signature, layout, assumptions, .. } = specification;
    let (scalars, exec) = (layout.bind_arguments(terms, signature).scalars, terms.exec());
    let (active, mut position) = (terms.lane_bit(exec), 0);
    for (parameter, attributes) in signature.parameters.iter().zip(&function.parameters) {
        for (_, high) in attributes.ranges.iter().filter(|(low, high)| low < high) {
            let limit = terms.big_constant(high.clone(), terms.width(scalars[position]));
            let below = terms.ult(scalars[position], limit);
            assumptions.push(terms.implies(active, below));
        }
        position += parameter.ty.scalars().len();
    }
}

/// The function without what C++ cannot say, such as that an argument is uniform.
fn as_in_c(function: &Function) -> Function {
    let mut function = function.clone();
    function.convention = None;
    for attributes in function.parameters.iter_mut().chain([&mut function.result]) {
        (attributes.inreg, attributes.extension) = (false, Extension::Unspecified);
    }
    function
}
