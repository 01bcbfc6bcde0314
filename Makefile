# The tools that scripts/setup installs come first.
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(PATH)

VECTORS := ../shared/vectors/gfx1100.jsonl
GPU_TEST := cargo test --locked --lib -- --ignored --nocapture --exact

.PHONY: demo rules test results real compilers validate gpu-check gpu-bench

demo:
	@scripts/setup demo
	cargo run --locked --release -- cc --summary \
		clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O2 -c benches/kernels/kernels.c -o target/demo.o

test:
	@scripts/setup test
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo test --locked
	target/debug/lanefold bench --suite corpus,missed --target gfx1100,sm_90 --no-tools --compare results/counts.json
	@echo "The proof tests again, on the current Z3:"
	cargo --config "target.'cfg(all())'.runner = ['env', 'LD_PRELOAD=.tools/libz3.so']" test --locked --lib -- prove:: verify::
ifneq ($(wildcard $(VECTORS)),)
	LANEFOLD_VECTORS=$(VECTORS) cargo test --locked --lib -- --ignored replays_emulator_vectors
else
	@echo "Not replayed: there are no emulator vectors at $(VECTORS)."
endif

results:
	@scripts/setup test
	@scripts/fetch-libraries
	cargo run --locked --release -- bench --full --out results

real:
	@scripts/setup test
	@scripts/fetch-libraries
	cargo run --locked --release -- bench --suite real --target gfx942,gfx1100,sm_90

compilers:
	@scripts/setup test
	cargo test --locked --lib -- --ignored --nocapture --test-threads 1 export::compiler_tests

gpu-check:
	@scripts/setup gpu
	$(GPU_TEST) model_checks::ptx_hardware::the_gpu_agrees_with_the_evaluator

gpu-bench:
	@scripts/setup gpu
	@scripts/fetch-libraries
	$(GPU_TEST) model_checks::ptx_timing::times_field_arithmetic

validate:
	@scripts/setup test
	LANEFOLD_VALIDATE=10000 cargo test --locked --lib -- --nocapture model_checks::translation::
	LANEFOLD_VALIDATE_KERNELS=2000 LANEFOLD_MUTANTS=200 cargo test --locked --lib -- --nocapture model_checks::kernel_

rules:
	@scripts/setup test
	cargo build --locked --release
	scripts/harvest-inputs
	for folder in . kernels table; do for name in gcn ptx; do \
		target/release/lanefold discover benches/workloads/$$folder/$$name.toml --out rewrites/discovered/$$folder || exit; done; done
	for name in bool bv32; do \
		target/release/lanefold discover benches/workloads/$$name.toml --out rewrites/discovered/identities || exit; done
