//! Searches a fragment as a function by itself.
//!
//! A function takes and gives words. So a Boolean operand is the `eq` of two words that nothing else
//! reads, and a Boolean result selects between two more. Their instructions are not counted.

use itertools::Itertools;

use super::{Boundary, Depth, Engine, Facts, Fragment, Goal, Graph};
use crate::codegen::Generator;
use crate::rule::{Expr, Family, Operator, Sort};
use crate::target::{Convention, Extension, Parameter, Place, Signature, Type};
use crate::term::Terms;

/// The most nodes in the expression of a result.
const MAX_NODES: usize = 64;

impl Engine<'_> {
    /// The instructions of the shortest code for `value`, and what that code computes. `value` has the
    /// variables and the width of `fragment`. Nothing is proven.
    pub fn search_alone(&self, fragment: &Fragment, value: &Expr, depth: Depth) -> Option<(u32, Expr)> {
        let (family, variables, mut graph) = (Family::of(self.target), fragment.variables(), Graph::default());
        let (count, uniform) = (variables.len(), fragment.is_uniform && family == Family::Gcn);
        // Word `count + i` is the second of Boolean `i`, and the last two are those that a Boolean result selects.
        let facts = variables.iter().zip(fragment.facts()).map(|(it, facts)| (it.sort == Sort::Word).then_some(facts));
        let words = facts.chain(vec![None; count + 2]);
        let words = words.map(|it| graph.input(Sort::Word, it.unwrap_or(Facts::unknown(Sort::Word)), uniform));
        let words = words.collect_vec();
        let operand = |index: usize| match variables[index].sort {
            Sort::Word => words[index],
            Sort::Bool => graph.add(Operator::Eq, &[words[index], words[count + index]]),
        };
        let operands = (0..count).map(operand).collect_vec();
        let mut root = graph.add_expr(value, &operands);
        if value.sort() == Sort::Bool {
            root = graph.add(Operator::Select, &[root, words[2 * count], words[2 * count + 1]]);
        }

        let place = |index: u16| match (family, uniform) {
            (Family::Gcn, true) => Place::Sgpr(index),
            (Family::Gcn, false) => Place::Vgpr(index),
            (Family::Ptx, _) => Place::Parameter { index, word: 0 },
        };
        let result = if family == Family::Ptx { Place::Result { word: 0 } } else { place(0) };
        let inputs = (0..words.len() as u16).map(place).collect_vec();
        let boundary = Boundary {
            inputs: inputs.iter().copied().zip(words).collect(),
            outputs: vec![(result, root)],
            widths: vec![fragment.width],
            has_parameters: false,
        };
        let word = Parameter { ty: Type::Int(32), uniform, extension: Extension::Unspecified };
        let plain = Signature::plain("fragment", vec![word.clone(); inputs.len()], word);
        let signature = Signature { convention: Convention::PixelShader, ..plain };
        let generator =
            Generator { target: self.target, signature: &signature, costs: self.costs, max_registers: None };
        let mut terms = Terms::new(self.target.lanes());
        let (outputs, assumptions, spellings) = Default::default();
        let goal = Goal {
            inputs,
            outputs,
            assumptions,
            matters: terms.boolean(true),
            spellings,
            has_parameters: false,
            traps: Vec::new(),
        };
        let search = self.search_from(&mut terms, &goal, graph, boundary, generator, depth);

        let sorts = variables.iter().map(|variable| variable.sort).collect_vec();
        let booleans = sorts.iter().chain([&value.sort()]).filter(|&&sort| sort == Sort::Bool).count() as u32;
        let found = search.candidates.iter().filter_map(|found| {
            let expr = found.solution.circuit.expr(found.solution.outputs[0], MAX_NODES)?;
            let expr = if value.sort() == Sort::Bool { condition(expr, 2 * count)? } else { expr };
            Some((found.code.instructions.saturating_sub(booleans), with_booleans(&expr, &sorts)?))
        });
        found.min_by_key(|&(instructions, _)| instructions)
    }
}

/// Where `select` gives the variable `first` and not the next one.
fn condition(select: Expr, first: usize) -> Option<Expr> {
    let arms = select.args.iter().skip(1).map(|arm| arm.as_variable()?.checked_sub(first)).collect_vec();
    match (select.op, &arms[..]) {
        (Operator::Select, [Some(0), Some(1)]) => select.args.into_iter().next(),
        (Operator::Select, [Some(1), Some(0)]) => Some(Expr::new(Operator::BoolNot, &select.args[..1])),
        _ => None,
    }
}

/// `expr` over variables of these sorts. `None` if it reads the words that stand for a Boolean in another way.
fn with_booleans(expr: &Expr, sorts: &[Sort]) -> Option<Expr> {
    let first = expr.args.iter().filter_map(Expr::as_variable).min().filter(|_| expr.op == Operator::Eq);
    match (expr.as_variable(), first) {
        (Some(index), _) => (sorts.get(index) == Some(&Sort::Word)).then(|| expr.clone()),
        (_, Some(index)) if expr.variables() == (1 | 1 << sorts.len()) << index => {
            (sorts.get(index) == Some(&Sort::Bool)).then(|| Expr::variable(index, Sort::Bool))
        }
        _ => {
            let args: Option<Vec<Expr>> = expr.args.iter().map(|arg| with_booleans(arg, sorts)).collect();
            Some(Expr::new(expr.op, args?))
        }
    }
}
