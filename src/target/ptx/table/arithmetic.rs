//! Integer arithmetic and the carry flag.

use super::{A, D, Entry, INTEGERS, LONG_INTEGERS, Of, Operation, SIGNED, Slot, Values, entry, one};
use crate::term::{Term, ones};

const MIXED_CARRY: &str = "whether the carry flag is inverted between an addition and a subtraction";
const DIVISION: &str = "the result of a division by zero, or of one that overflows";

const PRODUCT: Slot = Slot::Output(Of::Product);
const ADDEND: Slot = Slot::Input(Of::Product);
const SHORT_INTEGERS: &str = "u16|u32|s16|s32";

pub const ENTRIES: &[Entry] = &[
    entry(&["add", INTEGERS], &[D, A, A], "add", |c, x| one(c.add(x[0], x[1]))),
    entry(&["sub", INTEGERS], &[D, A, A], "add", |c, x| one(c.sub(x[0], x[1]))),
    entry(&["neg", SIGNED], &[D, A], "add", |c, x| one(c.neg(x[0]))),
    entry(&["abs", SIGNED], &[D, A], "abs", |c, x| one(magnitude(c, x[0]))),
    entry(&["add", "u16x2|s16x2"], &[D, A, A], "packed", |c, x| one(c.per_element(x, |c, x| c.add(x[0], x[1]))))
        .since((8, 0), 90),
    entry(&["add|sub", "sat", "s32"], &[D, A, A], "saturate", saturating),
    entry(&["min|max", INTEGERS], &[D, A, A], "minmax", |c, x| one(extreme(c, x))),
    entry(&["min|max", "u16x2|s16x2"], &[D, A, A], "packed", |c, x| one(c.per_element(x, extreme))).since((8, 0), 90),
    entry(&["min|max", "relu", "s32|s16x2"], &[D, A, A], "minmax", |c, x| one(c.per_element(x, extreme)))
        .since((8, 0), 90),
    entry(&["sad", INTEGERS], &[D, A, A, A], "sad", distance),
    entry(&["mul", "lo|hi", INTEGERS], &[D, A, A], "multiply", |c, x| one(product(c, x))),
    entry(&["mul", "wide", SHORT_INTEGERS], &[PRODUCT, A, A], "multiply_wide", |c, x| one(product(c, x))),
    entry(&["mad", "lo|hi", INTEGERS], &[D, A, A, A], "multiply", multiply_add),
    entry(&["mad", "wide", SHORT_INTEGERS], &[PRODUCT, A, A, ADDEND], "multiply_wide", multiply_add),
    entry(&["mul24", "lo|hi", "u32|s32"], &[D, A, A], "multiply", |c, x| one(product24(c, x))),
    entry(&["mad24", "lo|hi", "u32|s32"], &[D, A, A, A], "multiply", |c, x| {
        let product = product24(c, x);
        one(c.add(product, x[2]))
    }),
    entry(&["dp4a", "u32|s32", "u32|s32"], &[D, A, Slot::Input(Of::Second), A], "dot", dot).since((5, 0), 61),
    entry(&["dp2a", "lo|hi", "u32|s32", "u32|s32"], &[D, A, Slot::Input(Of::Second), A], "dot", dot).since((5, 0), 61),
    entry(&["div|rem", INTEGERS], &[D, A, A], "divide", divide),
    entry(&["add", "cc", LONG_INTEGERS], &[D, A, A], "carry", |c, x| add_chained(c, x[0], x[1])).since((4, 3), 20),
    entry(&["addc", "|cc", LONG_INTEGERS], &[D, A, A], "carry", |c, x| add_chained(c, x[0], x[1])).since((4, 3), 20),
    entry(&["sub", "cc", LONG_INTEGERS], &[D, A, A], "carry", subtract_chained).since((4, 3), 20),
    entry(&["subc", "|cc", LONG_INTEGERS], &[D, A, A], "carry", subtract_chained).since((4, 3), 20),
    entry(&["mad", "lo|hi", "cc", LONG_INTEGERS], &[D, A, A, A], "multiply_carry", multiply_chained).since((4, 3), 20),
    entry(&["madc", "lo|hi", "|cc", LONG_INTEGERS], &[D, A, A, A], "multiply_carry", multiply_chained)
        .since((4, 3), 20),
];

fn negated_if(c: &mut Operation, condition: Term, value: Term) -> Term {
    let negated = c.neg(value);
    c.ite(condition, negated, value)
}

fn magnitude(c: &mut Operation, value: Term) -> Term {
    let negative = c.sign(value);
    negated_if(c, negative, value)
}

fn saturating(c: &mut Operation, x: &[Term]) -> Values {
    let [left, right] = [x[0], x[1]].map(|value| c.sext(value, 33));
    let exact = if c.has("add") { c.add(left, right) } else { c.sub(left, right) };
    let (wrapped, negative) = (c.extract(exact, 0, 32), c.sign(exact));
    let (looks_negative, lowest, highest) = (c.sign(wrapped), c.constant(1 << 31, 32), c.big_constant(ones(31), 32));
    let (overflowed, limit) = (c.xor(negative, looks_negative), c.ite(negative, lowest, highest));
    one(c.ite(overflowed, limit, wrapped))
}

