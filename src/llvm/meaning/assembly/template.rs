//! The text and the constraints of inline assembly.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Meaning, Sharing};
use crate::llvm::instruction::{Content, InlineAssembly, Literal, Operand};
use crate::target::Type;

/// Each is run against each, so there must be a limit.
const MAX_OPERANDS: usize = 512;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(?:\{[0-9]+\}[0-9]|([0-9]+)|\{([0-9]+)\}|.?)").expect("a valid pattern"));

pub struct Template<'a> {
    pub text: &'a str,
    /// The outputs, and then the inputs.
    pub slots: Vec<Slot<'a>>,
    pub outputs: usize,
    pub clobbers: Vec<&'a str>,
}

pub struct Slot<'a> {
    pub class: Class<'a>,
    pub bits: u32,
    is_early: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class<'a> {
    /// Any register of the kind that these letters name.
    Any(&'a str),
    Named(&'a str),
    /// The register of this output.
    Tied(usize),
    Immediate(i64),
}

impl Slot<'_> {
    pub fn words(&self) -> u32 {
        self.bits.div_ceil(32)
    }
}

impl<'a> Template<'a> {
    pub fn new(assembly: &'a InlineAssembly, arguments: &[Operand], result: &Type) -> Meaning<Self> {
        let mut template = Template { text: &assembly.text, slots: Vec::new(), outputs: 0, clobbers: Vec::new() };
        let results = result.fields();
        if results.len() + arguments.len() > MAX_OPERANDS {
            return Err(format!("the inline assembly is over the limit of {MAX_OPERANDS} operands"));
        }
        let mismatch = || "the constraints of the inline assembly do not match its operands".to_owned();
        let mut constraints = assembly.constraints.split(',').filter(|constraint| !constraint.is_empty());
        for ty in results {
            let code = constraints.next().and_then(|constraint| constraint.strip_prefix('=')).ok_or_else(mismatch)?;
            let class = register_class(code.strip_prefix('&').unwrap_or(code));
            template.slots.push(Slot { class, bits: bits(ty)?, is_early: code.starts_with('&') });
        }
        template.outputs = results.len();
        for argument in arguments {
            let (code, bits) = (constraints.next().ok_or_else(mismatch)?, bits(&argument.ty)?);
            let class = match (code, code.parse::<usize>()) {
                ("n" | "i", _) => Class::Immediate(immediate(argument).ok_or_else(mismatch)?),
                (_, Ok(tie)) if results.get(tie) == Some(&argument.ty) && template.tied_to(tie).is_none() => {
                    Class::Tied(tie)
                }
                (_, Ok(_)) => return Err(mismatch()),
                _ => register_class(code),
            };
            template.slots.push(Slot { class, bits, is_early: false });
        }
        let clobber = |constraint: &'a str| constraint.strip_prefix("~{")?.strip_suffix('}');
        template.clobbers = constraints.map(clobber).collect::<Option<_>>().ok_or_else(mismatch)?;
        Ok(template)
    }

    /// The input that arrives in the register of `output`.
    pub fn tied_to(&self, output: usize) -> Option<usize> {
        self.slots.iter().position(|slot| slot.class == Class::Tied(output))
    }

    /// The pairs that the constraints let share a register, if their kinds agree.
    pub fn sharings(&self) -> impl Iterator<Item = Sharing> {
        let outputs = (0..self.outputs).filter(|&output| !self.slots[output].is_early);
        itertools::iproduct!(outputs, self.outputs..self.slots.len()).filter(|&(output, input)| {
            matches!(
                (self.slots[output].class, self.slots[input].class),
                (_, Class::Any(_)) | (Class::Any(_), Class::Named(_))
            )
        })
    }

    /// The text with each operand as `register` names it.
    pub fn spell(&self, register: impl Fn(usize) -> String) -> Meaning<String> {
        let mut unknown = None;
        let text = PLACEHOLDER.replace_all(self.text, |found: &Captures| {
            let number = found.get(1).or(found.get(2)).and_then(|digits| digits.as_str().parse::<usize>().ok());
            match number.and_then(|number| Some((number, self.slots.get(number)?.class))) {
                Some((_, Class::Immediate(value))) => value.to_string(),
                Some((_, Class::Tied(output))) => register(output),
                Some((operand, _)) => register(operand),
                None => unknown.insert(found[0].to_owned()).clone(),
            }
        });
        unknown.map_or(Ok(text.into_owned()), |found| Err(format!("`{found}` in inline assembly is not modelled")))
    }
}

fn register_class(code: &str) -> Class<'_> {
    code.strip_prefix('{').and_then(|name| name.strip_suffix('}')).map_or(Class::Any(code), Class::Named)
}

fn bits(ty: &Type) -> Meaning<u32> {
    match *ty {
        Type::Int(bits @ (32 | 64)) | Type::Float(bits @ (32 | 64)) => Ok(bits),
        _ => Err("only numbers of 32 and 64 bits are modelled as operands of inline assembly".into()),
    }
}

/// llc prints an immediate as a signed number.
fn immediate(argument: &Operand) -> Option<i64> {
    let Content::Constant(literals) = &argument.content else { return None };
    let ([Literal::Bits(value)], &Type::Int(bits)) = (&literals[..], &argument.ty) else { return None };
    Some((u64::try_from(value).ok()? as i64) << (64 - bits) >> (64 - bits))
}
