//! What follows an opcode. Types are checked here, so that giving a meaning cannot fail on them.

use super::Declarations;
use super::attributes::{attributes, flags, properties, range};
use super::constant::{constant, is_decimal};
use super::cursor::{Cursor, Fault, Parsed, unmodelled};
use super::function::{Named, Names, is_convention};
use super::lexer::{Kind, Token};
use crate::llvm::instruction::Signedness::{Signed, Unsigned};
use crate::llvm::instruction::{
    Binary, Content, Flags, InlineAssembly, Instruction, Operand, Operation, Predicate, element, with_element,
};
use crate::llvm::intrinsic::{Intrinsic, is_marker};
use crate::llvm::whole::Effect;
use crate::target::Type;
use crate::term::FloatOrder;

/// In the order of their numbers.
const FLOAT_PREDICATES: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];

/// Splits an instruction into its result's name, its opcode and the rest.
pub fn opcode<'a>(tokens: &'a [Token<'a>]) -> (Option<Token<'a>>, &'a str, Cursor<'a>) {
    let (name, mut cursor) = match tokens {
        [name, equals, rest @ ..] if name.kind == Kind::Local && equals.text == "=" => (Some(*name), Cursor(rest)),
        _ => (None, Cursor(tokens)),
    };
    while cursor.eat("tail") || cursor.eat("musttail") || cursor.eat("notail") {}
    (name, cursor.advance().map_or("", |token| token.text), cursor)
}

fn binary(opcode: &str) -> Option<Binary> {
    Some(match opcode {
        "add" => Binary::Add,
        "sub" => Binary::Sub,
        "mul" => Binary::Mul,
        "udiv" => Binary::Div(Unsigned),
        "sdiv" => Binary::Div(Signed),
        "urem" => Binary::Rem(Unsigned),
        "srem" => Binary::Rem(Signed),
        "shl" => Binary::Shl,
        "lshr" => Binary::Shr(Unsigned),
        "ashr" => Binary::Shr(Signed),
        "and" => Binary::And,
        "or" => Binary::Or,
        "xor" => Binary::Xor,
        _ => return None,
    })
}

fn predicate(word: &str) -> Option<Predicate> {
    let signedness = if word.starts_with('s') { Signed } else { Unsigned };
    Some(match word {
        "eq" => Predicate::Equal,
        "ne" => Predicate::NotEqual,
        "ult" | "slt" => Predicate::Less(signedness),
        "ule" | "sle" => Predicate::AtMost(signedness),
        "ugt" | "sgt" => Predicate::Greater(signedness),
        "uge" | "sge" => Predicate::AtLeast(signedness),
        _ => return None,
    })
}

fn is_integer(ty: &Type) -> bool {
    matches!(element(ty), Type::Int(_))
}

fn is_float(ty: &Type) -> bool {
    matches!(element(ty), Type::Float(_))
}

fn is_pointer(ty: &Type) -> bool {
    matches!(element(ty), Type::Pointer { .. })
}

pub struct OperationReader<'a> {
    pub(super) cursor: Cursor<'a>,
    pub(super) attachments: Cursor<'a>,
    pub(super) instruction: &'a mut Instruction,
    result_type: Option<Type>,
    names: &'a Names<'a>,
    pub(super) context: &'a Declarations<'a>,
}

impl<'a> OperationReader<'a> {
    pub fn new(
        mut rest: Cursor<'a>,
        instruction: &'a mut Instruction,
        names: &'a Names,
        context: &'a Declarations,
    ) -> Self {
        let Cursor(tokens) = rest.until(|token| token.kind == Kind::Metadata);
        let cursor = Cursor(if rest.is_done() { tokens } else { &tokens[..tokens.len().saturating_sub(1)] });
        OperationReader { cursor, attachments: rest, instruction, result_type: None, names, context }
    }

