//! Constructors. Mismatched widths are a bug in the caller, and panic.

use num_bigint::BigUint;

use super::{FloatClass, FloatOrder, Node, Op, Term, Terms, ones};

macro_rules! unary {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(&mut self, value: Term) -> Term {
            self.make(Op::$op, &[value], self.width(value))
        }
    )*};
}

macro_rules! binary {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(&mut self, left: Term, right: Term) -> Term {
            self.make(Op::$op, &[left, right], self.common_width(left, right))
        }
    )*};
}

macro_rules! compare {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(&mut self, left: Term, right: Term) -> Term {
            self.common_width(left, right);
            self.make(Op::$op, &[left, right], 1)
        }
    )*};
}

macro_rules! extreme {
    ($($name:ident $less:ident $smaller:literal),*) => {$(
        pub fn $name(&mut self, left: Term, right: Term) -> Term {
            let less = self.$less(left, right);
            if $smaller { self.ite(less, left, right) } else { self.ite(less, right, left) }
        }
    )*};
}

impl Terms {
    /// The simplified term for any operator.
    pub fn make(&mut self, op: Op, args: &[Term], width: u32) -> Term {
        assert!(width > 0, "{op:?} has no bits");
        let mut node = Node { op, args: args.into(), width };
        if node.op.is_commutative() {
            node.args.sort_by_key(|&arg| (self.as_constant(arg).is_some(), arg));
        }
        self.simplify(&node).unwrap_or_else(|| self.intern(node))
    }

    /// The low `width` bits of `value`.
    pub fn big_constant(&mut self, value: BigUint, width: u32) -> Term {
        self.make(Op::Const(value & ones(width)), &[], width)
    }

    pub fn constant(&mut self, value: u64, width: u32) -> Term {
        self.big_constant(value.into(), width)
    }

    pub fn all_ones(&mut self, width: u32) -> Term {
        self.big_constant(ones(width), width)
    }

    pub fn boolean(&mut self, value: bool) -> Term {
        self.constant(value.into(), 1)
    }

    unary!(not Not, popcount Popcount, clz Clz, ctz Ctz, reverse Reverse);
    binary!(and And, or Or, xor Xor, add Add, sub Sub, mul Mul, udiv UDiv, urem URem);
    binary!(shl Shl, lshr Lshr, ashr Ashr);
    compare!(eq Eq, ult Ult, slt Slt);
    extreme!(umin ult true, umax ult false, smin slt true, smax slt false);

    pub fn neg(&mut self, value: Term) -> Term {
        let zero = self.constant(0, self.width(value));
        self.sub(zero, value)
    }

    pub fn ne(&mut self, left: Term, right: Term) -> Term {
        let equal = self.eq(left, right);
        self.not(equal)
    }

    pub fn nonzero(&mut self, value: Term) -> Term {
        let zero = self.constant(0, self.width(value));
        self.ne(value, zero)
    }

    pub fn all(&mut self, conditions: impl IntoIterator<Item = Term>) -> Term {
        conditions.into_iter().fold(self.boolean(true), |all, next| self.and(all, next))
    }

    pub fn any(&mut self, conditions: impl IntoIterator<Item = Term>) -> Term {
        conditions.into_iter().fold(self.boolean(false), |any, next| self.or(any, next))
    }

    /// True where `condition` has `value`.
    pub fn literal(&mut self, condition: Term, value: bool) -> Term {
        if value { condition } else { self.not(condition) }
    }

    pub fn implies(&mut self, condition: Term, consequence: Term) -> Term {
        let otherwise = self.not(condition);
        self.or(otherwise, consequence)
    }

    pub fn ite(&mut self, condition: Term, if_true: Term, if_false: Term) -> Term {
        assert_eq!(self.width(condition), 1);
        self.make(Op::Ite, &[condition, if_true, if_false], self.common_width(if_true, if_false))
    }

    /// `width` bits of `value`, from bit `low` up.
    pub fn extract(&mut self, value: Term, low: u32, width: u32) -> Term {
        assert!(low + width <= self.width(value));
        self.make(Op::Extract(low), &[value], width)
    }

    pub fn sign(&mut self, value: Term) -> Term {
        self.extract(value, self.width(value) - 1, 1)
    }

    pub fn concat(&mut self, high: Term, low: Term) -> Term {
        self.make(Op::Concat, &[high, low], self.width(high) + self.width(low))
    }

    /// The concatenation of `parts`, lowest first.
    pub fn join(&mut self, parts: &[Term]) -> Term {
        if let [only] = parts {
            return *only;
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.join(low), self.join(high));
        self.concat(high, low)
    }

    /// `value` cut or zero-extended to `width`.
    pub fn zext(&mut self, value: Term, width: u32) -> Term {
        if width <= self.width(value) {
            return self.extract(value, 0, width);
        }
        let zeros = self.constant(0, width - self.width(value));
        self.concat(zeros, value)
    }

    /// `value` cut or sign-extended to `width`.
    pub fn sext(&mut self, value: Term, width: u32) -> Term {
        if width <= self.width(value) {
            return self.extract(value, 0, width);
        }
        self.make(Op::Sext, &[value], width)
    }

    /// The sum and the carry out. Every adder is spelled this way, so the prover can recognise it.
    pub fn add_with_carry(&mut self, left: Term, right: Term, carry: Term) -> (Term, Term) {
        self.with_extra_bit(Self::add, [left, right, carry])
    }

    /// The difference and the borrow out.
    pub fn sub_with_borrow(&mut self, left: Term, right: Term, borrow: Term) -> (Term, Term) {
        self.with_extra_bit(Self::sub, [left, right, borrow])
    }

