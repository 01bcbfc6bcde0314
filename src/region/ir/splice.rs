//! Puts proven code in the place of regions. The rest of the module keeps its text.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::context::{is_debug, use_counts};
use super::{Region, names};
use crate::llvm::{Function, Module, ValueId};
use crate::prove::Proven;

/// The body of a function that was proven to refine a shape.
#[derive(Clone, Debug)]
pub struct Replacement {
    /// They read `%a0`, `%a1` and so on.
    lines: Vec<String>,
    results: Vec<String>,
    declarations: Vec<String>,
}

impl Replacement {
    /// Takes the code out of a module that [`super::function_text`] began.
    pub fn new(proof: &Proven<String>) -> Self {
        let (declarations, code): (Vec<&str>, Vec<&str>) = proof.lines().partition(|line| line.starts_with("declare "));
        let body = code.iter().filter_map(|line| line.strip_prefix("  "));
        let (ending, lines): (Vec<&str>, Vec<&str>) =
            body.partition(|line| line.starts_with("%r") || line.starts_with("ret "));
        let result = |line: &&str| {
            let value = if ending.len() == 1 { line } else { line.strip_prefix("%r")?.rsplit_once(',')?.0 };
            value.rsplit(' ').next().map(str::to_owned)
        };
        let owned = |lines: Vec<&str>| lines.into_iter().map(str::to_owned).collect();
        Replacement {
            results: ending.iter().filter_map(result).collect(),
            lines: owned(lines),
            declarations: owned(declarations),
        }
    }
}

/// The module's text with these regions replaced. There is a list for each function, in the order
/// that [`super::regions`] gave.
pub fn splice(module: &Module, replaced: &[Vec<(&Region, &Replacement)>]) -> String {
    let changed = module.functions.iter().zip(replaced).filter(|(_, replaced)| !replaced.is_empty());
    let edits =
        changed.map(|(function, replaced)| (function.span.clone(), Splicer::new(module, function, replaced).text()));
    let mut text = edit(&module.text, 0..module.text.len(), edits, str::to_owned);
    let needed: BTreeSet<&String> = replaced.iter().flatten().flat_map(|(_, code)| &code.declarations).collect();
    module.declare(&mut text, needed);
    text
}

struct Splicer<'a> {
    module: &'a Module,
    function: &'a Function,
    replaced: &'a [(&'a Region, &'a Replacement)],
    /// What the names of new values start with.
    prefix: String,
    removed: BTreeSet<ValueId>,
    /// What each removed value is from now on, by its plain name. Only debug records can still name
    /// one that is no result.
    new_names: FxHashMap<String, String>,
    /// The numbers of removed values, which later ones close up over.
    gaps: Vec<u64>,
}

impl<'a> Splicer<'a> {
    fn new(module: &'a Module, function: &'a Function, replaced: &'a [(&'a Region, &'a Replacement)]) -> Self {
        let text = &module.text[function.span.clone()];
        let prefix = (2..)
            .map(|length| format!("l{}", "f".repeat(length - 1)))
            .find(|prefix| !text.contains(&format!("{prefix}.")));
        let prefix = format!("%{}.", prefix.unwrap_or_default());
        let removed = removed_values(function, replaced);
        let name = |value: &ValueId| names::plain(&function.values[value.0].name);
        let mut new_names: FxHashMap<_, _> = removed.iter().map(|value| (name(value), "poison".to_owned())).collect();
        for (index, (region, code)) in replaced.iter().enumerate() {
            let renamed = code.results.iter().map(|result| format!("{prefix}{index}.{}", &result[1..]));
            new_names.extend(region.results.iter().map(name).zip(renamed));
        }
        let gaps = removed.iter().filter_map(|value| name(value)[1..].parse().ok()).sorted().collect();
        Splicer { module, function, replaced, prefix, removed, new_names, gaps }
    }

    fn text(&self) -> String {
        let text = &self.module.text;
        let mut inserted = self.replaced.iter().enumerate().into_group_map_by(|(_, (region, _))| region.offset);
        let mut edits = Vec::new();
        for instruction in self.function.instructions() {
            let Range { start, end } = instruction.span;
            let line_start = text[..start].trim_end_matches([' ', '\t']).len();
            let attachment = names::debug_attachment(&text[start..end]);
            for (index, (region, code)) in inserted.remove(&start).unwrap_or_default() {
                let lines =
                    code.lines.iter().map(|line| format!("  {}{attachment}\n", self.place(line, index, region)));
                edits.push((line_start..line_start, lines.collect()));
            }
            if instruction.result.is_some_and(|result| self.removed.contains(&result)) {
                edits.push((line_start..end + usize::from(text[end..].starts_with('\n')), String::new()));
            }
        }
        edit(text, self.function.span.clone(), edits, |kept| names::rename(kept, |name| self.new_name(name)))
    }

    fn new_name(&self, name: &str) -> Option<String> {
        let closed_up = |number: u64| format!("%{}", number - self.gaps.partition_point(|&gap| gap < number) as u64);
        self.new_names.get(&names::plain(name)).cloned().or_else(|| name[1..].parse().ok().map(closed_up))
    }

    /// A line of the replacement number `index`, with the function's names.
    fn place(&self, line: &str, index: usize, region: &Region) -> String {
        names::rename(line, |name| match name.strip_prefix("%a").and_then(|number| number.parse::<usize>().ok()) {
            Some(input) => {
                let name = &self.function.values[region.inputs[input].0].name;
                self.new_name(name).or_else(|| Some(name.clone()))
            }
            None => Some(format!("{}{index}.{}", self.prefix, &name[1..])),
        })
    }
}

/// The regions' members, and what they borrowed if nothing else needs it.
fn removed_values(function: &Function, replaced: &[(&Region, &Replacement)]) -> BTreeSet<ValueId> {
    let regions = || replaced.iter().map(|(region, _)| region);
    let mut removed: BTreeSet<ValueId> = regions().flat_map(|region| &region.members).copied().collect();
    let borrowed: FxHashSet<ValueId> = regions().flat_map(|region| &region.borrowed).copied().collect();
    let mut uses = use_counts(function);
    regions().flat_map(|region| &region.inputs).for_each(|input| uses[input.0] += 1);
    for instruction in function.instructions().collect_vec().into_iter().rev().filter(|each| !is_debug(each)) {
        let Some(result) = instruction.result else { continue };
        if removed.contains(&result) || uses[result.0] == 0 && borrowed.contains(&result) {
            removed.insert(result);
            instruction.uses.iter().for_each(|value| uses[value.0] -= 1);
        }
    }
    removed
}

/// The part `whole` of `text`, with each range swapped for its text, and the rest passed through `keep`.
fn edit(
    text: &str,
    whole: Range<usize>,
    edits: impl IntoIterator<Item = (Range<usize>, String)>,
    keep: impl Fn(&str) -> String,
) -> String {
    let (mut edited, mut done) = (String::new(), whole.start);
    for (range, new) in edits {
        edited += &keep(&text[done..range.start.max(done)]);
        edited += &new;
        done = range.end.max(done);
    }
    edited + &keep(&text[done..whole.end])
}
