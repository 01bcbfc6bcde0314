//! Logic, shifts and bit fields.

use smallvec::smallvec;

use super::{A, BITS, D, Entry, INTEGERS, LONG_INTEGERS, Of, Operation, Slot, Values, WORD, entry, one};
use crate::term::{FloatClass, Term};

const LARGE_POSITION: &str = "whether a 64-bit bfe or bfi takes its position and length modulo 256";
const WHICH_NAN: &str = "which NaN neg and abs give for a NaN";

const LOGICAL: &str = "pred|b16|b32|b64";
const COUNT: Slot = Slot::Output(Of::Word);

pub const ENTRIES: &[Entry] = &[
    entry(&["and", LOGICAL], &[D, A, A], "logic", |c, x| one(c.and(x[0], x[1]))),
    entry(&["or", LOGICAL], &[D, A, A], "logic", |c, x| one(c.or(x[0], x[1]))),
    entry(&["xor", LOGICAL], &[D, A, A], "logic", |c, x| one(c.xor(x[0], x[1]))),
    entry(&["not", LOGICAL], &[D, A], "logic", |c, x| one(c.not(x[0]))),
    entry(&["lop3", "b32"], &[D, A, A, A, Slot::Byte], "logic", |c, x| one(lookup(c, x))).since((4, 3), 50),
    entry(&["lop3", "and|or", "b32"], &[Slot::Both(Of::First), A, A, A, Slot::Byte, Slot::Combined], "logic", test)
        .since((8, 2), 70),
    entry(&["shl", BITS], &[D, A, WORD], "shift", shift),
    entry(&["shr", BITS], &[D, A, WORD], "shift", shift),
    entry(&["shr", INTEGERS], &[D, A, WORD], "shift", shift),
    entry(&["shf", "l|r", "wrap|clamp", "b32"], &[D, A, A, WORD], "shift", funnel_shift).since((3, 1), 32),
    entry(&["prmt", "b32", "|f4e|b4e|rc8|ecl|ecr|rc16"], &[D, A, A, A], "permute", permute).since((2, 0), 20),
    entry(&["bfe", LONG_INTEGERS], &[D, A, Slot::Position, Slot::Position], "field", extract_field).since((2, 0), 20),
    entry(&["bfi", "b32|b64"], &[D, A, A, Slot::Position, Slot::Position], "field", insert_field).since((2, 0), 20),
    entry(&["bmsk", "wrap|clamp", "b32"], &[D, WORD, WORD], "shift", field_mask).since((7, 6), 70),
    entry(&["szext", "wrap|clamp", "u32|s32"], &[D, A, WORD], "shift", extend_low_bits).since((7, 6), 70),
    entry(&["popc|clz", "b32|b64"], &[COUNT, A], "count", count_bits).since((2, 0), 20),
    entry(&["bfind", "|shiftamt", LONG_INTEGERS], &[COUNT, A], "count", find_top_bit).since((2, 0), 20),
    entry(&["brev", "b32|b64"], &[D, A], "count", |c, x| one(c.reverse(x[0]))).since((2, 0), 20),
    entry(&["copysign", "f32|f64"], &[D, A, A], "logic", copy_sign).since((2, 0), 20),
    entry(&["neg|abs", "|ftz", "f32"], &[D, A], "float", |c, x| one(change_sign(c, x))),
    entry(&["neg|abs", "f64"], &[D, A], "float", |c, x| one(change_sign(c, x))),
    entry(&["neg", "|ftz", "f16|f16x2"], &[D, A], "float", |c, x| one(c.per_element(x, change_sign))).since((6, 0), 53),
    entry(&["abs", "|ftz", "f16|f16x2"], &[D, A], "float", |c, x| one(c.per_element(x, change_sign))).since((6, 5), 53),
];

fn lookup(c: &mut Operation, x: &[Term]) -> Term {
    let table = c.as_u64(x[3]).expect("the table is a constant byte");
    c.lookup3(table as u8, [x[0], x[1], x[2]])
}

