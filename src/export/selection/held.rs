//! Rules in the terms of LLVM IR, which has no adder with a carry in.

use std::sync::LazyLock;

use crate::export::algebra::{NO, Pattern, as_compilers_spell, carry_in, rebuild};
use crate::rule::{Expr, Home, Operator, Record, Rewrite, Tile, Vocabulary};
use crate::target::Target;

/// How programs spell each adder. The first that matches counts. The carry out of a full adder has no
/// one spelling; rules of their own have each.
const ADDERS: [(&str, &str); 7] = [
    ("(sum ?a 0 ?c)", "(add ?a (zext ?c))"),
    ("(sum ?a ?b ?c)", "(add (add ?a ?b) (zext ?c))"),
    ("(diff ?a 0 ?c)", "(sub ?a (zext ?c))"),
    ("(diff ?a ?b ?c)", "(sub (sub ?a ?b) (zext ?c))"),
    ("(carry ?a ?b false)", "(ult (add ?a ?b) ?a)"),
    ("(carry ?a 0 ?c)", "(ult (add ?a (zext ?c)) ?a)"),
    ("(borrow ?a 0 ?c)", "(ult ?a (zext ?c))"),
];

/// The rule with its left side in sums and compares.
pub fn as_held(rule: Rewrite) -> Rewrite {
    static SPELLINGS: LazyLock<Vec<(Pattern, Expr)>> = LazyLock::new(|| {
        let read = |(adder, spelling): (&str, &str)| {
            let adder = Pattern::new(adder);
            let spelling = Vocabulary::prelude().parse(spelling, &mut adder.variables.clone());
            (adder, spelling.expect("a valid expression"))
        };
        ADDERS.map(read).into()
    });
    let spell = |part: Expr| {
        let is_plain = part.op != Operator::Carry && carry_in(&part).is_none_or(|carry| *carry == NO);
        let mut spellings = SPELLINGS.iter().filter(|_| !is_plain).filter_map(|(adder, spelling)| {
            Some(spelling.substitute(adder.matches(&part, &rule.variables, false).first()?))
        });
        spellings.next().unwrap_or_else(|| part.clone())
    };
    Rewrite { left: as_compilers_spell(&rebuild(&rule.left, &spell)), ..rule }
}

/// An instruction that does several operators' work is a pattern too: its value, selected as itself.
pub fn tile_as_rule(tile: &Tile, target: Target) -> Result<Rewrite, String> {
    if !tile.is_for(target) {
        return Err(format!("{target} has no such instruction"));
    }
    match &tile.results[..] {
        [result] if result.home == Home::Vector && tile.is_on_whole_words() => Ok(Rewrite {
            name: tile.name.clone(),
            origin: tile.origin.clone(),
            variables: tile.variables[..tile.bound].to_vec(),
            left: result.value.clone(),
            right: result.value.clone(),
            also: Vec::new(),
            conditions: tile.conditions.iter().filter(|test| test.op != Operator::Bool(true)).cloned().collect(),
            only: Some(tile.family),
            record: Record::default(),
        }),
        _ => Err("its instruction does not give one word in each lane".to_owned()),
    }
}
