//! A region apart from the names of its registers, as a function of its own; and the way back from
//! a function with the same signature to instructions that can stand in the region's place.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::target::ptx::{Body, Function, Instruction, Kind, Operand, Ptx, Register, Type, function_text};
use crate::target::{self, Parameter, Place, Signature};

/// What the context says about an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Known {
    Nothing,
    /// The high word of a 64-bit register is zero.
    LowWordOnly,
    Constant(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    pub register: usize,
    pub known: Known,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Output {
    pub register: usize,
    /// How many of its words are read, from the lowest up.
    pub words: usize,
}

/// Registers are numbered in the order of their first mention.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub(super) types: Vec<Type>,
    pub(super) inputs: Vec<Input>,
    pub(super) outputs: Vec<Output>,
    pub(super) lines: Vec<String>,
}

/// Statements over a shape's registers and over scratch registers, which they declare.
#[derive(Clone, Debug)]
pub struct Block {
    pub(super) lines: Vec<String>,
    /// The predicates at the boundary that it takes or makes as numbers. Each costs a conversion
    /// here, and saved one in the function that it was made from.
    pub detours: u32,
}

/// The word for a predicate that holds. It is no easier to make than by selecting it.
const TRUE: &str = "0x1234";

pub(super) const OWN: &str = "%x";
pub(super) const SCRATCH: &str = "%t";

pub(super) fn name(register: usize) -> String {
    format!("{OWN}{register}")
}

impl Shape {
    /// How many instructions it has.
    pub fn size(&self) -> usize {
        self.lines.len()
    }

    /// One argument for each input that is not a constant. A predicate is passed as a word.
    pub fn signature(&self, name: &str) -> Signature {
        let plain = |ty| Parameter { ty, uniform: false, extension: Default::default() };
        let words: usize = self.outputs.iter().map(|output| output.words).sum();
        Signature {
            name: name.to_owned(),
            convention: Default::default(),
            parameters: self.arguments().map(|(_, words)| plain(target::Type::Int(32 * words as u32))).collect(),
            result: plain(target::Type::Array(words as u32, Box::new(target::Type::Int(32)))),
            unused_implicit_inputs: Vec::new(),
            dropped_inputs: Vec::new(),
            float_modes: Default::default(),
            platform: Default::default(),
        }
    }

    /// Each argument's register, and its size in words.
    fn arguments(&self) -> impl Iterator<Item = (usize, usize)> {
        self.inputs.iter().filter_map(|&Input { register, known }| match known {
            Known::Nothing => Some((register, self.types[register].bits.div_ceil(32) as usize)),
            Known::LowWordOnly => Some((register, 1)),
            Known::Constant(_) => None,
        })
    }

    /// The region as a function called `name`, or with `replacement` in the place of its instructions.
    pub fn function(&self, chip: Ptx, name: &str, replacement: Option<&Block>) -> String {
        let mut body = Body::default();
        let mut fresh = || {
            body.words += 1;
            format!("%r{}", body.words - 1)
        };
        let by_type = self.types.iter().enumerate().into_group_map_by(|(_, ty)| ty.to_string()).into_iter();
        let declare = |(ty, registers): (String, Vec<(usize, &Type)>)| {
            format!(".reg {ty} {}", registers.into_iter().map(|(register, _)| self::name(register)).format(", "))
        };
        let mut lines = by_type.map(declare).sorted().collect_vec();
        for (index, (register, count)) in (0..).zip(self.arguments()) {
            let words = (0..count).map(|_| fresh()).collect_vec();
            lines.push(self.pack(register, &words));
            body.loads.extend((0..).map(|word| Place::Parameter { index, word }).zip(words));
        }
        for &Input { register, known } in &self.inputs {
            if let Known::Constant(value) = known {
                lines.push(format!("mov.b{} {}, {value:#x}", self.types[register].bits, self::name(register)));
            }
        }
        lines.extend_from_slice(replacement.map_or(&self.lines, |block| &block.lines));
        for output in &self.outputs {
            let words = (0..output.words).map(|_| fresh()).collect_vec();
            lines.push(self.unpack(output.register, &words));
            body.stores.extend((body.stores.len() as u16..).map(|word| Place::Result { word }).zip(words));
        }
        function_text(chip, &self.signature(name), &Body { lines, ..body })
    }

