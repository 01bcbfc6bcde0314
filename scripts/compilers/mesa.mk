# Adds EXPORT/lanefold_algebraic.py to Mesa's nir_opt_algebraic.py, runs its generator, and compiles the pass:
#
#   make -f scripts/compilers/mesa.mk EXPORT=tuples
COMPILERS ?= target/compilers

MESA := $(COMPILERS)/mesa
NIR := $(MESA)/src/compiler/nir
HEADERS := $(addprefix $(MESA)/generated/nir_,opcodes.h builder_opcodes.h intrinsics.h intrinsics_indices.h)
PYTHON := PYTHONPATH=$(MESA)/usr/lib/python3/dist-packages:$(NIR):$(EXPORT) python3 -B

.DELETE_ON_ERROR:

$(EXPORT)/nir_opt_algebraic.o: $(EXPORT)/nir_opt_algebraic.c $(HEADERS)
	$(CC) -c $< -o $@ -D_GNU_SOURCE -DHAVE_PTHREAD -DHAVE_STRUCT_TIMESPEC -DHAVE_ENDIAN_H -Werror=implicit-function-declaration \
		$(addprefix -I $(MESA)/,generated include src src/compiler src/compiler/nir src/gallium/include)

$(EXPORT)/nir_opt_algebraic.c: $(EXPORT)/lanefold_algebraic.py | $(MESA)
	sed '/^print.*"nir_opt_algebraic",/i from lanefold_algebraic import *\noptimizations += lanefold_optimizations' \
		$(NIR)/nir_opt_algebraic.py >$(EXPORT)/nir_opt_algebraic.py
	grep -q lanefold_optimizations $(EXPORT)/nir_opt_algebraic.py
	$(PYTHON) $(EXPORT)/nir_opt_algebraic.py >$@

# These generators write into a folder, and the others to their output.
$(MESA)/generated/nir_intrinsics.h $(MESA)/generated/nir_intrinsics_indices.h: | $(MESA)/generated
	$(PYTHON) $(NIR)/$(basename $(@F))_h.py --outdir $(@D)

$(MESA)/generated/%.h: | $(MESA)/generated
	$(PYTHON) $(NIR)/$*_h.py >$@

$(MESA)/generated: | $(MESA)
	mkdir $@

$(MESA):
	$(dir $(firstword $(MAKEFILE_LIST)))fetch mesa $(COMPILERS)
