//! The cheapest few expressions found for one target.

use super::samples::{self, Values};
use crate::rule::Expr;

/// How many expressions of one cost are kept. Which is really best is for extraction to say.
const PER_COST: usize = 5;
/// After this many that failed on the window's other rows, the few rows cannot be telling.
const MAX_MISSES: usize = 400;

pub struct Shortlist<'w> {
    values: &'w Values,
    wanted: &'w [u32],
    /// By cost in instructions.
    found: Vec<Vec<Expr>>,
    misses: usize,
    cheapest_offer: u32,
}

impl<'w> Shortlist<'w> {
    /// For expressions over gates with these `values`.
    pub fn new(values: &'w Values, wanted: &'w [u32], most: u32) -> Self {
        Shortlist { values, wanted, found: vec![Vec::new(); most as usize + 1], misses: 0, cheapest_offer: u32::MAX }
    }

    /// The target's values on all of the window's rows.
    pub fn wanted(&self) -> &'w [u32] {
        self.wanted
    }

    pub fn accepts(&self, cost: u32) -> bool {
        self.misses < MAX_MISSES && self.found.get(cost as usize).is_some_and(|found| found.len() < PER_COST)
    }

    /// Keeps the expression if it equals the target on all of the window's rows.
    pub fn offer(&mut self, cost: u32, expr: impl FnOnce() -> Expr) {
        self.cheapest_offer = self.cheapest_offer.min(cost);
        let Some(expr) = self.accepts(cost).then(expr).filter(|expr| !self.found[cost as usize].contains(expr)) else {
            return;
        };
        if samples::evaluate_expr(&expr, self.values) == self.wanted {
            self.found[cost as usize].push(expr);
            self.found.truncate(cost as usize + 2);
        } else {
            self.misses += 1;
        }
    }

    /// Whether nothing this cheap has even come close.
    pub fn has_nothing_within(&self, cost: u32) -> bool {
        self.cheapest_offer > cost && self.misses < MAX_MISSES
    }

    pub fn into_exprs(self) -> impl Iterator<Item = Expr> {
        self.found.into_iter().flatten()
    }
}
