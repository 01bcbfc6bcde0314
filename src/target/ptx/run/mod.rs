//! A function in PTX as code that acts on a world. Proofs trust this.
//!
//! Each register is a slot, and so are the carry flag and each byte of the result and of a call's parameters.

mod data;
mod floats;
mod memory;
mod order;
mod special;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::execute::execute_one;
use super::{Function, Instruction, Operand, Register, Statement};
use crate::error::LineError;
use crate::kernel::{Scalar, Side};
use crate::machine::{Block, Code, Contact, Followed, Holder, Outline, Port, Signal, Slot, SlotType, Spaces, World};
use crate::machine::{entry_lanes, garbage, is_everyone, join_bytes};
use crate::target::{Obstacle, Place};
use crate::term::{Role, Spread, Term, Terms};
pub use data::{Variable, variables};
pub use floats::may_contract;
pub use order::{fence_steps, guarantee, of_fence};
pub use special::{signal_of_intrinsic, special_register};

/// The slots of the flag as a carry and as a borrow.
const FLAG: [Slot; 2] = [0, 1];

#[derive(Clone)]
pub struct Runner<'a> {
    function: &'a Function,
    variables: &'a FxHashMap<String, Variable>,
    may_contract: bool,
    is_source: bool,
    blocks: Vec<&'a [Statement]>,
    outline: Outline,
    registers: FxHashMap<&'a Register, Slot>,
    /// The first of the result's bytes.
    result: Slot,
    /// The bytes of the parameters of the call that is being made or was just made, by name. They last for a block.
    passed: FxHashMap<(&'a str, i64), Term>,
    has_left: Option<Term>,
}

/// The variable for a word of a kernel's argument, which all threads share. `word` is the one that a function would get.
pub fn launch_word(terms: &mut Terms, word: Term) -> Term {
    let name = terms.as_variable(word).map(|variable| format!("kernel {}", variable.name)).unwrap_or_default();
    terms.input(&name, 32, Spread::Uniform)
}

/// The variables and the functions that `function` names.
pub fn symbols_in(function: &Function) -> impl Iterator<Item = &String> {
    let leaves = function.statements.iter().flat_map(|statement| &statement.instruction).flat_map(Instruction::leaves);
    leaves.filter_map(|leaf| if let Operand::Symbol(name) = leaf { Some(name) } else { None }).unique()
}

fn leaves_block(statement: &Statement) -> bool {
    statement.instruction.as_ref().is_some_and(|it| matches!(it.mnemonic(), "bra" | "ret" | "exit" | "trap" | "brx"))
}

impl<'a> Runner<'a> {
    /// With `may_contract`, ptxas may fuse products and sums.
    pub fn new(
        function: &'a Function,
        variables: &'a FxHashMap<String, Variable>,
        may_contract: bool,
        side: Side,
    ) -> Result<Self, Obstacle> {
        let instructions = || function.statements.iter().flat_map(|statement| &statement.instruction);
        if let Some(Err(invalid)) =
            instructions().map(|it| &it.form).find(|form| matches!(form, Err(Obstacle::Invalid(_))))
        {
            return Err(invalid.clone());
        }
        let lane = |width| SlotType { width, holder: Holder::Lane };
        let mut outline = Outline { branches_by_lane: true, slots: vec![lane(1); 2], ..Outline::default() };
        let mut registers = FxHashMap::default();
        let declared = function.parameters.iter().chain(&function.results).flat_map(|variable| &variable.register);
        for register in declared.chain(instructions().flat_map(Instruction::registers)).unique() {
            registers.insert(register, outline.slots.len());
            outline.slots.push(lane(register.ty.bits));
        }
        let result = outline.slots.len();
        outline.slots.extend(vec![lane(8); function.result_bytes() as usize]);
        let parts = function.statements.chunk_by(|last, next| !leaves_block(last) && next.instruction.is_some());
        let blocks = [&[][..]].into_iter().chain(parts).chain([&[][..]]).collect_vec();
        let (passed, has_left) = Default::default();
        let mut runner = Runner {
            function,
            variables,
            may_contract,
            is_source: side == Side::Source,
            blocks,
            outline,
            registers,
            result,
            passed,
            has_left,
        };
        runner.outline.blocks = (0..runner.blocks.len()).map(|index| runner.describe(index)).try_collect()?;
        Ok(runner)
    }

