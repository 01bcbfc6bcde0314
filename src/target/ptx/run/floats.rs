//! Float arithmetic, under the names of `machine::float`. Proofs trust this.
//!
//! An instruction is named by its opcode and all its modifiers, so two match only if they round and flush alike. A sum
//! or a product without a rounding may be fused by ptxas, and is read only if the source lets all of its own be fused.

use itertools::Itertools;

use super::Runner;
use crate::kernel::Scalar;
use crate::machine::{Followed, World, float, float_name};
use crate::target::ptx::{Function, Operand};
use crate::term::Term;

/// Each operation with the number of its arguments.
const OPERATIONS: [(&str, usize); 16] = [
    ("add", 2),
    ("sub", 2),
    ("mul", 2),
    ("div", 2),
    ("min", 2),
    ("max", 2),
    ("fma", 3),
    ("sqrt", 1),
    ("rsqrt", 1),
    ("rcp", 1),
    ("ex2", 1),
    ("lg2", 1),
    ("sin", 1),
    ("cos", 1),
    ("tanh", 1),
    ("cvt", 1),
];

/// The bits of one element of the type with this name.
fn width(word: &str) -> Option<u32> {
    let digits = ["bf", "f", "s", "u"].iter().find_map(|start| word.strip_prefix(start))?;
    digits.trim_end_matches("x2").parse().ok().filter(|bits| matches!(bits, 16 | 32 | 64))
}

/// For a sum or a product of floats: whether it has no rounding, so that ptxas may fuse it with another.
fn is_loose(words: &[&str]) -> Option<bool> {
    let is_float = words.iter().any(|word| width(word).is_some() && word.contains('f'));
    (is_float && matches!(words[0], "add" | "sub" | "mul")).then(|| !words.iter().any(|word| word.starts_with('r')))
}

/// Whether ptxas may fuse all the products and sums of `function`.
pub fn may_contract(function: &Function) -> bool {
    let mut instructions = function.statements.iter().flat_map(|statement| &statement.instruction);
    instructions.all(|instruction| is_loose(&instruction.opcode.split('.').collect_vec()) != Some(false))
}

impl Runner<'_> {
    /// `None` unless the words are those of an operation on floats.
    pub(super) fn float(
        &self,
        words: &[&str],
        operands: &[Operand],
        when: Term,
        world: &mut dyn World,
    ) -> Option<Followed<()>> {
        let &(operation, count) = OPERATIONS.iter().find(|(known, _)| *known == words[0])?;
        let (types, modifiers): (Vec<&str>, Vec<&str>) = words[1..].iter().partition(|word| width(word).is_some());
        let (result, arguments) = operands.split_first().filter(|_| types.iter().any(|ty| ty.contains('f')))?;
        let (to, from) = (*types.first()?, *types.last()?);
        let (to_width, from_width, is_packed) = (width(to)?, width(from)?, to.ends_with("x2"));
        // A conversion to a pair takes its high half first.
        let joins = operation == "cvt" && is_packed && !from.ends_with("x2");
        let is_well_formed =
            types.len() == 1 + usize::from(operation == "cvt") && arguments.len() == count + usize::from(joins);
        let is_loose = is_loose(words) == Some(true);
        if !is_well_formed || is_loose && !self.may_contract || from.ends_with("x2") != (is_packed && !joins) {
            return None;
        }
        let name = float_name(operation, modifiers, &types.iter().map(|ty| ty.trim_end_matches("x2")).collect_vec());
        let mut compute = || {
            let whole = from_width << u32::from(is_packed && !joins);
            if arguments.iter().any(|argument| matches!(argument, Operand::Integer(_))) && from.starts_with('f') {
                return Err("an integer as a float is not modelled".to_owned());
            }
            let values: Vec<Term> =
                arguments.iter().map(|argument| self.value(argument, whole, when, world)).try_collect()?;
            let element = |half: u32| {
                let (terms, own) = (world.terms(), if joins { &values[1 - half as usize..][..1] } else { &values[..] });
                let bits = own
                    .iter()
                    .map(|&value| terms.extract(value, if joins { 0 } else { half * from_width }, from_width))
                    .collect_vec();
                let scalars = bits.into_iter().map(|bits| Scalar::defined(terms, bits)).collect_vec();
                float(world, &name, &scalars, to_width, when)
            };
            let halves: Vec<Term> = (0..=u32::from(is_packed)).map(element).try_collect()?;
            let value = world.terms().join(&halves);
            self.set(result, value, to.starts_with('s'), when, world)
        };
        Some(compute())
    }
}
