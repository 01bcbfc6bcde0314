//! Makes a rule about a field of one width into a rule about a range of widths.
//!
//! Constants such as 8, 24, 0xff and 0x80 all follow from the width 8. Each becomes a variable, and
//! conditions tie them together.

use std::cmp::Reverse;
use std::sync::LazyLock;

use itertools::Itertools;

use super::generalise::{parse, replace};
use super::rows::Rows;
use super::shape::{self, word};
use crate::rule::{Expr, MAX_VARIABLES, Operator, Rewrite, Sort, Variable};

const ROWS: usize = 256;
/// A rule for fewer widths is not worth its conditions.
const LEAST_WIDTHS: u32 = 4;

/// A constant as it follows from a width, and the width as it follows from that constant.
const SPELLINGS: [(&str, &str); 8] = [
    ("w", "k"),
    ("(not (shl -1 w))", "(popcount k)"),
    ("(sub 32 w)", "(sub 32 k)"),
    ("(shl -1 w)", "(ctz k)"),
    ("(shl 1 w)", "(ctz k)"),
    ("(add w -1)", "(add k 1)"),
    ("(shl 1 (add w -1))", "(add (ctz k) 1)"),
    ("(not (shl -1 (add w -1)))", "(add (popcount k) 1)"),
];

/// `rule` for the longest range of widths that samples allow, if two or more of its constants follow from one.
pub fn for_other_widths(rule: &Rewrite) -> Option<Rewrite> {
    let spelling = |rule: &Rewrite| rule.conditions.iter().chain([&rule.right]).map(shape::size).sum::<usize>();
    (1..31).filter_map(|width| opened(rule, width)).min_by_key(|it| (Reverse(it.variables.len()), spelling(it)))
}

fn opened(rule: &Rewrite, width: u32) -> Option<Rewrite> {
    static LIST: LazyLock<[(Expr, Expr); SPELLINGS.len()]> =
        LazyLock::new(|| SPELLINGS.map(|(constant, width)| (parse(constant).0, parse(width).0)));
    let spelling = |value: u32| LIST.iter().find(|(constant, _)| constant.evaluate(&[width]) == value);
    let related = |expr: &Expr| {
        let words = expr.parts().filter(|part| part.sort() == Sort::Word).filter_map(|part| part.op.as_constant());
        words.filter(|&value| spelling(value).is_some()).unique().collect_vec()
    };
    let (mut on_left, first) = (related(&rule.left), rule.variables.len());
    // The width is read from the first, so the plainest goes there.
    on_left.sort_by_key(|&value| spelling(value).map(|(constant, _)| shape::size(constant)));
    let all = [&rule.left, &rule.right].into_iter().chain(&rule.conditions).flat_map(related).unique().count();
    if on_left.is_empty() || all < 2 || first + on_left.len() > MAX_VARIABLES {
        return None;
    }
    let holds_at = |&other: &u32| {
        let at = |expr: &Expr| replace(expr, &mut |value| Some(word(spelling(value)?.0.evaluate(&[other]))));
        let (left, right, conditions) = (at(&rule.left), at(&rule.right), rule.conditions.iter().map(at).collect_vec());
        let rows = Rows::sample(&rule.variables, [&left, &right].into_iter().chain(&conditions), ROWS);
        let rows = rows.meeting(&conditions, ROWS);
        rows.count() > 0 && rows.values(&left) == rows.values(&right)
    };
    let (least, most) = ((0..=width).rev().take_while(holds_at).last()?, (width..32).take_while(holds_at).last()?);
    if most - least + 1 < LEAST_WIDTHS {
        return None;
    }

    let variable = |value: u32| Some(Expr::variable(first + on_left.iter().position(|&it| it == value)?, Sort::Word));
    let any_width = [spelling(on_left[0])?.1.substitute(&[variable(on_left[0])?])];
    let follows = |value: u32| Some(spelling(value)?.0.substitute(&any_width));
    let open = |expr: &Expr| replace(expr, &mut |value| variable(value).or_else(|| follows(value)));
    let mut conditions = rule.conditions.iter().map(open).collect_vec();
    let bounds = [(least > 0).then(|| format!("(uge w {least})")), Some(format!("(ule w {most})"))];
    conditions.extend(bounds.iter().flatten().map(|bound| parse(bound).0.substitute(&any_width)));
    // Any count gives a width that gives it back. A mask must be shown to.
    let starts_with_count = spelling(on_left[0])?.0.parts().all(|part| part.op != Operator::Shl);
    for &value in on_left.iter().skip(starts_with_count.into()) {
        conditions.push(Expr::new(Operator::Eq, [variable(value)?, follows(value)?]));
    }
    let constant = Variable { constant: true, ..Variable::new("", Sort::Word) };
    let variables = rule.variables.iter().cloned().chain(vec![constant; on_left.len()]).collect_vec();
    shape::rewrite(&open(&rule.left), &open(&rule.right), &conditions, &variables)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prove::Verdict;

    #[test]
    fn a_rule_about_a_byte_becomes_one_about_any_field() {
        let mut rules = shape::read(&["(rule found (lshr (shl ?a 24) 24) (and ?a 0xff))".to_owned()]).unwrap();
        rules.rewrites = vec![for_other_widths(&rules.rewrites[0]).unwrap()];
        assert!(matches!(crate::verify::check_rules(&rules, None)[0].verdict, Verdict::Proven(_)));
        let other = shape::read(&["(rule other (lshr (shl ?a 21) 21) (and ?a 0x7ff))".to_owned()]).unwrap();
        let deriver = crate::discover::Deriver::new(&rules.rewrites);
        assert!(deriver.derives(&other.rewrites[0], crate::discover::Reach::GLANCE));
    }
}
