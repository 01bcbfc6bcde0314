//! Optimizes each function of a module, and keeps what callers may want to know.

use itertools::Itertools;

use super::{OptimizeOptions, Optimizer, Optimum, Setup, Unproven, ranking};
use crate::codegen::{self, Code};
use crate::emit::{Alternative, Minimality, Statistics, explanation};
use crate::error::{Error, LineError, contain};
use crate::program::{Language, Program};
use crate::prove::{Proven, Verdict};
use crate::rule::Family;
use crate::source::Source;
use crate::target::{Target, ptx};
use crate::verify::{Outcome, Specification, specify};
use crate::{llvm, progress};

/// What became of a module's functions.
#[derive(Clone, Debug)]
pub struct Optimized {
    pub(crate) target: Target,
    functions: Vec<OptimizedFunction>,
    /// What was assumed, as lines for comments.
    notes: Vec<String>,
}

/// One function's proven code, or the reason that it has none.
#[derive(Clone, Debug)]
pub struct OptimizedFunction {
    name: String,
    pub(crate) result: Result<Box<Success>, (Outcome, String)>,
}

#[derive(Clone, Debug)]
pub struct Success {
    pub best: Alternative,
    pub front: Vec<Alternative>,
    pub minimality: Minimality,
    pub statistics: Statistics,
    pub explanation: Option<String>,
    /// As Graphviz, and in extraction-gym's format.
    pub egraph: Option<(String, serde_json::Value)>,
}

/// Finds and proves code for each function of `source`, which is LLVM IR, in parallel.
///
/// ```
/// use lanefold::{OptimizeOptions, Source, Target, optimize};
///
/// let source = Source::new("distance.ll", "
///     define i32 @distance(i32 %a, i32 %b) {
///       %above = icmp ugt i32 %a, %b
///       %down = sub i32 %a, %b
///       %up = sub i32 %b, %a
///       %distance = select i1 %above, i32 %down, i32 %up
///       ret i32 %distance
///     }");
/// let optimized = optimize(&source, Target::new("gfx1100", None)?, &OptimizeOptions::default())?;
/// assert_eq!(optimized.functions()[0].instructions(), Some(1));
/// assert!(optimized.assembly().contains("v_sad_u32"));
/// # Ok::<(), lanefold::Error>(())
/// ```
///
/// # Errors
///
/// If the source or a file that the options name cannot be read, a tool that they name fails, or
/// a function cannot be brought under the register cap.
pub fn optimize(source: &Source, target: Target, options: &OptimizeOptions) -> Result<Optimized, Error> {
    optimize_and_report(source, target, options, |_| |_: &OptimizedFunction| {})
}

/// The same. `start` is told the functions' names, and returns what is told each result as it comes.
pub fn optimize_and_report<Report: Fn(&OptimizedFunction) + Sync>(
    source: &Source,
    target: Target,
    options: &OptimizeOptions,
    start: impl FnOnce(&[&str]) -> Report,
) -> Result<Optimized, Error> {
    let module = read_ir(source, target, options)?;
    let functions: Vec<&llvm::Function> = module.functions.iter().filter(|each| is_wanted(each, options)).collect();
    if functions.is_empty() {
        return Err(LineError::new(0, "no function is defined").in_file(&source.name));
    }
    let setup = Setup::new(target, options)?;
    let optimizer = Optimizer::new(&setup);
    let symbols = ptx::symbols(module.functions.iter().map(|function| function.name.as_str()));
    let with_symbol = |mut specification: Specification| {
        if Family::of(target) == Family::Ptx {
            specification.signature.name = symbols[specification.signature.name.as_str()].clone();
        }
        specification
    };
    let one = |function: &&llvm::Function| {
        let locate = |cause: String| LineError::new(function.line, cause).in_file(&source.name);
        let result = match specify(&module, function, target)
            .map(with_symbol)
            .map(|specification| (optimizer.optimize(&specification), specification))
        {
            Ok((Ok(optimum), specification)) => {
                Ok(Box::new(Success::new(&optimizer, &specification, optimum, options)))
            }
            Ok((Err(Unproven::Unsupported(cause)), _)) => Err((Outcome::Skipped, locate(cause).to_string())),
            Ok((Err(Unproven::Unknown(cause)), _)) => Err((Outcome::Unknown, setup.budget().with_advice(cause))),
            Ok((Err(fatal), _)) => return Err(locate(format!("`{}`: {fatal}", function.name))),
            Err(reason) => Err((Outcome::Skipped, reason.in_file(&source.name).to_string())),
        };
        Ok(OptimizedFunction { name: function.name.clone(), result })
    };
    let report = start(&functions.iter().map(|function| function.name.as_str()).collect_vec());
    let functions = progress::map(
        &functions,
        |function| apart(function, || one(function)),
        |result| result.iter().for_each(&report),
    );
    let functions = functions.into_iter().collect::<Result<_, _>>()?;
    Ok(Optimized { target, functions, notes: options.assumption_notes() })
}

