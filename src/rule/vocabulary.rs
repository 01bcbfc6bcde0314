//! The names of the rule language: reading expressions with their sorts, and printing them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;

use super::sexp::{self, Kind, Sexp};
use super::{Expr, Operator, Sort};
use crate::error::LineError;

/// The most variables in one rule or expression.
pub const MAX_VARIABLES: usize = 16;
/// The most nodes in one expression, with its definitions written out.
const MAX_NODES: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Without the leading `?`.
    pub name: String,
    pub sort: Sort,
    /// `?k:const`: matches constants only.
    pub constant: bool,
    /// `?a:uniform`: matches only values that are the same in all lanes.
    pub uniform: bool,
}

impl Variable {
    pub fn new(name: impl Into<String>, sort: Sort) -> Self {
        Variable { name: name.into(), sort, constant: false, uniform: false }
    }
}

/// One meaning of a name. Logic has two: on words, then on Booleans.
#[derive(Clone, Debug)]
pub struct Definition {
    pub parameters: Vec<Sort>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct Vocabulary {
    names: BTreeMap<String, Vec<Definition>>,
    /// What the file at hand has defined. It may take a name from the prelude, which gains names over time.
    own: Vec<(String, Sort)>,
}

static PRELUDE: LazyLock<Vocabulary> = LazyLock::new(|| {
    let mut vocabulary = Vocabulary { names: BTreeMap::new(), own: Vec::new() };
    for (op, name) in Operator::named() {
        let args = op.operands().iter().enumerate().map(|(index, &sort)| Expr::variable(index, sort)).collect();
        let definition = Definition { parameters: op.operands().to_vec(), body: Expr { op, args } };
        vocabulary.names.entry(name).or_default().push(definition);
    }
    let forms = sexp::read(include_str!("../../rewrites/prelude.rules")).expect("the prelude is well formed");
    for form in &forms[1..] {
        vocabulary.define(form).expect("the prelude is well formed");
    }
    Vocabulary { own: Vec::new(), ..vocabulary }
});

impl Vocabulary {
    /// The primitives and the definitions of `rewrites/prelude.rules`.
    pub fn prelude() -> &'static Vocabulary {
        &PRELUDE
    }

    pub fn definitions(&self, name: &str) -> &[Definition] {
        self.names.get(name).map_or(&[], Vec::as_slice)
    }

    /// Reads `(define (NAME ?a ...) BODY)`.
    pub(super) fn define(&mut self, form: &Sexp) -> Result<(), LineError> {
        let (_, [header, body]) = form.form()? else {
            return Err(form.error("expected (define (NAME ?a ...) BODY)"));
        };
        let (name, parameters) = header.form()?;
        let mut variables = Vec::new();
        let body = self.read(body, None, &mut variables)?;
        let names: Vec<&str> = parameters.iter().map(|atom| Ok(split_variable(atom.atom()?).0)).try_collect()?;
        if names.iter().copied().sorted().ne(variables.iter().map(|variable| variable.name.as_str()).sorted()) {
            return Err(form.error(format!("the body of `{name}` must use exactly its parameters")));
        }
        let position = |variable: &Variable| names.iter().position(|&name| name == variable.name).unwrap_or(0);
        let renamed = variables.iter().map(|variable| Expr::variable(position(variable), variable.sort)).collect_vec();
        let parameters =
            variables.iter().sorted_by_key(|variable| position(variable)).map(|variable| variable.sort).collect();
        if self.own.contains(&(name.to_owned(), body.sort())) {
            return Err(form.error(format!("`{name}` is already defined")));
        }
        self.own.push((name.to_owned(), body.sort()));
        let known = self.names.entry(name.to_owned()).or_default();
        known.retain(|definition| definition.body.sort() != body.sort());
        known.push(Definition { parameters, body: body.substitute(&renamed) });
        Ok(())
    }

    /// Reads one expression from text, adding its variables to `variables`.
    pub fn parse(&self, text: &str, variables: &mut Vec<Variable>) -> Result<Expr, LineError> {
        match &sexp::read(text)?[..] {
            [only] => self.read(only, None, variables),
            _ => Err(LineError::new(1, "expected one expression, such as (add a (zext (ult b c)))")),
        }
    }

    pub(super) fn read(
        &self,
        sexp: &Sexp,
        expected: Option<Sort>,
        variables: &mut Vec<Variable>,
    ) -> Result<Expr, LineError> {
        let sort = expected.or_else(|| self.guess_sort(sexp, variables)).unwrap_or(Sort::Word);
        let expr = match &sexp.kind {
            Kind::List(_) => self.read_application(sexp, sort, variables)?,
            _ => read_leaf(sexp, sort, variables)?,
        };
        match (sort, expr.sort()) {
            (Sort::Word, Sort::Bool) => {
                Err(sexp.error("expected a word but found a Boolean; widen it with zext or sext"))
            }
            (Sort::Bool, Sort::Word) => Err(sexp.error("expected a Boolean but found a word; test it with (ne X 0)")),
            _ => Ok(expr),
        }
    }

    fn read_application(&self, sexp: &Sexp, sort: Sort, variables: &mut Vec<Variable>) -> Result<Expr, LineError> {
        let (name, args) = sexp.form()?;
        let definitions = self.definitions(name);
        let fitting = definitions.iter().find(|definition| definition.body.sort() == sort).or(definitions.first());
        let Definition { parameters, body } = fitting.ok_or_else(|| {
            let nearest = self.names.keys().min_by_key(|known| strsim::damerau_levenshtein(known, name));
            sexp.error(format!("unknown operator `{name}`; the nearest is `{}`", nearest.map_or("", String::as_str)))
        })?;
        if args.len() != parameters.len() {
            return Err(sexp.error(format!("`{name}` takes {} operands, not {}", parameters.len(), args.len())));
        }
        let args: Vec<Expr> =
            args.iter().zip(parameters).map(|(arg, &sort)| self.read(arg, Some(sort), variables)).try_collect()?;
        let sizes = args.iter().map(|arg| arg.parts().count()).collect_vec();
        if body.parts().map(|part| part.as_variable().map_or(1, |index| sizes[index])).sum::<usize>() > MAX_NODES {
            return Err(sexp.error(format!("the expression is over the limit of {MAX_NODES} nodes")));
        }
        Ok(body.instantiate(&args))
    }

