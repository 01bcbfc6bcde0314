//! `lit`: for each rule, the missed optimization as IR, and the wanted code as MIR.

use itertools::Itertools;

use super::dialect::{Dialect, Spelling};
use super::instance::instance;
use super::records::{MNEMONIC, RECORD, records, require_encodable};
use super::text::fill;
use super::{Backend, Combine, File};
use crate::emit::function_from_expr;
use crate::rule::{Expr, Sort};
use crate::target::gcn::{Gcn, is_inline_constant};
use crate::target::{Machine, Target};

pub struct Lit {
    target: Target,
    records: Dialect,
}

/// MIR over numbered virtual registers, of which the first are the arguments.
struct Body {
    machine: Machine,
    lines: Vec<String>,
    /// What each register holds.
    values: Vec<Expr>,
}

impl Lit {
    pub fn new(target: Target) -> Self {
        Lit { target, records: records(target, false) }
    }
}

impl Body {
    fn new(machine: Machine, function: &str, arguments: usize) -> Body {
        let load = |index| match machine {
            Machine::Gcn(_) => format!("%{index}:vgpr_32 = COPY $vgpr{index}"),
            Machine::Ptx(_) => format!("%{index}:b32 = LD_i32 0, 0, 101, 3, 32, -1, &{function}_param_{index}, 0"),
        };
        let values = (0..arguments).map(|index| Expr::variable(index, Sort::Word)).collect();
        Body { machine, lines: (0..arguments).map(load).collect(), values }
    }

    /// The register or immediate with the value of `part`.
    fn operand(&mut self, part: &Spelling, wants_immediate: Option<bool>) -> String {
        let text = match (part.entry, part.value.op.as_constant(), self.machine) {
            (_, Some(value), _) if wants_immediate == Some(true) => return (value as i32).to_string(),
            (_, Some(value), Machine::Gcn(chip)) if wants_immediate.is_some() && is_inline_constant(value, chip) => {
                return (value as i32).to_string();
            }
            _ if self.values.contains(&part.value) => {
                return format!("%{}", self.values.iter().take_while(|&value| *value != part.value).count());
            }
            (Some(entry), ..) => {
                let slots = part.operands.iter().zip(&entry.meaning.variables);
                let operands = slots.map(|(operand, slot)| self.operand(operand, Some(slot.constant))).collect_vec();
                entry.fill(RECORD, &operands).replace("(i32 ", "").replace("(i1 ", "").replace(')', "")
            }
            (None, value, Machine::Gcn(_)) => format!("V_MOV_B32_e32 {}", value.unwrap_or(0) as i32),
            (None, value, Machine::Ptx(_)) => format!("MOV_B32_i {}", value.unwrap_or(0) as i32),
        };
        let register = format!("%{}", self.values.len());
        self.lines.push(match (self.machine, part.value.sort()) {
            (Machine::Gcn(chip), sort) => amd_line(chip, &register, sort, &text),
            (Machine::Ptx(_), sort) => format!("{register}:b{} = {text}", sort.width()),
        });
        self.values.push(part.value.clone());
        register
    }
}

fn amd_line(chip: Gcn, register: &str, sort: Sort, text: &str) -> String {
    let mask = if chip.lanes == 32 { "sreg_32_xm0_xexec" } else { "sreg_64_xexec" };
    let class = if sort == Sort::Bool { mask } else { "vgpr_32" };
    let carries = ["V_ADDC", "V_SUBB", "V_ADD_CO", "V_SUB_CO"].iter().any(|stem| text.starts_with(stem));
    let carry = if carries { format!(", dead %carry{}:{mask}", &register[1..]) } else { String::new() };
    let implicit = if text.starts_with("S_") { "implicit-def dead $scc" } else { "implicit $exec" };
    format!("{register}:{class}{carry} = {text}, {implicit}")
}

impl Backend for Lit {
    fn express(&self, rule: &Combine) -> Result<Vec<String>, String> {
        if rule.saving() == 0 {
            return Err("it saves nothing by itself, so a test could not show it".to_owned());
        }
        let (sample, Target(machine), name) = (instance(rule)?, self.target, format!("test_{}", rule.id));
        let right = self.records.right(&sample.right, &sample.variables)?;
        require_encodable(&right, &sample.variables)?;
        let (arguments, chip) = (sample.variables.len(), self.target.name());
        let mut body = Body::new(machine, &name, arguments);
        let result = body.operand(&right, None);
        let (flags, unit, live, ending) = match machine {
            Machine::Gcn(gcn) => (
                format!("-mtriple=amdgcn -mcpu={chip} -mattr=+wavefrontsize{} -amdgpu-enable-vopd=0", gcn.lanes),
                "v_",
                format!("liveins: {}", (0..arguments).map(|index| format!("$vgpr{index}")).join(", ")),
                format!("$vgpr0 = COPY {result}\n    SI_RETURN implicit $vgpr0"),
            ),
            Machine::Ptx(_) => (
                format!("-mtriple=nvptx64 -mcpu={chip} -mattr=+ptx90"),
                "(abs|add|and|max|min|mul|neg|not|or|selp|setp|shl|shr|sub|xor)\\.",
                String::new(),
                format!("ST_i32 {result}, 0, 0, 101, 32, &func_retval0, 0\n    Return"),
            ),
        };
        // A result that is an argument or a constant may take a move.
        let most = (body.lines.len() - arguments).max(1);
        let function = function_from_expr(&name, &sample.left, &sample.variables, self.target.lanes());
        let test = |template: &str, marker: &str| {
            let checks = right
                .steps()
                .into_iter()
                .map(|(_, entry)| format!("{marker} CHECK-DAG: {}\n", entry.columns[MNEMONIC]));
            let values: [(&str, &str); 9] = [
                ("COMMENT", &rule.comment(marker)),
                ("FLAGS", &flags),
                ("NAME", &name),
                ("CHECKS", &checks.collect::<String>()),
                ("LONGER", &format!("LONGER-COUNT-{}: {{{{^[[:blank:]]+{unit}}}}}", most + 1)),
                ("FUNCTION", &function),
                ("INDENTED", &function.lines().map(|line| format!("  {line}")).join("\n")),
                ("BODY", &std::iter::once(&live).chain(&body.lines).filter(|line| !line.is_empty()).join("\n    ")),
                ("ENDING", &ending),
            ];
            fill(template, &values)
        };
        Ok(vec![test(include_str!("templates/test.ll"), ";"), test(include_str!("templates/test.mir"), "#")])
    }

    fn files(&self, rules: &[(&Combine, Vec<String>)]) -> Vec<File> {
        let tests = rules.iter().flat_map(|(rule, texts)| {
            ["ll", "mir"].iter().zip(texts).map(|(suffix, text)| File::new(format!("{}.{suffix}", rule.id), text))
        });
        tests.chain([File::new("lit.cfg", include_str!("templates/lit.cfg"))]).collect()
    }
}
