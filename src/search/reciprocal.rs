//! Division by a constant as a product.

/// `(factor, shift)` such that `x * factor >> (32 + shift)` is `x / divisor` for all `x` up to `most`.
/// The factor is rounded up and may have 33 bits; the shift is the least whose error stays below one.
pub fn reciprocal(divisor: u32, most: u32) -> (u64, u32) {
    let (divisor, most) = (u128::from(divisor), u128::from(most));
    let factor = |shift: u32| (1u128 << (32 + shift)).div_ceil(divisor);
    let is_exact = |&shift: &u32| (factor(shift) * divisor - (1 << (32 + shift))) * most < 1 << (32 + shift);
    let shift = (0..32).find(is_exact).unwrap_or(32);
    (factor(shift) as u64, shift)
}
