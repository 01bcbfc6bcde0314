//! Blocks of inline assembly, beside every kind of hazardous code that llc can put before or after them.

use itertools::Itertools;
use rayon::prelude::*;

use super::gcn_expansion::{waits_missing_around_blocks, waits_missing_in_mir};
use super::gcn_tools::{assert_none, chip, label};
use crate::kernel::{Analysis, Side};
use crate::llvm::Module;
use crate::optimize::{Form, Optimizer, Setup};
use crate::program::Program;
use crate::region::{Cutter, Region};
use crate::solve::{Replacement, solve};
use crate::splice::splice;
use crate::target::gcn::{Edges, Gcn, Instruction, Span, insert_waits};
use crate::target::{Machine, Surroundings, Target};

/// With gfx9's mnemonics. They read v0, v1 and s4, and give v2 and s6; VCC and s[8:9] are scratch.
const BLOCKS: [&str; 6] = [
    "v_add_co_u32 v2, VCC, v0, v1 / v_addc_co_u32 v2, VCC, v2, v1, VCC",
    "v_bfi_b32 v2, v0, s4, v1",
    "s_lshl_b32 s6, s4, 2 / v_xor_b32 v2, s6, v0",
    "v_readlane_b32 s6, v0, s4 / v_cmp_lt_u32 MASK, v0, v1 / v_cndmask_b32 v2, v0, v1, MASK",
    "v_not_b32 v2, v0 / v_readfirstlane_b32 s6, v2",
    "v_mov_b32 v2, 0 / v_xor_b32 v2, v2, v1 / v_xor_b32 v2, v2, v0 / s_and_b32 s6, s4, exec_lo",
];

const NEIGHBOURS: &str = include_str!("gcn_neighbours.txt");

/// What is done to a block's instructions, given the surroundings that its kernel has.
type Treatment = fn(Edges, &[Instruction]) -> Vec<Instruction>;

const SECURED: Treatment = |edges, body| {
    let secured = edges.secure(body).unwrap();
    assert_eq!(edges.secure(&secured).as_ref(), Ok(&secured), "the checker accepts what is written");
    secured
};

/// A kernel with `BLOCK` for the text of its block.
fn kernel(gcn: Gcn, name: &str, neighbour: &str, block_is_first: bool, clobbers: &str) -> String {
    let mut neighbour = neighbour.replace("ROWS", &(256 / gcn.lanes).to_string());
    for (result, source) in [("%x", "%a"), ("%s", "%u")] {
        if !neighbour.contains(&format!("{result} =")) {
            neighbour += &format!(" / {result} = or i32 {source}, 0");
        }
    }
    let block = |[vector, scalar]: [&str; 2], [new_vector, new_scalar]: [&str; 2]| {
        format!(
            r#"%both = call {{ i32, i32 }} asm sideeffect "BLOCK", "=&v,=&s,v,v,s{clobbers}"(i32 {vector}, i32 %b, i32 {scalar})
            {new_vector} = extractvalue {{ i32, i32 }} %both, 0 / {new_scalar} = extractvalue {{ i32, i32 }} %both, 1"#
        )
    };
    let (code, [first, uniform], [last, scalar]) = match block_is_first {
        true => ([block(["%y", "%z"], ["%a", "%u"]), neighbour], ["%y", "%z"], ["%x", "%s"]),
        false => ([neighbour, block(["%x", "%s"], ["%y", "%z"])], ["%a", "%u"], ["%y", "%z"]),
    };
    let text = format!(
        "define amdgpu_kernel void @{name}(ptr addrspace(1) %p, i32 {uniform}) #0 {{
          %id = call i32 @llvm.amdgcn.workitem.id.x() / %q = getelementptr i128, ptr addrspace(1) %p, i32 %id
          {first} = load volatile i32, ptr addrspace(1) %q / %b = load volatile i32, ptr addrspace(1) %q
          {}
          store volatile i32 {last}, ptr addrspace(1) %q / store volatile i32 {scalar}, ptr addrspace(1) %q
          ret void / }}\n",
        code.join(" / ")
    );
    text.replace(" / ", "\n")
}

