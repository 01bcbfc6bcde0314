//! The modelled intrinsics: their names and types.

use super::instruction::Signedness::{self, Signed, Unsigned};
use super::instruction::{Binary, element, with_element};
use crate::target::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    WithOverflow(Binary, Signedness),
    Saturating(Binary, Signedness),
    Extreme(Extreme),
    Abs,
    ThreeWay(Signedness),
    FunnelLeft,
    FunnelRight,
    Popcount,
    LeadingZeros,
    TrailingZeros,
    ByteSwap,
    BitReverse,
    BitField(Signedness),
    /// The instruction of this name, on this many words.
    Amd(&'static str, usize),
    Nvidia(&'static str, usize),
    /// Of elements of this size. `None` where each operand comes after a flag that says whether it is signed.
    AmdDot(u8, Option<Signedness>),
    /// `dp2a`, with whether it takes the upper bytes as a third argument.
    NvidiaHalfDot([Signedness; 2]),
    FloatAbs,
    CopySign,
    FloatClass,
    Reduce(Binary),
    ReduceExtreme(Extreme),
    Expect,
    Assume,
    Wave(Wave),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extreme {
    Min(Signedness),
    Max(Signedness),
}

/// Operations that look across lanes. The votes are NVIDIA's, and take a member mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wave {
    Ballot,
    InverseBallot,
    ReadFirstLane,
    VoteBallot,
    VoteAny,
    VoteAll,
    VoteSame,
}

/// Names without `llvm.` and without the suffixes for overloaded types.
const NAMES: &[(&str, Intrinsic)] = &[
    ("uadd.with.overflow", Intrinsic::WithOverflow(Binary::Add, Unsigned)),
    ("sadd.with.overflow", Intrinsic::WithOverflow(Binary::Add, Signed)),
    ("usub.with.overflow", Intrinsic::WithOverflow(Binary::Sub, Unsigned)),
    ("ssub.with.overflow", Intrinsic::WithOverflow(Binary::Sub, Signed)),
    ("umul.with.overflow", Intrinsic::WithOverflow(Binary::Mul, Unsigned)),
    ("smul.with.overflow", Intrinsic::WithOverflow(Binary::Mul, Signed)),
    ("uadd.sat", Intrinsic::Saturating(Binary::Add, Unsigned)),
    ("sadd.sat", Intrinsic::Saturating(Binary::Add, Signed)),
    ("usub.sat", Intrinsic::Saturating(Binary::Sub, Unsigned)),
    ("ssub.sat", Intrinsic::Saturating(Binary::Sub, Signed)),
    ("ushl.sat", Intrinsic::Saturating(Binary::Shl, Unsigned)),
    ("sshl.sat", Intrinsic::Saturating(Binary::Shl, Signed)),
    ("umin", Intrinsic::Extreme(Extreme::Min(Unsigned))),
    ("smin", Intrinsic::Extreme(Extreme::Min(Signed))),
    ("umax", Intrinsic::Extreme(Extreme::Max(Unsigned))),
    ("smax", Intrinsic::Extreme(Extreme::Max(Signed))),
    ("abs", Intrinsic::Abs),
    ("ucmp", Intrinsic::ThreeWay(Unsigned)),
    ("scmp", Intrinsic::ThreeWay(Signed)),
    ("fshl", Intrinsic::FunnelLeft),
    ("fshr", Intrinsic::FunnelRight),
    ("ctpop", Intrinsic::Popcount),
    ("ctlz", Intrinsic::LeadingZeros),
    ("cttz", Intrinsic::TrailingZeros),
    ("bswap", Intrinsic::ByteSwap),
    ("bitreverse", Intrinsic::BitReverse),
    ("fabs", Intrinsic::FloatAbs),
    ("copysign", Intrinsic::CopySign),
    ("is.fpclass", Intrinsic::FloatClass),
    ("vector.reduce.add", Intrinsic::Reduce(Binary::Add)),
    ("vector.reduce.mul", Intrinsic::Reduce(Binary::Mul)),
    ("vector.reduce.and", Intrinsic::Reduce(Binary::And)),
    ("vector.reduce.or", Intrinsic::Reduce(Binary::Or)),
    ("vector.reduce.xor", Intrinsic::Reduce(Binary::Xor)),
    ("vector.reduce.umin", Intrinsic::ReduceExtreme(Extreme::Min(Unsigned))),
    ("vector.reduce.smin", Intrinsic::ReduceExtreme(Extreme::Min(Signed))),
    ("vector.reduce.umax", Intrinsic::ReduceExtreme(Extreme::Max(Unsigned))),
    ("vector.reduce.smax", Intrinsic::ReduceExtreme(Extreme::Max(Signed))),
    ("expect", Intrinsic::Expect),
    ("assume", Intrinsic::Assume),
    ("amdgcn.class", Intrinsic::FloatClass),
    ("amdgcn.ubfe", Intrinsic::BitField(Unsigned)),
    ("amdgcn.sbfe", Intrinsic::BitField(Signed)),
    ("amdgcn.perm", Intrinsic::Amd("v_perm_b32", 3)),
    ("amdgcn.alignbyte", Intrinsic::Amd("v_alignbyte_b32", 3)),
    ("amdgcn.mul.u24", Intrinsic::Amd("v_mul_u32_u24", 2)),
    ("amdgcn.mul.i24", Intrinsic::Amd("v_mul_i32_i24", 2)),
    ("amdgcn.mulhi.u24", Intrinsic::Amd("v_mul_hi_u32_u24", 2)),
    ("amdgcn.mulhi.i24", Intrinsic::Amd("v_mul_hi_i32_i24", 2)),
    ("amdgcn.sad.u8", Intrinsic::Amd("v_sad_u8", 3)),
    ("amdgcn.sad.hi.u8", Intrinsic::Amd("v_sad_hi_u8", 3)),
    ("amdgcn.sad.u16", Intrinsic::Amd("v_sad_u16", 3)),
    ("amdgcn.msad.u8", Intrinsic::Amd("v_msad_u8", 3)),
    ("amdgcn.lerp", Intrinsic::Amd("v_lerp_u8", 3)),
    ("amdgcn.udot2", Intrinsic::AmdDot(16, Some(Unsigned))),
    ("amdgcn.udot4", Intrinsic::AmdDot(8, Some(Unsigned))),
    ("amdgcn.udot8", Intrinsic::AmdDot(4, Some(Unsigned))),
    ("amdgcn.sdot2", Intrinsic::AmdDot(16, Some(Signed))),
    ("amdgcn.sdot4", Intrinsic::AmdDot(8, Some(Signed))),
    ("amdgcn.sdot8", Intrinsic::AmdDot(4, Some(Signed))),
    ("amdgcn.sudot4", Intrinsic::AmdDot(8, None)),
    ("amdgcn.sudot8", Intrinsic::AmdDot(4, None)),
    ("nvvm.prmt", Intrinsic::Nvidia("prmt.b32", 3)),
    ("nvvm.prmt.f4e", Intrinsic::Nvidia("prmt.b32.f4e", 3)),
    ("nvvm.prmt.b4e", Intrinsic::Nvidia("prmt.b32.b4e", 3)),
    ("nvvm.prmt.rc8", Intrinsic::Nvidia("prmt.b32.rc8", 2)),
    ("nvvm.prmt.ecl", Intrinsic::Nvidia("prmt.b32.ecl", 2)),
    ("nvvm.prmt.ecr", Intrinsic::Nvidia("prmt.b32.ecr", 2)),
    ("nvvm.prmt.rc16", Intrinsic::Nvidia("prmt.b32.rc16", 2)),
    ("nvvm.idp4a.u.u", Intrinsic::Nvidia("dp4a.u32.u32", 3)),
    ("nvvm.idp4a.u.s", Intrinsic::Nvidia("dp4a.u32.s32", 3)),
    ("nvvm.idp4a.s.u", Intrinsic::Nvidia("dp4a.s32.u32", 3)),
    ("nvvm.idp4a.s.s", Intrinsic::Nvidia("dp4a.s32.s32", 3)),
    ("nvvm.idp2a.u.u", Intrinsic::NvidiaHalfDot([Unsigned, Unsigned])),
    ("nvvm.idp2a.u.s", Intrinsic::NvidiaHalfDot([Unsigned, Signed])),
    ("nvvm.idp2a.s.u", Intrinsic::NvidiaHalfDot([Signed, Unsigned])),
    ("nvvm.idp2a.s.s", Intrinsic::NvidiaHalfDot([Signed, Signed])),
    ("nvvm.bmsk.wrap", Intrinsic::Nvidia("bmsk.wrap.b32", 2)),
    ("nvvm.bmsk.clamp", Intrinsic::Nvidia("bmsk.clamp.b32", 2)),
    ("nvvm.sext.wrap", Intrinsic::Nvidia("szext.wrap.s32", 2)),
    ("nvvm.sext.clamp", Intrinsic::Nvidia("szext.clamp.s32", 2)),
    ("nvvm.zext.wrap", Intrinsic::Nvidia("szext.wrap.u32", 2)),
    ("nvvm.zext.clamp", Intrinsic::Nvidia("szext.clamp.u32", 2)),
    ("nvvm.mulhi.ui", Intrinsic::Nvidia("mul.hi.u32", 2)),
    ("nvvm.mulhi.i", Intrinsic::Nvidia("mul.hi.s32", 2)),
    ("nvvm.mul24.ui", Intrinsic::Nvidia("mul24.lo.u32", 2)),
    ("nvvm.mul24.i", Intrinsic::Nvidia("mul24.lo.s32", 2)),
    ("nvvm.sad.ui", Intrinsic::Nvidia("sad.u32", 3)),
    ("nvvm.sad.i", Intrinsic::Nvidia("sad.s32", 3)),
    ("amdgcn.ballot", Intrinsic::Wave(Wave::Ballot)),
    ("amdgcn.inverse.ballot", Intrinsic::Wave(Wave::InverseBallot)),
    ("amdgcn.readfirstlane", Intrinsic::Wave(Wave::ReadFirstLane)),
    ("nvvm.vote.ballot.sync", Intrinsic::Wave(Wave::VoteBallot)),
    ("nvvm.vote.any.sync", Intrinsic::Wave(Wave::VoteAny)),
    ("nvvm.vote.all.sync", Intrinsic::Wave(Wave::VoteAll)),
    ("nvvm.vote.uni.sync", Intrinsic::Wave(Wave::VoteSame)),
];

/// Whether calls to `callee` only leave notes for debuggers and optimizers.
pub fn is_marker(callee: &str) -> bool {
    let markers = ["llvm.dbg.", "llvm.lifetime.", "llvm.experimental.noalias.scope.decl", "llvm.donothing"];
    markers.iter().any(|marker| callee.starts_with(marker))
}

impl Intrinsic {
    pub fn named(callee: &str) -> Option<Self> {
        let name = callee.strip_prefix("llvm.")?;
        let mut name = name.strip_prefix("experimental.").unwrap_or(name);
        while let Some((stem, suffix)) = name.rsplit_once('.')
            && matches!(suffix.as_bytes(), [b'i' | b'f' | b'v' | b'p', b'0'..=b'9', ..])
            && NAMES.iter().all(|(known, _)| *known != name)
        {
            name = stem;
        }
        NAMES.iter().find(|(known, _)| *known == name).map(|&(_, intrinsic)| intrinsic)
    }

    pub fn accepts(self, arguments: &[&Type], result: &Type) -> bool {
        use Intrinsic::*;
        let Some(&first) = arguments.first() else { return false };
        let (bit, word) = (&Type::Int(1), &Type::Int(32));
        let bits = &with_element(first, Type::Int(1));
        let is = |expected: &[&Type], gives: &Type| arguments == expected && result == gives;
        let float = matches!(element(first), Type::Float(_));
        match self {
            FloatAbs => float && is(&[first], first),
            CopySign => float && is(&[first, first], first),
            FloatClass => float && is(&[first, word], bits),
            Wave(self::Wave::ReadFirstLane) => is(&[first], first),
            _ if !matches!(element(first), Type::Int(_)) => false,
            WithOverflow(..) => {
                is(&[first, first], &Type::Struct { fields: vec![first.clone(), bits.clone()], packed: false })
            }
            Saturating(..) | Extreme(_) | Expect => is(&[first, first], first),
            Abs | LeadingZeros | TrailingZeros => is(&[first, bit], first),
            ThreeWay(_) => {
                let sign = element(result);
                matches!(sign, Type::Int(2..)) && is(&[first, first], &with_element(first, sign.clone()))
            }
            FunnelLeft | FunnelRight => is(&[first, first, first], first),
            Popcount | BitReverse => is(&[first], first),
            ByteSwap => element(first).bits().is_multiple_of(16) && is(&[first], first),
            BitField(_) => is(&[word, word, word], word),
            Amd(_, count) | Nvidia(_, count) => is(&vec![word; count], word),
            AmdDot(16, _) => *first == Type::Vector(2, Box::new(Type::Int(16))) && is(&[first, first, word, bit], word),
            AmdDot(_, Some(_)) => is(&[word, word, word, bit], word),
            AmdDot(_, None) => is(&[bit, word, bit, word, word, bit], word),
            NvidiaHalfDot(_) => is(&[word, word, bit, word], word),
            Reduce(_) | ReduceExtreme(_) => is(&[first], element(first)),
            Assume => is(&[bit], &Type::Void),
            Wave(self::Wave::Ballot) => matches!(result, Type::Int(32 | 64)) && is(&[bit], result),
            Wave(self::Wave::InverseBallot) => matches!(first, Type::Int(32 | 64)) && is(&[first], bit),
            Wave(self::Wave::VoteBallot) => is(&[word, bit], word),
            Wave(_) => is(&[word, bit], bit),
        }
    }
}
