//! GCN blocks. The program is allocated as usual, and then each register becomes an operand that
//! the compiler picks. Inline assembly cannot name half of a 64-bit operand, so registers that are
//! used both alone and in a pair are named outright.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::{Assembly, Input, Output, Word};
use crate::codegen::{self, Operand, Operation, Program};
use crate::target::gcn::{Edges, File, Gcn, Instruction, Register, Span};
use crate::target::{Place, Surroundings};

static REGISTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[vs](\d+\b|\[\d+:\d+\])").expect("a valid pattern"));

/// Named registers start here: above a function's first pointer, and among those that no caller keeps.
const FIRST_NAMED_VGPR: u16 = 2;
/// The second is for blocks that would reach the reserved SGPRs from the first.
const FIRST_NAMED_SGPRS: [u16; 2] = [20, 4];

pub fn assembly(
    program: &Program,
    chip: Gcn,
    carried: &[(usize, usize)],
    surroundings: Surroundings,
) -> Option<Assembly> {
    let orders = [Some(program.clone()), input_by_input(program)];
    orders.iter().flatten().filter_map(|order| in_order(order, chip, carried, surroundings)).min_by_key(Assembly::rank)
}

/// The order that finishes all work on the first inputs before it starts on the next. For a long
/// multiplication that is row by row, which needs the fewest registers. `None` if SCC is in use.
fn input_by_input<'r>(program: &Program<'r>) -> Option<Program<'r>> {
    let mut last_input = vec![0; program.homes.len()];
    program.inputs.iter().enumerate().for_each(|(index, &(_, value))| last_input[value] = index);
    for operation in &program.operations {
        let last = operation.reads().map(|value| last_input[value]).max().unwrap_or(0);
        operation.results.iter().for_each(|&result| last_input[result] = last);
    }
    let mut sorted = program.clone();
    sorted.operations.sort_by_key(|operation| last_input[operation.results[0]]);
    // A constant is made just before its first reader.
    let (mut constants, others): (Vec<_>, Vec<_>) =
        sorted.operations.drain(..).partition(|operation| operation.reads().next().is_none());
    for operation in others {
        let is_read = |constant: &mut Operation| operation.reads().any(|value| constant.results.contains(&value));
        sorted.operations.extend(constants.extract_if(.., is_read));
        sorted.operations.push(operation);
    }
    sorted.operations.extend(constants);
    let reads_flag =
        program.operations.iter().flat_map(|each| each.reads()).any(|value| program.homes[value].is_flag());
    (!reads_flag).then_some(sorted)
}

fn in_order(program: &Program, chip: Gcn, carried: &[(usize, usize)], surroundings: Surroundings) -> Option<Assembly> {
    let allocated = codegen::gcn::allocate_block(&with_free_results(program, carried), chip);
    let (allocation, body) = or_else_log(allocated, "its registers cannot be allocated")?;
    let result = |&(place, operand): &(Place, Operand)| match (place, operand) {
        (Place::Vgpr(_) | Place::Sgpr(_), _) => Some(Register::of(place)),
        (_, Operand::Value { value, word }) => {
            let codegen::Register { vector, number } = allocation.registers[value]?.plus(word);
            Some(match number.checked_sub(codegen::VCC) {
                Some(index) if !vector => Register { file: File::Vcc, index },
                _ => Register { file: if vector { File::Vector } else { File::Scalar }, index: number },
            })
        }
        (_, Operand::Constant(_)) => None,
    };
    let results = allocation.program.outputs[..program.outputs.len()].iter().map(result).collect();
    let results = or_else_log(results, "a result is in no register")?;
    let inputs = program.inputs.iter().map(|&(place, _)| Register::of(place)).collect();
    let mut block = AsmBlock { chip, body, inputs, results, surroundings };
    let registers =
        block.spans().into_iter().flat_map(Span::registers).filter(|it| it.file == File::Vector).unique().count();
    block.copy_results_out_of_vcc()?;
    or_else_log(block.unname_results(), "a result cannot leave its named register")?;
    block.assembly(registers as u32)
}

fn or_else_log<T>(value: Option<T>, cause: &str) -> Option<T> {
    if value.is_none() {
        tracing::debug!("no block: {cause}");
    }
    value
}

