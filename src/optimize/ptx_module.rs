//! Rewrites a module of PTX in place.

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::effort::depths;
use super::{OptimizeOptions, Optimizer, Setup, Unproven};
use crate::error::{Error, LineError};
use crate::region::ptx::{Region, Replacement, Shape, regions, splice};
use crate::source::Source;
use crate::target::ptx::{Function, Module, Ptx};
use crate::target::{Machine, Target};
use crate::toolchain::{Cost, Costs, Ptxas};

/// The module, and what became of each function.
#[derive(Clone, Debug)]
pub struct RewrittenPtx {
    pub text: String,
    pub functions: Vec<RewrittenFunction>,
    /// Why a region that might have been shorter was left, by its first line.
    pub unknown: Vec<LineError>,
}

#[derive(Clone, Debug)]
pub struct RewrittenFunction {
    pub name: String,
    pub regions: usize,
    pub replaced: usize,
    /// SASS instructions saved in the regions, each taken alone.
    pub saving: u32,
    /// The whole function before and after, if ptxas counted it.
    pub sass: Option<[Cost; 2]>,
}

/// Replaces each region of `module` for which shorter code can be proven.
pub fn rewrite_ptx(
    source: &Source,
    module: &Module,
    chip: Ptx,
    options: &OptimizeOptions,
) -> Result<RewrittenPtx, Error> {
    let wanted = |function: &&Function| options.function.as_ref().is_none_or(|name| *name == function.name);
    let functions = module.functions.iter().filter(wanted).collect_vec();
    if let Some(name) = options.function.as_ref().filter(|_| functions.is_empty()) {
        return Err(LineError::new(0, format!("no function is called `{name}`")).in_file(&source.name));
    }
    let setup = Setup::new(Target(Machine::Ptx(chip)), options)?;
    let judge = setup.ptxas.as_ref().map(|ptxas| Judge::new(ptxas, chip, &source.text)).transpose()?;
    let optimizer = Optimizer::new(&setup);
    let regions = functions.iter().flat_map(|function| regions(function)).collect_vec();
    let shapes = depths(regions.iter().map(|region| &region.shape), Shape::size, setup.depth);
    let solved: FxHashMap<_, _> = shapes
        .into_par_iter()
        .with_max_len(1)
        .map(|(shape, depth)| (shape, optimizer.improve_ptx(chip, shape, depth)))
        .collect();

    let (mut replacements, mut unknown) = (Vec::new(), Vec::new());
    for region in &regions {
        match &solved[&region.shape] {
            Ok(Some(improvement)) => replacements.push(Replacement { region, block: &improvement.block }),
            Ok(None) | Err(Unproven::OverCap { .. }) => {}
            Err(Unproven::Tool(error)) => return Err(error.clone()),
            Err(reason) => unknown.push(LineError::new(region.lines().min().unwrap_or(0), reason.to_string())),
        }
    }
    let costs = judge.as_ref().map(|judge| judge.keep_what_pays(&mut replacements)).transpose()?;
    let text = splice(&source.text, chip, &mut replacements);

    let saving = |region: &Region| solved[&region.shape].iter().flatten().map(|it| it.before - it.after).sum::<u32>();
    let found = regions.iter().counts_by(|region| &region.function.name);
    let savings = replacements.iter().map(|it| (&it.region.function.name, saving(it.region))).into_group_map();
    let summary = |Function { name, .. }: &Function| RewrittenFunction {
        name: name.clone(),
        regions: found.get(name).copied().unwrap_or(0),
        replaced: savings.get(name).map_or(0, Vec::len),
        saving: savings.get(name).into_iter().flatten().sum(),
        sass: judge.as_ref().zip(costs.as_ref()).and_then(|(it, new)| Some([*it.original.get(name)?, *new.get(name)?])),
    };
    Ok(RewrittenPtx { text, functions: functions.into_iter().map(summary).collect(), unknown })
}

/// Asks ptxas what replacements do to whole functions.
struct Judge<'a> {
    ptxas: &'a Ptxas,
    chip: Ptx,
    text: &'a str,
    original: Costs,
}

impl<'a> Judge<'a> {
    fn new(ptxas: &'a Ptxas, chip: Ptx, text: &'a str) -> Result<Self, Error> {
        Ok(Judge { ptxas, chip, text, original: ptxas.whole_costs(text, chip.name())? })
    }

    fn costs(&self, replacements: &mut Vec<Replacement>) -> Result<Costs, Error> {
        let text = splice(self.text, self.chip, replacements);
        if replacements.is_empty() {
            Ok(self.original.clone())
        } else {
            self.ptxas.whole_costs(&text, self.chip.name())
        }
    }

    /// Leaves the replacements of functions that get shorter and keep their occupancy.
    fn keep_what_pays(&self, replacements: &mut Vec<Replacement>) -> Result<Costs, Error> {
        loop {
            let (costs, count) = (self.costs(replacements)?, replacements.len());
            let change = |name: &String| self.original.get(name).zip(costs.get(name));
            let is_worse = |(old, new): (&Cost, &Cost)| {
                new.instructions > old.instructions
                    || self.chip.occupancy(new.registers) < self.chip.occupancy(old.registers)
            };
            let pays = |pair: (&Cost, &Cost)| pair.1.instructions < pair.0.instructions && !is_worse(pair);
            replacements.retain(|it| change(&it.region.function.name).is_none_or(pays));
            // What is left to blame is a function that ptxas has inlined into one that got worse.
            if replacements.len() == count && costs.keys().filter_map(change).any(is_worse) {
                replacements.retain(|it| it.region.function.is_kernel);
            }
            if replacements.len() == count {
                return Ok(costs);
            }
        }
    }
}
