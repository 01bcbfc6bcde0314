//! `make gpu-bench`: lanefold's PTX against llc's and sppark's, in a loop on a GPU.

use std::path::Path;
use std::process::Command;

use itertools::Itertools;

use super::ptx_assembler::architecture;
use super::ptx_driver::Gpu;
use super::ptx_hardware::optimized;
use crate::target::ptx::{Function, Instruction, Module, Operand, Ptx, module_text};
use crate::toolchain::{Chip, Llvm, Mode, Ptxas};

const SOURCES: [&str; 2] = ["benches/gpu/fields.ll", "benches/products/montgomery256.ll"];
/// Each function of two operands there, with their size in 64-bit limbs.
const FUNCTIONS: [(&str, usize); 4] =
    [("goldilocks_add", 1), ("goldilocks_mul", 1), ("bls12_381_scalar_add", 4), (PRODUCT, 4)];
/// The one that sppark has too.
const PRODUCT: &str = "mont";
const THREADS: u32 = 1 << 20;
const STEPS: u32 = 4096;
const UNROLLED: usize = 8;
const RUNS: usize = 7;

/// `function`'s code in braces, taking its arguments from the words `%x` and `%y` and leaving its
/// result in `%z`. ptxas does not inline, and a call would be timed too.
fn inlined(function: &Function) -> String {
    let (source, statements) = (&function.source, &function.statements);
    let (mut text, mut copied) = (String::new(), source[..statements[0].span.start].rfind('{').unwrap());
    for statement in statements {
        text += &source[copied..statement.span.start];
        copied = statement.span.end;
        match &statement.instruction {
            Some(instruction) if instruction.cost_class() == "parameter" => text += &as_moves(instruction),
            Some(instruction) if instruction.cost_class() == "return" => break,
            _ => text += &source[statement.span.clone()],
        }
    }
    text + "}\n"
}

fn as_moves(instruction: &Instruction) -> String {
    let (memory, values): (Vec<_>, Vec<_>) =
        instruction.accesses().into_iter().partition(|access| matches!(access.operand, Operand::Address(..)));
    let Operand::Address(base, offset) = memory[0].operand else { unreachable!() };
    let file = if let Operand::Parameter(index) = **base { ["%x", "%y"][index] } else { "%z" };
    let mut words = (offset / 4..).map(|word| format!("{file}{word}"));
    let mut moves = values.iter().map(|access| {
        let (value, words) = (access.operand, words.by_ref().take(access.ty.bits as usize / 32).join(", "));
        let (value, words) = match (value, access.ty.bits) {
            (Operand::Register(register), 32) => (&register.name, words),
            (Operand::Register(register), 64) => (&register.name, format!("{{{words}}}")),
            _ => panic!("{value:?} is not one or two words in a register"),
        };
        let operands = if access.written { [value, &words] } else { [&words, value] };
        format!("mov.b{} {};", access.ty.bits, operands.iter().format(", "))
    });
    moves.join(" ")
}

/// A kernel in which each thread repeats `x, y = y, function(x, y)` on its own two values in memory.
fn kernel(function: &Function) -> String {
    let bytes = function.result_bytes();
    let each = |line: &dyn Fn(u32, u32) -> String| (0..bytes / 4).map(|word| line(word, 4 * word)).join(" ");
    let load = each(&|n, at| format!("ld.global.b32 %x{n}, [%own+{at}]; ld.global.b32 %y{n}, [%own+{}];", bytes + at));
    let advance = each(&|n, _| format!("mov.b32 %x{n}, %y{n}; mov.b32 %y{n}, %z{n};"));
    let store = each(&|n, at| format!("st.global.b32 [%own+{at}], %y{n};"));
    let steps = (inlined(function) + &advance).repeat(UNROLLED);
    format!(
        ".visible .entry {name}(.param .u64 pointer) {{
            .reg .b64 %own; .reg .b32 %n<3>, %x<{words}>, %y<{words}>, %z<{words}>; .reg .pred %more;
            ld.param.u64 %own, [pointer]; mov.u32 %n0, %ctaid.x; mov.u32 %n1, %ntid.x; mov.u32 %n2, %tid.x;
            mad.lo.u32 %n0, %n0, %n1, %n2; mad.wide.u32 %own, %n0, 2*{bytes}, %own; {load} mov.u32 %n0, {STEPS};
            again: .pragma \"nounroll\"; {steps}
            sub.u32 %n0, %n0, {UNROLLED}; setp.ne.u32 %more, %n0, 0; @%more bra.uni again;
            {store} ret;
        }}\n",
        name = function.name,
        words = bytes / 4,
    )
}

