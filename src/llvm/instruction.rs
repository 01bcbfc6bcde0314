//! Instructions and their operands.

use std::ops::Range;

use num_bigint::BigUint;

use super::intrinsic::Intrinsic;
use super::module::{Attributes, BlockId, Location, ValueId};
use super::whole::{Address, Effect};
use crate::target::Type;
use crate::term::FloatOrder;

/// No name is spelled so.
pub const VALUE: &str = "%?";
pub const BLOCK: &str = "%:";

#[derive(Clone, Debug)]
pub struct Instruction {
    pub line: u32,
    /// From the result's name to the last attachment.
    pub span: Range<usize>,
    /// Such as `add`, `load`, `call` or `#dbg_value`.
    pub opcode: String,
    /// Its tokens without the result's name and the source line, with [`VALUE`] and [`BLOCK`] for local names.
    pub pattern: String,
    /// The name of a directly called function.
    pub callee: Option<String>,
    pub result: Option<ValueId>,
    pub operation: Operation,
    pub flags: Flags,
    /// In the order written, with types that suit the operation. Empty unless that is modelled.
    pub operands: Vec<Operand>,
    /// What a call says about its result, and then about each argument.
    pub attributes: Vec<Attributes>,
    /// Every value that is mentioned, whatever the operation.
    pub uses: Vec<ValueId>,
    /// Every block that is mentioned, in order: a terminator's successors, or a phi's sources.
    pub blocks: Vec<BlockId>,
    /// What an instruction that is not modelled does with addresses, where that is plain.
    pub access: Option<Box<Access>>,
    /// From the `!dbg` attachment.
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Binary(Binary),
    Compare(Predicate),
    FloatCompare(FloatOrder),
    FloatNegate,
    /// `trunc`, `zext`, `ptrtoint` and `inttoptr`.
    Resize,
    SignExtend,
    Bitcast,
    Select,
    Freeze,
    /// The field that covers these of the aggregate's scalars.
    ExtractValue(Range<usize>),
    InsertValue(Range<usize>),
    ExtractElement,
    InsertElement,
    Shuffle,
    Intrinsic(Intrinsic),
    Assembly(Box<InlineAssembly>),
    Phi,
    Branch,
    /// The operands are the value and each case; the first block is the default.
    Switch,
    Return,
    Unreachable,
    /// Debug information and other markers that change no value.
    Ignored,
    Effect(Box<Effect>),
    /// With the reason.
    Unmodelled(String),
}

#[derive(Clone, Debug)]
pub enum Access {
    /// `base`, plus each index times its stride, plus `bytes`.
    Offset { base: Operand, indices: Vec<(Operand, u64)>, bytes: u64 },
    Load {
        address: Operand,
        ty: Type,
        /// The first value in its `!range`.
        least: Option<BigUint>,
    },
    /// The address is missing if it is no plain value.
    Store { value: Operand, address: Option<Operand> },
    /// `atomicrmw`, with the name of its operation.
    Update { operation: String, address: Operand, value: Operand },
    /// `memcpy` and `memmove` with an address as the source, and `memset` with a byte.
    Copy { to: Operand, source: Operand, count: Operand },
}

/// Both without their escapes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineAssembly {
    pub text: String,
    pub constraints: String,
    /// `sideeffect`: it keeps its order among its like.
    pub has_side_effects: bool,
    /// Whether a compiler must keep the call under the same active lanes.
    pub is_convergent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div(Signedness),
    Rem(Signedness),
    Shl,
    Shr(Signedness),
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    Unsigned,
    Signed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    Equal,
    NotEqual,
    Less(Signedness),
    AtMost(Signedness),
    Greater(Signedness),
    AtLeast(Signedness),
}

/// The flags that change an instruction's meaning, under LLVM's names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub nuw: bool,
    pub nsw: bool,
    pub exact: bool,
    pub disjoint: bool,
    pub nneg: bool,
    pub samesign: bool,
    pub nnan: bool,
    pub ninf: bool,
    pub nsz: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub ty: Type,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    Value(ValueId),
    /// A literal for each scalar, or one for all of them.
    Constant(Vec<Literal>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Bits(BigUint),
    Undef,
    Poison,
    Address(Box<Address>),
}

impl Instruction {
    /// Whether NVIDIA's code for it may change the carry flag. llc adds integers of over 64 bits with it.
    pub fn disturbs_carry(&self) -> bool {
        let is_wide = || self.operands.iter().any(|operand| element(&operand.ty).bits() > 64);
        match self.operation {
            Operation::Binary(Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr(_)) => false,
            Operation::Binary(_) | Operation::Compare(_) | Operation::Intrinsic(_) => is_wide(),
            Operation::Unmodelled(_) | Operation::Effect(_) => {
                self.is_call() && !self.callee.as_ref().is_some_and(|it| it.starts_with("llvm."))
            }
            _ => false,
        }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.opcode.as_str(), "call" | "invoke" | "callbr")
    }

    pub fn is_debug(&self) -> bool {
        self.opcode.starts_with("#dbg_") || self.callee.as_ref().is_some_and(|name| name.starts_with("llvm.dbg."))
    }
}

/// A vector's element, or else the type itself.
pub fn element(ty: &Type) -> &Type {
    match ty {
        Type::Vector(_, element) => element,
        _ => ty,
    }
}

/// `ty` with its element replaced.
pub fn with_element(ty: &Type, element: Type) -> Type {
    match ty {
        Type::Vector(count, _) => Type::Vector(*count, Box::new(element)),
        _ => element,
    }
}

/// The type as IR spells it.
pub fn type_name(ty: &Type) -> String {
    match ty {
        Type::Void => "void".into(),
        Type::Int(bits) => format!("i{bits}"),
        Type::Float(16) => "half".into(),
        Type::Float(32) => "float".into(),
        Type::Float(_) => "double".into(),
        Type::Pointer { address_space, .. } => format!("ptr addrspace({address_space})"),
        Type::Vector(count, element) => format!("<{count} x {}>", type_name(element)),
        Type::Array(count, element) => format!("[{count} x {}]", type_name(element)),
        Type::Struct { fields, packed } => {
            let fields = itertools::join(fields.iter().map(type_name), ", ");
            if *packed { format!("<{{ {fields} }}>") } else { format!("{{ {fields} }}") }
        }
    }
}
