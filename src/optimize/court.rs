//! Puts a module's regions before the judge, or goes by the model where there is no compiler.

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::OptimizeOptions;
use super::sites::Sites;
use crate::error::Error;
use crate::judge::{Item, Judge, Refusal, Rule};
use crate::solve::Form;
use crate::target::{Machine, Target};
use crate::toolchain::{Compiler, Llvm, Ptxas, Size, find};
use crate::verify::Program;

/// How often a module is compiled to choose a plan, and again after a part of that was not proven.
const TRIALS: usize = 32;
const RETRIALS: usize = 6;

/// The tools that the options name or that are installed. `None` under `--no-tools`.
pub fn compiler(program: &Program, target: Target, options: &OptimizeOptions) -> Result<Option<Compiler>, Error> {
    if options.no_tools {
        return Ok(None);
    }
    let is_nvidia = matches!(target.0, Machine::Ptx(_));
    let llvm = match program {
        Program::Ir(module) => {
            let is_shader = |name: &str| name.starts_with("amdgpu_") && name != "amdgpu_kernel";
            let triple = match module.triple.as_deref().unwrap_or_default() {
                own if own.starts_with("amdgcn") || own.starts_with("nvptx") => None,
                _ if is_nvidia => Some("nvptx64-nvidia-cuda"),
                _ if module.functions.iter().any(|it| it.convention.as_deref().is_some_and(is_shader)) => {
                    Some("amdgcn-amd-amdpal")
                }
                _ => Some("amdgcn-amd-amdhsa"),
            };
            Some((Llvm::new(find::llc(options.llc.as_deref())?), triple))
        }
        _ => None,
    };
    let ptxas = is_nvidia.then(|| find::ptxas(options.ptxas.as_deref()).map(Ptxas::new)).transpose()?;
    Ok(Some(Compiler { target, llvm, ptxas, is_separate: false }))
}

pub struct Court {
    judge: Option<Judge<'static>>,
    /// Each function's cluster, and its name in compiled code.
    functions: Vec<(usize, String)>,
}

impl Court {
    pub fn new(
        compiler: Option<Compiler>,
        program: &Program,
        sites: &Sites,
        options: &OptimizeOptions,
    ) -> Result<Self, Error> {
        let routines = program.routines();
        let names = routines.iter().map(|routine| routine.name().unwrap_or_default()).collect_vec();
        let is_nvidia = compiler.as_ref().is_some_and(|compiler| compiler.ptxas.is_some());
        let symbol = |name: &str| compiler.as_ref().map_or(name.to_owned(), |compiler| compiler.symbol(name));
        let functions = clusters(program, sites).into_iter().zip(names.into_iter().map(symbol)).collect_vec();
        let Some(mut compiler) = compiler.filter(|_| !sites.list.is_empty()) else {
            return Ok(Court { judge: None, functions });
        };

        let mut members = vec![Vec::new(); functions.len()];
        functions.iter().for_each(|(cluster, name)| members[*cluster].push(name.clone()));
        let covers = |sizes: &crate::toolchain::Sizes| {
            sites
                .list
                .iter()
                .all(|site| members[functions[site.function].0].iter().any(|name| sizes.contains_key(name)))
        };
        let mut before = compiler.sizes(program.text());
        // Without a kernel that calls it, a function gets code only as a part to be linked.
        if is_nvidia && !before.as_ref().is_ok_and(covers) {
            let separate = Compiler { is_separate: true, ..compiler.clone() };
            if before.as_ref().map_or(true, |sizes| sizes.is_empty()) {
                (before, compiler) = (separate.sizes(program.text()), separate);
            } else if let (Ok(linked), Ok(parts)) = (&mut before, separate.sizes(program.text())) {
                return Ok(Court::with_both(
                    [compiler, separate],
                    std::mem::take(linked),
                    parts,
                    functions,
                    members,
                    options,
                ));
            }
        }
        let judge = Judge::new(move |text| compiler.sizes(text), before?, members, rule(options));
        Ok(Court { judge: Some(judge), functions })
    }

    /// For a module with kernels, and with functions that only other modules call.
    fn with_both(
        [linking, separate]: [Compiler; 2],
        linked: crate::toolchain::Sizes,
        parts: crate::toolchain::Sizes,
        functions: Vec<(usize, String)>,
        members: Vec<Vec<String>>,
        options: &OptimizeOptions,
    ) -> Self {
        let both = move |text: &str| Ok(separate.sizes(text)?.into_iter().chain(linking.sizes(text)?).collect());
        Court {
            judge: Some(Judge::new(both, parts.into_iter().chain(linked).collect(), members, rule(options))),
            functions,
        }
    }

    /// Picks for each site. Returns each function's size before and after, where it was compiled.
    pub fn choose(&self, sites: &mut Sites) -> Vec<Option<[Size; 2]>> {
        let Some(judge) = &self.judge else {
            sites.pick_by_model();
            return vec![None; self.functions.len()];
        };
        let mut kinds = FxHashMap::default();
        let item = |site: &super::sites::Site<'_>| {
            let count = kinds.len();
            Item {
                cluster: self.functions[site.function].0,
                kind: *kinds.entry(site.region.shape.clone()).or_insert(count),
                size: site.region.shape.size,
                choices: site.choices().iter().map(|choice| choice.form == Form::Plain).collect(),
                saved: site.offer.as_ref().map_or(0, |offer| offer.saved),
                is_forced: site.region.closes_carry,
            }
        };
        let (items, start) = (sites.list.iter().map(item).collect_vec(), sites.has_retreated.then(|| sites.plan()));
        let ruling = judge
            .choose(&items, start.as_ref(), if start.is_some() { RETRIALS } else { TRIALS }, &|plan| sites.write(plan));
        for (number, site) in sites.list.iter_mut().enumerate() {
            site.pick = ruling.plan[number];
            site.refusal = ruling.refusals.get(&number).copied().or(site.refusal).or(Some(Refusal::NoSaving));
        }
        self.functions.iter().map(|(_, name)| Some([*judge.before.get(name)?, *ruling.sizes.get(name)?])).collect()
    }
}

fn rule(options: &OptimizeOptions) -> Rule {
    Rule { occupancy_trade: options.occupancy_trade.unwrap_or(Rule::DEFAULT_TRADE) }
}

/// For each function, one that stands for all whose code a change to it may reach.
fn clusters(program: &Program, sites: &Sites) -> Vec<usize> {
    let routines = program.routines();
    let positions: FxHashMap<_, usize> = routines.iter().filter_map(|routine| routine.name()).zip(0..).collect();
    let calls = routines
        .iter()
        .enumerate()
        .flat_map(|(caller, routine)| routine.callees().into_iter().map(move |callee| (callee, caller)));
    let callers = calls.filter_map(|(callee, caller)| Some((*positions.get(callee)?, caller))).into_group_map();
    let (mut sets, mut seen) = (UnionFind::new(routines.len()), vec![false; routines.len()]);
    let mut pending = sites.list.iter().map(|site| site.function).dedup().collect_vec();
    while let Some(callee) = pending.pop() {
        if !std::mem::replace(&mut seen[callee], true) {
            callers
                .get(&callee)
                .into_iter()
                .flatten()
                .for_each(|&caller| _ = (sets.union(callee, caller), pending.push(caller)));
        }
    }
    sets.into_labeling()
}
