//! Turns the lemmas that the optimizer's best code owes something to into rules.

use std::borrow::Cow;

use itertools::Itertools;

use super::price::Pricing;
use super::select::Finding;
use super::{Deriver, Examined, Journal, Workload, examine, shape};
use crate::error::Error;
use crate::llvm;
use crate::optimize::{OptimizeOptions, Optimizer, Setup};
use crate::rule::{Expr, MAX_VARIABLES, Rewrite, RuleSet, Sort, Variable};
use crate::search::{Depth, Lemma};
use crate::verify::specify;

/// A larger left side would hardly match anywhere else.
const MAX_NODES: usize = 32;

/// Each lemma that paid in enough functions, with their number in its origin.
pub fn harvest(workload: &Workload, journal: &Journal) -> Result<Vec<Finding>, Error> {
    let Some(pricing) = workload.pricing.as_ref().filter(|_| !workload.harvested.is_empty()) else {
        return Ok(Vec::new());
    };
    let sources = workload.harvested.iter();
    let modules: Vec<llvm::Module> = sources
        .map(|source| llvm::Module::parse(&source.text).map_err(|error| error.in_file(&source.name)))
        .try_collect()?;
    let functions =
        modules.iter().enumerate().flat_map(|(file, module)| module.functions.iter().map(move |each| (file, each)));
    // With the discovered rules left out, a run does not depend on the one before.
    let rules = Cow::Borrowed(RuleSet::written());
    let setup = Setup { rules, recognises: false, ..Setup::new(pricing.target, &OptimizeOptions::default())? };
    let (optimizer, given) = (Optimizer::new(&setup), Deriver::new(workload.given()));
    let from_function = |&(file, function): &(usize, &llvm::Function)| {
        let lemmas = paying_lemmas(&optimizer, pricing, &modules[file], function).unwrap_or_default();
        let rules = lemmas.iter().filter_map(|lemma| as_rule(lemma, pricing)).unique_by(shape::identity);
        rules.map(|rule| examine(&rule, &given)).collect_vec()
    };
    let key = |&(file, function): &(usize, &llvm::Function)| (file, function.name.clone());
    let mut tally: Vec<(Finding, usize)> = Vec::new();
    for examined in journal.share("harvesting", &functions.collect_vec(), key, from_function)?.into_iter().flatten() {
        let Examined::Plausible(texts) = examined else { continue };
        let finding = Finding::read(&texts)?;
        let identity = shape::identity(&finding.forms[0]);
        match tally.iter_mut().find(|(known, _)| shape::identity(&known.forms[0]) == identity) {
            Some((_, count)) => *count += 1,
            None => tally.push((finding, 1)),
        }
    }
    tally.retain(|&(_, count)| count >= workload.least_functions);
    for (finding, count) in &mut tally {
        for origin in finding.forms.iter_mut().filter_map(|form| form.record.origin.as_mut()) {
            *origin =
                origin.replacen(':', &format!(" from {count} function{}:", if *count == 1 { "" } else { "s" }), 1);
        }
    }
    Ok(tally.into_iter().map(|(finding, _)| finding).collect())
}

/// `None` for a function that the optimizer skips.
fn paying_lemmas(
    optimizer: &Optimizer,
    pricing: &Pricing,
    module: &llvm::Module,
    function: &llvm::Function,
) -> Option<Vec<Lemma>> {
    let search = optimizer.search(&specify(module, function, pricing.target).ok()?, Depth::Proposals).ok()?;
    Some(search.explain(&search.candidates.first()?.solution).lemmas)
}

/// The lemma with its leaves as variables, and what was known of them as conditions.
fn as_rule(lemma: &Lemma, pricing: &Pricing) -> Option<Rewrite> {
    let (left, right) = lemma.identity.as_ref()?;
    let leaves = [left, right].into_iter().flat_map(Expr::parts).filter(|part| part.as_variable().is_some());
    let leaves = leaves.unique().collect_vec();
    let last = leaves.iter().filter_map(|leaf| leaf.as_variable()).max()?;
    if last >= MAX_VARIABLES || shape::size(left) > MAX_NODES || !left.is_lanewise() || !right.is_lanewise() {
        return None;
    }
    let (mut variables, mut conditions) = (vec![Variable::new("", Sort::Word); last + 1], Vec::new());
    for leaf in leaves {
        let index = leaf.as_variable()?;
        variables[index].sort = leaf.sort();
        conditions.extend(lemma.facts.get(index).into_iter().flat_map(|facts| facts.as_conditions(leaf.clone())));
    }
    let mut pricer = pricing.pricer(&variables);
    let (before, after) = pricer.price(left).zip(pricer.price(right))?;
    pricing.credit(shape::rewrite(left, right, &conditions, &variables)?, &before, &after, "harvested")
}
