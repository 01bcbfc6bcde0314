//! The chips, and what their assembly languages share.

pub mod gcn;
mod layout;
mod obstacle;
pub mod ptx;
mod signature;
mod surroundings;

use std::fmt;

use crate::error::Error;
pub use layout::{Layout, Piece, Place, ResultPiece};
pub use obstacle::Obstacle;
pub use signature::{Convention, Denormals, Extension, FloatModes, Parameter, Platform, Signature, Type};
pub use surroundings::Surroundings;

/// A GPU and its wave size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target(pub(crate) Machine);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Machine {
    Gcn(gcn::Gcn),
    Ptx(ptx::Ptx),
}

impl Target {
    /// The target with LLVM's name, such as `gfx1100` or `sm_90`, in its default wave size unless
    /// `wave` is given.
    pub fn new(name: &str, wave: Option<u32>) -> Result<Self, Error> {
        let wanted = name.to_ascii_lowercase();
        let sizes: Vec<Target> = Self::all().filter(|target| target.name() == wanted).collect();
        if sizes.is_empty() {
            let mut names: Vec<&str> = Self::all().map(Target::name).collect();
            names.dedup();
            let nearest = names.iter().min_by_key(|known| strsim::damerau_levenshtein(known, &wanted));
            let hint = nearest.map(|nearest| format!("; did you mean {nearest}?")).unwrap_or_default();
            return Err(Error::new(format!("unknown target `{name}`{hint} The targets are {}", names.join(", "))));
        }
        let chosen = sizes.iter().find(|target| wave.is_none_or(|wave| target.lanes() == wave));
        chosen.copied().ok_or_else(|| {
            let sizes = itertools::join(sizes.iter().map(|target| target.lanes()), " or ");
            Error::new(format!("{wanted} runs waves of {sizes} lanes only"))
        })
    }

    /// Every target, each chip's default wave size first.
    pub fn all() -> impl Iterator<Item = Target> {
        gcn::Gcn::all().map(Machine::Gcn).chain(ptx::Ptx::all().map(Machine::Ptx)).map(Target)
    }

    /// One of each set of targets that run the same code.
    #[cfg(test)]
    pub(crate) fn distinct() -> impl Iterator<Item = Target> {
        gcn::Gcn::distinct().map(Machine::Gcn).chain(ptx::Ptx::distinct().map(Machine::Ptx)).map(Target)
    }

    /// LLVM's name for the chip.
    pub fn name(self) -> &'static str {
        match self.0 {
            Machine::Gcn(gcn) => gcn.name(),
            Machine::Ptx(ptx) => ptx.name(),
        }
    }

    /// The name of the hardware, which `sm_90a` shares with `sm_90`.
    pub(crate) fn hardware_name(self) -> &'static str {
        match self.0 {
            Machine::Gcn(gcn) => gcn.name(),
            Machine::Ptx(ptx) => ptx.plain_name(),
        }
    }

    /// What to do with a file for the chip `name`, which is not the target.
    pub(crate) fn advice_for(name: &str) -> String {
        match Self::all().any(|target| target.name() == name) {
            true => format!("pass --target {name}, or compile it again"),
            false => format!("lanefold does not know {name}, so compile it for a chip that it knows"),
        }
    }

    /// The wave size.
    pub fn lanes(self) -> u32 {
        match self.0 {
            Machine::Gcn(gcn) => gcn.lanes,
            Machine::Ptx(_) => 32,
        }
    }

    /// Where llc puts a function's arguments and results, or why they do not fit in registers.
    pub(crate) fn layout(self, signature: &Signature) -> Result<Layout, String> {
        match self.0 {
            Machine::Gcn(gcn) => gcn.layout(signature),
            Machine::Ptx(ptx) => ptx.layout(signature),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
