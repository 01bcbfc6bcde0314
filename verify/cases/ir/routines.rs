//! For the tests of the IR reader, which compile this with rustc.

#[no_mangle]
pub fn add_carry(a: u64, b: u64, carry: bool) -> (u64, bool) {
    let (partial, first) = a.overflowing_add(b);
    let (sum, second) = partial.overflowing_add(carry.into());
    (sum, first | second)
}

#[no_mangle]
pub fn order(a: i32, b: i32) -> std::cmp::Ordering {
    a.cmp(&b)
}

#[no_mangle]
pub fn checked(a: u32, b: u32) -> Option<u32> {
    a.checked_sub(b)
}

#[no_mangle]
pub fn describe(values: &[u32]) -> String {
    values.iter().map(|value| format!("{value} {:?}", checked(*value, 3))).collect()
}
