use super::*;

const GFX900: Chip = Chip { name: "gfx900", lanes: 64 };
const GFX1100: Chip = Chip { name: "gfx1100", lanes: 32 };
const SM_90: Chip = Chip { name: "sm_90", lanes: 32 };

fn toolchain() -> Toolchain {
    Toolchain { llvm: Llvm::new("llc-22"), ptxas: Some(Ptxas::new("ptxas")) }
}

/// How many functions the corpus has for `chip`, and LLVM's instructions for them.
fn corpus_total(chip: Chip) -> (usize, u32) {
    let files = std::fs::read_dir("benches/corpus").unwrap().map(|entry| entry.unwrap().path());
    let modules = files.filter(|path| path.is_file()).map(|path| std::fs::read_to_string(path).unwrap());
    let baselines = modules
        .filter(|ir| !(chip.is_nvidia() && ir.contains("amdg")))
        .map(|ir| toolchain().baseline(&ir, chip, Measure::Inlined).unwrap());
    let best: Vec<_> = baselines.flat_map(|baseline| baseline.best.into_values()).collect();
    (best.len(), best.iter().map(|(cost, _)| cost.instructions).sum())
}

#[test]
fn llvm_totals_on_the_corpus() {
    assert_eq!([GFX900, GFX1100, SM_90].map(corpus_total), [(113, 819), (113, 770), (98, 768)]);
}

#[test]
fn amd_counts_leave_out_waits_and_split_pairs() {
    let assembly = ".globl f\nf: ; comment\n s_waitcnt 0\n v_dual_mov_b32 v0, s4 :: v_dual_mov_b32 v3, v1\n\
        .L1:\n s_and_b64 s[4:5], s[4:5], 0x1234\n s_setpc_b64 s[30:31]\n\"empty one\":\n s_setpc_b64 s[30:31]";
    let costs = toolchain().costs(assembly, GFX1100, Measure::Whole).unwrap();
    assert_eq!(costs["f"], Cost { instructions: 3, registers: 4, scalars: 2, bytes: 24 });
    assert_eq!(costs["empty one"], Cost { bytes: 4, ..Cost::default() });
    let cycles = toolchain().llvm.cycles(assembly, GFX1100).unwrap();
    assert!(cycles["f"] >= 2 && cycles["empty one"] == 0, "{cycles:?}");
}

#[test]
fn a_whole_function_pays_for_its_return() {
    let ir = "define i32 @f(i32 %a, i32 %b) {\n %r = xor i32 %a, %b\n ret i32 %r\n}";
    let count = |measure| toolchain().llvm_costs(ir, SM_90, Mode::default(), measure).unwrap()["f"].instructions;
    assert_eq!([Measure::Inlined, Measure::Whole].map(count), [1, 2]);
}

#[test]
fn selected_arguments_are_measured() {
    let select = |ty: &str| {
        let ir = format!(
            "define {ty} @f(i1 %c, {ty} %a, {ty} %b) {{\n %r = select i1 %c, {ty} %a, {ty} %b\n ret {ty} %r\n}}"
        );
        toolchain().llvm_costs(&ir, SM_90, Mode::default(), Measure::Inlined).unwrap()["f"].instructions
    };
    assert_eq!(select("float"), select("i32"));
    assert!(select("<2 x i16>") >= select("i32"));
}

#[test]
fn siblings_share_the_folder_and_suffix() {
    let error = Llvm::new("/nowhere/llc-22").optimize("").unwrap_err().to_string();
    assert!(error.starts_with("cannot find /nowhere/opt-22;"), "{error}");
    assert!(Tool::new("llc-22").sibling("llvm-mc").version().unwrap().starts_with("22."));
    assert!(Tool::new("ptxas").version().unwrap().starts_with("13."));
}

#[test]
fn failures_give_their_cause() {
    let error = |ir, name| toolchain().baseline(ir, Chip { name, lanes: 32 }, Measure::Whole).unwrap_err().to_string();
    assert!(error("nonsense", "gfx1100").contains("expected top-level entity"));
    assert!(error("", "sm_999").contains("does not know 'sm_999'"));
}

#[test]
fn a_cubin_is_measured_as_nvdisasm_and_ptxas_do() {
    let flags = ["-arch=sm_75", "-w", "-ptx", "benches/kernels/kernels.cu", "-o", "-"];
    let (ptx, tool) = (Tool::new("nvcc").run(flags, "").unwrap(), Ptxas::new("ptxas"));
    for (architecture, flag) in [("sm_75", "-m64"), ("sm_90", "--compile-only"), ("sm_121", "-lineinfo")] {
        let (file, log) = tool.assemble(&ptx, architecture, &[flag, "--verbose"]).unwrap();
        let sass = tool.sass(&ptx, architecture, &[flag]).unwrap();
        let listed = sass_functions(&sass).map(|(name, code)| {
            let used = pattern(&format!(r"(?s)properties for {name}\n.*?Used (\d+) registers"));
            let registers: u32 = used.captures(&log).unwrap()[1].parse().unwrap();
            (name, code.iter().filter(|line| !line.starts_with("NOP")).count() as u32, registers)
        });
        let read = cubin::functions(&std::fs::read(file).unwrap()).unwrap();
        let read: Vec<_> = read.into_iter().map(|it| (it.name, it.instructions, it.registers)).collect();
        assert_eq!((read.len(), read), (5, listed.collect()), "{architecture}");
    }
}
