//! Loads, stores, atomic operations, addresses and calls. Proofs trust this.
//!
//! An access must be aligned to its size. A generic address is that of its space plus the start of the space's window.
//! A variable in local memory is the function's own. A call is a signal whose operands are the bytes of its parameters.

use itertools::Itertools;

use super::special::special_register;
use super::{FLAG, Runner, guarantee, launch_word, order, symbols_in};
use crate::kernel::Scalar;
use crate::machine::{Access, Contact, Followed, Hint, Order, Port, Signal, Space, World};
use crate::machine::{garbage, join_bytes, split_bytes, symbol, window, without_addend};
use crate::target::Place;
use crate::target::ptx::{Instruction, Kind, Operand, Type};
use crate::term::{Spread, Term, Terms};

/// They choose how caches treat an access, and which other threads it is ordered for. `lu` may drop what was stored.
const POLICIES: &str = "ca cg cs cv wb wt weak cta cluster gpu sys mmio";
const ORDERED: [&str; 5] = ["volatile", "relaxed", "acquire", "release", "acq_rel"];
/// The most words of a callee's result that are followed.
const RESULT_WORDS: u16 = 256;

pub fn space_named(word: &str) -> Option<Space> {
    match word {
        "global" => Some(Space::Global),
        "shared" | "shared::cta" => Some(Space::Shared),
        "local" => Some(Space::Private),
        "const" => Some(Space::Constant),
        _ => None,
    }
}

/// What the words after the mnemonic of an access say.
struct Manner<'w> {
    space: Space,
    is_parameter: bool,
    ty: Type,
    count: u32,
    is_ordered: bool,
    needs_constant: bool,
    /// The one word that is left, such as an atomic operation.
    rest: Option<&'w str>,
}

impl<'w> Manner<'w> {
    fn of(words: &[&'w str]) -> Option<Self> {
        let (ty, middle) = words[1..].split_last()?;
        let (is_parameter, is_ordered, rest) = Default::default();
        let mut manner = Manner {
            space: Space::Generic,
            is_parameter,
            ty: Type::named(ty)?,
            count: 1,
            is_ordered,
            needs_constant: words[0] == "ldu",
            rest,
        };
        for &word in middle {
            match word {
                "param" | "param::func" | "param::entry" => manner.is_parameter = true,
                "v2" | "v4" => manner.count = word[1..].parse().ok()?,
                "nc" => manner.needs_constant = true,
                _ if ORDERED.contains(&word) => manner.is_ordered = true,
                _ if POLICIES.split(' ').any(|known| known == word)
                    || word.starts_with("L1::")
                    || word.starts_with("L2::evict") => {}
                _ => match space_named(word) {
                    Some(space) => manner.space = space,
                    None => manner.rest.replace(word).is_none().then_some(())?,
                },
            }
        }
        (manner.ty.bits >= 8 && manner.ty.bits * manner.count <= 128).then_some(manner)
    }

    fn bytes(&self) -> u32 {
        self.ty.bits / 8 * self.count
    }

    fn elements<'o>(&self, operand: &'o Operand) -> Followed<&'o [Operand]> {
        let elements = if let Operand::Vector(elements) = operand { elements } else { std::slice::from_ref(operand) };
        // ptxas may convert a float that it cuts or extends.
        let fits = |register: &crate::target::ptx::Register| {
            register.ty.bits == self.ty.bits || register.ty.kind != Kind::Float && self.ty.kind != Kind::Float
        };
        let is_plain = elements.len() == self.count as usize && operand.registers().all(fits);
        if is_plain { Ok(elements) } else { Err("the data of this access is not modelled".into()) }
    }
}

impl<'a> Runner<'a> {
    pub(super) fn argument(&self, index: usize, first_bit: u32, bits: u32, terms: &mut Terms) -> Term {
        let word = |word: u32| {
            let own = Place::Parameter { index: index as u16, word: word as u16 }.on_entry(terms);
            if self.function.is_kernel { launch_word(terms, own) } else { own }
        };
        let words = (first_bit / 32..(first_bit + bits).div_ceil(32)).map(word).collect_vec();
        let whole = terms.join(&words);
        terms.extract(whole, first_bit % 32, bits)
    }