fn test(c: &mut Operation, x: &[Term]) -> Values {
    let value = lookup(c, x);
    let nonzero = c.nonzero(value);
    smallvec![value, c.combine(nonzero, x)]
}

fn shift_right(c: &mut Operation, value: Term, count: Term) -> Term {
    if c.is_signed() { c.ashr(value, count) } else { c.lshr(value, count) }
}

/// The count is never masked: from the width up, everything is shifted out.
fn shift(c: &mut Operation, x: &[Term]) -> Values {
    let width = c.width(x[0]);
    let limit = c.constant(width.into(), 32);
    let count = if width < 32 { c.umin(x[1], limit) } else { x[1] };
    let count = c.zext(count, width);
    one(if c.has("shl") { c.shl(x[0], count) } else { shift_right(c, x[0], count) })
}

/// A count as `.wrap` or `.clamp` leaves it.
fn limited(c: &mut Operation, count: Term) -> Term {
    let (mask, limit) = (c.constant(31, 32), c.constant(32, 32));
    if c.has("wrap") { c.and(count, mask) } else { c.umin(count, limit) }
}

/// The first operand is the low word.
fn funnel_shift(c: &mut Operation, x: &[Term]) -> Values {
    let (pair, count) = (c.concat(x[1], x[0]), limited(c, x[2]));
    let count = c.zext(count, 64);
    let (shifted, low) = if c.has("l") { (c.shl(pair, count), 32) } else { (c.lshr(pair, count), 0) };
    one(c.extract(shifted, low, 32))
}

/// Each mode has four selectors, of which the low bits of the last operand pick one.
fn permute(c: &mut Operation, x: &[Term]) -> Values {
    let modes = [
        ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
        ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
        ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
        ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
        ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
        ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
    ];
    let Some((_, selectors)) = modes.into_iter().find(|(mode, _)| c.has(mode)) else {
        return one(permuted(c, [x[0], x[1], x[2]]));
    };
    let ([odd, upper], [first, second, third, fourth]) =
        ([0, 1].map(|bit| c.extract(x[2], bit, 1)), selectors.map(|it| c.constant(it, 32)));
    let (low, high) = (c.ite(odd, second, first), c.ite(odd, fourth, third));
    let selector = c.ite(upper, high, low);
    one(permuted(c, [x[0], x[1], selector]))
}

fn permuted(c: &mut Operation, x: [Term; 3]) -> Term {
    let sources: Vec<Term> = (0..8).map(|byte| c.extract(x[byte / 4], 8 * (byte as u32 % 4), 8)).collect();
    let bytes = [0, 4, 8, 12].map(|nibble| {
        let [b0, b1, b2, replicate] = [0, 1, 2, 3].map(|bit| c.extract(x[2], nibble + bit, 1));
        let chosen = [b0, b1, b2]
            .into_iter()
            .fold(sources.clone(), |choices, bit| choices.chunks(2).map(|pair| c.ite(bit, pair[1], pair[0])).collect())
            [0];
        let sign = c.sign(chosen);
        let signs = c.sext(sign, 8);
        c.ite(replicate, signs, chosen)
    });
    let term = c.join(&bytes);
    c.noted("prmt", &[x[1], x[0], x[2]], term)
}

/// The value with the low `length` bits set.
fn low_mask(c: &mut Operation, length: Term) -> Term {
    let all = c.like(length, u64::MAX);
    let above = c.shl(all, length);
    c.not(above)
}

/// The low `length` bits of `value`, extended by the type's signedness; 0 for no bits.
fn low_bits(c: &mut Operation, value: Term, length: Term) -> Term {
    let mask = low_mask(c, length);
    if !c.is_signed() {
        return c.and(value, mask);
    }
    let (unit, zero) = (c.like(value, 1), c.like(value, 0));
    let width = c.width(value).into();
    let width = c.like(value, width);
    let length_within = c.umin(length, width);
    let top = c.sub(length_within, unit);
    let (shifted, all) = (c.lshr(value, top), c.like(value, u64::MAX));
    let negative = c.extract(shifted, 0, 1);
    let fill = c.ite(negative, all, zero);
    c.bit_select(mask, value, fill)
}

