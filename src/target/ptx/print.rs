//! Wraps instructions in a function with llc's name and signature.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::Declaration;
use super::{Level, Ptx};
use crate::target::{Place, Signature, Type};

const RESULT: &str = "func_retval0";
/// Holds part of a word of a parameter that is smaller, or less aligned, than a word.
const PART: &str = "%part";

/// A function's code, apart from its boundary.
#[derive(Clone, Debug, Default)]
pub struct Body {
    /// How many registers `%r`, `%rd`, `%rs` and `%p` there are.
    pub words: usize,
    pub pairs: usize,
    pub halves: usize,
    pub predicates: usize,
    /// The register that each argument word is loaded into.
    pub loads: Vec<(Place, String)>,
    /// The same for parts of those words.
    pub fields: Vec<(Field, String)>,
    /// Instructions without their semicolons.
    pub lines: Vec<String>,
    /// The register or constant that each result word is stored from.
    pub stores: Vec<(Place, String)>,
}

/// A byte or a half of an argument word, extended.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub place: Place,
    pub offset: u32,
    pub bytes: u32,
    pub signed: bool,
}

/// `name` as PTX can spell it. Like llc, this puts `_$_` for each byte that is not allowed.
pub fn symbol(name: &str) -> String {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
    let spell = |byte: u8| if allowed(byte) { char::from(byte).to_string() } else { "_$_".to_owned() };
    let reserved = matches!(name, "" | "_" | "$" | "WARP_SZ" | "function_name" | "inlined_at" | RESULT);
    let prefix = if reserved || name.starts_with(|first: char| first.is_ascii_digit()) { "_$_" } else { "" };
    prefix.to_owned() + &name.bytes().map(spell).join("")
}

/// A different symbol for each of a module's names. A name that PTX can spell as it is stays with its own function.
pub fn symbols<'a>(names: impl Iterator<Item = &'a str> + Clone) -> FxHashMap<&'a str, String> {
    let mut taken: FxHashSet<String> = names.clone().map(str::to_owned).collect();
    let unique = |name: &'a str| {
        let mut spelled = symbol(name);
        while spelled != name && !taken.insert(spelled.clone()) {
            spelled.push('$');
        }
        (name, spelled)
    };
    names.map(unique).collect()
}

pub fn module_text(ptx: Ptx, functions: &[String]) -> String {
    let Level { version: (major, minor), .. } = ptx.level();
    let header = format!(".version {major}.{minor}\n.target {}\n.address_size 64\n", ptx.name);
    std::iter::once(&header).chain(functions).join("\n")
}

pub fn function_text(_: Ptx, signature: &Signature, body: &Body) -> String {
    let name = symbol(&signature.name);
    let parameter = |index: usize| format!("{name}_param_{index}");
    let locate = |place: Place| match place {
        Place::Parameter { index, word } => {
            (parameter(index.into()), &signature.parameters[usize::from(index)].ty, word)
        }
        Place::Result { word } => (RESULT.to_owned(), &signature.result.ty, word),
        Place::Vgpr(_) | Place::Sgpr(_) => unreachable!("{place} is not part of a PTX function"),
    };
    let loads = body.loads.iter().flat_map(|(place, register)| load(&accesses(locate(*place)), register));
    let stores = body.stores.iter().flat_map(|(place, value)| store(&accesses(locate(*place)), value));
    let (loads, stores): (Vec<String>, Vec<String>) = (loads.collect(), stores.collect());
    let field = |(Field { place, offset, bytes, signed }, register): &(Field, String)| {
        let ((variable, ty, word), sign, bits) = (locate(*place), if *signed { 's' } else { 'u' }, 8 * bytes);
        let (shape, start) = (Declaration::of(ty), 4 * u32::from(word) + offset);
        match body.loads.iter().find(|load| load.0 == *place) {
            Some((_, whole)) if shape.align < *bytes || shape.bytes < start + bytes => {
                format!("bfe.{sign}32 {register}, {whole}, {}, {bits}", 8 * offset)
            }
            _ => format!("ld.param.{sign}{bits} {register}, [{variable}+{start}]"),
        }
    };

    let files =
        [(".pred %p", body.predicates), (".b16 %rs", body.halves), (".b32 %r", body.words), (".b64 %rd", body.pairs)];
    let mut lines: Vec<String> =
        files.iter().filter(|(_, count)| *count > 0).map(|(file, count)| format!(".reg {file}<{count}>")).collect();
    if loads.len() + stores.len() > body.loads.len() + body.stores.len() {
        lines.push(format!(".reg .b32 {PART}"));
    }
    lines.extend(
        [loads, body.fields.iter().map(field).collect(), body.lines.clone(), stores, vec!["ret".to_owned()]].concat(),
    );

    let result = match &signature.result.ty {
        Type::Void => String::new(),
        ty => format!("({}) ", declaration(ty, RESULT)),
    };
    let parameters = signature.parameters.iter().enumerate();
    let parameters = parameters.map(|(index, each)| format!("\n\t{}", declaration(&each.ty, &parameter(index))));
    format!(".visible .func {result}{name}({}\n)\n{{\n\t{};\n}}\n", parameters.format(","), lines.join(";\n\t"))
}

fn declaration(ty: &Type, name: &str) -> String {
    match Declaration::of(ty) {
        Declaration { bytes, align, is_array: true } => format!(".param .align {align} .b8 {name}[{bytes}]"),
        Declaration { bytes, .. } => format!(".param .b{} {name}", 8 * bytes),
    }
}

/// One aligned access to part of a word.
struct Access {
    address: String,
    first_bit: u32,
    bits: u32,
}

fn accesses((variable, ty, word): (String, &Type, u16)) -> Vec<Access> {
    let (shape, start) = (Declaration::of(ty), 4 * u32::from(word));
    let bytes = shape.align.min(4);
    let access = |offset: u32| {
        let address = if offset == 0 { format!("[{variable}]") } else { format!("[{variable}+{offset}]") };
        Access { address, first_bit: 8 * (offset - start), bits: 8 * bytes }
    };
    (start..shape.bytes.min(start + 4)).step_by(bytes as usize).map(access).collect()
}

fn load(accesses: &[Access], register: &str) -> Vec<String> {
    let lines = |Access { address, first_bit, bits }: &Access| match first_bit {
        0 => vec![format!("ld.param.b{bits} {register}, {address}")],
        _ => vec![
            format!("ld.param.b{bits} {PART}, {address}"),
            format!("bfi.b32 {register}, {PART}, {register}, {first_bit}, {bits}"),
        ],
    };
    accesses.iter().flat_map(lines).collect()
}

fn store(accesses: &[Access], value: &str) -> Vec<String> {
    let lines = |Access { address, first_bit, bits }: &Access| match first_bit {
        0 => vec![format!("st.param.b{bits} {address}, {value}")],
        _ => vec![format!("shr.u32 {PART}, {value}, {first_bit}"), format!("st.param.b{bits} {address}, {PART}")],
    };
    accesses.iter().flat_map(lines).collect()
}
