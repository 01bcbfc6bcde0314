//! `make gpu-bench`: lanefold's PTX against llc's, in a loop on a GPU.

use std::path::Path;

use itertools::Itertools;

use super::ptx_assembler::architecture;
use super::ptx_driver::Gpu;
use super::ptx_hardware::optimized;
use crate::target::ptx::Ptx;
use crate::toolchain::{Chip, Llvm, Mode, Ptxas};

const FIELDS: &str = "benches/gpu/fields.ll";
/// Each function of two operands there, with their size in 64-bit limbs.
const FUNCTIONS: [(&str, usize); 3] = [("goldilocks_add", 1), ("goldilocks_mul", 1), ("bls12_381_scalar_add", 4)];
const THREADS: u32 = 1 << 20;
const STEPS: u32 = 4096;
const RUNS: usize = 7;

/// A kernel in which each thread repeats `x, y = y, name(x, y)` on its own two values in memory.
fn kernel(name: &str, limbs: usize) -> String {
    let each = |line: &dyn Fn(usize, usize) -> String| (0..limbs).map(|limb| line(limb, 8 * limb)).join(" ");
    let [x, y, sum] = ["x", "y", "sum"].map(|name| match limbs {
        1 => format!(".param .b64 {name};"),
        _ => format!(".param .align 32 .b8 {name}[{}];", 8 * limbs),
    });
    let load =
        each(&|n, at| format!("ld.global.b64 %x{n}, [%own+{at}]; ld.global.b64 %y{n}, [%own+{}];", 8 * limbs + at));
    let pass = each(&|n, at| format!("st.param.b64 [x+{at}], %x{n}; st.param.b64 [y+{at}], %y{n};"));
    let take = each(&|n, at| format!("mov.b64 %x{n}, %y{n}; ld.param.b64 %y{n}, [sum+{at}];"));
    let store = each(&|n, at| format!("st.global.b64 [%own+{at}], %y{n};"));
    let step = format!("{{ {x} {y} {sum} {pass} call.uni (sum), {name}, (x, y); {take} }}\n").repeat(8);
    format!(
        ".visible .entry time_{name}(.param .u64 pointer) {{
            .reg .b64 %own, %x<{limbs}>, %y<{limbs}>; .reg .b32 %n<3>; .reg .pred %more;
            ld.param.u64 %own, [pointer]; mov.u32 %n0, %ctaid.x; mov.u32 %n1, %ntid.x; mov.u32 %n2, %tid.x;
            mad.lo.u32 %n0, %n0, %n1, %n2; mad.wide.u32 %own, %n0, {}, %own; {load} mov.u32 %n0, {STEPS};
            again: .pragma \"nounroll\"; {step} sub.u32 %n0, %n0, 8; setp.ne.u32 %more, %n0, 0; @%more bra.uni again;
            {store} ret;
        }}\n",
        16 * limbs
    )
}

fn with_kernels(module: String) -> String {
    module + &FUNCTIONS.map(|(name, limbs)| kernel(name, limbs)).concat()
}

/// llc's module in each of its modes.
fn from_llc(ptx: Ptx) -> Vec<String> {
    let (ir, chip) = (std::fs::read_to_string(FIELDS).unwrap(), Chip { name: ptx.name(), lanes: 32 });
    Mode::all(chip)
        .into_iter()
        .map(|mode| with_kernels(Llvm::new("llc-22").compile(&ir, chip, mode).unwrap()))
        .collect()
}

#[test]
#[ignore = "needs an NVIDIA GPU; run make gpu-bench"]
fn times_field_arithmetic() {
    let gpu = Gpu::require();
    let ours = gpu.load(&with_kernels(optimized(Path::new(FIELDS), gpu.ptx))).unwrap();
    let theirs = from_llc(gpu.ptx).iter().map(|text| gpu.load(text).unwrap()).collect_vec();
    println!("{} ({}), billions of operations a second, best of {RUNS} runs", gpu.name, gpu.architecture);
    for (name, limbs) in FUNCTIONS {
        let mut random = fastrand::Rng::with_seed(4);
        // Without their top bits the values are below each modulus.
        let start = (0..THREADS as usize * 4 * limbs).map(|_| random.u32(..) >> 2).collect_vec();
        let measure = |module| {
            let runs = (0..RUNS).map(|_| {
                let mut memory = start.clone();
                (gpu.run(module, &format!("time_{name}"), THREADS, &mut memory).unwrap(), memory)
            });
            runs.min_by_key(|(time, _)| *time).unwrap()
        };
        let (lanefold, llc) = (measure(&ours), theirs.iter().map(measure).min_by_key(|(time, _)| *time).unwrap());
        assert!(lanefold.1 == llc.1, "{name}: the results differ");
        let [ours, theirs] =
            [lanefold.0, llc.0].map(|time| f64::from(THREADS) * f64::from(STEPS) / time.as_secs_f64() / 1e9);
        println!("{name:22} llc {theirs:8.1}   lanefold {ours:8.1}   {:.2}x", ours / theirs);
    }
}

/// A call left in the loop would be timed too.
fn assert_inlined(module: &str, ptx: Ptx) {
    let sass = Ptxas::new("ptxas").sass(module, ptx.name(), &[]).unwrap();
    assert!(FUNCTIONS.iter().all(|(name, _)| sass.contains(&format!(".text.time_{name}:"))) && !sass.contains("CALL"));
}

#[test]
fn the_kernels_assemble_without_calls() {
    let ptx = architecture("sm_90");
    from_llc(ptx).iter().for_each(|module| assert_inlined(module, ptx));
}
