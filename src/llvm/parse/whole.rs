//! What only a whole run needs of IR: accesses, address arithmetic, floats and global variables.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::Declarations;
use super::attributes::{properties, range};
use super::constant::constant;
use super::cursor::{Cursor, Parsed, unmodelled};
use super::lexer::{Kind, Token};
use super::operation::OperationReader;
use super::types::{Types, starts_type};
use crate::llvm::instruction::{Content, Literal, Operand, Operation, element};
use crate::llvm::module::Attributes;
use crate::llvm::whole::{Address, Contents, Effect, Manner, Storage, Variable};
use crate::machine::{Order, Request, Scope, Space, Spaces};
use crate::target::Type;

/// The largest constant whose contents are read.
const MAX_TABLE_BYTES: u64 = 1 << 20;

const ORDERINGS: [&str; 6] = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

impl OperationReader<'_> {
    /// `None` for an opcode that every reading has, or that none has.
    pub(super) fn effect(&mut self, opcode: &str) -> Option<Parsed<Operation>> {
        let typed = match opcode {
            "load" | "store" | "atomicrmw" | "cmpxchg" => self.access(opcode),
            "fence" => self.request().map(|request| (Effect::Fence(request), Type::Void)),
            "getelementptr" => self.offset(),
            "alloca" => self.allocation(),
            "fadd" | "fsub" | "fmul" | "fdiv" | "frem" => self.pair().map(|ty| (Effect::Float, ty)),
            "fptrunc" | "fpext" | "fptoui" | "fptosi" | "uitofp" | "sitofp" => self.conversion(Effect::Float),
            "addrspacecast" => self.conversion(Effect::CastSpace),
            _ => return None,
        };
        self.cursor = Cursor(&[]);
        Some(typed.and_then(|(effect, ty)| self.gives(true, ty, Operation::Effect(Box::new(effect)))))
    }

    fn conversion(&mut self, effect: Effect) -> Parsed<(Effect, Type)> {
        let from = self.operand()?;
        self.cursor.expect("to")?;
        let to = self.ty()?;
        if from.scalars().len() == to.scalars().len() {
            Ok((effect, to))
        } else {
            self.cursor.expected("types of one shape")
        }
    }

    /// The order that the rest of an atomic access or a fence asks for.
    fn request(&self) -> Parsed<Request> {
        let has = |words: &[&str]| self.cursor.0.iter().any(|token| words.contains(&token.text));
        let stated = self.cursor.0.iter().skip_while(|token| token.text != "syncscope").nth(2);
        let stated = stated.map_or("", |token| token.text.trim_matches('"'));
        let scope = match stated.trim_end_matches("one-as").trim_end_matches('-') {
            _ if !has(&ORDERINGS[1..]) => Scope::Wave,
            "singlethread" | "wavefront" => Scope::Wave,
            "workgroup" | "block" => Scope::Group,
            "cluster" => Scope::Cluster,
            "agent" | "device" => Scope::Device,
            "" => Scope::System,
            _ => return unmodelled(format!("the scope `{stated:.60}`")),
        };
        let tag = self.attachments.after("!mmra").and_then(|node| self.context.metadata.tuples.get(node.text));
        let tag: Option<String> = tag.map(|tokens| tokens.iter().map(|token| token.text).collect());
        let is_only = |name: &str| tag == Some(format!("!\"amdgpu-synchronize-as\",!\"{name}\""));
        let only = [("local", Space::Shared), ("global", Space::Global)].into_iter().find(|(name, _)| is_only(name));
        Ok(Request {
            scope,
            acquires: has(&["acquire", "acq_rel", "seq_cst"]),
            releases: has(&["release", "acq_rel", "seq_cst"]),
            is_total: has(&["seq_cst"]),
            is_volatile: false,
            is_within_space: stated.ends_with("one-as"),
            only: only.map(|(_, space)| Spaces::of(space)),
        })
    }

    fn access(&mut self, opcode: &str) -> Parsed<(Effect, Type)> {
        let before = self.cursor.until(starts_type);
        let (accessed, pointer) = match opcode {
            "load" => (self.ty()?, self.cursor.expect(",").and_then(|()| self.operand())?),
            "store" => self.operands().map(|[value, pointer]| (value, pointer))?,
            "atomicrmw" => self.operands().map(|[pointer, value]| (value, pointer))?,
            _ => self.operands().map(|[pointer, value, _]| (value, pointer))?,
        };
        if !matches!(pointer, Type::Pointer { .. }) {
            return self.cursor.expected("a pointer");
        }
        let strongest = ORDERINGS.iter().rposition(|word| self.cursor.0.iter().any(|token| token.text == *word));
        let order = match strongest {
            Some(2..) => Order::Synchronizing,
            Some(_) => Order::Atomic,
            None if before.0.iter().any(|token| token.text == "volatile") => Order::Volatile,
            None => Order::Plain,
        };
        let natural = self.context.storage().size(&accessed).1;
        let align = alignment(self.cursor)?.unwrap_or(natural).min(1 << 12) as u32;
        let request = match (order, self.request()?) {
            (Order::Volatile, request) => Request { scope: Scope::System, is_volatile: true, ..request },
            (_, request) => Request {
                acquires: request.acquires && opcode != "store",
                releases: request.releases && opcode != "load",
                ..request
            },
        };
        let manner =
            Manner { align, order, request, is_invariant: self.attachments.after("!invariant.load").is_some() };
        Ok(match opcode {
            "load" => {
                let bounds =
                    self.attachments.after("!range").and_then(|node| self.context.metadata.tuples.get(node.text));
                let range = bounds.and_then(|bounds| range(Cursor(bounds), &self.context.types).ok());
                let noundef = self.attachments.after("!noundef").is_some();
                self.instruction.attributes.push(Attributes {
                    ranges: Vec::from_iter(range),
                    noundef,
                    ..Default::default()
                });
                (Effect::Load(manner), accessed)
            }
            "store" => (Effect::Store(manner), Type::Void),
            "atomicrmw" => (Effect::Update(before.0.last().map_or("", |it| it.text).to_owned(), manner), accessed),
            _ => {
                let result = Type::Struct { fields: vec![accessed, Type::Int(1)], packed: false };
                (Effect::Update(opcode.to_owned(), manner), result)
            }
        })
    }

    fn offset(&mut self) -> Parsed<(Effect, Type)> {
        self.cursor.until(starts_type);
        let whole = self.context.large_types.read(&mut self.cursor)?;
        while self.cursor.eat(",") {
            self.operand()?;
        }
        let operands = &self.instruction.operands;
        let Some((base, indices)) = operands.split_first() else { return self.cursor.expected("a pointer") };
        let fits = |index: &Operand| matches!(element(&index.ty), Type::Int(_));
        if !matches!(element(&base.ty), Type::Pointer { .. }) || !indices.iter().all(fits) {
            return self.cursor.expected("a pointer and integers");
        }
        let (strides, bytes) = strides(self.context.storage(), whole, indices)?;
        let count = operands.iter().find_map(|it| if let Type::Vector(count, _) = it.ty { Some(count) } else { None });
        let pointer = element(&base.ty).clone();
        Ok((
            Effect::Offset { strides, bytes },
            count.map_or(pointer.clone(), |count| Type::Vector(count, pointer.into())),
        ))
    }

    fn allocation(&mut self) -> Parsed<(Effect, Type)> {
        let (size, natural) = self.context.storage().size(&self.context.large_types.read(&mut self.cursor)?);
        let (mut count, mut address_space) = (1, 0);
        for mut item in self.cursor.items() {
            if item.eat("addrspace") {
                address_space = item.skip().number()?;
            } else if item.0.first().is_some_and(starts_type) {
                item.advance();
                count = item.number::<u64>().or_else(|_| unmodelled("an `alloca` of a variable size"))?;
            }
        }
        let effect =
            Effect::Allocate { bytes: size.saturating_mul(count), align: alignment(self.cursor)?.unwrap_or(natural) };
        Ok((effect, self.context.types.pointer(address_space)?))
    }
}

