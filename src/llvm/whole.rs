//! IR as it is read to be run whole: with memory, calls, floats and the addresses of variables.

use rustc_hash::FxHashMap;

use super::Module;
use super::instruction::{Instruction, Literal};
use crate::machine::{Order, Request};
use crate::target::Type;

/// In its module `bfloat` is `Type::Float(16)`, which [`Instruction::has_bfloat`] tells from `half`.
pub struct Whole {
    pub module: Module,
    pub variables: FxHashMap<String, Variable>,
    /// The string attributes of the functions that are only declared.
    pub declarations: FxHashMap<String, Vec<(String, String)>>,
    pub storage: Storage,
}

/// A global variable.
#[derive(Clone, Debug)]
pub struct Variable {
    pub address_space: u32,
    pub is_constant: bool,
    /// Whether this is its only definition, so that it has no more bytes than its type.
    pub is_definite: bool,
    /// `None` if its type is not modelled.
    pub bytes: Option<u64>,
    pub align: u64,
    pub contents: Contents,
}

/// What a constant holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Contents {
    /// It is defined elsewhere, or may change.
    Open,
    /// `None` where a byte is left open.
    Bytes(Vec<Option<u8>>),
    Unread,
}

/// An operation that only [`Whole`] has. Its operands are in the order written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Load(Manner),
    Store(Manner),
    /// `atomicrmw` with the name of its operation, or `cmpxchg`.
    Update(String, Manner),
    Fence(Request),
    /// The first operand, plus each other times its stride, plus `bytes`.
    Offset {
        strides: Vec<u64>,
        bytes: u64,
    },
    Allocate {
        bytes: u64,
        align: u64,
    },
    CastSpace,
    /// Arithmetic or a conversion, which the opcode names.
    Float,
    /// If the instruction names no callee, that is the first operand.
    Call {
        convention: Option<String>,
        properties: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Manner {
    pub align: u32,
    pub order: Order,
    pub request: Request,
    pub is_invariant: bool,
}

impl Manner {
    pub fn plain(align: u32) -> Manner {
        Manner { align, order: Order::Plain, request: Request::default(), is_invariant: false }
    }
}

/// The address of a function or a variable, moved by some bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub name: String,
    pub address_space: u32,
    /// Whether it was cast to the generic space.
    pub is_cast: bool,
    pub bytes: u64,
}

impl Instruction {
    pub fn may_contract(&self) -> bool {
        self.pattern.split(' ').any(|word| matches!(word, "contract" | "fast"))
    }

    pub fn has_bfloat(&self) -> bool {
        self.pattern.split(' ').any(|word| word == "bfloat")
    }
}

/// How types lie in memory, by the vendors' data layouts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Storage {
    /// No integer is aligned to more bytes.
    pub widest_integer: u64,
}

/// Bytes of a value in memory, which hold `count` of its scalars side by side.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub offset: u64,
    pub count: usize,
    pub width: u32,
}

impl Run {
    pub fn bytes(self) -> u32 {
        (self.count as u32 * self.width).div_ceil(8)
    }
}

impl Storage {
    /// The bytes that a type takes in an array, and its alignment.
    pub fn size(self, ty: &Type) -> (u64, u64) {
        let (bytes, align) = match ty {
            Type::Void => (0, 1),
            Type::Array(count, element) => {
                let (bytes, align) = self.size(element);
                (bytes.saturating_mul((*count).into()), align)
            }
            Type::Struct { fields, packed } => {
                let (starts, align) = self.places(fields, *packed);
                (starts[fields.len()], align)
            }
            Type::Vector(count, element) => {
                let bytes = (u64::from(*count) * u64::from(element.bits())).div_ceil(8);
                (bytes, bytes.next_power_of_two())
            }
            Type::Int(bits) | Type::Float(bits) | Type::Pointer { bits, .. } => {
                let (bytes, is_integer) = (u64::from(bits.div_ceil(8)), matches!(ty, Type::Int(_)));
                (bytes, bytes.next_power_of_two().min(if is_integer { self.widest_integer } else { u64::MAX }))
            }
        };
        (bytes.min(1 << 60).next_multiple_of(align), align)
    }

    /// Where each field starts and the last one ends, and the alignment of the whole.
    pub fn places(self, fields: &[Type], packed: bool) -> (Vec<u64>, u64) {
        let (mut starts, mut end, mut widest) = (Vec::new(), 0u64, 1);
        for (bytes, align) in fields.iter().map(|field| self.size(field)) {
            let align = if packed { 1 } else { align };
            starts.push(end.next_multiple_of(align));
            (end, widest) = ((end.next_multiple_of(align) + bytes).min(1 << 60), widest.max(align));
        }
        starts.push(end);
        (starts, widest)
    }

    /// Where the scalars of `ty` are, in order.
    pub fn runs(self, ty: &Type) -> Vec<Run> {
        let at =
            |ty: &Type, start: u64| self.runs(ty).into_iter().map(move |run| Run { offset: run.offset + start, ..run });
        match ty {
            Type::Void => Vec::new(),
            Type::Array(count, element) => {
                (0..u64::from(*count)).flat_map(|index| at(element, index * self.size(element).0)).collect()
            }
            Type::Struct { fields, packed } => {
                fields.iter().zip(self.places(fields, *packed).0).flat_map(|(field, start)| at(field, start)).collect()
            }
            Type::Vector(count, element) => vec![Run { offset: 0, count: *count as usize, width: element.bits() }],
            _ => vec![Run { offset: 0, count: 1, width: ty.bits() }],
        }
    }

    /// The bytes of a constant, if it is made of numbers in whole bytes.
    pub fn contents(self, ty: &Type, literals: &[Literal]) -> Contents {
        let (mut bytes, mut literals) = (vec![None; self.size(ty).0 as usize], literals.iter().cycle());
        for Run { offset, count, width } in self.runs(ty) {
            for (start, literal) in
                (offset as usize..).step_by(width.div_ceil(8) as usize).zip(literals.by_ref().take(count))
            {
                let digits = match literal {
                    Literal::Bits(bits) if count == 1 || width % 8 == 0 => bits.to_bytes_le(),
                    Literal::Undef | Literal::Poison => continue,
                    _ => return Contents::Unread,
                };
                let own = bytes[start..].iter_mut().take(width.div_ceil(8) as usize);
                own.enumerate().for_each(|(index, byte)| *byte = Some(digits.get(index).copied().unwrap_or(0)));
            }
        }
        Contents::Bytes(bytes)
    }
}
