//! A function in IR as code that acts on a world. It is always the source. Proofs trust this.
//!
//! Each scalar of each value has a slot for its bits and one for whether it is poison. A phi has a second
//! set, which the edges into its block write. What the language leaves undefined is demanded not to happen.

mod calls;
mod floats;
mod interface;
mod intrinsics;
mod memory;
mod origin;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::instruction::{Content, Literal, Operand};
use super::module::{Attributes, ValueId};
use super::whole::Effect;
use super::{Function, Instruction, Interpreter, Intrinsic, Operation, Scalar, Side, Whole};
use crate::machine::{Block, Code, Followed, Holder, Outline, Slot, SlotType, World, entry_lanes, is_everyone};
use crate::target::{Target, Type};
use crate::term::{Bounds, Term};
pub use interface::Interface;

pub struct Runner<'a> {
    whole: &'a Whole,
    function: &'a Function,
    interface: &'a Interface,
    target: Target,
    outline: Outline,
    /// The first slot of each value, then of what each phi is about to get, and of the result.
    values: Vec<Slot>,
    incoming: FxHashMap<ValueId, Slot>,
    result: Slot,
    definitions: FxHashMap<ValueId, &'a Instruction>,
    bounds: Bounds,
    /// What inline assembly has left in NVIDIA's carry flag.
    carry: Option<[Scalar; 2]>,
}

/// The instruction that is running, with the values of its operands.
struct Running<'a> {
    instruction: &'a Instruction,
    operands: Vec<Vec<Scalar>>,
    ty: &'a Type,
    when: Term,
}

impl<'a> Runner<'a> {
    pub fn new(whole: &'a Whole, function: &'a Function, interface: &'a Interface, target: Target) -> Self {
        let mut outline = Outline { branches_by_lane: true, ..Outline::default() };
        let mut allocate = |ty: &Option<Type>| {
            let first = outline.slots.len();
            for scalar in ty.iter().flat_map(Type::scalars) {
                let bits = SlotType { width: scalar.bits(), holder: Holder::Lane };
                outline.slots.extend([bits, SlotType { width: 1, holder: Holder::Poison }]);
            }
            first
        };
        let values = function.values.iter().map(|value| allocate(&value.ty)).collect();
        let phis = function.instructions().filter(|it| it.operation == Operation::Phi).filter_map(|phi| phi.result);
        let incoming = phis.map(|phi| (phi, allocate(&function.values[phi.0].ty))).collect();
        let result = allocate(&function.result_type);
        let definitions = function.instructions().filter_map(|it| Some((it.result?, it))).collect();
        let (bounds, carry) = Default::default();
        let mut runner = Runner {
            whole,
            function,
            interface,
            target,
            outline,
            values,
            incoming,
            result,
            definitions,
            bounds,
            carry,
        };
        runner.outline.blocks = (0..function.blocks.len()).map(|block| runner.describe(block)).collect();
        runner
    }

    fn describe(&self, index: usize) -> Block {
        let instructions = &self.function.blocks[index].instructions;
        let successors = instructions[instructions.len() - 1].blocks.iter().map(|block| block.0).collect_vec();
        let mut block = Block { line: instructions[0].line, successors, ..Block::default() };
        let slots = |first: Slot, value: ValueId| {
            first..first + 2 * self.function.values[value.0].ty.as_ref().map_or(0, |ty| ty.scalars().len())
        };
        let own = |value: ValueId| slots(self.values[value.0], value);
        for instruction in instructions {
            match instruction.result.filter(|_| instruction.operation == Operation::Phi) {
                Some(phi) => block.note(slots(self.incoming[&phi], phi), own(phi)),
                None => block
                    .note(instruction.uses.iter().copied().flat_map(own), instruction.result.into_iter().flat_map(own)),
            }
            self.note_contact(instruction, &mut block);
        }
        for next in block.successors.clone() {
            for (phi, operand) in self.phis(index, next) {
                let read =
                    operand.and_then(|it| if let Content::Value(value) = it.content { Some(value) } else { None });
                block.note(read.into_iter().flat_map(own), slots(self.incoming[&phi], phi));
            }
        }
        block
    }