/// The program with its inputs kept to the end, and its results anywhere, except those `carried`.
fn with_free_results<'r>(program: &Program<'r>, carried: &[(usize, usize)]) -> Program<'r> {
    let mut free = program.clone();
    for (index, (place, _)) in free.outputs.iter_mut().enumerate() {
        let input = carried.iter().find(|&&(_, result)| result == index).map(|&(input, _)| program.inputs[input].0);
        let both_vector = |input: &Place| matches!((input, *place), (Place::Vgpr(_), Place::Vgpr(_)));
        *place = input.filter(both_vector).unwrap_or(Place::Result { word: index as u16 });
    }
    let kept = program.inputs.iter().filter(|(place, _)| free.outputs.iter().all(|(other, _)| other != place));
    free.outputs.extend(kept.map(|&(place, value)| (place, Operand::whole(value))).collect_vec());
    free
}

struct AsmBlock {
    chip: Gcn,
    body: Vec<Instruction>,
    inputs: Vec<Register>,
    results: Vec<Register>,
    surroundings: Surroundings,
}

/// The register that each named one becomes.
type Named = BTreeMap<Register, Register>;

fn is_numbered(span: &Span) -> bool {
    matches!(span.file(), File::Vector | File::Scalar)
}

fn lines(body: &[Instruction], named: &Named, operands: &[Span]) -> Vec<String> {
    let rename = |found: &Captures| match Span::parse(&found[0]) {
        Some(span) => match named.get(&span.first) {
            Some(&first) => Span { first, ..span }.to_string(),
            None => format!("${}", operands.iter().take_while(|&&operand| operand != span).count()),
        },
        None => found[0].to_owned(),
    };
    body.iter().map(|each| REGISTER.replace_all(&each.to_string(), rename).into_owned()).collect()
}

impl AsmBlock {
    fn spans(&self) -> BTreeSet<Span> {
        self.body.iter().flat_map(|each| each.reads().chain(each.writes())).filter(is_numbered).collect()
    }

    fn unused(&self, file: File) -> Register {
        let used = self.spans().into_iter().flat_map(Span::registers).chain(self.inputs.iter().copied());
        Register { file, index: used.filter(|it| it.file == file).map(|it| it.index + 1).max().unwrap_or(0) }
    }

    fn copy_results_out_of_vcc(&mut self) -> Option<()> {
        for position in self.results.iter().positions(|result| result.file == File::Vcc).collect_vec() {
            let (old, new) = (self.results[position], self.unused(File::Scalar));
            self.body.push(Instruction::portable(&format!("s_mov_b32 {new}, {old}"), self.chip).ok()?);
            self.results[position] = new;
        }
        Some(())
    }

    /// Moves each result out of its named register. The scheduler of LLVM 22 reorders copies from
    /// such registers into a tuple without their `undef` flag, which leaves invalid machine code.
    fn unname_results(&mut self) -> Option<()> {
        let named = self.named(&self.spans(), FIRST_NAMED_SGPRS[0]);
        for old in self.results.iter().copied().filter(|result| named.contains_key(result)).unique().collect_vec() {
            let Some(last) = self.body.iter().rposition(|each| each.writes().any(|span| span.overlaps(old.into())))
            else {
                continue;
            };
            let new = self.unused(old.file);
            let uses = self.body[last].writes().chain(self.body[last + 1..].iter().flat_map(Instruction::reads));
            if uses.filter(|span| span.words > 1).any(|span| span.overlaps(old.into())) {
                let unit = if old.file == File::Vector { "v" } else { "s" };
                self.body.push(Instruction::portable(&format!("{unit}_mov_b32 {new}, {old}"), self.chip).ok()?);
            } else {
                self.body[last].rename_result(old, new);
                self.body[last + 1..].iter_mut().for_each(|instruction| instruction.rename_source(old, new));
            }
            self.results.iter_mut().filter(|result| **result == old).for_each(|result| *result = new);
        }
        Some(())
    }

