// Runs LanefoldCombines.td in a stock llc 22, straight after IR translation.
//
//   llvm-tblgen-22 -I$(llvm-config-22 --includedir) -gen-global-isel-combiner
//       -combiners=LanefoldCombiner LanefoldCombiner.td -o LanefoldCombiner.inc
//   clang++-22 $(llvm-config-22 --cxxflags) -fPIC -shared LanefoldCombiner.cpp -o combiner.so
//   llc-22 -load ./combiner.so -global-isel in.ll

#include "LanefoldCombines.h"
#include "llvm/CodeGen/GlobalISel/Combiner.h"
#include "llvm/CodeGen/GlobalISel/CombinerInfo.h"
#include "llvm/CodeGen/GlobalISel/GIMatchTableExecutorImpl.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

#define DEBUG_TYPE "lanefold-combiner"
#define GET_GICOMBINER_DEPS
#include "LanefoldCombiner.inc"
#undef GET_GICOMBINER_DEPS

using namespace llvm;

namespace {
using LanefoldSubtarget = TargetSubtargetInfo;

#define GET_GICOMBINER_TYPES
#include "LanefoldCombiner.inc"
#undef GET_GICOMBINER_TYPES

class LanefoldCombiner : public Combiner {
  const LanefoldCombinerRuleConfig &RuleConfig;
  const LanefoldSubtarget &STI;
  const CombinerHelper Helper;
  const bool OnlyBooleans;
  /// Every rule lowers the cost by itself. This bounds them in any context too.
  mutable unsigned RewritesLeft;

  bool tryRules(MachineInstr &MI) const;

public:
  LanefoldCombiner(MachineFunction &MF, CombinerInfo &Info, const LanefoldCombinerRuleConfig &Config, bool OnlyBooleans);

  static const char *getName() { return DEBUG_TYPE; }

  bool tryCombineAll(MachineInstr &MI) const override {
    auto IsBoolean = [&](const MachineOperand &Def) { return MRI.getType(Def.getReg()) == LLT::scalar(1); };
    if (!RewritesLeft || (OnlyBooleans && none_of(MI.all_defs(), IsBoolean)) || !tryRules(MI))
      return false;
    --RewritesLeft;
    return true;
  }

private:
#define GET_GICOMBINER_CLASS_MEMBERS
#include "LanefoldCombiner.inc"
#undef GET_GICOMBINER_CLASS_MEMBERS
};

#define GET_GICOMBINER_IMPL
#include "LanefoldCombiner.inc"
#undef GET_GICOMBINER_IMPL

LanefoldCombiner::LanefoldCombiner(MachineFunction &MF, CombinerInfo &Info, const LanefoldCombinerRuleConfig &Config,
                                   bool OnlyBooleans)
    : Combiner(MF, Info, nullptr, nullptr), RuleConfig(Config), STI(MF.getSubtarget()),
      Helper(Observer, B, /*IsPreLegalize=*/true), OnlyBooleans(OnlyBooleans),
      RewritesLeft(16 * MF.getInstructionCount()),
#define GET_GICOMBINER_CONSTRUCTOR_INITS
#include "LanefoldCombiner.inc"
#undef GET_GICOMBINER_CONSTRUCTOR_INITS
{
}

struct LanefoldCombinerPass : MachineFunctionPass {
  static inline char ID;
  LanefoldCombinerPass() : MachineFunctionPass(ID) {}

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (MF.getProperties().hasFailedISel() || skipFunction(MF.getFunction()))
      return false;
    LanefoldCombinerRuleConfig Config;
    if (!Config.parseCommandLineOption())
      reportFatalUsageError("no such lanefold rule");
    CombinerInfo Info(/*AllowIllegalOps=*/true, /*ShouldLegalizeIllegal=*/false, nullptr, /*OptEnabled=*/true,
                      MF.getFunction().hasOptSize(), MF.getFunction().hasMinSize());
    // Carries first: once a sum is rewritten, the compare that tests it no longer matches.
    bool Changed = LanefoldCombiner(MF, Info, Config, true).combineMachineInstrs();
    return LanefoldCombiner(MF, Info, Config, false).combineMachineInstrs() || Changed;
  }
};

RegisterPass<LanefoldCombinerPass> Registration(DEBUG_TYPE, "Combines proven by lanefold");

RegisterTargetPassConfigCallback Insertion([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Passes) {
  const PassInfo *Translator = PassRegistry::getPassRegistry()->getPassInfo(StringRef("irtranslator"));
  if (Translator && Machine.getTargetTriple().isAMDGCN())
    Passes->insertPass(Translator->getTypeInfo(), &LanefoldCombinerPass::ID);
});
} // namespace
