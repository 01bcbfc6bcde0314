// Selection patterns for @TARGET@, written and proven by lanefold, the best first. Include this at the end of AMDGPU.td.

// The patterns are right on any chip that has their instructions, but another chip may have better ones.
def LanefoldChips : Predicate<"Subtarget->getCPU() == \"@TARGET@\"">;

class LanefoldPat<dag From, dag To, list<Predicate> Needs = []> : GCNPat<From, To> {
  let OtherPredicates = !listconcat([LanefoldChips], Needs);
}

// The larger of two patterns wins, and the plain select counts as large for its operands' modifiers.
class LanefoldSelectPat<dag From, dag To, list<Predicate> Needs = []> : LanefoldPat<From, To, Needs> {
  let AddedComplexity = 20;
}

@SHARED@

// Either result of an adder: the sum as i32, or the carry as i1.
def LanefoldAdder : SDTypeProfile<1, 2, [SDTCisInt<0>, SDTCisVT<1, i32>, SDTCisVT<2, i32>]>;
def LanefoldChain : SDTypeProfile<1, 3, [SDTCisInt<0>, SDTCisVT<1, i32>, SDTCisVT<2, i32>, SDTCisVT<3, i1>]>;
def lanefold_uaddo : SDNode<"ISD::UADDO", LanefoldAdder, [SDNPCommutative]>;
def lanefold_uaddo_carry : SDNode<"ISD::UADDO_CARRY", LanefoldChain>;
def lanefold_usubo_carry : SDNode<"ISD::USUBO_CARRY", LanefoldChain>;

// A select of Booleans is widened, and its result is then narrowed or masked.
def lanefold_select_i1 : PatFrags<(ops node:$p, node:$q, node:$r),
  [(trunc (i16 (select (i1 $p), (anyext (i1 $q)), (anyext (i1 $r))))),
   (trunc (i32 (select (i1 $p), (anyext (i1 $q)), (anyext (i1 $r)))))]>;
def lanefold_select_zext : PatFrags<(ops node:$p, node:$q, node:$r),
  [(and (anyext (i16 (select (i1 $p), (anyext (i1 $q)), (anyext (i1 $r))))), (i32 1)),
   (and (select (i1 $p), (anyext (i1 $q)), (anyext (i1 $r))), (i32 1))]>;

// The second result of an adder. A pattern reaches only the first, so this looks behind a copy of that.
def lanefold_behind_copy : SDNodeXForm<add, [{ return N->getOperand(0).getValue(1); }]>;
def lanefold_carry_out : OutPatFrag<(ops node:$adder),
  (i1 (lanefold_behind_copy (i32 (COPY_TO_REGCLASS $adder, VGPR_32))))>;

// Without the copies, an adder would put its carry into the pair too.
def lanefold_pair : OutPatFrag<(ops node:$low, node:$high), (REG_SEQUENCE VReg_64,
  (i32 (COPY_TO_REGCLASS $low, VGPR_32)), sub0, (i32 (COPY_TO_REGCLASS $high, VGPR_32)), sub1)>;

@RULES@
