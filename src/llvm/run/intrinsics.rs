//! The intrinsics that only a whole run has: facts of the launch, barriers, copies and buffers. Proofs trust this.
//!
//! Each is a term, an access, a fence or a signal, made by the same code that gives the instruction its meaning. One
//! that is not listed here stops the run. Advice to the scheduler is the only thing that is passed over.

use itertools::Itertools;

use super::{Runner, Running, defined};
use crate::llvm::Scalar;
use crate::llvm::instruction::Operand;
use crate::llvm::whole::Manner;
use crate::machine::{Access, Contact, Followed, Passed, Port, Signal, Space, World, join_bytes, split_bytes};
use crate::target::gcn::{Abi, BufferUse, Implicit, meaning_of};
use crate::target::{Type, ptx};
use crate::term::{FloatOrder, Term};

/// Intrinsics that are one instruction each, on words.
const INSTRUCTIONS: [(&str, &str); 8] = [
    ("mbcnt.lo", "v_mbcnt_lo_u32_b32"),
    ("mbcnt.hi", "v_mbcnt_hi_u32_b32"),
    ("mul.u24", "v_mul_u32_u24"),
    ("mul.i24", "v_mul_i32_i24"),
    ("mulhi.u24", "v_mul_hi_u32_u24"),
    ("mulhi.i24", "v_mul_hi_i32_i24"),
    ("alignbyte", "v_alignbyte_b32"),
    ("sffbh", "v_ffbh_i32"),
];

/// They only advise the compiler or the scheduler.
const ADVICE: [&str; 7] = [
    "amdgcn.sched.barrier",
    "amdgcn.sched.group.barrier",
    "amdgcn.iglp.opt",
    "amdgcn.s.sleep",
    "amdgcn.s.setprio",
    "amdgcn.s.nop",
    "sideeffect",
];

/// The name without the suffixes for overloaded types.
fn stem(mut name: &str) -> &str {
    while let Some((stem, suffix)) = name.rsplit_once('.')
        && matches!(suffix.as_bytes(), [b'i' | b'f' | b'v' | b'p', b'0'..=b'9', ..] | [b'b', b'f', b'1', b'6', ..])
    {
        name = stem;
    }
    name
}

