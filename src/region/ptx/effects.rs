//! What each statement of a PTX function reads and writes, and what is known of the values.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::shape::Known;
use crate::region::flow::{Effect, FLAG, Input, Role, Slot};
use crate::target::ptx::{Function, Instruction, Kind, Operand, Register, Type};

/// Instructions that write their first operand at once, unless it is an address, and only read
/// the others. Nothing is assumed of any other that is not modelled.
const ORDINARY: [&str; 29] = [
    "ld", "ldu", "st", "atom", "red", "prefetch", "cvta", "cvt", "mov", "add", "sub", "mul", "mad", "fma", "div",
    "rem", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh", "abs", "neg", "min", "max", "setp",
];

pub struct Effects<'f> {
    function: &'f Function,
    /// One for each statement, and one for the function's end.
    pub list: Vec<Effect>,
    /// Register `n` has slot `2n + 1` for its low word, and the next one for the rest.
    registers: Vec<&'f Register>,
    numbers: FxHashMap<&'f Register, usize>,
    /// Each slot's writer, if it has only one.
    sole_writers: FxHashMap<Slot, Option<usize>>,
}

impl<'f> Effects<'f> {
    /// `None` if the function names a register in a way that is not followed.
    pub fn of(function: &'f Function) -> Option<Self> {
        let instructions = function.statements.iter().filter_map(|statement| statement.instruction.as_ref());
        let variables = function.parameters.iter().chain(&function.results).filter_map(|it| it.register.as_ref());
        let registers = instructions.clone().flat_map(Instruction::registers).chain(variables).unique().collect_vec();
        let names: FxHashSet<&str> = registers.iter().map(|register| register.name.as_str()).collect();
        let mut operands = instructions.flat_map(Instruction::leaves);
        if operands.any(|leaf| matches!(leaf, Operand::Symbol(name) if hides_register(name, &names))) {
            return None;
        }
        let numbers = registers.iter().copied().zip(0..).collect();
        let mut effects = Effects { function, list: Vec::new(), registers, numbers, sole_writers: Default::default() };
        effects.describe();
        Some(effects)
    }

    fn describe(&mut self) {
        let Function { statements, parameters, results, source, .. } = self.function;
        let labels = statements.iter().zip(0..).filter(|(statement, _)| statement.instruction.is_none());
        let labels = labels.map(|(label, index)| (label_name(&source[label.span.clone()]), index)).into_group_map();
        let effect = |instruction: &Option<Instruction>| match instruction {
            Some(instruction) => self.effect(instruction, &labels),
            None => Effect { role: Role::Label, ..Effect::default() },
        };
        let returned = self.slots(results.iter().filter_map(|result| result.register.as_ref()));
        let end = Effect { reads: returned, writes: Vec::new(), role: Role::Label };
        self.list = statements.iter().map(|statement| effect(&statement.instruction)).chain([end]).collect();

        let arguments = self.slots(parameters.iter().filter_map(|parameter| parameter.register.as_ref()));
        self.sole_writers = arguments.into_iter().map(|slot| (slot, None)).collect();
        for (index, effect) in self.list.iter().enumerate() {
            for &slot in &effect.writes {
                self.sole_writers.entry(slot).and_modify(|writer| *writer = None).or_insert(Some(index));
            }
        }
        // A named constant stays where it is, so that it does not tie its users together.
        for &writer in self.sole_writers.values().flatten() {
            if self.list[writer].role == Role::Member && matches!(self.made_by(writer), Known::Constant(_)) {
                self.list[writer].role = Role::Fixed;
            }
        }
    }

    fn effect(&self, instruction: &Instruction, labels: &std::collections::HashMap<&str, Vec<usize>>) -> Effect {
        let (mnemonic, is_guarded) = (instruction.mnemonic(), instruction.guard.is_some());
        let jump = |targets| Role::Jump { targets, falls_through: is_guarded };
        let role = match (mnemonic, &instruction.operands[..]) {
            ("bra", [Operand::Symbol(name)]) if labels.contains_key(name.as_str()) => {
                jump(labels[name.as_str()].clone())
            }
            ("bra" | "brx", _) => jump(labels.values().flatten().copied().sorted().collect()),
            ("ret" | "exit", _) => jump(vec![self.function.statements.len()]),
            _ if is_member(instruction) => Role::Member,
            _ if ORDINARY.contains(&mnemonic) && !instruction.leaves().any(is_clock) => Role::Fixed,
            _ => Role::Barrier,
        };
        let (mut reads, mut writes) = (self.slots(instruction.registers()), Vec::new());
        match (&role, &instruction.operands[..]) {
            (Role::Jump { .. }, _) => {}
            (Role::Barrier, _) => writes.clone_from(&reads),
            (_, [address @ Operand::Address(..), Operand::Register(value)]) if moves_one_word(instruction) => {
                reads = self.slots(address.registers().chain(instruction.guard.iter().flat_map(Operand::registers)));
                reads.push(self.slot(value));
            }
            (_, [] | [Operand::Address(..), ..]) => {}
            (_, [first, others @ ..]) => {
                writes = self.slots(first.registers());
                if !is_guarded && !matches!(first, Operand::Other(_)) {
                    reads = self.slots(others.iter().flat_map(Operand::registers));
                }
            }
        }
        let writes_flag = instruction.opcode.split('.').contains(&"cc");
        writes.extend(writes_flag.then_some(FLAG));
        reads.extend((matches!(mnemonic, "addc" | "subc" | "madc") || writes_flag && is_guarded).then_some(FLAG));
        Effect { reads, writes, role }
    }