    /// The address of a variable in local memory, which is the function's own.
    fn depot(&self, name: &str, terms: &mut Terms) -> Option<Term> {
        let zeros =
            self.variables.get(name).filter(|variable| variable.space == Space::Private)?.align.min(1 << 12).ilog2();
        // Each side has its own, so an address that escapes is not matched.
        let number = terms.input(
            &format!("{name} of the {}", if self.is_source { "source" } else { "candidate" }),
            31 - zeros,
            Spread::Uniform,
        );
        let (count, wide) = (terms.constant(zeros.into(), 64), terms.zext(number, 64));
        Some(terms.shl(wide, count))
    }

    pub(super) fn own_memory(&self, world: &mut dyn World) {
        for (position, name) in (1..).zip(symbols_in(self.function)) {
            if let Some(address) = self.depot(name, world.terms()) {
                world.suggest(address, Hint::Exactly((1 << 30) + (position << 20)));
                world.own(address, self.variables[name].bytes);
            }
        }
    }

    /// The address of `name` in its own space.
    fn address_of(&self, name: &str, world: &mut dyn World) -> Followed<Term> {
        match self.depot(name, world.terms()) {
            Some(address) => Ok(address),
            None if name.starts_with('%') => Err(format!("`{name}` is not modelled here")),
            None => Ok(symbol(world, name, 64)),
        }
    }

    /// A `mov` of a special register or of an address.
    pub(super) fn name(&self, words: &[&str], operands: &[Operand], when: Term, world: &mut dyn World) -> Followed<()> {
        let (Some(ty), [result, Operand::Symbol(name)]) = (words.last().and_then(|word| Type::named(word)), operands)
        else {
            return Err("the address of a parameter is not modelled".into());
        };
        let value = match name.strip_prefix('%').and_then(|register| special_register(register, ty.bits, when, world)) {
            Some(value) => value?,
            None => self.address_of(name, world).map(|address| world.terms().zext(address, ty.bits))?,
        };
        self.set(result, value, false, when, world)
    }

    fn address(&self, operand: &Operand, space: Space, when: Term, world: &mut dyn World) -> Followed<Term> {
        let Operand::Address(base, offset) = operand else { return Err("expected an address".into()) };
        let start = match &**base {
            Operand::Symbol(name) => match self.variables.get(name).map(|variable| variable.space) {
                Some(own) if own == space || (own, space) == (Space::Global, Space::Generic) => {
                    self.address_of(name, world)?
                }
                _ => return Err(format!("`{name}` is not a variable of this space")),
            },
            Operand::Register(register) => self.value(base, register.ty.bits, when, world)?,
            other => self.value(other, 64, when, world)?,
        };
        let terms = world.terms();
        let offset = terms.constant(*offset as u64, terms.width(start));
        Ok(terms.add(start, offset))
    }