fn extreme(c: &mut Operation, x: &[Term]) -> Term {
    let less = c.less(x[0], x[1]);
    let chosen = if c.has("min") { c.ite(less, x[0], x[1]) } else { c.ite(less, x[1], x[0]) };
    let zero = c.like(chosen, 0);
    if c.has("relu") { c.smax(chosen, zero) } else { chosen }
}

fn distance(c: &mut Operation, x: &[Term]) -> Values {
    let (less, up, down) = (c.less(x[0], x[1]), c.sub(x[1], x[0]), c.sub(x[0], x[1]));
    let distance = c.ite(less, up, down);
    one(c.add(distance, x[2]))
}

fn whole_product(c: &mut Operation, x: &[Term]) -> Term {
    let width = 2 * c.width(x[0]);
    let [left, right] = [x[0], x[1]].map(|factor| c.extend(factor, width));
    c.mul(left, right)
}

fn product(c: &mut Operation, x: &[Term]) -> Term {
    if c.has("lo") {
        return c.mul(x[0], x[1]);
    }
    let (whole, width) = (whole_product(c, x), c.width(x[0]));
    if c.has("hi") { c.extract(whole, width, width) } else { whole }
}

/// Bits 0 to 31, or 16 to 47, of the product of the low 24 bits.
fn product24(c: &mut Operation, x: &[Term]) -> Term {
    let (width, low) = if c.has("hi") { (64, 16) } else { (32, 0) };
    let [left, right] = [x[0], x[1]].map(|factor| {
        let bits = c.extract(factor, 0, 24);
        c.extend(bits, width)
    });
    let product = c.mul(left, right);
    c.extract(product, low, 32)
}

fn dot(c: &mut Operation, x: &[Term]) -> Values {
    let (signed, bits) = ([0, 1].map(|side| c.form.types[side].is_signed()), if c.has("dp4a") { 8 } else { 16 });
    let count = if c.has("hi") { 16 } else { 0 };
    let count = c.constant(count, 32);
    let bytes = c.lshr(x[1], count);
    let products = c.dot([x[0], bytes], [bits, 8], signed, 32);
    one(c.add(products, x[2]))
}

fn multiply_add(c: &mut Operation, x: &[Term]) -> Values {
    let product = product(c, x);
    one(c.add(product, x[2]))
}

/// Both halves are cut from one product, so that a chain's low and high steps share it.
fn multiply_chained(c: &mut Operation, x: &[Term]) -> Values {
    let (whole, width) = (whole_product(c, x), c.width(x[0]));
    let low = if c.has("hi") { width } else { 0 };
    let half = c.extract(whole, low, width);
    add_chained(c, half, x[2])
}

fn add_chained(c: &mut Operation, left: Term, right: Term) -> Values {
    let carry_in = if c.has("addc") || c.has("madc") { c.flags.carry } else { c.boolean(false) };
    let (sum, carry) = c.add_with_carry(left, right, carry_in);
    if c.has("cc") {
        (c.flags.carry, c.flags.borrow) = (carry, c.unconfirmed(MIXED_CARRY, 1));
    }
    one(sum)
}

fn subtract_chained(c: &mut Operation, x: &[Term]) -> Values {
    let borrow_in = if c.has("subc") { c.flags.borrow } else { c.boolean(false) };
    let (difference, borrow) = c.sub_with_borrow(x[0], x[1], borrow_in);
    if c.has("cc") {
        (c.flags.carry, c.flags.borrow) = (c.unconfirmed(MIXED_CARRY, 1), borrow);
    }
    one(difference)
}

/// Rounds toward zero, as C does.
fn divide(c: &mut Operation, x: &[Term]) -> Values {
    let signs = [x[0], x[1]].map(|value| if c.is_signed() { c.sign(value) } else { c.boolean(false) });
    let [dividend, divisor] = [0, 1].map(|index| negated_if(c, signs[index], x[index]));
    let (quotient, opposite) = (c.udiv(dividend, divisor), c.xor(signs[0], signs[1]));
    let (size, negative) = if c.has("div") { (quotient, opposite) } else { (c.urem(dividend, divisor), signs[0]) };
    let result = negated_if(c, negative, size);
    let name = if c.has("div") { "sdiv" } else { "srem" };
    let result = if c.is_signed() { c.noted(name, x, result) } else { result };
    let too_large = c.sign(quotient);
    let overflowed = c.all([signs[0], signs[1], too_large]);
    let conditions = [c.nonzero(x[1]), c.not(overflowed)];
    let defined = c.all(conditions);
    one(c.confirmed_if(defined, result, DIVISION))
}
