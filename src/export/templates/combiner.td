// The combines as a combiner of their own, for LanefoldCombiner.cpp.
include "llvm/Target/Target.td"
include "llvm/Target/GlobalISel/Combine.td"
include "LanefoldCombines.td"

def LanefoldInstrInfo : InstrInfo;
def Lanefold : Target { let InstructionSet = LanefoldInstrInfo; }

def LanefoldCombiner : GICombiner<"LanefoldCombiner", [lanefold_combines]> {
  let CombineAllMethodName = "tryRules";
}
