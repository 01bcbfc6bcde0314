//! Matches an instruction as written to a form of the table, and checks its operands.

use super::Level;
use super::form::Variant;
use super::operand::Operand;
use super::syntax::Register;
use super::table::{Of, Slot};
use super::types::{Kind, Type};
use crate::error::LineError;
use crate::target::Obstacle;

#[derive(Clone, Debug)]
pub struct Instruction {
    pub guard: Option<Operand>,
    /// As written, with its modifiers and types.
    pub opcode: String,
    pub operands: Vec<Operand>,
    /// Its place in the table, or why it has none.
    pub form: Result<&'static Variant, Obstacle>,
}

/// One value that an instruction reads or writes.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    pub operand: &'a Operand,
    pub ty: Type,
    pub written: bool,
}

impl Instruction {
    pub(super) fn decode(
        line: u32,
        guard: Option<Operand>,
        opcode: &str,
        operands: Vec<Operand>,
        level: Level,
    ) -> Self {
        let unmodelled = |cause| Obstacle::Unmodelled(LineError::new(line, cause));
        let invalid = |cause| Obstacle::Invalid(LineError::new(line, format!("`{opcode}` {cause}")));
        let find = || {
            let forms = Variant::spelled(opcode);
            if forms.is_empty() {
                let what = if matches!(opcode.split('.').next(), Some("bra" | "brx")) { "the branch " } else { "" };
                return Err(unmodelled(format!("{what}`{opcode:.60}` is not modelled")));
            }
            let is_vector = forms.iter().any(|form| form.elements() > 1);
            let unread = |operand: &Operand| match operand {
                Operand::Symbol(_) => is_vector,
                other => matches!(other, Operand::Other(_)),
            };
            if operands.iter().any(unread) {
                return Err(unmodelled(format!("an operand of this `{opcode}` is not modelled")));
            }
            let found = forms.iter().find_map(|&form| Some((form, accesses(form, &operands)?)));
            let (form, mut accesses) = found.ok_or_else(|| invalid("does not take these operands".to_owned()))?;
            let Level { version: (major, minor), sm } = form.entry.since;
            if !level.allows(form.entry.since) {
                return Err(invalid(format!("needs sm_{sm} and PTX {major}.{minor}")));
            }
            accesses.extend(guard.iter().map(|operand| Access { operand, ty: Type::PREDICATE, written: false }));
            accesses.iter().try_for_each(|access| check(*access, form.entry.takes_wider_registers)).map_err(invalid)?;
            Ok(form)
        };
        Instruction { form: find(), guard, opcode: opcode.to_owned(), operands }
    }

    pub fn mnemonic(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// The names and constants in the guard and the operands.
    pub fn leaves(&self) -> impl Iterator<Item = &Operand> {
        self.guard.iter().chain(&self.operands).flat_map(Operand::leaves)
    }

    pub fn registers(&self) -> impl Iterator<Item = &Register> {
        self.guard.iter().chain(&self.operands).flat_map(Operand::registers)
    }

    /// The text of an instruction over registers and constants, without its semicolon.
    pub fn spell(&self, name: &dyn Fn(&Register) -> String) -> String {
        let guard = self.guard.as_ref().map(|guard| format!("@{} ", guard.spell(name))).unwrap_or_default();
        format!("{guard}{} {}", self.opcode, itertools::join(self.operands.iter().map(|it| it.spell(name)), ", "))
    }

    /// The row of the cost table; `"unmodelled"` for an instruction outside the model.
    pub fn cost_class(&self) -> &'static str {
        self.form.as_ref().map_or("unmodelled", |&form| &form.cost_class)
    }

    pub fn writes_carry(&self) -> bool {
        self.form.as_ref().is_ok_and(|form| form.has("cc"))
    }

    /// What a modelled instruction reads and writes, in operand order, vectors spelled out.
    pub fn accesses(&self) -> Vec<Access<'_>> {
        self.form.as_ref().ok().and_then(|form| accesses(form, &self.operands)).unwrap_or_default()
    }
}

/// `None` if the operands do not have the form's shape.
fn accesses<'a>(form: &Variant, operands: &'a [Operand]) -> Option<Vec<Access<'a>>> {
    if form.slots().count() != operands.len() {
        return None;
    }
    let mut accesses = Vec::new();
    for (slot, operand) in form.slots().zip(operands) {
        let mut add = |operand, of, written| accesses.push(Access { operand, ty: form.resolve(of), written });
        let in_memory = || Type::new(Kind::Bits, form.types[0].bits * form.elements());
        match (slot, operand) {
            (Slot::Load | Slot::Store, Operand::Address(..)) => {
                accesses.push(Access { operand, ty: in_memory(), written: slot == Slot::Store });
            }
            (Slot::Outputs(of) | Slot::Inputs(of), Operand::Vector(elements)) => {
                if elements.len() != form.length(of) as usize
                    || elements.iter().all(|element| *element == Operand::Sink)
                {
                    return None;
                }
                elements.iter().for_each(|element| add(element, of, matches!(slot, Slot::Outputs(_))));
            }
            (Slot::Both(of) | Slot::OneOrBoth(of), Operand::Both(both)) if **both != [Operand::Sink, Operand::Sink] => {
                add(&both[0], of, true);
                add(&both[1], Of::Predicate, true);
            }
            (_, Operand::Address(..) | Operand::Vector(_) | Operand::Both(_)) | (Slot::Output(_), Operand::Sink) => {
                return None;
            }
            (Slot::Output(of) | Slot::OneOrBoth(of), _) => add(operand, of, true),
            (Slot::Input(of), _) => add(operand, of, false),
            (Slot::Combined, _) => add(operand, Of::Predicate, false),
            (Slot::Byte | Slot::Position, Operand::Integer(0..=255)) => add(operand, Of::Word, false),
            (Slot::Position, Operand::Register(_) | Operand::Symbol(_)) => add(operand, Of::Word, false),
            _ => return None,
        }
    }
    Some(accesses)
}

/// ptxas's rules for what may stand for a value of a type.
fn check(Access { operand, ty, written }: Access, takes_wider: bool) -> Result<(), String> {
    let float_bits = matches!(ty.kind, Kind::Float | Kind::Bits) && !ty.packed;
    let allowed = match operand {
        Operand::Register(register) => {
            let fits = register.ty.bits == ty.bits || takes_wider && register.ty.bits > ty.bits;
            if !(fits && ty.suits(register.ty)) {
                return Err(format!("needs a {ty} operand, but `{}` is {}", register.name, register.ty));
            }
            true
        }
        Operand::Symbol(_) | Operand::Address(..) => true,
        Operand::Sink => written,
        _ if written => return Err("can only write to a register".to_owned()),
        Operand::Not(inner) if ty == Type::PREDICATE => return check(Access { operand: inner, ty, written }, false),
        Operand::Integer(_) => ty.kind != Kind::Float && !ty.packed,
        Operand::Single(_) => float_bits && (ty.bits == 32 || ty == Type::new(Kind::Float, 64)),
        Operand::Double(_) => float_bits && (ty.bits == 64 || ty == Type::new(Kind::Float, 32)),
        Operand::Parameter(_) | Operand::Result(_) => true,
        _ => false,
    };
    if allowed { Ok(()) } else { Err(format!("has an operand that cannot be a {ty}")) }
}
