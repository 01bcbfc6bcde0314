//! Matches bitwise networks by their truth tables. Proofs trust this.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::term::{Op, Term, Terms};

const MOST_LEAVES: usize = 8;

/// A function that every bit of a term is of the same bits of `leaves`.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Table {
    /// Sorted, and each matters.
    leaves: Vec<Term>,
    /// Bit `i` of a row's number is the value of leaf `i`.
    rows: Vec<bool>,
}

impl Table {
    /// The value in row `row` of a table over `leaves`. Leaves that are not among those are 0.
    fn at(&self, leaves: &[Term], row: usize) -> bool {
        let value = |leaf| leaves.binary_search(leaf).map_or(0, |position| row >> position & 1);
        self.rows[self.leaves.iter().rfold(0, |index, leaf| index << 1 | value(leaf))]
    }

    fn without_idle_leaves(self) -> Table {
        let matters =
            |position: usize| (0..self.rows.len()).any(|row| self.rows[row] != self.rows[row ^ 1 << position]);
        let leaves = (0..self.leaves.len())
            .filter(|&position| matters(position))
            .map(|position| self.leaves[position])
            .collect_vec();
        Table { rows: (0..1 << leaves.len()).map(|row| self.at(&leaves, row)).collect(), leaves }
    }
}

#[derive(Default)]
pub struct Tables {
    tables: FxHashMap<Term, Table>,
    terms: FxHashMap<Table, Term>,
}

impl Tables {
    /// A constant, a leaf or a term that was shown earlier, that equals `term` for all inputs.
    pub fn find_equal(&mut self, terms: &mut Terms, term: Term) -> Option<Term> {
        let table = self.compute(terms, term)?;
        let width = terms.width(term);
        let equal = match (&table.leaves[..], table.rows[0]) {
            ([], false) => terms.constant(0, width),
            ([], true) => terms.all_ones(width),
            (&[leaf], false) => leaf,
            (&[leaf], true) => terms.not(leaf),
            _ => *self.terms.entry(table.clone()).or_insert(term),
        };
        self.tables.insert(term, table);
        (equal != term).then_some(equal)
    }

    fn compute(&self, terms: &Terms, term: Term) -> Option<Table> {
        let node = terms.node(term);
        let function: fn(&[bool]) -> bool = match node.op {
            Op::Not => |bits| !bits[0],
            Op::And => |bits| bits[0] & bits[1],
            Op::Or => |bits| bits[0] | bits[1],
            Op::Xor => |bits| bits[0] ^ bits[1],
            Op::Ite if node.width == 1 => |bits| if bits[0] { bits[1] } else { bits[2] },
            _ => return None,
        };
        let operands = node.args.iter().map(|&arg| self.of(terms, arg)).collect_vec();
        let leaves = operands.iter().flat_map(|table| table.leaves.iter().copied()).sorted().dedup().collect_vec();
        let row =
            |row| function(&[0, 1, 2].map(|index| operands.get(index).is_some_and(|table| table.at(&leaves, row))));
        let rows = (leaves.len() <= MOST_LEAVES).then(|| (0..1 << leaves.len()).map(row).collect())?;
        Some(Table { leaves, rows }.without_idle_leaves())
    }

    fn of(&self, terms: &Terms, term: Term) -> Table {
        if terms.is_zero(term) || terms.is_all_ones(term) {
            return Table { leaves: Vec::new(), rows: vec![terms.is_all_ones(term)] };
        }
        let complement = || (terms.node(term).op == Op::Not).then(|| self.compute(terms, term))?;
        self.tables
            .get(&term)
            .cloned()
            .or_else(complement)
            .unwrap_or(Table { leaves: vec![term], rows: vec![false, true] })
    }
}