fn alignment(cursor: Cursor) -> Parsed<Option<u64>> {
    let Some(token) = cursor.after("align") else { return Ok(None) };
    let align = token.text.parse().ok().filter(|align: &u64| align.is_power_of_two());
    align.map_or_else(|| unmodelled("this alignment"), |align| Ok(Some(align)))
}

/// The stride of each index, which is 0 for a field's number, and the bytes before those fields.
fn strides(storage: Storage, whole: Type, indices: &[Operand]) -> Parsed<(Vec<u64>, u64)> {
    let whole = Type::Array(0, Box::new(whole));
    let (mut ty, mut strides, mut bytes) = (&whole, Vec::new(), 0u64);
    for index in indices {
        match (ty, &index.content) {
            (Type::Vector(_, element), _) if storage.size(element).0 * 8 != u64::from(element.bits()) => {
                return unmodelled("an index into a vector of odd elements");
            }
            (Type::Array(_, element) | Type::Vector(_, element), _) => {
                strides.push(storage.size(element).0);
                ty = element;
            }
            (Type::Struct { fields, packed }, Content::Constant(literals)) => {
                let [Literal::Bits(field)] = &literals[..] else { return unmodelled("this field") };
                let Some(field) = usize::try_from(field).ok().filter(|&field| field < fields.len()) else {
                    return unmodelled("this field");
                };
                strides.push(0);
                bytes = bytes.wrapping_add(storage.places(fields, *packed).0[field]);
                ty = &fields[field];
            }
            _ => return unmodelled("this index"),
        }
    }
    Ok((strides, bytes))
}

