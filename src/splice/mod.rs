//! Puts code in the place of regions. The rest of the module keeps its text. Nothing here is trusted.

mod ir;
pub mod ptx;

use crate::kernel::Analysis;
use crate::program::Program;
use crate::solve::Replacement;

/// The text with these replacements, of which there is a list for each function.
/// The functions that are `emptied`, in order, lose their bodies, which spares a compiler the work on them.
pub fn splice(program: &Program, analyses: &[&Analysis], replaced: &[Vec<Replacement>], emptied: &[usize]) -> String {
    match program {
        Program::Ir(module) => ir::splice(module, analyses, replaced, emptied),
        Program::Ptx(module) => ptx::splice(module, analyses, replaced, emptied),
        Program::Gcn(_) => unreachable!("AMD assembly is not rewritten"),
    }
}
