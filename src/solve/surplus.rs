//! Where llc is known to need more than the plain lowering, which stands in for it in estimates.

use crate::region::Shape;
use crate::term::Op;

/// How many more instructions llc needs for `shape`, at least.
pub fn llc_surplus(shape: &Shape) -> u32 {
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
