//! Tries every program of at most two instructions over a bank's operands.

use itertools::Itertools;

use super::bank::{Bank, ROWS};
use super::shortlist::Shortlist;

/// Offers each step that gives the target from one word of the bank and others of its pool.
/// Selects and adders with a carry in are not steps; `words::find` tries all of those.
pub fn find(bank: &Bank, list: &mut Shortlist) {
    let target = bank.pick(list.wanted());
    let inner = (bank.pool..bank.words.len()).filter(|&word| bank.words[word].cost <= 1).collect_vec();
    // One evaluation tests a row of many words at once.
    let transposed = |words: &[usize]| -> [[u32; ROWS]; ROWS] {
        std::array::from_fn(|row| {
            std::array::from_fn(|column| bank.words[words[column.min(words.len() - 1)]].rows[row])
        })
    };
    let chunks = inner.chunks(ROWS).map(|words| (words, transposed(words))).collect_vec();
    let repeated = bank.words[..bank.pool].iter().map(|word| word.rows.map(|value| [value; ROWS])).collect_vec();
    // Rare values rule most programs out at once.
    let rows = (0..ROWS)
        .sorted_by_key(|&row| {
            (target.iter().filter(|&&value| value == target[row]).count(), target[row].count_ones().abs_diff(16))
        })
        .collect_vec();
    for step in &bank.repertoire.steps {
        for (hole, operands) in (0..step.arity)
            .filter(|&hole| step.is_open(hole))
            .flat_map(|hole| bank.operands_around(step, hole).map(move |operands| (hole, operands)))
        {
            for (words, columns) in &chunks {
                let mut alive = u32::MAX >> (ROWS - words.len());
                for &row in &rows {
                    let values = step.value.evaluate_rows(&|index| {
                        if index == hole { &columns[row] } else { &repeated[operands[index]][row] }
                    });
                    alive &= super::bank::bits_where(&values, &[target[row]; ROWS], |value, wanted| value == wanted);
                    if alive == 0 {
                        break;
                    }
                }
                for column in (0..words.len()).take_while(|_| alive != 0).filter(|column| alive >> column & 1 == 1) {
                    let operands =
                        std::array::from_fn::<_, 3, _>(
                            |index| if index == hole { words[column] } else { operands[index] },
                        );
                    let cost = 1 + operands[..step.arity].iter().map(|&operand| bank.words[operand].cost).sum::<u32>();
                    list.offer(cost, || step.value.substitute(&operands.map(|operand| bank.expr(operand))));
                }
            }
        }
    }
}