    /// The phis of block `to`, each with what it gets from block `from`.
    fn phis(&self, from: usize, to: usize) -> impl Iterator<Item = (ValueId, Option<&'a Operand>)> + use<'a> {
        let phis = self.function.blocks[to].instructions.iter().filter(|it| it.operation == Operation::Phi);
        phis.filter_map(move |phi| {
            let position = phi.blocks.iter().position(|block| block.0 == from);
            Some((phi.result?, position.and_then(|position| phi.operands.get(position))))
        })
    }

    fn read(&self, first: Slot, ty: &Type, when: Term, world: &mut dyn World) -> Option<Vec<Scalar>> {
        let scalar = |slot| Some(Scalar { bits: world.read(slot, when)?, poison: world.read(slot + 1, when)? });
        (first..).step_by(2).take(ty.scalars().len()).map(scalar).collect()
    }

    fn write(&self, first: Slot, scalars: &[Scalar], when: Term, world: &mut dyn World) {
        for (slot, scalar) in (first..).step_by(2).zip(scalars) {
            world.write(slot, scalar.bits, when);
            world.write(slot + 1, scalar.poison, when);
        }
    }

    fn operand(&self, operand: &Operand, when: Term, world: &mut dyn World) -> Followed<Vec<Scalar>> {
        let literals = match &operand.content {
            Content::Value(value) => {
                let missing = || format!("{} is used before it has a value", self.function.values[value.0].name);
                return self.read(self.values[value.0], &operand.ty, when, world).ok_or_else(missing);
            }
            Content::Constant(literals) => literals,
        };
        let scalar = |(ty, literal): (&Type, &Literal)| match literal {
            Literal::Address(address) => {
                self.address(address, ty.bits(), world).map(|bits| Scalar::defined(world.terms(), bits))
            }
            _ => Ok(Interpreter::new(world.terms(), self.function, Side::Source).literal(literal, ty.bits())),
        };
        operand.ty.scalars().into_iter().zip(literals.iter().cycle()).map(scalar).collect()
    }

    /// Runs `work` on an interpreter, and demands that it meets no undefined behaviour.
    fn interpret<T>(
        &mut self,
        when: Term,
        world: &mut dyn World,
        work: impl FnOnce(&mut Interpreter) -> Followed<T>,
    ) -> Followed<T> {
        let running = (!is_everyone(world, when)).then(|| world.terms().ballot(when));
        let mut interpreter =
            Interpreter::new(world.terms(), self.function, Side::Source).on(self.target).among(running);
        interpreter.carry = self.carry;
        let result = interpreter.within(&mut self.bounds, work)?;
        let undefined = interpreter.undefined();
        self.carry = interpreter.carry;
        let defined = world.terms().not(undefined);
        world.demand(when, defined, "its behaviour is defined").map(|()| result)
    }

    /// Gives `scalars` the poison that `attributes` make.
    fn promise(
        &mut self,
        scalars: &mut [Scalar],
        attributes: &Attributes,
        when: Term,
        world: &mut dyn World,
    ) -> Followed<()> {
        self.interpret(when, world, |interpreter| {
            interpreter.apply_attributes(scalars, attributes);
            Ok(())
        })
    }

    fn require_defined(&self, value: Scalar, when: Term, world: &mut dyn World) -> Followed<Term> {
        let defined = world.terms().not(value.poison);
        world.demand(when, defined, "the value is not poison").map(|()| value.bits)
    }

    fn execute(&mut self, instruction: &'a Instruction, when: Term, world: &mut dyn World) -> Followed<()> {
        let ty = match instruction.result.map(|value| &self.function.values[value.0].ty) {
            _ if matches!(instruction.operation, Operation::Ignored) => return Ok(()),
            _ if matches!(instruction.operation, Operation::Unmodelled(_)) => &Type::Void,
            Some(ty) => ty.as_ref().ok_or("the type of this value is not modelled")?,
            None => &Type::Void,
        };
        let is_call =
            instruction.is_call() && !instruction.callee.as_ref().is_some_and(|name| name.starts_with("llvm."));
        self.carry.take_if(|_| {
            instruction.disturbs_carry() || is_call && matches!(instruction.operation, Operation::Effect(_))
        });
        let operands = match instruction.result.filter(|_| instruction.operation == Operation::Phi) {
            Some(phi) => vec![self.read(self.incoming[&phi], ty, when, world).ok_or("the phi has no value here")?],
            None => instruction.operands.iter().map(|it| self.operand(it, when, world)).try_collect()?,
        };
        let mut step = Running { instruction, operands, ty, when };
        let result = match &instruction.operation {
            Operation::Phi => step.operands.concat(),
            Operation::Freeze => {
                let bits = step.operands[0].iter().map(|&scalar| world.frozen(scalar)).collect_vec();
                defined(world, bits)
            }
            Operation::Effect(effect) => {
                for (operand, attributes) in
                    step.operands.iter_mut().rev().zip(instruction.attributes.iter().skip(1).rev())
                {
                    self.promise(operand, attributes, when, world)?;
                }
                let mut result = self.effect(effect, &step, world)?;
                if let Some(attributes) = instruction.attributes.first() {
                    self.promise(&mut result, attributes, when, world)?;
                }
                result
            }
            Operation::FloatCompare(_) | Operation::Intrinsic(Intrinsic::FloatClass) if instruction.has_bfloat() => {
                let widened = step.operands.iter().zip(&instruction.operands);
                let widened =
                    widened.map(|(scalars, operand)| floats::widen_bfloats(scalars, &operand.ty, world)).collect();
                if self.function.denormal_mode(32) != "ieee" || self.function.denormal_mode(16) != "ieee" {
                    return Err("a test of a bfloat where denormals may be flushed is not modelled".into());
                }
                self.interpret(when, world, |interpreter| interpreter.result_from(instruction, widened))?
            }
            _ => self.interpret(when, world, |interpreter| interpreter.result_from(instruction, step.operands))?,
        };
        if !result.iter().map(|scalar| world.terms().width(scalar.bits)).eq(ty.scalars().into_iter().map(Type::bits)) {
            return Err("the operation is not modelled with these types".into());
        }
        instruction.result.into_iter().for_each(|value| self.write(self.values[value.0], &result, when, world));
        Ok(())
    }

    fn effect(&mut self, effect: &Effect, step: &Running, world: &mut dyn World) -> Followed<Vec<Scalar>> {
        match effect {
            Effect::Load(manner) => self.load(*manner, step, world),
            Effect::Store(manner) => self.store(*manner, step, world).map(|()| Vec::new()),
            Effect::Update(operation, manner) => self.update(operation, *manner, step, world),
            Effect::Fence(request) => {
                let steps = match &self.interface.abi {
                    Some(abi) => abi.fence_steps(request),
                    None => crate::target::ptx::fence_steps(request),
                };
                world.fence(steps, step.when).map(|()| Vec::new())
            }
            Effect::Offset { strides, bytes } => Ok(memory::offset(strides, *bytes, step, world)),
            &Effect::Allocate { bytes, align } => self.allocate(bytes, align, step, world),
            Effect::CastSpace => self.cast(step, world),
            Effect::Float => self.arithmetic(step, world),
            Effect::Call { convention, properties } => match step.instruction.callee.as_deref() {
                Some(name) if name.starts_with("llvm.") => self.intrinsic(&name["llvm.".len()..], step, world),
                _ => self.call(convention.as_deref(), properties, step, world),
            },
        }
    }

    /// The condition for each successor.
    fn leave(&mut self, instruction: &Instruction, when: Term, world: &mut dyn World) -> Followed<Vec<Term>> {
        let operands: Vec<Vec<Scalar>> =
            instruction.operands.iter().map(|it| self.operand(it, when, world)).try_collect()?;
        match (&instruction.operation, &operands.concat()[..]) {
            (Operation::Return, results) => {
                self.write(self.result, results, when, world);
                Ok(Vec::new())
            }
            (Operation::Unreachable, _) => {
                let never = world.terms().boolean(false);
                world.demand(when, never, "this is not reached").map(|()| Vec::new())
            }
            (Operation::Branch, []) => Ok(vec![world.terms().boolean(true)]),
            (Operation::Branch, &[condition]) => {
                let condition = self.require_defined(condition, when, world)?;
                Ok(vec![condition, world.terms().not(condition)])
            }
            (Operation::Switch, &[tested, ref cases @ ..]) => {
                let (tested, terms) = (self.require_defined(tested, when, world)?, world.terms());
                let mut conditions = cases.iter().map(|case| terms.eq(tested, case.bits)).collect_vec();
                let matched = terms.any(conditions.iter().copied());
                conditions.insert(0, terms.not(matched));
                Ok(conditions)
            }
            (Operation::Unmodelled(reason), _) => Err(reason.clone()),
            _ => Err(format!("`{}` is not modelled", instruction.opcode)),
        }
    }
}

fn defined(world: &mut dyn World, bits: impl IntoIterator<Item = Term>) -> Vec<Scalar> {
    bits.into_iter().map(|bits| Scalar::defined(world.terms(), bits)).collect()
}

impl Code for Runner<'_> {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn start(&mut self, world: &mut dyn World) -> Followed<()> {
        world.at(self.function.line);
        let when = entry_lanes(world.terms());
        for (position, mut scalars) in self.arguments(when, world)?.into_iter().enumerate() {
            self.note_pointer(position, &scalars, when, world)?;
            self.promise(&mut scalars, &self.function.parameters[position], when, world)?;
            self.write(self.values[position], &scalars, when, world);
        }
        Ok(())
    }

    fn run(&mut self, block: usize, when: Term, world: &mut dyn World) -> Followed<Vec<Term>> {
        let (last, body) = self.function.blocks[block].instructions.split_last().expect("a block has a terminator");
        self.carry = None;
        for instruction in body {
            world.at(instruction.line);
            self.execute(instruction, when, world)?;
        }
        world.at(last.line);
        let conditions = self.leave(last, when, world)?;
        for (to, &condition) in last.blocks.iter().zip(&conditions) {
            let taken = world.terms().and(when, condition);
            let taken = world.tidy(taken);
            for (phi, operand) in self.phis(block, to.0) {
                let scalars = self.operand(operand.ok_or("a phi does not name this block")?, taken, world)?;
                self.write(self.incoming[&phi], &scalars, taken, world);
            }
        }
        Ok(conditions)
    }

    fn finish(&mut self, world: &mut dyn World) -> Followed<()> {
        let when = entry_lanes(world.terms());
        let ty = &self.interface.signature.result.ty;
        let mut results = self.read(self.result, ty, when, world).ok_or("the function never returns")?;
        self.promise(&mut results, &self.function.result, when, world)?;
        self.give_back(&results, when, world)
    }
}
