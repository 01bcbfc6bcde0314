//! Writes a group of instructions as a function of its own.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::context::Context;
use super::cut::Group;
use super::{Region, Shape, names};
use crate::llvm::{Instruction, Operation, ValueId, type_name};
use crate::target::Type;

/// The most instructions that an assumption may take to state.
const MAX_ASSUMPTION: usize = 64;

struct Writer<'a> {
    context: &'a Context<'a>,
    names: FxHashMap<ValueId, String>,
    inputs: Vec<ValueId>,
    borrowed: Vec<ValueId>,
    lines: Vec<String>,
    declarations: BTreeSet<String>,
}

/// `None` if there is nothing to gain in the group, or a structure crosses its boundary.
pub fn region(context: &Context, group: &Group) -> Option<Region> {
    let code = &context.function.blocks[group.block].instructions;
    let members = group.members.iter().map(|&position| &code[position]).collect_vec();
    let inner_uses = members.iter().flat_map(|member| &member.uses).counts();
    let values = members.iter().filter_map(|member| member.result).collect_vec();
    let is_result = |value: &ValueId| context.uses[value.0] > inner_uses.get(value).copied().unwrap_or(0);
    let results = values.iter().copied().filter(is_result).collect_vec();
    if results.is_empty() || !is_promising(&members) {
        return None;
    }
    let (names, inputs, borrowed, lines, declarations) = Default::default();
    let mut writer = Writer { context, names, inputs, borrowed, lines, declarations };
    for member in &members {
        member.uses.iter().for_each(|&value| writer.bring_in(value));
        writer.copy(member);
    }
    context.assumptions_before(group.block, group.point()).for_each(|assumption| writer.assume(assumption));
    let text = writer.function(&results, group.block)?;
    let carries = |(input, result): &(usize, usize)| {
        let phi = context.definition(writer.inputs[*input]).filter(|each| each.operation == Operation::Phi);
        phi.is_some_and(|phi| phi.uses.contains(&results[*result]))
    };
    let pairs = (0..writer.inputs.len()).cartesian_product(0..results.len()).filter(carries);
    let carried = pairs.unique_by(|pair| pair.0).unique_by(|pair| pair.1).collect();
    Some(Region {
        shape: Shape { text, carried, size: members.len() },
        line: members[0].line,
        location: members.iter().find_map(|member| member.location.clone()),
        inputs: writer.inputs,
        results,
        members: values,
        borrowed: writer.borrowed,
        offset: code[group.point()].span.start,
    })
}

/// Compilers already do well on one narrow instruction, and on the arithmetic of addresses.
fn is_promising(members: &[&Instruction]) -> bool {
    let is_wide = |member: &&Instruction| member.operands.iter().any(|operand| operand.ty.bits() > 64);
    let is_arithmetic = |member: &&Instruction| {
        matches!(
            member.opcode.as_str(),
            "add" | "sub" | "mul" | "shl" | "zext" | "sext" | "trunc" | "bitcast" | "freeze"
        )
    };
    members.iter().any(is_wide) || members.len() > 1 && !members.iter().all(is_arithmetic)
}

impl Writer<'_> {
    /// Gives a name to a value from outside. An extension is copied, as it tells the bits above.
    fn bring_in(&mut self, value: ValueId) {
        match self.context.extension_of_input(value) {
            _ if self.names.contains_key(&value) => {}
            Some(extension) => {
                extension.uses.iter().for_each(|&narrow| self.take(narrow));
                self.borrowed.push(value);
                self.copy(extension);
            }
            None => self.take(value),
        }
    }

    fn take(&mut self, value: ValueId) {
        let original = self.context.original(value);
        let name = self.names.entry(original).or_insert_with(|| {
            self.inputs.push(original);
            format!("%a{}", self.inputs.len() - 1)
        });
        let name = name.clone();
        self.borrowed.extend((original != value).then_some(value));
        self.names.insert(value, name);
    }

    fn copy(&mut self, instruction: &Instruction) {
        let values = &self.context.function.values;
        let text = names::rename(&names::detached(self.context.text(instruction)), |name| {
            let value =
                instruction.uses.iter().find(|value| names::plain(&values[value.0].name) == names::plain(name))?;
            self.names.get(value).cloned()
        });
        let ty = instruction.result.and_then(|result| values[result.0].ty.as_ref()).unwrap_or(&Type::Void);
        if let Some(callee) = &instruction.callee {
            let parameters = instruction.operands.iter().map(|operand| type_name(&operand.ty)).join(", ");
            self.declarations.insert(format!("declare {} @{callee}({parameters})\n", type_name(ty)));
        }
        let name = format!("%v{}", self.lines.len());
        self.lines.push(if *ty == Type::Void { text } else { format!("{name} = {text}") });
        self.names.extend(instruction.result.map(|result| (result, name)));
    }

    /// Copies an assumption, if it is about nothing but values that have names.
    fn assume(&mut self, assumption: &Instruction) {
        let (mut pending, mut seen) = (vec![(assumption, false)], FxHashSet::default());
        let mut needed = Vec::new();
        while let Some((instruction, has_operands)) = pending.pop() {
            if has_operands {
                needed.push(instruction);
            } else if seen.insert(instruction.span.start) {
                pending.push((instruction, true));
                for &value in instruction.uses.iter().filter(|value| !self.names.contains_key(value)) {
                    // A copy of a wave operation or of a `freeze` need not give what the original did.
                    let can_copy = |each: &&Instruction| {
                        self.context.is_pure(each) && !each.is_wave_operation() && each.operation != Operation::Freeze
                    };
                    match self.context.definition(value).filter(can_copy) {
                        Some(definition) if seen.len() < MAX_ASSUMPTION => pending.push((definition, false)),
                        _ => return,
                    }
                }
            }
        }
        needed.into_iter().for_each(|instruction| self.copy(instruction));
    }

    fn function(&self, results: &[ValueId], block: usize) -> Option<String> {
        let Context { function, .. } = self.context;
        let ty = |value: &ValueId| {
            function.values[value.0].ty.as_ref().filter(|ty| !matches!(ty, Type::Struct { .. })).map(type_name)
        };
        let parameter = |(index, &input): (usize, &ValueId)| {
            let ty = ty(&input)?;
            let uniform = if self.context.is_uniform(input, block) { " inreg" } else { "" };
            let range = self.context.limit(input).map(|limit| format!(" range({ty} 0, {limit})")).unwrap_or_default();
            Some(format!("{ty}{uniform}{range} %a{index}"))
        };
        let parameters: Vec<String> = self.inputs.iter().enumerate().map(parameter).collect::<Option<_>>()?;
        let results: Vec<(String, String)> =
            results.iter().map(|result| Some((ty(result)?, self.names[result].clone()))).collect::<Option<_>>()?;
        let attributes = function.float_attributes();
        let head = format!("({}){attributes}", parameters.join(", "));
        Some(function_text(&head, &self.lines, &results) + &self.declarations.iter().join(""))
    }
}

/// `@region`, given what follows its name, and the type and name of each result.
pub fn function_text(head: &str, lines: &[String], results: &[(String, String)]) -> String {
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
