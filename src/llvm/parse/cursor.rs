//! Steps through the tokens of one statement, whose brackets are known to match.

use std::str::FromStr;

use super::lexer::{Kind, Token};

#[derive(Clone, Debug)]
pub enum Fault {
    /// Possibly valid IR, which only makes its instruction opaque.
    Unmodelled(String),
    /// Invalid IR, which stops the reading.
    Malformed(String),
}

pub type Parsed<T> = Result<T, Fault>;

pub fn unmodelled<T>(what: impl std::fmt::Display) -> Parsed<T> {
    Err(Fault::Unmodelled(format!("{what} is not modelled")))
}

#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [Token<'a>]);

impl<'a> Cursor<'a> {
    /// The next token's text, which is empty at the end.
    pub fn peek(&self) -> &'a str {
        self.0.first().map_or("", |token| token.text)
    }

    pub fn is_done(&self) -> bool {
        self.0.is_empty()
    }

    pub fn advance(&mut self) -> Option<Token<'a>> {
        self.0.split_off_first().copied()
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.peek() == text && self.advance().is_some()
    }

    pub fn take(&mut self, kind: Kind) -> Option<Token<'a>> {
        self.0.first().filter(|token| token.kind == kind)?;
        self.advance()
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        Err(Fault::Malformed(match self.peek() {
            "" => format!("expected {what}, but nothing follows"),
            found => format!("expected {what}, found `{found:.60}`"),
        }))
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    pub fn number<T: FromStr>(&mut self) -> Parsed<T> {
        let Ok(number) = self.peek().parse() else { return self.expected("a number") };
        self.advance();
        Ok(number)
    }

    /// Passes one token, or a whole bracketed group, and returns what was inside the brackets.
    pub fn skip(&mut self) -> Cursor<'a> {
        let start = self.0;
        let mut depth = 0;
        while let Some(token) = self.advance() {
            depth += i32::from(token.kind == Kind::Open) - i32::from(token.kind == Kind::Close);
            if depth <= 0 {
                break;
            }
        }
        Cursor(start.get(1..(start.len() - self.0.len()).saturating_sub(1)).unwrap_or_default())
    }

    /// The inside of the group that comes next, if `bracket` opens it.
    pub fn group(&mut self, bracket: &str) -> Option<Cursor<'a>> {
        (self.peek() == bracket).then(|| self.skip())
    }

    /// Passes and returns everything before the first token outside brackets that `stop` accepts.
    pub fn until(&mut self, stop: impl Fn(&Token) -> bool) -> Cursor<'a> {
        let start = self.0;
        while self.0.first().is_some_and(|token| !stop(token)) {
            self.skip();
        }
        Cursor(&start[..start.len() - self.0.len()])
    }

    /// The parts between commas.
    pub fn items(mut self) -> impl Iterator<Item = Cursor<'a>> {
        std::iter::from_fn(move || {
            let item = (!self.is_done()).then(|| self.until(|token| token.text == ","));
            self.advance();
            item
        })
    }

    /// The token after the first one that is spelled `key`.
    pub fn after(&self, key: &str) -> Option<Token<'a>> {
        self.0.windows(2).find(|pair| pair[0].text == key).map(|pair| pair[1])
    }
}
