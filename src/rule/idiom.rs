//! Idioms: functions that the search knows by their values, each in the spelling that gives the best code.

use super::sexp::Sexp;
use super::{Expr, Family, Sort, Variable, Vocabulary};
use crate::error::LineError;

/// An idiom's variables, by their numbers. `?width` is the width of the others.
const VARIABLES: [(&str, Sort); 4] = [("a", Sort::Word), ("b", Sort::Word), ("p", Sort::Bool), ("width", Sort::Word)];

#[derive(Clone, Debug)]
pub struct Idiom {
    pub value: Expr,
    /// About `?width` alone.
    conditions: Vec<Expr>,
    /// `(plain)`: it is never worse than another spelling, and so replaces that.
    pub is_plain: bool,
    pub only: Option<Family>,
}

impl Idiom {
    /// Reads `(idiom VALUE CLAUSE...)`.
    pub(super) fn read(form: &Sexp, vocabulary: &Vocabulary) -> Result<Idiom, LineError> {
        let (_, [value, clauses @ ..]) = form.form()? else { return Err(form.error("expected (idiom VALUE ...)")) };
        let mut variables: Vec<Variable> = VARIABLES.map(|(name, sort)| Variable::new(name, sort)).into();
        let value = vocabulary.read(value, None, &mut variables)?;
        let mut idiom = Idiom { value, conditions: Vec::new(), is_plain: false, only: None };
        for clause in clauses {
            match clause.form()? {
                ("when", [condition]) => {
                    idiom.conditions.push(vocabulary.read(condition, Some(Sort::Bool), &mut variables)?)
                }
                ("plain", []) => idiom.is_plain = true,
                ("only", [family]) => idiom.only = Some(Family::read(family)?),
                _ => return Err(clause.error("expected one of when, plain and only")),
            }
        }
        let is_about_width = |condition: &Expr| condition.variables() & !0b1000 == 0 && condition.is_lanewise();
        if variables.len() > VARIABLES.len() || idiom.value.variables() & 1 == 0 || !idiom.value.is_lanewise() {
            return Err(form.error("an idiom is a function of ?a, and perhaps of ?b, ?p and ?width, within a lane"));
        }
        idiom
            .conditions
            .iter()
            .all(is_about_width)
            .then_some(idiom)
            .ok_or_else(|| form.error("a condition may use ?width only"))
    }

    /// Whether it is tried on this many words of this width, and as many Booleans.
    pub fn suits(&self, words: usize, booleans: usize, width: u32) -> bool {
        let used = self.value.variables();
        ((used & 3).count_ones() as usize, (used >> 2 & 1) as usize) == (words, booleans)
            && (width == 32 || self.value.parts().all(|part| part.op.has_any_width()))
            && self.conditions.iter().all(|condition| condition.evaluate(&[0, 0, 0, width]) == 1)
    }
}
