//! Reads modules as compilers and people write them.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::lexer::{Class, Token, Tokens};
use super::operand::{Operand, integer};
use super::scope::{Binding, Scopes};
use super::syntax::{Function, Module, Statement, Variable};
use super::types::{Kind, Type};
use super::{Instruction, Level, Ptx};
use crate::error::LineError;
use crate::target::Obstacle;

/// The largest argument or result: twice what a kernel may take.
const MAX_PARAMETER_BYTES: u32 = 1 << 16;
const MAX_PARAMETERS: usize = 4096;
const MAX_OPERAND_TOKENS: usize = 1 << 16;

const MEMORY_SPACES: [&str; 5] = [".param", ".local", ".shared", ".const", ".global"];

struct Parser<'a> {
    tokens: Tokens<'a>,
    /// What the module's header and the architecture both allow.
    level: Level,
    scopes: Scopes<'a>,
}

/// The part of a declaration before the names.
struct Declared {
    ty: Option<Type>,
    elements: u32,
    align: Option<u32>,
}

impl Module {
    /// Instructions that are unmodelled or invalid are kept, and stop only a proof that meets them.
    pub fn parse(text: &str, ptx: Ptx) -> Result<Module, LineError> {
        let mut parser = Parser::new(text, ptx)?;
        let source: Arc<str> = text.into();
        let (mut functions, mut names) = (Vec::new(), FxHashSet::default());
        while parser.tokens.next.class != Class::End {
            let directive = parser.tokens.take()?;
            if !matches!(directive.text, ".func" | ".entry") {
                parser.module_directive(directive, ptx)?;
            } else if let Some(function) = parser.function(directive, &source)? {
                if !names.insert(function.name.clone()) {
                    return Err(LineError::new(function.line, format!("`{}` is defined twice", function.name)));
                }
                functions.push(function);
            }
        }
        Ok(Module { functions, text: source })
    }
}