fn kernels(modules: [String; 2], ptx: Ptx) -> String {
    let functions = modules.iter().flat_map(|module| Module::parse(module, ptx).unwrap().functions);
    module_text(ptx, &functions.map(|function| kernel(&function)).collect_vec())
}

fn from_lanefold(ptx: Ptx) -> String {
    kernels(SOURCES.map(|path| optimized(Path::new(path), ptx)), ptx)
}

/// The kernels from llc, in each of its modes.
fn from_llc(ptx: Ptx) -> Vec<String> {
    let chip = Chip { name: ptx.name(), lanes: 32 };
    let compile =
        |path, mode| Llvm::new("llc-22").compile(&std::fs::read_to_string(path).unwrap(), chip, mode).unwrap();
    Mode::all(chip).into_iter().map(|mode| kernels(SOURCES.map(|path| compile(path, mode)), ptx)).collect()
}

/// For the oldest architecture, whose PTX every newer one takes.
fn from_sppark() -> String {
    let sizes = [format!("-DSTEPS={STEPS}"), format!("-DUNROLLED={UNROLLED}")];
    let flags = "-arch=sm_75 -w -DWARP_SZ=32 -I.libraries/sppark -ptx -o - benches/gpu/sppark.cu".split(' ');
    let output = Command::new("nvcc").args(sizes).args(flags).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs an NVIDIA GPU; run make gpu-bench"]
fn times_field_arithmetic() {
    let (sppark, gpu) = (from_sppark(), Gpu::require());
    let [ours, sppark] = [from_lanefold(gpu.ptx), sppark].map(|text| gpu.load(&text).unwrap());
    let theirs = from_llc(gpu.ptx).iter().map(|text| gpu.load(text).unwrap()).collect_vec();
    println!("{} ({}), billions of operations a second, best of {RUNS} runs", gpu.name, gpu.architecture);
    for (name, limbs) in FUNCTIONS {
        let mut random = fastrand::Rng::with_seed(4);
        // Without their top bits the values are below each modulus.
        let start = (0..THREADS as usize * 4 * limbs).map(|_| random.u32(..) >> 3).collect_vec();
        let measure = |module| {
            let runs = (0..RUNS).map(|_| {
                let mut memory = start.clone();
                (gpu.run(module, name, THREADS, &mut memory).unwrap(), memory)
            });
            runs.min_by_key(|(time, _)| *time).unwrap()
        };
        let (lanefold, llc) = (measure(&ours), theirs.iter().map(measure).min_by_key(|(time, _)| *time).unwrap());
        let peers = [("llc", llc)].into_iter().chain((name == PRODUCT).then(|| ("sppark", measure(&sppark))));
        for (peer, (time, memory)) in peers {
            assert!(lanefold.1 == memory, "{name}: the results differ from {peer}'s");
            let [ours, theirs] =
                [lanefold.0, time].map(|time| f64::from(THREADS) * f64::from(STEPS) / time.as_secs_f64() / 1e9);
            println!("{name:22} {peer:6} {theirs:8.1}   lanefold {ours:8.1}   {:.2}x", ours / theirs);
        }
    }
}

#[test]
fn the_kernels_assemble() {
    let ptx = architecture("sm_90");
    for module in from_llc(ptx).into_iter().chain([from_lanefold(ptx)]) {
        let costs = Ptxas::new("ptxas").whole_costs(&module, ptx.name()).unwrap();
        // A loop that ptxas had folded away would be shorter than one addition a step.
        for (name, limbs) in FUNCTIONS {
            assert!(costs[name].instructions as usize > UNROLLED * 4 * limbs, "{name}: {costs:?}");
        }
    }
}