/// A pointer that is a name, or an expression over one. `cursor` is at what follows `first`.
pub fn address(first: Token, cursor: &mut Cursor, ty: &Type, types: &Types, storage: Storage) -> Parsed<Literal> {
    let &Type::Pointer { address_space, bits } = ty else { return unmodelled("this constant expression") };
    if first.kind == Kind::Global {
        let name = first.name().trim_start_matches('\u{1}').to_owned();
        return Ok(Literal::Address(Box::new(Address { name, address_space, is_cast: false, bytes: 0 })));
    }
    cursor.until(|token| token.text == "(");
    let mut items = cursor.skip().items();
    let operand = |item: Option<Cursor>| {
        let mut item = item.unwrap_or(Cursor(&[]));
        let ty = types.read(&mut item)?;
        Ok(Operand { content: Content::Constant(constant(&mut item, &ty, types)?), ty })
    };
    let whole = match first.text {
        "getelementptr" => Some(types.unbounded().read(&mut items.next().unwrap_or(Cursor(&[])))?),
        _ => None,
    };
    let Content::Constant(base) = operand(items.next())?.content else { unreachable!("it was read as a constant") };
    match (first.text, &base[..], whole) {
        ("inttoptr", [Literal::Bits(value)], _) => Ok(Literal::Bits(value & crate::term::ones(bits))),
        ("addrspacecast", [Literal::Address(inner)], _) if address_space == 0 && !inner.is_cast => {
            Ok(Literal::Address(Box::new(Address { is_cast: true, ..(**inner).clone() })))
        }
        (_, [Literal::Address(inner)], Some(whole)) => {
            let indices = items.map(|item| operand(Some(item))).collect::<Parsed<Vec<_>>>()?;
            let (strides, mut bytes) = strides(storage, whole, &indices)?;
            for (index, stride) in indices.iter().zip(strides) {
                let (Type::Int(width @ ..=64), Content::Constant(literals)) = (&index.ty, &index.content) else {
                    return unmodelled("this index");
                };
                let [Literal::Bits(value)] = &literals[..] else { return unmodelled("this index") };
                let value = (value.iter_u64_digits().next().unwrap_or(0) << (64 - width)) as i64 >> (64 - width);
                bytes = bytes.wrapping_add(stride.wrapping_mul(value as u64));
            }
            Ok(Literal::Address(Box::new(Address { bytes: inner.bytes.wrapping_add(bytes), ..(**inner).clone() })))
        }
        _ => unmodelled(format!("the constant expression `{:.60}`", first.text)),
    }
}

