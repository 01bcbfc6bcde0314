//! `lit`: for each case, the missed optimization as IR, and the wanted code as MIR.

use itertools::Itertools;

use super::records::{Code, MNEMONIC, RECORD, writes_carry};
use super::{Case, Selection};
use crate::export::File;
use crate::export::algebra::twin;
use crate::export::dialect::Spelling;
use crate::export::text::fill;
use crate::rule::{Expr, Family, Sort};
use crate::target::gcn::is_inline_constant;
use crate::target::{Machine, Target};

pub(super) fn test_name(case: &Case) -> String {
    format!("test_{}", case.id)
}

/// What llc is run with.
pub fn flags(target: Target) -> String {
    match target.0 {
        Machine::Gcn(chip) => {
            format!("-mtriple=amdgcn -mcpu={} -mattr=+wavefrontsize{} -amdgpu-enable-vopd=0", target.name(), chip.lanes)
        }
        Machine::Ptx(_) => format!("-mtriple=nvptx64 -mcpu={} -mattr=+ptx90", target.name()),
    }
}

/// How the mnemonics that a test counts start. Moves depend on the allocation of registers, and are not among them.
pub fn counted(target: Target) -> &'static str {
    match Family::of(target) {
        Family::Gcn => "(v_([^m]|m[^o])|s_(and|or|xor|not|nand|nor|xnor)[_n])",
        Family::Ptx => "(abs|add|and|bfe|max|min|mad|mul|neg|not|or|popc|sad|selp|setp|shf|shl|shr|sub|xor)\\.",
    }
}

pub(super) fn files(selection: &Selection, cases: &[&Case]) -> Result<Vec<File>, String> {
    let mut files = Vec::new();
    for case in cases {
        let (code, name, target) = (selection.wanted(case)?, test_name(case), selection.target);
        let function = case.sample.function(&name);
        let test = |template: &str, marker: &str| {
            let mnemonics = code.instructions().into_iter().map(|(_, entry)| entry.columns[MNEMONIC]);
            let (most, counted) = (code.length(), counted(target));
            let values: [(&str, &str); 8] = [
                ("COMMENT", &case.comment(marker)),
                ("FLAGS", &flags(target)),
                ("NAME", &name),
                ("CHECKS", &mnemonics.unique().map(|mnemonic| format!("{marker} CHECK-DAG: {mnemonic}\n")).join("")),
                ("LONGER", &format!("LONGER-COUNT-{}: {{{{^[[:blank:]]+{counted}}}}}", most + 1)),
                ("FUNCTION", &function),
                ("INDENTED", &function.lines().map(|line| format!("  {line}")).join("\n")),
                ("BODY", &Body::lines(&code, &name, case.sample.words.len()).join("\n    ")),
            ];
            fill(template, &values)
        };
        files.push(File::new(format!("{}.ll", case.id), test(include_str!("../templates/test.ll"), ";")));
        // The loads and stores of arguments are written as LLVM 22 has them.
        if !selection.records[0].has_old_names {
            files.push(File::new(format!("{}.mir", case.id), test(include_str!("../templates/test.mir"), "#")));
        }
    }
    files.push(File::new("lit.cfg", include_str!("../templates/lit.cfg")));
    Ok(files)
}

/// MIR over numbered virtual registers, of which the first are the arguments.
struct Body {
    machine: Machine,
    lines: Vec<String>,
    /// What each register holds.
    values: Vec<Option<Expr>>,
}

impl Body {
    fn lines(code: &Code, function: &str, arguments: usize) -> Vec<String> {
        let machine = code.target.0;
        let load = |index| match machine {
            Machine::Gcn(_) => format!("%{index}:vgpr_32 = COPY $vgpr{index}"),
            Machine::Ptx(_) => format!("%{index}:b32 = LD_i32 0, 0, 101, 3, 32, -1, &{function}_param_{index}, 0"),
        };
        let values = (0..arguments).map(|index| Some(Expr::variable(index, Sort::Word))).collect();
        let mut body = Body { machine, lines: (0..arguments).map(load).collect(), values };
        let results = code.results.iter().map(|result| body.operand(result, None)).collect_vec();
        let vgprs = |prefix: &str, count| (0..count).map(|index| format!("{prefix}$vgpr{index}")).join(", ");
        match machine {
            Machine::Gcn(_) => {
                body.lines.insert(0, format!("liveins: {}", vgprs("", arguments)));
                body.lines
                    .extend(results.iter().enumerate().map(|(index, word)| format!("$vgpr{index} = COPY {word}")));
                body.lines.push(format!("SI_RETURN {}", vgprs("implicit ", results.len())));
            }
            Machine::Ptx(_) => {
                body.lines.extend([format!("ST_i32 {}, 0, 0, 101, 32, &func_retval0, 0", results[0]), "Return".into()]);
            }
        }
        body.lines
    }

    /// The register or immediate with the value of `part`.
    fn operand(&mut self, part: &Spelling, wants_immediate: Option<bool>) -> String {
        let place = |body: &Body| body.values.iter().position(|value| value.as_ref() == Some(&part.value));
        let text = match (part.entry, part.value.op.as_constant(), self.machine, place(self)) {
            (_, Some(value), ..) if wants_immediate == Some(true) => return (value as i32).to_string(),
            (_, Some(value), Machine::Gcn(chip), _) if wants_immediate.is_some() && is_inline_constant(value, chip) => {
                return (value as i32).to_string();
            }
            (.., Some(register)) => return format!("%{register}"),
            (Some(entry), ..) => {
                let slots = part.operands.iter().zip(&entry.meaning.variables);
                let operands = slots.map(|(operand, slot)| self.operand(operand, Some(slot.constant))).collect_vec();
                entry.fill(RECORD, &operands).replace("(i32 ", "").replace("(i1 ", "").replace(')', "")
            }
            (None, value, Machine::Gcn(_), _) => format!("V_MOV_B32_e32 {}", value.unwrap_or(0) as i32),
            (None, value, Machine::Ptx(_), _) => format!("MOV_B32_i {}", value.unwrap_or(0) as i32),
        };
        let own = Some(part.value.clone());
        let results = match part.value.sort() {
            sort if !part.entry.is_some_and(writes_carry) => vec![(sort, own)],
            Sort::Word => vec![(Sort::Word, own), (Sort::Bool, twin(&part.value))],
            Sort::Bool => vec![(Sort::Word, twin(&part.value)), (Sort::Bool, own)],
        };
        let results = results.into_iter().map(|(sort, value)| self.define(sort, value)).join(", ");
        self.lines.push(match self.machine {
            Machine::Gcn(_) if text.starts_with("S_") => format!("{results} = {text}, implicit-def dead $scc"),
            Machine::Gcn(_) => format!("{results} = {text}, implicit $exec"),
            Machine::Ptx(_) => format!("{results} = {text}"),
        });
        format!("%{}", place(self).unwrap_or(0))
    }

    /// A new register with its class.
    fn define(&mut self, sort: Sort, value: Option<Expr>) -> String {
        let class = match (self.machine, sort) {
            (Machine::Gcn(_), Sort::Word) => "vgpr_32",
            (Machine::Gcn(chip), Sort::Bool) if chip.lanes == 32 => "sreg_32_xm0_xexec",
            (Machine::Gcn(_), Sort::Bool) => "sreg_64_xexec",
            (Machine::Ptx(_), Sort::Word) => "b32",
            (Machine::Ptx(_), Sort::Bool) => "b1",
        };
        self.values.push(value);
        format!("%{}:{class}", self.values.len() - 1)
    }
}
