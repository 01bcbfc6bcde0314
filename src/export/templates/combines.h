// What the rules in LanefoldCombines.td call.
#pragma once

#include "llvm/CodeGen/GlobalISel/CombinerHelper.h"
#include "llvm/CodeGen/GlobalISel/GISelChangeObserver.h"
#include "llvm/CodeGen/GlobalISel/MachineIRBuilder.h"
#include "llvm/CodeGen/GlobalISel/Utils.h"

namespace lanefold {
using namespace llvm;
using Operands = ArrayRef<const MachineOperand *>;

/// Whether the root is read, the Booleans are s1, and the words share one of the proven widths.
inline bool fits(const MachineRegisterInfo &MRI, const MachineOperand &Root, Operands Words, Operands Booleans,
                 ArrayRef<unsigned> Widths) {
  auto AllAre = [&](Operands Values, unsigned Width) {
    return all_of(Values, [&](auto *Value) { return MRI.getType(Value->getReg()) == LLT::scalar(Width); });
  };
  return !MRI.use_nodbg_empty(Root.getReg()) && AllAre(Booleans, 1) &&
         any_of(Widths, [&](unsigned Width) { return AllAre(Words, Width); });
}

inline bool areConstant(const MachineRegisterInfo &MRI, Operands Values) {
  return all_of(Values, [&](auto *Value) { return getIConstantVRegVal(Value->getReg(), MRI).has_value(); });
}

inline uint32_t valueOf(const MachineRegisterInfo &MRI, const MachineOperand &Constant) {
  return getIConstantVRegVal(Constant.getReg(), MRI)->getZExtValue();
}

inline bool areUsedOnce(const MachineRegisterInfo &MRI, Operands Values) {
  return all_of(Values, [&](auto *Value) { return MRI.hasOneNonDBGUser(Value->getReg()); });
}

/// Leaves the old definition, whose other result may still be read.
inline void replaceUses(MachineRegisterInfo &MRI, GISelChangeObserver &Observer, Register Old, Register New) {
  for (MachineOperand &Use : make_early_inc_range(MRI.use_operands(Old))) {
    Observer.changingInstr(*Use.getParent());
    Use.setReg(New);
    Observer.changedInstr(*Use.getParent());
  }
}

/// An instruction seen as X + Y + CarryIn or X - Y - CarryIn, with the results that it has.
struct Adder {
  bool Adds;
  Register Word, Flag, X, Y, CarryIn;
  bool Negated = false;

  static std::optional<Adder> of(const MachineInstr &MI) {
    auto R = [&](unsigned I) { return MI.getOperand(I).getReg(); };
    switch (unsigned Opcode = MI.getOpcode()) {
    case TargetOpcode::G_ADD: case TargetOpcode::G_SUB:
      return Adder{Opcode == TargetOpcode::G_ADD, R(0), {}, R(1), R(2), {}};
    case TargetOpcode::G_UADDO: case TargetOpcode::G_USUBO:
      return Adder{Opcode == TargetOpcode::G_UADDO, R(0), R(1), R(2), R(3), {}};
    case TargetOpcode::G_UADDE: case TargetOpcode::G_USUBE:
      return Adder{Opcode == TargetOpcode::G_UADDE, R(0), R(1), R(2), R(3), R(4)};
    case TargetOpcode::G_ICMP: {
      auto Test = CmpInst::Predicate(MI.getOperand(1).getPredicate());
      bool Swapped = Test == CmpInst::ICMP_UGT || Test == CmpInst::ICMP_ULE;
      if (CmpInst::isUnsigned(Test))
        return Adder{false, {}, R(0), R(2 + Swapped), R(3 - Swapped), {}, CmpInst::isNonStrictPredicate(Test)};
    }
    }
    return std::nullopt;
  }

  bool computesSameAs(const Adder &Other) const {
    return Adds == Other.Adds && CarryIn == Other.CarryIn &&
           ((X == Other.X && Y == Other.Y) || (Adds && X == Other.Y && Y == Other.X));
  }
};

/// Finds an earlier instruction in the block that is the same adder as `MI`.
inline bool matchSharedAdder(MachineInstr &MI, const CombinerHelper &Helper, GISelChangeObserver &Observer,
                             BuildFnTy &Build) {
  MachineRegisterInfo &MRI = MI.getMF()->getRegInfo();
  auto Late = Adder::of(MI);
  if (!Late || !MRI.getType(Late->X).isScalar() || MRI.getType(Late->X).getSizeInBits() % 32)
    return false;
  for (MachineInstr &Other : MRI.use_nodbg_instructions(Late->X)) {
    auto Early = Adder::of(Other);
    if (&Other == &MI || Other.getParent() != MI.getParent() || !Early || !Early->computesSameAs(*Late) ||
        !(Early->Word || Late->Word) || !(Early->Flag || Late->Flag) || !Helper.dominates(Other, MI))
      continue;
    Build = [=, &MRI, &MI, &Other, &Observer](MachineIRBuilder &B) {
      LLT Word = MRI.getType(Early->X), Flag = LLT::scalar(1);
      B.setInstrAndDebugLoc(Other);
      auto Both = Early->CarryIn ? B.buildInstr(Other.getOpcode(), {Word, Flag}, {Early->X, Early->Y, Early->CarryIn})
                  : Early->Adds  ? B.buildUAddo(Word, Flag, Early->X, Early->Y)
                                 : B.buildUSubo(Word, Flag, Early->X, Early->Y);
      for (const Adder &Old : {*Early, *Late}) {
        if (Old.Word)
          replaceUses(MRI, Observer, Old.Word, Both.getReg(0));
        if (Old.Flag)
          replaceUses(MRI, Observer, Old.Flag, Old.Negated ? B.buildNot(Flag, Both.getReg(1)).getReg(0) : Both.getReg(1));
      }
      Other.eraseFromParent();
      MI.eraseFromParent();
    };
    return true;
  }
  return false;
}
} // namespace lanefold
