//! Pointers, and values as bytes. Proofs trust this.
//!
//! A pointer is its address. An access demands a pointer that is not poison, its stated alignment, and that it stays
//! within a variable that it is derived from. A value lies in memory by the vendor's data layout, lowest byte first.

use itertools::Itertools;

use super::origin::{Root, address_space};
use super::{Runner, Running, defined};
use crate::llvm::instruction::{Content, Literal, Operand, element};
use crate::llvm::whole::{Address, Manner};
use crate::llvm::{Interpreter, Scalar, Side};
use crate::machine::{Access, Followed, Guarantee, Hint, Object, Order, Space, World};
use crate::machine::{join_bytes, split_bytes, symbol, window, without_addend};
use crate::target::{Machine, Type, ptx};
use crate::term::{Spread, Term, Terms};

/// The most bytes that one `memcpy` or `memset` is followed for.
const LONGEST_COPY: u64 = 4096;
/// The largest `alloca`.
const MAX_OWN_BYTES: u64 = 1 << 17;

pub fn offset(strides: &[u64], bytes: u64, step: &Running, world: &mut dyn World) -> Vec<Scalar> {
    let width = element(step.ty).bits();
    // A buffer's descriptor is no address.
    if width > 64 {
        return Vec::new();
    }
    for index in step.operands[1..].iter().flatten() {
        let index = world.terms().sext(index.bits, width);
        world.note_index(index, step.when);
    }
    let terms = world.terms();
    let pointer = |position: usize| {
        let mut operands = step.operands.iter().map(|scalars| scalars[position % scalars.len()]);
        let Scalar { bits: mut address, mut poison } = operands.next().expect("there is a base");
        let mut bytes = bytes;
        for (index, &stride) in operands.zip(strides) {
            poison = terms.or(poison, index.poison);
            let index = terms.sext(index.bits, width);
            if let Some(constant) = terms.as_u64(index) {
                bytes = bytes.wrapping_add(constant.wrapping_mul(stride));
                continue;
            }
            let factor = terms.constant(if stride.is_power_of_two() { stride.ilog2().into() } else { stride }, width);
            let scaled = if stride.is_power_of_two() { terms.shl(index, factor) } else { terms.mul(index, factor) };
            address = terms.add(address, scaled);
        }
        let bytes = terms.constant(bytes, width);
        Scalar { bits: terms.add(address, bytes), poison }
    };
    (0..step.ty.scalars().len()).map(pointer).collect()
}

/// A pointer of type `ty` to new memory of the function's own. Each has another `number`.
pub fn own_memory(number: usize, bytes: u64, align: u64, ty: &Type, world: &mut dyn World) -> Term {
    let (terms, zeros) = (world.terms(), align.ilog2());
    let place = terms.input(&format!("own memory {number}"), 31 - zeros, Spread::Uniform);
    let (count, wide) = (terms.constant(zeros.into(), ty.bits()), terms.zext(place, ty.bits()));
    let address = terms.shl(wide, count);
    world.suggest(place, Hint::Exactly(((number as u64 + 8) << 18) >> zeros));
    world.own(address, bytes);
    if address_space(ty) != Some(0) {
        return address;
    }
    let base = window(world, Space::Private);
    world.terms().add(base, address)
}

fn moved(access: &Access, offset: u64, bytes: u32, terms: &mut Terms) -> Access {
    let step = terms.constant(offset, terms.width(access.address));
    let align = access.align.min(1 << offset.trailing_zeros().min(16));
    Access {
        address: terms.add(access.address, step),
        bytes,
        align,
        displacement: access.displacement.wrapping_add(offset as i64),
        ..access.clone()
    }
}