    /// The bitwise function whose bit `4a + 2b + c` of `table` is the result for those inputs.
    pub fn lookup3(&mut self, table: u8, inputs: [Term; 3]) -> Term {
        let width = self.width(inputs[0]);
        let (zeros, all_ones) = (self.constant(0, width), self.all_ones(width));
        let mut rows: Vec<Term> = (0..8).map(|row| if table >> row & 1 == 0 { zeros } else { all_ones }).collect();
        for input in inputs.into_iter().rev() {
            rows = rows.chunks(2).map(|pair| self.bit_select(input, pair[1], pair[0])).collect();
        }
        rows[0]
    }

    /// Per bit, `mask ? if_set : if_clear`.
    pub fn bit_select(&mut self, mask: Term, if_set: Term, if_clear: Term) -> Term {
        if if_set == if_clear {
            return if_set;
        }
        let inverse = self.not(mask);
        let (set, clear) = (self.and(mask, if_set), self.and(inverse, if_clear));
        self.or(set, clear)
    }

    /// A signed `value` as the nearest number of `width` bits, which are fewer than it has.
    pub fn saturate(&mut self, value: Term, width: u32, signed: bool) -> Term {
        let most = self.big_constant(ones(width - u32::from(signed)), self.width(value));
        let least = if signed { self.not(most) } else { self.constant(0, self.width(value)) };
        let raised = self.smax(value, least);
        let clamped = self.smin(raised, most);
        self.extract(clamped, 0, width)
    }

    /// The sum of the products of two words' elements, in `width` bits. The first word says how many there are.
    pub fn dot(&mut self, words: [Term; 2], bits: [u8; 2], signed: [bool; 2], width: u32) -> Term {
        assert!(bits[0] + bits[1] <= 32, "each product fits in a word");
        let (zero, extend) = (self.constant(0, width), if signed.contains(&true) { Terms::sext } else { Terms::zext });
        let sum = (0..32 / u32::from(bits[0])).fold(zero, |sum, index| {
            let [left, right] = [0, 1].map(|side| {
                let element = self.extract(words[side], index * u32::from(bits[side]), bits[side].into());
                if signed[side] { self.sext(element, 32) } else { self.zext(element, 32) }
            });
            let product = self.mul(left, right);
            let product = extend(self, product, width);
            self.add(sum, product)
        });
        let name = |side: usize| format!("{}{}", if signed[side] { 's' } else { 'u' }, bits[side]);
        if width == 32 { self.noted(format!("dot.{}.{}", name(0), name(1)), &words, sum) } else { sum }
    }

    /// The dot product of two words plus a third, which is signed if either is. A clamp applies to the exact sum.
    pub fn dot_plus(&mut self, [left, right, addend]: [Term; 3], bits: u8, signed: [bool; 2], clamps: bool) -> Term {
        let (word, is_signed) = (self.dot([left, right], [bits; 2], signed, 32), signed.contains(&true));
        if !clamps {
            return self.add(word, addend);
        }
        let extend = if is_signed { Terms::sext } else { Terms::zext };
        let products = if bits < 16 { extend(self, word, 36) } else { self.dot([left, right], [bits; 2], signed, 36) };
        let extended = extend(self, addend, 36);
        let exact = self.add(products, extended);
        let clamped = self.saturate(exact, 32, is_signed);
        if bits < 16 {
            self.noted(if is_signed { "sadd-sat" } else { "uadd-sat" }, &[word, addend], clamped)
        } else {
            clamped
        }
    }

    pub fn float_compare(&mut self, orders: FloatOrder, left: Term, right: Term) -> Term {
        self.common_width(left, right);
        self.make(Op::FloatCompare(orders), &[left, right], 1)
    }

    pub fn float_class(&mut self, classes: FloatClass, value: Term) -> Term {
        self.make(Op::FloatClass(classes), &[value], 1)
    }

    pub fn lane_id(&mut self) -> Term {
        self.make(Op::LaneId, &[], 32)
    }

    pub fn lane_bit(&mut self, mask: Term) -> Term {
        assert!(self.is_uniform(mask) && self.width(mask) == self.lanes);
        self.make(Op::LaneBit, &[mask], 1)
    }

    pub fn ballot(&mut self, condition: Term) -> Term {
        assert_eq!(self.width(condition), 1);
        self.make(Op::Ballot, &[condition], self.lanes)
    }

    /// The mask of the lanes of `exec` where `condition` holds.
    pub fn active_ballot(&mut self, condition: Term, exec: Term) -> Term {
        let active = self.lane_bit(exec);
        let voting = self.and(condition, active);
        self.ballot(voting)
    }

    pub fn read_lane(&mut self, value: Term, index: Term) -> Term {
        assert_eq!(self.width(index), 32);
        self.make(Op::ReadLane, &[value, index], self.width(value))
    }

    /// `value` in the lowest lane of `exec`, or in lane 0 if there is none.
    pub fn read_first_lane(&mut self, value: Term, exec: Term) -> Term {
        let lowest = self.ctz(exec);
        let index = self.zext(lowest, 32);
        self.read_lane(value, index)
    }

    fn with_extra_bit(&mut self, step: fn(&mut Self, Term, Term) -> Term, operands: [Term; 3]) -> (Term, Term) {
        let width = self.common_width(operands[0], operands[1]);
        assert_eq!(self.width(operands[2]), 1);
        let [left, right, bit] = operands.map(|operand| self.zext(operand, width + 1));
        let partial = step(self, left, right);
        let whole = step(self, partial, bit);
        (self.extract(whole, 0, width), self.sign(whole))
    }

    fn common_width(&self, left: Term, right: Term) -> u32 {
        assert_eq!(self.width(left), self.width(right), "operand widths differ");
        self.width(left)
    }
}
