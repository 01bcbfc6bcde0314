//! Makes a rule as general as samples allow: weaker conditions, and variables for constants.
//! The prover has the last word, so the less general forms stay as fallbacks.

use std::cmp::Reverse;
use std::sync::LazyLock;

use itertools::Itertools;

use super::rows::{Rows, Witness};
use super::shape::{self, word};
use super::widths;
use crate::rule::{Expr, MAX_VARIABLES, Operator, Rewrite, Sort, Variable, Vocabulary};

const ROWS: usize = 1024;
/// The fewest rows on which a condition must be true.
const LEAST_ROWS: usize = 16;
/// How many forms of each step are left to the prover.
const FALLBACKS: usize = 2;
const OPEN_CONSTANTS: usize = 3;

/// The conditions that a rule may get. `docs/discover.md` lists them too.
#[rustfmt::skip]
const CONDITIONS: [&str; 20] = [
    "(ule a 1)", "(ult a 32)", "(ult a 0x100)", "(ult a 0x10000)", "(ult a 0x1000000)", "(sge a 0)", "(slt a 0)",
    "(eq (and a 1) 0)", "(eq (and a 1) 1)", "(ne a 0)", "(ne a -1)", "(ugt a 1)", "(uge a 32)",
    "(ne a 0x80000000)", "(ne a 0x7fffffff)", "(one-bit a)", "(low-ones a)",
    "(eq (and a b) 0)", "(ule a b)", "(not (and p:bool q))",
];
/// How a constant on the right may follow from one on the left.
const RELATIONS: [&str; 5] = ["k", "(neg k)", "(not k)", "(add k 1)", "(add k -1)"];

pub fn parse(text: &str) -> (Expr, Vec<Variable>) {
    let mut variables = Vec::new();
    (Vocabulary::prelude().parse(text, &mut variables).expect("the lists are well formed"), variables)
}

/// Forms of `rule`, the most general first and `rule` itself last, or values on which it fails.
pub fn generalise(rule: &Rewrite) -> Result<Vec<Rewrite>, Witness> {
    let mut variables = rule.variables.clone();
    variables.push(Variable { constant: true, ..Variable::new("k", Sort::Word) });
    let rows = Rows::sample(&variables, [&rule.left, &rule.right].into_iter().chain(&rule.conditions), ROWS);
    let trial = Trial { rule, variables, rows };
    let agrees = trial.rows.agreement(&rule.left, &rule.right);
    if let Some(row) = first_failure(&trial.rows.holds(&rule.conditions), &agrees) {
        return Err(Witness::new(&rule.variables, |index| trial.rows.0[index][row]));
    }
    let weaker = trial.weaker_conditions(&agrees);
    let open = trial.open_constants(weaker.first().unwrap_or(&rule.conditions));
    let weaker = weaker.iter().filter_map(|conditions| trial.variant(&rule.left, &rule.right, conditions));
    let forms = open.into_iter().chain(weaker).filter(|form| shape::identity(form) != shape::identity(rule));
    Ok(forms.unique_by(shape::identity).chain([rule.clone()]).collect())
}

/// The same with up to three constants opened, or with the constants of one width opened together.
pub fn generalise_fully(rule: &Rewrite) -> Result<Vec<Rewrite>, Witness> {
    let mut forms = generalise(rule)?;
    for _ in 1..OPEN_CONSTANTS {
        let wider = generalise(&forms[0]).ok().and_then(|wider| wider.into_iter().next());
        let Some(wider) = wider.filter(|wider| wider.variables.len() > forms[0].variables.len()) else { break };
        forms.insert(0, wider);
    }
    let as_found = forms.iter().find(|form| form.variables.len() == rule.variables.len()).unwrap_or(rule);
    if let Some(any_width) = widths::for_other_widths(as_found) {
        let more_open = forms.iter().take_while(|form| form.variables.len() >= any_width.variables.len()).count();
        forms.insert(more_open, any_width);
    }
    Ok(forms)
}

fn first_failure(premise: &[bool], conclusion: &[bool]) -> Option<usize> {
    premise.iter().zip(conclusion).position(|(&premise, &conclusion)| premise && !conclusion)
}

/// A rule, with values for its variables and for one more, which can stand for a constant.
struct Trial<'r> {
    rule: &'r Rewrite,
    variables: Vec<Variable>,
    rows: Rows,
}

