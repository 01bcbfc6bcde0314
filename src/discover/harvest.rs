//! Finds rules in a body of code: counts its fragments, searches the frequent ones, and keeps the
//! most general rules for those that have shorter code.

use std::cmp::Reverse;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::census::{Counted, Occurrences, census};
use super::rows::Rows;
use super::select::{Finding, Settled};
use super::shape::word;
use super::synthesis::Synthesizer;
use super::{Counts, Deriver, Journal, Workload, generalise, shape};
use crate::error::{Error, contain};
use crate::optimize::{OptimizeOptions, Optimizer, Setup};
use crate::rule::{Expr, Family, Operator, Record, Rewrite, Vocabulary};
use crate::search::{Depth, Engine, Facts, Fragment};

const ROWS: usize = 1024;

/// What the search made of a fragment, if it found shorter code.
#[derive(Serialize, Deserialize)]
enum Searched {
    Refuted,
    /// The instructions saved, and the forms of a finding.
    Shorter(u32, Vec<String>),
}

struct Shorter<'c> {
    finding: Finding,
    saving: u32,
    counted: &'c Counted,
}

struct Kept<'c> {
    rule: Rewrite,
    first: &'c Shorter<'c>,
    occurrences: Occurrences,
}

/// The rules, with those that save the most in the harvested code first. A shard only searches.
pub fn harvest(workload: &Workload, journal: &Journal, counts: &mut Counts) -> Result<Vec<Rewrite>, Error> {
    let Some((harvest, pricing)) = workload.harvest.as_ref().zip(workload.pricing.as_ref()) else {
        return Ok(Vec::new());
    };
    // With the table left out, a run does not depend on the one before.
    let setup = Setup::new(pricing.target, &OptimizeOptions { no_discovered: true, ..OptimizeOptions::default() })?;
    let counted = census(harvest, &Optimizer::new(&setup), journal)?;
    let frequent = &counted[..counted.len().min(harvest.searched)];
    let (engine, synthesizer) = (Engine::new(setup.target, &setup.rules, &setup.costs), Synthesizer::new(&setup));
    let ranked = frequent.iter().enumerate().collect_vec();
    let search = |&(rank, it): &(usize, &Counted)| {
        contain(|| search(it, &engine, (rank < harvest.exhausted).then_some(&synthesizer))).ok().flatten()
    };
    let searched = journal.share("searching", &ranked, |(_, it)| it.fragment.clone(), search)?;
    if journal.is_shard() {
        return Ok(Vec::new());
    }

    let mut shorter = Vec::new();
    for (counted, searched) in frequent.iter().zip(searched) {
        match searched {
            None => continue,
            Some(Searched::Refuted) => counts.refuted += 1,
            Some(Searched::Shorter(saving, forms)) => {
                shorter.push(Shorter { finding: Finding::read(&forms)?, saving, counted })
            }
        }
        counts.candidates += 1;
    }
    (counts.fragments, counts.searched) = (counted.len(), frequent.len());
    let kept = keep_general(workload, journal, &mut shorter, counts)?;
    let recorded = |Kept { rule, first, occurrences }: Kept| {
        let record = Record {
            savings: vec![(setup.target, first.saving)],
            origin: Some(format!("harvested from {}", occurrences.describe(&harvest.sources, harvest.places))),
            seen: Some(occurrences.times),
            example: (!rule.is_closed()).then(|| example(first)),
        };
        Rewrite { only: Some(Family::of(setup.target)), record, ..rule }
    };
    Ok(kept.into_iter().sorted_by_key(|it| Reverse(it.first.saving * it.occurrences.times)).map(recorded).collect())
}

/// The whole search on the fragment alone, and then every shorter program of up to two instructions.
fn search(counted: &Counted, engine: &Engine, synthesizer: Option<&Synthesizer>) -> Option<Searched> {
    let (fragment, left) = (&counted.fragment, counted.fragment.expr());
    let before = engine.search_alone(fragment, &left, Depth::Plain)?.0.min(counted.instructions);
    let mut best = engine.search_alone(fragment, &left, Depth::Proposals).filter(|_| before > 1)?;
    let length = best.0.min(before).saturating_sub(1).min(2);
    if let Some(synthesizer) = synthesizer.filter(|_| length > 0) {
        let programs = synthesizer.programs(fragment, length);
        let coded = programs.iter().filter_map(|program| engine.search_alone(fragment, program, Depth::Rules));
        best = std::iter::once(best).chain(coded).min_by_key(|&(instructions, _)| instructions)?;
    }
    let (after, right) = Some(best).filter(|&(after, _)| after < before)?;
    let Some(conditions) = needed_facts(fragment, &right) else { return Some(Searched::Refuted) };
    let rule = shape::rewrite(&left, &right, &conditions, &fragment.variables())?;
    let Ok(mut forms) = generalise::generalise_fully(&rule) else { return Some(Searched::Refuted) };
    // A weaker condition is of no use if known bits cannot show that it holds.
    forms.retain(|form| {
        shape::identity(form) == shape::identity(&rule) || !Deriver::new([form]).applicable(&rule).is_empty()
    });
    Some(Searched::Shorter(before - after, forms.iter().map(Rewrite::to_string).collect()))
}

