//! `tablegen` and `lit`: patterns for LLVM's instruction selection, and a test for each.
//!
//! Both formats hold the same cases under the same names. A case is a rule at one integer width.

mod held;
mod lit;
mod records;
mod sample;
mod source;
mod tablegen;
mod trial;

use std::cmp::Reverse;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use held::tile_as_rule;

use super::algebra::is_constant;
use super::cost::CostModel;
use super::text::Identifiers;
use super::{Choice, Combine, Fate, File, Format, widen};
use crate::error::Error;
use crate::rule::{Expr, Family, Rewrite, Variable};
use crate::target::Target;
use records::Records;
use sample::{Sample, Sampler};
use source::{Nodes, Source};

/// The release whose names of records are written if there is no llc to ask.
const DEFAULT_RELEASE: u32 = 22;

pub struct Selection<'a> {
    target: Target,
    model: &'a CostModel,
    /// One for each of the chip's wave sizes, the target's first.
    records: Vec<Records>,
    nodes: [Nodes; 2],
    sampler: Sampler,
}

struct Case<'r> {
    rule: &'r Combine,
    id: String,
    source: Source,
    /// The right side as [`widen::limbs`] gives it.
    limbs: Vec<Expr>,
    sample: Sample,
    /// In instructions on the sample. It is an estimate until llc has been tried.
    saving: u32,
}

impl<'a> Selection<'a> {
    pub fn new(target: Target, model: &'a CostModel, choice: &Choice) -> Result<Self, Error> {
        let version = choice.tools.as_ref().map(|tools| tools.llvm.llc.version()).transpose()?;
        let release = version.and_then(|version| version.split('.').next()?.parse().ok()).unwrap_or(DEFAULT_RELEASE);
        let others = Target::all().filter(|other| other.name() == target.name() && *other != target);
        let records = std::iter::once(target).chain(others).map(|each| Records::new(each, release)).collect();
        let nodes = [32, 64].map(|width| Nodes::new(Family::of(target), width));
        Ok(Selection { target, model, records, nodes, sampler: Sampler::new() })
    }

    /// Those of a rule's directed cases that may give a pattern, as llc holds them. This is cheap, and comes before any proof.
    pub fn admit(&self, cases: Vec<Rewrite>) -> Result<Vec<Rewrite>, String> {
        let try_case = |rule: Rewrite| {
            let outcomes = self.widths(&rule).map(|nodes| self.sides(&rule, nodes).map(drop));
            outcomes.reduce(|first, second| second.or(first)).unwrap_or(Ok(())).map(|()| rule)
        };
        let (kept, reasons): (Vec<_>, Vec<String>) =
            cases.into_iter().map(held::as_held).map(try_case).partition_result();
        if kept.is_empty() { Err(reasons.into_iter().unique().join("; ")) } else { Ok(kept) }
    }

    /// ptxas splits 64-bit code and finds the same fused instructions in it, so only AMD has wide cases.
    fn widths(&self, rule: &Rewrite) -> impl Iterator<Item = &Nodes> {
        let is_wide = Family::of(self.target) == Family::Gcn && widen::is_whole_at_64(rule);
        self.nodes.iter().take(1 + usize::from(is_wide))
    }

    /// The two sides of the pattern, and how many instructions it may save.
    fn sides(&self, rule: &Rewrite, nodes: &Nodes) -> Result<(Source, Vec<Expr>, u32), String> {
        if !rule.conditions.iter().all(|condition| is_constant(condition, &rule.variables)) {
            return Err("its condition is about values that are not constants".to_owned());
        }
        if rule.right.args.is_empty() || is_constant(&rule.right, &rule.variables) {
            return Err("it leaves no instruction, which is for a DAG combine and not for a pattern".to_owned());
        }
        records::require_clean_mask(rule, self.target)?;
        let limbs = widen::limbs(&rule.right, nodes.width).ok_or("its right side has no form on pairs of words")?;
        let code = self.records[0].code(&limbs, &limb_scope(rule))?;
        let source = nodes.source(rule, &code, self.model)?;
        let saving = source.length.saturating_sub(code.length() + code.moves());
        if saving == 0 {
            return Err("it needs an instruction for each node that it matches".to_owned());
        }
        Ok((source, limbs, saving))
    }

