//! Looks the values of a finished search's best code up in a table of rules.
//!
//! The search has run without the table, and its candidates stay. Code from the table joins them only
//! if it has fewer instructions and costs less, so no entry can make a result longer.

use egg::{Id, Language};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::SETTLED;
use super::matcher::{self, Pattern};
use super::{Application, Engine, Node, Search, Solution};
use crate::codegen::{Forms, Generator};
use crate::rule::{Operator, Rewrite, Table};

/// How often the table is asked again about the code that it gave.
const ROUNDS: usize = 3;
/// The most matches of one rule at one value that are used.
const MATCHES: usize = 4;

impl<'r> Engine<'r> {
    /// Puts shorter code before the search's candidates, and returns how many it has added.
    pub fn look_up(&self, search: &mut Search<'r>, table: &'r Table, generator: Generator) -> usize {
        let own = search.candidates.len();
        for _ in 0..ROUNDS {
            if !self.shorten_by(search, table, generator) {
                break;
            }
        }
        search.candidates.len() - own
    }

    fn shorten_by(&self, search: &mut Search<'r>, table: &'r Table, generator: Generator) -> bool {
        let Some(best) = search.candidates.first().filter(|best| best.code.instructions > 1).cloned() else {
            return false;
        };
        let applied = search.apply(table, &best.solution);
        if applied == 0 {
            return false;
        }
        search.saturate(&self.explorer, 1, 20 * applied);
        let known = std::mem::take(&mut search.candidates);
        self.extract(search, &mut Forms::new(self.target, self.costs), generator, Some(&best.solution));
        search.candidates.retain(|found| {
            found.code.instructions < best.code.instructions && generator.rank(&found.code) < generator.rank(&best.code)
        });
        // More would crowd the search's own candidates out of the few that a compiler gets to judge.
        search.candidates.truncate(2);
        let is_shorter = !search.candidates.is_empty();
        tracing::debug!(applied, before = best.code.instructions, is_shorter, "looked up");
        search.candidates.extend(known);
        is_shorter
    }
}

impl<'r> Search<'r> {
    /// Applies the table's rules to each value of `solution`, and returns how many taught the e-graph something.
    fn apply(&mut self, table: &'r Table, solution: &Solution) -> usize {
        let (graph, before) = (&mut self.graph, self.applications.len());
        let classes = solution.classes.iter().flatten().map(|&class| graph.find(class)).unique();
        let chosen: FxHashSet<Id> = classes.clone().collect();
        // A rule was found for code as it was chosen. Where it matches another spelling, the search has done better already.
        let is_chosen = |rule: &Rewrite, bindings: &[Id]| {
            let inner = rule.left.parts().filter(|part| !part.args.is_empty() && part.op != Operator::BoolNot);
            inner.filter_map(|part| graph.class_of(part, bindings)).all(|class| {
                let is_negated =
                    |node: &Node| node.op == Operator::BoolNot && chosen.contains(&graph.find(node.children()[0]));
                chosen.contains(&class) || graph.constant(class).is_some() || graph.nodes(class).iter().any(is_negated)
            })
        };
        let (mut patterns, mut matches) = (FxHashMap::default(), Vec::new());
        for class in classes.filter(|&class| graph.data(class).generation != SETTLED) {
            for (root, below) in matcher::operators(graph, class) {
                let compiled = |rule: &'r Rewrite| (rule, Pattern::new(&rule.left, &rule.variables, &rule.conditions));
                let rules = patterns.entry(root).or_insert_with(|| table.rooted_at(root).map(compiled).collect_vec());
                for &(rule, ref pattern) in rules.iter().filter(|(_, pattern)| pattern.may_match(below)) {
                    let found = pattern.matches(graph, &[class]).into_iter().filter(|it| is_chosen(rule, it));
                    matches.extend(found.take(MATCHES).map(|bindings| (class, rule, bindings)));
                }
            }
        }
        graph.set_generation_of_new_classes(0);
        for (class, rule, bindings) in matches {
            let size = graph.size();
            let right = graph.add_expr(&rule.right, &bindings);
            if graph.union(class, right) {
                self.applications.push(Application { rule, bindings, size });
            }
        }
        self.applications.len() - before
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::optimize::{OptimizeOptions, Optimizer, Setup};
    use crate::search::Depth;
    use crate::target::Target;

    /// The best code's instructions before and after a look-up, in a search without proposals.
    fn lengths(rules: &'static str) -> [u32; 2] {
        let text = "define i32 @f(i32 %a, i32 %b) {
            %either = or i32 %a, %b
            %both = and i32 %a, %b
            %product = mul i32 %either, %both
            %first = sub i32 %a, %both
            %second = sub i32 %b, %both
            %rest = mul i32 %first, %second
            %whole = add i32 %product, %rest
            ret i32 %whole
        }";
        let (module, target) = (crate::llvm::Module::parse(text).unwrap(), Target::new("gfx900", None).unwrap());
        let specification = crate::verify::specify(&module, &module.functions[0], target).unwrap();
        let setup = Setup { uses_table: false, ..Setup::new(target, &OptimizeOptions::default()).unwrap() };
        let (table, engine) = (Table::new("table", rules), Engine::new(target, &setup.rules, &setup.costs));
        let mut search = Optimizer::new(&setup).search(&specification, Depth::Rules).unwrap();
        let before = search.candidates[0].code.instructions;
        let generator =
            Generator { target, signature: &specification.signature, costs: &setup.costs, max_registers: None };
        engine.look_up(&mut search, &table, generator);
        [before, search.candidates[0].code.instructions]
    }

    #[test]
    fn an_entry_counts_only_if_it_shortens() {
        let [before, after] = lengths(
            "(rule gone (add (no-such-operator ?a) ?b) ?a)
(rule product (add (mul (or ?a ?b) (and ?a ?b)) (mul (sub ?a (and ?a ?b)) (sub ?b (and ?a ?b)))) (mul ?a ?b))",
        );
        assert!(before > 1 && after == 1, "{before} {after}");
        assert_eq!(lengths("(rule longer (mul ?a ?b) (neg (mul (neg ?a) ?b)))"), [before; 2]);
    }
}
