//! Operators whose definitions split into limbs badly, known by their shapes, and the usual ways to compute them.
//! Each is a guess, which is used only once it is proven.

use itertools::Itertools;

use super::reciprocal::reciprocal;
use crate::term::{Node, Op, Term, Terms};

/// Terms that `term` may equal, and the leaves that they are over.
pub fn guess(terms: &mut Terms, term: Term) -> Option<(Vec<Term>, Vec<Term>)> {
    signed_division(terms, term).or_else(|| double_word_funnel(terms, term))
}

fn operands<const N: usize>(terms: &Terms, term: Term, ops: &[Op]) -> Option<[Term; N]> {
    let Node { op, args, .. } = terms.node(term);
    args[..].try_into().ok().filter(|_| ops.contains(op))
}

/// A division of magnitudes that is then given its sign.
fn signed_division(terms: &mut Terms, term: Term) -> Option<(Vec<Term>, Vec<Term>)> {
    let [_, _, unsigned] = operands(terms, term, &[Op::Ite])?;
    let [magnitude, divisor] = operands(terms, unsigned, &[Op::UDiv, Op::URem])?;
    let [_, _, dividend] = operands(terms, magnitude, &[Op::Ite])?;
    let value = terms.as_constant(divisor).filter(|value| value.bits() > 1)?.clone();
    let (quotient, multiple) = if value.count_ones() == 1 {
        let count = value.bits() as u32 - 1;
        let (quotient, count) =
            (quotient_by_shift(terms, dividend, count), terms.constant(count.into(), terms.width(term)));
        (quotient, terms.shl(quotient, count))
    } else {
        let quotient = quotient_by_product(terms, dividend, value.try_into().ok()?)?;
        (quotient, terms.mul(quotient, divisor))
    };
    Some((vec![quotient, terms.neg(quotient), terms.sub(dividend, multiple)], vec![dividend]))
}

/// A shift rounds down, so a negative dividend is raised first.
fn quotient_by_shift(terms: &mut Terms, dividend: Term, count: u32) -> Term {
    let width = terms.width(dividend);
    let [top, spare, count] = [width - 1, width - count, count].map(|bits| terms.constant(bits.into(), width));
    let sign = terms.ashr(dividend, top);
    let bias = terms.lshr(sign, spare);
    let raised = terms.add(dividend, bias);
    terms.ashr(raised, count)
}

/// A product with the reciprocal rounds down, so a negative result is raised. Only for whole words: the
/// code for narrow ones is hard to prove.
fn quotient_by_product(terms: &mut Terms, dividend: Term, divisor: u32) -> Option<Term> {
    let (factor, shift) = (terms.width(dividend) == 32).then(|| reciprocal(divisor, i32::MAX as u32))?;
    let [left, right] = [dividend, terms.constant(factor, 32)].map(|word| terms.sext(word, 64));
    let product = terms.mul(left, right);
    let high = terms.extract(product, 32, 32);
    // A reciprocal with bit 31 set was taken as negative, which lost the dividend once.
    let high = if factor >> 31 == 0 { high } else { terms.add(high, dividend) };
    let [shift, top] = [shift, 31].map(|bits| terms.constant(bits.into(), 32));
    let (floor, is_negative) = (terms.ashr(high, shift), terms.lshr(high, top));
    Some(terms.add(floor, is_negative))
}

/// A pair of 64-bit values that is shifted by less than 64 takes 64-bit shifts, which the targets have.
fn double_word_funnel(terms: &mut Terms, term: Term) -> Option<(Vec<Term>, Vec<Term>)> {
    let [pair, count] = operands(terms, term, &[Op::Shl, Op::Lshr]).filter(|_| terms.width(term) == 128)?;
    let [high, low, count] = [(pair, 64), (pair, 0), (count, 0)].map(|(value, low)| terms.extract(value, low, 64));
    let [mask, one] = [63, 1].map(|value| terms.constant(value, 64));
    let [count, _] = operands(terms, count, &[Op::And]).filter(|&[_, other]| other == mask)?;
    let leftward = terms.node(term).op == Op::Shl;
    let (filled, emptied, towards, away) =
        if leftward { (high, low, Op::Shl, Op::Lshr) } else { (low, high, Op::Lshr, Op::Shl) };
    // What crosses over moves by 64 - n. Unless this is a rotation, that takes two steps so that n = 0 works.
    let (crossing, rest) = if high == low {
        (emptied, terms.neg(count))
    } else {
        (terms.make(away.clone(), &[emptied, one], 64), terms.not(count))
    };
    let shifts = [(&towards, filled, count), (&towards, emptied, count), (&away, crossing, rest)];
    let [kept, emptied, crossed] = shifts.map(|(shift, value, count)| {
        let count = terms.and(count, mask);
        terms.make(shift.clone(), &[value, count], 64)
    });
    let filled = terms.or(kept, crossed);
    let whole = if leftward { terms.concat(filled, emptied) } else { terms.concat(emptied, filled) };
    Some((vec![whole], [high, low, count].into_iter().unique().collect()))
}
