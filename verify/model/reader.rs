//! The meaning of IR, held to LLVM's own tools: values to `lli`, and poison to what `opt` makes of it.

use std::fmt::Write;

use fastrand::Rng;
use itertools::Itertools;
use num_bigint::BigUint;

use super::generator::{Generated, Profile, module};
use crate::llvm::{Function, Interpreter, Module, Scalar, Side};
use crate::term::Terms;
use crate::toolchain::Tool;
use crate::{Outcome, Source, Target, VerifyOptions, verify};

/// What `lli-22` gets for each call of one of `functions`. Poison comes out as any number.
pub fn run_with_lli(functions: &[Generated], calls: &[(&Generated, Vec<BigUint>)]) -> Vec<BigUint> {
    const SHOW: &str = r#"
        @format = constant [16 x i8] c"%016lx%016lx\0A\00\00\00"
        declare i32 @printf(ptr, ...)
        define void @show(i128 %value) {
          %shifted = lshr i128 %value, 64
          %high = trunc i128 %shifted to i64
          %low = trunc i128 %value to i64
          call i32 (ptr, ...) @printf(ptr @format, i64 %high, i64 %low)
          ret void
        }
        define i32 @main() {
    "#;
    let mut program = module(functions) + SHOW;
    for (index, (Generated { name, parameters, result, .. }, values)) in calls.iter().enumerate() {
        let arguments = parameters.iter().zip(values).map(|(width, value)| format!("i{width} {value}")).join(", ");
        let widen = if *result == 128 { "bitcast" } else { "zext" };
        writeln!(program, "%r{index} = call i{result} @{name}({arguments})").unwrap();
        writeln!(program, "%w{index} = {widen} i{result} %r{index} to i128\ncall void @show(i128 %w{index})").unwrap();
    }
    let printed = Tool::new("lli-22").run(["-O0"], &(program + "ret i32 0\n}")).unwrap();
    printed.lines().map(|line| BigUint::parse_bytes(line.as_bytes(), 16).unwrap()).collect()
}

/// The function's result for constant arguments, unless it is poison or made from frozen poison.
pub fn evaluate(function: &Function, arguments: &[BigUint]) -> Option<BigUint> {
    let mut terms = Terms::new(32);
    let scalar = |(argument, parameter): (&BigUint, crate::target::Parameter)| {
        let bits = terms.big_constant(argument.clone(), parameter.ty.bits());
        Scalar::defined(&mut terms, bits)
    };
    let arguments: Vec<Scalar> = arguments.iter().zip(function.interface().unwrap().0).map(scalar).collect();
    let result = Interpreter::new(&mut terms, function, Side::Source).call(&arguments).unwrap()[0];
    terms.as_constant(result.bits).filter(|_| terms.is_zero(result.poison)).cloned()
}

#[test]
fn values_agree_with_lli() {
    let profile = Profile { everything: true, ..Profile::default() };
    let functions: Vec<Generated> = (0..600).map(|seed| Generated::new(seed, profile)).collect();
    let mut rng = Rng::with_seed(0);
    let repeated = functions.iter().flat_map(|function| [function; 8]);
    let calls: Vec<_> = repeated.map(|function| (function, function.arguments(&mut rng))).collect();
    let mut compared = 0;
    for ((function, arguments), expected) in calls.iter().zip_eq(run_with_lli(&functions, &calls)) {
        if let Some(found) = evaluate(&Module::parse(&function.text).unwrap().functions[0], arguments) {
            assert_eq!(found, expected, "on {arguments:?}:\n{}", function.text);
            compared += 1;
        }
    }
    assert!(compared > calls.len() * 2 / 3, "only {compared} results are free of poison");
}

/// InstCombine adds and exploits flags, so too little poison on one side, or too much, would show.
#[test]
fn what_opt_makes_of_a_function_refines_it() {
    let profile = Profile { uniform: true, ballots: Some(32), everything: false };
    let functions: Vec<Generated> = (0..150).map(|seed| Generated::new(seed, profile)).collect();
    let before = Source::new("before.ll", &module(&functions));
    let arguments = ["-S", "-mtriple=amdgcn", "-passes=instcombine<no-verify-fixpoint>"];
    let after = Source::new("after.ll", &Tool::new("opt-22").run(arguments, &before.text).unwrap());
    let report = verify(&before, &after, Target::new("gfx1100", None).unwrap(), &VerifyOptions::default()).unwrap();
    for (finding, function) in report.findings().iter().zip_eq(&functions) {
        assert!(matches!(finding.outcome(), Outcome::Proven | Outcome::Unknown), "{finding}\n{}", function.text);
    }
    let proven = report.findings().iter().filter(|finding| finding.outcome() == Outcome::Proven).count();
    assert!(proven >= functions.len() * 95 / 100, "{report}");
}
