//! Vector elements at a uniform index, on AMD. The search would pick them with a select for each element.
//!
//! An element of an argument is instead copied over the first one before the searched code, and an element of the result
//! is written after it.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::codegen::Around;
use crate::search::Goal;
use crate::target::gcn::{Array, File, Gcn, MAX_INDEXED, Register};
use crate::target::{Place, Signature};
use crate::term::{Op, Term, Terms};

/// With fewer elements, selects are no longer.
const MIN_ELEMENTS: usize = 3;

/// Takes what indexed moves can do out of `goal`, and returns those moves. `None` if there are none.
pub fn take_moves(terms: &mut Terms, goal: &mut Goal, gcn: Gcn, signature: &Signature) -> Option<Around> {
    gcn.indexes_registers().then_some(())?;
    let (vectors, scalars) = gcn.scratch_registers(signature);
    let scratch = vectors.into_iter().map(Place::Vgpr).chain(scalars.into_iter().map(Place::Sgpr)).collect();
    let inputs = goal.inputs.iter().map(|&place| (place.on_entry(terms), place)).collect();
    let mut finder = Finder { terms, goal, gcn, scratch, inputs, uses_spare: false };
    let picks = finder.terms.cone(finder.goal.outputs.iter().map(|&(_, term)| term));
    let before = picks.into_iter().rev().filter_map(|term| finder.read(term)).concat();
    let after = (0..finder.goal.outputs.len()).find_map(|start| finder.write(start)).unwrap_or_default();
    let around = Around { before, after, spare_scalars: finder.uses_spare.into() };
    Some(around).filter(|around| around.lines().next().is_some())
}

struct Finder<'a> {
    terms: &'a mut Terms,
    goal: &'a mut Goal,
    gcn: Gcn,
    scratch: Vec<Place>,
    inputs: FxHashMap<Term, Place>,
    uses_spare: bool,
}

