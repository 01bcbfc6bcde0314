//! Replaces a wide quotient or remainder by a constant with words of the goal that equal it. Proofs trust this.
//!
//! Let `R` be `x % p`, and `W` a number of `k` bits whose words [`guess`] suggests. If `W - R` has a form whose
//! coefficients allow it, the Chinese remainder theorem gives a form `E` with `E = R` modulo `p` and `E = W` modulo
//! `2^k`, for all inputs. That stays true when multiples of both moduli are added, so [`Premises::least_range`] may
//! look for the `E` that is nearest to zero. If its range is shorter than `2^k`, then `W` determines `E`, and `R` is
//! `W` less a few times `p`. What the code does with `W` from there on is a lemma that has no products.
//!
//! This needs no knowledge of how the quotient was estimated, so it covers Montgomery's, Barrett's and Solinas's methods.

mod guess;
mod premises;
mod signed;

use itertools::Itertools;
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed, ToPrimitive};
use rustc_hash::FxHashMap;

use super::LIMB;
use super::algebra::{Algebra, Definition};
use super::form::{LinearForm, Range, power};
use super::narrow::upper_bound;
use crate::term::{Bound, Bounds, Division, Op, Role, Spread, Term, Terms, ones};
use guess::Guesser;
use premises::Premises;
pub use signed::with_reciprocals;

/// The most times that the modulus is still to be subtracted.
const MOST_SUBTRACTIONS: u32 = 12;

/// The quotients and remainders in `goal` of more than a word by a constant, operands first.
pub fn divisions(terms: &Terms, goal: Term) -> Vec<Term> {
    let is_division = |&term: &Term| {
        let node = terms.node(term);
        matches!(node.op, Op::UDiv | Op::URem)
            && node.width > LIMB
            && terms.as_constant(node.args[1]).is_some_and(|divisor| divisor.count_ones() > 1)
    };
    terms.cone([goal]).into_iter().filter(is_division).collect()
}

/// The remainders in `goal` by a modulus just below a power of two, each with a spelling as folds that is not yet proven.
pub fn folds(terms: &mut Terms, goal: Term) -> Vec<(Term, Term)> {
    let mut bounds = Bounds::default();
    for (conjunct, holds) in terms.conjuncts(goal) {
        upper_bound(terms, conjunct, holds)
            .into_iter()
            .for_each(|(value, most)| bounds.assume(value, Bound::up_to(most)));
    }
    let divisions = divisions(terms, goal);
    let fold = |division: Term| {
        let node = terms.node(division).clone();
        let (dividend, divisor) =
            (node.args[0], terms.as_constant(node.args[1]).filter(|_| node.op == Op::URem)?.clone());
        let most = ones(bounds.of(terms, dividend).max.bits() as u32);
        let mut spelling = Division { terms, dividend, most };
        spelling.folds(&divisor).then(|| (division, spelling.remainder(&divisor)))
    };
    divisions.into_iter().filter_map(fold).collect()
}

/// The same goal, with each remainder by an even word as the dividend less a multiple. Code for it halves the dividend
/// before it finds the quotient, and the range of the remainder alone would be too loose.
pub fn with_even_remainders_opened(terms: &mut Terms, mut goal: Term) -> Term {
    // Later ones go first, so that the earlier ones are still the same terms.
    for division in divisions(terms, goal).into_iter().rev() {
        let node = terms.node(division).clone();
        let (dividend, divisor) = (node.args[0], node.args[1]);
        let is_even_word = terms.as_constant(divisor).is_some_and(|it| !it.bit(0) && it.bits() <= LIMB.into());
        if node.op == Op::URem && is_even_word {
            let quotient = terms.udiv(dividend, divisor);
            let [dividend, quotient, divisor] = [dividend, quotient, divisor].map(|it| terms.extract(it, 0, LIMB));
            let multiple = terms.mul(quotient, divisor);
            let rest = terms.sub(dividend, multiple);
            let rest = terms.zext(rest, node.width);
            goal = terms.substitute(&[goal], &FxHashMap::from_iter([(division, rest)]))[0];
        }
    }
    goal
}

