//! Claims that one function in IR refines another.
//!
//! Proofs trust this. Wherever the source's behaviour is defined, the candidate's must be, and each of its results must
//! equal the source's unless that is poison. The source's callers must be able to call it as they call the source.

use crate::error::LineError;
use crate::llvm::{Function, Interpreter, Intrinsic, Module, Operation, Scalar, Side};
use crate::prove::{Budget, Check, Claim, Verdict, prove};
use crate::target::{Obstacle, Parameter, Target};
use crate::term::{Spread, Term, Terms};

/// Attributes of a function that make some of its behaviour undefined.
const PROMISES: [&str; 5] =
    ["noreturn", "speculatable", "no-nans-fp-math", "no-infs-fp-math", "no-signed-zeros-fp-math"];

/// Parses a printed module again, and proves that its first function refines `source`, whether or
/// not a flag makes the compiler flush denormals.
pub fn prove_refinement(source: &Function, module_text: String, target: Target, budget: Budget) -> Verdict<String> {
    let mut terms = Terms::new(target.lanes());
    let mut claim = || {
        let module = Module::parse(&module_text).map_err(Obstacle::Invalid)?;
        let missing = || Obstacle::Invalid(LineError::new(0, "no function is defined"));
        let behaviour = Behaviour::of(&mut terms, source, target, true).map_err(Obstacle::Unmodelled)?;
        behaviour.claim(&mut terms, &module, module.functions.first().ok_or_else(missing)?)
    };
    match claim() {
        Ok(claim) => prove(&mut terms, &claim, module_text, budget),
        Err(obstacle) => Verdict::Unknown(obstacle.to_string()),
    }
}

/// Refuses a candidate that the source's callers cannot call as they call the source.
pub fn check_callers(source: &Function, candidate: &Function) -> Result<(), Obstacle> {
    let invalid = |cause: String| Err(Obstacle::Invalid(LineError::new(candidate.line, cause)));
    let [wanted, found] = [source, candidate].map(|function| match function.convention.as_deref() {
        None | Some("ptx_device") => "ccc",
        Some(name) => name,
    });
    if wanted != found {
        return invalid(format!("the calling convention is `{found}`, but the source's is `{wanted}`"));
    }
    if source.variadic != candidate.variadic {
        return invalid("only one of the two takes variable arguments".into());
    }
    let has = |wanted: fn(&Operation) -> bool| candidate.instructions().any(|each| wanted(&each.operation));
    let sees_lanes = has(|operation| match operation {
        Operation::Assembly(assembly) => assembly.is_convergent,
        other => matches!(other, Operation::Intrinsic(Intrinsic::Wave(_))),
    });
    if sees_lanes && source.property("convergent").is_some() && candidate.property("convergent").is_none() {
        return invalid("it looks across lanes, so it must be `convergent` as the source is".into());
    }
    // The caller sets the mode. An attribute only says what that is.
    let reads_floats = has(|operation| {
        matches!(
            operation,
            Operation::FloatCompare(_) | Operation::Assembly(_) | Operation::Intrinsic(Intrinsic::FloatClass)
        )
    });
    let differs = |width| ![source.denormal_mode(width), "dynamic"].contains(&candidate.denormal_mode(width));
    if reads_floats && (differs(32) || differs(64)) {
        return invalid("its `denormal-fp-math` attributes differ from the source's".into());
    }
    Ok(())
}

/// A source function, run on arguments that may be anything, poison included.
pub struct Behaviour<'a> {
    target: Target,
    function: &'a Function,
    arguments: Vec<Scalar>,
    results: Vec<Scalar>,
    well_defined: Term,
    in_any_float_mode: bool,
}

impl<'a> Behaviour<'a> {
    pub fn of(
        terms: &mut Terms,
        function: &'a Function,
        target: Target,
        in_any_float_mode: bool,
    ) -> Result<Self, LineError> {
        let (parameters, _) = function.interface()?;
        let named = parameters.iter().zip(&function.values);
        let arguments: Vec<Scalar> =
            named.flat_map(|(parameter, value)| argument(terms, &value.name, parameter)).collect();
        let mut interpreter =
            Interpreter::new(terms, function, Side::Source).on(target).in_any_float_mode(in_any_float_mode);
        let results = interpreter.call(&arguments)?;
        Ok(Behaviour {
            target,
            function,
            arguments,
            results,
            well_defined: interpreter.well_defined(),
            in_any_float_mode,
        })
    }

