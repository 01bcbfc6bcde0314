//! Builds expressions bottom-up, and pairs those that have the same values.
//!
//! Larger expressions are built from one member of each class only, so no candidate holds a
//! smaller one inside it.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::price::{Price, Pricing};
use super::rows::{self, Rows, Witness};
use super::workload::Grammar;
use super::{Journal, Workload, shape};
use crate::error::{Error, LineError};
use crate::rule::{Definition, Expr, Operator, Record, Rewrite, Sort};

const ROWS: usize = 1024;
/// The fewest rows that must meet an assumption.
const LEAST_ROWS: usize = 64;
const MAX_EXPRESSIONS: usize = 2_000_000;
/// The most expressions that larger ones are built from. Each keeps its values.
const MAX_BLOCKS: usize = 100_000;
/// How many expressions share one pricer's memory.
const CHUNK: usize = 2048;
/// How many expressions are built before the limit on operands is looked at again.
const BATCH: usize = 32 * CHUNK;
/// How many parts the classes of one table are dealt into. Shards take whole parts.
const PARTS: u64 = 1024;

/// Classes of one table, whose members are not paired yet.
pub struct Part<'e> {
    /// Tells it from every other part of the workload.
    pub key: (usize, u64),
    enumeration: &'e Enumeration<'e>,
    classes: Vec<&'e [Member]>,
    conditions: &'e [Expr],
    /// Rows that need not meet the conditions.
    free: &'e Rows,
}

/// Hands each table's parts to `visit`, and returns how many expressions there were.
pub fn enumerate(
    workload: &Workload,
    journal: &Journal,
    witnesses: &[Witness],
    mut visit: impl FnMut(&[Part]) -> Result<(), Error>,
) -> Result<usize, Error> {
    let (mut tables, mut expressions) = (0.., 0);
    for_each_table(workload, witnesses, |grammar, conditions, rows, free| {
        let mut enumeration = Enumeration::new(grammar, workload.pricing.as_ref(), rows);
        let grown = (1..=grammar.size).try_for_each(|size| enumeration.grow(size, journal));
        grown.map_err(|cause| locate(workload, grammar, cause))?;
        let (table, enumeration) = (tables.next().unwrap_or(0), &enumeration);
        expressions += enumeration.classes.members.iter().map(Vec::len).sum::<usize>();
        let classes = enumeration.classes.members.iter().filter(|class| class.len() > 1).map(Vec::as_slice);
        let parts = classes.into_group_map_by(|class| part_of(&class[0].expr)).into_iter();
        let parts = parts.map(|(part, classes)| Part { key: (table, part), enumeration, classes, conditions, free });
        visit(&parts.sorted_by_key(|part| part.key).collect_vec())
    })?;
    Ok(expressions)
}

/// Classes that differ only in the names of their variables share a part, where their rules are then examined once.
fn part_of(expr: &Expr) -> u64 {
    let operators = expr.parts().filter(|part| part.as_variable().is_none()).map(|part| part.op);
    super::journal::digest(operators.sorted().collect_vec()) % PARTS
}

impl Part<'_> {
    /// Rules that hold on all rows. With a target, each lowers the cost.
    pub fn candidates(&self) -> Vec<Rewrite> {
        let Enumeration { grammar, pricing, .. } = *self.enumeration;
        let (mut pricer, mut rules) = (pricing.map(|pricing| pricing.pricer(&grammar.variables)), Vec::new());
        let wanted =
            |left: &Expr, right: &Expr| self.conditions.is_empty() || self.free.values(left) != self.free.values(right);
        for class in &self.classes {
            let priced = |Member { expr, price }: &Member| Member {
                expr: expr.clone(),
                price: price.clone().or_else(|| pricer.as_mut()?.price(expr)),
            };
            rules.extend(self.enumeration.pair(&class.iter().map(priced).collect_vec(), self.conditions, wanted));
        }
        rules.into_iter().unique_by(shape::essence).collect()
    }
}

fn locate(workload: &Workload, grammar: &Grammar, cause: String) -> Error {
    LineError::new(grammar.line, cause).in_file(&workload.file)
}

/// Fails if a table is over a limit. That depends on values alone, which cost far less than prices.
pub fn check_limits(workload: &Workload, journal: &Journal) -> Result<(), Error> {
    for_each_table(workload, &[], |grammar, _, rows, _| {
        let mut enumeration = Enumeration::new(grammar, workload.pricing.as_ref(), rows);
        (enumeration.pricing, enumeration.classes.keeps_first_only) = (None, true);
        let grown = (1..grammar.size).try_for_each(|size| enumeration.grow(size, journal));
        grown.and_then(|()| enumeration.count(grammar.size)).map_err(|cause| locate(workload, grammar, cause))
    })
}

