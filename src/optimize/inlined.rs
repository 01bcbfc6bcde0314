//! A block of inline assembly that is proven against a whole function.

use itertools::Itertools;

use super::{Optimizer, Unproven};
use crate::emit::IrWriter;
use crate::llvm::{Function, function_text, type_name};
use crate::prove::{Proven, Verdict};
use crate::search::Depth;
use crate::solve::{Draft, Drafter, Form};
use crate::target::Surroundings;
use crate::verify::{Specification, prove_refinement, specify_words};

pub struct Inlined<'a, 'r> {
    function: &'a Function,
    pub drafter: Drafter<'a, 'r>,
}

impl<'a, 'r> Inlined<'a, 'r> {
    pub fn new(optimizer: &'a Optimizer<'r>, function: &'a Function) -> Result<Self, Unproven> {
        let specification = specify_words(function, optimizer.setup.target);
        let mut specification = specification.map_err(|error| Unproven::Unsupported(error.cause))?;
        assume_ranges(&mut specification, function);
        Ok(Inlined {
            function,
            drafter: Drafter { optimizer, specification, carried: &[], surroundings: Surroundings::ANY },
        })
    }

    /// The best draft at this depth, or else that of a plainer search.
    pub fn prove(&self, mut depth: Depth) -> Result<(Draft<'r>, Proven<String>), Unproven> {
        loop {
            let draft = self.drafter.drafts(depth)?.swap_remove(0);
            let verdict = match draft.assembly {
                Some(_) => self.verdict(&draft),
                None => Verdict::Unknown("its code is not safe in registers that a compiler picks".into()),
            };
            depth = match (verdict, depth) {
                (Verdict::Proven(proof), _) => return Ok((draft, proof)),
                (Verdict::Refuted(_), Depth::Proposals) => Depth::ProvenProposals,
                (_, Depth::Proposals | Depth::ProvenProposals) => Depth::Rules,
                (_, Depth::Rules) => Depth::Plain,
                (Verdict::Unknown(reason), _) => return Err(Unproven::Unknown(reason)),
                (Verdict::Refuted(wave), _) => {
                    return Err(Unproven::Unknown(format!("the code found is wrong: {wave}")));
                }
            };
        }
    }

    /// Writes `draft` as a function, parses that again, and proves that it refines the source.
    fn verdict(&self, draft: &Draft) -> Verdict<String> {
        let Specification { target, signature, .. } = &self.drafter.specification;
        let (mut writer, fields) = (IrWriter::new("%t", target.lanes()), signature.result.ty.fields());
        let parameters = || signature.parameters.iter().enumerate();
        let inputs = parameters().flat_map(|(index, each)| writer.split(&each.ty, &format!("%a{index}"))).collect_vec();
        let values = draft.write_ir(&mut writer, Form::Assembly, &inputs, fields.iter());
        let results = fields.iter().map(type_name).zip(values).collect_vec();
        let head =
            format!("({})", parameters().map(|(index, each)| format!("{} %a{index}", type_name(&each.ty))).join(", "));
        let text = function_text(&(head + &self.function.float_attributes()), &writer.lines, &results)
            + &writer.declarations.iter().join("\n");
        prove_refinement(self.function, text, *target, self.drafter.optimizer.setup.budget())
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
