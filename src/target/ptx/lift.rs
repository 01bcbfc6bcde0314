//! A PTX function as a kernel. Each word of a register is a value of its own, as compilers often
//! read only the low word of a wide one. Proofs trust this.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::execute::execute_one;
use super::lexer::{Class, Token, Tokens};
use super::{Function, Instruction, Kind, Module, Operand, Ptx, Register, Statement, Type, effects};
use crate::kernel::{
    Action, Computation, Effect, EffectKind, Event, Exit, Kernel, Meaning, Reach, RegisterCode, Scalar, Side, Slot,
    SlotStep, Step, Value,
};
use crate::target::{self, Machine, Target};
use crate::term::{Role, Spread, Term};

/// Instructions that write their first operand at once, unless it is an address, and only read
/// the others. Nothing is assumed of any other that is not modelled.
const ORDINARY: [&str; 33] = [
    "ld", "ldu", "st", "atom", "red", "prefetch", "cvta", "cvt", "mov", "add", "sub", "mul", "mad", "fma", "div",
    "rem", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh", "abs", "neg", "min", "max", "setp", "dp4a",
    "dp2a", "selp", "shfl",
];

/// Instructions that write their registers some time after they have run, and the waits for them.
pub const ASYNCHRONOUS: [&str; 2] = ["wgmma.mma_async", "tcgen05.ld"];
const WAITS: [&str; 2] = ["wgmma.wait_group", "tcgen05.wait"];

/// The slots of the flag, as a carry and as a borrow.
const FLAG: [Slot; 2] = [0, 1];

impl Module {
    /// A kernel for each function.
    pub fn lift(&self, chip: Ptx, side: Side) -> Vec<Kernel> {
        use rayon::prelude::*;
        self.functions.par_iter().map(|function| lift(function, chip, side)).collect()
    }

    /// The tokens outside the bodies of functions.
    pub fn frame(&self) -> Vec<String> {
        let is_outside = |token: &Token| {
            let next = self.functions.partition_point(|function| function.body.end <= token.start);
            self.functions.get(next).is_none_or(|function| token.start < function.body.start)
        };
        tokens(&self.text).filter(is_outside).map(|token| token.text.to_owned()).collect()
    }
}

impl Register {
    pub fn words(&self) -> usize {
        self.ty.bits.div_ceil(32) as usize
    }

    /// What its values are called.
    pub fn word_name(&self, word: usize) -> String {
        if self.words() == 1 { self.name.clone() } else { format!("{}.{word}", self.name) }
    }
}

fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut tokens = Tokens::new(text).ok();
    std::iter::from_fn(move || tokens.as_mut()?.take().ok().filter(|token| token.class != Class::End))
}

pub(super) struct Lifter<'f> {
    pub function: &'f Function,
    pub kernel: Kernel,
    code: RegisterCode,
    first_slots: FxHashMap<&'f Register, Slot>,
    role: Role,
}

