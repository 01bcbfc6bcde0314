//! Tiles: instructions, with the value that each of their results has.

use std::sync::Arc;

use itertools::Itertools;

use super::instances::Instances;
use super::operand::{Chips, Kinds, OperandForm};
use super::sexp::Sexp;
use super::{Expr, Family, Home, Origin, Sort, Variable, Vocabulary};
use crate::error::LineError;
use crate::target::Target;

/// The most combinations of operand forms in one rule.
const MAX_INSTANCES: usize = 4096;

#[derive(Clone, Debug)]
pub struct Tile {
    pub name: String,
    pub origin: Origin,
    pub family: Family,
    /// The instructions. A GCN tile has one.
    pub lines: Vec<Vec<Segment>>,
    pub variables: Vec<Variable>,
    /// The variables that a match binds are the first this many; `derived` defines the others.
    pub bound: usize,
    /// `(let ?x VALUE)`: operands that are computed from constants.
    pub derived: Vec<Expr>,
    /// `(reads HOME ?a)`, by variable. Otherwise a word is any operand that the instruction can
    /// encode, and a Boolean is a mask or a predicate.
    pub homes: Vec<Option<Home>>,
    /// `(table ?t)`: the variable that is spelled into the instruction as an 8-bit table.
    pub table: Option<usize>,
    pub results: Vec<TileResult>,
    /// `(scratch ?k)`: the instruction also writes a mask that is of no use. Its slot follows the results.
    pub has_scratch_mask: bool,
    /// `(spare ?y)`: it also writes a VGPR that is of no use. Its slot comes last.
    pub has_spare_word: bool,
    /// `(tied ?a)`: the first result is written over this variable's register.
    pub tied: Option<usize>,
    /// `(takes KIND ?a)`: the variables that are read through a form, with the forms.
    pub forms: Vec<(usize, Arc<[OperandForm]>)>,
    /// The tile with each choice of forms, made when it is first needed.
    pub(super) instances: Instances,
    pub chips: Chips,
    pub conditions: Vec<Expr>,
    /// `(cost CLASS...)`, where the target fuses or expands the instructions.
    pub cost_classes: Option<Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct TileResult {
    pub home: Home,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Variable(usize),
    Result(usize),
    /// `_`: the upper half of a pair that is read, which may hold anything.
    Anything,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    Text(String),
    One(Slot),
    /// `{?low ?high}`: a 64-bit operand.
    Pair(Slot, Slot),
}

impl Tile {
    /// Reads what follows the family in `(FAMILY NAME "CODE" CLAUSE...)`.
    pub(super) fn read(
        family: Family,
        items: &[Sexp],
        origin: Origin,
        vocabulary: &Vocabulary,
        kinds: &Kinds,
    ) -> Result<Tile, LineError> {
        let [name, code, clauses @ ..] = items else {
            return Err(LineError::new(origin.line, format!("expected ({family} NAME \"CODE\" (HOME ?d VALUE) ...)")));
        };
        let mut tile = Tile {
            name: name.atom()?.to_owned(),
            origin,
            family,
            lines: Vec::new(),
            variables: Vec::new(),
            bound: 0,
            derived: Vec::new(),
            homes: Vec::new(),
            table: None,
            results: Vec::new(),
            has_scratch_mask: false,
            has_spare_word: false,
            tied: None,
            forms: Vec::new(),
            instances: Instances::default(),
            chips: Chips::default(),
            conditions: Vec::new(),
            cost_classes: None,
        };
        let is_result = |clause: &&Sexp| clause.form().is_ok_and(|(head, _)| Home::named(family, head).is_some());
        let (results, others): (Vec<&Sexp>, Vec<&Sexp>) = clauses.iter().partition(is_result);
        let mut result_names: Vec<&str> =
            results.iter().map(|clause| tile.read_result(clause, vocabulary)).try_collect()?;
        if tile.results.is_empty() {
            return Err(name.error("a rule needs a result"));
        }
        tile.bound = tile.variables.len();
        tile.homes = vec![None; tile.bound];
        let mut spare = None;
        for clause in others {
            match clause.form()? {
                ("scratch", [mask]) if family == Family::Gcn && !tile.has_scratch_mask => {
                    result_names.push(mask.atom()?.trim_start_matches('?'));
                    tile.has_scratch_mask = true;
                }
                ("scratch", _) => return Err(clause.error("only a GCN rule has a `(scratch ?k)`, and only one")),
                ("spare", [word]) if family == Family::Gcn && !tile.has_spare_word => {
                    spare = Some(word.atom()?.trim_start_matches('?'));
                    tile.has_spare_word = true;
                }
                ("takes", [kind, variables @ ..]) => {
                    let forms = kinds.get(kind.atom()?).ok_or_else(|| kind.error("no operand form has this kind"))?;
                    for variable in variables {
                        tile.forms.push((tile.bound_variable(variable, Sort::Word)?, forms.clone()));
                    }
                    if tile.instance_count() > MAX_INSTANCES || !tile.forms.iter().map(|it| it.0).all_unique() {
                        return Err(clause
                            .error(format!("a variable has one kind, and a rule at most {MAX_INSTANCES} choices")));
                    }
                }
                _ if tile.chips.read(clause)? => {}
                _ => tile.read_clause(clause, vocabulary)?,
            }
        }
        result_names.extend(spare);
        if let Some(unbound) = tile.variables.get(tile.homes.len()) {
            return Err(name.error(format!("no result uses `?{}`", unbound.name)));
        }
        let segments = |line: &str| tile.segments(line.trim(), &result_names).map_err(|cause| code.error(cause));
        tile.lines = code.text()?.split(';').map(segments).try_collect()?;
        if family == Family::Gcn && tile.lines.len() > 1 {
            return Err(code.error("a GCN rule holds one instruction"));
        }
        if !tile.results.iter().any(|result| tile.is_anchor(result)) && tile.halves().is_none() {
            return Err(name.error("one result, or the two of a pair, must use all the variables"));
        }
        Ok(tile)
    }

