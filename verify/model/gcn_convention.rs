//! The calling conventions, against llc: its code for functions that only move values must be proven.

use itertools::Itertools;

use super::gcn_assembler::signature;
use super::gcn_tools::{assert_none, chip, label, llc, run, target};
use crate::prove::{Budget, Verdict, prove};
use crate::target::Denormals;
use crate::target::gcn::{self, File, Gcn, Register};
use crate::{llvm, verify};

const TYPES: [&str; 24] = [
    "i1",
    "i8",
    "i16",
    "i24",
    "i32",
    "i48",
    "i64",
    "i65",
    "i128",
    "half",
    "float",
    "double",
    "ptr",
    "<3 x i1>",
    "<3 x i8>",
    "<1 x i16>",
    "<2 x i16>",
    "<3 x i16>",
    "<2 x half>",
    "<2 x i24>",
    "<2 x i64>",
    "[2 x i16]",
    "{i32, i1}",
    "{float, i64, <2 x i16>}",
];

/// What is wrong with llc's code for each function of `ir` that has a layout, and how many have one.
fn unproven(gcn: Gcn, ir: &str) -> (Vec<String>, usize) {
    let module = llvm::Module::parse(ir).unwrap();
    let code = gcn::Module::parse(&llc(gcn, &[], ir), gcn).unwrap();
    let (mut faults, mut specified) = (Vec::new(), 0);
    for function in &module.functions {
        let Ok(mut specification) = verify::specify(&module, function, target(gcn)) else { continue };
        specified += 1;
        let compiled = code.functions.iter().find(|code| code.name.as_ref() == Some(&function.name)).unwrap();
        let claim = verify::gcn::claim(&mut specification, compiled);
        let fault = match claim.map(|claim| prove(&mut specification.terms, &claim, (), Budget::default())) {
            Ok(Verdict::Proven(_)) => continue,
            Ok(Verdict::Refuted(_)) => "refuted".to_owned(),
            Ok(Verdict::Unknown(reason)) => reason,
            Err(obstacle) => obstacle.to_string(),
        };
        faults.push(format!("{}: {}: {fault}", label(gcn), function.name));
    }
    (faults, specified)
}

fn movers() -> Vec<String> {
    let mut functions = Vec::new();
    let mut add = |header: String, body: String| {
        functions.push(format!("define {} {{\n {body}\n}}", header.replace("@f", &format!("@\"{header}\""))))
    };
    for (ty, convention, inreg) in itertools::iproduct!(TYPES, ["", "amdgpu_gfx"], ["", "inreg"]) {
        add(format!("{convention} {ty} @f(i32 {inreg} %a, {ty} {inreg} %b, {ty} {inreg} %c)"), format!("ret {ty} %c"));
    }
    for (ty, extension) in itertools::iproduct!(["i1", "i8", "i16", "i24", "i48"], ["zext", "sext"]) {
        let attribute = if extension == "zext" { "zeroext" } else { "signext" };
        add(format!("i64 @f({ty} {attribute} %a)"), format!("%b = {extension} {ty} %a to i64\n ret i64 %b"));
        add(format!("{attribute} {ty} @f(i64 %a)"), format!("%b = trunc i64 %a to {ty}\n ret {ty} %b"));
    }
    for (ty, inreg) in itertools::iproduct!(["i32", "i64", "float", "<2 x i32>", "{i32, float, i32}"], ["", "inreg"]) {
        add(format!("amdgpu_ps {ty} @f(i32 inreg %a, float %unread, {ty} {inreg} %c)"), format!("ret {ty} %c"));
    }
    add("amdgpu_ps float @f(float %a, float %b) #0".into(), "ret float %b".into());
    add("i32 @f(<30 x i32> %a, i32 %last)".into(), "ret i32 %last".into());
    add("i32 @f(<31 x i32> %a, i32 %in_memory)".into(), "ret i32 %in_memory".into());
    let inputs = "dispatch-ptr queue-ptr implicitarg-ptr dispatch-id workgroup-id-x workgroup-id-y workgroup-id-z \
        cluster-id-x cluster-id-y cluster-id-z lds-kernel-id";
    for dropped in inputs.split(' ').powerset().filter(|set| set.len() == 1 || set.len() >= 10) {
        let attributes = dropped.iter().map(|input| format!("\"amdgpu-no-{input}\"")).join(" ");
        let name = dropped.join(" ");
        let header = format!("<14 x i32> @\"{name}\"(<14 x i32> inreg %a) {attributes}");
        functions.push(format!("define {header} {{\n ret <14 x i32> %a\n}}"));
    }
    functions
}

