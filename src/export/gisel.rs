//! `gisel`: a `GICombineRule` for each spelling of each left side.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::algebra::{has_open_shift, is_constant};
use super::cost::CostModel;
use super::dialect::{Dialect, Entry, Spelling};
use super::text::fill;
use super::{Backend, Combine, File, widen};
use crate::rule::{Expr, Operator, Sort};
use crate::target::Target;

pub struct Gisel<'a> {
    target: Target,
    model: &'a CostModel,
    opcodes: Dialect,
}

/// One spelling of a rule's left side, with names for its values.
struct Match<'a> {
    rule: &'a Combine,
    left: &'a Spelling<'a>,
    /// The variables, in the order that the pattern meets them.
    order: Vec<usize>,
}

impl<'a> Gisel<'a> {
    pub fn new(target: Target, model: &'a CostModel) -> Self {
        let opcodes = Dialect::new("generic opcode", include_str!("dialects/gisel.txt"));
        Gisel { target, model, opcodes }
    }

    /// C++ for a value that the matched constants decide.
    fn compute(&self, found: &Match, expr: &Expr) -> Result<String, String> {
        Ok(Dialect::arithmetic().computation(expr, &found.rule.variables)?.text(&|leaf| match leaf.op.as_constant() {
            Some(value) => format!("{value:#x}u"),
            None => format!("lanefold::valueOf(MRI, ${{{}}})", found.name(leaf).unwrap_or_default()),
        }))
    }

    fn checks(&self, found: &Match, widths: &[u32]) -> Result<Vec<String>, String> {
        let rule = found.rule;
        let list = |values: &mut dyn Iterator<Item = &Expr>| {
            values.filter_map(|value| found.name(value)).map(|name| format!("&${{{name}}}")).join(", ")
        };
        let of_sort = |sort| list(&mut found.values().filter(|value| value.sort() == sort));
        let (words, booleans, widths) = (of_sort(Sort::Word), of_sort(Sort::Bool), widths.iter().join(", "));
        let mut checks = vec![format!("lanefold::fits(MRI, ${{d}}, {{{words}}}, {{{booleans}}}, {{{widths}}})")];
        checks.extend(found.pattern().1);
        let constants = list(&mut found.values().filter(|value| is_constant(value, &rule.variables)));
        checks.extend((!constants.is_empty()).then(|| format!("lanefold::areConstant(MRI, {{{constants}}})")));
        for condition in &rule.conditions {
            checks.push(self.compute(found, condition)?);
        }
        // Replacing the root by more than one instruction pays only if what it read dies with it.
        let mut present: FxHashSet<Expr> = rule.left.parts().skip(1).cloned().collect();
        let kept = |value: &Expr| rule.right.parts().contains(value) || *value == rule.left;
        let dying = list(&mut found.values().filter(|value| !value.args.is_empty() && !kept(value)));
        if self.model.instructions(&rule.right, &rule.variables, &mut present) > 1 && !dying.is_empty() {
            checks.push(format!("lanefold::areUsedOnce(MRI, {{{dying}}})"));
        }
        Ok(checks)
    }

