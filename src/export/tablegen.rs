//! `tablegen`: SelectionDAG patterns, to be included after the target's own description.

use itertools::Itertools;

use super::dialect::{Dialect, Entry, Spelling};
use super::records::{RECORD, predicate, records, require_encodable};
use super::text::fill;
use super::{Backend, Combine, File};
use crate::rule::{Expr, Family, Operator};
use crate::target::Target;

pub struct TableGen {
    target: Target,
    nodes: Dialect,
    records: Dialect,
}

impl TableGen {
    pub fn new(target: Target) -> Self {
        TableGen {
            target,
            nodes: Dialect::new("DAG node", include_str!("dialects/dag.txt")),
            records: records(target, true),
        }
    }

    fn is_amd(&self) -> bool {
        Family::of(self.target) == Family::Gcn
    }

    /// The root must be divergent, as the records are vector ones, and other nodes should die with it.
    fn source(&self, part: &Spelling, root: &Spelling) -> String {
        let ty = part.value.sort().ir_type();
        let Some(entry) = part.entry else { return leaf(&part.value, &format!("{ty}:")) };
        let text = entry.fill(0, &part.operands.iter().map(|operand| self.source(operand, root)).collect_vec());
        let (node, operands) = text.split_once(' ').unwrap_or_default();
        let is_shared = root.value.parts().filter(|other| **other == part.value).count() > 1;
        let guard = match (part.value == root.value, self.is_amd(), part.operands.len()) {
            (true, true, 1) => "DivergentUnaryFrag",
            (true, true, 2) => "DivergentBinFrag",
            (true, true, _) => "LanefoldDivergentTernaryFrag",
            (false, true, 2) if !is_shared && ty == "i32" => "HasOneUseBinOp",
            (false, false, 2) if !is_shared && ty == "i32" => "OneUse2",
            _ => return format!("({ty} ({text}))"),
        };
        format!("({ty} ({guard}<{node}> {operands}))")
    }

    fn result(&self, part: &Spelling, takes_immediate: bool) -> String {
        let Some(entry) = part.entry else {
            let needs_move = !self.is_amd() && !takes_immediate && part.value.as_variable().is_none();
            return if needs_move { format!("(MOV_B32_i {})", leaf(&part.value, "")) } else { leaf(&part.value, "") };
        };
        let operands = part.operands.iter().zip(&entry.meaning.variables);
        format!(
            "({})",
            entry.fill(RECORD, &operands.map(|(each, slot)| self.result(each, slot.constant)).collect_vec())
        )
    }
}

fn leaf(value: &Expr, prefix: &str) -> String {
    match value.op {
        Operator::Var(index, _) => format!("{prefix}$src{index}"),
        op => format!("({} {})", op.sort().ir_type(), op.as_constant().unwrap_or(0) as i32),
    }
}

/// TableGen commutes operands, but does not turn compares round.
fn compares(left: &Spelling) -> Vec<&'static str> {
    let name = |(_, entry): (&Spelling, &Entry)| entry.columns[0];
    left.steps().into_iter().map(name).filter(|node| node.starts_with("set")).collect()
}

impl Backend for TableGen {
    fn express(&self, rule: &Combine) -> Result<Vec<String>, String> {
        rule.require_unconditional()?;
        rule.require_no_constants()?;
        if rule.right.args.is_empty() || rule.right.variables() != rule.left.variables() {
            return Err("a pattern must end in an instruction, and read every input".to_owned());
        }
        let (spellings, right) =
            (self.nodes.all(&rule.left, &rule.variables)?, self.records.right(&rule.right, &rule.variables)?);
        require_encodable(&right, &rule.variables)?;
        if right.steps().len() >= spellings[0].steps().len() {
            return Err("it needs a record for each node that it matches".to_owned());
        }
        let predicates = right.steps().into_iter().filter_map(|(_, entry)| predicate(entry)).unique().join(", ");
        let guard =
            if predicates.is_empty() { predicates } else { format!("let OtherPredicates = [{predicates}] in\n") };
        let class = if self.is_amd() { "GCNPat" } else { "Pat" };
        let pattern = |left: &Spelling| {
            format!("{guard}def : {class}<\n  {},\n  {}\n>;\n", self.source(left, left), self.result(&right, false))
        };
        Ok(spellings.iter().unique_by(|left| compares(left)).map(pattern).collect())
    }

    fn files(&self, rules: &[(&Combine, Vec<String>)]) -> Vec<File> {
        let template = match Family::of(self.target) {
            Family::Gcn => include_str!("templates/amdgpu.td"),
            Family::Ptx => include_str!("templates/nvptx.td"),
        };
        let patterns = rules.iter().map(|(rule, patterns)| rule.comment("//") + &patterns.concat()).join("\n");
        vec![File::new("LanefoldPatterns.td", fill(template, &[("TARGET", self.target.name()), ("RULES", &patterns)]))]
    }
}
