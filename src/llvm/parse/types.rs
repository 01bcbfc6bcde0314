//! Types, with names resolved and sizes bounded.

use std::borrow::Cow;
use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Fault, Parsed, unmodelled};
use super::lexer::{Kind, MAX_NESTING, Token};
use crate::llvm::whole::Storage;
use crate::target::Type;

const MAX_INTEGER_BITS: u32 = 8192;
/// The most scalars and inner aggregates in one value.
const MAX_PARTS: u64 = 1024;
const MAX_VALUE_BITS: u32 = 1 << 16;

#[derive(Default)]
pub struct Types<'a> {
    pub definitions: FxHashMap<Cow<'a, str>, Vec<Token<'a>>>,
    pub data_layout: String,
    pub triple: Option<String>,
    /// How types lie in memory, if the module is read to be run whole.
    pub storage: Option<Storage>,
    /// Whether the types are only measured, so that they may be too large for a value.
    is_unbounded: bool,
    resolved: RefCell<FxHashMap<String, Parsed<Type>>>,
}

/// Whether a type starts here, rather than an attribute or a flag.
pub fn starts_type(token: &Token) -> bool {
    let words = [
        "void",
        "ptr",
        "half",
        "bfloat",
        "float",
        "double",
        "fp128",
        "x86_fp80",
        "ppc_fp128",
        "x86_mmx",
        "x86_amx",
        "label",
        "token",
        "metadata",
        "target",
        "{",
        "[",
        "<",
    ];
    token.kind == Kind::Local || integer_digits(token.text).is_some() || words.contains(&token.text)
}

