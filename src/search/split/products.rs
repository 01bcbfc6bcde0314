//! Regroups the rows of a schoolbook multiplication, which sources write as steps
//! `s = a * b + t + (previous >> 32)` in 64 bits.
//!
//! Taken as it stands, a step adds two words to a product, and a multiply-add takes only one. So the
//! carry of each addition is kept apart, for the next step to add in with its own words: the upper
//! half of `s` is its product's high word plus those carries, and is computed only if something
//! other than a step reads it.

use egg::Id;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Fill, Split, Splitter};
use crate::rule::{Family, Operator};
use crate::term::{Op, Term, Terms};

/// With fewer products of words, the search does as well by itself.
const MIN_PRODUCTS: usize = 8;

/// The steps so far, and the two halves of each.
#[derive(Default)]
pub struct Rows {
    steps: Vec<Step>,
    lows: FxHashMap<Id, usize>,
    highs: FxHashMap<Id, usize>,
}

/// On PTX a row has two carry chains, for its even and for its odd products, as those of one kind do
/// not overlap. A third chain adds the two.
#[derive(Clone, Copy)]
struct Step {
    previous: Option<usize>,
    /// The chain that this step's product starts in.
    parity: usize,
    high: Id,
    /// The two chains' words in this column.
    words: [Id; 2],
    /// Out of the two chains, and out of their sum.
    carries: [Id; 3],
    /// The step of an earlier row whose two chains this one goes on with, in place of their sum.
    under: Option<usize>,
}

impl Rows {
    /// `None` if `roots` have too few products.
    pub fn new(terms: &Terms, roots: impl IntoIterator<Item = Term>) -> Option<Rows> {
        let is_product = |term: &&Term| terms.node(**term).op == Op::Mul && terms.width(**term) == 64;
        (terms.cone(roots).iter().filter(is_product).count() >= MIN_PRODUCTS).then(Rows::default)
    }
}

/// What a step adds: at most one product and two words, so it fits in 64 bits.
#[derive(Default)]
struct Addends {
    factors: Option<[Id; 2]>,
    words: Vec<Id>,
}

