//! Puts a module's regions before the judge, or goes by the model where there is no compiler.

use std::sync::LazyLock;

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::sites::Sites;
use crate::error::Error;
use crate::judge::{Extent, Item, Judge, Plan, Refusal, Rule};
use crate::optimize::Form;
use crate::optimize::OptimizeOptions;
use crate::program::Program;
use crate::source::pattern;
use crate::target::{Machine, Target};
use crate::toolchain::{BackEnd, Compiler, Ptxas, Size, Sizes, find};

/// Why the judge is asked. After the first round, it starts from the present plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    First,
    /// A part of the last plan was not proven.
    AfterRetreat,
    /// Some regions have shorter code from the table or the user's rules.
    Extended,
}

impl Round {
    /// About how often the module is compiled.
    fn trials(self) -> usize {
        match self {
            Round::First => 32,
            Round::AfterRetreat => 8,
            Round::Extended => 2,
        }
    }
}

/// The tools that the options name or that are installed. `None` under `--no-tools`.
pub fn compiler(program: &Program, target: Target, options: &OptimizeOptions) -> Result<Option<Compiler>, Error> {
    if options.no_tools {
        return Ok(None);
    }
    let is_nvidia = matches!(target.0, Machine::Ptx(_));
    let back_end = match program {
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
            Some(BackEnd::llc(find::llc(options.llc.as_deref())?, target, triple))
        }
        _ => None,
    };
    let ptxas = is_nvidia.then(|| find::ptxas(options.ptxas.as_deref()).map(Ptxas::new)).transpose()?;
    Ok(Some(Compiler { target, back_end, ptxas, ptxas_flags: None }))
}

pub struct Court {
    judge: Option<Judge<'static>>,
    /// Each function's cluster, and its name in compiled code.
    functions: Vec<(usize, String)>,
    /// The functions that each calls. `None` if functions may refer to each other in other ways.
    callees: Option<Vec<Vec<usize>>>,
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
        let symbol = |name: &str| compiler.as_ref().map_or(name.to_owned(), |compiler| compiler.symbol(name));
        let callees = callees(program);
        let functions = clusters(&callees, sites).into_iter().zip(names.into_iter().map(symbol)).collect_vec();
        let callees = Some(callees).filter(|_| !has_hidden_references(program));
        let Some(compiler) = compiler.filter(|_| !sites.list.is_empty()) else {
            return Ok(Court { judge: None, functions, callees });
        };

        let mut members = vec![Vec::new(); functions.len()];
        functions.iter().for_each(|(cluster, name)| members[*cluster].push(name.clone()));
        let covers = |sizes: &Sizes| {
            let has_code = |cluster: usize| members[cluster].iter().any(|name| sizes.contains_key(name));
            sites.list.iter().all(|site| has_code(functions[site.function].0))
        };
        let (before, compilers): (Vec<_>, Vec<_>) = first_runs(compiler, program.text(), covers).into_iter().unzip();
        let compile = move |text: &str| compilers.iter().map(|compiler| compiler.sizes(text)).flatten_ok().collect();
        let before = before.into_iter().flatten_ok().try_collect()?;
        let rule = Rule { occupancy_trade: options.occupancy_trade.unwrap_or(Rule::DEFAULT_TRADE) };
        Ok(Court { judge: Some(Judge::new(compile, before, members, rule)), functions, callees })
    }

    /// Whether a compiler was kept from judging some plan, so that another run may choose better.
    pub fn was_disturbed(&self) -> bool {
        self.judge.as_ref().is_some_and(Judge::was_disturbed)
    }

    /// The functions that have no bearing on the code of those that `plan` changes.
    pub fn idle(&self, sites: &Sites, plan: &Plan) -> Vec<usize> {
        let Some(callees) = &self.callees else { return Vec::new() };
        let picked = sites.list.iter().zip(plan).filter(|(_, pick)| pick.is_some());
        let changed: FxHashSet<usize> = picked.map(|(site, _)| self.functions[site.function].0).collect();
        let mut pending = self.functions.iter().positions(|(cluster, _)| changed.contains(cluster)).collect_vec();
        let mut is_idle = vec![true; callees.len()];
        while let Some(function) = pending.pop() {
            if std::mem::take(&mut is_idle[function]) {
                pending.extend(&callees[function]);
            }
        }
        is_idle.into_iter().positions(|is_idle| is_idle).collect()
    }

    /// Picks for each site. Returns each function's size before and after, where it was compiled.
    pub fn choose(&self, sites: &mut Sites, round: Round) -> Vec<Option<[Size; 2]>> {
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
        let (items, start) = (sites.list.iter().map(item).collect_vec(), (round != Round::First).then(|| sites.plan()));
        let write = |plan: &Plan, extent| match extent {
            Extent::Whole => sites.write(plan, &[]),
            Extent::Changed => sites.write(plan, &self.idle(sites, plan)),
        };
        let ruling = judge.choose(&items, start.as_ref(), round.trials(), &write);
        for (number, site) in sites.list.iter_mut().enumerate() {
            site.pick = ruling.plan[number];
            site.refusal = ruling.refusals.get(&number).copied().or(site.refusal).or(Some(Refusal::NoSaving));
        }
        self.functions.iter().map(|(_, name)| Some([*judge.before.get(name)?, *ruling.sizes.get(name)?])).collect()
    }
}