    /// The sort that `sexp` shows by itself. Logic on undeclared variables shows none.
    fn guess_sort(&self, sexp: &Sexp, variables: &[Variable]) -> Option<Sort> {
        if let Ok(atom) = sexp.atom() {
            let (name, mut marks) = split_variable(atom);
            let declared = variables.iter().find(|variable| variable.name == name).map(|variable| variable.sort);
            return constant(atom).map(Operator::sort).or(declared).or(marks.contains(&"bool").then_some(Sort::Bool));
        }
        let (name, args) = sexp.form().ok()?;
        match self.definitions(name) {
            [only] => Some(only.body.sort()),
            [one, other] => itertools::izip!(args, &one.parameters, &other.parameters)
                .filter(|(_, one, other)| one != other)
                .find_map(|(arg, ..)| self.guess_sort(arg, variables)),
            _ => None,
        }
    }

    /// The name of the largest definition that `expr` is an instance of, and its operands.
    pub fn recognise<'a>(&self, expr: &'a Expr) -> Option<(&str, Vec<&'a Expr>)> {
        let instances = self
            .names
            .iter()
            .flat_map(|(name, definitions)| definitions.iter().map(move |each| (name, each)))
            .filter_map(|(name, Definition { parameters, body })| {
                let mut operands = vec![None; parameters.len()];
                let fits = body.op == expr.op && bind(body, expr, &mut operands);
                fits.then(|| (body.parts().count(), name.as_str(), operands.into_iter().flatten().collect_vec()))
            });
        let best = instances.max_by_key(|(size, name, operands)| (size - operands.len(), operands.len(), *name));
        best.map(|(_, name, operands)| (name, operands))
    }

    /// Text that reads back as `expr`. Each variable's marks stand at its first use, which
    /// `shown` records across the expressions of one rule.
    pub fn print(&self, expr: &Expr, variables: &[Variable], shown: &mut u64) -> String {
        match expr.op {
            Operator::Var(index, sort) => {
                let variable = &variables[usize::from(index)];
                let first = *shown >> index & 1 == 0;
                *shown |= 1 << index;
                let marks =
                    [(sort == Sort::Bool, ":bool"), (variable.constant, ":const"), (variable.uniform, ":uniform")];
                format!(
                    "?{}{}",
                    variable.name,
                    marks.iter().filter(|(set, _)| first && *set).map(|(_, mark)| mark).join("")
                )
            }
            Operator::Word(value) => print_word(value),
            Operator::Bool(value) => value.to_string(),
            _ => {
                let (name, operands) = self.recognise(expr).expect("every operator has a name");
                format!("({name} {})", operands.iter().map(|operand| self.print(operand, variables, shown)).join(" "))
            }
        }
    }
}

/// Small numbers in decimal with their sign, others in hexadecimal.
pub fn print_word(value: u32) -> String {
    if (-64..=255).contains(&(value as i32)) { (value as i32).to_string() } else { format!("{value:#x}") }
}

fn bind<'a>(pattern: &Expr, expr: &'a Expr, operands: &mut [Option<&'a Expr>]) -> bool {
    match pattern.as_variable() {
        Some(index) => *operands[index].get_or_insert(expr) == expr,
        None => {
            pattern.op == expr.op
                && pattern.args.iter().zip(&expr.args).all(|(pattern, arg)| bind(pattern, arg, operands))
        }
    }
}

fn split_variable(atom: &str) -> (&str, impl Iterator<Item = &str>) {
    let mut parts = atom.trim_start_matches('?').split(':');
    (parts.next().unwrap_or_default(), parts)
}

fn constant(atom: &str) -> Option<Operator> {
    if let Ok(value) = atom.parse() {
        return Some(Operator::Bool(value));
    }
    let value = match atom.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok()?,
        None => atom.parse().ok()?,
    };
    (i64::from(i32::MIN)..=u32::MAX.into()).contains(&value).then_some(Operator::Word(value as u32))
}

fn read_leaf(sexp: &Sexp, sort: Sort, variables: &mut Vec<Variable>) -> Result<Expr, LineError> {
    let atom = sexp.atom()?;
    if let Some(constant) = constant(atom) {
        return Ok(Expr::leaf(constant));
    }
    let (name, marks) = split_variable(atom);
    if !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return Err(sexp.error(format!("`{atom}` is neither a variable nor a 32-bit number")));
    }
    let index = variables.iter().position(|variable| variable.name == name).unwrap_or(variables.len());
    if index == MAX_VARIABLES {
        return Err(sexp.error(format!("over the limit of {MAX_VARIABLES} variables")));
    }
    if index == variables.len() {
        variables.push(Variable::new(name, sort));
    }
    let variable = &mut variables[index];
    for mark in marks {
        match mark {
            "const" => variable.constant = true,
            "uniform" => variable.uniform = true,
            "bool" if variable.sort == Sort::Bool => {}
            "bool" => return Err(sexp.error(format!("`{name}` is marked as a Boolean but used as a word"))),
            _ => return Err(sexp.error(format!("unknown mark `:{mark}`; there are :bool, :const and :uniform"))),
        }
    }
    Ok(Expr::variable(index, variable.sort))
}