    pub fn is_for(&self, target: Target) -> bool {
        self.family == Family::of(target) && self.chips.has(target)
    }

    /// The low and the high result of a pair, if only the two together bind every variable.
    pub fn halves(&self) -> Option<[&Expr; 2]> {
        let is_whole =
            |[low, high]: &[&Expr; 2]| (low.variables() | high.variables()).count_ones() as usize == self.bound;
        let results = |pair| match pair {
            (Slot::Result(low), Slot::Result(high)) => {
                Some([&self.results.get(low)?.value, &self.results.get(high)?.value])
            }
            _ => None,
        };
        self.pairs().find_map(results).filter(is_whole).filter(|_| !self.results.iter().any(|it| self.is_anchor(it)))
    }

    /// Whether matching this result binds every variable.
    pub fn is_anchor(&self, result: &TileResult) -> bool {
        result.value.variables().count_ones() as usize == self.bound
    }

    /// The home of each [`Slot::Result`].
    pub fn written_homes(&self) -> impl Iterator<Item = Home> {
        let spares = [self.has_scratch_mask.then_some(Home::Mask), self.has_spare_word.then_some(Home::Vector)];
        self.results.iter().map(|result| result.home.storage()).chain(spares.into_iter().flatten())
    }

    /// The home of a Boolean variable.
    pub fn boolean_home(&self, variable: usize) -> Home {
        self.homes[variable].unwrap_or(if self.family == Family::Gcn { Home::Mask } else { Home::Predicate })
    }

    /// Whether the instructions read the variable, as opposed to only what is derived from it.
    pub fn reads(&self, variable: usize) -> bool {
        let slot = Slot::Variable(variable);
        let names_it = |segment: &Segment| *segment == Segment::One(slot);
        self.homes[variable].is_some_and(Home::is_flag)
            || self.tied == Some(variable)
            || self.lines.iter().flatten().any(names_it)
            || self.pairs().any(|(low, high)| low == slot || high == slot)
    }

    pub fn pairs(&self) -> impl Iterator<Item = (Slot, Slot)> {
        self.lines.iter().flatten().filter_map(|segment| match *segment {
            Segment::Pair(low, high) => Some((low, high)),
            _ => None,
        })
    }