impl Instruction {
    /// One modelled instruction, with or without its semicolon. Its registers need no declaration.
    pub fn parse_one(text: &str, ptx: Ptx) -> Result<Instruction, String> {
        let statement = format!("{};", text.trim_end().trim_end_matches(';'));
        let parse = || {
            let mut parser = Parser::new(&statement, ptx)?;
            let first = parser.tokens.take()?;
            let (instruction, _) = parser.instruction(first)?;
            parser.tokens.expect_class(Class::End, "one instruction")?;
            Ok(instruction)
        };
        let instruction = parse().map_err(|error: LineError| error.cause)?;
        match &instruction.form {
            Ok(_) => Ok(instruction),
            Err(Obstacle::Unmodelled(error) | Obstacle::Invalid(error)) => Err(error.cause.clone()),
        }
    }
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, ptx: Ptx) -> Result<Self, LineError> {
        Ok(Parser { tokens: Tokens::new(text)?, level: ptx.level(), scopes: Scopes::default() })
    }

    fn module_directive(&mut self, directive: Token, ptx: Ptx) -> Result<(), LineError> {
        match directive.text {
            ".version" => {
                let number = self.tokens.take()?;
                let parts = number.text.split_once('.');
                let version = parts.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
                self.level.version = version.ok_or_else(|| number.unexpected("a version such as 8.3"))?;
                Ok(())
            }
            ".target" => self.target(ptx),
            ".address_size" => self.number().map(drop),
            ".visible" | ".extern" | ".weak" | ".common" => Ok(()),
            ".file" | ".loc" => self.debug_directive(),
            ".section" => self.tokens.skip_past("}"),
            ".pragma" | ".alias" | ".tex" => self.tokens.skip_past(";"),
            space if MEMORY_SPACES.contains(&space) => self.tokens.skip_past(";"),
            _ => Err(directive.unexpected("a PTX directive such as `.version` or `.func`")),
        }
    }

    fn target(&mut self, ptx: Ptx) -> Result<(), LineError> {
        loop {
            let word = self.tokens.expect_class(Class::Word, "an architecture")?;
            let digits = word.text.strip_prefix("sm_").or(word.text.strip_prefix("compute_"));
            if let Some(suffix) = digits {
                let name = format!("sm_{suffix}");
                let sm = suffix.trim_end_matches(['a', 'f']).parse().ok().filter(|_| ptx.accepts(&name));
                let Some(sm) = sm else {
                    let advice = crate::Target::advice_for(&name);
                    return Err(LineError::new(
                        word.line,
                        format!("this file is for {name}, not {}; {advice}", ptx.name),
                    ));
                };
                self.level.sm = sm;
            }
            if !self.tokens.eat(",")? {
                return Ok(());
            }
        }
    }

    /// `.file` and `.loc` have no semicolon, and an instruction may follow on the same line.
    fn debug_directive(&mut self) -> Result<(), LineError> {
        loop {
            self.tokens
                .skip_while(|token| matches!(token.class, Class::Number | Class::Quoted) || token.text == "+")?;
            if !self.tokens.eat(",")? {
                return Ok(());
            }
            if self.tokens.eat("function_name")? {
                self.tokens.take()?;
            }
            self.tokens.eat("inlined_at")?;
        }
    }

    fn number(&mut self) -> Result<u32, LineError> {
        let token = self.tokens.take()?;
        integer(token.text).and_then(|value| value.try_into().ok()).ok_or_else(|| token.unexpected("a 32-bit number"))
    }

    /// `None` for a prototype.
    fn function(&mut self, keyword: Token, source: &Arc<str>) -> Result<Option<Function>, LineError> {
        self.scopes = Scopes::default();
        let results = self.variables(Binding::Result)?;
        let name = self.tokens.expect_class(Class::Word, "a function's name")?.text.to_owned();
        let parameters = self.variables(Binding::Parameter)?;
        while self.tokens.next.class == Class::Dotted {
            if self.tokens.take()?.text == ".pragma" {
                self.tokens.skip_past(";")?;
            }
            self.tokens.skip_while(|token| token.class == Class::Number || token.text == ",")?;
        }
        if self.tokens.eat(";")? {
            return Ok(None);
        }
        let start = self.tokens.next.end();
        self.tokens.expect("{")?;
        let ((statements, end), is_kernel) = (self.body()?, keyword.text == ".entry");
        Ok(Some(Function {
            name,
            line: keyword.line,
            is_kernel,
            parameters,
            results,
            statements,
            body: start..end,
            source: source.clone(),
        }))
    }

    /// A list of arguments or results, if there is one.
    fn variables(&mut self, in_memory: fn(usize) -> Binding) -> Result<Vec<Variable>, LineError> {
        let mut variables = Vec::new();
        if !self.tokens.eat("(")? {
            return Ok(variables);
        }
        while !self.tokens.eat(")")? {
            if !variables.is_empty() {
                self.tokens.expect(",")?;
            }
            let space = self.tokens.take()?;
            if !matches!(space.text, ".reg" | ".param") {
                return Err(space.unexpected("`.param` or `.reg`"));
            }
            let declared = self.declared()?;
            // Texture and sampler handles have types of their own.
            let ty = declared.ty.unwrap_or(Type::new(Kind::Bits, 64));
            let binding = if space.text == ".reg" { declared.register() } else { in_memory(variables.len()) };
            let (name, count) = self.declare(binding)?;
            let element = ty.bits.div_ceil(8) * declared.elements;
            let bytes = element.saturating_mul(count);
            if bytes > MAX_PARAMETER_BYTES || variables.len() == MAX_PARAMETERS {
                let cause =
                    format!("`{name}` is over the limit of {MAX_PARAMETER_BYTES} bytes or {MAX_PARAMETERS} arguments");
                return Err(LineError::new(space.line, cause));
            }
            let register = match self.scopes.resolve(name) {
                Operand::Register(register) => Some(register),
                _ => None,
            };
            variables.push(Variable { bytes, align: declared.align.unwrap_or(element).max(1), register });
        }
        Ok(variables)
    }

    fn declared(&mut self) -> Result<Declared, LineError> {
        let mut declared = Declared { ty: None, elements: 1, align: None };
        let mut of_pointee = false;
        while self.tokens.next.class == Class::Dotted {
            match &self.tokens.take()?.text[1..] {
                "align" if of_pointee => drop(self.number()?),
                "align" => declared.align = Some(self.number()?),
                "ptr" => of_pointee = true,
                "v2" => declared.elements = 2,
                "v4" => declared.elements = 4,
                word => declared.ty = declared.ty.or(Type::named(word)),
            }
        }
        Ok(declared)
    }

    /// Declares `name`, `name<count>` or an array, and gives the name and the array's length.
    fn declare(&mut self, mut binding: Binding) -> Result<(&'a str, u32), LineError> {
        let name = self.tokens.expect_class(Class::Word, "a name")?;
        let (mut count, mut length) = (None, 1u32);
        if self.tokens.eat("<")? {
            count = Some(self.number()?);
            self.tokens.expect(">")?;
        }
        while self.tokens.eat("[")? {
            length = if self.tokens.next.text == "]" { 0 } else { length.saturating_mul(self.number()?) };
            self.tokens.expect("]")?;
            if matches!(binding, Binding::Register(_)) {
                binding = Binding::Other;
            }
        }
        self.scopes.declare(name.text, count, binding).map_err(|cause| LineError::new(name.line, cause))?;
        Ok((name.text, length))
    }

    /// The statements, and where the closing brace is.
    fn body(&mut self) -> Result<(Vec<Statement>, usize), LineError> {
        let mut statements = Vec::new();
        loop {
            let first = self.tokens.take()?;
            let (instruction, end) = match (first.class, first.text) {
                (_, "}") if !self.scopes.close() => return Ok((statements, first.start)),
                (_, "}" | ";") => continue,
                (_, "{") => {
                    self.scopes.open().map_err(|cause| LineError::new(first.line, cause))?;
                    continue;
                }
                (Class::Dotted, _) => {
                    self.body_directive(first)?;
                    continue;
                }
                (Class::Word, _) if self.tokens.next.text == ":" => (None, self.tokens.take()?.end()),
                _ => self.instruction(first).map(|(instruction, end)| (Some(instruction), end))?,
            };
            statements.push(Statement { line: first.line, span: first.start..end, instruction });
        }
    }

    fn body_directive(&mut self, directive: Token) -> Result<(), LineError> {
        match directive.text {
            ".loc" | ".file" => self.debug_directive(),
            ".pragma" | ".callprototype" | ".calltargets" | ".branchtargets" => self.tokens.skip_past(";"),
            space if space == ".reg" || MEMORY_SPACES.contains(&space) => {
                let declared = self.declared()?;
                let binding = if space == ".reg" { declared.register() } else { Binding::Other };
                self.declare(binding)?;
                while self.tokens.eat(",")? {
                    self.declare(binding)?;
                }
                let initialized = space != ".reg" && self.tokens.eat("=")?;
                if initialized { self.tokens.skip_past(";") } else { self.tokens.expect(";") }
            }
            _ => Err(directive.unexpected("an instruction or a declaration")),
        }
    }

    /// The instruction that begins with `first`, and where it ends.
    fn instruction(&mut self, first: Token<'a>) -> Result<(Instruction, usize), LineError> {
        let (mut mnemonic, mut guard) = (first, None);
        if first.text == "@" {
            let negated = self.tokens.eat("!")?;
            let predicate = self.scopes.resolve(self.tokens.expect_class(Class::Word, "a predicate")?.text);
            guard = Some(if negated { Operand::Not(Box::new(predicate)) } else { predicate });
            mnemonic = self.tokens.take()?;
        }
        if mnemonic.class != Class::Word {
            return Err(mnemonic.unexpected("an instruction or `}`"));
        }
        let mut opcode = mnemonic.text.to_owned();
        while self.tokens.next.class == Class::Dotted {
            opcode += self.tokens.take()?.text;
        }
        let mut tokens: Vec<Token> = Vec::new();
        while self.tokens.next.text != ";" {
            let next = self.tokens.take()?;
            let after_value = tokens.last().is_some_and(|last| last.class != Class::Sign || last.text == "]");
            if next.class == Class::End || next.class == Class::Word && after_value || tokens.len() > MAX_OPERAND_TOKENS
            {
                return Err(LineError::new(first.line, format!("a `,` or `;` is missing in this `{opcode:.40}`")));
            }
            tokens.push(next);
        }
        let operands = Operand::list(&tokens, &self.scopes);
        Ok((Instruction::decode(first.line, guard, &opcode, operands, self.level), self.tokens.take()?.end()))
    }
}

impl Declared {
    fn register(&self) -> Binding {
        self.ty.filter(|_| self.elements == 1).map_or(Binding::Other, Binding::Register)
    }
}