    /// Completes the instruction, and returns its result's type if that is known.
    pub fn read(mut self, opcode: &str) -> Parsed<Option<Type>> {
        self.instruction.flags = flags(&mut self.cursor);
        self.instruction.operation = match self.operation(opcode) {
            Ok(operation) if self.cursor.is_done() || operation == Operation::Ignored => operation,
            Ok(_) => return self.cursor.expected("the end of the instruction"),
            Err(Fault::Unmodelled(reason)) => {
                self.instruction.operands.clear();
                Operation::Unmodelled(reason)
            }
            // The plain reading has passed the module, so this is only more than is known here.
            Err(Fault::Malformed(cause)) if self.is_whole() => {
                self.instruction.operands.clear();
                Operation::Unmodelled(cause)
            }
            Err(malformed) => return Err(malformed),
        };
        Ok(self.result_type)
    }

    fn is_whole(&self) -> bool {
        self.context.types.storage.is_some()
    }

    fn operation(&mut self, opcode: &str) -> Parsed<Operation> {
        if self.is_whole() && self.instruction.has_bfloat() {
            // These flags speak of classes, which are not those of `half`. A source without them is more defined.
            self.instruction.flags = Flags::default();
            let is_unclear = |pair: &[Token]| is_decimal(pair[1].text) && !matches!(pair[0].text, "float" | "double");
            if self.cursor.0.windows(2).any(is_unclear) {
                return unmodelled("a bfloat that is not written as its bits");
            }
        }
        if let Some(effect) = self.is_whole().then(|| self.effect(opcode)).flatten() {
            return effect;
        }
        if let Some(binary) = binary(opcode) {
            let ty = self.pair()?;
            return self.gives(is_integer(&ty), ty, Operation::Binary(binary));
        }
        match opcode {
            "icmp" | "fcmp" => self.compare(opcode),
            "trunc" | "zext" | "sext" | "bitcast" | "ptrtoint" | "inttoptr" => self.cast(opcode),
            "fneg" => self.operand().and_then(|ty| self.gives(is_float(&ty), ty, Operation::FloatNegate)),
            "freeze" => self.operand().and_then(|ty| self.gives(true, ty, Operation::Freeze)),
            "select" => {
                let [condition, ty, other] = self.operands()?;
                let fits = condition == Type::Int(1) || condition == with_element(&ty, Type::Int(1));
                self.gives(fits && ty == other, ty, Operation::Select)
            }
            "extractvalue" | "insertvalue" => self.field_access(opcode == "insertvalue"),
            "extractelement" | "insertelement" | "shufflevector" => self.vector_access(opcode),
            "call" | "invoke" => self.call(opcode),
            "phi" => self.phi(),
            "br" => self.branch(),
            "switch" => self.switch(),
            "ret" if self.cursor.0.len() == 1 && self.cursor.eat("void") => Ok(Operation::Return),
            "ret" => self.operand().map(|_| Operation::Return),
            "unreachable" => Ok(Operation::Unreachable),
            _ if opcode.starts_with("#dbg_") => Ok(Operation::Ignored),
            _ if !opcode.starts_with(|first: char| first.is_ascii_lowercase()) => {
                Err(Fault::Malformed(format!("expected an instruction, found `{opcode:.60}`")))
            }
            _ => {
                self.result_type = self.stated_result(opcode);
                unmodelled(format!("`{opcode:.60}`"))
            }
        }
    }

    /// The result type of an instruction that is not modelled, where it is written out.
    fn stated_result(&mut self, opcode: &str) -> Option<Type> {
        match opcode {
            "load" | "fadd" | "fsub" | "fmul" | "fdiv" | "frem" => _ = self.cursor.until(super::types::starts_type),
            "fptrunc" | "fpext" | "fptoui" | "fptosi" | "uitofp" | "sitofp" | "addrspacecast" => {
                self.cursor.until(|token| token.text == "to");
                self.cursor.advance();
            }
            _ => return None,
        }
        self.ty().ok()
    }

