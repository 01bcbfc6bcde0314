//! Whether a target can encode a tile with given kinds of operand, and what that costs.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Cost, Costs, Operand, Operation, Program, gcn, ptx};
use crate::rule::{Home, Slot, Tile};
use crate::target::{Machine, Target, gcn::is_inline_constant};

/// What an operand is, before it has a register. Equal numbers mark the same register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Constant(u32),
    Register(Home, u8),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    pub cost: Cost,
    /// Whether SCC or the carry flag is overwritten, as a result or otherwise.
    pub writes_flag: bool,
    /// Whether the only encoding has its masks in VCC.
    pub needs_vcc: bool,
    /// Whether a result may share no register with the data in this register file.
    pub apart_from_vectors: bool,
    pub apart_from_scalars: bool,
}

pub type Kinds = SmallVec<[Kind; 6]>;

/// Remembers the target's answers, by the tile's address.
pub struct Forms<'c> {
    target: Target,
    costs: &'c Costs,
    known: FxHashMap<(*const Tile, Kinds), Option<Encoding>>,
}

impl<'c> Forms<'c> {
    pub fn new(target: Target, costs: &'c Costs) -> Self {
        Forms { target, costs, known: FxHashMap::default() }
    }

    /// `kinds` has an entry for each of the tile's variables.
    pub fn form(&mut self, tile: &Tile, kinds: &[Kind]) -> Option<Encoding> {
        let key = (std::ptr::from_ref(tile), self.typical(tile, kinds));
        *self.known.entry(key).or_insert_with(|| {
            let program = Program::of_tile(tile, kinds, Encoding::default());
            match self.target.0 {
                Machine::Gcn(chip) => gcn::form(&program, chip, self.costs),
                Machine::Ptx(chip) => ptx::form(&program, chip, self.costs),
            }
        })
    }

    /// Replaces constants by others that encode alike, so that few questions reach the target.
    fn typical(&self, tile: &Tile, kinds: &[Kind]) -> Kinds {
        let in_pair = |index| tile.pairs().any(|(low, high)| [low, high].contains(&Slot::Variable(index)));
        let is_free = |value: u32| match self.target.0 {
            Machine::Gcn(_) => (-16..=64).contains(&(value as i32)),
            Machine::Ptx(_) => value == 0,
        };
        // These are inline in a float, a 16-bit or a packed operand.
        let depends_on_operand = |value: u32| match self.target.0 {
            Machine::Gcn(chip) => !is_free(value) && (is_inline_constant(value, chip) || is_free(value as i16 as u32)),
            Machine::Ptx(_) => false,
        };
        let typical = |(index, &kind): (usize, &Kind)| match kind {
            Kind::Constant(_) if tile.table == Some(index) => Kind::Constant(0),
            Kind::Constant(value) if in_pair(index) || depends_on_operand(value) => kind,
            Kind::Constant(value) if is_free(value) => Kind::Constant(0),
            Kind::Constant(_) => Kind::Constant(1000 + kinds.iter().take_while(|&&other| other != kind).count() as u32),
            Kind::Register(..) => kind,
        };
        kinds.iter().enumerate().map(typical).collect()
    }
}

impl<'r> Program<'r> {
    /// The tile alone, reading a value for each distinct register among `kinds`.
    pub fn of_tile(tile: &'r Tile, kinds: &[Kind], form: Encoding) -> Program<'r> {
        let mut program = Program::default();
        let registers = kinds.iter().filter(|kind| matches!(kind, Kind::Register(..))).unique().collect_vec();
        let operand = |kind: &Kind| match *kind {
            Kind::Constant(value) => Operand::Constant(value),
            Kind::Register(..) => Operand::whole(registers.iter().take_while(|&&other| other != kind).count()),
        };
        let operands = kinds.iter().map(operand).collect();
        program.homes.extend(registers.iter().filter_map(|kind| match kind {
            Kind::Register(home, _) => Some(home.storage()),
            Kind::Constant(_) => None,
        }));
        let results = tile.written_homes().map(|home| program.new_value(home)).collect();
        program.operations.push(Operation { tile, form, operands, results });
        program
    }
}
