//! Function definitions: the header, the names of values and blocks, and the body.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::Declarations;
use super::attributes::{attributes, properties};
use super::cursor::{Cursor, Fault, Parsed};
use super::lexer::{Kind, Statements, Token};
use super::operation::{OperationReader, opcode};
use crate::error::LineError;
use crate::llvm::instruction::{BLOCK, Content, Flags, Instruction, Operation, VALUE};
use crate::llvm::module::{Block, BlockId, Function, Value, ValueId};
use crate::target::{Surroundings, Type};

const TERMINATORS: [&str; 11] = [
    "ret",
    "br",
    "switch",
    "unreachable",
    "indirectbr",
    "invoke",
    "callbr",
    "resume",
    "catchswitch",
    "catchret",
    "cleanupret",
];

#[derive(Clone, Copy)]
pub enum Named {
    Value(ValueId),
    Block(BlockId),
}

/// A function's local names. Values and blocks share them, and those without one are numbered.
#[derive(Default)]
pub struct Names<'a> {
    known: FxHashMap<Cow<'a, str>, Named>,
    next_number: u64,
}

impl<'a> Names<'a> {
    pub fn get(&self, token: &Token) -> Option<Named> {
        self.known.get(&*key(token)).copied()
    }

    /// Returns the name as operands spell it.
    fn define(&mut self, token: Option<Token<'a>>, named: Named, line: u32) -> Result<String, LineError> {
        let name = token.map_or_else(|| self.next_number.to_string().into(), |token| key(&token));
        let spelling = token.map_or_else(|| format!("%{name}"), |token| token.text.to_owned());
        if let Ok(number) = name.parse::<u32>() {
            self.next_number = u64::from(number) + 1;
        }
        match self.known.insert(name, named) {
            None => Ok(spelling),
            Some(_) => Err(LineError::new(line, format!("{} is defined twice", spelling.trim_end_matches(':')))),
        }
    }
}

/// `%"x"` is `%x` and `%01` is `%1`, but `%"1"` is not.
fn key<'a>(token: &Token<'a>) -> Cow<'a, str> {
    let name = token.name();
    match name.parse::<u64>() {
        Ok(_) if token.text.contains('"') => format!("\"{name}\"").into(),
        Ok(number) if name.starts_with('0') => number.to_string().into(),
        _ => name,
    }
}

/// Hands each statement of a body to `visit`, and returns where the body ends.
pub fn read_body<'a>(
    define: &Token,
    statements: &mut Statements<'a>,
    mut visit: impl FnMut(Vec<Token<'a>>),
) -> Result<usize, LineError> {
    loop {
        let statement = statements.read()?;
        match Cursor(&statement).peek() {
            "" | "define" => return Err(LineError::new(define.line, "the function has no body that ends with `}`")),
            "}" => return Ok(statement[0].end()),
            "uselistorder" => {}
            _ => visit(statement),
        }
    }
}

pub fn read<'a>(header: &[Token<'a>], mut body: Statements<'a>, context: &Declarations) -> Result<Function, LineError> {
    let mut statements = Vec::new();
    let end = read_body(&header[0], &mut body, |statement| statements.push(statement))?;
    let mut names = Names::default();
    let mut function = read_header(header, end, context, &mut names)?;
    let blocks = name_body(&statements, &mut function, &mut names)?;
    for block in blocks {
        let read = |(tokens, result)| read_instruction(tokens, result, &mut function, &names, context);
        let instructions = block.into_iter().map(read).collect::<Result<_, _>>()?;
        function.blocks.push(Block { instructions });
    }
    Ok(function)
}

fn at_line<T>(line: u32, parsed: Parsed<T>) -> Result<T, LineError> {
    parsed.map_err(|(Fault::Malformed(cause) | Fault::Unmodelled(cause))| LineError::new(line, cause))
}

fn if_modelled(line: u32, ty: Parsed<Type>) -> Result<Option<Type>, LineError> {
    if matches!(ty, Err(Fault::Unmodelled(_))) { Ok(None) } else { at_line(line, ty).map(Some) }
}

