//! Tables of a consumer's operators, and spelling expressions with them.
//!
//! A line of a file in `dialects/` is `MEANING | SPELLING | ...`. Each part of an expression takes
//! the largest meanings that match it.

use std::sync::LazyLock;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::algebra::{Pattern, is_compare, is_constant, name};
use crate::rule::{Expr, Operator, Variable};

/// The most spellings of one left side.
const MAX_SPELLINGS: usize = 64;

pub struct Dialect {
    /// What the entries are, for messages.
    noun: &'static str,
    pub entries: Vec<Entry>,
    /// Whether the consumer moves the constant of a compare or a commutative operator to the right.
    constants_second: bool,
    /// If the consumer commutes operands by itself, how the entries start for which it does not.
    commutes_all_but: Option<&'static [&'static str]>,
}

pub struct Entry {
    pub meaning: Pattern,
    pub columns: Vec<&'static str>,
}

/// An expression in a dialect. Variables and constants have no entry.
#[derive(Clone)]
pub struct Spelling<'d> {
    pub value: Expr,
    pub entry: Option<&'d Entry>,
    /// One for each variable of the entry's meaning.
    pub operands: Vec<Spelling<'d>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// Every form that a compiler may hold, with constants second.
    Match,
    Build,
    /// Like `Build`, for arithmetic on constants.
    Compute,
}

impl Dialect {
    pub fn new(noun: &'static str, table: &'static str) -> Dialect {
        let entry = |line: &'static str| {
            let mut columns = line.split(" | ").map(str::trim).collect_vec();
            Entry { meaning: Pattern::new(columns.remove(0)), columns }
        };
        let entries = table.lines().filter(|line| line.starts_with('(')).map(entry).collect();
        Dialect { noun, entries, constants_second: true, commutes_all_but: None }
    }

    /// C++ on matched constants.
    pub fn arithmetic() -> &'static Dialect {
        static CPP: LazyLock<Dialect> =
            LazyLock::new(|| Dialect::new("C++ operator", include_str!("dialects/cpp.txt")));
        &CPP
    }

    pub fn commuting_all_but(self, prefixes: &'static [&'static str]) -> Dialect {
        Dialect { commutes_all_but: Some(prefixes), ..self }
    }

    pub fn with_constants_anywhere(self) -> Dialect {
        Dialect { constants_second: false, ..self }
    }

    /// The forms of a left side, commuted ones included. There is at least one.
    pub fn all(&self, expr: &Expr, scope: &[Variable]) -> Result<Vec<Spelling<'_>>, String> {
        self.spell(expr, scope, Purpose::Match, &mut FxHashMap::default())
    }

    /// The form of a left side, for a consumer that commutes by itself.
    pub fn left(&self, expr: &Expr, scope: &[Variable]) -> Result<Spelling<'_>, String> {
        Ok(self.all(expr, scope)?.remove(0))
    }

    pub fn right(&self, expr: &Expr, scope: &[Variable]) -> Result<Spelling<'_>, String> {
        Ok(self.spell(expr, scope, Purpose::Build, &mut FxHashMap::default())?.remove(0))
    }

    /// Like [`Dialect::right`], but with constant parts spelled out too.
    pub fn computation(&self, expr: &Expr, scope: &[Variable]) -> Result<Spelling<'_>, String> {
        Ok(self.spell(expr, scope, Purpose::Compute, &mut FxHashMap::default())?.remove(0))
    }

    fn spell<'d>(
        &'d self,
        expr: &Expr,
        scope: &[Variable],
        purpose: Purpose,
        known: &mut FxHashMap<Expr, Vec<Spelling<'d>>>,
    ) -> Result<Vec<Spelling<'d>>, String> {
        if expr.args.is_empty() || (purpose != Purpose::Compute && is_constant(expr, scope)) {
            return Ok(vec![Spelling { value: expr.clone(), entry: None, operands: Vec::new() }]);
        }
        if let Some(spellings) = known.get(expr) {
            return Ok(spellings.clone());
        }
        let matching = purpose == Purpose::Match;
        let ways = self.entries.iter().flat_map(|entry| {
            let flips = matching && entry.meaning.size() > 1;
            entry.meaning.matches(expr, scope, flips).into_iter().map(move |operands| (entry, operands))
        });
        let ways = ways.filter(|(entry, operands)| {
            !(matching && self.constants_second && entry.puts_constant_first(operands, scope))
        });
        // What the compiler computes by itself is one operand, whatever its operators.
        let ways = ways.filter(|(entry, operands)| {
            let mut inner = entry.meaning.expr.parts().filter(|part| !part.args.is_empty());
            purpose == Purpose::Compute || !inner.any(|part| is_constant(&part.substitute(operands), scope))
        });
        let ways = ways.unique_by(|(entry, operands)| {
            let mut operands = operands.clone();
            if self.commutes_all_but.is_some_and(|all| !all.iter().any(|prefix| entry.columns[0].starts_with(prefix))) {
                operands.sort();
            }
            (std::ptr::from_ref(*entry), operands)
        });
        let limit = if matching { MAX_SPELLINGS } else { 1 };
        let mut spellings = Vec::new();
        for (entry, operands) in ways.max_set_by_key(|(entry, _)| entry.meaning.size()).into_iter().take(limit) {
            let choices: Vec<_> = operands.iter().map(|each| self.spell(each, scope, purpose, known)).try_collect()?;
            let spelling = |operands| Spelling { value: expr.clone(), entry: Some(entry), operands };
            spellings.extend(choices.into_iter().multi_cartesian_product().take(limit).map(spelling));
        }
        if spellings.is_empty() {
            return Err(format!("there is no {} for its use of `{}`", self.noun, name(expr.op)));
        }
        spellings.truncate(limit);
        Ok(known.entry(expr.clone()).or_insert(spellings).clone())
    }
}

impl Entry {
    /// A column with each `?name` of the meaning replaced by its operand.
    pub fn fill(&self, column: usize, operands: &[String]) -> String {
        let mut pieces = self.columns[column].split('?');
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |text, piece| match self.meaning.variables.iter().position(|v| piece.starts_with(&v.name)) {
            Some(index) => text + &operands[index] + &piece[1..],
            None => text + "?" + piece,
        })
    }

    fn puts_constant_first(&self, operands: &[Expr], scope: &[Variable]) -> bool {
        let meaning = &self.meaning.expr;
        let core = if meaning.op == Operator::BoolNot { &meaning.args[0] } else { meaning };
        let place = |&index: &usize| self.columns[0].find(&format!("?{}", self.meaning.variables[index].name));
        let order = (0..operands.len()).sorted_by_key(place).map(|index| is_constant(&operands[index], scope));
        (core.op.commutes() || is_compare(core)) && order.take(2).eq([true, false])
    }
}

impl<'d> Spelling<'d> {
    /// Nested text, from the entries' first columns.
    pub fn text(&self, leaf: &impl Fn(&Expr) -> String) -> String {
        match self.entry {
            Some(entry) => entry.fill(0, &self.operands.iter().map(|operand| operand.text(leaf)).collect_vec()),
            None => leaf(&self.value),
        }
    }

    /// Each distinct operation, after those that it reads.
    pub fn steps(&self) -> Vec<(&Spelling<'d>, &'d Entry)> {
        let inner = self.operands.iter().flat_map(Spelling::steps);
        inner.chain(self.entry.map(|entry| (self, entry))).unique_by(|(step, _)| &step.value).collect()
    }

    /// Where `value` is among [`Spelling::steps`].
    pub fn position(&self, value: &Expr) -> Option<usize> {
        self.steps().iter().position(|(step, _)| step.value == *value)
    }
}
