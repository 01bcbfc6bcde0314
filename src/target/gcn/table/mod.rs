//! One entry per instruction: its spellings, operands, availability, encodings, meaning and cost class.
//!
//! An entry is named as gfx9 spells it, or as the first chip that has it does.

mod bits;
mod bytes;
mod compare;
mod float;
mod half;
mod scalar;
mod vector;

use std::cell::RefCell;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::Gcn;
use super::chip::Feature;
use crate::term::{Term, Terms};
use bits::Bits;
pub(super) use float::Arithmetic;

type Generations = RangeInclusive<u8>;

const LATEST: u8 = u8::MAX;

/// How an operand reads constants, and whether it takes `neg` and `abs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Plain,
    Signed,
    Float,
    /// Plain bits whose sign the float modifiers may change.
    Selected,
    /// A 32-bit operand of which at most the low half matters, so that it may name a half.
    Narrow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Input {
    Data(Kind, u32),
    /// A VGPR as all lanes hold it, inactive ones included.
    Lanes,
    /// A scalar operand of a vector instruction.
    Uniform,
    /// A lane mask, of which the meaning sees the lane's own bit.
    Mask,
    /// Sixteen bits in the instruction, extended to 32.
    Immediate {
        signed: bool,
    },
    /// The counters that `s_waitcnt_depctr` waits for.
    Counters,
    /// The `bitop3:` modifier.
    TruthTable,
    /// The `neg_lo:` modifier, as a bit for each source that is signed.
    Signs,
    Scc,
    /// The low bits of exec; `None` for as many as there are lanes.
    Exec(Option<u32>),
    /// What the output at this position held before.
    Old(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Output {
    /// Written in active lanes.
    Vector(u32),
    /// A VGPR that is written in all lanes.
    Lanes,
    Scalar(u32),
    /// A Boolean from each active lane, and 0 from the others.
    Mask,
    /// The same, written to exec.
    ExecMask,
    Scc,
    Exec(u32),
}

impl Input {
    /// Whether the text has an operand for it.
    pub fn is_written(self) -> bool {
        !matches!(self, Input::TruthTable | Input::Signs | Input::Scc | Input::Exec(_) | Input::Old(_))
    }

    pub fn may_name_half(self) -> bool {
        matches!(self, Input::Data(_, 16) | Input::Data(Kind::Narrow, _))
    }
}

impl Output {
    /// Whether the text has an operand for it.
    pub fn is_written(self) -> bool {
        matches!(self, Output::Vector(_) | Output::Lanes | Output::Scalar(_) | Output::Mask)
    }
}

const B16: Input = Input::Data(Kind::Plain, 16);
const B32: Input = Input::Data(Kind::Plain, 32);
const B64: Input = Input::Data(Kind::Plain, 64);
const NARROW: Input = Input::Data(Kind::Narrow, 32);
const V16: Output = Output::Vector(16);
const V32: Output = Output::Vector(32);
const V64: Output = Output::Vector(64);
const S32: Output = Output::Scalar(32);

/// Each signedness with its letter in mnemonics.
const SIGNS: [(char, bool); 2] = [('u', false), ('i', true)];

fn integer(width: u32, signed: bool) -> Input {
    Input::Data(if signed { Kind::Signed } else { Kind::Plain }, width)
}

/// The encodings that an instruction has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Scalar,
    /// No effect on registers, whatever its operands: waits for memory, and hints.
    Idle,
    /// The 8-byte form, and in these generations the 4-byte form with its SDWA variant.
    Vector(Generations),
    /// The 4-byte form in these generations, and the 8-byte form in the others.
    Either(Generations),
    /// Two 16-bit operations in one; the entry describes one of them.
    Packed,
    /// The packed encoding, with `op_sel` choosing a word of each 64-bit source.
    WordPicks,
    /// The packed encoding on whole words.
    Dot,
}

const SHORT: Format = Format::Vector(0..=LATEST);
const LONG: Format = Format::Vector(0..=0);

/// Maps the inputs' values to the outputs' values.
pub(super) type Meaning = Box<dyn Fn(&mut Terms, &[Term]) -> Vec<Term> + Send + Sync>;

pub(super) enum Clamp {
    Rejected,
    /// Accepted, without effect on the result.
    Ignored,
    Unconfirmed,
    Means(Meaning),
}

/// Which halves of a dual-issue pair an instruction can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dual {
    Neither,
    Second,
    Both,
}

