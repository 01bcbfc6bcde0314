//! Exact integer arithmetic on forms, in a normal form. Proofs trust this.
//!
//! A wrapped sum is `s - 2^32 * floor(s / 2^32)`, and multiples of the divisor are taken out of
//! every floor. The carries out of a column therefore add up to one floor of the column's total,
//! in whatever order it was summed. Everything recorded here holds for all inputs.

use itertools::Itertools;
use num_bigint::BigInt;
use num_traits::{One, Signed};
use rustc_hash::{FxHashMap, FxHashSet};

use super::LIMB;
use super::form::{Atom, LinearForm, Range, power};
use super::words::{self, Samples};
use crate::term::Term;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    /// The unsigned value of a variable, or of an operator that has no arithmetic meaning here.
    Opaque(Term),
    /// A form under a name, so that its parts do not spread.
    Alias(LinearForm),
    /// A form divided by this power of two, rounded down.
    Floor(LinearForm, u32),
    /// A form divided by this positive number, rounded down.
    Quotient(LinearForm, BigInt),
    Product(LinearForm, LinearForm),
    /// The bitwise "and" of two forms that are never negative.
    And(LinearForm, LinearForm),
}

/// A form that has two values: `if_clear`, or `if_set` where the form `bit` is 1 and not 0.
pub struct Switch {
    pub bit: LinearForm,
    pub if_clear: BigInt,
    pub if_set: BigInt,
}

#[derive(Default)]
pub struct Algebra {
    atoms: Vec<(Definition, Range)>,
    /// The atom for each definition, or a form that it turned out to equal.
    defined: FxHashMap<Definition, LinearForm>,
    /// By core. Parts cancel, so these are often far tighter than the atoms' ranges suggest.
    ranges: FxHashMap<LinearForm, Range>,
    /// Only for sums of products: each atom's samples, and the forms that were written over words.
    samples: Option<(Vec<Samples>, FxHashSet<LinearForm>)>,
}

impl Algebra {
    /// One for long sums of products. It keeps a product of two words whole, multiplies by a constant
    /// exactly, and looks closely at each carry that seems to be constant.
    pub fn for_products() -> Self {
        Algebra { samples: Some(Default::default()), ..Algebra::default() }
    }

    pub(super) fn is_for_products(&self) -> bool {
        self.samples.is_some()
    }

    /// Records the range that `form` has over words, if its samples are such that this may be news.
    pub(super) fn look_closely(&mut self, form: &LinearForm, is_promising: impl Fn(&Samples) -> bool) {
        if let Some((atoms, seen)) = &mut self.samples
            && is_promising(&words::sample(atoms, form))
            && seen.insert(form.clone())
        {
            self.bounded(form.clone(), self.range_in_words(form));
        }
    }

    /// Records that `form` is an unsigned number of this width, and that nothing carries out of it.
    pub fn word(&mut self, form: LinearForm, width: u32) -> LinearForm {
        let form = self.bounded(form, Range::unsigned(width));
        self.floor(&form, width);
        form
    }

    /// In order of creation: each is defined by earlier ones.
    pub fn atoms(&self) -> &[(Definition, Range)] {
        &self.atoms
    }

    pub fn define(&mut self, definition: Definition, range: Range) -> LinearForm {
        let atom: Atom = self.atoms.len();
        let form = self.defined.entry(definition).or_insert_with_key(|definition| {
            if let Some((atoms, _)) = &mut self.samples {
                atoms.push(words::sample_atom(atoms, definition, &range));
            }
            self.atoms.push((definition.clone(), range.clone()));
            LinearForm::atom(atom)
        });
        let form = form.clone();
        self.bounded(form, range)
    }

    pub fn range(&self, form: &LinearForm) -> Range {
        if let Some(value) = form.as_constant() {
            return Range::between(value.clone(), value.clone());
        }
        let (scale, core) = form.factor();
        self.core_range(&core).affine(&scale, &form.constant)
    }

    fn core_range(&self, core: &LinearForm) -> Range {
        self.ranges.get(core).cloned().unwrap_or_else(|| {
            let parts = core.parts.iter().map(|(atom, factor)| self.atoms[*atom].1.affine(factor, &BigInt::ZERO));
            parts.fold(Range::unsigned(0), |sum, part| sum.plus(&part))
        })
    }

    /// Records that `form` is always within `range`. Returns it, or the one value that it can have.
    pub fn bounded(&mut self, form: LinearForm, range: Range) -> LinearForm {
        if form.as_constant().is_some() {
            return form;
        }
        let (scale, core) = form.factor();
        let range = self.core_range(&core).meet(range.preimage(&scale, &form.constant));
        assert!(range.low <= range.high, "a form has no possible value");
        let only = (range.low == range.high).then(|| LinearForm::constant(&range.low * scale + &form.constant));
        match core.as_atom() {
            Some(atom) => self.atoms[atom].1 = range,
            None => drop(self.ranges.insert(core, range)),
        }
        only.unwrap_or(form)
    }

    pub fn as_switch(&self, form: &LinearForm) -> Option<Switch> {
        let (scale, core) = form.as_constant().is_none().then(|| form.factor())?;
        let Range { low, high } = self.core_range(&core);
        let value = |core: &BigInt| core * &scale + &form.constant;
        (&high - &low).is_one().then(|| Switch {
            if_clear: value(&low),
            if_set: value(&high),
            bit: core.affine(1, -low),
        })
    }

