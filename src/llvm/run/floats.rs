//! The names of float operations, as `machine::float` has them. Proofs trust this.
//!
//! Fast-math flags other than `contract` are passed over here, which only makes a source more defined.

use itertools::Itertools;

use super::{Runner, Running};
use crate::llvm::Scalar;
use crate::llvm::instruction::element;
use crate::machine::{Followed, World, float, float_name, loose_float};
use crate::target::Type;

/// Intrinsics, each with its operation and modifiers. The last four are these only for halves, or with `afn`.
const INTRINSICS: [(&str, &str); 35] = [
    ("fma", "fma"),
    ("fmuladd", "fma"),
    ("sqrt", "sqrt"),
    ("minnum", "min"),
    ("maxnum", "max"),
    ("minimum", "min.nan"),
    ("maximum", "max.nan"),
    ("canonicalize", "canonicalize"),
    ("floor", "cvt.rmi"),
    ("ceil", "cvt.rpi"),
    ("trunc", "cvt.rzi"),
    ("rint", "cvt.rni"),
    ("nearbyint", "cvt.rni"),
    ("roundeven", "cvt.rni"),
    ("ldexp", "ldexp"),
    ("amdgcn.rcp", "rcp.approx"),
    ("amdgcn.rsq", "rsqrt.approx"),
    ("amdgcn.sqrt", "sqrt.approx"),
    ("amdgcn.exp2", "ex2.approx"),
    ("amdgcn.log", "lg2.approx"),
    ("amdgcn.sin", "sin.turns"),
    ("amdgcn.cos", "cos.turns"),
    ("amdgcn.fract", "fract"),
    ("amdgcn.fmed3", "med3"),
    ("amdgcn.frexp.mant", "mantissa"),
    ("amdgcn.div.fixup", "fixup"),
    ("amdgcn.fmul.legacy", "mul.legacy"),
    ("amdgcn.cubeid", "cubeid"),
    ("amdgcn.cubema", "cubema"),
    ("amdgcn.cubesc", "cubesc"),
    ("amdgcn.cubetc", "cubetc"),
    ("exp2", "ex2.approx"),
    ("log2", "lg2.approx"),
    ("sin", "sin.approx"),
    ("cos", "cos.approx"),
];

/// NVIDIA's intrinsics that are named as their instructions are.
const NVIDIA: &str = "add mul div fma fmin fmax sqrt rsqrt rcp ex2 lg2 sin cos";

/// The `f32` values that these equal, if they are of 16 bits.
pub fn widen_bfloats(scalars: &[Scalar], ty: &Type, world: &mut dyn World) -> Vec<Scalar> {
    let terms = world.terms();
    let zeros = terms.constant(0, 16);
    let widen = |scalar: &Scalar| match element(ty) {
        Type::Float(16) => Scalar { bits: terms.concat(scalar.bits, zeros), ..*scalar },
        _ => *scalar,
    };
    scalars.iter().map(widen).collect()
}

fn type_name(ty: &Type, step: &Running, is_signed: bool) -> Followed<String> {
    match element(ty) {
        Type::Float(16) if step.instruction.has_bfloat() => Ok("bf16".into()),
        Type::Float(bits) => Ok(format!("f{bits}")),
        Type::Int(bits @ ..=64) => {
            Ok(format!("{}{}", if is_signed { 's' } else { 'u' }, bits.next_power_of_two().max(16)))
        }
        _ => Err("a conversion of this type is not modelled".into()),
    }
}

