//! Optimizes each function of a module for a header of device functions.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::inlined::Inlined;
use super::module::{is_wanted, read_ir};
use super::{OptimizeOptions, Optimizer, Setup, Unproven};
use crate::emit::{self, Assembly};
use crate::error::{Error, LineError, contain};
use crate::llvm::{Function, element};
use crate::source::Source;
use crate::target::{Extension, Signature, Target, Type};

pub struct Header {
    pub text: String,
    /// Each function's name and its instructions, or why it was left out.
    pub functions: Vec<(String, Result<u32, Error>)>,
}

pub fn write_header(source: &Source, target: Target, options: &OptimizeOptions) -> Result<Header, Error> {
    let (module, setup) = (read_ir(source, target, options)?, Setup::for_inlining(target, options)?);
    let optimizer = Optimizer::new(&setup);
    let wanted: Vec<&Function> = module.functions.iter().filter(|function| is_wanted(function, options)).collect();
    let contained = |function: &&Function| {
        let block = contain(|| block(&optimizer, function)).unwrap_or_else(|cause| Err(Unproven::Unknown(cause)));
        block.map_err(|cause| Unproven::Unknown(setup.budget().with_advice(cause.to_string())))
    };
    let blocks: Vec<_> = wanted.par_iter().with_max_len(1).map(contained).collect();
    // A name that C++ can spell as it is stays with its own function.
    let mut taken: FxHashSet<String> = wanted.iter().map(|function| function.name.clone()).collect();
    let (mut texts, mut functions) = (Vec::new(), Vec::new());
    for (function, block) in wanted.into_iter().zip(blocks) {
        if let Ok((signature, assembly)) = &block {
            let mut name = emit::identifier(&function.name);
            while name != function.name && !taken.insert(name.clone()) {
                name.push('_');
            }
            let parameters = function.values[..function.parameters.len()].iter().map(|value| &value.name);
            let origin = format!("{}({})", function.name, itertools::join(parameters, ", "));
            texts.push(format!("// From {origin:?}.\n{}", emit::device_function(&name, signature, assembly)));
        }
        let locate = |cause: Unproven| LineError::new(function.line, cause.to_string()).in_file(&source.name);
        functions.push((function.name.clone(), block.map(|(_, assembly)| assembly.instructions).map_err(locate)));
    }
    Ok(Header { text: emit::header(target, &options.assumption_notes(), &texts), functions })
}

fn block(optimizer: &Optimizer, function: &Function) -> Result<(Signature, Assembly), Unproven> {
    let function = as_in_c(function);
    let inlined = Inlined::new(optimizer, &function)?;
    let signature = inlined.drafter.specification.signature.clone();
    let fields = signature.result.ty.fields();
    let mut types = signature.parameters.iter().map(|parameter| &parameter.ty).chain(fields);
    if fields.is_empty() || !types.all(|ty| matches!(element(ty), Type::Int(_) | Type::Float(_))) {
        return Err(Unproven::Unsupported("a header's functions take and return numbers, or vectors of them".into()));
    }
    // Code that makes use of a precondition can be much harder to prove than code that does not.
    let mut general = Inlined::new(optimizer, &function)?;
    let (has_preconditions, depth) = (general.drafter.specification.drop_preconditions(), optimizer.setup.depth);
    let (draft, _) = inlined.prove(depth).or_else(|cause| if has_preconditions { general.prove(depth) } else { Err(cause) })?;
    Ok((signature, draft.assembly.expect("the assembly was proven")))
}

/// The function without what C++ cannot say, such as that an argument is uniform.
fn as_in_c(function: &Function) -> Function {
    let mut function = function.clone();
    function.convention = None;
    for attributes in function.parameters.iter_mut().chain([&mut function.result]) {
        (attributes.inreg, attributes.extension) = (false, Extension::Unspecified);
    }
    if let Some([only]) = function.result_type.as_ref().map(Type::fields) {
        function.result_type = Some(only.clone());
    }
    function
}
