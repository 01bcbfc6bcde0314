//! `tablegen`: SelectionDAG patterns, to be included after the target's own description.

use itertools::Itertools;

use super::records::{Code, RECORD, Records, writes_carry};
use super::source::{BOOLEAN_SELECT, ir_type, is_extension};
use super::{Case, Selection, limb_scope};
use crate::export::File;
use crate::export::algebra::{is_constant, word};
use crate::export::dialect::{Dialect, Spelling};
use crate::export::text::fill;
use crate::rule::{Expr, Family, Operator, Sort, Variable};
use crate::target::Machine;
use crate::target::gcn::is_inline_constant;

/// Writes the right side of one case.
struct Writer<'a> {
    case: &'a Case<'a>,
    /// The variables of the limbs.
    scope: Vec<Variable>,
    /// The constants that are computed from a matched one, each by a transform of its own.
    computed: Vec<Expr>,
}

pub(super) fn files(selection: &Selection, cases: &[&Case]) -> Result<Vec<File>, String> {
    let template = match Family::of(selection.target) {
        Family::Gcn => include_str!("../templates/amdgpu.td"),
        Family::Ptx => include_str!("../templates/nvptx.td"),
    };
    let patterns: Vec<String> = cases.iter().map(|case| pattern(selection, case)).try_collect()?;
    let shared = include_str!("../templates/patterns.td").trim_end();
    let values = [("TARGET", selection.target.name()), ("SHARED", shared), ("RULES", &patterns.join("\n"))];
    Ok(vec![File::new("LanefoldPatterns.td", fill(template, &values))])
}

/// A fragment with the forms of the left side, and a pattern for each wave size that needs its own.
pub(super) fn pattern(selection: &Selection, case: &Case) -> Result<String, String> {
    let (name, family) = (format!("lanefold_rule_{}", case.id), Family::of(selection.target));
    let mut writer = Writer { case, scope: limb_scope(case.rule), computed: Vec::new() };
    let mut roots = vec![(name.clone(), case.source.forms.clone(), case.rule.left.sort(), case.limbs.clone())];
    if case.source.forms.iter().all(|form| form.starts_with(&format!("(i1 ({BOOLEAN_SELECT} "))) {
        // Where the result is extended, llc never narrows the widened select again.
        let widen = |form: &String| form.replacen(&format!("i1 ({BOOLEAN_SELECT}"), "i32 (lanefold_select_zext", 1);
        let extended = Expr::new(Operator::Select, [case.limbs[0].clone(), word(1), word(0)]);
        roots.push((format!("{name}_Zext"), case.source.forms.iter().map(widen).collect(), Sort::Word, vec![extended]));
    }
    let is_select = case.rule.left.op == Operator::Select && !is_extension(&case.rule.left) && family == Family::Gcn;
    let (class, mut text) = (if is_select { "LanefoldSelectPat" } else { "LanefoldPat" }, String::new());
    for (name, forms, sort, limbs) in roots {
        let inputs = (0..case.rule.variables.len()).map(|index| format!("node:$src{index}")).join(", ");
        let (forms, test) = (forms.join(",\n   "), writer.test(family)?);
        text += &format!("def {name} : LanefoldMatch<(ops {inputs}),\n  [{forms}],\n  [{{ {test} }}]>;\n");
        let (ty, mut patterns) = (ir_type(sort, 32 * limbs.len() as u32), Vec::new());
        for records in &selection.records {
            let code = records.code(&limbs, &writer.scope)?;
            let (result, predicates) = (writer.result(&code, records)?, code.predicates().join(", "));
            let more = if predicates.is_empty() { predicates } else { format!(",\n  [{predicates}]") };
            patterns.push(format!("def : {class}<({ty} ({name} {})),\n  {result}{more}>;\n", writer.operands()));
        }
        text.extend(patterns.into_iter().unique());
    }
    Ok(case.comment("//") + &writer.transforms()? + &text)
}

/// C++ for a value that the constants `K0` and up decide.
fn compute(expr: &Expr, scope: &[Variable]) -> Result<String, String> {
    Ok(Dialect::arithmetic().computation(expr, scope)?.text(&|leaf| match leaf.as_variable() {
        Some(index) => format!("K{index}"),
        None => format!("{:#x}u", leaf.op.as_constant().unwrap_or(0)),
    }))
}

