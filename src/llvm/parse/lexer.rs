//! Tokens, and their grouping into statements.

use std::borrow::Cow;
use std::sync::LazyLock;

use logos::Logos;
use rustc_hash::FxHashSet;

use crate::error::LineError;

/// How deep brackets, and types named within types, may nest.
pub const MAX_NESTING: usize = 256;
/// A global's initializer may be longer, as it is not read.
const MAX_STATEMENT_TOKENS: usize = 1 << 20;

type Words = LazyLock<FxHashSet<&'static str>>;

fn words(list: &str) -> FxHashSet<&str> {
    list.split(' ').collect()
}

/// Words that begin no statement, and so continue one: types, constants, flags, predicates and common attributes.
static INNER_WORDS: Words = LazyLock::new(|| {
    words(
        "void ptr half bfloat float double label metadata token true false null undef poison \
    zeroinitializer splat to unwind cleanup catch filter asm sideeffect alignstack nuw nsw exact disjoint nneg samesign \
    inbounds nusw fast nnan ninf nsz arcp contract afn reassoc eq ne ult ule ugt uge slt sle sgt sge oeq one olt ole ogt \
    oge ord ueq une uno align addrspace volatile atomic syncscope unordered monotonic acquire release acq_rel seq_cst \
    noundef inreg zeroext signext range nounwind convergent readnone readonly memory willreturn speculatable nosync \
    nofree nocallback fastcc global constant section comdat unnamed_addr local_unnamed_addr",
    )
});

/// Words that begin a statement wherever they stand.
static OPENERS: Words = LazyLock::new(|| {
    words(
        "ret br define declare attributes module source_filename uselistorder uselistorder_bb switch \
    unreachable indirectbr invoke callbr resume call tail musttail notail load store fence alloca atomicrmw cmpxchg \
    va_arg phi freeze landingpad cleanupret catchret catchswitch catchpad cleanuppad",
    )
});

/// Words that begin a statement, unless a bracket after their flags makes them a constant expression.
static OPERATORS: Words = LazyLock::new(|| {
    words(
        "target add sub mul udiv sdiv urem srem shl lshr ashr and or xor fneg fadd fsub fmul fdiv frem \
    icmp fcmp select trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast \
    addrspacecast getelementptr extractelement insertelement shufflevector extractvalue insertvalue",
    )
});

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\f]+")]
#[logos(skip(r";[^\r\n]*", allow_greedy = true))]
#[logos(subpattern name = r#"[-a-zA-Z$._0-9]+|"[^"]*""#)]
pub enum Kind {
    #[regex("%(?&name)")]
    Local,
    #[regex("@(?&name)")]
    Global,
    /// A block's label, or the name of a metadata field.
    #[regex("(?&name):")]
    Label,
    #[regex("[a-zA-Z_][a-zA-Z_.0-9]*")]
    Word,
    #[regex("-?[0-9]+")]
    Integer,
    #[regex(r"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?|0x[KLMHR]?[0-9a-fA-F]+")]
    Float,
    #[regex(r#""[^"]*""#)]
    String,
    #[regex(r"![0-9]*|![-a-zA-Z$._\\][-a-zA-Z$._0-9\\]*")]
    Metadata,
    /// An attribute group, or a debug record.
    #[regex("#[0-9]+|#[a-z_][a-z_0-9]*")]
    Hash,
    /// A comdat, or an entry of a link-time summary.
    #[regex(r"\$(?&name)|\^[0-9]+")]
    Linkage,
    #[regex(r"[(\[{<]")]
    Open,
    #[regex(r"[)\]}>]")]
    Close,
    #[regex(r"[=,*|:]|\.\.\.")]
    Punctuation,
    #[token("/*", |lexer| lexer.remainder().find("*/").map(|length| lexer.bump(length + 2)))]
    Comment,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub line: u32,
    pub start: usize,
}

impl<'a> Token<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// A name or string without its sigil, colon, quotes and escapes.
    pub fn name(&self) -> Cow<'a, str> {
        let bare = match self.kind {
            Kind::Local | Kind::Global => &self.text[1..],
            Kind::Label => &self.text[..self.text.len() - 1],
            _ => self.text,
        };
        let bare = bare.trim_matches('"');
        if bare.contains('\\') { Cow::Owned(unescape(bare)) } else { Cow::Borrowed(bare) }
    }
}

fn is_integer_or_pointer(word: &str) -> bool {
    word == "ptr" || word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok())
}