/// Visits each table under each of its assumptions, with rows that meet it and with rows that need not.
fn for_each_table(
    workload: &Workload,
    witnesses: &[Witness],
    mut visit: impl FnMut(&Grammar, &[Expr], Rows, &Rows) -> Result<(), Error>,
) -> Result<(), Error> {
    for grammar in &workload.grammars {
        let mut free = Rows::sample(&grammar.variables, &grammar.constants, ROWS);
        if grammar.variables.iter().all(|variable| variable.sort == Sort::Bool) {
            free = free.distinct();
        }
        witnesses.iter().for_each(|witness| free.add(&grammar.variables, witness));
        let unconditional = grammar.assumptions.is_empty().then_some(&[][..]);
        for conditions in grammar.assumptions.chunks(1).chain(unconditional) {
            let rows = if conditions.is_empty() { free.clone() } else { rows_under(grammar, conditions, witnesses) };
            if !conditions.is_empty() && rows.count() < LEAST_ROWS {
                return Err(locate(
                    workload,
                    grammar,
                    "too few sampled inputs meet one of this table's assumptions".to_owned(),
                ));
            }
            visit(grammar, conditions, rows, &free)?;
        }
    }
    Ok(())
}

fn rows_under(grammar: &Grammar, conditions: &[Expr], witnesses: &[Witness]) -> Rows {
    let mut rows = Rows::sample(&grammar.variables, grammar.constants.iter().chain(conditions), 16 * ROWS);
    rows = rows.meeting(conditions, ROWS);
    witnesses.iter().for_each(|witness| rows.add(&grammar.variables, witness));
    rows.meeting(conditions, usize::MAX)
}

struct Member {
    expr: Expr,
    price: Option<Price>,
}

impl Member {
    fn rank(&self) -> u32 {
        self.price.as_ref().map_or(u32::MAX, Price::cost)
    }
}

/// An expression that larger ones are built from.
struct Subterm {
    expr: Expr,
    values: Vec<u32>,
}

/// A new expression, with a digest of its values, and the value if it has only one.
struct Built {
    member: Member,
    fingerprint: u64,
    constant: Option<Expr>,
}

#[derive(Default)]
struct Classes {
    /// Expressions with the same values, smallest first.
    members: Vec<Vec<Member>>,
    by_fingerprint: FxHashMap<u64, usize>,
    /// One member is enough to count the classes, and to build on them.
    keeps_first_only: bool,
}

struct Enumeration<'a> {
    grammar: &'a Grammar,
    pricing: Option<&'a Pricing>,
    /// With a target, the listed constants are the only ones: others would only repeat their rules.
    builds_on_new_constants: bool,
    rows: Rows,
    classes: Classes,
    /// By size, then by sort.
    blocks: Vec<[Vec<Subterm>; 2]>,
    expressions: usize,
}

impl<'a> Enumeration<'a> {
    fn new(grammar: &'a Grammar, pricing: Option<&'a Pricing>, rows: Rows) -> Self {
        Enumeration {
            grammar,
            pricing,
            builds_on_new_constants: pricing.is_none(),
            rows,
            classes: Classes::default(),
            blocks: vec![Default::default()],
            expressions: 0,
        }
    }

    /// Counts the expressions of `size` against the limit, before any is built.
    fn count(&mut self, size: usize) -> Result<(), String> {
        let count = |(_, pools): (_, Vec<&[Subterm]>)| pools.iter().fold(1, |all, pool| pool.len().saturating_mul(all));
        self.expressions = self.shapes(size).map(count).fold(self.expressions, usize::saturating_add);
        within(size, self.expressions, MAX_EXPRESSIONS, "expressions")
    }

    /// Adds all expressions of `size` operators and leaves.
    fn grow(&mut self, size: usize, journal: &Journal) -> Result<(), String> {
        self.count(size)?;
        let mut classes = std::mem::take(&mut self.classes);
        let (first_new, most) = (classes.members.len(), if size < self.grammar.size { MAX_BLOCKS } else { usize::MAX });
        let mut accept = |batch: Vec<Built>| {
            batch.into_iter().for_each(|built| classes.add(built));
            within(size, classes.members.len(), most, "distinct operands")
        };
        if size == 1 { accept(self.leaves()) } else { self.applications(size, journal, accept) }?;
        self.classes = classes;
        let mut blocks: [Vec<Subterm>; 2] = Default::default();
        if size < self.grammar.size {
            let cheapest =
                self.classes.members[first_new..].iter().filter_map(|class| class.iter().min_by_key(|m| m.rank()));
            let is_wanted =
                |member: &&Member| size == 1 || self.builds_on_new_constants || !member.expr.args.is_empty();
            for Member { expr, .. } in cheapest.filter(is_wanted) {
                blocks[expr.sort() as usize]
                    .push(Subterm { expr: expr.clone(), values: self.rows.values(expr).into() });
            }
        }
        self.blocks.push(blocks);
        Ok(())
    }

    fn leaves(&self) -> Vec<Built> {
        let variables = self.grammar.variables.iter().enumerate().map(|(index, each)| Expr::variable(index, each.sort));
        let leaf = |expr: Expr| Built::new(&self.rows.values(&expr), expr.clone(), Some(Price::default()));
        self.grammar.constants.iter().cloned().chain(variables).map(leaf).collect()
    }