#[test]
fn arguments_and_results_are_where_llc_has_them() {
    let functions = movers();
    let ir = functions.join("\n") + "\nattributes #0 = { \"InitialPSInputAddr\"=\"3\" }\n";
    let mut faults = Vec::new();
    for gcn in Gcn::distinct().unique_by(|gcn| gcn.name()) {
        let (found, specified) = unproven(gcn, &ir);
        assert!(specified < functions.len() && specified + 20 > functions.len(), "{}: {specified}", label(gcn));
        faults.extend(found);
    }
    assert_none(&faults);
}

/// llc saves a register around inline assembly that clobbers it exactly if it is callee-saved.
#[test]
fn the_registers_that_llc_saves_are_kept() {
    let vgprs = (0..72).chain(240..256).map(|index| Register { file: File::Vector, index });
    let registers = vgprs.chain((4..100).map(|index| Register { file: File::Scalar, index })).collect_vec();
    let mut faults = Vec::new();
    for (gcn, convention) in itertools::iproduct!(Gcn::distinct().step_by(5), ["", "amdgpu_gfx"]) {
        let clobber = |register| {
            format!(
                "define {convention} void @f_{register}() {{\n call void asm sideeffect \"\", \"~{{{register}}}\"()\n ret void\n}}"
            )
        };
        let code = gcn::Module::parse(&llc(gcn, &[], &registers.iter().map(clobber).join("\n")), gcn).unwrap();
        let signature = signature(&format!("{convention} void @f()"));
        for (&register, function) in registers.iter().zip_eq(&code.functions) {
            let mut named = function.statements.iter().flat_map(|statement| statement.named_registers());
            // The stack and frame pointers are reserved, which llc does not show by saving them.
            let reserved = register.file == File::Scalar && (32..=33).contains(&register.index);
            let saved = reserved || named.any(|span| span.overlaps(register.into()));
            if saved != gcn.must_keep(&signature, register) {
                faults.push(format!("{} {convention}: llc saves {register}: {saved}", label(gcn)));
            }
        }
    }
    assert_none(&faults);
}

/// llc warns of a clobber of a register that it reserves.
#[test]
fn the_scalar_registers_that_llc_reserves_are_known() {
    let mut faults = Vec::new();
    for gcn in Gcn::all().unique_by(|gcn| gcn.name()) {
        let names =
            gcn.all_registers().1.into_iter().map(|index| format!("s{index}")).chain(["m0", "vcc"].map(Into::into));
        let clobbers = names.map(|name| format!("~{{{name}}}")).join(",");
        let ir = ["", "amdgpu_kernel"].map(|convention| {
            let frame = "%p = alloca i32, align 64, addrspace(5)\n store volatile i32 0, ptr addrspace(5) %p";
            let call = format!("call void asm sideeffect \"s_nop 0\", \"{clobbers}\"()");
            format!("define {convention} void @f{convention}() {{\n {frame}\n {call}\n ret void\n}}")
        });
        let said = run("llc-22", gcn, &["-mtriple=amdgcn-amd-amdhsa", "-o", "-"], &ir.join("\n")).stderr;
        let said = String::from_utf8(said).unwrap().to_lowercase().replace("sgpr", "s");
        let lists = said.lines().filter_map(|line| line.split_once("reserved registers: "));
        let reserved = lists.flat_map(|(_, list)| list.split([',', ' ']).filter_map(gcn::Span::parse)).collect_vec();
        assert!(reserved.iter().any(|span| span.to_string() == "s32"), "{said}");
        let missed = reserved.iter().filter(|span| !gcn.is_reserved(span.first));
        faults.extend(missed.map(|span| format!("{}: llc reserves {span}", label(gcn))));
    }
    assert_none(&faults);
}

#[test]
fn the_denormal_modes_are_those_that_llc_sets() {
    let modes = ["ieee", "preserve-sign", "positive-zero"];
    let kernel = |(number, ((output, input), key)): (usize, ((&str, &str), &str))| {
        format!(
            "define amdgpu_kernel void @k{number}() \"denormal-fp-math{key}\"=\"{output},{input}\" {{\n ret void\n}}"
        )
    };
    let ir =
        modes.into_iter().cartesian_product(modes).cartesian_product(["", "-f32"]).enumerate().map(kernel).join("\n");
    let code = run("llc-22", chip("gfx900", 64), &["-mtriple=amdgcn-amd-amdhsa", "-o", "-"], &ir).stdout;
    let code = String::from_utf8(code).unwrap();
    // Bit 0 of a mode keeps the denormals among the inputs.
    let set =
        code.lines().filter(|line| line.contains(".amdhsa_float_denorm_mode")).map(|line| line.ends_with(['1', '3']));
    let modes = llvm::Module::parse(&ir).unwrap().functions.iter().map(llvm::Function::float_modes).collect_vec();
    let ours = modes.iter().flat_map(|modes| [modes.single, modes.other]).map(|mode| mode == Denormals::Kept);
    assert_eq!(ours.collect_vec(), set.collect_vec());
}