/// The inputs and the outputs of every block.
fn operands() -> [Vec<Span>; 2] {
    [&["v0", "v1", "s4"][..], &["v2", "s6"]].map(|names| names.iter().map(|name| Span::parse(name).unwrap()).collect())
}

/// Kernels with each of `blocks` on each side of each neighbour.
fn module(gcn: Gcn, blocks: &[&str], treatment: Treatment) -> String {
    let [inputs, outputs] = operands();
    let mask = if gcn.lanes == 64 { "s[8:9]" } else { "s8" };
    let neighbours = NEIGHBOURS.split("\n\n").skip(1).filter_map(|entry| {
        let (head, code) = entry.split_once('\n')?;
        let (name, chips) = head.split_once(' ')?;
        chips.split(' ').any(|start| gcn.name().starts_with(start)).then_some((name, code))
    });
    // Matrix results stay in VGPRs, where the chip allows that.
    let attribute = if gcn.needs_even_vgpr_pairs() { r#""amdgpu-agpr-alloc"="0""# } else { "nounwind" };
    let mut text = format!("attributes #0 = {{ {attribute} }}\n");
    for ((kind, neighbour), (index, block), block_is_first) in
        itertools::iproduct!(neighbours, blocks.iter().enumerate(), [false, true])
    {
        let clobbers = [("VCC", ",~{vcc}"), ("MASK", ",~{s8},~{s9}"), ("s_", ",~{scc}")];
        let clobbers = clobbers.iter().filter(|(word, _)| block.contains(word)).map(|(_, names)| names).join("");
        let name = format!("block{index}_{}_{kind}", if block_is_first { "before" } else { "after" });
        let kernel = kernel(gcn, &name, neighbour, block_is_first, &clobbers);
        let surroundings = Module::parse(&kernel.replace("BLOCK", "s_nop 0")).unwrap().functions[0].surroundings;
        let block = block.replace("VCC", &gcn.vcc().to_string()).replace("MASK", mask);
        let body = block.split(" / ").map(|line| Instruction::portable(line, gcn).unwrap()).collect_vec();
        let lines =
            treatment(Edges { gcn, surroundings, inputs: &inputs, outputs: &outputs }, &body).iter().join(r"\0A");
        let operands = outputs.iter().chain(&inputs).enumerate();
        let lines =
            operands.fold(lines, |lines, (operand, span)| lines.replace(&format!(" {span}"), &format!(" ${operand}")));
        text += &kernel.replace("BLOCK", &lines);
    }
    text
}

fn faults(gcn: Gcn, blocks: &[&str], treatment: Treatment) -> Vec<String> {
    waits_missing_around_blocks(gcn, &module(gcn, blocks, treatment))
}

/// A chip that is like an earlier one gets the first block only.
#[test]
fn llc_adds_no_wait_around_a_block() {
    let check =
        |&gcn: &Gcn| faults(gcn, &BLOCKS[..if Gcn::distinct().contains(&gcn) { BLOCKS.len() } else { 1 }], SECURED);
    assert_none(&Gcn::all().collect_vec().par_iter().flat_map_iter(check).collect::<Vec<_>>());
}

#[test]
fn llc_adds_waits_around_a_block_without_its_edges() {
    let chips = [("gfx900", 64), ("gfx942", 64), ("gfx1010", 32), ("gfx1100", 32), ("gfx1150", 64), ("gfx1200", 32)];
    for gcn in chips.map(|(name, lanes)| chip(name, lanes)) {
        let faults = faults(gcn, &BLOCKS[..3], |edges, body| insert_waits(body.to_vec(), edges.gcn));
        assert!(!faults.is_empty(), "{}", label(gcn));
    }
}

#[test]
fn llc_adds_waits_around_a_block_for_other_surroundings() {
    let plain: Treatment = |edges, body| Edges { surroundings: Surroundings::PLAIN, ..edges }.secure(body).unwrap();
    for (name, lanes, kernels) in [
        ("gfx90a", 64, &["after_dot", "after_hidden_dot", "after_mfma", "before_mfma"][..]),
        ("gfx950", 64, &["after_reciprocal", "after_long_mfma", "before_swap"]),
        ("gfx1100", 32, &["after_reciprocal"]),
    ] {
        let faults = faults(chip(name, lanes), &BLOCKS[..2], plain);
        for kernel in kernels {
            assert!(faults.iter().any(|fault| fault.contains(&format!("_{kernel} needs"))), "{name}: {kernel}");
        }
    }
}

#[test]
fn the_wait_at_an_edge_is_just_enough() {
    let [inputs, outputs] = operands();
    for entry in include_str!("gcn_edges.txt").split("\n\n").skip(1) {
        let (head, code) = entry.split_once('\n').unwrap();
        let gcn = head.split_once(' ').map(|(name, lanes)| chip(name, lanes.parse().unwrap())).unwrap();
        let own = code.lines().map(str::trim).find(|line| line.starts_with(char::is_lowercase)).unwrap();
        let edges = Edges { gcn, surroundings: Surroundings::PLAIN, inputs: &inputs, outputs: &outputs };
        let mut block =
            SECURED(edges, &[Instruction::portable(own, gcn).unwrap()]).iter().map(ToString::to_string).collect_vec();
        let faults = |block: &[String]| {
            let code = code.replace(own, &format!(r#"INLINEASM &"{}""#, block.join(r"\0A"))).replace("  ", "    ");
            let kernel = "--- |\n  define amdgpu_kernel void @f() { ret void }\n...\n---\nname: f\nbody: |\n  bb.0:";
            waits_missing_in_mir(gcn, &format!("{kernel}\n{code}\n    S_ENDPGM 0\n...\n"))
        };
        assert_none(&faults(&block));

        let edge = if code.trim().starts_with(own) { block.len() - 1 } else { 0 };
        let states = block.remove(edge).strip_prefix("s_nop ").map_or(0, |count| count.parse().unwrap());
        block.splice(edge..edge, std::iter::repeat_n("s_nop 0".to_owned(), states));
        assert!(!faults(&block).is_empty(), "{entry}");
    }
}

/// A kernel of `verify/cases/surroundings` with every region as a block, whether or not that pays.
fn optimized(case: &str, gcn: Gcn) -> String {
    let path = format!("{}/verify/cases/surroundings/{case}.ll", env!("CARGO_MANIFEST_DIR"));
    let (text, target) = (std::fs::read_to_string(path).unwrap(), Target(Machine::Gcn(gcn)));
    let program = Program::Ir(Module::parse(&text).unwrap());
    let (kernels, setup) =
        (program.lift(target, Side::Source), Setup::for_inlining(target, &Default::default()).unwrap());
    let (cutter, optimizer) = (Cutter::new(Analysis::new(&kernels[0])), Optimizer::new(&setup));
    let regions = cutter.regions();
    let offer = |region: &Region| solve(&optimizer, &region.shape, setup.depth, &[Form::Assembly]).unwrap();
    let offers = regions.iter().map(offer).collect_vec();
    let replaced = regions.iter().zip(&offers).enumerate().filter_map(|(number, (region, offer))| {
        offer.choices.first().map(|choice| Replacement { number, region, choice })
    });
    splice(&program, &[&cutter.analysis], &[replaced.collect()], &[])
}

#[test]
fn the_blocks_that_opt_writes_have_their_waits() {
    let cases = [
        ("after_mfma", "gfx942", 64),
        ("before_mfma", "gfx90a", 64),
        ("after_salu", "gfx1200", 32),
        ("after_trans", "gfx1100", 32),
        ("mask_hazard_wave64", "gfx1100", 64),
        ("then_vcc", "gfx1200", 32),
        ("then_vcc", "gfx1010", 32),
        ("then_vcc", "gfx900", 64),
    ];
    for (case, name, lanes) in cases {
        let gcn = chip(name, lanes);
        let ir = optimized(case, gcn);
        assert!(ir.contains(" asm "), "{case} has no block");
        assert_none(&waits_missing_around_blocks(gcn, &ir));
    }
}

#[test]
fn opt_leaves_the_stack_pointer_alone() {
    let ir = optimized("clobbers_stack_pointer", chip("gfx942", 64));
    assert!(ir.contains(" asm "), "{ir}");
    assert!((0..4).chain(30..106).all(|number| !ir.contains(&format!("{{s{number}}}"))), "{ir}");
}