fn read_header<'a>(
    header: &'a [Token<'a>],
    end: usize,
    context: &Declarations,
    names: &mut Names<'a>,
) -> Result<Function, LineError> {
    let (line, types) = (header[0].line, &context.types);
    let mut cursor = Cursor(&header[1..]);
    let mut before_name = cursor.until(|token| token.kind == Kind::Global);
    let (Some(name), Some(parameters)) = (cursor.advance(), cursor.group("(")) else {
        return Err(LineError::new(line, "expected the function's @name and its parameters"));
    };
    let groups = cursor.0.iter().filter_map(|token| context.attribute_groups.get(token.text));
    let mut function = Function {
        name: name.name().trim_start_matches('\u{1}').to_owned(),
        line,
        span: header[0].start..end,
        header: header_pattern(header),
        triple: types.triple.clone(),
        convention: convention(before_name.0),
        result: at_line(line, attributes(&mut before_name, types))?,
        result_type: if_modelled(line, types.read(&mut before_name))?,
        parameters: Vec::new(),
        variadic: parameters.items().any(|item| item.peek() == "..."),
        properties: properties(cursor).into_iter().chain(groups.flatten().cloned()).collect(),
        surroundings: Surroundings::ANY,
        values: Vec::new(),
        blocks: Vec::new(),
    };
    let group_size = cursor.after("!reqd_work_group_size").and_then(|node| context.metadata.tuples.get(node.text));
    if let Some(sizes) = group_size.filter(|_| types.storage.is_some()) {
        let numbers = sizes.iter().filter(|token| token.kind == Kind::Integer).map(|token| token.text);
        function.properties.push(("reqd_work_group_size".into(), itertools::join(numbers, ",")));
    }
    for mut parameter in parameters.items().filter(|item| item.peek() != "...") {
        let ty = if_modelled(line, types.read(&mut parameter))?;
        function.parameters.push(at_line(line, attributes(&mut parameter, types))?);
        let name = names.define(parameter.take(Kind::Local), Named::Value(ValueId(function.values.len())), line)?;
        if !parameter.is_done() {
            return at_line(line, parameter.expected("`,` between parameters"));
        }
        function.values.push(Value { name, ty });
    }
    if types.storage.is_some() {
        let has_bfloat = header.iter().any(|token| token.text == "bfloat");
        for attributes in function.parameters.iter_mut().chain([&mut function.result]) {
            attributes.excluded_classes &= if has_bfloat { 0 } else { u16::MAX };
            // For `sret` the caller passes a plain pointer, and for these it passes what is pointed to.
            let is_nvidia = types.triple.as_ref().is_some_and(|triple| triple.starts_with("nvptx"));
            let by_value = if is_nvidia {
                "byval"
            } else if function.convention.as_deref() == Some("amdgpu_kernel") {
                "byref"
            } else {
                ""
            };
            attributes
                .pointee
                .take_if(|(bytes, _)| attributes.in_memory.as_deref() != Some(by_value) || !(1..=4096).contains(bytes));
            attributes.in_memory.take_if(|attribute| attribute == "sret" || attributes.pointee.is_some());
        }
    }
    Ok(function)
}

/// A local name that a comma or bracket follows at the depth of the parameters is a parameter's.
fn header_pattern(header: &[Token]) -> String {
    let mut depth = 0;
    let kept = header.iter().enumerate().filter(|&(index, token)| {
        depth += i32::from(token.kind == Kind::Open) - i32::from(token.kind == Kind::Close);
        let is_last = header.get(index + 1).is_some_and(|next| matches!(next.text, "," | ")"));
        let is_first = index > 0 && matches!(header[index - 1].text, "," | "(" | "{");
        !(token.kind == Kind::Local && depth == 1 && is_last && !is_first)
    });
    itertools::join(kept.map(|(_, token)| token.text), " ")
}

fn convention(tokens: &[Token]) -> Option<String> {
    match &tokens[tokens.iter().position(is_convention)?..] {
        [name, number, ..] if name.text == "cc" => Some(format!("cc{}", number.text)),
        from_name => Some(from_name[0].text.to_owned()),
    }
}

pub fn is_convention(token: &Token) -> bool {
    let families = ["cc", "amdgpu_", "ptx_", "spir_"];
    token.kind == Kind::Word
        && (token.text.ends_with("cc") || families.iter().any(|start| token.text.starts_with(start)))
}