fn integer_digits(word: &str) -> Option<&str> {
    word.strip_prefix('i').filter(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

impl<'a> Types<'a> {
    pub fn unbounded(&self) -> Types<'a> {
        let (definitions, data_layout, triple) =
            (self.definitions.clone(), self.data_layout.clone(), self.triple.clone());
        Types {
            definitions,
            data_layout,
            triple,
            storage: self.storage,
            is_unbounded: true,
            resolved: RefCell::default(),
        }
    }

    /// Passes the whole type, even if it is not modelled.
    pub fn read(&self, cursor: &mut Cursor) -> Parsed<Type> {
        self.read_nested(cursor, 0)
    }

    fn read_nested(&self, cursor: &mut Cursor, depth: usize) -> Parsed<Type> {
        let Some(&first) = cursor.0.first().filter(|token| starts_type(token) || token.kind == Kind::Word) else {
            return cursor.expected("a type");
        };
        let inside = cursor.skip();
        let mut address_space = None;
        let mut is_pointer = first.text == "ptr";
        let mut is_function = false;
        // What a typed pointer points to does not matter, so suffixes are read first.
        loop {
            if cursor.eat("addrspace") {
                address_space = Some(cursor.skip().number().or_else(|_| unmodelled("a named address space"))?);
            } else if cursor.eat("*") {
                (is_pointer, is_function) = (true, false);
                if matches!(cursor.peek(), "*" | "addrspace" | "(") {
                    address_space = None;
                }
            } else if cursor.group("(").is_some() {
                is_function = true;
            } else {
                break;
            }
        }
        match () {
            _ if is_function => unmodelled("a function type"),
            _ if is_pointer => self.pointer(address_space.unwrap_or(0)),
            _ if depth >= MAX_NESTING => over_limit(format!("{MAX_NESTING} levels of nesting")),
            _ => self.base(first, inside, depth + 1),
        }
    }

    fn base(&self, first: Token, mut inside: Cursor, depth: usize) -> Parsed<Type> {
        if let Some(digits) = integer_digits(first.text) {
            return match digits.parse() {
                Ok(0) => Err(Fault::Malformed("`i0` has no bits".into())),
                Ok(bits @ ..=MAX_INTEGER_BITS) => Ok(Type::Int(bits)),
                _ => over_limit(format!("{MAX_INTEGER_BITS} bits for an integer")),
            };
        }
        match first.text {
            "void" if depth == 1 => Ok(Type::Void),
            "half" => Ok(Type::Float(16)),
            "bfloat" if self.storage.is_some() => Ok(Type::Float(16)),
            "float" => Ok(Type::Float(32)),
            "double" => Ok(Type::Float(64)),
            "{" => self.structure(inside, false, depth),
            "<" if inside.peek() == "{" => self.structure(inside.skip(), true, depth),
            "<" if inside.peek() == "vscale" => unmodelled("a scalable vector"),
            "<" | "[" => {
                let count = u32::try_from(inside.number::<u64>()?).unwrap_or(u32::MAX);
                inside.expect("x")?;
                let element = Box::new(self.read_nested(&mut inside, depth)?);
                let scalar = matches!(*element, Type::Int(_) | Type::Float(_) | Type::Pointer { .. });
                match first.text {
                    "[" if self.is_unbounded && count < u32::MAX => Ok(Type::Array(count, element)),
                    "[" => bounded(Type::Array(count, element)),
                    _ if scalar && count > 0 => bounded(Type::Vector(count, element)),
                    _ => Err(Fault::Malformed("a vector holds one or more integers, floats or pointers".into())),
                }
            }
            _ if first.kind == Kind::Local => self.named(first, depth),
            other => unmodelled(format!("the type `{other:.60}`")),
        }
    }

    fn structure(&self, inside: Cursor, packed: bool, depth: usize) -> Parsed<Type> {
        if self.is_unbounded {
            let fields =
                inside.items().take(MAX_PARTS as usize + 1).map(|mut field| self.read_nested(&mut field, depth));
            let fields: Vec<Type> = fields.collect::<Parsed<_>>()?;
            let nodes = fields.iter().map(nodes).sum::<u64>();
            return if nodes > MAX_PARTS { too_large() } else { Ok(Type::Struct { fields, packed }) };
        }
        let mut total = 0;
        let fields = inside.items().map(|mut field| {
            let field = self.read_nested(&mut field, depth)?;
            total += parts(&field);
            if total > MAX_PARTS { too_large() } else { Ok(field) }
        });
        bounded(Type::Struct { fields: fields.collect::<Parsed<_>>()?, packed })
    }

    fn named(&self, token: Token, depth: usize) -> Parsed<Type> {
        let name = token.name();
        if let Some(known) = self.resolved.borrow().get(&*name) {
            return known.clone();
        }
        let Some(definition) = self.definitions.get(&*name) else {
            return Err(Fault::Malformed(format!("expected a type, found `{:.60}`", token.text)));
        };
        let ty = self.read_nested(&mut Cursor(definition), depth);
        self.resolved.borrow_mut().insert(name.into_owned(), ty.clone());
        ty
    }

    pub fn pointer(&self, address_space: u32) -> Parsed<Type> {
        let stated = self.data_layout.split('-').find_map(|entry| {
            let mut fields = entry.strip_prefix('p')?.split(':');
            (fields.next()?.parse().unwrap_or(0) == address_space).then(|| fields.next()?.parse().ok())?
        });
        let triple = self.triple.as_deref().unwrap_or_default();
        let bits = match (stated, address_space) {
            (Some(bits @ (32 | 64)), _) => bits,
            (None | Some(128), 8) if self.storage.is_some() && triple.starts_with("amdgcn") => 128,
            (None, 0 | 1 | 4) => 64,
            (None, 3 | 5) if triple.starts_with("nvptx64") => 64,
            (None, 2 | 3 | 5 | 6) if triple.starts_with("amdgcn") => 32,
            _ => return unmodelled(format!("a pointer into address space {address_space}")),
        };
        Ok(Type::Pointer { address_space, bits })
    }
}

fn nodes(ty: &Type) -> u64 {
    match ty {
        Type::Array(_, element) => nodes(element) + 1,
        Type::Struct { fields, .. } => fields.iter().map(nodes).sum::<u64>() + 1,
        _ => 1,
    }
}

fn parts(ty: &Type) -> u64 {
    match ty {
        Type::Vector(count, element) | Type::Array(count, element) => u64::from(*count).max(1) * parts(element) + 1,
        Type::Struct { fields, .. } => fields.iter().map(parts).sum::<u64>() + 1,
        _ => 1,
    }
}

fn bounded(ty: Type) -> Parsed<Type> {
    if parts(&ty) > MAX_PARTS + 1 || ty.bits() > MAX_VALUE_BITS { too_large() } else { Ok(ty) }
}

fn too_large() -> Parsed<Type> {
    over_limit(format!("{MAX_PARTS} elements or {MAX_VALUE_BITS} bits for a value"))
}

fn over_limit(limit: String) -> Parsed<Type> {
    Err(Fault::Unmodelled(format!("the type is over the limit of {limit}")))
}
