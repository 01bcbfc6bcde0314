//! What a pointer is derived from, as far as its definitions show. Proofs trust this.
//!
//! A pointer is derived from the bases of its `getelementptr`s, casts, phis and selects. Only if they all lead to one
//! parameter or variable does it have an object. Every answer errs towards "it may point anywhere, and may change".

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::Runner;
use crate::kernel::ValueId;
use crate::llvm::instruction::{Content, Literal, Operand, element};
use crate::llvm::whole::Effect;
use crate::llvm::{Instruction, Operation};
use crate::machine::{Block, Object, Order, Spaces};
use crate::target::Type;

/// A pointer that is not derived from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Value(ValueId),
    Variable(String),
    Other,
}

pub fn address_space(ty: &Type) -> Option<u32> {
    if let Type::Pointer { address_space, .. } = element(ty) { Some(*address_space) } else { None }
}

/// The operands that the result of `instruction` is derived from.
fn bases(instruction: &Instruction) -> &[Operand] {
    match &instruction.operation {
        Operation::Effect(effect) if matches!(**effect, Effect::Offset { .. } | Effect::CastSpace) => {
            &instruction.operands[..1]
        }
        Operation::Phi => &instruction.operands,
        Operation::Select => &instruction.operands[1..],
        _ => &[],
    }
}

impl Runner<'_> {
    /// All that `pointer` may be derived from, each with whether the way there passes a pointer to global memory.
    fn roots(&self, pointer: &Operand) -> Vec<(Root, bool)> {
        let (mut pending, mut seen, mut roots) = (vec![(pointer, false)], FxHashSet::default(), Vec::new());
        while let Some((operand, is_global)) = pending.pop() {
            let names_global = |space| space == 1 || space == 4 && self.interface.abi.is_some();
            let is_global = is_global || address_space(&operand.ty).is_some_and(names_global);
            match &operand.content {
                Content::Value(value) if !seen.insert((*value, is_global)) => {}
                Content::Value(value) => match self.definitions.get(value).map(|it| bases(it)) {
                    Some(bases @ [_, ..]) => pending.extend(bases.iter().map(|base| (base, is_global))),
                    _ => roots.push((Root::Value(*value), is_global)),
                },
                Content::Constant(literals) => roots.push(match &literals[..] {
                    [Literal::Address(it)] => (
                        Root::Variable(it.name.clone()),
                        is_global || it.address_space <= 1 || names_global(it.address_space),
                    ),
                    _ => (Root::Other, is_global),
                }),
            }
        }
        roots
    }

    pub(super) fn root(&self, pointer: &Operand) -> Root {
        self.roots(pointer).into_iter().map(|(root, _)| root).all_equal_value().unwrap_or(Root::Other)
    }

    pub(super) fn object(&self, pointer: &Operand) -> Object {
        match self.root(pointer) {
            Root::Value(ValueId(position)) if position < self.function.parameters.len() => {
                Object::Parameter { position, is_noalias: self.function.parameters[position].noalias }
            }
            // Arrays of no size are all the same dynamic memory.
            Root::Variable(name)
                if self.whole.variables.get(&name).is_some_and(|it| it.bytes.is_some_and(|bytes| bytes > 0)) =>
            {
                Object::Variable(name)
            }
            _ => Object::Unknown,
        }
    }

    /// Whether a generic pointer points to global memory. A kernel's arguments do, and on AMD so does what constants hold.
    pub(super) fn is_global(&self, pointer: &Operand) -> bool {
        let is_generic = |value: &ValueId| self.function.values[value.0].ty.as_ref().and_then(address_space) == Some(0);
        let comes_from_host = |value: &ValueId| match self.definitions.get(value) {
            None => self.interface.is_kernel && self.function.parameters[value.0].pointee.is_none(),
            Some(load) => {
                let reads_constant = load.operands.first().is_some_and(|it| address_space(&it.ty) == Some(4));
                load.opcode == "load" && reads_constant && self.interface.abi.is_some()
            }
        };
        let is_known = |(root, is_global): &(Root, bool)| {
            *is_global || matches!(root, Root::Value(value) if is_generic(value) && comes_from_host(value))
        };
        self.roots(pointer).iter().all(is_known)
    }

    /// Whether nothing changes what is read through `pointer` while the function runs.
    pub(super) fn is_unchanging(&self, pointer: &Operand) -> bool {
        match self.object(pointer) {
            _ if matches!(address_space(&pointer.ty), Some(4 | 6)) => true,
            Object::Variable(name) => self.whole.variables[&name].is_constant,
            own @ Object::Parameter { position, is_noalias: true } => {
                let is_elsewhere = |written: Option<&Operand>| {
                    written.is_some_and(|written| self.is_own(written) || self.object(written).is_apart_from(&own))
                };
                let is_alone = !self.function.instructions().any(synchronizes);
                self.function.parameters[position].readonly
                    || is_alone && self.function.instructions().filter_map(written).all(is_elsewhere)
            }
            _ => false,
        }
    }

    /// The constant bytes by which `pointer` is past another one that is known to be in the same object.
    pub(super) fn displacement(&self, pointer: &Operand) -> i64 {
        let (mut pointer, mut total) = (pointer, 0i64);
        while let Content::Value(value) = &pointer.content
            && let Some(step) = self.definitions.get(value).filter(|it| it.pattern.contains(" inbounds "))
            && let Operation::Effect(effect) = &step.operation
            && let Effect::Offset { strides, bytes } = &**effect
        {
            let indices = step.operands[1..].iter().map(|index| match (&index.content, &index.ty) {
                (Content::Constant(literals), &Type::Int(width @ ..=64)) => match &literals[..] {
                    [Literal::Bits(bits)] => Some((u64::try_from(bits).ok()? << (64 - width)) as i64 >> (64 - width)),
                    _ => None,
                },
                _ => None,
            });
            // Each partial sum is in bounds, so the first index may be a variable.
            let indices = indices.collect_vec();
            if indices.iter().skip(1).any(Option::is_none) {
                break;
            }
            let steps =
                indices.iter().zip(strides).map(|(index, &stride)| index.unwrap_or(0).wrapping_mul(stride as i64));
            total = steps.fold(total.wrapping_add(*bytes as i64), i64::wrapping_add);
            if indices.first() == Some(&None) {
                break;
            }
            pointer = &step.operands[0];
        }
        total
    }

    /// Whether it points into an `alloca`.
    pub(super) fn is_own(&self, pointer: &Operand) -> bool {
        matches!(self.root(pointer), Root::Value(value) if self.definitions.get(&value).is_some_and(|it| it.opcode == "alloca"))
    }

    /// Whether anything but an access or the making of another pointer uses this address of the function's own memory.
    pub(super) fn shows_address(&self, address: Option<ValueId>) -> bool {
        let is_derived = |operand: &Operand| {
            address_space(&operand.ty).is_some()
                && self.roots(operand).iter().any(|(root, _)| Some(root) == address.map(Root::Value).as_ref())
        };
        self.function.instructions().any(|user| match (&*user.opcode, user.callee.as_deref()) {
            ("load" | "getelementptr" | "addrspacecast" | "phi" | "select", _) => false,
            ("store", _) => user.operands.first().is_some_and(is_derived),
            (_, Some(callee)) if callee.starts_with("llvm.mem") => false,
            _ => user.operands.iter().any(is_derived),
        })
    }

    /// Adds what `instruction` does with memory to the description of its block.
    pub(super) fn note_contact(&self, instruction: &Instruction, block: &mut Block) {
        block.synchronizes |= synchronizes(instruction);
        if let Some(pointer) = written(instruction) {
            let space = pointer.and_then(|pointer| self.space(pointer).ok());
            block.stores = block.stores.with(space.map_or(Spaces::ALL, Spaces::of));
        }
    }
}

