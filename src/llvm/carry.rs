//! Where new code could come between two statements of inline assembly that pass PTX's carry flag.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Function, Module};
use crate::kernel::{Action, Kernel, Step};

/// The functions whose code, after inlining, could stand between a carry's writer and its reader:
/// the callers of a function with such a reader, and all that those call. That function itself is
/// among them, unless its kernel shows each writer.
pub fn near_open_carries<'m>(module: &'m Module, kernels: &[Kernel]) -> FxHashSet<&'m str> {
    let calls = module.functions.iter().flat_map(|function| {
        function.instructions().filter_map(|each| Some((function.name.as_str(), each.callee.as_deref()?)))
    });
    let calls = calls.collect_vec();
    let callers = calls.iter().map(|&(caller, callee)| (callee, caller)).into_group_map();
    let callees = calls.into_iter().into_group_map();
    let mut near = FxHashSet::default();
    for (function, kernel) in module.functions.iter().zip(kernels).filter(|(_, kernel)| kernel.has_loose_carry) {
        let is_lost =
            kernel.steps.iter().any(|step| matches!(step.action, Action::Event(_)) && reads_carry_first(step));
        if !is_lost && !kernel.steps.iter().any(|step| kernel.passes_loose_carry(step)) {
            continue;
        }
        let Function { name, .. } = function;
        let mut reached = FxHashSet::from_iter([name.as_str()]);
        for edges in [&callers, &callees] {
            let mut pending = reached.iter().copied().collect_vec();
            while let Some(name) = pending.pop() {
                pending.extend(edges.get(name).into_iter().flatten().filter(|&&next| reached.insert(next)));
            }
        }
        near.extend(reached.into_iter().filter(|&other| is_lost || other != name));
    }
    near
}

/// For inline assembly that is not modelled, only its text can tell.
fn reads_carry_first(step: &Step) -> bool {
    let Some((_, text)) = step.text.split_once(" asm ") else { return false };
    let reader = ["addc.", "subc.", "madc."].iter().filter_map(|reader| text.find(reader)).min();
    reader.is_some_and(|reader| !text[..reader].contains(".cc") || text.contains('@'))
}
