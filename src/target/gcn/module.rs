//! Reads an assembly file into functions of statements.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::constant::Number;
use super::encoding::Encoding;
use super::parse::Syntax;
use super::{File, Flaw, Gcn, Instruction, Span, dual, spelling};
use crate::error::LineError;
use crate::target::Obstacle;

/// Directives that start a block of other text, with the one that ends it.
const BLOCKS: [(&str, &str); 5] = [
    (".amdgpu_metadata", ".end_amdgpu_metadata"),
    (".amdgpu_pal_metadata", ".end_amdgpu_pal_metadata"),
    (".amd_amdgpu_hsa_metadata", ".end_amd_amdgpu_hsa_metadata"),
    (".amd_kernel_code_t", ".end_amd_kernel_code_t"),
    (DESCRIPTOR, ".end_amdhsa_kernel"),
];

/// This block puts 64 bytes where it stands.
const DESCRIPTOR: &str = ".amdhsa_kernel";

/// The beginnings of directives that change what other lines mean.
const PREPROCESSING: [&str; 7] = [".macro", ".if", ".rep", ".irp", ".include", ".subsection", ".org"];

/// The beginnings of directives that put nothing among the instructions but `s_nop`.
const HARMLESS: [&str; 15] = [
    ".loc",
    ".file",
    ".cfi_",
    ".globl",
    ".global",
    ".weak",
    ".hidden",
    ".protected",
    ".type",
    ".size",
    ".set",
    ".equ",
    ".amd",
    ".ident",
    ".addrsig",
];

#[derive(Clone, Debug)]
pub struct Module {
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub gcn: Gcn,
    /// `None` for bare instructions.
    pub name: Option<String>,
    pub line: u32,
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub line: u32,
    /// As written, without comments.
    pub text: String,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// One instruction, or the two of a dual-issue pair.
    Execute(Vec<Instruction>),
    Label,
    Leave(Exit),
    /// A branch, an instruction outside the model, or one that the chip cannot encode.
    Blocked(Obstacle),
}

/// How code ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It runs on into whatever follows, as bare instructions and shaders with results do.
    RunsOn,
    /// `s_setpc_b64`, to the address in this pair.
    Returns(Span),
    EndsProgram,
}

impl Function {
    /// How the first statement that leaves does so.
    pub fn exit(&self) -> Exit {
        let mut exits = self.statements.iter().filter_map(|statement| match statement.action {
            Action::Leave(exit) => Some(exit),
            _ => None,
        });
        exits.next().unwrap_or(Exit::RunsOn)
    }
}

impl Statement {
    /// The registers that the text names, which is all that is known of an unmodelled instruction's operands.
    pub fn named_registers(&self) -> Vec<Span> {
        let text = self.text.to_ascii_lowercase();
        let words = text.split(|character: char| !character.is_ascii_alphanumeric() && !"_[:]".contains(character));
        words
            .skip(1)
            .filter_map(|word| Span::parse(word).or_else(|| Span::parse(word.trim_matches(['[', ']']))))
            .collect()
    }

    fn new(line: u32, text: &str, gcn: Gcn) -> Statement {
        let text = text.split_whitespace().join(" ");
        let action = action(&text.to_ascii_lowercase(), gcn).and_then(|action| spelling::check(&text).map(|()| action));
        let action = action.unwrap_or_else(|flaw| Action::Blocked(flaw.at(line, &text)));
        Statement { line, text, action }
    }

    fn unmodelled(line: u32, text: &str, cause: &str) -> Statement {
        Statement {
            line,
            text: text.to_owned(),
            action: Action::Blocked(Flaw::Unmodelled(cause.into()).at(line, text)),
        }
    }
}