impl Runner<'_> {
    fn space_numbered(&self, number: u32) -> Followed<Space> {
        Ok(match (number, self.target.0) {
            (0, _) => Space::Generic,
            (1, _) | (4, Machine::Gcn(_)) => Space::Global,
            (6, Machine::Gcn(_)) if self.function.property("amdgpu-32bit-address-high-bits").is_none() => Space::Global,
            (3, _) => Space::Shared,
            (4, _) => Space::Constant,
            (5, _) => Space::Private,
            _ => return Err(format!("address space {number} is not modelled")),
        })
    }

    pub(super) fn space(&self, pointer: &Operand) -> Followed<Space> {
        let space = self.space_numbered(address_space(&pointer.ty).ok_or("expected a pointer")?)?;
        Ok(if space == Space::Generic && self.is_global(pointer) { Space::Global } else { space })
    }

    /// What the candidate calls a function or a variable.
    pub(super) fn spelled(&self, name: &str) -> String {
        if self.interface.abi.is_some() { name.to_owned() } else { ptx::symbol(name) }
    }

    /// The address of the variable or function `name`, in its own space.
    fn start_of(&self, name: &str, space: Space, width: u32, world: &mut dyn World) -> Followed<Term> {
        if space != Space::Shared || self.interface.abi.is_none() {
            return Ok(symbol(world, &self.spelled(name), width));
        }
        let address =
            self.interface.shared_addresses.get(name).ok_or("a variable in LDS is modelled only in a kernel")?;
        Ok(world.terms().constant(*address, width))
    }

    pub(super) fn address(&self, address: &Address, width: u32, world: &mut dyn World) -> Followed<Term> {
        let space = self.space_numbered(address.address_space)?;
        let mut start = self.start_of(&address.name, space, width, world)?;
        if address.is_cast && Space::WINDOWED.contains(&space) {
            let base = window(world, space);
            start = world.terms().add(base, start);
        }
        let bytes = world.terms().constant(address.bytes, width);
        Ok(world.terms().add(start, bytes))
    }

    pub(super) fn allocate(
        &self,
        bytes: u64,
        align: u64,
        step: &Running,
        world: &mut dyn World,
    ) -> Followed<Vec<Scalar>> {
        let position = self.function.blocks[0].instructions.iter().position(|it| std::ptr::eq(it, step.instruction));
        let position = position.filter(|_| bytes <= MAX_OWN_BYTES && align <= 1 << 12);
        let position = position.ok_or("an `alloca` that is large, or outside the first block, is not modelled")?;
        let address = own_memory(self.function.parameters.len() + position, bytes, align, step.ty, world);
        Ok(defined(world, [address]))
    }

    pub(super) fn cast(&self, step: &Running, world: &mut dyn World) -> Followed<Vec<Scalar>> {
        let (operand, width) = (&step.instruction.operands[0], element(step.ty).bits());
        let [from, to] = [&operand.ty, step.ty].map(|ty| self.space_numbered(address_space(ty).unwrap_or(u32::MAX)));
        let (from, to, is_amd) = (from?, to?, self.interface.abi.is_some());
        // On AMD the null pointer of LDS and of private memory has all bits set.
        let may_be_null = is_amd && !self.is_own(operand) && !matches!(self.root(operand), Root::Variable(_));
        let cast = |scalar: &Scalar| {
            let own = world.terms().width(scalar.bits);
            let (bits, nulls) = match (from, to) {
                (Space::Generic | Space::Global, Space::Generic | Space::Global) => {
                    (world.terms().zext(scalar.bits, width), None)
                }
                (_, Space::Generic) => {
                    let (base, terms) = (window(world, from), world.terms());
                    let (base, offset) = (terms.zext(base, width), terms.zext(scalar.bits, width));
                    (terms.add(base, offset), Some([terms.all_ones(own), terms.constant(0, width)]))
                }
                (Space::Generic, _) => {
                    let (base, terms) = (window(world, to), world.terms());
                    let base = terms.zext(base, own);
                    let offset = if may_be_null { scalar.bits } else { without_addend(terms, scalar.bits, base) };
                    (terms.zext(offset, width), Some([terms.constant(0, own), terms.all_ones(width)]))
                }
                _ => return Err("a cast between these address spaces is not modelled".to_owned()),
            };
            let Some([old, new]) = nulls.filter(|_| may_be_null) else { return Ok(Scalar { bits, ..*scalar }) };
            let is_null = world.terms().eq(scalar.bits, old);
            Ok(Scalar { bits: world.terms().ite(is_null, new, bits), ..*scalar })
        };
        step.operands[0].iter().map(cast).collect()
    }

    /// An access of no bytes yet through `pointer`, which has this value.
    pub(super) fn access(
        &self,
        pointer: &Operand,
        mut value: Scalar,
        manner: Manner,
        when: Term,
        world: &mut dyn World,
    ) -> Followed<Access> {
        let Manner { align, mut order, request, is_invariant } = manner;
        if matches!(&pointer.content, Content::Constant(literals) if matches!(literals[..], [Literal::Undef | Literal::Poison]))
        {
            // Tests keep values alive this way. Any address will do, which asks more than that behaviour is undefined.
            order = if order == Order::Plain { Order::Volatile } else { order };
            value = Interpreter::new(world.terms(), self.function, Side::Source)
                .literal(&Literal::Undef, pointer.ty.bits());
        }
        let (space, address) = (self.space(pointer)?, self.require_defined(value, when, world)?);
        let address = if space == Space::Global { world.terms().zext(address, 64) } else { address };
        if space == Space::Private && self.interface.abi.is_some() {
            let sign = world.terms().extract(address, 31, 1);
            let is_positive = world.terms().not(sign);
            world.demand(when, is_positive, "the address is within scratch memory")?;
        }
        let is_constant = is_invariant || self.is_unchanging(pointer);
        let guarantee = match &self.interface.abi {
            _ if is_constant => Guarantee::default(),
            Some(abi) => abi.guarantee(&request, space),
            None => ptx::guarantee(&request, space),
        };
        let displacement = if space == Space::Generic { self.displacement(pointer) } else { 0 };
        Ok(Access {
            align,
            order,
            guarantee,
            displacement,
            object: self.object(pointer),
            is_constant,
            ..Access::new(space, address, 0, when)
        })
    }

    /// An access to a variable stays within it.
    fn require_within(&self, access: &Access, world: &mut dyn World) -> Followed<()> {
        let Object::Variable(name) = &access.object else { return Ok(()) };
        let variable = &self.whole.variables[name];
        let space = self.space_numbered(variable.address_space)?;
        let Some(bytes) =
            variable.bytes.filter(|_| variable.is_definite && (space == access.space || space == Space::Generic))
        else {
            return Ok(());
        };
        let width = world.terms().width(access.address);
        let (start, terms) = (self.start_of(name, space, width, world)?, world.terms());
        let offset = without_addend(terms, access.address, start);
        let limit = terms.constant((bytes + 1).saturating_sub(access.bytes.into()), width);
        let within = terms.ult(offset, limit);
        world.demand(access.when, within, "the access is within its variable")
    }

    fn step_access(&self, position: usize, manner: Manner, step: &Running, world: &mut dyn World) -> Followed<Access> {
        self.access(&step.instruction.operands[position], step.operands[position][0], manner, step.when, world)
    }

    /// With `was_stored`, bits that fill up a byte are zero, as llc stores them, or else the value is poison.
    pub(super) fn load_value(
        &self,
        ty: &Type,
        start: &Access,
        was_stored: bool,
        world: &mut dyn World,
    ) -> Followed<Vec<Scalar>> {
        let (mut scalars, types) = (Vec::new(), ty.scalars());
        for run in self.whole.storage.runs(ty) {
            let holds_pointers = matches!(types[scalars.len()], Type::Pointer { .. });
            let access = Access { holds_pointers, ..moved(start, run.offset, run.bytes(), world.terms()) };
            self.require_within(&access, world)?;
            let (bytes, terms) = (world.load(&access)?, world.terms());
            let (used, first) = (run.count as u32 * run.width, scalars.len());
            for low in (0..used).step_by(run.width as usize) {
                let covered = join_bytes(terms, &bytes[low as usize / 8..(low + run.width).div_ceil(8) as usize]);
                scalars.push(Scalar { bits: terms.extract(covered.bits, low % 8, run.width), ..covered });
            }
            if was_stored && used % 8 != 0 {
                let filling = terms.extract(bytes[bytes.len() - 1].bits, used % 8, 8 - used % 8);
                let is_foreign = terms.nonzero(filling);
                scalars[first..].iter_mut().for_each(|scalar| scalar.poison = terms.or(scalar.poison, is_foreign));
            }
            scalars[first..]
                .iter()
                .filter(|_| holds_pointers)
                .for_each(|scalar| world.suggest(scalar.bits, Hint::Pointer));
        }
        Ok(scalars)
    }

    pub(super) fn load(&self, manner: Manner, step: &Running, world: &mut dyn World) -> Followed<Vec<Scalar>> {
        let access = self.step_access(0, manner, step, world)?;
        self.load_value(step.ty, &access, true, world)
    }

    pub(super) fn store(&self, manner: Manner, step: &Running, world: &mut dyn World) -> Followed<()> {
        let (start, mut scalars) = (self.step_access(1, manner, step, world)?, &step.operands[0][..]);
        for run in self.whole.storage.runs(&step.instruction.operands[0].ty) {
            let own = scalars.split_off(..run.count).expect("the runs cover the type");
            let parts = match own {
                _ if run.width % 8 == 0 => own.to_vec(),
                [only] => vec![Scalar { bits: world.terms().zext(only.bits, 8 * run.bytes()), ..*only }],
                // Elements share bytes, so none can be left open. Any bits will do for those that are poison.
                _ => {
                    let (frozen, terms) = (own.iter().map(|&scalar| world.frozen(scalar)).collect_vec(), world.terms());
                    let bits = terms.join(&frozen);
                    let bits = terms.zext(bits, 8 * run.bytes());
                    defined(world, [bits])
                }
            };
            let bytes = parts.into_iter().flat_map(|part| split_bytes(world.terms(), part)).collect_vec();
            let access = moved(&start, run.offset, run.bytes(), world.terms());
            self.require_within(&access, world)?;
            world.store(&access, &bytes)?;
        }
        Ok(())
    }

    pub(super) fn update(
        &self,
        operation: &str,
        manner: Manner,
        step: &Running,
        world: &mut dyn World,
    ) -> Followed<Vec<Scalar>> {
        let ty = &step.instruction.operands[1].ty;
        let operands = step.operands[1..].concat();
        if ty.scalars().len() != 1 || !matches!(ty.bits(), 16 | 32 | 64) || step.instruction.has_bfloat() {
            return Err("an atomic operation on this type is not modelled".into());
        }
        let access = Access { bytes: ty.bits() / 8, ..self.step_access(0, manner, step, world)? };
        let old = world.update(&access, operation, &operands)?;
        let mut result = defined(world, [old]);
        if let [expected, _] = operands[..] {
            result.push(Scalar { bits: world.terms().eq(old, expected.bits), poison: expected.poison });
        }
        Ok(result)
    }

    /// `memcpy`, `memmove` and `memset`.
    pub(super) fn copy(&self, step: &Running, world: &mut dyn World) -> Followed<()> {
        let Running { instruction, operands, .. } = step;
        let [_, source, count, is_volatile] = operands.concat()[..] else {
            return Err("this call is not modelled".into());
        };
        let count = world
            .terms()
            .as_u64(count.bits)
            .filter(|_| matches!(instruction.operands[2].content, Content::Constant(_)));
        let count = count.filter(|&count| count <= LONGEST_COPY && world.terms().is_zero(is_volatile.bits));
        let bytes = count.ok_or("a copy that is volatile, long or of a variable length is not modelled")? as u32;
        if bytes == 0 {
            return Ok(());
        }
        let access = |position: usize, world: &mut dyn World| {
            let align = 1 << instruction.attributes[position + 1].aligned_bits.min(12);
            let manner = Manner::plain(align);
            let access = Access { bytes, ..self.step_access(position, manner, step, world)? };
            self.require_within(&access, world).map(|()| access)
        };
        let contents = match instruction.operands[1].ty {
            Type::Int(8) => vec![source; bytes as usize],
            _ => access(1, world).and_then(|from| world.load(&from))?,
        };
        access(0, world).and_then(|to| world.store(&to, &contents))
    }
}
