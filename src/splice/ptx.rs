//! Writes replacements into PTX.
//!
//! A replacement works in registers of its own. An input that may be overwritten is copied where the
//! region first read it, and a result is copied back no earlier than it was written. ptxas drops the copies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

use crate::emit::Word;
use crate::kernel::{Analysis, StepId, ValueId};
use crate::solve::Replacement;
use crate::source::edit;
use crate::target::ptx::{Function, Kind, Module, Register, Type};
use crate::validate::Namer;

pub fn splice(module: &Module, analyses: &[&Analysis], replaced: &[Vec<Replacement>], emptied: &[usize]) -> String {
    let (text, namer) = (&*module.text, Namer::new(&module.text));
    let changed = itertools::izip!(&module.functions, analyses, replaced).filter(|(.., replaced)| !replaced.is_empty());
    let edits = changed.flat_map(|(function, analysis, replaced)| {
        let (declarations, lines, results) = Default::default();
        let writes = analysis
            .kernel
            .steps
            .iter()
            .flat_map(|step| &step.results)
            .counts_by(|it| &*analysis.kernel.values[it.0].name);
        let mut splicer = Splicer {
            function,
            analysis,
            namer: &namer,
            writes: writes.into_iter().collect(),
            declarations,
            lines,
            results,
        };
        for Replacement { number, region, .. } in replaced {
            splicer.results.extend(region.outputs.iter().map(|&output| (output, namer.result(*number, output))));
        }
        replaced.iter().for_each(|replacement| splicer.write(replacement));
        splicer.edits(replaced.iter().flat_map(|it| &it.region.members).copied().collect())
    });
    let empty = |&function: &usize| (module.functions[function].body.clone(), "\n\tret;\n".to_owned());
    let edits = edits.merge_by(emptied.iter().map(empty), |one, other| one.0.start < other.0.start);
    edit(text, 0..text.len(), edits.collect_vec(), str::to_owned)
}

impl Function {
    /// The register that holds a value which this step reads or writes, and which of its words that is.
    pub fn home(&self, analysis: &Analysis, step: StepId, value: ValueId) -> Option<(&Register, usize)> {
        let instruction = self.statements[analysis.kernel.steps[step].origin?].instruction.as_ref()?;
        let mut words =
            instruction.registers().flat_map(|register| (0..register.words()).map(move |word| (register, word)));
        words.find(|(register, word)| register.word_name(*word) == analysis.kernel.values[value.0].name)
    }
}

/// The instruction that makes a whole word of a word of a register.
pub fn to_word(word: &str, register: &str, bits: u32, position: usize) -> String {
    match (bits, position) {
        (1, _) => format!("selp.u32 {word}, 1, 0, {register}"),
        (16, _) => format!("cvt.u32.u16 {word}, {register}"),
        (32, _) => format!("mov.b32 {word}, {register}"),
        (_, 0) => format!("mov.b64 {{{word}, _}}, {register}"),
        _ => format!("mov.b64 {{_, {word}}}, {register}"),
    }
}

/// The instruction that sets a register from its words.
pub fn from_words(register: &str, bits: u32, words: &[&str]) -> String {
    match bits {
        1 => format!("setp.ne.u32 {register}, {}, 0", words[0]),
        16 => format!("cvt.u16.u32 {register}, {}", words[0]),
        32 => format!("mov.b32 {register}, {}", words[0]),
        _ => format!("mov.b64 {register}, {{{}, {}}}", words[0], words[1]),
    }
}

struct Splicer<'a> {
    function: &'a Function,
    analysis: &'a Analysis<'a>,
    namer: &'a Namer,
    /// How many values each word of a register has.
    writes: FxHashMap<&'a str, usize>,
    declarations: Vec<String>,
    /// What goes before each step.
    lines: BTreeMap<StepId, Vec<String>>,
    /// The register that each replacement leaves each of its results in.
    results: FxHashMap<ValueId, String>,
}