fn action(text: &str, gcn: Gcn) -> Result<Action, Flaw> {
    if let Some((first, second)) = text.split_once("::") {
        return Ok(Action::Execute(dual::assemble(first, second, gcn)?.into()));
    }
    let operands = text.split_once(' ').map_or("", |(_, operands)| operands);
    let is_pair = |span: &Span| span.words == 2 && span.first.index.is_multiple_of(2) && span.exists_on(gcn);
    let is_code = operands.is_empty() || matches!(Number::parse(operands), Some(Number::Integer(0..=0xffff)));
    match Syntax::split_mnemonic(text) {
        ("s_endpgm" | "s_setpc_b64", Some(Encoding::Long | Encoding::Sdwa)) => {
            Flaw::invalid("the instruction has no such encoding")
        }
        ("s_endpgm", _) if is_code => Ok(Action::Leave(Exit::EndsProgram)),
        ("s_endpgm", _) => Flaw::unmodelled(format!("`{operands}` is not modelled")),
        ("s_setpc_b64", _) => match Span::parse(operands.trim_end_matches([',', ' ']))
            .filter(|span| span.file() != File::Vector)
            .filter(is_pair)
        {
            Some(address) => Ok(Action::Leave(Exit::Returns(address))),
            None => Flaw::invalid("expected a pair of SGPRs"),
        },
        _ => Ok(Action::Execute(vec![Instruction::assemble(text, gcn)?])),
    }
}