/// Whether some function is shorter under `new`, and none is worse. Without a compiler, the model has said so.
pub fn is_better(new: &[Option<[Size; 2]>], old: &[Option<[Size; 2]>]) -> bool {
    let pairs = new.iter().zip(old).filter_map(|(new, old)| Some((new.as_ref()?[1], old.as_ref()?[1]))).collect_vec();
    tracing::debug!(lengths = ?pairs.iter().map(|(new, old)| (old.instructions, new.instructions)).collect_vec(), "extended");
    let rule = Rule { occupancy_trade: 100 };
    let none_is_worse = pairs.iter().all(|&(new, old)| rule.harm(old, new).is_none());
    pairs.is_empty() || none_is_worse && pairs.iter().any(|(new, old)| new.instructions < old.instructions)
}

/// The ways to compile `text` that give its functions code, each with its result. Of two, the second overrules the first.
fn first_runs(
    compiler: Compiler,
    text: &str,
    covers: impl Fn(&Sizes) -> bool,
) -> Vec<(Result<Sizes, Error>, Compiler)> {
    let mut runs = vec![(compiler.sizes(text), compiler.clone())];
    // Without a kernel that calls it, a function gets code only as a part to be linked.
    if let Some(separate) = compiler.separately().filter(|_| !runs[0].0.as_ref().is_ok_and(covers)) {
        runs.insert(0, (separate.sizes(text), separate));
    }
    let counts =
        |(sizes, _): &(Result<Sizes, Error>, _)| sizes.as_ref().map_or_else(Error::is_transient, |it| !it.is_empty());
    if runs.iter().any(counts) {
        runs.retain(counts)
    } else {
        runs.truncate(1)
    }
    runs
}

fn callees(program: &Program) -> Vec<Vec<usize>> {
    let routines = program.routines();
    let positions: FxHashMap<_, usize> = routines.iter().filter_map(|routine| routine.name()).zip(0..).collect();
    let known = |names: Vec<&str>| names.into_iter().filter_map(|name| positions.get(name).copied()).collect();
    routines.iter().map(|routine| known(routine.callees())).collect()
}

/// Whether a call may go through a pointer or an alias, or something outside a function names a place in it.
fn has_hidden_references(program: &Program) -> bool {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?-u:\b)(call [^@"\n]*%[-\w$.]+\(|blockaddress\(|alias )|\.(callprototype|calltargets|debug_info)"#)
    });
    REFERENCE.is_match(program.text())
}

/// For each function, one that stands for all whose code a change to it may reach.
fn clusters(callees: &[Vec<usize>], sites: &Sites) -> Vec<usize> {
    let calls = callees.iter().enumerate().flat_map(|(caller, own)| own.iter().map(move |&callee| (callee, caller)));
    let callers = calls.into_group_map();
    let (mut sets, mut seen) = (UnionFind::new(callees.len()), vec![false; callees.len()]);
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
