//! Reads the instructions that touch memory. Proofs trust this.
//!
//! The mnemonic gives the unit, the direction and the size. An instruction is read only if every operand and modifier
//! is understood and fits its encoding, which a test holds to llvm-mc.

use itertools::Itertools;

use super::buffer::update_named;
use super::mnemonics;
use crate::machine::Space;
use crate::target::gcn::chip::Feature;
use crate::target::gcn::constant::Number;
use crate::target::gcn::{File, Gcn, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Scalar,
    Global,
    Flat,
    Scratch,
    Buffer,
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Load,
    Store,
    Update(&'static str),
}

/// The part of its registers that a transfer of less than a word fills or takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole,
    LowHalf,
    HighHalf,
}

#[derive(Clone, Debug)]
pub struct Transfer {
    pub unit: Unit,
    pub kind: Kind,
    /// Of each access.
    pub bytes: u32,
    pub is_signed: bool,
    pub part: Part,
    /// A buffer's format converts the words.
    pub converts: bool,
    /// The modifiers that say how caches treat it.
    pub policies: Vec<String>,
    pub result: Option<Span>,
    /// What each store takes, or an update's operands with the expected value first.
    pub data: Vec<Span>,
    pub vector_address: Option<Span>,
    /// The base of the address, or a buffer's descriptor.
    pub scalar_address: Option<Span>,
    /// A register's bytes, and constant ones, that a buffer or a scalar load adds.
    pub scalar_offset: (Option<Span>, i64),
    pub index: Option<Span>,
    /// One for each access.
    pub offsets: Vec<i64>,
}

impl Transfer {
    /// `None` for anything that is not modelled, or that the chip might not encode. `text` is in lower case.
    pub fn parse(text: &str, gcn: Gcn) -> Option<Transfer> {
        let (mnemonic, rest) = text.split_once(' ')?;
        let mut transfer = Transfer::named(mnemonic, gcn).filter(|_| mnemonics::exists(mnemonic, gcn))?;
        let mut operands = rest.split(',').map(str::trim).collect_vec();
        let mut last = operands.pop()?.split(' ');
        operands.push(last.next()?);
        let modifiers = Some(last.collect_vec()).filter(|modifiers| mnemonics::are_in_order(modifiers))?;
        let has = |word: &str| modifiers.contains(&word);
        let returns = if gcn.generation() >= 12 {
            modifiers.iter().any(|word| word.starts_with("th:th_atomic") && word.ends_with("return"))
        } else {
            has(if gcn.has(Feature::SlowForwarding) { "sc0" } else { "glc" })
        };
        let (mut offsets, is_buffer) = ([0; 3], transfer.unit == Unit::Buffer);
        for word in &modifiers {
            match word.split_once(':') {
                Some((name @ ("offset" | "offset0" | "offset1"), value)) if transfer.takes(name, gcn) => {
                    offsets[name[6..].parse().map_or(2, |index: usize| index)] = integer(value)?;
                }
                _ if mnemonics::is_policy(word, transfer.unit, transfer.kind, gcn) => {
                    transfer.policies.push((*word).to_owned())
                }
                None if is_buffer && matches!(*word, "offen" | "idxen") => {}
                _ => return None,
            }
        }
        transfer.set_offsets(offsets, gcn)?;
        let mut reader = Operands { words: operands.into_iter(), gcn };
        match transfer.unit {
            Unit::Scalar => transfer.read_scalar(&mut reader, rest.contains("offset:")),
            Unit::Buffer => transfer.read_buffer(&mut reader, returns, [has("idxen"), has("offen")]),
            Unit::Shared => transfer.read_shared(&mut reader, mnemonic.contains("_rtn_")),
            Unit::Global | Unit::Flat | Unit::Scratch => transfer.read_flat(&mut reader, returns),
        }?;
        reader.words.next().is_none().then_some(transfer)
    }

