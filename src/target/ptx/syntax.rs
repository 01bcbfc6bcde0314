//! A parsed module.

use std::ops::Range;
use std::sync::Arc;

use super::Instruction;
use super::types::Type;

#[derive(Clone, Debug)]
pub struct Module {
    /// The functions and kernels that have a body.
    pub functions: Vec<Function>,
    pub text: Arc<str>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub line: u32,
    /// An `.entry` rather than a `.func`.
    pub is_kernel: bool,
    pub parameters: Vec<Variable>,
    pub results: Vec<Variable>,
    pub statements: Vec<Statement>,
    /// From after the opening brace to the closing one.
    pub body: Range<usize>,
    /// The whole module's text, which spans index.
    pub source: Arc<str>,
}

/// An argument or a result.
#[derive(Clone, Debug)]
pub struct Variable {
    pub bytes: u32,
    pub align: u32,
    /// Its register, unless it is a `.param`.
    pub register: Option<Register>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    pub name: String,
    /// Tells apart registers that share a name in different pairs of braces.
    pub scope: u32,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub line: u32,
    /// From the guard to the semicolon.
    pub span: Range<usize>,
    /// `None` for a label.
    pub instruction: Option<Instruction>,
}
