//! What a cone over two words may turn out to be, each in the spelling that splits into limbs best.

use num_bigint::BigUint;

use crate::term::{Op, Term, Terms};

/// Single operators and narrow saturation, which are never worse than the cone.
pub fn operators(terms: &mut Terms, width: u32, [a, b]: [Term; 2], condition: Option<Term>) -> Vec<Term> {
    match condition {
        None if width == terms.width(a) => {
            let mut found = vec![terms.add(a, b), terms.sub(a, b), terms.sub(b, a)];
            found.extend([terms.and(a, b), terms.or(a, b), terms.xor(a, b)]);
            if (2..32).contains(&width) {
                let steps = [(Op::Add, a, b), (Op::Sub, a, b), (Op::Sub, b, a)];
                found.extend(steps.map(|(step, a, b)| clamped_in_a_word(terms, step, [a, b])));
            }
            if width == 32 {
                found.extend([Terms::zext, Terms::sext].map(|extend| {
                    let (a, b) = (extend(terms, a, 64), extend(terms, b, 64));
                    let product = terms.mul(a, b);
                    terms.extract(product, 32, 32)
                }));
            }
            found
        }
        None if width == 1 => {
            let tests = [terms.eq(a, b), terms.ult(a, b), terms.ult(b, a), terms.slt(a, b), terms.slt(b, a)];
            tests.into_iter().flat_map(|test| [test, terms.not(test)]).collect()
        }
        Some(condition) if width == terms.width(a) => vec![terms.ite(condition, a, b), terms.ite(condition, b, a)],
        _ => Vec::new(),
    }
}

fn clamped_in_a_word(terms: &mut Terms, step: Op, operands: [Term; 2]) -> Term {
    let width = terms.width(operands[0]);
    let words = operands.map(|operand| terms.sext(operand, 32));
    let most = (1 << (width - 1)) - 1;
    let (exact, least, most) = (terms.make(step, &words, 32), terms.constant(!most, 32), terms.constant(most, 32));
    let raised = terms.smax(exact, least);
    let clamped = terms.smin(raised, most);
    terms.extract(clamped, 0, width)
}

/// Idioms that a window of proposals is too small to find, most of them of several limbs.
pub fn idioms(terms: &mut Terms, width: u32, [a, b]: [Term; 2], condition: Option<Term>) -> Vec<Term> {
    let bits = terms.width(a);
    if condition.is_some() || !bits.is_multiple_of(32) {
        return Vec::new();
    }
    if bits == 32 {
        return if width == bits { signed_averages(terms, a, b).into() } else { Vec::new() };
    }
    let sum = terms.add(a, b);
    let carry = terms.ult(sum, a);
    if width != bits {
        return if width == 1 { vec![carry, terms.not(carry)] } else { Vec::new() };
    }
    let (zero, all, carried) = (terms.constant(0, bits), terms.all_ones(bits), terms.zext(carry, bits));
    let mut found = vec![terms.umin(a, b), terms.umax(a, b), terms.smin(a, b), terms.smax(a, b)];
    found.extend([terms.ite(carry, all, sum), terms.add(sum, carried)]);
    for (a, b) in [(a, b), (b, a)] {
        let (below, difference) = (terms.ult(a, b), terms.sub(a, b));
        found.extend([a, zero].map(|otherwise| terms.ite(below, otherwise, difference)));
    }
    let (below, difference) = (terms.ult(a, b), terms.sub(a, b));
    let negated = terms.neg(difference);
    found.push(terms.ite(below, negated, difference));
    found.extend([signed_saturation(terms, Terms::add, a, b), signed_saturation(terms, Terms::sub, a, b)]);
    found.push(signed_saturation(terms, Terms::sub, b, a));
    for rounding in [0, 1] {
        let [a, b, rounding] = [terms.zext(a, bits + 1), terms.zext(b, bits + 1), terms.constant(rounding, bits + 1)];
        let total = terms.add(a, b);
        let total = terms.add(total, rounding);
        found.push(terms.extract(total, 1, bits));
    }
    found.extend(signed_averages(terms, a, b));
    found
}

/// Rounded down and up, with no bit beyond the operands' own.
fn signed_averages(terms: &mut Terms, a: Term, b: Term) -> [Term; 2] {
    let (both, either, differing) = (terms.and(a, b), terms.or(a, b), terms.xor(a, b));
    let one = terms.constant(1, terms.width(a));
    let half = terms.ashr(differing, one);
    [terms.add(both, half), terms.sub(either, half)]
}

/// It overflows if the result moves against the second operand's sign, and then has the wrong sign itself.
fn signed_saturation(terms: &mut Terms, step: fn(&mut Terms, Term, Term) -> Term, a: Term, b: Term) -> Term {
    let (bits, result) = (terms.width(a), step(terms, a, b));
    // `sign` would look through a concatenation, and so past the leaves of the cut.
    let (adds, zero) = (result == terms.add(a, b), terms.constant(0, bits));
    let (moved, is_negative) = (if adds { terms.slt(result, a) } else { terms.slt(a, result) }, terms.slt(b, zero));
    let (overflows, top) = (terms.xor(moved, is_negative), terms.constant(u64::from(bits) - 1, bits));
    let (fill, least) = (terms.ashr(result, top), terms.big_constant(BigUint::from(1u8) << (bits - 1), bits));
    let limit = terms.xor(fill, least);
    terms.ite(overflows, limit, result)
}