    pub(super) fn gives(&mut self, well_typed: bool, ty: Type, operation: Operation) -> Parsed<Operation> {
        if !well_typed {
            let name = self.instruction.callee.as_ref().unwrap_or(&self.instruction.opcode);
            return Err(Fault::Malformed(format!("these types do not suit `{name}`")));
        }
        self.result_type = Some(ty);
        Ok(operation)
    }

    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.context.types.read(&mut self.cursor)
    }

    fn value(&mut self, ty: &Type) -> Parsed<()> {
        let content = match self.cursor.take(Kind::Local) {
            None => Content::Constant(constant(&mut self.cursor, ty, &self.context.types)?),
            Some(token) => match self.names.get(&token) {
                Some(Named::Value(id)) => Content::Value(id),
                _ => return Err(Fault::Malformed(format!("the value {:.60} is never defined", token.text))),
            },
        };
        self.instruction.operands.push(Operand { ty: ty.clone(), content });
        Ok(())
    }

    pub(super) fn operand(&mut self) -> Parsed<Type> {
        let ty = self.ty()?;
        self.value(&ty).map(|()| ty)
    }

    pub(super) fn operands<const N: usize>(&mut self) -> Parsed<[Type; N]> {
        let mut types = [const { Type::Void }; N];
        for (index, ty) in types.iter_mut().enumerate() {
            if index > 0 {
                self.cursor.expect(",")?;
            }
            *ty = self.operand()?;
        }
        Ok(types)
    }

    /// Two values after one type.
    pub(super) fn pair(&mut self) -> Parsed<Type> {
        let ty = self.operand()?;
        self.cursor.expect(",")?;
        self.value(&ty).map(|()| ty)
    }

    fn block(&mut self) -> Parsed<()> {
        let token = self.cursor.0.first().filter(|token| token.kind == Kind::Local);
        if !matches!(token.and_then(|token| self.names.get(token)), Some(Named::Block(_))) {
            return self.cursor.expected("a block of this function");
        }
        self.cursor.advance();
        Ok(())
    }

    /// `, label %name`.
    fn successor(&mut self) -> Parsed<()> {
        self.cursor.expect(",")?;
        self.cursor.expect("label")?;
        self.block()
    }

    /// Runs `read` on `inside`, all of which it must use.
    fn within<T>(&mut self, inside: Cursor<'a>, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outside = std::mem::replace(&mut self.cursor, inside);
        let value = read(self)?;
        if !self.cursor.is_done() {
            return self.cursor.expected("`,` or a closing bracket");
        }
        self.cursor = outside;
        Ok(value)
    }

    fn group(&mut self, bracket: &str) -> Parsed<Cursor<'a>> {
        self.cursor.group(bracket).map_or_else(|| self.cursor.expected(&format!("`{bracket}`")), Ok)
    }

    fn compare(&mut self, opcode: &str) -> Parsed<Operation> {
        let word = self.cursor.peek();
        let float_order = FLOAT_PREDICATES.iter().position(|known| *known == word).map(|bits| FloatOrder(bits as u8));
        let operation = match opcode {
            "icmp" => predicate(word).map(Operation::Compare),
            _ => float_order.map(Operation::FloatCompare),
        };
        let Some(operation) = operation else { return self.cursor.expected("a predicate") };
        self.cursor.advance();
        let ty = self.pair()?;
        let fits = if opcode == "icmp" { is_integer(&ty) || is_pointer(&ty) } else { is_float(&ty) };
        self.gives(fits, with_element(&ty, Type::Int(1)), operation)
    }

    fn cast(&mut self, opcode: &str) -> Parsed<Operation> {
        let from = self.operand()?;
        self.cursor.expect("to")?;
        let to = self.ty()?;
        let same_shape = with_element(&from, element(&to).clone()) == to;
        let integers = same_shape && is_integer(&from) && is_integer(&to);
        let plain = |ty: &Type| is_integer(ty) || is_float(ty) || is_pointer(ty);
        let (fits, operation) = match opcode {
            "trunc" => (integers && from.bits() > to.bits(), Operation::Resize),
            "zext" => (integers && from.bits() < to.bits(), Operation::Resize),
            "sext" => (integers && from.bits() < to.bits(), Operation::SignExtend),
            "ptrtoint" => (same_shape && is_pointer(&from) && is_integer(&to), Operation::Resize),
            "inttoptr" => (same_shape && is_integer(&from) && is_pointer(&to), Operation::Resize),
            _ => (plain(&from) && plain(&to) && from.bits() == to.bits(), Operation::Bitcast),
        };
        self.gives(fits, to, operation)
    }

    fn field_access(&mut self, insert: bool) -> Parsed<Operation> {
        let whole = self.operand()?;
        let inserted = if insert { Some(self.cursor.expect(",").and_then(|()| self.operand())?) } else { None };
        let (mut field, mut first) = (&whole, 0);
        while self.cursor.eat(",") {
            let index: usize = self.cursor.number()?;
            (first, field) = match field {
                Type::Array(count, element) if index < *count as usize => {
                    (first + index * element.scalars().len(), &**element)
                }
                Type::Struct { fields, .. } if index < fields.len() => {
                    (first + fields[..index].iter().flat_map(Type::scalars).count(), &fields[index])
                }
                _ => return Err(Fault::Malformed(format!("the value has no field {index}"))),
            };
        }
        let scalars = first..first + field.scalars().len();
        match inserted {
            Some(ty) => self.gives(ty == *field, whole.clone(), Operation::InsertValue(scalars)),
            None => self.gives(true, field.clone(), Operation::ExtractValue(scalars)),
        }
    }

    fn vector_access(&mut self, opcode: &str) -> Parsed<Operation> {
        let is_vector = |ty: &Type| matches!(ty, Type::Vector(..));
        if opcode == "extractelement" {
            let [vector, index] = self.operands()?;
            let fits = is_vector(&vector) && matches!(index, Type::Int(_));
            return self.gives(fits, element(&vector).clone(), Operation::ExtractElement);
        }
        let [vector, second, third] = self.operands()?;
        if opcode == "insertelement" {
            let fits = is_vector(&vector) && *element(&vector) == second && matches!(third, Type::Int(_));
            return self.gives(fits, vector, Operation::InsertElement);
        }
        let constant_mask = matches!(self.instruction.operands[2].content, Content::Constant(_));
        let fits = is_vector(&vector) && vector == second && is_vector(&third) && is_integer(&third) && constant_mask;
        self.gives(fits, with_element(&third, element(&vector).clone()), Operation::Shuffle)
    }

    fn call(&mut self, opcode: &str) -> Parsed<Operation> {
        let types = &self.context.types;
        let convention = self.cursor.0.first().filter(|token| is_convention(token)).map(|token| token.text.to_owned());
        let mut promised = attributes(&mut self.cursor, types)?;
        let result = self.ty();
        self.result_type = result.clone().ok();
        let operation = self.callee(opcode);
        if matches!(operation, Ok(Operation::Ignored)) {
            return operation;
        }
        if let Some(node) = self.attachments.after("!range") {
            let bounds = self.context.metadata.tuples.get(node.text).map_or(&[][..], Vec::as_slice);
            promised.ranges.push(range(Cursor(bounds), types).or_else(|_| unmodelled("this `!range`"))?);
        }
        promised.noundef |= self.attachments.after("!noundef").is_some();
        self.instruction.attributes.push(promised);
        let mut operation = operation?;
        for argument in self.group("(")?.items() {
            self.within(argument, Self::argument)?;
        }
        if self.cursor.0.iter().any(|token| token.text == "[") {
            return unmodelled("an operand bundle");
        }
        let groups = self.cursor.0.iter().filter_map(|token| self.context.attribute_groups.get(token.text)).flatten();
        let marks: Vec<_> = groups.cloned().chain(properties(Cursor(self.cursor.0))).map(|(key, _)| key).collect();
        if let Operation::Effect(effect) = &mut operation {
            **effect = Effect::Call { convention, properties: marks.clone() };
        } else if convention.is_some() {
            return unmodelled("a calling convention on this call");
        } else if marks.iter().any(|mark| mark == "noreturn") {
            return unmodelled("a call marked `noreturn`");
        }
        if let Operation::Assembly(assembly) = &mut operation {
            assembly.is_convergent = marks.iter().any(|mark| mark == "convergent");
        }
        self.cursor = Cursor(&[]);
        let result = result?;
        let arguments: Vec<&Type> = self.instruction.operands.iter().map(|operand| &operand.ty).collect();
        if matches!(operation, Operation::Intrinsic(intrinsic) if !intrinsic.accepts(&arguments, &result)) {
            return unmodelled("the intrinsic, with these types,");
        }
        self.gives(true, result, operation)
    }

    fn callee(&mut self, opcode: &str) -> Parsed<Operation> {
        if opcode == "call" && self.cursor.eat("asm") {
            let has_side_effects = self.cursor.eat("sideeffect");
            let (Some(text), true, Some(constraints)) =
                (self.cursor.take(Kind::String), self.cursor.eat(","), self.cursor.take(Kind::String))
            else {
                return unmodelled("this kind of inline assembly");
            };
            let (text, constraints) = (text.name().into_owned(), constraints.name().into_owned());
            return Ok(Operation::Assembly(Box::new(InlineAssembly {
                text,
                constraints,
                has_side_effects,
                is_convergent: false,
            })));
        }
        let call = Operation::Effect(Box::new(Effect::Call { convention: None, properties: Vec::new() }));
        let is_whole = self.is_whole() && opcode == "call";
        if is_whole && self.cursor.0.first().is_some_and(|token| token.kind == Kind::Local) {
            return self.value(&Type::Pointer { address_space: 0, bits: 64 }).map(|()| call);
        }
        let Some(callee) = self.cursor.take(Kind::Global) else { return unmodelled("an indirect call") };
        let callee = self.instruction.callee.insert(callee.name().into_owned());
        match Intrinsic::named(if is_whole { callee.trim_end_matches(".bf16") } else { callee }) {
            Some(intrinsic) if opcode == "call" => Ok(Operation::Intrinsic(intrinsic)),
            None if opcode == "call" && is_marker(callee) => Ok(Operation::Ignored),
            None if is_whole => Ok(call),
            _ => unmodelled(format!("a call to @{callee:.200}")),
        }
    }

    fn argument(&mut self) -> Parsed<()> {
        let ty = self.ty()?;
        if !self.is_whole() && self.cursor.0.iter().any(|token| token.kind == Kind::Global) {
            return unmodelled("the address of a global");
        }
        let ends_in_brackets = self.cursor.0.last().is_some_and(|last| last.text == ")");
        self.instruction.attributes.push(attributes(&mut self.cursor, &self.context.types)?);
        // `sub (...)` has the shape of an attribute.
        if ends_in_brackets && self.cursor.is_done() {
            return unmodelled("a constant expression");
        }
        self.value(&ty)
    }

    fn phi(&mut self) -> Parsed<Operation> {
        let ty = self.ty()?;
        self.result_type = Some(ty.clone());
        while let Some(incoming) = self.cursor.group("[") {
            self.within(incoming, |reader| {
                reader.value(&ty)?;
                reader.cursor.expect(",")?;
                reader.block()
            })?;
            self.cursor.eat(",");
        }
        // A numbered type can share its name with a block.
        let sources = self.instruction.blocks.len() == self.instruction.operands.len();
        if sources { Ok(Operation::Phi) } else { unmodelled("a phi of a numbered type") }
    }

    fn branch(&mut self) -> Parsed<Operation> {
        if self.cursor.eat("label") {
            return self.block().map(|()| Operation::Branch);
        }
        let condition = self.operand()?;
        self.successor()?;
        self.successor()?;
        self.gives(condition == Type::Int(1), Type::Void, Operation::Branch)
    }

    fn switch(&mut self) -> Parsed<Operation> {
        let ty = self.operand()?;
        self.successor()?;
        let cases = self.group("[")?;
        self.within(cases, |reader| {
            let mut fits = matches!(ty, Type::Int(_));
            while !reader.cursor.is_done() {
                fits &= reader.operand()? == ty;
                reader.successor()?;
            }
            reader.gives(fits, Type::Void, Operation::Switch)
        })
    }
}
