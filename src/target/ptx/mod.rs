//! NVIDIA PTX: its text, its meaning as terms, and llc's calling convention.

mod effects;
mod execute;
mod form;
mod instruction;
mod layout;
mod lexer;
mod lift;
mod operand;
mod parse;
mod print;
mod run;
mod scope;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod types;

pub use execute::execute;
pub use instruction::Instruction;
pub use lift::ASYNCHRONOUS;
pub use operand::Operand;
pub use print::{Body, Field, function_text, module_text, symbol, symbols};
pub use run::{Runner, Variable, fence_steps, guarantee, launch_word, may_contract, of_fence};
pub use run::{signal_of_intrinsic, special_register, symbols_in, variables};
pub use syntax::{Function, Module, Register, Statement, Variable as Parameter};
pub use table::evaluate;
pub use types::{Kind, Type};
#[cfg(test)]
pub use {
    form::Variant,
    table::{Of, Slot},
};

/// A version of the PTX language: major, minor.
type Version = (u8, u8);

/// An NVIDIA architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ptx {
    name: &'static str,
    number: u16,
    /// The first version that can name it.
    since: Version,
}

const ARCHITECTURES: &[Ptx] = &[
    Ptx { name: "sm_75", number: 75, since: (6, 3) },
    Ptx { name: "sm_80", number: 80, since: (7, 0) },
    Ptx { name: "sm_86", number: 86, since: (7, 1) },
    Ptx { name: "sm_87", number: 87, since: (7, 4) },
    Ptx { name: "sm_88", number: 88, since: (9, 0) },
    Ptx { name: "sm_89", number: 89, since: (7, 8) },
    Ptx { name: "sm_90", number: 90, since: (7, 8) },
    Ptx { name: "sm_90a", number: 90, since: (8, 0) },
    Ptx { name: "sm_100", number: 100, since: (8, 6) },
    Ptx { name: "sm_100a", number: 100, since: (8, 6) },
    Ptx { name: "sm_100f", number: 100, since: (8, 8) },
    Ptx { name: "sm_103", number: 103, since: (8, 8) },
    Ptx { name: "sm_103a", number: 103, since: (8, 8) },
    Ptx { name: "sm_103f", number: 103, since: (8, 8) },
    Ptx { name: "sm_107", number: 107, since: (9, 4) },
    Ptx { name: "sm_107a", number: 107, since: (9, 4) },
    Ptx { name: "sm_107f", number: 107, since: (9, 4) },
    Ptx { name: "sm_110", number: 110, since: (9, 0) },
    Ptx { name: "sm_110a", number: 110, since: (9, 0) },
    Ptx { name: "sm_110f", number: 110, since: (9, 0) },
    Ptx { name: "sm_120", number: 120, since: (8, 7) },
    Ptx { name: "sm_120a", number: 120, since: (8, 7) },
    Ptx { name: "sm_120f", number: 120, since: (8, 8) },
    Ptx { name: "sm_121", number: 121, since: (8, 8) },
    Ptx { name: "sm_121a", number: 121, since: (8, 8) },
    Ptx { name: "sm_121f", number: 121, since: (8, 8) },
];

impl Ptx {
    pub fn all() -> impl Iterator<Item = Ptx> {
        ARCHITECTURES.iter().copied()
    }

    /// Those without a letter in their names, which adds no modelled instruction.
    #[cfg(test)]
    pub fn distinct() -> impl Iterator<Item = Ptx> {
        Ptx::all().filter(|ptx| ptx.name == ptx.plain_name())
    }

    /// The 90 of sm_90.
    pub fn number(self) -> u16 {
        self.number
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    /// The name without the letter that unlocks the instructions of one chip (`a`) or one family (`f`).
    pub fn plain_name(self) -> &'static str {
        self.name.trim_end_matches(['a', 'f'])
    }

    /// Whether ptxas builds code that was written for the architecture `name` for this one.
    pub fn accepts(self, name: &str) -> bool {
        let suffix = name.strip_prefix("sm_").unwrap_or_default();
        let digits = suffix.trim_end_matches(['a', 'f']);
        digits.parse().is_ok_and(|number: u16| match &suffix[digits.len()..] {
            "" => number <= self.number,
            "f" => number <= self.number && number / 10 == self.number / 10,
            _ => name == self.name,
        })
    }

    /// The warps that a multiprocessor's 64 Ki registers have room for, if a thread names this many.
    pub fn occupancy(self, registers: u32) -> u32 {
        let most = match self.number {
            75 => 32,
            80 | 90 | 100 | 103 => 64,
            _ => 48,
        };
        // ptxas gives a thread two more than it names, in blocks of eight, from one of four files.
        (4 * (512 / (registers + 2).next_multiple_of(8))).min(most)
    }

    /// What emitted code may use. 8.3 is the first version with every modelled instruction.
    fn level(self) -> Level {
        Level { version: self.since.max((8, 3)), sm: self.number }
    }
}

/// What a module may use, or what an instruction needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Level {
    version: Version,
    sm: u16,
}

impl Level {
    fn allows(self, needed: Level) -> bool {
        self.version >= needed.version && self.sm >= needed.sm
    }
}