struct Spelling {
    generations: Generations,
    name: String,
    /// Whether the entry's own name still assembles there.
    keeps_name: bool,
}

pub(super) struct Opcode {
    pub name: String,
    spellings: Vec<Spelling>,
    generations: Generations,
    feature: Option<Feature>,
    pub format: Format,
    pub outputs: Vec<Output>,
    pub inputs: Vec<Input>,
    pub meaning: Meaning,
    pub clamp: Clamp,
    /// The entry that gives the same with the first two sources swapped.
    pub reversed: Option<String>,
    pub dual: Dual,
    /// Whether a 16-bit result is zero-extended, up to generation 9.
    pub clears_high_half: bool,
    pub cost_class: &'static str,
}

fn meaning<const I: usize, const O: usize>(
    formula: impl for<'a> Fn([Bits<'a>; I]) -> [Bits<'a>; O] + Send + Sync + 'static,
) -> Meaning {
    Box::new(move |terms, inputs| {
        let terms = RefCell::new(terms);
        let inputs = std::array::from_fn(|index| Bits { terms: &terms, term: inputs[index] });
        formula(inputs).map(|output| output.term).to_vec()
    })
}

#[derive(Default)]
struct Table(Vec<Opcode>);

impl Table {
    fn add<const I: usize, const O: usize>(
        &mut self,
        name: impl Into<String>,
        format: Format,
        outputs: [Output; O],
        inputs: [Input; I],
        formula: impl for<'a> Fn([Bits<'a>; I]) -> [Bits<'a>; O] + Send + Sync + 'static,
    ) -> &mut Opcode {
        let cost_class = match format {
            _ if O == 0 => "wait",
            Format::Scalar => "salu",
            _ if outputs.contains(&V64) => "valu64",
            _ => "valu",
        };
        self.0.push(Opcode {
            name: name.into(),
            spellings: Vec::new(),
            generations: 0..=LATEST,
            feature: None,
            format,
            outputs: outputs.into(),
            inputs: inputs.into(),
            meaning: meaning(formula),
            clamp: Clamp::Rejected,
            reversed: None,
            dual: Dual::Neither,
            clears_high_half: false,
            cost_class,
        });
        self.0.last_mut().expect("an entry was just added")
    }
}

/// What an entry may add to its operands and meaning.
impl Opcode {
    fn set(&mut self, change: impl FnOnce(&mut Self)) -> &mut Self {
        change(self);
        self
    }

    fn since(&mut self, generation: u8) -> &mut Self {
        self.set(|entry| entry.generations = generation..=*entry.generations.end())
    }

    fn until(&mut self, generation: u8) -> &mut Self {
        self.set(|entry| entry.generations = *entry.generations.start()..=generation)
    }

    fn needs(&mut self, feature: Feature) -> &mut Self {
        self.set(|entry| entry.feature = Some(feature))
    }

    /// Printed as `name` in these generations, where the entry's own name is an alias.
    fn spelled(&mut self, generations: Generations, name: impl Into<String>) -> &mut Self {
        self.set(|entry| entry.spellings.push(Spelling { generations, name: name.into(), keeps_name: true }))
    }

    /// Known only as `name` in these generations.
    fn renamed(&mut self, generations: Generations, name: impl Into<String>) -> &mut Self {
        self.set(|entry| entry.spellings.push(Spelling { generations, name: name.into(), keeps_name: false }))
    }