fn lift(function: &Function, chip: Ptx, side: Side) -> Kernel {
    let (kernel, role) = (Kernel::new(Target(Machine::Ptx(chip))), side.role());
    let mut lifter =
        Lifter { function, kernel, code: RegisterCode::default(), first_slots: FxHashMap::default(), role };
    for name in ["the carry flag", "the borrow flag"] {
        let value = Value { name: name.into(), ty: Some(target::Type::Int(1)), is_flag: true, spread: None };
        lifter.code.slots.push((value, name.into()));
    }
    let names = function.statements.iter().filter(|statement| statement.instruction.is_none());
    let names = names.map(|label| tokens(&function.source[label.span.clone()]).next().map_or("", |it| it.text));
    let labels = names.zip(0..).into_group_map();
    let (label_count, declared) = (labels.values().map(Vec::len).sum::<usize>(), declarations(function));
    lifter.kernel.frame = declared.iter().map(|token| token.text).join(" ");

    for (origin, statement) in function.statements.iter().enumerate() {
        let Some(instruction) = &statement.instruction else {
            lifter.code.labels.push(lifter.code.steps.len());
            continue;
        };
        let targets = match (instruction.mnemonic(), &instruction.operands[..]) {
            ("bra", [Operand::Symbol(name)]) if labels.contains_key(name.as_str()) => {
                Some(labels[name.as_str()].clone())
            }
            ("bra" | "brx", _) => Some((0..label_count).collect()),
            ("ret" | "exit", _) => Some(vec![label_count]),
            _ => None,
        };
        let mut step = lifter.computation(statement, instruction).unwrap_or_else(|| {
            let mut event = lifter.event(statement, instruction, targets.as_deref());
            // What its names mean depends on the declarations before it.
            event.step.text += &format!(" @{}", declared.partition_point(|token| token.start < statement.span.start));
            event
        });
        step.step.origin = Some(origin);
        step.exit = targets.map(|labels| Exit { labels, falls_through: instruction.guard.is_some() });
        lifter.code.steps.push(step);
    }
    lifter.code.labels.push(lifter.code.steps.len());
    let reads = lifter.slots(function.results.iter().filter_map(|result| result.register.as_ref()));
    let returns = Effect { operands: Vec::new(), kind: EffectKind::Returns };
    let step = Step::new(
        function.line,
        "the end",
        Action::Event(Event { effect: Some(Box::new(returns)), ..Event::new(Reach::Memory) }),
    );
    lifter.code.steps.push(SlotStep { step, reads, writes: Vec::new(), exit: None });
    lifter.kernel.why_unchangeable =
        hides_register(function).then_some("it names a register in a way that is not followed");
    lifter.code.lift(lifter.kernel)
}

/// The tokens of a body that are no instruction and no declaration of a scalar register.
fn declarations(function: &Function) -> Vec<Token<'_>> {
    let (start, mut kept) = (function.body.start, Vec::new());
    let mut all =
        tokens(&function.source[function.body.clone()]).map(|it| Token { start: start + it.start, ..it }).peekable();
    while let Some(token) = all.next() {
        let next = function.statements.partition_point(|statement| statement.span.end <= token.start);
        let statement = function.statements.get(next).filter(|statement| statement.span.start <= token.start);
        match token.text {
            _ if statement.is_some_and(|statement| statement.instruction.is_some()) => {}
            ".reg" if all.peek().is_some_and(|ty| Type::named(&ty.text[1..]).is_some()) => {
                all.find(|token| token.text == ";");
            }
            _ => kept.push(token),
        }
    }
    kept
}

impl<'f> Lifter<'f> {
    fn slot(&mut self, register: &'f Register) -> Slot {
        *self.first_slots.entry(register).or_insert_with(|| {
            for word in 0..register.words() {
                let (name, ty) = (register.word_name(word), Some(target::Type::Int(register.ty.bits.min(32))));
                let key = format!("{name} {} in scope {}", register.ty, register.scope);
                self.code.slots.push((Value { name, ty, is_flag: false, spread: None }, key));
            }
            self.code.slots.len() - register.words()
        })
    }

    fn slots(&mut self, registers: impl Iterator<Item = &'f Register>) -> Vec<Slot> {
        registers.flat_map(|register| (self.slot(register)..).take(register.words())).collect()
    }

    /// Variables for the words of a register.
    pub fn variables(&mut self, register: &Register) -> Vec<Scalar> {
        let ty = target::Type::Int(register.ty.bits.min(32));
        (0..register.words()).flat_map(|_| self.kernel.operand(&ty, Spread::PerLane)).collect()
    }

    /// Its tokens, with a register's type for its name. `same` numbers the registers, to show which are one.
    fn text(&self, statement: &Statement, instruction: &Instruction, shows_same: bool) -> String {
        let registers = instruction.registers().unique().collect_vec();
        let spell = |token: Token| match registers.iter().position(|register| register.name == token.text) {
            Some(number) if shows_same => format!("%{number}{}", registers[number].ty),
            Some(number) => format!("%{}", registers[number].ty),
            None => token.text.to_owned(),
        };
        // A register may have the name of a mnemonic.
        format!(
            "{}: {}",
            instruction.opcode,
            tokens(&self.function.source[statement.span.clone()]).map(spell).join(" ")
        )
    }

