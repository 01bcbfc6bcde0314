//! What an expression costs as it is written: its cheapest cover by tiles, with no rewrite.

use std::hash::BuildHasher;
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::shape::word;
use crate::codegen::{Cost, Costs, Forms, Kind, ONE_INSTRUCTION};
use crate::error::Error;
use crate::rule::{Expr, Family, Home, Operator, Record, Rewrite, RuleSet, Sort, Tile, Variable};
use crate::search::Facts;
use crate::target::Target;

/// A target's costs, and its rules by the root of the result that they are matched on.
pub struct Pricing {
    pub target: Target,
    costs: Costs,
    /// Under `None` are the rules that only move a value to another home.
    tiles: FxHashMap<Option<Operator>, Vec<(&'static Tile, usize)>>,
}

#[derive(Clone)]
struct Covering {
    tile: &'static Tile,
    cost: Cost,
    /// A digest of each result with its home, the wanted one first.
    results: SmallVec<[u64; 2]>,
}

/// The instructions of one expression.
#[derive(Clone, Default)]
pub struct Price(Vec<Covering>);

/// The cheapest way into each home.
type Covers = [Option<Price>; Home::COUNT];

/// Prices expressions over one list of variables, and remembers their parts.
pub struct Pricer<'p> {
    pricing: &'p Pricing,
    variables: &'p [Variable],
    forms: Forms<'p>,
    known: FxHashMap<Expr, Rc<Covers>>,
}

impl Pricing {
    pub fn new(target: Target) -> Result<Pricing, Error> {
        let mut tiles: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for tile in RuleSet::written().tiles.iter().filter(|tile| tile.is_for(target) && tile.is_on_whole_words()) {
            for (index, result) in tile.results.iter().enumerate().filter(|(_, result)| tile.is_anchor(result)) {
                let root = result.value.as_variable().is_none().then_some(result.value.op);
                tiles.entry(root).or_default().push((tile, index));
            }
        }
        Ok(Pricing { target, costs: Costs::new(target, None, 0.0)?, tiles })
    }

    pub fn pricer<'p>(&'p self, variables: &'p [Variable]) -> Pricer<'p> {
        Pricer { pricing: self, variables, forms: Forms::new(self.target, &self.costs), known: FxHashMap::default() }
    }

    /// `rule` with its saving and origin, if its right side has fewer instructions and costs less.
    pub fn credit(&self, rule: Rewrite, left: &Price, right: &Price) -> Option<Rewrite> {
        let saving = left.saving(right)?;
        let origin = format!("enumerated: {} => {}", left.names(), right.names());
        let record = Record { savings: vec![(self.target, saving)], origin: Some(origin), ..Record::default() };
        Some(Rewrite { only: Some(Family::of(self.target)), record, ..rule })
    }

    fn rooted_at(&self, root: Option<Operator>) -> impl Iterator<Item = (&'static Tile, usize)> {
        self.tiles.get(&root).into_iter().flatten().copied()
    }
}

impl Price {
    pub fn cost(&self) -> Cost {
        self.0.iter().map(|step| step.cost).sum()
    }

    pub fn saving(&self, cheaper: &Price) -> Option<u32> {
        let saving = self.instructions().saturating_sub(cheaper.instructions());
        (saving > 0 && cheaper.cost() < self.cost()).then_some(saving)
    }

    /// On PTX a tile stands for any number of SASS instructions, which its cost tells.
    fn instructions(&self) -> u32 {
        let count = |step: &Covering| match step.tile.family {
            Family::Gcn => 1,
            Family::Ptx => (step.cost + ONE_INSTRUCTION / 2) / ONE_INSTRUCTION,
        };
        self.0.iter().map(count).sum()
    }

    fn names(&self) -> String {
        if self.0.is_empty() { "nothing".to_owned() } else { self.0.iter().map(|step| &step.tile.name).join(" ") }
    }

    /// A value that is used twice, or a sum and its carry, is paid for once.
    fn add(&mut self, step: &Covering) {
        if !self.0.iter().any(|earlier| earlier.results.contains(&step.results[0])) {
            self.0.retain(|earlier| !step.results.contains(&earlier.results[0]));
            self.0.push(step.clone());
        }
    }
}