/// A goal that is true wherever `goal` is, with words in place of `division`. `never_holds` must be true only of a
/// Boolean that is false for all inputs.
pub fn replace(
    terms: &mut Terms,
    algebra: &mut Algebra,
    goal: Term,
    division: Term,
    never_holds: impl Fn(&mut Terms, Term) -> bool,
) -> Option<Term> {
    let zero = terms.constant(0, LIMB);
    let mut forms = FxHashMap::from_iter([(zero, LinearForm::constant(0))]);
    algebra.form(terms, goal, &mut forms);
    let premises = Premises::new(terms, algebra, &forms, goal);
    let divisor = BigInt::from(terms.as_constant(terms.node(division).args[1])?.clone());
    let guesser = Guesser::new(terms, goal, division);
    let halved = algebra.floor(&forms[&terms.node(division).args[0]], divisor.trailing_zeros()? as u32);
    let case = Case { algebra, forms: &forms, premises, division, divisor, halved };
    let (equal, fact) = if terms.node(division).op == Op::UDiv {
        let guesses = guesser.near(&BigInt::ZERO, 0, |words| span(&case.rests(terms, words)[0].0));
        (guesses.iter().find_map(|words| case.as_quotient(terms, words))?, terms.boolean(true))
    } else {
        let misfit = |words: &[Term]| case.remainder_range(words).as_ref().map_or(u64::MAX, span);
        let guesses = guesser.near(&case.divisor, MOST_SUBTRACTIONS, misfit);
        // A range may be too loose for the number's own words, and fit with a zero above them.
        let padded = guesses.iter().map(|words| [&words[..], &[zero]].concat()).collect_vec();
        let mut unreduced =
            guesses.into_iter().chain(padded).filter_map(|words| case.unreduced(terms, words)).collect_vec();
        unreduced.sort_by_key(|it| it.subtractions > 0);
        let needs_lemma = unreduced.first()?.subtractions > 0;
        let results = guesser.last(case.divisor.bits()).filter(|_| needs_lemma).map(|words| joined(terms, &words));
        match results.filter(|&results| unreduced.iter().any(|it| it.gives(terms, results, &never_holds))) {
            Some(results) => (results, terms.boolean(true)),
            None => unreduced[0].reduced(terms, &unreduced[0].words),
        }
    };
    let equal = terms.zext(equal, terms.width(division));
    let goal = terms.substitute(&[goal], &FxHashMap::from_iter([(division, equal)]))[0];
    Some(terms.and(goal, fact))
}

/// A number that, with `offset` added, is at most `most` and congruent to a remainder.
struct Unreduced {
    words: Vec<Term>,
    offset: BigInt,
    most: BigInt,
    modulus: BigInt,
    subtractions: u32,
}

impl Unreduced {
    /// The remainder that `words` stand for, and a Boolean that says that they are in range.
    fn reduced(&self, terms: &mut Terms, words: &[Term]) -> (Term, Term) {
        let (number, width) = (joined(terms, words), bits(words));
        let [offset, most, modulus] = [&self.offset, &self.most, &self.modulus]
            .map(|number| terms.big_constant(number.mod_floor(&power(width)).magnitude().clone(), width));
        let number = terms.add(number, offset);
        let rest = (0..self.subtractions).fold(number, |rest, _| {
            let (is_reduced, less) = (terms.ult(rest, modulus), terms.sub(rest, modulus));
            terms.ite(is_reduced, rest, less)
        });
        let is_over = terms.ult(most, number);
        (rest, terms.not(is_over))
    }

    /// Whether `result` is computed from the words alone, and is the remainder whatever they hold.
    fn gives(&self, terms: &mut Terms, result: Term, never_holds: impl Fn(&mut Terms, Term) -> bool) -> bool {
        let free = |&word: &Term| match terms.as_constant(word) {
            Some(_) => (word, word),
            None => (word, terms.fresh("a word", terms.width(word), Spread::Uniform, Role::Input)),
        };
        let cut: FxHashMap<Term, Term> = self.words.iter().map(free).collect();
        let given = terms.substitute(&[result], &cut)[0];
        if !terms.variables([given]).iter().all(|variable| cut.values().contains(variable)) {
            return false;
        }
        let (rest, fits) = self.reduced(terms, &self.words.iter().map(|word| cut[word]).collect_vec());
        let wider = terms.width(rest).max(terms.width(given));
        let [given, rest] = [given, rest].map(|side| terms.zext(side, wider));
        let differs = terms.ne(given, rest);
        let fails = terms.and(fits, differs);
        never_holds(terms, fails)
    }
}

struct Case<'a> {
    algebra: &'a Algebra,
    forms: &'a FxHashMap<Term, LinearForm>,
    premises: Premises,
    division: Term,
    divisor: BigInt,
    /// The dividend, halved as often as the divisor can be.
    halved: LinearForm,
}