impl Runner<'_> {
    /// An instruction of arithmetic or conversion.
    pub(super) fn arithmetic(&self, step: &Running, world: &mut dyn World) -> Followed<Vec<Scalar>> {
        let (opcode, from) = (&*step.instruction.opcode, &step.instruction.operands[0].ty);
        let (modifier, is_signed) = match opcode {
            "fadd" | "fsub" | "fmul" | "fdiv" | "frem" => return self.each_float(&opcode[1..], true, step, world),
            "fptosi" | "fptoui" => (Some("rzi"), opcode == "fptosi"),
            _ => (None, opcode == "sitofp"),
        };
        // AMD converts integers of 16 bits only to and from halves.
        let has_half =
            [from, step.ty].iter().any(|ty| *element(ty) == Type::Float(16)) && !step.instruction.has_bfloat();
        let least = if self.interface.abi.is_some() && !has_half { 32 } else { 16 };
        let [to, from] = [step.ty, from].map(|ty| match element(ty) {
            Type::Int(bits) => Type::Int(bits.next_power_of_two().max(least)),
            other => other.clone(),
        });
        let types = [type_name(&to, step, is_signed)?, type_name(&from, step, is_signed)?];
        let flushes =
            (from == Type::Float(32) || to == Type::Float(32) && matches!(from, Type::Float(_))) && self.flushes();
        let name = float_name("cvt", modifier.into_iter().chain(flushes.then_some("ftz")), &[&types[0], &types[1]]);
        let convert = |&scalar: &Scalar| {
            let extend = if is_signed { crate::term::Terms::sext } else { crate::term::Terms::zext };
            let argument = Scalar { bits: extend(world.terms(), scalar.bits, from.bits()), ..scalar };
            let result = float(world, &name, &[argument], to.bits(), step.when)?;
            Ok(Scalar { bits: world.terms().zext(result, element(step.ty).bits()), ..scalar })
        };
        step.operands[0].iter().map(convert).collect()
    }

    /// `None` unless `name` is that of an intrinsic on floats.
    pub(super) fn float_intrinsic(
        &self,
        name: &str,
        step: &Running,
        world: &mut dyn World,
    ) -> Option<Followed<Vec<Scalar>>> {
        if !matches!(element(step.ty), Type::Float(_)) || step.operands.is_empty() {
            return None;
        }
        if let Some(&(_, operation)) = INTRINSICS.iter().find(|(known, _)| *known == name) {
            let may_be_rough = element(step.ty).bits() == 16
                || step.instruction.pattern.split(' ').any(|word| matches!(word, "afn" | "fast"));
            let is_named_so = name.starts_with("amdgcn.") || !operation.ends_with(".approx");
            return (is_named_so || may_be_rough).then(|| self.each_float(operation, true, step, world));
        }
        let words = name.strip_prefix("nvvm.")?.split('.').filter(|word| !matches!(*word, "f" | "d")).join(".");
        let operation = words.split('.').next().filter(|first| NVIDIA.split(' ').any(|known| known == *first))?;
        Some(self.each_float(&words[usize::from(matches!(operation, "fmin" | "fmax"))..], false, step, world))
    }

    /// Whether PTX must say `.ftz` of an operation on `f32`. AMD's chips have a mode instead.
    fn flushes(&self) -> bool {
        self.interface.abi.is_none() && self.function.denormal_mode(32) == "preserve-sign"
    }

    /// Applies the operation and modifiers in `words` to each element.
    fn each_float(
        &self,
        words: &str,
        follows_mode: bool,
        step: &Running,
        world: &mut dyn World,
    ) -> Followed<Vec<Scalar>> {
        let (ty, width, mut words) = (type_name(step.ty, step, true)?, element(step.ty).bits(), words.split('.'));
        let operation = words.next().unwrap_or_default();
        let flushes = follows_mode && width == 32 && self.flushes();
        let types = if operation == "cvt" { vec![&*ty; 2] } else { vec![&*ty] };
        let name = float_name(operation, words.chain(flushes.then_some("ftz")), &types);
        let is_loose = matches!(&*step.instruction.opcode, "fadd" | "fsub" | "fmul") && step.instruction.may_contract();
        let element = |position: usize| {
            let arguments = step.operands.iter().map(|scalars| scalars[position % scalars.len()]).collect_vec();
            let (terms, sign) = (world.terms(), 1 << (width - 1));
            let bits = match arguments[..] {
                // The old spelling of `fneg`. Its NaN may be any, and so the one that `fneg` gives.
                [zero, value] if operation == "sub" && terms.as_u64(zero.bits) == Some(sign) => {
                    terms.xor(value.bits, zero.bits)
                }
                _ => loose_float(world, (&name, is_loose), &arguments, width, step.when)?,
            };
            Ok(Scalar { bits, poison: world.terms().any(arguments.iter().map(|argument| argument.poison)) })
        };
        (0..step.ty.scalars().len()).map(element).collect()
    }
}
