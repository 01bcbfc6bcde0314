//! From the shape of a region to code that could replace it. Nothing here is trusted.

mod draft;
mod effort;
mod estimate;
mod stored;

use std::sync::Arc;

use itertools::Itertools;

pub use draft::{Draft, Drafter};
pub use effort::{MAX_PROPOSED_SHAPE, depths};
pub use estimate::compiled_length;
pub use stored::StoredOffer;

use crate::optimize::{Extended, Form, Optimizer, Unproven};
use crate::region::{Region, Shape};
use crate::search::{Candidate, Depth};
use crate::verify::specify_shape;

/// One way to write a replacement.
#[derive(Clone)]
pub struct Choice<'r> {
    pub draft: Arc<Draft<'r>>,
    pub form: Form,
}

/// What was found for a shape.
#[derive(Clone, Default)]
pub struct Offer<'r> {
    /// The likeliest first.
    pub choices: Vec<Choice<'r>>,
    /// Against the plain lowering, by the model.
    pub saved: i64,
    /// Whether that is more than a compiler could make up.
    pub is_sure: bool,
    /// Shorter code from the table or from the user's rules. It is tried once the module is finished without it.
    pub extended: Option<Arc<Offer<'r>>>,
}

/// A region with the code for it. Its values are named by its number.
#[derive(Clone, Copy)]
pub struct Replacement<'a> {
    pub number: usize,
    pub region: &'a Region,
    pub choice: &'a Choice<'a>,
}

/// Drafts of `shape` in these forms.
pub fn solve<'r>(
    optimizer: &Optimizer<'r>,
    shape: &Shape,
    depth: Depth,
    forms: &[Form],
) -> Result<Offer<'r>, Unproven> {
    let specification = specify_shape(shape, optimizer.target()).map_err(Unproven::Unsupported)?;
    let drafter = Drafter { optimizer, specification, carried: &shape.carried, surroundings: shape.surroundings };
    let before = compiled_length(shape, optimizer.plain_length(&drafter.specification)?);
    let Extended { search, beaten } = optimizer.search_extended(&drafter.specification, depth, true, &[])?;
    let best = offer(&drafter, search.candidates, before, forms)?;
    let Some(own) = beaten else { return Ok(best) };
    let extended = (!best.choices.is_empty()).then(|| Arc::new(best));
    Ok(Offer { extended, ..offer(&drafter, own, before, forms)? })
}

fn offer<'r>(
    drafter: &Drafter<'_, 'r>,
    candidates: Vec<Candidate<'r>>,
    before: u32,
    forms: &[Form],
) -> Result<Offer<'r>, Unproven> {
    let drafts = drafter.drafts_of(candidates)?.into_iter().map(Arc::new).collect_vec();
    let (best, registers) = (&drafts[0], |draft: &Draft| draft.assembly.as_ref().map_or(u32::MAX, |it| it.registers));

    let likely = drafter.likely_form(best);
    let mut choices = forms.iter().sorted_by_key(|&&form| form != likely).map(|&form| (best, form)).collect_vec();
    let lightest = drafts
        .iter()
        .min_by_key(|draft| registers(draft))
        .filter(|it| registers(it) < registers(best).saturating_sub(2));
    choices.extend(lightest.map(|draft| (draft, Form::Assembly)));
    let other = drafts.iter().find(|draft| !draft.computes_as(best) && draft.instructions <= best.instructions + 1);
    choices.extend(other.map(|draft| (draft, choices[0].1)));
    choices.retain(|(draft, form)| forms.contains(form) && (*form == Form::Plain || draft.assembly.is_some()));
    Ok(Offer {
        choices: choices.into_iter().map(|(draft, form)| Choice { draft: draft.clone(), form }).collect(),
        saved: i64::from(before) - i64::from(best.instructions),
        is_sure: drafter.surely_pays(best, before),
        extended: None,
    })
}
