//! The single instructions that a proposal may be built from, taken from the target's tiles.

use itertools::Itertools;

use crate::codegen::{Cost, Forms, Kind, ONE_INSTRUCTION};
use crate::rule::{Expr, Home, Operator, Sort, Tile};
use crate::target::Target;

/// An instruction from words to a word.
pub struct WordTile<'r> {
    pub tile: &'r Tile,
    pub value: &'r Expr,
    pub arity: usize,
    /// The pairs of operands that may be swapped.
    symmetries: Vec<(usize, usize)>,
}

/// What one unit of the target can do in one instruction.
pub struct Repertoire<'r> {
    pub steps: Vec<WordTile<'r>>,
    /// By truth table: the bitwise instruction on three variables that has it.
    pub tables: Vec<Option<Expr>>,
    pub has_permute: bool,
}

impl<'r> Repertoire<'r> {
    pub fn new(tiles: &'r [Tile], target: Target, unit: Home, forms: &mut Forms) -> Self {
        let mut repertoire = Repertoire { steps: Vec::new(), tables: vec![None; 256], has_permute: false };
        let mut seen = Vec::new();
        for tile in
            tiles.iter().filter(|tile| tile.is_for(target) && tile.is_on_whole_words() && tile.pairs().next().is_none())
        {
            let Some(result) = tile.results.iter().find(|result| result.home == unit && tile.is_anchor(result)) else {
                continue;
            };
            let on_words = tile.variables.iter().all(|variable| variable.sort == Sort::Word);
            let kind = |index: usize| {
                if index >= tile.bound || tile.variables[index].constant {
                    Kind::Constant(1)
                } else {
                    Kind::Register(unit, index as u8)
                }
            };
            let kinds = (0..tile.variables.len()).map(kind).collect_vec();
            let is_cheap = |cost: Cost| cost < ONE_INSTRUCTION * 5 / 4;
            if !on_words
                || result.value.args.is_empty()
                || !result.value.is_lanewise()
                || !forms.form(tile, &kinds).is_some_and(|form| is_cheap(form.cost))
            {
                continue;
            }
            match result.value.op {
                Operator::Lookup => repertoire.add_every_table(),
                Operator::Permute => repertoire.has_permute = true,
                // These are found from their lanes, and would only crowd the bank.
                _ if result.value.parts().any(|part| !part.op.has_any_width()) || tile.tied.is_some() => {}
                _ if tile.bound <= 3 && !seen.contains(&&result.value) => {
                    seen.push(&result.value);
                    repertoire.add_step(tile, &result.value);
                }
                _ => {}
            }
        }
        repertoire
    }

    fn add_step(&mut self, tile: &'r Tile, value: &'r Expr) {
        let probes: [[u32; 64]; 3] = std::array::from_fn(|seed| {
            let mut rng = fastrand::Rng::with_seed(seed as u64);
            std::array::from_fn(|_| rng.u32(..))
        });
        let swapped = |one, other| {
            value.evaluate_rows(&|index| {
                &probes[if index == one {
                    other
                } else if index == other {
                    one
                } else {
                    index
                }]
            })
        };
        let unconditional = tile.conditions.iter().all(|condition| condition.op == Operator::Bool(true));
        let symmetries = (0..tile.bound)
            .array_combinations()
            .map(<(usize, usize)>::from)
            .filter(|&(one, other)| unconditional && swapped(one, other) == swapped(0, 0))
            .collect();
        self.steps.push(WordTile { tile, value, arity: tile.bound, symmetries });

        if unconditional && value.parts().all(|part| part.op.is_bitwise() || part.as_variable().is_some()) {
            let operands = (0..3)
                .map(|index| Expr::variable(index, Sort::Word))
                .chain([0, u32::MAX].map(|bits| Expr::leaf(Operator::Word(bits))));
            for chosen in (0..tile.bound).map(|_| operands.clone()).multi_cartesian_product() {
                let expr = value.substitute(&chosen);
                let entry = &mut self.tables[usize::from(expr.evaluate(&[0xf0, 0xcc, 0xaa]) as u8)];
                if entry.as_ref().is_none_or(|known| expr.parts().count() < known.parts().count()) {
                    *entry = Some(expr);
                }
            }
        }
    }

    fn add_every_table(&mut self) {
        for (table, entry) in self.tables.iter_mut().enumerate() {
            let operands = std::iter::once(Expr::leaf(Operator::Word(table as u32)))
                .chain((0..3).map(|index| Expr::variable(index, Sort::Word)));
            entry.get_or_insert_with(|| Expr::new(Operator::Lookup, operands.collect_vec()));
        }
    }
}

impl WordTile<'_> {
    /// Whether `operands` are the first among their equivalent orders.
    pub fn is_ordered(&self, operands: &[usize]) -> bool {
        self.symmetries.iter().all(|&(one, other)| operands[one] <= operands[other])
    }

    /// Whether the operand takes any word, and is the first of those that it can be swapped with.
    pub fn is_open(&self, operand: usize) -> bool {
        !self.needs_constant(operand) && self.symmetries.iter().all(|&(_, second)| second != operand)
    }

    /// Whether the operand may only be a constant: by its mark, or as a shift count that must fit.
    pub fn needs_constant(&self, operand: usize) -> bool {
        self.tile.variables[operand].constant
            || self.tile.conditions.iter().any(|condition| condition.variables() == 1 << operand)
    }
}
