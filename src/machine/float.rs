//! Float arithmetic as functions of which little is known. Proofs trust this.
//!
//! An operation is named as PTX spells it, with its modifiers in alphabetical order and without `.rn`.
//! Only these laws are used: sums, products, minima and maxima commute; a difference is the sum with the
//! negated operand; and a bfloat16 is the upper half of the equal `f32`.

use super::{Followed, Function, World};
use crate::kernel::Scalar;
use crate::term::Term;

/// The result of the operation `name`, which has `width` bits.
pub fn float(world: &mut dyn World, name: &str, arguments: &[Scalar], width: u32, when: Term) -> Followed<Term> {
    loose_float(world, (name, false), arguments, width, when)
}

/// The same, where with `is_loose` a source lets the operation be fused with another.
pub fn loose_float(
    world: &mut dyn World,
    (name, is_loose): (&str, bool),
    arguments: &[Scalar],
    width: u32,
    when: Term,
) -> Followed<Term> {
    let (operation, rest) = name.split_once('.').unwrap_or((name, ""));
    let terms = world.terms();
    match (operation, arguments) {
        ("sub", &[left, right]) => {
            let sign = terms.constant(1 << (width - 1), width);
            let negated = Scalar { bits: terms.xor(right.bits, sign), ..right };
            loose_float(world, (&format!("add.{rest}"), is_loose), &[left, negated], width, when)
        }
        ("cvt", &[value]) if rest == "f32.bf16" => {
            let zeros = terms.constant(0, 16);
            Ok(terms.concat(value.bits, zeros))
        }
        _ => {
            let commutes = matches!(operation, "add" | "mul" | "fma" | "mad" | "min" | "max") && arguments.len() > 1;
            world.apply(Function { name, width, commutes, is_loose }, arguments, when)
        }
    }
}

/// The name of an operation on these types, the result's first.
pub fn float_name<'a>(operation: &'a str, modifiers: impl IntoIterator<Item = &'a str>, types: &[&'a str]) -> String {
    let mut modifiers: Vec<String> =
        modifiers.into_iter().filter(|&word| word != "rn").map(str::to_lowercase).collect();
    modifiers.sort();
    itertools::join(
        [operation].into_iter().chain(modifiers.iter().map(String::as_str)).chain(types.iter().copied()),
        ".",
    )
}
