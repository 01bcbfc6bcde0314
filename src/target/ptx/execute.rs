//! Runs a straight-line function on terms.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Instruction;
use super::instruction::Access;
use super::operand::Operand;
use super::syntax::{Function, Register, Statement, Variable};
use super::table::{Flags, Operation};
use super::types::{Kind, Type};
use crate::error::LineError;
use crate::target::{Obstacle, Place};
use crate::term::{Node, Op, Role, Spread, Step, Term, Terms};

/// How the names of the special registers begin.
const SPECIAL_REGISTERS: &str = "tid ntid ctaid nctaid laneid lanemask_ warpid nwarpid smid nsmid gridid cluster ncluster \
    is_explicit_cluster clock globaltimer pm envreg total_smem aggr_smem dynamic_smem reserved_smem current_graph";

/// How many selects and offsets an address may be made of.
const MAX_ADDRESS_STEPS: u32 = 64;

/// What a function returns. Several results lie one after another, each at its alignment.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// For each byte that was written, a term and the byte's position in it.
    bytes: BTreeMap<u32, (Term, u32)>,
    undefined: Role,
    pub trace: Vec<Step>,
    /// The flag, as a carry and as a borrow: the variables on entry, and what is left in it.
    pub flag_before: [Term; 2],
    pub flag_after: [Term; 2],
}

impl Outcome {
    pub fn written_bytes(&self) -> impl Iterator<Item = u32> {
        self.bytes.keys().copied()
    }

    /// `bits` bits of the result, from `first_bit` up.
    pub fn read(&self, terms: &mut Terms, first_bit: u32, bits: u32) -> Term {
        let bytes = (first_bit / 8..(first_bit + bits).div_ceil(8)).map(|byte| {
            let unwritten = || (terms.fresh(&format!("result byte {byte}"), 8, Spread::PerLane, self.undefined), 0);
            let (term, position) = self.bytes.get(&byte).copied().unwrap_or_else(unwritten);
            (term, position, 1)
        });
        let runs = bytes.coalesce(|run, next| match run.0 == next.0 && run.1 + run.2 == next.1 {
            true => Ok((run.0, run.1, run.2 + 1)),
            false => Err((run, next)),
        });
        let runs: Vec<_> = runs.collect();
        let parts: Vec<Term> =
            runs.iter().map(|&(term, first, count)| terms.extract(term, 8 * first, 8 * count)).collect();
        let whole = terms.join(&parts);
        terms.extract(whole, first_bit % 8, bits)
    }

    fn write(&mut self, terms: &Terms, offset: u32, value: Term) {
        self.bytes.extend((0..terms.width(value) / 8).map(|byte| (offset + byte, (value, byte))));
    }
}

/// Runs `function` on the words of `Place::Parameter`. `undefined` picks what is read before it is
/// written: `Role::Input` for a candidate, `Role::Choice` for a source.
pub fn execute(terms: &mut Terms, function: &Function, undefined: Role) -> Result<Outcome, Obstacle> {
    let flag = ["carry", "borrow"].map(|name| terms.fresh(name, 1, Spread::PerLane, undefined));
    let mut thread = Thread::new(terms, function, flag, undefined);
    for (index, parameter) in function.parameters.iter().enumerate() {
        if let Some(register) = &parameter.register {
            let value = thread.argument(index, 0, register.ty.bits);
            thread.registers.insert(register, value);
        }
    }
    for statement in &function.statements {
        let Some(instruction) = &statement.instruction else { continue };
        thread.line = statement.line;
        if instruction.form.clone()?.has("ret") && instruction.guard.is_none() {
            break;
        }
        thread.run(statement, instruction)?;
    }
    for (offset, result) in function.result_offsets().zip(&function.results) {
        if let Some(register) = &result.register {
            let value = thread.register(register);
            let value = thread.terms.zext(value, 8 * result.bytes);
            thread.outcome.write(thread.terms, offset, value);
        }
    }
    Ok(Outcome { flag_after: [thread.flags.carry, thread.flags.borrow], ..thread.outcome })
}