    /// A transfer with no operands yet. Its `offsets` hold what each offset of a pair is multiplied by.
    fn named(mnemonic: &str, gcn: Gcn) -> Option<Transfer> {
        let (prefix, name) = mnemonic.split_once('_')?;
        let (generation, is_new) = (gcn.generation(), gcn.generation() >= 11);
        let unit = match prefix {
            "s" => Unit::Scalar,
            "global" if generation >= 9 => Unit::Global,
            "scratch" if generation >= 9 => Unit::Scratch,
            "flat" => Unit::Flat,
            "buffer" => Unit::Buffer,
            "ds" => Unit::Shared,
            _ => return None,
        };
        let mut words = name.split('_').collect_vec();
        let mut take = |word: &str| words.iter().position(|own| *own == word).map(|at| words.remove(at)).is_some();
        let (is_half, is_high, converts, is_far, is_pair) =
            (take("d16"), take("hi"), take("format"), take("stride64"), take("2addr"));
        let (is_atomic, _) = (take("atomic"), take("rtn"));
        let (verb, size) = (*words.first()?, words[1..].join("_"));
        let (is_far, is_pair) =
            (is_far || verb.ends_with("2st64"), is_pair || verb.ends_with('2') || verb.ends_with("2st64"));
        let kind = match (verb.trim_end_matches("st64").trim_end_matches('2'), unit) {
            (_, Unit::Shared) if is_atomic => return None,
            ("read", Unit::Shared) => Kind::Load,
            ("write", Unit::Shared) => Kind::Store,
            ("load", _) if is_new || unit != Unit::Shared => Kind::Load,
            ("store", _) if (is_new || unit != Unit::Shared) && unit != Unit::Scalar => Kind::Store,
            (_, Unit::Scalar | Unit::Scratch) => return None,
            _ if is_atomic == (unit != Unit::Shared) => Kind::Update(update(verb, &size, gcn)?),
            _ => return None,
        };
        let (bytes, is_signed) = match (&*size, kind) {
            ("x" | "xy" | "xyz" | "xyzw", _) if converts && unit == Unit::Buffer && !is_half => {
                (4 * size.len() as u32, false)
            }
            _ if converts => return None,
            ("" | "f32", Kind::Update(_)) => (4, false),
            ("x2" | "f64", Kind::Update(_)) => (8, false),
            ("byte" | "ubyte" | "sbyte", _) if unit != Unit::Shared => (1, size == "sbyte"),
            ("short" | "ushort" | "sshort", _) if unit != Unit::Shared => (2, size == "sshort"),
            ("dword", _) if unit != Unit::Shared => (4, false),
            _ if size.starts_with("dwordx") && unit != Unit::Shared => {
                (4 * size[6..].parse::<u8>().ok()? as u32, false)
            }
            _ if size.starts_with(['b', 'u', 'i']) && (is_new || unit == Unit::Shared) => (
                size[1..].parse::<u32>().ok().filter(|bits| bits % 8 == 0)? / 8,
                size.starts_with('i') && kind == Kind::Load,
            ),
            _ => return None,
        };
        let fits = match (unit, kind) {
            (Unit::Scalar, _) => {
                matches!(bytes, 4 | 8 | 16 | 32 | 64) || generation >= 12 && matches!(bytes, 1 | 2 | 12)
            }
            (_, Kind::Update(_)) => matches!(bytes, 4 | 8) && !is_pair,
            _ if is_pair => matches!(bytes, 4 | 8) && unit == Unit::Shared,
            _ => matches!(bytes, 1 | 2 | 4 | 8 | 12 | 16),
        };
        let part = match (is_half, is_high) {
            (false, false) => Part::Whole,
            (true, _) if bytes <= 2 && generation >= 9 && unit != Unit::Scalar => {
                [Part::LowHalf, Part::HighHalf][usize::from(is_high)]
            }
            _ => return None,
        };
        let offsets = if is_pair { vec![i64::from(bytes) << if is_far { 6 } else { 0 }; 2] } else { Vec::new() };
        let (result, data, vector_address, scalar_address, scalar_offset, index) = Default::default();
        fits.then_some(Transfer {
            unit,
            kind,
            bytes,
            is_signed,
            part,
            converts,
            policies: Vec::new(),
            result,
            data,
            vector_address,
            scalar_address,
            scalar_offset,
            index,
            offsets,
        })
    }

    /// Whether it has the offset of this name.
    fn takes(&self, name: &str, gcn: Gcn) -> bool {
        let is_old = gcn.generation() < 9 && matches!(self.unit, Unit::Scalar | Unit::Flat);
        (name == "offset") == self.offsets.is_empty() && !is_old
    }

    /// What a buffer reaches depends on its descriptor.
    pub fn space(&self) -> Space {
        match self.unit {
            Unit::Scalar | Unit::Global => Space::Global,
            Unit::Flat | Unit::Buffer => Space::Generic,
            Unit::Scratch => Space::Private,
            Unit::Shared => Space::Shared,
        }
    }

    pub fn has(&self, policy: &str) -> bool {
        self.policies.iter().any(|own| own == policy)
    }