impl Trial<'_> {
    fn variant(&self, left: &Expr, right: &Expr, conditions: &[Expr]) -> Option<Rewrite> {
        let variant = shape::rewrite(left, right, conditions, &self.variables)?;
        Some(Rewrite { only: self.rule.only, record: self.rule.record.clone(), ..variant })
    }

    /// How many rows meet `conditions`, if there are enough and the sides agree in all of them.
    fn support(&self, conditions: &[Expr], agrees: &[bool]) -> Option<usize> {
        let holds = self.rows.holds(conditions);
        let count = holds.iter().filter(|&&holds| holds).count();
        (count >= LEAST_ROWS && first_failure(&holds, agrees).is_none()).then_some(count)
    }

    /// The listed conditions on the variables of these `indices`.
    fn listed(&self, indices: std::ops::Range<usize>) -> impl Iterator<Item = Expr> {
        static LIST: LazyLock<[(Expr, Vec<Variable>); CONDITIONS.len()]> = LazyLock::new(|| CONDITIONS.map(parse));
        LIST.iter().flat_map(move |(condition, parameters)| {
            let sort = parameters[0].sort;
            let fitting = indices.clone().filter(move |&index| self.variables[index].sort == sort);
            let choices = fitting.map(move |index| Expr::variable(index, sort)).permutations(parameters.len());
            choices.map(|choice| condition.substitute(&choice))
        })
    }

    /// What would do in place of the rule's conditions, weakest first: a weaker one holds in more rows.
    fn weaker_conditions(&self, agrees: &[bool]) -> Vec<Vec<Expr>> {
        let present = &self.rule.conditions;
        if present.is_empty() {
            return Vec::new();
        }
        let holds = self.rows.holds(present);
        let listed = self.listed(0..self.rule.variables.len()).map(|condition| vec![condition]);
        let implied = listed.filter(|conditions| first_failure(&holds, &self.rows.holds(conditions)).is_none());
        let options = [Vec::new()].into_iter().chain(implied).chain(present.chunks(1).map(<[Expr]>::to_vec));
        weakest(options.filter_map(|conditions| Some((self.support(&conditions, agrees)?, conditions))))
    }

    /// The rule with one of its constants as a variable, under the weakest fact that it needs.
    fn open_constants(&self, conditions: &[Expr]) -> Vec<Rewrite> {
        let index = self.rule.variables.len();
        let facts = self.listed(index..index + 1).collect_vec();
        let mut forms = Vec::new();
        for (value, left, right) in self.openings().into_iter().filter(|_| index < MAX_VARIABLES) {
            let agrees = self.rows.agreement(&left, &right);
            let true_of_value = facts.iter().filter(|fact| fact.evaluate(&vec![value; index + 1]) == 1);
            for fact in [None].into_iter().chain(true_of_value.map(Some)) {
                let conditions = conditions.iter().chain(fact).cloned().collect_vec();
                forms.extend(self.support(&conditions, &agrees).zip(self.variant(&left, &right, &conditions)));
            }
        }
        weakest(forms.into_iter())
    }

    /// Each constant with both sides, where the new variable stands for all its uses or for one.
    fn openings(&self) -> Vec<(u32, Expr, Expr)> {
        static LIST: LazyLock<[Expr; RELATIONS.len()]> = LazyLock::new(|| RELATIONS.map(|text| parse(text).0));
        let (Rewrite { left, right, .. }, variable) =
            (self.rule, Expr::variable(self.rule.variables.len(), Sort::Word));
        let words = left.parts().filter_map(|part| part.op.as_constant().filter(|_| part.sort() == Sort::Word));
        let mut openings = Vec::new();
        for (value, uses) in words.counts().into_iter().sorted() {
            for chosen in [None].into_iter().chain((0..uses).filter(|_| uses > 1).map(Some)) {
                let mut seen = 0..;
                let mut is_chosen = || seen.next() == chosen || chosen.is_none();
                let left = replace(left, &mut |found| (found == value && is_chosen()).then(|| variable.clone()));
                let rights = LIST.iter().map(|relation| {
                    let (related, image) = (relation.evaluate(&[value]), std::slice::from_ref(&variable));
                    replace(right, &mut |found| (found == related).then(|| relation.substitute(image)))
                });
                openings.extend(rights.chain([right.clone()]).unique().map(|right| (value, left.clone(), right)));
            }
        }
        openings
    }
}

fn weakest<T>(supported: impl Iterator<Item = (usize, T)>) -> Vec<T> {
    supported.sorted_by_key(|&(rows, _)| Reverse(rows)).take(FALLBACKS).map(|(_, item)| item).collect()
}

/// `expr` with an image in place of each constant word that has one.
pub fn replace(expr: &Expr, image: &mut impl FnMut(u32) -> Option<Expr>) -> Expr {
    match expr.op {
        Operator::Word(value) => image(value).unwrap_or(word(value)),
        op => Expr { op, args: expr.args.iter().map(|arg| replace(arg, image)).collect() },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn most_general(rule: &str) -> Option<String> {
        let rules = shape::read(&[format!("(rule found {rule})")]).unwrap();
        Some(generalise(&rules.rewrites[0]).ok()?[0].to_string())
    }

    #[test]
    fn finds_the_weakest_form() {
        let cases = [
            ("(ashr ?a ?b) (lshr ?a ?b) (when (ule ?a 1))", "(ashr ?a ?b) (lshr ?a ?b) (when (sle 0 ?a))"),
            ("(sub ?a 5) (add ?a -5)", "(sub ?a ?k:const) (add ?a (neg ?k))"),
            ("(eq (umin ?a 7) 0) (eq ?a 0)", "(eq (umin ?a ?k:const) 0) (eq ?a 0) (when (ne ?k 0))"),
        ];
        for (rule, expected) in cases {
            assert_eq!(most_general(rule), Some(format!("(rule found {expected})")));
        }
        assert_eq!(most_general("(ashr ?a ?b) (lshr ?a ?b)"), None);
    }
}
