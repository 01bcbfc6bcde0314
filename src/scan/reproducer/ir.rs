//! A region as a module of LLVM IR.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::kernel::{Analysis, ValueId};
use crate::llvm::{Function, Module, names, type_name};
use crate::region::Region;
use crate::target::{Machine, Type};

/// A module whose one function, `@region`, takes the inputs and returns the results, several as a
/// structure. It states what the context shows of the inputs.
pub fn reproducer(module: &Module, function: &Function, analysis: &Analysis, region: &Region) -> String {
    let kernel = analysis.kernel;
    let ty = |value: ValueId| kernel.values[value.0].ty.as_ref().unwrap_or(&Type::Void);
    let mut names: FxHashMap<ValueId, String> = region.zeros.iter().map(|&zero| (zero, "0".to_owned())).collect();
    names.extend(region.inputs.iter().enumerate().map(|(index, &input)| (input, format!("%a{index}"))));
    let (mut lines, mut declarations) = (Vec::new(), BTreeSet::new());
    let steps = region.borrowed.iter().chain(&region.members).chain(&region.assumed).unique();
    for instruction in steps.filter_map(|&step| function.instruction(kernel.steps[step].origin?)) {
        let text = names::rename(&names::detached(&module.text[instruction.span.clone()]), |name| {
            let value = instruction
                .uses
                .iter()
                .find(|value| names::plain(&function.values[value.0].name) == names::plain(name))?;
            names.get(&analysis.originals[value.0]).cloned()
        });
        let result = instruction.result.map_or(&Type::Void, ty);
        if let Some(callee) = &instruction.callee {
            let parameters = instruction.operands.iter().map(|operand| type_name(&operand.ty)).join(", ");
            declarations.insert(format!("declare {} @{callee}({parameters})\n", type_name(result)));
        }
        let name = format!("%v{}", lines.len());
        lines.push(if *result == Type::Void { text } else { format!("{name} = {text}") });
        names.extend(instruction.result.map(|result| (result, name)));
    }
    let (block, is_amd) = (analysis.links.block_of[region.anchor], matches!(kernel.target.0, Machine::Gcn(_)));
    let parameter = |&input: &ValueId| {
        let (name, uniform) =
            (type_name(ty(input)), if is_amd && analysis.is_uniform(input, block) { " inreg" } else { "" });
        let limit =
            analysis.bound(input).map(|bound| &bound.max + 1u8).filter(|limit| limit.bits() <= ty(input).bits().into());
        let range = limit.map(|limit| format!(" range({name} 0, {limit})")).unwrap_or_default();
        format!("{name}{uniform}{range} {}", names[&input])
    };
    let head = format!("({}){}", region.inputs.iter().map(parameter).join(", "), function.float_attributes());
    let results = region.outputs.iter().map(|&output| (type_name(ty(output)), names[&output].clone())).collect_vec();
    function_text(&head, &lines, &results) + &declarations.iter().join("")
}

/// `@region`, given what follows its name, and the type and name of each result.
fn function_text(head: &str, lines: &[String], results: &[(String, String)]) -> String {
    let mut lines = lines.to_vec();
    let (ty, value) = match results {
        [only] => only.clone(),
        _ => {
            let (ty, mut whole) =
                (format!("{{ {} }}", results.iter().map(|(ty, _)| ty).join(", ")), "poison".to_owned());
            for (index, (field, value)) in results.iter().enumerate() {
                lines.push(format!("%r{index} = insertvalue {ty} {whole}, {field} {value}, {index}"));
                whole = format!("%r{index}");
            }
            (ty, whole)
        }
    };
    let body: String = lines.iter().flat_map(|line| ["  ", line, "\n"]).collect();
    format!("define {ty} @region{head} {{\n{body}  ret {ty} {value}\n}}\n")
}