    pub(super) fn access(
        &mut self,
        words: &[&str],
        instruction: &'a Instruction,
        when: Term,
        world: &mut dyn World,
    ) -> Followed<()> {
        let unmodelled = || format!("`{:.60}` is not modelled", instruction.opcode);
        let manner = Manner::of(words).ok_or_else(unmodelled)?;
        let request = order::of_access(words);
        let guarantee = guarantee(&request, manner.space);
        let [before, after] = [&guarantee.before, &guarantee.after].map(|steps| steps.first().copied());
        let access = |this: &Self, operand, world: &mut dyn World| {
            let order = match manner.is_ordered || manner.rest.is_some() {
                true if request.acquires || request.releases => Order::Synchronizing,
                true => Order::Atomic,
                false => Order::Plain,
            };
            let access =
                Access::new(manner.space, this.address(operand, manner.space, when, world)?, manner.bytes(), when);
            let (align, is_constant, guarantee) = (manner.bytes(), manner.needs_constant, guarantee.clone());
            Ok::<_, String>(Access { align, order, guarantee, is_constant, ..access })
        };
        before.into_iter().for_each(|steps| world.pass_steps(steps, when));
        match (words[0], manner.rest, &instruction.operands[..]) {
            ("cvta", None | Some("to"), [result, pointer])
                if manner.space != Space::Generic && manner.ty.bits == 64 =>
            {
                let value = match pointer {
                    Operand::Symbol(name) => self.address_of(name, world)?,
                    _ => self.value(pointer, 64, when, world)?,
                };
                let base = if manner.space == Space::Global {
                    world.terms().constant(0, 64)
                } else {
                    window(world, manner.space)
                };
                let terms = world.terms();
                let value =
                    if manner.rest.is_some() { without_addend(terms, value, base) } else { terms.add(base, value) };
                self.set(result, value, false, when, world)
            }
            ("ld" | "ldu", None, [result, address]) => {
                let bytes = match manner.is_parameter {
                    true => self.load_parameter(address, manner.bytes(), world.terms())?,
                    false => access(self, address, world).and_then(|access| world.load(&access))?,
                };
                manner.elements(result)?.iter().zip(bytes.chunks(manner.ty.bits as usize / 8)).try_for_each(
                    |(element, bytes)| {
                        let value = join_bytes(world.terms(), bytes).bits;
                        self.set(element, value, manner.ty.is_signed(), when, world)
                    },
                )
            }
            ("st", None, [address, data]) if manner.space != Space::Constant => {
                let mut bytes = Vec::new();
                for element in manner.elements(data)? {
                    let (bits, terms) = (self.value(element, manner.ty.bits, when, world)?, world.terms());
                    let value = Scalar::defined(terms, bits);
                    bytes.extend(split_bytes(terms, value));
                }
                match manner.is_parameter {
                    true => self.store_parameter(address, &bytes, instruction.guard.is_some(), when, world),
                    false => access(self, address, world).and_then(|access| world.store(&access, &bytes)),
                }
            }
            ("atom" | "red", Some(operation), operands) if manner.count == 1 && !manner.is_parameter => {
                let (result, rest) =
                    operands.split_at_checked(usize::from(words[0] == "atom")).ok_or_else(unmodelled)?;
                let (address, data) = rest.split_first().ok_or_else(unmodelled)?;
                let operation = update(operation, manner.ty).ok_or_else(unmodelled)?;
                let bits: Vec<Term> =
                    data.iter().map(|operand| self.value(operand, manner.ty.bits, when, world)).try_collect()?;
                let data = bits.into_iter().map(|bits| Scalar::defined(world.terms(), bits)).collect_vec();
                let old = access(self, address, world).and_then(|access| world.update(&access, operation, &data))?;
                result.iter().try_for_each(|result| self.set(result, old, false, when, world))
            }
            _ => Err(unmodelled()),
        }?;
        after.into_iter().for_each(|steps| world.pass_steps(steps, when));
        Ok(())
    }

    /// The offset of `bytes` bytes within a parameter or a result.
    fn within(variable: &crate::target::ptx::syntax::Variable, offset: i64, bytes: u32) -> Followed<u32> {
        let fits = |offset: &u32| {
            offset.saturating_add(bytes) <= variable.bytes && offset.is_multiple_of(bytes) && variable.align >= bytes
        };
        u32::try_from(offset)
            .ok()
            .filter(fits)
            .ok_or_else(|| "an access outside a parameter, or one that may be misaligned, is not modelled".into())
    }

    fn load_parameter(&self, address: &'a Operand, bytes: u32, terms: &mut Terms) -> Followed<Vec<Scalar>> {
        let bits = match address {
            Operand::Address(base, offset) => match &**base {
                Operand::Parameter(index) => self.argument(
                    *index,
                    8 * Runner::within(&self.function.parameters[*index], *offset, bytes)?,
                    8 * bytes,
                    terms,
                ),
                Operand::Symbol(name) => {
                    let own = (0..bytes.into())
                        .map(|byte: i64| self.passed.get(&(name.as_str(), offset.wrapping_add(byte))).copied());
                    terms.join(&own.collect::<Option<Vec<_>>>().ok_or("this parameter has no value here")?)
                }
                _ => return Err("a load from a computed parameter is not modelled".into()),
            },
            _ => return Err("expected an address".into()),
        };
        let value = Scalar::defined(terms, bits);
        Ok(split_bytes(terms, value))
    }

