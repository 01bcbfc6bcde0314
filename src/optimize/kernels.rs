//! Replaces the regions of whole functions in IR, and leaves the rest of the module as it is.

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::effort::{MAX_PROPOSED_SHAPE, depths};
use super::guard::{Guard, Size};
use super::inlined::{Form, Inlined};
use super::module::{is_wanted, read_ir};
use super::surplus::{count_wide, llc_surplus};
use super::{OptimizeOptions, Optimizer, Setup, Unproven};
use crate::error::{Error, LineError};
use crate::llvm::Module;
use crate::prove::{Budget, Verdict};
use crate::region::ir::{Region, Replacement, Shape, hindrances, regions, splice};
use crate::search::Depth;
use crate::source::Source;
use crate::target::Target;

/// A module after its regions were replaced.
pub struct RewrittenIr {
    pub text: String,
    pub functions: Vec<FunctionChange>,
    /// How many different shapes the regions had.
    pub shapes: usize,
    /// The functions and regions that were left as they are for want of a proof, each with why.
    pub doubts: Vec<Error>,
}

pub struct FunctionChange {
    pub name: String,
    pub regions: usize,
    /// The form of each region that was replaced.
    pub replaced: Vec<Form>,
    /// The instructions that the model expects those to save.
    pub saved: u32,
    /// Before and after, if it was compiled.
    pub sizes: Option<[Size; 2]>,
}

/// The proven code for one shape.
#[derive(Default)]
pub(super) struct Solved {
    /// Against the plain lowering, by the model.
    pub saved: u32,
    /// The likelier form first.
    pub forms: Vec<(Form, Replacement)>,
}

/// For each region of each function, its position in [`Solved::forms`] if it is to be replaced.
pub(super) type Plan = Vec<Vec<Option<usize>>>;

/// Each function's regions, with their solutions.
pub(super) struct Choices<'a> {
    pub module: &'a Module,
    pub regions: Vec<Vec<(&'a Region, &'a Solved)>>,
}

pub fn rewrite_ir(source: &Source, target: Target, options: &OptimizeOptions) -> Result<RewrittenIr, Error> {
    let module = read_ir(source, target, options)?;
    let (setup, guard) = (Setup::new(target, options)?, Guard::new(&module, target, options)?);
    let optimizer = Optimizer::new(&setup);
    let locate = |line: u32, cause: &str| LineError::new(line, format!("left as it is: {cause}")).in_file(&source.name);
    let mut doubts = Vec::new();
    let cut = module.functions.iter().zip(hindrances(&module)).map(|(function, hindrance)| {
        let mut found = if is_wanted(function, options) { regions(&module, function, target) } else { Vec::new() };
        if let Some(cause) = hindrance.filter(|_| !found.is_empty()) {
            doubts.push(locate(function.line, cause));
            found.clear();
        }
        found
    });
    let cut = cut.collect_vec();

    let (nothing, shapes) = (Solved::default(), cut.iter().flatten().map(|region| &region.shape));
    let solve = |(shape, depth)| (shape, solve(&optimizer, shape, depth, options.form, guard.is_some()));
    let solutions: FxHashMap<_, _> =
        depths(shapes, |shape| shape.size, setup.depth).into_par_iter().with_max_len(1).map(solve).collect();
    for region in cut.iter().flatten() {
        if let Err(Unproven::Unknown(cause)) = &solutions[&region.shape] {
            doubts.push(locate(region.line, cause));
        }
    }
    let solved = |region| (region, solutions[&(region as &Region).shape].as_ref().unwrap_or(&nothing));
    let choices =
        Choices { module: &module, regions: cut.iter().map(|each| each.iter().map(solved).collect()).collect() };

    let (plan, sizes) = match &guard {
        Some(guard) => guard.choose(&choices)?,
        None => (choices.by_model(), vec![None; cut.len()]),
    };
    let wanted = (0..cut.len()).filter(|&index| is_wanted(&module.functions[index], options));
    let functions = wanted.map(|index| choices.change(index, &plan, sizes[index])).collect();
    Ok(RewrittenIr { text: choices.text(&plan), functions, shapes: solutions.len(), doubts })
}

/// With `is_measured`, the other form is tried too, as the compiler may gain where the model sees nothing.
fn solve(
    optimizer: &Optimizer,
    shape: &Shape,
    depth: Depth,
    only: Option<Form>,
    is_measured: bool,
) -> Result<Solved, Unproven> {
    let module = Module::parse(&shape.text).map_err(|error| Unproven::Unsupported(error.cause))?;
    let function = &module.functions[0];
    let inlined = Inlined::new(optimizer, function, &shape.carried)?;
    // Lemmas about the limbs of a wide product take the solver long, and seldom hold.
    let depth = if count_wide(function, &["mul"]) > 0 { Depth::Rules } else { depth };
    let (before, draft) = (inlined.draft(Depth::Plain)?.instructions + llc_surplus(function), inlined.draft(depth)?);
    if !is_measured && !inlined.surely_pays(&draft, before) {
        return Ok(Solved::default());
    }
    let form = only.unwrap_or_else(|| inlined.likely_form(&draft));
    let (draft, proof) = inlined.prove(draft, form)?;
    let mut forms = vec![(form, Replacement::new(&proof))];
    let other = if form == Form::Plain { Form::Assembly } else { Form::Plain };
    // llc does badly by a long chain of products in plain IR, and its proof is slow.
    if is_measured
        && only.is_none()
        && (form == Form::Plain || shape.size <= MAX_PROPOSED_SHAPE)
        && let Ok(Verdict::Proven(proof)) = inlined.prove_as(&draft, other, Budget::quick())
    {
        forms.push((other, Replacement::new(&proof)));
    }
    Ok(Solved { saved: before.saturating_sub(draft.instructions), forms })
}

impl Choices<'_> {
    pub fn plan(&self, pick: impl Fn(&Solved) -> Option<usize>) -> Plan {
        self.regions.iter().map(|regions| regions.iter().map(|(_, solved)| pick(solved)).collect()).collect()
    }

    pub fn by_model(&self) -> Plan {
        self.plan(|solved| (solved.saved > 0).then_some(0))
    }

    pub fn text(&self, plan: &Plan) -> String {
        let replaced = self.regions.iter().zip(plan).map(|(regions, picks)| {
            let picked = regions.iter().zip(picks);
            picked.filter_map(|(&(region, solved), &pick)| Some((region, &solved.forms[pick?].1))).collect_vec()
        });
        splice(self.module, &replaced.collect_vec())
    }

    fn change(&self, function: usize, plan: &Plan, sizes: Option<[Size; 2]>) -> FunctionChange {
        let regions = &self.regions[function];
        let picked = || regions.iter().zip(&plan[function]).filter_map(|(&(_, solved), &pick)| Some((solved, pick?)));
        FunctionChange {
            name: self.module.functions[function].name.clone(),
            regions: regions.len(),
            replaced: picked().map(|(solved, pick)| solved.forms[pick].0).collect(),
            saved: picked().map(|(solved, _)| solved.saved).sum(),
            sizes,
        }
    }
}