    /// Each operator with the blocks that its operands come from, for each way to share out `size`.
    fn shapes(&self, size: usize) -> impl Iterator<Item = (&Definition, Vec<&[Subterm]>)> {
        self.grammar.operators.iter().flat_map(move |operator| {
            let sizes = operator.parameters.iter().map(|_| 1..size).multi_cartesian_product();
            sizes.filter(move |sizes| sizes.iter().sum::<usize>() + 1 == size).map(move |sizes| {
                let pool = |(size, &sort): (usize, &Sort)| &self.blocks[size][sort as usize][..];
                (operator, sizes.into_iter().zip(&operator.parameters).map(pool).collect())
            })
        })
    }

    /// Hands the expressions of `size` to `accept` in batches, until it fails.
    fn applications(
        &self,
        size: usize,
        journal: &Journal,
        accept: impl FnMut(Vec<Built>) -> Result<(), String>,
    ) -> Result<(), String> {
        let all = self.shapes(size).flat_map(|(operator, pools)| {
            pools.into_iter().multi_cartesian_product().map(move |operands| (operator, operands))
        });
        let all = all.filter(|(operator, operands)| !is_commuted(operator, operands)).collect_vec();
        let progress = journal.stage("enumerating", all.len());
        let build = |chunk: &[(&Definition, Vec<&Subterm>)]| {
            // The largest expressions are priced later, and only those that have an equal.
            let pricing = self.pricing.filter(|_| size < self.grammar.size);
            let mut pricer = pricing.map(|pricing| pricing.pricer(&self.grammar.variables));
            let one = |(operator, operands): &(&Definition, Vec<&Subterm>)| {
                let (exprs, columns): (Vec<Expr>, Vec<&[u32]>) =
                    operands.iter().map(|block| (block.expr.clone(), &block.values[..])).unzip();
                let expr = operator.body.substitute(&exprs);
                let price = pricer.as_mut().and_then(|pricer| pricer.price(&expr));
                Built::new(&rows::evaluate(&operator.body, &columns, self.rows.count()), expr, price)
            };
            progress.inc(chunk.len() as u64);
            chunk.iter().map(one).collect_vec()
        };
        all.chunks(BATCH).map(|batch| batch.par_chunks(CHUNK).flat_map_iter(build).collect()).try_for_each(accept)
    }

    /// A rule from each member of `class` to its best.
    fn pair(&self, class: &[Member], conditions: &[Expr], wanted: impl Fn(&Expr, &Expr) -> bool) -> Vec<Rewrite> {
        let rewrite = |left: &Expr, right: &Expr| shape::rewrite(left, right, conditions, &self.grammar.variables);
        let Some(best) = class.iter().min_by_key(|member| member.rank()) else { return Vec::new() };
        let rule = |member: &Member| match self.pricing {
            None => {
                let rule = rewrite(&member.expr, &best.expr).or_else(|| rewrite(&best.expr, &member.expr))?;
                Some(Rewrite { record: Record { origin: Some("enumerated".to_owned()), ..Record::default() }, ..rule })
            }
            Some(pricing) => {
                let (left, right) = member.price.as_ref().zip(best.price.as_ref())?;
                left.saving(right).filter(|_| wanted(&member.expr, &best.expr))?;
                pricing.credit(rewrite(&member.expr, &best.expr)?, left, right)
            }
        };
        class.iter().filter_map(rule).collect()
    }
}

fn within(size: usize, count: usize, limit: usize, what: &str) -> Result<(), String> {
    if count > limit {
        return Err(format!("size {size} is over the limit of {limit} {what}; lower it, or split the table"));
    }
    Ok(())
}

impl Classes {
    fn add(&mut self, Built { member, fingerprint, constant }: Built) {
        let is_folded = constant.is_some() && member.expr.variables() == 0;
        let class = match self.by_fingerprint.entry(fingerprint) {
            Entry::Occupied(_) if self.keeps_first_only => return,
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                self.members.push(Vec::from_iter(constant.map(|expr| Member { expr, price: Some(Price::default()) })));
                *entry.insert(self.members.len() - 1)
            }
        };
        self.members[class].extend((!is_folded).then_some(member));
    }
}

impl Built {
    fn new(values: &[u32], expr: Expr, price: Option<Price>) -> Built {
        let constant = values.iter().all_equal().then(|| Expr::leaf(Operator::constant(values[0], expr.sort())));
        Built { fingerprint: FxBuildHasher.hash_one((expr.sort(), values)), member: Member { expr, price }, constant }
    }
}

/// Whether the same expression is also built with its first two operands the other way round.
fn is_commuted(operator: &Definition, operands: &[&Subterm]) -> bool {
    let body = &operator.body;
    let is_plain = || body.args[..2].iter().map(Expr::as_variable).eq([Some(0), Some(1)]);
    body.op.commutes() && is_plain() && operands[0].expr > operands[1].expr
}
