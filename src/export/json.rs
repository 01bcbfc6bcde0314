//! `json`: the rewrites as they are written, with their costs. `templates/schema.json` describes it.

use serde_json::{Value, json};

use super::cost::CostModel;
use super::{FORMAT_VERSION, File};
use crate::rule::{Expr, Rewrite, Sort, Variable, Vocabulary};
use crate::target::Target;

pub fn rule(rule: &Rewrite, model: &CostModel) -> Value {
    let text = |expr: &Expr| Vocabulary::prelude().print(expr, &rule.variables, &mut 0);
    let cost = |expr: &Expr| model.estimate(expr, &rule.variables).instructions;
    let variable = |Variable { name, sort, constant, uniform }: &Variable| {
        let sort = if *sort == Sort::Word { "word" } else { "bool" };
        json!({ "name": name, "sort": sort, "constant": constant, "uniform": uniform })
    };
    json!({
        "name": rule.name,
        "origin": { "file": &*rule.origin.file, "line": rule.origin.line, "discovery": rule.record.origin },
        "variables": rule.variables.iter().map(variable).collect::<Value>(),
        "left": text(&rule.left),
        "right": text(&rule.right),
        "also": rule.also.iter().map(|(one, other)| vec![text(one), text(other)]).collect::<Value>(),
        "conditions": rule.conditions.iter().map(text).collect::<Value>(),
        "only": rule.only.map(|family| family.to_string()),
        "cost": { "left": cost(&rule.left), "right": cost(&rule.right) },
    })
}

pub fn files(rules: Vec<Value>, target: Target) -> Vec<File> {
    let document =
        json!({ "version": FORMAT_VERSION, "target": target.name(), "wave": target.lanes(), "rules": rules });
    vec![
        File::new("rules.json", format!("{document:#}\n")),
        File::new("schema.json", include_str!("templates/schema.json")),
    ]
}
