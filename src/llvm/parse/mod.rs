//! A tolerant reader for the IR of LLVM 7 to 22. It reads what has a meaning here in full; of
//! everything else it keeps the place, the result and the values used.

mod access;
mod attributes;
mod constant;
mod cursor;
mod function;
mod lexer;
mod metadata;
mod operation;
mod surroundings;
mod types;
mod whole;

use rustc_hash::{FxHashMap, FxHashSet};

use super::whole::{Storage, Whole};
use super::{Intrinsic, Module};
use crate::error::LineError;
use cursor::Cursor;
use lexer::{Kind, Statements, Token};
use metadata::Metadata;
use types::Types;

/// What functions refer to, wherever in the module it stands.
#[derive(Default)]
struct Declarations<'a> {
    types: Types<'a>,
    /// The same types where they are only measured, for a whole run.
    large_types: Types<'a>,
    metadata: Metadata<'a>,
    attribute_groups: FxHashMap<&'a str, Vec<(String, String)>>,
}

impl Module {
    pub fn parse(text: &str) -> Result<Module, LineError> {
        Whole::read(text, None).map(|whole| whole.module)
    }

    /// Takes the module to be compiled as it stands, so that only its own code is beside its inline assembly.
    pub fn close(&mut self) {
        surroundings::assign(&self.text, &mut self.functions, false);
    }
}

impl Whole {
    /// Reads the module as llc does for `triple`.
    pub fn parse(text: &str, triple: &str) -> Result<Whole, LineError> {
        let mut whole = Whole::read(text, Some(triple))?;
        whole.module.close();
        Ok(whole)
    }

    /// Without a triple, only what every use of a module needs is read.
    fn read(text: &str, triple: Option<&str>) -> Result<Whole, LineError> {
        let mut context = Declarations::default();
        let (mut definitions, mut frame, mut globals) = (Vec::new(), Vec::new(), Vec::new());
        let mut statements = Statements::new(text);
        loop {
            let statement = statements.read()?;
            match statement.first() {
                None => break,
                Some(first) if first.text == "define" => {
                    let body = statements.clone();
                    function::read_body(first, &mut statements, drop)?;
                    definitions.push((statement, body));
                }
                Some(first) => {
                    context.note(&statement)?;
                    let callee = statement.iter().find(|token| token.kind == Kind::Global);
                    let is_intrinsic = callee.is_some_and(|callee| Intrinsic::named(&callee.name()).is_some());
                    let is_remark = matches!(first.text, "source_filename" | "uselistorder" | "uselistorder_bb");
                    if !(is_remark || first.text == "declare" && is_intrinsic) {
                        frame.push(statements.spelling(&statement));
                    }
                    globals.extend(triple.map(|_| statement));
                }
            }
        }
        if let Some(triple) = triple {
            let widest_integer = if triple.starts_with("nvptx") { 32 } else { 8 };
            (context.types.triple, context.types.storage) = (Some(triple.to_owned()), Some(Storage { widest_integer }));
            context.large_types = context.types.unbounded();
        }
        let functions = definitions.into_iter().map(|(header, body)| function::read(&header, body, &context));
        let mut functions = functions.collect::<Result<Vec<_>, _>>()?;
        surroundings::assign(text, &mut functions, true);
        let mut names = FxHashSet::default();
        if let Some(again) = functions.iter().find(|function| !names.insert(&function.name)) {
            return Err(LineError::new(again.line, format!("@{} is defined twice", again.name)));
        }
        let (variables, declarations, storage) =
            (context.variables(&globals), context.declarations(&globals), context.storage());
        let module = Module { text: text.to_owned(), triple: context.types.triple, functions, frame };
        Ok(Whole { module, variables, declarations, storage })
    }
}

impl<'a> Declarations<'a> {
    fn note(&mut self, statement: &[Token<'a>]) -> Result<(), LineError> {
        let first = statement[0];
        let word = |index: usize| statement.get(index).map_or("", |token| token.text);
        let string = || statement.get(3).map(|token| token.name().into_owned());
        match (first.kind, first.text, word(1)) {
            (_, "target", "triple") => self.types.triple = string(),
            (_, "target", "datalayout") => self.types.data_layout = string().unwrap_or_default(),
            (_, "attributes", group) => {
                self.attribute_groups.insert(group, attributes::properties(Cursor(statement)));
            }
            (Kind::Local, _, "=") if word(2) == "type" => {
                self.types.definitions.insert(first.name(), statement[3..].to_vec());
            }
            (Kind::Metadata, _, "=") => _ = self.metadata.define(statement),
            (Kind::Global | Kind::Linkage, _, "=") => {}
            (_, "declare" | "source_filename" | "module" | "deplibs" | "uselistorder" | "uselistorder_bb", _) => {}
            (_, found, _) => {
                let cause = format!("expected LLVM IR such as `define` or `declare`, found `{found:.60}`");
                return Err(LineError::new(first.line, cause));
            }
        }
        Ok(())
    }
}