    /// The instruction that sets a register from its words.
    fn pack(&self, register: usize, words: &[String]) -> String {
        let (name, low) = (name(register), &words[0]);
        match self.types[register].bits {
            1 => format!("setp.ne.u32 {name}, {low}, 0"),
            16 => format!("cvt.u16.u32 {name}, {low}"),
            32 => format!("mov.b32 {name}, {low}"),
            _ => format!("mov.b64 {name}, {{{low}, {}}}", words.get(1).map_or("0", String::as_str)),
        }
    }

    fn unpack(&self, register: usize, words: &[String]) -> String {
        let (name, low) = (name(register), &words[0]);
        match self.types[register].bits {
            1 => format!("selp.u32 {low}, {TRUE}, 0, {name}"),
            16 => format!("cvt.u32.u16 {low}, {name}"),
            32 => format!("mov.b32 {low}, {name}"),
            _ => format!("mov.b64 {{{low}, {}}}, {name}", words.get(1).map_or("_", String::as_str)),
        }
    }

    /// The code of `function`, which moves whole words in and out, over this shape's registers. It
    /// reads every input before it writes an output that is one. The caller must prove it.
    pub fn block<'f>(&self, function: &'f Function) -> Option<Block> {
        let parts = Parts::of(function)?;
        let mut names = Names { known: self.shared_names(&parts), counts: FxHashMap::default() };
        let mut lines = Vec::new();
        for (index, (register, count)) in self.arguments().enumerate() {
            let loaded = (0..count).map(|word| parts.loads.get(&(index, word)).map(|&loaded| names.of(loaded)));
            let words = loaded.map(|name| name.unwrap_or_else(|| "_".to_owned())).collect_vec();
            if words.iter().any(|word| word != "_" && *word != name(register)) {
                lines.push(self.unpack(register, &words));
            }
        }
        for instruction in &parts.code {
            instruction.registers().for_each(|register| _ = names.of(register));
            lines.push(instruction.spell(&|register| names.known[register].clone()));
        }
        if !self.writes_only_outputs(&parts.code, &names) {
            return None;
        }
        let mut stores = parts.stores.iter();
        for output in &self.outputs {
            let spell = |&stored: &&'f Operand| {
                stored.registers().for_each(|register| _ = names.of(register));
                stored.spell(&|register| names.known[register].clone())
            };
            let words = stores.by_ref().take(output.words).map(spell).collect_vec();
            if *words.first()? != name(output.register) {
                lines.push(self.pack(output.register, &words));
            }
        }
        let declare = |(ty, count): (Type, usize)| format!(".reg {ty} {}<{count}>", scratch_prefix(ty));
        Some(Block {
            lines: names.counts.into_iter().map(declare).sorted().chain(lines).collect(),
            detours: self.detours(&parts),
        })
    }

    fn detours(&self, parts: &Parts) -> u32 {
        let is_predicate = |register: usize| self.types[register] == Type::PREDICATE;
        let inputs = self.arguments().positions(|(register, _)| is_predicate(register));
        let is_only_tested = |word: &Register| {
            let mut readers = parts.code.iter().filter(|it| it.registers().contains(word));
            readers.all(|it| it.mnemonic() == "setp" && it.operands.contains(&Operand::Integer(0)))
        };
        let is_selected = |word: &Operand| {
            let mut writers =
                parts.code.iter().filter(|it| it.accesses().iter().any(|at| at.written && at.operand == word));
            writers.all(|it| it.mnemonic() == "selp" && it.registers().count() == 2)
        };
        let taken = inputs.filter(|&index| !parts.loads.get(&(index, 0)).is_none_or(|word| is_only_tested(word)));
        let made = self.result_words().zip(&parts.stores).filter(|&(it, word)| is_predicate(it) && !is_selected(word));
        (taken.count() + made.count()) as u32
    }

    /// The register that each word of the result is from.
    fn result_words(&self) -> impl Iterator<Item = usize> {
        self.outputs.iter().flat_map(|output| std::iter::repeat_n(output.register, output.words))
    }

    /// The function's registers that can be the shape's own, with no move between them.
    fn shared_names<'f>(&self, parts: &Parts<'f>) -> FxHashMap<&'f Register, String> {
        let is_input = |register| self.inputs.iter().any(|input| input.register == register);
        let is_output = |register| self.outputs.iter().any(|output| output.register == register);
        let is_word = |register: usize| self.types[register] == Type::new(Kind::Bits, 32);
        let mut names = FxHashMap::default();
        for (index, (register, _)) in self.arguments().enumerate() {
            let loaded = parts.loads.get(&(index, 0)).filter(|_| is_word(register) && !is_output(register));
            names.extend(loaded.map(|&loaded| (loaded, name(register))));
        }
        for (register, stored) in self.result_words().zip(&parts.stores).filter(|&(it, _)| is_word(it) && !is_input(it))
        {
            if let Operand::Register(stored) = stored {
                names.entry(stored).or_insert_with(|| name(register));
            }
        }
        names
    }

    /// Whether `instructions` leave alone all of the shape's registers but its outputs.
    fn writes_only_outputs(&self, instructions: &[&Instruction], names: &Names) -> bool {
        let outputs: FxHashSet<String> = self.outputs.iter().map(|output| name(output.register)).collect();
        let written =
            instructions.iter().flat_map(|instruction| instruction.accesses()).filter(|access| access.written);
        let mut registers = written.flat_map(|access| access.operand.registers());
        registers.all(|register| names.known[register].starts_with(SCRATCH) || outputs.contains(&names.known[register]))
    }
}