    /// Adds the result of `(HOME ?name VALUE)` or `(FLAG VALUE)`, and returns its name.
    fn read_result<'a>(&mut self, clause: &'a Sexp, vocabulary: &Vocabulary) -> Result<&'a str, LineError> {
        let (head, rest) = clause.form()?;
        let (home, name, value) = match (Home::named(self.family, head), rest) {
            (Some(home), [value]) if home.is_flag() => (home, "", value),
            (Some(home), [name, value]) if !home.is_flag() => (home, name.atom()?.trim_start_matches('?'), value),
            _ => return Err(clause.error("expected (HOME ?name VALUE), or (FLAG VALUE) for a flag")),
        };
        let value = vocabulary.read(value, Some(home.sort()), &mut self.variables)?;
        self.results.push(TileResult { home, value });
        Ok(name)
    }

    fn read_clause(&mut self, clause: &Sexp, vocabulary: &Vocabulary) -> Result<(), LineError> {
        match clause.form()? {
            ("when", [condition]) => {
                self.conditions.push(vocabulary.read(condition, Some(Sort::Bool), &mut self.variables)?)
            }
            ("cost", classes) => {
                let classes: Vec<String> = classes.iter().map(|class| class.atom().map(String::from)).try_collect()?;
                self.cost_classes.get_or_insert_default().extend(classes);
            }
            ("table", [variable]) => self.table = Some(self.bound_variable(variable, Sort::Word)?),
            ("tied", [variable]) if self.family == Family::Gcn && self.results[0].home.sort() == Sort::Word => {
                let index = self.bound_variable(variable, Sort::Word)?;
                self.homes[index].get_or_insert(self.results[0].home.storage());
                self.tied = Some(index);
            }
            ("reads", [home, variables @ ..]) => {
                let home =
                    Home::named(self.family, home.atom()?).ok_or_else(|| home.error("this family has no such home"))?;
                for variable in variables {
                    let index = self.bound_variable(variable, home.sort())?;
                    self.homes[index] = Some(home);
                }
            }
            ("let", [name, value]) => {
                let value = vocabulary.read(value, Some(Sort::Word), &mut self.variables)?;
                let from_constants =
                    |part: &Expr| part.as_variable().is_none_or(|index| self.variables[index].constant);
                if !value.is_lanewise() || !value.parts().all(from_constants) {
                    return Err(clause.error("a `let` may use only variables that are marked :const"));
                }
                if vocabulary.read(name, Some(Sort::Word), &mut self.variables)?.as_variable() != Some(self.homes.len())
                {
                    return Err(clause.error("a `let` needs a new name, and a value from the results' variables"));
                }
                self.derived.push(value);
                self.homes.push(None);
            }
            _ => return Err(clause.error("expected a result, or one of when, reads, takes, tied, let, table, cost, scratch, spare, since and until")),
        }
        Ok(())
    }

    fn bound_variable(&self, sexp: &Sexp, sort: Sort) -> Result<usize, LineError> {
        let name = sexp.atom()?.trim_start_matches('?');
        let found = self.variables[..self.homes.len()]
            .iter()
            .position(|variable| variable.name == name && variable.sort == sort);
        found.ok_or_else(|| sexp.error(format!("no result uses a variable `?{name}` that fits here")))
    }

    fn segments(&self, mut line: &str, result_names: &[&str]) -> Result<Vec<Segment>, String> {
        let slot = |name: &str| {
            let name = name.trim_start_matches('?');
            let result = result_names.iter().position(|&known| known == name && !name.is_empty()).map(Slot::Result);
            let variable = self.variables.iter().position(|variable| variable.name == name).map(Slot::Variable);
            result.or(variable).ok_or_else(|| format!("`?{name}` is neither a result nor a variable"))
        };
        let mut segments = Vec::new();
        while let Some(start) = line.find(['?', '{']) {
            segments.push(Segment::Text(line[..start].to_owned()));
            line = &line[start..];
            if let Some(inside) = line.strip_prefix('{') {
                let names = inside
                    .split_once('}')
                    .and_then(|(names, rest)| Some((names.split_whitespace().collect_tuple()?, rest)));
                let ((low, high), rest) = names.ok_or("a pair is written {?low ?high}")?;
                let low = slot(low)?;
                let is_open = high == "_" && matches!(low, Slot::Variable(_)) && self.family == Family::Gcn;
                segments.push(Segment::Pair(low, if is_open { Slot::Anything } else { slot(high)? }));
                line = rest;
            } else {
                let end = line[1..].find(|c: char| !c.is_ascii_alphanumeric()).map_or(line.len(), |end| end + 1);
                segments.push(Segment::One(slot(&line[..end])?));
                line = &line[end..];
            }
        }
        segments.push(Segment::Text(line.to_owned()));
        Ok(segments)
    }
}