    fn computation(&mut self, statement: &Statement, instruction: &'f Instruction) -> Option<SlotStep> {
        is_on_own_registers(instruction).then_some(())?;
        let registers = instruction.registers().unique().collect_vec();
        let flag = FLAG.map(|_| self.kernel.operand(&target::Type::Int(1), Spread::PerLane)[0]);
        let words = registers.iter().map(|register| self.variables(register)).collect_vec();
        let slots = self.slots(registers.iter().copied());
        let terms = &mut self.kernel.terms;
        let whole = |words: &Vec<Scalar>| terms.join(&words.iter().map(|word| word.bits).collect_vec());
        let mut values = registers.iter().copied().zip(words.iter().map(whole)).collect_vec();
        let before = flag.map(|half| half.bits);
        let after = execute_one(terms, self.function, (statement, instruction), &mut values, before, self.role).ok()?;

        let written = instruction.accesses().into_iter().filter(|access| access.written);
        let written: FxHashSet<&Register> = written.flat_map(|access| access.operand.registers()).collect();
        let mut results: Vec<(Slot, Term)> = Vec::new();
        for (register, value) in values.into_iter().filter(|(register, _)| written.contains(register)) {
            let word = |word: usize| terms.extract(value, 32 * word as u32, register.ty.bits.min(32));
            results.extend((self.first_slots[register]..).zip((0..register.words()).map(word)));
        }
        results.extend(FLAG.into_iter().zip(after).filter(|_| after != before));
        let needed = terms.variables(results.iter().map(|&(_, term)| term));
        let offered = slots.into_iter().zip(words.concat()).chain(FLAG.into_iter().zip(flag));
        let (reads, operands) =
            offered.filter(|(_, word)| needed.contains(&word.bits)).map(|(slot, word)| (slot, vec![word])).unzip();
        let (writes, results) =
            results.into_iter().map(|(slot, term)| (slot, vec![Scalar::defined(terms, term)])).unzip();
        let meaning = Meaning { operands, results, undefined: terms.boolean(false) };
        let action = Action::Compute(Box::new(Computation::new(terms, meaning)));
        let step = Step::new(statement.line, self.text(statement, instruction, true), action);
        Some(SlotStep { step, reads, writes, exit: None })
    }

    fn event(&mut self, statement: &Statement, instruction: &'f Instruction, targets: Option<&[usize]>) -> SlotStep {
        let (mnemonic, is_guarded) = (instruction.mnemonic(), instruction.guard.is_some());
        let is_ordinary = ORDINARY.contains(&mnemonic);
        let reach = match mnemonic {
            _ if instruction.leaves().any(is_clock) => Reach::Fence,
            "st" | "atom" | "red" => Reach::Memory,
            _ if is_ordinary => Reach::Unsteady,
            _ => Reach::Lanes,
        };
        let mut read = instruction.registers().map(|register| (register, register.words())).collect_vec();
        let mut written = Vec::new();
        match &instruction.operands[..] {
            _ if targets.is_some() => {}
            _ if !is_ordinary => written = instruction.registers().unique().collect(),
            [Operand::Address(..), Operand::Register(_)]
                if mnemonic == "st" && effects::moves_one_word(instruction) =>
            {
                read.last_mut().into_iter().for_each(|(_, words)| *words = 1);
            }
            [] | [Operand::Address(..), ..] => {}
            [first, ..] => {
                written = first.registers().collect();
                if !is_guarded && !matches!(first, Operand::Other(_)) {
                    read.drain(..written.len());
                }
            }
        }
        let mut reads = read.iter().flat_map(|&(register, words)| (self.slot(register)..).take(words)).collect_vec();
        let mut writes = self.slots(written.iter().copied());
        let is_among = |starts: [&str; 2], it: &Instruction| starts.iter().any(|start| it.opcode.starts_with(start));
        if is_among(WAITS, instruction) {
            let all = self.function.statements.iter().filter_map(|statement| statement.instruction.as_ref());
            let destinations = all.filter(|it| is_among(ASYNCHRONOUS, it)).filter_map(|it| it.operands.first());
            writes = self.slots(destinations.flat_map(Operand::registers).unique());
            reads.extend(&writes);
        }
        let writes_flag = instruction.opcode.split('.').contains(&"cc");
        reads.extend(
            FLAG.into_iter().filter(|_| matches!(mnemonic, "addc" | "subc" | "madc") || writes_flag && is_guarded),
        );
        writes.extend(FLAG.into_iter().filter(|_| writes_flag || mnemonic == "call"));

        let mut text = self.text(statement, instruction, written.len() > 1 || !is_ordinary);
        let effect = effects::effect(self, instruction, &read, targets);
        if let (Some((stored, bits)), Some((start, _))) =
            (effects::stored_constant(instruction), text.rsplit_once(" , "))
        {
            // A constant here is an operand like any other, so that a change of it is a change of value.
            text = format!("{start} , %.b{bits} ;");
            reads.extend(
                (0..bits.div_ceil(32)).map(|word| self.constant(statement.line, stored >> (32 * word), bits.min(32))),
            );
        } else if mnemonic == "st" {
            text = text.replace("%.u", "%.b").replace("%.s", "%.b");
        }
        if mnemonic == "ld"
            && effects::moves_one_word(instruction)
            && !is_guarded
            && written.len() == 1
            && writes.len() == 2
        {
            let high = writes.remove(1);
            let zero = self.kernel.terms.constant(0, 32);
            let scalars = vec![Scalar::defined(&mut self.kernel.terms, zero)];
            let step = self.kernel.constant(statement.line, "i32 0".to_owned(), scalars);
            // It comes first, which is as good unless the load's address is in that word.
            if reads.contains(&high) {
                writes.push(high);
            } else {
                self.code.steps.push(SlotStep { step, reads: Vec::new(), writes: vec![high], exit: None });
            }
        }
        let action = Action::Event(Event { effect, ..Event::new(reach) });
        SlotStep { step: Step::new(statement.line, text, action), reads, writes, exit: None }
    }

