//! What the rule language means, as terms. Proofs of rules rest on this.

use super::{Expr, Operator, Sort};
use crate::term::{FloatClass, Term, Terms};

impl Sort {
    pub fn width(self) -> u32 {
        match self {
            Sort::Word => 32,
            Sort::Bool => 1,
        }
    }
}

impl Expr {
    pub fn meaning(&self, terms: &mut Terms, variables: &[Term]) -> Term {
        let args: Vec<Term> = self.args.iter().map(|arg| arg.meaning(terms, variables)).collect();
        match self.op {
            Operator::Var(index, _) => variables[usize::from(index)],
            op => op.meaning(terms, &args),
        }
    }
}

impl Operator {
    /// The term for any operator but a variable.
    pub fn meaning(self, terms: &mut Terms, args: &[Term]) -> Term {
        use Operator::*;
        let arg = |index: usize| args[index];
        match self {
            Var(..) => unreachable!("a variable has no meaning of its own"),
            Word(value) => terms.constant(value.into(), 32),
            Bool(value) => terms.boolean(value),
            Not | BoolNot => terms.not(arg(0)),
            And | BoolAnd => terms.and(arg(0), arg(1)),
            Or => terms.or(arg(0), arg(1)),
            Xor | BoolXor => terms.xor(arg(0), arg(1)),
            Sum if terms.is_zero(arg(2)) => terms.add(arg(0), arg(1)),
            Diff if terms.is_zero(arg(2)) => terms.sub(arg(0), arg(1)),
            Borrow if terms.is_zero(arg(2)) => terms.ult(arg(0), arg(1)),
            Sum => terms.add_with_carry(arg(0), arg(1), arg(2)).0,
            Carry => terms.add_with_carry(arg(0), arg(1), arg(2)).1,
            Diff => terms.sub_with_borrow(arg(0), arg(1), arg(2)).0,
            Borrow => terms.sub_with_borrow(arg(0), arg(1), arg(2)).1,
            SignedBorrow => {
                let (less, equal) = (terms.slt(arg(0), arg(1)), terms.eq(arg(0), arg(1)));
                let tie = terms.and(equal, arg(2));
                terms.or(less, tie)
            }
            Mul => terms.mul(arg(0), arg(1)),
            MulHigh => high_product(terms, Terms::zext, args),
            SignedMulHigh => high_product(terms, Terms::sext, args),
            Shl => terms.shl(arg(0), arg(1)),
            Lshr => terms.lshr(arg(0), arg(1)),
            Ashr => terms.ashr(arg(0), arg(1)),
            Funnel => {
                let count = terms.extract(arg(2), 0, 5);
                shifted_pair(terms, args, count, 32)
            }
            UMin => terms.umin(arg(0), arg(1)),
            UMax => terms.umax(arg(0), arg(1)),
            SMin => terms.smin(arg(0), arg(1)),
            SMax => terms.smax(arg(0), arg(1)),
            UAddSat => saturated(terms, Terms::add, Terms::zext, args, (0, u32::MAX.into())),
            USubSat => saturated(terms, Terms::sub, Terms::zext, args, (0, u32::MAX.into())),
            SAddSat => saturated(terms, Terms::add, Terms::sext, args, (i32::MIN.into(), i32::MAX.into())),
            SSubSat => saturated(terms, Terms::sub, Terms::sext, args, (i32::MIN.into(), i32::MAX.into())),
            Popcount => terms.popcount(arg(0)),
            Clz => terms.clz(arg(0)),
            Ctz => terms.ctz(arg(0)),
            Reverse => terms.reverse(arg(0)),
            Select => terms.ite(arg(0), arg(1), arg(2)),
            Lookup => lookup(terms, args),
            Permute => {
                let bytes = [0, 8, 16, 24].map(|at| {
                    let (index, zeros) = (terms.extract(arg(2), at, 3), terms.constant(0, 3));
                    let count = terms.concat(index, zeros);
                    shifted_pair(terms, args, count, 8)
                });
                terms.join(&bytes)
            }
            BallotLow | BallotHigh => {
                let exec = terms.exec();
                let mask = terms.active_ballot(arg(0), exec);
                let mask = terms.zext(mask, 64);
                terms.extract(mask, if self == BallotLow { 0 } else { 32 }, 32)
            }
            FirstLane => {
                let exec = terms.exec();
                terms.read_first_lane(arg(0), exec)
            }
            Eq => terms.eq(arg(0), arg(1)),
            Compare32(orders) => terms.float_compare(orders, arg(0), arg(1)),
            Compare64(orders) => {
                let (left, right) = (terms.join(&args[..2]), terms.join(&args[2..]));
                terms.float_compare(orders, left, right)
            }
            Class32 => class(terms, &args[..1], arg(1)),
            Class64 => class(terms, &args[..2], arg(2)),
        }
    }
}

type Extend = fn(&mut Terms, Term, u32) -> Term;

fn high_product(terms: &mut Terms, extend: Extend, args: &[Term]) -> Term {
    let (left, right) = (extend(terms, args[0], 64), extend(terms, args[1], 64));
    let product = terms.mul(left, right);
    terms.extract(product, 32, 32)
}

fn shifted_pair(terms: &mut Terms, args: &[Term], count: Term, width: u32) -> Term {
    let (pair, count) = (terms.concat(args[0], args[1]), terms.zext(count, 64));
    let shifted = terms.lshr(pair, count);
    terms.extract(shifted, 0, width)
}

fn saturated(
    terms: &mut Terms,
    step: fn(&mut Terms, Term, Term) -> Term,
    extend: Extend,
    args: &[Term],
    (least, most): (i64, i64),
) -> Term {
    let (left, right) = (extend(terms, args[0], 34), extend(terms, args[1], 34));
    let exact = step(terms, left, right);
    let (least, most) = (terms.constant(least as u64, 34), terms.constant(most as u64, 34));
    let raised = terms.smax(exact, least);
    let clamped = terms.smin(raised, most);
    terms.extract(clamped, 0, 32)
}

fn lookup(terms: &mut Terms, args: &[Term]) -> Term {
    let row = |index| {
        let bit = terms.extract(args[0], index, 1);
        terms.sext(bit, 32)
    };
    let mut rows: Vec<Term> = (0..8).map(row).collect();
    for &input in args[1..].iter().rev() {
        rows = rows.chunks(2).map(|pair| terms.bit_select(input, pair[1], pair[0])).collect();
    }
    rows[0]
}

fn class(terms: &mut Terms, words: &[Term], classes: Term) -> Term {
    let value = terms.join(words);
    if let Some(classes) = terms.as_u64(classes) {
        return terms.float_class(FloatClass(classes as u16 & FloatClass::ALL), value);
    }
    let member = |index| {
        let (asked, inside) = (terms.extract(classes, index, 1), terms.float_class(FloatClass(1 << index), value));
        terms.and(asked, inside)
    };
    let members: Vec<Term> = (0..10).map(member).collect();
    terms.any(members)
}