/// An instruction's tokens and its result.
type Statement<'a> = (&'a [Token<'a>], Option<ValueId>);

/// Sorts statements into blocks and defines all names, as a use may come before its definition.
fn name_body<'a>(
    statements: &'a [Vec<Token<'a>>],
    function: &mut Function,
    names: &mut Names<'a>,
) -> Result<Vec<Vec<Statement<'a>>>, LineError> {
    let unterminated = |line| Err(LineError::new(line, "the block ends without a terminator such as `ret`"));
    let (mut blocks, mut open) = (Vec::new(), None);
    for tokens in statements {
        let first = tokens[0];
        let label = Some(first).filter(|token| token.kind == Kind::Label);
        if open.is_none() {
            names.define(label, Named::Block(BlockId(blocks.len())), first.line)?;
        } else if label.is_some() {
            return unterminated(first.line);
        }
        let block = open.get_or_insert_with(Vec::new);
        if label.is_some() {
            continue;
        }
        let (name, word, rest) = opcode(tokens);
        let result = (name.is_some() || gives_value(word, rest)).then_some(ValueId(function.values.len()));
        if let Some(id) = result {
            function.values.push(Value { name: names.define(name, Named::Value(id), first.line)?, ty: None });
        }
        block.push((&tokens[..], result));
        if TERMINATORS.contains(&word) {
            blocks.extend(open.take());
        }
    }
    if open.is_some() || blocks.is_empty() {
        return unterminated(statements.last().map_or(function.line, |tokens| tokens[0].line));
    }
    Ok(blocks)
}

fn gives_value(opcode: &str, mut rest: Cursor) -> bool {
    match opcode {
        "call" | "invoke" | "callbr" => {
            rest.until(super::types::starts_type);
            !rest.eat("void")
        }
        _ => !(TERMINATORS.contains(&opcode) || matches!(opcode, "store" | "fence") || opcode.starts_with('#')),
    }
}

fn read_instruction(
    tokens: &[Token],
    result: Option<ValueId>,
    function: &mut Function,
    names: &Names,
    context: &Declarations,
) -> Result<Instruction, LineError> {
    let (name, word, rest) = opcode(tokens);
    let opening = &tokens[if name.is_some() { 2 } else { 0 }..tokens.len() - rest.0.len()];
    let line = tokens[0].line;
    let mut instruction = Instruction {
        line,
        span: tokens[0].start..tokens[tokens.len() - 1].end(),
        opcode: word.to_owned(),
        pattern: itertools::join(opening.iter().map(|token| token.text), " "),
        callee: None,
        result,
        operation: Operation::Ignored,
        flags: Flags::default(),
        operands: Vec::new(),
        attributes: Vec::new(),
        uses: Vec::new(),
        blocks: Vec::new(),
        access: super::access::read(word, rest, names, context).map(Box::new),
        location: context.metadata.location(rest),
    };
    let source_line =
        rest.0.iter().position(|token| token.text == "!dbg").map_or(0..0, |at| at.saturating_sub(1)..at + 2);
    for (_, token) in rest.0.iter().enumerate().filter(|(index, _)| !source_line.contains(index)) {
        let spelling = match names.get(token).filter(|_| token.kind == Kind::Local) {
            Some(Named::Value(id)) => {
                instruction.uses.push(id);
                VALUE
            }
            Some(Named::Block(id)) => {
                instruction.blocks.push(id);
                BLOCK
            }
            None => token.text,
        };
        instruction.pattern.extend([" ", spelling]);
    }
    let reader = OperationReader::new(rest, &mut instruction, names, context);
    let ty = at_line(line, reader.read(word))?;
    if instruction.attributes.iter().any(|it| it.excluded_classes != 0) && instruction.has_bfloat() {
        instruction.attributes.iter_mut().for_each(|attributes| attributes.excluded_classes = 0);
    }
    at_line(line, note_types(&instruction, ty, function))?;
    Ok(instruction)
}

/// Records the types that an instruction states, which must agree with all other statements.
fn note_types(instruction: &Instruction, result_type: Option<Type>, function: &mut Function) -> Parsed<()> {
    let operands = instruction.operands.iter().filter_map(|operand| match operand.content {
        Content::Value(id) => Some((id, operand.ty.clone())),
        Content::Constant(_) => None,
    });
    for (id, ty) in operands.chain(instruction.result.zip(result_type)) {
        let value = &mut function.values[id.0];
        if *value.ty.get_or_insert_with(|| ty.clone()) != ty {
            return Err(Fault::Malformed(format!("{} has another type elsewhere", value.name)));
        }
    }
    let returned = instruction.operands.first().map_or(&Type::Void, |operand| &operand.ty);
    if instruction.operation == Operation::Return && function.result_type.as_ref().is_some_and(|ty| ty != returned) {
        return Err(Fault::Malformed("`ret` does not give the function's result type".into()));
    }
    Ok(())
}