    /// C++ for the register of `part`, after the statements that it adds to `lines`.
    fn build(
        &self,
        found: &Match,
        part: &Spelling,
        frozen: &[usize],
        lines: &mut Vec<String>,
    ) -> Result<String, String> {
        let ty = if part.value.sort() == Sort::Word { "Word" } else { "Flag" };
        let is_frozen = frozen.iter().any(|index| part.value.variables() >> index & 1 == 1);
        let value = match (found.name(&part.value), part.entry, part.value.op.as_constant()) {
            (Some(name), None, _) if is_frozen => format!("B.buildFreeze({ty}, ${{{name}}}).getReg(0)"),
            (Some(name), ..) if !is_frozen => return Ok(format!("${{{name}}}.getReg()")),
            (.., Some(bit)) if ty == "Flag" => format!("B.buildConstant(Flag, {}).getReg(0)", -(bit as i32)),
            (.., Some(word)) => format!("B.buildConstant(Word, {}).getReg(0)", word as i32),
            (_, None, _) => {
                let sign = if ty == "Flag" { "-" } else { "" };
                format!("B.buildConstant({ty}, {sign}int32_t({})).getReg(0)", self.compute(found, &part.value)?)
            }
            (_, Some(entry), _) => {
                let operands: Vec<String> =
                    part.operands.iter().map(|operand| self.build(found, operand, frozen, lines)).try_collect()?;
                instruction(entry, ty, &operands)
            }
        };
        let tail = format!(" = {value};");
        let index = lines.iter().position(|line| line.ends_with(&tail)).unwrap_or_else(|| {
            lines.push(format!("Register R{}{tail}", lines.len()));
            lines.len() - 1
        });
        Ok(format!("R{index}"))
    }
}

/// The builder call for an entry, which names its result `?d`, and one that nobody reads `?u`.
fn instruction(entry: &Entry, ty: &str, operands: &[String]) -> String {
    let text = entry.fill(0, operands);
    let (opcode, rest) = text.split_once(' ').unwrap_or_default();
    let (results, inputs): (Vec<&str>, Vec<&str>) = rest.split(", ").partition(|operand| operand.starts_with('?'));
    let input =
        |text: &&str| text.parse::<i32>().map_or(text.to_string(), |bits| format!("B.buildConstant({ty}, {bits})"));
    let inputs = inputs.iter().map(input).join(", ");
    let types = if results.contains(&"?u") { "Word, Flag" } else { ty };
    match entry.columns.get(1) {
        Some(test) => format!("B.buildICmp(CmpInst::ICMP_{test}, Flag, {inputs}).getReg(0)"),
        None => format!(
            "B.buildInstr(TargetOpcode::{opcode}, {{{types}}}, {{{inputs}}}).getReg({})",
            u8::from(results[0] != "?d")
        ),
    }
}

impl<'a> Match<'a> {
    fn new(rule: &'a Combine, left: &'a Spelling<'a>) -> Self {
        let operands = left.steps().into_iter().flat_map(|(step, _)| &step.operands);
        Match { rule, left, order: operands.filter_map(|operand| operand.value.as_variable()).unique().collect() }
    }

    /// The variables and the results of the matched instructions.
    fn values(&self) -> impl Iterator<Item = &Expr> {
        let operands = self.left.steps().into_iter().flat_map(|(step, _)| &step.operands).map(|operand| &operand.value);
        operands.chain([&self.left.value]).filter(|value| value.op.as_constant().is_none()).unique()
    }

    fn name(&self, value: &Expr) -> Option<String> {
        match value.as_variable() {
            Some(index) => Some(format!("x{}", self.order.iter().position(|&other| other == index)?)),
            None if *value == self.left.value => Some("d".to_owned()),
            None => Some(format!("t{}", self.left.position(value)?)),
        }
    }

    /// The instructions, and the tests that go with them. Each further read of a value gets a name of
    /// its own: TableGen follows a result to its instruction only once, and in LLVM 22 it hoists the
    /// test of a repeated name above the instructions that hold it, which crashes llc.
    fn pattern(&self) -> (String, Vec<String>) {
        let (mut read, mut tests) = (FxHashSet::default(), Vec::new());
        let operand = |value: &Expr| match value.op {
            Operator::Word(word) => (word as i32).to_string(),
            Operator::Bool(bit) => (-i32::from(bit)).to_string(),
            _ => format!("${}", self.name(value).unwrap_or_default()),
        };
        let line = |(index, (step, entry)): (usize, (&Spelling, &Entry))| {
            tests.extend(
                entry.columns.get(1).map(|test| format!("${{p{index}}}.getPredicate() == CmpInst::ICMP_{test}")),
            );
            let input = |each: &Spelling| {
                let name = operand(&each.value);
                if each.value.op.as_constant().is_some() || read.insert(name.clone()) {
                    return name;
                }
                let again = format!("again{}", tests.len());
                tests.push(format!("${{{again}}}.getReg() == ${{{}}}.getReg()", &name[1..]));
                format!("${again}")
            };
            let text = entry.fill(0, &step.operands.iter().map(input).collect_vec());
            let text = text.replace("?d", &operand(&step.value)).replace("?u", &format!("$u{index}"));
            format!("({})", text.replace("?t", &format!("$p{index}")))
        };
        let lines = self.left.steps().into_iter().enumerate().map(line).join(",\n         ");
        (lines, tests)
    }
}