/// The facts of those variables without which samples tell `right` from the fragment. `None` if they do even so.
fn needed_facts(fragment: &Fragment, right: &Expr) -> Option<Vec<Expr>> {
    let (left, variables, mut facts) = (fragment.expr(), fragment.variables(), fragment.facts());
    let suffice = |facts: &[Facts]| {
        let rows = Rows::sample_under(&variables, facts, [&left, right], ROWS);
        rows.values(&left) == rows.values(right)
    };
    for (index, variable) in variables.iter().enumerate() {
        let known = std::mem::replace(&mut facts[index], Facts::unknown(variable.sort));
        if known != facts[index] && !suffice(&facts) {
            facts[index] = known;
        }
    }
    let conditions =
        |(index, facts): (usize, &Facts)| facts.as_conditions(Expr::variable(index, variables[index].sort));
    suffice(&facts).then(|| facts.iter().enumerate().flat_map(conditions).collect())
}

/// Smallest first, a finding is dropped if a kept rule saves as much within it. If that rule has the whole
/// left side, it takes over the occurrences.
fn keep_general<'c>(
    workload: &Workload,
    journal: &Journal,
    shorter: &'c mut [Shorter<'c>],
    counts: &mut Counts,
) -> Result<Vec<Kept<'c>>, Error> {
    let size = |it: &Shorter| shape::size(&it.finding.instance().left);
    shorter.sort_by_key(|it| (size(it), Reverse(it.finding.forms[0].variables.len())));
    let mut kept = Vec::<Kept>::new();
    let covering = |kept: &[Kept], it: &Shorter| {
        let strong = kept.iter().positions(|known| known.first.saving >= it.saving).collect_vec();
        let applied = Deriver::new(strong.iter().map(|&at| &kept[at].rule)).applicable(it.finding.instance());
        let applies = |&at: &usize| applied.iter().any(|&rule| std::ptr::eq(rule, &kept[at].rule));
        strong.iter().copied().filter(applies).max_by_key(|&at| shape::size(&kept[at].rule.left))
    };
    let progress = journal.stage("proving", shorter.len());
    for batch in shorter.chunk_by(|one, other| size(one) == size(other)).flat_map(|same| same.chunks(8)) {
        let settle =
            |it: &Shorter| covering(&kept, it).is_none().then(|| it.finding.settle(workload, journal)).transpose();
        let settled: Vec<_> = batch.par_iter().map(settle).collect::<Result<_, _>>()?;
        for (it, settled) in batch.iter().zip(settled) {
            match (covering(&kept, it), settled) {
                (Some(at), _) if shape::size(&kept[at].rule.left) == size(it) => {
                    kept[at].occurrences.add(&it.counted.occurrences);
                }
                (Some(_), _) | (None, None) => {}
                (None, Some(Settled::Proven(form))) => {
                    let (rule, occurrences) = (it.finding.forms[form].clone(), it.counted.occurrences.clone());
                    kept.push(Kept { rule, first: it, occurrences });
                }
                (None, Some(Settled::Refuted(_))) => counts.refuted += 1,
                (None, Some(Settled::Unknown)) => counts.unknown.push(it.finding.instance().clone()),
            }
        }
        progress.inc(batch.len() as u64);
    }
    Ok(kept)
}

/// The left side as it was found. A variable whose known bits matter is masked, so that a compiler knows them too.
fn example(it: &Shorter) -> String {
    let rule = it.finding.instance();
    let masked = |(index, facts): (usize, Facts)| {
        let variable = Expr::variable(index, rule.variables[index].sort);
        if rule.conditions.iter().all(|condition| condition.variables() != 1 << index) {
            return variable;
        }
        let cleared = Expr::new(Operator::And, [variable, word(!facts.zeros)]);
        if facts.ones == 0 { cleared } else { Expr::new(Operator::Or, [cleared, word(facts.ones)]) }
    };
    let left = rule.left.substitute(&it.counted.fragment.facts().into_iter().enumerate().map(masked).collect_vec());
    Vocabulary::prelude().print(&left, &rule.variables, &mut 0)
}
