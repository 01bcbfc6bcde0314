//! Works out which hazardous kinds of code can end up beside each function's own. Whatever is not
//! known to be harmless counts as every kind.

use itertools::Itertools;
use logos::Logos;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lexer::{Kind, Token};
use crate::llvm::instruction::{Content, Instruction, Operation};
use crate::llvm::module::Function;
use crate::target::Surroundings;

/// The conventions of functions that nothing can call.
const ENTRIES: &str = "amdgpu_kernel spir_kernel amdgpu_cs amdgpu_es amdgpu_gs amdgpu_hs amdgpu_ls amdgpu_ps amdgpu_vs";

/// Words in the names of intrinsics and in mnemonics.
const HAZARDOUS_WORDS: [(Surroundings, &str); 5] = [
    (Surroundings::MATRIX, "mfma smfmac wmma swmmac"),
    (Surroundings::DOT, "dot fdot sdot udot sudot"),
    (Surroundings::TRANSCENDENTAL, "rcp rsq sqrt exp log pow powi sin cos div fdiv"),
    (Surroundings::PERMUTATION, "dpp permlane permlanex"),
    (Surroundings::INTERPOLATION, "interp param direct"),
];

/// Intrinsics that have no meaning here, but are known to become plain instructions.
const PLAIN_INTRINSICS: &str = "assume expect trap invariant ptrmask memcpy memmove memset fma fmuladd floor ceil trunc \
    rint round roundeven minnum maxnum minimum maximum canonicalize ldexp amdgcn.workitem amdgcn.workgroup \
    amdgcn.dispatch amdgcn.implicitarg amdgcn.kernarg amdgcn.s amdgcn.wave.barrier amdgcn.sched amdgcn.is amdgcn.mbcnt \
    amdgcn.ds.bpermute amdgcn.ds.permute amdgcn.ds.swizzle amdgcn.raw amdgcn.struct amdgcn.make";

/// Sets the surroundings of all of a module's `functions`. If it `is_open`, other modules may inline them.
pub fn assign(text: &str, functions: &mut [Function], is_open: bool) {
    let has_linkage = |function: &Function, linkages: [&str; 2]| {
        let before_name = text[function.span.clone()].split('@').next().unwrap_or_default();
        before_name.split_whitespace().any(|word| linkages.contains(&word))
    };
    // The linker may put another body in the place of a weak one.
    let defined = functions.iter().enumerate().filter(|(_, function)| !has_linkage(function, ["weak", "linkonce"]));
    let defined: FxHashMap<&str, usize> = defined.map(|(index, function)| (&*function.name, index)).collect();
    let (mut kinds, mut calls) = (vec![Surroundings::PLAIN; functions.len()], Vec::new());
    for (caller, function) in functions.iter().enumerate() {
        for instruction in function.instructions() {
            match instruction.callee.as_deref().and_then(|callee| defined.get(callee)) {
                Some(&callee) => calls.push((callee, caller)),
                None => kinds[caller] = kinds[caller] | of_instruction(instruction, &text[instruction.span.clone()]),
            }
        }
    }
    spread(&mut kinds, calls.iter().copied());

    let pointed_at = pointed_at(text);
    for (function, kinds) in functions.iter().zip(&mut kinds) {
        let is_entry = function.convention.as_deref().is_some_and(|convention| is_among(ENTRIES, convention));
        let is_local = has_linkage(function, ["internal", "private"]) && !pointed_at.contains(&function.name);
        if is_open && !is_entry && !is_local {
            *kinds = Surroundings::ANY;
        }
    }
    spread(&mut kinds, calls.iter().map(|&(callee, caller)| (caller, callee)));
    functions.iter_mut().zip(kinds).for_each(|(function, kinds)| function.surroundings = kinds);
}

/// Passes kinds on from the first function of each pair to the second, and onward.
fn spread(kinds: &mut [Surroundings], pairs: impl Iterator<Item = (usize, usize)>) {
    let (next, mut changed) = (pairs.into_group_map(), (0..kinds.len()).collect_vec());
    while let Some(from) = changed.pop() {
        for &to in next.get(&from).into_iter().flatten() {
            if !kinds[to].contains(kinds[from]) {
                kinds[to] = kinds[to] | kinds[from];
                changed.push(to);
            }
        }
    }
}

/// The globals that are mentioned other than in a call or a function's header.
fn pointed_at(text: &str) -> FxHashSet<String> {
    let tokens = Kind::lexer(text).spanned().map(|(kind, span)| (kind.ok(), &text[span]));
    let pairs = tokens.chain([(None, "")]).tuple_windows();
    let pointers = pairs.filter(|&((kind, _), (_, next))| kind == Some(Kind::Global) && next != "(");
    let name = |text| Token { kind: Kind::Global, text, line: 0, start: 0 }.name();
    pointers.map(|((_, text), _)| name(text).trim_start_matches('\u{1}').to_owned()).collect()
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|each| each == word)
}

