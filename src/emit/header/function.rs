//! Device functions with inline assembly, as a header for CUDA or HIP.

use itertools::Itertools;

use super::Assembly;
use crate::target::{Machine, Signature, Target, Type};

/// The header for `functions`, with each of `notes` as a comment. It includes nothing.
pub fn header(target: Target, notes: &[String], functions: &[String]) -> String {
    let (wrong_chip, waves) = match target.0 {
        Machine::Gcn(_) => (
            format!("defined(__HIP_DEVICE_COMPILE__) && !defined(__{target}__)"),
            format!(", in waves of {} lanes", target.lanes()),
        ),
        Machine::Ptx(_) => {
            (format!("defined(__CUDA_ARCH__) && __CUDA_ARCH__ < {}0", &target.name()[3..]), String::new())
        }
    };
    let notes: String = notes.iter().flat_map(|note| ["// ", note, "\n"]).collect();
    format!(
        "// Written by lanefold for {target}{waves}. Each block of assembly is proven against its source.\n\
         // An array holds 32-bit words, lowest first.\n{notes}#pragma once\n\n\
         #if {wrong_chip}\n#error \"this header is for {target}\"\n#endif\n\n\
         namespace lanefold {{\n\n{}\n}} // namespace lanefold\n",
        functions.join("\n")
    )
}

/// A name that C++ can spell. Those that could be keywords get an underscore.
pub fn identifier(name: &str) -> String {
    const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl \
        concept const consteval constexpr constinit continue decltype default delete do double else enum explicit export \
        extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator \
        or or_eq private protected public register requires return short signed sizeof static struct switch template \
        this throw true try typedef typeid typename union unsigned using virtual void volatile while xor xor_eq";
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
    let is_keyword = KEYWORDS.split(' ').contains(&name.as_str());
    format!("{}{name}{}", if starts_well { "" } else { "f" }, if is_keyword { "_" } else { "" })
}

/// The function `name`, whose arguments and results are the words of `assembly`. A lone result that
/// C++ has a type for is returned, and others are written through the last parameters.
pub fn device_function(name: &str, signature: &Signature, assembly: &Assembly) -> String {
    let (mut parameters, mut lines, mut words) = (Vec::new(), Vec::new(), Vec::new());
    for (index, parameter) in signature.parameters.iter().enumerate() {
        let (ty, name) = (&parameter.ty, format!("a{index}"));
        parameters.push(match scalar_type(ty) {
            Some(scalar) => format!("{scalar} {name}"),
            None => format!("const unsigned {name}[{}]", ty.bits().div_ceil(32)),
        });
        words.extend(split(ty, &name, &mut lines));
    }
    // A result may be written over an array that is an argument too.
    let inputs = (0..words.len()).map(|index| format!("in{index}")).collect_vec();
    lines.extend(inputs.iter().zip(&words).map(|(input, word)| format!("[[maybe_unused]] unsigned {input} = {word};")));
    let (block, results) = assembly.write_c(&inputs, "out");
    lines.extend(block);

    let (fields, mut results) = (signature.result.ty.fields(), results.into_iter());
    let returned = fields.iter().exactly_one().ok().and_then(scalar_type);
    lines.extend(returned.map(|scalar| format!("{scalar} r0;")));
    for (index, ty) in fields.iter().enumerate() {
        let (name, count) = (format!("r{index}"), ty.bits().div_ceil(32));
        let parameter =
            scalar_type(ty).map_or(format!("unsigned {name}[{count}]"), |scalar| format!("{scalar} &{name}"));
        parameters.extend(returned.is_none().then_some(parameter));
        lines.extend(join(ty, &name, results.by_ref().take(count as usize).collect()));
    }
    lines.extend(returned.map(|_| "return r0;".to_owned()));
    let body: String = lines.iter().flat_map(|line| ["  ", line, "\n"]).collect();
    let (result, parameters) = (returned.unwrap_or("void"), parameters.join(", "));
    format!("static inline __attribute__((device, always_inline)) {result} {name}({parameters}) {{\n{body}}}\n")
}

fn scalar_type(ty: &Type) -> Option<&'static str> {
    Some(match ty {
        Type::Int(1) => "bool",
        Type::Int(..=32) | Type::Float(16) => "unsigned",
        Type::Int(..=64) => "unsigned long long",
        Type::Int(..=128) => "unsigned __int128",
        Type::Float(32) => "float",
        Type::Float(64) => "double",
        _ => return None,
    })
}

/// An expression for each word of the variable `name`.
fn split(ty: &Type, name: &str, lines: &mut Vec<String>) -> Vec<String> {
    let count = ty.bits().div_ceil(32);
    let word = |index: u32| match (ty, scalar_type(ty)) {
        (Type::Float(32..), _) => format!("{name}_bits[{index}]"),
        (_, None) => format!("{name}[{index}]"),
        _ if index == 0 => format!("(unsigned){name}"),
        _ => format!("(unsigned)({name} >> {})", 32 * index),
    };
    if matches!(ty, Type::Float(32..)) {
        lines.push(format!("unsigned {name}_bits[{count}];"));
        lines.push(format!("__builtin_memcpy({name}_bits, &{name}, sizeof {name});"));
    }
    trimmed(ty, (0..count).map(word).collect())
}

/// The statements that set `name` to these words.
fn join(ty: &Type, name: &str, words: Vec<String>) -> Vec<String> {
    let words = trimmed(ty, words);
    match (ty, scalar_type(ty)) {
        (Type::Float(32..), _) => vec![
            format!("unsigned {name}_bits[] = {{{}}};", words.join(", ")),
            format!("__builtin_memcpy(&{name}, {name}_bits, sizeof {name});"),
        ],
        (_, None) => words.iter().enumerate().map(|(index, word)| format!("{name}[{index}] = {word};")).collect(),
        (_, Some(scalar)) => {
            let raised =
                words.iter().enumerate().skip(1).map(|(index, word)| format!(" | ({scalar}){word} << {}", 32 * index));
            vec![format!("{name} = {}{};", words[0], raised.format(""))]
        }
    }
}

/// The words with nothing above the type's bits.
fn trimmed(ty: &Type, mut words: Vec<String>) -> Vec<String> {
    if let Some(top) = words.last_mut().filter(|_| !ty.bits().is_multiple_of(32)) {
        *top = format!("({top} & {:#x}u)", (1u32 << (ty.bits() % 32)) - 1);
    }
    words
}
