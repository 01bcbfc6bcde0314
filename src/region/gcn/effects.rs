//! What each statement of an AMD function reads and writes. Of an instruction that is not modelled,
//! only its name and the registers in its text are known.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::region::flow::{Effect, Role, Slot};
use crate::target::gcn::{Action, Exit, File, Function, Instruction, Register, Span, Statement};

const FILES: [File; 6] = [File::Vector, File::Scalar, File::Vcc, File::Exec, File::M0, File::Scc];

/// The registers that may carry arguments and results.
const ARGUMENTS: [Span; 2] = [Span::new(File::Vector, 0, 32), Span::new(File::Scalar, 0, 30)];

/// Parts of an instruction's text that show that it may keep some of its destination.
const KEEPS_DESTINATION: [&str; 10] = ["16", "mac", "dot", "dpp", "sdwa", "op_sel", "lane", "swap", "interp", "_fp8"];

/// Parts of the names of instructions that reach registers that they do not name, or change a mode.
const FAR_REACHING: [&str; 8] = ["exec", "cmpx", "pc_", "call", "movrel", "gpr_idx", "setreg", "_mode"];

fn slots(spans: impl IntoIterator<Item = Span>) -> Vec<Slot> {
    let slot = |register: Register| 1 + usize::from(register.index) * FILES.len() + register.file as usize;
    spans.into_iter().flat_map(Span::registers).map(slot).collect()
}

pub fn register(slot: Slot) -> Register {
    let number = slot.saturating_sub(1);
    Register { file: FILES[number % FILES.len()], index: (number / FILES.len()) as u16 }
}

/// One effect for each statement, and one for the function's end.
pub fn of(function: &Function) -> Vec<Effect> {
    let labels = function.statements.iter().zip(0..).filter(|(statement, _)| matches!(statement.action, Action::Label));
    let labels = labels.map(|(label, index)| (label.text.trim_end_matches(':'), index)).into_group_map();
    let effect = |statement: &Statement| {
        let text = statement.text.to_ascii_lowercase();
        let jump = |targets, falls_through| Role::Jump { targets, falls_through };
        match &statement.action {
            Action::Label => Effect { role: Role::Label, ..Effect::default() },
            Action::Execute(instructions) => modelled(instructions, &text),
            Action::Leave(Exit::EndsProgram) => Effect { role: jump(Vec::new(), false), ..Effect::default() },
            Action::Leave(_) => {
                let reads = slots(statement.named_registers());
                Effect { reads, writes: Vec::new(), role: jump(vec![function.statements.len()], false) }
            }
            Action::Blocked(_) if text.starts_with("s_branch") || text.starts_with("s_cbranch") => {
                let named = statement.text.split(' ').next_back().and_then(|name| labels.get(name)).cloned();
                let targets = named.unwrap_or_else(|| labels.values().flatten().copied().collect());
                let flags = [("_vcc", function.gcn.vcc()), ("_scc", Span::SCC)];
                let reads = slots(flags.into_iter().filter(|(name, _)| text.contains(name)).map(|(_, span)| span));
                Effect { reads, writes: Vec::new(), role: jump(targets, text.starts_with("s_cbranch")) }
            }
            Action::Blocked(_) => unmodelled(function, statement, &text),
        }
    };
    let mut effects = function.statements.iter().map(effect).collect_vec();
    effects.push(Effect { reads: results(function, &effects), writes: Vec::new(), role: Role::Label });
    effects
}

fn modelled(instructions: &[Instruction], text: &str) -> Effect {
    let written = || instructions.iter().flat_map(Instruction::writes);
    let name = instructions[0].name();
    let keeps = name.contains("16") || ["sdwa", "sel"].iter().any(|part| text.contains(part));
    let kept = written().filter(|span| keeps && span.file() == File::Vector);
    let role = match () {
        () if written().any(|span| span.file() == File::Exec) => Role::Barrier,
        () if instructions[0].cost_class() == "wait" || name.contains("lane") || name.contains("mbcnt") => Role::Fixed,
        () => Role::Member,
    };
    Effect {
        reads: slots(instructions.iter().flat_map(Instruction::reads).chain(kept)),
        writes: slots(written()),
        role,
    }
}

fn unmodelled(function: &Function, statement: &Statement, text: &str) -> Effect {
    let (name, mut reads) = (text.split(' ').next().unwrap_or_default(), statement.named_registers());
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if has(&FAR_REACHING) || name.starts_with('.') || reads.first().is_some_and(|span| span.file() == File::Exec) {
        let unnamed = has(&["pc_", "call"]).then_some(ARGUMENTS).into_iter().flatten();
        return Effect { reads: slots(reads.into_iter().chain(unnamed)), writes: Vec::new(), role: Role::Barrier };
    }
    let (is_load, is_vector) = (has(&["_load", "ds_read"]) && !text.contains("lds"), name.starts_with("v_"));
    let mut writes = match () {
        () if has(&["_store", "ds_write"]) || name == "exp" => Vec::new(),
        () if is_load || is_vector && !has(&["_co_", "div_scale", "swap", "v_dual"]) => {
            Vec::from_iter(reads.first().copied())
        }
        () => reads.clone(),
    };
    if (is_load || is_vector) && writes.len() == 1 && !KEEPS_DESTINATION.iter().any(|part| text.contains(part)) {
        reads.remove(0);
    }
    let flag = match () {
        () if has(&["div_fmas", "v_dual_cndmask"]) || text.contains(":: v_dual_cndmask") => Some(function.gcn.vcc()),
        () => (name.starts_with("s_") && !is_load && !reads.is_empty()).then_some(Span::SCC),
    };
    reads.extend(flag);
    writes.extend(flag);
    Effect { reads: slots(reads), writes: slots(writes), role: Role::Fixed }
}

/// Assembly does not say where a function's results are. Compilers leave no dead code, so they are
/// taken to be the registers that nothing reads after their last write, and the VGPRs below those.
fn results(function: &Function, effects: &[Effect]) -> Vec<Slot> {
    let mut unread = BTreeSet::new();
    for effect in effects {
        effect.reads.iter().for_each(|&slot| _ = unread.remove(&register(slot)));
        unread.extend(effect.writes.iter().map(|&slot| register(slot)));
    }
    let returns = matches!(function.exit(), Exit::Returns(_));
    unread.retain(|&register| match register.file {
        File::Vector => !returns || ARGUMENTS[0].overlaps(register.into()),
        file => file == File::Scalar && !returns,
    });
    let highest = unread.iter().filter(|register| register.file == File::Vector).map(|register| register.index).max();
    let lowest = Span::new(File::Vector, 0, highest.unwrap_or(0) + 1);
    slots(unread.into_iter().map(Span::from).chain(function.name.as_ref().map(|_| lowest)))
}