    fn describe(&self, index: usize) -> Result<Block, Obstacle> {
        let (statements, end) = (self.blocks[index], self.blocks.len() - 1);
        let mut block =
            Block { line: statements.first().map_or(self.function.line, |first| first.line), ..Block::default() };
        for instruction in statements.iter().flat_map(|statement| &statement.instruction) {
            let slots = |operands: &'a [Operand]| {
                operands.iter().flat_map(Operand::registers).map(|register| self.registers[register])
            };
            let first = usize::from(!matches!(instruction.operands.first(), None | Some(Operand::Address(..))));
            let (written, read) = instruction.operands.split_at(first);
            let guard = instruction.guard.as_slice();
            block.note(
                slots(guard).chain(slots(read)).chain(slots(if guard.is_empty() { &[] } else { written })),
                slots(written),
            );
            block.note([], FLAG.into_iter().filter(|_| instruction.writes_carry() || instruction.mnemonic() == "call"));
            let words = instruction.opcode.split('.').collect_vec();
            let request = order::of_access(&words);
            block.synchronizes |= request.acquires
                || request.releases
                || matches!(words[0], "call" | "bar" | "barrier" | "fence" | "membar");
            if matches!(words[0], "st" | "atom" | "red" | "call") && !words.contains(&"param") {
                block.stores = block
                    .stores
                    .with(words.iter().copied().find_map(memory::space_named).map_or(Spaces::ALL, Spaces::of));
            }
            if instruction.leaves().any(|leaf| matches!(leaf, Operand::Result(_))) {
                block.note([], self.result..self.outline.slots.len());
            }
        }
        let last = statements.last().and_then(|last| Some((last.line, last.instruction.as_ref()?)));
        let next = (index < end).then_some(index + 1);
        block.successors = match last.map(|(line, instruction)| (line, instruction.mnemonic(), instruction)) {
            Some((line, mnemonic @ ("bra" | "ret" | "exit"), instruction))
                if mnemonic != "exit" || self.function.is_kernel =>
            {
                let target = if mnemonic == "bra" { self.label(line, &instruction.operands)? } else { end };
                [target].into_iter().chain(next.filter(|_| instruction.guard.is_some())).collect()
            }
            _ => Vec::from_iter(next),
        };
        if index == end {
            block.note(
                (self.result..self.outline.slots.len())
                    .chain(self.function.results.iter().flat_map(|it| &it.register).map(|it| self.registers[it])),
                [],
            );
        }
        Ok(block)
    }

    fn label(&self, line: u32, operands: &[Operand]) -> Result<usize, Obstacle> {
        let starts_with_it = |statements: &&[Statement]| match (statements.first(), operands) {
            (Some(Statement { instruction: None, span, .. }), [Operand::Symbol(name)]) => {
                self.function.source[span.clone()].trim_end_matches(':').trim() == name
            }
            _ => false,
        };
        let found = self.blocks.iter().positions(starts_with_it).exactly_one();
        found.map_err(|_| {
            Obstacle::Unmodelled(LineError::new(line, "the branch does not name one label of this function"))
        })
    }

    fn slot(&self, slot: Slot, when: Term, world: &mut dyn World) -> Term {
        world.read(slot, when).expect("every slot is written at the start")
    }

    /// The low `width` bits of a register or a constant.
    fn value(&self, operand: &Operand, width: u32, when: Term, world: &mut dyn World) -> Followed<Term> {
        let bits = match operand {
            Operand::Register(register) if register.ty.bits >= width => {
                let value = self.slot(self.registers[register], when, world);
                return Ok(world.terms().extract(value, 0, width));
            }
            Operand::Not(inner) if width == 1 => {
                return self.value(inner, 1, when, world).map(|value| world.terms().not(value));
            }
            Operand::Integer(value) if (2..=64).contains(&width) => *value,
            Operand::Single(bits) if width == 32 => (*bits).into(),
            Operand::Double(bits) if width == 64 => *bits,
            _ => return Err("an operand of this instruction is not modelled".into()),
        };
        Ok(world.terms().constant(bits, width))
    }

    /// Writes `value` to a register that may be wider.
    fn set(&self, operand: &Operand, value: Term, is_signed: bool, when: Term, world: &mut dyn World) -> Followed<()> {
        match operand {
            Operand::Register(register) if register.ty.bits >= world.terms().width(value) => {
                let value = if is_signed {
                    world.terms().sext(value, register.ty.bits)
                } else {
                    world.terms().zext(value, register.ty.bits)
                };
                world.write(self.registers[register], value, when);
                Ok(())
            }
            Operand::Sink => Ok(()),
            _ => Err("the result of this instruction is not modelled".into()),
        }
    }

    fn execute(
        &mut self,
        statement: &Statement,
        instruction: &'a Instruction,
        reach: Term,
        world: &mut dyn World,
    ) -> Followed<()> {
        let when = match &instruction.guard {
            Some(guard) => self.value(guard, 1, reach, world).map(|guard| world.terms().and(reach, guard))?,
            None => reach,
        };
        let (when, words) = (world.tidy(when), instruction.opcode.split('.').collect_vec());
        let names_symbol = instruction.leaves().any(|leaf| matches!(leaf, Operand::Symbol(_) | Operand::Parameter(_)));
        match (words[0], &instruction.form) {
            ("ld" | "ldu" | "st" | "atom" | "red" | "cvta", _) => self.access(&words, instruction, when, world),
            ("call", _) if instruction.guard.is_none() => self.call(&instruction.operands, when, world),
            ("mov", Ok(_)) if names_symbol => self.name(&words, &instruction.operands, when, world),
            ("activemask", _) => Err("`activemask` is not modelled in a whole function".into()),
            ("vote", Ok(_)) if !is_everyone(world, reach) => {
                Err("a vote that only some threads reach is not modelled".into())
            }
            (_, Ok(_)) => self.compute(statement, instruction, reach, world),
            (_, Err(Obstacle::Unmodelled(error) | Obstacle::Invalid(error))) => {
                let known = self
                    .float(&words, &instruction.operands, when, world)
                    .or_else(|| self.signal(&words, &instruction.operands, when, world));
                let never = world.terms().boolean(false);
                // What a source demands is assumed, so it cannot be shown this way that it never comes here.
                let is_dead = |world: &mut dyn World| !self.is_source && world.demand(when, never, "").is_ok();
                known.unwrap_or_else(|| is_dead(world).then_some(()).ok_or_else(|| error.cause.clone()))
            }
        }
    }

    /// An instruction of the table, which minds its guard itself.
    fn compute(
        &self,
        statement: &Statement,
        instruction: &'a Instruction,
        when: Term,
        world: &mut dyn World,
    ) -> Followed<()> {
        let named = instruction.registers().unique();
        let mut registers =
            named.map(|register| (register, self.slot(self.registers[register], when, world))).collect_vec();
        let flag = FLAG.map(|slot| self.slot(slot, when, world));
        let left_open = Role::Unconfirmed("a value that the manual leaves undefined");
        let after =
            execute_one(world.terms(), self.function, (statement, instruction), &mut registers, flag, left_open);
        let after = after.map_err(|(Obstacle::Unmodelled(error) | Obstacle::Invalid(error))| error.cause)?;
        for (register, value) in registers {
            if instruction.operands.first().is_some_and(|first| first.registers().contains(register)) {
                world.write(self.registers[register], value, when);
            }
        }
        FLAG.into_iter()
            .zip(after)
            .filter(|_| instruction.writes_carry())
            .for_each(|(slot, value)| world.write(slot, value, when));
        Ok(())
    }

    /// The words that hold `bytes`, which may have gaps.
    fn words(bytes: impl Fn(u32) -> Option<Term>, count: u32, terms: &mut Terms) -> Vec<Term> {
        let word = |first: u32| {
            let bytes = [0, 1, 2, 3].map(|offset| {
                let bits = bytes(first + offset).unwrap_or_else(|| garbage(terms, 8, Spread::PerLane));
                Scalar::defined(terms, bits)
            });
            join_bytes(terms, &bytes).bits
        };
        (0..count).step_by(4).map(word).collect()
    }
}

