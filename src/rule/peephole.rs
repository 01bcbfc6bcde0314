//! Peepholes: AMD instructions that can stand for others, over the whole wave.

use std::fmt;

use itertools::Itertools;

use super::record::{print_target, read_target};
use super::sexp::Sexp;
use super::{Origin, Record};
use crate::error::LineError;
use crate::target::gcn::{File, Gcn, Span, Wave};
use crate::target::{Machine, Target};
use crate::term::{Spread, Term, Terms};

/// After either side, every register but the `dead` ones holds the same in every lane and bit.
#[derive(Clone, Debug)]
pub struct Peephole {
    pub name: String,
    pub origin: Origin,
    pub chip: Gcn,
    /// Instructions as the chip's assembler takes them.
    pub left: Vec<String>,
    pub right: Vec<String>,
    /// `(dead REGISTER...)`: what no later code may read.
    pub dead: Vec<Span>,
    pub conditions: Vec<WaveCondition>,
    pub record: Record,
}

/// What must hold before the first instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveCondition {
    /// `(when exec-not-zero)`
    ExecNotZero,
    /// `(when (inactive-zero s[0:1]))`: the mask has no bit that exec lacks.
    InactiveZero(Span),
    /// `(when (uniform v0))`: all active lanes hold one value.
    Uniform(Span),
}

impl Peephole {
    /// Reads what follows `peephole` in `(peephole NAME TARGET "LEFT" "RIGHT" CLAUSE...)`.
    pub(super) fn read(items: &[Sexp], origin: Origin) -> Result<Peephole, LineError> {
        let [name, target, left, right, clauses @ ..] = items else {
            return Err(LineError::new(origin.line, "expected (peephole NAME TARGET \"LEFT\" \"RIGHT\" ...)"));
        };
        let Machine::Gcn(chip) = read_target(target)?.0 else {
            return Err(target.error("a peephole is for an AMD target"));
        };
        let (mut dead, mut conditions, mut record) = (Vec::new(), Vec::new(), Record::default());
        for clause in clauses {
            match clause.form()? {
                ("dead", names) => {
                    names.iter().try_for_each(|name| register(name, chip).map(|span| dead.push(span)))?
                }
                ("when", [condition]) => conditions.push(WaveCondition::read(condition, chip)?),
                _ if record.read(clause)? => {}
                _ => return Err(clause.error("expected one of dead, when, saving and origin")),
            }
        }
        let lines = |code: &str| code.split([';', '\n']).map(|line| line.trim().to_owned()).collect_vec();
        let [left, right] = [left.text()?, right.text()?].map(lines).map(|mut lines| {
            lines.retain(|line| !line.is_empty());
            lines
        });
        if left.is_empty() {
            return Err(name.error("the left side must have an instruction"));
        }
        Ok(Peephole { name: name.atom()?.to_owned(), origin, chip, left, right, dead, conditions, record })
    }

    pub fn target(&self) -> Target {
        Target(Machine::Gcn(self.chip))
    }
}

fn register(sexp: &Sexp, chip: Gcn) -> Result<Span, LineError> {
    let name = sexp.atom()?;
    let span = Span::parse(&name.to_ascii_lowercase()).filter(|span| span.exists_on(chip));
    span.ok_or_else(|| sexp.error(format!("`{name}` is no register of {}, such as v0, s[0:1] or scc", chip.name())))
}

impl WaveCondition {
    fn read(sexp: &Sexp, chip: Gcn) -> Result<WaveCondition, LineError> {
        if sexp.atom() == Ok("exec-not-zero") {
            return Ok(WaveCondition::ExecNotZero);
        }
        let expected = || sexp.error("expected exec-not-zero, (inactive-zero MASK) or (uniform VGPR)");
        let Ok((name, [operand])) = sexp.form() else { return Err(expected()) };
        let span = register(operand, chip)?;
        match (name, span.file()) {
            ("inactive-zero", File::Scalar | File::Vcc) if span.words == chip.exec().words => {
                Ok(WaveCondition::InactiveZero(span))
            }
            ("uniform", File::Vector) if span.words == 1 => Ok(WaveCondition::Uniform(span)),
            _ => Err(expected()),
        }
    }

    /// A Boolean that is true in every lane when the condition holds.
    pub fn meaning(self, terms: &mut Terms) -> Term {
        let exec = terms.exec();
        let active = terms.lane_bit(exec);
        match self {
            WaveCondition::ExecNotZero => terms.nonzero(exec),
            WaveCondition::InactiveZero(span) => {
                let words = span.registers().map(|register| Wave::on_entry(terms, register)).collect_vec();
                let mask = terms.join(&words);
                let set = terms.lane_bit(mask);
                terms.implies(set, active)
            }
            WaveCondition::Uniform(span) => {
                let value = Wave::on_entry(terms, span.first);
                let common = terms.input(&format!("{span} in active lanes"), 32, Spread::Uniform);
                let agrees = terms.eq(value, common);
                terms.implies(active, agrees)
            }
        }
    }
}

impl fmt::Display for WaveCondition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            WaveCondition::ExecNotZero => f.write_str("exec-not-zero"),
            WaveCondition::InactiveZero(span) => write!(f, "(inactive-zero {span})"),
            WaveCondition::Uniform(span) => write!(f, "(uniform {span})"),
        }
    }
}

/// The peephole as a rule file spells it.
impl fmt::Display for Peephole {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sides = [&self.left, &self.right].map(|lines| format!("\"{}\"", lines.join("; ")));
        let dead = (!self.dead.is_empty()).then(|| format!("(dead {})", self.dead.iter().join(" ")));
        let conditions = self.conditions.iter().map(|condition| format!("(when {condition})"));
        let parts = sides.into_iter().chain(dead).chain(conditions).chain(self.record.clauses()).join(" ");
        write!(f, "(peephole {} {} {parts})", self.name, print_target(self.target()))
    }
}
