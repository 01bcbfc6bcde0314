include "target.td"

class GCNPat<dag From, dag To> : Pat<From, To> {
  list<Predicate> OtherPredicates = [];
  let Predicates = OtherPredicates;
}
def VGPR_32 : RegisterClass<"StandIn", [i32], 32, (add R0, R1)>;
def VReg_64 : RegisterClass<"StandIn", [i64], 64, (add R01)>;
foreach Name = ["isGFX9Plus", "isGFX10Plus", "isWave32", "isWave64", "HasBitOp3Insts"] in
  def Name : Predicate<Name>;

foreach Name = ["NOT_B32", "BFREV_B32", "MOV_B32"] in
  def V_#Name#_e32 : Installed<(outs B32:$d), (ins B32:$a)>;
foreach Name = ["AND_B32", "OR_B32", "XOR_B32", "MIN_U32", "MAX_U32", "MIN_I32", "MAX_I32", "MUL_LO_U32", "MUL_HI_U32",
                "BCNT_U32_B32", "LSHLREV_B32", "LSHRREV_B32", "ASHRREV_I32"] in
  def V_#Name#_e64 : Installed<(outs B32:$d), (ins B32:$a, B32:$b)>;
foreach Name = ["BFI_B32", "ADD3_U32", "XAD_U32", "AND_OR_B32", "OR3_B32", "XOR3_B32", "MIN3_U32", "MAX3_U32",
                "MIN3_I32", "MAX3_I32", "MED3_U32", "MED3_I32"] in
  def V_#Name#_e64 : Installed<(outs B32:$d), (ins B32:$a, B32:$b, B32:$c)>;
foreach Name = ["ADD", "SUB"] in {
  def V_#Name#_U32_e64 : Installed<(outs B32:$d), (ins B32:$a, B32:$b, i1imm:$clamp)>;
  def V_#Name#_I32_e64 : Installed<(outs B32:$d), (ins B32:$a, B32:$b, i1imm:$clamp)>;
  def V_#Name#_CO_U32_e64 : Installed<(outs B32:$d, B1:$carry), (ins B32:$a, B32:$b, i1imm:$clamp)>;
}
foreach Name = ["ADDC", "SUBB"] in
  def V_#Name#_U32_e64 : Installed<(outs B32:$d, B1:$carry), (ins B32:$a, B32:$b, B1:$c, i1imm:$clamp)>;
foreach Name = ["EQ_U32", "NE_U32", "LT_U32", "GE_U32", "LT_I32", "GE_I32"] in
  def V_CMP_#Name#_e64 : Installed<(outs B1:$d), (ins B32:$a, B32:$b)>;
def S_MOV_B32 : Installed<(outs B32:$d), (ins B32:$a)>;
def V_CNDMASK_B32_e64 : Installed<(outs B32:$d), (ins i32imm:$am, B32:$a, i32imm:$bm, B32:$b, B1:$c)>;
def V_SAD_U32_e64 : Installed<(outs B32:$d), (ins B32:$a, B32:$b, B32:$c, i1imm:$clamp)>;
def V_BITOP3_B32_e64 : Installed<(outs B32:$d), (ins B32:$a, B32:$b, B32:$c, i32imm:$table)>;
foreach Wave = ["B32", "B64"] in {
  foreach Name = ["AND_", "OR_", "XOR_"] in
    def S_#Name#Wave : Installed<(outs B1:$d), (ins B1:$a, B1:$b)>;
}

include "LanefoldPatterns.td"