impl Pricer<'_> {
    /// The cheapest over all homes. `None` if some operator has no instruction.
    pub fn price(&mut self, expr: &Expr) -> Option<Price> {
        if expr.args.is_empty() {
            return Some(Price::default());
        }
        self.cover(expr).into_iter().flatten().min_by_key(Price::cost)
    }

    fn operand(&mut self, expr: &Expr) -> Rc<Covers> {
        if let Some(known) = self.known.get(expr) {
            return known.clone();
        }
        let covers = Rc::new(self.cover(expr));
        self.known.insert(expr.clone(), covers.clone());
        covers
    }

    fn cover(&mut self, expr: &Expr) -> Covers {
        let (pricing, mut covers) = (self.pricing, Covers::default());
        if let Some(index) = expr.as_variable() {
            covers[self.home_of(&self.variables[index]) as usize] = Some(Price::default());
        }
        let direct = pricing.rooted_at(Some(expr.op)).flat_map(|(tile, result)| {
            let matches = bind(&tile.results[result].value, expr, vec![None; tile.bound]).into_iter();
            matches.map(move |bound| (tile, result, bound.into_iter().flatten().collect_vec()))
        });
        let (table, leaves) = (word(0), bitwise_leaves(expr));
        let by_table = pricing.rooted_at(Some(Operator::Lookup)).filter(|_| expr.op.is_bitwise() && leaves.len() <= 3);
        let by_table = by_table.map(|(tile, result)| {
            (tile, result, [&table].into_iter().chain(leaves.iter().copied().cycle().take(3)).collect_vec())
        });
        for (tile, result, bound) in direct.chain(by_table) {
            let operands = bound.iter().map(|operand| self.operand(operand)).collect_vec();
            self.offer(&mut covers, expr, (tile, result), &bound, &operands);
        }
        let so_far = [Rc::new(covers.clone())];
        for tile in pricing.rooted_at(None).filter(|(tile, _)| tile.variables[0].sort == expr.sort()) {
            self.offer(&mut covers, expr, tile, &[expr], &so_far);
        }
        covers
    }

    fn home_of(&self, variable: &Variable) -> Home {
        match (Family::of(self.pricing.target), variable.sort, variable.uniform) {
            (Family::Gcn, Sort::Word, true) => Home::Scalar,
            (Family::Gcn, Sort::Bool, true) => Home::Scc,
            (Family::Gcn, Sort::Bool, false) => Home::Mask,
            (Family::Ptx, Sort::Bool, _) => Home::Predicate,
            (_, Sort::Word, _) => Home::Vector,
        }
    }

    /// Tries a tile with each way to supply its operands.
    fn offer(
        &mut self,
        covers: &mut Covers,
        expr: &Expr,
        (tile, result): (&'static Tile, usize),
        bound: &[&Expr],
        operands: &[Rc<Covers>],
    ) {
        if !self.admits(tile, bound) {
            return;
        }
        let constants = bound.iter().map(|operand| operand.op.as_constant().unwrap_or(0)).collect_vec();
        let derived = tile.derived.iter().map(|value| Kind::Constant(value.evaluate(&constants))).collect_vec();
        let home = tile.results[result].home;
        let mut results = SmallVec::from_slice(&[FxBuildHasher.hash_one((expr, home))]);
        for (_, other) in tile.results.iter().enumerate().filter(|&(index, _)| index != result && tile.table.is_none())
        {
            let values = bound.iter().copied().cloned().collect_vec();
            results.push(FxBuildHasher.hash_one((&other.value.substitute(&values), other.home)));
        }
        let supplies = (0..tile.bound).map(|index| supplies(tile, index, bound, &operands[index]));
        for choice in supplies.multi_cartesian_product() {
            let kinds = choice.iter().map(|&(kind, _)| kind).chain(derived.iter().copied()).collect_vec();
            let Some(form) = self.forms.form(tile, &kinds) else { continue };
            let mut price = Price::default();
            choice.iter().filter_map(|&(_, price)| price).flat_map(|price| &price.0).for_each(|step| price.add(step));
            price.add(&Covering { tile, cost: form.cost, results: results.clone() });
            for home in [home].into_iter().chain((home == Home::CleanMask).then_some(Home::Mask)) {
                if covers[home as usize].as_ref().is_none_or(|best| price.cost() < best.cost()) {
                    covers[home as usize] = Some(price.clone());
                }
            }
        }
    }

    fn admits(&self, tile: &Tile, bound: &[&Expr]) -> bool {
        let is_uniform =
            |expr: &Expr| expr.parts().filter_map(Expr::as_variable).all(|index| self.variables[index].uniform);
        let fits = |(variable, operand): (&Variable, &&Expr)| {
            (!variable.constant || operand.op.as_constant().is_some()) && (!variable.uniform || is_uniform(operand))
        };
        let operand = |index: usize| bound.get(index).map(|operand| facts(operand, &|_| None));
        tile.variables.iter().zip(bound).all(fits)
            && tile.conditions.iter().all(|condition| facts(condition, &operand).ones == 1)
    }
}