impl Declarations<'_> {
    pub(super) fn storage(&self) -> Storage {
        self.types.storage.unwrap_or_default()
    }

    pub(super) fn variables(&self, statements: &[Vec<Token>]) -> FxHashMap<String, Variable> {
        let definitions = statements.iter().filter(|statement| statement[0].kind == Kind::Global);
        definitions
            .filter_map(|statement| Some((statement[0].name().into_owned(), self.variable(statement)?)))
            .collect()
    }

    fn variable(&self, statement: &[Token]) -> Option<Variable> {
        let mut cursor = Cursor(statement);
        let mut before = cursor.until(|token| matches!(token.text, "global" | "constant"));
        let is_open = before.0.iter().any(|token| token.text == "externally_initialized");
        let linkages = ["external", "extern_weak", "weak", "linkonce", "common", "appending"];
        let is_definite = !before.0.iter().any(|token| linkages.contains(&token.text));
        let is_constant = cursor.advance()?.text == "constant";
        before.until(|token| token.text == "addrspace");
        let address_space = if before.eat("addrspace") { before.skip().number().ok()? } else { 0 };
        let ty = self.large_types.read(&mut cursor).ok();
        let size = ty.as_ref().map(|ty| self.storage().size(ty));
        let align = alignment(cursor).ok()?.or(size.map(|(_, align)| align)).unwrap_or(1);
        let contents = match (&ty, size) {
            _ if !is_constant || is_open || matches!(cursor.peek(), "" | ",") => Contents::Open,
            (Some(ty), Some((..=MAX_TABLE_BYTES, _))) => {
                let literals = match cursor.eat("c") {
                    true => cursor.take(Kind::String).map(|token| string_bytes(token.text)),
                    false => constant(&mut cursor, ty, &self.large_types).ok(),
                };
                literals.map_or(Contents::Unread, |literals| self.storage().contents(ty, &literals))
            }
            _ => Contents::Unread,
        };
        Some(Variable { address_space, is_constant, is_definite, bytes: size.map(|(bytes, _)| bytes), align, contents })
    }

    pub(super) fn declarations(&self, statements: &[Vec<Token>]) -> FxHashMap<String, Vec<(String, String)>> {
        let declare = |statement: &Vec<Token>| {
            let name = statement.iter().find(|token| token.kind == Kind::Global)?.name().into_owned();
            let groups = statement.iter().filter_map(|token| self.attribute_groups.get(token.text)).flatten().cloned();
            Some((name, properties(Cursor(statement)).into_iter().chain(groups).collect()))
        };
        statements.iter().filter(|statement| statement[0].text == "declare").filter_map(declare).collect()
    }
}

fn string_bytes(quoted: &str) -> Vec<Literal> {
    let (mut rest, mut bytes) = (quoted.trim_matches('"').as_bytes(), Vec::new());
    while let [first, after @ ..] = rest {
        let escaped = after.get(..2).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
        let (byte, length) = match (first, escaped) {
            (b'\\', Some(byte)) => (byte, 3),
            (b'\\', None) if after.first() == Some(&b'\\') => (b'\\', 2),
            _ => (*first, 1),
        };
        bytes.push(Literal::Bits(BigUint::from(byte)));
        rest = &rest[length..];
    }
    bytes
}
