// Prints each instruction record of the triple given: its name, then `d` for a result, `r` for an
// operand that may be a register, and `i` for any other.
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include <cstdio>

int main(int, char **Arguments) {
  llvm::InitializeAllTargetInfos();
  llvm::InitializeAllTargetMCs();
  std::string Error;
  auto *Records = llvm::TargetRegistry::lookupTarget(llvm::Triple(Arguments[1]), Error)->createMCInstrInfo();
  for (unsigned Opcode = 0; Opcode < Records->getNumOpcodes(); ++Opcode) {
    const llvm::MCInstrDesc &Record = Records->get(Opcode);
    std::string Kinds;
    for (const llvm::MCOperandInfo &Operand : Record.operands())
      Kinds += Kinds.size() < Record.getNumDefs() ? 'd' : Operand.RegClass >= 0 ? 'r' : 'i';
    std::printf("%s %s\n", Records->getName(Opcode).str().c_str(), Kinds.c_str());
  }
}
