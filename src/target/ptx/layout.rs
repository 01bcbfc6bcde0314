//! llc's calling convention: every argument and the result is a `.param`, laid out as in memory.

use super::{Function, Ptx};
use crate::target::{Extension, Layout, Parameter, Piece, Place, Signature, Type};

const MAX_BYTES: u32 = 1 << 16;

/// How llc declares an argument or result.
#[derive(Clone, Copy, Debug)]
pub(super) struct Declaration {
    pub bytes: u32,
    pub align: u32,
    /// Declared as bytes, not as one `.bN`.
    pub is_array: bool,
}

impl Declaration {
    pub fn of(ty: &Type) -> Declaration {
        let (bytes, align) = size_and_align(ty);
        match ty {
            Type::Int(..128) | Type::Float(32..) | Type::Pointer { .. } => {
                Declaration { bytes: bytes.max(4), align: bytes.max(4), is_array: false }
            }
            _ => Declaration { bytes, align: align.min(128), is_array: true },
        }
    }
}

fn size_and_align(ty: &Type) -> (u32, u32) {
    let (size, align) = match ty {
        Type::Void => (0, 1),
        Type::Int(bits) | Type::Float(bits) | Type::Pointer { bits, .. } => {
            (bits.div_ceil(8), bits.div_ceil(8).next_power_of_two().min(32))
        }
        Type::Vector(..) => (ty.bits().div_ceil(8), ty.bits().div_ceil(8).next_power_of_two()),
        Type::Array(count, element) => {
            let (size, align) = size_and_align(element);
            (size * count, align)
        }
        Type::Struct { fields, packed } => fields.iter().map(size_and_align).fold((0u32, 1), |(end, most), field| {
            let align = if *packed { 1 } else { field.1 };
            (end.next_multiple_of(align) + field.0, most.max(align))
        }),
    };
    (size.next_multiple_of(align), align)
}

/// Appends each scalar's byte offset and bits.
fn place_scalars(ty: &Type, mut offset: u32, scalars: &mut Vec<(u32, u32)>) -> Result<(), String> {
    match ty {
        Type::Void => {}
        Type::Int(bits) | Type::Float(bits) | Type::Pointer { bits, .. } => scalars.push((offset, *bits)),
        // llc sizes these as packed bits, and then reads a byte or more for each element.
        Type::Vector(_, element) if 8 * size_and_align(element).0 != element.bits() => {
            return Err(format!("llc has no consistent layout in PTX for a vector of i{}", element.bits()));
        }
        Type::Vector(count, element) | Type::Array(count, element) => {
            let stride = size_and_align(element).0;
            (0..*count).try_for_each(|index| place_scalars(element, offset + index * stride, scalars))?;
        }
        Type::Struct { fields, packed } => {
            let mut end = 0u32;
            for field in fields {
                let (size, align) = size_and_align(field);
                let padding = if *packed { 0 } else { end.next_multiple_of(align) - end };
                place_scalars(field, offset + padding, scalars)?;
                (end, offset) = (end + padding + size, offset + padding + size);
            }
        }
    }
    Ok(())
}

fn add_pieces(parameter: &Parameter, place: impl Fn(u16) -> Place, pieces: &mut Vec<Piece>) -> Result<(), String> {
    match Declaration::of(&parameter.ty).bytes {
        0 => return Err("PTX has no empty arguments or results".into()),
        bytes if bytes > MAX_BYTES => return Err(format!("an argument or result is over {MAX_BYTES} bytes")),
        _ => {}
    }
    let extension = if matches!(parameter.ty, Type::Int(_)) { parameter.extension } else { Extension::Unspecified };
    let words = parameter.ty.bits().div_ceil(32);
    if extension != Extension::Unspecified && words > 1 && words % 2 == 1 {
        return Err(format!("extending an i{} over a further word is not modelled", parameter.ty.bits()));
    }
    let mut scalars = Vec::new();
    place_scalars(&parameter.ty, 0, &mut scalars)?;
    let first = pieces.last().map_or(0, |piece| piece.scalar + 1);
    for (scalar, (offset, width)) in (first..).zip(scalars) {
        let mut scalar_bit = 0;
        while scalar_bit < width {
            let (word, place_bit) = ((8 * offset + scalar_bit) / 32, (8 * offset + scalar_bit) % 32);
            let bits = (width - scalar_bit).min(32 - place_bit);
            pieces.push(Piece { scalar, scalar_bit, bits, place: place(word as u16), place_bit, extension });
            scalar_bit += bits;
        }
    }
    Ok(())
}

impl Ptx {
    pub fn layout(self, signature: &Signature) -> Result<Layout, String> {
        let mut layout = Layout::default();
        for (index, parameter) in signature.parameters.iter().enumerate() {
            let index = u16::try_from(index).map_err(|_| "there are too many arguments")?;
            add_pieces(parameter, |word| Place::Parameter { index, word }, &mut layout.arguments)?;
        }
        if signature.result.ty != Type::Void {
            add_pieces(&signature.result, |word| Place::Result { word }, &mut layout.results)?;
        }
        Ok(layout)
    }
}

impl Function {
    /// Whether its arguments and results have the sizes of `signature`'s. A narrow value may come
    /// in a word or in its own size.
    pub fn check_signature(&self, signature: &Signature) -> Result<(), String> {
        let (found, wanted) = (self.parameters.len(), signature.parameters.len());
        if found != wanted {
            return Err(format!("`{}` takes {found} arguments, but the source takes {wanted}", self.name));
        }
        let arguments = self.parameters.iter().zip(&signature.parameters).enumerate();
        let arguments = arguments.map(|(index, (found, wanted))| (format!("argument {index}"), found.bytes, wanted));
        for (what, found, wanted) in
            arguments.chain([("the result".to_owned(), self.result_bytes(), &signature.result)])
        {
            let (mut scalars, bytes) = (Vec::new(), Declaration::of(&wanted.ty).bytes);
            place_scalars(&wanted.ty, 0, &mut scalars)?;
            let least = scalars.last().map_or(0, |(offset, bits)| offset + bits.div_ceil(8));
            if !(least..=bytes.next_multiple_of(4)).contains(&found) {
                return Err(format!("{what} of `{}` has {found} bytes, but the source's has {bytes}", self.name));
            }
        }
        Ok(())
    }
}