    /// That `candidate` is defined, free of poison and equal wherever the source is defined and free of poison.
    pub fn claim(&self, terms: &mut Terms, module: &Module, candidate: &Function) -> Result<Claim, Obstacle> {
        self.check_interface(candidate)?;
        let mut interpreter = Interpreter::new(terms, candidate, Side::Candidate)
            .on(self.target)
            .in_any_float_mode(self.in_any_float_mode)
            .with_free_arguments(&self.arguments);
        let results = interpreter.call(&self.arguments).map_err(Obstacle::Unmodelled)?;
        let (well_defined, trace) = (interpreter.well_defined(), interpreter.trace(&module.text));

        let (exec, no) = (terms.exec(), terms.boolean(false));
        let (active, undefined) = (terms.lane_bit(exec), terms.not(well_defined));
        let mut checks =
            vec![Check { name: "undefined behaviour".into(), when: active, source: no, candidate: undefined }];
        for (index, (wanted, found)) in self.results.iter().zip(&results).enumerate() {
            let name = scalar_name("result", index, results.len());
            let defined = terms.not(wanted.poison);
            let when = terms.and(active, defined);
            checks.push(Check { name: format!("poison({name})"), when, source: no, candidate: found.poison });
            checks.push(Check { name, when, source: wanted.bits, candidate: found.bits });
        }
        Ok(Claim { assumptions: vec![terms.nonzero(exec), self.well_defined], checks, trace })
    }

    fn check_interface(&self, candidate: &Function) -> Result<(), Obstacle> {
        let at_header = |cause: &str| LineError::new(candidate.line, cause);
        if Ok(candidate.interface().map_err(Obstacle::Unmodelled)?) != self.function.interface() {
            let cause = "the parameters or the result differ from the source's in type, `inreg` or extension";
            return Err(Obstacle::Invalid(at_header(cause)));
        }
        let added_promise = |promise: &str| {
            Err(Obstacle::Unmodelled(at_header(&format!("the added attribute `{promise}` is not modelled"))))
        };
        let makes =
            |function: &Function, promise: &str| function.property(promise).is_some_and(|value| value != "false");
        if let Some(added) = PROMISES.iter().find(|promise| makes(candidate, promise) && !makes(self.function, promise))
        {
            return added_promise(added);
        }
        let pairs = self.function.parameters.iter().zip(&candidate.parameters);
        for (before, after) in pairs.chain([(&self.function.result, &candidate.result)]) {
            if let Some(added) = after.unmodelled.iter().find(|promise| !before.unmodelled.contains(promise)) {
                return added_promise(added);
            }
        }
        Ok(())
    }
}

fn argument(terms: &mut Terms, name: &str, parameter: &Parameter) -> Vec<Scalar> {
    let spread = if parameter.uniform { Spread::Uniform } else { Spread::PerLane };
    let types = parameter.ty.scalars();
    let scalar = |index: usize| {
        let name = scalar_name(name, index, types.len());
        Scalar {
            bits: terms.input(&name, types[index].bits(), spread),
            poison: terms.input(&format!("poison({name})"), 1, spread),
        }
    };
    (0..types.len()).map(scalar).collect()
}

fn scalar_name(value: &str, index: usize, count: usize) -> String {
    if count == 1 { value.to_owned() } else { format!("{value}#{index}") }
}

#[cfg(test)]
mod tests {
    use crate::{Source, Target, VerifyOptions, verify};

    /// Each case is a comment that starts with its verdict, a source and a candidate. `rest` follows each.
    fn check_cases(cases: &str, chip: &str, rest: &str) {
        let target = Target::new(chip, None).unwrap();
        for case in cases.split("\n;").skip(1) {
            let (source, candidate) = case.split_at(case.rfind("define").unwrap());
            let [source, candidate] = [source, candidate].map(|text| Source::new("case.ll", &format!("{text}{rest}")));
            let report = verify(&source, &candidate, target, &VerifyOptions::default()).unwrap();
            assert!(case.starts_with(&format!("; {}:", report.findings()[0].outcome())), "{case}{report}");
        }
    }

    #[test]
    fn each_case_gets_its_verdict() {
        check_cases(include_str!("../../verify/cases/ir/refinements.ll"), "gfx1100", "");
    }

    #[test]
    fn a_candidates_inline_assembly_must_be_safe_at_its_edges() {
        let caller = "\ndefine void @caller(ptr %unknown) {\ncall void %unknown()\ncall i32 @f(i32 0)\nret void\n}";
        check_cases(include_str!("../../verify/cases/ir/inline_edges.ll"), "gfx942", caller);
    }

    #[test]
    fn inline_assembly_is_held_to_its_constraints() {
        check_cases(include_str!("../../verify/cases/ir/inline_gfx900.ll"), "gfx900", "");
        check_cases(include_str!("../../verify/cases/ir/inline_sm_90.ll"), "sm_90", "");
    }
}