    /// `left + factor * right`.
    pub fn sum(&mut self, left: &LinearForm, factor: impl Into<BigInt>, right: &LinearForm) -> LinearForm {
        let factor = factor.into();
        let range = self.range(left).plus(&self.range(right).affine(&factor, &BigInt::ZERO));
        self.bounded(left.plus(&factor, right), range)
    }

    /// `form` modulo `2^bits`.
    pub fn wrap(&mut self, form: &LinearForm, bits: u32) -> LinearForm {
        let excess = self.floor(form, bits);
        self.bounded(form.plus(&-power(bits), &excess), Range::unsigned(bits))
    }

    /// `form` divided by `2^bits`, rounded down.
    pub fn floor(&mut self, form: &LinearForm, bits: u32) -> LinearForm {
        // Among columns, a floor by fewer bits than a word would be a second name for a carry.
        let twos =
            Some(form.twos(bits)).filter(|&twos| twos == bits || bits < LIMB || !self.is_for_products()).unwrap_or(0);
        if twos > 0 || bits == 0 {
            let halved = form.map(|coefficient| coefficient >> twos, &form.constant >> twos);
            return if twos == bits { halved } else { self.floor(&halved, bits - twos) };
        }
        if bits > LIMB {
            let upper = self.floor(form, LIMB);
            return self.floor(&upper, bits - LIMB);
        }
        let (quotient, rest) = form.divide(bits);
        if rest.leans_negative(&power(bits - 1)) {
            return self.floor(&form.affine(-1, -1), bits).affine(-1, -1);
        }
        if self.is_for_products() && self.plain_floor(form, bits).is_none() {
            self.look_closely(form, |samples| samples.iter().map(|value| value >> bits).all_equal());
        }
        let rounded = self.floor_of_rest(&rest, bits);
        let Some(plain) = self.plain_floor(form, bits) else {
            let range = self.range(form).shifted_right(bits);
            return self.bounded(quotient.plus(&BigInt::one(), &rounded), range);
        };
        // Other forms with this rest may have no such bounds of their own.
        let solved = plain.plus(&-BigInt::one(), &quotient);
        if rounded.as_atom().is_some_and(|atom| solved.parts.iter().all(|part| part.0 < atom)) {
            let range = self.range(&rounded);
            let solved = self.bounded(solved, range);
            self.defined.insert(Definition::Floor(rest, bits), solved);
        }
        plain
    }

    /// The floor, if the form's range leaves it linear.
    fn plain_floor(&self, form: &LinearForm, bits: u32) -> Option<LinearForm> {
        let range = self.range(form).shifted_right(bits);
        if range.low == range.high {
            return Some(LinearForm::constant(range.low));
        }
        let Switch { bit, if_clear, if_set } = self.as_switch(form)?;
        Some(bit.affine((if_set >> bits) - (&if_clear >> bits), if_clear >> bits))
    }

    fn floor_of_rest(&mut self, rest: &LinearForm, bits: u32) -> LinearForm {
        if let Some(plain) = self.plain_floor(rest, bits) {
            return plain;
        }
        // floor((r + floor(x / m)) / n) = floor((m r + x) / m n), and -floor(x / m) = floor((m - 1 - x) / m).
        let nested = rest.parts.iter().find_map(|(atom, sign)| match &self.atoms[*atom].0 {
            Definition::Floor(inner, more) if sign.magnitude().is_one() && bits + more <= LIMB => {
                let others = rest.plus(&-sign, &LinearForm::atom(*atom));
                let rounding = if sign.is_negative() { power(*more) - 1 } else { BigInt::ZERO };
                Some((others.affine(power(*more), rounding).plus(sign, inner), bits + more))
            }
            _ => None,
        });
        if let Some((merged, bits)) = nested {
            return self.floor(&merged, bits);
        }
        let range = self.range(rest).shifted_right(bits);
        self.define(Definition::Floor(rest.clone(), bits), range)
    }

    /// The product, with one atom for the product of the two cores.
    pub fn product(&mut self, left: &LinearForm, right: &LinearForm) -> LinearForm {
        for (form, other) in [(left, right), (right, left)] {
            if let Some(factor) = other.as_constant() {
                return form.affine(factor.clone(), 0);
            }
        }
        let ((left_scale, left_core), (right_scale, right_core)) = (left.factor(), right.factor());
        let (left_range, right_range) = (self.core_range(&left_core), self.core_range(&right_core));
        let Range { low, high } = &left_range;
        let cores = if left_core == right_core && (high - low).is_one() {
            left_core.affine(low + high, -low * high)
        } else {
            let (first, second) = ((&left_core).min(&right_core), (&left_core).max(&right_core));
            self.define(Definition::Product(first.clone(), second.clone()), left_range.times(&right_range))
        };
        let product = right
            .affine(left.constant.clone(), 0)
            .plus(&(&left_scale * &right.constant), &left_core)
            .plus(&(left_scale * right_scale), &cores);
        let range = self.range(left).times(&self.range(right));
        self.bounded(product, range)
    }

    /// `if_set` where the form `bit` is 1, and `if_clear` where it is 0.
    pub fn select(&mut self, bit: &LinearForm, if_set: &LinearForm, if_clear: &LinearForm) -> LinearForm {
        let difference = self.sum(if_set, -1, if_clear);
        let step = self.product(bit, &difference);
        let Range { low, high } = self.range(if_set);
        let range = self.range(if_clear).hull(low).hull(high);
        let form = if_clear.plus(&BigInt::one(), &step);
        // The range of a name holds over words too, where that of the parts is far wider.
        if self.is_for_products() && difference.as_constant().is_none() && range.high > BigInt::one() {
            return self.define(Definition::Alias(form), range);
        }
        self.bounded(form, range)
    }
}