fn of_instruction(instruction: &Instruction, text: &str) -> Surroundings {
    let has_constant = instruction.operands.iter().any(|operand| matches!(operand.content, Content::Constant(_)));
    let own = match (&*instruction.opcode, &instruction.operation, &instruction.callee) {
        // llc makes dot products of sums of narrow products.
        ("mul", ..) if !has_constant => Surroundings::DOT,
        ("udiv" | "sdiv" | "urem" | "srem" | "fdiv" | "frem", ..) => Surroundings::TRANSCENDENTAL,
        (_, Operation::Assembly(assembly), _) => {
            assembly.text.lines().map(of_line).fold(Surroundings::PLAIN, |a, b| a | b)
        }
        (_, Operation::Intrinsic(_), Some(callee)) if callee.contains("mul") && !has_constant => Surroundings::DOT,
        (_, Operation::Intrinsic(_), Some(callee)) => of_words(callee).unwrap_or(Surroundings::PLAIN),
        (_, Operation::Intrinsic(_) | Operation::Ignored, _) => Surroundings::PLAIN,
        (_, _, Some(callee)) => callee.strip_prefix("llvm.").and_then(of_intrinsic).unwrap_or(Surroundings::ANY),
        ("call" | "invoke" | "callbr", ..) => Surroundings::ANY,
        _ => Surroundings::PLAIN,
    };
    if text.contains("half") || text.contains("bfloat") { own | Surroundings::DOT } else { own }
}

fn of_intrinsic(name: &str) -> Option<Surroundings> {
    let has_stem = |stem| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    of_words(name).or(PLAIN_INTRINSICS.split(' ').any(has_stem).then_some(Surroundings::PLAIN))
}

/// Directives and macros may stand for anything.
fn of_line(line: &str) -> Surroundings {
    let line = line.trim().to_ascii_lowercase();
    let units = ["v_", "s_", "ds_", "global_", "flat_", "buffer_", "scratch_", ";"];
    match line.is_empty() || units.iter().any(|unit| line.starts_with(unit)) {
        true => of_words(&line).unwrap_or(Surroundings::PLAIN),
        false => Surroundings::ANY,
    }
}

fn of_words(name: &str) -> Option<Surroundings> {
    let words = name.split(|letter: char| !letter.is_ascii_alphabetic()).collect_vec();
    let found = HAZARDOUS_WORDS.iter().filter(|(_, known)| words.iter().any(|word| is_among(known, word)));
    found.map(|&(kind, _)| kind).reduce(|a, b| a | b)
}

#[cfg(test)]
mod tests {
    use crate::llvm::Module;
    use crate::target::Surroundings;

    fn all(text: &str) -> Vec<Surroundings> {
        Module::parse(&text.replace(" / ", "\n")).unwrap().functions.iter().map(|each| each.surroundings).collect()
    }

    #[test]
    fn a_kernel_has_the_kinds_of_its_instructions() {
        for (code, kinds) in [
            ("%r = mul i32 %a, 12", Surroundings::PLAIN),
            ("%r = call i32 @llvm.amdgcn.workitem.id.x()", Surroundings::PLAIN),
            (r#"%r = call i32 asm "s_nop 0\0A\09v_not_b32 $0, $1", "=v,v"(i32 %a)"#, Surroundings::PLAIN),
            ("%r = mul i32 %a, %a", Surroundings::DOT),
            ("%r = call i32 @llvm.amdgcn.udot4(i32 %a, i32 %a, i32 %a, i1 false)", Surroundings::DOT),
            ("%r = urem i32 7, %a", Surroundings::TRANSCENDENTAL),
            ("%r = call float @llvm.exp2.f32(float 1.0)", Surroundings::TRANSCENDENTAL),
            (r#"%r = call i32 asm "v_rcp_f32 $0, $1", "=v,v"(i32 %a)"#, Surroundings::TRANSCENDENTAL),
            ("%r = call <4 x i32> @llvm.amdgcn.mfma.i32.4x4x4i8(i32 %a)", Surroundings::MATRIX),
            (r#"%r = call i32 asm ".long 0", "=v"()"#, Surroundings::ANY),
            ("call void @llvm.amdgcn.novel()", Surroundings::ANY),
            ("call void @declared()", Surroundings::ANY),
            ("call void %p()", Surroundings::ANY),
        ] {
            let kernel = format!("define amdgpu_kernel void @k(i32 %a, ptr %p) {{ / {code} / ret void / }}");
            assert_eq!(all(&kernel), [kinds], "{code}");
        }
    }

    #[test]
    fn kinds_pass_along_calls_as_inlining_would() {
        let module = |linkage: &str, rest: &str| {
            all(&format!(
                "define amdgpu_kernel void @k() {{ / call void @divides() / call void @f() / ret void / }}
                 define internal void @divides() {{ / %r = fdiv float 1.0, 2.0 / ret void / }}
                 define {linkage} void @f() {{ / ret void / }}
                 define amdgpu_kernel void @apart() {{ / ret void / }} / {rest}"
            ))
        };
        let (plain, divides, any) = (Surroundings::PLAIN, Surroundings::TRANSCENDENTAL, Surroundings::ANY);
        assert_eq!(module("internal", ""), [divides, divides, divides, plain]);
        assert_eq!(module("", ""), [divides, divides, any, plain]);
        assert_eq!(module("internal", "@table = global ptr @f"), [divides, divides, any, plain]);
        assert_eq!(module("weak", ""), [any, any, any, plain]);
    }
}