    fn case<'r>(&self, rule: &'r Combine, nodes: &Nodes) -> Result<Case<'r>, String> {
        let (source, limbs, saving) = self.sides(rule, nodes)?;
        if nodes.width > 32 && !widen::is_proven_by_limbs(rule, &limbs, nodes.width) {
            return Err(format!("it is not proven at {} bits", nodes.width));
        }
        let sample = self.sampler.sample(rule, &limbs, nodes.width)?;
        let id = if nodes.width == 32 { rule.id.clone() } else { format!("{}_i{}", rule.id, nodes.width) };
        let case = Case { rule, id, source, limbs, sample, saving };
        tablegen::pattern(self, &case).and(self.wanted(&case).map(drop)).map(|()| case)
    }

    /// The code that a patched llc should make of the case's sample.
    fn wanted(&self, case: &Case) -> Result<records::Code<'_>, String> {
        self.records[0].code(&case.sample.wanted, &case.sample.words)
    }

    /// The files, with the best case first, and the fate of each group of combines.
    pub fn write(
        &self,
        groups: &[&[Result<Combine, String>]],
        format: Format,
        choice: &Choice,
    ) -> Result<(Vec<File>, Vec<Fate>), Error> {
        let cases_of = |combine| match Result::as_ref(combine) {
            Ok(rule) => self.widths(rule as &Combine).map(|nodes| self.case(rule, nodes)).collect(),
            Err(reason) => vec![Err(String::clone(reason))],
        };
        let mut groups: Vec<Vec<Result<Case, String>>> =
            groups.par_iter().map(|group| group.iter().flat_map(cases_of).collect()).collect();
        let mut identifiers = Identifiers::default();
        groups.iter_mut().flatten().flatten().for_each(|case| case.id = identifiers.fresh(&case.id));
        trial::judge(self, groups.iter_mut().flatten(), choice)?;
        keep_best(groups.iter_mut().flatten(), choice.least_saving);

        let best_first = groups.iter().flatten().flatten().sorted_by_key(|case| Reverse(case.saving)).collect_vec();
        let files =
            if format == Format::Lit { lit::files(self, &best_first) } else { tablegen::files(self, &best_first) };
        let fate = |group: &Vec<Result<Case, String>>| {
            Fate::of(
                group
                    .iter()
                    .map(|case| case.as_ref().map(|case| (case.id.clone(), case.saving)).map_err(String::clone)),
            )
        };
        Ok((files.map_err(Error::new)?, groups.iter().map(fate).collect()))
    }
}

/// Drops the cases that save too little, and those that match the same code as a better one.
fn keep_best<'c, 'r: 'c>(cases: impl Iterator<Item = &'c mut Result<Case<'r>, String>>, least_saving: u32) {
    let mut seen = FxHashMap::default();
    for slot in cases.sorted_by_key(|slot| Reverse(slot.as_ref().map_or(0, |case| case.saving))) {
        let Ok(case) = slot else { continue };
        let key = (case.rule.left.clone(), case.rule.conditions.clone(), case.source.width);
        let first = seen.entry(key).or_insert_with(|| case.id.clone());
        if case.saving < least_saving {
            *slot = Err(format!("it saves {}, under the {least_saving} asked for", case.saving));
        } else if *first != case.id {
            *slot = Err(format!("it matches the same code as `{first}`"));
        }
    }
}

/// The variables that [`widen::limbs`] refers to.
fn limb_scope(rule: &Rewrite) -> Vec<Variable> {
    rule.variables.iter().flat_map(|variable| [variable.clone(), variable.clone()]).collect()
}

impl Case<'_> {
    fn comment(&self, marker: &str) -> String {
        self.rule.comment_with(marker, &format!("saves {} on i{}", self.saving, self.source.width))
    }
}
