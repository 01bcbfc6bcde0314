// What the stand-ins for LLVM's two targets share. Their real descriptions are not installed.
include "llvm/Target/Target.td"

def StandInInstrInfo : InstrInfo;
def StandIn : Target { let InstructionSet = StandInInstrInfo; }

let Namespace = "StandIn" in {
  def R0 : Register<"r0">;
  def P0 : Register<"p0">;
}
def B32 : RegisterClass<"StandIn", [i32], 32, (add R0)>;
def B1 : RegisterClass<"StandIn", [i1], 8, (add P0)>;

class Record<dag Outs, dag Ins> : Instruction {
  let Namespace = "StandIn";
  let OutOperandList = Outs;
  let InOperandList = Ins;
}
// The tests hold the operand list of each of these to the installed LLVM's.
class Installed<dag Outs, dag Ins> : Record<Outs, Ins>;

class Guarded1<SDPatternOperator Op> : PatFrag<(ops node:$a), (Op $a), [{ return guard(N); }]>;
class Guarded2<SDPatternOperator Op> : PatFrag<(ops node:$a, node:$b), (Op $a, $b), [{ return guard(N); }]>;