/// If `instruction` may write memory, the pointer that it does so through, where there is just one.
fn written(instruction: &Instruction) -> Option<Option<&Operand>> {
    let Operation::Effect(effect) = &instruction.operation else { return None };
    match (&**effect, instruction.callee.as_deref()) {
        (Effect::Store(_), _) => Some(instruction.operands.get(1)),
        (Effect::Update(..), _) => Some(instruction.operands.first()),
        (Effect::Call { .. }, Some(name)) if name.starts_with("llvm.mem") => Some(instruction.operands.first()),
        (Effect::Call { .. }, Some(name)) if name.starts_with("llvm.") => {
            (name.contains("buffer.") && !name.contains(".load")).then_some(None)
        }
        (Effect::Call { .. }, _) => Some(None),
        _ => None,
    }
}

fn synchronizes(instruction: &Instruction) -> bool {
    let Operation::Effect(effect) = &instruction.operation else { return false };
    match &**effect {
        Effect::Load(manner) | Effect::Store(manner) | Effect::Update(_, manner) => {
            manner.order == Order::Synchronizing
        }
        Effect::Fence(_) => true,
        Effect::Call { .. } => {
            let names_barrier =
                |name: &String| [".bar", ".membar", ".s.waitcnt"].iter().any(|part| name.contains(part));
            written(instruction) == Some(None) || instruction.callee.as_ref().is_some_and(names_barrier)
        }
        _ => false,
    }
}
