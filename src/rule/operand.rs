//! Operand forms: what an instruction can do to an operand for nothing, such as to take a byte of it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::sexp::Sexp;
use super::{Expr, Home, Sort, Variable, Vocabulary};
use crate::error::LineError;
use crate::target::{Machine, Target};

/// The forms of each kind of operand, by the kind's name.
pub type Kinds = BTreeMap<String, Arc<[OperandForm]>>;

#[derive(Clone, Debug)]
pub struct OperandForm {
    /// What stands before and after the register.
    pub text: [String; 2],
    /// What the instruction sees. Its one variable is the register's value.
    pub value: Expr,
    pub variables: Vec<Variable>,
    pub conditions: Vec<Expr>,
    /// `(reads low-half)`: the register's upper half is not looked at.
    pub home: Option<Home>,
    pub chips: Chips,
}

/// `(since N)` and `(until N)`: generations on GCN, and architecture numbers on PTX.
#[derive(Clone, Debug)]
pub struct Chips(pub RangeInclusive<u16>);

impl Default for Chips {
    fn default() -> Self {
        Chips(0..=u16::MAX)
    }
}

impl Chips {
    pub fn has(&self, target: Target) -> bool {
        self.0.contains(&match target.0 {
            Machine::Gcn(chip) => chip.generation().into(),
            Machine::Ptx(chip) => chip.number(),
        })
    }

    /// Takes in `clause` if it is one of the two.
    pub(super) fn read(&mut self, clause: &Sexp) -> Result<bool, LineError> {
        let (head @ ("since" | "until"), [number]) = clause.form()? else { return Ok(false) };
        let number = number.atom()?.parse().map_err(|_| number.error("expected a number, such as 9 or 120"))?;
        self.0 = if head == "since" { number..=*self.0.end() } else { *self.0.start()..=number };
        Ok(true)
    }
}

impl OperandForm {
    /// Adds `(operand (KIND...) "TEXT" VALUE CLAUSE...)` to each of its kinds.
    pub(super) fn read(form: &Sexp, vocabulary: &Vocabulary, kinds: &mut Kinds) -> Result<(), LineError> {
        let (_, [names, text, value, clauses @ ..]) = form.form()? else {
            return Err(form.error("expected (operand (KIND...) \"TEXT\" VALUE ...)"));
        };
        let (mut variables, mut conditions, mut chips) = (Vec::new(), Vec::new(), Chips::default());
        let value = vocabulary.read(value, Some(Sort::Word), &mut variables)?;
        let mut home = None;
        for clause in clauses {
            match clause.form()? {
                ("when", [condition]) => {
                    conditions.push(vocabulary.read(condition, Some(Sort::Bool), &mut variables)?)
                }
                ("reads", [name]) if name.atom()? == "low-half" => home = Some(Home::LowHalf),
                _ if chips.read(clause)? => {}
                _ => return Err(clause.error("expected one of when, since, until and (reads low-half)")),
            }
        }
        let around = match &variables[..] {
            [only] if only.sort == Sort::Word && value.variables() == 1 => {
                text.text()?.split_once(&format!("?{}", only.name))
            }
            _ => None,
        };
        let (before, after) =
            around.ok_or_else(|| form.error("an operand form has one word variable, in its text and its value"))?;
        let own = OperandForm { text: [before, after].map(str::to_owned), value, variables, conditions, home, chips };
        for name in names.list()? {
            let forms = kinds.entry(name.atom()?.to_owned()).or_default();
            *forms = forms.iter().cloned().chain([own.clone()]).collect();
        }
        Ok(())
    }

    /// Whether it is the register as it is, whatever that holds.
    pub fn is_plain(&self) -> bool {
        self.value.args.is_empty()
            && self.conditions.is_empty()
            && self.home.is_none()
            && self.text.iter().all(String::is_empty)
    }
}