/// The kinds that operand `index` can have, each with what it takes to get it there.
fn supplies<'c>(tile: &Tile, index: usize, bound: &[&Expr], covers: &'c Covers) -> Vec<(Kind, Option<&'c Price>)> {
    let (variable, operand) = (&tile.variables[index], bound[index]);
    let homes = match (variable.sort, tile.homes[index]) {
        (Sort::Bool, _) => &[tile.boolean_home(index)][..],
        (_, Some(home)) => &[home],
        _ if variable.constant => &[],
        _ if operand.args.is_empty() && operand.as_variable().is_none() => &[Home::Vector],
        _ => &[Home::Vector, Home::Scalar],
    };
    let register = bound.iter().take_while(|&&other| other != operand).count() as u8;
    let held = |&home: &Home| Some((Kind::Register(home, register), Some(covers[home as usize].as_ref()?)));
    let immediate = operand.op.as_constant().filter(|_| variable.sort == Sort::Word && tile.homes[index].is_none());
    immediate.map(|value| (Kind::Constant(value), None)).into_iter().chain(homes.iter().filter_map(held)).collect()
}

fn facts(expr: &Expr, variable: &dyn Fn(usize) -> Option<Facts>) -> Facts {
    match expr.as_variable() {
        Some(index) => variable(index).unwrap_or(Facts::unknown(expr.sort())),
        None => Facts::of(expr.op, &expr.args.iter().map(|arg| facts(arg, variable)).collect_vec()),
    }
}

/// Every way, operands commuted or not, to extend `bound` so that `pattern` is `expr`.
fn bind<'e>(pattern: &Expr, expr: &'e Expr, mut bound: Vec<Option<&'e Expr>>) -> Vec<Vec<Option<&'e Expr>>> {
    if let Some(index) = pattern.as_variable() {
        return if *bound[index].get_or_insert(expr) == expr { vec![bound] } else { Vec::new() };
    }
    let orders = if pattern.op == expr.op { 1 + usize::from(expr.op.commutes()) } else { 0 };
    let in_order = |swapped: usize| {
        pattern.args.iter().enumerate().fold(vec![bound.clone()], |partial, (at, pattern)| {
            let operand = &expr.args[if at < 2 { at ^ swapped } else { at }];
            partial.into_iter().flat_map(|bound| bind(pattern, operand, bound)).collect()
        })
    };
    (0..orders).flat_map(in_order).collect()
}

fn bitwise_leaves(expr: &Expr) -> Vec<&Expr> {
    if expr.op.is_bitwise() { expr.args.iter().flat_map(bitwise_leaves).unique().collect() } else { vec![expr] }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rule::Vocabulary;

    #[test]
    fn counts_the_instructions_of_an_expression_as_written() {
        let cases = [
            ("gfx900", "(add a (zext p:bool))", 2),
            ("gfx900", "(sum a 0 p:bool)", 1),
            ("gfx900", "(select (carry a b false) -1 (add a b))", 2),
            ("gfx900", "(and a:uniform (not b:uniform))", 1),
            ("sm_90", "(xor (and a b) (or a c))", 1),
            ("sm_90", "(neg (zext (ult a b)))", 3),
        ];
        for (target, text, expected) in cases {
            let (pricing, mut variables) = (Pricing::new(Target::new(target, None).unwrap()).unwrap(), Vec::new());
            let expr = Vocabulary::prelude().parse(text, &mut variables).unwrap();
            assert_eq!(pricing.pricer(&variables).price(&expr).unwrap().instructions(), expected, "{text}");
        }
    }
}