    /// Whether it has the cache bits of a volatile access.
    pub fn bypasses_cache(&self) -> bool {
        ["glc", "dlc", "sc1", "scope:scope_sys"].iter().any(|bit| self.has(bit)) && !self.has("slc") && !self.has("nt")
    }

    fn set_offsets(&mut self, [first, second, single]: [i64; 3], gcn: Gcn) -> Option<()> {
        if let [scale, _] = self.offsets[..] {
            self.offsets = vec![first * scale, second * scale];
            return (single == 0 && (0..256).contains(&first) && (0..256).contains(&second)).then_some(());
        }
        let range = match (self.unit, gcn.generation()) {
            (Unit::Shared, _) => 0..1 << 16,
            (Unit::Buffer, 12..) => 0..1 << 23,
            (_, 12..) => -(1 << 23)..1 << 23,
            (Unit::Scalar, 9..) => 0..1 << 20,
            (Unit::Buffer, _) | (Unit::Flat, 9 | 11) => 0..1 << 12,
            (Unit::Flat, 10) => 0..1 << 11,
            (_, 10) => -(1 << 11)..1 << 11,
            (_, 9 | 11) => -(1 << 12)..1 << 12,
            _ => 0..1,
        };
        self.offsets = vec![single];
        (first == 0 && second == 0 && range.contains(&single)).then_some(())
    }

    fn words(&self) -> u16 {
        self.bytes.div_ceil(4) as u16
    }

    fn read_scalar(&mut self, reader: &mut Operands, has_offset: bool) -> Option<()> {
        (self.result, self.scalar_address) = (Some(reader.scalars(self.words())?), Some(reader.scalars(2)?));
        let (register, constant) = reader.offset()?;
        // Generation 7 counts a constant in words.
        let (scale, range) = match reader.gcn.generation() {
            7 => (4, 0..1 << 32),
            8 => (1, 0..1 << 20),
            9..12 => (1, -(1 << 20)..1 << 20),
            _ => (1, -(1 << 23)..1 << 23),
        };
        self.scalar_offset = (register, constant * scale);
        // A constant that is the whole offset cannot be negative, or have an `offset:` beside it.
        let is_allowed = register.is_some() || constant >= 0 && !has_offset;
        (is_allowed
            && range.contains(&constant)
            && (constant | self.offsets[0]) % i64::from(self.bytes.min(4) / scale as u32) == 0)
            .then_some(())
    }

    /// The data of a store or an update. A compare and swap has the new value first.
    fn read_data(&mut self, reader: &mut Operands) -> Option<Span> {
        let (words, is_swap) = (self.words(), self.kind == Kind::Update("cmpxchg"));
        let whole = reader.vectors(if is_swap { 2 * words } else { words })?;
        let starts = if is_swap { &[words, 0][..] } else { &[0] };
        self.data = starts.iter().map(|start| Span::new(File::Vector, whole.first.index + start, words)).collect();
        Some(Span { words, ..whole })
    }

    fn read_buffer(&mut self, reader: &mut Operands, returns: bool, [has_index, has_offset]: [bool; 2]) -> Option<()> {
        self.result = match self.kind {
            Kind::Load => Some(reader.vectors(self.words())?),
            kind => Some(self.read_data(reader)?).filter(|_| returns && kind != Kind::Store),
        };
        match u16::from(has_index) + u16::from(has_offset) {
            0 => reader.words.next().filter(|word| *word == "off").map(drop)?,
            count => {
                let registers = reader.vectors(count)?.registers().map(Span::from).collect_vec();
                (self.index, self.vector_address) = (
                    registers.first().copied().filter(|_| has_index),
                    registers.last().copied().filter(|_| has_offset),
                );
            }
        }
        self.scalar_address = Some(reader.scalars(4)?);
        // Generation 12 takes no constant here.
        let is_allowed = reader.gcn.generation() < 12 || integer(reader.words.as_slice().first()?).is_none();
        self.scalar_offset = reader.offset()?;
        (is_allowed && (0..=64).contains(&self.scalar_offset.1)).then_some(())
    }

