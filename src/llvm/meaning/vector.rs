//! Instructions that move bits between the elements of vectors.

use super::{Interpreter, Scalar};
use crate::llvm::instruction::Literal;
use crate::term::Term;

impl Interpreter<'_> {
    /// Cuts `parts` into elements of `width` bits. Each is poison if a part that it overlaps is.
    pub(in crate::llvm) fn bitcast(&mut self, parts: &[Scalar], width: u32) -> Vec<Scalar> {
        let part_width = self.terms.width(parts[0].bits);
        let element = |low: u32| {
            let covered = &parts[(low / part_width) as usize..=((low + width - 1) / part_width) as usize];
            let joined = self.terms.join(&Vec::from_iter(covered.iter().map(|part| part.bits)));
            let bits = self.terms.extract(joined, low % part_width, width);
            Scalar { bits, poison: self.terms.any(covered.iter().map(|part| part.poison)) }
        };
        (0..part_width * parts.len() as u32).step_by(width as usize).map(element).collect()
    }

    pub(super) fn extract_element(&mut self, vector: &[Scalar], index: Scalar) -> Scalar {
        // Each bit of the index halves the choice. What an index past the end picks is poison.
        let (wide, mut choices) = (self.widen_index(index.bits), vector.to_vec());
        for bit in 0..vector.len().next_power_of_two().ilog2() {
            let is_set = self.terms.extract(wide, bit, 1);
            choices = choices.chunks(2).map(|pair| self.choose(is_set, pair[pair.len() - 1], pair[0])).collect();
        }
        let invalid = self.is_invalid_index(index, vector.len());
        self.poisoned(choices[0], [invalid])
    }

    pub(super) fn insert_element(&mut self, vector: &[Scalar], inserted: Scalar, index: Scalar) -> Vec<Scalar> {
        let invalid = self.is_invalid_index(index, vector.len());
        let element = |(position, &old)| {
            let here = self.is_position(index.bits, position);
            let new = self.choose(here, inserted, old);
            self.poisoned(new, [invalid])
        };
        vector.iter().enumerate().map(element).collect()
    }

    /// An `undef` index gives poison, as it has since LLVM 17.
    pub(super) fn shuffle(&mut self, elements: &[Scalar], mask: &[Scalar]) -> Vec<Scalar> {
        let poison = self.literal(&Literal::Poison, self.terms.width(elements[0].bits));
        let pick = |index: &Scalar| {
            let position = self.terms.as_u64(index.bits).filter(|_| self.terms.is_zero(index.poison));
            position.and_then(|position| elements.get(position as usize).copied()).unwrap_or(poison)
        };
        mask.iter().map(pick).collect()
    }

    fn is_position(&mut self, index: Term, position: usize) -> Term {
        let index = self.widen_index(index);
        self.equals(index, position.into())
    }

    fn is_invalid_index(&mut self, index: Scalar, count: usize) -> Term {
        let wide = self.widen_index(index.bits);
        let outside = self.outside(wide, &(0u8.into(), count.into()));
        self.terms.or(outside, index.poison)
    }

    /// A narrow index could not be compared with every position.
    fn widen_index(&mut self, index: Term) -> Term {
        self.terms.zext(index, self.terms.width(index).max(32))
    }
}