enum Item<'a> {
    Label(String),
    /// Its name in lower case, and the whole of it.
    Directive(String, &'a str),
    Instruction(&'a str),
}

impl Module {
    /// Fails only on text that is no assembly. What is wrong with one instruction stays with its statement.
    pub fn parse(text: &str, gcn: Gcn) -> Result<Module, LineError> {
        Module::parse_with_entries(text, gcn, &[])
    }

    /// The same, where `entries` are known to be functions. A shader has no last instruction, so
    /// without that or a directive, the label after it would be a place in its own code.
    pub fn parse_with_entries(text: &str, gcn: Gcn, entries: &[&str]) -> Result<Module, LineError> {
        let lines = without_comments(text)?;
        let items = items(&lines)?;
        let mut reader = Reader::new(gcn, &items);
        reader.declared.extend(entries.iter().map(|&name| name.to_owned()));
        for (line, item) in &items {
            reader.read(*line, item);
        }
        // llc leaves out the functions that nothing can call, which may be all of them.
        let is_compiled =
            items.iter().any(|(_, item)| matches!(item, Item::Directive(name, _) if name == ".amdgcn_target"));
        if is_compiled
            && !entries.is_empty()
            && reader.functions.is_empty()
            && reader.current.name.is_none()
            && !reader.has_code()
        {
            return Ok(Module { functions: Vec::new() });
        }
        let mut functions = reader.finish();
        let mut names = FxHashSet::default();
        if let Some(again) =
            functions.iter().find(|function| function.name.as_ref().is_some_and(|name| !names.insert(name)))
        {
            return Err(LineError::new(
                again.line,
                format!("`{}` is defined twice", again.name.as_deref().unwrap_or_default()),
            ));
        }
        let preprocessing = items.iter().find_map(|(line, item)| match item {
            Item::Directive(name, text) if PREPROCESSING.iter().any(|start| name.starts_with(start)) => {
                Some((line, text))
            }
            _ => None,
        });
        if let Some((&line, text)) = preprocessing {
            let statement =
                Statement::unmodelled(line, text, "this directive is not followed; expand the file with llvm-mc first");
            functions.iter_mut().for_each(|function| function.statements.insert(0, statement.clone()));
        }
        Ok(Module { functions })
    }
}

/// Gathers items into functions.
struct Reader {
    /// The symbols that `.type` or the caller calls functions.
    declared: FxHashSet<String>,
    branch_targets: FxHashSet<String>,
    functions: Vec<Function>,
    current: Function,
}

impl Reader {
    fn new(gcn: Gcn, items: &[(u32, Item)]) -> Self {
        let (mut declared, mut branch_targets) = (FxHashSet::default(), FxHashSet::default());
        for (_, item) in items {
            match item {
                Item::Directive(name, text) if name == ".type" && text.ends_with("function") => {
                    declared.extend(symbol(text[name.len()..].trim()).map(|(name, _)| name));
                }
                Item::Instruction(text) if text.to_ascii_lowercase().contains("branch") => {
                    branch_targets.extend(text.split_whitespace().last().map(str::to_owned));
                }
                _ => {}
            }
        }
        let current = Function { gcn, name: None, line: 1, statements: Vec::new() };
        Reader { declared, branch_targets, functions: Vec::new(), current }
    }

    fn read(&mut self, line: u32, item: &Item) {
        match item {
            Item::Label(name) if self.starts_function(name) => self.start(Some(name.clone()), line),
            Item::Label(name) => {
                self.current.statements.push(Statement { line, text: format!("{name}:"), action: Action::Label })
            }
            Item::Instruction(text) => self.current.statements.push(Statement::new(line, text, self.current.gcn)),
            Item::Directive(name, text) => {
                let sized = symbol(text[name.len()..].trim()).map(|(name, _)| name);
                let pads = matches!(name.as_str(), ".p2align" | ".align" | ".balign") && !text.contains(',');
                let opens_code = changes_section(text) && self.current.name.is_none() && !self.has_code();
                let emits = name == DESCRIPTOR || sized.as_deref() == Some(".");
                let harmless = !emits && HARMLESS.iter().any(|start| name.starts_with(start));
                if name == ".size" && sized.is_some() && sized == self.current.name {
                    self.start(None, line);
                } else if !(opens_code || pads || harmless) {
                    self.current.statements.push(Statement::unmodelled(
                        line,
                        text,
                        "data or a change of section among instructions",
                    ));
                }
            }
        }
    }

    fn has_code(&self) -> bool {
        let is_code =
            |statement: &Statement| !matches!(statement.action, Action::Label) && !statement.text.starts_with('.');
        self.current.statements.iter().any(is_code)
    }

    fn starts_function(&self, label: &str) -> bool {
        let is_local = label.starts_with(|first: char| first == '.' || first.is_ascii_digit());
        let inside_declared = self.current.name.as_ref().is_some_and(|name| self.declared.contains(name));
        // A function may leave by an instruction that is not modelled.
        let may_have_left =
            || self.current.name.is_some() && self.current.statements.iter().any(is_blocked_instruction);
        let falls_in = self.current.exit() == Exit::RunsOn && (inside_declared || self.has_code() && !may_have_left());
        // llc gives a `dso_local` function a second name.
        let is_alias = self.current.name.as_ref().is_some_and(|name| label == format!(".L{name}$local"));
        !is_alias && (self.declared.contains(label) || !(is_local || falls_in || self.branch_targets.contains(label)))
    }

    fn start(&mut self, name: Option<String>, line: u32) {
        let is_function =
            self.has_code() || self.current.name.as_ref().is_some_and(|name| self.declared.contains(name));
        let next = Function { gcn: self.current.gcn, name, line, statements: Vec::new() };
        let mut finished = std::mem::replace(&mut self.current, next);
        // Other sections that follow the last instruction are no part of the code.
        let code_end = finished
            .statements
            .iter()
            .rposition(|statement| !statement.text.starts_with('.') && !statement.text.ends_with(':'));
        let mut in_text = true;
        for statement in finished.statements.split_off(code_end.map_or(0, |last| last + 1)) {
            if changes_section(&statement.text) {
                in_text = statement.text.to_ascii_lowercase().contains(".text");
            } else if in_text {
                finished.statements.push(statement);
            }
        }
        if is_function {
            self.functions.push(finished);
        }
    }

    /// Text without any function is one without instructions, though raw data still blocks it.
    fn finish(mut self) -> Vec<Function> {
        if self.functions.is_empty() && !self.has_code() {
            return vec![self.current];
        }
        self.start(None, 1);
        self.functions
    }
}

fn is_blocked_instruction(statement: &Statement) -> bool {
    matches!(statement.action, Action::Blocked(_)) && !statement.text.starts_with('.')
}

fn changes_section(directive: &str) -> bool {
    let name = directive.split_whitespace().next().unwrap_or_default();
    [".section", ".text", ".data"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// The labels, directives and instructions, with their lines.
fn items(lines: &[String]) -> Result<Vec<(u32, Item<'_>)>, LineError> {
    let mut items = Vec::new();
    for (line, text) in (1..).zip(lines) {
        let mut text = text.trim();
        while let Some((name, rest)) = symbol(text).and_then(|(name, rest)| Some((name, rest.strip_prefix(':')?))) {
            items.push((line, Item::Label(name)));
            text = rest.trim();
        }
        match symbol(text) {
            _ if text.is_empty() => {}
            // Assigning to `.` fills the gap with zeros, which run as instructions.
            Some((name, rest)) if rest.starts_with('=') && name != "." => {}
            Some((name, _)) if text.starts_with('.') => {
                items.push((line, Item::Directive(name.to_ascii_lowercase(), text)))
            }
            Some((name, _)) if name.starts_with(|first: char| first.is_ascii_alphabetic()) => {
                items.push((line, Item::Instruction(text)))
            }
            _ => {
                let quoted: String = text.chars().take(60).collect();
                return Err(LineError::new(
                    line,
                    format!("expected an instruction, a label or a directive, found `{quoted}`"),
                ));
            }
        }
    }
    Ok(items)
}

/// The plain or quoted name that `text` starts with, and the rest.
fn symbol(text: &str) -> Option<(String, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let end = text.find(|character: char| !character.is_alphanumeric() && !"_.$@".contains(character));
        let (name, rest) = text.split_at(end.unwrap_or(text.len()));
        return (!name.is_empty()).then(|| (name.to_owned(), rest.trim_start()));
    };
    let (mut name, mut rest) = (String::new(), quoted);
    loop {
        let (plain, special) = rest.split_at(rest.find(['"', '\\'])?);
        name += plain;
        let Some(escaped) = special.strip_prefix('\\') else { return Some((name, special[1..].trim_start())) };
        let octal = escaped.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        let first = escaped.chars().next()?;
        name.push(octal.map_or(if first == 'n' { '\n' } else { first }, char::from));
        rest = &escaped[if octal.is_some() { 3 } else { first.len_utf8() }..];
    }
}

/// Each line without its comments, and empty if it is in a metadata block.
pub(super) fn without_comments(text: &str) -> Result<Vec<String>, LineError> {
    let mut lines = Vec::new();
    // The line that opened a comment or block, and what ends it.
    let mut open: Option<(u32, &str)> = None;
    // To the assembler, a lone carriage return ends a line too.
    for (line, mut rest) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        let mut code = String::new();
        while !rest.is_empty() && (open.is_some() || !rest.trim_start().starts_with('#')) {
            if let Some((_, end)) = open {
                let Some((_, after)) = rest.split_once(end) else { break };
                (open, rest) = (None, after);
                code.push(' ');
            }
            let (before, comment) = rest.split_at(comment_start(rest).unwrap_or(rest.len()));
            code += before;
            rest = comment.strip_prefix("/*").inspect(|_| open = Some((line, "*/"))).unwrap_or("");
        }
        let first = code.split_whitespace().next().unwrap_or_default();
        let block = BLOCKS.iter().find(|(start, _)| first == *start);
        open = open.or(block.map(|&(_, end)| (line, end)));
        lines.push(if block.is_some() && first != DESCRIPTOR || first.starts_with('#') { String::new() } else { code });
    }
    match open {
        Some((line, end)) => Err(LineError::new(line, format!("no `{end}` ends what starts here"))),
        None => Ok(lines),
    }
}

fn comment_start(text: &str) -> Option<usize> {
    let (mut quoted, mut escaped) = (false, false);
    let bytes = text.as_bytes();
    (0..bytes.len()).find(|&at| {
        quoted ^= bytes[at] == b'"' && !escaped;
        escaped = bytes[at] == b'\\' && !escaped;
        !quoted && matches!(bytes[at..], [b';', ..] | [b'/', b'/' | b'*', ..])
    })
}
