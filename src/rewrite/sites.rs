//! A module's regions, with what has been found for each and what has been decided.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{FunctionChange, Report};
use crate::cache::Entry;
use crate::error::{LineError, contain};
use crate::judge::{Plan, Refusal};
use crate::kernel::Analysis;
use crate::optimize::Form;
use crate::optimize::{OptimizeOptions, Optimizer, Unproven};
use crate::program::Program;
use crate::progress;
use crate::region::{Cutter, Region, Shape};
use crate::search::Depth;
use crate::solve::{Choice, MAX_PROPOSED_SHAPE, Offer, Replacement, StoredOffer, depths, solve};
use crate::splice::splice;
use crate::toolchain::Size;
use crate::validate::{Doubt, Failure};

/// A region that cannot be proven is cut in parts, down to this many steps.
const SMALLEST_PARTED: usize = 12;

pub struct Site<'r> {
    pub function: usize,
    pub region: Region,
    /// How deeply to search it. `None` once it is given up, or cut into smaller ones.
    depth: Option<Depth>,
    forms: Vec<Form>,
    pub offer: Option<Arc<Offer<'r>>>,
    /// Which of the offer's choices is written.
    pub pick: Option<usize>,
    pub refusal: Option<Refusal>,
    /// Why it has no code, or no proof.
    setback: Option<String>,
    is_parted: bool,
}

pub struct Sites<'a, 'r> {
    program: &'a Program,
    cutters: &'a [Cutter<'a>],
    wanted: Vec<bool>,
    pub list: Vec<Site<'r>>,
    /// For each function, why it is left as it is, if that is for want of a proof.
    reasons: Vec<Option<String>>,
}

impl<'r> Site<'r> {
    fn new(function: usize, region: Region, depth: Depth, forms: &[Form]) -> Self {
        let (offer, pick, refusal, setback, is_parted) = Default::default();
        Site { function, region, depth: Some(depth), forms: forms.to_vec(), offer, pick, refusal, setback, is_parted }
    }

    pub fn choices(&self) -> &[Choice<'r>] {
        self.offer.as_ref().map_or(&[], |offer| &offer.choices)
    }

    fn give_up(&mut self, cause: String) {
        (self.depth, self.offer, self.pick, self.setback) = (None, None, None, Some(cause));
    }
}

