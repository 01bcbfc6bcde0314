//! Terms with operators, so that an instruction's meaning reads as a formula.

use std::cell::RefCell;
use std::ops;

use crate::term::{FloatClass, FloatOrder, Role, Spread, Term, Terms};

#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub terms: &'a RefCell<&'a mut Terms>,
    pub term: Term,
}

macro_rules! operators {
    ($($operator:ident $method:ident $build:ident),*) => {$(
        impl ops::$operator for Bits<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.build(|terms| terms.$build(self.term, other.term))
            }
        }
    )*};
}

operators!(BitAnd bitand and, BitOr bitor or, BitXor bitxor xor, Add add add, Sub sub sub, Mul mul mul);

impl ops::Not for Bits<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.build(|terms| terms.not(self.term))
    }
}

/// Methods that are the [`Terms`] constructor of the same name.
macro_rules! forward {
    ($($name:ident($($operand:ident),*; $($number:ident),*))*) => {$(
        pub fn $name(self $(, $operand: Self)* $(, $number: u32)*) -> Self {
            self.build(|terms| terms.$name(self.term $(, $operand.term)* $(, $number)*))
        }
    )*};
}

impl Bits<'_> {
    forward! {
        nonzero(;) sign(;) popcount(;) clz(;) ctz(;) reverse(;)
        ult(other;) slt(other;) umin(other;) umax(other;) smin(other;) smax(other;) concat(low;)
        ite(if_true, if_false;) bit_select(if_set, if_clear;) read_lane(index;) read_first_lane(exec;)
        zext(; width) sext(; width) extract(; low, width)
    }

    fn build(self, build: impl FnOnce(&mut Terms) -> Term) -> Self {
        Bits { term: build(&mut self.terms.borrow_mut()), ..self }
    }

    pub fn width(self) -> u32 {
        self.terms.borrow().width(self.term)
    }

    pub fn lanes(self) -> u32 {
        self.terms.borrow().lanes()
    }

    pub fn as_u64(self) -> Option<u64> {
        self.terms.borrow().as_u64(self.term)
    }

    /// A constant as wide as `self`.
    pub fn constant(self, value: i64) -> Self {
        let width = self.width();
        self.build(|terms| terms.constant(value as u64, width))
    }

    pub fn boolean(self, value: bool) -> Self {
        self.build(|terms| terms.boolean(value))
    }

    pub fn lane_id(self) -> Self {
        self.build(Terms::lane_id)
    }

    /// A value as wide as `self` that the named unconfirmed fact decides.
    pub fn unconfirmed(self, fact: &'static str, spread: Spread) -> Self {
        let width = self.width();
        self.build(|terms| terms.fresh("unconfirmed", width, spread, Role::Unconfirmed(fact)))
    }

    pub fn equals(self, other: Self) -> Self {
        self.build(|terms| terms.eq(self.term, other.term))
    }

    pub fn less(self, other: Self, signed: bool) -> Self {
        if signed { self.slt(other) } else { self.ult(other) }
    }

    pub fn least(self, other: Self, signed: bool) -> Self {
        if signed { self.smin(other) } else { self.umin(other) }
    }

    pub fn greatest(self, other: Self, signed: bool) -> Self {
        if signed { self.smax(other) } else { self.umax(other) }
    }

    pub fn extend(self, width: u32, signed: bool) -> Self {
        if signed { self.sext(width) } else { self.zext(width) }
    }

    pub fn low(self, width: u32) -> Self {
        self.extract(0, width)
    }

    pub fn noted(self, name: &'static str, operands: &[Self]) -> Self {
        self.build(|terms| terms.noted(name, &Vec::from_iter(operands.iter().map(|it| it.term)), self.term))
    }

    pub fn saturate(self, width: u32, signed: bool) -> Self {
        self.build(|terms| terms.saturate(self.term, width, signed))
    }

    pub fn dot_plus(self, other: Self, addend: Self, bits: u8, signed: [bool; 2], clamps: bool) -> Self {
        self.build(|terms| terms.dot_plus([self.term, other.term, addend.term], bits, signed, clamps))
    }

    pub fn magnitude(self) -> Self {
        self.sign().ite(self.constant(0) - self, self)
    }

    /// The sum and the carry out.
    pub fn add_with_carry(self, other: Self, carry: Self) -> [Self; 2] {
        let (sum, carry) = self.terms.borrow_mut().add_with_carry(self.term, other.term, carry.term);
        [sum, carry].map(|term| Bits { term, ..self })
    }

    /// The difference and the borrow out.
    pub fn sub_with_borrow(self, other: Self, borrow: Self) -> [Self; 2] {
        let (difference, borrow) = self.terms.borrow_mut().sub_with_borrow(self.term, other.term, borrow.term);
        [difference, borrow].map(|term| Bits { term, ..self })
    }

    /// The sum, and whether it overflows as a signed number.
    pub fn signed_add(self, other: Self) -> [Self; 2] {
        let sum = self + other;
        [sum, (sum.sign() ^ self.sign()) & (sum.sign() ^ other.sign())]
    }

    /// The difference, and whether it overflows as a signed number.
    pub fn signed_sub(self, other: Self) -> [Self; 2] {
        let difference = self - other;
        [difference, (self.sign() ^ other.sign()) & (difference.sign() ^ self.sign())]
    }

    /// The whole product, twice as wide.
    pub fn wide_mul(self, other: Self, signed: bool) -> Self {
        self.extend(2 * self.width(), signed) * other.extend(2 * self.width(), signed)
    }

    /// Every shift takes its count modulo the width.
    fn shift(self, shift: fn(&mut Terms, Term, Term) -> Term, count: Self) -> Self {
        let count = count.low(self.width().ilog2()).zext(self.width());
        self.build(|terms| shift(terms, self.term, count.term))
    }

    pub fn shift_left(self, count: Self) -> Self {
        self.shift(Terms::shl, count)
    }

    pub fn shift_right(self, count: Self, signed: bool) -> Self {
        self.shift(if signed { Terms::ashr } else { Terms::lshr }, count)
    }

    /// A value as wide as `self` with its low `count` bits set, `count` taken modulo the width.
    pub fn low_ones(self, count: Self) -> Self {
        !self.constant(-1).shift_left(count)
    }

    /// `count` bits from `offset` up, extended. A count of 0 gives 0, and one past the width takes all.
    pub fn field(self, offset: Self, count: Self, signed: bool) -> Self {
        let (shifted, count) = (self.shift_right(offset, signed), count.zext(self.width()));
        let width = self.constant(self.width().into());
        let cut = match (count.as_u64(), signed) {
            (Some(count), _) if (1..self.width().into()).contains(&count) => {
                shifted.low(count as u32).extend(self.width(), signed)
            }
            (_, true) => shifted.shift_left(width - count).shift_right(width - count, true),
            (_, false) => shifted & self.low_ones(count),
        };
        count.nonzero().ite(count.ult(width).ite(cut, shifted), self.constant(0))
    }

    /// `count` as 32 bits, or -1 if `self` has no bit set.
    pub fn or_none(self, count: Self) -> Self {
        let count = count.zext(32);
        self.nonzero().ite(count, count.constant(-1))
    }

    /// The number of leading bits that equal the sign, or -1 if all do.
    pub fn leading_signs(self) -> Self {
        let folded = self.sign().ite(!self, self);
        folded.or_none(folded.clz())
    }

    pub fn float_compare(self, orders: FloatOrder, other: Self) -> Self {
        self.build(|terms| terms.float_compare(orders, self.term, other.term))
    }

    /// Whether `self` is in one of the classes whose bits `classes` has set.
    pub fn float_class(self, classes: Self) -> Self {
        let is_in = |set: u16| self.build(|terms| terms.float_class(FloatClass(set), self.term));
        match classes.as_u64() {
            Some(set) => is_in(set as u16 & FloatClass::ALL),
            None => (0..10).fold(self.boolean(false), |any, class| any | is_in(1 << class) & classes.extract(class, 1)),
        }
    }

    /// The bitwise function of `inputs` whose truth table is the constant `self`.
    pub fn lookup3(self, inputs: [Self; 3]) -> Self {
        let table = self.as_u64().expect("a truth table is a constant") as u8;
        self.build(|terms| terms.lookup3(table, inputs.map(|input| input.term)))
    }
}
