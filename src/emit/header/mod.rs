//! Device functions with inline assembly, as a header for CUDA or HIP.

mod function;
mod names;

use itertools::Itertools;

pub use function::device_function;
pub use names::identifiers;

use crate::target::{Machine, Target};

/// A header that includes nothing, with each of `notes` as a comment.
/// `sections` has the functions for each AMD chip, or for one NVIDIA architecture.
pub fn header(notes: &[String], sections: &[(Target, Vec<String>)]) -> String {
    let chips = sections.iter().map(|(target, _)| target).join(", ");
    let notes: String = notes.iter().flat_map(|note| ["// ", note, "\n"]).collect();
    let body = match sections {
        // No guard is needed: ptxas refuses an instruction that an architecture lacks.
        [(Target(Machine::Ptx(_)), functions)] => functions.join("\n"),
        _ => {
            let sections = sections.iter().enumerate().map(|(index, (target, functions))| {
                // HIP's pass for the host sees the first chip's functions.
                let directive =
                    if index == 0 { "#if (defined(__HIP__) && !defined(__HIP_DEVICE_COMPILE__)) ||" } else { "#elif" };
                format!("{directive} defined(__{target}__)\n\n{}\n", functions.join("\n"))
            });
            format!("{}#else\n#error \"this header is for {chips}\"\n#endif\n", sections.format(""))
        }
    };
    format!(
        "// Written by lanefold for {chips}. Each function is proven against its source.\n\
         // An array holds 32-bit words, lowest first.\n{notes}#pragma once\n\n\
         namespace lanefold {{\n\n{body}\n}} // namespace lanefold\n"
    )
}
