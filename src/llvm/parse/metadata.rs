//! The metadata that matters: source lines and value ranges.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::lexer::{Kind, Token};
use super::types::starts_type;
use crate::llvm::module::Location;

/// Each map is keyed by a node's name, such as `!7`.
#[derive(Default)]
pub struct Metadata<'a> {
    lines: FxHashMap<&'a str, (u32, &'a str)>,
    files_of_scopes: FxHashMap<&'a str, &'a str>,
    file_names: FxHashMap<&'a str, Arc<str>>,
    /// The insides of tuples that start with a typed value or a string.
    pub tuples: FxHashMap<&'a str, Vec<Token<'a>>>,
}

impl<'a> Metadata<'a> {
    /// Takes note of a statement `!name = ...`.
    pub fn define(&mut self, tokens: &[Token<'a>]) -> Option<()> {
        let (name, node) = (tokens[0].text, tokens[1..].iter().find(|token| token.kind == Kind::Metadata)?);
        let field = |key| tokens.windows(2).find(|pair| pair[0].text == key).map(|pair| pair[1]);
        match (node.text, tokens) {
            ("!DILocation", _) => {
                _ = self.lines.insert(name, (field("line:")?.text.parse().ok()?, field("scope:")?.text))
            }
            ("!DIFile", _) => _ = self.file_names.insert(name, field("filename:")?.name().into()),
            ("!DISubprogram" | "!DILexicalBlock" | "!DILexicalBlockFile", _) => {
                self.files_of_scopes.insert(name, field("file:")?.text);
            }
            ("!", [_, _, _, _, inside @ .., _])
                if inside.first().is_some_and(|first| {
                    starts_type(first) || first.text.starts_with('!') && first.text[1..].parse::<u64>().is_err()
                }) =>
            {
                self.tuples.insert(name, inside.to_vec());
            }
            _ => {}
        }
        Some(())
    }

    /// Where an instruction with these attachments came from. Line 0 means that the compiler made it up.
    pub fn location(&self, attachments: Cursor) -> Option<Location> {
        let &(line, scope) = self.lines.get(attachments.after("!dbg")?.text).filter(|(line, _)| *line > 0)?;
        Some(Location { file: self.file_names.get(self.files_of_scopes.get(scope)?)?.clone(), line })
    }
}
