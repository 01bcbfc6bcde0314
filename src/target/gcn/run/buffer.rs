//! Uses of a buffer that is not scratch memory. Each is a signal, as what it touches depends on its descriptor.
//!
//! Its operands are the words of the data, the descriptor's four, the index if there is one, and the two offsets.

use super::abi::Abi;
use super::order::named_scope;
use super::transfer::Transfer;
use crate::machine::{Contact, Port, Scope, Signal};
use crate::target::Type;
use crate::term::Term;

/// The atomic operations, as intrinsics and as `atomicrmw` name them.
const UPDATES: [(&str, &str); 12] = [
    ("swap", "xchg"),
    ("add", "add"),
    ("sub", "sub"),
    ("smin", "min"),
    ("umin", "umin"),
    ("smax", "max"),
    ("umax", "umax"),
    ("and", "and"),
    ("or", "or"),
    ("xor", "xor"),
    ("inc", "uinc_wrap"),
    ("dec", "udec_wrap"),
];

/// Where generation 12's intrinsics have their scope.
const SCOPE_BITS: u64 = 0x18;

#[derive(Clone, Debug)]
pub struct BufferUse {
    /// `load`, `store` or the name of an atomic operation.
    pub operation: &'static str,
    pub bytes: u32,
    pub is_indexed: bool,
    /// Whether the descriptor's format converts each word.
    pub converts: bool,
}

pub(super) fn update_named(name: &str) -> Option<&'static str> {
    UPDATES.iter().find(|(known, _)| *known == name).map(|&(_, operation)| operation)
}

impl BufferUse {
    /// `name` is without `llvm.amdgcn.` and without types.
    pub fn of_intrinsic(name: &str, first_operand: Option<&Type>, result: &Type) -> Option<BufferUse> {
        let (kind, rest) = name.split_once('.').filter(|(kind, _)| matches!(*kind, "raw" | "struct"))?;
        let rest = rest.trim_start_matches("ptr.").strip_prefix("buffer.")?;
        let (rest, converts) = rest.strip_suffix(".format").map_or((rest, false), |rest| (rest, true));
        let (operation, ty) = match rest {
            "load" => ("load", result),
            "store" => ("store", first_operand?),
            _ => (update_named(rest.strip_prefix("atomic.")?)?, result),
        };
        let width = ty.scalars().first()?.bits();
        let is_plain =
            !matches!(ty, Type::Struct { .. } | Type::Array(..)) && width % 8 == 0 && (width == 32 || !converts);
        is_plain.then(|| BufferUse { operation, bytes: ty.bits() / 8, is_indexed: kind == "struct", converts })
    }

    /// The cache bits among an intrinsic's `policy` that bear on what is seen. `None` if it is swizzled or volatile.
    pub fn coherence_of_intrinsic(&self, policy: u64, abi: &Abi) -> Option<u64> {
        match abi.gcn.generation() {
            12.. => (policy >> 5 == 0).then_some(policy & SCOPE_BITS),
            _ => (policy & !0x17 == 0).then_some(policy & self.coherent_bits(abi)),
        }
    }

    /// The same bits of an instruction.
    pub(super) fn coherence_of(&self, transfer: &Transfer, abi: &Abi) -> u64 {
        let bit = |word: &String| match (word.as_str(), named_scope(word)) {
            ("glc" | "sc0", _) => 1,
            ("dlc", _) => 4,
            ("sc1", _) | (_, Some(Scope::Device)) => 16,
            (_, Some(Scope::Group)) => 8,
            (_, Some(Scope::System)) => SCOPE_BITS,
            _ => 0,
        };
        let bits: u64 = transfer.policies.iter().map(bit).sum();
        if abi.gcn.generation() >= 12 { bits } else { bits & self.coherent_bits(abi) }
    }

    /// An atomic operation's lowest bit only says whether it gives the old value.
    fn coherent_bits(&self, abi: &Abi) -> u64 {
        u64::from(matches!(self.operation, "load" | "store")) | if abi.gcn.generation() >= 10 { 4 } else { 16 }
    }

    /// Without its operands.
    pub fn signal(&self, coherence: u64, when: Term) -> Signal {
        let BufferUse { operation, bytes, is_indexed, converts } = *self;
        let (index, format) =
            (if is_indexed { " by an index" } else { "" }, if converts { " in its format" } else { "" });
        let name = format!("a buffer's {operation} of {bytes} bytes{index}{format} with the cache bits {coherence}");
        let results = (0..bytes.div_ceil(4)).filter(|_| operation != "store").map(Port::Nth).collect();
        Signal {
            results,
            ..Signal::new(&name, when, if operation == "load" { Contact::Reads } else { Contact::Writes })
        }
    }
}