    /// A slot of its own, into which a step has just put the value.
    fn constant(&mut self, line: u32, value: u64, bits: u32) -> Slot {
        let (slot, term) = (self.code.slots.len(), self.kernel.terms.constant(value, bits));
        let text = format!("i{bits} {}", self.kernel.terms.as_u64(term).unwrap_or_default());
        let holder =
            Value { name: "a constant".into(), ty: Some(target::Type::Int(bits)), is_flag: false, spread: None };
        self.code.slots.push((holder, format!("constant {slot}")));
        let scalars = vec![Scalar::defined(&mut self.kernel.terms, term)];
        let step = self.kernel.constant(line, text, scalars);
        self.code.steps.push(SlotStep { step, reads: Vec::new(), writes: vec![slot], exit: None });
        slot
    }
}

/// Whether it is modelled, and works on the thread's own registers alone.
fn is_on_own_registers(instruction: &Instruction) -> bool {
    let is_value = |operand: &Operand| match operand {
        Operand::Register(Register { ty, .. }) => matches!((ty.bits, ty.kind), (1 | 32 | 64, _) | (16, Kind::Bits)),
        other => matches!(other, Operand::Integer(_) | Operand::Single(_) | Operand::Double(_) | Operand::Sink),
    };
    let stays = matches!(instruction.mnemonic(), "ld" | "st" | "ret" | "vote" | "activemask");
    instruction.form.is_ok() && !stays && instruction.leaves().all(is_value)
}

/// Work must stay on its side of a reading of the time.
fn is_clock(operand: &Operand) -> bool {
    matches!(operand, Operand::Symbol(name) if name.starts_with("%clock") || name.starts_with("%globaltimer"))
}

/// As do `%r1.b0`, a part of a register, and `%r01`, which may be another name for one.
fn hides_register(function: &Function) -> bool {
    let instructions = function.statements.iter().filter_map(|statement| statement.instruction.as_ref());
    let variables = function.parameters.iter().chain(&function.results).filter_map(|it| it.register.as_ref());
    let registers = instructions.clone().flat_map(Instruction::registers).chain(variables);
    let names: FxHashSet<&str> = registers.map(|register| register.name.as_str()).collect();
    instructions.flat_map(Instruction::leaves).any(|leaf| {
        let Operand::Symbol(symbol) = leaf else { return false };
        let base = symbol.split('.').next().unwrap_or(symbol);
        let prefix = base.trim_end_matches(|last: char| last.is_ascii_digit());
        let number = base[prefix.len()..].parse::<u32>();
        names.contains(base) || number.is_ok_and(|number| names.contains(format!("{prefix}{number}").as_str()))
    })
}
