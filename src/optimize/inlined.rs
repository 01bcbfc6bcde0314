//! Proven code for a function that is to be inlined, as plain IR or as inline assembly.

use itertools::Itertools;

use super::{Optimizer, Unproven};
use crate::emit::{Assembly, IrWriter};
use crate::llvm::{Function, type_name};
use crate::prove::{Budget, Proven, Verdict};
use crate::region::ir::function_text;
use crate::rule::{Family, Operator, Sort};
use crate::search::{Candidate, Depth};
use crate::target::{Place, Type};
use crate::verify::{Specification, prove_refinement, specify_words};

/// How many of the best candidates are tried as inline assembly, where their moves are others.
const ASSEMBLED: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Form {
    /// Ordinary instructions and intrinsics
    Plain,
    /// Inline assembly
    #[value(name = "asm")]
    Assembly,
}

/// A function, and what its code must compute word by word.
pub struct Inlined<'a> {
    optimizer: &'a Optimizer<'a>,
    function: &'a Function,
    pub specification: Specification,
    carried: Vec<(usize, usize)>,
}

/// The best that a search found. It is not proven yet.
pub struct Draft<'a> {
    candidate: Candidate<'a>,
    pub assembly: Option<Assembly>,
    /// On PTX, the estimate of SASS instructions.
    pub instructions: u32,
    depth: Depth,
}

impl Draft<'_> {
    fn uses(&self, is_wanted: impl Fn(Operator) -> bool) -> bool {
        let solution = &self.candidate.solution;
        let needed = solution.circuit.cone(solution.outputs.iter().copied());
        needed.iter().positions(|&needed| needed).any(|gate| is_wanted(solution.circuit.op(gate)))
    }
}

impl<'a> Inlined<'a> {
    /// `carried` pairs a parameter with the field of the result that a loop brings back to it.
    pub fn new(optimizer: &'a Optimizer, function: &'a Function, carried: &[(usize, usize)]) -> Result<Self, Unproven> {
        let specification = specify_words(function, optimizer.setup.target);
        let mut specification = specification.map_err(|error| Unproven::Unsupported(error.cause))?;
        assume_ranges(&mut specification, function);
        let signature = &specification.signature;
        let words = |types: &[&Type], index: usize| {
            let before = |count: usize| types[..count].iter().map(|ty| ty.bits().div_ceil(32) as usize).sum::<usize>();
            before(index)..before(index + 1)
        };
        let parameters = signature.parameters.iter().map(|parameter| &parameter.ty).collect_vec();
        let fields = signature.result.ty.fields().iter().collect_vec();
        let carried = carried.iter().flat_map(|&(input, field)| words(&parameters, input).zip(words(&fields, field)));
        Ok(Inlined { optimizer, function, carried: carried.collect(), specification })
    }

