//! Claims that one function in IR refines another.

use crate::error::LineError;
use crate::llvm::{Function, Interpreter, Module, Scalar, Side};
use crate::prove::{Check, Claim};
use crate::target::{Obstacle, Parameter};
use crate::term::{Spread, Term, Terms};

/// A source function, run on arguments that may be anything, poison included.
pub struct Behaviour<'a> {
    function: &'a Function,
    arguments: Vec<Scalar>,
    results: Vec<Scalar>,
    well_defined: Term,
}

impl<'a> Behaviour<'a> {
    pub fn of(terms: &mut Terms, function: &'a Function) -> Result<Self, LineError> {
        let (parameters, _) = function.interface()?;
        let named = parameters.iter().zip(&function.values);
        let arguments: Vec<Scalar> =
            named.flat_map(|(parameter, value)| argument(terms, &value.name, parameter)).collect();
        let mut interpreter = Interpreter::new(terms, function, Side::Source);
        let results = interpreter.call(&arguments)?;
        Ok(Behaviour { function, arguments, results, well_defined: interpreter.well_defined() })
    }

    /// That `candidate` is defined, free of poison and equal wherever the source is defined and free of poison.
    pub fn claim(&self, terms: &mut Terms, module: &Module, candidate: &Function) -> Result<Claim, Obstacle> {
        self.check_interface(candidate)?;
        let mut interpreter = Interpreter::new(terms, candidate, Side::Candidate);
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
        let pairs = self.function.parameters.iter().zip(&candidate.parameters);
        for (before, after) in pairs.chain([(&self.function.result, &candidate.result)]) {
            if let Some(added) = after.unmodelled.iter().find(|promise| !before.unmodelled.contains(promise)) {
                return Err(Obstacle::Unmodelled(at_header(&format!("the added attribute `{added}` is not modelled"))));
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

    #[test]
    fn each_case_gets_its_verdict() {
        let target = Target::new("gfx1100", None).unwrap();
        for case in include_str!("../../verify/cases/ir/refinements.ll").split("\n;").skip(1) {
            let (source, candidate) = case.split_at(case.rfind("define").unwrap());
            let [source, candidate] = [source, candidate].map(|text| Source::new("case.ll", text));
            let report = verify(&source, &candidate, target, &VerifyOptions::default()).unwrap();
            assert!(case.starts_with(&format!("; {}:", report.findings()[0].outcome())), "{case}{report}");
        }
    }
}
