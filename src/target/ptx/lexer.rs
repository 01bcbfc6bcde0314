//! PTX tokens, with their lines and byte spans.

use logos::{FilterResult, Logos};

use crate::error::LineError;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\f]+")]
#[logos(skip("//[^\n]*", allow_greedy = true))]
pub enum Class {
    #[regex(r"[A-Za-z_$%][A-Za-z0-9_$]*")]
    Word,
    /// A directive, a modifier or a type, with its dot.
    #[regex(r"\.[A-Za-z0-9_$]+(::[A-Za-z0-9_]+)*")]
    Dotted,
    #[regex(r"0[xXfFdDbB][0-9a-fA-F]+U?")]
    #[regex(r"[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?U?")]
    Number,
    #[regex(r#""([^"\\\n]|\\.)*""#)]
    Quoted,
    #[regex(r"<<|[-+*/~!&|^?=<>@:;,(){}\[\]]")]
    Sign,
    #[token("/*", skip_comment)]
    End,
}

fn skip_comment(lexer: &mut logos::Lexer<Class>) -> FilterResult<(), ()> {
    let Some(length) = lexer.remainder().find("*/") else { return FilterResult::Error(()) };
    lexer.bump(length + 2);
    FilterResult::Skip
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub start: usize,
    pub line: u32,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn unexpected(&self, wanted: &str) -> LineError {
        let found = match self.class {
            Class::End => "the end of the text".to_owned(),
            _ => format!("`{:.40}`", self.text),
        };
        LineError::new(self.line, format!("expected {wanted}, found {found}"))
    }
}

/// A stream with one token of look-ahead. `Class::End` repeats for ever.
pub struct Tokens<'a> {
    lexer: logos::Lexer<'a, Class>,
    pub next: Token<'a>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self, LineError> {
        let start = Token { class: Class::End, text: "", start: 0, line: 1 };
        let mut tokens = Tokens { lexer: Class::lexer(text), next: start };
        tokens.take()?;
        Ok(tokens)
    }

    pub fn take(&mut self) -> Result<Token<'a>, LineError> {
        let class = self.lexer.next().unwrap_or(Ok(Class::End));
        let (source, start) = (self.lexer.source(), self.lexer.span().start);
        let breaks = source.as_bytes()[self.next.start..start].iter().filter(|&&byte| byte == b'\n').count();
        let line = self.next.line + breaks as u32;
        let class = class.map_err(|()| LineError::new(line, stray(&source[start..])))?;
        Ok(std::mem::replace(&mut self.next, Token { class, text: self.lexer.slice(), start, line }))
    }

    /// Takes the next token if it is `text`.
    pub fn eat(&mut self, text: &str) -> Result<bool, LineError> {
        let found = self.next.text == text;
        if found {
            self.take()?;
        }
        Ok(found)
    }

    pub fn expect(&mut self, text: &str) -> Result<(), LineError> {
        if self.eat(text)? { Ok(()) } else { Err(self.next.unexpected(&format!("`{text}`"))) }
    }

    pub fn expect_class(&mut self, class: Class, wanted: &str) -> Result<Token<'a>, LineError> {
        if self.next.class == class { self.take() } else { Err(self.next.unexpected(wanted)) }
    }

    pub fn skip_while(&mut self, wanted: impl Fn(&Token) -> bool) -> Result<(), LineError> {
        while self.next.class != Class::End && wanted(&self.next) {
            self.take()?;
        }
        Ok(())
    }

    /// Skips up to and including `last`.
    pub fn skip_past(&mut self, last: &str) -> Result<(), LineError> {
        self.skip_while(|token| token.text != last)?;
        self.expect(last)
    }
}

fn stray(rest: &str) -> String {
    match rest.chars().next().unwrap_or_default() {
        '/' => "this comment is never closed".into(),
        '"' => "this string is never closed".into(),
        '#' => "preprocessor lines are not read; run cpp -P on the file first".into(),
        other => format!("`{}` has no meaning in PTX", other.escape_debug()),
    }
}