    pub fn draft(&self, depth: Depth) -> Result<Draft<'a>, Unproven> {
        let search = self.optimizer.search(&self.specification, depth)?;
        let draft = |candidate: Candidate<'a>| {
            let assembly = Assembly::new(&candidate.code.program, self.specification.target, &self.carried);
            let instructions = assembly.as_ref().map_or(candidate.code.instructions, |block| block.instructions);
            Draft { candidate, assembly, instructions, depth }
        };
        let burden = |draft: &Draft| draft.assembly.as_ref().map_or(draft.instructions, Assembly::burden);
        let best = search.candidates.into_iter().take(ASSEMBLED).map(draft).min_by_key(burden);
        best.ok_or_else(|| Unproven::Unsupported("its values do not fit in the target's registers".to_owned()))
    }

    /// Proves `draft` in `form`, or else the draft of a plainer search. Returns the one that was proven.
    pub fn prove(&self, mut draft: Draft<'a>, form: Form) -> Result<(Draft<'a>, Proven<String>), Unproven> {
        loop {
            let depth = match (self.prove_as(&draft, form, Budget::default())?, draft.depth) {
                (Verdict::Proven(proof), _) => return Ok((draft, proof)),
                (Verdict::Refuted(_), Depth::Proposals) => Depth::ProvenProposals,
                (_, Depth::Proposals | Depth::ProvenProposals) => Depth::Rules,
                (Verdict::Unknown(reason), _) => return Err(Unproven::Unknown(reason)),
                (Verdict::Refuted(counterexample), _) => {
                    return Err(Unproven::Unknown(format!("the code found is wrong: {counterexample}")));
                }
            };
            draft = self.draft(depth)?;
        }
    }

    /// Writes `draft` as a function, parses that again, and proves that it refines the source.
    pub fn prove_as(&self, draft: &Draft, form: Form, budget: Budget) -> Result<Verdict<String>, Unproven> {
        let Specification { target, signature, .. } = &self.specification;
        let mut writer = IrWriter::new("%t", target.lanes());
        let parameters = || signature.parameters.iter().enumerate();
        let inputs = parameters().flat_map(|(index, each)| writer.split(&each.ty, &format!("%a{index}"))).collect_vec();
        let words = match (form, &draft.assembly) {
            (Form::Plain, _) => {
                writer.write(&draft.candidate.solution.circuit, &inputs, &draft.candidate.solution.outputs)
            }
            (Form::Assembly, Some(assembly)) => assembly.write_ir(&mut writer, &inputs, self.sees_other_lanes()),
            (Form::Assembly, None) => {
                return Err(Unproven::Unsupported("its code is not safe in registers that a compiler picks".into()));
            }
        };
        let mut words = words.into_iter();
        let result = |ty: &Type| {
            let own = words.by_ref().take(ty.bits().div_ceil(32) as usize).collect_vec();
            (type_name(ty), writer.join(ty, &own))
        };
        let results = signature.result.ty.fields().iter().map(result).collect_vec();
        let mut parameters = parameters().map(|(index, each)| {
            format!("{}{} %a{index}", type_name(&each.ty), if each.uniform { " inreg" } else { "" })
        });
        let head = format!("({}){}", parameters.join(", "), self.function.float_attributes());
        let text = function_text(&head, &writer.lines, &results) + &writer.declarations.iter().join("\n");
        let budget = Budget { encoding: self.optimizer.setup.encoding, ..budget };
        Ok(prove_refinement(self.function, text, *target, budget))
    }

    pub fn sees_other_lanes(&self) -> bool {
        let Specification { terms, results, .. } = &self.specification;
        let is_of_wave = |term| match terms.as_variable(term) {
            Some(_) => Some(term) == terms.find_input("exec"),
            None => !terms.node(term).op.is_lanewise(),
        };
        terms.cone(results.iter().map(|expected| expected.piece.value)).into_iter().any(is_of_wave)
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
            (Operator::Lookup | Operator::Permute | Operator::MulHigh, _) => true,
            (Operator::Sum | Operator::Diff, family) => family == Family::Ptx,
            _ => false,
        };
        let is_dear = signature.result.ty.fields().iter().any(|ty| ty.bits() == 1)
            || results.iter().any(|expected| matches!(expected.piece.place, Place::Sgpr(_)));
        if draft.uses(is_lost) && !is_dear && draft.assembly.is_some() { Form::Assembly } else { Form::Plain }
    }
}

/// Outside its range an argument is poison, so the search may count on the range. The proof does not.
fn assume_ranges(specification: &mut Specification, function: &Function) {
    let Specification { terms, signature, layout, assumptions, .. } = specification;
    let (scalars, exec) = (layout.bind_arguments(terms, signature).scalars, terms.exec());
    let (active, mut position) = (terms.lane_bit(exec), 0);
    for (parameter, attributes) in signature.parameters.iter().zip(&function.parameters) {
        for (_, high) in attributes.ranges.iter().filter(|(low, high)| low < high) {
            let limit = terms.big_constant(high.clone(), terms.width(scalars[position]));
            let below = terms.ult(scalars[position], limit);
            assumptions.push(terms.implies(active, below));
        }
        position += parameter.ty.scalars().len();
    }
}
