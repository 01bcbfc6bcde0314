//! Splits wide values into limbs joined by carries. Proofs trust this.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{LIMB, slices};
use crate::term::{Bounds, Node, Op, Term, Terms, ones};

/// Wider products stay whole, as their limb products grow with the square of the width.
pub const WIDEST_PRODUCT: u32 = 2048;
const FEWEST_PRODUCTS: u32 = 8;
const DEEPEST_OR: u32 = 8;

type Adder = fn(&mut Terms, Term, Term, Term) -> (Term, Term);

/// What becomes of a shift of more than two limbs by a variable. Each suits code that does the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WideShifts {
    ByLimbs,
    Whole,
}

/// A term equal to `root`, in which only adders, products and rare operators exceed a limb, and no
/// shift has a constant count.
pub fn split(terms: &mut Terms, root: Term, shifts: WideShifts) -> Term {
    let has_products = has_products(terms, root);
    let mut splitter = Splitter { terms, shifts, has_products, limbs: FxHashMap::default() };
    for term in splitter.terms.cone([root]) {
        let limbs = splitter.split(&splitter.terms.node(term).clone());
        splitter.limbs.insert(term, limbs);
    }
    splitter.terms.join(&splitter.limbs[&root])
}

/// Whether it has enough products of words to hold a long sum of them.
pub fn has_products(terms: &Terms, root: Term) -> bool {
    let products = terms.cone([root]).into_iter().filter(|&term| terms.node(term).op == Op::Mul);
    products.map(|term| (terms.width(term) / (2 * LIMB)).pow(2)).fold(0, u32::saturating_add) >= FEWEST_PRODUCTS
}

struct Splitter<'a> {
    terms: &'a mut Terms,
    shifts: WideShifts,
    has_products: bool,
    /// Lowest first; only the last may be narrower than a limb.
    limbs: FxHashMap<Term, Vec<Term>>,
}

