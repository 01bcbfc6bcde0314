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
        self.meaning_at(terms, variables, 32)
    }

    /// The same on values of another width. Constants are extended with their sign.
    pub fn meaning_at(&self, terms: &mut Terms, variables: &[Term], width: u32) -> Term {
        let args: Vec<Term> = self.args.iter().map(|arg| arg.meaning_at(terms, variables, width)).collect();
        match self.op {
            Operator::Var(index, _) => variables[usize::from(index)],
            Operator::Word(value) => {
                let word = terms.constant(value.into(), 32);
                terms.sext(word, width)
            }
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
                let width = terms.width(arg(0));
                let count = terms.extract(arg(2), 0, width.next_power_of_two().ilog2());
                shifted_pair(terms, args, count, width)
            }
            UMin => terms.umin(arg(0), arg(1)),
            UMax => terms.umax(arg(0), arg(1)),
            SMin => terms.smin(arg(0), arg(1)),
            SMax => terms.smax(arg(0), arg(1)),
            UAddSat => saturated(terms, "uadd-sat", Terms::add, false, args),
            USubSat => saturated(terms, "usub-sat", Terms::sub, false, args),
            SAddSat => saturated(terms, "sadd-sat", Terms::add, true, args),
            SSubSat => saturated(terms, "ssub-sat", Terms::sub, true, args),
            AmdPermute => crate::target::gcn::evaluate(terms, "v_perm_b32", args),
            NvidiaPermute => crate::target::ptx::evaluate(terms, "prmt.b32", &[arg(1), arg(0), arg(2)]),
            Packed(op) => {
                let halves = [0, 16].map(|low| {
                    let [left, right] = [0, 1].map(|index| terms.extract(arg(index), low, 16));
                    let (count, no) = (terms.extract(right, 0, 4), terms.boolean(false));
                    let right = if matches!(op.on_one(), Shl | Lshr | Ashr) { terms.zext(count, 16) } else { right };
                    op.on_one().meaning(terms, &[left, right, no])
                });
                terms.join(&halves)
            }
            Dot(dot) => terms.dot([arg(0), arg(1)], dot.bits, dot.signed, 32),
            LaneBit => {
                let pair = terms.join(args);
                let mask = terms.zext(pair, terms.lanes());
                if terms.is_uniform(mask) {
                    return terms.lane_bit(mask);
                }
                let lane = terms.lane_id();
                let lane = terms.zext(lane, terms.lanes());
                let shifted = terms.lshr(mask, lane);
                terms.extract(shifted, 0, 1)
            }
            Compare16(orders) => {
                let [left, right] = [0, 1].map(|index| terms.extract(arg(index), 0, 16));
                terms.float_compare(orders, left, right)
            }
            Class16 => {
                let half = terms.extract(arg(0), 0, 16);
                class(terms, &[half], arg(1))
            }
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
    let width = terms.width(args[0]);
    let (left, right) = (extend(terms, args[0], 2 * width), extend(terms, args[1], 2 * width));
    let product = terms.mul(left, right);
    terms.extract(product, width, width)
}

fn shifted_pair(terms: &mut Terms, args: &[Term], count: Term, width: u32) -> Term {
    let pair = terms.concat(args[0], args[1]);
    let count = terms.zext(count, terms.width(pair));
    let shifted = terms.lshr(pair, count);
    terms.extract(shifted, 0, width)
}

fn saturated(
    terms: &mut Terms,
    name: &'static str,
    step: fn(&mut Terms, Term, Term) -> Term,
    signed: bool,
    args: &[Term],
) -> Term {
    let (width, extend) = (terms.width(args[0]), if signed { Terms::sext } else { Terms::zext });
    let (left, right) = (extend(terms, args[0], width + 2), extend(terms, args[1], width + 2));
    let exact = step(terms, left, right);
    let clamped = terms.saturate(exact, width, signed);
    terms.noted(name, &args[..2], clamped)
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
