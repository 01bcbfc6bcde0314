//! What is known of the instructions that are not modelled. Proofs trust their reach and outcome.

use super::instruction::{Access, Content, Instruction, Operand, Operation};
use super::lift::stated_bound;
use super::{Function, Interpreter, Side};
use crate::kernel::{Action, Address, Agreement, Effect, EffectKind, Event, Kernel, Outcome, Reach, Scalar, ValueId};
use crate::target::Type;
use crate::term::{Role, Spread, Term, Terms};

/// The beginning of an intrinsic that reads a fact about the launch, with what a launch of one
/// thread gives. An address has no such value.
type LaunchFact = (&'static str, Agreement, Option<u64>);

const LAUNCH_FACTS: [LaunchFact; 9] = [
    ("llvm.amdgcn.workgroup.id.", Agreement::Always, Some(0)),
    ("llvm.amdgcn.kernarg.segment.ptr", Agreement::Always, None),
    ("llvm.amdgcn.implicitarg.ptr", Agreement::Always, None),
    ("llvm.amdgcn.dispatch.ptr", Agreement::Always, None),
    ("llvm.amdgcn.workitem.id.", Agreement::Never, Some(0)),
    ("llvm.nvvm.read.ptx.sreg.tid.", Agreement::Never, Some(0)),
    ("llvm.nvvm.read.ptx.sreg.ctaid.", Agreement::Always, Some(0)),
    ("llvm.nvvm.read.ptx.sreg.ntid.", Agreement::Always, Some(1)),
    ("llvm.nvvm.read.ptx.sreg.nctaid.", Agreement::Always, Some(1)),
];

/// They only make threads wait for each other.
const BARRIERS: [&str; 3] = ["llvm.amdgcn.s.barrier", "llvm.nvvm.barrier", "llvm.amdgcn.wave.barrier"];

const ON_FLOATS: [&str; 11] =
    ["fadd", "fsub", "fmul", "fdiv", "frem", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"];

/// The intrinsics of arithmetic that compilers often leave in kernels.
const ARITHMETIC: [&str; 6] =
    ["llvm.fma.", "llvm.fmuladd.", "llvm.amdgcn.sdot", "llvm.amdgcn.udot", "llvm.amdgcn.sudot", "llvm.nvvm.idp"];

type Update = fn(&mut Terms, Term, Term) -> Term;

const UPDATES: [(&str, Update); 6] = [
    ("xchg", |_, _, new| new),
    ("add", Terms::add),
    ("sub", Terms::sub),
    ("and", Terms::and),
    ("or", Terms::or),
    ("xor", Terms::xor),
];

pub fn event(kernel: &mut Kernel, function: &Function, instruction: &Instruction, uses: &[ValueId]) -> Action {
    let (callee, opcode) = (instruction.callee.as_deref().unwrap_or_default(), instruction.opcode.as_str());
    let fact = LAUNCH_FACTS.iter().find(|(start, ..)| callee.starts_with(start));
    let is_among = |starts: &[&str]| starts.iter().any(|start| callee.starts_with(start));
    let is_plain = !["load volatile ", "load atomic "].iter().any(|start| instruction.pattern.starts_with(start));
    let is_on_pointers = !instruction.is_call() && !instruction.operands.is_empty() && instruction.result.is_some();
    let (reach, agreement) = match (opcode, fact) {
        (_, Some(&(_, agreement, _))) => (Reach::Unsteady, agreement),
        ("getelementptr" | "addrspacecast", _) => (Reach::Operands, Agreement::WithOperands),
        ("load", _) if is_plain => {
            let is_constant = |address: &Operand| matches!(address.ty, Type::Pointer { address_space: 4, .. });
            let reads_constant = match instruction.access.as_deref() {
                Some(Access::Load { address, .. }) => is_constant(address),
                _ => false,
            };
            (Reach::Load, if reads_constant { Agreement::WithOperands } else { Agreement::Never })
        }
        _ if is_on_pointers || ON_FLOATS.contains(&opcode) || is_among(&ARITHMETIC) => {
            (Reach::Unsteady, Agreement::Never)
        }
        _ if instruction.is_call() && instruction.operation != Operation::Ignored && instruction.access.is_none() => {
            (Reach::Lanes, Agreement::Never)
        }
        _ => (Reach::Memory, Agreement::Never),
    };
    let mut reader = Reader { kernel, function, uses, operands: vec![Vec::new(); uses.len()] };
    let kind = match (opcode, fact) {
        _ if is_restricted(function, instruction, fact) => None,
        (_, Some(&(_, _, Some(value)))) => Some(EffectKind::Gives(vec![reader.kernel.terms.constant(value, 32)])),
        (_, Some(_)) => Some(EffectKind::Gives(vec![reader.kernel.terms.constant(Address::of_symbol(callee), 64)])),
        ("alloca", _) => Some(EffectKind::Allocates),
        _ if opcode == "fence" || instruction.operation == Operation::Ignored || is_among(&BARRIERS) => {
            instruction.result.is_none().then_some(EffectKind::Gives(Vec::new()))
        }
        _ => reader.effect(instruction),
    };
    let effect = kind.map(|kind| Box::new(Effect { operands: reader.operands, kind }));
    let outcome = Outcome { agreement, bound: instruction.attributes.first().and_then(stated_bound), example: None };
    Action::Event(Event { reach, outcome, effect })
}

/// Whether the function rules out values that a replay might make up for this result.
fn is_restricted(function: &Function, instruction: &Instruction, fact: Option<&LaunchFact>) -> bool {
    let Some(&(_, _, value)) = fact else {
        let promises = [" !range ", " !nonnull ", " !align ", " !nofpclass "];
        let has_example =
            matches!(instruction.access.as_deref(), Some(Access::Load { least: Some(_), ty: Type::Int(_), .. }));
        return !has_example && promises.iter().any(|promise| instruction.pattern.contains(promise));
    };
    let has_fixed_size = function.header.contains("!reqd_work_group_size")
        || function.properties.iter().any(|(key, _)| key == "nvvm.reqntid");
    let mut ranges = instruction.attributes.iter().take(1).flat_map(|it| &it.ranges);
    has_fixed_size && value != Some(0) || ranges.any(|(low, _)| value.is_some_and(|value| *low > value.into()))
}

struct Reader<'a> {
    kernel: &'a mut Kernel,
    function: &'a Function,
    uses: &'a [ValueId],
    operands: Vec<Vec<Scalar>>,
}

impl Reader<'_> {
    fn effect(&mut self, instruction: &Instruction) -> Option<EffectKind> {
        let Some(access) = instruction.access.as_deref() else { return self.modelled(instruction) };
        Some(match access {
            Access::Offset { base, indices, bytes } => {
                let mut address = self.address(base)?.offset;
                let offset = self.kernel.terms.constant(*bytes, 64);
                address = self.kernel.terms.add(address, offset);
                for (index, stride) in indices {
                    let (index, terms) = (self.bits(index)?, &mut self.kernel.terms);
                    let (index, stride) = (terms.sext(index, 64), terms.constant(*stride, 64));
                    let offset = terms.mul(index, stride);
                    address = terms.add(address, offset);
                }
                EffectKind::Gives(vec![address])
            }
            Access::Load { ty, least: Some(least), .. } => {
                EffectKind::Gives(vec![self.kernel.terms.big_constant(least.clone(), ty.bits())])
            }
            Access::Load { address, ty, .. } if is_dense(ty) => {
                let (address, terms) = (self.address(address)?, &mut self.kernel.terms);
                let (bytes, width) =
                    (terms.fresh("loaded", ty.bits(), Spread::PerLane, Role::Input), ty.scalars()[0].bits());
                let parts =
                    (0..ty.bits()).step_by(width as usize).map(|low| terms.extract(bytes, low, width)).collect();
                EffectKind::Load { address, bytes, parts }
            }
            Access::Store { value, address } if is_dense(&value.ty) => {
                EffectKind::Store { bytes: self.bits(value)?, address: self.address(address.as_ref()?)? }
            }
            Access::Copy { to, source, count } => {
                let from = if source.ty == Type::Int(8) { None } else { Some(self.address(source)?) };
                EffectKind::Copy { to: self.address(to)?, from, byte: self.bits(source)?, count: self.bits(count)? }
            }
            Access::Update { operation, address, value } if is_dense(&value.ty) => {
                let (address, value, terms) = (self.address(address)?, self.bits(value)?, &mut self.kernel.terms);
                let old = terms.fresh("loaded", terms.width(value), Spread::PerLane, Role::Input);
                let &(_, update) = UPDATES.iter().find(|(name, _)| name == operation)?;
                EffectKind::Update { address, old, new: update(terms, old, value) }
            }
            Access::Load { .. } | Access::Store { .. } | Access::Update { .. } => return None,
        })
    }

    /// A branch, or an operation on pointers.
    fn modelled(&mut self, instruction: &Instruction) -> Option<EffectKind> {
        let operands: Vec<Vec<Scalar>> =
            instruction.operands.iter().map(|it| self.scalars(it)).collect::<Option<_>>()?;
        let terms = &mut self.kernel.terms;
        let always = terms.boolean(true);
        match (&instruction.operation, &operands.concat()[..]) {
            (Operation::Return, _) => Some(EffectKind::Returns),
            (Operation::Branch, []) => Some(EffectKind::Branch(vec![always])),
            (Operation::Branch, [condition]) => Some(EffectKind::Branch(vec![condition.bits, always])),
            (Operation::Switch, [tested, cases @ ..]) => {
                let mut conditions: Vec<Term> = cases.iter().map(|case| terms.eq(tested.bits, case.bits)).collect();
                let matched = terms.any(conditions.iter().copied());
                conditions.insert(0, terms.not(matched));
                Some(EffectKind::Branch(conditions))
            }
            _ => {
                let mut interpreter = Interpreter::new(terms, self.function, Side::Source);
                self.uses
                    .iter()
                    .zip(&self.operands)
                    .for_each(|(&value, scalars)| interpreter.bind(value, scalars.clone()));
                interpreter.execute(instruction).ok()?;
                Some(EffectKind::Gives(interpreter.value(instruction.result?)?.iter().map(|it| it.bits).collect()))
            }
        }
    }

    fn scalars(&mut self, operand: &Operand) -> Option<Vec<Scalar>> {
        let Content::Value(value) = operand.content else {
            return Interpreter::new(&mut self.kernel.terms, self.function, Side::Source).operand(operand).ok();
        };
        let first = self.uses.iter().position(|&used| used == value)?;
        if self.operands[first].is_empty() {
            let scalars = self.kernel.operand(&operand.ty, Spread::PerLane);
            let same = self.operands.iter_mut().zip(self.uses).filter(|(_, used)| **used == value);
            same.for_each(|(own, _)| own.clone_from(&scalars));
        }
        Some(self.operands[first].clone())
    }

    fn bits(&mut self, operand: &Operand) -> Option<Term> {
        let parts: Vec<Term> = self.scalars(operand)?.iter().map(|scalar| scalar.bits).collect();
        (!parts.is_empty()).then(|| self.kernel.terms.join(&parts))
    }

    fn address(&mut self, operand: &Operand) -> Option<Address> {
        let bits = self.bits(operand)?;
        Some(Address { parameter: None, offset: self.kernel.terms.zext(bits, 64) })
    }
}

/// Whether it lies in memory as its scalars do side by side, in whole bytes.
fn is_dense(ty: &Type) -> bool {
    !matches!(ty, Type::Void | Type::Array(..) | Type::Struct { .. }) && ty.scalars()[0].bits().is_multiple_of(8)
}
