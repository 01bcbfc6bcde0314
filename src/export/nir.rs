//! `nir`: tuples for Mesa's `nir_opt_algebraic.py`.

use itertools::Itertools;

use super::algebra::has_open_shift;
use super::dialect::{Dialect, Spelling};
use super::{Backend, Combine, File};
use crate::rule::{Expr, Operator};

pub struct Nir(Dialect);

impl Nir {
    pub fn new() -> Self {
        Nir(Dialect::new("NIR opcode", include_str!("dialects/nir.txt")).with_constants_anywhere())
    }
}

/// Names are letters only. A search side also fixes each variable's size, and whether it is constant.
fn leaf(value: &Expr, rule: &Combine, searches: bool) -> String {
    match value.op {
        Operator::Var(index, sort) => {
            let (name, mark) =
                (char::from(b'a' + index as u8), if rule.variables[usize::from(index)].constant { "#" } else { "" });
            if searches { format!("'{mark}{name}@{}'", sort.width()) } else { format!("'{name}'") }
        }
        Operator::Bool(value) => if value { "True" } else { "False" }.to_owned(),
        op => (op.as_constant().unwrap_or(0) as i32).to_string(),
    }
}

/// A word's size is fixed at each operator, as a select of constants has no variable to take it from.
fn search(part: &Spelling, rule: &Combine, must_die: bool) -> String {
    let Some(entry) = part.entry else { return leaf(&part.value, rule, true) };
    let inner = |operand: &Spelling| {
        let is_single = rule.left.parts().filter(|other| **other == operand.value).count() == 1;
        search(operand, rule, rule.after > 1 && is_single && !rule.right.parts().contains(&operand.value))
    };
    let text = entry.fill(0, &part.operands.iter().map(inner).collect_vec());
    let (size, test) =
        (if text.starts_with("('bcsel") { "@32" } else { "" }, if must_die { "(is_used_once)" } else { "" });
    text.replacen("',", &format!("{size}{test}',"), 1)
}

impl Backend for Nir {
    fn express(&self, rule: &Combine) -> Result<Vec<String>, String> {
        rule.require_unconditional()?;
        if let Some(family) = rule.only {
            return Err(format!("it pays only on {family}, and NIR's rules are for every target"));
        }
        let plain = rule.variables.iter().map(|variable| crate::rule::Variable::new("", variable.sort)).collect_vec();
        if has_open_shift(&rule.left, &plain) || has_open_shift(&rule.right, &plain) {
            return Err("it shifts by a count that may be 32 or more, which NIR masks".to_owned());
        }
        let (left, right) = (self.0.left(&rule.left, &rule.variables)?, self.0.right(&rule.right, &rule.variables)?);
        if right.steps().len() >= left.steps().len() {
            return Err("it leaves as many NIR instructions as it found".to_owned());
        }
        let replace = self.0.computation(&rule.right, &rule.variables)?.text(&|value| leaf(value, rule, false));
        Ok(vec![format!("{}    ({}, {replace}),\n", rule.comment("    #"), search(&left, rule, false))])
    }

    fn files(&self, rules: &[(&Combine, Vec<String>)]) -> Vec<File> {
        let header =
            "# Written and proven by lanefold. In nir_opt_algebraic.py: optimizations += lanefold_optimizations";
        let tuples = rules.iter().map(|(_, tuple)| &tuple[0]).join("");
        vec![File::new("lanefold_algebraic.py", format!("{header}\nlanefold_optimizations = [\n{tuples}]\n"))]
    }
}