    fn commutes(&mut self) -> &mut Self {
        self.set(|entry| entry.reversed = Some(entry.name.clone()))
    }

    fn reverses(&mut self, name: impl Into<String>) -> &mut Self {
        self.set(|entry| entry.reversed = Some(name.into()))
    }

    fn clamp(&mut self, clamp: Clamp) -> &mut Self {
        self.set(|entry| entry.clamp = clamp)
    }

    fn dual(&mut self, dual: Dual) -> &mut Self {
        self.set(|entry| entry.dual = dual)
    }

    fn clears_high_half(&mut self, clears: bool) -> &mut Self {
        self.set(|entry| entry.clears_high_half = clears)
    }

    fn costs(&mut self, class: &'static str) -> &mut Self {
        self.set(|entry| entry.cost_class = class)
    }
}

type Index = FxHashMap<&'static str, Vec<&'static Opcode>>;

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    for describe in [scalar::describe, vector::describe, compare::describe, half::describe, bytes::describe] {
        describe(&mut table);
    }
    table
});

/// The entries that each mnemonic stands for on some chip.
static BY_MNEMONIC: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index::default();
    for opcode in Opcode::all() {
        for name in opcode.spellings.iter().map(|spelling| &spelling.name).chain([&opcode.name]) {
            index.entry(name).or_default().push(opcode);
        }
    }
    index
});

impl Opcode {
    pub fn all() -> impl Iterator<Item = &'static Opcode> {
        TABLE.0.iter()
    }

    /// The entries that `mnemonic` stands for on any chip.
    pub fn candidates(mnemonic: &str) -> impl Iterator<Item = &'static Opcode> + use<> {
        BY_MNEMONIC.get(mnemonic).into_iter().flatten().copied()
    }

    /// The chip's entry of this name, however the chip spells it.
    pub fn named(name: &str, gcn: Gcn) -> Option<&'static Opcode> {
        Opcode::candidates(name).find(|opcode| opcode.name == name && opcode.exists_on(gcn))
    }

    /// The entry that the chip's assembler reads `mnemonic` as.
    pub fn assembled(mnemonic: &str, gcn: Gcn) -> Option<&'static Opcode> {
        Opcode::candidates(mnemonic).find(|opcode| {
            let aliased = opcode.name == mnemonic && opcode.spelling(gcn).is_none_or(|spelling| spelling.keeps_name);
            opcode.exists_on(gcn) && (aliased || opcode.mnemonic(gcn) == mnemonic)
        })
    }

    pub fn exists_on(&self, gcn: Gcn) -> bool {
        self.generations.contains(&gcn.generation()) && self.feature.is_none_or(|feature| gcn.has(feature))
    }

    pub fn mnemonic(&self, gcn: Gcn) -> &str {
        self.spelling(gcn).map_or(&self.name, |spelling| &spelling.name)
    }

    fn spelling(&self, gcn: Gcn) -> Option<&Spelling> {
        self.spellings.iter().find(|spelling| spelling.generations.contains(&gcn.generation()))
    }

    pub fn is_vector(&self) -> bool {
        !matches!(self.format, Format::Scalar | Format::Idle)
    }

    pub fn has_short_form(&self, gcn: Gcn) -> bool {
        matches!(&self.format, Format::Vector(short) | Format::Either(short) if short.contains(&gcn.generation()))
    }

    pub fn has_both_forms(&self, gcn: Gcn) -> bool {
        matches!(self.format, Format::Vector(_)) && self.has_short_form(gcn)
    }

    pub fn is_wide_shift(&self) -> bool {
        self.outputs == [V64] && self.inputs.len() == 2 && self.inputs.contains(&B32)
    }

    pub fn is_dot_product(&self) -> bool {
        self.name.starts_with("v_dot")
    }

    pub fn is_wide_multiply(&self) -> bool {
        self.outputs == [V64, Output::Mask]
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Opcode {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Opcode {}