impl<'a, 'r> Sites<'a, 'r> {
    pub fn cut(program: &'a Program, cutters: &'a [Cutter<'a>], options: &OptimizeOptions, deepest: Depth) -> Self {
        let is_wanted = |name: Option<&str>| options.function.is_none() || options.function.as_deref() == name;
        let wanted = program.routines().iter().map(|routine| is_wanted(routine.name())).collect_vec();
        let cut: Vec<_> = cutters
            .par_iter()
            .zip(&wanted)
            .map(|(cutter, &is_wanted)| if is_wanted { cutter.regions() } else { Vec::new() })
            .collect();
        let why_unchangeable = |(cutter, regions): (&Cutter, &Vec<Region>)| {
            cutter.analysis.kernel.why_unchangeable.filter(|_| !regions.is_empty()).map(str::to_owned)
        };
        let reasons = cutters.iter().zip(&cut).map(why_unchangeable).collect_vec();
        let regions = cut.into_iter().enumerate().filter(|&(function, _)| reasons[function].is_none());
        let regions = regions
            .flat_map(|(function, regions)| regions.into_iter().map(move |region| (function, region)))
            .collect_vec();
        let shapes = regions.iter().map(|(_, region)| region.shape.clone()).collect_vec();
        let depths: FxHashMap<&Shape, Depth> =
            depths(shapes.iter().map(|shape| &**shape), deepest).into_iter().collect();
        let forms = match (program, options.form) {
            (Program::Ir(_), None) => vec![Form::Plain, Form::Assembly],
            (_, form) => vec![form.unwrap_or(Form::Assembly)],
        };
        let site = |((function, region), shape): ((usize, Region), &Arc<Shape>)| {
            Site::new(function, region, depths[&**shape], &forms)
        };
        Sites { program, cutters, wanted, list: regions.into_iter().zip(&shapes).map(site).collect(), reasons }
    }

    fn analyses(&self) -> Vec<&'a Analysis<'a>> {
        self.cutters.iter().map(|cutter| &cutter.analysis).collect()
    }

    /// Finds code for the sites that lack it, for each shape once. `solved` has what earlier runs found.
    pub fn solve(&mut self, optimizer: &Optimizer<'r>, solved: Entry) {
        let task = |site: &Site| {
            Some((site.region.shape.clone(), site.depth.filter(|_| site.offer.is_none())?, site.forms.clone()))
        };
        let tasks =
            self.list.iter().filter_map(task).unique().sorted_by_key(|(shape, ..)| std::cmp::Reverse(shape.size));
        let offer = |(shape, depth, forms): &(Arc<Shape>, Depth, Vec<Form>)| {
            let entry = solved.with((shape, depth, forms));
            if let Some(stored) = entry.get::<StoredOffer>() {
                return Ok(Arc::new(stored.into_offer()));
            }
            let offer = contain(|| solve(optimizer, shape, *depth, forms)).map_err(Unproven::Unknown)?;
            offer.inspect(|offer| entry.put(&StoredOffer::new(offer))).map(Arc::new)
        };
        let tasks = tasks.collect_vec();
        let offers: FxHashMap<_, _> = tasks.iter().zip(progress::map(&tasks, offer, |_| {})).collect();
        for site in &mut self.list {
            match task(site).map(|task| &offers[&task]) {
                Some(Ok(offer)) if offer.choices.is_empty() => {
                    site.give_up("its code is not safe in registers that a compiler picks".into())
                }
                Some(Ok(offer)) => {
                    tracing::debug!(line = site.region.line(&self.cutters[site.function].analysis), size = site.region.shape.size, depth = ?site.depth, saved = offer.saved, choices = ?offer.choices.iter().map(|it| (it.form, it.draft.instructions)).collect_vec(), "solved");
                    site.pick = site.pick.map(|pick| pick.min(offer.choices.len() - 1));
                    site.offer = Some(offer.clone());
                }
                Some(Err(cause)) => site.give_up(cause.to_string()),
                None => {}
            }
        }
        (0..self.cutters.len()).for_each(|function| self.check_carries(function));
    }

    /// A function that passes the carry flag between statements can change only if all of those are replaced.
    fn check_carries(&mut self, function: usize) {
        let kernel = self.cutters[function].analysis.kernel;
        let own = || self.list.iter().filter(|site| site.function == function && site.offer.is_some());
        let is_closed = |step: usize| own().any(|site| site.region.members.binary_search(&step).is_ok());
        if own().next().is_some()
            && !kernel.steps.iter().positions(|step| kernel.passes_loose_carry(step)).all(is_closed)
        {
            self.leave(
                function,
                "its inline assembly passes the carry flag between statements that cannot be replaced together",
            );
        }
    }

    fn leave(&mut self, function: usize, cause: &str) {
        self.reasons[function] = Some(cause.to_owned());
        self.list
            .iter_mut()
            .filter(|site| site.function == function)
            .for_each(|site| site.give_up("its function is left as it is".into()));
    }

    /// Gives each site its extended offer, and returns whether any had one.
    pub fn extend(&mut self) -> bool {
        let mut has_changed = false;
        for site in &mut self.list {
            let Some(offer) = site.offer.as_ref().and_then(|offer| offer.extended.clone()) else { continue };
            let form = site.pick.map(|pick| site.choices()[pick].form);
            site.pick = form.map(|form| offer.choices.iter().position(|choice| choice.form == form).unwrap_or(0));
            (site.offer, has_changed) = (Some(offer), true);
        }
        has_changed
    }

    pub fn pick_by_model(&mut self) {
        let is_sure = |site: &Site| site.offer.as_ref().is_some_and(|offer| offer.is_sure);
        let changed: rustc_hash::FxHashSet<usize> =
            self.list.iter().filter(|site| is_sure(site)).map(|site| site.function).collect();
        for site in self.list.iter_mut().filter(|site| site.offer.is_some()) {
            site.pick = (is_sure(site) || site.region.closes_carry && changed.contains(&site.function)).then_some(0);
            site.refusal = Some(Refusal::NoSaving);
        }
    }

    pub fn plan(&self) -> Plan {
        self.list.iter().map(|site| site.pick).collect()
    }

    /// The module's text under `plan`, with nothing in the bodies of the functions that are `emptied`.
    pub fn write(&self, plan: &Plan, emptied: &[usize]) -> String {
        let mut replaced = vec![Vec::new(); self.cutters.len()];
        for (number, (site, pick)) in
            self.list.iter().zip(plan).enumerate().sorted_by_key(|(_, (site, _))| site.region.members.last())
        {
            replaced[site.function].extend(pick.map(|pick| Replacement {
                number,
                region: &site.region,
                choice: &site.choices()[pick],
            }));
        }
        splice(self.program, &self.analyses(), &replaced, emptied)
    }

    /// Falls back from each replacement that was not proven to a plainer or a smaller one.
    pub fn retreat(&mut self, failures: Vec<(Option<usize>, Failure)>) -> Result<(), LineError> {
        let picks = self.plan();
        for (function, Failure { replacement, doubt, cause, line }) in
            failures.into_iter().unique_by(|(function, it)| (*function, it.replacement))
        {
            tracing::debug!(function, replacement, ?doubt, line, cause, "not proven");
            let is_picked = |number: &usize| picks.get(*number).is_some_and(Option::is_some);
            let changed =
                (0..picks.len()).filter(is_picked).map(|number| self.list[number].function).dedup().collect_vec();
            match (replacement.filter(is_picked), function) {
                (Some(number), _) => self.fall_back(number, doubt, &cause),
                _ if changed.is_empty() => return Err(LineError::new(line, cause)),
                (None, Some(function)) => self.leave(function, &cause),
                (None, None) => changed.into_iter().for_each(|function| self.leave(function, &cause)),
            }
        }
        Ok(())
    }

    fn fall_back(&mut self, number: usize, doubt: Doubt, cause: &str) {
        let site = &mut self.list[number];
        let (Some(depth), Some(form)) =
            (site.depth, site.pick.and_then(|pick| site.choices().get(pick)).map(|choice| choice.form))
        else {
            return;
        };
        site.offer = None;
        site.depth = match (doubt, depth) {
            (Doubt::Unreadable, _) if site.forms.len() > 1 => {
                site.forms.retain(|&other| other != form);
                Some(depth)
            }
            // Code that makes use of what the context shows can be much harder to prove than code that does not.
            (Doubt::Differs | Doubt::Undecided, _) if !site.region.shape.assumptions.is_empty() => {
                Arc::make_mut(&mut site.region.shape).assumptions.clear();
                Some(depth)
            }
            (Doubt::Differs, Depth::Proposals) => Some(Depth::ProvenProposals),
            (Doubt::Differs | Doubt::Undecided, Depth::Proposals | Depth::ProvenProposals) => Some(Depth::Rules),
            (Doubt::Differs | Doubt::Undecided, Depth::Rules) if site.region.closes_carry => Some(Depth::Plain),
            _ => None,
        };
        if site.depth.is_none() {
            site.give_up(format!("no replacement was proven: {cause}"));
            let parts = if site.region.members.len() > SMALLEST_PARTED {
                self.cutters[site.function].parts(&site.region)
            } else {
                Vec::new()
            };
            site.is_parted = !parts.is_empty();
            let (function, forms) = (site.function, site.forms.clone());
            let was_long = site.region.shape.size > MAX_PROPOSED_SHAPE;
            let part = |region: Region| {
                let depth = if was_long && !region.shape.has_products() { Depth::Proposals } else { Depth::Rules };
                Site { pick: Some(0), ..Site::new(function, region, depth, &forms) }
            };
            self.list.extend(parts.into_iter().map(part));
        }
    }

    pub fn report(&self, sizes: Vec<Option<[Size; 2]>>) -> Report {
        let (routines, sites) = (self.program.routines(), || self.list.iter().filter(|site| !site.is_parted));
        let by_function = sites().into_group_map_by(|site| site.function);
        let change = |(function, sizes): (usize, _)| {
            let own = by_function.get(&function).map_or(&[][..], Vec::as_slice);
            let picked = || own.iter().filter_map(|site| Some((site.offer.as_ref()?, site.pick?)));
            FunctionChange {
                name: routines[function].name().unwrap_or_default().to_owned(),
                regions: own.len(),
                replaced: picked().map(|(offer, pick)| offer.choices[pick].form).collect(),
                saved: picked().map(|(offer, _)| offer.saved).sum(),
                sizes,
            }
        };
        let reason = |site: &Site| site.setback.clone().or(site.refusal.map(|refusal| refusal.to_string()));
        let line = |site: &Site| site.region.line(&self.cutters[site.function].analysis);
        let left = sites().filter(|site| site.pick.is_none()).filter_map(|site| Some((reason(site)?, line(site))));
        let doubt = |(function, cause): (usize, &Option<String>)| {
            Some(LineError::new(routines[function].line(), format!("left as it is: {}", cause.as_ref()?)))
        };
        Report {
            functions: sizes
                .into_iter()
                .enumerate()
                .filter(|&(function, _)| self.wanted[function])
                .map(change)
                .collect(),
            shapes: sites().map(|site| &site.region.shape).unique().count(),
            refusals: left
                .sorted_by_key(|&(_, line)| line)
                .into_group_map()
                .into_iter()
                .sorted_by(|one, other| (&one.1, &one.0).cmp(&(&other.1, &other.0)))
                .collect(),
            doubts: self.reasons.iter().enumerate().filter_map(doubt).collect(),
        }
    }
}