/// Runs `step` on the low bytes of a position and a length, made as wide as the type.
fn with_field(c: &mut Operation, field: &[Term], step: impl Fn(&mut Operation, Term, Term) -> Term) -> Values {
    let width = c.form.types[0].bits;
    let [position, length] = [field[0], field[1]].map(|value| {
        let byte = c.extract(value, 0, 8);
        c.zext(byte, width)
    });
    let result = step(c, position, length);
    if width == 32 {
        return one(result);
    }
    let (either, limit) = (c.or(field[0], field[1]), c.constant(256, 32));
    let small = c.ult(either, limit);
    one(c.confirmed_if(small, result, LARGE_POSITION))
}

fn extract_field(c: &mut Operation, x: &[Term]) -> Values {
    with_field(c, &x[1..], |c, position, length| {
        let shifted = shift_right(c, x[0], position);
        low_bits(c, shifted, length)
    })
}

fn insert_field(c: &mut Operation, x: &[Term]) -> Values {
    with_field(c, &x[2..], |c, position, length| {
        let mask = low_mask(c, length);
        let (mask, field) = (c.shl(mask, position), c.shl(x[0], position));
        c.bit_select(mask, field, x[1])
    })
}

fn field_mask(c: &mut Operation, x: &[Term]) -> Values {
    let (position, length) = (limited(c, x[0]), limited(c, x[1]));
    let mask = low_mask(c, length);
    one(c.shl(mask, position))
}

fn extend_low_bits(c: &mut Operation, x: &[Term]) -> Values {
    let length = limited(c, x[1]);
    one(low_bits(c, x[0], length))
}

fn count_bits(c: &mut Operation, x: &[Term]) -> Values {
    let count = if c.has("popc") { c.popcount(x[0]) } else { c.clz(x[0]) };
    one(c.zext(count, 32))
}

/// Of a negative signed value, the top 0 is found.
fn find_top_bit(c: &mut Operation, x: &[Term]) -> Values {
    let (negative, inverse, width) = (c.sign(x[0]), c.not(x[0]), c.width(x[0]));
    let value = if c.is_signed() { c.ite(negative, inverse, x[0]) } else { x[0] };
    let (zeros, top) = (c.clz(value), c.constant((width - 1).into(), 32));
    let zeros = c.zext(zeros, 32);
    let answer = if c.has("shiftamt") { zeros } else { c.sub(top, zeros) };
    let (found, none) = (c.nonzero(value), c.all_ones(32));
    one(c.ite(found, answer, none))
}

fn sign_bit(c: &mut Operation, like: Term) -> Term {
    let top = c.width(like) - 1;
    c.like(like, 1 << top)
}

/// The sign comes from the first operand, unlike in C.
fn copy_sign(c: &mut Operation, x: &[Term]) -> Values {
    let sign = sign_bit(c, x[0]);
    one(c.bit_select(sign, x[0], x[1]))
}

/// These are arithmetic, not bit operations: a NaN gives some NaN.
fn change_sign(c: &mut Operation, x: &[Term]) -> Term {
    let (value, sign, width) = (c.flushed(x[0]), sign_bit(c, x[0]), c.width(x[0]));
    let magnitude_bits = c.not(sign);
    let changed = if c.has("neg") { c.xor(value, sign) } else { c.and(value, magnitude_bits) };
    let any = c.unconfirmed(WHICH_NAN, width);
    let [was_nan, any_is_nan] = [x[0], any].map(|value| c.float_class(FloatClass(FloatClass::NAN), value));
    let some_nan = c.ite(any_is_nan, any, magnitude_bits);
    c.ite(was_nan, some_nan, changed)
}
