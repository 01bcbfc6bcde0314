//! Where llc is known to need more than the plain lowering, which stands in for it in estimates.

use crate::llvm::Function;

/// How many more instructions llc needs for `function`, at least.
pub fn llc_surplus(function: &Function) -> u32 {
    // The plain lowering knows that the upper words of widened limbs are zero. llc adds them.
    let widened_sums = count_wide(function, &["add", "sub"]).min(count_wide(function, &["zext"])) as u32;
    // Above 64 bits, llc orders values by selecting among compares, and not by a borrow chain.
    let orders = function.instructions().filter(|each| each.is_ordering());
    let limbs = orders.filter_map(|each| Some(each.operands.first()?.ty.bits() / 32));
    widened_sums + limbs.filter(|&limbs| limbs > 2).map(|limbs| limbs / 2).sum::<u32>()
}

/// How many instructions with these opcodes give more than 64 bits.
pub fn count_wide(function: &Function, opcodes: &[&str]) -> usize {
    let results =
        function.instructions().filter(|each| opcodes.contains(&&*each.opcode)).filter_map(|each| each.result);
    results.filter(|result| function.values[result.0].ty.as_ref().is_some_and(|ty| ty.bits() > 64)).count()
}
