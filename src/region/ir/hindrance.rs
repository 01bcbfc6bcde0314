//! What keeps a whole function from being edited.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::names;
use crate::llvm::{Function, Instruction, Module};

/// For each function, why it cannot be edited safely, if so.
pub fn hindrances(module: &Module) -> Vec<Option<&'static str>> {
    let definitions = module.text.lines().filter_map(|line| line.split_once(" = type "));
    let type_names: FxHashSet<String> = definitions.map(|(name, _)| names::plain(name.trim())).collect();
    let has_numbered_type = |function: &Function| {
        let mut found = false;
        names::rename(&module.text[function.span.clone()], |name| {
            found |= name[1..].parse::<u64>().is_ok() && type_names.contains(name);
            None
        });
        found
    };
    let near_carries = near_open_carries(module);
    let hindrance = |function: &Function| {
        if near_carries.contains(function.name.as_str()) {
            Some("inline assembly in or around it passes the carry flag from one statement to another")
        } else if function.values.iter().any(|value| type_names.contains(&names::plain(&value.name))) {
            Some("a value in it has the name of a type")
        } else if has_numbered_type(function) {
            Some("it has a numbered type; name the types")
        } else if function.instructions().any(|each| matches!(each.opcode.as_str(), "indirectbr" | "callbr")) {
            Some("the addresses of its blocks are taken")
        } else {
            None
        }
    };
    module.functions.iter().map(hindrance).collect()
}

/// The functions whose code, after inlining, could stand between a carry's writer and its reader:
/// those with such a reader, their callers, and all that those call.
fn near_open_carries(module: &Module) -> FxHashSet<&str> {
    let reads_carry_first = |call: &Instruction| {
        let text = &module.text[call.span.clone()];
        let reader = ["addc.", "subc.", "madc."].iter().filter_map(|reader| text.find(reader)).min();
        call.opcode == "call" && call.callee.is_none() && reader.is_some_and(|reader| !text[..reader].contains(".cc"))
    };
    let readers = module.functions.iter().filter(|function| function.instructions().any(reads_carry_first));
    let mut near: FxHashSet<&str> = readers.map(|function| function.name.as_str()).collect();
    let calls = module.functions.iter().flat_map(|function| {
        function.instructions().filter_map(|each| Some((function.name.as_str(), each.callee.as_deref()?)))
    });
    let calls = calls.collect_vec();
    let callers = calls.iter().map(|&(caller, callee)| (callee, caller)).into_group_map();
    for edges in [callers, calls.into_iter().into_group_map()] {
        let mut pending = near.iter().copied().collect_vec();
        while let Some(name) = pending.pop() {
            pending.extend(edges.get(name).into_iter().flatten().filter(|&&next| near.insert(next)));
        }
    }
    near
}
