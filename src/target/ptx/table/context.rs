//! What a meaning can see and change besides its operands.

use std::ops::{Deref, DerefMut};

use crate::target::ptx::form::Variant;
use crate::term::{Role, Spread, Term, Terms};

/// The state of a thread that no operand names.
#[derive(Clone, Copy, Debug)]
pub struct Flags {
    /// The carry flag as `addc` reads it, and as `subc` does. An instruction that sets one leaves
    /// the other unconfirmed: the manual has them equal, and ptxas compiles them as opposites.
    pub carry: Term,
    pub borrow: Term,
    pub has_read_active_mask: bool,
}

pub struct Operation<'a> {
    pub terms: &'a mut Terms,
    pub form: &'static Variant,
    pub flags: Flags,
    /// Who picks the values that the manual leaves undefined.
    pub undefined: Role,
}

impl Operation<'_> {
    pub fn has(&self, modifier: &str) -> bool {
        self.form.has(modifier)
    }

    /// Whether the last type is signed.
    pub fn is_signed(&self) -> bool {
        self.form.types.last().is_some_and(|ty| ty.is_signed())
    }

    pub fn unconfirmed(&mut self, fact: &'static str, width: u32) -> Term {
        self.fresh("unconfirmed", width, Spread::PerLane, Role::Unconfirmed(fact))
    }

    /// `value` where `condition` holds, and what the named fact decides elsewhere.
    pub fn confirmed_if(&mut self, condition: Term, value: Term, fact: &'static str) -> Term {
        let otherwise = self.unconfirmed(fact, self.terms.width(value));
        self.ite(condition, value, otherwise)
    }

    /// A constant as wide as `like`.
    pub fn like(&mut self, like: Term, value: u64) -> Term {
        self.terms.constant(value, self.terms.width(like))
    }

    /// `value` cut or extended, by the last type's signedness.
    pub fn extend(&mut self, value: Term, width: u32) -> Term {
        if self.is_signed() { self.sext(value, width) } else { self.zext(value, width) }
    }

    pub fn less(&mut self, left: Term, right: Term) -> Term {
        if self.is_signed() { self.slt(left, right) } else { self.ult(left, right) }
    }

    /// Applies `step` to the operands, or to each half of them if the type is packed.
    pub fn per_element(&mut self, args: &[Term], step: fn(&mut Self, &[Term]) -> Term) -> Term {
        if !self.form.types[0].packed {
            return step(self, args);
        }
        let halves = [0, 16].map(|low| {
            let half: Vec<Term> = args.iter().map(|&arg| self.extract(arg, low, 16)).collect();
            step(self, &half)
        });
        self.join(&halves)
    }

    /// A float operand as `.ftz` leaves it.
    pub fn flushed(&mut self, value: Term) -> Term {
        if self.has("ftz") { self.flush_denormal(value) } else { value }
    }

    /// `condition` joined with the last operand, if a `.and`, `.or` or `.xor` modifier asks for it.
    pub fn combine(&mut self, condition: Term, args: &[Term]) -> Term {
        let other = args[args.len() - 1];
        match () {
            () if self.has("and") => self.and(condition, other),
            () if self.has("or") => self.or(condition, other),
            () if self.has("xor") => self.xor(condition, other),
            () => condition,
        }
    }
}

impl Deref for Operation<'_> {
    type Target = Terms;

    fn deref(&self) -> &Terms {
        self.terms
    }
}

impl DerefMut for Operation<'_> {
    fn deref_mut(&mut self) -> &mut Terms {
        self.terms
    }
}
