//! One spelling for a word that is only pieces of others, however it was shifted and masked together.
//! Proofs trust this.

use itertools::Itertools;

use crate::term::{Op, Term, Terms};

/// Where one bit of a word comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bit {
    Constant(bool),
    Of(Term, u32),
}

/// A constant with more changes between ones and zeros is left as a mask.
const MOST_EDGES: usize = 8;

/// Lowest first.
fn bits(terms: &Terms, term: Term) -> Vec<Bit> {
    let node = terms.node(term);
    match (&node.op, &node.args[..]) {
        (Op::Const(value), _) => (0..node.width).map(|bit| Bit::Constant(value.bit(bit.into()))).collect(),
        (Op::Concat, &[high, low]) => [bits(terms, low), bits(terms, high)].concat(),
        (&Op::Extract(low), &[whole]) if terms.node(whole).op == Op::Concat => {
            bits(terms, whole)[low as usize..][..node.width as usize].to_vec()
        }
        (&Op::Extract(low), &[whole]) => (low..low + node.width).map(|bit| Bit::Of(whole, bit)).collect(),
        _ => (0..node.width).map(|bit| Bit::Of(term, bit)).collect(),
    }
}

fn from_bits(terms: &mut Terms, bits: &[Bit]) -> Term {
    let runs = bits.chunk_by(|low, high| match (*low, *high) {
        (Bit::Constant(_), Bit::Constant(_)) => true,
        (Bit::Of(one, low), Bit::Of(other, high)) => one == other && low + 1 == high,
        _ => false,
    });
    let piece = |run: &[Bit]| match run[0] {
        Bit::Of(whole, low) => terms.extract(whole, low, run.len() as u32),
        Bit::Constant(_) => {
            let value = run.iter().rfold(0, |value, bit| value << 1 | u64::from(*bit == Bit::Constant(true)));
            terms.constant(value, run.len() as u32)
        }
    };
    let pieces = runs.map(piece).collect_vec();
    pieces.into_iter().reduce(|low, high| terms.concat(high, low)).expect("a term has bits")
}

/// A term of at most 64 bits, in the one spelling.
pub fn respell(terms: &mut Terms, term: Term) -> Term {
    match terms.node(term).op {
        Op::Concat | Op::Extract(_) => from_bits(terms, &bits(terms, term)),
        _ => term,
    }
}

/// `op` on two terms of at most 64 bits, if each bit of the result is a constant or a bit of an operand.
pub fn combine(terms: &mut Terms, op: &Op, left: Term, right: Term) -> Option<Term> {
    let is_in_pieces = |term: Term| matches!(terms.node(term).op, Op::Concat | Op::Const(_));
    let edges = |term: Term| terms.as_u64(term).map_or(0, |mask| (mask ^ mask << 1).count_ones() as usize);
    if !is_in_pieces(left) && !is_in_pieces(right) || edges(left).max(edges(right)) > MOST_EDGES {
        return None;
    }
    let bit = |pair: (Bit, Bit)| match (op, pair) {
        (Op::Or | Op::Xor, (Bit::Constant(false), other) | (other, Bit::Constant(false))) => Some(other),
        (Op::And, (Bit::Constant(true), other) | (other, Bit::Constant(true))) => Some(other),
        (Op::And, (Bit::Constant(false), _) | (_, Bit::Constant(false))) => Some(Bit::Constant(false)),
        _ => None,
    };
    let combined: Vec<Bit> = bits(terms, left).into_iter().zip(bits(terms, right)).map(bit).collect::<Option<_>>()?;
    Some(from_bits(terms, &combined))
}
