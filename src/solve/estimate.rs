//! What a compiler is taken to make of a region, where there is none to ask.

use crate::region::Shape;
use crate::term::Op;

/// The least instructions for `shape`, whose plain lowering has `plain`. ptxas fuses about two statements into one at best.
pub fn compiled_length(shape: &Shape, plain: u32) -> u32 {
    (plain + llc_surplus(shape)).max(shape.work as u32 / 2)
}

/// How many more instructions than the plain lowering llc needs, at least.
fn llc_surplus(shape: &Shape) -> u32 {
    let (terms, mut sums, mut widenings, mut orders) = (&shape.terms, 0, 0, 0);
    for node in shape.operations().into_iter().map(|term| terms.node(term)) {
        let is_wide = node.width > 64 && node.width.is_multiple_of(32);
        match node.op {
            Op::Add | Op::Sub => sums += u32::from(is_wide),
            Op::Concat => widenings += u32::from(is_wide && terms.is_zero(node.args[0])),
            // Above 64 bits, llc orders values by selecting among compares, and not by a borrow chain.
            Op::Ult | Op::Slt if terms.width(node.args[0]) > 64 => orders += terms.width(node.args[0]) / 64,
            _ => {}
        }
    }
    // The plain lowering knows that the upper words of widened limbs are zero. llc adds them.
    sums.min(widenings) + orders
}
