//! `gcc-md`: a pattern that combine can match, split at once into the right side.

use itertools::Itertools;

use super::algebra::has_open_shift;
use super::dialect::{Dialect, Spelling};
use super::{Backend, Combine, File};
use crate::error::Error;
use crate::rule::{Expr, Family, Operator, Sort};
use crate::target::Target;

const HEADER: &str = ";; Written and proven by lanefold. Include this at the end of the machine description.\n";
/// The column of `dialects/gcc-gcn.txt` that holds the generator.
const GENERATOR: usize = 1;

pub struct Gcc {
    family: Family,
    trees: Dialect,
    instructions: Dialect,
}

impl Gcc {
    pub fn new(target: Target) -> Result<Self, Error> {
        let family = Family::of(target);
        if family == Family::Gcn && target.lanes() != 64 {
            return Err(Error::new("GCC's gcn runs waves of 64 lanes; give --wave 64"));
        }
        let table = match family {
            Family::Gcn => include_str!("dialects/gcc-gcn.txt"),
            Family::Ptx => include_str!("dialects/gcc-nvptx.txt"),
        };
        let (mut trees, mut instructions) = (Dialect::new("RTL code", table), Dialect::new("GCC instruction", table));
        trees.entries.retain(|entry| entry.columns[0] != "-");
        // Combine folds a compare into its extension, but nvptx has no instruction for that.
        let extends_compare = |meaning: &Expr| {
            meaning.args.len() == 3 && meaning.args[1].op == Operator::Word(1) && !meaning.args[0].args.is_empty()
        };
        instructions.entries.retain(|entry| !extends_compare(&entry.meaning.expr));
        Ok(Gcc { family, trees, instructions })
    }

    fn mode(&self, sort: Sort) -> &'static str {
        match (self.family, sort) {
            (Family::Gcn, Sort::Word) => "V64SI",
            (Family::Gcn, Sort::Bool) => "DI",
            (Family::Ptx, Sort::Word) => "SI",
            (Family::Ptx, Sort::Bool) => "BI",
        }
    }

    fn operand(&self, number: usize, sort: Sort, prefix: &str) -> String {
        let (predicate, constraint) = match (self.family, sort) {
            (Family::Gcn, Sort::Word) => ("register_operand", "v"),
            (Family::Gcn, Sort::Bool) => ("register_operand", "Sg"),
            (Family::Ptx, _) => ("nvptx_register_operand", "R"),
        };
        format!("(match_operand:{} {number} \"{predicate}\" \"{prefix}{constraint}\")", self.mode(sort))
    }

    /// Operand 0 is the result, and the variables follow.
    fn leaf(&self, value: &Expr) -> String {
        match (value.as_variable(), value.op.as_constant().unwrap_or(0) as i32, self.family) {
            (Some(index), ..) => format!("(match_dup {})", index + 1),
            (None, number, Family::Gcn) => format!("(const_vector:V64SI [(const_int {number}) repeated x64])"),
            (None, number, Family::Ptx) => format!("(const_int {number})"),
        }
    }

    fn template(&self, left: &Spelling, rule: &Combine) -> String {
        let tree = left.text(&|value| self.leaf(value));
        let tree = rule.variables.iter().enumerate().fold(tree, |tree, (index, variable)| {
            tree.replacen(&format!("(match_dup {})", index + 1), &self.operand(index + 1, variable.sort, ""), 1)
        });
        format!("[(set {}\n\t{tree})]", self.operand(0, rule.left.sort(), "="))
    }

    /// The new instructions and the statements that prepare them.
    fn split(&self, right: &Spelling, inputs: usize) -> String {
        let number = |value: &Expr| match value.as_variable() {
            Some(index) => Some(index + 1),
            None if *value == right.value => Some(0),
            None => right.position(value).map(|step| inputs + 1 + step),
        };
        let name = |value: &Expr| match (number(value).filter(|_| value.op.as_constant().is_none()), self.family) {
            (Some(number), Family::Gcn) => format!("operands[{number}]"),
            (Some(number), Family::Ptx) => format!("(match_dup {number})"),
            (None, Family::Gcn) => {
                format!("force_reg (V64SImode, gcn_vec_constant (V64SImode, {}))", value.evaluate(&[]) as i32)
            }
            (None, Family::Ptx) => self.leaf(value),
        };
        let steps = right.steps();
        let fresh = steps.iter().filter(|(step, _)| step.value != right.value).map(|(step, _)| {
            let (number, mode) = (number(&step.value).unwrap_or(0), self.mode(step.value.sort()));
            format!("    operands[{number}] = gen_reg_rtx ({mode}mode);\n")
        });
        let fresh: String = fresh.collect();
        let mut lines = steps.iter().map(|(step, entry)| {
            let (result, operands) =
                (name(&step.value), step.operands.iter().map(|each| name(&each.value)).collect_vec());
            match self.family {
                Family::Gcn => {
                    format!("    emit_insn ({});\n", entry.fill(GENERATOR, &operands).replace("?d", &result))
                }
                Family::Ptx => format!("(set {result} {})", entry.fill(0, &operands)),
            }
        });
        match self.family {
            Family::Gcn => format!("[(const_int 0)]\n  {{\n{fresh}{}    DONE;\n  }}", lines.join("")),
            Family::Ptx => format!("[{}]\n  {{\n{fresh}  }}", lines.join("\n   ")),
        }
    }
}

