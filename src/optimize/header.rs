//! Optimizes each function of a module for a header of device functions.

use itertools::Itertools;

use super::inlined::Inlined;
use super::module::{is_wanted, read_ir};
use super::{OptimizeOptions, Optimizer, Setup, Unproven};
use crate::error::{Error, LineError};
use crate::llvm::{Function, element};
use crate::prove::Budget;
use crate::rule::Family;
use crate::search::Depth;
use crate::source::Source;
use crate::target::{Extension, Target, Type};
use crate::verify::header::{self, ProvenFunction};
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
    let (module, setups) = (read_ir(source, targets[0], options)?, targets.iter().map(|&it| Setup::new(it, options)));
    let setups: Vec<Setup> = setups.try_collect()?;
    let optimizers = setups.iter().map(Optimizer::new).collect_vec();
    let wanted = module.functions.iter().filter(|function| is_wanted(function, options)).collect_vec();
    let names = wanted.iter().map(|function| function.name.as_str()).collect_vec();
    let for_all_targets = |(function, identifier): &(&Function, String)| {
        let written = optimizers.iter().map(|optimizer| write(optimizer, &as_in_c(function), identifier));
        let locate = |cause: Unproven| LineError::new(function.line, cause.to_string()).in_file(&source.name);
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
    let (inlined, target) = (Inlined::new(optimizer, function, &[])?, optimizer.setup.target);
    let signature = &inlined.specification.signature;
    let fields = signature.result.ty.fields();
    let mut types = signature.parameters.iter().map(|parameter| &parameter.ty).chain(fields);
    if fields.is_empty() || !types.all(|ty| matches!(element(ty), Type::Int(_) | Type::Float(_))) {
        return Err(Unproven::Unsupported("a header's functions take and return numbers, or vectors of them".into()));
    }
    let parameters = function.values[..function.parameters.len()].iter().map(|value| &value.name);
    let origin = format!("{}({})", function.name, parameters.format(", "));
    let attempt = |depth| {
        let unsafe_code = || Unproven::Unsupported("its code is not safe in registers that a compiler picks".into());
        let assembly = inlined.draft(depth)?.assembly.ok_or_else(unsafe_code)?;
        let code = emit::device_function(name, signature, target, &assembly, inlined.sees_other_lanes());
        let text = format!("// From {origin:?}.\n{code}");
        let read = header::read(&emit::header(&[], &[(target, vec![text.clone()])]), &[target]);
        let proof = read.and_then(|mut functions| functions.remove(0).prove(function, Budget::default()));
        Ok(Written { text, instructions: assembly.instructions, proof: proof.map_err(Unproven::Unknown)? })
    };
    attempt(optimizer.setup.depth).or_else(|_: Unproven| attempt(Depth::Rules)).or_else(|_| attempt(Depth::Plain))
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
