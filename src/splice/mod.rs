//! Puts code in the place of regions. The rest of the module keeps its text. Nothing here is trusted.

mod ir;
pub mod ptx;

use crate::kernel::Analysis;
use crate::program::Program;
use crate::solve::Replacement;

/// The text with these replacements, of which there is a list for each function.
pub fn splice(program: &Program, analyses: &[&Analysis], replaced: &[Vec<Replacement>]) -> String {
    match program {
        Program::Ir(module) => ir::splice(module, analyses, replaced),
        Program::Ptx(module) => ptx::splice(module, analyses, replaced),
        Program::Gcn(_) => unreachable!("AMD assembly is not rewritten"),
    }
}
