//! The table's spellings, operand rules and sizes, against llvm-mc.

use fastrand::Rng;
use itertools::Itertools;

use super::gcn_tools::{assemble_each, assert_none, label, llvm_mc, scale};
use crate::target::gcn::samples::{self, Sampler};
use crate::target::gcn::{Action, Gcn, Instruction, Module, function_text, module_text};
use crate::target::{Obstacle, Signature};

pub fn signature(header: &str) -> Signature {
    let module = crate::llvm::Module::parse(&format!("define {header} {{\n unreachable\n}}")).unwrap();
    module.functions[0].signature().unwrap()
}

fn actions(gcn: Gcn, lines: &[String]) -> impl Iterator<Item = Action> {
    let function = Module::parse(&lines.join("\n"), gcn).unwrap().functions.remove(0);
    function.statements.into_iter().map(|statement| statement.action)
}

#[test]
fn llvm_mc_accepts_every_form_that_can_be_emitted() {
    let mut faults = Vec::new();
    for gcn in Gcn::distinct() {
        let mut sampler = Sampler { gcn, rng: Rng::with_seed(1), rarity: 6 };
        let names = samples::names(gcn).repeat(12 * scale());
        let forms = names.iter().map(|name| sampler.instruction(name).expect(name)).collect_vec();
        let lines = forms.iter().map(Instruction::to_string).collect_vec();
        for (form, size, again) in itertools::izip!(&forms, assemble_each(gcn, &lines), actions(gcn, &lines)) {
            if size != Ok(form.bytes()) {
                faults.push(format!("{}: `{form}` is {} bytes, but llvm-mc says {size:?}", label(gcn), form.bytes()));
            } else if !matches!(&again, Action::Execute(read) if read[0].to_string() == form.to_string()) {
                faults.push(format!("{}: `{form}` is read back as {again:?}", label(gcn)));
            }
        }
    }
    assert_none(&faults);
}

/// Forms that llvm-mc lets through, though the instruction has no use for what they ask.
fn is_meaningless(line: &str, cause: &str) -> bool {
    cause.ends_with("takes no `clamp`")
        || cause.ends_with("SCC cannot be named as a destination")
        || line == "s_nop -1"
        || line.contains("class_f16") && cause.ends_with("takes no `neg` or `abs`")
}

#[test]
fn llvm_mc_refuses_what_the_reader_calls_invalid() {
    let mut faults = Vec::new();
    for gcn in Gcn::distinct() {
        let mut sampler = Sampler { gcn, rng: Rng::with_seed(2), rarity: 12 };
        let lines = samples::mnemonics().repeat(4 * scale()).iter().map(|name| sampler.text(name)).collect_vec();
        for (line, theirs, ours) in itertools::izip!(&lines, assemble_each(gcn, &lines), actions(gcn, &lines)) {
            if let (Action::Blocked(Obstacle::Invalid(error)), Ok(_)) = (ours, theirs)
                && !is_meaningless(line, &error.cause)
            {
                faults.push(format!("{}: llvm-mc accepts {}", label(gcn), error.cause))
            }
        }
    }
    assert_none(&faults);
}

#[test]
fn llvm_mc_accepts_printed_modules_with_their_pairs() {
    let pairable = ["v_mov_b32", "v_cndmask_b32", "v_add_u32", "v_and_b32", "v_lshlrev_b32", "v_xor_b32"];
    let headers = ["void @plain()", r#"amdgpu_ps i32 @"odd; name:\22\5c\0aé"()"#, r#"amdgpu_ps void @"1"()"#];
    for gcn in Gcn::distinct() {
        let mut sampler = Sampler { gcn, rng: Rng::with_seed(3), rarity: 30 };
        let names = (0..600 * scale()).map(|_| pairable[sampler.rng.usize(..pairable.len())]).collect_vec();
        let body = names.iter().filter_map(|name| sampler.instruction(name)).collect_vec();
        let signatures = headers.map(signature);
        let text =
            module_text(gcn, &signatures.each_ref().map(|signature| function_text(gcn, signature, &body, [&[], &[]])));
        let listing = llvm_mc(gcn, "-show-encoding", &text);
        assert_eq!(listing.contains("v_dual_"), gcn.generation() >= 11 && gcn.lanes == 32, "{}", label(gcn));
        let read = Module::parse(&text, gcn).unwrap().functions;
        let names = read.iter().map(|function| function.name.clone().unwrap()).collect_vec();
        assert_eq!(names, signatures.map(|signature| signature.name));
        assert!(
            !read
                .iter()
                .flat_map(|function| &function.statements)
                .any(|statement| matches!(statement.action, Action::Blocked(_)))
        );
    }
}