impl Backend for Gcc {
    fn express(&self, rule: &Combine) -> Result<Vec<String>, String> {
        rule.require_unconditional()?;
        rule.require_no_constants()?;
        let sides = [&rule.left, &rule.right];
        if sides.iter().any(|side| has_open_shift(side, &rule.variables)) {
            return Err("it shifts by a count that may be 32 or more, which RTL leaves open".to_owned());
        }
        let (spellings, right) =
            (self.trees.all(&rule.left, &rule.variables)?, self.instructions.right(&rule.right, &rule.variables)?);
        let operands = spellings[0].steps().into_iter().chain(right.steps()).flat_map(|(step, _)| &step.operands);
        if rule.right.args.is_empty() || operands.into_iter().any(|each| matches!(each.value.op, Operator::Bool(_))) {
            return Err("it is a simplification for simplify-rtx, not for a machine description".to_owned());
        }
        if rule.saving() == 0 || right.steps().len() >= spellings[0].steps().len() {
            return Err("it needs as many of GCC's instructions as it matches".to_owned());
        }
        let split = self.split(&right, rule.variables.len());
        // Combine puts the more complex operand of a commutative code first.
        let is_canonical = |left: &&Spelling| {
            left.steps().iter().all(|(step, entry)| {
                let commutes = step.value.op.commutes() && entry.meaning.variables.len() == 2;
                !(commutes && step.operands[0].entry.is_none() && step.operands[1].entry.is_some())
            })
        };
        let numbered = regex::Regex::new(r" \d+ \x22").expect("a valid pattern");
        let templates = spellings.iter().filter(is_canonical).map(|left| self.template(left, rule));
        let templates = templates.unique_by(|template| numbered.replace_all(template, "").into_owned());
        let pattern = |(index, template)| {
            let name = format!("*lanefold_{}_{index}", rule.id);
            format!(
                "(define_insn_and_split \"{name}\"\n  {template}\n  \"can_create_pseudo_p ()\"\n  \"#\"\n  \"&& 1\"\n  {split})\n"
            )
        };
        Ok(templates.enumerate().map(pattern).collect())
    }

    fn files(&self, rules: &[(&Combine, Vec<String>)]) -> Vec<File> {
        let patterns = rules.iter().map(|(rule, patterns)| rule.comment(";;") + &patterns.concat()).join("\n");
        vec![File::new("lanefold.md", format!("{HEADER}\n{patterns}"))]
    }
}
