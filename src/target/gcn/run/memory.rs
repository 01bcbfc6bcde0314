//! The meaning of the instructions that touch memory. Proofs trust this.
//!
//! Each becomes an access whose address is the sum of its registers and its offset, with the alignment that the chip
//! needs. Where the hardware does more than add, the code must be shown to avoid that case. A buffer access is a
//! signal, unless its descriptor is that of the wave's scratch memory.

use itertools::Itertools;

use super::Runner;
use super::abi::System;
use super::buffer::BufferUse;
use super::order::Flight;
use super::transfer::{Kind, Part, Transfer, Unit};
use crate::kernel::Scalar;
use crate::machine::{
    Access, Followed, Guarantee, Hint, Object, Order, Port, Space, World, garbage, join_bytes, split_bytes, symbol,
};
use crate::target::gcn::chip::Feature;
use crate::target::gcn::{File, Span};
use crate::term::{Spread, Term, Terms};

/// Whether a Boolean is plainly true where `when` is.
fn is_plain(condition: Term, when: Term, world: &mut dyn World) -> bool {
    let known = world.given(condition, when);
    world.terms().is_all_ones(known)
}

fn sum(terms: &mut Terms, parts: impl IntoIterator<Item = Option<Term>>, constant: i64, width: u32) -> Term {
    let zero = terms.constant(0, width);
    let total = parts.into_iter().flatten().fold(zero, |total, part| {
        let part = terms.zext(part, width);
        terms.add(total, part)
    });
    let constant = terms.constant(constant as u64, width);
    terms.add(total, constant)
}

/// What a PAL driver's table holds for scratch memory.
fn loaded_descriptor(terms: &mut Terms) -> Term {
    let words = [0, 1, 2, 3].map(|word| terms.input(&format!("scratch descriptor {word}"), 32, Spread::Uniform));
    terms.join(&words)
}

