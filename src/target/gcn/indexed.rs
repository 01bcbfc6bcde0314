//! Moves from and to the register that an index picks at run time. Proofs trust their meaning.
//!
//! The index is in M0. On generation 9, VGPRs are indexed by a mode instead, in which `v_mov_b32` adds it to an operand.
//! A read far from its first register gives an unconfirmed value. A write is modelled only if its index is seen to be small.

use std::fmt;

use itertools::Itertools;

use super::chip::Feature;
use super::{File, Gcn, Register, Span};

/// How many registers an index may span.
pub const MAX_INDEXED: u16 = 64;

pub(super) const M0: Register = Register { file: File::M0, index: 0 };

/// The operand of a move that the index is added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Source,
    Destination,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Indexed {
    /// `in_mode` says that it is a plain `v_mov_b32` under the mode.
    Move {
        to: Register,
        from: Register,
        side: Side,
        in_mode: bool,
    },
    /// Takes the low byte of `index`.
    ModeOn {
        index: Register,
        side: Side,
    },
    ModeOff,
}

impl Indexed {
    /// `mode` is the side that the mode is on for.
    pub fn parse(text: &str, gcn: Gcn, mode: Option<Side>) -> Option<Indexed> {
        let (name, operands) = text.split_once(' ').unwrap_or((text, ""));
        let register =
            |text: &str| Some(Span::parse(text.trim()).filter(|it| it.words == 1 && it.exists_on(gcn))?.first);
        let (side, file) = match (name.strip_suffix("_e32").unwrap_or(name), mode) {
            _ if !gcn.indexes_registers() => return None,
            ("s_set_gpr_idx_off", Some(_)) => return operands.is_empty().then_some(Indexed::ModeOff),
            ("s_set_gpr_idx_on", None) if gcn.has_index_mode() => {
                let (index, side) = match operands.split_once(',').map(|(index, side)| (index, side.trim()))? {
                    (index, "gpr_idx(SRC0)") => (index, Side::Source),
                    (index, "gpr_idx(DST)") => (index, Side::Destination),
                    _ => return None,
                };
                return Some(Indexed::ModeOn { index: register(index).filter(|it| it.file == File::Scalar)?, side });
            }
            ("v_mov_b32", Some(side)) => (side, File::Vector),
            ("s_movrels_b32", None) => (Side::Source, File::Scalar),
            ("s_movreld_b32", None) => (Side::Destination, File::Scalar),
            ("v_movrels_b32", None) if !gcn.has_index_mode() => (Side::Source, File::Vector),
            ("v_movreld_b32", None) if !gcn.has_index_mode() => (Side::Destination, File::Vector),
            _ => return None,
        };
        let (to, from) = operands.split(',').map(register).collect_tuple()?;
        let (to, from) = (to.filter(|to| to.file == file)?, from?);
        let fits = from.file == file || side == Side::Destination && gcn.writes_indexed_from(file, from.file);
        fits.then_some(Indexed::Move { to, from, side, in_mode: mode.is_some() })
    }

    /// Whether it must not come straight after a write of M0.
    pub fn waits_for_index(self, gcn: Gcn) -> bool {
        gcn.generation() == 9 && matches!(self, Indexed::Move { in_mode: false, .. })
    }
}

impl fmt::Display for Indexed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Indexed::Move { to, from, in_mode: true, .. } => write!(f, "v_mov_b32_e32 {to}, {from}"),
            Indexed::Move { to, from, side, .. } => {
                let side = if side == Side::Source { 's' } else { 'd' };
                match to.file {
                    File::Vector => write!(f, "v_movrel{side}_b32_e32 {to}, {from}"),
                    _ => write!(f, "s_movrel{side}_b32 {to}, {from}"),
                }
            }
            Indexed::ModeOn { index, side: Side::Source } => write!(f, "s_set_gpr_idx_on {index}, gpr_idx(SRC0)"),
            Indexed::ModeOn { index, .. } => write!(f, "s_set_gpr_idx_on {index}, gpr_idx(DST)"),
            Indexed::ModeOff => f.write_str("s_set_gpr_idx_off"),
        }
    }
}

impl Gcn {
    /// The other chips have waits that depend on which register an instruction touches, and those are not modelled here.
    pub fn indexes_registers(self) -> bool {
        !(self.has(Feature::MatrixInVgprs) || self.has(Feature::SlowAccumulatorMoves) || self.has_slow_masks())
            && self.generation() < 12
    }

    /// Whether an indexed write to this file may read that one. Before generation 9, M0 fills the constant bus.
    pub fn writes_indexed_from(self, to: File, from: File) -> bool {
        to == from || (to, from) == (File::Vector, File::Scalar) && self.generation() >= 9
    }

    fn has_index_mode(self) -> bool {
        self.generation() == 9
    }
}

/// Elements of one or two words each, in consecutive registers.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    pub gcn: Gcn,
    pub first: Register,
    pub count: u16,
    pub words: u16,
    /// An SGPR that may be overwritten.
    pub spare: Register,
}

impl Array {
    /// Code that copies the element at `index + offset` over the first one.
    pub fn read(self, index: Register, offset: u32) -> Vec<String> {
        let scaled = self.scaled_index();
        let (lines, scaled) = match (offset, self.words) {
            (0, 1) if scaled != M0 => (Vec::new(), index),
            (0, 1) => (vec![format!("s_mov_b32 m0, {index}")], M0),
            (0, _) => (vec![format!("s_lshl_b32 {scaled}, {index}, 1")], scaled),
            (_, 2) if self.gcn.generation() >= 9 => {
                (vec![format!("s_lshl1_add_u32 {scaled}, {index}, {}", offset.wrapping_mul(2) as i32)], scaled)
            }
            _ => (self.scale(format!("s_add_u32 {scaled}, {index}, {}", offset as i32)), scaled),
        };
        self.moves(lines, scaled, Side::Source, &self.first_element())
    }

    /// Code that overwrites the element at `index`. An index past the end takes the last, and so harms no other register.
    pub fn write(self, index: Register, element: &[Register]) -> Vec<String> {
        let scaled = self.scaled_index();
        let lines = self.scale(format!("s_min_u32 {scaled}, {index}, {}", self.count - 1));
        self.moves(lines, scaled, Side::Destination, element)
    }

    fn first_element(self) -> Vec<Register> {
        Span { first: self.first, words: self.words }.registers().collect()
    }

    /// Whether it is indexed by the mode, for which a computed index goes into `spare`.
    pub fn uses_mode(self) -> bool {
        self.gcn.has_index_mode() && self.first.file == File::Vector
    }

    fn scaled_index(self) -> Register {
        if self.uses_mode() { self.spare } else { M0 }
    }

    /// `line`, which gives a number of elements, and what makes that a number of registers.
    fn scale(self, line: String) -> Vec<String> {
        let double = (self.words == 2).then(|| format!("s_lshl_b32 {0}, {0}, 1", self.scaled_index()));
        [line].into_iter().chain(double).collect()
    }

    fn moves(self, mut lines: Vec<String>, index: Register, side: Side, sources: &[Register]) -> Vec<String> {
        let in_mode = self.uses_mode();
        let pairs = self.first_element().into_iter().zip(sources);
        let mut steps = pairs.map(|(to, &from)| Indexed::Move { to, from, side, in_mode }).collect_vec();
        if in_mode {
            steps.insert(0, Indexed::ModeOn { index, side });
            steps.push(Indexed::ModeOff);
        }
        lines.extend(steps[0].waits_for_index(self.gcn).then(|| "s_nop 0".to_owned()));
        lines.extend(steps.iter().map(Indexed::to_string));
        lines
    }
}
