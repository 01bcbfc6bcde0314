# Adds EXPORT/lanefold.md to a backend of GCC 12, runs GCC's generators on it, and compiles what they write:
#
#   make -f scripts/compilers/gcc.mk MACHINE=nvptx-none EXPORT=splits
#
# The other machine is amdgcn-amdhsa. No compiler is linked.
MACHINE ?= nvptx-none
COMPILERS ?= target/compilers

SOURCE := $(abspath $(COMPILERS))/gcc
BUILD := $(abspath $(COMPILERS))/gcc-objects
BACKEND := $(if $(filter nvptx%,$(MACHINE)),nvptx,gcn)
DESCRIPTION := $(SOURCE)/gcc/common.md $(SOURCE)/gcc/config/$(BACKEND)/$(BACKEND).md $(abspath $(EXPORT))/lanefold.md
FLAGS := CFLAGS=-O0 CXXFLAGS=-O0
# gcn asks its assembler for a syntax, and nothing here is assembled.
NO_ASSEMBLER := gcc_cv_as_gcn_asm_v4_syntax=yes

.PHONY: check
.DELETE_ON_ERROR:

# A generator only warns of a pattern that it cannot use.
check: $(BUILD)/$(MACHINE)/Makefile $(BUILD)/libiberty/libiberty.a
	$(MAKE) -C $(BUILD)/$(MACHINE) md_file='$(DESCRIPTION)' BUILD_LIBIBERTY=$(BUILD)/libiberty/libiberty.a \
		generated_files='$$(TM_H) $$(TM_P_H) config.h $(HEADERS)' insn-recog.o insn-emit.o insn-output.o \
		>$(EXPORT)/gcc.log 2>&1 || { tail -n 20 $(EXPORT)/gcc.log; false; }
	@! grep 'lanefold\.md:[0-9]' $(EXPORT)/gcc.log
	grep -q lanefold_ $(BUILD)/$(MACHINE)/insn-output.cc

# The generated headers that those three read. GCC's own list has many more.
HEADERS := options.h insn-modes.h insn-modes-inline.h insn-flags.h insn-codes.h insn-config.h insn-attr.h \
	insn-attr-common.h insn-opinit.h tm-preds.h tm-constrs.h gtype-desc.h all-tree.def genrtl.h \
	target-hooks-def.h insn-target-def.h tree-check.h

$(BUILD)/$(MACHINE)/Makefile: | $(SOURCE)
	mkdir -p $(@D)
	cd $(@D) && $(SOURCE)/gcc/configure --target=$(MACHINE) --enable-languages=c $(FLAGS) $(NO_ASSEMBLER) >configure.log 2>&1

$(BUILD)/libiberty/libiberty.a: | $(SOURCE)
	mkdir -p $(@D)
	cd $(@D) && $(SOURCE)/libiberty/configure $(FLAGS) >configure.log 2>&1 && $(MAKE) >make.log 2>&1

$(SOURCE):
	$(dir $(firstword $(MAKEFILE_LIST)))fetch gcc $(COMPILERS)