/// Runs one statement on these registers, and returns what it leaves in the flag.
pub(super) fn execute_one<'a>(
    terms: &mut Terms,
    function: &Function,
    (statement, instruction): (&Statement, &'a Instruction),
    registers: &mut [(&'a Register, Term)],
    flag: [Term; 2],
    undefined: Role,
) -> Result<[Term; 2], Obstacle> {
    let mut thread = Thread::new(terms, function, flag, undefined);
    thread.registers.extend(registers.iter().copied());
    thread.run(statement, instruction)?;
    registers.iter_mut().for_each(|(register, value)| *value = thread.registers[register]);
    Ok([thread.flags.carry, thread.flags.borrow])
}

impl Function {
    /// Where each result begins.
    pub(super) fn result_offsets(&self) -> impl Iterator<Item = u32> {
        self.results.iter().scan(0u32, |end, result| {
            let start = end.next_multiple_of(result.align.min(128));
            *end = start + result.bytes;
            Some(start)
        })
    }

    /// The size of all results together.
    pub fn result_bytes(&self) -> u32 {
        self.result_offsets().zip(&self.results).last().map_or(0, |(offset, result)| offset + result.bytes)
    }
}

struct Thread<'a> {
    terms: &'a mut Terms,
    function: &'a Function,
    line: u32,
    registers: FxHashMap<&'a Register, Term>,
    /// Of the arguments, by position.
    addresses: FxHashMap<usize, Term>,
    flags: Flags,
    outcome: Outcome,
}

impl<'a> Thread<'a> {
    fn new(terms: &'a mut Terms, function: &'a Function, flag: [Term; 2], undefined: Role) -> Self {
        let (registers, addresses, bytes, trace) = Default::default();
        let flags = Flags { carry: flag[0], borrow: flag[1], has_read_active_mask: false };
        let outcome = Outcome { bytes, undefined, trace, flag_before: flag, flag_after: flag };
        Thread { terms, function, line: function.line, registers, addresses, flags, outcome }
    }

    fn run(&mut self, statement: &Statement, instruction: &'a Instruction) -> Result<(), Obstacle> {
        let form = instruction.form.clone()?;
        let guard = match &instruction.guard {
            None => self.terms.boolean(true),
            Some(_) if matches!(form.entry.cost_class, "return" | "vote") => {
                return Err(self.unmodelled(format!("a guarded `{}`", form.words[0])));
            }
            Some(guard) => self.read(guard, Type::PREDICATE)?,
        };
        let (outputs, inputs): (Vec<Access>, Vec<Access>) =
            instruction.accesses().into_iter().partition(|access| access.written);
        let mut destinations = outputs.iter().map(|access| access.operand).filter(|&operand| *operand != Operand::Sink);
        if destinations.clone().array_combinations().any(|[first, second]| first == second) {
            return Err(self.unmodelled("writing one register twice in an instruction"));
        }
        if let Some(Operand::Symbol(name)) = destinations.find(|operand| matches!(operand, Operand::Symbol(_))) {
            return Err(self.undeclared(name));
        }
        let inputs: Vec<Term> = inputs.iter().map(|access| self.read(access.operand, access.ty)).try_collect()?;
        let mut context = Operation { terms: self.terms, form, flags: self.flags, undefined: self.outcome.undefined };
        let values = (form.entry.meaning)(&mut context, &inputs);
        let flags = context.flags;
        self.flags = Flags {
            carry: self.terms.ite(guard, flags.carry, self.flags.carry),
            borrow: self.terms.ite(guard, flags.borrow, self.flags.borrow),
            ..flags
        };
        let mut writes = Vec::new();
        for (access, value) in outputs.into_iter().zip(values) {
            writes.extend(self.write(access, guard, value)?);
        }
        if instruction.writes_carry() {
            let subtracts = form.words[0].starts_with("sub");
            writes.push(("CC.CF".to_owned(), if subtracts { self.flags.borrow } else { self.flags.carry }));
        }
        let text = self.function.source[statement.span.clone()].split_whitespace().join(" ");
        self.outcome.trace.push(Step { line: statement.line, text, writes });
        Ok(())
    }

    fn read(&mut self, operand: &'a Operand, ty: Type) -> Result<Term, Obstacle> {
        let bits = match operand {
            Operand::Register(register) => {
                self.check_float_size(register, ty)?;
                let value = self.register(register);
                return Ok(self.terms.extract(value, 0, ty.bits));
            }
            Operand::Not(predicate) => return self.read(predicate, ty).map(|value| self.terms.not(value)),
            Operand::Address(base, offset) => return self.load(base, *offset, ty.bits),
            Operand::Symbol(name) if name == "%laneid" && ty.bits == 32 => return Ok(self.terms.lane_id()),
            Operand::Symbol(name) => return Err(self.undeclared(name)),
            Operand::Integer(value) if ty == Type::PREDICATE => u64::from(*value != 0),
            Operand::Integer(value) if ty.bits <= 64 => *value,
            Operand::Single(bits) if ty.bits == 32 => (*bits).into(),
            Operand::Double(bits) if ty.bits == 64 => *bits,
            Operand::Double(bits) if !f64::from_bits(*bits).is_nan() => (f64::from_bits(*bits) as f32).to_bits().into(),
            Operand::Parameter(index) if ty.bits == 64 => return Ok(self.address_of(*index)),
            Operand::Parameter(_) | Operand::Result(_) => return Err(self.unmodelled("this address")),
            _ => return Err(self.unmodelled(format!("this constant as a {ty}"))),
        };
        Ok(self.terms.constant(bits, ty.bits))
    }

    /// Gives the name and new value of what was written.
    fn write(&mut self, access: Access<'a>, guard: Term, value: Term) -> Result<Option<(String, Term)>, Obstacle> {
        let unguarded = self.terms.is_all_ones(guard);
        match access.operand {
            Operand::Register(register) => {
                self.check_float_size(register, access.ty)?;
                let extend = if access.ty.is_signed() { Terms::sext } else { Terms::zext };
                let value = extend(self.terms, value, register.ty.bits);
                let old = if unguarded { value } else { self.register(register) };
                let value = self.terms.ite(guard, value, old);
                self.registers.insert(register, value);
                Ok(Some((register.name.clone(), value)))
            }
            Operand::Address(base, offset) => {
                let offset = self.result_offset(base, *offset, access.ty.bits)?;
                let old = if unguarded { value } else { self.outcome.read(self.terms, 8 * offset, access.ty.bits) };
                let value = self.terms.ite(guard, value, old);
                self.outcome.write(self.terms, offset, value);
                Ok(Some((if offset == 0 { "result".to_owned() } else { format!("result+{offset}") }, value)))
            }
            _ => Ok(None),
        }
    }

    fn register(&mut self, register: &'a Register) -> Term {
        let role = self.outcome.undefined;
        let unwritten = || self.terms.fresh(&register.name, register.ty.bits, Spread::PerLane, role);
        *self.registers.entry(register).or_insert_with(unwritten)
    }

    fn address_of(&mut self, index: usize) -> Term {
        let unknown = || self.terms.fresh("address", 64, Spread::PerLane, Role::Unconfirmed("where an argument lies"));
        *self.addresses.entry(index).or_insert_with(unknown)
    }

    fn load(&mut self, base: &'a Operand, offset: i64, bits: u32) -> Result<Term, Obstacle> {
        if matches!(base, Operand::Result(_)) {
            return Err(self.invalid("a result cannot be loaded"));
        }
        let address = match base {
            Operand::Parameter(index) => self.address_of(*index),
            Operand::Register(register) => self.register(register),
            _ => return Err(self.unmodelled("a load from anything but an argument")),
        };
        let mut steps = MAX_ADDRESS_STEPS;
        self.load_from(address, offset, bits, &mut steps)
    }

    /// llc turns a select of arguments into a load from a selected address.
    fn load_from(&mut self, address: Term, offset: i64, bits: u32, steps: &mut u32) -> Result<Term, Obstacle> {
        if let Some((&index, _)) = self.addresses.iter().find(|(_, known)| **known == address) {
            let offset = self.within(&self.function.parameters[index], offset, bits)?;
            return Ok(self.argument(index, 8 * offset, bits));
        }
        *steps = steps.saturating_sub(1);
        let Node { op, args, .. } = self.terms.node(address).clone();
        match (op, args.last().and_then(|&last| self.terms.as_u64(last))) {
            (Op::Ite, _) if *steps > 0 => {
                let if_true = self.load_from(args[1], offset, bits, steps)?;
                let if_false = self.load_from(args[2], offset, bits, steps)?;
                Ok(self.terms.ite(args[0], if_true, if_false))
            }
            (Op::Add, Some(more)) if *steps > 0 => {
                self.load_from(args[0], offset.wrapping_add(more as i64), bits, steps)
            }
            _ => Err(self.unmodelled("a load from a computed address")),
        }
    }

    fn result_offset(&self, base: &Operand, offset: i64, bits: u32) -> Result<u32, Obstacle> {
        match *base {
            Operand::Result(index) => {
                let start = self.function.result_offsets().nth(index).unwrap_or_default();
                Ok(start + self.within(&self.function.results[index], offset, bits)?)
            }
            Operand::Parameter(_) => Err(self.invalid("an argument cannot be stored to")),
            _ => Err(self.unmodelled("a store that does not name the result")),
        }
    }

    fn within(&self, variable: &Variable, offset: i64, bits: u32) -> Result<u32, Obstacle> {
        let (bytes, offset) = (bits / 8, u32::try_from(offset).unwrap_or(u32::MAX));
        if offset.saturating_add(bytes) > variable.bytes {
            return Err(self.unmodelled(format!("an access outside a parameter of {} bytes", variable.bytes)));
        }
        if offset % bytes != 0 || variable.align < bytes {
            return Err(self.unmodelled(format!("an access of {bytes} bytes that may be misaligned")));
        }
        Ok(offset)
    }

    fn argument(&mut self, index: usize, first_bit: u32, bits: u32) -> Term {
        let places = (first_bit / 32..(first_bit + bits).div_ceil(32))
            .map(|word| Place::Parameter { index: index as u16, word: word as u16 });
        let words: Vec<Term> = places.map(|place| place.on_entry(self.terms)).collect();
        let whole = self.terms.join(&words);
        self.terms.extract(whole, first_bit % 32, bits)
    }

    /// ptxas takes some accesses that cut or extend a float, and may convert it.
    fn check_float_size(&self, register: &Register, ty: Type) -> Result<(), Obstacle> {
        let is_float = ty.kind == Kind::Float || register.ty.kind == Kind::Float;
        match is_float && register.ty.bits != ty.bits {
            true => Err(self.unmodelled(format!("the {} register `{}` as a {ty}", register.ty, register.name))),
            false => Ok(()),
        }
    }

    fn undeclared(&self, name: &str) -> Obstacle {
        let is_special = |name: &str| SPECIAL_REGISTERS.split(' ').any(|start| name.starts_with(start));
        let cause = match name.strip_prefix('%').is_some_and(is_special) {
            true => format!("`{name}` is a special register, and of those only a 32-bit read of %laneid is modelled"),
            false => format!("`{name}` is not a declared scalar register"),
        };
        Obstacle::Unmodelled(LineError::new(self.line, cause))
    }

    fn unmodelled(&self, what: impl std::fmt::Display) -> Obstacle {
        Obstacle::Unmodelled(LineError::new(self.line, format!("{what} is not modelled")))
    }

    fn invalid(&self, cause: &str) -> Obstacle {
        Obstacle::Invalid(LineError::new(self.line, cause))
    }
}