    fn store_parameter(
        &mut self,
        address: &'a Operand,
        bytes: &[Scalar],
        is_guarded: bool,
        when: Term,
        world: &mut dyn World,
    ) -> Followed<()> {
        let Operand::Address(base, offset) = address else { return Err("expected an address".into()) };
        match &**base {
            Operand::Result(index) => {
                let start = self.function.result_offsets().nth(*index).unwrap_or_default();
                let first = self.result
                    + (start + Runner::within(&self.function.results[*index], *offset, bytes.len() as u32)?) as usize;
                (first..).zip(bytes).for_each(|(slot, byte)| world.write(slot, byte.bits, when));
            }
            Operand::Symbol(name) if !is_guarded && (0..1 << 16).contains(offset) => {
                self.passed.extend((*offset..).zip(bytes).map(|(offset, byte)| ((name.as_str(), offset), byte.bits)));
            }
            _ => return Err("this store to a parameter is not modelled".into()),
        }
        Ok(())
    }

    pub(super) fn call(&mut self, operands: &'a [Operand], when: Term, world: &mut dyn World) -> Followed<()> {
        let names = |operand: Option<&'a Operand>| match operand {
            Some(Operand::Other(list)) => {
                list.iter().map(|it| if let Operand::Symbol(name) = it { Some(name.as_str()) } else { None }).collect()
            }
            _ => Some(Vec::new()),
        };
        let position = usize::from(matches!(operands.first(), Some(Operand::Other(_))));
        let lists: Option<(Vec<&str>, Vec<&str>)> = names(operands.first()).zip(names(operands.get(position + 1)));
        let (results, arguments) =
            lists.filter(|(results, _)| results.len() < 2).ok_or("a call that passes registers is not modelled")?;
        let callee = match operands.get(position).ok_or("expected a function")? {
            Operand::Symbol(name) => symbol(world, name, 64),
            other => self.value(other, 64, when, world)?,
        };
        let (mut signal, terms) = (Signal::new(Signal::CALL, when, Contact::Writes), world.terms());
        signal.pass(terms, Port::Nth(0), callee);
        for (index, name) in (0..).zip(arguments) {
            let end = self
                .passed
                .keys()
                .filter(|(own, _)| *own == name)
                .map(|(_, offset)| *offset as u32 + 1)
                .max()
                .unwrap_or(0);
            for (word, bits) in
                (0..).zip(Runner::words(|byte| self.passed.get(&(name, byte.into())).copied(), end, terms))
            {
                signal.pass(terms, Port::At(Place::Parameter { index, word }), bits);
            }
        }
        signal.results =
            (0..RESULT_WORDS).filter(|_| !results.is_empty()).map(|word| Port::At(Place::Result { word })).collect();
        let (words, terms) = (world.signal(&signal)?, world.terms());
        let bytes = words.into_iter().flat_map(|word| [0, 8, 16, 24].map(|low| terms.extract(word, low, 8)));
        self.passed = (0..).zip(bytes).map(|(offset, byte)| ((results[0], offset), byte)).collect();
        for slot in FLAG {
            let lost = garbage(world.terms(), 1, Spread::PerLane);
            world.write(slot, lost, when);
        }
        Ok(())
    }
}

/// The name that `atomicrmw` has for an operation.
fn update(operation: &str, ty: Type) -> Option<&'static str> {
    Some(match (operation, ty.kind) {
        _ if ty.packed => return None,
        ("add", Kind::Float) => "fadd",
        (_, Kind::Float) => return None,
        ("add", _) => "add",
        ("exch", _) => "xchg",
        ("cas", _) => "cmpxchg",
        ("and", _) => "and",
        ("or", _) => "or",
        ("xor", _) => "xor",
        ("min", Kind::Signed) => "min",
        ("max", Kind::Signed) => "max",
        ("min", Kind::Unsigned) => "umin",
        ("max", Kind::Unsigned) => "umax",
        ("inc", Kind::Unsigned) => "uinc_wrap",
        ("dec", Kind::Unsigned) => "udec_wrap",
        _ => return None,
    })
}