impl Splitter<'_> {
    fn split(&mut self, node: &Node) -> Vec<Term> {
        let args = node.args.iter().map(|arg| self.limbs[arg].clone()).collect_vec();
        let width = node.width;
        let wide = args.iter().any(|limbs| limbs.len() > 1);
        let count = node.args.last().and_then(|&count| self.terms.as_u64(count)).filter(|&count| count < width.into());
        let pieces = match (&node.op, &args[..], count.map(|count| count as u32)) {
            (&Op::Extract(low), [value], _) => self.slice(value, low, width),
            (Op::Concat, [high, low], _) => [&low[..], high].concat(),
            (Op::Sext, [value], _) => self.sign_extend(value.clone(), width),
            (Op::Shl, [value, _], Some(count)) => {
                [vec![self.terms.constant(0, count)], self.slice(value, 0, width - count)].concat()
            }
            (Op::Lshr, [value, _], Some(count)) => {
                [self.slice(value, count, width - count), vec![self.terms.constant(0, count)]].concat()
            }
            (Op::Ashr, [value, _], Some(count)) => {
                let kept = self.slice(value, count, width - count);
                self.sign_extend(kept, width)
            }
            (Op::Shl | Op::Lshr | Op::Ashr, [value, count], None)
                if self.shifts == WideShifts::ByLimbs && width > 2 * LIMB && width.is_multiple_of(LIMB) =>
            {
                self.barrel(&node.op, value.clone(), count)
            }
            (Op::Shl | Op::Lshr | Op::Ashr, [value, count], None) if !wide => {
                vec![self.shift(&node.op, value[0], count[0])]
            }
            (Op::Not | Op::And | Op::Or | Op::Xor, ..) => self.limb_by_limb(&node.op, &[], &args),
            (Op::Ite, [condition, arms @ ..], _) => self.limb_by_limb(&Op::Ite, condition, arms),
            (Op::Add, [left, right], _)
                if width == 2 * LIMB && (self.adds_to_product(left, right) || self.adds_to_product(right, left)) =>
            {
                self.whole(node, &args)
            }
            (Op::Add | Op::Sub, ..) if wide => self.sum(node),
            (Op::Mul, [left, right], _) if width > 2 * LIMB && self.multiplies_signed_words(node) => {
                let product = self.product(&left[..2], &right[..2]);
                self.sign_extend(product, width)
            }
            (Op::Mul, [left, right], _) if wide && width <= WIDEST_PRODUCT => self.product(left, right),
            (Op::Popcount, [value], _) if wide => self.count_ones(value, width),
            (Op::Eq, [value, zero], _) if self.has_products && self.is_carry_test(node) => {
                let carries = self.below(zero, value);
                vec![self.terms.not(carries)]
            }
            (Op::Eq, [left, right], _) => {
                let equal =
                    left.iter().zip(right).map(|(&left, &right)| self.equal(left, right, DEEPEST_OR)).collect_vec();
                vec![self.terms.all(equal)]
            }
            // This says that a count is in range, in the way that `barrel` does.
            (Op::Ult, [left, _], _) if left.len() > 2 && self.is_its_width(node.args[1]) => {
                let width = self.terms.width(node.args[0]);
                let above = self.slice(left, width.ilog2(), width - width.ilog2());
                let excesses = above.into_iter().map(|piece| self.terms.nonzero(piece)).collect_vec();
                let exceeds = self.terms.any(excesses);
                vec![self.terms.not(exceeds)]
            }
            (Op::Ult, [left, right], _) if wide => vec![self.below(left, right)],
            (Op::Slt, [left, right], _) if wide => {
                let (left, right) = (self.flip_sign(left), self.flip_sign(right));
                vec![self.below(&left, &right)]
            }
            _ => self.whole(node, &args),
        };
        self.regroup(&pieces).into_iter().map(|limb| slices::respell(self.terms, limb)).collect()
    }

    /// Whether `term` is a constant that equals its width, which is a power of two.
    fn is_its_width(&self, term: Term) -> bool {
        let width = self.terms.width(term);
        width.is_power_of_two() && self.terms.as_u64(term) == Some(width.into())
    }

    /// Whether both factors fit in a signed limb, so that the product fits in two, and one may be negative.
    fn multiplies_signed_words(&self, product: &Node) -> bool {
        let mut bounds = Bounds::default();
        product.args.iter().any(|factor| !self.terms.is_zero(self.limbs[factor][1]))
            && product.args.iter().all(|&factor| bounds.signed_bits(self.terms, factor) <= LIMB)
    }

    fn whole(&mut self, node: &Node, args: &[Vec<Term>]) -> Vec<Term> {
        let operands = args.iter().map(|limbs| self.terms.join(limbs)).collect_vec();
        vec![self.terms.make(node.op.clone(), &operands, node.width)]
    }

    /// Two shifts the same way give the same in either order, which takes Z3 long to see. The older count goes first.
    fn shift(&mut self, op: &Op, value: Term, count: Term) -> Term {
        let Node { op: inner, args, width } = self.terms.node(value).clone();
        if inner != *op || args[1] <= count {
            return self.terms.make(op.clone(), &[value, count], width);
        }
        let first = self.terms.make(inner.clone(), &[args[0], count], width);
        self.terms.make(inner, &[first, args[1]], width)
    }

    /// The limbs' counts, added in one limb: no term has 2^32 bits.
    fn count_ones(&mut self, limbs: &[Term], width: u32) -> Vec<Term> {
        let terms = &mut *self.terms;
        let total = limbs.iter().fold(terms.constant(0, LIMB), |total, &limb| {
            let word = terms.zext(limb, LIMB);
            let count = terms.popcount(word);
            terms.add(total, count)
        });
        vec![total, terms.constant(0, width - LIMB)]
    }

    /// Words are added to a product whole: limb by limb, ranges cannot show that `a * b + c + d` fits.
    fn adds_to_product(&mut self, product: &[Term], addend: &[Term]) -> bool {
        let whole = self.terms.join(product);
        let is_small = self.terms.is_zero(addend[1]) || self.as_bit(&addend[1..]).is_some();
        is_small && matches!(self.terms.node(whole).op, Op::Mul | Op::Add)
    }

    /// Compilers make `x != 0` of the carry out of `x + -x`, which a Montgomery reduction has in each row.
    fn is_carry_test(&self, equation: &Node) -> bool {
        let value = self.terms.node(equation.args[0]);
        self.terms.is_zero(equation.args[1])
            && value.width == 2 * LIMB
            && matches!(value.op, Op::Add | Op::Mul | Op::Extract(_))
    }

    /// The limbs of the value that `pieces` make up, lowest first.
    fn regroup(&mut self, pieces: &[Term]) -> Vec<Term> {
        let (mut limbs, mut filled): (Vec<Term>, u32) = (Vec::new(), 0);
        for &piece in pieces {
            let (mut low, width) = (0, self.terms.width(piece));
            while low < width {
                let taken = (LIMB - filled).min(width - low);
                let part = self.terms.extract(piece, low, taken);
                match limbs.last_mut() {
                    Some(limb) if filled > 0 => *limb = self.terms.concat(part, *limb),
                    _ => limbs.push(part),
                }
                (low, filled) = (low + taken, (filled + taken) % LIMB);
            }
        }
        limbs
    }

    /// The pieces of `width` bits from bit `low` up.
    fn slice(&mut self, limbs: &[Term], low: u32, width: u32) -> Vec<Term> {
        let piece = |index: u32| {
            let (start, end) = (low.max(index * LIMB), (low + width).min((index + 1) * LIMB));
            self.terms.extract(limbs[index as usize], start % LIMB, end - start)
        };
        (low / LIMB..(low + width).div_ceil(LIMB)).map(piece).collect()
    }

    fn sign_extend(&mut self, mut pieces: Vec<Term>, width: u32) -> Vec<Term> {
        let mut filled: u32 = pieces.iter().map(|&piece| self.terms.width(piece)).sum();
        let sign = self.terms.sign(pieces[pieces.len() - 1]);
        while filled < width {
            let copies = (LIMB - filled % LIMB).min(width - filled);
            pieces.push(self.terms.sext(sign, copies));
            filled += copies;
        }
        pieces
    }

    /// Moves whole limbs by each high bit of `count` in turn, then bits across neighbouring limbs.
    fn barrel(&mut self, op: &Op, mut limbs: Vec<Term>, count: &[Term]) -> Vec<Term> {
        let terms = &mut *self.terms;
        let (size, sign, zero) = (limbs.len(), terms.sign(limbs[limbs.len() - 1]), terms.constant(0, LIMB));
        let fill = if *op == Op::Ashr { terms.sext(sign, LIMB) } else { zero };
        let source = |limbs: &[Term], index: usize, distance: usize| {
            let from = if *op == Op::Shl { index.checked_sub(distance) } else { Some(index + distance) };
            from.and_then(|from| limbs.get(from).copied()).unwrap_or(fill)
        };
        let (inner_bits, stages) = (LIMB.ilog2(), size.next_power_of_two().ilog2());
        for stage in (0..stages).rev() {
            let moves = terms.extract(count[0], inner_bits + stage, 1);
            limbs = (0..size).map(|index| terms.ite(moves, source(&limbs, index, 1 << stage), limbs[index])).collect();
        }
        let excess = terms.extract(count[0], inner_bits + stages, LIMB - inner_bits - stages);
        let excesses = count[1..].iter().chain([&excess]).map(|&part| terms.nonzero(part)).collect_vec();
        let (empties, inner) = (terms.any(excesses), terms.extract(count[0], 0, inner_bits));
        let inner = terms.zext(inner, 2 * LIMB);
        let limb = |index: usize| {
            let (own, next) = (limbs[index], source(&limbs, index, 1));
            let (pair, shift, low) =
                if *op == Op::Shl { ([next, own], Op::Shl, LIMB) } else { ([own, next], Op::Lshr, 0) };
            let pair = terms.join(&pair);
            let shifted = terms.make(shift, &[pair, inner], 2 * LIMB);
            let shifted = terms.extract(shifted, low, LIMB);
            terms.ite(empties, fill, shifted)
        };
        (0..size).map(limb).collect()
    }

    fn limb_by_limb(&mut self, op: &Op, shared: &[Term], args: &[Vec<Term>]) -> Vec<Term> {
        let limb = |index: usize| {
            let operands = shared.iter().copied().chain(args.iter().map(|limbs| limbs[index])).collect_vec();
            let pieced =
                if let [left, right] = operands[..] { slices::combine(self.terms, op, left, right) } else { None };
            pieced.unwrap_or_else(|| self.terms.make(op.clone(), &operands, self.terms.width(args[0][index])))
        };
        (0..args[0].len()).map(limb).collect()
    }

    /// One chain for `a + b`, `a - b`, `a + b + bit` and `a - b - bit`.
    fn sum(&mut self, node: &Node) -> Vec<Term> {
        let (first, second) = (node.args[0], node.args[1]);
        let with_carry = |inner: Term, extended: Term| {
            let inner = Some(self.terms.node(inner)).filter(|inner| inner.op == node.op)?;
            Some((inner.args[0], inner.args[1], self.as_bit(&self.limbs[&extended])?))
        };
        let fused = with_carry(first, second).or_else(|| with_carry(second, first).filter(|_| node.op == Op::Add));
        let (left, right, carry) = fused.unwrap_or_else(|| (first, second, self.terms.boolean(false)));
        let adder = if node.op == Op::Add { Terms::add_with_carry } else { Terms::sub_with_borrow };
        chain(self.terms, adder, &self.limbs[&left], &self.limbs[&right], carry).0
    }

    /// The Boolean that `limbs` are the zero extension of.
    fn as_bit(&self, limbs: &[Term]) -> Option<Term> {
        let mut value = limbs[1..].iter().all(|&limb| self.terms.is_zero(limb)).then_some(limbs[0])?;
        while self.terms.width(value) > 1 {
            let node = self.terms.node(value);
            value = match (&node.op, &node.args[..]) {
                (Op::Concat, &[high, low]) if self.terms.is_zero(high) => low,
                (Op::Extract(0), &[whole]) => whole,
                _ => return None,
            };
        }
        Some(value)
    }

    /// An "or" is 0 if all its operands are, and an "xor" if its two are equal.
    fn equal(&mut self, left: Term, right: Term, depth: u32) -> Term {
        let Node { op, args, .. } = self.terms.node(left).clone();
        match op {
            Op::Xor if self.terms.is_zero(right) => self.terms.eq(args[0], args[1]),
            Op::Or if self.terms.is_zero(right) && depth > 0 => {
                let [first, second] = [0, 1].map(|index| self.equal(args[index], right, depth - 1));
                self.terms.and(first, second)
            }
            _ => self.terms.eq(left, right),
        }
    }

    fn below(&mut self, left: &[Term], right: &[Term]) -> Term {
        let no_borrow = self.terms.boolean(false);
        chain(self.terms, Terms::sub_with_borrow, left, right, no_borrow).1
    }

    fn flip_sign(&mut self, limbs: &[Term]) -> Vec<Term> {
        let (&top, lower) = limbs.split_last().expect("a value has limbs");
        let width = self.terms.width(top);
        let sign_bit = self.terms.big_constant(ones(width) ^ ones(width - 1), width);
        [lower, &[self.terms.xor(top, sign_bit)]].concat()
    }

    /// Long multiplication. A product of two limbs plus two more limbs fits in a double limb.
    fn product(&mut self, left: &[Term], right: &[Term]) -> Vec<Term> {
        let terms = &mut *self.terms;
        let zero = terms.constant(0, LIMB);
        let mut columns = vec![zero; left.len()];
        for (row, &factor) in right.iter().enumerate() {
            let mut carry = zero;
            for (column, &limb) in columns[row..].iter_mut().zip(left) {
                let [limb, factor, so_far, carried] = [limb, factor, *column, carry].map(|x| terms.zext(x, 2 * LIMB));
                let product = terms.mul(limb, factor);
                let total = [so_far, carried].into_iter().fold(product, |sum, next| terms.add(sum, next));
                (*column, carry) = (terms.extract(total, 0, LIMB), terms.extract(total, LIMB, LIMB));
            }
        }
        columns.into_iter().zip(left).map(|(column, &like)| terms.zext(column, terms.width(like))).collect()
    }
}

fn chain(terms: &mut Terms, adder: Adder, left: &[Term], right: &[Term], mut carry: Term) -> (Vec<Term>, Term) {
    let mut limbs = Vec::new();
    for (&left, &right) in left.iter().zip(right) {
        let (limb, carry_out) = adder(terms, left, right, carry);
        limbs.push(limb);
        carry = carry_out;
    }
    (limbs, carry)
}
