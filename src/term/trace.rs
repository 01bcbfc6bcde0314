//! What a program wrote, instruction by instruction, so that a counterexample can show it.

use super::Term;

#[derive(Clone, Debug)]
pub struct Step {
    pub line: u32,
    pub text: String,
    /// Each register that the instruction wrote, with its new value.
    pub writes: Vec<(String, Term)>,
}
