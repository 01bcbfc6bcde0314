//! Preconditions from the command line, which become calls of `llvm.assume`.

use std::sync::LazyLock;

use itertools::Itertools;
use num_bigint::BigUint;
use regex::Regex;

use super::OptimizeOptions;
use super::module::is_wanted;
use crate::emit::IrWriter;
use crate::error::Error;
use crate::llvm::{Function, Module, type_name};
use crate::prove::{Budget, satisfiable};
use crate::rule::{Operator, Sort, Vocabulary};
use crate::search::Circuit;
use crate::target::{Target, Type};
use crate::verify::specify_words;

const DECLARATION: &str = "declare void @llvm.assume(i1)";
const SIGNS: [(&str, &str); 6] = [("<", "ult"), ("<=", "ule"), (">", "ugt"), (">=", "uge"), ("==", "eq"), ("!=", "ne")];

static INFIX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(%?[\w.]+) *(<=?|>=?|[=!]=) *(%?[\w.]+)$").expect("a valid pattern"));
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\( *([us][lg][te]|eq|ne) +([%?]?[\w.]+) +([%?]?[\w.]+) *\)$").expect("a valid pattern")
});

/// The module with each assumption made at the start of every function that has its parameters.
pub fn assume(module: Module, options: &OptimizeOptions, target: Target) -> Result<Module, Error> {
    let conditions = options.assumptions.iter().flat_map(|text| text.split("&&")).map(str::trim).collect_vec();
    if conditions.is_empty() {
        return Ok(module);
    }
    let (mut text, mut done, mut is_used) = (String::new(), 0, vec![false; conditions.len()]);
    let (mut added, mut declarations) = (Vec::new(), std::collections::BTreeSet::from([DECLARATION.to_owned()]));
    for function in &module.functions {
        let body = &module.text[function.span.clone()];
        let prefix = (0..).map(|number| format!("%assumed{number}.")).find(|prefix| !body.contains(prefix));
        let mut writer = IrWriter::new(&prefix.unwrap_or_default(), target.lanes());
        for (condition, is_used) in conditions.iter().zip(&mut is_used).filter(|_| is_wanted(function, options)) {
            let invalid = |cause| Error::new(format!("--assume `{condition}`: {cause}"));
            if let Some(holds) = write(&mut writer, condition, function).map_err(invalid)? {
                writer.lines.push(format!("call void @llvm.assume(i1 {holds})"));
                *is_used = true;
            }
        }
        if !writer.lines.is_empty() && !can_hold(function, &writer.lines, target) {
            return Err(Error::new(format!("the assumptions can never hold in `{}`", function.name)));
        }
        let start = function.blocks[0].instructions[0].span.start;
        text += &module.text[std::mem::replace(&mut done, start)..start];
        text.extend(writer.lines.iter().flat_map(|line| [line, "\n  "]));
        added.push(writer.lines.len());
        declarations.extend(writer.declarations);
    }
    if let Some(unused) = is_used.iter().position(|&is_used| !is_used) {
        return Err(Error::new(format!(
            "--assume `{}`: no function has parameters of these names",
            conditions[unused]
        )));
    }
    text += &module.text[done..];
    module.declare(&mut text, &declarations);
    let mut assumed = Module::parse(&text).map_err(|error| Error::new(format!("--assume: {}", error.cause)))?;
    for (function, original, added) in itertools::izip!(&mut assumed.functions, &module.functions, added) {
        // Messages give the lines of the user's file.
        let lines = std::iter::repeat_n(original.line, added).chain(original.instructions().map(|each| each.line));
        let instructions = function.blocks.iter_mut().flat_map(|block| &mut block.instructions);
        instructions.zip(lines).for_each(|(instruction, line)| instruction.line = line);
        function.line = original.line;
    }
    Ok(assumed)
}

/// The name and type of the parameter that `word` stands for.
fn parameter<'f>(function: &'f Function, word: &str) -> Option<(&'f str, Option<&'f Type>)> {
    let mut parameters = function.values[..function.parameters.len()].iter();
    let found = parameters.find(|value| value.name[1..] == *word.trim_start_matches(['%', '?']))?;
    Some((&found.name, found.ty.as_ref()))
}

