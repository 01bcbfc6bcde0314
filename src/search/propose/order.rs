//! Recognises a Boolean as a comparison by limbs, however many, from its values alone.

use super::bank::{comparison, negation};
use super::samples::Values;
use super::shortlist::Shortlist;
use crate::rule::{Expr, Operator, Sort};
use crate::search::Gate;

/// `words` are the gates that may be limbs.
pub fn find(values: &Values, words: &[Gate], list: &mut Shortlist) {
    let rows: Vec<usize> = (0..list.wanted().len()).collect();
    for flip in [0, 1] {
        let wanted: Vec<u32> = list.wanted().iter().map(|bit| bit ^ flip).collect();
        if let Some((limbs @ 2.., chain)) = chain(values, words, &wanted, &rows, true) {
            // Two limbs may be one instruction, so this is a bound from below.
            list.offer(limbs.div_ceil(2), || if flip == 1 { negation(chain) } else { chain });
        }
    }
}

/// A borrow chain that gives `wanted` on `rows`, and its length. The top limbs decide every row
/// where they differ, and the rest of the chain decides the others.
fn chain(values: &Values, words: &[Gate], wanted: &[u32], rows: &[usize], is_top: bool) -> Option<(u32, Expr)> {
    let &first = rows.first()?;
    if rows.iter().all(|&row| wanted[row] == wanted[first]) {
        return Some((0, Expr::leaf(Operator::Bool(wanted[first] == 1))));
    }
    let tests: &[Operator] = if is_top {
        &[Operator::Borrow, Operator::Carry, Operator::SignedBorrow]
    } else {
        &[Operator::Borrow, Operator::Carry]
    };
    itertools::iproduct!(tests, words, words).find_map(|(&test, &left, &right)| {
        let outcome = |row: usize, carry: u32| test.apply([values[left][row], values[right][row], carry, 0]);
        if left == right || rows.iter().any(|&row| outcome(row, wanted[row]) != wanted[row]) {
            return None;
        }
        let ties: Vec<usize> = rows.iter().copied().filter(|&row| outcome(row, 0) != outcome(row, 1)).collect();
        let rest: Vec<Gate> = words.iter().copied().filter(|&word| word != left && word != right).collect();
        let (length, below) = chain(values, &rest, wanted, (ties.len() < rows.len()).then_some(&ties)?, false)?;
        Some((length + 1, comparison(test, [left, right].map(|gate| Expr::variable(gate, Sort::Word)), Some(below))))
    })
}