impl Finder<'_> {
    /// If `pick` is an element of an argument that nothing else reads, it becomes the first element.
    fn read(&mut self, pick: Term) -> Option<Vec<String>> {
        let (index, top_bit) = self.tested_bit(pick)?;
        let (base, offset) = match (&self.terms.node(index).op, &self.terms.node(index).args[..]) {
            (Op::Add, &[base, offset]) => (base, self.terms.as_u64(offset)? as u32),
            _ => (index, 0),
        };
        let base = self.inputs.get(&base).copied().filter(|place| matches!(place, Place::Sgpr(_)))?;
        let leaves = (0..2 << top_bit.min(5)).map(|position| self.element(pick, index, position)).collect_vec();
        // Past the end of a vector, the tests give earlier elements again.
        let elements = leaves.iter().copied().unique().collect_vec();
        let words = elements.iter().flat_map(|&element| self.words(element)).collect_vec();
        let places: Vec<Place> = words.iter().map(|word| self.inputs.get(word).copied()).collect::<Option<_>>()?;
        let array = self.array(&places, elements.len())?;

        let (results, first) = (self.goal.outputs.iter().map(|&(_, term)| term).collect_vec(), self.words(elements[0]));
        let nothing = self.terms.constant(0, self.terms.width(pick));
        let rest = self.terms.substitute(&results, &FxHashMap::from_iter([(pick, nothing)]));
        let is_free = |word: &Term| self.scratch.contains(&self.inputs[word]) && self.inputs[word] != base;
        let is_read = self.terms.cone(rest.clone()).iter().any(|term| first.contains(term));
        (rest != results && !is_read && first.iter().all(is_free)).then_some(())?;
        let results = self.terms.substitute(&results, &FxHashMap::from_iter([(pick, elements[0])]));
        self.goal.outputs.iter_mut().zip(results).for_each(|((_, term), result)| *term = result);
        // What was known of the first element no longer holds.
        (self.goal.assumptions, self.goal.matters) = (Vec::new(), self.terms.boolean(true));
        self.uses_spare |= array.uses_mode() && (offset, array.words) != (0, 1);
        Some(array.read(Register::of(base), offset))
    }

    /// The word whose bit a select tests, and which bit.
    fn tested_bit(&self, select: Term) -> Option<(Term, u32)> {
        let node = Some(self.terms.node(select)).filter(|node| node.op == Op::Ite)?;
        let test = self.terms.node(node.args[0]);
        let Op::Extract(bit) = test.op else { return None };
        (self.terms.width(test.args[0]) == 32).then_some((test.args[0], bit))
    }

    fn element(&self, mut pick: Term, index: Term, position: u32) -> Term {
        while let Some((_, bit)) = self.tested_bit(pick).filter(|&(tested, _)| tested == index) {
            pick = self.terms.node(pick).args[if position >> bit & 1 == 1 { 1 } else { 2 }];
        }
        pick
    }

    /// If the outputs from `start` on are a vector with one element replaced, they become the old vector.
    fn write(&mut self, start: usize) -> Option<Vec<String>> {
        let (index, _, new, _) = self.replacement(self.goal.outputs[start].1)?;
        let (new_words, mut olds) = (self.words(new), Vec::new());
        for output in start..self.goal.outputs.len() {
            let word = self.goal.outputs[output].1;
            let (position, part) = (olds.len() / new_words.len().max(1), olds.len() % new_words.len().max(1));
            let Some((.., old)) =
                self.replacement(word).filter(|it| (it.0, it.1, it.2) == (index, position as u64, new))
            else {
                break;
            };
            olds.push(*self.words(old).get(part)?);
        }
        let places = self.goal.outputs[start..][..olds.len()].iter().map(|&(place, _)| place).collect_vec();
        let array = self.array(&places, olds.len().checked_div(new_words.len())?)?;
        (self.terms.width(index) == 32 && self.terms.is_uniform(index)).then_some(())?;

        let mut outputs = self.goal.outputs.clone();
        outputs[start..].iter_mut().zip(olds).for_each(|((_, term), old)| *term = old);
        let index = self.keep(&mut outputs, index, File::Scalar, array)?;
        let element: Vec<_> = new_words
            .iter()
            .map(|&word| self.keep(&mut outputs, word, array.first.file, array))
            .collect::<Option<_>>()?;
        self.goal.outputs = outputs;
        self.uses_spare |= array.uses_mode();
        Some(array.write(index, &element))
    }

    /// For a word of `index == position ? new : old`, those four.
    fn replacement(&self, word: Term) -> Option<(Term, u64, Term, Term)> {
        let node = self.terms.node(word);
        let select = if matches!(node.op, Op::Extract(_)) { self.terms.node(node.args[0]) } else { node };
        let test = Some(self.terms.node(*select.args.first()?)).filter(|it| select.op == Op::Ite && it.op == Op::Eq)?;
        Some((test.args[0], self.terms.as_u64(test.args[1])?, select.args[1], select.args[2]))
    }

    /// Makes `word` a further output, where it is already if an indexed write to `file` can read it there.
    fn keep(&self, outputs: &mut Vec<(Place, Term)>, word: Term, file: File, array: Array) -> Option<Register> {
        let is_unused = |place: &Place| outputs.iter().all(|(other, _)| other != place);
        let own = self.inputs.get(&word).filter(|&&it| self.gcn.writes_indexed_from(file, Register::of(it).file));
        let others =
            self.scratch.iter().filter(|&&it| Register::of(it).file == file && !self.goal.inputs.contains(&it));
        let place =
            own.into_iter().chain(others).copied().find(|it| is_unused(it) && Register::of(*it) != array.spare)?;
        outputs.push((place, word));
        Some(Register::of(place))
    }

    /// Its words, lowest first. The list is empty unless the width is a whole number of words.
    fn words(&mut self, element: Term) -> Vec<Term> {
        let width = Some(self.terms.width(element)).filter(|width| width % 32 == 0).unwrap_or(0);
        (0..width).step_by(32).map(|low| self.terms.extract(element, low, 32)).collect()
    }

    fn array(&self, places: &[Place], count: usize) -> Option<Array> {
        let first = Register::of(*places.first()?);
        let in_order =
            places.iter().zip(first.index..).all(|(&it, index)| Register::of(it) == Register { index, ..first });
        let words = (1..=2).find(|words| words * count == places.len())? as u16;
        let is_taken = |place| self.goal.inputs.contains(place) || self.goal.outputs.iter().any(|(it, _)| it == place);
        let spare = Register::of(*self.scratch.iter().find(|it| matches!(it, Place::Sgpr(_)) && !is_taken(it))?);
        (in_order && count >= MIN_ELEMENTS && places.len() <= MAX_INDEXED.into()).then_some(Array {
            gcn: self.gcn,
            first,
            count: count as u16,
            words,
            spare,
        })
    }
}