fn unescape(mut text: &str) -> String {
    let mut bytes = Vec::new();
    while let Some((before, after)) = text.split_once('\\') {
        bytes.extend(before.bytes());
        let byte = after.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        text = if byte.is_some() { &after[2..] } else { after.strip_prefix('\\').unwrap_or(after) };
    }
    bytes.extend(text.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Cuts text into statements: top-level items, function headers, labels, instructions, and the
/// brace that ends a function. This needs no grammar, so unknown syntax stays in its statement.
#[derive(Clone)]
pub struct Statements<'a> {
    lexer: logos::Lexer<'a, Kind>,
    ahead: Option<Token<'a>>,
    line: u32,
    /// The offset up to which lines have been counted.
    counted: usize,
}

impl<'a> Statements<'a> {
    pub fn new(text: &'a str) -> Self {
        Statements { lexer: Kind::lexer(text), ahead: None, line: 1, counted: 0 }
    }

    /// The next statement, which is empty at the end of the text. A header loses its opening brace.
    pub fn read(&mut self) -> Result<Vec<Token<'a>>, LineError> {
        let mut tokens: Vec<Token> = Vec::new();
        let mut open: Vec<Token> = Vec::new();
        let mut named = false;
        while let Some(token) = self.token()? {
            let first = *tokens.first().unwrap_or(&token);
            if let ([], [.., last]) = (&open[..], &tokens[..]) {
                if first.text == "define" && named && token.text == "{" {
                    return Ok(tokens);
                }
                if first.text != "define" && self.starts_statement(last, &token) {
                    self.ahead = Some(token);
                    return Ok(tokens);
                }
            }
            if tokens.is_empty() && (token.kind == Kind::Label || token.text == "}") {
                return Ok(vec![token]);
            }
            named |= token.kind == Kind::Global;
            track_brackets(&mut open, token)?;
            if tokens.len() == MAX_STATEMENT_TOKENS && first.kind != Kind::Global {
                return Err(LineError::new(first.line, "the statement is over the limit of 2^20 tokens"));
            }
            tokens.truncate(MAX_STATEMENT_TOKENS - 1);
            tokens.push(token);
        }
        match open.last() {
            Some(bracket) => Err(LineError::new(bracket.line, format!("`{}` is never closed", bracket.text))),
            None => Ok(tokens),
        }
    }

    /// A statement's tokens, spaced alike. One that was too long to keep is given as it is written.
    pub fn spelling(&self, statement: &[Token]) -> String {
        match statement {
            [first, .., last] if statement.len() == MAX_STATEMENT_TOKENS => {
                self.lexer.source()[first.start..last.end()].to_owned()
            }
            _ => itertools::join(statement.iter().map(|token| token.text), " "),
        }
    }

    /// Whether `next`, which was just read, begins a statement when no bracket is open.
    /// An unknown word at the start of a line does, so that no instruction can hide in the one before it.
    fn starts_statement(&self, last: &Token, next: &Token) -> bool {
        if matches!(next.text, "}" | "ret" | "br" | "define") {
            return true;
        }
        if matches!(last.text, "," | "=" | "tail" | "musttail" | "notail" | "atomicrmw" | "volatile") {
            return false;
        }
        let mut ahead = self.lexer.clone();
        let mut following = std::iter::from_fn(|| ahead.find(|kind| *kind != Ok(Kind::Comment)).map(|_| ahead.slice()));
        match next.kind {
            Kind::Local | Kind::Global | Kind::Metadata | Kind::Linkage => following.next() == Some("="),
            Kind::Word if OPERATORS.contains(next.text) => {
                following.find(|&word| word != "inrange" && !INNER_WORDS.contains(word) || is_integer_or_pointer(word))
                    != Some("(")
            }
            Kind::Word if next.line == last.line => OPENERS.contains(next.text),
            Kind::Word => !is_integer_or_pointer(next.text) && !INNER_WORDS.contains(next.text),
            Kind::Hash => next.text.starts_with("#dbg_"),
            Kind::Label | Kind::Close => true,
            _ => false,
        }
    }

    fn token(&mut self) -> Result<Option<Token<'a>>, LineError> {
        if let Some(token) = self.ahead.take() {
            return Ok(Some(token));
        }
        let Some(kind) = self.lexer.find(|kind| *kind != Ok(Kind::Comment)) else { return Ok(None) };
        let (source, start) = (self.lexer.source(), self.lexer.span().start);
        self.line += source[self.counted..start].bytes().filter(|&byte| byte == b'\n').count() as u32;
        self.counted = start;
        match (kind, source[start..].chars().next().unwrap_or_default()) {
            (Ok(kind), _) => Ok(Some(Token { kind, text: self.lexer.slice(), line: self.line, start })),
            (_, '"') => Err(LineError::new(self.line, "the string is never closed")),
            (_, other) => Err(LineError::new(self.line, format!("{other:?} cannot stand here in LLVM IR"))),
        }
    }
}

fn track_brackets<'a>(open: &mut Vec<Token<'a>>, token: Token<'a>) -> Result<(), LineError> {
    let fail = |line, cause: String| Err(LineError::new(line, cause));
    match token.kind {
        Kind::Open if open.len() == MAX_NESTING => {
            return fail(token.line, format!("brackets nest deeper than the limit of {MAX_NESTING}"));
        }
        Kind::Open => open.push(token),
        Kind::Close => match open.pop() {
            Some(bracket)
                if matches!((bracket.text, token.text), ("(", ")") | ("[", "]") | ("{", "}") | ("<", ">")) => {}
            Some(bracket) => return fail(bracket.line, format!("`{}` is closed by `{}`", bracket.text, token.text)),
            None => return fail(token.line, format!("`{}` closes nothing", token.text)),
        },
        _ => {}
    }
    Ok(())
}
