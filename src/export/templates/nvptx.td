// Selection patterns for @TARGET@, written and proven by lanefold. Include this at the end of NVPTX.td.

// A compare that gives all ones or zero. ptxas makes the same SASS of it as of setp and selp.
class LanefoldSet<string Test, string Type, SDPatternOperator Compare> : BasicNVPTXInst<
  (outs B32:$d), (ins B32:$a, B32:$b), "set." # Test # ".u32." # Type,
  [(set i32:$d, (sext (i1 (Compare i32:$a, i32:$b))))]>;

def SET_EQ_U32rr : LanefoldSet<"eq", "u32", seteq>;
def SET_NE_U32rr : LanefoldSet<"ne", "u32", setne>;
def SET_LT_S32rr : LanefoldSet<"lt", "s32", setlt>;
def SET_GE_S32rr : LanefoldSet<"ge", "s32", setge>;
def SET_LT_U32rr : LanefoldSet<"lt", "u32", setult>;
def SET_GE_U32rr : LanefoldSet<"ge", "u32", setuge>;

// Per bit, bit 4a + 2b + c of the table.
def LOP3_B32rrri : BasicNVPTXInst<(outs B32:$d), (ins B32:$a, B32:$b, B32:$c, i32imm:$table), "lop3.b32", []>,
                   Requires<[hasSM<50>, hasPTX<43>]>;

@RULES@