impl Writer<'_> {
    /// What a match must meet. The records are vector ones, and a uniform input could cost a move.
    fn test(&self, family: Family) -> Result<String, String> {
        let rule = self.case.rule;
        let tested = rule.conditions.iter().fold(0, |set, condition| set | condition.variables());
        let constants = (0..rule.variables.len()).filter(|index| tested >> index & 1 == 1);
        let read =
            |index| format!("uint32_t K{index} = cast<ConstantSDNode>(Operands[{index}])->getZExtValue();\n     ");
        let per_lane = rule.variables.iter().positions(|variable| !variable.constant && family == Family::Gcn);
        let mut tests = per_lane.map(|index| format!("Operands[{index}]->isDivergent()")).collect_vec();
        for condition in &rule.conditions {
            tests.push(compute(condition, &rule.variables)?);
        }
        let tests = if tests.is_empty() { "true".to_owned() } else { tests.join(" && ") };
        Ok(format!("{}return {tests};", constants.map(read).join("")))
    }

    /// The fragment's operands. TableGen refuses a name that occurs only once in all.
    fn operands(&self) -> String {
        let (rule, source) = (self.case.rule, &self.case.source);
        let operand = |(index, variable): (usize, &Variable)| {
            let ty = ir_type(variable.sort, source.width);
            match (variable.constant, rule.right.variables() >> index & 1 == 0 && source.named_once.contains(&index)) {
                (true, true) => format!("({ty} imm)"),
                (true, false) => format!("({ty} imm:$src{index})"),
                (false, true) => format!("({ty} srcvalue)"),
                (false, false) => format!("{ty}:$src{index}"),
            }
        };
        rule.variables.iter().enumerate().map(operand).join(", ")
    }

    fn result(&mut self, code: &Code, records: &Records) -> Result<String, String> {
        let words: Vec<String> =
            code.results.iter().map(|part| self.value(part, code, records, false)).try_collect()?;
        Ok(match &words[..] {
            [low, high] => format!("(lanefold_pair\n    {low},\n    {high})"),
            _ => words.concat(),
        })
    }

    fn value(&mut self, part: &Spelling, code: &Code, records: &Records, is_immediate: bool) -> Result<String, String> {
        let Some(entry) = part.entry else {
            if !is_constant(&part.value, &self.scope) {
                return Ok(self.input(&part.value));
            }
            let text = self.constant(&part.value)?;
            return Ok(match (code.target.0, part.value.op.as_constant()) {
                _ if is_immediate => text,
                (Machine::Gcn(chip), Some(value)) if is_inline_constant(value, chip) => text,
                (Machine::Gcn(_), _) => format!("(S_MOV_B32 {text})"),
                (Machine::Ptx(_), _) => format!("({} {text})", records.constant_move()),
            });
        };
        let slots = part.operands.iter().zip(&entry.meaning.variables);
        let operands: Vec<String> =
            slots.map(|(each, slot)| self.value(each, code, records, slot.constant)).try_collect()?;
        let text = format!("({})", entry.fill(RECORD, &operands));
        let is_carry = writes_carry(entry) && part.value.sort() == Sort::Bool;
        Ok(if is_carry { format!("(lanefold_carry_out {text})") } else { text })
    }

    fn input(&self, limb: &Expr) -> String {
        let index = limb.as_variable().unwrap_or(0);
        if self.case.source.width == 64 && limb.sort() == Sort::Word {
            format!("(i32 (EXTRACT_SUBREG $src{}, sub{}))", index / 2, index % 2)
        } else {
            format!("$src{}", index / 2)
        }
    }

    fn constant(&mut self, value: &Expr) -> Result<String, String> {
        let variables = value.variables();
        if variables.count_ones() > 1 {
            return Err("it computes one constant from two, which a pattern cannot".to_owned());
        }
        if variables == 0 || value.as_variable().is_some() {
            return Ok(if variables == 0 {
                format!("(i32 {})", value.evaluate(&[]) as i32)
            } else {
                self.input(value)
            });
        }
        if !self.computed.contains(value) {
            self.computed.push(value.clone());
        }
        let number = self.computed.iter().take_while(|&other| other != value).count();
        Ok(format!("(i32 (lanefold_rule_{}_Constant{number} $src{}))", self.case.id, variables.trailing_zeros() / 2))
    }

    fn transforms(&self) -> Result<String, String> {
        let transform = |(number, value): (usize, &Expr)| {
            Ok(format!(
                "def lanefold_rule_{}_Constant{number} : SDNodeXForm<imm, [{{\n  uint32_t K{} = N->getZExtValue();\n  \
                 return CurDAG->getTargetConstant({}, SDLoc(N), MVT::i32);\n}}]>;\n",
                self.case.id,
                value.variables().trailing_zeros(),
                compute(value, &self.scope)?
            ))
        };
        self.computed.iter().enumerate().map(transform).collect()
    }
}
