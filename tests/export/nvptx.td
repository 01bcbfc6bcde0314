include "target.td"

foreach Name = ["NOT_b32", "NEG_S32", "ABS_S32"] in
  def Name : Installed<(outs B32:$d), (ins B32:$a)>;
foreach Name = ["AND_b32", "OR_b32", "XOR_b32", "ADD32", "SUB32", "MULT32", "UMIN32", "UMAX32", "SMIN32", "SMAX32",
                "SHL32_", "SRL32_", "SRA32_"] in {
  def Name#rr : Installed<(outs B32:$d), (ins B32:$a, B32:$b)>;
  def Name#ri : Installed<(outs B32:$d), (ins B32:$a, i32imm:$b)>;
}
foreach Name = ["AND", "OR", "XOR"] in
  def Name#_predrr : Installed<(outs B1:$d), (ins B1:$a, B1:$b)>;
def NOT_pred : Installed<(outs B1:$d), (ins B1:$a)>;
def MOV_B32_i : Installed<(outs B32:$d), (ins i32imm:$a)>;
def SELP_b32rr : Installed<(outs B32:$d), (ins B32:$a, B32:$b, B1:$p)>;
def SELP_b32ri : Installed<(outs B32:$d), (ins B32:$a, i32imm:$b, B1:$p)>;
def SELP_b32ir : Installed<(outs B32:$d), (ins i32imm:$a, B32:$b, B1:$p)>;
def SELP_b32ii : Installed<(outs B32:$d), (ins i32imm:$a, i32imm:$b, B1:$p)>;
def SETP_i32rr : Installed<(outs B1:$d), (ins B32:$a, B32:$b, i32imm:$mode)>;
def SETP_i32ri : Installed<(outs B1:$d), (ins B32:$a, i32imm:$b, i32imm:$mode)>;

include "LanefoldPatterns.td"
