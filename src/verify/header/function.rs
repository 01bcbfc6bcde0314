//! A device function as a function in IR with its source's interface.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::expression::{CType, Kind, Scope, TYPE, Value, Variable};
use super::{DeviceFunction, Lines, Read, block, parts, pattern};
use crate::emit::IrWriter;
use crate::llvm::{Function, type_name};
use crate::target::Type;

static PARAMETER: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^(const |)({TYPE}) (&?)(\w+)(\[[1-9]\d*\]|)$")));
static DECLARATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^(?:\[\[maybe_unused\]\] )?({TYPE}) (\w+(?:, \w+)*)( = .*|);$")));
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([\w\[\]]+) = (.*);$"));
static COPY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^__builtin_memcpy\(&(\w+), &(\w+), sizeof (\w+)\);$"));
static RETURN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^return (\w+);$"));

/// A module, cut where its function's attributes go.
pub struct Translation {
    head: String,
    rest: String,
}

impl Translation {
    pub fn with_attributes(&self, attributes: &str) -> String {
        format!("{} {attributes} {}", self.head, self.rest)
    }
}

/// A parameter: the type of its variables, and their names, lowest first.
struct Parameter {
    ty: CType,
    names: Vec<String>,
    kind: Kind,
}

pub fn translate(function: &DeviceFunction, source: &Function) -> Read<Translation> {
    let (arguments, result) = source.interface().map_err(|error| error.cause)?;
    let parameters: Vec<Parameter> = function.parameters.split_terminator(", ").map(Parameter::read).try_collect()?;
    let (inputs, outputs) = parameters.split_at_checked(arguments.len()).ok_or("a parameter is missing")?;
    let mut scope = Scope::new(IrWriter::new("%t", function.target.lanes()));
    for (index, (input, argument)) in inputs.iter().zip(&arguments).enumerate() {
        input.bind(&mut scope, &argument.ty, &format!("%a{index}"))?;
    }
    for output in outputs {
        let variable = || Variable { ty: output.ty, value: None, kind: Kind::Result };
        output.names.iter().try_for_each(|name| scope.declare(name, variable()))?;
    }

    let body = function.body.iter().map(String::as_str).collect_vec();
    let returned = match (CType::named(&function.result), &body[..], outputs) {
        (Some(ty), [statements @ .., last], []) => {
            run(&mut Lines(statements), &mut scope)?;
            Some(Parameter { ty, names: parts::<1>(&RETURN, last)?.map(str::to_owned).into(), kind: Kind::Result })
        }
        _ if function.result == "void" => run(&mut Lines(&body), &mut scope).map(|()| None)?,
        _ => return Err(format!("cannot read the result `{}`", function.result)),
    };
    let (outputs, fields) = (outputs.iter().chain(&returned).collect_vec(), result.ty.fields());
    if outputs.len() != fields.len() {
        return Err("the results are not those of the source".into());
    }
    let (ty, mut whole) = (type_name(&result.ty), "poison".to_owned());
    for (index, (output, field)) in outputs.iter().zip(fields).enumerate() {
        let value = output.collect(&mut scope, field)?;
        whole = match result.ty {
            Type::Struct { .. } => {
                scope.writer.value(format!("insertvalue {ty} {whole}, {} {value}, {index}", type_name(field)))
            }
            _ => value,
        };
    }
    let mut arguments = arguments.iter().enumerate().map(|(index, each)| format!("{} %a{index}", type_name(&each.ty)));
    Ok(Translation {
        head: format!("define {ty} @device({})", arguments.join(", ")),
        rest: format!("{{\n{}\nret {ty} {whole}\n}}\ndeclare void @llvm.assume(i1)\n", scope.writer.lines.join("\n")),
    })
}

fn run(lines: &mut Lines, scope: &mut Scope) -> Read<()> {
    while let Ok(line) = lines.next() {
        if let "__asm__(" | "__asm__ __volatile__(" = line {
            block::read(lines, line != "__asm__(", scope)?;
        } else if let Ok([ty, names, initializer]) = parts(&DECLARATION, line) {
            let (ty, names) = (CType::named(ty).expect("the pattern has only types"), names.split(", ").collect_vec());
            names.iter().try_for_each(|name| scope.declare(name, Variable { ty, value: None, kind: Kind::Local }))?;
            if let Some(expression) = initializer.strip_prefix(" = ") {
                assign(scope, names[names.len() - 1], expression)?;
            }
        } else if let Ok([to, from, sized]) = parts(&COPY, line) {
            let value = scope.load(from)?;
            if sized != to && sized != from {
                return Err(format!("`{line}` copies a part"));
            }
            scope.store(to, value)?;
        } else {
            let [name, expression] = parts(&ASSIGNMENT, line)?;
            assign(scope, name, expression)?;
        }
    }
    Ok(())
}

