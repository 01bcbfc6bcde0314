//! Code for a specification that is to be inlined, as plain IR or as inline assembly. It is not proven yet.

use std::sync::Arc;

use itertools::Itertools;

use crate::emit::{Assembly, IrWriter};
use crate::optimize::{Form, Optimizer, Unproven};
use crate::rule::{Family, Operator, Sort};
use crate::search::{Candidate, Depth, Solution};
use crate::target::{Place, Surroundings, Type};
use crate::verify::Specification;

/// How many of the best candidates are tried as inline assembly, where their moves are others.
const ASSEMBLED: usize = 10;
/// How many more are tried for their few waits. As a function's body, they may have lost by their moves.
const LEAST_WAITING: usize = 3;

pub struct Draft<'r> {
    pub(super) solution: Arc<Solution<'r>>,
    /// `None` if it is not safe in registers that a compiler picks.
    pub assembly: Option<Assembly>,
    /// On PTX, the estimate of SASS instructions.
    pub instructions: u32,
    pub sees_lanes: bool,
}

/// A specification in words, and where its code will stand.
pub struct Drafter<'a, 'r> {
    pub optimizer: &'a Optimizer<'r>,
    pub specification: Specification,
    /// Pairs of an input and the result that a loop brings back to it.
    pub carried: &'a [(usize, usize)],
    pub surroundings: Surroundings,
}

impl<'r> Drafter<'_, 'r> {
    /// At least one, the best first.
    pub fn drafts(&self, depth: Depth) -> Result<Vec<Draft<'r>>, Unproven> {
        self.drafts_of(self.optimizer.search(&self.specification, depth)?.candidates)
    }

    pub(super) fn drafts_of(&self, mut candidates: Vec<Candidate<'r>>) -> Result<Vec<Draft<'r>>, Unproven> {
        let Specification { target, signature, terms, results, .. } = &self.specification;
        let words = |types: &[&Type], index: usize| {
            let before = |count: usize| types[..count].iter().map(|ty| ty.bits().div_ceil(32) as usize).sum::<usize>();
            before(index)..before(index + 1)
        };
        let parameters = signature.parameters.iter().map(|parameter| &parameter.ty).collect_vec();
        let fields = signature.result.ty.fields().iter().collect_vec();
        let carried =
            self.carried.iter().flat_map(|&(input, field)| words(&parameters, input).zip(words(&fields, field)));
        let carried = carried.collect_vec();
        let is_of_wave = |term| match terms.as_variable(term) {
            Some(_) => Some(term) == terms.find_input("exec"),
            None => !terms.node(term).op.is_lanewise(),
        };
        let sees_lanes = terms.cone(results.iter().map(|expected| expected.piece.value)).into_iter().any(is_of_wave);
        let draft = |Candidate { code, solution }: Candidate<'r>| {
            let assembly = Assembly::new(&code.program, *target, &carried, self.surroundings);
            let instructions = assembly.as_ref().map_or(code.instructions, |block| block.instructions);
            Draft { solution, assembly, instructions, sees_lanes }
        };
        let rank = |draft: &Draft| {
            (draft.assembly.is_none(), draft.assembly.as_ref().map_or(draft.instructions, Assembly::rank))
        };
        let mut others = candidates.split_off(ASSEMBLED.min(candidates.len()));
        others.sort_by_key(|candidate| candidate.code.waits);
        candidates.extend(others.into_iter().take(LEAST_WAITING));
        let drafts = candidates.into_iter().map(draft).sorted_by_key(rank).collect_vec();
        let crowded = || Unproven::Unsupported("its values do not fit in the target's registers".to_owned());
        Some(drafts).filter(|drafts| !drafts.is_empty()).ok_or_else(crowded)
    }

    /// Whether `draft` beats code of `before` instructions by more than a compiler could make up.
    pub fn surely_pays(&self, draft: &Draft, before: u32) -> bool {
        let Specification { target, signature, .. } = &self.specification;
        // Both counts take a Boolean at the boundary to be a word, which it is not in the kernel.
        let boundary = signature.parameters.iter().map(|each| &each.ty).chain(signature.result.ty.fields());
        let margin = boundary.filter(|ty| ty.bits() == 1).count() as u32;
        // ptxas fuses logic and sums of words by itself.
        let is_left_to_ptxas = Family::of(*target) == Family::Ptx
            && !draft.uses(|op| op.sort() == Sort::Bool && op.as_constant().is_none());
        draft.instructions + margin < before && !is_left_to_ptxas
    }

    /// Plain IR, unless it has something that llc is known to select badly. Booleans and uniform
    /// values are dear to get out of inline assembly.
    pub fn likely_form(&self, draft: &Draft) -> Form {
        let Specification { target, signature, results, .. } = &self.specification;
        let is_lost = |operator| match (operator, Family::of(*target)) {
            (Operator::Lookup | Operator::MulHigh, _) => true,
            (Operator::Sum | Operator::Diff, family) => family == Family::Ptx,
            _ => false,
        };
        let is_dear = signature.result.ty.fields().iter().any(|ty| ty.bits() == 1)
            || results.iter().any(|expected| matches!(expected.piece.place, Place::Sgpr(_)));
        if draft.uses(is_lost) && !is_dear && draft.assembly.is_some() { Form::Assembly } else { Form::Plain }
    }
}

impl Draft<'_> {
    fn uses(&self, is_wanted: impl Fn(Operator) -> bool) -> bool {
        let Solution { circuit, outputs, .. } = &*self.solution;
        circuit.cone(outputs.iter().copied()).iter().positions(|&needed| needed).any(|gate| is_wanted(circuit.op(gate)))
    }

    pub fn computes_as(&self, other: &Draft) -> bool {
        Arc::ptr_eq(&self.solution, &other.solution)
    }

    /// Writes the code, given an `i32` that is not poison for each input word. Returns a value of each type.
    pub fn write_ir<'t>(
        &self,
        writer: &mut IrWriter,
        form: Form,
        inputs: &[String],
        results: impl Iterator<Item = &'t Type>,
    ) -> Vec<String> {
        let words = match (form, &self.assembly) {
            (Form::Assembly, Some(assembly)) => assembly.write_ir(writer, inputs, self.sees_lanes),
            _ => writer.write(&self.solution.circuit, inputs, &self.solution.outputs),
        };
        let mut words = words.into_iter();
        results.map(|ty| writer.join(ty, &words.by_ref().take(ty.bits().div_ceil(32) as usize).collect_vec())).collect()
    }
}
