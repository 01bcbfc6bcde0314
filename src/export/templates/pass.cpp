// An LLVM 22 pass plugin for @TARGET@, written by lanefold.
//
//   clang++-22 $(llvm-config-22 --cxxflags) -O1 -fPIC -shared LanefoldPass.cpp -o lanefold.so
//   opt-22 -load-pass-plugin=./lanefold.so -passes=lanefold in.ll
//   clang-22 -O2 -fpass-plugin=./lanefold.so ...
//
// The pass splits each connected run of integer code into 32-bit words, applies
// the proven rules below, and writes the result back if it is estimated shorter.
// It first tries that on a copy, and goes on only if the machine code is shorter.
// For NVIDIA that needs ptxas on PATH.

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/UniformityAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Support/Program.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"
#include <deque>
#include <map>

using namespace llvm;

namespace {

constexpr StringLiteral Chip = "@TARGET@";

struct OpInfo {
  StringLiteral Name;
  unsigned Arity;
  bool Commutes;
  int Cost;
  Intrinsic::ID Intrinsic;
};

@TABLES@
const OpInfo &info(Op Kind) { return Operators[unsigned(Kind)]; }

@ENGINE@
//===-- The pass ----------------------------------------------------------===//

/// Longer regions are left alone, which bounds time and stack.
constexpr size_t MaxRegion = 4096;

/// Says whether the region was replaced. With `OnlyEstimate`, whether it may be, and nothing is written.
bool improve(ArrayRef<Instruction *> Region, bool IsUniform, bool OnlyEstimate = false) {
  if (Region.size() > MaxRegion)
    return false;
  DenseSet<Value *> Inside(Region.begin(), Region.end());
  auto Outputs = filter_to_vector(Region, [&](Instruction *I) {
    return any_of(I->users(), [&](User *U) { return !Inside.contains(U); });
  });
  auto Roots = [&](Splitter &Words) {
    SmallVector<Node *> Roots = Words.Compared;
    for (Instruction *Output : Outputs)
      append_range(Roots, Words.of(Output));
    return Roots;
  };
  Graph Plain(true), Rewritten(false);
  Splitter Before(Plain, Region), After(Rewritten, Region);
  Cone Needed(Rewritten, Roots(After));
  int Gain = Cone(Plain, Roots(Before)).Cost + Before.CompareCost - Needed.Cost;
  if (Gain <= 0 || OnlyEstimate)
    return Gain > 0;

  Writer W(Region[0]->getContext(), Needed, IsUniform);
  auto Replacements = map_to_vector(Outputs, [&](Instruction *I) { return W.writeBefore(I, After.of(I)); });
  if (W.Overhead < Gain)
    for (auto [Output, Replacement] : zip_equal(Outputs, Replacements))
      Output->replaceAllUsesWith(Replacement);
  for (Instruction *I : reverse(W.Overhead < Gain ? Region : ArrayRef(W.Written))) {
    salvageDebugInfo(*I);
    I->eraseFromParent();
  }
  return W.Overhead < Gain;
}

/// The block's understood instructions, grouped by the values that connect them.
SmallVector<SmallVector<Instruction *>, 0> regions(BasicBlock &Block) {
  EquivalenceClasses<Value *> Connected;
  SmallVector<Instruction *> Understood;
  for (Instruction &I : Block)
    if (isUnderstood(I)) {
      Understood.push_back(&I);
      Connected.insert(&I);
      // A shared input connects too: a - b and a < b are one chain.
      for (Value *Operand : I.operands())
        if (!isa<Constant>(Operand))
          Connected.unionSets(&I, Operand);
    }
  MapVector<Value *, SmallVector<Instruction *>> Groups;
  for (Instruction *I : Understood)
    Groups[Connected.getLeaderValue(I)].push_back(I);
  return to_vector<0>(make_second_range(Groups));
}

/// Whether this is inline PTX that takes the carry flag from an earlier statement.
/// Keeping the flag across a new chain would cost more there than the chain saves.
bool takesCarry(const Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  if (!Call || !Call->isInlineAsm())
    return false;
  StringRef Text = cast<InlineAsm>(Call->getCalledOperand())->getAsmString();
  size_t Reader = std::min({Text.find("addc."), Text.find("subc."), Text.find("madc.")});
  return Reader < Text.find(".cc");
}

struct Job {
  SmallVector<Instruction *> Region;
  bool IsUniform;
};

/// Whether the backend's code for `F` is shorter after the jobs. The estimate cannot
/// know all that the backend folds by itself, or what a freeze keeps it from folding.
bool shortens(const Function &F, ArrayRef<Job> Jobs) {
  Copy Before(F), After(F);
  auto InCopy = [&](Instruction *I) { return cast<Instruction>(After.Values[I]); };
  auto Regions = map_to_vector<0>(Jobs, [&](const Job &J) { return map_to_vector(J.Region, InCopy); });
  bool Changed = false;
  for (auto [Region, J] : zip_equal(Regions, Jobs))
    Changed |= improve(Region, J.IsUniform);
  auto New = Changed ? compiledLength(F, After) : std::nullopt;
  return New && New < compiledLength(F, Before);
}

struct LanefoldPass : PassInfoMixin<LanefoldPass> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &Analyses) {
    const Triple &Machine = F.getParent()->getTargetTriple();
    if (!(ForNvptx ? Machine.isNVPTX() : Machine.isAMDGCN()) || any_of(instructions(F), takesCarry))
      return PreservedAnalyses::all();
    auto IsScalarAdder = [&](Instruction *I) {
      return !ForNvptx && (isa<WithOverflowInst>(I) || is_contained({Instruction::Add, Instruction::Sub}, I->getOpcode())) &&
             Analyses.getResult<UniformityInfoAnalysis>(F).isUniform(I);
    };
    // Only in reachable code does every value come before its users.
    std::vector<Job> Jobs;
    for (BasicBlock *Block : depth_first(&F))
      for (auto &Region : regions(*Block))
        if (bool IsUniform = any_of(Region, IsScalarAdder); improve(Region, IsUniform, true))
          Jobs.push_back({Region, IsUniform});
    // PTX says too little about SASS, so without ptxas the estimate decides.
    bool CanMeasure = !ForNvptx || !ptxas().empty();
    if (Jobs.empty() || (CanMeasure && !shortens(F, Jobs)))
      return PreservedAnalyses::all();
    for (const Job &J : Jobs)
      improve(J.Region, J.IsUniform);
    return PreservedAnalyses::allInSet<CFGAnalyses>();
  }
};

void registerCallbacks(PassBuilder &Builder) {
  // Last, because InstCombine would undo many of the rules.
  Builder.registerOptimizerLastEPCallback([](ModulePassManager &Passes, OptimizationLevel Level, ThinOrFullLTOPhase) {
    if (Level != OptimizationLevel::O0)
      Passes.addPass(createModuleToFunctionPassAdaptor(LanefoldPass()));
  });
  Builder.registerPipelineParsingCallback(
      [](StringRef Name, FunctionPassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (Name == "lanefold")
          Passes.addPass(LanefoldPass());
        return Name == "lanefold";
      });
}

} // namespace

extern "C" LLVM_ATTRIBUTE_WEAK PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "lanefold", "1", registerCallbacks};
}