fn assign(scope: &mut Scope, name: &str, expression: &str) -> Read<()> {
    let value = scope.evaluate(expression)?;
    let value = scope.convert(value, scope.variable(name)?.ty)?;
    scope.store(name, value)
}

impl Parameter {
    fn read(text: &str) -> Read<Parameter> {
        let [constant, ty, reference, name, length] = parts(&PARAMETER, text)?;
        let length = length.trim_matches(['[', ']']).parse::<u16>().ok();
        let kind = match (constant, reference, length) {
            ("", "", None) => Kind::Local,
            ("const ", "", Some(_)) => Kind::Argument,
            ("", "&", None) | ("", "", Some(_)) => Kind::Result,
            _ => return Err(format!("cannot read the parameter `{text}`")),
        };
        let elements = length.map(|length| (0..length).map(|index| format!("{name}[{index}]")).collect());
        let ty = CType::named(ty).expect("the pattern has only types");
        Ok(Parameter { ty, names: elements.unwrap_or_else(|| vec![name.to_owned()]), kind })
    }

    /// The bits of all its variables, if they can stand for a value of type `ty`.
    fn bits(&self, ty: &Type, is_result: bool) -> Read<u32> {
        let bits = self.ty.bits * self.names.len() as u32;
        let is_float = matches!(ty, Type::Float(32..));
        let fits = self.ty.is_float == is_float && if is_float { self.ty.bits == ty.bits() } else { bits >= ty.bits() };
        match fits && (self.kind == Kind::Result) == is_result {
            true => Ok(bits),
            false => Err(format!("`{}` cannot stand for {}", self.names[0], type_name(ty))),
        }
    }

    /// Declares its variables with `argument` in their low bits, and anything above.
    fn bind(&self, scope: &mut Scope, ty: &Type, argument: &str) -> Read<()> {
        let (bits, own, name) = (self.bits(ty, false)?, ty.bits(), type_name(ty));
        let frozen = scope.writer.value(format!("freeze {name} {argument}"));
        let integer = scope.write(own, format!("bitcast {name} {frozen} to i{own}"));
        let mut whole = scope.resize(integer, bits);
        if bits > own {
            scope.writer.lines.push(format!("{argument}.above = freeze i{bits} poison"));
            let above = scope.writer.value(format!("shl i{bits} {argument}.above, {own}"));
            whole = scope.write(bits, format!("or i{bits} {above}, {}", whole.name));
        }
        for (index, name) in (0..).zip(&self.names) {
            let lowered = scope.write(bits, format!("lshr i{bits} {}, {}", whole.name, index * self.ty.bits));
            let value = Some(scope.resize(lowered, self.ty.bits).name);
            scope.declare(name, Variable { ty: self.ty, value, kind: self.kind })?;
        }
        Ok(())
    }

    /// The value of type `ty` in its variables' low bits. A bit that is set above them is undefined behaviour.
    fn collect(&self, scope: &mut Scope, ty: &Type) -> Read<String> {
        let (bits, own) = (self.bits(ty, true)?, ty.bits());
        let mut whole = Value { bits, name: "0".to_owned() };
        for (index, name) in (0..).zip(&self.names) {
            let variable = scope.variable(name)?;
            let value = variable.value.clone().filter(|_| variable.ty == self.ty);
            let name = value.ok_or_else(|| format!("`{name}` is not set to a value of the result's type"))?;
            let wide = scope.resize(Value { bits: self.ty.bits, name }, bits);
            let raised = scope.writer.value(format!("shl i{bits} {}, {}", wide.name, index * self.ty.bits));
            whole = scope.write(bits, format!("or i{bits} {raised}, {}", whole.name));
        }
        if bits > own {
            let above = scope.writer.value(format!("lshr i{bits} {}, {own}", whole.name));
            let is_clear = scope.writer.value(format!("icmp eq i{bits} {above}, 0"));
            scope.writer.lines.push(format!("call void @llvm.assume(i1 {is_clear})"));
        }
        let integer = scope.resize(whole, own);
        Ok(scope.writer.value(format!("bitcast i{own} {} to {}", integer.name, type_name(ty))))
    }
}