impl Runner<'_> {
    /// `name` is without `llvm.`.
    pub(super) fn intrinsic(&mut self, name: &str, step: &Running, world: &mut dyn World) -> Followed<Vec<Scalar>> {
        let known = match (stem(name), &step.operands.concat()[..]) {
            ("memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline", _) => {
                Some(self.copy(step, world).map(|()| Vec::new()))
            }
            ("ptrmask", &[pointer, mask]) if world.terms().width(pointer.bits) == world.terms().width(mask.bits) => {
                let terms = world.terms();
                Some(Ok(vec![Scalar {
                    bits: terms.and(pointer.bits, mask.bits),
                    poison: terms.or(pointer.poison, mask.poison),
                }]))
            }
            (stem, _) if ADVICE.contains(&stem) => Some(Ok(Vec::new())),
            (stem, _) => match (stem.split_once('.'), &self.interface.abi) {
                (Some(("amdgcn", rest)), Some(abi)) => self.amd(rest, abi, step, world),
                (Some(("nvvm", rest)), None) => self.nvidia(rest, step, world),
                _ => None,
            },
        };
        let known = known.or_else(|| self.float_intrinsic(stem(name), step, world));
        known.unwrap_or_else(|| Err(format!("a call to @llvm.{name:.200} is not modelled")))
    }

    fn amd(&self, name: &str, abi: &Abi, step: &Running, world: &mut dyn World) -> Option<Followed<Vec<Scalar>>> {
        let (operands, when) = (step.operands.concat(), step.when);
        if let Some(input) = Implicit::read_by(name) {
            return Some(abi.value(input, world).map(|bits| defined(world, [bits])));
        }
        if let Some(usage) = BufferUse::of_intrinsic(name, step.instruction.operands.first().map(|it| &it.ty), step.ty)
        {
            return Some(self.buffer(&usage, abi, step, world));
        }
        let (terms, nothing) = (world.terms(), |()| Vec::new());
        let poison = terms.any(operands.iter().map(|operand| operand.poison));
        let bits = operands.iter().map(|operand| operand.bits).collect_vec();
        Some(match name {
            "wavefrontsize" => Ok(vec![Scalar { bits: terms.constant(terms.lanes().into(), 32), poison }]),
            "s.waitcnt" => {
                let steps = abi.wait_steps(terms.as_u64(*bits.first()?)?)?;
                world.fence(steps, when).map(nothing)
            }
            "wave.barrier" => world.fence(Vec::new(), when).map(nothing),
            "s.barrier" if abi.is_one_wave() => world.fence(Vec::new(), when).map(nothing),
            "s.barrier" => world.signal(&Signal::new(Signal::BARRIER, when, Contact::Synchronizes)).map(|_| Vec::new()),
            "icmp" | "fcmp" if !step.instruction.has_bfloat() && self.function.float_attributes().is_empty() => {
                let holds = compare(&bits, name == "fcmp", world)?;
                let terms = world.terms();
                let [mask, poisoned] = [holds, poison].map(|condition| {
                    let voting = terms.and(condition, when);
                    terms.ballot(voting)
                });
                let bits = (step.ty.bits() >= terms.lanes()).then(|| terms.zext(mask, step.ty.bits()))?;
                Ok(vec![Scalar { bits, poison: terms.nonzero(poisoned) }])
            }
            // A lane that is off holds nothing of the source's.
            "readlane" => {
                let [value, lane] = bits[..] else { return None };
                let is_on = terms.is_uniform(lane).then(|| terms.read_lane(when, lane))?;
                let (is_off, theirs) = (terms.not(is_on), terms.read_lane(poison, lane));
                Ok(vec![Scalar { bits: terms.read_lane(value, lane), poison: terms.any([poison, theirs, is_off]) }])
            }
            _ => {
                let &(_, instruction) = INSTRUCTIONS.iter().find(|(known, _)| *known == name)?;
                Ok(vec![Scalar { bits: meaning_of(instruction, terms, &bits)?, poison }])
            }
        })
    }

    fn buffer(&self, usage: &BufferUse, abi: &Abi, step: &Running, world: &mut dyn World) -> Followed<Vec<Scalar>> {
        let words = |scalars: &Vec<Scalar>, world: &mut dyn World| {
            let terms = world.terms();
            let bytes = scalars.iter().flat_map(|&scalar| split_bytes(terms, scalar)).collect_vec();
            bytes.chunks(4).map(|word| join_bytes(terms, word)).collect_vec()
        };
        let Some((policy, operands)) = step.operands.split_last() else {
            return Err("this call is not modelled".into());
        };
        let is_whole = |operand: &Operand| operand.ty.scalars().iter().all(|ty| ty.bits() % 8 == 0);
        let policy = world.terms().as_u64(policy[0].bits).and_then(|bits| usage.coherence_of_intrinsic(bits, abi));
        let Some(coherence) = policy.filter(|_| step.instruction.operands.iter().all(is_whole)) else {
            return Err("a swizzled or volatile buffer, or one of this type, is not modelled".into());
        };
        let mut signal = usage.signal(coherence, step.when);
        let operands = operands.iter().flat_map(|scalars| words(scalars, world)).collect_vec();
        signal.operands =
            (0..).zip(operands).map(|(number, value)| Passed { port: Port::Nth(number), low: 0, value }).collect();
        let (words, terms) = (world.signal(&signal)?, world.terms());
        if *step.ty == Type::Void {
            return Ok(Vec::new());
        }
        let (whole, width) = (terms.join(&words), step.ty.scalars()[0].bits());
        let bits =
            (0..step.ty.bits()).step_by(width as usize).map(|low| terms.extract(whole, low, width)).collect_vec();
        Ok(defined(world, bits))
    }

    fn nvidia(&self, name: &str, step: &Running, world: &mut dyn World) -> Option<Followed<Vec<Scalar>>> {
        let (operands, when) = (step.operands.concat(), step.when);
        if let Some(register) = name.strip_prefix("read.ptx.sreg.") {
            let value =
                ptx::special_register(&register.replace("lanemask.", "lanemask_"), step.ty.bits(), when, world)?;
            return Some(value.map(|bits| defined(world, [bits])));
        }
        if name.starts_with("ldu.global.") || name.starts_with("ldg.global.") {
            let align = world
                .terms()
                .as_u64(operands.get(1)?.bits)
                .filter(|align| align.is_power_of_two() && *align <= 1 << 12)?;
            let manner = Manner { is_invariant: true, ..Manner::plain(align as u32) };
            let access = self.access(&step.instruction.operands[0], operands[0], manner, when, world).ok()?;
            return Some(self.load_value(step.ty, &Access { space: Space::Global, ..access }, true, world));
        }
        if name.starts_with("membar.") {
            let request = ptx::of_fence(&name.split('.').collect_vec())?;
            return Some(world.fence(ptx::fence_steps(&request), when).map(|()| Vec::new()));
        }
        let mut signal = ptx::signal_of_intrinsic(name, when)?;
        signal.operands =
            (0..).zip(operands).map(|(number, value)| Passed { port: Port::Nth(number), low: 0, value }).collect();
        if name == "barrier0" {
            let first = world.terms().constant(0, 32);
            signal.pass(world.terms(), Port::Nth(0), first);
        }
        let parts = |words: Vec<Term>, world: &mut dyn World| {
            let bits = words
                .into_iter()
                .zip(step.ty.scalars())
                .map(|(word, ty)| world.terms().zext(word, ty.bits()))
                .collect_vec();
            defined(world, bits)
        };
        Some(world.signal(&signal).map(|words| parts(words, world)))
    }
}

/// The compare that the last operand names by LLVM's number for it.
fn compare(operands: &[Term], is_float: bool, world: &mut dyn World) -> Option<Term> {
    let (&[left, right, predicate], terms) = (operands, world.terms()) else { return None };
    let (holds, is_negated) = match (terms.as_u64(predicate)?, is_float) {
        _ if terms.width(left) != terms.width(right) || !matches!(terms.width(left), 1 | 16 | 32 | 64) => return None,
        (order @ 1..=14, true) => (terms.float_compare(FloatOrder(order as u8), left, right), false),
        (number @ (32 | 33), false) => (terms.eq(left, right), number == 33),
        (number @ (34 | 37), false) => (terms.ult(right, left), number == 37),
        (number @ (35 | 36), false) => (terms.ult(left, right), number == 35),
        (number @ (38 | 41), false) => (terms.slt(right, left), number == 41),
        (number @ (39 | 40), false) => (terms.slt(left, right), number == 39),
        _ => return None,
    };
    Some(terms.literal(holds, !is_negated))
}
