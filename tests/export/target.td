// What the stand-ins for LLVM's two targets share. Their real descriptions are not installed.
include "llvm/Target/Target.td"

def StandInInstrInfo : InstrInfo;
def StandIn : Target { let InstructionSet = StandInInstrInfo; }

let Namespace = "StandIn" in {
  def R0 : Register<"r0">;
  def R1 : Register<"r1">;
  def P0 : Register<"p0">;
  def sub0 : SubRegIndex<32>;
  def sub1 : SubRegIndex<32, 32>;
  def R01 : RegisterWithSubRegs<"r01", [R0, R1]> { let SubRegIndices = [sub0, sub1]; }
}
def B32 : RegisterClass<"StandIn", [i32, i16], 32, (add R0, R1)>;
def B1 : RegisterClass<"StandIn", [i1], 8, (add P0)>;

class Record<dag Outs, dag Ins> : Instruction {
  let Namespace = "StandIn";
  let OutOperandList = Outs;
  let InOperandList = Ins;
}
// The tests hold the operand list of each of these to the installed LLVM's.
class Installed<dag Outs, dag Ins> : Record<Outs, Ins>;