impl Splicer<'_> {
    fn bits(&self, value: ValueId) -> u32 {
        self.analysis.kernel.values[value.0].ty.as_ref().map_or(32, |ty| ty.bits())
    }

    fn declare(&mut self, bits: u32, names: &[String]) {
        let ty = if bits == 1 { Type::PREDICATE } else { Type::new(Kind::Bits, bits) };
        self.declarations.extend((!names.is_empty()).then(|| format!(".reg {ty} {}", names.join(", "))));
    }

    fn write(&mut self, &Replacement { number, region, choice }: &Replacement) {
        static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(\d+)|%lf_").expect("a valid pattern"));
        let Some(assembly) = &choice.draft.assembly else { return };
        let (prefix, mut copies) = (self.namer.prefix(number), Vec::new());
        let passed = assembly
            .results
            .iter()
            .filter_map(|result| if let Word::Input(input) = result { Some(input) } else { None });
        let needed: BTreeSet<&usize> = assembly.inputs.iter().flat_map(|input| &input.words).chain(passed).collect();
        let input = |&index: &usize| {
            (index, self.input(region, region.inputs[index], format!("{prefix}i{index}"), &mut copies))
        };
        let inputs: FxHashMap<usize, String> = needed.into_iter().map(input).collect();

        let mut operands = vec![String::new(); assembly.outputs.len()];
        operands.extend(assembly.inputs.iter().map(|input| inputs[&input.words[0]].clone()));
        let spell = |line: &str, operands: &[String]| {
            let name = |found: &Captures| {
                found
                    .get(1)
                    .and_then(|it| it.as_str().parse().ok())
                    .map_or(prefix.clone(), |it: usize| operands[it].clone())
            };
            NAME.replace_all(line.trim_end_matches(';'), name).into_owned()
        };
        let mut code = Vec::new();
        for line in assembly.lines.iter().filter(|line| line.ends_with(';')) {
            match line
                .strip_prefix("mov.b32 $")
                .and_then(|rest| rest.split_once(", "))
                .and_then(|(it, from)| Some((it.parse::<usize>().ok()?, from)))
            {
                Some((output, from)) => operands[output] = spell(from, &operands),
                None if line.starts_with(".reg") => self.declarations.push(spell(line, &operands)),
                None => code.push(spell(line, &operands)),
            }
        }
        for (&output, result) in region.outputs.iter().zip(&assembly.results) {
            let word = match *result {
                Word::Constant(value) => format!("{value:#x}"),
                Word::Input(index) => inputs[&index].clone(),
                Word::Output { operand, .. } => operands[operand].clone(),
            };
            code.push(from_words(&self.results[&output], self.bits(output), &[&word]));
        }
        self.lines.entry(region.anchor).or_default().extend(code);
        self.declare(32, &copies);
        for (bits, outputs) in
            region.outputs.iter().into_group_map_by(|&&output| self.bits(output)).into_iter().sorted()
        {
            self.declare(bits, &outputs.into_iter().map(|output| self.results[output].clone()).collect_vec());
        }
        region.members.iter().for_each(|&member| self.copy_back(member, member.max(region.anchor)));
    }

    /// A register that holds the value as a word at the anchor. That may be `copy`, which is then listed.
    fn input(
        &mut self,
        region: &crate::region::Region,
        value: ValueId,
        copy: String,
        copies: &mut Vec<String>,
    ) -> String {
        let (links, bits) = (&self.analysis.links, self.bits(value));
        let is_here = |step: StepId| links.block_of[step] == links.block_of[region.anchor];
        let readers =
            region.members.iter().chain(&region.borrowed).copied().filter(|it| links.readers[value.0].contains(it));
        let reader = readers.min_by_key(|&step| (is_here(step), step)).unwrap_or(region.anchor);
        let (place, line) = match (self.results.get(&value), self.function.home(self.analysis, reader, value)) {
            (Some(result), _) if bits == 32 => return result.clone(),
            (Some(result), _) => (region.anchor, to_word(&copy, result, bits, 0)),
            (None, Some((Register { name, scope: 0, ty }, _)))
                if ty.bits == 32 && ty.kind != Kind::Float && !ty.packed && self.writes[&**name] == 1 =>
            {
                return name.clone();
            }
            (None, Some((register, word))) => (
                if is_here(reader) { reader.min(region.anchor) } else { reader },
                to_word(&copy, &register.name, register.ty.bits, word),
            ),
            (None, None) => return copy,
        };
        self.lines.entry(place).or_default().push(line);
        copies.push(copy.clone());
        copy
    }

    /// Sets the registers that a member wrote, where something outside reads them.
    fn copy_back(&mut self, member: StepId, place: StepId) {
        let results = self.analysis.kernel.steps[member].results.iter().filter_map(|&result| {
            let (register, word) = self.function.home(self.analysis, member, result)?;
            Some((register, word, self.results.get(&result)?))
        });
        for (register, words) in &results.chunk_by(|&(register, ..)| register) {
            let mut parts = ["0", "0"];
            words.for_each(|(_, word, result)| parts[word] = result);
            let line = match register.ty.bits {
                1 => format!("mov.pred {}, {}", register.name, parts[0]),
                16 => format!("mov.b16 {}, {}", register.name, parts[0]),
                bits => from_words(&register.name, bits, &parts),
            };
            self.lines.entry(place).or_default().push(line);
        }
    }

    fn edits(mut self, removed: BTreeSet<StepId>) -> Vec<(std::ops::Range<usize>, String)> {
        let (text, start) = (&self.function.source, self.function.body.start);
        let mut edits = vec![(start..start, self.declarations.iter().flat_map(|line| ["\n\t", line, ";"]).collect())];
        for step in removed.iter().copied().merge(self.lines.keys().copied().collect_vec()).dedup() {
            let steps = &self.analysis.kernel.steps[step..];
            let Some(origin) = steps.iter().find_map(|step| step.origin) else { continue };
            let std::ops::Range { start, end } = self.function.statements[origin].span;
            let line_start = text[..start].trim_end_matches([' ', '\t']).len();
            let is_first = text[..line_start].ends_with('\n');
            let separator = format!(";\n{}", if is_first { &text[line_start..start] } else { "\t" });
            edits.push(match (self.lines.remove(&step), removed.contains(&step)) {
                (Some(lines), false) => (start..start, lines.join(&separator) + &separator),
                (Some(lines), true) => (start..end, lines.join(&separator) + ";"),
                (None, _) if is_first && text[end..].starts_with('\n') => (line_start..end + 1, String::new()),
                (None, _) => (start..end, String::new()),
            });
        }
        edits
    }
}
