//! Holds the PTX model and calling convention to llc, by proving what it emits.

use itertools::{Itertools, iproduct};

use super::ptx_assembler::architecture;
use crate::prove::{Budget, Verdict};
use crate::target::ptx::{Body, Module, function_text, module_text};
use crate::target::{Piece, Place};
use crate::toolchain::{Chip, Llvm, Mode, Ptxas};
use crate::{Outcome, Source, Target, VerifyOptions, llvm, verify};

const CHIP: Chip = Chip { name: "sm_90", lanes: 32 };

fn compile(ir: &str) -> String {
    Llvm::new("llc-22").compile(ir, CHIP, Mode::default()).unwrap()
}

fn assert_proven(ir: &str) {
    let (source, candidate) = (Source::new("source.ll", ir), Source::new("llc.ptx", &compile(ir)));
    let report = verify(&source, &candidate, Target::new(CHIP.name, None).unwrap(), &VerifyOptions::default()).unwrap();
    let failed = report.findings().iter().filter(|finding| finding.outcome() != Outcome::Proven);
    assert!(report.is_proven(), "{}", failed.format("\n"));
}

/// The files of the corpus that are not for AMD alone.
pub fn corpus() -> Vec<std::path::PathBuf> {
    let files = std::fs::read_dir("benches/corpus").unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.is_file() && !std::fs::read_to_string(path).unwrap().contains("amdg")).sorted().collect()
}

#[test]
fn llc_output_for_the_corpus_is_proven() {
    assert_proven(
        &corpus()
            .iter()
            .map(|path| std::fs::read_to_string(path).unwrap())
            .flat_map(|ir| ir.lines().map(String::from).collect_vec())
            .filter(|line| !line.starts_with("declare"))
            .join("\n"),
    );
}

#[test]
fn llc_output_is_proven_at_every_width() {
    let types = ["i1", "i8", "i16", "i24", "i32", "i64", "i96", "i256", "<4 x i8>", "<2 x i16>", "<3 x i32>"];
    let bodies = [
        "%r = add T %a, %b",
        "%r = sub T %a, %b",
        "%r = call T @llvm.smin(T %a, T %b)",
        "%r = call T @llvm.usub.sat(T %a, T %b)",
        "%r = call T @llvm.abs(T %a, i1 false)",
        "%c = icmp ule T %a, %b\n %r = select B %c, T %a, T zeroinitializer",
        "%r = select i1 %flag, T %a, T %b",
    ];
    let functions = iproduct!(types, bodies).enumerate().map(|(index, (ty, body))| {
        let booleans =
            ty.split_once('i').map(|(vector, _)| format!("{vector}i1{}", if vector.is_empty() { "" } else { ">" }));
        let function = format!("define T @f{index}(T %a, T %b, i1 %flag) {{\n {body}\n ret T %r\n}}");
        function.replace('T', ty).replace('B', &booleans.unwrap())
    });
    assert_proven(&functions.format("\n").to_string());
}

#[test]
fn llc_output_for_float_tests_is_proven() {
    let tests = ["fcmp olt T %a, %b", "fcmp une T %a, %b", "fcmp uno T %a, %b"].map(String::from);
    let classes =
        [3, 96, 264, 504, 516, 144, 60].map(|classes| format!("call i1 @llvm.is.fpclass(T %a, i32 {classes})"));
    let cases = iproduct!(["half", "float", "double"], tests.iter().chain(&classes)).enumerate();
    let functions = cases.map(|(index, (ty, test))| {
        format!("define zeroext i1 @f{index}(T %a, T %b) {{\n %r = {test}\n ret i1 %r\n}}").replace('T', ty)
    });
    assert_proven(&functions.format("\n").to_string());
}

