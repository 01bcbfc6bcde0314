# Links an llc of LLVM 19 whose instruction selector for BACKEND has the patterns in the folder EXPORT:
#
#   make -f scripts/compilers/llc.mk BACKEND=AMDGPU EXPORT=patterns
#
# Debian has each backend as a static library, so only the selector is compiled. The result is EXPORT/llc.
BACKEND ?= AMDGPU
COMPILERS ?= target/compilers
CXX = clang++-22

LLVM := $(COMPILERS)/llvm/usr/lib/llvm-19
SOURCE := $(COMPILERS)/llvm/llvm/lib/Target/$(BACKEND)
KEPT := $(COMPILERS)/llvm-objects
TBLGEN := $(LLVM)/bin/llvm-tblgen -I $(LLVM)/include -I $(SOURCE)
COMPILE = $(CXX) $(shell $(LLVM)/bin/llvm-config --cxxflags) -DNDEBUG -w -I $(SOURCE) -I $(KEPT) -c

TABLES.AMDGPU := $(foreach name,AMDGPU R600,$(name)GenRegisterInfo $(name)GenInstrInfo $(name)GenSubtargetInfo) \
	AMDGPUGenSearchableTables AMDGPUGenRegisterBank
TABLES.NVPTX := NVPTXGenRegisterInfo NVPTXGenInstrInfo NVPTXGenSubtargetInfo
TABLES := $(TABLES.$(BACKEND):%=$(KEPT)/%.inc)
ACTION.RegisterInfo := register-info
ACTION.InstrInfo := instr-info
ACTION.SubtargetInfo := subtarget
ACTION.SearchableTables := searchable-tables
ACTION.RegisterBank := register-bank

.DELETE_ON_ERROR:
.SECONDARY:

$(EXPORT)/llc: $(EXPORT)/selector.o $(KEPT)/llc.o $(KEPT)/NewPMDriver.o
	$(CXX) -fuse-ld=lld $^ -o $@ -L $(LLVM)/lib -lz -l:libzstd.so.1 \
		$$($(LLVM)/bin/llvm-config --link-static --libs all-targets passes irreader mirparser irprinter)

$(EXPORT)/selector.o: $(EXPORT)/$(BACKEND)GenDAGISel.inc $(TABLES)
	$(COMPILE) -I $(EXPORT) $(SOURCE)/$(BACKEND)ISelDAGToDAG.cpp -o $@

# A warning means that a pattern can never match.
$(EXPORT)/$(BACKEND)GenDAGISel.inc: $(EXPORT)/LanefoldPatterns.td | $(LLVM)
	printf 'include "%s.td"\n' $(BACKEND) LanefoldPatterns | $(TBLGEN) -I $(EXPORT) -gen-dag-isel -o $@ 2>$@.log || true
	@! grep . $@.log

$(KEPT)/%.inc: | $(KEPT)
	$(TBLGEN) $(SOURCE)/$(firstword $(subst Gen, ,$*)).td -gen-$(ACTION.$(lastword $(subst Gen, ,$*))) -o $@

$(KEPT)/%.o: | $(KEPT)
	$(COMPILE) $(COMPILERS)/llvm/llvm/tools/llc/$*.cpp -o $@

$(KEPT): | $(LLVM)
	mkdir -p $@

$(LLVM):
	$(dir $(firstword $(MAKEFILE_LIST)))fetch llvm $(COMPILERS)