impl Runner<'_> {
    pub(super) fn transfer(&mut self, transfer: &Transfer, flight: Flight, world: &mut dyn World) -> Followed<()> {
        if transfer.unit == Unit::Scalar {
            return self.scalar_load(transfer, flight, world);
        }
        let when = self.active(world);
        let spans = [transfer.vector_address, transfer.scalar_address, transfer.scalar_offset.0];
        let [vector, scalar, offset] = spans.map(|span| span.map(|span| self.read(span, when, world)));
        if self.is_source && matches!(transfer.unit, Unit::Global | Unit::Flat) {
            scalar.or(vector).into_iter().for_each(|base| world.suggest(base, Hint::Pointer));
        }
        let (space, base) = match transfer.unit {
            Unit::Buffer if !self.is_scratch(scalar.expect("a buffer has a descriptor"), when, world)? => {
                return self.buffer(transfer, world);
            }
            Unit::Buffer
                if transfer.bytes > 4
                    || transfer.converts
                    || transfer.index.is_some()
                    || transfer.scalar_offset.1 != 0 =>
            {
                return Err("this access to scratch memory is not modelled".into());
            }
            Unit::Buffer => {
                let offset = offset.map(|offset| self.in_one_lane(offset, when, world)).transpose()?;
                (Space::Private, self.private(sum(world.terms(), [vector, offset], 0, 32), world))
            }
            Unit::Scratch if self.gcn.has(Feature::FlatScratch) => {
                (Space::Private, self.private(sum(world.terms(), [scalar, vector], 0, 32), world))
            }
            Unit::Global => (Space::Global, sum(world.terms(), [scalar, vector], 0, 64)),
            Unit::Flat => (Space::Generic, sum(world.terms(), [vector], 0, 64)),
            Unit::Shared => (Space::Shared, sum(world.terms(), [vector], 0, 32)),
            Unit::Scratch | Unit::Scalar => return Err("`scratch` instructions are not modelled on this chip".into()),
        };
        if space == Space::Shared && self.gcn.generation() < 9 {
            let (limit, terms) = (self.read(Span::new(File::M0, 0, 1), when, world), world.terms());
            let none = terms.all_ones(32);
            let is_open = terms.eq(limit, none);
            if self.is_source && !is_plain(is_open, when, world) {
                return Err("a limit on LDS in M0 is not modelled".into());
            }
            world.demand(when, is_open, "M0 sets no limit on LDS")?;
        }
        if space == Space::Private {
            self.require_plain_parts(
                transfer,
                [scalar.filter(|_| transfer.unit == Unit::Scratch), vector],
                when,
                world,
            )?;
        }
        let (mut data, mut loaded) = (self.data(transfer, when, world), Vec::new());
        for &offset in &transfer.offsets {
            let width = world.terms().width(base);
            let access = Access::new(space, sum(world.terms(), [Some(base)], offset, width), transfer.bytes, when);
            let access = Access {
                align: self.alignment(transfer),
                order: match self.is_source {
                    true => {
                        if transfer.seems_ordered() {
                            Order::Atomic
                        } else {
                            Order::Plain
                        }
                    }
                    false => Order::Unstated { seems_ordered: transfer.bypasses_cache() },
                },
                guarantee: Guarantee { scope: transfer.scope(self.abi), ..Guarantee::default() },
                displacement: offset,
                ..access
            };
            match transfer.kind {
                Kind::Load => loaded.push(world.load(&access).map(|bytes| join_bytes(world.terms(), &bytes).bits)?),
                Kind::Store => {
                    let bytes = split_bytes(world.terms(), data.remove(0));
                    world.store(&access, &bytes)?;
                }
                Kind::Update(operation) => loaded.push(world.update(&access, operation, &data)?),
            }
        }
        self.fill(transfer, &loaded, world);
        Ok(())
    }

    /// Some chips do not simply add up the registers of an address in scratch memory.
    fn require_plain_parts(
        &self,
        transfer: &Transfer,
        parts: [Option<Term>; 2],
        when: Term,
        world: &mut dyn World,
    ) -> Followed<()> {
        let generation = self.gcn.generation();
        for part in
            parts.into_iter().flatten().filter(|_| generation < if transfer.unit == Unit::Buffer { 9 } else { 12 })
        {
            let sign = world.terms().extract(part, 31, 1);
            let is_positive = world.terms().not(sign);
            world.demand(when, is_positive, "no register of this address is negative")?;
        }
        let ([Some(scalar), Some(vector)], 11) = (parts, generation) else { return Ok(()) };
        let terms = world.terms();
        let rest = sum(terms, [Some(scalar)], transfer.offsets[0], 32);
        let lows = [rest, vector].map(|part| Some(terms.extract(part, 0, 2)));
        let total = sum(terms, lows, 0, 3);
        let carries = terms.extract(total, 2, 1);
        let is_apart = terms.not(carries);
        world.demand(when, is_apart, "the two low bits of this address give no carry")
    }

    /// What the address must be a multiple of.
    fn alignment(&self, transfer: &Transfer) -> u32 {
        match (transfer.kind, transfer.unit) {
            (Kind::Update(_), _) => transfer.bytes,
            (_, Unit::Shared) if !self.abi.allows_unaligned || self.gcn.generation() < 9 => {
                transfer.bytes.next_power_of_two()
            }
            _ if self.abi.allows_unaligned && transfer.unit != Unit::Buffer => 1,
            _ => transfer.bytes.min(4),
        }
    }

    /// What a store or an update takes from its registers.
    fn data(&self, transfer: &Transfer, when: Term, world: &mut dyn World) -> Vec<Scalar> {
        let take = |&span: &Span| {
            let (whole, terms) = (self.read(span, when, world), world.terms());
            let bits = terms.extract(whole, if transfer.part == Part::HighHalf { 16 } else { 0 }, 8 * transfer.bytes);
            Scalar::defined(terms, bits)
        };
        transfer.data.iter().map(take).collect()
    }

    /// Writes what the accesses of `transfer` gave to its result.
    fn fill(&mut self, transfer: &Transfer, loaded: &[Term], world: &mut dyn World) {
        let Some(result) = transfer.result else { return };
        let extend = if transfer.is_signed { Terms::sext } else { Terms::zext };
        let value = world.terms().join(loaded);
        if transfer.part == Part::Whole {
            let value = extend(world.terms(), value, 32 * u32::from(result.words));
            return self.write(result, value, world);
        }
        // A chip that corrects errors in its registers writes the whole word.
        let keeps_half = !matches!(self.gcn.name(), "gfx906" | "gfx908" | "gfx90a" | "gfx942" | "gfx950");
        let active = self.active(world);
        let old =
            if keeps_half { self.read(result, active, world) } else { garbage(world.terms(), 32, Spread::PerLane) };
        let terms = world.terms();
        let mut halves = [0, 16].map(|low| terms.extract(old, low, 16));
        halves[usize::from(transfer.part == Part::HighHalf)] = extend(terms, value, 16);
        let value = terms.join(&halves);
        self.write(result, value, world);
    }

    fn scalar_load(&mut self, transfer: &Transfer, flight: Flight, world: &mut dyn World) -> Followed<()> {
        let is_of_wave = self.abi.view.is_some();
        let (reach, when) = (self.reach(), if is_of_wave { self.reach() } else { self.active(world) });
        if self.is_source && transfer.seems_ordered() {
            return Err("a scalar load with cache bits is not modelled in a source".into());
        }
        let parts = [transfer.scalar_address, transfer.scalar_offset.0]
            .map(|span| span.map(|span| self.read(span, reach, world)));
        parts[0].into_iter().filter(|_| self.is_source).for_each(|base| world.suggest(base, Hint::Pointer));
        let address = sum(world.terms(), parts, transfer.scalar_offset.1 + transfer.offsets[0], 64);
        let value = match self.driver_data(address, transfer.bytes, world) {
            Some(value) => value,
            None => {
                // The hardware drops the low bits of each part of the address.
                if let Some(offset) = parts[1] {
                    let (low, zero) = (world.terms().extract(offset, 0, 2), world.terms().constant(0, 2));
                    let is_aligned = world.terms().eq(low, zero);
                    world.demand(when, is_aligned, "the offset is a multiple of 4")?;
                }
                let access = Access::new(Space::Global, address, transfer.bytes, when);
                let order = if is_of_wave {
                    Order::Plain
                } else {
                    Order::Unstated { seems_ordered: transfer.bypasses_cache() }
                };
                let access = Access {
                    align: transfer.bytes.min(4),
                    order,
                    object: if is_of_wave { Object::Cached } else { Object::Unknown },
                    // The scalar cache does not see what a caller or another group has stored either.
                    is_constant: self.abi.is_callable() || flight.may_have_acquired && !is_of_wave,
                    may_be_stale: !is_of_wave,
                    holds_pointers: self.is_source && transfer.bytes >= 8,
                    by_wave: Some(reach),
                    ..access
                };
                world.load(&access).map(|bytes| join_bytes(world.terms(), &bytes).bits)?
            }
        };
        self.fill(transfer, &[value], world);
        Ok(())
    }

    /// What the loader or the driver has put at `address`, if that is one of their tables.
    fn driver_data(&self, address: Term, bytes: u32, world: &mut dyn World) -> Option<Term> {
        let is_at = |start: Term, world: &mut dyn World| {
            let same = world.terms().eq(address, start);
            is_plain(same, self.reach(), world)
        };
        if let Some((_, name)) = self.table_entries.iter().find(|(entry, _)| bytes == 8 && is_at(*entry, world)) {
            return Some(symbol(world, name, 64));
        }
        let terms = world.terms();
        let high = terms
            .find_input("pc.hi")
            .filter(|_| self.abi.system == System::Pal && self.abi.kernel_bytes.is_some() && bytes == 16)?;
        let low = self.abi.span_on_entry(Span::new(File::Scalar, 0, 1), terms);
        let table = terms.concat(high, low);
        is_at(table, world).then(|| loaded_descriptor(world.terms()))
    }

    /// The descriptor of the wave's scratch memory, where the code needs one and has a way to get it.
    pub(super) fn scratch_descriptor(&self, terms: &mut Terms) -> Option<Term> {
        let given = self.abi.span_on_entry(Span::new(File::Scalar, 0, 4), terms);
        let shared = match (self.abi.kernel_bytes, self.abi.system) {
            _ if self.gcn.has(Feature::FlatScratch) => return None,
            (None, _) => return self.abi.is_callable().then_some(given),
            (Some(_), System::Hsa) => given,
            (Some(_), System::Pal) if self.gcn.lanes == 64 => loaded_descriptor(terms),
            _ => return None,
        };
        let (start, rest, offset) = (
            terms.extract(shared, 0, 64),
            terms.extract(shared, 64, 64),
            self.abi.span_on_entry(self.abi.wave_offset(), terms),
        );
        let start = sum(terms, [Some(start), Some(offset)], 0, 64);
        Some(terms.concat(rest, start))
    }

    fn is_scratch(&self, descriptor: Term, when: Term, world: &mut dyn World) -> Followed<bool> {
        let terms = world.terms();
        let Some(own) = self.scratch_descriptor(terms) else { return Ok(false) };
        let [start, rest] = [0, 64].map(|low| {
            let [ours, theirs] = [descriptor, own].map(|whole| terms.extract(whole, low, 64));
            terms.eq(ours, theirs)
        });
        let is_meant = is_plain(rest, when, world);
        if is_meant {
            world.demand(when, start, "the descriptor is that of the wave's scratch memory").map(|()| true)
        } else {
            Ok(false)
        }
    }

    /// The bytes in one lane that an offset for the whole wave stands for.
    pub(super) fn in_one_lane(&self, offset: Term, when: Term, world: &mut dyn World) -> Followed<Term> {
        let (terms, shift) = (world.terms(), self.abi.stack_shift());
        let (count, low_bits, zero) =
            (terms.constant(shift, 32), terms.constant((1 << shift) - 1, 32), terms.constant(0, 32));
        let rest = terms.and(offset, low_bits);
        let (is_whole, bytes) = (terms.eq(rest, zero), terms.lshr(offset, count));
        world.demand(when, is_whole, "the offset is a multiple of the wave size").map(|()| bytes)
    }

    /// An address in private memory as the world knows it.
    pub(super) fn private(&self, address: Term, world: &mut dyn World) -> Term {
        let terms = world.terms();
        let stack = self.abi.stack(terms);
        if self.abi.is_callable() || self.abi.view.is_some() { address } else { terms.add(stack, address) }
    }

    fn buffer(&mut self, transfer: &Transfer, world: &mut dyn World) -> Followed<()> {
        let operation = match transfer.kind {
            Kind::Load => "load",
            Kind::Store => "store",
            Kind::Update(operation) => operation,
        };
        let usage = BufferUse {
            operation,
            bytes: transfer.bytes,
            is_indexed: transfer.index.is_some(),
            converts: transfer.converts,
        };
        let when = self.active(world);
        let spans = [transfer.scalar_address, transfer.index, transfer.vector_address, transfer.scalar_offset.0];
        let [descriptor, index, vector, scalar] = spans.map(|span| span.map(|span| self.read(span, when, world)));
        let (data, terms) = (self.data(transfer, when, world), world.terms());
        let offsets =
            [sum(terms, [vector], transfer.offsets[0], 32), sum(terms, [scalar], transfer.scalar_offset.1, 32)];
        let values = data.iter().map(|scalar| scalar.bits).chain(descriptor).chain(index).chain(offsets).collect_vec();
        let mut signal = usage.signal(usage.coherence_of(transfer, self.abi), when);
        for value in values {
            for low in (0..terms.width(value)).step_by(32) {
                let word = terms.extract(value, low, (terms.width(value) - low).min(32));
                signal.pass(terms, Port::Nth(signal.operands.len() as u32), word);
            }
        }
        let words = world.signal(&signal)?;
        if transfer.result.is_some() {
            let whole = world.terms().join(&words);
            let loaded = world.terms().extract(whole, 0, 8 * transfer.bytes);
            self.fill(transfer, &[loaded], world);
        }
        Ok(())
    }
}
