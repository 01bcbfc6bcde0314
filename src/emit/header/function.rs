//! One device function: its parameters cut into words, the block, and its results joined.

use itertools::Itertools;

use crate::emit::Assembly;
use crate::target::{Machine, Signature, Target, Type};

/// The function `name`, whose arguments and results are the words of `assembly`. A lone result that
/// C++ has a type for is returned, and others are written through the last parameters.
pub fn device_function(
    name: &str,
    signature: &Signature,
    target: Target,
    assembly: &Assembly,
    sees_other_lanes: bool,
) -> String {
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
    let (block, results) = assembly.write_c(&inputs, "out", sees_other_lanes);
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
    let guard = wave_guard(target);
    format!("{guard}static inline __attribute__((device, always_inline)) {result} {name}({parameters}) {{\n{body}}}\n")
}

/// No macro gives the wave size, but clang refuses to inline a function into one with other features.
fn wave_guard(target: Target) -> String {
    match target.0 {
        Machine::Gcn(chip) if chip.generation() >= 10 => {
            format!("#ifdef __{target}__\n__attribute__((target(\"wavefrontsize{}\")))\n#endif\n", chip.lanes)
        }
        _ => String::new(),
    }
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
    if let Some((bits, integer)) = as_integer(ty) {
        lines.push(format!("{integer} {name}_bits;"));
        lines.push(format!("__builtin_memcpy(&{name}_bits, &{name}, sizeof {name});"));
        return split(&bits, &format!("{name}_bits"), lines);
    }
    let word = |index: u32| match scalar_type(ty) {
        None => format!("{name}[{index}]"),
        _ if index == 0 => format!("(unsigned){name}"),
        _ => format!("(unsigned)({name} >> {})", 32 * index),
    };
    trimmed(ty, (0..ty.bits().div_ceil(32)).map(word).collect())
}

/// The statements that set `name` to these words.
fn join(ty: &Type, name: &str, words: Vec<String>) -> Vec<String> {
    let words = trimmed(ty, words);
    let whole = |scalar: &str| {
        let raised = (1..).zip(&words[1..]).map(|(index, word)| format!(" | ({scalar}){word} << {}", 32 * index));
        format!("{}{}", words[0], raised.format(""))
    };
    match (as_integer(ty), scalar_type(ty)) {
        (Some((_, integer)), _) => vec![
            format!("{integer} {name}_bits = {};", whole(integer)),
            format!("__builtin_memcpy(&{name}, &{name}_bits, sizeof {name});"),
        ],
        (_, None) => words.iter().enumerate().map(|(index, word)| format!("{name}[{index}] = {word};")).collect(),
        (_, Some(scalar)) => vec![format!("{name} = {};", whole(scalar))],
    }
}

/// The integer type that holds the bits of a `float` or a `double`, and its spelling.
fn as_integer(ty: &Type) -> Option<(Type, &'static str)> {
    let &Type::Float(bits @ 32..) = ty else { return None };
    scalar_type(&Type::Int(bits)).map(|spelled| (Type::Int(bits), spelled))
}

/// The words with nothing above the type's bits.
fn trimmed(ty: &Type, mut words: Vec<String>) -> Vec<String> {
    if let Some(top) = words.last_mut().filter(|_| !ty.bits().is_multiple_of(32)) {
        *top = format!("({top} & {:#x}u)", (1u32 << (ty.bits() % 32)) - 1);
    }
    words
}