    fn slot(&self, register: &Register) -> Slot {
        2 * self.numbers[register] + 1
    }

    fn slots<'r>(&self, registers: impl Iterator<Item = &'r Register>) -> Vec<Slot> {
        let slots = |register: &Register| (self.slot(register)..).take(if register.ty.bits > 32 { 2 } else { 1 });
        registers.flat_map(slots).collect()
    }

    /// The register whose low word this is.
    pub fn starting_at(&self, slot: Slot) -> Option<&'f Register> {
        (slot % 2 == 1).then(|| self.registers[slot / 2])
    }

    /// Before its only writer has run, a register is undefined, and so may be taken to hold the same.
    pub fn known(&self, input: Input) -> Known {
        let writer = input.writer.or_else(|| *self.sole_writers.get(&input.slot)?);
        writer.map_or(Known::Nothing, |writer| self.made_by(writer))
    }

    fn made_by(&self, statement: usize) -> Known {
        let unguarded = self.function.statements[statement].instruction.as_ref().filter(|it| it.guard.is_none());
        let Some(instruction) = unguarded else { return Known::Nothing };
        let Some((first, others)) = instruction.operands.split_first() else { return Known::Nothing };
        let is_wide = first.registers().all(|register| register.ty.bits == 64 && register.ty.kind != Kind::Float);
        let is_narrow = match (instruction.opcode.as_str(), others) {
            ("mov.b32" | "mov.u32" | "mov.s32" | "mov.b64" | "mov.u64" | "mov.s64", &[Operand::Integer(value)])
                if matches!(first, Operand::Register(_)) && instruction.form.is_ok() =>
            {
                return Known::Constant(if instruction.opcode.ends_with("32") { value as u32 as u64 } else { value });
            }
            ("cvt.u64.u32" | "cvt.u64.u16", _) | ("shr.u64" | "shr.b64", [_, Operand::Integer(32..64)]) => true,
            ("and.b64", &[_, Operand::Integer(mask)]) => mask >> 32 == 0,
            (_, [Operand::Address(..)]) => instruction.mnemonic() == "ld" && moves_one_word(instruction),
            _ => false,
        };
        if is_wide && is_narrow { Known::LowWordOnly } else { Known::Nothing }
    }
}

/// Whether it is modelled, and works on the thread's own registers alone.
fn is_member(instruction: &Instruction) -> bool {
    let is_value = |operand: &Operand| match operand {
        Operand::Register(Register { ty, .. }) => matches!((ty.bits, ty.kind), (1 | 32 | 64, _) | (16, Kind::Bits)),
        other => matches!(other, Operand::Integer(_) | Operand::Single(_) | Operand::Double(_) | Operand::Sink),
    };
    let stays = matches!(instruction.mnemonic(), "ld" | "st" | "vote" | "activemask" | "div" | "rem");
    // Which NaN these give is unconfirmed, so no region with one in it could be proven.
    let changes_sign = matches!(instruction.mnemonic(), "abs" | "neg") && instruction.opcode.contains(".f");
    instruction.form.is_ok() && !stays && !changes_sign && instruction.leaves().all(is_value)
}

/// A load or store of at most 32 bits for each register, with no sign to extend.
fn moves_one_word(instruction: &Instruction) -> bool {
    let is_word = |ty: Type| ty.bits <= 32 && matches!(ty.kind, Kind::Bits | Kind::Unsigned);
    matches!(instruction.mnemonic(), "ld" | "st")
        && instruction.opcode.split('.').find_map(Type::named).is_some_and(is_word)
}

/// Work must stay on its side of a reading of the time.
fn is_clock(operand: &Operand) -> bool {
    matches!(operand, Operand::Symbol(name) if name.starts_with("%clock") || name.starts_with("%globaltimer"))
}

/// As do `%r1.b0`, a part of a register, and `%r01`, which may be another name for one.
fn hides_register(symbol: &str, registers: &FxHashSet<&str>) -> bool {
    let base = symbol.split('.').next().unwrap_or(symbol);
    let prefix = base.trim_end_matches(|last: char| last.is_ascii_digit());
    let number = base[prefix.len()..].parse::<u32>();
    registers.contains(base) || number.is_ok_and(|number| registers.contains(format!("{prefix}{number}").as_str()))
}

fn label_name(text: &str) -> &str {
    text.split(|letter: char| letter.is_whitespace() || ":/".contains(letter)).next().unwrap_or(text)
}
