//! The operands of loads, stores and address arithmetic. What cannot be read here is left out.

use super::Declarations;
use super::attributes::{attributes, range};
use super::constant::constant;
use super::cursor::Cursor;
use super::function::{Named, Names};
use super::lexer::Kind;
use super::types::starts_type;
use crate::llvm::instruction::{Access, Content, Literal, Operand};
use crate::target::Type;

pub fn read(opcode: &str, mut rest: Cursor, names: &Names, context: &Declarations) -> Option<Access> {
    let types = &context.types;
    let operand = |mut item: Cursor| {
        let ty = types.read(&mut item).ok()?;
        attributes(&mut item, types).ok()?;
        let content = match item.take(Kind::Local).map(|token| names.get(&token)) {
            Some(Some(Named::Value(id))) => Content::Value(id),
            Some(_) => return None,
            None => Content::Constant(constant(&mut item, &ty, types).ok()?),
        };
        Some(Operand { ty, content })
    };
    if !matches!(opcode, "load" | "store" | "atomicrmw" | "getelementptr" | "addrspacecast" | "call") {
        return None;
    }
    let before_type = rest.until(starts_type);
    let mut items = rest.items().take_while(|item| !item.peek().starts_with('!'));
    match opcode {
        "load" => {
            let bounds = rest.after("!range").and_then(|node| context.metadata.tuples.get(node.text));
            let least = bounds.and_then(|bounds| range(Cursor(bounds), types).ok()).map(|(low, _)| low);
            Some(Access::Load { ty: types.read(&mut items.next()?).ok()?, address: operand(items.next()?)?, least })
        }
        "store" => Some(Access::Store { value: operand(items.next()?)?, address: operand(items.next()?) }),
        "atomicrmw" => {
            let operation = before_type.0.last()?.text.to_owned();
            Some(Access::Update { operation, address: operand(items.next()?)?, value: operand(items.next()?)? })
        }
        "addrspacecast" => Some(Access::Offset { base: operand(items.next()?)?, indices: Vec::new(), bytes: 0 }),
        "getelementptr" => {
            let (ty, base) = (types.read(&mut items.next()?).ok()?, operand(items.next()?)?);
            offset(Type::Array(0, Box::new(ty)), base, items.map(operand).collect::<Option<_>>()?)
        }
        _ => {
            rest.until(|token| token.kind == Kind::Global);
            let callee = rest.advance()?.name();
            let is_copy = ["llvm.memcpy.", "llvm.memmove.", "llvm.memset."].iter().any(|it| callee.starts_with(it));
            let mut arguments = rest.group("(").filter(|_| is_copy)?.items().map(operand);
            Some(Access::Copy { to: arguments.next()??, source: arguments.next()??, count: arguments.next()?? })
        }
    }
}

fn offset(whole: Type, base: Operand, steps: Vec<Operand>) -> Option<Access> {
    let (mut ty, mut indices, mut bytes) = (&whole, Vec::new(), 0);
    for index in steps {
        match (ty, &index.content) {
            _ if !matches!((&index.ty, &base.ty), (Type::Int(_), Type::Pointer { .. })) => return None,
            (Type::Array(_, element) | Type::Vector(_, element), _) => {
                indices.push((index, size(element)?.0));
                ty = element;
            }
            (Type::Struct { fields, packed }, Content::Constant(literals)) => {
                let [Literal::Bits(field)] = &literals[..] else { return None };
                let field = usize::try_from(field).ok().filter(|&field| field < fields.len())?;
                bytes += places(fields, *packed)?.0[field];
                ty = &fields[field];
            }
            _ => return None,
        }
    }
    Some(Access::Offset { base, indices, bytes })
}

/// The bytes that a type takes in an array, and its alignment, where both vendors' layouts agree.
fn size(ty: &Type) -> Option<(u64, u64)> {
    match ty {
        Type::Array(count, element) => size(element).map(|(bytes, align)| (bytes * u64::from(*count), align)),
        Type::Struct { fields, packed } => {
            places(fields, *packed).map(|(starts, align)| (starts[fields.len()].next_multiple_of(align), align))
        }
        Type::Void | Type::Int(65..) => None,
        _ => Some(u64::from(ty.bits().div_ceil(8).next_power_of_two())).map(|bytes| (bytes, bytes)),
    }
}

/// Where each field starts and the last one ends, and the alignment of the whole.
fn places(fields: &[Type], packed: bool) -> Option<(Vec<u64>, u64)> {
    let (mut starts, mut end, mut widest) = (Vec::new(), 0u64, 1);
    for field in fields {
        let (bytes, align) = size(field).map(|(bytes, align)| (bytes, if packed { 1 } else { align }))?;
        starts.push(end.next_multiple_of(align));
        (end, widest) = (end.next_multiple_of(align) + bytes, widest.max(align));
    }
    starts.push(end);
    Some((starts, widest))
}
