//! Where a value can live.

use std::fmt;

use super::Sort;
use super::sexp::Sexp;
use crate::error::LineError;
use crate::target::{Machine, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Family {
    Gcn,
    Ptx,
}

impl Family {
    pub fn of(target: Target) -> Family {
        match target.0 {
            Machine::Gcn(_) => Family::Gcn,
            Machine::Ptx(_) => Family::Ptx,
        }
    }

    pub(super) fn read(sexp: &Sexp) -> Result<Family, LineError> {
        match sexp.atom()? {
            "gcn" => Ok(Family::Gcn),
            "ptx" => Ok(Family::Ptx),
            other => Err(sexp.error(format!("unknown family `{other}`; there are gcn and ptx"))),
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Family::Gcn => "gcn",
            Family::Ptx => "ptx",
        })
    }
}

/// A Boolean kept as 0/1 or 0/-1 in a register is a word of its own, `zext` or `sext` of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Home {
    /// A VGPR, or a PTX register.
    Vector,
    /// A VGPR of which only the low half is right.
    LowHalf,
    /// A PTX function's parameter, of which any byte or half can be loaded.
    Parameter,
    Scalar,
    /// A lane mask whose inactive bits are anything.
    Mask,
    /// A lane mask whose inactive bits are zero.
    CleanMask,
    Scc,
    Predicate,
    /// The PTX carry flag after an addition.
    Carry,
    /// The PTX carry flag after a subtraction. ptxas and the manual disagree on mixing the two.
    Borrow,
}

const NAMES: [(Family, &str, Home); 11] = [
    (Family::Gcn, "vgpr", Home::Vector),
    (Family::Gcn, "low-half", Home::LowHalf),
    (Family::Ptx, "parameter", Home::Parameter),
    (Family::Gcn, "sgpr", Home::Scalar),
    (Family::Gcn, "mask", Home::Mask),
    (Family::Gcn, "clean-mask", Home::CleanMask),
    (Family::Gcn, "scc", Home::Scc),
    (Family::Ptx, "register", Home::Vector),
    (Family::Ptx, "predicate", Home::Predicate),
    (Family::Ptx, "carry-flag", Home::Carry),
    (Family::Ptx, "borrow-flag", Home::Borrow),
];

impl Home {
    pub const COUNT: usize = 10;

    pub(super) fn named(family: Family, name: &str) -> Option<Home> {
        NAMES.iter().find(|entry| (entry.0, entry.1) == (family, name)).map(|entry| entry.2)
    }

    pub fn sort(self) -> Sort {
        if matches!(self.storage(), Home::Vector | Home::Scalar) { Sort::Word } else { Sort::Bool }
    }

    /// The home as code generation sees it.
    pub fn storage(self) -> Home {
        if matches!(self, Home::LowHalf | Home::Parameter) { Home::Vector } else { self }
    }

    /// Whether the machine holds one such value at a time, in a flag that instructions do not name.
    pub fn is_flag(self) -> bool {
        matches!(self, Home::Scc | Home::Carry | Home::Borrow)
    }

    pub fn is_mask(self) -> bool {
        matches!(self, Home::Mask | Home::CleanMask)
    }
}
