//! What a function shows about each of its values.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::names;
use crate::llvm::{
    Binary, Content, Function, Instruction, Intrinsic, Literal, Module, Operand, Operation, Signedness, ValueId, Wave,
};
use crate::target::Type;

/// Intrinsics that give all lanes the same value, wherever they are called.
const UNIFORM_INTRINSICS: [&str; 4] =
    ["llvm.amdgcn.workgroup.id.", "llvm.amdgcn.kernarg.", "llvm.amdgcn.implicitarg.", "llvm.amdgcn.dispatch.ptr"];

/// The most assumptions that are tried for one region.
const MAX_ASSUMPTIONS: usize = 64;

/// Where all active lanes agree on a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Uniform {
    Nowhere,
    /// Lanes may leave a loop at different times, each with its own last ballot.
    InItsBlock,
    Everywhere,
}

pub struct Context<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    has_scalar_unit: bool,
    /// Each instruction's block and its position there, by its result.
    places: Vec<Option<(usize, usize)>>,
    /// How often each value is used, other than for debugging.
    pub uses: Vec<usize>,
    /// Whether only `llvm.assume` needs the value.
    is_ephemeral: Vec<bool>,
    uniform: Vec<Uniform>,
    /// For a load that repeats an earlier one, that one.
    repeats: FxHashMap<ValueId, ValueId>,
    /// The calls of `llvm.assume` in each block, with their positions.
    assumptions: Vec<Vec<(usize, &'a Instruction)>>,
}

impl<'a> Context<'a> {
    pub fn new(module: &'a Module, function: &'a Function, has_scalar_unit: bool) -> Self {
        let count = function.values.len();
        let mut context = Context {
            module,
            function,
            has_scalar_unit,
            places: vec![None; count],
            uses: use_counts(function),
            is_ephemeral: vec![false; count],
            uniform: vec![Uniform::Nowhere; count],
            repeats: FxHashMap::default(),
            assumptions: Vec::new(),
        };
        let is_kernel = function.convention.as_deref() == Some("amdgpu_kernel");
        for (uniform, attributes) in context.uniform.iter_mut().zip(&function.parameters) {
            *uniform = if is_kernel || attributes.inreg { Uniform::Everywhere } else { Uniform::Nowhere };
        }
        for (block, code) in function.blocks.iter().enumerate() {
            for (position, instruction) in code.instructions.iter().enumerate() {
                let Some(result) = instruction.result else { continue };
                context.places[result.0] = Some((block, position));
                context.uniform[result.0] = context.uniformity(instruction, block);
            }
            context.find_repeated_loads(&code.instructions);
            context
                .assumptions
                .push(code.instructions.iter().enumerate().filter(|(_, each)| is_assumption(each)).collect());
        }
        context.find_ephemeral_values();
        context
    }

    pub fn place(&self, value: ValueId) -> Option<(usize, usize)> {
        self.places[value.0]
    }