/// Types, each with the type and path of a scalar in it.
const PARTS: [(&str, &str, &str); 14] = [
    ("{i32, i1}", "i1", "1"),
    ("{i8, i64, i16}", "i16", "2"),
    ("{i24, i8}", "i8", "1"),
    ("{i8, i96, i8}", "i8", "2"),
    ("{i8, i256, i1}", "i256", "1"),
    ("{i8, i130, i8}", "i8", "2"),
    ("{i8, <3 x i32>, i8}", "i8", "2"),
    ("{i8, {i8, i32}, i8}", "i32", "1, 1"),
    ("{i8, <{i8, i32}>, i16}", "i32", "1, 1"),
    ("<{i8, i64, i8}>", "i64", "1"),
    ("[3 x i8]", "i8", "2"),
    ("[3 x half]", "half", "2"),
    ("[2 x i48]", "i48", "1"),
    ("[2 x {i32, i8}]", "i8", "1, 1"),
];

const WHOLE: &str = "i1, i8, i12, i16, i33, i64, i65, i96, i128, i130, i256, i384, i2560, i4096, half, float, double, \
                     ptr, <2 x i8>, <3 x i8>, <3 x i16>, <3 x i32>, <2 x i128>, <64 x i32>";

fn identities() -> String {
    let types = WHOLE.split(", ").chain(PARTS.map(|(ty, ..)| ty)).enumerate();
    types.map(|(index, ty)| format!("define {ty} @f{index}({ty} %a) {{\n ret {ty} %a\n}}\n")).join("")
}

#[test]
fn scalars_lie_where_llc_puts_them() {
    let parts = PARTS.iter().enumerate().map(|(index, (ty, part, path))| {
        format!(
            "define {part} @get{index}({ty} %a) {{\n %r = extractvalue {ty} %a, {path}\n ret {part} %r\n}}\n\
             define {ty} @put{index}({part} %a) {{\n %r = insertvalue {ty} zeroinitializer, {part} %a, {path}\n ret {ty} %r\n}}\n"
        )
    });
    let extended = iproduct!(["zeroext", "signext"], [1, 8, 12, 24, 48, 100]).map(|(extension, bits)| {
        format!("define {extension} i{bits} @{extension}{bits}(i{bits} {extension} %a) {{\n %r = add i{bits} %a, 1\n ret i{bits} %r\n}}\n")
    });
    assert_proven(&parts.chain(extended).chain([identities()]).join(""));
}

#[test]
fn printed_functions_have_llc_signatures_and_assemble() {
    let (ptx, target, ir) = (architecture(CHIP.name), Target::new(CHIP.name, None).unwrap(), identities());
    let (module, compiled) = (llvm::Module::parse(&ir).unwrap(), compile(&ir));
    let squeezed =
        |text: &str| text.lines().flat_map(|line| line.split("//").next().unwrap().split_whitespace()).join("");
    let (llc_text, mut functions) = (squeezed(&compiled), Vec::new());
    for function in &module.functions {
        let specification = verify::specify(&module, function, target).unwrap();
        let words = |pieces: &[Piece]| {
            let register = |place| match place {
                Place::Parameter { word, .. } | Place::Result { word } => (place, format!("%r{word}")),
                _ => unreachable!(),
            };
            pieces.iter().map(|piece| piece.place).dedup().map(register).collect()
        };
        let (loads, stores) = (words(&specification.layout.arguments), words(&specification.layout.results));
        let text = function_text(ptx, &specification.signature, &Body { words: 128, loads, stores, ..Body::default() });
        assert!(llc_text.contains(&squeezed(text.split('{').next().unwrap())), "{text}");
        let verdict =
            verify::prove_code(&specification, module_text(ptx, std::slice::from_ref(&text)), Budget::default());
        assert!(matches!(verdict, Verdict::Proven(_)), "{text}");
        functions.push(text);
    }
    let (text, ptxas) = (module_text(ptx, &functions), Ptxas::new("ptxas"));
    assert_eq!(
        ptxas.whole_costs(&text, CHIP.name).unwrap().len(),
        Module::parse(&compiled, ptx).unwrap().functions.len()
    );
    assert_eq!(ptxas.inlined_costs(&text, CHIP.name).unwrap().len(), functions.len());
}
