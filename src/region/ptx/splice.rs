//! Puts proven blocks in the place of regions, and reads the result again to see that they arrived.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

use super::shape::{self, OWN, SCRATCH};
use super::{Block, Region};
use crate::prove::Proven;
use crate::target::ptx::{Instruction, Module, Operand, Ptx, Register, Statement};

/// A block that does what the region's shape does.
#[derive(Clone, Copy, Debug)]
pub struct Replacement<'a> {
    pub region: &'a Region<'a>,
    pub block: &'a Proven<Block>,
}

/// `text` with the replacements that can stand in it; the others are taken out of the list. One
/// cannot if it needs a newer PTX version, or if braces hide one of its registers at its place.
pub fn splice(text: &str, chip: Ptx, replacements: &mut Vec<Replacement>) -> String {
    // No name in the text begins with this, nor with this and more.
    let stem = (0..).map(|count| format!("%lf{}", "_".repeat(count))).find(|stem| !text.contains(stem));
    let stem = stem.unwrap_or_default();
    loop {
        let prefixes = (0..replacements.len()).map(|number| format!("{stem}{number}")).collect_vec();
        let (spliced, places) = edit(text, replacements, &prefixes);
        let functions = Module::parse(&spliced, chip).map(|module| module.functions).unwrap_or_default();
        let statements = functions.into_iter().flat_map(|function| function.statements).collect_vec();
        let mut arrived = places.into_iter().zip(&prefixes);
        replacements.retain(|replacement| {
            arrived.next().is_some_and(|(place, prefix)| {
                let [first, end] =
                    [place.start, place.end].map(|at| statements.partition_point(|it| it.span.start < at));
                replacement.reads_as_proven(&statements[first..end], prefix)
            })
        });
        if replacements.len() == prefixes.len() {
            return spliced;
        }
    }
}

/// The new text, and where each block is in it.
fn edit(text: &str, replacements: &[Replacement], prefixes: &[String]) -> (String, Vec<Range<usize>>) {
    let edits = replacements.iter().enumerate().flat_map(|(number, Replacement { region, .. })| {
        let statements = &region.function.statements;
        region.members.iter().map(move |&at| (statements[at].span.clone(), (at == region.anchor).then_some(number)))
    });
    let (mut spliced, mut places, mut copied) = (String::new(), vec![0..0; replacements.len()], 0);
    for (span, block) in edits.sorted_by_key(|(span, _)| span.start) {
        spliced += &text[copied..span.start];
        copied = span.end;
        let indent = spliced.len() - spliced.trim_end_matches([' ', '\t']).len();
        if let Some(number) = block {
            let (start, separator) = (spliced.len(), format!(";\n{}", &spliced[spliced.len() - indent..]));
            spliced += &(replacements[number].lines(&prefixes[number]).join(&separator) + ";");
            places[number] = start..spliced.len();
        } else if spliced[..spliced.len() - indent].ends_with('\n') && text[copied..].starts_with('\n') {
            spliced.truncate(spliced.len() - indent);
            copied += 1;
        }
    }
    (spliced + &text[copied..], places)
}

impl Replacement<'_> {
    /// The block with the function's own registers, and with `prefix` before the names of its scratch.
    pub fn lines(&self, prefix: &str) -> Vec<String> {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!("{OWN}([0-9]+)|{SCRATCH}")).expect("a valid pattern"));
        let rename = |found: &Captures| match found.get(1).and_then(|number| number.as_str().parse::<usize>().ok()) {
            Some(number) => self.region.registers[number].name.clone(),
            None => prefix.to_owned(),
        };
        self.block.lines.iter().map(|line| NAME.replace_all(line, rename).into_owned()).collect()
    }

    /// Whether `statements` are the proven ones, over the very registers that the region had.
    fn reads_as_proven(&self, statements: &[Statement], prefix: &str) -> bool {
        let numbers: FxHashMap<&Register, usize> = self.region.registers.iter().copied().zip(0..).collect();
        let name = |register: &Register| match (numbers.get(register), register.name.strip_prefix(prefix)) {
            (Some(&number), _) => shape::name(number),
            (None, Some(rest)) => format!("{SCRATCH}{rest}"),
            (None, None) => "?".to_owned(),
        };
        let is_valid = |instruction: &&Instruction| {
            instruction.form.is_ok() && !instruction.leaves().any(|leaf| matches!(leaf, Operand::Symbol(_)))
        };
        let found = statements.iter().map(|it| it.instruction.as_ref().filter(is_valid).map(|it| it.spell(&name)));
        found.eq(self.block.lines.iter().filter(|line| !line.starts_with(".reg")).cloned().map(Some))
    }
}