fn span(range: &Range) -> u64 {
    (&range.high - &range.low).bits()
}

fn bits(words: &[Term]) -> u32 {
    LIMB * words.len() as u32
}

/// `words` are at most a limb wide each, and come lowest first.
fn joined(terms: &mut Terms, words: &[Term]) -> Term {
    let limbs = words.iter().map(|&word| terms.zext(word, LIMB)).collect_vec();
    terms.join(&limbs)
}

impl Case<'_> {
    fn number(&self, words: &[Term]) -> LinearForm {
        words.iter().rfold(LinearForm::constant(0), |upper, word| self.forms[word].plus(&power(LIMB), &upper))
    }

    /// The range of `x - d W` modulo `d 2^k`, and `d`. Code may first drop the divisor's twos from both operands, which
    /// leaves the quotient as it is, so that is the second of the two.
    fn rests(&self, terms: &Terms, words: &[Term]) -> [(Range, BigInt); 2] {
        let odd = &self.divisor >> self.divisor.trailing_zeros().unwrap_or(0);
        let whole = (&self.forms[&terms.node(self.division).args[0]], self.divisor.clone());
        [whole, (&self.halved, odd)].map(|(dividend, divisor)| {
            let rest = dividend.plus(&-&divisor, &self.number(words));
            (self.premises.least_range(self.algebra, &rest, &(&divisor << bits(words))), divisor)
        })
    }

    /// The low bits of `x / d` are `W` if such a rest is below `d`.
    fn as_quotient(&self, terms: &mut Terms, words: &[Term]) -> Option<Term> {
        self.rests(terms, words).iter().find(|(rest, divisor)| !rest.low.is_negative() && rest.high < *divisor)?;
        let (low, width) = (joined(terms, words), terms.width(self.division));
        if bits(words) >= width {
            return Some(terms.extract(low, 0, width));
        }
        let upper = terms.extract(self.division, bits(words), width - bits(words));
        Some(terms.concat(upper, low))
    }

    /// The range of `E`.
    fn remainder_range(&self, words: &[Term]) -> Option<Range> {
        let number = self.number(words);
        let gap = self.with_remainders_opened(self.forms[&self.division].clone()).plus(&-BigInt::one(), &number);
        let twos = self.divisor.trailing_zeros()? as u32;
        let (odd, wrap) = (&self.divisor >> twos, power(bits(words)));
        let coefficients = || gap.parts.iter().map(|(_, factor)| factor).chain([&gap.constant]);
        (twos <= bits(words) && coefficients().all(|it| it.is_multiple_of(&power(twos)))).then_some(())?;
        let both = number.plus(&(wrap.modinv(&odd)? * &wrap), &gap);
        Some(self.premises.least_range(self.algebra, &both, &(odd * wrap)))
    }

    /// The same form, with each remainder by this divisor as its dividend less a multiple.
    fn with_remainders_opened(&self, mut form: LinearForm) -> LinearForm {
        let definition = |atom: usize| &self.algebra.atoms()[atom].0;
        let is_quotient = |atom: usize| matches!(definition(atom), Definition::Quotient(_, by) if *by == self.divisor);
        let remainder = |(position, &(atom, _)): (usize, &(usize, BigInt))| match definition(atom) {
            Definition::Alias(named) if named.parts.iter().any(|part| is_quotient(part.0)) => Some((position, named)),
            _ => None,
        };
        while let Some((position, named)) = form.parts.iter().enumerate().rev().find_map(remainder) {
            let (_, factor) = form.parts.remove(position);
            form = form.plus(&factor, named);
        }
        form
    }

    fn unreduced(&self, terms: &Terms, words: Vec<Term>) -> Option<Unreduced> {
        let range = self.remainder_range(&words)?;
        tracing::trace!(words = words.len(), bits = span(&range), "{}", terms.show(words[0], 2));
        // With this multiple of the modulus added, `E` is a number from 0 to `most`.
        let offset = -range.low.div_floor(&self.divisor) * &self.divisor;
        let most = range.high + &offset;
        let subtractions = (&most / &self.divisor).to_u32().filter(|&count| count <= MOST_SUBTRACTIONS)?;
        (most < power(bits(&words))).then(|| Unreduced {
            words,
            offset,
            most,
            modulus: self.divisor.clone(),
            subtractions,
        })
    }
}