/// What `work` makes of a function, which is unknown if it panics.
fn apart(
    function: &llvm::Function,
    work: impl FnOnce() -> Result<OptimizedFunction, Error>,
) -> Result<OptimizedFunction, Error> {
    contain(work).unwrap_or_else(|cause| {
        Ok(OptimizedFunction { name: function.name.clone(), result: Err((Outcome::Unknown, cause)) })
    })
}

/// The module, with the assumptions of `options` made.
pub fn read_ir(source: &Source, target: Target, options: &OptimizeOptions) -> Result<llvm::Module, Error> {
    let refuse = |cause: String| Err(LineError::new(0, cause).in_file(&source.name));
    let Program::Ir(module) = Program::read(source, target)? else {
        return refuse("this is assembly; give the LLVM IR that it was compiled from".into());
    };
    match &options.function {
        Some(name) if !module.functions.iter().any(|function| is_wanted(function, options)) => {
            refuse(format!("no function is called `{name}`"))
        }
        _ => super::assume::assume(module, options, target),
    }
}

/// IR likewise, or PTX.
pub fn read_module(source: &Source, target: Target, options: &OptimizeOptions) -> Result<Program, Error> {
    if Language::of(source, target)? != Language::Ptx {
        return read_ir(source, target, options).map(Program::Ir);
    }
    let program = Program::read(source, target)?;
    match options.function.as_deref() {
        name @ Some(missing) if program.routines().iter().all(|routine| routine.name() != name) => {
            Err(LineError::new(0, format!("no function is called `{missing}`")).in_file(&source.name))
        }
        _ => Ok(program),
    }
}

pub fn is_wanted(function: &llvm::Function, options: &OptimizeOptions) -> bool {
    options.function.as_ref().is_none_or(|name| *name == function.name)
}

impl Success {
    fn new(
        optimizer: &Optimizer,
        specification: &Specification,
        optimum: Optimum,
        options: &OptimizeOptions,
    ) -> Success {
        let Optimum { proof, text, candidate, measured, search, .. } = optimum;
        let target = specification.target;
        let alternative =
            |code: &Code, text: String, proof: Proven<String>| Alternative::new(target, code, text, proof);
        let proven = |code: Code| {
            let text = code.text(&specification.signature);
            match optimizer.prove(specification, &text) {
                Verdict::Proven(proof) => Some(alternative(&code, text, proof)),
                Verdict::Refuted(_) | Verdict::Unknown(_) => None,
            }
        };
        let front = if options.front { ranking::pareto_front(optimizer, specification, &search) } else { Vec::new() };
        let mut best = alternative(&candidate.code, text, proof);
        best.sass = measured;
        Success {
            minimality: Minimality::of(&candidate, &search),
            statistics: Statistics::new(&search),
            explanation: options.explain.then(|| explanation(&search.explain(&candidate.solution))),
            egraph: options.egraph.then(|| (search.graphviz(), optimizer.engine.extraction_gym(&search))),
            front: front.into_iter().filter_map(proven).collect(),
            best,
        }
    }
}

impl Optimized {
    /// In the order of the source.
    pub fn functions(&self) -> &[OptimizedFunction] {
        &self.functions
    }

    /// A module of the functions that were proven, for `llvm-mc` or `ptxas`.
    pub fn assembly(&self) -> String {
        let texts: Vec<String> =
            self.functions.iter().filter_map(|function| Some(function.code()?.to_owned())).collect();
        let comment = if Family::of(self.target) == Family::Gcn { "; " } else { "// " };
        let notes: String = self.notes.iter().flat_map(|note| [comment, note, "\n"]).collect();
        notes + &codegen::module_text(self.target, &texts)
    }
}

impl OptimizedFunction {
    /// The name in the source.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Proven, unknown or skipped.
    pub fn outcome(&self) -> Outcome {
        self.result.as_ref().map_or_else(|&(outcome, _)| outcome, |_| Outcome::Proven)
    }

    /// Why there is no code.
    pub fn reason(&self) -> Option<&str> {
        self.result.as_ref().err().map(|(_, reason)| reason.as_str())
    }

    /// The proven function, as it stands in the module.
    pub fn code(&self) -> Option<&str> {
        Some(self.result.as_ref().ok()?.best.code())
    }

    /// ALU instructions on AMD. On NVIDIA, SASS instructions: counted if ptxas was given, else estimated.
    pub fn instructions(&self) -> Option<u32> {
        self.result.as_ref().ok().map(|success| success.best.sass.unwrap_or(success.best.instructions))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_on_one_function_leaves_the_others() {
        let module = llvm::Module::parse("define void @f() {\n ret void\n}\ndefine void @g() {\n ret void\n}").unwrap();
        let work = |function: &llvm::Function| {
            assert!(function.name == "g", "planted");
            Ok(OptimizedFunction { name: function.name.clone(), result: Err((Outcome::Skipped, "reached".into())) })
        };
        let results = progress::map(&module.functions, |function| apart(function, || work(function)), |_| {});
        let reasons: Vec<_> = results.iter().map(|result| result.as_ref().unwrap().reason().unwrap()).collect();
        assert_eq!(reasons, ["this met a bug in lanefold: planted", "reached"]);
    }
}
