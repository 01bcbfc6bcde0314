//! Memory as bytes at addresses, and the races that make a run worthless.

use itertools::Itertools;

use super::launch::Location;
use super::{Concrete, lanes_of};
use crate::kernel::{Scalar, Side};
use crate::machine::{Access, Followed, Hint, Object, Order, Space};
use crate::term::{Spread, Term};

/// Private addresses from here up are a function's own. Those of its caller are below.
const OWN: u64 = 1 << 17;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Byte {
    pub value: u8,
    /// It rests on a value that was left open, or on the order of lanes.
    pub is_open: bool,
    pub is_poison: bool,
    pub line: u32,
}

/// Who has touched a byte.
#[derive(Clone, Default)]
pub struct Touch {
    /// The lanes that have read it, written it and updated it, since they last synchronized.
    lanes: [u64; 3],
    objects: Vec<Object>,
    is_constant: bool,
    is_written: bool,
    operation: String,
}

impl Location {
    pub fn is_own(self) -> bool {
        self.space == Space::Private && self.address >= OWN
    }
}

impl Concrete<'_> {
    /// For each lane that makes `access`, the lane and its first byte.
    fn places(&mut self, access: &Access) -> Followed<Vec<(usize, Location)>> {
        let (lanes, (addresses, open)) =
            (self.mask(access.by_wave.unwrap_or(access.when)), self.evaluate(access.address));
        if lanes & open != 0 && access.space != Space::Private {
            return Err("an address rests on a value that is left open".into());
        }
        // Within a function's own memory, any address may do no harm.
        self.outcome.is_doubtful |= lanes & open != 0;
        let place = |lane: usize| {
            let address = addresses.narrow()[lane];
            let within = Space::WINDOWED
                .into_iter()
                .find(|space| access.space == Space::Generic && address >> 32 == space.window_in_runs() >> 32);
            let space = within.unwrap_or(if access.space == Space::Generic { Space::Global } else { access.space });
            let location = Location {
                space,
                lane: (space == Space::Private).then_some(lane as u32),
                address: address & if within.is_some() { 0xffff_ffff } else { u64::MAX },
            };
            let is_outside = location.is_own()
                && !self.frames.iter().any(|frame| {
                    frame.contains(&location.address)
                        && frame.contains(&(location.address + u64::from(access.bytes.max(1)) - 1))
                });
            match address % u64::from(access.align) {
                0 if !is_outside && location.address < u64::MAX - 0xffff => Ok((lane, location)),
                _ => Err("the access is misaligned, or outside its memory".to_owned()),
            }
        };
        lanes_of(lanes).map(place).collect()
    }

    /// Notes that `lane` reads, writes or updates a byte, by `kind`. Gives whether another lane has changed it.
    fn touch(&mut self, location: Location, lane: usize, kind: usize, access: &Access) -> bool {
        self.outcome.needs_caller |= location.space == Space::Private && !location.is_own();
        let touch = self.touches.entry(location).or_default();
        let [read, written, updated] = touch.lanes.map(|lanes| lanes & !(1 << lane) != 0);
        touch.lanes[kind] |= 1 << lane;
        (touch.is_written, touch.is_constant) = (touch.is_written || kind > 0, touch.is_constant || access.is_constant);
        if !touch.objects.contains(&access.object) {
            touch.objects.push(access.object.clone());
        }
        let breaks_promise = touch.is_written
            && (touch.is_constant || touch.objects.iter().any(|other| other.is_apart_from(&access.object)));
        let races = [written || updated, read || updated, read || written][kind];
        self.outcome.is_doubtful |= self.side == Side::Source && (races || breaks_promise);
        written || updated
    }

    pub(super) fn synchronize(&mut self) {
        self.touches.values_mut().for_each(|touch| touch.lanes = [0; 3]);
    }

    fn byte(&mut self, location: Location) -> Byte {
        if let Some(&byte) = self.outcome.written.get(&location) {
            return byte;
        }
        let table = self
            .tables
            .iter()
            .find_map(|(start, bytes)| bytes.get(usize::try_from(location.address.checked_sub(*start)?).ok()?));
        let (value, is_open) = match table {
            Some(byte) => (byte.unwrap_or(0), byte.is_none()),
            None => (self.launch.byte(location, self.side == Side::Source && !location.is_own()), location.is_own()),
        };
        Byte { value, is_open, is_poison: false, line: 0 }
    }

    pub(super) fn load_bytes(&mut self, access: &Access) -> Followed<Vec<Scalar>> {
        let (places, count) = (self.places(access)?, self.launch.lanes as usize);
        let earlier = *self.loads.entry(self.line).and_modify(|count| *count += 1).or_default();
        let mut columns = vec![(vec![0; count], 0, 0); access.bytes as usize];
        for (lane, first) in places {
            let size = if self.is_amd && access.bytes == 4 { 4 } else { 8 };
            let mut pointer = 0u64;
            for (index, (values, open, poison)) in columns.iter_mut().enumerate() {
                let location = Location { address: first.address + index as u64, ..first };
                if self.side == Side::Source && !self.launch.memory.contains_key(&location) && !location.is_own() {
                    if access.holds_pointers && index % size == 0 {
                        pointer = self
                            .launch
                            .suited(Hint::Pointer, 8 * size as u32, Spread::Uniform)
                            .map_or(0, |values| values[0]);
                    }
                    let byte = if access.holds_pointers {
                        Some(pointer.to_le_bytes()[index % size])
                    } else {
                        self.launch.suggested(self.line, earlier, index, lane)
                    };
                    self.launch.memory.extend(byte.map(|byte| (location, byte)));
                }
                self.touch(location, lane, 0, access);
                let byte = self.byte(location);
                values[lane] = byte.value.into();
                (*open, *poison) =
                    (*open | u64::from(byte.is_open) << lane, *poison | u64::from(byte.is_poison) << lane);
            }
        }
        if access.order == Order::Synchronizing {
            self.synchronize();
        }
        let spread = if access.by_wave.is_some() { Spread::Uniform } else { Spread::PerLane };
        Ok(columns
            .into_iter()
            .map(|(values, open, poison)| Scalar {
                bits: self.term_of(values, 8, open, spread),
                poison: self.boolean(poison),
            })
            .collect())
    }

    pub(super) fn store_bytes(&mut self, access: &Access, bytes: &[Scalar]) -> Followed<()> {
        let columns = bytes.iter().map(|byte| (self.evaluate(byte.bits), self.evaluate(byte.poison))).collect_vec();
        for (lane, first) in self.places(access)? {
            for (address, ((values, open), (poison, unclear))) in (first.address..).zip(&columns) {
                let (location, value) = (Location { address, ..first }, values.narrow()[lane] as u8);
                let is_contested = self.touch(location, lane, 1, access)
                    && self
                        .outcome
                        .written
                        .get(&location)
                        .is_some_and(|old| old.value != value || old.is_open || old.is_poison);
                let byte = Byte {
                    value,
                    is_open: is_contested || (open | unclear) >> lane & 1 == 1,
                    is_poison: poison.narrow()[lane] == 1,
                    line: self.line,
                };
                self.outcome.written.insert(location, byte);
            }
        }
        Ok(())
    }

    /// The lanes take their turns from the lowest up. What rests on that order is left open.
    pub(super) fn update_bytes(&mut self, access: &Access, operation: &str, operands: &[Scalar]) -> Followed<Term> {
        let columns =
            operands.iter().map(|operand| (self.evaluate(operand.bits), self.mask(operand.poison))).collect_vec();
        let (mut olds, mut open, width) = (vec![0; self.launch.lanes as usize], 0, 8 * access.bytes);
        let places = self.places(access)?;
        for &(lane, first) in &places {
            let locations = (first.address..)
                .take(access.bytes as usize)
                .map(|address| Location { address, ..first })
                .collect_vec();
            let old = locations.iter().map(|&location| self.byte(location)).collect_vec();
            let is_shared =
                locations.iter().fold(false, |is_shared, &location| self.touch(location, lane, 2, access) | is_shared);
            let before = std::mem::replace(&mut self.touches.entry(first).or_default().operation, operation.to_owned());
            olds[lane] = old.iter().rfold(0, |value, byte| value << 8 | u64::from(byte.value));
            let values = columns.iter().map(|((values, _), _)| values.narrow()[lane]).collect_vec();
            let (new, commutes) = updated(operation, olds[lane], &values, width);
            let is_unclear = old.iter().any(|byte| byte.is_open || byte.is_poison)
                || columns.iter().any(|((_, open), poison)| (open | poison) >> lane & 1 == 1);
            // A lane of a later instruction might have come first too.
            open |=
                u64::from(is_unclear || is_shared || places.iter().filter(|(_, other)| *other == first).count() > 1)
                    << lane;
            self.outcome.is_doubtful |= is_shared && before != operation;
            let is_open = is_unclear || new.is_none() || is_shared && !commutes;
            let bytes =
                new.unwrap_or(0).to_le_bytes().map(|value| Byte { value, is_open, is_poison: false, line: self.line });
            self.outcome.written.extend(locations.into_iter().zip(bytes));
        }
        Ok(self.term_of(olds, width, open, Spread::PerLane))
    }
}

/// The new value, if the operation is known, and whether the order of such operations does not matter.
fn updated(operation: &str, old: u64, operands: &[u64], width: u32) -> (Option<u64>, bool) {
    let signed = |value: u64| (value << (64 - width)) as i64;
    let (Some(&first), Some(&last)) = (operands.first(), operands.last()) else { return (None, false) };
    let new = match operation {
        "xchg" => return (Some(first), false),
        "cmpxchg" => return (Some(if old == first { last } else { old }), false),
        "uinc_wrap" => return (Some(if old >= first { 0 } else { old + 1 }), false),
        "udec_wrap" => return (Some(if old == 0 || old > first { first } else { old - 1 }), false),
        "add" => old.wrapping_add(first),
        "sub" => old.wrapping_sub(first),
        "and" => old & first,
        "or" => old | first,
        "xor" => old ^ first,
        "umin" => old.min(first),
        "umax" => old.max(first),
        "min" => std::cmp::min_by_key(old, first, |&value| signed(value)),
        "max" => std::cmp::max_by_key(old, first, |&value| signed(value)),
        _ => return (None, false),
    };
    (Some(new), true)
}