/// Writes the condition and returns its value, unless the function lacks a parameter that it names.
fn write(writer: &mut IrWriter, condition: &str, function: &Function) -> Result<Option<String>, String> {
    let infix = INFIX.captures(condition).map(|found| found.extract().1).and_then(|[left, sign, right]| {
        SIGNS.iter().find(|(known, _)| *known == sign).map(|&(_, predicate)| [predicate, left, right])
    });
    match infix.or_else(|| PREFIX.captures(condition).map(|found| found.extract().1)) {
        Some([predicate, left, right]) => compare(writer, predicate, [left, right], function),
        None if condition.starts_with('(') && !condition.contains(';') => expression(writer, condition, function),
        None => Err("expected a comparison such as `a < p`, or an expression such as `(eq (and a 1) 0)`".into()),
    }
}

/// A comparison of parameters and numbers, of any width.
fn compare(
    writer: &mut IrWriter,
    predicate: &str,
    sides: [&str; 2],
    function: &Function,
) -> Result<Option<String>, String> {
    let is_number = |word: &str| word.starts_with(|first: char| first.is_ascii_digit());
    let named = sides.iter().filter(|side| !is_number(side)).map(|side| parameter(function, side));
    let Some(named) = named.collect::<Option<Vec<_>>>() else { return Ok(None) };
    let Ok(Some(&Type::Int(bits))) = named.iter().map(|&(_, ty)| ty).all_equal_value() else {
        return Err(format!(
            "in `{}`, it must name integer parameters of one width; --function picks another",
            function.name
        ));
    };
    let operand = |side: &str| match parameter(function, side).filter(|_| !is_number(side)) {
        Some((name, _)) => Ok(name.to_owned()),
        None => {
            let (digits, radix) = side.strip_prefix("0x").map_or((side, 10), |digits| (digits, 16));
            let number = BigUint::parse_bytes(digits.as_bytes(), radix).filter(|number| number.bits() <= bits.into());
            number.map(|number| number.to_string()).ok_or(format!("`{side}` is no number of {bits} bits"))
        }
    };
    Ok(Some(writer.value(format!("icmp {predicate} i{bits} {}, {}", operand(sides[0])?, operand(sides[1])?))))
}

/// A Boolean in the language of rule files.
fn expression(writer: &mut IrWriter, text: &str, function: &Function) -> Result<Option<String>, String> {
    let mut variables = Vec::new();
    let expr = Vocabulary::prelude().parse(text, &mut variables).map_err(|error| error.cause)?;
    if expr.sort() != Sort::Bool {
        return Err("this is a word, not a condition".into());
    }
    let mut names = Vec::new();
    for variable in &variables {
        match parameter(function, &variable.name) {
            None => return Ok(None),
            Some((name, Some(&Type::Int(bits)))) if bits == variable.sort.width() => names.push(name.to_owned()),
            Some((name, _)) => return Err(format!("{name} of `{}` is no {}", function.name, variable.sort.ir_type())),
        }
    }
    let mut circuit = Circuit::default();
    let mut input =
        |circuit: &mut Circuit, index: usize| circuit.add(Operator::Var(index as u16, variables[index].sort), &[]);
    let root = circuit.add_expr(&expr, &mut input);
    Ok(writer.write(&circuit, &names, &[root]).pop())
}

/// False if no arguments get through `lines`.
fn can_hold(function: &Function, lines: &[String], target: Target) -> bool {
    let parameters = function.values[..function.parameters.len()].iter().filter_map(|value| match &value.ty {
        Some(ty @ Type::Int(_)) => Some(format!("{} {}", type_name(ty), value.name)),
        _ => None,
    });
    let text = format!("define void @f({}) {{\n{}\nret void\n}}", parameters.format(", "), lines.join("\n"));
    let specification = Module::parse(&text).and_then(|module| specify_words(&module.functions[0], target));
    !specification
        .is_ok_and(|mut each| satisfiable(&mut each.terms, &each.assumptions, Budget::default()) == Some(false))
}
