//! An `__asm__` statement, as the call that clang makes of it.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::expression::{Scope, Value};
use super::{Lines, Read, parts, pattern};
use crate::emit::KEEP_CARRY;

static TEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^"((?:[ -~&&[^"\\$%?]]|%%|%[0-9])*)\\n\\t"$"#));
static PERCENT: LazyLock<Regex> = LazyLock::new(|| pattern("%%?"));
static OPERAND: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^"([=&{}\w]+)"\((.*)\)$"#));
static CLOBBER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^"(\w+)"$"#));

/// Reads the statement from its second line on, and sets its outputs.
pub fn read(lines: &mut Lines, is_volatile: bool, scope: &mut Scope) -> Read<()> {
    let mut text = Vec::new();
    while lines.starts_with("\"") {
        let [line] = parts(&TEXT, lines.next()?)?;
        text.push(PERCENT.replace_all(line, |found: &Captures| if &found[0] == "%" { "$" } else { "%" }));
    }
    check_carry(&text.iter().map(|line| &**line).collect_vec())?;
    let (outputs, inputs): (Vec<[&str; 2]>, Vec<[&str; 2]>) = (list(lines, &OPERAND)?, list(lines, &OPERAND)?);
    let clobbers: Vec<[&str; 1]> = list(lines, &CLOBBER)?;
    lines.expect(");")?;

    let arguments: Vec<Value> = inputs.iter().map(|[_, input]| scope.evaluate(input)).try_collect()?;
    let arguments = arguments.iter().map(|Value { bits, name }| format!("i{bits} {name}")).join(", ");
    let widths: Vec<u32> = outputs.iter().map(|[_, name]| scope.variable(name).map(|it| it.ty.bits)).try_collect()?;
    let types = widths.iter().map(|bits| format!("i{bits}")).join(", ");
    let ty = if outputs.len() == 1 { types } else { format!("{{ {types} }}") };
    let operands = outputs.iter().chain(&inputs).map(|[constraint, _]| constraint.to_string());
    let constraints = operands.chain(clobbers.iter().map(|[register]| format!("~{{{register}}}"))).join(",");
    let (text, convergent) = (text.join(r"\0A\09"), if is_volatile { " convergent" } else { "" });
    let call = scope.writer.value(format!(r#"call {ty} asm "{text}", "{constraints}"({arguments}){convergent}"#));
    if !outputs.iter().map(|[_, name]| name).all_unique() {
        return Err("a variable is two outputs".into());
    }
    for (index, ([_, name], bits)) in outputs.iter().zip(widths).enumerate() {
        let value = match outputs.len() {
            1 => Value { bits, name: call.clone() },
            _ => scope.write(bits, format!("extractvalue {ty} {call}, {index}")),
        };
        scope.store(name, value)?;
    }
    Ok(())
}

/// The items after a colon, if the next line has one.
fn list<'a, const N: usize>(lines: &mut Lines<'a>, item: &Regex) -> Read<Vec<[&'a str; N]>> {
    let items = if lines.starts_with(":") { lines.next()?[1..].trim() } else { "" };
    items.split_terminator(", ").map(|text| parts(item, text)).collect()
}

/// A block that writes the carry flag must save it first, restore it last, and leave the copy alone.
fn check_carry(text: &[&str]) -> Read<()> {
    let mentions = |lines: &[&str], word| lines.iter().any(|line| line.contains(word));
    match text {
        &[first, ref inner @ .., last] if [first, last] == KEEP_CARRY && !mentions(inner, "lf_carry") => Ok(()),
        _ if mentions(text, ".cc") => Err("the block does not keep the carry flag".into()),
        _ => Ok(()),
    }
}