impl Splitter<'_> {
    /// The limbs of `term`, if it is a step.
    pub(super) fn step(&mut self, term: Term) -> Option<Split> {
        let mut addends = Addends::default();
        self.rows.as_ref().filter(|_| self.terms.width(term) == 64)?;
        self.gather(term, &mut addends)?;
        let Addends { factors, mut words } = addends;
        let rows = self.rows.as_ref()?;
        // Of two upper halves, the later is this row's, and the other ends the row below.
        let previous = words.iter().filter_map(|word| Some((*rows.highs.get(word)?, *word))).max();
        if let Some((_, high)) = previous {
            words.remove(words.iter().position(|&word| word == high)?);
        }
        if words.len() > 1 || factors.is_none() && previous.is_none() {
            return None;
        }
        let (zero, previous) = (self.graph.word(0), previous.map(|(step, _)| step));
        let product =
            factors.map_or([zero; 2], |factors| [Operator::Mul, Operator::MulHigh].map(|half| self.op(half, factors)));
        let word = words.pop().unwrap_or(zero);
        let (low, step) = match self.family {
            Family::Gcn => self.step_in_one_chain(product, word, previous),
            Family::Ptx => self.step_in_two_chains(product, word, previous),
        };
        let high = self.upper_half(&step);
        let rows = self.rows.as_mut()?;
        rows.lows.insert(low, rows.steps.len());
        rows.highs.extend((high != zero).then_some((high, rows.steps.len())));
        rows.steps.push(step);
        Some(Split::Limbs(vec![low, high], Fill::Any))
    }

    fn gather(&mut self, term: Term, addends: &mut Addends) -> Option<()> {
        let node = self.terms.node(term).clone();
        if self.done.contains_key(&term)
            && let Some(word) = self.as_word(term)
        {
            addends.words.push(word);
            return (addends.words.len() <= 2).then_some(());
        }
        match (node.op, &node.args[..]) {
            (Op::Mul, &[left, right]) if addends.factors.is_none() => {
                addends.factors = Some([self.as_word(left)?, self.as_word(right)?]);
                Some(())
            }
            (Op::Add, &[left, right]) if self.is_shallow_sum(term) => {
                self.gather(left, addends).and_then(|()| self.gather(right, addends))
            }
            _ => None,
        }
    }

    /// Whether no sum lies more than one level below.
    fn is_shallow_sum(&self, sum: Term) -> bool {
        let sums_in =
            |term: Term| self.terms.node(term).args.iter().copied().filter(|&arg| self.terms.node(arg).op == Op::Add);
        sums_in(sum).all(|inner| sums_in(inner).next().is_none())
    }

    fn as_word(&mut self, term: Term) -> Option<Id> {
        let (low, high) = self.limbs(term, Fill::Any).into_iter().collect_tuple()?;
        (self.graph.constant(high) == Some(0)).then_some(low)
    }

    fn known_step(&self, index: usize) -> Step {
        self.rows.as_ref().expect("steps are kept").steps[index]
    }

    /// A full adder that passes a lone word through.
    fn add(&mut self, left: Id, right: Id, carry: Id) -> (Id, Id) {
        match [left, right, carry].map(|operand| self.graph.constant(operand) == Some(0)) {
            [_, true, true] => (left, carry),
            [true, _, true] => (right, carry),
            _ => (self.op(Operator::Sum, [left, right, carry]), self.op(Operator::Carry, [left, right, carry])),
        }
    }

    /// One add-with-carry for the two words, and one multiply-add that cannot overflow.
    fn step_in_one_chain(&mut self, [low, high]: [Id; 2], word: Id, previous: Option<usize>) -> (Id, Step) {
        let (zero, no) = (self.graph.word(0), self.graph.boolean(false));
        let before = previous.map(|index| self.known_step(index));
        let (addend, carry) =
            self.add(before.map_or(zero, |step| step.high), word, before.map_or(no, |step| step.carries[0]));
        let (low, inner) = self.add(low, addend, no);
        let (high, _) = self.add(high, zero, inner);
        (low, Step { previous, parity: 0, high, words: [low, zero], carries: [carry, no, no], under: None })
    }

    fn step_in_two_chains(&mut self, [low, high]: [Id; 2], word: Id, previous: Option<usize>) -> (Id, Step) {
        let (zero, no) = (self.graph.word(0), self.graph.boolean(false));
        let before = previous.map(|index| self.known_step(index));
        let under = match before {
            Some(Step { under: None, .. }) => None,
            _ => self.step_giving(word, before.and_then(|step| step.under)),
        };
        // A row that stops going on with the one below must first take back that one's last carry.
        if let Some(step) = before.filter(|step| step.under.is_some() && under.is_none()) {
            let settled = Step { high: self.upper_half(&step), carries: [no; 3], under: None, ..step };
            let settled = self.keep(settled);
            return self.step_in_two_chains([low, high], word, Some(settled));
        }
        let (parity, carries) = before.map_or((0, [no; 3]), |step| (1 - step.parity, step.carries));
        let mut own = [before.map_or(zero, |step| step.high); 2];
        own[parity] = low;
        let below = under.map_or([word, zero], |index| self.known_step(index).words);
        let [(even, even_carry), (odd, odd_carry)] =
            [0, 1].map(|chain| self.add(own[chain], below[chain], carries[chain]));
        let (sum, carry) = self.add(even, odd, carries[2]);
        (sum, Step { previous, parity, high, words: [even, odd], carries: [even_carry, odd_carry, carry], under })
    }

    /// The step that follows `previous` in its row, or starts a row, and whose low half is `word`.
    fn step_giving(&mut self, word: Id, previous: Option<usize>) -> Option<usize> {
        let rows = self.rows.as_ref()?;
        if let Some(&last) =
            rows.highs.get(&word).filter(|&&last| Some(last) == previous && rows.steps[last].under.is_none())
        {
            let zero = self.graph.word(0);
            let (_, beyond) = self.step_in_two_chains([zero; 2], zero, Some(last));
            return Some(self.keep(beyond));
        }
        rows.lows
            .get(&word)
            .copied()
            .filter(|&step| rows.steps[step].previous == previous && rows.steps[step].under.is_none())
    }

    fn keep(&mut self, step: Step) -> usize {
        let steps = &mut self.rows.get_or_insert_default().steps;
        steps.push(step);
        steps.len() - 1
    }

    fn upper_half(&mut self, step: &Step) -> Id {
        let zero = self.graph.word(0);
        let high = step.carries.into_iter().fold(step.high, |high, carry| self.add(high, zero, carry).0);
        let owed = step
            .under
            .map(|under| self.known_step(under).carries[2])
            .filter(|&carry| self.graph.constant(carry) != Some(0));
        owed.map_or(high, |carry| self.op(Operator::Diff, [high, zero, carry]))
    }
}