/// A function's way in, its way out, and what lies between.
#[derive(Default)]
struct Parts<'f> {
    /// By argument and word.
    loads: FxHashMap<(usize, usize), &'f Register>,
    code: Vec<&'f Instruction>,
    stores: Vec<&'f Operand>,
}

impl<'f> Parts<'f> {
    fn of(function: &'f Function) -> Option<Self> {
        let (mut parts, mut stores) = (Parts::default(), Vec::new());
        for instruction in function.statements.iter().filter_map(|statement| statement.instruction.as_ref()) {
            match &instruction.operands[..] {
                [] => {}
                [Operand::Register(register), Operand::Address(base, offset)] => {
                    let Operand::Parameter(index) = **base else { return None };
                    parts.loads.insert((index, *offset as usize / 4), register);
                }
                [Operand::Address(_, offset), value] => stores.push((offset, value)),
                _ => parts.code.push(instruction),
            }
        }
        let read: FxHashSet<&Register> = (parts.code.iter().flat_map(|instruction| instruction.registers()))
            .chain(stores.iter().flat_map(|(_, value)| value.registers()))
            .collect();
        parts.loads.retain(|_, register| read.contains(register));
        parts.stores = stores.into_iter().sorted_by_key(|&(offset, _)| offset).map(|(_, value)| value).collect();
        Some(parts)
    }
}

struct Names<'f> {
    known: FxHashMap<&'f Register, String>,
    /// Of scratch registers.
    counts: FxHashMap<Type, usize>,
}

impl<'f> Names<'f> {
    fn of(&mut self, register: &'f Register) -> String {
        let scratch = || {
            let count = self.counts.entry(register.ty).or_default();
            *count += 1;
            format!("{}{}", scratch_prefix(register.ty), *count - 1)
        };
        self.known.entry(register).or_insert_with(scratch).clone()
    }
}

fn scratch_prefix(ty: Type) -> String {
    let letter = match ty.bits {
        1 => 'p',
        64 => 'd',
        _ => 'r',
    };
    format!("{SCRATCH}{letter}")
}