    pub fn definition(&self, value: ValueId) -> Option<&'a Instruction> {
        self.place(value).map(|(block, position)| &self.function.blocks[block].instructions[position])
    }

    pub fn text(&self, instruction: &Instruction) -> &'a str {
        &self.module.text[instruction.span.clone()]
    }

    /// The first of the values that are known to equal this one.
    pub fn original(&self, value: ValueId) -> ValueId {
        self.repeats.get(&value).copied().unwrap_or(value)
    }

    /// The definition of `value`, if it widens an integer that no region can compute. Each region
    /// that reads it takes a copy.
    pub fn extension_of_input(&self, value: ValueId) -> Option<&'a Instruction> {
        let extension = self.definition(value).filter(|each| matches!(each.opcode.as_str(), "zext" | "sext"))?;
        let is_computed = |&narrow: &ValueId| self.definition(narrow).is_some_and(|each| self.is_member(each));
        (self.is_pure(extension) && !extension.uses.iter().any(is_computed)).then_some(extension)
    }

    /// The nearest assumptions that every path to a point of a block has passed.
    pub fn assumptions_before(&self, block: usize, point: usize) -> impl Iterator<Item = &'a Instruction> {
        let own =
            &self.assumptions[block][..self.assumptions[block].partition_point(|&(position, _)| position < point)];
        let earlier = if block == 0 { &[][..] } else { &self.assumptions[0] };
        earlier.iter().chain(own).rev().take(MAX_ASSUMPTIONS).map(|&(_, assumption)| assumption)
    }

    pub fn is_uniform(&self, value: ValueId, block: usize) -> bool {
        self.has_scalar_unit && self.uniformity_in(value, block) != Uniform::Nowhere
    }

    /// Whether the instruction can be part of a region.
    pub fn is_member(&self, instruction: &Instruction) -> bool {
        instruction.result.is_some_and(|result| !self.is_ephemeral[result.0]) && self.is_pure(instruction)
    }

    /// Whether it is modelled, has code on the target, and is defined for all operands.
    pub fn is_pure(&self, instruction: &Instruction) -> bool {
        let is_number = |ty: &Type| ty.scalars().into_iter().all(|scalar| !matches!(scalar, Type::Pointer { .. }));
        let result = instruction.result.and_then(|result| self.function.values[result.0].ty.as_ref());
        let has_code = match instruction.operation {
            Operation::Binary(Binary::Div(signedness) | Binary::Rem(signedness)) => {
                let divisor = constant(&instruction.operands[1]).filter(|_| signedness == Signedness::Unsigned);
                divisor.is_some_and(|divisor| divisor.bits() > 0) && instruction.operands[0].ty.bits() <= 32
            }
            Operation::Intrinsic(Intrinsic::Wave(wave)) => matches!(wave, Wave::Ballot | Wave::ReadFirstLane),
            Operation::Intrinsic(Intrinsic::Expect) => false,
            Operation::ExtractValue(_) => instruction
                .uses
                .first()
                .and_then(|&whole| self.definition(whole))
                .is_some_and(|whole| matches!(whole.operation, Operation::Intrinsic(Intrinsic::WithOverflow(..)))),
            Operation::Binary(_)
            | Operation::Compare(_)
            | Operation::FloatCompare(_)
            | Operation::FloatNegate
            | Operation::Resize
            | Operation::SignExtend
            | Operation::Bitcast
            | Operation::Select
            | Operation::Freeze
            | Operation::Intrinsic(_) => true,
            _ => false,
        };
        has_code && result.is_some_and(is_number) && instruction.operands.iter().all(|operand| is_number(&operand.ty))
    }

    /// A bound that the value is below, unless it is poison.
    pub fn limit(&self, value: ValueId) -> Option<BigUint> {
        let Some(Type::Int(bits)) = self.function.values[value.0].ty else { return None };
        let stated =
            |ranges: &[(BigUint, BigUint)]| ranges.iter().find(|(low, high)| low < high).map(|range| range.1.clone());
        let power = |exponent: u32| BigUint::from(1u8) << exponent;
        let Some(definition) = self.definition(value) else {
            return stated(&self.function.parameters.get(value.0)?.ranges);
        };
        let second = || constant(definition.operands.get(1)?);
        let limit = match definition.operation {
            Operation::Resize if definition.opcode == "zext" => power(definition.operands[0].ty.bits()),
            Operation::Binary(Binary::And) => second()? + 1u8,
            Operation::Binary(Binary::Rem(Signedness::Unsigned)) => second()?.clone(),
            Operation::Binary(Binary::Shr(Signedness::Unsigned)) => {
                power(bits.checked_sub(second()?.try_into().ok()?)?)
            }
            _ => stated(&definition.attributes.first()?.ranges)?,
        };
        (limit.bits() > 0 && limit < power(bits)).then_some(limit)
    }

    fn uniformity_in(&self, value: ValueId, block: usize) -> Uniform {
        match self.uniform[value.0] {
            Uniform::InItsBlock if self.place(value).is_some_and(|(own, _)| own != block) => Uniform::Nowhere,
            known => known,
        }
    }

    fn uniformity(&self, instruction: &Instruction, block: usize) -> Uniform {
        let of_operands = || instruction.uses.iter().map(|&value| self.uniformity_in(value, block)).min();
        let callee = instruction.callee.as_deref().unwrap_or_default();
        match &instruction.operation {
            // Nothing branches back to the entry block.
            Operation::Intrinsic(Intrinsic::Wave(Wave::Ballot | Wave::ReadFirstLane)) => {
                if block == 0 {
                    Uniform::Everywhere
                } else {
                    Uniform::InItsBlock
                }
            }
            _ if UNIFORM_INTRINSICS.iter().any(|start| callee.starts_with(start)) => Uniform::Everywhere,
            // Each lane may freeze poison in its own way.
            Operation::Freeze => Uniform::Nowhere,
            _ if self.is_pure(instruction)
                || instruction.opcode == "getelementptr"
                || self.loads_constant(instruction) =>
            {
                of_operands().unwrap_or(Uniform::Everywhere)
            }
            _ => Uniform::Nowhere,
        }
    }

    fn loads_constant(&self, instruction: &Instruction) -> bool {
        let address =
            |load: String| load.rsplit_once(", ptr ").is_some_and(|(_, rest)| rest.starts_with("addrspace(4) "));
        self.plain_load(instruction).is_some_and(address)
    }

    /// The text of a load that is neither volatile nor atomic.
    fn plain_load(&self, instruction: &Instruction) -> Option<String> {
        let text = (instruction.opcode == "load").then(|| names::detached(self.text(instruction)))?;
        (!text.starts_with("load volatile") && !text.starts_with("load atomic")).then_some(text)
    }

    /// Unrolling leaves loads that only llc merges, and each would be an input of its own.
    fn find_repeated_loads(&mut self, block: &[Instruction]) {
        let mut loaded: FxHashMap<String, ValueId> = FxHashMap::default();
        for instruction in block {
            let leaves_memory =
                instruction.opcode == "getelementptr" || is_debug(instruction) || self.is_pure(instruction);
            match (self.plain_load(instruction), instruction.result) {
                // These attachments make a load poison where a plain one is not.
                (Some(_), _)
                    if ["!range", "!nonnull", "!align", "!nofpclass"]
                        .iter()
                        .any(|name| self.text(instruction).contains(name)) => {}
                (Some(text), Some(result)) => {
                    let first = *loaded.entry(text).or_insert(result);
                    self.repeats.extend((first != result).then_some((result, first)));
                }
                _ if leaves_memory => {}
                _ => loaded.clear(),
            }
        }
    }

    fn find_ephemeral_values(&mut self) {
        let mut left = self.uses.clone();
        let mut pending: Vec<&Instruction> = self.function.instructions().filter(|each| is_assumption(each)).collect();
        while let Some(user) = pending.pop() {
            for &value in &user.uses {
                left[value.0] -= 1;
                if let Some(definition) =
                    self.definition(value).filter(|&each| left[value.0] == 0 && self.is_pure(each))
                {
                    self.is_ephemeral[value.0] = true;
                    pending.push(definition);
                }
            }
        }
    }
}

pub fn use_counts(function: &Function) -> Vec<usize> {
    let mut counts = vec![0; function.values.len()];
    let uses = function.instructions().filter(|each| !is_debug(each)).flat_map(|each| &each.uses);
    uses.for_each(|value| counts[value.0] += 1);
    counts
}

pub fn is_debug(instruction: &Instruction) -> bool {
    instruction.opcode.starts_with("#dbg_")
        || instruction.callee.as_ref().is_some_and(|name| name.starts_with("llvm.dbg."))
}

fn is_assumption(instruction: &Instruction) -> bool {
    instruction.operation == Operation::Intrinsic(Intrinsic::Assume)
}

fn constant(operand: &Operand) -> Option<&BigUint> {
    match (&operand.ty, &operand.content) {
        (Type::Int(_), Content::Constant(literals)) => match &literals[..] {
            [Literal::Bits(bits)] => Some(bits),
            _ => None,
        },
        _ => None,
    }
}
