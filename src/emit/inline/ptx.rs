//! PTX blocks. They work in registers of their own and copy the results out at the end, so no
//! output is an early clobber; ptxas drops the copies.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::{Assembly, Input, Output, Word};
use crate::codegen::ptx::Speller;
use crate::codegen::{ONE_INSTRUCTION, Operand, Program};

static REGISTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%(rd|r|p)\d+").expect("a valid pattern"));

pub fn assembly(program: &Program) -> Assembly {
    let input_number = |value| program.inputs.iter().position(|&(_, input)| input == value);
    let is_read = |value| program.operations.iter().any(|operation| operation.reads().contains(&value));
    let computed = program.output_values().filter(|&value| input_number(value).is_none()).unique().collect_vec();
    let read = program.inputs.iter().positions(|&(_, value)| is_read(value)).collect_vec();

    let mut speller = Speller::new(program);
    let input_names = read.iter().map(|&index| speller.name(Operand::whole(program.inputs[index].1))).collect_vec();
    program.operations.iter().for_each(|operation| speller.write(operation));
    for (operand, &value) in computed.iter().enumerate() {
        let copy = format!("mov.b32 ${operand}, {}", speller.name(Operand::whole(value)));
        speller.body.lines.push(copy);
    }
    // The compiler's own registers are in scope too, so these must not hide them.
    let rename = |found: &Captures| match input_names.iter().position(|name| *name == found[0]) {
        Some(position) => format!("${}", computed.len() + position),
        None => format!("%lf_{}", &found[0][1..]),
    };
    let body = &speller.body;
    let files = [(".pred %lf_p", body.predicates), (".b32 %lf_r", body.words), (".b64 %lf_rd", body.pairs)];
    let declarations =
        files.iter().filter(|(_, count)| *count > 0).map(|(file, count)| format!(".reg {file}<{count}>;"));
    let code = body.lines.iter().map(|line| format!("{};", REGISTER.replace_all(line, rename)));

    let result = |&(_, operand): &(_, Operand)| match operand {
        Operand::Constant(value) => Word::Constant(value),
        Operand::Value { value, .. } => input_number(value).map_or_else(
            || Word::Output { operand: computed.iter().take_while(|&&other| other != value).count(), word: 0 },
            Word::Input,
        ),
    };
    let costs = program.operations.iter().map(|operation| operation.form.cost);
    Assembly {
        lines: ["{".to_owned()].into_iter().chain(declarations).chain(code).chain(["}".to_owned()]).collect(),
        outputs: vec![Output { constraint: "=r".into(), words: 1, is_scalar_result: false }; computed.len()],
        inputs: read
            .iter()
            .map(|&word| Input { constraint: "r".into(), words: vec![word], is_scalar: false })
            .collect(),
        clobbers: Vec::new(),
        registers: 0,
        results: program.outputs.iter().map(result).collect(),
        instructions: costs.map(|cost| (cost + ONE_INSTRUCTION / 2) / ONE_INSTRUCTION).sum(),
    }
}
