//! Reads the s-expressions of rule files.

use logos::Logos;

use crate::error::LineError;

const MAX_NESTING: usize = 200;

#[derive(Logos)]
#[logos(skip r"\s+")]
#[logos(skip(r";[^\n]*", allow_greedy = true))]
enum Token {
    #[token("(")]
    Open,
    #[token(")")]
    Close,
    #[regex(r#""[^"]*""#)]
    Text,
    #[regex(r#"[^\s();"]+"#)]
    Atom,
}

#[derive(Clone, Debug)]
pub struct Sexp {
    pub line: u32,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Atom(String),
    Text(String),
    List(Vec<Sexp>),
}

pub fn read(text: &str) -> Result<Vec<Sexp>, LineError> {
    let mut open: Vec<(u32, Vec<Sexp>)> = Vec::new();
    let mut items = Vec::new();
    let (mut line, mut counted) = (1, 0);
    for (token, span) in Token::lexer(text).spanned() {
        line += text[counted..span.start].matches('\n').count() as u32;
        counted = span.start;
        match token.map_err(|()| LineError::new(line, "this string never ends"))? {
            Token::Open if open.len() == MAX_NESTING => {
                return Err(LineError::new(line, format!("nested deeper than the limit of {MAX_NESTING}")));
            }
            Token::Open => open.push((line, std::mem::take(&mut items))),
            Token::Close => {
                let (line, outer) = open.pop().ok_or_else(|| LineError::new(line, "this `)` closes nothing"))?;
                let kind = Kind::List(std::mem::replace(&mut items, outer));
                items.push(Sexp { line, kind });
            }
            Token::Text => items.push(Sexp { line, kind: Kind::Text(text[span.start + 1..span.end - 1].into()) }),
            Token::Atom => items.push(Sexp { line, kind: Kind::Atom(text[span].into()) }),
        }
    }
    match open.first() {
        Some(&(line, _)) => Err(LineError::new(line, "this `(` is never closed")),
        None => Ok(items),
    }
}

impl Sexp {
    pub fn error(&self, cause: impl Into<String>) -> LineError {
        LineError::new(self.line, cause)
    }

    pub fn atom(&self) -> Result<&str, LineError> {
        match &self.kind {
            Kind::Atom(atom) => Ok(atom),
            _ => Err(self.error("expected a name or a number")),
        }
    }

    pub fn text(&self) -> Result<&str, LineError> {
        match &self.kind {
            Kind::Text(text) => Ok(text),
            _ => Err(self.error("expected text in double quotes")),
        }
    }

    pub fn list(&self) -> Result<&[Sexp], LineError> {
        match &self.kind {
            Kind::List(items) => Ok(items),
            _ => Err(self.error("expected a list in parentheses")),
        }
    }

    /// The name that a list starts with, and the rest.
    pub fn form(&self) -> Result<(&str, &[Sexp]), LineError> {
        let (head, rest) = self.list()?.split_first().ok_or_else(|| self.error("this list is empty"))?;
        Ok((head.atom()?, rest))
    }

    /// How many atoms, texts and lists this is made of.
    pub fn size(&self) -> usize {
        1 + self.list().map_or(0, |items| items.iter().map(Sexp::size).sum())
    }

    /// A copy with `value` for `name`: for a whole atom, or within atoms and texts if it is one itself.
    pub fn replace(&self, name: &str, value: &Sexp) -> Sexp {
        let kind = match (&self.kind, &value.kind) {
            (Kind::List(items), _) => Kind::List(items.iter().map(|item| item.replace(name, value)).collect()),
            (Kind::Atom(atom), whole) if atom == name => whole.clone(),
            (Kind::Atom(atom), Kind::Atom(part) | Kind::Text(part)) => Kind::Atom(atom.replace(name, part)),
            (Kind::Text(text), Kind::Atom(part) | Kind::Text(part)) => Kind::Text(text.replace(name, part)),
            (kind, _) => kind.clone(),
        };
        Sexp { line: self.line, kind }
    }
}