    fn read_shared(&mut self, reader: &mut Operands, returns: bool) -> Option<()> {
        let (words, count) = (self.words(), self.offsets.len() as u16);
        if self.kind == Kind::Load || returns {
            self.result = Some(reader.vectors(words * count)?).filter(|_| self.kind != Kind::Store).map(Some)?;
        }
        self.vector_address = Some(reader.vectors(1)?);
        let count = match self.kind {
            Kind::Load => 0,
            Kind::Update("cmpxchg") => 2,
            _ => count,
        };
        self.data = (0..count).map(|_| reader.vectors(words)).collect::<Option<_>>()?;
        // Generation 11 puts the new value first, as global memory does.
        if self.kind == Kind::Update("cmpxchg") && reader.gcn.generation() >= 11 {
            self.data.reverse();
        }
        Some(())
    }

    fn read_flat(&mut self, reader: &mut Operands, returns: bool) -> Option<()> {
        if self.kind == Kind::Load || returns && self.kind != Kind::Store {
            self.result = Some(reader.vectors(self.words())?);
        }
        let address = reader.words.next()?;
        if self.kind != Kind::Load {
            self.read_data(reader)?;
        }
        let base = if self.unit == Unit::Flat { "off" } else { reader.words.next()? };
        let mut parts = Operands { words: vec![address, base].into_iter(), gcn: reader.gcn };
        (self.vector_address, self.scalar_address) = match (self.unit, address == "off", base == "off") {
            (Unit::Scratch, true, true) if reader.gcn.has(Feature::FlatScratch) => (None, None),
            (Unit::Scratch, true, false) => (None, parts.words.next().and_then(|_| parts.scalars(1)).map(Some)?),
            (Unit::Scratch, false, true) => (Some(parts.vectors(1)?), None),
            (Unit::Scratch, false, false) if reader.gcn.has(Feature::FlatScratch) => {
                (Some(parts.vectors(1)?), Some(parts.scalars(1)?))
            }
            (Unit::Global | Unit::Flat, false, true) => (Some(parts.vectors(2)?), None),
            (Unit::Global, false, false) => (Some(parts.vectors(1)?), Some(parts.scalars(2)?)),
            _ => return None,
        };
        Some(())
    }

    pub fn reads(&self) -> impl Iterator<Item = Span> {
        let addresses = [self.vector_address, self.scalar_address, self.scalar_offset.0, self.index];
        addresses.into_iter().flatten().chain(self.data.iter().copied())
    }
}

/// The operation of an atomic instruction, from its verb and the type after that.
fn update(verb: &str, ty: &str, gcn: Gcn) -> Option<&'static str> {
    match (verb, ty.chars().next()) {
        ("add", Some('f')) => Some("fadd"),
        ("min", Some('f')) => Some("fmin"),
        ("max", Some('f')) => Some("fmax"),
        (_, Some('f')) => None,
        ("cmpswap", _) => Some("cmpxchg"),
        ("cmpst", _) if gcn.generation() < 11 => Some("cmpxchg"),
        ("cmpstore", _) if gcn.generation() >= 11 => Some("cmpxchg"),
        ("wrxchg" | "storexchg", _) => Some("xchg"),
        ("min" | "max", Some('i')) => update_named(&format!("s{verb}")),
        ("min" | "max", Some('u')) => update_named(&format!("u{verb}")),
        _ => update_named(verb),
    }
}

fn integer(text: &str) -> Option<i64> {
    if let Number::Integer(value) = Number::parse(text)? {
        Some(value).filter(|value| value.unsigned_abs() < 1 << 40)
    } else {
        None
    }
}

struct Operands<'a> {
    words: std::vec::IntoIter<&'a str>,
    gcn: Gcn,
}

impl Operands<'_> {
    fn vectors(&mut self, words: u16) -> Option<Span> {
        let align = if words > 1 && self.gcn.needs_even_vgpr_pairs() { 2 } else { 1 };
        self.registers(words, align).filter(|span| span.file() == File::Vector)
    }

    fn scalars(&mut self, words: u16) -> Option<Span> {
        self.registers(words, words.next_power_of_two().min(4))
            .filter(|span| matches!(span.file(), File::Scalar | File::Vcc))
    }

    fn registers(&mut self, words: u16, align: u16) -> Option<Span> {
        Span::parse(self.words.next()?)
            .filter(|span| span.words == words && span.first.index % align == 0 && span.exists_on(self.gcn))
    }

    /// An SGPR or a constant.
    fn offset(&mut self) -> Option<(Option<Span>, i64)> {
        match *self.words.as_slice().first()? {
            "null" if self.gcn.has_null() => self.words.next().map(|_| (None, 0)),
            word if Span::parse(word).is_some() => Some((Some(self.scalars(1)?), 0)),
            _ => Some((None, integer(self.words.next()?)?)),
        }
    }
}
