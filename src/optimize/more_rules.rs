//! The rules that a user adds. A false one could not lead to a false proof, but it would spoil every search that it applies in.

use itertools::Itertools;

use super::OptimizeOptions;
use crate::cache::{Cache, Entry};
use crate::error::Error;
use crate::prove::Verdict;
use crate::rule::{Family, Rewrite, RuleSet};
use crate::target::Target;
use crate::verify::check_rules;

/// The rules that `options` name, with the built-in ones. Those that the cache knows to have passed are not checked again.
pub fn read(target: Target, options: &OptimizeOptions) -> Result<Option<RuleSet>, Error> {
    if options.rules.is_empty() {
        return Ok(None);
    }
    let mut rules = RuleSet::default();
    options.rules.iter().try_for_each(|path| rules.add_path(path))?;
    let root = Entry::root(options.cache.as_ref());
    let others = root.with(format!("{:?}", (target, &rules.tiles, &rules.peepholes)));
    let mut new = if others.get::<()>().is_some() { RuleSet::default() } else { rules.clone() };
    new.rewrites = rules.rewrites.iter().filter(|rule| passed(root, rule).get::<()>().is_none()).cloned().collect();
    let checked = check_rules(&new, Some(target));
    tracing::debug!(checked = checked.len());
    if let Some(rule) = checked.iter().find(|rule| matches!(rule.verdict, Verdict::Refuted(_))) {
        return Err(Error::new(format!(
            "{}: rule `{}` is false; `lanefold rules check` shows why",
            rule.origin, rule.name
        )));
    }
    if !checked.is_empty() {
        others.put(&());
        remember_as_passed(options.cache.as_ref(), &new.rewrites);
    }
    rules.extend(RuleSet::for_search(Family::of(target)));
    Ok(Some(rules))
}

/// Spares later runs the check of these rewrites.
pub fn remember_as_passed<'r>(cache: Option<&Cache>, rewrites: impl IntoIterator<Item = &'r Rewrite>) {
    rewrites.into_iter().for_each(|rule| passed(Entry::root(cache), rule).put(&()));
}

fn passed<'c>(root: Entry<'c>, rule: &Rewrite) -> Entry<'c> {
    let marks = rule.variables.iter().map(|variable| (variable.constant, variable.uniform)).collect_vec();
    root.with(("rewrite", &rule.left, &rule.right, &rule.also, &rule.conditions, marks))
}
