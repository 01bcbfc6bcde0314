//! Holds the conventions of kernels, shaders and calls to llc: its code for functions that pass on all their inputs is proven.

use itertools::Itertools;
use rayon::prelude::*;

use super::translation::Compiler;
use crate::Outcome;

/// The intrinsic that reads each implicit input, its type, and the attributes that take it away.
const INPUTS: [(&str, &str, &str); 10] = [
    ("workitem.id.x", "i32", ""),
    ("workitem.id.y", "i32", "workitem-id-y"),
    ("workitem.id.z", "i32", "workitem-id-z"),
    ("workgroup.id.x", "i32", ""),
    ("workgroup.id.y", "i32", "workgroup-id-y cluster-id-y"),
    ("workgroup.id.z", "i32", "workgroup-id-z cluster-id-z"),
    ("dispatch.ptr", "ptr addrspace(4)", "dispatch-ptr flat-scratch-init"),
    ("queue.ptr", "ptr addrspace(4)", "queue-ptr"),
    ("implicitarg.ptr", "ptr addrspace(4)", "implicitarg-ptr"),
    ("dispatch.id", "i64", "dispatch-id"),
];

const ARGUMENTS: [&str; 9] = ["i1", "i8", "i16", "i32", "i64", "<3 x i16>", "<3 x i32>", "{ i8, i64 }", "double"];

/// A function that stores some arguments and implicit inputs, and may pass its own on to a callee.
fn function(seed: u64, compiler: Compiler) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let convention =
        ["amdgpu_kernel", "amdgpu_kernel", "amdgpu_kernel", "", "amdgpu_cs", "amdgpu_vs", "amdgpu_gs", "amdgpu_hs"];
    let convention = convention[seed as usize % if compiler.system == "amdhsa" { 4 } else { 8 }];
    let is_shader = !matches!(convention, "" | "amdgpu_kernel");
    let (mut values, mut body, mut attributes) = (Vec::new(), String::new(), String::new());
    let types =
        (0..3)
            .map(|_| {
                if is_shader {
                    ["i32", "i64", "float"][rng.usize(..3)]
                } else {
                    ARGUMENTS[rng.usize(..ARGUMENTS.len())]
                }
            })
            .collect_vec();
    let parameters = types
        .iter()
        .enumerate()
        .map(|(index, ty)| format!(", {ty}{} %a{index}", if is_shader && rng.bool() { " inreg" } else { "" }))
        .join("");
    values.extend(types.iter().enumerate().map(|(index, ty)| format!("{ty} %a{index}")));
    // Generation 12 has the group's numbers in registers that are not modelled.
    let has_groups = !compiler.target.name().starts_with("gfx12");
    for (name, ty, lacks) in
        INPUTS.into_iter().filter(|(name, ..)| !is_shader && (has_groups || !name.starts_with("workgroup")))
    {
        if !lacks.is_empty() && rng.bool() {
            attributes.extend(lacks.split(' ').map(|input| format!(" \"amdgpu-no-{input}\"")));
        } else if compiler.system == "amdhsa" || !name.starts_with("dispatch.ptr") && !name.starts_with("queue") {
            body += &format!("  %{name} = call {ty} @llvm.amdgcn.{name}()\n");
            values.push(format!("{ty} %{name}"));
        }
    }
    for (index, value) in values.iter().enumerate() {
        body += &format!(
            "  %p{index} = getelementptr [32 x i8], ptr addrspace(1) %out, i32 {index}\n  store {value}, ptr addrspace(1) %p{index}\n"
        );
    }
    if convention.is_empty() && has_groups && attributes.len() % 2 == 0 {
        body += &format!("  %r = call i32 @callee({}){attributes}\n  store i32 %r, ptr addrspace(1) %out\n", values[0]);
    }
    format!(
        "define {convention} void @f{seed}(ptr addrspace(1) %out{parameters}){attributes} {{\n{body}  ret void\n}}\n"
    )
}

#[test]
fn kernels_and_shaders_get_their_inputs_where_llc_looks_for_them() {
    let compilers = Compiler::for_kernels().into_iter().filter(|compiler| compiler.is_amd() && !compiler.global_isel);
    let systems = compilers
        .cartesian_product(["amdhsa", "amdpal", "unknown"])
        .map(|(compiler, system)| Compiler { system, ..compiler });
    systems.collect_vec().into_par_iter().enumerate().for_each(|(index, compiler)| {
        let ir = (0..8).map(|seed| function(8 * index as u64 + seed, compiler)).join("") + "declare i32 @callee()\n";
        for finding in compiler.verify(&ir, &compiler.compile(&ir, "").unwrap()) {
            assert_eq!(finding.outcome(), Outcome::Proven, "llc-22 {}: {finding}\n{ir}", compiler.flags());
        }
    });
}
