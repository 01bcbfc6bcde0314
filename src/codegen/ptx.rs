//! Spells programs as PTX. Registers are virtual, so each value has its own.

use itertools::Itertools;

use super::{Body, Code, Cost, Costs, Encoding, ONE_INSTRUCTION, Operand, Operation, Program, pressure};
use crate::rule::{Home, Segment, Slot, print_word};
use crate::target::ptx::{self, Instruction, Ptx};

/// Writes operations as lines, and numbers the registers that they name.
pub struct Speller<'p, 'r> {
    program: &'p Program<'r>,
    names: Vec<Option<String>>,
    pub body: ptx::Body,
}

impl<'p, 'r> Speller<'p, 'r> {
    pub fn new(program: &'p Program<'r>) -> Self {
        Speller { program, names: vec![None; program.homes.len()], body: ptx::Body::default() }
    }

    pub fn name(&mut self, operand: Operand) -> String {
        let value = match operand {
            Operand::Constant(value) => return print_word(value),
            Operand::Value { value, .. } => value,
        };
        if self.names[value].is_none() {
            self.names[value] =
                Some(self.fresh(if self.program.homes[value] == Home::Predicate { "%q" } else { "%t" }));
        }
        self.names[value].clone().unwrap_or_default()
    }

    /// A new register of the same kind as the scratch name `kind`.
    pub fn fresh(&mut self, kind: &str) -> String {
        let (prefix, count) = match kind {
            "%T" => ("%rd", &mut self.body.pairs),
            "%h" | "%H" => ("%rs", &mut self.body.halves),
            "%q" => ("%p", &mut self.body.predicates),
            _ => ("%r", &mut self.body.words),
        };
        *count += 1;
        format!("{prefix}{}", *count - 1)
    }

    pub fn write(&mut self, operation: &Operation) {
        let mut scratch: Vec<(&str, String)> = Vec::new();
        for segments in &operation.tile.lines {
            let (mut line, mut unpack) = (String::new(), None);
            // A float instruction takes its constants as bits, in a notation of their own.
            let on_floats =
                matches!(&segments[0], Segment::Text(text) if text.contains(".f32") || text.contains(".f64"));
            for segment in segments {
                line += &match *segment {
                    Segment::Text(ref text) => self.with_scratch(text, &mut scratch),
                    Segment::One(slot) => match operation.slot(slot) {
                        Operand::Constant(bits) if on_floats => format!("0f{bits:08x}"),
                        Operand::Constant(table) if operation.tile.table.map(Slot::Variable) == Some(slot) => {
                            format!("{:#x}", table as u8)
                        }
                        operand => self.name(operand),
                    },
                    Segment::Pair(low, high) => match (operation.slot(low), operation.slot(high)) {
                        (Operand::Constant(low), Operand::Constant(high)) => {
                            format!("{}{high:08x}{low:08x}", if on_floats { "0d" } else { "0x" })
                        }
                        (low_half, high_half) => {
                            let (pair, halves) =
                                (self.fresh("%T"), format!("{{{}, {}}}", self.name(low_half), self.name(high_half)));
                            match low {
                                Slot::Variable(_) | Slot::Anything => {
                                    self.body.lines.push(format!("mov.b64 {pair}, {halves}"))
                                }
                                Slot::Result(_) => unpack = Some(format!("mov.b64 {halves}, {pair}")),
                            }
                            pair
                        }
                    },
                };
            }
            self.body.lines.push(line);
            self.body.lines.extend(unpack);
        }
    }

    fn with_scratch(&mut self, text: &str, scratch: &mut Vec<(&str, String)>) -> String {
        ["%t", "%T", "%q", "%h", "%H"].into_iter().filter(|kind| text.contains(kind)).fold(
            text.to_owned(),
            |text, kind| {
                let known = scratch.iter().position(|(other, _)| *other == kind).unwrap_or_else(|| {
                    scratch.push((kind, self.fresh(kind)));
                    scratch.len() - 1
                });
                text.replace(kind, &scratch[known].1)
            },
        )
    }
}

/// The form of a program's one operation. A SASS instruction holds one constant besides zero, so
/// a second one must come from a register, where it is paid for.
pub(super) fn form(program: &Program, chip: Ptx, costs: &Costs) -> Option<Encoding> {
    let operation = &program.operations[0];
    let tile = operation.tile;
    let is_high_half = |index| tile.pairs().any(|(_, high)| high == Slot::Variable(index));
    let is_data = |&index: &usize| !tile.variables[index].constant && !is_high_half(index);
    let immediates =
        (0..tile.bound).filter(is_data).filter(|&index| matches!(operation.operands[index], Operand::Constant(1..)));
    if immediates.count() > 1 {
        return None;
    }
    let mut speller = Speller::new(program);
    speller.write(operation);
    let instructions: Vec<Instruction> =
        speller.body.lines.iter().map(|line| Instruction::parse_one(line, chip)).try_collect().ok()?;
    let cost = match &tile.cost_classes {
        Some(classes) => classes.iter().map(|class| costs.class(class)).sum(),
        None => instructions.iter().map(|instruction| costs.class(instruction.cost_class())).sum::<Cost>(),
    };
    // Ties go to the shorter PTX.
    let cost = cost + (instructions.len() + tile.results.len()) as Cost;
    Some(Encoding { cost, writes_flag: instructions.iter().any(Instruction::writes_carry), ..Encoding::default() })
}

pub(super) fn assemble(program: Program<'_>, chip: Ptx) -> Code<'_> {
    let costs = program.operations.iter().map(|operation| operation.form.cost);
    Code {
        instructions: costs.clone().map(|cost| (cost + ONE_INSTRUCTION / 2) / ONE_INSTRUCTION).sum(),
        waits: 0,
        registers: pressure::peak(&program, 32),
        work: costs.sum(),
        cost: 0,
        program,
        body: Body::Ptx(chip),
    }
}

pub(super) fn body(program: &Program) -> ptx::Body {
    let mut speller = Speller::new(program);
    let loads = program.inputs.iter().map(|&(place, value)| (place, speller.name(Operand::whole(value)))).collect();
    let mut fields = Vec::new();
    for operation in &program.operations {
        match loaded_field(program, operation) {
            Some(field) => fields.push((field, speller.name(Operand::whole(operation.results[0])))),
            None => speller.write(operation),
        }
    }
    let stores = program.outputs.iter().map(|&(place, operand)| (place, speller.name(operand))).collect();
    ptx::Body { loads, fields, stores, ..speller.body }
}

/// The byte or half of a parameter that `operation` gives, if it takes one.
fn loaded_field(program: &Program, operation: &Operation) -> Option<ptx::Field> {
    (operation.tile.homes == [Some(Home::Parameter)]).then_some(())?;
    let &(place, _) = program.inputs.iter().find(|&&(_, value)| operation.operands[0] == Operand::whole(value))?;
    let of = |word: u32| operation.tile.results[0].value.evaluate(&[word]);
    let bytes = (0..4).filter(|byte| of(0x7f << (8 * byte)) != 0).collect_vec();
    Some(ptx::Field { place, offset: *bytes.first()?, bytes: bytes.len() as u32, signed: of(u32::MAX) == u32::MAX })
}