    fn assembly(&self, registers: u32) -> Option<Assembly> {
        let spans = self.spans();
        let is_free = |named: &Named| named.values().all(|&register| self.chip.is_free_in_blocks(register));
        let named = FIRST_NAMED_SGPRS.into_iter().map(|first| self.named(&spans, first)).find(is_free);
        let named = or_else_log(named, "it would name a reserved register")?;
        let units = spans.iter().flat_map(|&span| match named.contains_key(&span.first) {
            true => span.registers().map(Span::from).collect(),
            false => vec![span],
        });
        let units = units.unique().collect_vec();
        let is_result = |span: Span| span.registers().any(|register| self.results.contains(&register));
        let written = units.iter().copied().filter(|&unit| self.first_write(unit).is_some());
        let (outputs, scratch): (Vec<Span>, Vec<Span>) =
            written.partition(|&unit| !named.contains_key(&unit.first) || is_result(unit) || self.is_input(unit));
        let inputs = units.iter().copied().filter(|&unit| self.is_input(unit)).collect_vec();

        let class = |unit: Span| match named.get(&unit.first) {
            Some(register) => format!("{{{register}}}"),
            None => if unit.file() == File::Vector { "v" } else { "s" }.to_owned(),
        };
        let output = |&unit: &Span| Output {
            constraint: format!("={}{}", if self.clobbers_early(unit) { "&" } else { "" }, class(unit)),
            words: unit.words,
            is_scalar_result: unit.file() == File::Scalar && is_result(unit),
        };
        let input = |&unit: &Span| Input {
            constraint: outputs.iter().position(|&output| output == unit).map_or(class(unit), |tie| tie.to_string()),
            words: unit.registers().filter_map(|register| self.input_number(register)).collect(),
            is_scalar: unit.file() == File::Scalar,
        };
        let result = |&register: &Register| match outputs.iter().position(|output| output.overlaps(register.into())) {
            Some(operand) => Some(Word::Output { operand, word: register.index - outputs[operand].first.index }),
            None => self.input_number(register).map(Word::Input),
        };
        let flags = [(self.chip.vcc(), "vcc"), (Span::SCC, "scc")];
        let flags =
            flags.into_iter().filter(|&(span, _)| self.first_write(span).is_some()).map(|(_, name)| name.into());
        let edges = Edges { gcn: self.chip, surroundings: self.surroundings, inputs: &inputs, outputs: &outputs };
        let body = edges.secure(&self.body).inspect_err(|cause| tracing::debug!("no block: {cause}")).ok()?;
        Some(Assembly {
            lines: lines(&body, &named, &[&outputs[..], &inputs].concat()),
            outputs: outputs.iter().map(output).collect(),
            inputs: inputs.iter().map(input).collect(),
            clobbers: scratch.iter().map(|unit| named[&unit.first].to_string()).chain(flags).collect(),
            results: or_else_log(self.results.iter().map(result).collect(), "a result is neither read nor written")?,
            instructions: body.iter().filter(|each| each.name() != "s_waitcnt_depctr").count() as u32,
            registers,
        })
    }

    /// Packs the runs of overlapping spans that no one operand can stand for.
    fn named(&self, spans: &BTreeSet<Span>, first_sgpr: u16) -> Named {
        let runs = spans.iter().map(|&span| vec![span]).coalesce(|mut run, next| {
            if run.iter().any(|span| span.overlaps(next[0])) {
                run.extend(next);
                return Ok(run);
            }
            Err((run, next))
        });
        let (mut named, mut next) = (Named::new(), [FIRST_NAMED_VGPR, first_sgpr]);
        for run in runs {
            let registers: BTreeSet<Register> = run.iter().flat_map(|span| span.registers()).collect();
            let is_read_only = run.iter().all(|&span| self.is_input(span) && self.first_write(span).is_none());
            let is_whole =
                run.len() == 1 && registers.iter().map(|register| self.inputs.contains(register)).all_equal();
            if is_read_only || is_whole {
                continue;
            }
            let next = &mut next[usize::from(run[0].file() == File::Scalar)];
            if run[0].file() == File::Scalar || self.chip.needs_even_vgpr_pairs() {
                *next += (*next ^ run[0].first.index) & 1;
            }
            for register in registers {
                named.insert(register, Register { index: *next, ..register });
                *next += 1;
            }
        }
        named
    }

    fn input_number(&self, register: Register) -> Option<usize> {
        self.inputs.iter().position(|&input| input == register)
    }

    fn is_input(&self, span: Span) -> bool {
        span.registers().all(|register| self.inputs.contains(&register))
    }

    fn first_write(&self, span: Span) -> Option<usize> {
        self.body.iter().position(|instruction| instruction.writes().any(|written| written.overlaps(span)))
    }

    /// Whether another input of its register file is still to be read when `output` is first written.
    fn clobbers_early(&self, output: Span) -> bool {
        let Some(first) = self.first_write(output) else { return false };
        let writer = &self.body[first];
        let start = first + usize::from(!(writer.keeps_result_apart() || writer.keeps_mask_apart()));
        let mut read = self.body[start..].iter().flat_map(Instruction::reads).flat_map(Span::registers);
        read.any(|each| each.file == output.file() && self.inputs.contains(&each) && !output.overlaps(each.into()))
    }
}
