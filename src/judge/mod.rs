//! Lets the compiler choose among replacements, so that no function gets worse.
//!
//! Functions that do not call each other are compiled apart, so each compilation of the module tries
//! one change in each *cluster* of functions at once. It leaves out the clusters that have nothing more to try.

mod cluster;
mod rule;
#[cfg(test)]
mod tests;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use rule::{Refusal, Rule};

use crate::error::Error;
use crate::toolchain::{Size, Sizes};
use cluster::Search;

/// Plans are compiled in rounds of this many, whatever the number of threads.
const ROUND: usize = 2;

/// For each item, which of its choices is taken, if any.
pub type Plan = Vec<Option<usize>>;

/// A region, as far as the judge must know it.
#[derive(Clone, Debug)]
pub struct Item {
    pub cluster: usize,
    /// Items of one kind have the same choices, and are tried together first.
    pub kind: usize,
    pub size: usize,
    /// For each choice, whether it is plain IR. The likeliest comes first.
    pub choices: Vec<bool>,
    /// By the model.
    pub saved: i64,
    /// Whether no other item of its cluster can be replaced without it.
    pub is_forced: bool,
}

/// How much of a module is written for the compiler.
#[derive(Clone, Copy)]
pub enum Extent {
    Whole,
    /// Enough to give the clusters that the plan changes their code.
    Changed,
}

pub struct Ruling {
    pub plan: Plan,
    /// For each item that was tried in vain, what spoke against it.
    pub refusals: FxHashMap<usize, Refusal>,
    pub sizes: Sizes,
}

type Compile<'a> = dyn Fn(&str) -> Result<Sizes, Error> + Sync + 'a;

pub struct Judge<'a> {
    compile: Box<Compile<'a>>,
    rule: Rule,
    /// The names that each cluster's functions have in compiled code.
    clusters: Vec<Vec<String>>,
    pub before: Sizes,
    /// By a module's text. One that the compiler refuses, as for want of registers, is only a bad plan.
    compiled: Mutex<FxHashMap<String, Option<Sizes>>>,
    was_disturbed: AtomicBool,
}

impl<'a> Judge<'a> {
    pub fn new(
        compile: impl Fn(&str) -> Result<Sizes, Error> + Sync + 'a,
        before: Sizes,
        clusters: Vec<Vec<String>>,
        rule: Rule,
    ) -> Self {
        Judge {
            compile: Box::new(compile),
            rule,
            clusters,
            before,
            compiled: Mutex::default(),
            was_disturbed: false.into(),
        }
    }

    /// Whether some plan was refused for no fault of its own.
    pub fn was_disturbed(&self) -> bool {
        self.was_disturbed.load(Ordering::Relaxed)
    }

    /// The best plan that about `trials` compilations find. `start` is tried first.
    pub fn choose(
        &self,
        items: &[Item],
        start: Option<&Plan>,
        trials: usize,
        write: &(dyn Fn(&Plan, Extent) -> String + Sync),
    ) -> Ruling {
        let search = |(cluster, names)| Search::new(items, cluster, names, &self.before, self.rule, start, trials);
        let mut searches = self.clusters.iter().map(Vec::as_slice).enumerate().map(search).collect_vec();
        for _ in 0..trials.div_ceil(ROUND) {
            let mut plans = vec![vec![None; items.len()]; ROUND];
            let counts = searches.iter_mut().map(|search| search.propose(&mut plans)).collect_vec();
            plans.truncate(counts.iter().copied().max().unwrap_or(0));
            let found: Vec<_> =
                plans.par_iter().map(|plan| self.sizes(plan, || write(plan, Extent::Changed))).collect();
            searches.iter_mut().zip(counts).for_each(|(search, count)| search.learn(&found[..count]));
        }
        // A trade that is good for its function must be so for the whole module too.
        let rulings = [true, false].into_iter().filter_map(|may_trade| {
            let mut plan = vec![None; items.len()];
            searches.iter().for_each(|search| search.enter_best(&mut plan, may_trade));
            let sizes = self.sizes(&plan, || write(&plan, Extent::Whole)).filter(|sizes| self.is_fit(sizes))?;
            Some((plan, sizes))
        });
        let (plan, sizes) = { rulings }.next().unwrap_or_else(|| (vec![None; items.len()], self.before.clone()));
        Ruling { refusals: searches.iter().flat_map(|search| search.refusals(&plan)).collect(), plan, sizes }
    }

    fn is_fit(&self, sizes: &Sizes) -> bool {
        let each = self.before.iter().filter_map(|(name, old)| Some((*old, *sizes.get(name)?)));
        each.chain([(Size::total(self.before.values()), Size::total(sizes.values()))])
            .all(|(old, new)| self.rule.harm(old, new).is_none())
    }

    fn sizes(&self, plan: &Plan, write: impl FnOnce() -> String) -> Option<Sizes> {
        if plan.iter().all(Option::is_none) {
            return Some(self.before.clone());
        }
        let (text, lock) = (write(), || self.compiled.lock().expect("no thread panics while it has the lock"));
        let known = lock().get(&text).cloned();
        known.unwrap_or_else(|| {
            let refuse = |error: &Error| {
                tracing::debug!(%error, "a plan is refused");
                self.was_disturbed.fetch_or(error.is_transient(), Ordering::Relaxed);
            };
            let sizes = (self.compile)(&text).inspect_err(refuse).ok();
            tracing::debug!(?plan, total = ?sizes.as_ref().map(|sizes| Size::total(sizes.values())), "compiled");
            lock().entry(text).or_insert(sizes).clone()
        })
    }
}