impl Backend for Gisel<'_> {
    fn express(&self, rule: &Combine) -> Result<Vec<String>, String> {
        if !rule.conditions.iter().all(|condition| is_constant(condition, &rule.variables)) {
            return Err("its condition is about values that are not constants".to_owned());
        }
        if has_open_shift(&rule.right, &rule.variables) {
            return Err("it shifts by a count that may be 32 or more, which is poison".to_owned());
        }
        let (spellings, right) =
            (self.opcodes.all(&rule.left, &rule.variables)?, self.opcodes.right(&rule.right, &rule.variables)?);
        let (widths, frozen) = (widen::widths(rule), widen::to_freeze(rule));
        let mut records = Vec::new();
        let matches = spellings.iter().map(|left| Match::new(rule, left));
        let marks = |found: &Match| found.order.iter().map(|&index| rule.variables[index].constant).collect_vec();
        for found in matches.unique_by(|found| (found.pattern(), marks(found))) {
            let sample = found.values().find(|value| value.sort() == Sort::Word).and_then(|value| found.name(value));
            let word = sample.map_or("LLT::scalar(32)".to_owned(), |name| format!("MRI.getType(${{{name}}}.getReg())"));
            let mut lines = vec![format!("[[maybe_unused]] LLT Word = {word}, Flag = LLT::scalar(1);")];
            let result = self.build(&found, &right, &frozen, &mut lines)?;
            records.push(format!(
                "def lanefold_{}_form{} : GICombineRule<(defs root:$d),\n  (match {},\n         [{{ return {}; }}]),\n  \
                 (apply [{{ {}\n            lanefold::replaceUses(MRI, Observer, ${{d}}.getReg(), {result}); }}])>;\n",
                rule.id,
                records.len(),
                found.pattern().0,
                self.checks(&found, &widths)?.join(" &&\n                   "),
                lines.join("\n            "),
            ));
        }
        Ok(records)
    }

    fn files(&self, rules: &[(&Combine, Vec<String>)]) -> Vec<File> {
        let rules = rules.iter().sorted_by_key(|(rule, _)| std::cmp::Reverse(rule.saving())).collect_vec();
        let group = |(rule, records): &&(&Combine, Vec<String>)| {
            let (id, comment) = (&rule.id, rule.comment("//"));
            let members = (0..records.len()).map(|index| format!("lanefold_{id}_form{index}")).join(", ");
            format!("{comment}{}def lanefold_{id}_forms : GICombineGroup<[{members}]>;\n", records.concat())
        };
        let names = rules.iter().map(|(rule, _)| format!("  lanefold_{}_forms,\n", rule.id)).join("");
        let values =
            [("TARGET", self.target.name()), ("RULES", &rules.iter().map(group).join("\n")), ("NAMES", &names)];
        vec![
            File::new("LanefoldCombines.td", fill(include_str!("templates/combines.td"), &values)),
            File::new("LanefoldCombines.h", include_str!("templates/combines.h")),
            File::new("LanefoldCombiner.td", include_str!("templates/combiner.td")),
            File::new("LanefoldCombiner.cpp", include_str!("templates/combiner.cpp")),
        ]
    }
}
