//! Remembers which operation a term was spelled out from. The search reads these notes; no proof does.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Term, Terms};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    /// A name of the rule language, or one that the search expands by itself, such as `sdiv`.
    pub name: Cow<'static, str>,
    pub operands: SmallVec<[Term; 3]>,
}

impl Terms {
    /// Notes that `term` is `name` on `operands`, and returns it. A term that is older than an operand gets no note.
    pub fn noted(&mut self, name: impl Into<Cow<'static, str>>, operands: &[Term], term: Term) -> Term {
        if !self.node(term).args.is_empty() && operands.iter().all(|&operand| operand < term) {
            self.notes.entry(term).or_insert_with(|| Note { name: name.into(), operands: operands.into() });
        }
        term
    }

    pub fn note(&self, term: Term) -> Option<&Note> {
        self.notes.get(&term)
    }

    /// `note` over the images of its operands. Simplifying may have left an operand out of the noted term, so one
    /// that only moves bits is made again. `node_of` looks a term up in the note's arena.
    pub(super) fn image_of_note(
        &mut self,
        note: &Note,
        images: &FxHashMap<Term, Term>,
        node_of: impl Fn(&Terms, Term) -> super::Node + Copy,
    ) -> Option<Note> {
        let operands = note.operands.iter().map(|&operand| self.image_of_operand(operand, images, node_of));
        Some(Note { name: note.name.clone(), operands: operands.collect::<Option<_>>()? })
    }

    fn image_of_operand(
        &mut self,
        term: Term,
        images: &FxHashMap<Term, Term>,
        node_of: impl Fn(&Terms, Term) -> super::Node + Copy,
    ) -> Option<Term> {
        use super::Op::{Concat, Const, Extract, Not, Sext};
        images.get(&term).copied().or_else(|| {
            let node =
                Some(node_of(self, term)).filter(|it| matches!(it.op, Const(_) | Concat | Extract(_) | Sext | Not))?;
            let args = node.args.iter().map(|&arg| self.image_of_operand(arg, images, node_of));
            let args: SmallVec<[Term; 3]> = args.collect::<Option<_>>()?;
            Some(self.make(node.op, &args, node.width))
        })
    }
}