impl Code for Runner<'_> {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn start(&mut self, world: &mut dyn World) -> Followed<()> {
        let always = world.terms().boolean(true);
        for (slot, SlotType { width, .. }) in self.outline.slots.iter().enumerate() {
            let unwritten = garbage(world.terms(), *width, Spread::PerLane);
            world.write(slot, unwritten, always);
        }
        for (index, register) in
            self.function.parameters.iter().enumerate().filter_map(|(index, it)| Some((index, it.register.as_ref()?)))
        {
            let value = self.argument(index, 0, register.ty.bits, world.terms());
            world.write(self.registers[register], value, always);
        }
        self.own_memory(world);
        Ok(())
    }

    fn run(&mut self, block: usize, when: Term, world: &mut dyn World) -> Followed<Vec<Term>> {
        self.passed.clear();
        if block == self.blocks.len() - 1 {
            self.has_left = Some(when);
            return Ok(Vec::new());
        }
        for statement in self.blocks[block] {
            let Some(instruction) = &statement.instruction else { continue };
            world.at(statement.line);
            let is_branch = matches!(&*instruction.opcode, "bra" | "bra.uni" | "ret" | "ret.uni")
                || instruction.opcode == "exit" && self.function.is_kernel;
            match &instruction.guard {
                _ if !is_branch => self.execute(statement, instruction, when, world)?,
                None => {}
                Some(_) if instruction.opcode.ends_with(".uni") => {
                    return Err("a guarded branch that claims to be uniform is not modelled".into());
                }
                Some(guard) => {
                    return self.value(guard, 1, when, world).map(|taken| vec![taken, world.terms().not(taken)]);
                }
            }
        }
        Ok(vec![world.terms().boolean(true); self.outline.blocks[block].successors.len()])
    }

    fn finish(&mut self, world: &mut dyn World) -> Followed<()> {
        let when = entry_lanes(world.terms());
        world.demand(when, self.has_left.ok_or("the function never ends")?, "the function ends")?;
        let mut bytes = (self.result..self.outline.slots.len()).map(|slot| self.slot(slot, when, world)).collect_vec();
        for (offset, variable) in self.function.result_offsets().zip(&self.function.results) {
            let Some(register) = &variable.register else { continue };
            let (value, terms) = (self.slot(self.registers[register], when, world), world.terms());
            let value = terms.zext(value, 8 * variable.bytes);
            (0..variable.bytes).for_each(|byte| bytes[(offset + byte) as usize] = terms.extract(value, 8 * byte, 8));
        }
        let mut signal = Signal::new(Signal::RETURN, when, Contact::Reads);
        for (word, bits) in
            (0..).zip(Runner::words(|byte| bytes.get(byte as usize).copied(), bytes.len() as u32, world.terms()))
        {
            signal.pass(world.terms(), Port::At(Place::Result { word }), bits);
        }
        world.signal(&signal).map(drop)
    }
}
