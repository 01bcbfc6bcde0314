//! Registers and their names.

use std::fmt;

use super::Gcn;
use super::chip::VGPRS;
use crate::target::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum File {
    Vector,
    Scalar,
    Vcc,
    Exec,
    M0,
    Scc,
}

/// One 32-bit register, or the one bit of SCC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Register {
    pub file: File,
    pub index: u16,
}

/// Consecutive registers, low word first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub first: Register,
    pub words: u16,
}

const NAMED: [(&str, Span); 9] = [
    ("vcc", Span::new(File::Vcc, 0, 2)),
    ("vcc_lo", Span::new(File::Vcc, 0, 1)),
    ("vcc_hi", Span::new(File::Vcc, 1, 1)),
    ("exec", Span::new(File::Exec, 0, 2)),
    ("exec_lo", Span::new(File::Exec, 0, 1)),
    ("exec_hi", Span::new(File::Exec, 1, 1)),
    ("m0", Span::new(File::M0, 0, 1)),
    ("scc", Span::SCC),
    ("src_scc", Span::SCC),
];

impl Span {
    pub const SCC: Span = Span::new(File::Scc, 0, 1);

    pub const fn new(file: File, index: u16, words: u16) -> Span {
        Span { first: Register { file, index }, words }
    }

    /// Reads `v3`, `s[4:5]`, `vcc_lo` and the like, in lower case.
    pub fn parse(text: &str) -> Option<Span> {
        let numbered = || {
            let (file, numbers) = match text.split_at_checked(1)? {
                ("v", numbers) => (File::Vector, numbers),
                ("s", numbers) => (File::Scalar, numbers),
                _ => return None,
            };
            let (low, high) = match numbers.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                Some(range) => range.split_once(':').unwrap_or((range, range)),
                None => (numbers, numbers),
            };
            let number = |digits: &str| {
                // The assembler reads a leading zero as octal in brackets and as decimal outside them.
                let plain = digits == "0" || digits.starts_with(|first| ('1'..='9').contains(&first));
                digits.parse::<u16>().ok().filter(|&number| plain && number < 4 * VGPRS)
            };
            let (low, high) = (number(low.trim())?, number(high.trim())?);
            Some(Span::new(file, low, high.checked_sub(low)? + 1))
        };
        numbered().or_else(|| NAMED.iter().find(|(name, _)| *name == text).map(|&(_, span)| span))
    }

    pub fn file(self) -> File {
        self.first.file
    }

    pub fn registers(self) -> impl Iterator<Item = Register> {
        (0..self.words).map(move |word| Register { index: self.first.index + word, ..self.first })
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.registers().any(|mine| other.registers().any(|theirs| mine == theirs))
    }

    pub fn exists_on(self, gcn: Gcn) -> bool {
        let end = self.first.index + self.words;
        match self.file() {
            File::Vector => end <= VGPRS,
            File::Scalar => end <= gcn.sgprs(),
            _ => true,
        }
    }
}

impl Gcn {
    /// VCC as a lane mask.
    pub fn vcc(self) -> Span {
        Span::new(File::Vcc, 0, self.mask_words())
    }

    /// Exec as a lane mask.
    pub fn exec(self) -> Span {
        Span::new(File::Exec, 0, self.mask_words())
    }
}

impl Register {
    /// The register that a function's boundary word is in.
    pub fn of(place: Place) -> Register {
        match place {
            Place::Vgpr(index) => Register { file: File::Vector, index },
            Place::Sgpr(index) => Register { file: File::Scalar, index },
            _ => unreachable!("{place} is no AMD register"),
        }
    }
}

impl From<Register> for Span {
    fn from(first: Register) -> Span {
        Span { first, words: 1 }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some((name, _)) = NAMED.iter().find(|(_, span)| span == self) {
            return f.write_str(name);
        }
        let (letter, low) = (if self.file() == File::Vector { 'v' } else { 's' }, self.first.index);
        match self.words {
            1 => write!(f, "{letter}{low}"),
            words => write!(f, "{letter}[{low}:{}]", low + words - 1),
        }
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Span::from(*self).fmt(f)
    }
}
